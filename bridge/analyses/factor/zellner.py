"""The Bayes factor of a linear model with one g, against the constant (Liang et al. 2008)."""

import math

import numpy as np

from bridge.analyses.factor.quadrature import Tabulated, log_g_prior, trapezoid
from bridge.arrays import Floats

_HEIGHTS_AT_ONCE = 1 << 16


class ZellnerSiow:
    """`slopes` regressors leave the share `unexplained` of a sum of squares with `df` degrees of
    freedom. The prior of g has the scale `scale`, which includes the root of the sample size.
    """

    def __init__(self, df: float, slopes: int, scale: float) -> None:
        self._df, self._slopes, self._scale = df, slopes, scale
        self._step = 0.25 / math.sqrt(max(1, (slopes + 1) / 5))

    def _grid(self, least_unexplained: float, step: float) -> Floats:
        """Of log g. Above both the prior and the likelihood, the integrand falls as a power."""
        prior, power = 2 * math.log(self._scale), (self._slopes + 1) / 2
        likelihood = math.log(self._df / power) - math.log(least_unexplained)
        first = prior - math.log(60 + 6 * power)
        return np.arange(first, max(prior, likelihood) + 2 + 28 / power, step)

    def _heights(self, log_g: Floats, unexplained: Floats) -> Floats:
        """[g, model]"""
        log_spread = np.logaddexp(0, log_g)
        left = unexplained + np.outer(np.exp(-log_spread), 1 - unexplained)
        own = log_g_prior(log_g, self._scale) - self._slopes / 2 * log_spread
        return np.asarray(own[:, None] - self._df / 2 * np.log(left))

    def log_factors(self, unexplained: Floats) -> Floats:
        """[model, (log Bayes factor, error)]"""
        grid = self._grid(unexplained.min(), self._step)
        size = 1 + _HEIGHTS_AT_ONCE // len(grid)
        found = [
            trapezoid(self._heights(grid, unexplained[start : start + size]), self._step)
            for start in range(0, len(unexplained), size)
        ]
        return np.hstack(found).T

    def posterior(self, unexplained: float) -> Tabulated:
        """Of log g."""
        grid = self._grid(unexplained, self._step / 20)
        return Tabulated(grid, self._heights(grid, np.array([unexplained]))[:, 0])
