"""R's `[`, `[[` and `$`, for reading and for assignment."""

from dataclasses import replace
from typing import Any

import numpy as np

from bridge.arrays import Ints
from bridge.errors import BridgeError
from bridge.evaluators.r.values import (
    Arguments,
    Held,
    Members,
    Numbers,
    Text,
    Unreadable,
    Value,
    flag,
    numbers,
)
from bridge.evaluators.vectors import Vector, elementwise, joined
from bridge.formats.r_objects import Symbol
from bridge.graph.nodes import Axis
from bridge.graph.ops import select


def _as_numbers(index: Any) -> Numbers:
    return Numbers(index.codes) if isinstance(index, Held) and index.codes else numbers(index)


def places_of(index: Any, size: int, names: tuple[str, ...] = (), may_grow: bool = False) -> Ints:
    """Counted from 0. A subscript that would give NA is refused."""
    if isinstance(index, Symbol):
        return np.arange(size)
    if isinstance(index, Text):
        if not set(index.words) <= set(names):
            raise BridgeError("a name in a subscript is not there")
        return np.array([names.index(word) for word in index.words], np.int64)
    index = _as_numbers(index)
    values = np.trunc(index.vector.numbers)
    if np.isnan(values).any() or (len(index.dim) > 1 and index.dim[1] > 1 and not index.is_logical):
        raise BridgeError("a subscript is NA, or a matrix")
    if index.is_logical:
        values = np.flatnonzero(np.resize(values, max(size, len(values)))) + 1.0
    elif (values < 0).any() and (values <= 0).all():
        values = np.setdiff1d(np.arange(1, size + 1), -values)
    if (values < 0).any() or (not may_grow and (values > size).any()):
        raise BridgeError("a subscript is out of bounds")
    return np.asarray(values[values != 0] - 1, np.int64)


def one_place(index: Any) -> int:
    values = numbers(index).vector.numbers
    if len(values) != 1 or numbers(index).is_logical or not values[0] >= 1:
        raise BridgeError("a subscript is not one positive number")
    return int(values[0]) - 1


def lanes_of(index: Any, size: int, may_grow: bool = False) -> tuple[Ints, Axis] | None:
    """The place that a subscript names in each turn of a loop, if it differs between turns."""
    index = _as_numbers(index) if isinstance(index, Held) and index.codes else index
    if not (isinstance(index, Numbers) and index.vector.has_lanes):
        return None
    cell = index.vector.cell(0)
    if index.vector.size > 1 or index.is_logical or not cell.is_known or cell.axis is None:
        raise BridgeError("a subscript is not one known number in each turn")
    if not ((cell.value >= 1) & (may_grow | (cell.value < size + 1))).all():
        raise BridgeError("a subscript is out of bounds")
    return cell.value.astype(np.int64) - 1, cell.axis


def _by_lanes(vector: Vector, places: list[Ints], axis: Axis) -> Numbers:
    return Numbers(Vector.of_cells([vector.along(axis, own) for own in places]))


def _split(arguments: Arguments) -> tuple[list[Any], bool]:
    named = {name: value for name, value in arguments if name}
    if set(named) - {"drop"}:
        raise BridgeError("a subscript has a name")
    return [value for name, value in arguments if not name], "drop" not in named or flag(
        named["drop"]
    )


