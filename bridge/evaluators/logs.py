"""The log of a probability or density as written, rounding and all, in forms that sum fast."""

import math

import numpy as np

from bridge.graph import ops
from bridge.graph.nodes import Node, ordered
from bridge.model.domains import require
from bridge.model.supports import passes_missing_on

_LOG_SMALLEST, _LOG_LARGEST = math.log(2) * -1075, math.log(ops.LARGEST)


def literal_log(x: Node) -> Node:
    """The same value as the log of x, in forms that kernels compute faster."""
    if x.op == "ndtr":
        return ops.log_of_ndtr(x.inputs[0])
    if x.op == "subtract" and x.inputs[0].equals(1) and x.inputs[1].op == "ndtr":
        return ops.log_of_rest(x.inputs[1].inputs[0])
    if split := _branch_on_data(x):
        return ops.select(split[0], literal_log(split[1]), literal_log(split[2]))
    if x.op == "finite":
        return literal_log(x.inputs[0])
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
        return literal_log(density) if covered else ops.select(test, math.nan, literal_log(density))
    return ops.log(x)


def _has_exponential(power: Node) -> Node:
    """Whether exp(power) neither rounds to zero nor overflows."""
    steps, node = list[Node](), power
    while len(steps) < 4 and node.inputs:
        steps.append(node)
        node = node.inputs[-1]
    if [step.op for step in steps] == ["subtract", "multiply", "square", "multiply"]:
        # The shape of a normal density, whose rows need only be compared with one number.
        height, half, residual, scale = *(steps[i].inputs[0] for i in (0, 1, 3)), node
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
