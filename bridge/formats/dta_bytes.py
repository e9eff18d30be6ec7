"""What no library does for .dta files: write one that has characteristics.

The layout is that of Stata's `help dta`.
"""

import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.arrays import Bools, Floats

Characteristics = dict[tuple[str, str], str]
"""(variable or `_dta`, name) -> text."""

_TYPES = {"<f8": (65526, "%10.0g"), "<i4": (65528, "%12.0g")}
_MISSING_DOUBLE = 2.0**1023
_NAME_BYTES, _FORMAT_BYTES, _LABEL_BYTES, _LABEL_CHARACTERS = 129, 57, 321, 80
_MOST_IN_FORMAT_118 = 32_767
MOST_VARIABLES = 120_000


class Field(NamedTuple):
    name: str
    dtype: str
    label: str


def is_storable(values: Floats) -> Bools:
    return np.asarray((values < _MISSING_DOUBLE) & (values > -_MISSING_DOUBLE))


def _padded(texts: Iterable[str], size: int) -> bytes:
    return b"".join(text.encode().ljust(size, b"\0") for text in texts)


def _tagged(tag: str, content: bytes) -> bytes:
    return f"<{tag}>".encode() + content + f"</{tag}>".encode()


def write_dta(
    file: BinaryIO,
    fields: Sequence[Field],
    row_count: int,
    blocks: Iterable[Sequence[NDArray[Any]]],
    characteristics: Characteristics,
) -> None:
    """Write format 118, or 119 where it takes that. What Stata cannot hold becomes missing.

    A block gives some rows: a vector for each field, or a matrix for neighbours of one type.
    """
    offsets = np.cumsum([0, *(np.dtype(field.dtype).itemsize for field in fields)]).tolist()
    release, count_size = (b"118", 2) if len(fields) <= _MOST_IN_FORMAT_118 else (b"119", 4)
    header = _tagged("release", release) + _tagged("byteorder", b"LSF")
    header += _tagged("K", len(fields).to_bytes(count_size, "little"))
    header += _tagged("N", struct.pack("<Q", row_count))
    header += _tagged("label", b"\0\0") + _tagged("timestamp", b"\0")
    entries = [
        _padded(key, _NAME_BYTES) + text.encode() + b"\0" for key, text in characteristics.items()
    ]
    sections = {
        "variable_types": struct.pack(f"<{len(fields)}H", *(_TYPES[f.dtype][0] for f in fields)),
        "varnames": _padded((f.name for f in fields), _NAME_BYTES),
        "sortlist": bytes(count_size * (len(fields) + 1)),
        "formats": _padded((_TYPES[f.dtype][1] for f in fields), _FORMAT_BYTES),
        "value_label_names": bytes(_NAME_BYTES * len(fields)),
        "variable_labels": _padded((f.label[:_LABEL_CHARACTERS] for f in fields), _LABEL_BYTES),
        "characteristics": b"".join(_tagged("ch", struct.pack("<I", len(e)) + e) for e in entries),
    }
    opening = b"<stata_dta>" + _tagged("header", header)
    before = [_tagged(tag, content) for tag, content in sections.items()]
    after = [_tagged("strls", b""), _tagged("value_labels", b""), b"</stata_dta>"]
    sizes = [0, len(opening), len(_tagged("map", bytes(14 * 8))), *map(len, before)]
    sizes += [len(_tagged("data", b"")) + row_count * offsets[-1], *map(len, after)]
    file.write(opening + _tagged("map", np.cumsum(sizes, dtype="<u8").tobytes()))
    file.write(b"".join(before) + b"<data>")
    for block in blocks:
        rows, place = np.empty((len(block[0]), offsets[-1]), np.uint8), 0
        for part in block:
            values = part[:, None] if part.ndim == 1 else part
            if not (storable := is_storable(values)).all():
                values = np.where(storable, values, _MISSING_DOUBLE)
            end = place + values.shape[1]
            rows[:, offsets[place] : offsets[end]].view(fields[place].dtype)[:] = values
            place = end
        file.write(rows.data)
    file.write(b"</data>" + b"".join(after))


def write_columns(path: Path, names: Sequence[str], blocks: Sequence[Sequence[Floats]]) -> None:
    """Doubles, with Stata's missing value for whatever is not finite."""
    with path.open("wb") as file:
        fields = [Field(name, "<f8", "") for name in names]
        write_dta(file, fields, sum(len(block[0]) for block in blocks), blocks, {})
