"""Find the table among the rows of a text file or a sheet: under titles, and above notes."""

import math
import re
import unicodedata
from collections import Counter
from pathlib import Path

from bridge.errors import BridgeError
from bridge.formats.cells import MISSING, number

Rows = list[list[str]]
SAMPLE_ROWS, MOST_NOTES = 200, 20
_FENCE = "```"
"""What ends a table that was copied from Markdown."""
_SUMMARY = r"(?i)((?P<total>(grand |sub-?)?totals?)|sum|mean|average):?( ?\(.*\))?"

_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_VALUE = re.compile(r"[#<>~≤≥]|\d(?!/)|(?i:true|false)$")
"""How a cell starts that is no unit, although it is no number: an error, a limit, a date."""


def is_number(cell: str) -> bool:
    return any(number(cell.strip(), mark) is not None for mark in ".,")


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in map(str.strip, row) if cell]


def usual_length(rows: Rows) -> tuple[int, int]:
    """The commonest number of fields, and how many rows have it."""
    counts = Counter(len(row) for row in reversed(rows) if any(map(str.strip, row)))
    return counts.most_common(1)[0] if counts else (0, 0)


def header_row(rows: Rows, path: Path) -> int:
    """The first row that is mostly filled. Titles above it are not."""
    filled = [len(_filled(row)) for row in rows]
    length = usual_length(rows)[0]
    if not length:
        raise BridgeError(f"{path} is empty.")
    width = max(count for count, row in zip(filled, rows, strict=True) if len(row) == length)
    enough = [place for place, count in enumerate(filled) if count > width / 2]
    enough = [place for place in enough if not rows[place][0].startswith("# ")] or enough
    first = next((place for place in enough if len(rows[place]) >= width), enough[0])
    # A sheet pads a line such as "Exported:, 1 May" to the table's width, but does not fill it.
    full = next((place for place in enough if filled[place] >= width), first)
    is_names = not any(is_number(cell) or cell in MISSING for cell in _filled(rows[full]))
    are_titles = all(_is_title(row) for row in rows[first:full] if _filled(row))
    has_numbers = any(is_number(cell) for row in rows[full + 1 : full + 4] for cell in row)
    return full if full > first and is_names and are_titles and has_numbers else first


def _is_title(row: list[str]) -> bool:
    return not is_number(_filled(row)[0]) and _filled(row)[0] not in MISSING


def is_units_row(rows: Rows) -> bool:
    """Whether the first of the rows below a header gives units, such as kg, and no observation.

    It has words over several columns of numbers, or in brackets over one, and nothing else.
    """
    units = []
    for place, cell in enumerate(map(str.strip, rows[0] if rows else [])):
        if cell in MISSING:
            continue
        below = [row[place].strip() for row in rows[1:] if place < len(row)]
        below = [word for word in below if word not in MISSING]
        if is_number(cell) or _VALUE.match(cell):
            return False
        if below and all(map(is_number, below)):
            units.append(cell)
        elif cell in below or not (cell == "-" or _BRACKETED.fullmatch(cell)):
            return False
    return len(units) > 1 or any(map(_BRACKETED.fullmatch, units))


def variable_names(header: list[str], path: Path) -> list[str]:
    """As Stata's import makes them: `Body mass (kg)` is Bodymasskg, and a blank is v3."""
    names = [re.sub(r"\W", "", unicodedata.normalize("NFC", cell)) for cell in header]
    if not any(name[:1].isalpha() or name[:1] == "_" for name in names):
        raise BridgeError(f"{path} has no row with a name for each of its {len(header)} columns.")
    return [n if n and not n[0].isdigit() else f"v{place}" for place, n in enumerate(names, 1)]


def _refuse_summary(row: list[str], above: Rows, path: Path) -> None:
    """A row of totals or means, by its label; or with none, by its numbers."""
    place = next(place for place, cell in enumerate(row) if cell.strip())
    columns = [_filled([own[j] for own in above if j < len(own)]) for j in range(len(row))]
    label, others = row[place].strip(), columns[place]
    if word := re.fullmatch(_SUMMARY, label):
        # Among repeated categories, Average is one more.
        is_category = label in others or (not word["total"] and len(set(others)) < len(others))
        if len(_filled(row)) > 1 and not is_category:
            raise BridgeError(
                f'{path} has a row called "{label}", which seems to sum up the others. '
                "Remove it, or rename it if it is an observation."
            )
    elif place and len(columns[0]) == len(above) > 2 and len(_filled(row)) > 1:
        pairs = [(cell, column) for cell, column in zip(row, columns, strict=True) if cell.strip()]
        sums = [(number(x.strip(), "."), sum(number(y, ".") or 0 for y in own)) for x, own in pairs]
        if all(x and math.isclose(x, total, rel_tol=1e-6) for x, total in sums):
            raise BridgeError(f"{path} has a row that seems to sum up the others. Remove it.")


def notes_below(last: Rows, first: Rows, path: Path) -> int:
    """How many of the `last` rows are notes. `first` are the rows at the top, for comparison."""
    count, is_in_notes = 0, True
    for after, row in enumerate(reversed(last)):
        cells = _filled(row)
        if cells in ([], [_FENCE]):
            count += is_in_notes
            continue
        above = list(filter(_filled, first[: max(1, len(first) - after - 1)]))
        _refuse_summary(row, above, path)
        place = next(place for place, cell in enumerate(row) if cell.strip())
        column = _filled([cell for own in above for cell in own[place : place + 1]])
        is_word = not is_number(cells[0]) and cells[0] not in MISSING and cells[0] not in column
        is_prose = " " in cells[0] and max(map(len, map(_filled, above)), default=0) > 1
        is_name = cells[0].istitle() and ":" not in cells[0] and any(" " in x for x in column)
        is_in_notes &= is_word and is_prose and len(cells) == 1 and not is_name
        count += is_in_notes
    return count
