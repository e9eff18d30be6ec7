"""Run one sampler on a model, and judge the run."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.model.matrix_normal import MatrixNormal
from bridge.model.target import Target
from bridge.model.transforms import Transform
from bridge.report.progress import Progress
from bridge.sampling import mixture, tails, verdict
from bridge.sampling.attempt import Attempt, Course
from bridge.sampling.blocks import ParameterBlock
from bridge.sampling.conditioning import Conditioned, Conditioning
from bridge.sampling.conjugate import ConjugateSource, MatrixNormalSource
from bridge.sampling.independence import Independence, Reach, Source
from bridge.sampling.metric import Frame
from bridge.sampling.nuts import Nuts
from bridge.sampling.optimise import probe
from bridge.sampling.pilot import Pilot, largest_weight_allowed, run_pilot
from bridge.sampling.proposal import Draws, Proposal
from bridge.sampling.random_walk import RandomWalk
from bridge.sampling.runs import Run, Runner, Supervisor
from bridge.sampling.sampler import Sampler
from bridge.sampling.starts import Starts
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.survey import Survey
from bridge.sampling.tails import Compressed, Compression
from bridge.syntax.simulation import Simulation

_LARGEST_DIRECT_WEIGHT, _LARGEST_MIXTURE_WEIGHT = 10, 100
_MASS_OUT_OF_REACH, _DRAWS_NOT_MISSED_BY_CHANCE = 0.002, 10
_NEAR_MISS = 0.15
"""The weight efficiency that earns a second mixture. After a worse fit, one passes only by luck."""
_MOST_CELLS, _DRAWS_TO_SEE_TAILS, _EARLY_DRAWS = 2_000_000, 4000, 500
_DRAWS_TO_TEST_REACH = 20_000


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
    reported: Callable[[Floats], Floats] | None = None
    """From the sampler's draws[chain, draw, parameter] to those reported, if they differ."""
    core: Ints | slice = slice(None)
    """The positions that the survey is of."""

    def __init__(
        self,
        target: Target,
        starts: Starts,
        settings: Simulation,
        seed: int,
        supervisor: Supervisor,
        survey: Survey,
    ) -> None:
        self.target, self.starts, self.settings, self.seed = target, starts, settings, seed
        self.survey, self.progress = survey, supervisor.progress
        self._supervisor, self._uses = supervisor, Counter[str]()
        self.size = settings.draws
        """The draws that a run is to have."""
        self.attempts: list[Attempt] = []
        self.under_way: Course | None = None
        self.conditioning: Conditioning | None = None
        self.improper = ""
        """Why there is no posterior to converge to, once that is known."""
        self.finished = math.nan
        """When the last run's draws were complete, by `time.perf_counter`."""

    def condition(self, how: Conditioning) -> Callable[[], None]:
        """Move to another scale. The call that is returned moves back."""
        before, transform = dict(vars(self)), Conditioned(self.target, how)
        points, others = map(transform.from_plain, (self.starts.points, self.starts.others))
        points[~np.isfinite(points)] = 0
        self.starts = replace(self.starts, points=points, others=others, spikes=points[:0])
        self.target, self.conditioning, self.attempts = self.target.on(transform), how, []
        self.survey = Survey(self.target, self.starts, self.seed)
        vars(self).pop("pilot", None)

        def move_back() -> None:
            vars(self).pop("pilot", None)
            vars(self).update(before, finished=self.finished)

        return move_back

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

    @cached_property
    def pilot(self) -> Pilot:
        """All chains' burn-in fits one proposal. If it meets a new mode, it starts again."""
        chains, burnin = self.settings.chains, self.settings.burnin
        for _ in range(3):
            modes, shown = self.survey.modes, _PerChain(self.progress, chains)
            self.progress.begin("Burn-in", burnin)
            given = modes, chains * burnin, self.seed, shown, self._weighing()
            has_light_tails = self.survey.has_light_tails and len(modes) == 1
            pilot = run_pilot(self.survey.target, *given, has_light_tails)
            if not (pilot.complaint and self.survey.finds_mode_from(pilot.heaviest)):
                break
        return pilot

    @cached_property
    def conjugate_source(self) -> ConjugateSource | MatrixNormalSource | None:
        if (gaussian := self.target.gaussian) is None:
            return None
        if isinstance(gaussian, MatrixNormal):
            return MatrixNormalSource(self.target, gaussian)
        source = ConjugateSource(self.target, gaussian, self.starts.points[0])
        return source if source.is_monotone else None

    def independent(self, method: str, proposal: Proposal | None) -> Independence:
        target, seed = self.target, self.seed
        if proposal is None:
            assert self.conjugate_source is not None
            return Independence(
                target, self.conjugate_source, seed, _LARGEST_DIRECT_WEIGHT, 1, False
            )
        source = self.source_of(proposal)
        if method == "mixture":
            return Independence(
                target, source, seed, _LARGEST_MIXTURE_WEIGHT, mixture.stride(target)
            )
        largest = largest_weight_allowed(self.survey.target)
        return Independence(target, source, seed, largest, floor=proposal.floor)

    def walk(self, blocks: list[ParameterBlock], values: Floats) -> RandomWalk:
        trial = values if self.settings.method == "rwmh" else None
        return RandomWalk(self.target, blocks, self.settings.burnin, self.seed, trial)

    def runner(self, method: str, sampler: Sampler[Any]) -> Runner:
        self._uses[method] += 1
        name = f"{method} {self._uses[method]}{' by callback' * self.target.costly}"
        return Runner(name, sampler, self.settings, self._supervisor)

    def _begun(
        self,
        method: str,
        sampler: Sampler[Any],
        start: Callable[[int], Any],
        starts: Floats,
        proposal: Proposal | None = None,
        compression: Compression | None = None,
    ) -> Course:
        name = f"compressed {method}" if compression else method
        (runner := self.runner(name, sampler)).begin(start)
        return Course(method, runner, starts, proposal, compression)

    def completed(self, course: Course) -> Attempt:
        """A checkpoint may hold more draws than are wanted so far, and then all runs have those."""
        self.under_way, self.size = course, max(self.size, course.runner.wanted)
        self.attempts = [own for own in self.attempts if own.course is not course]
        course.runner.run(self.size, self.watched)
        self.finished = time.perf_counter()
        self.attempts.append(attempt := self.judged(course))
        self.under_way = None
        return attempt

    def judged(self, course: Course) -> Attempt:
        runner, names = course.runner, self.target.names
        sampler, run = runner.sampler, runner.result()
        faults = [] if course.method == "conjugate" else self._search_faults(run, sampler.is_local)
        return Attempt(
            course,
            run,
            names if self.watched is None else [names[j] for j in self.watched],
            faults + sampler.faults(runner.states, runner.done),
            sampler.notes(runner.states),
            self.target.transform.discrete,
            self.watched,
            self.improper,
            reported=self.reported,
        )

    def _from_proposal(self, method: str, proposal: Proposal | None) -> Attempt:
        sampler, starts = self.independent(method, proposal), self.values_at(self.starts.points)

        def start(chain: int) -> Any:
            return sampler.start(self._chosen_start(sampler.source, chain), chain)

        return self.completed(self._begun(method, sampler, start, starts, proposal))

    def _chosen_start(self, source: Source, chain: int) -> Draws | None:
        if not (self.starts.chosen[chain - 1] and isinstance(source, Proposal)):
            return None
        point = self.starts.points[chain - 1 : chain]
        return Draws(point, source.log_density(point), np.ones(1))

    def conjugate(self) -> Attempt:
        return self._from_proposal("conjugate", None)

    def independence(self) -> Attempt:
        attempt = self._from_proposal("independence", self.pilot.proposal)
        if attempt.faults and self.survey.finds_mode_from(self._longest_held(attempt.run)):
            del self.pilot
            attempt = self._from_proposal("independence", self.pilot.proposal)
        return attempt

    def _longest_held(self, run: Run) -> Floats:
        _, first, counts = np.unique(run.log_posterior, return_index=True, return_counts=True)
        held = run.draws.reshape(-1, self.target.dimension)[
            first[np.argsort(counts, kind="stable")[-8:]]
        ]
        return self.points_of(held)

    def mixture(self, witness: Attempt | None, round_size: int = mixture.USUAL_ROUND) -> Attempt:
        given = self.survey.modes, self.seed, self.progress, round_size
        grown = mixture.grow_proposal(self._weighing(), *given)
        return self.with_reach(self._from_proposal("mixture", grown), None, witness)

    def with_reach(
        self, attempt: Attempt, known: float | None, witness: Attempt | None = None
    ) -> Attempt:
        """The draws of a sampler that moves locally, however badly, test a mixture's reach."""
        if attempt.method == "mixture" and known is None and not attempt.faults:
            assert attempt.weights and isinstance(attempt.source, Reach)
            points = self.as_drawn(self._thinned(attempt, _DRAWS_TO_TEST_REACH))
            # Those draws may not reach the end of a thin, curved ridge, but the profiles do.
            beyond = self._share_beyond(attempt, points)
            if witness:
                points = self.as_drawn(self._thinned(witness, _DRAWS_TO_TEST_REACH))
            else:
                points = mixture.scout(self.target, points, self.seed)
            logs = self.target.log_density(points) - attempt.source.log_density(points)
            is_heavy = logs > attempt.weights.log_mean + np.log(_LARGEST_MIXTURE_WEIGHT)
            known = max(float(is_heavy.mean()), beyond)
        attempt.out_of_reach = known
        if known and known > _MASS_OUT_OF_REACH:
            attempt.faults.append(f"the proposal cannot reach about {known:.1%} of the posterior")
        return attempt

    def _thinned(self, attempt: Attempt, count: int) -> Floats:
        draws = attempt.run.draws.reshape(-1, self.target.dimension)
        return draws[:: 1 + max(len(draws) // count, draws.size // _MOST_CELLS)]

    def as_drawn(self, draws: Floats, transform: Transform | None = None) -> Floats:
        """Points, with a random value for each coordinate that draws do not fix, as of shares."""
        rng = stream(self.seed, Purpose.GROWTH, 2)
        return (transform or self.target.transform).unconstrain(draws, rng)

    def _share_beyond(self, attempt: Attempt, points: Floats) -> float:
        """Of the posterior past a run's points, unless a run so short may miss that by chance."""
        if self.watched is not None or not attempt.weights:
            return 0.0
        log_mass = self.survey.log_mass_beyond(points)
        share = math.exp(log_mass - np.logaddexp(log_mass, attempt.weights.log_mean))
        return share if share * attempt.effective_draws > _DRAWS_NOT_MISSED_BY_CHANCE else 0.0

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

    def _search_faults(self, run: Run, is_local: bool) -> list[str]:
        """Where the draws fall short of what the mode search found."""
        survey, names = self.survey, self.survey.target.names
        if survey.has_too_many_modes:
            return verdict.too_many_modes(survey.modes)
        faults = verdict.unresolved_peaks([names[j] for j in survey.unresolved])
        if survey.has_plateau or (is_local and len(survey.modes) > 1):
            points = np.array([self.as_drawn(chain)[:, self.core] for chain in run.draws])
            faults += survey.unvisited_plateaus(points) or (
                verdict.unvisited_modes(points, survey.modes) if is_local else []
            )
        if self.watched is None:
            faults += verdict.unreached_neck(self.target, survey.modes[0], run.log_posterior)
        return faults

    def cautions(self, attempt: Attempt) -> list[str]:
        """What the search found that a user should know of a run that converged."""
        survey, cautions = self.survey, verdict.several_modes(self.survey.modes)
        if not survey.has_plateau:
            return cautions
        return cautions + verdict.occupied_plateaus(
            self.points_of(attempt.run.draws[0]),
            survey.modes,
            lambda points: self.values_at(points)[:, self.core],
            survey.target.names,
        )

    def _nuts_start(self, chain: int, from_mode: bool = True) -> tuple[Floats, Frame]:
        point, frame = self._local_start(chain, from_mode and self.settings.initials.from_mode)
        return point, Frame.of(frame, point, np.arange(len(point)))

    def nuts_target(self, compression: Compression | None) -> Target:
        if compression is None:
            return self.target
        return self.target.on(Compressed(self.target.transform, compression))

    def nuts(
        self, acceptance: float, from_mode: bool = True, compression: Compression | None = None
    ) -> Attempt:
        sampler, states = Nuts(self.nuts_target(compression), self.settings.burnin), {}
        transform = sampler.target.transform
        for chain in range(1, self.settings.chains + 1):
            point, frame = self._nuts_start(chain, from_mode)
            if compression and isinstance(transform, Compressed):
                point = transform.from_plain(point[None])[0]
            states[chain] = sampler.start(point, frame, acceptance, self.seed, chain)
        starts = np.array([sampler.position(state) for state in states.values()])
        method = "nuts-gibbs" if transform.discrete else "nuts"
        course = self._begun(method, sampler, states.__getitem__, starts, None, compression)
        return self.completed(course)

    def compression_for(self, attempt: Attempt) -> Compression | None:
        """A scale for another run of NUTS, if these draws have heavy tails on their own.

        A parameter with limits is on a logarithmic scale already.
        """
        target, everything = self.target, np.arange(self.target.dimension)
        free = np.setdiff1d(everything, [*target.bounded, *target.transform.discrete])
        judged = free if self.watched is None else np.intersect1d(free, self.watched)
        draws = self._thinned(attempt, _DRAWS_TO_SEE_TAILS)
        if not tails.longest_tail(draws[:, judged]) > tails.HEAVY:
            return None
        both = map(target.transform.unconstrain, (draws, attempt.run.draws[0, :_EARLY_DRAWS]))
        points, early = (x[np.isfinite(x).all(axis=1)] for x in both)
        # A run that seldom enters a tail understates it, so less is asked of the sampler's scale.
        if not (len(early) and tails.longest_tail(points[:, judged]) > tails.EXPONENTIAL):
            return None
        effects = np.setdiff1d(everything, everything[self.core])
        compression = tails.compression_for(points, early, free, effects)
        return compression if len(compression.positions) else None

    def _walk_start(self, chain: int, from_mode: bool) -> tuple[Floats, Floats | None]:
        """Natural values, and the posterior's precision on that scale if it is known."""
        (point, frame), transform = self._local_start(chain, from_mode), self.target.transform
        up, down = (transform.constrain(point + step * frame.T) for step in (1e-3, -1e-3))
        steps, fixed = up - down, [*transform.discrete, *(own[-1] for own in transform.simplices)]
        steps[:, fixed] = 2e-3 * frame.T[:, fixed]
        whiten = np.linalg.pinv(np.nan_to_num(steps.T / 2e-3), rcond=0)
        usable = from_mode and self.survey.modes[0].converged and np.linalg.slogdet(whiten)[0] != 0
        return transform.constrain(point[None])[0], whiten.T @ whiten if usable else None

    def random_walk(self, blocks: list[ParameterBlock], from_mode: bool) -> Attempt:
        given = [self._walk_start(chain + 1, from_mode) for chain in range(self.settings.chains)]
        sampler = self.walk(blocks, (starts := np.array([values for values, _ in given]))[0])
        course = self._begun("rwmh", sampler, lambda c: sampler.start(*given[c - 1], c), starts)
        return self.completed(course)

    def without_gradient(self, blocks: list[ParameterBlock]) -> Iterator[Attempt]:
        if self.target.costly:
            # A random walk costs a round trip at every step, so it comes last.
            yield (first := self.mixture(None, mixture.SHORT_ROUND))
            if first.weights and first.weights.efficiency > _NEAR_MISS:
                yield self.mixture(None)
            yield self.random_walk(blocks, from_mode=True)
        else:
            yield (witness := self.random_walk(blocks, from_mode=True))
            yield self.mixture(witness)

    def drifting(self, blocks: list[ParameterBlock]) -> Attempt:
        """A run that shows the user what an improper posterior does."""
        return self.random_walk(blocks, from_mode=False)

    def witness(self, blocks: list[ParameterBlock]) -> Attempt | None:
        """A run that moves locally, to test the reach of a mixture."""
        return None if self.target.costly else self.random_walk(blocks, from_mode=True)
