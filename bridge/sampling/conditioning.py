"""Straighten a funnel or a curved ridge that the model's own words do not reveal.

Parameters that are independent given the rest are each measured from their conditional mean, in
conditional standard deviations. Both come from the gradient at two fixed values of the parameter,
and are exact where it is conditionally normal. Whatever they are, the posterior is unchanged.
"""

from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.graph import nodes, structure
from bridge.graph.derivatives import gradient
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Axis, Graph, Node, constant, data, substitute
from bridge.graph.ops import log, select, sqrt
from bridge.model.target import Target
from bridge.model.transforms import Layered
from bridge.sampling.saved import storable

_DRAWS_USED, _HESSIANS, _MOST_PARAMETERS = 500, 4, 1000
_NEGLIGIBLE, _WIDEST = 1e-6, 1000.0


@storable
@dataclass(frozen=True)
class Conditioning:
    positions: Ints
    centres: Floats
    steps: Floats
    """The gradient is taken a step to either side of each centre."""


def conditioning_for(target: Target, values: Floats) -> Conditioning | None:
    """From a chain's natural values. Those that are linked to few others are chosen first."""
    points = target.transform.unconstrain(values[:_DRAWS_USED])
    points, d = points[np.isfinite(points).all(axis=1)], target.dimension
    if not (
        d <= _MOST_PARAMETERS and len(points) >= _HESSIANS and (sds := points.std(axis=0)).all()
    ):
        return None

    def bends(point: Floats, length: float) -> Floats:
        moves = np.diag(length * sds)
        down, up = (target.slopes(point + side * moves) for side in (-1, 1))
        return np.asarray(np.subtract(down, up) / (2 * length * sds[:, None]))  # type: ignore[arg-type]

    some = points[np.linspace(0, len(points) - 1, _HESSIANS).astype(int)]
    near, far = (np.array([bends(point, length) for point in some]) for length in (0.01, 1.0))
    own, wide = (np.diagonal(x, axis1=1, axis2=2) for x in (near, far))
    is_linked = ~(np.abs(near) <= _NEGLIGIBLE * np.sqrt(own[:, None] * own[:, :, None])).all(axis=0)
    is_concave = np.minimum(own, wide).min(axis=0) > 0
    misfit, chosen = np.abs(np.log(wide / own)).max(axis=0), list[int]()
    for j in np.lexsort([misfit, is_linked.sum(axis=0)]).tolist():
        if is_concave[j] and is_linked[j].sum() > 1 and not is_linked[j, chosen].any():
            chosen.append(j)
    chosen.sort()
    return (
        Conditioning(np.array(chosen), np.median(points, axis=0)[chosen], sds[chosen])
        if chosen
        else None
    )


class Conditioned(Layered):
    def __init__(self, target: Target, how: Conditioning) -> None:
        super().__init__(target.transform)
        self._positions = how.positions
        free, axis = self.free, Axis("conditioned", len(how.positions))
        assert free.axis is not None
        places, whole = nodes.index(how.positions, axis), free.axis
        is_own = np.isin(np.arange(whole.size), how.positions)
        others = select(data(is_own, whole), 0.0, free)
        slope = gradient(sum(target.graph.outputs, constant(0)), free)

        def slopes_at(own: Floats) -> Node:
            point = others + data(np.bincount(how.positions, own, whole.size), whole)
            return structure.gather(substitute([slope], {free: point})[0], places)

        down, up = slopes_at(how.centres - how.steps), slopes_at(how.centres + how.steps)
        bend, least = (
            (down - up) / data(2 * how.steps, axis),
            data((_WIDEST * how.steps) ** -2, axis),
        )
        precision = select(bend > least, bend, least)
        mean = data(how.centres, axis) + select(bend > least, (down + up) / (2 * bend), 0.0)
        self._moments = Graph(free, (mean, precision))
        own = mean + structure.gather(free, places) / sqrt(precision)
        plain = others + structure.scatter_add(own, places, whole)
        self._lay(plain, structure.total(log(precision), axis) / -2)

    def from_plain(self, points: Floats) -> Floats:
        (mean, precision), points = evaluate(self._moments, points), points.copy()
        points[:, self._positions] = (points[:, self._positions] - mean) * np.sqrt(precision)
        return points
