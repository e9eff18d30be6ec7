"""Tell what is missing in the data from what goes missing where the arithmetic fails."""

import numpy as np

from bridge.arrays import Bools
from bridge.graph.nodes import Node, ordered
from bridge.model.supports import passes_missing_on


def certainly_missing(value: Node) -> Bools:
    """The rows in which a value is missing whatever the parameters are."""
    found: dict[Node, Bools] = {}
    for node in ordered([value], lambda node: node.op == "select" or passes_missing_on(node)):
        if node.is_known:
            missing = np.isnan(node.value)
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
