"""Metropolis-Hastings with proposals that do not depend on the state (Tierney 1994).

The proposals of a block are known in advance, so the kernel evaluates them all in one call.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.model.target import Densities, Target
from bridge.sampling.proposal import Draws
from bridge.sampling.sampler import Block, Sampler
from bridge.sampling.saved import storable
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.weights import Tally, Weights

_OPERATIONS_IN_A_BLOCK = 2 * 10**9
_STEPS_TO_FORGET = 96
_LONGEST_STAY = 100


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
            if len(last := _accept(batch.weights.logs, slack, current)[0][-1:]):
                state = weigh(self.target, Draws(*(part[last] for part in draws)), self.compiled)
            if state:
                break
        return IndependenceState.at(state or batch)

    def _proposed(self, chain: int, done: int, end: int) -> tuple[Batch, Floats]:
        """With the exponential variate that decides each."""
        (number, first), count = divmod(done, self.size), self.size * self.stride
        rng = stream(self.seed, Purpose.SAMPLING, chain, number)
        draws, slack = self.source.draw(rng, count), rng.standard_exponential(count)
        used = slice(first * self.stride, (first + end - done) * self.stride)
        own = Draws(*(part[used] for part in draws))
        if self.compiled:
            return weigh(self.target, own), slack[used]
        # NumPy's sums may depend on the length of a batch; a kernel's do not.
        _, densities, weights = weigh(self.target, draws, compiled=False)
        densities = Densities(*(part[used] for part in densities))
        return Batch(own, densities, Weights(weights.logs[used], own.control)), slack[used]

    def step(
        self, chain: int, state: IndependenceState, done: int, end: int
    ) -> tuple[IndependenceState, Block]:
        batch, slack = self._proposed(chain, done, end)
        moves, log_weight = _accept(batch.weights.logs, slack, state.log_weight)
        stays = np.diff(moves, prepend=-1 - state.stay, append=len(slack)) - 1

        # Row 0 is the state carried in, and row i + 1 is proposal i.
        held = np.zeros(len(slack), np.int64)
        held[moves] = moves + 1
        rows = np.maximum.accumulate(held)[self.stride - 1 :: self.stride]
        points, likelihood, prior = (
            np.concatenate([np.array([carried]), proposed]).take(rows, axis=0)
            for carried, proposed in zip(
                (state.point, state.log_likelihood, state.log_prior),
                (batch.draws.points, *batch.densities[:2]),
                strict=True,
            )
        )
        state = IndependenceState(
            points[-1].copy(),
            float(likelihood[-1]),
            float(prior[-1]),
            log_weight,
            int(stays[-1]),
            max(state.longest_stay, int(stays.max())),
            state.weights + batch.weights.tally,
        )
        accepted = len(moves) / self.stride
        return state, Block(self._constrained(points), likelihood, prior, accepted, len(slack))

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


def _accept(log_weights: Floats, slack: Floats, current: float) -> tuple[Ints, float]:
    """Which proposals are accepted, and the log weight of the last state."""
    held = np.concatenate([[current], log_weights])
    reach = log_weights + slack[: len(log_weights)]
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
    moves = np.flatnonzero(accepted)
    return moves, float(log_weights[moves[-1]]) if len(moves) else current
