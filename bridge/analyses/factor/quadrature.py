"""Integrals and draws along one axis, on the log scale."""

import math
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.sampling.proposal import log_sum


class Estimate(NamedTuple):
    """The log of a positive number, and the error of that log: the number's relative error."""

    log: float
    error: float = 0.0

    def over(self, other: "Estimate") -> "Estimate":
        return Estimate(self.log - other.log, math.hypot(self.error, other.error))

    def plus(self, other: "Estimate") -> "Estimate":
        total = float(np.logaddexp(self.log, other.log))
        return Estimate(total, sum(x.error * math.exp(x.log - total) for x in (self, other)))


def log_g_prior(log_g: Floats, scale: float | Floats) -> Floats:
    """The density of log g, where g is inverse gamma with shape 1/2 and scale `scale`^2 / 2."""
    excess = log_g - 2 * np.log(scale)
    return np.asarray(-(excess + np.exp(-excess) + math.log(2 * math.pi)) / 2)


def trapezoid(heights: Floats, step: float) -> tuple[Floats, Floats]:
    """Along the first axis, with the distance from the rule of twice the step as the error.

    For a smooth integrand that vanishes at both ends, halving the step squares the error
    (Trefethen and Weideman 2014), so the true error is far below the one reported.
    """
    even, odd = log_sum(heights[::2]), log_sum(heights[1::2])
    return np.logaddexp(even, odd) + math.log(step), np.abs(np.tanh((even - odd) / 2))


class Tabulated:
    """The distribution whose log density joins given heights by straight lines."""

    def __init__(self, nodes: Floats, heights: Floats) -> None:
        heights = np.maximum(heights - heights.max(), -600.0)
        self._nodes, self._widths = nodes, np.diff(nodes)
        self._rises = np.where(np.abs(rises := np.diff(heights)) < 1e-9, 1e-9, rises)
        masses = self._widths * np.exp(heights[:-1]) * np.expm1(self._rises) / self._rises
        self._heights = heights - np.log(masses.sum())
        self._cumulative = np.append(0, np.cumsum(masses) / masses.sum())

    def quantiles(self, shares: Floats) -> tuple[Floats, Floats]:
        """With the log density at each."""
        shares = np.clip(shares, 1e-14, 1 - 1e-14)
        cell = np.searchsorted(self._cumulative[:-1], shares) - 1
        below, above = self._cumulative[cell], self._cumulative[cell + 1]
        inside = np.minimum((shares - below) / (above - below), 1 - 1e-14)
        rise = np.log1p(inside * np.expm1(self._rises)[cell])
        values = self._nodes[cell] + rise / self._rises[cell] * self._widths[cell]
        return values, self._heights[cell] + rise

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self.quantiles(rng.random(count))[0]
