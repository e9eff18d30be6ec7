"""Stata expressions, with parameters in braces."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from lark import Token, Transformer

from bridge import limits
from bridge.formats.missing import coded_missing, letter_code
from bridge.syntax import scan
from bridge.syntax.parsing import Grammar
from bridge.syntax.references import Reference, parse_reference

# Stata's precedence: ! binds tighter than ^, which binds tighter than negation, and == is the
# loosest comparison. Every operator, ^ too, goes from left to right.
_RULES = r"""
?start: both (OR both)*
?both: equality (AND equality)*
?equality: order (EQUAL order)*
?order: inequality (ORDER inequality)*
?inequality: sum (UNEQUAL sum)*
?sum: product (SIGN product)*
?product: signed (TIMES signed)*
?signed: SIGN+ power -> prefixed | power
?power: negated (CARET exponent)*
?exponent: SIGN+ negated -> prefixed | negated
?negated: NOT+ atom -> prefixed | atom
?atom: NUMBER -> number
     | STRING -> text
     | BRACES -> reference
     | NAME ("[" start "]")? -> variable
     | call
     | (NAME | call) "[" start "," start "]" -> cell
     | "(" start ")"
call: NAME "(" (start ("," start)*)? ")"
OR: "|"
AND: "&"
EQUAL: "=="
UNEQUAL.2: /[!~]=/
ORDER: /[<>]=?/
SIGN: /[-+]/
TIMES: /[*\/]/
CARET: "^"
NOT: /[!~]/
NAME.2: /(?:(?!\d+\.[eE][-+]?\d)[A-Za-z0-9]+\.)*[^\W\d]\w*/
NUMBER: /(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\.[a-z]?/
STRING: /`".*?"'|"[^"]*"/
BRACES: /\{[^{}]*\}/
"""


@dataclass(frozen=True)
class Variable:
    name: str
    subscript: Expression | None = None


@dataclass(frozen=True)
class Stored:
    """A name that is no variable: that of a matrix, the x of `scalar(x)`, or `r(N)`."""

    name: str


@dataclass(frozen=True)
class Call:
    """A function, or a prefix operator."""

    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Chain:
    """Operands joined from left to right. It is flat, so a long sum is not a deep tree."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


Expression = float | str | Reference | Variable | Stored | Call | Chain
_TAKE_A_NAME = ("scalar", "r", "e", "c", "el", "rowsof", "colsof", "colnumb")


class _Builder(Transformer[Token, Expression]):
    def __default__(self, rule: str, children: list[Any], meta: Any) -> Any:
        if rule.startswith("_"):
            return super().__default__(rule, children, meta)  # type: ignore[no-untyped-call]
        return Chain(tuple(children[::2]), tuple(map(str, children[1::2])))

    def number(self, tokens: list[Token]) -> float:
        if tokens[0][-1].isalpha():
            return float(coded_missing(letter_code(tokens[0][-1])))
        return math.nan if tokens[0] == "." else float(tokens[0])

    def text(self, tokens: list[Token]) -> str:
        return scan.unquote(str(tokens[0]))

    def reference(self, tokens: list[Token]) -> Reference:
        return parse_reference(tokens[0][1:-1].strip())

    def variable(self, children: list[Any]) -> Variable:
        return Variable(str(children[0]), *children[1:])

    def call(self, children: list[Any]) -> Expression:
        if children == ["c", Variable("pi")]:
            return math.pi
        name, *arguments = children
        if name in _TAKE_A_NAME and arguments and isinstance(first := arguments[0], Variable):
            if name in _TAKE_A_NAME[:4] and len(arguments) == 1:
                return Stored(first.name if name == "scalar" else f"{name}({first.name})")
            arguments[0] = Stored(first.name)
        return Call(str(name), tuple(arguments))

    def cell(self, children: list[Any]) -> Call:
        matrix, row, column = children
        return Call("el", (Stored(str(matrix)) if isinstance(matrix, str) else matrix, row, column))

    def prefixed(self, children: list[Any]) -> Expression:
        limits.refuse_past(4, len(children) - 1, "signs in a row")
        operand: Expression = children[-1]
        for operator in reversed(children[:-1]):
            operand = operand if operator == "+" else Call(str(operator), (operand,))
        return operand


_GRAMMAR = Grammar("expression", _RULES, _Builder())


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    expression: Expression = _GRAMMAR.parse(re.sub(r"\b([LFDS])\((\d+)\)\.", r"\1\2.", text))
    return expression


def parts(expression: Expression) -> Iterator[Expression]:
    """The expression and all inside it, from left to right."""
    stack = [expression]
    while stack:
        yield (part := stack.pop())
        if isinstance(part, Call):
            stack.extend(reversed(part.arguments))
        elif isinstance(part, Chain):
            stack.extend(reversed(part.operands))
