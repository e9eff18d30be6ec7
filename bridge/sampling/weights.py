"""Importance weights, posterior over proposal: their health, and the marginal likelihood."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bridge.arrays import Floats
from bridge.chains.pareto import tail_shape
from bridge.sampling.saved import storable

_LEAST_EFFICIENCY = 0.2
_USUAL_COUNT = 10_000
_LARGEST_KEPT = 301
_POWERS = np.array([1, 2, 0, 0, 1])
"""Of the weight, in each of a tally's sums."""


@storable
@dataclass(frozen=True)
class Tally:
    """All that the guards need to know of any number of weights."""

    count: int = 0
    largest: Floats = field(default_factory=lambda: np.array([-1e300]))
    """Logs, ascending."""
    sums: Floats = field(default_factory=lambda: np.zeros(5))
    """Of w, w^2, c, c^2 and w c, with w relative to the largest, and c the control less 1."""

    def __add__(self, other: "Tally") -> "Tally":
        largest = np.sort(np.concatenate([self.largest, other.largest]))[-_LARGEST_KEPT:]
        first, second = (
            own.sums * np.exp(own.largest[-1] - largest[-1]) ** _POWERS for own in (self, other)
        )
        return Tally(self.count + other.count, largest, first + second)

    @property
    def log_mean(self) -> float:
        return float(self.largest[-1] + np.log(self.sums[0] / self.count))

    @property
    def heaviest(self) -> float:
        """As a multiple of the mean."""
        return float(self.count / self.sums[0]) if self.sums[0] else 0.0

    @property
    def efficiency(self) -> float:
        return float(self.sums[0] ** 2 / (self.count * self.sums[1] or math.inf))

    def complaint(self, largest_allowed: float, test_tail: bool = True) -> str | None:
        """Pareto k and the efficiency both miss a lacking tail that the largest weight shows."""
        # A longer run meets larger weights, and has the length to absorb them.
        allowance = max(1.0, math.sqrt(self.count / _USUAL_COUNT))
        if self.efficiency < _LEAST_EFFICIENCY:
            return (
                f"the proposal fits the posterior badly (weight efficiency {self.efficiency:.1%})"
            )
        if self.heaviest > largest_allowed * allowance:
            weight = f"a weight {self.heaviest:.0f} times the mean"
            return f"the proposal misses part of the posterior ({weight})"
        if test_tail and self.heaviest > 10:
            tail = np.exp(self.largest - self.largest[-1])
            if (shape := tail_shape(tail, min(self.count, _USUAL_COUNT))) > 0.5:
                return f"the posterior has a heavier tail than the proposal (Pareto k {shape:.2f})"
        return None

    def log_marginal(self) -> tuple[float, float]:
        """With its standard error, by regression on the control (Owen and Zhou 2000)."""
        _, square, control, spread, product = self.sums / self.count * self.heaviest**_POWERS
        spread, covariance = spread - control**2, product - control
        slope = covariance / spread if spread > 0 else 0.0
        mean, variance = 1 - slope * control, max(square - 1 - slope * covariance, 0)
        return self.log_mean + float(np.log(mean)), float(np.sqrt(variance / self.count) / mean)


@dataclass(frozen=True)
class Weights:
    logs: Floats
    control: Floats
    """See `Draws.control`."""

    @classmethod
    def joined(cls, parts: list["Weights"]) -> "Weights":
        return cls(
            np.concatenate([p.logs for p in parts]), np.concatenate([p.control for p in parts])
        )

    @cached_property
    def tally(self) -> Tally:
        largest = np.maximum(np.sort(self.logs)[-_LARGEST_KEPT:], -1e300)
        w, c = np.exp(self.logs - largest[-1]), self.control - 1
        return Tally(len(w), largest, np.array([w.sum(), w @ w, c.sum(), c @ c, w @ c]))

    def capped(self) -> Floats:
        """As multiples of their mean, truncated as in Ionides (2008), for fitting."""
        relative = np.nan_to_num(np.exp(self.logs - self.tally.log_mean))
        return np.asarray(np.minimum(relative, math.sqrt(len(self.logs))))
