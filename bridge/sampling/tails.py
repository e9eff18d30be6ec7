"""Draw in the heavy tails of a posterior, so that NUTS can go to their ends and come back.

NUTS takes steps that suit the centre, and so only diffuses through a polynomial tail. Its visits
there are too rare for its own diagnostics to miss them. On an inverse hyperbolic sine scale such a
tail is exponential (compare Johnson and Geyer 2012), and a funnel that widens with a variance is a
straight ridge. Whatever the scale, the posterior is unchanged.
"""

from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, data
from bridge.graph.ops import exp, log, select
from bridge.model.transforms import Layered, Transform
from bridge.sampling.saved import storable

_QUARTILE_OF_A_NORMAL = 0.6745
_FAR, HEAVY, EXPONENTIAL, _NOT_LIGHT = 0.005, 5.0, 4.0, 3.5
"""A normal's quantile at `_FAR` is 2.6 standard deviations out, and an exponential's about 4."""
_KNEE = 1.5


@storable
@dataclass(frozen=True)
class Compression:
    positions: Ints
    centres: Floats
    knees: Floats
    """How far from its centre each parameter's scale turns from linear to logarithmic."""


def tail_lengths(points: Floats) -> tuple[Floats, Floats, Floats]:
    """For each column, the median, a robust standard deviation, and the longer tail in those."""
    low, first, median, third, high = np.quantile(points, [_FAR, 0.25, 0.5, 0.75, 1 - _FAR], axis=0)
    sds = (third - first) / (2 * _QUARTILE_OF_A_NORMAL)
    return median, sds, np.maximum(high - median, median - low) / np.where(sds > 0, sds, np.inf)


def longest_tail(points: Floats) -> float:
    return float(tail_lengths(points)[2].max()) if points.size else 0.0


def compression_for(points: Floats, early: Floats, positions: Ints, effects: Ints) -> Compression:
    """Of those positions whose draws have long tails, and of all effects, which may follow them.

    The scales are those of the `early` points, so that they do not depend on a run's length.
    """
    lengths, (medians, sds, _) = tail_lengths(points)[2], tail_lengths(early)
    chosen = np.union1d(positions[lengths[positions] > _NOT_LIGHT], effects)
    chosen = chosen[sds[chosen] > 0]
    return Compression(chosen, medians[chosen], _KNEE * sds[chosen])


class Compressed(Layered):
    def __init__(self, base: Transform, how: Compression) -> None:
        super().__init__(base)
        self._how, whole, axis = how, self.free.axis, Axis("compressed", len(how.positions))
        assert whole is not None
        places = nodes.index(how.positions, axis)
        centres, knees = data(how.centres, axis), data(how.knees, axis)
        growth = exp((structure.gather(self.free, places) - centres) / knees)
        others = select(data(np.isin(np.arange(whole.size), how.positions), whole), 0.0, self.free)
        stretched = centres + knees * (growth - 1 / growth) / 2
        log_jacobian = structure.total(log((growth + 1 / growth) / 2), axis)
        self._lay(others + structure.scatter_add(stretched, places, whole), log_jacobian)

    def from_plain(self, points: Floats) -> Floats:
        how, points = self._how, points.copy()
        offsets = (points[:, how.positions] - how.centres) / how.knees
        points[:, how.positions] = how.centres + how.knees * np.arcsinh(offsets)
        return points
