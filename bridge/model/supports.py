"""Where each parameter can lie, given its prior and its role, such as variance or probability."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import OPS, Graph, Node, as_node, constant, ordered
from bridge.graph.ops import select
from bridge.graph.structure import element
from bridge.model.constraints import Constraint
from bridge.model.priors import Prior, positions_read

_HIDES_MISSING = ("select", "chain", "less", "less_equal", "equal", "both", "either", "is_missing")
_UNDERFLOW = -690.0


class Support(NamedTuple):
    lower: Node
    upper: Node
    cut: bool = False
    """Whether the parameter's role leaves out values that its prior allows."""
    is_discrete: bool = False
    constraint: Constraint | None = None

    @property
    def is_unbounded(self) -> bool:
        is_free = not (self.is_discrete or self.constraint)
        return is_free and self.lower.equals(-math.inf) and self.upper.equals(math.inf)


def find_supports(
    likelihoods: Sequence[Node],
    priors: Sequence[Prior],
    point: Node,
    orders: Sequence[Sequence[int]] = (),
) -> list[Support]:
    """Each of `orders` lists parameters that must ascend."""
    roles: dict[int, tuple[float, float]] = {}
    for position, low, high in _roles([*likelihoods, *(p.log_density for p in priors)]):
        before = roles.get(position, (low, high))
        roles[position] = max(low, before[0]), min(high, before[1])
    supports: dict[int, Support] = {}
    for prior in priors:
        if prior.joint and prior.joint.constraint:
            free = constant(-math.inf), constant(math.inf)
            supports |= dict.fromkeys(
                prior.positions, Support(*free, constraint=prior.joint.constraint)
            )
            continue
        is_discrete = bool(prior.distribution and prior.distribution.discrete)
        ends = (
            prior.distribution.support(*prior.arguments)
            if prior.distribution
            else _scan(prior, point)
        )
        lower, upper = map(as_node, ends)
        for position, parameter in zip(prior.positions, prior.subjects, strict=True):
            low, high = roles.get(position, (-math.inf, math.inf))
            own = _tighter(lower, low, 1), _tighter(upper, high, -1)
            if own[0].is_known and own[1].is_known and not own[0].value < own[1].value:
                raise BridgeError(
                    f"No feasible start: the model needs {{{parameter}}} between {low:g} and "
                    f"{high:g}, and {prior} allows no such value."
                )
            supports[position] = Support(*own, own != (lower, upper), is_discrete)
    for earlier, later in (pair for order in orders for pair in itertools.pairwise(order)):
        last, end = element(point, earlier), supports[later].lower
        above = last if end.equals(-math.inf) else select(end > last, end, last)
        supports[later] = supports[later]._replace(lower=above)
    return [supports[position] for position in sorted(supports)]


def _tighter(end: Node, limit: float, inwards: int) -> Node:
    return end if math.isinf(limit) else select(inwards * end >= inwards * limit, end, limit)


def _roles(densities: list[Node]) -> Iterator[tuple[int, float, float]]:
    """Limits outside which a density is certain to be missing."""
    for node in ordered(densities, passes_missing_on):
        if node.op in ("log", "sqrt"):
            yield from _at_least(node.inputs[0], 0.0)
        elif node.op == "log1p":
            yield from _at_least(node.inputs[0], -1.0)
        elif node.op == "select" and any(map(_is_missing, node.inputs[1:])):
            must_hold = _is_missing(node.inputs[2])
            for test in _joined_by("both" if must_hold else "either", node.inputs[0]):
                if test.op in ("less", "less_equal"):
                    small, large = test.inputs if must_hold else test.inputs[::-1]
                    if small.op == "constant":
                        yield from _at_least(large, float(small.value))
                    elif large.op == "constant":
                        yield from _at_least(small, -float(large.value), -1)


def _joined_by(op: str, test: Node) -> list[Node]:
    return ordered([test], lambda node: node.op == op)


def _is_missing(node: Node) -> bool:
    return node.is_known and bool(np.isnan(node.value).all())


def passes_missing_on(node: Node) -> bool:
    if node.op == "select" and (node.inputs[0].is_known or _is_missing(node.inputs[1])):
        return True
    return node.op == "total" or (node.op in OPS and node.op not in _HIDES_MISSING)


def _at_least(value: Node, limit: float, sign: int = 1) -> Iterator[tuple[int, float, float]]:
    """What sign x value >= limit says about a parameter, where that is plain."""
    if value.op == "element" and value.inputs[0].op == "point":
        yield (
            (value.detail, limit, math.inf) if sign > 0 else (value.detail, -math.inf, 0.0 - limit)
        )
    elif value.op in ("negate", "finite"):
        yield from _at_least(value.inputs[0], limit, -sign if value.op == "negate" else sign)
    elif value.op in ("add", "subtract"):
        signs = (sign, sign if value.op == "add" else -sign)
        for own, other in ((0, 1), (1, 0)):
            if value.inputs[other].op == "constant":
                rest = limit - signs[other] * float(value.inputs[other].value)
                yield from _at_least(value.inputs[own], rest, signs[own])
    elif value.op in ("multiply", "divide") and limit == 0:
        for rest_of_it, factor in (value.inputs, value.inputs[::-1]):
            if factor.op == "exp" or (factor.is_known and (factor.value > 0).all()):
                yield from _at_least(rest_of_it, limit, sign)


def _scan(prior: Prior, point: Node) -> tuple[Node, Node]:
    """The edges of a density() in one parameter, found by trying values.

    An edge that is only the density underflowing is no edge. Leaving one out costs speed alone.
    """
    ends = [-math.inf, math.inf]
    is_alone = len(prior.positions) == 1 and positions_read([prior.log_density]) == {
        *prior.positions
    }
    if prior.is_generic and is_alone:
        assert point.axis is not None
        graph, size = Graph(point, (prior.log_density,)), point.axis.size

        def log_density(values: Floats) -> Floats:
            return evaluate(graph, np.broadcast_to(values[:, None], (len(values), size)))[0]

        sizes = np.geomspace(1e-12, 1e12, 2401)
        grid = np.concatenate([-sizes[::-1], [0.0], sizes])
        feasible = np.flatnonzero(np.isfinite(log_density(grid)))
        for side, place, step in ((0, feasible[:1], -1), (1, feasible[-1:], 1)):
            if len(place) and 0 <= place[0] + step < len(grid):
                inside, outside = grid[place[0]], grid[place[0] + step]
                for _ in range(10):
                    between = np.linspace(inside, outside, 65)
                    last = np.flatnonzero(np.isfinite(log_density(between)))[-1]
                    inside, outside = between[last], between[min(last + 1, 64)]
                if abs(inside) <= sizes[0]:
                    ends[side] = 0.0
                elif log_density(np.array([inside]))[0] > _UNDERFLOW:
                    ends[side] = float(inside)
    return constant(ends[0]), constant(ends[1])
