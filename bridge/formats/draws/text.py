"""Numbers to text and back, exactly and in bulk."""

import codecs
import io
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bridge.arrays import Floats
from bridge.formats.encodings import decode_text
from bridge.formats.reading import system_errors

BYTES_AT_ONCE = 1 << 22
_HEAD_BYTES = 1 << 16
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_head(path: Path) -> bytes:
    """Return the start of any file, by which its format is known. UTF-16 is given as UTF-8."""
    with system_errors("read", path), path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return head.decode("utf-16", "ignore").encode() if head.startswith(_UTF16_MARKS) else head


def open_bytes(path: Path) -> BinaryIO:
    """Open a text file so that its digits, separators and line ends are ASCII's bytes."""
    file = path.open("rb", buffering=BYTES_AT_ONCE)
    mark = file.read(2)
    file.seek(0)
    if mark not in _UTF16_MARKS:
        return file
    with file:
        return io.BytesIO(decode_text(file.read()).encode())


def as_arrow(values: Any) -> Any:
    """Without a copy, and without the import of pandas that `pyarrow.array` brings."""
    import pyarrow as pa

    flat = np.ascontiguousarray(values).reshape(-1)
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(flat.dtype), len(flat), [None, pa.py_buffer(flat)]
    )


def lines_of(cells: Floats, separator: str) -> memoryview:
    """A line for each row, with the fewest digits that give each number back."""
    import pyarrow as pa

    ends = np.full(cells.shape, ord(separator), np.uint8)
    ends[:, -1] = ord("\n")
    return joined(as_arrow(cells).cast(pa.string()), texts_of(ends.reshape(-1, 1)))


def texts_of(letters: Any) -> Any:
    """An Arrow string for each row of bytes."""
    import pyarrow as pa

    offsets = np.arange(len(letters) + 1, dtype=np.int32) * letters.shape[1]
    return pa.StringArray.from_buffers(len(letters), pa.py_buffer(offsets), pa.py_buffer(letters))


def joined(*columns: Any) -> memoryview:
    """The strings of the first row, then those of the second, and so on."""
    import pyarrow.compute as pc

    nothing = texts_of(np.empty((1, 0), np.uint8))[0]
    _, offsets, text = pc.binary_join_element_wise(*columns, nothing).buffers()
    return memoryview(text)[: np.frombuffer(offsets, np.int32)[len(columns[0])]]


def numbers_in(text: bytes, skips_empty: bool = False) -> Floats:
    """Those of a text that has one on each line. Anything else is a ValueError."""
    import pyarrow as pa
    from pyarrow import csv

    if not text or (skips_empty and text.isspace()):
        return np.empty(0)
    try:
        column = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(column_names=["x"], use_threads=False),
            csv.ParseOptions(quote_char=False, ignore_empty_lines=skips_empty),
            csv.ConvertOptions(column_types={"x": pa.float64()}, null_values=["NA"]),
        )["x"]
    except pa.ArrowInvalid as error:
        word = str(error).rpartition("invalid value ")[2].rpartition(": ")[2]
        raise ValueError(f"{word[:40]!s} is not a number") from None
    return as_numpy(column)


def as_numpy(column: Any) -> Floats:
    """Of an Arrow column of numbers, with NaN for null."""
    import pyarrow as pa

    doubles = column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)
    if doubles.null_count:
        return np.asarray(doubles.to_numpy())
    parts = [
        np.frombuffer(x.buffers()[1], float, len(x), 8 * x.offset) for x in doubles.chunks if len(x)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])
