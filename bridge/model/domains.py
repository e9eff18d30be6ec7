"""The arguments of densities, the values that they may take, and terms that enforce those."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from bridge.graph.nodes import Node, constant
from bridge.graph.ops import absolute, equal, floor, select, square

_LEAST_LOG_CHANCE = -1e9


class Domain(NamedTuple):
    description: str
    holds: Callable[[Node], Node]


def split_variance(variance: Node) -> tuple[Node, Node]:
    """v and w, where it is one number v over positive data w. Sums then need v only once."""
    if variance.op == "divide" and variance.axis and not variance.inputs[0].axis:
        precision = variance.inputs[1]
        if precision.is_known and (precision.value > 0).all():
            return variance.inputs[0], precision
    return variance, constant(1)


REAL = Domain("a number", lambda x: absolute(x) < math.inf if x.is_known else constant(1))
POSITIVE = Domain("positive", lambda x: split_variance(x)[0] > 0)
NOT_NEGATIVE = Domain("zero or positive", lambda x: x >= 0)
PROBABILITY = Domain("between 0 and 1", lambda x: (x >= 0) & (x <= 1))
COUNT = Domain("a whole number from 0 up", lambda x: (x >= 0) & equal(floor(x), x))


class Argument(NamedTuple):
    name: str
    domain: Domain = REAL
    typical: Callable[[float, float], float] | None = None
    """Its value for an outcome of some variance and mean."""
    order: int = 0
    """Of a covariance matrix, which it then is."""
    size: Callable[[float], float] | None = None
    """How large it may be, if it has the units of an outcome with some mean."""


ALTERNATIVES: Mapping[str, tuple[str, Callable[[Node], Node]]] = {
    "sd": ("var", square),
    "rate": ("scale", lambda rate: 1 / rate),
}
"""Keywords that give an argument on another scale, as R does: name -> (argument, conversion)."""


def require(condition: Node) -> Node:
    """A term that is 0 where the condition holds, and makes the density missing elsewhere."""
    return select(condition, 0.0, math.nan)


def given_that(log_density: Node, log_chance: Node) -> Node:
    """A conditional density. Where the condition is all but impossible, the difference of the two
    logs would be only rounding, which can look like an excellent fit.
    """
    return log_density - log_chance + require(log_chance > _LEAST_LOG_CHANCE)


def requirements(expected: Sequence[Argument], given: Sequence[Node]) -> Node:
    pairs = zip(expected, given, strict=True)
    return sum((require(argument.domain.holds(node)) for argument, node in pairs), constant(0))
