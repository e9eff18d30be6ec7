"""What a run is given beside its model: progress, an executor, a checkpoint and a deadline."""

import math
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.formats.draws.registry import Destination
from bridge.model import editions
from bridge.report.progress import Dots, Progress, TimeLeft
from bridge.sampling.checkpoint import Checkpoint
from bridge.sampling.remote import cluster_at
from bridge.sampling.runs import Supervisor
from bridge.syntax.reporting import Saving
from bridge.syntax.simulation import Simulation, Supervision


def progress_for(asked: Supervision) -> Progress:
    return Dots(*asked.dots) if asked.dots else TimeLeft()


def supervisor_for(
    state: State, asked: Supervision, saving: Saving | None, cleanup: ExitStack
) -> Supervisor:
    progress = progress_for(asked)
    cleanup.callback(progress.close)
    executor, checkpoint = state.executor, None
    if asked.scheduler:
        if executor:
            raise BridgeError("scheduler() and executor= cannot be combined.")
        executor, workers = cleanup.enter_context(cluster_at(asked.scheduler))
        if not workers:
            progress.say(f"The cluster at {asked.scheduler} has no workers yet. Waiting for one.")
    if asked.checkpoint:
        _refuse_same_file(asked.checkpoint.path, saving)
        checkpoint = Checkpoint(asked.checkpoint.path, asked.checkpoint.replace, progress)
        cleanup.callback(checkpoint.close)
    return Supervisor(progress, executor, checkpoint)


def _refuse_same_file(path: Path, saving: Saving | None) -> None:
    names = [saving.path, Destination.of(saving.path, None, True).path] if saving else []
    if path.resolve() in map(Path.resolve, names):
        raise BridgeError(f"checkpoint() and saving() need different names, such as {path}.ckpt.")


def deadline_of(asked: Supervision) -> float:
    return time.perf_counter() + (asked.until.seconds if asked.until else math.inf)


def claimed(
    checkpoint: Checkpoint, settings: Simulation, seed: int, more: Mapping[str, str], edition: int
) -> int:
    """Note whose checkpoint it is, or refuse another's. It has the seed, if the command has none.

    `more` gives, for each way in which a run may be another, the text that would differ.
    """
    own = {
        **more,
        **{f"has another {name}()": str(value) for name, value in _options(settings).items()},
        "has other initial values, blocks or adaptation": settings.tuning,
    }
    if (saved := checkpoint.read("command")) is None:
        saved = {"marks": own, "seed": seed, "edition": edition}
        checkpoint.save({"command": saved})
    for cause, mark in own.items():
        if saved["marks"].get(cause) != mark:
            raise checkpoint.refusal(cause)
    if settings.seed not in (None, saved["seed"]):
        raise checkpoint.refusal(f"has rseed({saved['seed']})")
    return int(saved["seed"])


def edition_to_resume(checkpoint: Checkpoint | None) -> int:
    """Return the edition of the run that a checkpoint holds, or else the current one."""
    saved = checkpoint and checkpoint.read("command")
    return editions.edition_of(saved) if saved else editions.CURRENT


def _options(settings: Simulation) -> dict[str, object]:
    return {
        "method": settings.method,
        "burnin": settings.burnin,
        "thinning": settings.thinning,
        "nchains": settings.chains,
        "over": settings.over,
    }


def notes_on(checkpoint: Checkpoint | None) -> list[str]:
    if checkpoint is None:
        return []
    carried_on = [f"The run carried on from the checkpoint {checkpoint.path}."]
    return carried_on * checkpoint.has_carried_on + [checkpoint.trouble] * bool(checkpoint.trouble)
