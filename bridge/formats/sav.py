"""SPSS data as input. The codes that SPSS takes for missing are missing."""

import re
import subprocess
import sys
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bridge.errors import BridgeError
from bridge.formats.dataset import DAYS, MILLISECONDS, Column, Dataset, legal_name, text_column
from bridge.formats.encodings import decode_words
from bridge.formats.reading import check_unpacked, damage, on_demand

_TRIAL = """
import codecs, pyreadstat, sys
about = pyreadstat.read_sav(sys.argv[1], metadataonly=True, output_format="dict")[1]
print(codecs.lookup(about.file_encoding).name)
"""
_AS_BYTES = "ISO-8859-1"
"""ReadStat refuses a whole file for one stray byte, and drops one that ends a string."""
_SECONDS_A_DAY = 86_400
_SECONDS_FROM_1582_TO_1960 = 137_775 * _SECONDS_A_DAY


def _read(path: Path, **choices: Any) -> tuple[Any, Any]:
    import pyreadstat

    faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UserWarning)
    with damage(path, *faults), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        cells, about = pyreadstat.read_sav(
            path,
            output_format="dict",
            disable_datetime_conversion=True,
            encoding=_AS_BYTES,
            **choices,
        )
    return cells, about


def read_sav(path: Path) -> Dataset:
    # ReadStat crashes on some damaged headers, so a process of its own meets this one first.
    trial = subprocess.run(
        [sys.executable, "-P", "-c", _TRIAL, path], capture_output=True, check=False
    )
    if trial.returncode not in (0, 1):
        raise BridgeError(f"{path} is damaged: its list of variables cannot be read.")
    encoding, about = trial.stdout.decode().strip(), _read(path, metadataonly=True)[1]
    names, rows = about.column_names, about.number_rows
    if rows is None or rows < 0:
        # Some programs do not say how many cases follow.
        rows = len(_read(path, usecols=names[:1])[0][names[0]]) if names else 0
    check_unpacked(path, rows * len(names))
    legal = list(map(legal_name, _decode(names, encoding)))
    return on_demand(path, legal, rows, partial(_columns, path.absolute(), about, encoding, rows))


def _decode(words: Iterable[str | None], encoding: str) -> list[str]:
    return decode_words([(word or "").encode(_AS_BYTES) for word in words], encoding)


def _columns(path: Path, about: Any, encoding: str, rows: int, places: list[int]) -> list[Column]:
    names = [about.column_names[place] for place in places]
    cells = _read(path, usecols=names)[0]
    with damage(path, TypeError):
        if any(len(cells[name]) != rows for name in names):
            raise ValueError("it has fewer cases than it says")
        return [
            replace(_column(name, cells.pop(name), about, encoding), r_name=spelling)
            for name, spelling in zip(names, _decode(names, encoding), strict=True)
        ]


def _column(name: str, cells: list[Any], about: Any, encoding: str) -> Column:
    """Dates and times count from 1960, as Stata's do."""
    labels = about.variable_value_labels.get(name, {})
    labels = dict(zip(labels, _decode(labels.values(), encoding), strict=True))
    if about.readstat_variable_types[name] == "string":
        distinct = list(dict.fromkeys([*cells, *labels]))
        words = dict(zip(distinct, _decode(distinct, encoding), strict=True))
        captions = {words[code]: label for code, label in labels.items()}
        return replace(text_column(words[cell] for cell in cells), captions=captions)
    values, form = np.array(cells, float), about.original_variable_types.get(name) or ""
    if re.match("DATETIME|YMDHMS", form):
        clock = (values - _SECONDS_FROM_1582_TO_1960) * 1000
        return Column(clock, time_unit=MILLISECONDS, r_class="POSIXct", r_zone="UTC")
    if re.match("[AEJS]?DATE|[QM]O?YR|WKYR", form):
        days = (values - _SECONDS_FROM_1582_TO_1960) / _SECONDS_A_DAY
        return Column(days, time_unit=DAYS, r_class="Date")
    return Column(values, {int(code): word for code, word in labels.items() if code % 1 == 0})
