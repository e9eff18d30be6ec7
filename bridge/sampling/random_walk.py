"""Stata's adaptive blockwise random-walk Metropolis-Hastings, on the natural scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from bridge.arrays import Floats
from bridge.model.target import Target
from bridge.sampling.blocks import ParameterBlock
from bridge.sampling.gibbs import GibbsStep
from bridge.sampling.sampler import Block, Sampler
from bridge.sampling.saved import storable
from bridge.sampling.streams import Purpose, generator_at, place_of, stream
from bridge.syntax.simulation import Adaptation

_BLOCK_OF_ITERATIONS = 100
_OPTIMAL_SCALE = 2.38


@storable
@dataclass
class Walker:
    """The proposal of one block, and its adaptation. A state's is copied before it learns."""

    is_discrete: bool
    scale: float
    root: Floats
    target_rate: float
    rate: float
    rounds_left: int
    anchor: Floats | None = None
    rounds: int = 0
    accepted: int = 0
    visited: list[list[float]] = field(default_factory=list)

    @classmethod
    def of(
        cls, block: ParameterBlock, precision: Floats | None, burnin: int, is_discrete: bool
    ) -> "Walker":
        size, rules = len(block.positions), block.settings.adaptation
        rate = rules.tarate or (0.44 if size == 1 else 0.234)
        scale = (block.settings.scale or _OPTIMAL_SCALE) / math.sqrt(size)
        rounds = max(25, burnin // rules.every) if rules.maxiter is None else rules.maxiter
        walker = cls(is_discrete, scale, np.eye(size), rate, rate, rounds)
        if block.covariance is not None:
            walker._set_covariance(block.covariance)
        elif precision is not None and block.settings.scale is None:
            walker.anchor = np.linalg.inv(precision[np.ix_(block.positions, block.positions)])
            walker._set_covariance(walker.anchor)
        return walker

    def _set_covariance(self, covariance: Floats) -> None:
        try:
            root = np.linalg.cholesky(covariance)
        except np.linalg.LinAlgError:
            return
        self.root = np.ascontiguousarray(root) if np.isfinite(root).all() else self.root

    def step(self, noise: Floats) -> Floats:
        if self.is_discrete:
            return np.asarray(np.sign(noise) * np.ceil(max(self.scale, 1.0) * np.abs(noise)))
        return np.asarray(self.scale * self.root.dot(noise))

    def is_on_target(self, rules: Adaptation) -> bool:
        return self.is_discrete or abs(self.rate - self.target_rate) < rules.tolerance

    def learn(self, rules: Adaptation, values: Floats, accepted: bool) -> None:
        self.visited.append(values.tolist())
        self.accepted += accepted
        if len(self.visited) < rules.every:
            return
        self.rounds, self.rounds_left = self.rounds + 1, self.rounds_left - 1
        gain, quantile = rules.beta / self.rounds**rules.gamma, NormalDist().inv_cdf
        self.rate += rules.alpha * (self.accepted / rules.every - self.rate)
        self.scale *= math.exp(
            gain * (quantile(max(self.rate, 1e-9) / 2) - quantile(self.target_rate / 2))
        )
        seen = np.atleast_2d(np.cov(self.visited, rowvar=False))
        if self.anchor is not None:
            # The few moves of one round would flatten a good covariance in some direction.
            trust = self.accepted / (self.accepted + 2 * len(seen) ** 2)
            seen = trust * seen + (1 - trust) * self.anchor
        self._set_covariance((1 - gain) * self.root @ self.root.T + gain * seen)
        self.visited, self.accepted = [], 0
        if self.rounds >= rules.miniter and self.is_on_target(rules) and not self.is_discrete:
            self.rounds_left = 0


@storable
@dataclass(frozen=True)
class WalkState:
    values: Floats
    densities: list[float]
    """The log likelihood and the log prior."""
    proposals: list[Walker | Floats]
    """For each block. A Gibbs block has its frame."""
    random: np.typing.NDArray[np.uint64]
    """The stream of the Gibbs draws."""
    adapted_late: bool = False


class RandomWalk(Sampler[WalkState]):
    size = _BLOCK_OF_ITERATIONS

    def __init__(
        self,
        target: Target,
        blocks: list[ParameterBlock],
        burnin: int,
        seed: int,
        trial: Floats | None,
    ) -> None:
        """Blocks that ask for Gibbs draws get them only with a `trial`, where they are tested."""
        self.target, self._blocks, self.burnin, self._seed = target, blocks, burnin, seed
        self._positions = [np.array(block.positions) for block in blocks]
        rng = stream(seed, Purpose.CHECK, 1)
        self._gibbs = {
            place: GibbsStep(target, block.positions, trial, rng)
            for place, block in enumerate(blocks)
            if block.settings.gibbs and trial is not None
        }
        target.bound(np.zeros(target.dimension))  # Compile once, before the chains part.

    def start(self, values: Floats, precision: Floats | None, chain: int) -> WalkState:
        """`precision`, if known, shapes the first proposals; otherwise they are spherical."""
        evaluate, out = self.target.bound(values)
        evaluate()
        discrete = self.target.transform.discrete
        proposals = [
            self._gibbs[place].first_frame
            if place in self._gibbs
            else Walker.of(block, precision, self.burnin, block.positions[0] in discrete)
            for place, block in enumerate(self._blocks)
        ]
        random = place_of(stream(self._seed, Purpose.CHECK, chain, 1))
        return WalkState(values, out.tolist(), proposals, random)

    def _noise(self, chain: int, done: int) -> tuple[int, list[Floats], list[list[float]]]:
        """The place of an iteration in its block, and that block's random numbers."""
        number, first = divmod(done + self.burnin * (done < 0), self.size)
        rng = stream(self._seed, Purpose.TUNING if done < 0 else Purpose.SAMPLING, chain, number)
        noise: list[Floats] = [
            rng.standard_normal((self.size, len(own))) for own in self._positions
        ]
        return first, noise, rng.standard_exponential((self.size, len(noise))).tolist()

    def step(self, chain: int, state: WalkState, done: int, end: int) -> tuple[WalkState, Block]:
        values, current, rng = state.values.copy(), state.densities, generator_at(state.random)
        proposals = [
            replace(own, visited=[*own.visited]) if isinstance(own, Walker) else own
            for own in state.proposals
        ]
        adapts = done >= 0 and any(isinstance(x, Walker) and x.rounds_left for x in proposals)
        (evaluate, out), (first, noise, slack) = self.target.bound(values), self._noise(chain, done)
        states, densities, moves = np.empty((end - done, len(values))), [], 0
        for i in range(first, first + end - done):
            for place, walker in enumerate(proposals):
                if not isinstance(walker, Walker):
                    proposals[place] = self._gibbs[place].update(values, walker, rng)
                    evaluate()
                    current, moves = out.tolist(), moves + 1
                    continue
                before, positions = values.copy(), self._positions[place]
                values[positions] += walker.step(noise[place][i])
                for *others, last in self.target.transform.simplices:
                    values[last] = 1 - values[others].sum()
                evaluate()
                proposed = out.tolist()
                if accepted := -slack[i][place] < sum(proposed) - sum(current) < math.inf:
                    current, moves = proposed, moves + 1
                else:
                    values[:] = before
                if walker.rounds_left:
                    rules = self._blocks[place].settings.adaptation
                    walker.learn(rules, values[positions], accepted)
            states[i - first] = values
            densities.append(current)
        self.target.count(count := len(states) * len(proposals))
        likelihood, prior = np.array(densities).T
        state = WalkState(values, current, proposals, place_of(rng), state.adapted_late or adapts)
        return state, Block(states, likelihood, prior, moves / len(proposals), count)

    def position(self, state: WalkState) -> Floats:
        return state.values

    def restored(self, state: WalkState, values: Floats) -> WalkState:
        sizes = [len(x.root if isinstance(x, Walker) else x) for x in state.proposals]
        if state.values.shape != (self.target.dimension,) or sizes != [*map(len, self._positions)]:
            raise ValueError("the state is of another model")
        return state

    def notes(self, states: Sequence[WalkState]) -> list[str]:
        notes = ["Adaptation continues during simulation."] * any(x.adapted_late for x in states)
        for state in states:
            for block, own in zip(self._blocks, state.proposals, strict=True):
                rules = block.settings.adaptation
                if isinstance(own, Walker) and own.rounds and not own.is_on_target(rules):
                    return [
                        *notes,
                        "Adaptation tolerance is not met in at least one of the blocks.",
                    ]
        return notes
