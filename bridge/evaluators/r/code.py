"""What can be told about R code without running it."""

from collections.abc import Iterator
from typing import Any

from bridge.formats.r_objects import Language, Symbol

_CONTROL = ("<-", "=", "<<-", "return", "for", "while", "repeat", "break", "next")


def names_in(code: Any) -> Iterator[str]:
    if isinstance(code, Symbol):
        yield code.name
    elif isinstance(code, Language):
        skipped = code.function in (Symbol("$"), Symbol("::"))
        for part in (code.function, *(x for _, x in code.arguments[: 1 if skipped else None])):
            yield from names_in(part)


def steers(code: Any) -> bool:
    """Whether it assigns or jumps, outside any function that it defines."""
    if not isinstance(code, Language) or code.function == Symbol("function"):
        return False
    own = isinstance(code.function, Symbol) and code.function.name in _CONTROL
    return own or any(steers(part) for _, part in code.arguments)


def targets(code: Any) -> Iterator[tuple[str, bool]]:
    """The names that some code assigns, and whether by a subscript."""
    if not isinstance(code, Language) or code.function == Symbol("function"):
        return
    if code.function in (Symbol("<-"), Symbol("="), Symbol("for")):
        target, nested = code.arguments[0][1], False
        while isinstance(target, Language):
            target, nested = target.arguments[0][1], True
        if isinstance(target, Symbol):
            yield target.name, nested
    for _, part in code.arguments:
        yield from targets(part)
