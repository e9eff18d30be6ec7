"""Turn a parsed expression into a graph, on some rows of the data."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, Code, counted, suggestion
from bridge.formats.missing import missing_codes
from bridge.graph import nodes, ops, structure
from bridge.graph.nodes import Axis, Node, constant, data
from bridge.model.functions import FUNCTIONS, OPERATORS, Function
from bridge.model.variables import Variables, label_of
from bridge.syntax.expression import Call, Chain, Expression, Stored, Variable, parts
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Atom

SYSTEM_NAMES = ("_n", "_N", "_pi", "_cons")
_TEXT_FUNCTIONS = ("inlist", "missing", "mi")
_COMPARISONS = {"==", "!=", "~=", "<", "<=", ">", ">="}


class Matrix(list[list[Node]]):
    """Its rows, and the names of its columns if it has any."""

    def __init__(self, rows: list[list[Node]], names: Sequence[str] = ()) -> None:
        super().__init__(rows)
        self.names = list(names)

    @classmethod
    def of(cls, values: Floats, names: Sequence[str] = ()) -> "Matrix":
        return cls([[constant(value) for value in row] for row in values.tolist()], names)

    def column_number(self, name: str) -> Node:
        if not self.names:
            raise BridgeError(
                f'The names of this matrix\'s columns, such as "{name}", are not known.'
            )
        bare = [own if ":" in name else own.rpartition(":")[2] for own in self.names]
        return constant(bare.index(name) + 1 if name in bare else math.nan)


def atoms_in(expression: Expression, variables: Variables) -> Iterator[Atom]:
    """The variables whose value in the current row an expression reads."""
    for part in parts(expression):
        plain = isinstance(part, Variable) and part.subscript is None
        name = part.name if isinstance(part, Variable) else ""
        if plain and name not in SYSTEM_NAMES and variables.scalar(name) is None:
            yield variables.single(name)


def atoms_needed(expression: Expression, variables: Variables) -> list[Atom]:
    """Those that must not be missing: all but the ones that the expression tests for it."""
    tests = [p for p in parts(expression) if isinstance(p, Call) and p.name in ("missing", "mi")]
    tested = {atom for test in tests for atom in atoms_in(test, variables)}
    return [atom for atom in atoms_in(expression, variables) if atom not in tested]


def _no_parameters(reference: Reference) -> Node:
    raise BridgeError(f"A parameter such as {reference} is not allowed here.")


class Scope:
    """What names mean in an expression. `rows` are ascending positions in the data."""

    def __init__(self, variables: Variables, rows: Ints | None = None) -> None:
        self.variables = variables
        self.rows = np.arange(variables.data.row_count) if rows is None else rows
        self.axis = Axis("rows", len(self.rows))
        self.parameter: Callable[[Reference], Node] = _no_parameters
        self.matrix_parameter: Callable[[Reference], list[list[Node]] | None] = lambda _: None
        self.functions: Mapping[str, Function] = FUNCTIONS
        self.operators: Mapping[str, Callable[[Node, Node], Node]] = OPERATORS
        self._columns: dict[Atom, Node] = {}

    def within(self, values: Floats) -> Floats:
        return values if len(values) == len(self.rows) else values[self.rows]

    def numbers(self, atom: Atom) -> Floats:
        values = self.within(self.variables.numbers(atom))
        if np.isinf(values).any():
            row = self.rows[np.isinf(values).argmax()] + 1
            raise BridgeError(f"Variable {label_of(atom)} is infinite in observation {row}.")
        return values

    def coded(self, atom: Atom) -> Node:
        """With text as its codes."""
        return data(self.within(self.variables.codes(atom)), self.axis)

    def column(self, atom: Atom) -> Node:
        if atom not in self._columns:
            if atom.kind != "i":
                values = self.numbers(atom)
            elif len(atom.levels) == 1:
                codes = self.within(self.variables.codes(atom))
                values = np.where(np.isnan(codes), np.nan, codes == atom.levels[0])
            else:
                name = label_of(atom)
                raise BridgeError(f"i.{name} cannot stand here; one level, such as 1.{name}, can.")
            self._columns[atom] = data(values, self.axis)
        return self._columns[atom]

    def translate(self, expression: Expression) -> Node:
        match expression:
            case float():
                return (
                    data(expression)
                    if missing_codes(np.array(expression))
                    else constant(expression)
                )
            case str():
                raise BridgeError(f'The text "{expression}" stands where a number is needed.')
            case Reference():
                return self.parameter(expression)
            case Variable():
                return self._variable(expression)
            case Stored():
                return self._stored(expression.name)
            case Call("el" | "rowsof" | "colsof" | "colnumb" as name, (Stored(matrix), *indices)):
                return self._of_matrix(name, self.matrix(matrix), indices)
            case Call():
                return _plainly_missing(self._call(expression), expression.name == "cond")
            case Chain():
                return self._chain(expression)
        raise TypeError(expression)

    def _chain(self, chain: Chain) -> Node:
        comparing = set(chain.operators) <= {"==", "!=", "~="}
        value, *rest = self._operands(chain.operands, comparing)
        for symbol, operand in zip(chain.operators, rest, strict=True):
            if symbol in _COMPARISONS and value.is_known and operand.is_known:
                value, operand = _ranked(value, operand)
            value = _plainly_missing(self.operators[symbol](value, operand))
        return value

    def _stored(self, name: str) -> Node:
        value = self.variables.constants.scalar(name)
        if value is None or (math.isnan(value) and not name.isidentifier()):
            raise BridgeError(f"Scalar {name} not found.", Code.NOT_FOUND)
        return constant(value)

    def matrix(self, name: str) -> Matrix:
        values = self.variables.constants.matrix(name)
        if values is None:
            raise BridgeError(f"Matrix {name} not found.", Code.NOT_FOUND)
        return Matrix.of(values)

    def _of_matrix(self, function: str, matrix: Matrix, indices: list[Expression]) -> Node:
        if len(indices) != {"el": 2, "colnumb": 1}.get(function, 0):
            raise BridgeError(f"{function}() has the wrong number of arguments.")
        if not indices:
            return constant(len(matrix if function == "rowsof" else matrix[0]))
        last = indices[-1]
        column = matrix.column_number(last) if isinstance(last, str) else self.translate(last)
        if function == "colnumb":
            return column
        row, height, width = self.translate(indices[0]), len(matrix), len(matrix[0])
        if not (row.is_known and column.is_known):
            raise BridgeError("A matrix subscript cannot depend on a parameter.")
        inside = (row >= 1) & (row < height + 1) & (column >= 1) & (column < width + 1)
        place = ops.select(inside, (ops.floor(row) - 1) * width + ops.floor(column) - 1, 0.0)
        cells = [cell for own in matrix for cell in own]
        if place.axis is None:
            return ops.select(inside, cells[int(place.value)], math.nan)
        axis = Axis("cells", len(cells))
        if all(cell.is_known for cell in cells):
            whole = data([cell.value for cell in cells], axis)
        else:
            whole = structure.assemble(dict(enumerate(cells)), axis)
        return ops.select(
            inside, structure.gather(whole, nodes.index(place.value, place.axis)), math.nan
        )

    def _variable(self, variable: Variable) -> Node:
        count = self.variables.data.row_count
        if variable.name == "_n":
            return data(self.rows + 1, self.axis)
        if variable.name in SYSTEM_NAMES:
            return constant({"_N": count, "_pi": math.pi, "_cons": 1}[variable.name])
        if (
            variable.subscript is None
            and (value := self.variables.scalar(variable.name)) is not None
        ):
            return constant(value)
        atom = self.variables.single(variable.name)
        if variable.subscript is None:
            return self.column(atom)
        rows, inside = self._subscript(variable.name, variable.subscript)
        return data(np.where(inside.value, self.variables.numbers(atom)[rows], np.nan), inside.axis)

    def _subscript(self, name: str, subscript: Expression) -> tuple[Ints, Node]:
        """The rows meant, counted from 0, and whether each exists."""
        number = self.translate(subscript)
        if not number.is_known:
            raise BridgeError(f"The subscript of {name} cannot depend on a parameter.")
        inside = (number >= 1) & (number < self.variables.data.row_count + 1)
        return np.where(inside.value, number.value, 1).astype(np.int64) - 1, inside

    def _call(self, call: Call) -> Node:
        function = self.functions.get(call.name)
        if function is None:
            hint = suggestion(f"{call.name}()", (f"{name}()" for name in self.functions))
            raise BridgeError(f"Function {call.name}() is unknown or not supported.{hint}")
        if not function.fewest <= len(call.arguments) <= function.most:
            least = "" if function.fewest == function.most else f"{function.fewest} to "
            wanted = least + counted(function.most, "argument")
            raise BridgeError(f"{call.name}() takes {wanted}, not {len(call.arguments)}.")
        if call.name in ("missing", "mi"):
            return function.build(*(self._operands((one,), True)[0] for one in call.arguments))
        return function.build(*self._operands(call.arguments, call.name in _TEXT_FUNCTIONS))

    def _operands(self, operands: tuple[Expression, ...], text_allowed: bool) -> list[Node]:
        """Where all the operands are text, each word becomes a number that stands for it."""
        texts = [self._text(operand) for operand in operands] if text_allowed else [None]
        if not all(texts):
            return [self.translate(operand) for operand in operands]
        number_of: dict[str, float] = {"": math.nan}
        found = []
        for codes, words in filter(None, texts):
            numbers = np.array([number_of.setdefault(word, len(number_of)) for word in words])
            found.append(data(numbers[codes], self.axis if codes.ndim else None))
        return found

    def _text(self, operand: Expression) -> tuple[Ints, list[str]] | None:
        if isinstance(operand, str):
            return np.array(0), [operand]
        if isinstance(operand, Variable):
            for atom in atoms_in(operand, self.variables):
                column = self.variables.column(atom.name)
                if column.is_text and atom.kind != "i":
                    codes = np.nan_to_num(self.within(self.variables.codes(atom))).astype(int)
                    return codes, ["", *column.labels.values()]
        return None


def _ranked(*operands: Node) -> list[Node]:
    """Where both are missing, their codes: . < .a < ... < .z."""
    codes = [missing_codes(operand.value) for operand in operands]
    if not any(own.any() for own in codes):
        return list(operands)
    both = ops.is_missing(operands[0]) & ops.is_missing(operands[1])
    return [ops.select(both, data(own, x.axis), x) for own, x in zip(codes, operands, strict=True)]


def _plainly_missing(node: Node, is_a_choice: bool = False) -> Node:
    """Stata has no infinity: ln(0) and 1/0 are missing. Arithmetic makes .a an ordinary `.` too."""
    is_clean = is_a_choice or not node.is_known or np.isfinite(node.value).all()
    return node if is_clean else ops.finite(node)
