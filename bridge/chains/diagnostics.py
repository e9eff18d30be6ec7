"""Effective sample sizes and convergence diagnostics. Each takes one parameter's [chain, draw].

Unless Stata is named, they are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021),
"Rank-normalization, folding, and localization", Bayesian Analysis 16, 667-718. A diagnostic of
constant, non-finite or too few draws is NaN. R-hat is infinite for chains that are stuck apart.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.pareto import tail_shape
from bridge.threads import parallel_map

_DIRECT_LAGS, _FEWEST_TO_REPAY_SCIPY = 24, 500_000
FEWEST_DRAWS = 6


@dataclass(frozen=True)
class Diagnostics:
    """One value for each parameter."""

    ess: Floats
    ess_bulk: Floats
    ess_tail: Floats
    rhat: Floats
    tail_shape: Floats
    """Pareto k of the heavier tail. From 1 up, the mean does not exist."""

    @property
    def least_ess(self) -> Floats:
        """Of bulk and tail. A tail whose draws are all equal has none, and does not count."""
        return np.asarray(np.fmin(self.ess_bulk, self.ess_tail))


def diagnose(draws: Floats) -> Diagnostics:
    """All diagnostics of draws[chain, draw, parameter]."""
    rows = parallel_map(lambda j: _diagnose(draws[:, :, j]), range(draws.shape[2]))
    return Diagnostics(*np.array(rows).T)


def _diagnose(x: Floats) -> list[float]:
    x = np.ascontiguousarray(x)
    if x.shape[1] < FEWEST_DRAWS or not np.isfinite(x).all() or x.min() == x.max():
        return [math.nan] * 5
    halves, ascending = _split(x), np.sort(x, axis=None)
    low, median, high = sorted_quantiles(ascending, [0.05, 0.5, 0.95])
    order = np.argsort(halves, axis=None)
    scores = _normal_scores(halves, order)
    # In that order the distances from the median are two sorted runs, which merge quickly.
    folded = np.abs(halves - median)
    folded_order = order[np.argsort(folded.take(order), kind="stable")]
    rhats = [_rhat(scores), _rhat(_normal_scores(folded, folded_order))]
    tails = [_ess((halves <= quantile).astype(float)) for quantile in (low, high)]
    shapes = [tail_shape(ascending), tail_shape(-ascending[::-1])]
    # Draws of two values, half at each, are all equally far from the median.
    rhat = np.fmax.reduce(rhats)
    return [effective_size(x), _ess(scores), np.min(tails), rhat, np.fmax.reduce(shapes)]


def sorted_quantiles(ascending: Floats, probabilities: list[float]) -> Floats:
    """R's default rule (type 7 of Hyndman and Fan 1996)."""
    position = np.asarray(probabilities) * (len(ascending) - 1)
    below, above = (
        ascending[np.floor(position).astype(int)],
        ascending[np.ceil(position).astype(int)],
    )
    return np.asarray(below + (above - below) * (position % 1))


def effective_size(x: Floats) -> float:
    """The effective sample size of the mean."""
    size = np.abs(x).max()
    if x.shape[1] < FEWEST_DRAWS or not 0 < size < math.inf:
        return math.nan
    return _ess(_split(x) / size)


def _split(x: Floats) -> Floats:
    half = x.shape[1] // 2
    return np.concatenate([x[:, :half], x[:, -half:]])


@lru_cache(maxsize=2)
def _blom_scores(count: int) -> Floats:
    """The normal score of each rank 1, 1.5, 2, ..., count; halves arise from ties."""
    probabilities = (np.arange(2, count + 2) / 2 - 3 / 8) / (count + 1 / 4)
    if count > _FEWEST_TO_REPAY_SCIPY:
        from scipy.special import ndtri

        lower = ndtri(probabilities)
    else:
        lower = np.fromiter(map(NormalDist().inv_cdf, probabilities.tolist()), float, count)
    return np.concatenate([lower, -lower[-2::-1]])


def normal_scores(x: Floats) -> Floats:
    """Return the normal quantile of each value's rank among them all."""
    return _normal_scores(x, np.argsort(x, axis=None))


def _normal_scores(x: Floats, order: Ints) -> Floats:
    ascending = x.take(order)
    edges = np.flatnonzero(np.concatenate([[True], ascending[1:] != ascending[:-1], [True]]))
    scores = np.empty(x.size)
    scores[order] = np.repeat(_blom_scores(x.size)[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores.reshape(x.shape)


def _rhat(x: Floats) -> float:
    if not np.ptp(x, axis=1).any():
        return math.inf if np.ptp(x) else math.nan
    within, between = x.var(axis=1, ddof=1).mean(), x.mean(axis=1).var(ddof=1)
    return math.sqrt((x.shape[1] - 1) / x.shape[1] + between / within)


def autocovariance(centred: Floats, lags: int) -> Floats:
    """The mean over chains, at lags 0 to lags - 1, with the length as divisor."""
    length = centred.shape[1]
    if lags <= _DIRECT_LAGS:
        spaced = np.concatenate([centred, np.zeros((len(centred), lags))], axis=1).ravel()
        sums = np.array([spaced[lag:] @ spaced[: len(spaced) - lag] for lag in range(lags)])
    else:
        size = 1 << (length + lags - 1).bit_length()
        spectrum = np.fft.rfft(centred, size)
        sums = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=0), size)[:lags]
    return np.asarray(sums / centred.size)


def _ess(x: Floats) -> float:
    """By Geyer's (1992) initial monotone sequence, which for a good chain ends in a few lags."""
    length, means = x.shape[1], x.mean(axis=1)
    centred = x - means[:, None]
    last_pair = max(0, (length - 4) // 2)
    for pair_count in (min(_DIRECT_LAGS // 2, last_pair + 1), last_pair + 1):
        covariance = autocovariance(centred, 2 * pair_count)
        pooled = covariance[0] + means.var(ddof=1)
        if pooled == 0:
            return math.nan
        rho = 1 - (covariance[0] * length / (length - 1) - covariance) / pooled
        rho[0] = 1
        pairs = rho[0::2] + rho[1::2]
        if (pairs <= 0).any():
            break
    end = int(np.argmax(pairs <= 0)) if (pairs <= 0).any() else last_pair
    remainder = rho[2 * end] if pairs[end] >= 0 else max(rho[2 * end], 0)
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + remainder if end else 2.0
    return float(x.size / max(time, 1 / math.log10(x.size)))


def stata_ess(x: Floats, corrlag: int | None, corrtol: float | None) -> float:
    """Summed over chains, each using its lags up to `corrlag` until one falls below `corrtol`."""
    length = x.shape[1]
    lags = min(corrlag or min(500, length // 2), length - 1)
    total = 0.0
    for chain in x:
        covariance = autocovariance((chain - chain.mean())[None], lags + 1)
        if covariance[0] == 0:
            return math.nan
        rho = covariance[1:] / covariance[0]
        large = np.logical_and.accumulate(np.abs(rho) >= (corrtol or 0.01))
        time = 1 + 2 * rho[large].sum()
        total += length / time if time > 0 else math.nan
    return total


def batch_means_error(x: Floats, length: int) -> float:
    """Stata's MCSE from batches of the given length; leftover draws drop from the start."""
    means = x[:, x.shape[1] % length :].reshape(-1, length).mean(axis=1)
    return float(means.std(ddof=1) / math.sqrt(len(means)))
