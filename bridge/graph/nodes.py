"""The expression graph: immutable nodes that are scalars or vectors along a named axis.

Equal expressions are one node, and work that depends only on data is done as the graph is built.
"""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bridge.arrays import Floats

TILE = 64
"""Kernels work through an axis in tiles of this many rows."""


@dataclass(frozen=True, eq=False)
class Axis:
    """A dimension, such as the rows of the data or the coefficients of an equation."""

    name: str
    size: int


@dataclass(frozen=True, eq=False)
class Op:
    """An elementwise function, with everything that the engine knows about it.

    `partials(*inputs, output)` gives one derivative per input; None stands for one that has no
    closed form. `vector` writes the op in a kernel. `log_parts` writes it as a + ln(b), with b
    within a factor of 2^15 of 1, so that a sum over a tile needs a single logarithm.
    """

    name: str
    arity: int
    value: Callable[..., Any]
    partials: Callable[..., Sequence[Operand | None]]
    vector: Callable[..., Any]
    cost: int = 1
    log_parts: Callable[..., Any] | None = None


OPS: dict[str, Op] = {}
_KNOWN_KINDS = ("constant", "data")
_interned: weakref.WeakValueDictionary[Hashable, Node] = weakref.WeakValueDictionary()
_serials, _interning = itertools.count(), threading.Lock()


