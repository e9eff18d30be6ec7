"""Least squares, and the conditional posterior of a normal linear model's coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, Node
from bridge.graph.sums import triangular_factor
from bridge.model.distributions import FLAT, NORMAL
from bridge.model.priors import Prior, positions_read

_TRIAL_VALUES = np.array([0.3, 0.7, 1.9, 113.0])


@dataclass(frozen=True)
class LeastSquares:
    positions: list[int]
    factor: Floats
    """The square R of [X y] = QR, with the rows weighted."""

    @property
    def coefficients(self) -> Floats:
        return np.asarray(np.linalg.solve(self.factor[:-1, :-1], self.factor[:-1, -1]))

    @property
    def residual_sum_of_squares(self) -> float:
        return float(self.factor[-1, -1] ** 2)


@dataclass(frozen=True)
class GaussianLinear:
    """Given the variance v, the coefficients are centre + basis z, with independent normal z.

    z has precision 1/v + `prior_precision`, and mean `prior_pull` over that precision. The basis
    makes the precisions of the data and of the prior diagonal at once, whatever v is.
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
    means, fixed, scaled = np.zeros((3, len(place)))
    for prior in priors:
        own = [place[position] for position in prior.positions if position in place]
        if not positions_read(prior.arguments) <= set(others):
            return None
        if not own or prior.distribution is FLAT:
            continue
        if prior.distribution is not NORMAL or not prior.arguments[0].is_known:
            return None
        means[own] = prior.arguments[0].value
        noise, spread = evaluate(Graph(point, (variance, prior.arguments[1])), trials)
        if prior.arguments[1].is_known:
            fixed[own] = 1 / spread[0]
        elif np.allclose(noise / spread, noise[0] / spread[0], rtol=1e-12, atol=0):
            scaled[own] = noise[0] / spread[0]
        else:
            return None

    # A prior whose variance is in step with v acts as one more observation.
    pseudo = np.column_stack([np.eye(len(place)), means]) * np.sqrt(scaled)[:, None]
    fit = LeastSquares(fit.positions, triangular_factor(list(np.vstack([fit.factor, pseudo]).T)))
    root = fit.factor[:-1, :-1]
    inverse = np.linalg.inv(root)
    left, singular, right = np.linalg.svd(np.sqrt(fixed)[:, None] * inverse)
    pull = singular * (left.T @ (np.sqrt(fixed) * (means - fit.coefficients)))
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
    )
