"""Comma-separated data and its relatives, as spreadsheets and people save them."""

import csv
import itertools
import re
import string
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bridge.errors import BridgeError
from bridge.formats.dataset import Dataset, from_frame

_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 200
_MISSING = [
    *("", ".", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"),
    *(f".{letter}" for letter in string.ascii_lowercase),
]
_ENCODING = "utf-8-sig"
Rows = list[list[str]]


def read_delimited(path: Path, separator: str = "") -> Dataset:
    import pandas as pd

    try:
        with path.open(encoding=_ENCODING, newline="") as file:
            lines = list(itertools.islice(file, _SAMPLE_LINES))
        separator, rows = _separated(lines, separator or _SEPARATORS)
        header_row = _header_row(rows, path)
        header = rows[header_row]
        if _lacks_first_name(rows, header_row):
            header_row, header = header_row - 1, ["", *rows[header_row - 1]]
        names = _variable_names(header, path)
        read: Callable[..., Any] = partial(
            pd.read_csv,
            path,
            sep=separator,
            decimal="," if _has_decimal_commas(separator, rows[header_row + 1 :]) else ".",
            encoding=_ENCODING,
            skiprows=header_row + 1,
            names=range(len(names)),
            index_col=False,
            skipinitialspace=True,
            keep_default_na=False,
        )
        # Threads would each keep a share of the file in memory, long after it is read.
        with warnings.catch_warnings(), pd.option_context("mode.max_threads", 1):
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame: pd.DataFrame = read(na_values=_MISSING)
    except UnicodeDecodeError:
        raise BridgeError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        reason = str(error).rpartition("error: ")[2].strip().rstrip(".")
        raise BridgeError(f"{path} is not a regular table: {reason}.") from None
    _refuse_cut_file(path, separator, len(names))
    filled = frame.notna().any(axis=1)
    if not filled.all():
        # A row of dots or NAs is an observation. Only a row with nothing typed in it is not.
        filled = read(dtype=str).fillna("").map(str.strip).any(axis=1)
    data = from_frame(frame if filled.all() else frame[filled], names)
    for name, column in data.columns.items():
        for text in column.labels.values():
            if any(line.count(separator) >= len(names) - 1 > 0 for line in text.splitlines()[1:]):
                raise BridgeError(
                    f"{path} seems to have a stray quotation mark in column {name}: the cell that "
                    f'starts "{text.splitlines()[0][:30]}" runs on over whole rows.'
                )
    return data


def _usual_length(rows: Rows) -> tuple[int, int]:
    """The commonest number of fields, and how many rows have it."""
    counts = Counter(len(row) for row in reversed(rows) if any(map(str.strip, row)))
    return counts.most_common(1)[0] if counts else (0, 0)


def _separated(lines: list[str], choices: str) -> tuple[str, Rows]:
    """The separator that gives the most rows of one length; on a tie, commas are decimal."""
    readings = {s: list(csv.reader(lines, delimiter=s, skipinitialspace=True)) for s in choices}

    def regularity(separator: str) -> float:
        length, count = _usual_length(readings[separator])
        return count if length > 1 else 0.5 * (separator == ",")

    best = max(choices, key=regularity)
    return best, readings[best]


def _header_row(rows: Rows, path: Path) -> int:
    """The first row that is mostly filled. Titles above it are not."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    length = _usual_length(rows)[0]
    if not length:
        raise BridgeError(f"{path} is empty.")
    width = max(count for count, row in zip(filled, rows, strict=True) if len(row) == length)
    enough = [place for place, count in enumerate(filled) if count > width / 2]
    enough = [place for place in enough if not rows[place][0].startswith("# ")] or enough
    return next((place for place in enough if len(rows[place]) >= width), enough[0])


def _lacks_first_name(rows: Rows, first_full: int) -> bool:
    """R's write.table gives its row names no heading, so the first full row is already data."""
    numeric = any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in rows[first_full])
    return numeric and first_full > 0 and len(rows[first_full - 1]) == len(rows[first_full]) - 1 > 1


def _variable_names(header: list[str], path: Path) -> list[str]:
    """As Stata's import makes them: `Body mass (kg)` is Bodymasskg, and a blank is v3."""
    names = [re.sub(r"\W", "", cell) for cell in header]
    if not any(name[:1].isalpha() or name[:1] == "_" for name in names):
        raise BridgeError(f"{path} has no row with a name for each of its {len(header)} columns.")
    return [n if n and not n[0].isdigit() else f"v{place}" for place, n in enumerate(names, 1)]


def _has_decimal_commas(separator: str, rows: Rows) -> bool:
    """Where this is in doubt, the cells stay text, and using them names the value at fault."""
    cells = [cell.strip() for row in rows for cell in row]
    commas = [cell for cell in cells if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", cell)]
    if separator == "," or not commas:
        return False
    if not all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        return True
    return separator == ";" and not any(re.fullmatch(r"[-+]?\d*\.\d+", cell) for cell in cells)


def _refuse_cut_file(path: Path, separator: str, width: int) -> None:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - (1 << 20)))
        last = re.split(rb"[\r\n]", file.read())[-1].decode(errors="replace")
    fields = len(next(csv.reader([last], delimiter=separator)))
    if 0 < fields < width and last.count('"') % 2 == 0 and re.match(r'\s*"?[-+.\d]', last):
        raise BridgeError(f"{path} is cut short: its last line has {fields} of {width} fields.")
