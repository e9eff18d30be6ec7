"""The units of dates and times, which a fit keeps so that new data can be brought to them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bridge.errors import BridgeError
from bridge.formats.dataset import DAYS, MILLISECONDS, MILLISECONDS_A_DAY, Column, Dataset

_MILLISECONDS_IN = {DAYS: MILLISECONDS_A_DAY, MILLISECONDS: 1}


def time_units(columns: Mapping[str, Column]) -> dict[str, str]:
    """Return the unit of each column that holds dates or times."""
    return {name: column.time_unit for name, column in columns.items() if column.time_unit}


def in_unit(column: Column, unit: str) -> Column:
    """Return the same dates or times, counted in `unit`."""
    milliseconds = np.asarray(column.values, float) * _MILLISECONDS_IN[column.time_unit]
    values = milliseconds / _MILLISECONDS_IN[unit]
    r_class = column.r_class and ("Date" if unit == DAYS else "POSIXct")
    return replace(column, values=values, time_unit=unit, r_class=r_class)


def convert_times(data: Dataset, fitted: Mapping[str, str], names: list[str]) -> Dataset:
    """Bring the variables `names` to the `time_units` that they had in a fit.

    Plain numbers are taken to be in the fit's unit already. Where the fit has no unit, so is any
    count that a file holds, but there is no telling how to count a calendar date.
    """
    columns, time = dict(data.columns), data.time
    for name in (name for name in names if name in columns):
        column, unit = columns[name], fitted.get(name)
        if not unit and column.is_from_calendar:
            raise BridgeError(
                f"Variable {name} holds dates or times, and the fit does not record their unit. "
                "Fit the model again, or give the variable as numbers: the days or the "
                "milliseconds since 1960, whichever the fit had."
            )
        if unit and column.time_unit and column.time_unit != unit:
            if not _MILLISECONDS_IN.keys() >= {unit, column.time_unit}:
                raise BridgeError(
                    f"Variable {name} counts {column.time_unit}, and in the fit it counted {unit}. "
                    f"Give it in {unit}."
                )
            columns[name] = in_unit(column, unit)
            if time and time.time == name:
                old, new = _MILLISECONDS_IN[column.time_unit], _MILLISECONDS_IN[unit]
                time = replace(time, delta=time.delta * old / new)
    return replace(data, columns=columns, time=time)
