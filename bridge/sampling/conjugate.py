"""Direct draws for the normal linear model.

The coefficients are integrated out, the one parameter left is drawn from its tabulated marginal
posterior, and the coefficients follow from their normal conditional. The draws then pass through
the Metropolis-Hastings test against the model's own graph, which accepts all but about one in ten
thousand and makes them exact.
"""

import math

import numpy as np

from bridge.arrays import Floats
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, constant
from bridge.graph.ops import LOG_ROOT_2PI
from bridge.model.gaussian import GaussianLinear
from bridge.model.matrix_normal import MatrixNormal
from bridge.model.priors.constrained import log_multivariate_gamma, wishart_draws
from bridge.model.quadrature import Tabulated
from bridge.model.target import Target
from bridge.sampling.proposal import Draws

_LARGEST_LOG_VARIANCE = 300.0


class MatrixNormalSource:
    """Direct draws for the multivariate normal linear model."""

    is_monotone = is_proper = True

    def __init__(self, target: Target, model: MatrixNormal) -> None:
        self._target, self._model = target, model
        self._jacobian = Graph(target.transform.free, (target.transform.log_jacobian,))
        (count, size), df = model.positions.shape, model.df
        self._log_constant = (
            df / 2 * (np.linalg.slogdet(model.scale)[1] - size * math.log(2))
            - float(log_multivariate_gamma(constant(df / 2), size).value)
            + size * (np.linalg.slogdet(model.root)[1] - count * LOG_ROOT_2PI)
        )

    def draw(self, rng: np.random.Generator, count: int) -> Draws:
        model, values = self._model, np.empty((count, self._target.dimension))
        precisions = wishart_draws(rng, model.df, np.linalg.inv(model.scale), count)
        covariances = np.linalg.inv(precisions)
        noise = rng.standard_normal((count, *model.positions.shape))
        steps = np.linalg.inv(model.root) @ noise @ np.linalg.cholesky(covariances).swapaxes(1, 2)
        values[:, model.positions] = model.centre + steps
        values[:, model.covariance.positions] = model.covariance.members(covariances)
        points = self._target.transform.unconstrain(values)
        twice = (model.df + sum(model.positions.shape) + 1) * np.linalg.slogdet(precisions)[1]
        twice -= (precisions * model.scale).sum(axis=(1, 2)) + (noise**2).sum(axis=(1, 2))
        log_density = self._log_constant + twice / 2 + evaluate(self._jacobian, points)[0]
        return Draws(points, log_density, np.ones(count))


class ConjugateSource:
    def __init__(self, target: Target, model: GaussianLinear, start: Floats) -> None:
        self._target, self._model = target, model
        self._variance = Graph(
            target.transform.free, tuple(target.transform.apply([model.variance]))
        )
        self._marginal = None
        if model.others:
            self._marginal = Tabulated(self._log_marginal, float(start[model.others[0]]), 1e-6)

    @property
    def is_monotone(self) -> bool:
        """Whether each variance has one value of its parameter, unlike {s}^2 with any sign."""
        steps = np.diff(evaluate(self._variance, self._points(np.linspace(-5, 5, 11)))[0])
        return not self._model.others or bool((steps > 0).all() or (steps < 0).all())

    @property
    def is_proper(self) -> bool:
        bounded = set(self._model.others) <= set(self._target.bounded)
        reach = _LARGEST_LOG_VARIANCE if bounded else 1e50
        return self._marginal is None or self._marginal.is_proper(reach)

    def _points(self, others: Floats) -> Floats:
        points = np.zeros((len(others), self._target.dimension))
        points[:, self._model.others] = others[:, None]
        return points

    def _conditional(self, others: Floats, noise: Floats | float) -> tuple[Floats, Floats]:
        """Points with the coefficients so many sds from their mean, and the peak log density."""
        model, points = self._model, self._points(others)
        variance = evaluate(self._variance, points)[0]
        precision = model.data_precision[:, None] / variance + model.prior_precision[:, None]
        z = model.prior_pull[:, None] / precision + noise / np.sqrt(precision)
        points[:, model.positions] = (model.basis @ z).T + model.centre
        peak = np.log(precision).sum(axis=0) / 2 - len(model.positions) / 2 * math.log(2 * math.pi)
        return points, peak - model.log_determinant

    def _log_marginal(self, others: Floats) -> Floats:
        points, peak = self._conditional(others, 0.0)
        heights = self._target.log_density(points, compiled=False) - peak
        return np.where(np.isfinite(heights), heights, -np.inf)

    def draw(self, rng: np.random.Generator, count: int) -> Draws:
        others: Floats = np.zeros(count)
        log_density = others
        if self._marginal:
            others, log_density = self._marginal.draw(rng.random((2, count)))
        noise = rng.standard_normal((len(self._model.positions), count))
        points, peak = self._conditional(others, noise)
        return Draws(points, log_density + peak - (noise * noise).sum(axis=0) / 2, np.ones(count))
