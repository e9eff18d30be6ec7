"""Take a run to its end: its size, the targets of until(), a deadline or an interruption."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bridge import limits, storage
from bridge.arrays import Floats
from bridge.errors import BridgeError, counted
from bridge.sampling.attempt import INTERRUPTED, Attempt, Course
from bridge.sampling.blocks import ParameterBlock
from bridge.sampling.conditioning import Conditioning
from bridge.sampling.driver import merit, sample
from bridge.sampling.methods import Methods
from bridge.sampling.multilevel import MultilevelMethods
from bridge.sampling.nuts import Nuts
from bridge.sampling.optimise import Mode
from bridge.sampling.proposal import Proposal
from bridge.sampling.runs import OutOfTimeError, Run, Snapshot
from bridge.sampling.sampler import Sampler
from bridge.sampling.saved import storable
from bridge.sampling.tails import Compression
from bridge.syntax.simulation import Until

_LEAST_GROWTH, _MOST_GROWTH, _MARGIN = 1.25, 4.0, 1.1
_USUAL_MULTIPLE = 100


@storable
@dataclass(frozen=True)
class Resumable:
    """What a fit keeps so that it can be continued."""

    method: str
    snapshot: Snapshot
    starts: Floats
    proposal: Proposal | None
    modes: list[Mode]
    """Empty, unless there are several."""
    out_of_reach: float | None
    improper: str
    conditioning: Conditioning | None
    compression: Compression | None = None

    @classmethod
    def of(cls, methods: Methods, attempt: Attempt) -> "Resumable":
        method, runner, starts, proposal, compression = attempt.course
        modes = [] if method == "conjugate" else methods.survey.modes
        findings = modes * (len(modes) > 1), attempt.out_of_reach, attempt.improper
        scales = methods.conditioning, compression
        return cls(method, runner.snapshot(), starts, proposal, *findings, *scales)


Earlier = tuple[Resumable, Run]


def finished(methods: Methods, blocks: list[ParameterBlock], earlier: Earlier | None) -> Attempt:
    """A run that is stopped gives the best draws so far, if it has any."""
    until = methods.settings.supervision.until
    try:
        attempt = _taken_up(methods, blocks, *earlier) if earlier else sample(methods, blocks)
        return _until(methods, blocks, attempt, until) if until else attempt
    except (KeyboardInterrupt, OutOfTimeError) as stop:
        course = methods.under_way
        partial = [methods.judged(course)] if course and course.runner.kept else []
        if not (found := [*partial, *methods.attempts]):
            raise
        attempt = max(found, key=merit)
        if isinstance(stop, KeyboardInterrupt):
            return interrupted(attempt)
    assert until is not None
    known = attempt.out_of_reach
    return _ended(
        attempt if known is not None else methods.with_reach(attempt, None), until, "maxtime"
    )


def interrupted(attempt: Attempt) -> Attempt:
    attempt.stopped = INTERRUPTED
    attempt.notes.append(
        f"The run was interrupted, and these are its first {counted(attempt.size, 'draw')}. "
        "bayesmh, extend(#) adds more."
    )
    if attempt.method == "mixture" and attempt.out_of_reach is None and not attempt.faults:
        attempt.faults.append("it was interrupted before the reach of its proposal was tested")
    return attempt


def _taken_up(
    methods: Methods, blocks: list[ParameterBlock], saved: Resumable, run: Run
) -> Attempt:
    try:
        if saved.conditioning:
            methods.condition(saved.conditioning)
        sampler = _sampler_of(methods, blocks, saved)
        runner = methods.runner(f"more {saved.method}", sampler)
        runner.take_up(saved.snapshot, run, methods.size)
    except (ValueError, LookupError, AttributeError, AssertionError):
        raise BridgeError("The sampler's state that this fit holds is damaged.") from None
    if saved.method != "conjugate":
        methods.survey.modes = saved.modes or [methods.survey.first]
    course = Course(saved.method, runner, saved.starts, saved.proposal, saved.compression)
    methods.improper = saved.improper
    return _longer(methods, blocks, course, saved.out_of_reach)


def _sampler_of(methods: Methods, blocks: list[ParameterBlock], saved: Resumable) -> Sampler[Any]:
    if saved.method == "rwmh":
        return methods.walk(blocks, saved.starts[0])
    if saved.method == "refresh":
        assert isinstance(methods, MultilevelMethods) and saved.proposal
        return methods.refresher(saved.proposal)
    if saved.method.startswith("nuts"):
        return Nuts(methods.nuts_target(saved.compression), 0)
    return methods.independent(saved.method, saved.proposal)


def _longer(
    methods: Methods, blocks: list[ParameterBlock], course: Course, out_of_reach: float | None
) -> Attempt:
    """If a guard fires only now, the run is made again as one of this size would have been."""
    runner = course.runner
    was_sound = not runner.sampler.faults(runner.states, runner.done)
    attempt = methods.with_reach(methods.completed(course), out_of_reach)
    faults = runner.sampler.faults(runner.states, runner.done)
    if methods.improper or not (faults and was_sound and methods.settings.method == "auto"):
        return attempt
    methods.attempts = [attempt]
    vars(methods.survey).pop("modes", None)
    again = sample(methods, blocks)
    again.notes.append(f"The run started again, since with more draws {faults[0]}.")
    return again


def _until(
    methods: Methods, blocks: list[ParameterBlock], attempt: Attempt, until: Until
) -> Attempt:
    chains, largest = methods.settings.chains, until.size
    if largest is None:
        largest = _USUAL_MULTIPLE * methods.settings.draws
        if until.seconds < math.inf:
            largest = max(largest, storage.cells_in_memory() // chains // methods.target.dimension)
    largest = min(largest, limits.KEPT_DRAWS // chains)
    while True:
        if attempt.faults or attempt.improper:
            return _ended(attempt, until, "fault")
        if not (_misses(attempt, until) or attempt.problems):
            return _ended(attempt, until, "targets")
        if attempt.size >= largest:
            return _ended(attempt, replace(until, size=largest), "maxsize")
        size = min(largest, 100 * math.ceil(attempt.size * _growth(attempt, until) / 100))
        try:
            storage.check_room(chains * size * methods.target.dimension)
        except BridgeError as error:
            attempt.notes.append(str(error))
            return _ended(attempt, replace(until, size=attempt.size), "maxsize")
        notes, methods.size, methods.attempts = attempt.notes, size, []
        attempt = _longer(methods, blocks, attempt.course, attempt.out_of_reach)
        attempt.notes += [note for note in notes if note.startswith("The run started again")]


def _worst(attempt: Attempt) -> tuple[float, float]:
    """R-hat and ESS. A discrete parameter that keeps one value has no R-hat, and needs none."""
    return float(np.nan_to_num(attempt.judged.rhat, nan=1).max()), attempt.effective_draws


def _misses(attempt: Attempt, until: Until) -> str:
    rhat, ess = _worst(attempt)
    found = [f"R-hat at {rhat:.4f}, above {until.rhat:g}"] * (rhat > until.rhat)
    found += [f"the ESS at {math.floor(ess):,}, below {until.ess:,.10g}"] * (ess < until.ess)
    return ", and ".join(found)


def _growth(attempt: Attempt, until: Until) -> float:
    """The ESS grows as the draws do, and R-hat squared less 1 falls as they do."""
    rhat, ess = _worst(attempt)
    needed = max(until.ess / max(ess, 1), (min(rhat, 10) ** 2 - 1) / (until.rhat**2 - 1))
    return min(max(_MARGIN * needed, 2 if attempt.problems else _LEAST_GROWTH), _MOST_GROWTH)


def _ended(attempt: Attempt, until: Until, cause: str) -> Attempt:
    (rhat, ess), misses = _worst(attempt), _misses(attempt, until)
    how = {
        "targets": "met its targets",
        "maxtime": f"reached maxtime({until.seconds:g})",
        "maxsize": f"reached maxsize({until.size})",
        "fault": "stopped at a fault that more draws would not mend",
    }[cause]
    attempt.stopped = cause
    if misses and cause != "fault":
        attempt.shortfall = f"until() {how} with {misses}"
    else:
        figures = f"R-hat at most {rhat:.4f}, and ESS at least {math.floor(ess):,}"
        attempt.notes.append(f"After {counted(attempt.size, 'draw')}, until() {how}: {figures}.")
    return attempt
