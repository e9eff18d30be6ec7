"""Reverse-mode differentiation, from a graph to a graph."""

import operator
from collections import defaultdict
from functools import reduce

from bridge.graph import ops, structure
from bridge.graph.nodes import OPS, Node, as_node, constant, ordered


class NoDerivativeError(Exception):
    """The graph applies an op to a parameter in which it has no derivative."""


def gradient(output: Node, point: Node) -> Node:
    """The derivative of a scalar with respect to each element of the point."""
    assert point.axis is not None
    order = ordered([output])
    varying = {point}
    for node in order:
        if any(child in varying for child in node.inputs):
            varying.add(node)

    # A scalar adjoint of a vector stands for that scalar repeated.
    adjoints: defaultdict[Node, list[Node]] = defaultdict(list, {output: [constant(1)]})
    by_element: defaultdict[Node, dict[int, Node]] = defaultdict(dict)
    in_branch: set[Node] = set()
    for node in reversed(order):
        if node in by_element and node.axis:
            adjoints[node].append(structure.assemble(by_element[node], node.axis))
        if node not in varying or not adjoints[node]:
            continue
        adjoint = reduce(operator.add, adjoints[node])
        if node is point:
            return structure.broadcast(adjoint, point.axis)
        if node in in_branch or node.op in ("select", "chain"):
            in_branch.update(node.inputs)
        if node.op == "element":
            by_element[node.inputs[0]][node.detail] = adjoint
        elif node.op in OPS:
            for child, share in _elementwise(node, adjoint, varying, node in in_branch):
                adjoints[child].append(share)
        else:
            for child, share in _structural(node, adjoint):
                adjoints[child].append(share)
    return structure.broadcast(0.0, point.axis)


def _elementwise(
    node: Node, adjoint: Node, varying: set[Node], in_branch: bool
) -> list[tuple[Node, Node]]:
    # In a branch that was not taken the adjoint is zero, and must stay so if a partial is NaN.
    multiply = ops.chain if in_branch else operator.mul
    shares = []
    for child, partial in zip(node.inputs, OPS[node.op].partials(*node.inputs, node), strict=True):
        if child not in varying:
            continue
        if partial is None:
            raise NoDerivativeError(node.op)
        slope = as_node(partial)
        if slope.equals(0):
            continue
        if node.op == "select":
            share = ops.select(slope, adjoint, 0.0)
        else:
            share = -adjoint if slope.equals(-1) else multiply(adjoint, slope)
        if node.axis and not child.axis:
            share = structure.total(share, node.axis)
        shares.append((child, share))
    return shares


def _structural(node: Node, adjoint: Node) -> list[tuple[Node, Node]]:
    first = node.inputs[0]
    if node.axis is None:
        return [(first, adjoint)]
    spread = structure.broadcast(adjoint, node.axis)
    match node.op:
        case "broadcast":
            return [(first, structure.total(adjoint, node.axis))]
        case "assemble":
            places = zip(node.inputs, node.detail, strict=True)
            return [(scalar, structure.element(spread, place)) for scalar, place in places]
        case "gather":
            assert first.axis is not None
            return [(first, structure.scatter_add(spread, node.inputs[1], first.axis))]
        case "scatter_add":
            return [(first, structure.gather(spread, node.inputs[1]))]
        case "matvec":
            return [(node.inputs[1], structure.rmatvec(first, spread))]
        case "rmatvec":
            return [(node.inputs[1], structure.matvec(first, spread))]
    raise NoDerivativeError(node.op)
