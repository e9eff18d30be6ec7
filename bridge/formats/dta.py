"""Stata datasets as input."""

import contextlib
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

from bridge.formats.dataset import Dataset, TimeSettings
from bridge.formats.dta_bytes import Characteristics
from bridge.formats.dta_file import DtaFile
from bridge.formats.reading import on_demand


def read_dta(path: Path) -> Dataset:
    file = DtaFile(path)
    data = on_demand(path, file.names, file.row_count, file.columns)
    weight = file.characteristics.get(("_dta", "st_w"), "").strip("[] ")
    panel = file.characteristics.get(("_dta", "_TSpanel")) or file.characteristics.get(
        ("_dta", "iis"), ""
    )
    return replace(
        data,
        time=_time_settings(file.characteristics, data.columns),
        panel=panel,
        survival_weight=weight,
    )


def _time_settings(found: Characteristics, names: Container[str]) -> TimeSettings | None:
    """What tsset or xtset left in the file."""
    time = found.get(("_dta", "_TStvar"), "")
    panel = found.get(("_dta", "_TSpanel"), "")
    delta = found.get(("_dta", "_TSdelta"), "+1X+0")
    if time in names and (not panel or panel in names):
        with contextlib.suppress(ValueError, OverflowError):
            mantissa, exponent = delta.upper().split("X")
            return TimeSettings(time, panel, float.fromhex(mantissa) * 2.0 ** int(exponent, 16))
    return None
