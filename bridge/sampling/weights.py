"""Importance weights, posterior over proposal: their health, and the marginal likelihood."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.arrays import Floats
from bridge.chains.pareto import tail_shape

_LEAST_EFFICIENCY = 0.2
_USUAL_COUNT = 10_000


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
    def log_mean(self) -> float:
        top = max(float(self.logs.max()), -1e300)
        return float(top + np.log(np.exp(self.logs - top).mean()))

    @cached_property
    def relative(self) -> Floats:
        """As multiples of their mean."""
        return np.asarray(np.nan_to_num(np.exp(self.logs - self.log_mean)))

    @property
    def efficiency(self) -> float:
        return len(self.logs) / float(self.relative @ self.relative or math.inf)

    def capped(self) -> Floats:
        """Truncated as in Ionides (2008), for fitting."""
        return np.minimum(self.relative, math.sqrt(len(self.logs)))

    def complaint(self, largest_allowed: float, test_tail: bool = True) -> str | None:
        """Pareto k and the efficiency both miss a lacking tail that the largest weight shows."""
        largest = self.relative.max()
        # A longer run meets larger weights, and has the length to absorb them.
        allowance = max(1.0, math.sqrt(len(self.logs) / _USUAL_COUNT))
        if self.efficiency < _LEAST_EFFICIENCY:
            return (
                f"the proposal fits the posterior badly (weight efficiency {self.efficiency:.1%})"
            )
        if largest > largest_allowed * allowance:
            return (
                f"the proposal misses part of the posterior (a weight {largest:.0f} times the mean)"
            )
        if test_tail and largest > 10 and (shape := tail_shape(np.sort(self.relative))) > 0.5:
            return f"the posterior has a heavier tail than the proposal (Pareto k {shape:.2f})"
        return None

    def log_marginal(self) -> tuple[float, float]:
        """With its standard error, by regression on the control (Owen and Zhou 2000)."""
        excess = self.control - self.control.mean()
        slope = self.relative @ excess / (excess @ excess) if excess.any() else 0.0
        adjusted = self.relative - slope * (self.control - 1)
        error = adjusted.std() / adjusted.mean() / math.sqrt(len(adjusted))
        return self.log_mean + float(np.log(adjusted.mean())), float(error)
