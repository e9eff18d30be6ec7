"""Parameters that are constrained together: covariance and correlation matrices, and shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import LOG_ROOT_2PI, exp, expit, log, softplus, square
from bridge.model.covariances import Factor, lower_triangle


class Mapped(NamedTuple):
    values: list[Node]
    log_jacobian: Node
    exact: dict[Node, Node]
    """Functions of the natural values that would lose digits, in terms of the free ones."""


@dataclass(frozen=True)
class Constraint(ABC):
    positions: list[int]

    @abstractmethod
    def forward(self, free: Sequence[Node], natural: Sequence[Node]) -> Mapped: ...

    @abstractmethod
    def inverse(self, values: Floats) -> Floats:
        """For values[point, member]. Not finite where they break the constraint."""


@dataclass(frozen=True)
class Covariance(Constraint):
    """The free values are the entries of U and the logs of D, in U D U'."""

    size: int

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return lower_triangle(self.size)

    def cells(self, values: Sequence[Node]) -> list[list[Node]]:
        given = dict(zip(self.pairs, values, strict=True))
        span = range(self.size)
        return [[given.get((max(i, j), min(i, j)), constant(1)) for j in span] for i in span]

    def matrices(self, values: Floats) -> Floats:
        """[point, row, column]."""
        found, (i, j) = np.tile(np.eye(self.size), (len(values), 1, 1)), np.transpose(self.pairs)
        found[:, i, j] = found[:, j, i] = values
        return found

    def members(self, matrices: Floats) -> Floats:
        i, j = np.transpose(self.pairs)
        return matrices[..., i, j]

    def _mapped(
        self, natural: Sequence[Node], unit: list[list[Node]], logs: list[Node], jacobian: Node
    ) -> Mapped:
        own = Factor([[*row, exp(x)] for row, x in zip(unit, logs, strict=True)])
        found = Factor.of(self.cells(natural))
        exact = dict(zip(found.entries, own.entries, strict=True))
        for pivot, x in zip(found.pivots, logs, strict=True):
            exact |= {log(pivot): x, pivot > 0: constant(1)}
        exact = {key: value for key, value in exact.items() if not key.is_known}
        return Mapped([own.cell(i, j) for i, j in self.pairs], jacobian, exact)

    def forward(self, free: Sequence[Node], natural: Sequence[Node]) -> Mapped:
        given, span = self.cells(free), range(self.size)
        logs = [given[i][i] for i in span]
        jacobian = sum(((self.size - i) * logs[i] for i in span), constant(0))
        return self._mapped(natural, [given[i][:i] for i in span], logs, jacobian)

    def _eliminated(self, values: Floats, scale: int) -> Floats:
        """Below the diagonal, each entry of what earlier columns leave, over its pivot or sds."""
        left = self.matrices(values)
        found = np.zeros_like(left)
        for j in range(self.size):
            spreads, column = np.diagonal(left, axis1=1, axis2=2), left[:, :, j]
            pivot = np.where(left[:, j, j] > 0, left[:, j, j], np.nan)[:, None]
            found[:, :, j] = column / (np.sqrt(pivot * spreads) if scale else pivot)
            found[:, j, j] = np.log(pivot[:, 0])
            left = left - column[:, :, None] * column[:, None, :] / pivot[:, None]
        return self.members(found)

    def inverse(self, values: Floats) -> Floats:
        return self._eliminated(values, False)


class Correlation(Covariance):
    """The free values are Fisher's z of the partial correlations (Lewandowski et al. 2009)."""

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return lower_triangle(self.size, diagonal=False)

    def forward(self, free: Sequence[Node], natural: Sequence[Node]) -> Mapped:
        given, jacobian = self.cells(free), constant(0)
        unit: list[list[Node]] = [[] for _ in range(self.size)]
        logs = [constant(0)] * self.size
        for i, j in self.pairs:
            z = 2 * given[i][j]
            unit[i].append((expit(z) - expit(-z)) * exp((logs[i] - logs[j]) / 2))
            left = math.log(4) - softplus(z) - softplus(-z)
            logs[i] += left
            jacobian += left * ((self.size - j) / 2)
        return self._mapped(natural, unit, logs, jacobian)

    def inverse(self, values: Floats) -> Floats:
        return np.arctanh(self._eliminated(values, True))


class Simplex(Constraint):
    """The free values are the log ratios to the last share, and a spare one that is normal.

    The spare keeps as many free values as parameters, so nothing else need know the difference.
    """

    def forward(self, free: Sequence[Node], natural: Sequence[Node]) -> Mapped:
        total = constant(0)
        for ratio in free[:-1]:
            total += softplus(ratio - total)
        logs = [*(ratio - total for ratio in free[:-1]), -total]
        exact = {log(share): x for share, x in zip(natural, logs, strict=True)}
        exact |= {share > 0: constant(1) for share in natural}
        spare = -0.5 * square(free[-1]) - LOG_ROOT_2PI
        return Mapped(list(map(exp, logs)), sum(logs, spare), exact)

    def inverse(self, values: Floats) -> Floats:
        return np.asarray(np.log(values) - np.log(values[:, -1:]))
