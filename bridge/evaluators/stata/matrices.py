"""The right-hand side of `matrix name = ...`."""

import re

from bridge.errors import BridgeError, Code
from bridge.evaluators.stata import arithmetic
from bridge.evaluators.stata.interpreter import Interpreter
from bridge.graph.nodes import Node
from bridge.model.expressions import Matrix
from bridge.model.matrices import Algebra


def matrix_value(stata: Interpreter, text: str) -> Matrix:
    def named(name: str) -> Matrix | None:
        try:
            return stata.matrix(name)
        except BridgeError as error:
            if error.code != Code.NOT_FOUND or (name.endswith(")") and not stata.is_returned(name)):
                raise
            return None

    def number(own: str) -> Node:
        bare = re.sub(r"\b(?:el|rowsof|colsof|colnumb)\(\s*\w+", "(", own)
        for name in re.findall(r"(?<![\w.])([^\W\d]\w*)\b(?!\s*[(\[])", bare):
            if name in stata.memory.matrices:
                raise BridgeError(f"{own}: this use of the matrix {name} is not supported.")
        return stata.number(own)

    rows = Algebra(named, number, arithmetic.OPERATORS).value(text)
    if isinstance(rows, Matrix):
        return rows
    return Matrix([list(map(arithmetic.checked, row)) for row in rows])
