"""A Stata dataset of any release, opened so that its rows can be read a block at a time.

The layouts are those of Stata's `help dta`. No library gives a file's characteristics, or its
numbers with their extended missing values at the speed of the disk.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.formats.dataset import DAYS, MILLISECONDS, Column, text_column, unusable
from bridge.formats.dta_bytes import Characteristics
from bridge.formats.encodings import decode_words
from bridge.formats.missing import coded_missing
from bridge.formats.reading import CELLS_AT_ONCE, damage

_NUMBERS = {"byte": "i1", "int": "i2", "long": "i4", "float": "f4", "double": "f8"}
_TAGGED_TYPES = dict(zip(range(65530, 65524, -1), [*_NUMBERS, "alias"], strict=True))
_TAGGED_TYPES |= {32768: "strL"} | {size: f"str{size}" for size in range(1, 2046)}
_OLD_TYPES = dict(enumerate(_NUMBERS, 251)) | {size: f"str{size}" for size in range(1, 245)}
_OLDEST_TYPES = dict(zip(b"bilfd", _NUMBERS, strict=True))
_OLDEST_TYPES |= {127 + size: f"str{size}" for size in range(1, 129)}
_FIRST_MISSING = {
    "byte": (101, 1),
    "int": (32_741, 1),
    "long": (2_147_483_621, 1),
    "float": (2.0**127, 2.0**115),
    "double": (2.0**1023, 2.0**1011),
}
_LETTERS = 26
_TIME_UNITS = {
    "c": MILLISECONDS,
    "d": DAYS,
    "w": "weeks",
    "m": "months",
    "q": "quarters",
    "h": "half-years",
    "y": "years",
}
"""By the letter after %t in a display format."""


def is_dta(head: bytes) -> bool:
    is_old = len(head) > 3 and 102 <= head[0] <= 115 and head[1] <= 2 and head[2] <= 1
    return is_old or head.startswith(b"<stata_dta>")


def _width(storage: str) -> int:
    if storage in _NUMBERS:
        return int(_NUMBERS[storage][1])
    return {"strL": 8, "alias": 0}[storage] if storage in ("strL", "alias") else int(storage[3:])


def _time_unit(display_format: str) -> str:
    """%td was once %d."""
    match = re.match(r"%-?(?:t|(?=d))(\w)", display_format)
    return _TIME_UNITS.get(match[1].lower(), "") if match else ""


class _Cursor:
    order: Literal["little", "big"] = "little"
    encoding = ""
    """Only formats from 118 on state one."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size = file, size

    @property
    def place(self) -> int:
        return self._file.tell()

    @property
    def left(self) -> int:
        return self._size - self.place

    def skip(self, count: int) -> None:
        if not 0 <= count <= self.left:
            raise EOFError("it ends too soon (truncated)")
        self._file.seek(count, 1)

    def take(self, count: int) -> bytes:
        self.skip(count)
        self._file.seek(-count, 1)
        return self._file.read(count)

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), self.order)

    def numbers(self, count: int, kind: str) -> list[int]:
        dtype = np.dtype(kind).newbyteorder(self.order)
        found: list[int] = np.frombuffer(self.take(count * dtype.itemsize), dtype).tolist()
        return found

    def decode(self, fields: Iterable[bytes]) -> list[str]:
        return decode_words([field.partition(b"\0")[0] for field in fields], self.encoding)

    def texts(self, count: int, size: int) -> list[str]:
        raw = self.take(count * size)
        return self.decode(raw[start : start + size] for start in range(0, len(raw), size))

    def meets(self, mark: str) -> bool:
        found = self._file.read(len(mark))
        if found != mark.encode():
            self._file.seek(-len(found), 1)
        return found == mark.encode()

    def expect(self, mark: str) -> None:
        if self.take(len(mark)) != mark.encode():
            raise ValueError(f"{mark} is not in its place")


