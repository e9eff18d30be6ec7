"""Vectors of graph nodes, for translating the array languages R and NumPy.

A long vector is one node, along the axis of its length. A short one is a tuple of cells, which
keeps each parameter in sight. Where a loop runs all its turns at once, a cell has a lane for each.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np
from numpy.typing import ArrayLike

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError
from bridge.graph import nodes, ops, structure, sums
from bridge.graph.nodes import Axis, Node, constant, data

_SHORT = 16
_MOST_CELLS_WITH_LANES = 500


@lru_cache(maxsize=4096)
def axis_of(size: int) -> Axis:
    return Axis("elements", size)


@dataclass(frozen=True, eq=False)
class Vector:
    size: int
    whole: Node | None = None
    """Along `axis_of(size)`, or a scalar that stands for every element."""
    parts: tuple[Node, ...] | None = None

    @classmethod
    def of_numbers(cls, numbers: ArrayLike) -> Vector:
        values = np.asarray(numbers, float).ravel()
        if len(values) == 1:
            return cls.of_cells([constant(values[0])])
        return cls(len(values), data(values, axis_of(len(values))))

    @classmethod
    def of_cells(cls, cells: Sequence[Node]) -> Vector:
        return cls(len(cells), None, tuple(cells))

    @classmethod
    def of_node(cls, node: Node) -> Vector:
        """Such as a linear predictor, whose axis is that of the estimation sample."""
        if node.axis is None:
            return cls.of_cells([node])
        size = node.axis.size
        return cls(size, sums.restrict(node, node.axis, np.arange(size), axis_of(size)))

    @classmethod
    def filled(cls, node: Node, size: int) -> Vector:
        """As `of_node`, but a scalar stands for every one of `size` elements."""
        return cls.of_node(node) if node.axis else cls(size, node)

    @cached_property
    def has_lanes(self) -> bool:
        return any(cell.axis for cell in self.parts or ())

    @cached_property
    def is_known(self) -> bool:
        if self.whole:
            return self.whole.is_known
        return not self.has_lanes and all(cell.is_known for cell in self.cells)

    @cached_property
    def numbers(self) -> Floats:
        if not self.is_known:
            raise BridgeError("a value that is needed as a plain number depends on the parameters")
        if self.whole:
            return np.broadcast_to(self.whole.value, self.size)
        return np.array([cell.value for cell in self.cells], float)

    @cached_property
    def cells(self) -> tuple[Node, ...]:
        if self.parts is not None:
            return self.parts
        limits.refuse_past(limits.TRANSLATED_STATEMENTS, self.size, "elements taken one by one")
        return tuple(self.cell(place) for place in range(self.size))

    def cell(self, place: int) -> Node:
        if self.whole is None:
            return self.cells[place]
        if self.whole.is_known:
            return constant(self.numbers[place])
        if self.whole.op == "gather":
            return structure.element(self.whole.inputs[0], int(self.whole.inputs[1].value[place]))
        return structure.element(self.whole, place) if self.whole.axis else self.whole

    @cached_property
    def node(self) -> Node:
        return self.whole or self.along(axis_of(self.size))

    def along(self, axis: Axis, places: Ints | None = None) -> Node:
        """Some of the elements, or all, as one node on another axis."""
        places = np.arange(self.size) if places is None else places
        if self.has_lanes:
            raise BridgeError("a vector that differs from turn to turn is used whole")
        if self.is_known:
            return data(self.numbers[places], axis)
        if self.whole is None:
            sources = {cell.inputs[0] if cell.op == "element" else None for cell in self.cells}
            if len(sources) == 1 and (source := sources.pop()):
                chosen = np.array([cell.detail for cell in self.cells])[places]
                return structure.gather(source, nodes.index(chosen, axis))
            whole = structure.assemble(dict(enumerate(self.cells)), Axis("cells", self.size))
            return structure.gather(whole, nodes.index(places, axis))
        if self.whole.axis is None:
            return self.whole
        # Work on the chosen rows alone, unless that would repeat some of it.
        if self.whole.op == "gather" or len(places) <= self.size:
            return sums.restrict(self.whole, self.whole.axis, places, axis)
        return structure.gather(self.whole, nodes.index(places, axis))

    def take(self, places: Ints) -> Vector:
        if len(places) == 1 or (self.whole is None and (self.has_lanes or len(places) <= _SHORT)):
            return Vector.of_cells([self.cell(place) for place in places.tolist()])
        if not len(places):
            return Vector.of_numbers([])
        return Vector(len(places), self.along(axis_of(len(places)), places))

    def put(self, places: Ints, new: Vector) -> Vector:
        """With `new` recycled over the places, of which a repeated one takes its last value."""
        source = np.full(self.size, -1)
        source[places] = np.arange(len(places)) % max(new.size, 1)
        if self.is_known and new.is_known:
            return Vector.of_numbers(np.where(source < 0, self.numbers, new.numbers[source]))
        if len(places) == 1 or self.size <= _SHORT or self.has_lanes or new.has_lanes:
            cells = list(self.cells)
            for place in places.tolist():
                cells[place] = new.cell(source[place])
            return Vector.of_cells(cells)
        axis, spread = axis_of(self.size), np.maximum(source, 0)
        value = new.cell(0) if new.size == 1 else new.along(axis, spread)
        return Vector(self.size, ops.select(data(source >= 0, axis), value, self.node))

    def total(self) -> Node:
        note_summed(self)
        if self.whole is None or not self.size:
            return reduce(operator.add, self.cells, constant(0))
        if self.is_known:
            return constant(float(self.numbers.sum()))
        return sums.sum_rows(self.whole, axis_of(self.size))

    def fold(self, combine: Callable[[Node, Node], Node]) -> Node:
        """In pairs, which keeps the graph shallow."""
        vector = self
        while vector.size > 1:
            half = vector.size // 2
            pairs = elementwise(combine, *(vector.take(np.arange(half) + k) for k in (0, half)))
            vector = joined([pairs, vector.take(np.arange(2 * half, vector.size))])
        return vector.cell(0)


_summed: ContextVar[list[Vector] | None] = ContextVar("summed", default=None)


def note_summed(vector: Vector) -> None:
    if (found := _summed.get()) is not None and vector.size > 1 and not vector.has_lanes:
        found.append(vector)


@contextmanager
def recording_sums() -> Iterator[list[Vector]]:
    """Gives each vector that is summed meanwhile."""
    token = _summed.set(found := list[Vector]())
    try:
        yield found
    finally:
        _summed.reset(token)


def elementwise(function: Callable[..., Node], *vectors: Vector) -> Vector:
    """Shorter vectors are recycled."""
    size = max(vector.size for vector in vectors)
    if not all(vector.size for vector in vectors):
        return Vector.of_numbers([])
    lanes = any(vector.has_lanes for vector in vectors)
    if lanes:
        limits.refuse_past(_MOST_CELLS_WITH_LANES, size, "elements in each turn of a loop")
    apart = all(vector.parts or vector.is_known for vector in vectors)
    if (
        lanes
        or size == 1
        or (size <= _SHORT and apart and any(v.size > 1 and v.parts for v in vectors))
    ):
        rows = ([vector.cell(place % vector.size) for vector in vectors] for place in range(size))
        return Vector.of_cells([function(*row) for row in rows])

    def operand(vector: Vector) -> Node:
        if vector.size in (1, size):
            return vector.cell(0) if vector.size == 1 else vector.node
        return vector.along(axis_of(size), np.arange(size) % vector.size)

    return Vector(size, function(*map(operand, vectors)))


def joined(vectors: Sequence[Vector]) -> Vector:
    vectors = [vector for vector in vectors if vector.size]
    size = sum(vector.size for vector in vectors)
    if len(vectors) == 1:
        return vectors[0]
    if all(vector.is_known for vector in vectors):
        return Vector.of_numbers(np.concatenate([[], *(vector.numbers for vector in vectors)]))
    if size <= _SHORT or all(v.parts for v in vectors) or any(v.has_lanes for v in vectors):
        return Vector.of_cells([cell for vector in vectors for cell in vector.cells])
    whole, start = Vector.of_numbers(np.zeros(size)), 0
    for vector in vectors:
        whole, start = whole.put(np.arange(vector.size) + start, vector), start + vector.size
    return whole


def product(matrix: Floats, vector: Vector) -> Vector:
    """Data times a vector."""
    rows, columns = matrix.shape
    if vector.is_known:
        return Vector.of_numbers(matrix @ vector.numbers)
    if rows == 1 or vector.has_lanes:
        terms = (elementwise(operator.mul, Vector.of_numbers(row), vector) for row in matrix)
        return Vector.of_cells([term.total() for term in terms])
    across = Axis("columns", columns)
    stored = nodes.matrix(matrix.T, axis_of(rows), across)
    return Vector(rows, structure.matvec(stored, vector.along(across)))


def larger(a: Node, b: Node) -> Node:
    """Missing if either is, as in R and NumPy."""
    return ops.select((a > b) | ops.is_missing(a), a, b)


def smaller(a: Node, b: Node) -> Node:
    return ops.select((a < b) | ops.is_missing(a), a, b)
