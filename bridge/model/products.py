"""Find which columns of a design are squares and products of others.

The values decide, so a square that the user generated, or that R laid out, is found like one
written as c.x#c.x.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.formats.dataset import Column

Monomial = tuple[int, ...]
"""The input columns that multiply to a column, ascending and with repeats. An input is its own."""
_PRODUCT_TOLERANCE, _POLYNOMIAL_TOLERANCE = 2e-5, 1e-3
"""The first allows for a variable that was stored as a float, or written with six digits."""
_ROWS_COMPARED, _SPARE_VALUES = 1000, 2


@dataclass(frozen=True)
class TermColumn(Column):
    """A column of a model matrix that a host has laid out."""

    inputs: tuple[str, ...] = ()
    """The variables of its term: g and x for a column of R's g:x."""


def lower_orders(monomial: Monomial) -> set[Monomial]:
    """Return the products of some, but not all, of its inputs."""
    sizes = range(1, len(monomial))
    return {x for size in sizes for x in itertools.combinations(monomial, size)}


def centre_products(columns: Floats) -> Floats:
    """Form each product that has all its lower orders from centred inputs instead.

    Beside a constant, the columns then span what they did.
    """
    monomials, centred = find_monomials(columns), columns - columns.mean(axis=1, keepdims=True)
    products = [
        centred[list(monomial)].prod(axis=0)
        if len(monomial) > 1 and lower_orders(monomial) <= {*monomials}
        else column
        for monomial, column in zip(monomials, columns, strict=True)
    ]
    return np.array(products)


def find_monomials(columns: Floats) -> list[Monomial]:
    """Write each of columns[column, row] as a product of as few of the others as possible."""
    pairs, monomials = _find_factors(columns), dict[int, Monomial]()
    while waiting := [j for j in range(len(columns)) if j not in monomials]:
        ready: dict[int, Monomial] = {j: (j,) for j in waiting if not pairs[j]}
        for j in waiting:
            known = [(a, b) for a, b in pairs[j] if a in monomials and b in monomials]
            if products := [tuple(sorted(monomials[a] + monomials[b])) for a, b in known]:
                ready[j] = min(products, key=len)
        # With codes of 1 and -1, each of a, b and ab is the product of the other two.
        monomials |= ready or {waiting[0]: (waiting[0],)}
    return _with_polynomials(columns, [monomials[j] for j in range(len(columns))])


def _find_factors(columns: Floats) -> list[list[tuple[int, int]]]:
    """For each column, return the pairs of other columns to whose product it is proportional.

    Proportional columns have the same mean of any weights, which picks out few pairs to compare.
    """
    sizes = np.abs(columns)
    sizes /= np.maximum(sizes.max(axis=1, keepdims=True), np.finfo(float).tiny)
    weights = np.random.default_rng(0).uniform(-1, 1, columns.shape[1])
    firsts, seconds = np.triu_indices(len(columns))
    with np.errstate(invalid="ignore"):
        of_pairs = ((sizes * weights) @ sizes.T / (sizes @ sizes.T))[firsts, seconds]
        of_columns = sizes @ weights / sizes.sum(axis=1)
        margins = 2 * _PRODUCT_TOLERANCE * np.linalg.norm(sizes, axis=1) / sizes.sum(axis=1)
    order = np.argsort(of_pairs)
    starts, ends = np.searchsorted(of_pairs[order], [of_columns - margins, of_columns + margins])
    factors = []
    for j, (column, start, end) in enumerate(zip(columns, starts, ends, strict=True)):
        near, largest = np.sort(order[start:end]), np.abs(column).argmax()
        pairs = []
        for a, b in zip(firsts[near].tolist(), seconds[near].tolist(), strict=True):
            if j not in (a, b) and (top := columns[a, largest] * columns[b, largest]):
                product = columns[a] * columns[b] * (column[largest] / top)
                if _is_product(column, product, columns[a], columns[b]):
                    pairs.append((a, b))
        factors.append(pairs)
    return factors


def _is_product(column: Floats, product: Floats, first: Floats, second: Floats) -> bool:
    """Columns that hardly vary are all proportional, so the error must be small beside that too."""
    variation = min(np.ptp(x) / np.abs(x).max() for x in (first, second))
    tolerance = min(_PRODUCT_TOLERANCE, 0.01 * variation)
    return bool((np.abs(column - product) <= tolerance * np.abs(column)).all())


def _with_polynomials(columns: Floats, monomials: list[Monomial]) -> list[Monomial]:
    """A polynomial in an input, such as (x - 40)^2 or a column of R's poly(), counts as a power."""
    rows = columns[:, :: 1 + columns.shape[1] // _ROWS_COMPARED]
    rows = rows - rows.mean(axis=1, keepdims=True)
    counts, squares = [len(np.unique(row)) for row in rows], (rows**2).sum(axis=1)
    inputs = [j for j, x in enumerate(monomials) if x == (j,) and counts[j] > 2]
    for base in list(inputs):
        others, basis = [j for j in inputs if j != base], [np.ones(rows.shape[1]), rows[base]]
        for degree in range(2, counts[base] - _SPARE_VALUES if base in inputs else 0):
            basis.append(basis[-1] * rows[base] / np.abs(rows[base]).max())
            if (base,) * degree in monomials:
                continue
            orthonormal = np.linalg.qr(np.transpose(basis))[0]
            explained = (rows @ orthonormal)[others] ** 2
            unexplained = np.abs(squares[others] - explained.sum(axis=1))
            if not (fits := unexplained < _POLYNOMIAL_TOLERANCE**2 * explained[:, -1]).any():
                break
            inputs.remove(power := others.pop(int(fits.argmax())))
            monomials = [
                tuple(sorted([j for j in x if j != power] + [base] * degree * x.count(power)))
                for x in monomials
            ]
    return monomials
