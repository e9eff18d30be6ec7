"""Give the draws of a quantile regression the spread that its estimates really have.

The asymmetric Laplace is only a working likelihood. Its curvature H is not the variance J of its
score, which is q(1-q) X'X / sigma^2, so the data are worth a precision of H J^-1 H and not H. Under
a flat prior the posterior covariance S is H^-1, and the right covariance is S J S: Yang, Wang and
He (2016), "Posterior inference in Bayesian quantile regression with asymmetric Laplace
likelihood", International Statistical Review 84, 327-344. An informative prior keeps its own
precision, and only the data's share is replaced.
"""

import math
from typing import NamedTuple

import numpy as np

from bridge.arrays import Bools, Floats
from bridge.graph.derivatives import NoDerivativeError, gradient
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, Node
from bridge.graph.triangular import triangular_factor
from bridge.model.adjustment import Adjustment, unbounded
from bridge.model.build import Model

_MOST_COEFFICIENTS, _DRAWS_PER_COEFFICIENT = 1000, 3
_MOST_GRADIENTS, _FEWEST_GRADIENTS, _CELLS_TO_SPARE = 4000, 500, 10**8
_MOST_PRIOR_SHARE, _NEAR_BOUND, _ROUNDING = 0.3, 5.0, 1e-12
_MOST_SCALE_RATIO = 4.0
_SMALL_SAMPLE_ROWS = 4.0
"""They are added to n q(1-q). S rests on the few rows near the quantile and is itself uncertain,
so without them 95% intervals cover 90% where 10 rows lie beyond it. The number is from simulation.
"""


class Sandwich(NamedTuple):
    """The adjustment of some draws, unless none can be had, and what a user must know of it."""

    adjustment: Adjustment | None
    cautions: list[str]


