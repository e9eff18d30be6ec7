"""Least squares, and the conditional posterior of a normal linear model's coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.arrays import Floats
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, Node
from bridge.graph.triangular import triangular_factor
from bridge.model.distributions import FLAT
from bridge.model.priors import Prior, positions_read

_TRIAL_VALUES = np.array([0.3, 0.7, 1.9, 113.0])
_LEAST_SHARE = 1e-7


@dataclass(frozen=True)
class LeastSquares:
    positions: list[int]
    factor: Floats
    """The square R of [X y] = QR, with the rows weighted."""
    redundant: Sequence[int] = ()
    """The columns of X that are combinations of the others. Their coefficients are set to 0."""

    @cached_property
    def reduced(self) -> Floats:
        """The factor without the redundant columns."""
        if not self.redundant:
            return self.factor
        return triangular_factor(list(np.delete(self.factor, self.redundant, axis=1).T))

    @property
    def coefficients(self) -> Floats:
        values, factor = np.zeros(len(self.positions)), self.reduced
        kept = np.setdiff1d(np.arange(len(values)), self.redundant)
        values[kept] = np.linalg.solve(factor[:-1, :-1], factor[:-1, -1])
        return values

    @property
    def residual_sum_of_squares(self) -> float:
        return float(self.reduced[-1, -1] ** 2)


@dataclass(frozen=True)
class GaussianLinear:
    """Given the variance v, the coefficients are centre + basis z, with independent normal z.

    z has precision `data_precision`/v + `prior_precision`, and mean `prior_pull` over that. The
    basis makes the precisions of the data and of the prior diagonal at once, whatever v is.
    """

    positions: list[int]
    others: list[int]
    """The one parameter, if any, on which the variance depends."""
    variance: Node
    centre: Floats
    basis: Floats
    log_determinant: float
    prior_precision: Floats
    prior_pull: Floats
    data_precision: Floats


def gaussian_linear(
    fit: LeastSquares, variance: Node, priors: Sequence[Prior], point: Node
) -> GaussianLinear | None:
    """Each coefficient must be flat, or normal with a variance fixed or in step with v."""
    assert point.axis is not None
    place = {position: j for j, position in enumerate(fit.positions)}
    others = [position for position in range(point.axis.size) if position not in place]
    if len(others) > 1 or positions_read([variance]) != set(others):
        return None
    trials = np.repeat(_TRIAL_VALUES[:, None], point.axis.size, axis=1)
    fixed, scaled = np.zeros((2, len(place), len(place) + 1))
    for prior in priors:
        own = [place[position] for position in prior.positions if position in place]
        if prior.distribution is FLAT or (not own and positions_read(prior.arguments) <= {*others}):
            if prior.distribution and prior.distribution.discrete:
                return None
            continue
        linear = prior.as_linear()
        if linear is None or not positions_read([linear.variance]) <= {*others}:
            return None
        if not {*linear.positions} <= place.keys():
            return None
        noise, spread = evaluate(Graph(point, (variance, linear.variance)), trials)
        ratios = 1 / spread if linear.variance.is_known else noise / spread
        if not np.allclose(ratios, ratios[0], rtol=1e-12, atol=0):
            return None
        cells = np.ix_(own, [*(place[position] for position in linear.positions), len(place)])
        rows = np.column_stack([linear.root, linear.centre]) * np.sqrt(ratios[0])
        (fixed if linear.variance.is_known else scaled)[cells] = rows

    # A prior whose variance is in step with v acts as more observations.
    factor = triangular_factor(list(np.vstack([fit.factor, scaled]).T))
    if fit.redundant:
        known = float(variance.value) if variance.is_known else 0.0
        typical = known or fit.residual_sum_of_squares or 1.0
        diagonal = _diagonalise_singular(factor, fixed, typical)
        return GaussianLinear(fit.positions, others, variance, *diagonal)
    fit = LeastSquares(fit.positions, factor)
    root = fit.factor[:-1, :-1]
    inverse = np.linalg.inv(root)
    left, singular, right = np.linalg.svd(fixed[:, :-1] @ inverse)
    pull = singular * (left.T @ (fixed[:, -1] - fixed[:, :-1] @ fit.coefficients))
    log_determinant = -float(np.log(np.abs(np.diag(root))).sum())
    return GaussianLinear(
        fit.positions,
        others,
        variance,
        fit.coefficients,
        inverse @ right.T,
        log_determinant,
        singular**2,
        pull,
        np.ones(len(pull)),
    )


def _diagonalise_singular(
    factor: Floats, prior_rows: Floats, typical_variance: float
) -> tuple[Floats, Floats, float, Floats, Floats, Floats]:
    """Return the last six fields of GaussianLinear where X'X has no inverse.

    The data and the prior together have full rank, and a generalised singular value decomposition
    splits their precision. Both sets of rows end in a column of outcomes.
    """
    sd = np.sqrt(typical_variance)
    data_rows = factor[:, :-1] / sd
    root = triangular_factor(list(np.vstack([data_rows, prior_rows[:, :-1]]).T))
    inverse = np.linalg.inv(root)
    left, shares, right = np.linalg.svd(data_rows @ inverse, full_matrices=False)
    basis, is_informed = inverse @ right.T, shares > _LEAST_SHARE
    fitted = left.T[is_informed] @ factor[:, -1] / sd / shares[is_informed]
    centre, whitened = basis[:, is_informed] @ fitted, prior_rows[:, :-1] @ basis
    return (
        centre,
        basis,
        -float(np.log(np.abs(np.diag(root))).sum()),
        (whitened**2).sum(axis=0),
        whitened.T @ (prior_rows[:, -1] - prior_rows[:, :-1] @ centre),
        np.where(is_informed, shares**2 * typical_variance, 0),
    )
