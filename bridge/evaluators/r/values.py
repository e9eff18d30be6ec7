"""The values that an R function works on while it is translated."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bridge.errors import BridgeError
from bridge.evaluators.programs import RefusalError
from bridge.evaluators.vectors import Vector, elementwise
from bridge.formats.r_objects import Language, RVector
from bridge.graph.nodes import Node
from bridge.graph.ops import equal, select


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric or logical vector, or matrix. NA is NaN."""

    vector: Vector
    names: tuple[str, ...] = ()
    dim: tuple[int, ...] = ()
    is_logical: bool = False
    handle: int | None = None
    """If R holds it too, with whatever other attributes it has."""


@dataclass(frozen=True, eq=False)
class Held:
    """Any other value that R has computed, and keeps for us."""

    handle: int | None
    kind: str
    codes: Vector | None = None
    """Those of a factor, which is all that it means as a subscript."""


@dataclass(frozen=True, eq=False)
class Text:
    words: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Members:
    """A list that the function has made itself."""

    items: tuple[Value, ...]
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Builtin:
    name: str


@dataclass(eq=False)
class Frame:
    """An environment of the translation, inside one of R's own."""

    environment: int
    standard: frozenset[str]
    """The names that, seen from that environment, are the functions that we know them as."""
    parent: Frame | None = None
    variables: dict[str, Any] = field(default_factory=dict)

    def holder(self, name: str) -> Frame | None:
        return self if name in self.variables else self.parent and self.parent.holder(name)


@dataclass(frozen=True, eq=False)
class Closure:
    formals: Language | None
    body: Any
    frame: Frame
    handle: int | None = None


@dataclass(frozen=True, eq=False)
class Unreadable:
    reason: str


FAILURE = Unreadable("R would stop")
"""The result of a call in which a condition is NA, and which so rejects the point."""
Value = Numbers | Held | Text | Members | Builtin | Closure | None
Arguments = Sequence[tuple[str, Any]]


def scalar(node: Node, is_logical: bool = False) -> Numbers:
    return Numbers(Vector.of_cells([node]), is_logical=is_logical)


def of_numbers(values: Any, is_logical: bool = False) -> Numbers:
    return Numbers(Vector.of_numbers(values), is_logical=is_logical)


def numbers(value: Value) -> Numbers:
    if not isinstance(value, Numbers):
        kind = value.kind if isinstance(value, Held) else "value that is not numeric"
        raise BridgeError(f"a {kind} meets the parameters")
    return value


def flag(value: Value) -> bool:
    """An argument such as `log`."""
    found = numbers(value).vector.numbers
    if len(found) != 1 or np.isnan(found[0]):
        raise BridgeError("an option is neither TRUE nor FALSE")
    return bool(found[0])


def is_known(value: Any) -> bool:
    if isinstance(value, Numbers):
        return value.vector.is_known
    if isinstance(value, Members):
        return all(map(is_known, value.items))
    if isinstance(value, Closure | Held):
        return value.handle is not None
    return value is None or isinstance(value, Text | Builtin)


def mapped(function: Callable[..., Node], *values: Value, is_logical: bool = False) -> Numbers:
    """Elementwise, with the names and shape of the first operand that is as long as the result."""
    if any(value is None for value in values) and not all(map(is_known, values)):
        raise RefusalError("a value is NULL, as a column is whose name is misspelt")
    operands = [numbers(value) for value in values]
    sizes = sorted(operand.vector.size for operand in operands)
    for size in (size for size in sizes if size and sizes[-1] % size):
        raise RefusalError(
            f"{size:,} values would be recycled over {sizes[-1]:,}. If rows have been left out, "
            "read every variable from the function's data, which holds the rows used"
        )
    vector = elementwise(function, *(operand.vector for operand in operands))
    full = [operand for operand in operands if operand.vector.size == vector.size]
    if len({operand.dim for operand in full} - {()}) > 1:
        raise BridgeError("the shapes of two matrices differ")
    dim = next((operand.dim for operand in full if operand.dim), ())
    names = next((operand.names for operand in full if operand.names and not dim), ())
    return Numbers(vector, names, dim, is_logical)


def either(test: Node, yes: Any, no: Any) -> Any:
    """The value after a branch whose test is not known."""
    if yes is no:
        return yes
    if yes is FAILURE or no is FAILURE:
        return _failed_where(
            test if yes is FAILURE else equal(test, 0.0), no if yes is FAILURE else yes
        )
    if isinstance(yes, Numbers) and isinstance(no, Numbers) and yes.vector.size == no.vector.size:
        vector = elementwise(select, Vector.of_cells([test]), yes.vector, no.vector)
        same = yes.names == no.names and yes.dim == no.dim
        return Numbers(vector, yes.names * same, yes.dim * same, yes.is_logical and no.is_logical)
    if isinstance(yes, Members) and isinstance(no, Members) and yes.names == no.names:
        pairs = zip(yes.items, no.items, strict=False)
        return replace(yes, items=tuple(either(test, a, b) for a, b in pairs))
    return Unreadable("what kind of value it is depends on the parameters")


def _failed_where(test: Node, value: Any) -> Any:
    if isinstance(value, Members):
        return replace(value, items=tuple(_failed_where(test, item) for item in value.items))
    if not isinstance(value, Numbers):
        return value
    lost = mapped(lambda x: select(test, math.nan, x), value) if test.axis is None else None
    return replace(lost, is_logical=value.is_logical) if lost else value


def from_r(vector: RVector, handle: int | None = None) -> Numbers | Text:
    if vector.kind == "character":
        return Text(tuple(map(str, vector.values)))
    names = tuple(vector.strings("names"))
    return Numbers(
        Vector.of_numbers(vector.values), names, vector.dim, vector.kind == "logical", handle
    )


def to_r(value: Value) -> Any:
    """What R has a handle for goes back as that."""
    if isinstance(value, Numbers | Held | Closure) and value.handle is not None:
        return RVector("double", [value.handle], {"class": "mcmcbridge_handle"})
    if isinstance(value, Numbers):
        attributes: dict[str, Any] = {"names": list(value.names)} if value.names else {}
        attributes |= {"dim": RVector("integer", np.array(value.dim))} if value.dim else {}
        return RVector(
            "logical" if value.is_logical else "double", value.vector.numbers, attributes
        )
    if isinstance(value, Members):
        names = {"names": list(value.names)} if any(value.names) else {}
        return RVector("list", [to_r(item) for item in value.items], names)
    if isinstance(value, Builtin):
        return RVector("character", [value.name], {"class": "mcmcbridge_builtin"})
    return list(value.words) if isinstance(value, Text) else None


def matched(formals: Sequence[str], arguments: Arguments) -> dict[str, Any]:
    """R's rule: exact names, then partial ones, then positions. `...` takes the rest, as pairs."""
    before_dots = list(formals[: formals.index("...")] if "..." in formals else formals)
    found = {name: value for name, value in arguments if name in formals}
    rest: list[tuple[str, Any]] = []
    for name, value in arguments:
        close = [f for f in before_dots if name and f.startswith(name) and f not in found]
        if name not in formals and len(close) == 1:
            found[close[0]] = value
        elif name not in formals:
            rest.append((name, value))
    extra = []
    for name, value in rest:
        if not name and (free := [formal for formal in before_dots if formal not in found]):
            found[free[0]] = value
        else:
            extra.append((name, value))
    if extra and "..." not in formals:
        raise BridgeError(f"the argument {extra[0][0] or 'after the last'} is not understood")
    return found | ({"...": extra} if "..." in formals else {})
