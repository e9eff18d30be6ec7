"""Give a formula its host's values at the edges, such as a standard deviation of zero.

A parameter is exactly zero or infinite with probability zero, and so is most of what is computed
from it. Only data and steps such as pmax() can put a value on an edge. Elsewhere the tests here
fold away, and the formula keeps the form that sums fast.
"""

import math
import operator
from functools import reduce
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bridge.graph import ops
from bridge.graph.nodes import OPS, Node, Operand, as_node, columns_of, constant, ordered
from bridge.graph.ops import absolute, equal, floor, select

_NEVER = constant(0)
_STEPS = ("less", "less_equal", "equal", "both", "either", "is_missing", "floor")
_POSITIVE = ("exp", "expit", "softplus", "ndtr")
_KEEP_EDGES = ("negate", "square", "abs", "sqrt")


class _Atoms(NamedTuple):
    """What a value may equal with a probability above zero."""

    number: bool = False
    zero: bool = False
    infinity: bool = False


_atoms: WeakKeyDictionary[Node, _Atoms] = WeakKeyDictionary()


def _atoms_of(value: Node) -> _Atoms:
    for node in ordered([value], lambda node: node not in _atoms):
        if node not in _atoms:
            _atoms[node] = _find_atoms(node, [_atoms[child] for child in node.inputs])
    return _atoms[value]


def _find_atoms(node: Node, inputs: list[_Atoms]) -> _Atoms:
    if node.is_known:
        return _Atoms(True, not node.value.all(), bool(np.isinf(node.value).any()))
    if node.op == "matrix":
        has_empty_row = not columns_of(node).any(axis=0).all()
        return _Atoms(has_empty_row, has_empty_row)
    inputs = inputs[1:] if node.op == "select" else inputs
    number, zero, infinity = (any(atoms[j] for atoms in inputs) for j in range(3))
    if node.op not in OPS or node.op in ("select", *_KEEP_EDGES):
        return _Atoms(number, zero, infinity)
    is_number = all(atoms.number for atoms in inputs)
    if node.op in _STEPS:
        return _Atoms(True, True, infinity)
    if node.op in _POSITIVE:
        return _Atoms(number, infinity, infinity)
    if node.op in ("add", "subtract"):
        is_number |= node.inputs[0] is node.inputs[1]
        return _Atoms(is_number or infinity, is_number, infinity)
    if node.op in ("multiply", "chain"):
        return _Atoms(is_number or zero or infinity, zero, infinity)
    is_edge = is_number or zero or infinity
    return _Atoms(is_edge, is_edge, is_edge)


def is_zero(x: Node) -> Node:
    return equal(x, 0.0) if _atoms_of(x).zero else _NEVER


def is_infinite(x: Node) -> Node:
    return equal(absolute(x), math.inf) if _atoms_of(x).infinity else _NEVER


def is_at(x: Node, number: Operand) -> Node:
    other = as_node(number)
    return equal(x, other) if _atoms_of(x).number and _atoms_of(other).number else _NEVER


def is_whole(x: Node) -> Node:
    return equal(floor(x), x) if _atoms_of(x).number else _NEVER


def _is_never(test: Node) -> bool:
    return test.is_known and not test.value.any()


def all_of(*tests: Node) -> Node:
    return _NEVER if any(map(_is_never, tests)) else reduce(operator.and_, tests)


def any_of(*tests: Node) -> Node:
    possible = [test for test in tests if not _is_never(test)]
    return reduce(operator.or_, possible) if possible else _NEVER


def patch(value: Node, *cases: tuple[Node, Operand]) -> Node:
    """Return the value of the first case whose test holds, and otherwise the formula's."""
    for test, instead in reversed(cases):
        value = select(test, instead, value)
    return value


def power(base: Node, exponent: Node) -> Node:
    """In R and NumPy a base of 1 or an exponent of 0 gives 1, even beside a missing value."""
    value = ops.power(base, exponent)
    is_missing = any_of(*(ops.is_missing(x) for x in (base, exponent) if x.is_known))
    return patch(value, (all_of(is_missing, any_of(is_at(base, 1), is_zero(exponent))), 1.0))


def log_beta(a: Node, b: Node) -> Node:
    return patch(
        ops.log_beta(a, b),
        (any_of(is_zero(a), is_zero(b)), math.inf),
        (all_of(any_of(is_infinite(a), is_infinite(b)), a > 0, b > 0), -math.inf),
    )
