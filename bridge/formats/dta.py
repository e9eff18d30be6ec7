"""Stata datasets as input."""

import contextlib
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.formats import dta_bytes
from bridge.formats.dataset import Column, Dataset, TimeSettings, from_frame, text_column
from bridge.formats.missing import coded_missing, letter_code

# pandas reads about ten times as fast as pyreadstat, but takes as long to import as pyreadstat
# needs for this much.
_LARGE_FILE_BYTES = 5_000_000
_FIRST_MISSING = {
    "int8": (101, 1),
    "int16": (32_741, 1),
    "int32": (2_147_483_621, 1),
    "float32": (2.0**127, 2.0**115),
    "float64": (2.0**1023, 2.0**1011),
}
_STORAGE = {"int8": "byte", "int16": "int", "int32": "long", "float": "float"}


def read_dta(path: Path) -> Dataset:
    return read_dta_with_labels(path)[0]


def read_dta_with_labels(path: Path) -> tuple[Dataset, dict[str, str], dta_bytes.Characteristics]:
    """The data, the variable labels and the characteristics."""
    large = path.stat().st_size > _LARGE_FILE_BYTES
    try:
        characteristics = dta_bytes.read_characteristics(path)
        cells, about = pyreadstat.read_dta(
            path,
            metadataonly=large,
            output_format="dict",
            disable_datetime_conversion=True,
            user_missing=True,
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
    weight = characteristics.get(("_dta", "st_w"), "").strip("[] ")
    dataset = Dataset(
        columns, rows, _time_settings(characteristics, columns), survival_weight=weight
    )
    return dataset, variable_labels, characteristics


def _as_columns(cells: dict[str, list[Any]], types: dict[str, str]) -> dict[str, Column]:
    return {
        name: text_column(values) if types[name] == "string" else Column(_numbers(values))
        for name, values in cells.items()
    }


def _numbers(cells: list[Any]) -> Floats:
    try:
        return np.array(cells, float)
    except ValueError:
        return np.array(
            [coded_missing(letter_code(x)) if isinstance(x, str) else x for x in cells], float
        )


def _read_bulk(path: Path) -> dict[str, Column]:
    from pandas.io.stata import StataReader

    class Reader(StataReader):
        def _do_convert_missing(self, data: Any, *_: Any) -> Any:
            """pandas would make .a to .z all alike, or else a Python object of each."""
            return data

    with Reader(path, convert_categoricals=False, convert_dates=False) as reader:
        columns = from_frame(reader.read()).columns  # type: ignore[attr-defined]
    return {
        n: c if c.is_text else replace(c, values=_decoded(c.values)) for n, c in columns.items()
    }


def _decoded(stored: Any) -> Any:
    """Each type keeps its 27 largest values for the missing ones."""
    first, step = _FIRST_MISSING[stored.dtype.name]
    missing = stored >= first
    if not missing.any():
        return stored
    values = stored.astype(float)
    values[missing] = coded_missing(np.minimum((values[missing] - first) / step, 26))
    return values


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
