"""R's serialised objects: read with rdata's parser, and written as "R Internals" lays them out."""

from __future__ import annotations

import lzma
import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bridge.errors import BridgeError

_CODES = {"logical": 10, "integer": 13, "double": 14, "character": 16, "list": 19}
_KINDS = {code: kind for kind, code in _CODES.items()}
_SYMBOL, _PAIRLIST, _CALL, _STRING, _EMPTY_ARGUMENT, _NULL = 1, 2, 6, 9, 251, 254
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _LATIN1, _UTF8 = 1 << 8, 1 << 9, 1 << 10, 4, 8
_NA_INTEGER = -(2**31)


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
        return [word or "" for word in found.values] if isinstance(found, RVector) else []

    @property
    def dim(self) -> tuple[int, ...]:
        return tuple(map(int, self.attributes["dim"].values)) if "dim" in self.attributes else ()

    def members(self) -> dict[str, Any]:
        return dict(zip(self.strings("names"), self.values, strict=False))


def read_objects(path: Path) -> Any:
    """The object of an .rds file, or a pairlist of those in an .RData file. No code is run."""
    from rdata.parser import parse_data

    content = path.read_bytes()
    if content.startswith(b"\x28\xb5\x2f\xfd"):
        raise BridgeError(f"{path} is compressed with zstd. Save it again with R's default, gzip.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _converted(parse_data(content, extension=".rds").object)
    except (
        *(ValueError, LookupError, NotImplementedError, AssertionError, AttributeError, TypeError),
        *(EOFError, OSError, RecursionError, zlib.error, lzma.LZMAError),
    ):
        raise BridgeError(
            f"{path} is damaged, or holds R objects that are not plain data."
        ) from None


def _converted(parsed: Any) -> Any:
    parsed = parsed.referenced_object or parsed
    code = parsed.info.type.value
    if code == _NULL:
        return None
    if code in (_SYMBOL, _EMPTY_ARGUMENT):
        return Symbol(_converted(parsed.value) if code == _SYMBOL else "")
    if code == _STRING:
        encoding = "latin-1" if parsed.info.gp & _LATIN1 else "utf-8"
        return None if parsed.value is None else parsed.value.decode(encoding, "replace")
    if code in (_PAIRLIST, _CALL):
        pairs = list(_pairs(parsed))
        return Language(pairs.pop(0)[1] if code == _CALL else None, tuple(pairs))
    kind = _KINDS.get(code, parsed.info.type.name.lower())
    if kind in ("character", "list"):
        values: Any = [_converted(item) for item in parsed.value]
    else:
        values = np.ma.filled(parsed.value.astype(float), np.nan) if kind in _CODES else None
    return RVector(kind, values, dict(_pairs(parsed.attributes)))


def _pairs(parsed: Any) -> Iterator[tuple[str, Any]]:
    while parsed is not None and parsed.info.type.value in (_PAIRLIST, _CALL):
        yield "" if parsed.tag is None else _converted(parsed.tag).name, _converted(parsed.value[0])
        parsed = parsed.value[1]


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
    return b"".join([b"X\n", struct.pack(">3i", 2, 0x40000, 0x20300), *_pieces(value)])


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
    return (
        _integer(_STRING | _UTF8 << 12) + _integer(-1 if text is None else len(content)) + content
    )


def _list_pieces(pairs: list[tuple[str, Any]], first: int = _PAIRLIST) -> Iterator[bytes]:
    for place, (name, item) in enumerate(pairs):
        yield _integer((_PAIRLIST if place else first) | _HAS_TAG * bool(name))
        yield from _pieces(Symbol(name)) if name else ()
        yield from _pieces(item)
    yield _integer(_NULL)


def _pieces(value: Any) -> Iterator[bytes]:
    if value is None:
        yield _integer(_NULL)
    elif isinstance(value, Symbol):
        yield _integer(_SYMBOL) + _string(value.name) if value.name else _integer(_EMPTY_ARGUMENT)
    elif isinstance(value, Language) and value.function is None:
        yield from _list_pieces(list(value.arguments))
    elif isinstance(value, Language):
        yield from _list_pieces([("", value.function), *value.arguments], _CALL)
    else:
        yield from _vector_pieces(value if isinstance(value, RVector) else _as_vector(value))


def _vector_pieces(vector: RVector) -> Iterator[bytes]:
    if vector.kind not in _CODES:
        raise BridgeError(f"An R object of type {vector.kind} cannot be sent.")
    flags = _HAS_ATTRIBUTES * bool(vector.attributes) | _IS_OBJECT * ("class" in vector.attributes)
    yield _integer(_CODES[vector.kind] | flags) + _integer(len(vector.values))
    if vector.kind == "list":
        yield from (piece for item in vector.values for piece in _pieces(item))
    elif vector.kind == "character":
        yield from map(_string, vector.values)
    elif vector.kind == "double":
        yield np.asarray(vector.values, ">f8").tobytes()
    else:
        yield (
            np.nan_to_num(np.asarray(vector.values, float), nan=_NA_INTEGER).astype(">i4").tobytes()
        )
    if vector.attributes:
        yield from _list_pieces(list(vector.attributes.items()))
