"""Open the file that a user named, and write one so that a failure loses nothing."""

import inspect
import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bridge.errors import BridgeError, Code, listed
from bridge.formats.arrow import read_arrow
from bridge.formats.dataset import Dataset
from bridge.formats.delimited import read_delimited
from bridge.formats.dta import read_dta
from bridge.formats.dta_file import is_dta
from bridge.formats.rds import read_r_data
from bridge.formats.reading import system_errors
from bridge.formats.sav import read_sav
from bridge.formats.xlsx import read_xlsx
from bridge.plugins import with_plugins

DATA_READERS: dict[str, Callable[..., Dataset]] = {
    ".dta": read_dta,
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm"], read_xlsx),
    **dict.fromkeys([".rds", ".rdata", ".rda"], read_r_data),
    **dict.fromkeys([".parquet", ".feather"], read_arrow),
    **dict.fromkeys([".sav", ".zsav"], read_sav),
}
"""A reader takes a path, and `part` too if its files have sheets or objects to choose from."""
_RENAME_PAUSES = [0.01 * 2**attempt for attempt in range(9)]
"""In seconds, about five in all."""


def existing(path: Path) -> Path:
    """The file meant, which as in Stata may be named without its .dta."""
    with system_errors("read", path):
        with_dta = Path(f"{path}.dta")
        for candidate in (path, with_dta) if path.suffix else (with_dta, path):
            if candidate.is_file():
                return candidate
    raise BridgeError(f"File {path} not found.", Code.NO_FILE)


def split_part(path: Path) -> tuple[Path, str]:
    """`book.xlsx#Wave 2` is a part of a file, unless a file has that whole name."""
    with system_errors("read", path):
        for place in (place for place, letter in enumerate(path.name) if letter == "#" and place):
            whole = path.parent / path.name[:place]
            if whole.is_file() and not path.exists():
                return whole, path.name[place + 1 :]
    return path, ""


def _holds_dta(path: Path) -> bool:
    """Stata's datasets may have any suffix, as its temporary files do."""
    with system_errors("read", path), path.open("rb") as file:
        return is_dta(file.read(64))


def read_data(path: Path, part: str = "") -> Dataset:
    reader = with_plugins(lambda: DATA_READERS.get(path.suffix.lower()))
    if reader is None and _holds_dta(path):
        reader = read_dta
    if reader is None:
        known = listed(DATA_READERS, len(DATA_READERS))
        raise BridgeError(f"Cannot read {path}: data must be in {known} files.")
    if part and "part" not in inspect.signature(reader).parameters:
        raise BridgeError(f"{path} has no sheets or objects to choose from, so no #{part}.")
    with system_errors("read", path):
        return reader(path, part=part) if part else reader(path)


def _already_exists(path: Path) -> BridgeError:
    return BridgeError(
        f"File {path} already exists. Add replace to overwrite it.", Code.FILE_EXISTS
    )


def check_writable(path: Path, replace: bool) -> None:
    """Refuse now what would otherwise fail after a long run."""
    with system_errors("write", path):
        if path.is_dir():
            raise BridgeError(f"Cannot write {path}: it is a folder.")
        if path.exists() and not replace:
            raise _already_exists(path)
        if not path.parent.is_dir():
            raise BridgeError(f"Cannot write {path}: there is no folder {path.parent}.")
        if not all(os.access(p, os.W_OK) for p in (path.parent, path) if p.exists()):
            raise BridgeError(f"Cannot write {path}: permission denied.")


def rename_with_retry(source: Path, target: Path) -> None:
    """Give `source` the name `target`, in place of any file that has it.

    Windows refuses for as long as a virus scanner, an indexer or a reader has either file open.
    """
    for pause in _RENAME_PAUSES:
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    source.replace(target)


@contextmanager
def atomic_paths(paths: Sequence[Path], replace: bool) -> Iterator[list[Path]]:
    """Empty files to fill, with the suffixes of `paths`, whose places they take once all are whole.

    Only `replace` lets one take the place of another file.
    """
    for path in paths:
        check_writable(path, replace)
    finals = [path.resolve() for path in paths]
    drafts = [
        final.with_name(f".{secrets.token_hex(8)}.partial{path.suffix}")
        for path, final in zip(paths, finals, strict=True)
    ]
    reserved: list[Path] = []
    try:
        with system_errors("write", paths[0]):
            for draft, final in zip(drafts, finals, strict=True):
                draft.touch(final.stat().st_mode if final.exists() else 0o666, exist_ok=False)
            yield drafts
            for path, draft, final in zip(paths, drafts, finals, strict=True):
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
                if not replace:
                    try:
                        final.touch(exist_ok=False)
                    except FileExistsError:
                        raise _already_exists(path) from None
                    reserved.append(final)
                elif final.exists():
                    draft.chmod(final.stat().st_mode)
            for draft, final in zip(drafts, finals, strict=True):
                rename_with_retry(draft, final)
            reserved.clear()
    finally:
        for path in (*drafts, *reserved):
            path.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path, replace: bool) -> Iterator[BinaryIO]:
    """The file appears whole or not at all."""
    with atomic_paths([path], replace) as (draft,), draft.open("wb") as file:
        yield file
