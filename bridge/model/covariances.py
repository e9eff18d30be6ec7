"""Small covariance matrices whose entries are nodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge import limits
from bridge.errors import BridgeError
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import LOG_ROOT_2PI, log, square
from bridge.model.domains import require

Cells = Sequence[Sequence[Node]]


def lower_triangle(size: int, diagonal: bool = True) -> list[tuple[int, int]]:
    """Column by column, which is how Stata lists a matrix parameter."""
    return [(i, j) for j in range(size) for i in range(j + (not diagonal), size)]


def dot(first: Sequence[Node], second: Sequence[Node]) -> Node:
    """Over as many terms as the shorter has. Zeros cost nothing."""
    pairs = zip(first, second, strict=False)
    return sum((a * b for a, b in pairs if not (a.equals(0) or b.equals(0))), constant(0))


def check_covariance(cells: Cells, size: int, subject: str) -> None:
    if (len(cells), len(cells[0])) != (size, size):
        raise BridgeError(f"{subject} must be {size} x {size}, not {len(cells)} x {len(cells[0])}.")
    if all(cell.is_known and not cell.axis for row in cells for cell in row):
        values = np.array([[cell.value for cell in row] for row in cells])
        scale = np.sqrt(np.diag(values))
        unit = values / np.outer(scale, scale)
        if (
            np.isfinite(unit).all()
            and np.allclose(unit, unit.T)
            and min(np.linalg.eigvalsh(unit)) > 0
        ):
            return
    elif all(
        cells[i][j] is cells[j][i] or set(cells[i][j].inputs) == set(cells[j][i].inputs) != set()
        for i, j in lower_triangle(size)
    ):
        return
    raise BridgeError(f"{subject} is not symmetric and positive definite.")


@dataclass(frozen=True)
class Factor:
    """U D U', with U unit lower triangular. Row i holds those of U before its 1, then D[i]."""

    rows: Cells

    @classmethod
    def of(cls, cells: Cells) -> "Factor":
        limits.refuse_past(limits.MATRIX_ROWS, len(cells), "rows in a covariance matrix")
        rows: list[list[Node]] = []
        for i, given in enumerate(cells):
            scaled: list[Node] = []
            for j in range(i):
                scaled.append(given[j] - dot(scaled, rows[j]))
            own = [x if x.equals(0) else x / rows[j][j] for j, x in enumerate(scaled)]
            rows.append([*own, given[i] - dot(scaled, own)])
        return cls(rows)

    @classmethod
    def of_entries(cls, entries: Sequence[Node]) -> "Factor":
        size = math.isqrt(2 * len(entries))
        return cls([entries[i * (i + 1) // 2 :][: i + 1] for i in range(size)])

    @property
    def entries(self) -> list[Node]:
        return [entry for row in self.rows for entry in row]

    @property
    def pivots(self) -> list[Node]:
        return [row[-1] for row in self.rows]

    @property
    def unit(self) -> Cells:
        return [[*row[:-1], constant(1)] for row in self.rows]

    @cached_property
    def inverse(self) -> Cells:
        """Of U, by rows, without the zeros."""
        found: list[list[Node]] = []
        for i, row in enumerate(self.rows):
            earlier = [dot(row[j:i], [found[k][j] for k in range(j, i)]) for j in range(i)]
            found.append([*(x if x.equals(0) else -x for x in earlier), constant(1)])
        return found

    def cell(self, i: int, j: int) -> Node:
        unit = self.unit
        return dot(unit[i], [u * pivot for u, pivot in zip(unit[j], self.pivots, strict=False)])

    def _rows_times(self, weights: Sequence[float]) -> list[Node]:
        """Return w'U."""
        known, unit = list(map(constant, weights)), self.unit
        return [dot(known[j:], [row[j] for row in unit[j:]]) for j in range(len(known))]

    def variance_along(self, weights: Sequence[float]) -> Node:
        """As a sum of squares it keeps its digits where the variables are all but collinear."""
        return dot(list(map(square, self._rows_times(weights))), self.pivots)

    def transformed(self, matrix: Sequence[Sequence[float]]) -> "Factor":
        """Return the factor of A U D U' A', by Gram-Schmidt, which loses half as many digits."""
        rows: list[list[Node]] = []
        residuals: list[list[Node]] = []
        for residual in map(self._rows_times, matrix):
            row = []
            for earlier, earlier_row in zip(residuals, rows, strict=True):
                products = [a * b for a, b in zip(residual, earlier, strict=True)]
                row.append(dot(products, self.pivots) / earlier_row[-1])
                residual = [a - row[-1] * b for a, b in zip(residual, earlier, strict=True)]
            residuals.append(residual)
            rows.append([*row, dot(list(map(square, residual)), self.pivots)])
        return Factor(rows)

    @property
    def log_determinant(self) -> Node:
        """Missing unless the matrix is positive definite."""
        return sum((log(pivot) + require(pivot > 0) for pivot in self.pivots), constant(0))

    @property
    def is_positive_definite(self) -> Node:
        """A term that is 0 if the matrix is, and missing if not."""
        return sum((require(pivot > 0) for pivot in self.pivots), constant(0))

    def quadratic_form(self, x: Sequence[Node]) -> Node:
        """x' inverse(matrix) x."""
        terms = zip(self.inverse, self.pivots, strict=True)
        return sum((square(dot(row, x)) * (1 / pivot) for row, pivot in terms), constant(0))

    def trace_with(self, other: "Factor") -> Node:
        """Of the inverse of this matrix times the other."""
        size, unit = len(self.rows), other.unit
        columns = [
            [unit[i][j] if i >= j else constant(0) for i in range(size)] for j in range(size)
        ]
        return dot(other.pivots, list(map(self.quadratic_form, columns)))

    def log_normal_density(self, residuals: Sequence[Node]) -> Node:
        spread = self.quadratic_form(residuals) + self.log_determinant
        return spread * -0.5 - len(self.rows) * LOG_ROOT_2PI
