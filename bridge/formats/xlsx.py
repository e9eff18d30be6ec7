"""Excel workbooks as input. Formulas give the values that were saved with them."""

import datetime
import re
import zipfile
import zlib
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from bridge.errors import BridgeError
from bridge.formats import cells, tables
from bridge.formats.dataset import DAYS, MILLISECONDS, Column, Dataset, unusable
from bridge.formats.reading import CELLS_AT_ONCE, check_unpacked, chosen_part, damage, on_demand
from bridge.formats.times import in_unit
from bridge.formats.xlsx_styles import find_time_columns

_BYTES_A_CELL = 32
_CELL = re.compile(rb"<(?:\w{1,20}:)?(row|c)(?=[\s/>])([^<>]*)>")
_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,9})(\d{1,12})""")


@lru_cache(maxsize=1 << 14)
def _column_number(letters: bytes) -> int:
    return sum((x - ord("A") + 1) * 26**place for place, x in enumerate(letters.upper()[::-1]))


def _extent(file: IO[bytes]) -> int:
    """The cells from A1 to the last filled row and column. One with no address is the next."""
    row = column = height = width = 0
    rest = b""
    while chunk := file.read(CELLS_AT_ONCE):
        text, mark, rest = (rest + chunk).rpartition(b">")
        for tag, attributes in _CELL.findall(text + mark):
            address = _ADDRESS.search(attributes)
            if tag == b"row":
                row, column = int(address[2]) if address else row + 1, 0
                continue
            column = _column_number(address[1]) if address else column + 1
            if not attributes.endswith(b"/"):
                height, width = max(height, int(address[2]) if address else row), max(width, column)
        rest = rest[-CELLS_AT_ONCE:]
    return height * width


def _check_size(path: Path) -> None:
    """calamine makes room for that whole rectangle, or ends the process."""
    with zipfile.ZipFile(path) as book:
        check_unpacked(path, sum(member.file_size for member in book.infolist()))
        for member in book.infolist():
            with book.open(member) as file:
                check_unpacked(path, _BYTES_A_CELL * _extent(file))


def _text(cell: Any) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer()
    return f"{cell:.0f}" if is_whole else str(cell)


def _as_text(rows: list[list[Any]]) -> tables.Rows:
    return [list(map(_text, row)) for row in rows]


def _is_table(sheet: Any) -> bool:
    """Rather than a cover or some notes."""
    rows = _as_text(sheet.to_python(nrows=tables.SAMPLE_ROWS))
    return sum(any(map(tables.is_number, row)) for row in rows[1:]) > 1


def _rows_of(path: Path, part: str) -> tuple[list[list[Any]], str, int]:
    """Return the rows, the name of their sheet, and how many empty columns are left of them."""
    import python_calamine as calamine

    faults = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError)
    with damage(path, *faults):
        if not zipfile.is_zipfile(path):
            raise BridgeError(f"{path} is not an Excel workbook, or is cut short or encrypted.")
        _check_size(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            sheets = {
                about.name: book.get_sheet_by_name(about.name, load_merged_cells=True)
                for about in book.sheets_metadata
                if about.typ == calamine.SheetTypeEnum.WorkSheet
                and (part or about.visible == calamine.SheetVisibleEnum.Visible)
            }
            filled = [name for name, sheet in sheets.items() if sheet.height]
            if not filled:
                raise BridgeError(f"{path} is empty.")
            likely = [name for name in filled if part or _is_table(sheets[name])] or filled
            sheet = sheets[name := chosen_part(path, part, likely, "sheet")]
            return _unmerged(sheet), name, sheet.start[1] if sheet.start else 0


def _unmerged(sheet: Any) -> list[list[Any]]:
    """A cell that is merged down a column, as the name of a group often is, serves every row."""
    rows: list[list[Any]] = sheet.to_python()
    (top, left), done = sheet.start, dict[int, int]()
    for (first, column), (last, other) in sorted(sheet.merged_cell_ranges):
        place, first, last = column - left, first - top, last - top
        if (
            column == other
            and done.get(place, 0) <= first < len(rows)
            and 0 <= place < len(rows[0])
        ):
            done[place] = last + 1
            for row in rows[first + 1 : last + 1]:
                row[place] = rows[first][place]
    return rows


def read_xlsx(path: Path, part: str = "") -> Dataset:
    rows, sheet, margin = _rows_of(path, part)
    rows = [row for row in rows if any(str(cell).strip() for cell in row)]
    sample = _as_text(rows[: tables.SAMPLE_ROWS])
    place = tables.header_row(sample, path)
    names = tables.variable_names(sample[place], path)
    if tables.is_units_row(sample[place + 1 :]):
        place += 1
    body = rows[place + 1 :]
    notes = tables.notes_below(_as_text(body[-tables.MOST_NOTES :]), sample[place + 1 :], path)
    body = body[: len(body) - notes]
    typed = (x for row in body[: tables.SAMPLE_ROWS] for x in row if isinstance(x, str))
    mark = cells.decimal_mark(typed)
    whole_path = path.absolute()

    @cache
    def time_places() -> set[int]:
        with damage(whole_path, zipfile.BadZipFile, SyntaxError):
            columns = find_time_columns(whole_path, sheet)
        return {_column_number(letters.encode()) - 1 - margin for letters in columns}

    def column_at(place: int) -> Column:
        values = [row[place] for row in body]
        column = _column(values, mark)
        has_days = column.time_unit == DAYS and any(isinstance(x, datetime.date) for x in values)
        return in_unit(column, MILLISECONDS) if has_days and place in time_places() else column

    return on_demand(path, names, len(body), partial(map, column_at))


def _column(values: list[Any], mark: str) -> Column:
    """Cells that hold numbers or dates are taken as they are, and text is read as in a CSV file."""
    import pandas as pd

    is_number = np.array([isinstance(x, int | float) for x in values], bool)
    rest = [None if own else x for x, own in zip(values, is_number, strict=True)]
    texts = [str(x) if isinstance(x, datetime.date | datetime.time) else x for x in rest]
    column = cells.from_text(pd.Series(texts, dtype=object), mark)
    if is_number.any() and any(isinstance(x, datetime.date) for x in rest):
        row = int(is_number.argmax())
        problem = f"it holds dates, but in observation {row + 1} the number {_text(values[row])}"
        return unusable(len(values), problem)
    has_percentages = any(isinstance(x, str) and "%" in x for x in rest)
    if (column.is_text or has_percentages) and is_number.any():
        return cells.from_text(pd.Series(list(map(_text, values))), mark)
    column.values[is_number] = [x for x, own in zip(values, is_number, strict=True) if own]
    return column
