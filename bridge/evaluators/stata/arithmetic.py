"""Stata's arithmetic, literally: nothing is stabilised, and whatever overflows is missing.

Between steps an infinity stands for a missing value, and turns into one only where the next step
could hide it, as 1/x and normal(x) would. The usual log density so keeps the form that sums fast.
"""

import math
import operator
from collections.abc import Callable

import numpy as np

from bridge.arrays import Bools
from bridge.graph import ops
from bridge.graph.nodes import Node, ordered
from bridge.model import functions
from bridge.model.distributions import require
from bridge.model.functions import Function
from bridge.model.supports import passes_missing_on

_LOG_SMALLEST, _LOG_LARGEST = math.log(2) * -1075, math.log(ops.LARGEST)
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


def certainly_missing(value: Node) -> Bools:
    """The rows in which a value is missing whatever the parameters are."""
    found: dict[Node, Bools] = {}
    for node in ordered([value], lambda node: node.op == "select" or passes_missing_on(node)):
        if node.is_known:
            missing = ~np.isfinite(node.value)
        elif node.op == "select":
            test, yes, no = node.inputs
            known = np.where(test.value != 0, found[yes], found[no]) if test.is_known else None
            missing = found[yes] & found[no] if known is None else known
        elif passes_missing_on(node) and node.op != "total":
            missing = np.any(np.broadcast_arrays(*(found[child] for child in node.inputs)), axis=0)
        else:
            missing = np.array(False)
        found[node] = np.asarray(missing)
    return found[value]


def _ln(x: Node) -> Node:
    """The same value as the log of x, in forms that kernels compute faster."""
    if x.op == "ndtr":
        return ops.log_of_ndtr(x.inputs[0])
    if x.op == "subtract" and x.inputs[0].equals(1) and x.inputs[1].op == "ndtr":
        return ops.log_of_rest(x.inputs[1].inputs[0])
    if split := _branch_on_data(x):
        return ops.select(split[0], _ln(split[1]), _ln(split[2]))
    if x.op == "finite":
        return _ln(x.inputs[0])
    if x.op == "exp":
        return x.inputs[0] + require(_has_exponential(x.inputs[0]))
    if x.op == "select" and x.inputs[1].op == "constant" and np.isnan(x.inputs[1].value):
        # A density is wrapped in a test of its arguments, which its log then need not repeat.
        test, _, density = x.inputs
        inside = set(ordered([density], passes_missing_on))
        tested = ordered([test], lambda node: node.op == "either")
        covered = all(
            node.op == "either"
            or (node.is_known and not node.value.any())
            or (node.op == "is_missing" and node.inputs[0] in inside)
            for node in tested
        )
        return _ln(density) if covered else ops.select(test, math.nan, _ln(density))
    return ops.log(x)


def _has_exponential(power: Node) -> Node:
    """Whether exp(power) neither rounds to zero nor overflows."""
    ops_down, node = [], power
    while len(ops_down) < 4 and node.inputs:
        ops_down.append(node)
        node = node.inputs[-1]
    if [step.op for step in ops_down] == ["subtract", "multiply", "square", "multiply"]:
        # The shape of a normal density, whose rows need only be compared with one number.
        height, half, residual, scale = *(ops_down[i].inputs[0] for i in (0, 1, 3)), node
        if half.equals(0.5) and not (height.axis or scale.axis):
            reach = ops.sqrt(2 * (height - _LOG_SMALLEST)) / ops.absolute(scale)
            return ops.absolute(residual) < ops.select(height < _LOG_LARGEST, reach, 0.0)
    return (power > _LOG_SMALLEST) & (power < _LOG_LARGEST)


def _branch_on_data(x: Node) -> tuple[Node, ...] | None:
    """The test and the two values of a variable that was filled with `if`, or of 1 minus that."""
    if x.op == "select" and x.inputs[0].is_known:
        return x.inputs
    if x.op == "subtract" and x.inputs[0].equals(1) and (split := _branch_on_data(x.inputs[1])):
        return split[0], 1 - split[1], 1 - split[2]
    return None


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
} | {"ln": Function(_ln), "log": Function(_ln)}
