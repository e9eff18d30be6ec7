"""What names mean in the expressions of a program or do-file."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from bridge.arrays import Ints
from bridge.errors import BridgeError, Code, listed, suggestion
from bridge.evaluators.stata import arithmetic
from bridge.graph import nodes, ops, structure
from bridge.graph.nodes import Node, constant, data
from bridge.model.expressions import SYSTEM_NAMES, Matrix, Scope
from bridge.model.variables import Variables
from bridge.syntax.expression import Chain, Expression, Stored, Variable
from bridge.syntax.varlist import Atom, Shift, parse_varlist

if TYPE_CHECKING:
    from bridge.evaluators.stata.interpreter import Interpreter

PLACEHOLDER = "__value"
"""Starts the name that a macro holds in place of a number that depends on the parameters."""


class ProgramScope(Scope):
    def __init__(self, owner: Interpreter, variables: Variables, rows: Ints | None = None) -> None:
        super().__init__(variables, rows)
        self._owner = owner
        self.operators, self.functions = arithmetic.OPERATORS, arithmetic.FUNCTIONS

    def full_name(self, word: str) -> str | None:
        """The variable that a word names or abbreviates. Letter case counts, as in Stata."""
        known = (self.variables.data.columns, self._owner.memory.variables)
        if any(word in names for names in known):
            return word
        found = [name for names in known for name in names if name.startswith(word)]
        if len(found) > 1:
            raise BridgeError(f"Variable {word} is ambiguous: it could be {listed(found)}.")
        return found[0] if found else None

    def existing(self, word: str) -> str:
        if name := self.full_name(word):
            return name
        hint = suggestion(word, self.variables.data.columns)
        raise BridgeError(f"Variable {word} not found.{hint}", Code.NOT_FOUND)

    def text_of(self, expression: Expression) -> str | None:
        """The value of an expression that is one piece of text."""
        match expression:
            case str() if PLACEHOLDER in expression:
                raise BridgeError("A number that depends on a parameter is used as text.")
            case str():
                return expression
            case Stored(name) | Variable(name, None) if name not in SYSTEM_NAMES:
                is_variable = isinstance(expression, Variable) and self.full_name(name)
                value = None if is_variable else self._owner.stored(name)
                return value if isinstance(value, str) else None
            case Chain(operands, operators) if set(operators) == {"+"}:
                pieces = [self.text_of(operand) for operand in operands]
                return None if None in pieces else "".join(map(str, pieces))
        return None

    def _text(self, operand: Expression) -> tuple[Ints, list[str]] | None:
        if (text := self.text_of(operand)) is not None:
            return np.array(0), [text]
        name = self.full_name(operand.name) if isinstance(operand, Variable) else None
        return super()._text(operand) if name in self.variables.data.columns else None

    def _stored(self, name: str) -> Node:
        value = self._owner.stored(name)
        if value is None:
            raise BridgeError(f"Scalar {name} not found.", Code.NOT_FOUND)
        if isinstance(value, str):
            raise BridgeError(f"{name} holds text, where a number is needed.")
        return value

    def matrix(self, name: str) -> Matrix:
        return self._owner.matrix(name)

    def _variable(self, variable: Variable) -> Node:
        word, subscript = variable.name, variable.subscript
        if word in SYSTEM_NAMES:
            return super()._variable(variable)
        plain = word.isidentifier()
        if plain and subscript is None and not self.full_name(word) and self._owner.stored(word):
            return self._stored(word)
        atom = Atom(word) if plain else parse_varlist(word)[0][0]
        name = self.existing(atom.name)
        if name not in self._owner.memory.variables:
            return super()._variable(Variable(word.removesuffix(atom.name) + name, subscript))
        if atom.kind or atom.shift != Shift(atom.shift.lag):
            raise BridgeError(f"{word}: only lags and leads apply to a generated variable.")
        value = self._owner.generated(name).value
        if atom.shift.lag:
            rows = self.variables.lagged(np.arange(self.axis.size, dtype=float), atom.shift.lag)
            value = self._picked(value, np.nan_to_num(rows).astype(int), data(rows >= 0, self.axis))
        return (
            value if subscript is None else self._picked(value, *self._subscript(name, subscript))
        )

    def _picked(self, value: Node, rows: Ints, inside: Node) -> Node:
        last = not inside.axis and rows == self.axis.size - 1
        if last and isinstance(total := self._last_of_running_sum(value), Node):
            return total
        if value.axis and inside.axis:
            value = structure.gather(value, nodes.index(rows, self.axis))
        elif value.axis:
            value = structure.element(value, int(rows))
        return ops.select(inside, value, math.nan)

    def _last_of_running_sum(self, value: Node) -> Node | str | None:
        if value.op == "select" and value.inputs[0].is_known:
            return self._last_of_running_sum(value.inputs[1 if value.inputs[0].value[-1] else 2])
        if value.op == "to_float" and isinstance(
            inner := self._owner.last_of.get(value.inputs[0]), Node
        ):
            return ops.to_float(inner)
        return self._owner.last_of.get(value)

    def _chain(self, chain: Chain) -> Node:
        if len(set(chain.operators) & {"<", "<=", ">", ">="}) > 1:
            raise BridgeError("Put parentheses around each of several comparisons in a row.")
        first = chain.operands[0]
        held = isinstance(first, Variable) and first.name.startswith(PLACEHOLDER)
        if not (held and chain.operators[0] == "^"):
            return super()._chain(chain)
        # A macro is text, and -2^2 is -4: the sign of its number stays outside the power.
        base, *exponents = map(self.translate, chain.operands)
        value = ops.absolute(base)
        for exponent in exponents:
            value = self.operators["^"](value, exponent)
        return ops.select(base < 0, -value, value)

    def first_row(self, value: Node) -> Node:
        """Where one number is wanted, a variable means its first observation."""
        if value.axis is None:
            return value
        return structure.element(value, 0) if self.axis.size else constant(math.nan)