def subset(target: Value, arguments: Arguments) -> Value:
    indices, drop = _split(arguments)
    if isinstance(target, Members) and len(indices) == 1:
        places = places_of(indices[0], len(target.items), target.names).tolist()
        return Members(*(tuple(part[p] for p in places) for part in (target.items, target.names)))
    if isinstance(target, Held) and target.codes and len(indices) == 1:
        # One level in each turn of a loop, which can only serve as a subscript in its turn.
        codes = numbers(subset(Numbers(target.codes), arguments)).vector
        if codes.has_lanes:
            return Held(None, "factor", codes)
    x = numbers(target)
    if len(indices) == 1:
        if lanes := lanes_of(indices[0], x.vector.size):
            return replace(_by_lanes(x.vector, [lanes[0]], lanes[1]), is_logical=x.is_logical)
        if x.handle is not None and len(x.dim) == 1:
            raise BridgeError("an array has one dimension")
        places = places_of(indices[0], x.vector.size, x.names)
        names = tuple(x.names[place] for place in places.tolist()) if x.names else ()
        return Numbers(x.vector.take(places), names, (), x.is_logical)
    if len(indices) != 2 or len(x.dim) != 2:
        raise BridgeError("an array has more than two dimensions")
    height, width = x.dim
    down, across = lanes_of(indices[0], height), lanes_of(indices[1], width)
    rows = [down[0]] if down else list(places_of(indices[0], height))
    columns = [across[0]] if across else list(places_of(indices[1], width))
    shape = (len(rows), len(columns))
    dim = shape if min(shape) != 1 or not drop else ()
    if lanes := down or across:
        found = _by_lanes(x.vector, [r + height * c for c in columns for r in rows], lanes[1])
        return replace(found, dim=dim, is_logical=x.is_logical)
    places = np.add.outer(height * np.array(columns, np.int64), np.array(rows, np.int64)).ravel()
    return Numbers(x.vector.take(places), (), dim, x.is_logical)


def item(target: Value, arguments: Arguments) -> Value:
    """`[[`."""
    found = subset(target, arguments)
    if isinstance(found, Members) and len(found.items) == 1:
        return _readable(found.items[0])
    if numbers(found).vector.size != 1:
        raise BridgeError("[[ selects more than one element")
    return replace(numbers(found), names=())


def member(target: Value, name: str) -> Value:
    """`$`."""
    if not isinstance(target, Members) or name not in target.names:
        raise BridgeError(f"${name} is not there")
    return _readable(target.items[target.names.index(name)])


def _readable(value: Value | Unreadable) -> Value:
    if isinstance(value, Unreadable):
        raise BridgeError(value.reason)
    return value


def with_member(target: Value, name: str, value: Value) -> Members:
    if not isinstance(target, Members) or value is None:
        raise BridgeError("a list from R is given a value that depends on the parameters")
    if name not in target.names:
        return Members((*target.items, value), (*target.names, name))
    place = target.names.index(name)
    return replace(target, items=(*target.items[:place], value, *target.items[place + 1 :]))


def grown(vector: Vector, size: int) -> Vector:
    return joined([vector, Vector.of_numbers(np.full(max(size - vector.size, 0), np.nan))])


def assigned(target: Value, arguments: Arguments, value: Value) -> Value:
    """`[<-`."""
    indices, new = _split(arguments)[0], numbers(value)
    x = Numbers(Vector.of_numbers([]), is_logical=True) if target is None else numbers(target)
    mask = indices[0] if len(indices) == 1 and isinstance(indices[0], Numbers) else None
    if mask and mask.is_logical and not mask.vector.is_known:
        if new.vector.size != 1 or mask.vector.size != x.vector.size:
            raise BridgeError("which elements are replaced depends on the parameters")
        vector = elementwise(lambda m, a, b: select(m > 0, a, b), mask.vector, new.vector, x.vector)
    else:
        if len(indices) == 2 == len(x.dim):
            rows, columns = (places_of(i, size) for i, size in zip(indices, x.dim, strict=True))
            places = np.add.outer(x.dim[0] * columns, rows).ravel()
        elif len(indices) == 1:
            places = places_of(indices[0], x.vector.size, x.names, not (x.names or x.dim))
        else:
            raise BridgeError("an array has more than two dimensions")
        if not len(places):
            return x
        vector = grown(x.vector, int(places.max()) + 1).put(places, new.vector)
    return Numbers(vector, x.names, x.dim, x.is_logical and new.is_logical)
