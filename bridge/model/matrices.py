"""Stata's matrix expressions: names, literals, I() and J(), transposes, sums and products."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.graph.nodes import Node, constant
from bridge.model.expressions import Matrix, Scope, atoms_in
from bridge.model.functions import OPERATORS
from bridge.syntax import scan
from bridge.syntax.expression import parse_expression
from bridge.syntax.options import whole_number
from bridge.syntax.references import parse_reference

_CELLS_IN_A_MATRIX = 10**6
_NAME = rf"[re]\({scan.HIDDEN}*\)|[^\W\d]\w*|\{{{scan.HIDDEN}*\}}"
Rows = list[list[Node]]


@dataclass(frozen=True)
class Algebra:
    named: Callable[[str], Rows | None]
    """Here a matrix beats a variable or scalar of the same name."""
    number: Callable[[str], Node]
    operators: Mapping[str, Callable[[Node, Node], Node]]

    def value(self, text: str) -> Rows:
        if len(parts := scan.split(text, r"\\")) > 1:
            return _stacked(list(map(self.value, parts)))
        if len(parts := scan.split(text, ",")) > 1:
            return _transposed(_stacked([_transposed(self.value(part)) for part in parts]))
        if scan.is_parenthesised(text):
            return self.value(text[1:-1].strip())
        if place := _last_operator(text, "-+") or _last_operator(text, "*/"):
            left, right = (self.value(part.strip()) for part in (text[:place], text[place + 1 :]))
            return self._combined(text[place], left, right)
        if text.startswith("-"):
            return [[-cell for cell in row] for row in self.value(text[1:].strip())]
        if text.endswith("'"):
            return _transposed(self.value(text[:-1].strip()))
        if call := re.fullmatch(rf"(I|J|diag) ?\(({scan.HIDDEN}*)\)", scan.outline(text)):
            return self._made(call[1], text[slice(*call.span(2))])
        if re.fullmatch(_NAME, scan.outline(text)) and (found := self.named(text)):
            return found
        return [[self.number(text)]]

    def _combined(self, symbol: str, left: Rows, right: Rows) -> Rows:
        apply = self.operators[symbol]
        if symbol in "*/" and _size(right) == 1:
            factor = right[0][0]
            is_exact = symbol == "*" and not factor.is_known
            return [
                [x if is_exact and x.equals(0) else apply(x, factor) for x in row] for row in left
            ]
        if symbol == "*" and _size(left) == 1:
            return self._combined(symbol, right, left)
        if symbol == "*" and len(left[0]) == len(right):
            limits.refuse_past(
                _CELLS_IN_A_MATRIX, _size(left) * len(right[0]), "terms in a product"
            )
            columns = _transposed(right)
            return [[reduce(operator.add, map(apply, row, x)) for x in columns] for row in left]
        if symbol in "+-" and (len(left), len(left[0])) == (len(right), len(right[0])):
            return [list(map(apply, *rows)) for rows in zip(left, right, strict=True)]
        raise BridgeError(f"The matrices on the two sides of {symbol} do not fit together.")

    def _made(self, function: str, inside: str) -> Rows:
        if function == "diag":
            return diagonal([cell for row in self.value(inside) for cell in row])
        if len(arguments := scan.split(inside, ",")) != (1 if function == "I" else 3):
            raise BridgeError("Write I(size) or J(rows, columns, value).")
        rows, columns = map(self._count, (arguments * 2)[:2])
        limits.refuse_past(_CELLS_IN_A_MATRIX, rows * columns, "numbers in a matrix")
        if function == "J":
            return [[self.number(arguments[2])] * columns] * rows
        return diagonal([constant(1)] * rows)

    def _count(self, text: str) -> int:
        node = self.number(text)
        shown = f"{node.value:.17g}" if node.is_known and not node.axis else text
        return whole_number(shown, "The size of a matrix", 1, _CELLS_IN_A_MATRIX)


def matrix_in(scope: Scope, text: str) -> Rows:
    """An argument of a likelihood, a prior or an option. A number is a matrix of one cell."""

    def named(name: str) -> Rows | None:
        if name.startswith("{"):
            return scope.matrix_parameter(parse_reference(name[1:-1].strip()))
        values = scope.variables.constants.matrix(name)
        return None if values is None else Matrix.of(values)

    def number(own: str) -> Node:
        tree = parse_expression(own)
        if own.isidentifier() and own[0] != "_" and scope.variables.scalar(own) is None:
            raise BridgeError(f"{own} is neither a matrix nor a scalar. Put parameters in braces.")
        if any(atoms_in(tree, scope.variables)):
            raise BridgeError(f"A matrix cannot hold a variable, as {text} does.")
        return scope.translate(tree)

    return Algebra(named, number, OPERATORS).value(text)


def known_matrix(scope: Scope, text: str) -> Floats:
    cells = matrix_in(scope, text)
    if not all(x.is_known and not x.axis and np.isfinite(x.value) for row in cells for x in row):
        raise BridgeError(f"{text} must be a matrix of numbers.")
    return np.array([[cell.value for cell in row] for row in cells])


def as_literal(matrix: Floats) -> str:
    return "(" + "\\".join(",".join(map(repr, row)) for row in matrix.tolist()) + ")"


def diagonal(cells: list[Node]) -> Rows:
    limits.refuse_past(_CELLS_IN_A_MATRIX, len(cells) ** 2, "numbers in a matrix")
    zero, span = constant(0), range(len(cells))
    return [[cells[i] if i == j else zero for j in span] for i in span]


def _last_operator(text: str, symbols: str) -> int | None:
    found = re.finditer(rf"(?<=[\w)\]}}'.])(?<![\d.][eE])\s*[{symbols}]", scan.outline(text))
    return max((match.end() - 1 for match in found), default=None)


def _size(cells: Rows) -> int:
    return len(cells) * len(cells[0])


def _transposed(cells: Rows) -> Rows:
    return [list(column) for column in zip(*cells, strict=True)]


def _stacked(parts: list[Rows]) -> Rows:
    if len({len(part[0]) for part in parts}) > 1:
        raise BridgeError("The parts of this matrix do not fit together.")
    return [row for part in parts for row in part]
