"""The slope of a log likelihood in each random effect, where it has no gradient."""

from typing import Any

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.model.build import Model
from bridge.model.standardised import Hierarchy
from bridge.model.target import Target


class Differences:
    """With a value for each row, a whole set moves at once, since a row has one effect of each."""

    def __init__(self, model: Model, hierarchy: Hierarchy, plain: Target, start: Floats) -> None:
        self._hierarchy, self._plain = hierarchy, plain
        self._by_row = model.callback.by_row if model.callback else None
        rows = self._by_row and self._by_row(plain.transform.constrain(start[None]))
        if rows is None or rows.shape[1] != len(hierarchy.columns[0].codes):
            self._by_row = None
            remedy = " The limit is for a likelihood that gives only its total, and no gradient."
            count = model.parameters.effect_count
            limits.refuse_past(limits.EFFECTS_OF_A_TOTAL, count, "random effects", remedy)

    def __call__(self, points: Floats, steps: Floats) -> Floats:
        slopes = np.zeros_like(points)
        for column in self._hierarchy.columns:
            own = column.positions
            moves = np.zeros((1 if self._by_row else len(own), points.shape[1]))
            moves[0 if self._by_row else np.arange(len(own)), own] = steps[own]
            for point, slope in zip(points, slopes, strict=True):
                up, down = np.split(self._values(np.vstack([point + moves, point - moves])), 2)
                change: Any = up - down
                if self._by_row:
                    change = np.bincount(column.codes + 1, change[0], len(own) + 1)[1:]
                slope[own] = change / (2 * steps[own])
        return slopes

    def _values(self, points: Floats) -> Floats:
        if self._by_row is None:
            return self._plain.densities(points).log_likelihood
        rows = self._by_row(self._plain.transform.constrain(points))
        return (
            np.full((len(points), len(self._hierarchy.columns[0].codes)), np.nan)
            if rows is None
            else rows
        )
