"""The older checks of convergence, as Stata and R's coda define them."""

import math
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.chains.diagnostics import autocovariance

SHORTEST_WINDOW = 5


class ScaleReduction(NamedTuple):
    Rc: float
    t_df: float
    B: float
    W: float
    V: float


def gelman_rubin(x: Floats) -> ScaleReduction:
    """Of x[chain, draw]: Gelman and Rubin (1992), as corrected by Brooks and Gelman (1998)."""
    m, n = x.shape
    if m < 2 or n < 2 or not 0 < (unit := x.var()) < math.inf or not np.ptp(x):
        return ScaleReduction(*[math.nan] * 5)
    if not np.ptp(x, axis=1).any():
        between = x[:, 0].var(ddof=1)
        return ScaleReduction(math.inf, m - 1, n * between, 0.0, (m + 1) / m * between)
    x = (x - x.mean()) / math.sqrt(unit)
    means, variances = x.mean(axis=1), x.var(axis=1, ddof=1)
    within, between = variances.mean(), means.var(ddof=1)
    old, new = (n - 1) / n, (m + 1) / m
    pooled = old * within + new * between
    spread = (
        old**2 * variances.var(ddof=1) / m
        + new**2 * 2 * between**2 / (m - 1)
        + 2 * old * new * np.cov(variances, means**2)[0, 1] / m
    )
    factor = math.sqrt((2 * pooled**2 + 3 * spread) / (2 * pooled**2 + spread) * pooled / within)
    degrees = 2 * pooled**2 / spread if spread else math.inf
    return ScaleReduction(factor, degrees, n * between * unit, within * unit, pooled * unit)


def multivariate_factor(draws: Floats) -> float:
    """Brooks and Gelman (1998), in coda's form.

    It is missing if a quantity is redundant, or has no finite variance.
    """
    m, n, p = draws.shape
    if p < 2 or m * (n - 1) <= p or not np.ptp(draws, axis=1).any(axis=0).all():
        return math.nan
    means = draws.mean(axis=1)
    within = sum(np.cov(chain, rowvar=False) for chain in draws) / np.float64(m)
    scale = np.sqrt(np.diag(within))
    if not np.isfinite(correlation := within / np.outer(scale, scale)).all():
        return math.nan
    sizes, axes = np.linalg.eigh(correlation)
    if not sizes[0] > 1e-12 * sizes[-1]:
        return math.nan
    whitened = (means - means.mean(axis=0)) / scale @ axes / np.sqrt(sizes)
    largest = np.linalg.norm(whitened, 2) ** 2 / (m - 1)
    return math.sqrt(1 - 1 / n + (1 + 1 / p) * largest)


def _spectrum_at_zero(x: Floats) -> float:
    """From the autoregression that AIC prefers, fitted by the recursion of Durbin (1960)."""
    n = len(x)
    if not np.ptp(x):
        return 0.0
    if not 0 < x.var() < math.inf:
        return math.nan
    covariance = autocovariance((x - x.mean())[None], min(n - 2, int(10 * math.log10(n))) + 1)
    coefficients, variance = np.empty(0), covariance[0]
    fits = [(n * math.log(variance), variance * n / (n - 1))]
    for order in range(1, len(covariance)):
        partial = (covariance[order] - coefficients @ covariance[order - 1 : 0 : -1]) / variance
        coefficients = np.append(coefficients - partial * coefficients[::-1], partial)
        variance *= 1 - partial**2
        if not variance > 0:
            break
        spectrum = variance * n / (n - order - 1) / (1 - coefficients.sum()) ** 2
        fits.append((n * math.log(variance) + 2 * order, spectrum))
    return float(min(fits)[1])


def geweke(x: Floats, first: float, last: float) -> float:
    """Geweke's (1992) z for one chain: the mean of its first share against that of its last."""
    n = len(x)
    early, late = x[: math.ceil(1 + first * (n - 1))], x[math.floor(n - last * (n - 1)) - 1 :]
    if min(len(early), len(late)) < SHORTEST_WINDOW:
        return math.nan
    variance = sum(_spectrum_at_zero(part) / len(part) for part in (early, late))
    return float((early.mean() - late.mean()) / math.sqrt(variance)) if variance else math.nan
