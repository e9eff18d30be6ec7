"""The coefficients that an equation would have if its inputs were centred and scaled.

Gelman, Jakulin, Pittau and Su (2008), "A weakly informative default prior distribution for logistic
and other regression models", Annals of Applied Statistics 2, 1360-1383, standardise the inputs
first and then form their squares and products. That leaves the model as it is only if every
lower-order term is in it. A term that lacks some is instead made orthogonal to those that it has.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from bridge.arrays import Bools, Floats, Ints
from bridge.graph.nodes import columns_of
from bridge.model import editions
from bridge.model.declarations import Declarations
from bridge.model.design import Coefficient, within_groups
from bridge.model.parameters import Parameter
from bridge.model.products import Monomial, TermColumn, find_monomials, lower_orders
from bridge.model.variables import Variables, label_of

_ROUNDING = 1e-8


class Standardisation(NamedTuple):
    """The standardised coefficients are `spreads * (loadings @ coefficients)`."""

    members: list[Parameter]
    loadings: Floats
    """[member, member]. The diagonal is 1, and in some order of the members it is triangular."""
    spreads: Floats
    is_intercept: Bools
    """The constant, or the indicators that stand in for one."""
    at_means: Floats
    """The weights of the coefficients in the predictor where each input is at its mean."""


def weighted_columns(
    declared: Declarations, equation: str
) -> tuple[list[Parameter], Floats, Floats]:
    """Return an equation's coefficients, their columns, and each row's share of the sample."""
    parameters, weight = declared.parameters, declared.sample.weight
    matrix, size = parameters.forms[equation].matrix, declared.sample.scope.axis.size
    everything = list(parameters.positions)
    members = [everything[position] for position in parameters.form_positions(equation)]
    columns = columns_of(matrix) if matrix else np.empty((0, size))
    shares = weight.value if weight else np.ones(size)
    shares = shares * (columns[-1] if members and members[-1].name == "_cons" else 1)
    return members, columns, shares / shares.sum()


def standardise(declared: Declarations, equation: str) -> Standardisation:
    """Standardise the inputs of an equation. A fit of the first edition treats all columns so."""
    members, columns, shares = weighted_columns(declared, equation)
    variables, groups = declared.parameters.variables, declared.parameters.forms[equation].groups
    has_constant = bool(members) and members[-1].name == "_cons"
    count, is_read = len(members) - has_constant, shares > 0
    slopes = columns[:count] if is_read.all() else columns[:count, is_read]
    shares, groups = shares[is_read], None if groups is None else groups[is_read]
    monomials: list[Monomial] = [(j,) for j in range(count)]
    is_lower, is_intercept = np.zeros((count, count), bool), np.arange(len(members)) == count
    if count and variables.edition != editions.FIRST:
        monomials = find_monomials(slopes)
        coefficients = [p.coefficient for p in members[:count] if p.coefficient]
        is_lower = _order_terms(monomials, _find_nested_terms(coefficients, variables))
        if not has_constant and groups is None:
            is_intercept = _find_partition(slopes)

    can_centre = is_intercept.any() or groups is not None
    terms = _Terms(slopes, shares, declared.sample.size, groups, bool(can_centre))
    terms.standardise(monomials, is_lower)
    loadings, spreads, at_means = np.eye(len(members)), np.ones(len(members)), np.ones(len(members))
    loadings[:count, :count], spreads[:count] = terms.loadings[:-1], terms.spreads
    at_means[:count] = terms.loadings[-1]
    if has_constant:
        loadings[-1] = at_means
    elif is_intercept.any():
        common = at_means - at_means[is_intercept] @ loadings[is_intercept]
        loadings[is_intercept] += np.where(is_intercept, 0, common)
        spreads[is_intercept] = 1
    return Standardisation(members, loadings, spreads, is_intercept, at_means)


def _find_nested_terms(coefficients: list[Coefficient], variables: Variables) -> Bools:
    """Return [coefficient, other]: whether the other's term is of lower order, as g is to g#c.x."""

    def count_inputs(coefficient: Coefficient) -> tuple[tuple[str, int], ...]:
        names = Counter[str]()
        for atom, _, _ in coefficient.parts:
            column = variables.column(atom.name)
            names.update(column.inputs if isinstance(column, TermColumn) else [label_of(atom)])
        return tuple(sorted(names.items()))

    keys = list(map(count_inputs, coefficients))
    terms = {key: Counter(dict(key)) for key in keys}
    is_nested = np.zeros((len(keys), len(keys)), bool)
    for key, term in terms.items():
        if term.total() > 1:
            lower = {other for other, inputs in terms.items() if inputs < term}
            is_nested[[x == key for x in keys]] = [x in lower for x in keys]
    return is_nested


