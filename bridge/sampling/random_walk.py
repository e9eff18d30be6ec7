"""Stata's adaptive blockwise random-walk Metropolis-Hastings, on the natural scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.model.parameters import Parameters
from bridge.model.target import Target
from bridge.model.variables import Constants
from bridge.sampling.runs import Block, block_sizes
from bridge.sampling.streams import Purpose, stream
from bridge.syntax.simulation import BlockStatement, Simulation, parse_matrix

_BLOCK_OF_ITERATIONS = 100
_OPTIMAL_SCALE = 2.38


@dataclass(frozen=True)
class ParameterBlock:
    positions: list[int]
    settings: BlockStatement
    covariance: Floats | None


def resolve_blocks(settings: Simulation, parameters: Parameters) -> list[ParameterBlock]:
    """The user's blocks in their order, then one of all the parameters left over."""
    names, defaults = [str(p) for p in parameters.positions], settings.block_defaults
    constants = parameters.variables.constants
    shared = _covariance(defaults, len(names), constants)
    blocks, taken = [], set[int]()

    def add(positions: list[int], statement: BlockStatement) -> None:
        own = _covariance(statement, len(positions), constants) if statement.subjects else None
        for part in (
            [[j] for j in range(len(positions))] if statement.split else [range(len(positions))]
        ):
            chosen = [positions[j] for j in part]
            matrix = None if shared is None else shared[np.ix_(chosen, chosen)]
            matrix = matrix if own is None else own[np.ix_(part, part)]
            blocks.extend([ParameterBlock(chosen, statement, matrix)] if chosen else [])

    for statement in settings.blocks:
        positions = parameters.positions_of(statement.subjects, "is in block()")
        if repeated := taken.intersection(positions):
            raise BridgeError(f"{{{names[min(repeated)]}}} is in two blocks.")
        if statement.unsupported and settings.method == "rwmh":
            raise BridgeError(
                f"block(..., {statement.unsupported[0]}) is not supported by method(rwmh)."
            )
        taken.update(positions)
        add(positions, statement)
    add([position for position in range(len(names)) if position not in taken], defaults)
    return blocks


def _covariance(statement: BlockStatement, size: int, constants: Constants) -> Floats | None:
    if statement.covariance is None:
        return None
    matrix = np.array(parse_matrix(statement.covariance, "covariance", constants.matrix))
    if len(matrix) != size:
        raise BridgeError(f"covariance({statement.covariance}) must be {size} x {size}.")
    sound = np.isfinite(matrix).all() and np.allclose(matrix, matrix.T)
    if not (sound and np.linalg.eigvalsh(matrix).min() > 0):
        raise BridgeError(
            f"covariance({statement.covariance}) is not symmetric and positive definite."
        )
    return matrix


class _Walker:
    """The proposal of one block, and its adaptation."""

    def __init__(self, block: ParameterBlock, precision: Floats | None, burnin: int) -> None:
        size, self.rules = len(block.positions), block.settings.adaptation
        self.positions = np.array(block.positions)
        self.target_rate = self.rate = self.rules.tarate or (0.44 if size == 1 else 0.234)
        self.scale = (block.settings.scale or _OPTIMAL_SCALE) / math.sqrt(size)
        self.root = np.eye(size)
        self._anchor: Floats | None = None
        if block.covariance is not None:
            self._set_covariance(block.covariance)
        elif precision is not None and block.settings.scale is None:
            self._anchor = np.linalg.inv(precision[np.ix_(block.positions, block.positions)])
            self._set_covariance(self._anchor)
        most = max(25, burnin // self.rules.every)
        self.rounds_left = most if self.rules.maxiter is None else self.rules.maxiter
        self.rounds = self._accepted = 0
        self._visited: list[Floats] = []

    def _set_covariance(self, covariance: Floats) -> None:
        try:
            root = np.linalg.cholesky(covariance)
        except np.linalg.LinAlgError:
            return
        self.root = np.asarray(root) if np.isfinite(root).all() else self.root

    @property
    def is_on_target(self) -> bool:
        return abs(self.rate - self.target_rate) < self.rules.tolerance

    def learn(self, values: Floats, accepted: bool) -> None:
        self._visited.append(values)
        self._accepted += accepted
        if len(self._visited) < self.rules.every:
            return
        self.rounds, self.rounds_left = self.rounds + 1, self.rounds_left - 1
        rules, quantile = self.rules, NormalDist().inv_cdf
        gain = rules.beta / self.rounds**rules.gamma
        self.rate += rules.alpha * (self._accepted / rules.every - self.rate)
        self.scale *= math.exp(
            gain * (quantile(max(self.rate, 1e-9) / 2) - quantile(self.target_rate / 2))
        )
        seen = np.atleast_2d(np.cov(self._visited, rowvar=False))
        if self._anchor is not None:
            # The few moves of one round would flatten a good covariance in some direction.
            trust = self._accepted / (self._accepted + 2 * len(seen) ** 2)
            seen = trust * seen + (1 - trust) * self._anchor
        self._set_covariance((1 - gain) * self.root @ self.root.T + gain * seen)
        self._visited, self._accepted = [], 0
        if self.rounds >= rules.miniter and self.is_on_target:
            self.rounds_left = 0


class RandomWalkChain:
    """`precision`, if known, shapes the first proposals; otherwise they are spherical."""

    def __init__(
        self,
        target: Target,
        start: Floats,
        blocks: list[ParameterBlock],
        precision: Floats | None,
        burnin: int,
        seed: int,
        chain: int,
    ) -> None:
        self._target, self._seed, self._chain = target, seed, chain
        target.bound(start)  # Compile once, before the chains part into threads.
        self.walkers = [_Walker(block, precision, burnin) for block in blocks]
        self._values = start.copy()

    def warm_up(self, total: int) -> Iterator[int]:
        return (len(block.values) for block in self.blocks(total, Purpose.TUNING))

    def blocks(self, total: int, purpose: Purpose = Purpose.SAMPLING) -> Iterator[Block]:
        values = self._values
        evaluate, out = self._target.bound(values)
        evaluate()
        current = out.tolist()
        for number, count in block_sizes(total, _BLOCK_OF_ITERATIONS):
            rng = stream(self._seed, purpose, self._chain, number)
            noise = [
                rng.standard_normal((_BLOCK_OF_ITERATIONS, len(w.positions))) for w in self.walkers
            ]
            slack = rng.standard_exponential((_BLOCK_OF_ITERATIONS, len(self.walkers))).tolist()
            states, densities, moves = np.empty((count, len(values))), [], 0
            for i in range(count):
                for walker, steps, allowed in zip(self.walkers, noise, slack[i], strict=True):
                    before = values[walker.positions]
                    values[walker.positions] = before + walker.scale * walker.root.dot(steps[i])
                    evaluate()
                    proposed = out.tolist()
                    accepted = -allowed < sum(proposed) - sum(current) < math.inf
                    if accepted:
                        current, moves = proposed, moves + 1
                    else:
                        values[walker.positions] = before
                    if walker.rounds_left:
                        walker.learn(values[walker.positions], accepted)
                states[i] = values
                densities.append(current)
            self._target.count(count * len(self.walkers))
            likelihood, prior = np.array(densities).T
            yield Block(states, likelihood, prior, moves / len(self.walkers))
