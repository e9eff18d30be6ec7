"""R's objects as we hold them, and written as "R Internals" lays them out."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError

CODES = {"logical": 10, "integer": 13, "double": 14, "character": 16, "list": 19}
SYMBOL, PAIRLIST, CALL, STRING, EMPTY_ARGUMENT, NULL = 1, 2, 6, 9, 251, 254
_IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG, _UTF8 = 1 << 8, 1 << 9, 1 << 10, 8
NA_INTEGER = -(2**31)


@dataclass(frozen=True)
class Symbol:
    """With no name, an argument that was left empty."""

    name: str


@dataclass(frozen=True, eq=False)
class Language:
    """A call, or with no function a pairlist. Arguments are pairs of a name, or "", and a value."""

    function: Any
    arguments: tuple[tuple[str, Any], ...]


@dataclass(frozen=True, eq=False)
class RVector:
    """Numbers and logicals are doubles, with NaN for NA. Any other kind has no values."""

    kind: str
    values: Any
    attributes: dict[str, Any] = field(default_factory=dict)

    def strings(self, attribute: str) -> list[str]:
        found = self.attributes.get(attribute)
        is_text = isinstance(found, RVector) and found.kind == "character"
        return [word or "" for word in found.values] if found and is_text else []

    @property
    def dim(self) -> tuple[int, ...]:
        return tuple(map(int, self.attributes["dim"].values)) if "dim" in self.attributes else ()

    def members(self) -> dict[str, Any]:
        return dict(zip(self.strings("names"), self.values, strict=False))


@dataclass(frozen=True, eq=False)
class Streamed:
    """The doubles of a long vector that is to be written, made a block at a time."""

    count: int
    blocks: Iterable[Floats]

    def __len__(self) -> int:
        return self.count


def plain(value: Any) -> Any:
    """As Python would hold it: one element is a scalar, and names make a dictionary."""
    if not isinstance(value, RVector) or value.values is None:
        return value
    if value.dim and value.kind not in ("list", "character"):
        return value.values.reshape(value.dim, order="F")
    items = [plain(item) for item in value.values] if value.kind == "list" else list(value.values)
    if value.kind not in ("list", "character"):
        whole = bool if value.kind == "logical" else int
        items = [whole(x) if abs(x) < 2**53 and x == int(x) else float(x) for x in items]
    if names := value.strings("names"):
        return dict(zip(names, items, strict=True))
    return items[0] if len(items) == 1 and value.kind != "list" else items


def serialised(value: Any) -> bytes:
    """An uncompressed .rds. Dictionaries become named lists, and lists of text become vectors."""
    return b"".join(serialised_pieces(value))


def serialised_pieces(value: Any) -> Iterator[bytes]:
    yield b"X\n" + struct.pack(">3i", 2, 0x40000, 0x20300)
    yield from _pieces(value)


def _as_vector(value: Any) -> RVector:
    if isinstance(value, Mapping):
        return RVector("list", list(value.values()), {"names": RVector("character", list(value))})
    if isinstance(value, str):
        return RVector("character", [value])
    if isinstance(value, list | tuple):
        is_text = all(isinstance(item, str) for item in value)
        return RVector("character" if is_text else "list", value)
    array = np.asarray(value)
    attributes = {"dim": RVector("integer", np.array(array.shape))} if array.ndim > 1 else {}
    return RVector("logical" if array.dtype == bool else "double", array.ravel("F"), attributes)


def _integer(number: int) -> bytes:
    return struct.pack(">i", number)


def _string(text: str | None) -> bytes:
    content = (text or "").encode(errors="replace")
    return _integer(STRING | _UTF8 << 12) + _integer(-1 if text is None else len(content)) + content


def _list_pieces(pairs: list[tuple[str, Any]], first: int = PAIRLIST) -> Iterator[bytes]:
    for place, (name, item) in enumerate(pairs):
        yield _integer((PAIRLIST if place else first) | HAS_TAG * bool(name))
        yield from _pieces(Symbol(name)) if name else ()
        yield from _pieces(item)
    yield _integer(NULL)


def _pieces(value: Any) -> Iterator[bytes]:
    if value is None:
        yield _integer(NULL)
    elif isinstance(value, Symbol):
        yield _integer(SYMBOL) + _string(value.name) if value.name else _integer(EMPTY_ARGUMENT)
    elif isinstance(value, Language) and value.function is None:
        yield from _list_pieces(list(value.arguments))
    elif isinstance(value, Language):
        yield from _list_pieces([("", value.function), *value.arguments], CALL)
    else:
        yield from _vector_pieces(value if isinstance(value, RVector) else _as_vector(value))


def _vector_pieces(vector: RVector) -> Iterator[bytes]:
    if vector.kind not in CODES:
        raise BridgeError(f"An R object of type {vector.kind} cannot be sent.")
    flags = HAS_ATTRIBUTES * bool(vector.attributes) | _IS_OBJECT * ("class" in vector.attributes)
    yield _integer(CODES[vector.kind] | flags) + _integer(len(vector.values))
    if vector.kind == "list":
        yield from (piece for item in vector.values for piece in _pieces(item))
    elif vector.kind == "character":
        yield from map(_string, vector.values)
    elif vector.kind == "double":
        blocks = vector.values.blocks if isinstance(vector.values, Streamed) else [vector.values]
        yield from (np.asarray(block, ">f8").tobytes() for block in blocks)
    else:
        yield (
            np.nan_to_num(np.asarray(vector.values, float), nan=NA_INTEGER).astype(">i4").tobytes()
        )
    if vector.attributes:
        yield from _list_pieces(list(vector.attributes.items()))
