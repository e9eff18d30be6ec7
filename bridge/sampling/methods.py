"""Run one sampler on a model, and judge the run."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.diagnostics import Diagnostics, diagnose
from bridge.model.target import Target
from bridge.report.progress import Progress
from bridge.sampling import mixture, verdict
from bridge.sampling.discrete import DiscreteSurvey
from bridge.sampling.independence import (
    IndependenceChain,
    Pilot,
    Reach,
    Source,
    largest_weight_allowed,
    run_pilot,
)
from bridge.sampling.metric import Frame
from bridge.sampling.nuts import SHORTEST_WARM_UP, NutsChain
from bridge.sampling.optimise import probe
from bridge.sampling.proposal import Draws, Proposal
from bridge.sampling.random_walk import ParameterBlock, RandomWalkChain
from bridge.sampling.runs import Block, Run, drive, keep_draws
from bridge.sampling.starts import Starts
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.survey import Survey
from bridge.sampling.weights import Weights
from bridge.syntax.simulation import Simulation

_LONGEST_STAY = 100
_LARGEST_MIXTURE_WEIGHT = 100
_MASS_OUT_OF_REACH = 0.002
_DIVERGENCES_ALLOWED, _DIVERGENT_SHARE_ALLOWED = 3, 0.0002
_LEAST_ENERGY_FRACTION = 0.25
_MOST_CELLS = 2_000_000


@dataclass
class Attempt:
    method: str
    run: Run
    names: list[str]
    starts: Floats
    """[chain, parameter], on the natural scale."""
    faults: list[str]
    """What the sampler's own guards found."""
    notes: list[str] = field(default_factory=list)
    source: Source | None = None
    weights: Weights | None = None
    divergences: int | None = None
    improper: str = ""
    """Why there is no posterior to converge to, if there is none."""
    discrete: Sequence[int] = ()
    watched: Ints | None = None
    """The positions that `names` and the diagnostics are of, unless they are of all."""

    @cached_property
    def diagnostics(self) -> Diagnostics:
        draws = self.run.draws
        return diagnose(draws if self.watched is None else draws[:, :, self.watched])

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
        return self.faults + verdict.mixing_problems(self.judged, self.names)

    @property
    def has_heavy_tails(self) -> bool:
        return bool(verdict.doubtful_means(self.judged, self.names))

    @property
    def effective_draws(self) -> float:
        return float(np.nan_to_num(self.judged.least_ess).min())


