"""Forms that move values between axes. They are linear, and each is the adjoint of another."""

from collections.abc import Mapping, Sequence

import numpy as np

from bridge.graph.nodes import Axis, Node, Operand, as_node, compound, data, index

RUNS, MODEST = "runs", 1000.0


def broadcast(value: Operand, axis: Axis) -> Node:
    """Repeat a scalar along an axis."""
    node = as_node(value)
    if node.axis is axis:
        return node
    if node.is_known:
        return data(np.full(axis.size, node.value), axis)
    return compound("broadcast", [node], axis)


def total(value: Node, axis: Axis, *, absolute: bool = False) -> Node:
    """Sum along an axis. `absolute` allows an error of 1e-16 a row, however small the terms."""
    if value.axis is None:
        return value * axis.size
    if value.is_known:
        return data(value.value.sum())
    return compound("total", [value], None, absolute)


def total_by_runs(factor: Node, logarithm: Node) -> Node:
    """The sum of their product, where the factor is mostly what it was in the row before.

    The logarithm is an op with `log_parts`, and may be off by 1e-16 a row where the factor is at
    most `MODEST`.
    """
    product = compound("multiply", [factor, logarithm], logarithm.axis)
    return compound("total", [product], None, RUNS)


def element(vector: Node, position: int) -> Node:
    if vector.is_known:
        return data(vector.value[position])
    return compound("element", [vector], None, position)


def assemble(scalars: Mapping[int, Operand], axis: Axis) -> Node:
    """A vector with the given scalars at their positions, and zero elsewhere."""
    return compound("assemble", [as_node(s) for s in scalars.values()], axis, tuple(scalars))


def gather(vector: Node, positions: Node) -> Node:
    """vector[positions], along the axis of the positions."""
    if vector.is_known:
        return data(vector.value[positions.value], positions.axis)
    return compound("gather", [vector, positions], positions.axis)


def take(vector: Node, positions: Sequence[int], name: str) -> Node:
    """Some elements of a vector, along a new axis."""
    return gather(vector, index(positions, Axis(name, len(positions))))


def scatter_add(values: Node, positions: Node, axis: Axis) -> Node:
    """The sum of the values that fall on each position of the axis."""
    assert positions.axis is not None
    return compound("scatter_add", [broadcast(values, positions.axis), positions], axis)


def matvec(matrix: Node, vector: Node) -> Node:
    """X b, along the rows of X."""
    return compound("matvec", [matrix, broadcast(vector, matrix.detail)], matrix.axis)


def rmatvec(matrix: Node, values: Node) -> Node:
    """X' r, along the columns of X."""
    assert matrix.axis is not None
    return compound("rmatvec", [matrix, broadcast(values, matrix.axis)], matrix.detail)
