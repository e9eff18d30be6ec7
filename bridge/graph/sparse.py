"""Products with a matrix whose columns are mostly zero, as those of a factor's levels are.

Each row keeps only its few entries in those columns, so the work does not grow with the levels.
"""

import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node, columns_of

_COLUMNS_WORTH_AN_ENTRY, _MOST_ENTRIES, _FEWEST_CELLS = 8, 12, 10_000


class _Split(NamedTuple):
    dense: tuple[Node, Node] | None
    """The other columns, and their positions."""
    entries: list[tuple[Node, Node]]
    """Each row's first entry, its second and so on: their values, and their columns."""


_splits: weakref.WeakKeyDictionary[Node, _Split | None] = weakref.WeakKeyDictionary()


def _split(matrix: Node) -> _Split | None:
    columns, rows = columns_of(matrix), matrix.axis
    assert rows is not None
    if columns.size < _FEWEST_CELLS or len(columns) < _COLUMNS_WORTH_AN_ENTRY:
        return None
    counts = np.array(list(map(np.count_nonzero, columns)))
    is_sparse = counts * _COLUMNS_WORTH_AN_ENTRY <= rows.size
    filled = {j: np.flatnonzero(columns[j]) for j in np.flatnonzero(is_sparse).tolist()}
    if not filled:
        return None
    count = int(np.bincount(np.concatenate([*filled.values()])).max(initial=0))
    if not 0 < count <= min(len(filled) // _COLUMNS_WORTH_AN_ENTRY, _MOST_ENTRIES):
        return None
    values, places = np.zeros((count, rows.size)), np.zeros((count, rows.size), np.int64)
    used = np.zeros(rows.size, np.int64)
    for j, own in filled.items():
        values[used[own], own], places[used[own], own] = columns[j, own], j
        used[own] += 1
    pairs = zip(values, places, strict=True)
    entries = [(nodes.data(x, rows), nodes.index(own, rows)) for x, own in pairs]
    if not len(others := np.flatnonzero(~is_sparse)):
        return _Split(None, entries)
    axis = Axis("dense", len(others))
    dense = nodes.matrix((columns[j] for j in others), rows, axis)
    return _Split((dense, nodes.index(others, axis)), entries)


def _product(split: _Split, vector: Node) -> Node:
    terms = [values * structure.gather(vector, places) for values, places in split.entries]
    if split.dense:
        matrix, places = split.dense
        terms.append(structure.matvec(matrix, structure.gather(vector, places)))
    return sum(terms[1:], terms[0])


def with_sparse_products(outputs: Sequence[Node]) -> list[Node]:
    new: dict[Node, Node] = {}
    for node in nodes.ordered(outputs):
        if node.op == "matvec":
            matrix, vector = node.inputs
            if matrix not in _splits:
                _splits[matrix] = _split(matrix)
            if split := _splits[matrix]:
                new[node] = _product(split, nodes.substitute([vector], new)[0])
    return nodes.substitute(outputs, new) if new else list(outputs)
