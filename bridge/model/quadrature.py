"""A density on the line, tabulated closely enough to integrate it and to draw from it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bridge.arrays import Floats

_SPLIT = np.arange(1, 8) / 8
_ROUNDS = 30
_MOST_NODES = 200_000


class Tabulated:
    """The log density is taken as linear between nodes, which crowd where it bends and has mass."""

    def __init__(
        self, log_density: Callable[[Floats], Floats], near: ArrayLike, tolerance: float = 1e-7
    ) -> None:
        steps = np.concatenate([np.geomspace(1e-12, 1e60, 145), np.arange(1, 100) / 4])
        self._nodes = np.unique(np.add.outer(near, np.concatenate([-steps, [0.0], steps])))
        self._heights = log_density(self._nodes)
        with np.errstate(all="ignore"):
            for _ in range(_ROUNDS):
                coarse = np.flatnonzero(self._errors() > tolerance)
                if not len(coarse) or len(self._nodes) > _MOST_NODES:
                    break
                new = (
                    self._nodes[coarse, None] + np.diff(self._nodes)[coarse, None] * _SPLIT
                ).ravel()
                self._nodes, first = np.unique(
                    np.concatenate([self._nodes, new]), return_index=True
                )
                self._heights = np.concatenate([self._heights, log_density(new)])[first]
            masses = self._log_masses()
            self.log_integral = float(np.logaddexp.reduce(masses))
            self._shares = np.exp(masses - self.log_integral)

    def _drops(self) -> Floats:
        """How far the log density falls within each interval, kept away from 0 and infinity."""
        drops = np.nan_to_num(np.abs(np.diff(self._heights)), nan=np.inf)
        return np.asarray(np.clip(drops, 1e-12, 1e12))

    def _log_masses(self) -> Floats:
        top, drop = np.maximum(self._heights[:-1], self._heights[1:]), self._drops()
        return np.asarray(top + np.log(np.diff(self._nodes) * -np.expm1(-drop) / drop))

    def _errors(self) -> Floats:
        """Roughly the share of the integral that each interval may have wrong."""
        widths = np.diff(self._nodes)
        slopes = np.diff(self._heights) / widths
        bends = np.pad(np.abs(np.diff(slopes)) / (widths[:-1] + widths[1:]), 1)
        bulge = np.nan_to_num(np.maximum(bends[:-1], bends[1:]) * widths**2 / 4, nan=1.0)
        most = np.maximum(self._heights[:-1], self._heights[1:]) + np.log(widths)
        total = np.logaddexp.reduce(self._log_masses())
        errors = np.exp(most - total) * np.minimum(bulge, 1)
        # However low its nodes, a sharp peak may hide a high point between them.
        peaks = np.pad((slopes[:-1] > 0) & (slopes[1:] < 0), 1)
        errors[(peaks[:-1] | peaks[1:]) & (self._drops() > 1) & (most > total - 1e9)] = 1
        return np.where(widths > 1e-13 * np.abs(self._nodes[1:]), errors, 0)

    def mass_outside(self, low: float, high: float) -> float:
        return float(self._shares[(self._nodes[1:] > high) | (self._nodes[:-1] < low)].sum())

    def is_proper(self, reach: float) -> bool:
        """Whether the mass is finite, and negligible farther than `reach` from zero."""
        return bool(np.isfinite(self.log_integral)) and self.mass_outside(-reach, reach) < 1e-3

    @cached_property
    def _for_drawing(self) -> tuple[Floats, Floats]:
        with np.errstate(invalid="ignore"):
            return np.cumsum(self._shares), self._drops()

    def draw(self, uniforms: Floats) -> tuple[Floats, Floats]:
        """Two uniforms, [2, draw], make a draw. Returns the draws and their log density."""
        cumulative, drops = self._for_drawing
        chosen = np.searchsorted(cumulative, uniforms[0] * cumulative[-1], side="right")
        left, right = self._heights[chosen], self._heights[chosen + 1]
        drop = drops[chosen]
        fallen = -np.log1p(uniforms[1] * np.expm1(-drop))
        fraction = np.where(left >= right, fallen / drop, 1 - fallen / drop)
        values = self._nodes[chosen] + fraction * (self._nodes[chosen + 1] - self._nodes[chosen])
        return values, np.maximum(left, right) - fallen - self.log_integral
