"""Comma-separated data and its relatives, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import itertools
import re
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

import numpy as np

from bridge.errors import BridgeError
from bridge.formats import cells, tables
from bridge.formats.dataset import Column, Dataset, from_series
from bridge.formats.encodings import file_encoding, open_text
from bridge.formats.reading import on_demand
from bridge.formats.tables import Rows

if TYPE_CHECKING:
    import pandas as pd

SEPARATORS = "\t;|,"
_SAMPLE_CHARACTERS, _SAMPLE_CELLS, _FEWEST_SAMPLE_LINES = 1 << 18, 5_000, 20
_BYTE_ORDER_MARK = "\ufeff"


class Delimited:
    """One pass finds the table and checks its shape. pandas then reads the columns asked for."""

    def __init__(
        self, path: Path, separators: str, encoding: str = "", skips_units: bool = False
    ) -> None:
        self._path, self._shown = path.absolute(), path
        self._encoding = encoding or file_encoding(path)
        with self._complaints(), open_text(path, self._encoding) as file:
            lines = file.readlines(_SAMPLE_CHARACTERS)
            lines += itertools.islice(file, max(0, _FEWEST_SAMPLE_LINES - len(lines)))
            sample = [x.removeprefix(_BYTE_ORDER_MARK) for x in lines[: tables.SAMPLE_ROWS]]
            if "\0" in "".join(sample[:1]):
                raise BridgeError(f'{path} is not plain text. Save it as "CSV UTF-8".')
            self._separator, rows = _separated(sample, separators)
            place = tables.header_row(rows, path)
            self.header = rows[place]
            if _lacks_first_name(rows, place):
                place, self.header = place - 1, ["", *rows[place - 1]]
            if skips_units and tables.is_units_row(rows[place + 1 :]):
                place += 1
            reader = self._reader(sample)
            deque(itertools.islice(reader, place + 1), 0)
            self._lines_above = reader.line_num
            self._first = [row for row in rows[place + 1 :] if any(map(str.strip, row))]
            self._scan(itertools.chain(lines[reader.line_num :], file), reader.line_num)
        some = itertools.islice(itertools.chain(*self._first), _SAMPLE_CELLS)
        self._mark = cells.decimal_mark(some)

    def _reader(self, lines: Any) -> Any:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True)

    @contextmanager
    def _complaints(self) -> Iterator[None]:
        csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
        try:
            yield
        except (ValueError, csv.Error) as error:
            reason = str(error).rpartition("error: ")[2].strip().rstrip(".")
            raise BridgeError(f"{self._shown} is not a regular table: {reason}.") from None

    def _scan(self, lines: Iterator[str], line_number: int) -> None:
        """A row of dots or NAs is an observation. Only a row with nothing typed in it is not."""
        separator, width, blanks = self._separator, len(self.header), f"{self._separator} \t\r\n"
        has_text, last = bytearray(), deque[tuple[int, str | list[str]]](maxlen=tables.MOST_NOTES)
        line, fields, self._is_bare = "\n", width, True
        for line in lines:
            line_number += 1
            row: str | list[str] = line
            if '"' in line or separator == " ":
                row = next(reader := self._reader(itertools.chain([line], lines)))
                if reader.line_num > 1:
                    self._refuse_stray_quote(row, line_number)
                line_number += reader.line_num - 1
                fields, is_filled = len(row), any(map(str.strip, row))
            else:
                fields, is_filled = line.count(separator) + 1, bool(line.lstrip(blanks))
            if fields > width and any(map(str.strip, self._split(row)[width:])):
                raise ValueError(f"Expected {width} fields in line {line_number}, saw {fields}")
            self._is_bare &= fields == width and is_filled and row is line
            if is_filled:
                last.append((len(has_text), row))
            has_text.append(is_filled)
        is_cut = fields < width and not line.endswith(("\r", "\n"))
        if is_cut and re.match(r'\s*"?[-+.\d]', line):
            raise BridgeError(
                f"{self._shown} is cut short: its last line has {fields} of {width} fields."
            )
        notes = tables.notes_below([self._split(row) for _, row in last], self._first, self._shown)
        end = last[-notes - 1][0] + 1 if notes < len(last) else last[0][0] if last else 0
        self._kept = np.frombuffer(has_text, bool)[:end]
        self.row_count = int(self._kept.sum())
        self._is_bare &= not notes

    @contextmanager
    def bare_rows(self) -> Iterator[tuple[BinaryIO, bytes]]:
        """The file at its first row, and its separator.

        It is a ValueError unless each line is a whole row of UTF-8, with no quotes or decimal
        commas.
        """
        if not self._is_bare or self._decimal != "." or self._encoding != "utf_8":
            raise ValueError
        with open_text(self._path, self._encoding) as text:
            start = len("".join(itertools.islice(text, self._lines_above)).encode())
        with self._path.open("rb", buffering=1 << 20) as file:
            file.seek(start)
            yield file, self._separator.encode()

    def first_cells(self, place: int) -> Iterator[str]:
        """Those of a column in the rows that were sampled, unless they are missing."""
        words = (row[place].strip() for row in self._first if place < len(row))
        return (word for word in words if word not in cells.MISSING)

    def _split(self, row: str | list[str]) -> list[str]:
        return row.rstrip("\r\n").split(self._separator) if isinstance(row, str) else row

    def _refuse_stray_quote(self, row: list[str], line_number: int) -> None:
        for name, text in zip(self.header, row, strict=False):
            first, *others = text.splitlines() or [""]
            if any(x.count(self._separator) >= len(self.header) - 1 > 0 for x in others):
                raise BridgeError(
                    f"{self._shown} seems to have a stray quotation mark in column {name}, line "
                    f'{line_number}: the cell that starts "{first[:30]}" runs on over whole rows.'
                )

    def frames(self, places: list[int], rows: int, dtype: Any = None) -> Iterator[pd.DataFrame]:
        """The columns at these places, so many rows at a time."""
        import pandas as pd

        with open_text(self._path, self._encoding) as file, self._complaints():
            deque(itertools.islice(file, self._lines_above), 0)
            width, done = len(self.header), 0
            # pandas takes a table's width from its first line, and the file's may be short.
            source = _Headed(f"{self._separator * (width - 1)}x\n", file)
            reader = pd.read_csv(  # type: ignore[call-overload]
                source,
                sep=self._separator,
                decimal=self._decimal,
                header=0,
                names=range(width),
                usecols=places,
                index_col=False,
                dtype=dtype,
                skipinitialspace=True,
                skip_blank_lines=False,
                na_values=cells.MISSING,
                keep_default_na=False,
                iterator=True,
                **_exact_parsing(pd.__version__),
            )
            with reader:
                while done < len(self._kept):
                    kept = self._kept[done : done + rows]
                    with warnings.catch_warnings():
                        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                        warnings.simplefilter("ignore", pd.errors.ParserWarning)
                        frame = reader.read(len(kept))
                    if len(frame) != len(kept):
                        raise ValueError("its quotation marks leave its rows in doubt")
                    done += len(kept)
                    yield frame if kept.all() else frame[kept]

    @property
    def _decimal(self) -> str:
        """Between semicolons, numbers such as 1.234 stay text until something shows their sense."""
        is_comma = self._mark == "," or (not self._mark and self._separator == ";")
        return "," if is_comma and self._separator != "," else "."

    def columns(self, places: list[int], dates: bool) -> list[Column]:
        import pandas as pd

        if not self.row_count:
            return [Column(np.empty(0)) for _ in places]
        # Decimal commas between commas are in quotes, and leave 1.234 in doubt.
        is_doubtful = self._mark == self._separator
        (frame,) = self.frames(places, len(self._kept), str if is_doubtful else None)
        spelt = [place for place in places if frame[place].dtype.kind not in "biuf"]
        mixed = [place for place in spelt if pd.api.types.infer_dtype(frame[place]) != "string"]
        if mixed:
            (frame[mixed],) = self.frames(mixed, len(self._kept), str)
        return [
            cells.from_text(frame[place], "" if is_doubtful else self._mark, dates)
            if place in spelt
            else from_series(frame[place])
            for place in places
        ]


def _exact_parsing(pandas_version: str) -> dict[str, str]:
    """Before 3.1, pandas misses the nearest double unless asked. From then on, asking warns."""
    release = tuple(map(int, pandas_version.split(".")[:2]))
    return {"float_precision": "round_trip"} if release < (3, 1) else {}


class _Headed:
    """A file with a line put before it."""

    def __init__(self, line: str, file: TextIO) -> None:
        self._line, self._file = line, file

    def read(self, size: int = -1) -> str:
        line, self._line = self._line, ""
        return line or self._file.read(size)

    def __iter__(self) -> Iterator[str]:
        return iter(self.read, "")


def read_delimited(
    path: Path, separator: str = "", as_stata: bool = False, encoding: str = ""
) -> Dataset:
    """Stata leaves dates as text, and a row of units as an observation for a do-file to drop."""
    table = Delimited(path, separator or SEPARATORS, encoding, skips_units=not as_stata)
    names = tables.variable_names(table.header, path)
    return on_demand(path, names, table.row_count, partial(table.columns, dates=not as_stata))


def _separated(lines: list[str], choices: str) -> tuple[str, Rows]:
    """The separator that gives the most rows of one length; on a tie, commas are decimal."""
    readings = {s: list(csv.reader(lines, delimiter=s, skipinitialspace=True)) for s in choices}

    def regularity(separator: str) -> float:
        length, count = tables.usual_length(readings[separator])
        return count if length > 1 else 0.5 * (separator == ",")

    best = max(choices, key=regularity)
    return best, readings[best]


def _lacks_first_name(rows: Rows, first_full: int) -> bool:
    """R's write.table gives its row names no heading, so the first full row is already data."""
    numeric = any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in rows[first_full])
    return numeric and first_full > 0 and len(rows[first_full - 1]) == len(rows[first_full]) - 1 > 1