class DtaFile:
    names: list[str]
    labels: list[str]
    storage: list[str]
    row_count: int

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self.characteristics: Characteristics = {}
        self._label_sets: dict[str, dict[int, str]] = {}
        self._long_texts: dict[bytes, tuple[int, int]] = {}
        with path.open("rb") as file, damage(path):
            if not is_dta(head := file.read(16)):
                raise BridgeError(f"{path} is {'not a Stata dataset' if head else 'empty'}.")
            file.seek(0)
            self._cursor = cursor = _Cursor(file, path.stat().st_size)
            if cursor.meets("<stata_dta><header><release>"):
                self._read_tagged(cursor, path)
            else:
                self._read_untagged(cursor)

    def _read_tagged(self, at: _Cursor, path: Path) -> None:
        self._release = release = int(at.take(3))
        if not 117 <= release <= 121:
            raise BridgeError(f"{path} is in format {release}. Save it with Stata's saveold.")
        is_unicode, is_wide = release > 117, release in (119, 121)
        name_size, at.encoding = (129, "utf-8") if is_unicode else (33, "")
        at.expect("</release><byteorder>")
        at.order = "big" if at.take(3) == b"MSF" else "little"
        at.expect("</byteorder><K>")
        count = at.number(4 if is_wide else 2)
        at.expect("</K><N>")
        self.row_count = at.number(8 if is_unicode else 4)
        at.expect("</N><label>")
        at.skip(at.number(2 if is_unicode else 1))
        at.expect("</label><timestamp>")
        at.skip(at.number(1))
        at.expect("</timestamp></header><map>")
        at.skip(14 * 8)
        at.expect("</map><variable_types>")
        self._set_types(at.numbers(count, "u2"), _TAGGED_TYPES)
        at.expect("</variable_types><varnames>")
        self.names = at.texts(count, name_size)
        at.expect("</varnames><sortlist>")
        at.skip(2 * count + 2)
        if not at.meets("</sortlist>"):
            at.skip(2 * count + 2)
            at.expect("</sortlist>")
        at.expect("<formats>")
        self._formats = at.texts(count, 57 if is_unicode else 49)
        at.expect("</formats><value_label_names>")
        self._label_set_names = at.texts(count, name_size)
        at.expect("</value_label_names><variable_labels>")
        self.labels = at.texts(count, 321 if is_unicode else 81)
        at.expect("</variable_labels><characteristics>")
        while at.meets("<ch>"):
            self._read_characteristic(at, at.number(4), name_size)
            at.expect("</ch>")
        at.expect("</characteristics><data>")
        self._pass_data(at)
        at.expect("</data><strls>")
        while at.meets("GSO"):
            self._find_long_text(at, 3 if is_wide else 2 if is_unicode else 4)
        at.expect("</strls><value_labels>")
        while at.meets("<lbl>"):
            self._read_label_set(at, name_size)
            at.expect("</lbl>")
        at.expect("</value_labels></stata_dta>")

    def _read_untagged(self, at: _Cursor) -> None:
        self._release = release = at.number(1)
        at.order = "big" if at.take(3)[0] == 1 else "little"
        name_size, label_size = 33 if release > 108 else 9, 81 if release > 106 else 32
        count, self.row_count = at.number(2), at.number(4 if release > 102 else 2)
        at.skip(label_size + 18 * (release > 104))
        self._set_types(
            at.take(count), _OLD_TYPES if release == 111 or release > 112 else _OLDEST_TYPES
        )
        self.names = at.texts(count, name_size)
        at.skip(2 * count + 2)
        self._formats = at.texts(count, 49 if release > 113 else 12 if release > 104 else 7)
        self._label_set_names = at.texts(count, name_size)
        self.labels = at.texts(count, label_size)
        while release > 104:
            kind, length = at.number(1), at.number(4 if release > 108 else 2)
            if not kind:
                break
            self._read_characteristic(at, length, name_size)
        self._pass_data(at)
        while at.left and release > 105:
            self._read_label_set(at, name_size)
        while at.left:
            length, (name,) = at.number(2), at.texts(1, 10)
            codes = at.numbers(length, "i2")
            self._label_sets[name] = dict(zip(codes, at.texts(length, 8), strict=True))

    def _set_types(self, codes: Sequence[int], types: dict[int, str]) -> None:
        if not types.keys() >= set(codes):
            raise ValueError("a variable is of no known type")
        self.storage = [types[code] for code in codes]
        self._offsets = [0, *itertools.accumulate(map(_width, self.storage))]

    def _pass_data(self, at: _Cursor) -> None:
        self._start = at.place
        self.row_count *= self._offsets[-1] > 0
        at.skip(self.row_count * self._offsets[-1])

    def _read_characteristic(self, at: _Cursor, length: int, name_size: int) -> None:
        raw = at.take(length)
        fields = raw[:name_size], raw[name_size : 2 * name_size], raw[2 * name_size :]
        owner, name, text = at.decode(fields)
        self.characteristics[owner, name] = text

    def _find_long_text(self, at: _Cursor, variable_size: int) -> None:
        """A cell holds the variable and the row under which its text is filed, in eight bytes."""
        variable, row = at.number(4), at.number(4 if self._release == 117 else 8)
        cell = variable.to_bytes(variable_size, at.order)
        cell += row.to_bytes(8 - variable_size, at.order)
        at.skip(1)
        length = at.number(4)
        self._long_texts[cell.rstrip(b"\0")] = at.place, length
        at.skip(length)

    def _read_label_set(self, at: _Cursor, name_size: int) -> None:
        at.skip(4)
        (name,) = at.decode([at.take(name_size + 3)[:name_size]])
        count, length = at.number(4), at.number(4)
        starts, codes, text = at.numbers(count, "u4"), at.numbers(count, "i4"), at.take(length)
        edges = sorted({*starts, length})
        fields = (text[start:end] for start, end in itertools.pairwise(edges))
        words = dict(zip(edges, at.decode(fields), strict=False))
        pairs = zip(codes, starts, strict=True)
        first_missing = _FIRST_MISSING["long"][0]
        self._label_sets[name] = {k: words.get(x, "") for k, x in pairs if k < first_missing}

    def is_numeric(self, place: int) -> bool:
        return self.storage[place] in _NUMBERS

    def _blocks(self) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        size = self._offsets[-1]
        step = max(1, 8 * CELLS_AT_ONCE // max(size, 1))
        with self._path.open("rb") as file, damage(self._path):
            file.seek(self._start)
            for first in range(0, self.row_count, step):
                count = min(step, self.row_count - first)
                yield first, np.frombuffer(file.read(count * size), np.uint8).reshape(count, size)

    def _cells(self, block: NDArray[np.uint8], place: int, count: int = 1) -> NDArray[Any]:
        """[row, variable], for neighbours of one type."""
        raw, storage = (
            block[:, self._offsets[place] : self._offsets[place + count]],
            self.storage[place],
        )
        if storage not in _NUMBERS:
            return raw.view(f"S{_width(storage)}").copy()
        values = raw.view(np.dtype(_NUMBERS[storage]).newbyteorder(self._cursor.order))
        with np.errstate(invalid="ignore"):
            return self._with_missing(values.astype(float), storage)

    def _with_missing(self, values: Floats, storage: str) -> Floats:
        """Each type keeps its 27 largest values for the missing ones, and before Stata 8 one."""
        first, step = _FIRST_MISSING[storage]
        if self._release < 112 and step == 1:
            first += _LETTERS
        if self._release < 106 and storage == "double":
            values[values == 2.0**333] = np.nan
        if (missing := values >= first).any():
            letters = np.minimum((values[missing] - first) / step, _LETTERS)
            values[missing] = coded_missing(letters * (self._release >= 112))
        return values

    def tiles(self) -> Iterator[tuple[int, int, Floats]]:
        """All numbers, as a first row, a first variable and the cells from there on."""
        counts = [len(list(group)) for _, group in itertools.groupby(self.storage)]
        groups = list(zip(itertools.accumulate(counts, initial=0), counts, strict=False))
        for first, block in self._blocks():
            for place, count in groups:
                if self.is_numeric(place):
                    yield first, place, self._cells(block, place, count)

    def columns(self, places: list[int]) -> list[Column]:
        cells = {
            place: np.empty(self.row_count, float if self.is_numeric(place) else f"S{width}")
            for place in places
            if (width := _width(self.storage[place]))
        }
        for first, block in self._blocks() if cells else ():
            for place, values in cells.items():
                values[first : first + len(block)] = self._cells(block, place)[:, 0]
        alias = unusable(self.row_count, "it is an alias of a variable in another frame")
        return [self._column(x, cells.pop(x)) if x in cells else alias for x in places]

    def _column(self, place: int, cells: NDArray[Any]) -> Column:
        base = self.characteristics.get((self.names[place], "fv_base"), "")
        if self.is_numeric(place):
            labels = self._label_sets.get(self._label_set_names[place], {})
            storage, unit = self.storage[place], _time_unit(self._formats[place])
            return Column(cells, dict(labels), base=base, storage=storage, time_unit=unit)
        distinct, codes = np.unique(cells, return_inverse=True)
        raw = distinct.tolist()
        if self.storage[place] == "strL":
            with self._path.open("rb") as file:
                for number, cell in enumerate(raw):
                    start, length = self._long_texts.get(cell, (0, 0))
                    file.seek(start)
                    # A binary string has no closing zero, and may have others inside it.
                    raw[number] = file.read(length).removesuffix(b"\0")
            words = text_column(decode_words(raw, self._cursor.encoding))
        else:
            words = text_column(self._cursor.decode(raw))
        return Column(words.values[codes], words.labels, is_text=True)
