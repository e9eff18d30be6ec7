"""Where to compare a translation with the evaluator itself, and which differences count.

Draws alone cannot show that a translation cuts off part of the posterior, since no draw lies there.
So the host is also asked about points around the draws that the translation rejects.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bridge.arrays import Bools, Floats, Ints
from bridge.model.target import Target

NEGLIGIBLE = 25.0
"""A point whose log density is this far below the posterior's own cannot affect the draws."""
_STEPS = np.array([0.05, 0.3, 1.0, 3.0, 10.0])
"""Beyond a parameter's most extreme draw, in standard deviations."""
_CLIFF = 100.0
"""A fall in log density that is as good as a rejection, within one standard deviation."""
_JOINT_PROBES, _JOINT_QUESTIONS = 128, 32
_MOST_CELLS, _MOST_UNCOMPILED_OPERATIONS = 2_000_000, 50_000_000


class Compared(NamedTuple):
    """The evaluator's value at some points by each route, with NaN for a rejection."""

    translated: Floats
    hosted: Floats
    log_prior: Floats

    @property
    def log_density(self) -> Floats:
        """The higher of the two routes' at each point."""
        return np.asarray(np.fmax(self.translated, self.hosted) + self.log_prior)

    def agrees(self, tolerance: Floats | float, has_floats: bool) -> Bools:
        # Far below the mode, 1 - normal(x) and its like magnify the last digit of either side.
        depth = np.nan_to_num(np.fmax.reduce(self.hosted, initial=-np.inf) - self.hosted)
        allowed = tolerance + (1e-7 if has_floats else 1e-10) * np.abs(self.hosted) + 1e-5 * depth
        is_rejected = np.isnan(self.translated) & np.isnan(self.hosted)
        return np.asarray((np.abs(self.translated - self.hosted) <= allowed) | is_rejected)


def find_rejected_neighbours(
    target: Target,
    draws: Floats,
    extremes: Ints,
    is_allowed: Callable[[Floats], Bools],
    rng: np.random.Generator,
) -> Floats:
    """Return values near the draws that the priors allow and the target rejects.

    `extremes` holds the draws at which each parameter is least, and then those at which it is
    greatest. The values are on the natural scale, so they pass any limit that was read from the
    translation. Of each way out along a parameter, only the nearest rejection is kept.
    """
    size, discrete = target.dimension, target.transform.discrete
    typical, first, second = draws[rng.choice(len(draws), (3, _JOINT_PROBES))]
    centre, sd = typical.mean(axis=0), typical.std(axis=0)
    sd[discrete] = np.maximum(sd[discrete], 1)
    reach = np.geomspace(0.1, 2, _JOINT_PROBES)[:, None]
    outwards = np.arange(_JOINT_PROBES)[:, None] % 2 == 0
    joint = typical + reach * np.where(outwards, typical - centre, first - second)

    # Each ladder is an extreme draw, the steps beyond it, and its mirror image about zero.
    rungs = len(_STEPS) + 2
    ways = rng.permutation(2 * size)[: max(16, _MOST_CELLS // (rungs * size))]
    moved, each = ways % size, np.arange(len(ways))
    ladders = np.repeat(draws[extremes[ways]][:, None], rungs, axis=1)
    ladders[each, 1:-1, moved] += np.outer(np.where(ways < size, -1, 1) * sd[moved], _STEPS)
    ladders[each, -1, moved] *= -1

    values = np.vstack([joint, ladders.reshape(-1, size)])
    values[:, discrete] = np.round(values[:, discrete])
    log_density = _log_density_at(target, values)
    is_rejected = np.isinf(log_density)
    by_ladder = is_rejected[_JOINT_PROBES:].reshape(-1, rungs)
    levels = log_density[_JOINT_PROBES:].reshape(-1, rungs)
    by_ladder[:, 1:-1] |= (levels[:, 1:-1] < levels[:, :1] - _CLIFF) & (_STEPS <= 1)
    is_rejected[is_rejected] = is_allowed(values[is_rejected])
    by_ladder[:, :-1] &= by_ladder[:, :-1].cumsum(axis=1) == 1
    is_rejected[np.flatnonzero(is_rejected[:_JOINT_PROBES])[_JOINT_QUESTIONS:]] = False
    return np.asarray(values[is_rejected])


def _log_density_at(target: Target, values: Floats) -> Floats:
    """As the samplers see it. A kernel is compiled for this only where that repays."""
    points = target.transform.unconstrain(values)
    is_inside, log_density = np.isfinite(points).all(axis=1), np.full(len(values), -np.inf)
    is_large = target.cost * len(points) > _MOST_UNCOMPILED_OPERATIONS
    compiled = is_large or "batch_kernel" in vars(target)
    log_density[is_inside] = target.log_density(points[is_inside], compiled)
    return log_density