class _PerChain(Progress):
    """Shows work that the chains share as each one's own."""

    def __init__(self, shown: Progress, chains: int) -> None:
        self._shown, self._chains = shown, chains

    def reach(self, done: int) -> None:
        self._shown.reach(done // self._chains)


class Methods:
    """The samplers, for one model and one set of options. They share what is known of the modes."""

    least_efficiency = 0.04
    """Effective draws to a draw, in a run that is good enough to try no other sampler."""
    suits_proposals = True
    watched: Ints | None = None
    core: Ints | slice = slice(None)
    """The positions that the survey is of."""

    def __init__(
        self, target: Target, starts: Starts, settings: Simulation, seed: int, progress: Progress
    ) -> None:
        self.target, self.starts, self.settings, self.seed = target, starts, settings, seed
        survey = DiscreteSurvey if target.transform.discrete else Survey
        self.survey, self.progress = survey(target, starts, seed), progress
        self._chains = range(1, settings.chains + 1)
        self.finished = math.nan
        """When the last run's draws were complete, by `time.perf_counter`."""

    def values_at(self, points: Floats) -> Floats:
        """The natural values of all parameters, at points of the survey."""
        return self.target.transform.constrain(points)

    def points_of(self, values: Floats) -> Floats:
        return self.target.transform.unconstrain(values)[:, self.core]

    def _weighing(self) -> Target:
        """What proposals for the survey's parameters are weighed against."""
        return self.target

    def source_of(self, proposal: Proposal) -> Reach:
        return proposal

    def _attempt(
        self, method: str, run: Run, starts: Floats, faults: list[str], **more: Any
    ) -> Attempt:
        names = self.target.names
        names = names if self.watched is None else [names[j] for j in self.watched]
        discrete = self.target.transform.discrete
        return Attempt(
            method, run, names, starts, faults, discrete=discrete, watched=self.watched, **more
        )

    def _keep(self, samplers: Sequence[Callable[[int], Iterator[Block]]]) -> Run:
        run = keep_draws(
            samplers, self.target.dimension, self.settings, self.progress, self.watched
        )
        self.finished = time.perf_counter()
        return run

    @cached_property
    def pilot(self) -> Pilot:
        """All chains' burn-in fits one proposal. If it meets a new mode, it starts again."""
        chains, burnin = self.settings.chains, self.settings.burnin
        for _ in range(3):
            modes, shown = self.survey.modes, _PerChain(self.progress, chains)
            self.progress.begin("Burn-in", burnin)
            given = modes, chains * burnin, self.seed, shown, self._weighing()
            pilot = run_pilot(self.survey.target, *given)
            if not (pilot.complaint and self.survey.finds_mode_from(pilot.heaviest)):
                break
        return pilot

    def _from_source(self, method: str, source: Source, largest: float, stride: int = 1) -> Attempt:
        target, compiled = self.target, method != "conjugate"
        chains = [
            IndependenceChain(
                target, source, self._chosen_start(source, c), self.seed, c, stride, compiled
            )
            for c in self._chains
        ]
        run = self._keep([chain.blocks for chain in chains])
        weights = Weights.joined([part for chain in chains for part in chain.weights])
        faults = [fault] if (fault := weights.complaint(largest, test_tail=stride == 1)) else []
        stay = max(chain.longest_stay for chain in chains)
        if (
            not faults
            and stay > max(_LONGEST_STAY, 2 * largest) * max(1, len(weights.logs) / 1e5) ** 0.5
        ):
            faults = [f"a chain was stuck for {stay:,} proposals"]
        starts = self.values_at(self.starts.points)
        return self._attempt(method, run, starts, faults, source=source, weights=weights)

    def _chosen_start(self, source: Source, chain: int) -> Draws | None:
        if not (self.starts.chosen[chain - 1] and isinstance(source, Proposal)):
            return None
        point = self.starts.points[chain - 1 : chain]
        return Draws(point, source.log_density(point), np.ones(1))

    def conjugate(self, source: Source) -> Attempt:
        return self._from_source("conjugate", source, largest=10)

    def independence(self) -> Attempt:
        largest = largest_weight_allowed(self.survey.target)
        attempt = self._from_source("independence", self.source_of(self.pilot.proposal), largest)
        if attempt.faults and self.survey.finds_mode_from(self._longest_held(attempt.run)):
            del self.pilot
            attempt = self._from_source(
                "independence", self.source_of(self.pilot.proposal), largest
            )
        return attempt

    def _longest_held(self, run: Run) -> Floats:
        _, first, counts = np.unique(run.log_posterior, return_index=True, return_counts=True)
        held = run.draws.reshape(-1, self.target.dimension)[
            first[np.argsort(counts, kind="stable")[-8:]]
        ]
        return self.points_of(held)

    def mixture(self, witness: Attempt | None) -> Attempt:
        """The draws of a sampler that moves locally, however badly, test the proposal's reach."""
        grown = mixture.grow_proposal(self._weighing(), self.survey.modes, self.seed, self.progress)
        proposal = self.source_of(grown)
        stride = mixture.stride(self.target)
        attempt = self._from_source("mixture", proposal, _LARGEST_MIXTURE_WEIGHT, stride)
        if attempt.weights and not attempt.faults:
            draws = (witness or attempt).run.draws.reshape(-1, self.target.dimension)
            points = self.target.transform.unconstrain(
                draws[:: 1 + max(len(draws) // 20_000, draws.size // _MOST_CELLS)]
            )
            points = points if witness else mixture.scout(self.target, points, self.seed)
            logs = self.target.log_density(points) - proposal.log_density(points)
            missed = np.mean(logs > attempt.weights.log_mean + np.log(_LARGEST_MIXTURE_WEIGHT))
            if missed > _MASS_OUT_OF_REACH:
                attempt.faults.append(
                    f"the proposal cannot reach about {missed:.1%} of the posterior"
                )
        return attempt

    def _local_start(self, chain: int, from_mode: bool) -> tuple[Floats, Floats]:
        """A start and a frame. Chains after the first are dispersed, and shared among the modes."""
        target, given = self.survey.target, self.starts.points[chain - 1]
        modes = self.survey.modes if from_mode else []
        mode = modes[(chain - 1) % len(modes)] if modes else None
        if mode and mode.converged:
            centre, frame = mode.point, mode.frame
        else:
            centre, frame = (
                given,
                np.diag(np.minimum(probe(target, given, np.eye(len(given))), 1e6)),
            )
        noise = stream(self.seed, Purpose.SEARCH, chain, 1).standard_normal(len(given)) * (
            chain > 1
        )
        points: Floats = centre + np.outer([2, 1, 0.3, 0.1, 0], frame @ noise)
        if chosen := self.starts.chosen[chain - 1]:
            values = self.values_at(points)
            values[:, chosen] = self.values_at(given[None])[0, chosen]
            points = self.points_of(values)
        heights = target.log_density(points)
        usable = np.flatnonzero(heights > heights[-1] - 50 - 5 * len(given))
        return (points[usable[0]] if len(usable) else given), frame

    def _local_faults(self, run: Run) -> list[str]:
        if len(self.survey.modes) < 2:
            return []
        points = np.array([self.points_of(chain) for chain in run.draws])
        return verdict.unvisited_modes(points, self.survey.modes)

    def _nuts_start(self, chain: int) -> tuple[Floats, Frame]:
        point, frame = self._local_start(chain, self.settings.initials.from_mode)
        return point, Frame.of(frame, point, np.arange(len(point)))

    def nuts(self, acceptance: float) -> Attempt:
        target, settings = self.target, self.settings
        chains = [
            NutsChain(target, *self._nuts_start(c), acceptance, self.seed, c) for c in self._chains
        ]
        warm_up = max(settings.burnin, SHORTEST_WARM_UP)
        drive("Burn-in", warm_up, [chain.warm_up(warm_up) for chain in chains], self.progress)
        run = self._keep([chain.blocks for chain in chains])
        faults = self._local_faults(run)
        divergences, total = sum(c.divergences for c in chains), sum(c.iterations for c in chains)
        if divergences > max(_DIVERGENCES_ALLOWED, _DIVERGENT_SHARE_ALLOWED * total):
            faults.append(
                f"{divergences:,} of {total:,} transitions diverged, so part of the posterior is "
                "too sharply curved to explore"
            )
        if (fraction := min(chain.energy_fraction for chain in chains)) < _LEAST_ENERGY_FRACTION:
            faults.append(f"the chains move too slowly into the tails (E-BFMI {fraction:.2f})")
        starts = target.transform.constrain(np.array([chain.start for chain in chains]))
        method = "nuts-gibbs" if target.transform.discrete else "nuts"
        return self._attempt(method, run, starts, faults, divergences=divergences)

    def random_walk(self, blocks: list[ParameterBlock], from_mode: bool) -> Attempt:
        target, settings, constrain = self.target, self.settings, self.target.transform.constrain
        chains, starts = [], []
        for chain in self._chains:
            point, frame = self._local_start(chain, from_mode)
            steps = constrain(point + 1e-3 * frame.T) - constrain(point - 1e-3 * frame.T)
            fixed = [*target.transform.discrete, *(own[-1] for own in target.transform.simplices)]
            steps[:, fixed] = 2e-3 * frame.T[:, fixed]
            whiten = np.linalg.pinv(np.nan_to_num(steps.T / 2e-3), rcond=0)
            usable = (
                from_mode and self.survey.modes[0].converged and np.linalg.slogdet(whiten)[0] != 0
            )
            starts.append(constrain(point[None])[0])
            precision = whiten.T @ whiten if usable else None
            chains.append(
                RandomWalkChain(
                    target,
                    starts[-1],
                    blocks,
                    precision,
                    settings.burnin,
                    self.seed,
                    chain,
                    settings.method == "rwmh",
                )
            )
        drive(
            "Burn-in", settings.burnin, [c.warm_up(settings.burnin) for c in chains], self.progress
        )
        walkers = [walker for chain in chains for walker in chain.walkers]
        notes = ["Adaptation continues during simulation."] * any(w.rounds_left for w in walkers)
        run = self._keep([chain.blocks for chain in chains])
        if any(walker.rounds and not walker.is_on_target for walker in walkers):
            notes.append("Adaptation tolerance is not met in at least one of the blocks.")
        return self._attempt("rwmh", run, np.array(starts), self._local_faults(run), notes=notes)

    def drifting(self, blocks: list[ParameterBlock]) -> Attempt:
        """A run that shows the user what an improper posterior does."""
        return self.random_walk(blocks, from_mode=False)

    def witness(self, blocks: list[ParameterBlock]) -> Attempt | None:
        """A run that moves locally, to test the reach of a mixture."""
        return None if self.target.costly else self.random_walk(blocks, from_mode=True)
