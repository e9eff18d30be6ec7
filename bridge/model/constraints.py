"""Parameters that are constrained together: covariance and correlation matrices, and shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import LOG_ROOT_2PI, exp, expit, expm1, log, softplus, square
from bridge.model.covariances import Factor, lower_triangle
from bridge.model.domains import require

_TAIL = 0.08
"""The length of the tail below zero in `CovarianceNearZero`. A shorter one is a wall to NUTS."""
_ALL_BUT_SINGULAR, _FAR_BELOW = 1e-12, 1e-7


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
    """The free values are the logs of the variances, and Fisher's z of the partial correlations
    (Lewandowski, Kurowicka and Joe 2009).
    """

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

    def forward(self, free: Sequence[Node], natural: Sequence[Node]) -> Mapped:
        return self._mapped(*self._factor(free), natural)

    def _factor(self, free: Sequence[Node]) -> tuple[Factor, list[Node], Node]:
        """Return the matrix's factor, the logs of its pivots, and the log Jacobian."""
        given, span = dict(zip(self.pairs, free, strict=True)), range(self.size)
        unit: list[list[Node]] = [[] for _ in span]
        logs = [given.get((i, i), constant(0)) for i in span]
        jacobian = sum(logs, constant(0)) * ((self.size + 1) / 2)
        for i, j in lower_triangle(self.size, diagonal=False):
            z = 2 * given[i, j]
            unit[i].append((expit(z) - expit(-z)) * exp((logs[i] - logs[j]) / 2))
            left = math.log(4) - softplus(z) - softplus(-z)
            logs[i] += left
            jacobian += left * ((self.size - j) / 2)
        return Factor([[*row, exp(x)] for row, x in zip(unit, logs, strict=True)]), logs, jacobian

    def _mapped(
        self, factor: Factor, logs: list[Node], jacobian: Node, natural: Sequence[Node]
    ) -> Mapped:
        of_natural = Factor.of(self.cells(natural))
        exact = dict(zip(of_natural.entries, factor.entries, strict=True))
        for pivot, x in zip(of_natural.pivots, logs, strict=True):
            exact |= {log(pivot): x, pivot > 0: constant(1)}
        exact = {key: value for key, value in exact.items() if not key.is_known}
        return Mapped([factor.cell(i, j) for i, j in self.pairs], jacobian, exact)

    def inverse(self, values: Floats) -> Floats:
        whole = left = self.matrices(values)
        found = np.zeros_like(left)
        for j in range(self.size):
            sds, column = np.sqrt(np.diagonal(left, axis1=1, axis2=2)), left[:, :, j]
            found[:, :, j] = np.arctanh(column / (sds * sds[:, j, None]))
            found[:, j, j] = np.log(whole[:, j, j])
            left = left - column[:, :, None] * column[:, None, :] / column[:, j, None, None]
        return self.members(found)


@dataclass(frozen=True)
class CovarianceNearZero(Covariance):
    """For a prior under which a standard deviation may well be 0.

    The log of its variance then has a long shelf, which proposals fit badly and NUTS crosses
    slowly. So the free value is like log(1 + sd/resolution), with a short tail below zero.
    """

    resolutions: tuple[float, ...]
    """For each standard deviation, roughly the least that the data could tell from 0."""

    @property
    def _diagonal(self) -> list[int]:
        return [place for place, (i, j) in enumerate(self.pairs) if i == j]

    def forward(self, free: Sequence[Node], natural: Sequence[Node]) -> Mapped:
        logs, log_slopes = list(free), constant(0)
        for place, resolution in zip(self._diagonal, self.resolutions, strict=True):
            sharpened = free[place] * (0.5 / _TAIL)
            growth = _TAIL * softplus(sharpened)
            log_share = log(-expm1(-growth))
            logs[place] = 2 * (math.log(resolution) + growth + log_share)
            log_slopes -= softplus(-sharpened) + log_share
        mapped = super().forward(logs, natural)
        return mapped._replace(log_jacobian=mapped.log_jacobian + log_slopes)

    def inverse(self, values: Floats) -> Floats:
        free = super().inverse(values)
        growth = np.logaddexp(0, free[:, self._diagonal] / 2 - np.log(self.resolutions))
        free[:, self._diagonal] = 2 * (growth + _TAIL * np.log(-np.expm1(-growth / _TAIL)))
        return free


@dataclass(frozen=True)
class CovarianceInBasis(CovarianceNearZero):
    """The free values are those of B Sigma B', for a prior that is stated on that matrix.

    Where one of its variances nears 0, Sigma's own free values would lie along a thin ridge.
    """

    basis: tuple[tuple[float, ...], ...]

    @property
    def _least_shares(self) -> Floats:
        """Of each variance, what the earlier effects must leave unexplained.

        Below that a density is rounding noise, which a search would take for peaks. The limit stays
        far below what the basis itself leaves, so that it cuts off no mass to speak of.
        """
        root = np.linalg.inv(self.basis) * self.resolutions
        typical = np.diag(np.linalg.qr(root.T, "r")) ** 2 / (root**2).sum(axis=1)
        return np.asarray(np.minimum(_ALL_BUT_SINGULAR, _FAR_BELOW * typical))

    def _mapped(
        self, factor: Factor, logs: list[Node], jacobian: Node, natural: Sequence[Node]
    ) -> Mapped:
        log_scale = -float(np.linalg.slogdet(self.basis)[1])
        *rows, last = factor.transformed(np.linalg.inv(self.basis).tolist()).rows
        log_pivots = [log(row[-1]) for row in rows]
        # The last pivot loses the most to cancellation, and the determinant gives it exactly.
        log_pivots.append(sum(logs, constant(2 * log_scale)) - sum(log_pivots, constant(0)))
        transformed = Factor([*rows, [*last[:-1], exp(log_pivots[-1])]])
        jacobian += (self.size + 1) * log_scale
        for i, least in enumerate(self._least_shares[1:].tolist(), 1):
            jacobian += require(transformed.pivots[i] > least * transformed.cell(i, i))
        mapped = super()._mapped(transformed, log_pivots, jacobian, natural)
        of_natural = Factor.of(self.cells(natural))
        variances = {
            of_natural.variance_along(row): factor.cell(i, i) for i, row in enumerate(self.basis)
        }
        return mapped._replace(exact=mapped.exact | variances)

    def inverse(self, values: Floats) -> Floats:
        basis = np.array(self.basis)
        return super().inverse(self.members(basis @ self.matrices(values) @ basis.T))


class Correlation(Covariance):
    @property
    def pairs(self) -> list[tuple[int, int]]:
        return lower_triangle(self.size, diagonal=False)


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
