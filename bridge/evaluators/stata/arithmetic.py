"""Stata's arithmetic, literally: nothing is stabilised, and whatever overflows is missing.

Between steps an infinity stands for a missing value, and turns into one only where the next step
could hide it, as 1/x and normal(x) would. The usual log density so keeps the form that sums fast.
"""

import operator
from collections.abc import Callable

import numpy as np

from bridge.evaluators.logs import literal_log
from bridge.graph import ops
from bridge.graph.nodes import Node, ordered
from bridge.model import functions
from bridge.model.functions import Function

_POLYNOMIAL = ("add", "subtract", "multiply", "negate", "square", "abs", "floor", "select")
_LINEAR = ("element", "gather", "broadcast", "total")
_ALWAYS_NUMBERS = ("point", "matvec", "less", "less_equal", "equal", "both", "either", "is_missing")
_BOUNDED = ("ndtr", "expit", "sin", "cos", "atan", "finite")


def _reaches_only(node: Node, leaves: tuple[str, ...], known: Callable[[Node], bool]) -> bool:
    """Whether the node is a polynomial in some kinds of node."""
    inner = _POLYNOMIAL + _LINEAR
    return all(
        known(part) if part.is_known else part.op in (*inner, *leaves, "index")
        for part in ordered([node], lambda part: part.op in inner)
    )


def checked(node: Node) -> Node:
    """The value with any overflow made missing."""
    tame = _reaches_only(node, _ALWAYS_NUMBERS + _BOUNDED, lambda x: not np.isinf(x.value).any())
    return node if tame else ops.finite(node)


def _checking(build: Callable[..., Node]) -> Callable[..., Node]:
    return lambda *values: build(*map(checked, values))


OPERATORS = {symbol: _checking(build) for symbol, build in functions.OPERATORS.items()} | {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / checked(b),
}
_KEEP_INFINITIES = ("-", "abs", "sqrt", "lnnormalden")
FUNCTIONS = {
    name: function
    if name in _KEEP_INFINITIES
    else function._replace(build=_checking(function.build))
    for name, function in functions.FUNCTIONS.items()
} | {"ln": Function(literal_log), "log": Function(literal_log)}
