"""Metropolis-Hastings with proposals that do not depend on the state (Tierney 1994).

The proposals of a block are known in advance, so the kernel evaluates them all in one call.

A *floor* makes it that paper's rejection sampling chain. A proposal whose weight is below the floor
passes with a chance of their ratio, and then has the floor for its weight. One that fails takes no
iteration. The guards still see every weight as it was.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from bridge.arrays import Bools, Floats, Ints
from bridge.errors import BridgeError
from bridge.model.target import Densities, Target
from bridge.sampling.proposal import Draws
from bridge.sampling.sampler import Block, Sampler
from bridge.sampling.saved import storable
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.weights import Tally, Weights

_OPERATIONS_IN_A_BLOCK = 2 * 10**9
_STEPS_TO_FORGET = 96
_LONGEST_STAY = 100
_SPARE_PROPOSALS, _MOST_PROPOSALS_TO_A_PASS = 32, 100
_COST_TO_REPAY_SORTING = 1000


class Source(Protocol):
    def draw(self, rng: np.random.Generator, count: int) -> Draws: ...


@runtime_checkable
class Reach(Source, Protocol):
    """A source whose density is known everywhere."""

    def log_density(self, points: Floats) -> Floats: ...


class Batch(NamedTuple):
    draws: Draws
    densities: Densities
    weights: Weights


def weigh(target: Target, draws: Draws, compiled: bool = True) -> Batch:
    if target.cost > _COST_TO_REPAY_SORTING * (target.dimension + 50) and not target.costly:
        # One far point sends all that share its registers down a kernel's slow path.
        order, parts = np.argsort(draws.control), np.empty((3, len(draws.points)))
        parts[:, order] = target.densities(draws.points[order], compiled)
        densities = Densities(*parts)
    else:
        densities = target.densities(draws.points, compiled)
    logs = densities.total - draws.log_density
    return Batch(draws, densities, Weights(np.where(logs < np.inf, logs, -np.inf), draws.control))


def block_size(target: Target) -> int:
    """Short enough for progress to show, and set by the model alone."""
    sizes = (2500, 1250, 500, 250)
    cost = max(target.cost, 2000 * target.dimension * (not target.transform.is_plain))
    fitting = (size for size in sizes if size * cost < _OPERATIONS_IN_A_BLOCK)
    return target.batch or next(fitting, 125)


@storable
@dataclass(frozen=True)
class IndependenceState:
    point: Floats
    log_likelihood: float
    log_prior: float
    log_weight: float
    stay: int = 0
    longest_stay: int = 0
    """Both count proposals that were refused in a row."""
    weights: Tally = field(default_factory=Tally)

    @classmethod
    def at(cls, batch: Batch) -> "IndependenceState":
        """The last of some draws."""
        parts = (*batch.densities[:2], batch.weights.logs)
        likelihood, prior, weight = (float(own[-1]) for own in parts)
        return cls(batch.draws.points[-1], likelihood, prior, weight)


class _Proposed(NamedTuple):
    points: Floats
    log_likelihood: Floats
    log_prior: Floats
    log_weights: Floats
    control: Floats
    slack: Floats
    """The exponential variate that decides whether each is accepted."""
    passes: Bools


@dataclass
class Independence(Sampler[IndependenceState]):
    target: Target
    source: Source
    seed: int
    largest_weight: float
    """That the guards allow, as a multiple of the mean."""
    stride: int = 1
    """Proposals to an iteration."""
    compiled: bool = True
    floor: float = -math.inf
    """As a log weight."""
    is_local = False

    def __post_init__(self) -> None:
        self.size = block_size(self.target)
        self._constrained = self.target.transform.constrainer(self.size)

    def start(self, start: Draws | None, chain: int) -> IndependenceState:
        """A few steps that are not kept, which is all that this sampler needs to forget a start.

        `start` is the user's initial point as a draw of the source, or nothing where the chain may
        leave its start at the first proposal.
        """
        state = weigh(self.target, start) if start else None
        for attempt in range(100):
            rng = stream(self.seed, Purpose.TUNING, chain, attempt)
            draws = self.source.draw(rng, _STEPS_TO_FORGET)
            batch = weigh(self.target, draws, self.compiled)
            current = float(state.weights.logs[0]) if state else -math.inf
            slack = rng.standard_exponential(_STEPS_TO_FORGET)
            if len(last := _accept(batch.weights.logs, slack, current)[-1:]):
                state = weigh(self.target, Draws(*(part[last] for part in draws)), self.compiled)
            if state:
                break
        return IndependenceState.at(state or batch)

    def _block(self, chain: int, number: int, wanted: int) -> _Proposed:
        """A block's proposals, at least until so many have passed. That changes none of them."""
        rng, whole = stream(self.seed, Purpose.SAMPLING, chain, number), self.size * self.stride
        pieces, seen, passed = list[_Proposed](), 0, 0

        def enough_for(passes: int) -> int:
            more = (passes - passed) * seen // (passed or 1) + _SPARE_PROPOSALS
            return min(more, whole) if seen else passes

        while passed < wanted:
            if seen > _MOST_PROPOSALS_TO_A_PASS * whole:
                raise BridgeError("The log density is far lower than it was during the burn-in.")
            count, first = enough_for(whole), seen
            draws, slack = self.source.draw(rng, count), rng.standard_exponential((2, count))
            while passed < wanted and (start := seen - first) < count:
                # NumPy's sums may depend on the length of a batch; a kernel's do not.
                used = slice(start, start + enough_for(wanted) if self.compiled else None)
                own = Draws(*(part[used] for part in draws))
                _, densities, weights = weigh(self.target, own, self.compiled)
                passes = weights.logs + slack[1, used] >= self.floor
                given = *densities[:2], weights.logs, own.control, slack[0, used], passes
                pieces.append(_Proposed(own.points, *given))
                seen, passed = seen + len(passes), passed + int(passes.sum())
        return _Proposed(*map(np.concatenate, zip(*pieces, strict=True)))

    def _proposed(self, chain: int, done: int, end: int) -> _Proposed:
        number, first = divmod(done, self.size)
        skipped, wanted = first * self.stride, (first + end - done) * self.stride
        block = self._block(chain, number, wanted)
        ends = np.flatnonzero(block.passes) + 1
        used = slice(ends[skipped - 1] if skipped else 0, ends[wanted - 1])
        return _Proposed._make(part[used] for part in block)

    def step(
        self, chain: int, state: IndependenceState, done: int, end: int
    ) -> tuple[IndependenceState, Block]:
        own = self._proposed(chain, done, end)
        places, count = np.flatnonzero(own.passes), len(own.passes)
        raised = np.maximum(own.log_weights[places], self.floor)
        moves = places[_accept(raised, own.slack[places], max(state.log_weight, self.floor))]
        stays = np.diff(moves, prepend=-1 - state.stay, append=count) - 1

        held = np.full(count, -1)
        held[moves] = moves
        rows = np.maximum.accumulate(held)[places[self.stride - 1 :: self.stride]]
        points, likelihood, prior = (part.take(rows, axis=0) for part in own[:3])
        carried = slice(np.searchsorted(rows, 0))
        points[carried] = state.point
        likelihood[carried], prior[carried] = state.log_likelihood, state.log_prior
        state = IndependenceState(
            points[-1].copy(),
            float(likelihood[-1]),
            float(prior[-1]),
            float(own.log_weights[moves[-1]]) if len(moves) else state.log_weight,
            int(stays[-1]),
            max(state.longest_stay, int(stays.max())),
            state.weights + Weights(own.log_weights, own.control).tally,
        )
        accepted = len(moves) / self.stride
        return state, Block(self._constrained(points), likelihood, prior, accepted, count)

    def position(self, state: IndependenceState) -> Floats:
        return np.asarray(self._constrained(state.point[None])[0])

    def restored(self, state: IndependenceState, values: Floats) -> IndependenceState:
        if (point := self.moved_point(state.point, values)) is None:
            return state
        if not isinstance(self.source, Reach):
            raise ValueError("the state is of another model")
        draw = Draws(point[None], self.source.log_density(point[None]), np.ones(1))
        return replace(IndependenceState.at(weigh(self.target, draw)), weights=state.weights)

    def faults(self, states: Sequence[IndependenceState], iterations: int) -> list[str]:
        weights = tally_of(states)
        if fault := weights.complaint(self.largest_weight, test_tail=self.stride == 1):
            return [fault]
        stay = max(state.longest_stay for state in states)
        allowed = max(_LONGEST_STAY, 2 * self.largest_weight) * max(1, weights.count / 1e5) ** 0.5
        return [f"a chain was stuck for {stay:,} proposals"] * (stay > allowed)


def tally_of(states: Sequence[IndependenceState]) -> Tally:
    return sum((state.weights for state in states), Tally())


def _accept(log_weights: Floats, slack: Floats, current: float) -> Ints:
    """Which proposals are accepted."""
    held = np.concatenate([[current], log_weights])
    reach = log_weights + slack
    accepted, settled = np.ones(len(reach), bool), -1
    # Most proposals face the one just before them. Only a run of rejections needs following.
    refused = np.flatnonzero(reach <= held[:-1])
    reaches = [*reach.tolist(), math.inf] if len(refused) else []
    rejections = []
    for place, weight in zip(refused.tolist(), held[refused].tolist(), strict=True):
        if place > settled:
            settled = place
            while reaches[settled] <= weight:
                rejections.append(settled)
                settled += 1
    accepted[rejections] = False
    return np.flatnonzero(accepted)
