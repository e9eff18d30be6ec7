"""One sampler's run, and what is known of its soundness."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge import storage
from bridge.arrays import Floats, Ints
from bridge.chains.diagnostics import Diagnostics, diagnose
from bridge.sampling import verdict
from bridge.sampling.independence import Independence, Source, tally_of
from bridge.sampling.proposal import Proposal
from bridge.sampling.runs import Run, Runner
from bridge.sampling.tails import Compression
from bridge.sampling.weights import Tally

INTERRUPTED = "interrupt"


class Course(NamedTuple):
    """Chains that are under way."""

    method: str
    runner: Runner
    starts: Floats
    """[chain, parameter], on the natural scale."""
    proposal: Proposal | None = None
    compression: Compression | None = None


@dataclass
class Attempt:
    course: Course
    run: Run
    names: list[str]
    faults: list[str]
    """What the sampler's own guards found."""
    notes: list[str] = field(default_factory=list)
    discrete: Sequence[int] = ()
    watched: Ints | None = None
    """The positions that `names` and the diagnostics are of, unless they are of all."""
    improper: str = ""
    out_of_reach: float | None = None
    """The share of the posterior that a mixture's proposal misses, once that is known."""
    stopped: str = ""
    """What ended the run, unless it simply reached its size."""
    shortfall: str = ""
    """How it misses the targets of until()."""
    reported: Callable[[Floats], Floats] | None = None
    """From the sampler's draws to those that a fit reports, if they differ."""

    def __post_init__(self) -> None:
        self.method, runner = self.course.method, self.course.runner
        self.source: Source | None = None
        self.weights: Tally | None = None
        if isinstance(runner.sampler, Independence):
            self.source, self.weights = runner.sampler.source, tally_of(runner.states)
        is_nuts = self.method.startswith("nuts")
        self.divergences = sum(state.divergences for state in runner.states) if is_nuts else None

    @property
    def size(self) -> int:
        return int(self.run.draws.shape[1])

    @property
    def judged_draws(self) -> Floats:
        draws = self.reported(self.run.draws) if self.reported else self.run.draws
        watched = self.watched
        return draws if watched is None else storage.columns_of(draws, watched.tolist())

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.judged_draws)

    @cached_property
    def judged(self) -> Diagnostics:
        """A discrete parameter has no tails to judge, and may rightly keep one value."""
        own, chosen = self.diagnostics, np.isin(np.arange(len(self.names)), self.discrete)
        is_still = chosen & (np.ptp(self.run.draws, axis=(0, 1)) == 0 if self.discrete else False)
        bulk = np.where(is_still, self.run.log_posterior.size, own.ess_bulk)
        return replace(
            own,
            ess_bulk=bulk,
            ess_tail=np.where(chosen, bulk, own.ess_tail),
            tail_shape=np.where(chosen, np.nan, own.tail_shape),
        )

    @property
    def problems(self) -> list[str]:
        """Why the run has not converged; empty if it has."""
        if self.improper:
            return [self.improper]
        found = self.faults + verdict.mixing_problems(self.judged, self.names)
        return found + [self.shortfall] * bool(self.shortfall)

    @property
    def has_heavy_tails(self) -> bool:
        return bool(verdict.doubtful_means(self.judged, self.names))

    @property
    def effective_draws(self) -> float:
        return float(np.nan_to_num(self.judged.least_ess).min())