def _order_terms(monomials: list[Monomial], is_nested: Bools) -> Bools:
    """Return [column, other]: whether the other is of lower order, by its values or its term."""
    is_lower = is_nested.copy()
    for j, monomial in enumerate(monomials):
        if lower := lower_orders(monomial):
            is_lower[j] |= [other in lower for other in monomials]
    for j in np.flatnonzero(is_lower.any(axis=1)).tolist():
        is_lower[is_lower[:, j]] |= is_lower[j]
    return np.asarray(is_lower & ~is_lower.T)


def _find_partition(columns: Floats) -> Bools:
    """Find indicators that add up to a constant, as those of ibn.g do."""
    is_chosen = np.array([np.isin(column, (0, 1)).all() for column in columns])
    if is_chosen.any():
        weights = np.linalg.lstsq(columns[is_chosen].T, np.ones(columns.shape[1]))[0]
        is_chosen[is_chosen] = np.abs(weights - 1) < _ROUNDING
    return np.asarray(is_chosen & (columns[is_chosen].sum(axis=0) == 1).all())


class _Terms:
    """Each column is its standard form, plus `loadings` times lower standard forms and 1."""

    def __init__(
        self, columns: Floats, shares: Floats, size: int, groups: Ints | None, can_centre: bool
    ) -> None:
        self._columns, self._shares, self._can_centre = columns, shares, can_centre
        self._groups = groups if groups is not None and groups.any() else None
        self._correction = math.sqrt(size / max(size - 1, 1))
        self._standard = np.ones((len(columns) + 1, columns.shape[1]))
        self.loadings = np.eye(len(columns) + 1, len(columns))
        """[standard form, with the constant last; column]."""
        self.spreads = np.ones(len(columns))

    def standardise(self, monomials: list[Monomial], is_lower: Bools) -> None:
        places = {monomial: j for j, monomial in enumerate(monomials)}
        for j in np.argsort(is_lower.sum(axis=1), kind="stable").tolist():
            monomial, lower = monomials[j], np.flatnonzero(is_lower[j]).tolist()
            needed = [places.get(x, -1) for x in lower_orders(monomial)]
            is_complete = {*needed} <= {*lower} and not is_lower[list(monomial)].any()
            if not lower:
                self._add_input(j)
            elif is_complete and self._can_centre:
                self._add_product(j, list(monomial), sorted(needed))
            else:
                self._add_residual(j, lower)

    def _add_input(self, j: int) -> None:
        """A binary input is scaled by its range, and any other by twice its standard deviation."""
        column = self._columns[j]
        mean = column @ self._shares
        self.loadings[-1, j] = mean if self._can_centre else 0
        self._standard[j] = column - self.loadings[-1, j]
        is_binary = np.isin(column, (column.min(), column.max())).all()
        sd = np.sqrt((column - mean) ** 2 @ self._shares) * self._correction
        self.spreads[j] = (np.ptp(column) if is_binary else 2 * sd) or 1

    def _add_product(self, j: int, inputs: list[int], lower: list[int]) -> None:
        product = self._standard[inputs].prod(axis=0)
        regressors = np.vstack([self._standard[[*lower, -1]], product])
        fitted = self._regress(self._columns[j], regressors)
        self.loadings[[*lower, -1], j], self._standard[j] = fitted[:-1], fitted[-1] * product
        self.spreads[j] = abs(fitted[-1]) * self.spreads[inputs].prod()

    def _add_residual(self, j: int, lower: list[int]) -> None:
        """A slope for one level of a factor is thus centred and scaled within that level."""
        lower = [*lower, -1] if self._can_centre and self._groups is None else lower
        both = np.vstack([self._standard[lower], self._columns[j]])
        both = both if self._groups is None else within_groups(both, self._groups)
        self.loadings[lower, j] = self._regress(both[-1], both[:-1])
        residual = self._standard[j] = both[-1] - self.loadings[lower, j] @ both[:-1]
        share = self._shares[np.abs(residual) > _ROUNDING * np.abs(residual).max()].sum() or 1
        self.spreads[j] = 2 * np.sqrt(residual**2 @ self._shares / share) * self._correction or 1

    def _regress(self, outcome: Floats, regressors: Floats) -> Floats:
        roots = np.sqrt(self._shares)
        norms = np.linalg.norm(regressors * roots, axis=1)
        norms[norms == 0] = 1
        return np.asarray(
            np.linalg.lstsq((regressors * roots).T / norms, outcome * roots)[0] / norms
        )
