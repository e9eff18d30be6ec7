"""Save the active draws so that no failure loses them, and keep other output off their file."""

import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bridge.chains.chains import Chains
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats.draws.registry import Destination, read_chains
from bridge.report.result import Interrupted, Result
from bridge.syntax.reporting import Saving

_STILL_ACTIVE = "The results are still active: save them elsewhere with chains save FILE."


class Saved(NamedTuple):
    path: Path
    """The name that reads them again."""
    notes: list[str]


class SaveError(BridgeError):
    """The draws could not be saved. They are still the active results, and `result` shows them."""

    def __init__(self, cause: str, code: int | None, result: Result) -> None:
        super().__init__(cause if result.is_empty else f"{cause} {_STILL_ACTIVE}", code)
        self.cause, self.result = cause, result


def destination_of(saving: Saving) -> Destination:
    return Destination.of(saving.path, None, saving.replace)


def check_saving(saving: Saving, data_file: Path | None, chain_count: int = 0) -> None:
    """Refuse, before a run, a name that its draws could not be saved under."""
    destination_of(saving).check(list(range(1, chain_count + 1)), [data_file] if data_file else [])


def _read_files(paths: list[Path]) -> Chains | None:
    with suppress(BridgeError, OSError):
        if all(map(Path.is_file, paths)):
            return read_chains(paths)
    return None


def _read_existing(target: Path | Destination) -> Chains | None:
    """Return the draws that writing there would overwrite, if the file holds any."""
    path = target if isinstance(target, Path) else target.format.paths(target.path, [1])[0]
    return _read_files([path])


def _share_a_chain(saved: Chains, active: Chains) -> bool:
    """A file may hold only one of the chains, or their start from before the fit was extended."""
    length = min(saved.draws.shape[1], active.draws.shape[1])
    first = saved.draws[0, :length]
    return any(np.array_equal(first, chain[:length], equal_nan=True) for chain in active.draws)


def _overwrite_error(path: Path, what: str) -> BridgeError:
    return BridgeError(
        f"{path} holds the active results, and {what} would take their place. Use another name."
    )


def protect_active_file(state: State, target: Path | Destination, what: str) -> None:
    """Refuse to write `what` over a file of the active draws, even with replace.

    The file is known by its content, so it does not matter which host or session saved it.
    """
    saved = _read_existing(target)
    if saved and (active := state.draws_if_any()) and _share_a_chain(saved, active):
        raise _overwrite_error(target if isinstance(target, Path) else target.path, what)


def save_chains(chains: Chains, destination: Destination, data_file: Path | None) -> Saved:
    destination.check(chains.numbers, [data_file] if data_file else [])
    if chains.metadata and "fit" in destination.format.lacks:
        saved = _read_existing(destination)
        if saved and saved.metadata and _share_a_chain(saved, chains):
            raise _overwrite_error(destination.path, "the draws without their fit")
    paths, notes = destination.write(chains)
    done = f"File{'s' * (len(paths) > 1)} {listed(map(str, paths))} saved."
    return Saved(paths[0] if len(paths) == 1 else destination.path, [*notes, done])


def save_active(state: State, result: Result, locate: Callable[[], Destination]) -> Path:
    """Save the active draws where `locate` says, and add the notes on that to `result`.

    Whatever stops this, the error carries `result`, and `state.unsaved` has the draws.
    """
    chains, earlier = state.draws(), state.unsaved
    if chains is not state.on_disk:
        state.unsaved = chains
    try:
        path, notes = save_chains(chains, destination := locate(), state.data_file)
    except BridgeError as error:
        raise SaveError(str(error), error.code, result) from None
    except MemoryError:
        raise SaveError("There is too little memory to save the draws.", None, result) from None
    except KeyboardInterrupt:
        raise Interrupted(result) from None
    state.unsaved = None if earlier is chains else earlier
    if "fit" not in destination.format.lacks:
        state.on_disk = chains
    result.notes.extend(notes)
    return path


def apply_saving(state: State, result: Result, saving: Saving | None) -> Result:
    """Carry out the option saving() of a command that has made or shown the active draws."""
    if saving:
        result.macros["filename"] = str(save_active(state, result, lambda: destination_of(saving)))
    return result


def name_partial_draws(saving: Saving, chains: Chains) -> Saving:
    """Return a name beside the one asked for, which is kept for the whole run.

    It is free, or holds the start of these draws from a time when the run was stopped before.
    """
    destination = destination_of(saving)
    path = destination.path
    if path.is_dir():
        path /= f"CODA{destination.format.suffixes[0]}"

    def is_usable(name: Path) -> bool:
        paths = destination.format.paths(name, chains.numbers)
        return not any(map(Path.exists, paths)) or holds_draws(Saving(name, False), chains)

    names = (path.with_stem(f"{path.stem}-interrupted{n or ''}") for n in itertools.count())
    return Saving(next(filter(is_usable, names)), replace=True)


def may_have_saved(saving: Saving, checkpoint: Saving | None, command: str) -> bool:
    """Whether the file may be this very command's, from a run to the end of this checkpoint.

    A job may be stopped in a later command, and must then be able to pass this one again.
    """
    if saving.replace or checkpoint is None or checkpoint.replace or not checkpoint.path.exists():
        return False
    saved = _read_existing(destination_of(saving))
    return saved is not None and saved.metadata.get("macros", {}).get("cmdline") in (command, None)


def holds_draws(saving: Saving, chains: Chains) -> bool:
    """Whether the files of that name hold these draws, or their start."""
    destination = destination_of(saving)
    saved = _read_files(destination.format.paths(destination.path, chains.numbers))
    return saved is not None and np.array_equal(
        saved.draws, chains.draws[:, : saved.draws.shape[1]]
    )


def _write_anywhere(chains: Chains) -> Path | None:
    """R's format is for draws with more parameters than a dataset can hold."""
    folders: list[Callable[[], Path | str]] = [Path.cwd, tempfile.gettempdir, Path.home]
    for suffix, folder in itertools.product((".dta", ".rds"), folders):
        with suppress(BridgeError, OSError, RuntimeError, MemoryError):
            handle, name = tempfile.mkstemp(suffix, "mcmcbridge-rescued-", folder())
            os.close(handle)
            try:
                Destination.of(Path(name), None, replace=True).write(chains)
            except BaseException:
                Path(name).unlink()
                raise
            return Path(name)
    return None


def _rescue(chains: Chains) -> str:
    if path := _write_anywhere(chains):
        return f"The draws were saved in {path} instead."
    return "Nor could the draws be saved in the working, temporary or home folder."


@contextmanager
def rescuing_unsaved(state: State, say: Callable[[str], object]) -> Iterator[None]:
    """Put draws whose save failed in some other file, since their session ends with this block.

    Where they are is added to the error that ends the block, or else given to `say`.
    """
    try:
        yield
    except BridgeError as error:
        chains, state.unsaved = state.unsaved, None
        if chains is None:
            raise
        cause = str(error).replace(f" {_STILL_ACTIVE}", "")
        raise BridgeError(f"{cause} {_rescue(chains)}", error.code) from None
    finally:
        if state.unsaved:
            say(_rescue(state.unsaved))
