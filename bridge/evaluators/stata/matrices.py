"""The right-hand side of `matrix name = ...`."""

import operator
import re
from functools import reduce

from bridge import limits
from bridge.errors import BridgeError, Code
from bridge.evaluators.stata import arithmetic
from bridge.evaluators.stata.interpreter import Interpreter
from bridge.graph.nodes import Node, constant
from bridge.model.expressions import Matrix
from bridge.syntax import scan
from bridge.syntax.options import whole_number

_CELLS_IN_A_MATRIX = 10**6
_NAME = r"[re]\(\w+\)|[^\W\d]\w*"
Rows = list[list[Node]]


def matrix_value(stata: Interpreter, text: str) -> Matrix:
    rows = _value(stata, text)
    return rows if isinstance(rows, Matrix) else Matrix(rows)


def _named(stata: Interpreter, name: str) -> Matrix | None:
    """Here a matrix beats a variable or scalar of the same name."""
    try:
        return stata.matrix(name)
    except BridgeError as error:
        if error.code != Code.NOT_FOUND or (name.endswith(")") and not stata.is_returned(name)):
            raise
        return None


def _last_operator(text: str, symbols: str) -> int | None:
    found = re.finditer(rf"(?<=[\w)\]'.])(?<![\d.][eE])\s*[{symbols}]", scan.outline(text))
    return max((match.end() - 1 for match in found), default=None)


def _value(stata: Interpreter, text: str) -> Rows:
    if len(parts := scan.split(text, r"\\")) > 1:
        return _stacked([_value(stata, part) for part in parts])
    if len(parts := scan.split(text, ",")) > 1:
        return _transposed(_stacked([_transposed(_value(stata, part)) for part in parts]))
    if scan.is_parenthesised(text):
        return _value(stata, text[1:-1].strip())
    if place := _last_operator(text, "-+") or _last_operator(text, "*/"):
        left, right = (_value(stata, part.strip()) for part in (text[:place], text[place + 1 :]))
        return _combined(text[place], left, right)
    if text.startswith("-"):
        return [[-cell for cell in row] for row in _value(stata, text[1:].strip())]
    if text.endswith("'"):
        return _transposed(_value(stata, text[:-1].strip()))
    if re.fullmatch(rf"[IJ]\({scan.HIDDEN}*\)", scan.outline(text)):
        return _filled(stata, text[0], scan.split(text[2:-1], ","))
    if re.fullmatch(_NAME, text) and (found := _named(stata, text)):
        return found
    bare = re.sub(r"\b(?:el|rowsof|colsof|colnumb)\(\s*\w+", "(", text)
    for name in re.findall(r"(?<![\w.])([^\W\d]\w*)\b(?!\s*[(\[])", bare):
        if name in stata.memory.matrices:
            raise BridgeError(f"{text}: this use of the matrix {name} is not supported.")
    return [[arithmetic.checked(stata.number(text))]]


def _combined(symbol: str, left: Rows, right: Rows) -> Rows:
    apply = arithmetic.OPERATORS[symbol]
    if symbol in "*/" and _size(right) == 1:
        return [[arithmetic.checked(apply(cell, right[0][0])) for cell in row] for row in left]
    if symbol == "*" and _size(left) == 1:
        return [[left[0][0] * cell for cell in row] for row in right]
    if symbol == "*" and len(left[0]) == len(right):
        limits.refuse_past(_CELLS_IN_A_MATRIX, _size(left) * len(right[0]), "terms in a product")
        columns = _transposed(right)
        return [[reduce(operator.add, map(apply, row, other)) for other in columns] for row in left]
    if symbol in "+-" and (len(left), len(left[0])) == (len(right), len(right[0])):
        return [list(map(apply, *rows)) for rows in zip(left, right, strict=True)]
    raise BridgeError(f"The matrices on the two sides of {symbol} do not fit together.")


def _filled(stata: Interpreter, function: str, arguments: list[str]) -> Rows:
    if len(arguments) != (1 if function == "I" else 3):
        raise BridgeError("Write I(size) or J(rows, columns, value).")
    rows, columns = (
        whole_number(stata.as_macro(stata.number(size)), f"{function}()", 1, _CELLS_IN_A_MATRIX)
        for size in (arguments * 2)[:2]
    )
    limits.refuse_past(_CELLS_IN_A_MATRIX, rows * columns, "numbers in a matrix")
    if function == "J":
        return [[stata.number(arguments[2])] * columns] * rows
    return [[constant(i == j) for j in range(rows)] for i in range(rows)]


def _size(cells: Rows) -> int:
    return len(cells) * len(cells[0])


def _transposed(cells: Rows) -> Rows:
    return [list(column) for column in zip(*cells, strict=True)]


def _stacked(parts: list[Rows]) -> Rows:
    if len({len(part[0]) for part in parts}) > 1:
        raise BridgeError("The parts of this matrix do not fit together.")
    return [row for part in parts for row in part]
