"""Stata's adaptive blockwise random-walk Metropolis-Hastings, on the natural scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.model.build import Model
from bridge.model.constraints import Covariance, Simplex
from bridge.model.covariances import check_covariance
from bridge.model.expressions import Matrix, Scope
from bridge.model.matrices import known_matrix
from bridge.model.target import Target
from bridge.sampling.gibbs import GibbsStep
from bridge.sampling.runs import Block, block_sizes
from bridge.sampling.streams import Purpose, stream
from bridge.syntax.simulation import BlockStatement, Simulation

_BLOCK_OF_ITERATIONS = 100
_OPTIMAL_SCALE = 2.38
USUAL_BLOCK_SIZE = 50


@dataclass(frozen=True)
class ParameterBlock:
    positions: list[int]
    settings: BlockStatement
    covariance: Floats | None


def resolve_blocks(settings: Simulation, model: Model, is_prefixed: bool) -> list[ParameterBlock]:
    """The user's blocks in their order, then those of the parameters left over."""
    parameters, names, defaults = model.parameters, model.names, settings.block_defaults
    scope = model.declared.sample.scope
    shared = _covariance(defaults, len(names), scope)
    blocks, taken = [], set[int]()
    spare = {
        s.constraint.positions[-1] for s in model.supports if isinstance(s.constraint, Simplex)
    }

    def add(positions: list[int], statement: BlockStatement) -> None:
        own = _covariance(statement, len(positions), scope) if statement.subjects else None
        groups: dict[int | None, list[int]] = {}
        for j, position in enumerate(positions):
            support = model.supports[position]
            is_alone = (
                statement.split
                or statement.reffects
                or (statement.gibbs and not support.is_unbounded)
            )
            is_alone = support.is_discrete or (is_alone and not support.constraint)
            if position not in spare:
                groups.setdefault(j if is_alone else None, []).append(j)
        for part in groups.values():
            chosen = [positions[j] for j in part]
            matrix = None if shared is None else shared[np.ix_(chosen, chosen)]
            blocks.append(
                ParameterBlock(
                    chosen, statement, matrix if own is None else own[np.ix_(part, part)]
                )
            )

    for statement in settings.blocks:
        positions = parameters.positions_of(statement.subjects, "is in block()")
        if repeated := taken.intersection(positions):
            raise BridgeError(f"{{{names[min(repeated)]}}} is in two blocks.")
        taken.update(positions)
        add(positions, statement)
    size = (USUAL_BLOCK_SIZE if settings.block_size is None else settings.block_size) * is_prefixed
    for group in _usual_groups(model, taken, size, settings.gibbs):
        add(group, replace(defaults, gibbs=settings.gibbs))
    return blocks


def _usual_groups(model: Model, taken: set[int], size: int, joins_forms: bool) -> list[list[int]]:
    """Each matrix is a block. With a `size`, so are each equation and scalar, and the cutpoints."""
    cutpoints = {position for own in model.contributions for position in own.order}
    groups: dict[object, list[int]] = {}
    for parameter, position in model.parameters.positions.items():
        key: object = None
        if isinstance(constraint := model.supports[position].constraint, Covariance):
            key = id(constraint)
        elif size and parameter.coefficient:
            key = "" if joins_forms else parameter.equation
        elif size and position not in cutpoints:
            key = (position,)
        if position not in taken:
            groups.setdefault(key, []).append(position)
    steps = {key: size if isinstance(key, str) else len(own) for key, own in groups.items()}
    return [
        own[j:][: steps[key]] for key, own in groups.items() for j in range(0, len(own), steps[key])
    ]


def _covariance(statement: BlockStatement, size: int, scope: Scope) -> Floats | None:
    if statement.covariance is None:
        return None
    matrix = known_matrix(scope, statement.covariance)
    check_covariance(Matrix.of(matrix), size, f"covariance({statement.covariance})")
    return matrix


class _Walker:
    """The proposal of one block, and its adaptation."""

    def __init__(
        self, block: ParameterBlock, precision: Floats | None, burnin: int, is_discrete: bool
    ) -> None:
        self._is_discrete = is_discrete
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

    def step(self, noise: Floats) -> Floats:
        if self._is_discrete:
            return np.asarray(np.sign(noise) * np.ceil(max(self.scale, 1.0) * np.abs(noise)))
        return np.asarray(self.scale * self.root.dot(noise))

    @property
    def is_on_target(self) -> bool:
        return self._is_discrete or abs(self.rate - self.target_rate) < self.rules.tolerance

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
        if self.rounds >= rules.miniter and self.is_on_target and not self._is_discrete:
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
        is_asked_for: bool,
    ) -> None:
        self._target, self._seed, self._chain = target, seed, chain
        target.bound(start)  # Compile once, before the chains part into threads.
        self._values, rng = start.copy(), stream(seed, Purpose.CHECK, chain)
        self._steps = [
            GibbsStep(target, block.positions, start, rng)
            if block.settings.gibbs and is_asked_for
            else _Walker(block, precision, burnin, block.positions[0] in target.transform.discrete)
            for block in blocks
        ]
        self.walkers = [step for step in self._steps if isinstance(step, _Walker)]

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
                rng.standard_normal((_BLOCK_OF_ITERATIONS, len(w.positions))) for w in self._steps
            ]
            slack = rng.standard_exponential((_BLOCK_OF_ITERATIONS, len(self._steps))).tolist()
            states, densities, moves = np.empty((count, len(values))), [], 0
            for i in range(count):
                for walker, steps, allowed in zip(self._steps, noise, slack[i], strict=True):
                    if isinstance(walker, GibbsStep):
                        walker.update(values, rng)
                        evaluate()
                        current, moves = out.tolist(), moves + 1
                        continue
                    before = values.copy()
                    values[walker.positions] += walker.step(steps[i])
                    for *others, last in self._target.transform.simplices:
                        values[last] = 1 - values[others].sum()
                    evaluate()
                    proposed = out.tolist()
                    accepted = -allowed < sum(proposed) - sum(current) < math.inf
                    if accepted:
                        current, moves = proposed, moves + 1
                    else:
                        values[:] = before
                    if walker.rounds_left:
                        walker.learn(values[walker.positions], accepted)
                states[i] = values
                densities.append(current)
            self._target.count(count * len(self._steps))
            likelihood, prior = np.array(densities).T
            yield Block(states, likelihood, prior, moves / len(self._steps))
