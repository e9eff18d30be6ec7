"""The NumPy evaluator: it needs no compiling, and is the oracle for the kernels."""

from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import OPS, Graph, Node, columns_of

_CELLS_AT_ONCE, _MOST_CELLS_COPIED = 1 << 16, 1 << 24
_PICKING = ("element", "gather")


def by_columns(points: Floats) -> Floats:
    """For many graphs that each pick a few of the columns."""
    return np.asfortranarray(points) if points.size <= _MOST_CELLS_COPIED else points


def evaluate(graph: Graph, points: Floats) -> list[Floats]:
    """Each output at points[point, element], shaped [point] or [point, position on its axis]."""
    order = graph.order
    readers = [node for node in order if graph.point in node.inputs]
    is_picked = graph.point not in graph.outputs and all(x.op in _PICKING for x in readers)
    held = [node for node in order if not (is_picked and node is graph.point)]
    widest = max((node.axis.size for node in held if node.axis), default=1)
    last_use = {child: node for node in order for child in node.inputs}
    for output in graph.outputs:
        last_use.pop(output, None)
    step = max(1, _CELLS_AT_ONCE // widest)
    results: list[Floats] = [
        np.empty((len(points), x.axis.size), order="F" if step > x.axis.size else "C")
        if x.axis
        else np.empty(len(points))
        for x in graph.outputs
    ]
    with np.errstate(all="ignore"):
        for start in range(0, len(points), step):
            batch = points[start : start + step].T
            batch = batch if is_picked else np.ascontiguousarray(batch)
            values: dict[Node, Any] = {}
            for node in order:
                values[node] = _value(node, [values[child] for child in node.inputs], batch)
                for child in set(node.inputs):
                    if last_use.get(child) is node:
                        del values[child]
            for result, node in zip(results, graph.outputs, strict=True):
                result[start : start + step] = np.transpose(values[node])
    return results


def _value(node: Node, inputs: list[Any], batch: Floats) -> Any:
    """Scalars are shaped [point] and vectors [position, point]; either may be one point wide."""
    if node.op in OPS:
        return OPS[node.op].value(*inputs)
    size = node.axis.size if node.axis else 0
    match node.op:
        case "point":
            return batch
        case "constant" | "data":
            return node.value[:, None] if node.axis else node.value
        case "index":
            return node.value
        case "matrix":
            return columns_of(node)
        case "broadcast":
            return np.broadcast_to(inputs[0], (size, batch.shape[1]))
        case "total":
            return inputs[0].sum(axis=0)
        case "element":
            return np.ascontiguousarray(inputs[0][node.detail])
        case "gather":
            return np.ascontiguousarray(inputs[0][inputs[1]])
        case "matvec":
            return inputs[0].T @ inputs[1]
        case "rmatvec":
            return inputs[0] @ inputs[1]
    vector = np.zeros((size, batch.shape[1]))
    if node.op == "assemble":
        for position, scalar in zip(node.detail, inputs, strict=True):
            vector[position] = scalar
    elif np.bincount(inputs[1]).max(initial=0) <= 1:
        vector[inputs[1]] = inputs[0]
    else:
        np.add.at(vector, inputs[1], inputs[0])
    return vector


def operation_count(graph: Graph) -> int:
    """Roughly how many multiplications one point costs. It never depends on the clock."""
    count = 0
    for node in graph.order:
        if node.op in OPS:
            count += OPS[node.op].cost * (node.axis.size if node.axis else 1)
        elif node.op in ("matvec", "rmatvec"):
            count += columns_of(node.inputs[0]).size
    return count