class _Whitened(NamedTuple):
    """Draws whose coefficients are centre + root z, where z has the identity for covariance."""

    points: Floats
    """[draw, parameter]."""
    positions: list[int]
    centre: Floats
    root: Floats

    def regress_gradient(self, model: Model, log_density: Node) -> tuple[Floats, Floats]:
        """Return a log density's mean gradient in z, and its mean curvature.

        The curvature is minus the slope of the gradient on z, so kinks do not disturb it. The
        noise in its row for a coefficient is in proportion to that coefficient's gradient.
        """
        affordable = _CELLS_TO_SPARE // model.declared.sample.scope.axis.size
        count = min(max(affordable, _FEWEST_GRADIENTS), _MOST_GRADIENTS) + 10 * len(self.root)
        points, point = self.points[:: max(1, len(self.points) // count)], model.parameters.point
        (gradients,) = evaluate(Graph(point, (gradient(log_density, point),)), points)
        gradients = np.broadcast_to(gradients.reshape(len(points), -1), points.shape)
        z = np.linalg.solve(self.root, (points[:, self.positions] - self.centre).T).T
        regressors = np.column_stack([np.ones(len(z)), z])
        fitted = np.linalg.lstsq(regressors, gradients[:, self.positions] @ self.root)[0]
        return fitted[0], -fitted[1:].T


def adjust_draws(model: Model, draws: Floats) -> Floats:
    """Return the draws[chain, draw, parameter] that a quantile regression reports."""
    adjustment = find_sandwich(model, draws).adjustment
    return adjustment.apply(draws) if adjustment else draws


def find_sandwich(model: Model, draws: Floats) -> Sandwich:
    """Find the adjustment from the sampler's draws[chain, draw, parameter] of all chains."""
    parameters, points = model.parameters, draws.reshape(-1, draws.shape[2])
    positions = [j for parameter, j in parameters.positions.items() if parameter.coefficient]
    if not positions:
        return Sandwich(None, [])
    if len(positions) > _MOST_COEFFICIENTS:
        return _unadjusted(f"there are more than {_MOST_COEFFICIENTS:,} coefficients")
    supports = [model.supports[j] for j in positions]
    if any(
        x.is_discrete or x.constraint or not (x.lower.is_known and x.upper.is_known)
        for x in supports
    ):
        return _unadjusted("a prior constrains the coefficients")
    centre, sds = points[:, positions].mean(axis=0), points[:, positions].std(axis=0)
    distinct = 1 + np.count_nonzero(np.diff(points[:, positions], axis=0), axis=0).min()
    if distinct <= _DRAWS_PER_COEFFICIENT * len(positions) or not np.isfinite(sds).all():
        return _unadjusted("there are too few distinct draws")
    deviations = points[:, positions] - centre
    root = triangular_factor(list(deviations.T)).T / math.sqrt(len(points) - 1)
    ends = np.array([[x.lower.value, x.upper.value] for x in supports], float).T
    bounds = (ends - centre) / sds
    is_near_bound = np.abs(bounds).min(axis=0) < _NEAR_BOUND
    whitened = _Whitened(points, positions, centre, root)
    try:
        stretch, shift = _correction(model, whitened, is_near_bound)
    except np.linalg.LinAlgError:
        return _unadjusted("the draws have no covariance that can be inverted")

    free = unbounded(deviations / sds, bounds)
    standard_root = root / sds[:, None] * free.std(axis=0)[:, None]
    matrix = np.linalg.solve(standard_root.T, (standard_root @ stretch).T).T
    shift = standard_root @ shift + free.mean(axis=0) - matrix @ free.mean(axis=0)
    adjustment = Adjustment(np.array(positions), centre, sds, bounds, matrix, shift)
    some = adjustment.apply(points[None, :: 1 + len(points) // _MOST_GRADIENTS])[0]
    if not np.isfinite(evaluate(Graph(parameters.point, (model.log_prior,)), some)[0]).all():
        return _unadjusted("it would give values that the prior rules out")
    return Sandwich(adjustment, _scale_cautions(model, points))


def _unadjusted(reason: str) -> Sandwich:
    caution = "The intervals are those of the working likelihood, and may be much too short"
    return Sandwich(None, [f"{caution}. There is no sandwich adjustment, since {reason}."])


def _correction(model: Model, draws: _Whitened, is_near_bound: Bools) -> tuple[Floats, Floats]:
    """Return the symmetric root of the right covariance of z, and the right mean."""
    identity: Floats = np.eye(len(draws.root))
    try:
        prior_gradient, prior_precision = draws.regress_gradient(model, model.log_prior)
    except NoDerivativeError:
        prior_gradient, prior_precision = np.zeros(len(identity)), np.zeros_like(identity)
        is_near_bound = np.ones(len(identity), bool)
    curvature: Floats
    if not is_near_bound.any() and np.linalg.norm(prior_precision, 2) < _MOST_PRIOR_SHARE:
        score, curvature = -prior_gradient, identity - prior_precision
    else:
        # What such a prior leaves of the whole precision would be lost in Monte Carlo error.
        score, curvature = draws.regress_gradient(model, model.log_likelihood)
        # A bound adds precision that no gradient shows.
        across = np.linalg.qr(draws.root[is_near_bound].T)[0]
        unexplained = across.T @ (identity - curvature - prior_precision) @ across
        prior_precision += across @ unexplained @ across.T
    variances, axes = np.linalg.eigh((prior_precision + prior_precision.T) / 2)
    prior_root = np.sqrt(np.maximum(variances, 0))[:, None] * axes.T
    whitening = np.linalg.pinv(_score_root(model, draws).T, _ROUNDING)
    data_root = whitening @ curvature
    _, roots, right = np.linalg.svd(np.vstack([data_root, prior_root]), full_matrices=False)
    stretch = right.T / np.maximum(roots, _ROUNDING) @ right
    return stretch, stretch @ stretch @ (data_root.T @ whitening @ score - score)


def _score_root(model: Model, draws: _Whitened) -> Floats:
    """Return R such that R'R is the variance J of the score in z, with a small-sample margin."""
    (part,), parameters = model.contributions, model.parameters
    (equation,), (scale, quantile) = part.part.outcomes, part.arguments
    steps = np.zeros((len(draws.root), draws.points.shape[1]))
    steps[:, draws.positions] = draws.root.T
    (columns,) = evaluate(Graph(parameters.point, (parameters.predictors[equation],)), steps)
    columns = np.broadcast_to(columns.reshape(len(steps), -1), (len(steps), part.axis.size))
    # A frequency stands for independent rows, but a weight multiplies one row's score.
    weights = np.broadcast_to(np.sqrt(part.frequencies.value) * part.power.value, part.axis.size)
    sigma = evaluate(Graph(parameters.point, (scale,)), draws.points)[0].mean()
    count = (np.sqrt(part.frequencies.value) * weights).sum() ** 2 / (weights @ weights)
    spread = np.sqrt(quantile.value * (1 - quantile.value) + _SMALL_SAMPLE_ROWS / count) / sigma
    return np.asarray(triangular_factor(list(columns), weights) * spread)


def _scale_cautions(model: Model, points: Floats) -> list[str]:
    """The posterior covariance measures the curvature only while sigma suits the residuals."""
    (part,), point = model.contributions, model.parameters.point
    scale, quantile = part.arguments
    outputs = evaluate(Graph(point, (scale, model.log_likelihood)), points.mean(axis=0)[None])
    sigma, log_likelihood, q = float(outputs[0][0]), float(outputs[1][0]), float(quantile.value)
    count = np.broadcast_to((part.frequencies * part.power).value, part.axis.size).sum()
    mean_loss = sigma * (math.log(q * (1 - q) / sigma) - log_likelihood / count)
    if mean_loss / _MOST_SCALE_RATIO < sigma < mean_loss * _MOST_SCALE_RATIO**3:
        return []
    return [
        f"sigma is {sigma:.3g}, but the residuals call for about {mean_loss:.3g}, so the intervals "
        f"may be too {'short' if sigma < mean_loss else 'long'}. Leave sigma to the data."
    ]
