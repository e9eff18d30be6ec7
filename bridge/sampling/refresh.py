"""A sampler for random effects where there is no gradient.

Standardised, the effects are nearly independent standard normals, whatever the core. One step
therefore draws a random share of them afresh, which is the block pseudo-marginal update of Tran,
Kohn, Quiroz and Villani (2016), and the next moves the core with the effects held.
"""

import math
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.model.target import Target
from bridge.sampling.proposal import Proposal
from bridge.sampling.sampler import Block, Sampler
from bridge.sampling.saved import storable
from bridge.sampling.streams import Purpose, stream

_ACCEPTANCE, _SHARE_OF_WALKS, _OPTIMAL_SCALE = 0.4, 0.25, 2.38


@storable
@dataclass(frozen=True)
class RefreshState:
    point: Floats
    densities: list[float]
    """The log likelihood, the log prior and the log Jacobian."""
    share: float = 0.5


@dataclass
class Refresh(Sampler[RefreshState]):
    target: Target
    core: Ints
    proposal: Proposal
    """For the core."""
    seed: int
    burnin: int
    size = 100

    def __post_init__(self) -> None:
        self._effects = np.setdiff1d(np.arange(self.target.dimension), self.core)
        self._constrained = self.target.transform.constrainer(1)

    def _densities(self, point: Floats) -> list[float]:
        return [float(own[0]) for own in self.target.densities(point[None])]

    def start(self, point: Floats) -> RefreshState:
        return RefreshState(point, self._densities(point))

    def _with_effects(
        self, point: Floats, share: float, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """A proposal, and the log of the ratio of the chances to come back and to go."""
        chosen = rng.choice(self._effects, math.ceil(share * len(self._effects)), replace=False)
        old, new, moved = point[chosen], rng.standard_normal(len(chosen)), point.copy()
        moved[chosen] = new
        return moved, float(new @ new - old @ old) / 2

    def _with_core(
        self, point: Floats, share: float, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        moved, size = point.copy(), len(self.core)
        if rng.random() < _SHARE_OF_WALKS:
            step = self.proposal.sites[0].frame @ rng.standard_normal(size)
            moved[self.core] += _OPTIMAL_SCALE / math.sqrt(size) * step
            return moved, 0.0
        (moved[self.core],), (forth,), _ = self.proposal.draw(rng, 1)
        return moved, float(self.proposal.log_density(point[None, self.core])[0] - forth)

    def step(
        self, chain: int, state: RefreshState, done: int, end: int
    ) -> tuple[RefreshState, Block]:
        point, densities, share = state.point, state.densities, state.share
        points, heights, moves = [], [], 0
        for iteration in range(done, end):
            purpose = Purpose.TUNING if iteration < 0 else Purpose.SAMPLING
            rng = stream(self.seed, purpose, chain, abs(iteration))
            for propose in (self._with_core, self._with_effects):
                moved, ratio = propose(point, share, rng)
                gain = sum(proposed := self._densities(moved)) - sum(densities) + ratio
                if accepted := -rng.standard_exponential() < gain < math.inf:
                    point, densities, moves = moved, proposed, moves + 1
            if iteration < 0:
                rate = 2 / (10 + self.burnin + iteration) ** 0.6
                share = min(1.0, share * math.exp(rate * (accepted - _ACCEPTANCE)))
            points.append(point)
            heights.append(densities)
        values = self._constrained(np.array(points)) if done >= 0 else np.empty((0, len(point)))
        likelihood, prior, _ = np.array(heights).T
        block = Block(values, likelihood, prior, moves / 2, 2 * len(points))
        return RefreshState(point, densities, share), block

    def position(self, state: RefreshState) -> Floats:
        return np.asarray(self._constrained(state.point[None])[0])

    def restored(self, state: RefreshState, values: Floats) -> RefreshState:
        point = self.moved_point(state.point, values)
        return state if point is None else RefreshState(point, self._densities(point), state.share)
