"""Estimate the density of some draws."""

import math

import numpy as np

from bridge.arrays import Floats
from bridge.chains.diagnostics import sorted_quantiles

LARGEST_DRAW = 1e150
"""Beyond this a draw is as good as infinite: sums of squares overflow."""
_POINTS = 2048
_REACH = 12
"""In interquartile ranges, so that a heavy tail does not flatten the rest."""


def varies(x: Floats) -> bool:
    return bool(np.ptp(x) > max(1e-11 * np.abs(x).max(), 1e-300))


def _spread(ascending: Floats) -> float:
    first, third = sorted_quantiles(ascending, [0.25, 0.75])
    return float(third - first if varies(np.array([first, third])) else 1.34 * ascending.std())


def usual_range(ascending: Floats) -> tuple[float, float]:
    median, reach = ascending[len(ascending) // 2], _REACH * _spread(ascending)
    return max(ascending[0], median - reach), min(ascending[-1], median + reach)


def kernel_density(x: Floats) -> tuple[Floats, Floats]:
    """A grid and the density on it, by a normal kernel with the width of Silverman (1986).

    The kernel is reflected at the extreme draws, or a density would fall away towards a bound.
    """
    ascending = np.sort(x, axis=None)
    spread = _spread(ascending)
    counts, edges = np.histogram(ascending, _POINTS, usual_range(ascending))
    step = edges[1] - edges[0]
    width = 0.9 * min(ascending.std(), spread / 1.34) * x.size**-0.2 / step
    reach = min(math.ceil(5 * width), _POINTS - 1)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    smooth = np.convolve(np.pad(counts, reach, "symmetric"), kernel / kernel.sum(), "valid")
    return edges[:-1] + step / 2, smooth / (x.size * step)


def mode(x: Floats) -> float:
    """The peak of the density, or of whole numbers the commonest."""
    if not np.abs(x).max() < LARGEST_DRAW:
        return math.nan
    if not varies(x) or (x == np.round(x)).all():
        values, counts = np.unique(x, return_counts=True)
        return float(values[counts.argmax()])
    grid, density = kernel_density(x)
    return float(grid[density.argmax()])
