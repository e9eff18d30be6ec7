"""Stata datasets as input."""

import contextlib
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from bridge.errors import BridgeError
from bridge.formats import dta_bytes
from bridge.formats.dataset import Column, Dataset, TimeSettings, from_frame, text_column

# pandas reads about ten times as fast as pyreadstat, but takes as long to import as pyreadstat
# needs for this much.
_LARGE_FILE_BYTES = 5_000_000
_STORAGE = {"int8": "byte", "int16": "int", "int32": "long", "float": "float"}


def read_dta(path: Path) -> Dataset:
    return read_dta_with_labels(path)[0]


def read_dta_with_labels(path: Path) -> tuple[Dataset, dict[str, str], dta_bytes.Characteristics]:
    """The data, the variable labels and the characteristics."""
    large = path.stat().st_size > _LARGE_FILE_BYTES
    try:
        characteristics = dta_bytes.read_characteristics(path)
        cells, about = pyreadstat.read_dta(
            path, metadataonly=large, output_format="dict", disable_datetime_conversion=True
        )
        columns = _read_bulk(path) if large else _as_columns(cells, about.readstat_variable_types)
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        struct.error,
    ) as error:
        raise BridgeError(f"{path} is damaged or cut short: {str(error).rstrip('.')}.") from None
    for name, column in columns.items():
        labels = about.variable_value_labels.get(name, {})
        named = {int(code): label for code, label in labels.items() if not isinstance(code, str)}
        base = characteristics.get((name, "fv_base"), "")
        storage = _STORAGE.get(about.readstat_variable_types[name], "double")
        columns[name] = replace(column, labels=column.labels or named, base=base, storage=storage)
    rows = len(next(iter(columns.values())).values) if columns else 0
    variable_labels = {name: label or "" for name, label in about.column_names_to_labels.items()}
    dataset = Dataset(columns, rows, _time_settings(characteristics, columns))
    return dataset, variable_labels, characteristics


def _as_columns(cells: dict[str, list[Any]], types: dict[str, str]) -> dict[str, Column]:
    return {
        name: text_column(values) if types[name] == "string" else Column(np.array(values, float))
        for name, values in cells.items()
    }


def _read_bulk(path: Path) -> dict[str, Column]:
    import pandas as pd

    return from_frame(pd.read_stata(path, convert_categoricals=False, convert_dates=False)).columns


def _time_settings(
    found: dta_bytes.Characteristics, names: dict[str, Column]
) -> TimeSettings | None:
    """What tsset or xtset left in the file."""
    time = found.get(("_dta", "_TStvar"), "")
    panel = found.get(("_dta", "_TSpanel"), "")
    delta = found.get(("_dta", "_TSdelta"), "+1X+0")
    if time in names and (not panel or panel in names):
        with contextlib.suppress(ValueError, OverflowError):
            mantissa, exponent = delta.upper().split("X")
            return TimeSettings(time, panel, float.fromhex(mantissa) * 2.0 ** int(exponent, 16))
    return None
