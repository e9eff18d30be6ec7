"""Numbers, dates and missing values, as people and spreadsheets spell them."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.formats.dataset import (
    DAYS,
    MILLISECONDS,
    Column,
    from_timestamps,
    text_column,
    unusable,
)

if TYPE_CHECKING:
    import pandas as pd

MISSING = [
    *("", ".", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"),
    *(f".{letter}" for letter in string.ascii_lowercase),
]
_ANY_CASE = {word.lower() for word in MISSING}
_TRUTHS = {"true": 1.0, "false": 0.0}
_MONEY = r"[$€£¥₹]"
_AROUND = re.compile(rf"(\(?)(?:{_MONEY} ?)?([-+]?)(?:{_MONEY} ?)?(.*?)(?: ?{_MONEY}| ?(%))?(\)?)")
_DIGITS = {
    mark: re.compile(
        rf"(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:\d{{0,2}}(?:,\d\d)+(?=,))?([{other} '])\d{{3}}"
        rf"(?:\1\d{{3}})*)(?:[{mark}]\d*)?(?:[eE][-+]?\d{{1,3}})?|(?i:inf|infinity)",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_PLAINER = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
_LONGEST_CELL = 60
_DAYS = [
    *("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *(
        form.replace("M", month)
        for month in ("%b", "%B")
        for form in ("%dM%Y", "%d M %Y", "%d-M-%Y", "M %d, %Y", "M %d %Y", "%A, M %d, %Y")
    ),
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_SHORT_YEAR = r"\d\d?([/.-])(\d\d?|[A-Za-z]{3})\1\d\d( .*)?"
_OTHER_CODE_PAGE = re.compile("[ -/\x80-\u02ff\u2013-\u2122]+")
"""Another script, read as Windows-1252. What seems a no-break space is then one of its letters."""


def number(word: str, mark: str) -> float | None:
    """With `mark` for decimals: 1,234.5, $12, 15%, or (3) and 3- as accountants write -3."""
    plain = unicodedata.normalize("NFKC", word[:_LONGEST_CELL]).translate(_PLAINER)
    plain = f"-{plain[:-1]}" if plain.endswith("-") else plain
    around = _AROUND.fullmatch(plain) if len(word) < _LONGEST_CELL else None
    if not around or len(around[1]) != len(around[5]) or not _DIGITS[mark].fullmatch(around[3]):
        return None
    digits = re.sub(rf"(?![{mark}])[., ']", "", around[3]).replace(",", ".")
    size = float(Decimal(digits).scaleb(-2)) if around[4] else float(digits)
    return -size if around[1] or around[2] == "-" else size


def decimal_mark(cells: Iterable[str]) -> str:
    """The one that numbers leave in no doubt, as 1,5 does and 1,234 does not; or else empty."""
    found = set()
    for word in {cell.strip() for cell in cells if "." in cell or "," in cell}:
        fitting = [mark for mark in ".," if number(word, mark) is not None]
        found |= set(fitting if len(fitting) == 1 else [])
    return found.pop() if len(found) == 1 else ""


def _tidied(word: str) -> str:
    """Spellings that look alike are one category."""
    unpadded = unicodedata.normalize("NFC", word).rstrip("\0")
    if _OTHER_CODE_PAGE.fullmatch(unpadded) and any(map(str.isalpha, unpadded)):
        return unpadded.strip(" ")
    return unpadded.replace("\N{NO-BREAK SPACE}", " ").strip()


def from_text(cells: pd.Series[Any], mark: str, dates: bool = True) -> Column:
    """`mark` is the file's decimal mark, or empty where that is not known."""
    codes, distinct = cells.factorize()
    words = [_tidied(str(cell)) for cell in distinct.tolist()]
    present = [place for place, word in enumerate(words) if word.lower() not in _ANY_CASE]
    known = [words[place] for place in present]
    if not (column := _numbers(known, mark) or (dates and _dates(known))):
        # Among words, Na is sodium.
        present = [place for place, word in enumerate(words) if word not in MISSING]
        column = text_column([words[place] for place in present])
    values = np.full(len(words) + 1, np.nan)
    values[present] = column.values
    return replace(column, values=values[codes])


def _has_mixed_units(words: list[str]) -> bool:
    """Beside a plain 2, 4% may be 4 or 0.04. Nor do dollars and euros make one variable."""
    percentages = {"%" in word for word in words if word.strip("0.,")}
    return len(percentages) > 1 or len(set(re.findall(_MONEY, "".join(words)))) > 1


def _numbers(words: list[str], mark: str) -> Column | None:
    if all(word.lower() in _TRUTHS for word in words):
        return Column(np.array([_TRUTHS[word.lower()] for word in words]))
    if _has_mixed_units(words):
        return None
    readings = {
        own: np.array([number(word, own) for word in words], float)
        for own in ".,"
        if number(words[0], own) is not None
    }
    readings = {own: values for own, values in readings.items() if not np.isnan(values).any()}
    if len(readings) < 2 or mark:
        found = readings.get(mark, next(iter(readings.values()), None))
        return None if found is None else Column(found)
    for word, *either in zip(words, *readings.values(), strict=True):
        if either[0] != either[1]:
            return unusable(
                len(words),
                f'"{word}" could mean {min(either):g} or {max(either):.0f}. Save the file without '
                "separators of thousands, with commas between its columns and points for decimals",
            )
    return Column(readings["."])


def _dates(words: list[str]) -> Column | None:
    import pandas as pd

    def parsed(some: list[str], form: str) -> pd.Series[Any]:
        return pd.to_datetime(pd.Series(some), format=form, errors="coerce", utc=True)

    remedy = "Write dates as 2024-01-31"
    if all(re.fullmatch(_SHORT_YEAR, word) for word in words):
        return unusable(len(words), f'the date "{words[0]}" has no century. {remedy}')
    if not all(re.search(r"\d{4}", word) and 8 <= len(word) < _LONGEST_CELL for word in words):
        return None
    if re.match(r"\d{4}-\d\d?-\d", words[0]):
        forms = ["ISO8601"]
    else:
        times = _TIMES[1:] if ":" in words[0] else _TIMES[:1]
        forms = [day + time for day in _DAYS for time in times]
        forms = [form for form in forms if parsed(words[:1], form).notna().all()]
    readings = [own for form in forms if (own := parsed(words, form)).notna().all()]
    for other in readings[1:]:
        if len(differing := np.flatnonzero(other != readings[0])):
            doubt = f'the date "{words[differing[0]]}" could have its day or its month first'
            return unusable(len(words), f"{doubt}. {remedy}")
    has_times = any(re.search(r":|\dT\d", word) for word in words)
    return from_timestamps(readings[0], MILLISECONDS if has_times else DAYS) if readings else None
