"""An analysis of variance, reduced to cross products whose size does not grow with the rows.

The random factor with the most levels is *absorbed*. The terms that contain it have a small block
of effects for each level, and levels with the same pattern of counts share one block. The other
terms are *columns*, after the constant's and before the outcome's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError

MOST_COLUMNS, MOST_IN_BLOCK = 1_000, 100
_MOST_NUMBERS = 2 * 10**8
_RANK_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Factor:
    name: str
    codes: Ints
    """From 0, for each row."""
    size: int
    is_random: bool


class Coding(NamedTuple):
    """A term's cells: that of each row, the levels of each, and each one's row of the design."""

    cells: Ints
    levels: Ints
    basis: Floats


def crossed(codes: Sequence[Ints], count: int) -> tuple[Ints, Ints]:
    """Each row's cell, among those that occur, and a row of each cell."""
    cells = np.zeros(count, np.int64)
    for own in codes:
        keys = cells * (own.max() + 1) + own
        if keys.max() < 8 * count:
            cells = np.cumsum(np.bincount(keys) > 0)[keys] - 1
        else:
            cells = np.unique(keys, return_inverse=True)[1]
    example = np.empty(cells.max() + 1, np.int64)
    example[cells] = np.arange(count)
    return cells, example


def _contrasts(size: int) -> Floats:
    """Helmert's orthonormal basis of the effects that sum to zero."""
    steps = np.arange(1.0, size)
    basis = np.triu(np.ones((size, size - 1))) - steps * np.eye(size, size - 1, -1)
    return np.asarray(basis / np.sqrt(steps * (steps + 1)))


def _width(factors: Sequence[Factor]) -> int:
    return int(np.prod([factor.size - (not factor.is_random) for factor in factors], dtype=object))


def _coding(factors: Sequence[Factor], rows: Ints) -> Coding:
    cells, example = crossed([factor.codes[rows] for factor in factors], len(rows))
    levels = np.array([factor.codes[rows[example]] for factor in factors], np.int64)
    basis = np.ones((len(example), 1))
    for factor, own in zip(factors, levels, strict=True):
        whole = np.eye(factor.size) if factor.is_random else _contrasts(factor.size)
        basis = (basis[:, :, None] * whole[own, None]).reshape(len(example), -1)
    return Coding(cells, levels.T, basis)


def _spread(places: Ints, values: Floats, width: int) -> Any:
    """A sparse matrix with `values` at `places` in each row."""
    starts = np.arange(0, places.size + 1, places.shape[1])
    return sparse.csr_array((values.ravel(), places.ravel(), starts), (len(places), width))


class _Columns:
    """The design, as sparse indicators of each term's cells times a basis."""

    def __init__(self, codings: Sequence[Coding], root_counts: Floats) -> None:
        starts = np.cumsum([0, *(len(coding.basis) for coding in codings)])
        places = np.column_stack([coding.cells for coding in codings]) + starts[:-1]
        self._indicators = _spread(places, np.repeat(root_counts, len(codings)), starts[-1])
        self._basis = sparse.block_diag([sparse.csr_array(x.basis) for x in codings], "csr")

    def times(self, coefficients: Floats) -> Floats:
        return np.asarray(self._indicators @ (self._basis @ coefficients))

    def against(self, other: Any) -> Floats:
        """X' other"""
        product = self._basis.T @ (self._indicators.T @ other)
        return np.asarray(product if isinstance(product, np.ndarray) else product.toarray())

    def squares(self) -> Floats:
        return np.asarray(self.against(self._indicators) @ self._basis)


class _Blocks:
    """The absorbed effects: an orthonormal basis Q of each level's columns Z, and R = Q'Z."""

    def __init__(self, levels: Ints, codings: Sequence[Coding], counts: Floats) -> None:
        inner, example = crossed([coding.cells for coding in codings], len(levels))
        design = np.hstack([coding.basis[coding.cells[example]] for coding in codings])
        shape, size = (int(levels.max()) + 1, len(example)), design.shape[1]
        _refuse_bulk(max(shape[0] * shape[1], len(levels) * size))
        table = np.bincount(levels * shape[1] + inner, counts, shape[0] * shape[1]).reshape(shape)
        self.pattern, first = crossed(list(table.astype(np.int64).T), len(table))
        _refuse_bulk(len(first) * size * design.size)
        values, vectors = np.linalg.eigh(design.T * table[first, None] @ design)
        is_real = values > _RANK_TOLERANCE * values[:, -1:]
        roots = np.sqrt(np.where(is_real, values, 0))
        self.roots: Floats = roots[:, :, None] * vectors.mT
        self.rank = int(is_real[self.pattern].sum())
        rows = design @ (vectors * np.where(is_real, 1 / roots, 0)[:, None])
        entries = np.sqrt(counts)[:, None] * rows[self.pattern[levels], inner]
        self.basis = _spread(levels[:, None] * size + np.arange(size), entries, shape[0] * size)

    def squares(self, projected: Floats) -> Floats:
        """[row of R, row of R, pattern, column, column], summed over each pattern's levels."""
        size, width = self.roots.shape[1], projected.shape[1]
        flat = projected.reshape(len(self.pattern), -1)[np.argsort(self.pattern, kind="stable")]
        parts = np.split(flat, np.cumsum(np.bincount(self.pattern))[:-1])
        sums = np.array([part.T @ part for part in parts])
        return sums.reshape(-1, size, width, size, width).transpose(1, 3, 0, 2, 4)