class Node:
    """One value. `op` names an entry of OPS, a leaf, or one of the forms in `structure`."""

    __slots__ = ("__weakref__", "axis", "detail", "inputs", "op", "serial", "value")
    __array_ufunc__ = None

    def __init__(
        self,
        op: str,
        inputs: tuple[Node, ...],
        axis: Axis | None,
        detail: Any = None,
        value: NDArray[Any] | None = None,
    ) -> None:
        self.op, self.inputs, self.axis, self.detail = op, inputs, axis, detail
        self.value: NDArray[Any] = _NO_VALUE if value is None else value
        self.serial = next(_serials)

    @property
    def is_known(self) -> bool:
        """Whether the value is a constant or data, and so is held in `value`."""
        return self.op in _KNOWN_KINDS

    def equals(self, number: float) -> bool:
        return self.op == "constant" and bool(self.value == number)

    def __repr__(self) -> str:
        return f"<{self.op} {self.axis.name if self.axis else 'scalar'}>"

    def __add__(self, other: Operand) -> Node:
        return apply("add", self, other)

    def __radd__(self, other: Operand) -> Node:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Node:
        return apply("subtract", self, other)

    def __rsub__(self, other: Operand) -> Node:
        return apply("subtract", other, self)

    def __mul__(self, other: Operand) -> Node:
        return apply("multiply", self, other)

    def __rmul__(self, other: Operand) -> Node:
        return apply("multiply", other, self)

    def __truediv__(self, other: Operand) -> Node:
        return apply("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        return apply("divide", other, self)

    def __neg__(self) -> Node:
        return apply("negate", self)

    def __lt__(self, other: Operand) -> Node:
        return apply("less", self, other)

    def __le__(self, other: Operand) -> Node:
        return apply("less_equal", self, other)

    def __gt__(self, other: Operand) -> Node:
        return apply("less", other, self)

    def __ge__(self, other: Operand) -> Node:
        return apply("less_equal", other, self)

    def __and__(self, other: Operand) -> Node:
        return apply("both", self, other)

    def __or__(self, other: Operand) -> Node:
        return apply("either", self, other)


Operand = Node | float
_NO_VALUE: Floats = np.empty(0)


def _intern(key: Hashable, make: Callable[[], Node]) -> Node:
    if (node := _interned.get(key)) is None:
        made = make()
        with _interning:
            node = _interned.setdefault(key, made)
    return node


def compound(op: str, inputs: Sequence[Node], axis: Axis | None, detail: Hashable = None) -> Node:
    key = (op, axis, detail, *[node.serial for node in inputs])
    return _intern(key, lambda: Node(op, tuple(inputs), axis, detail))


def constant(number: float) -> Node:
    """A number written in the model, which a kernel holds as a literal."""
    number = float(number)
    return _intern(number.hex(), lambda: Node("constant", (), None, value=np.array(number)))


def is_logarithm(node: Node) -> bool:
    """Whether a kernel can sum it by a product."""
    return node.op in OPS and OPS[node.op].log_parts is not None


def as_node(operand: Operand) -> Node:
    return operand if isinstance(operand, Node) else constant(operand)


def data(values: ArrayLike, axis: Axis | None = None) -> Node:
    """A number or a column that a kernel receives as an argument."""
    return Node("data", (), axis, value=np.asarray(values, dtype=np.float64))


def index(positions: ArrayLike, axis: Axis) -> Node:
    """A column of positions along another axis, for gather and scatter_add."""
    return Node("index", (), axis, value=np.asarray(positions, dtype=np.int64))


def point(axis: Axis) -> Node:
    """The vector at which a graph is evaluated."""
    return Node("point", (), axis)


def matrix(columns: Iterable[ArrayLike], rows: Axis, across: Axis) -> Node:
    """Data with two axes, filled a column at a time so that only one copy is ever held.

    `value` is indexed [column, row] and is zero past the last row. Its extra cache line keeps the
    columns from competing for the same cache sets.
    """
    values = np.zeros((across.size, padded(rows.size) + 8))
    for stored, column in zip(values, columns, strict=True):
        stored[: rows.size] = column
    return Node("matrix", (), rows, across, values)


def columns_of(node: Node) -> Floats:
    """The columns of a matrix node, without their padding."""
    assert node.axis is not None
    return node.value[:, : node.axis.size]


def padded(size: int) -> int:
    return -(-size // TILE) * TILE


def apply(name: str, *operands: Operand) -> Node:
    """An elementwise op. Scalars are repeated along the axis that the other inputs share."""
    inputs = [as_node(operand) for operand in operands]
    axes = {node.axis for node in inputs} - {None}
    assert len(axes) <= 1, f"{name} mixes axes {axes}"
    axis = axes.pop() if axes else None
    if simpler := _simplified(name, inputs):
        return simpler
    if not all(node.is_known for node in inputs):
        return compound(name, inputs, axis)

    def fold() -> Node:
        with np.errstate(all="ignore"):
            value = OPS[name].value(*[node.value for node in inputs])
        literal = all(node.op == "constant" for node in inputs)
        return constant(value) if literal else data(value, axis)

    return _intern((name, *[node.serial for node in inputs]), fold)


def _simplified(name: str, inputs: list[Node]) -> Node | None:
    """Rewrites that are exact for every input, infinities and NaN included."""
    first, last = inputs[0], inputs[-1]
    if (name == "add" and first.equals(0)) or (name in ("multiply", "chain") and first.equals(1)):
        return last
    if name in ("add", "subtract") and last.equals(0):
        return first
    if name in ("multiply", "divide", "chain") and last.equals(1):
        return first
    if name == "multiply" and first is last:
        return apply("square", first)
    if name == "negate" and first.op == "negate":
        return first.inputs[0]
    if name == "select" and first.is_known:
        if first.value.all():
            return inputs[1]
        if not first.value.any():
            return last
    return None


def ordered(outputs: Iterable[Node], descend: Callable[[Node], bool] | None = None) -> list[Node]:
    """Every node that the outputs need, each after its inputs."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(node, False) for node in reversed(list(outputs))]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if descend is None or descend(node):
                stack.extend((child, False) for child in reversed(node.inputs))
    return order


def substitute(outputs: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """The outputs with some nodes exchanged for others along the same axis."""
    new = dict(replacements)
    for node in ordered(outputs, lambda node: node not in replacements):
        if node not in new:
            inputs = [new[child] for child in node.inputs]
            new[node] = compound(node.op, inputs, node.axis, node.detail) if inputs else node
    return [new[node] for node in outputs]


@dataclass(frozen=True)
class Graph:
    """A function from a point to some outputs."""

    point: Node
    outputs: tuple[Node, ...]

    @cached_property
    def order(self) -> list[Node]:
        return ordered(self.outputs)
