"""SPSS data as input. The codes that SPSS takes for missing are missing."""

import re
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bridge.errors import BridgeError
from bridge.formats.dataset import Column, Dataset, legal_name, text_column
from bridge.formats.reading import check_unpacked, damage, on_demand

_TRIAL = """
import pyreadstat, sys
pyreadstat.read_sav(sys.argv[1], metadataonly=True, output_format="dict")
"""
_SECONDS_A_DAY = 86_400
_SECONDS_FROM_1582_TO_1960 = 137_775 * _SECONDS_A_DAY


def _read(path: Path, **choices: Any) -> tuple[Any, Any]:
    import pyreadstat

    faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UserWarning)
    with damage(path, *faults), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        cells, about = pyreadstat.read_sav(
            path, output_format="dict", disable_datetime_conversion=True, **choices
        )
    return cells, about


def read_sav(path: Path) -> Dataset:
    # ReadStat crashes on some damaged headers, so a process of its own meets this one first.
    trial = subprocess.run(
        [sys.executable, "-P", "-c", _TRIAL, path], capture_output=True, check=False
    )
    if trial.returncode not in (0, 1):
        raise BridgeError(f"{path} is damaged: its list of variables cannot be read.")
    about = _read(path, metadataonly=True)[1]
    names, rows = about.column_names, about.number_rows
    if rows is None or rows < 0:
        # Some programs do not say how many cases follow.
        rows = len(_read(path, usecols=names[:1])[0][names[0]]) if names else 0
    check_unpacked(path, rows * len(names))
    legal = [legal_name(name or "") for name in names]
    return on_demand(path, legal, rows, partial(_columns, path.absolute(), about, rows))


def _columns(path: Path, about: Any, rows: int, places: list[int]) -> list[Column]:
    names = [about.column_names[place] for place in places]
    cells = _read(path, usecols=names)[0]
    with damage(path, TypeError):
        if any(len(cells[name]) != rows for name in names):
            raise ValueError("it has fewer cases than it says")
        return [replace(_column(name, cells.pop(name), about), r_name=name) for name in names]


def _column(name: str, cells: list[Any], about: Any) -> Column:
    """Dates and times count from 1960, as Stata's do."""
    if about.readstat_variable_types[name] == "string":
        return text_column(cells)
    values, form = np.array(cells, float), about.original_variable_types.get(name) or ""
    if re.match("DATETIME|YMDHMS", form):
        return Column((values - _SECONDS_FROM_1582_TO_1960) * 1000, r_class="POSIXct", r_zone="UTC")
    if re.match("[AEJS]?DATE|[QM]O?YR|WKYR", form):
        return Column((values - _SECONDS_FROM_1582_TO_1960) / _SECONDS_A_DAY, r_class="Date")
    labels = about.variable_value_labels.get(name, {})
    return Column(values, {int(code): word for code, word in labels.items() if code % 1 == 0})