def _refuse_bulk(numbers: int) -> None:
    remedy = " Leave out an interaction with a random factor."
    limits.refuse_past(_MOST_NUMBERS, numbers, "numbers in the sums of this design", remedy)


def _ridge(squares: Floats, products: Floats) -> Floats:
    ridge = _RANK_TOLERANCE * (squares.diagonal() + _RANK_TOLERANCE)
    return np.linalg.solve(squares + np.diag(ridge), products)


class Layout:
    """The outcome is held as its residual from the coefficients `shift`, and scaled by `unit`.

    A model that fits almost exactly then loses no digits to cancellation.
    """

    def __init__(
        self, outcome: Floats, weights: Floats | None, terms: Sequence[Sequence[Factor]]
    ) -> None:
        factors = list({factor.name: factor for term in terms for factor in term}.values())
        largest = max((x for x in factors if x.is_random), key=lambda x: x.size, default=None)
        absorbed = {
            place: [factor for factor in term if factor is not largest]
            for place, term in enumerate(terms)
            if any(factor is largest for factor in term)
        }
        plain = {-1: [], **{k: term for k, term in enumerate(terms) if k not in absorbed}}
        widths = [list(map(_width, own.values())) for own in (plain, absorbed)]
        remedy = " Is a factor continuous, or should it be in random()?"
        what = "effects outside the largest random factor"
        limits.refuse_past(MOST_COLUMNS, sum(widths[0]) - 1, what, remedy)
        limits.refuse_past(MOST_IN_BLOCK, sum(widths[1]), "effects for each level of a factor")
        self.column_terms = np.repeat(list(plain), widths[0])
        """The term of each column. The constant's is -1."""
        self.block_terms = np.repeat(np.array(list(absorbed), int), widths[1])

        cells, rows = crossed([factor.codes for factor in factors], len(outcome))
        counts = np.bincount(cells, weights).astype(float)
        self.size, self.mean = float(counts.sum()), float(np.average(outcome, weights=weights))
        self.unit = float(np.abs(centred := outcome - self.mean).max())
        y, each = centred / self.unit, 1.0 if weights is None else weights
        means = np.bincount(cells, each * y) / counts
        self.total = float((each * (y - counts @ means / self.size) ** 2).sum())
        pure_error = float((each * (y - means[cells]) ** 2).sum())

        self.codings = {place: _coding(term, rows) for place, term in plain.items()}
        columns = _Columns(list(self.codings.values()), np.sqrt(counts))
        inner = [_coding(term, rows) for term in absorbed.values()]
        blocks = _Blocks(largest.codes[rows], inner, counts) if largest else None
        self.roots = blocks.roots if blocks else np.zeros((0, 0, 0))
        self.multiplicity = np.bincount(blocks.pattern) if blocks else np.zeros(0, int)
        self._reduce(columns, blocks, np.sqrt(counts) * means)
        self.within[-1, -1] += pure_error
        self._refuse_exact_fit(blocks.rank if blocks else 0)

    def _reduce(self, columns: _Columns, blocks: _Blocks | None, y: Floats) -> None:
        """Split the cross products into those `within` the absorbed effects and `between` them."""
        width = len(self.column_terms) + 1
        basis = blocks.basis if blocks else sparse.csr_array((len(y), 0))
        _refuse_bulk(max(basis.shape[1] * width, self.roots.size * width**2))
        projected, whole = columns.against(basis).T, columns.squares()
        within = whole - projected.T @ projected
        varies = within.diagonal() > _RANK_TOLERANCE * whole.diagonal()
        within *= np.outer(varies, varies)

        def split(values: Floats) -> tuple[Floats, Floats, Floats]:
            rest = values - basis @ (along := basis.T @ values)
            return along, rest, columns.against(rest) * varies

        along, _, products = split(y)
        # The part between levels counts for little, but settles the columns that have no other.
        share = 1e-4
        self.shift = _ridge(
            within + share * projected.T @ projected, products + share * along @ projected
        )
        along, rest, products = split(y - columns.times(self.shift))
        self.within: Floats = np.block([[within, products[:, None]], [products, rest @ rest]])
        both = np.column_stack([projected, along])
        self.between = blocks.squares(both) if blocks else np.zeros((0, 0, 0, width, width))

    def _refuse_exact_fit(self, absorbed_rank: int) -> None:
        values, vectors = np.linalg.eigh(self.within[:-1, :-1])
        is_real = values > _RANK_TOLERANCE * values[-1]
        explained = ((self.within[-1, :-1] @ vectors[:, is_real]) ** 2 / values[is_real]).sum()
        rounding = 1e-30 * self.size * (self.mean / self.unit) ** 2
        least = max(1e-18 * self.total, rounding, 1e-13 * explained)
        if self.within[-1, -1] - explained <= least and self.size > absorbed_rank + is_real.sum():
            raise BridgeError("The terms fit the outcome exactly, so the Bayes factor is infinite.")
