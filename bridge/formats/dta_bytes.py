"""What no library does for .dta files: read characteristics, and write a file that has them.

The layout is that of Stata's `help dta`.
"""

import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.arrays import Floats
from bridge.errors import BridgeError

Characteristics = dict[tuple[str, str], str]
"""(variable or `_dta`, name) -> text."""

_TYPES = {"<f8": (65526, "%10.0g"), "<i4": (65528, "%12.0g")}
_MISSING_DOUBLE = 2.0**1023
_NAME_BYTES, _FORMAT_BYTES, _LABEL_BYTES, _LABEL_CHARACTERS = 129, 57, 321, 80
_OLD_RELEASES = range(102, 116)


class Field(NamedTuple):
    name: str
    dtype: str
    label: str


def read_characteristics(path: Path) -> Characteristics:
    """Also checks that the file is a Stata dataset and, from format 117 on, that it is whole."""
    with path.open("rb") as file:
        head = file.read(1024)
        if head.startswith(b"<stata_dta>"):
            return _tagged_characteristics(file, head, path)
        if len(head) > 2 and head[0] in _OLD_RELEASES and head[1] in (1, 2):
            return _expansion_fields(file, head) if head[0] >= 113 else {}
    raise BridgeError(f"{path} is {'not a Stata dataset' if head else 'empty'}.")


def _tagged_characteristics(file: BinaryIO, head: bytes, path: Path) -> Characteristics:
    file.seek(max(0, path.stat().st_size - 64))
    if b"</stata_dta>" not in file.read():
        raise BridgeError(f"{path} is cut short (truncated): copy or save it again.")
    order = "<" if b"<byteorder>LSF" in head else ">"
    name_bytes = 33 if b"<release>117" in head else _NAME_BYTES
    offsets = struct.unpack_from(f"{order}14Q", head, head.index(b"</header><map>") + 14)
    file.seek(min(offsets[8], path.stat().st_size) + len("<characteristics>"))
    found: Characteristics = {}
    while file.read(4) == b"<ch>":
        found |= _entry(file, order, name_bytes)
        file.read(len("</ch>"))
    return found


def _expansion_fields(file: BinaryIO, head: bytes) -> Characteristics:
    order = "<" if head[1] == 2 else ">"
    (count,) = struct.unpack_from(f"{order}H", head, 4)
    per_variable = 1 + 33 + 2 + (12 if head[0] == 113 else 49) + 33 + 81
    file.seek(109 + 2 + count * per_variable)
    found: Characteristics = {}
    while file.read(1) == b"\1":
        found |= _entry(file, order, 33)
    return found


def _entry(file: BinaryIO, order: str, name_bytes: int) -> Characteristics:
    (length,) = struct.unpack(f"{order}I", file.read(4))
    if length > 1 << 24:
        raise ValueError("a characteristic has an impossible length")
    raw = file.read(length)
    pieces = (raw[:name_bytes], raw[name_bytes : 2 * name_bytes], raw[2 * name_bytes :])
    owner, name, text = (piece.partition(b"\0")[0].decode(errors="replace") for piece in pieces)
    return {(owner, name): text}


def _padded(texts: Iterable[str], size: int) -> bytes:
    return b"".join(text.encode().ljust(size, b"\0") for text in texts)


def _tagged(tag: str, content: bytes) -> bytes:
    return f"<{tag}>".encode() + content + f"</{tag}>".encode()


def write_dta(
    file: BinaryIO,
    fields: Sequence[Field],
    row_count: int,
    blocks: Iterable[Sequence[NDArray[np.generic]]],
    characteristics: Characteristics,
) -> None:
    """Write format 118. Each block gives some rows as one array per field."""
    record = np.dtype([(field.name, field.dtype) for field in fields])
    header = _tagged("release", b"118") + _tagged("byteorder", b"LSF")
    header += _tagged("K", struct.pack("<H", len(fields))) + _tagged(
        "N", struct.pack("<Q", row_count)
    )
    header += _tagged("label", b"\0\0") + _tagged("timestamp", b"\0")
    entries = [
        _padded(key, _NAME_BYTES) + text.encode() + b"\0" for key, text in characteristics.items()
    ]
    sections = {
        "variable_types": struct.pack(f"<{len(fields)}H", *(_TYPES[f.dtype][0] for f in fields)),
        "varnames": _padded((f.name for f in fields), _NAME_BYTES),
        "sortlist": bytes(2 * len(fields) + 2),
        "formats": _padded((_TYPES[f.dtype][1] for f in fields), _FORMAT_BYTES),
        "value_label_names": bytes(_NAME_BYTES * len(fields)),
        "variable_labels": _padded((f.label[:_LABEL_CHARACTERS] for f in fields), _LABEL_BYTES),
        "characteristics": b"".join(_tagged("ch", struct.pack("<I", len(e)) + e) for e in entries),
    }
    opening = b"<stata_dta>" + _tagged("header", header)
    before = [_tagged(tag, content) for tag, content in sections.items()]
    after = [_tagged("strls", b""), _tagged("value_labels", b""), b"</stata_dta>"]
    sizes = [0, len(opening), len(_tagged("map", bytes(14 * 8))), *map(len, before)]
    sizes += [len(_tagged("data", b"")) + row_count * record.itemsize, *map(len, after)]
    file.write(opening + _tagged("map", np.cumsum(sizes, dtype="<u8").tobytes()))
    file.write(b"".join(before) + b"<data>")
    for block in blocks:
        rows = np.empty(len(block[0]), record)
        for field, values in zip(fields, block, strict=True):
            storable = np.abs(values) < _MISSING_DOUBLE
            rows[field.name] = (
                values if storable.all() else np.where(storable, values, _MISSING_DOUBLE)
            )
        file.write(rows.data)
    file.write(b"</data>" + b"".join(after))


def write_columns(path: Path, names: Sequence[str], blocks: Sequence[Sequence[Floats]]) -> None:
    """Doubles, with Stata's missing value for whatever is not finite."""
    missing = 2.0**1023
    coded = ([np.where(np.isfinite(x), x, missing) for x in block] for block in blocks)
    with path.open("wb") as file:
        fields = [Field(name, "<f8", "") for name in names]
        write_dta(file, fields, sum(len(block[0]) for block in blocks), coded, {})
