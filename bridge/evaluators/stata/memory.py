"""What a running program holds, and how two courses that it may take are made one."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from bridge.graph.nodes import Node, constant
from bridge.graph.ops import select
from bridge.model.expressions import Matrix

Value = Node | str
_Item = TypeVar("_Item")


class Generated(NamedTuple):
    value: Node
    storage: str


@dataclass
class Memory:
    """None marks what exists on some courses only, or is beyond translation: reading it fails."""

    variables: dict[str, Generated | None] = field(default_factory=dict)
    scalars: dict[str, Value | None] = field(default_factory=dict)
    matrices: dict[str, Matrix | None] = field(default_factory=dict)
    returned: dict[str, Value | None] = field(default_factory=dict)
    """r(), where an absent name is a missing value."""
    macros: dict[str, str | None] = field(default_factory=dict)

    def copy(self) -> Memory:
        return Memory(**{name: dict(part) for name, part in vars(self).items()})


def merge(
    yes: Mapping[str, _Item | None],
    no: Mapping[str, _Item | None],
    choose: Callable[[_Item, _Item], _Item | None],
    absent: _Item | None = None,
) -> dict[str, _Item | None]:
    pairs = {name: (yes.get(name, absent), no.get(name, absent)) for name in {**no, **yes}}
    return {
        name: None if a is None or b is None else a if a == b else choose(a, b)
        for name, (a, b) in pairs.items()
    }


def either(test: Node, yes: Memory, no: Memory) -> Memory:
    def value(a: Value, b: Value) -> Value | None:
        return None if isinstance(a, str) or isinstance(b, str) else select(test, a, b)

    def variable(a: Generated, b: Generated) -> Generated | None:
        return a._replace(value=select(test, a.value, b.value)) if a.storage == b.storage else None

    return Memory(
        merge(yes.variables, no.variables, variable),
        merge(yes.scalars, no.scalars, value),
        merge(yes.matrices, no.matrices, lambda a, b: None),
        merge(yes.returned, no.returned, value, constant(math.nan)),
        merge(yes.macros, no.macros, lambda a, b: None),
    )
