"""R's data frames as input, from .rds and .RData files, with no R installed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import (
    DAYS,
    MILLISECONDS,
    Column,
    Dataset,
    by_name,
    legal_name,
    text_column,
    unread,
    unusable,
)
from bridge.formats.missing import coded_missing, letter_code
from bridge.formats.r_objects import RVector
from bridge.formats.r_parser import Shelved, class_of, named_objects
from bridge.formats.reading import check_unpacked, chosen_part, damage

_DAYS_FROM_1960_TO_1970 = 3653
_MILLISECONDS_TO_1970 = _DAYS_FROM_1960_TO_1970 * 86_400_000


def _is_frame(value: Any) -> bool:
    return isinstance(value, RVector) and "data.frame" in value.strings("class")


def read_r_data(path: Path, part: str = "") -> Dataset:
    objects = named_objects(path)
    frames = [name for name, item in objects.items() if _is_frame(item)]
    if not frames:
        kinds = listed(dict.fromkeys(map(class_of, objects.values())))
        raise BridgeError(f"{path} holds no data frame, only: {kinds}.")
    frame = objects[chosen_part(path, part, frames, "data frame")]
    with damage(path, TypeError, AttributeError):
        check_unpacked(path, 8 * _row_count(frame))
        return from_r_frame(frame, partial(damage, path, TypeError, AttributeError))


def _row_count(frame: RVector) -> int:
    rows = frame.attributes["row.names"].values
    is_compact = len(rows) == 2 and not isinstance(rows, list) and np.isnan(rows[0])
    return abs(int(rows[1])) if is_compact else len(rows)


def from_r_frame(
    frame: RVector, guard: Callable[[], AbstractContextManager[None]] = nullcontext
) -> Dataset:
    count = _row_count(frame)

    def load(name: str, vector: RVector | None, place: int) -> Column:
        if vector is None:
            return replace(unusable(count), r_name=name)
        with guard():
            part = replace(vector, values=vector.values[place * count : (place + 1) * count])
            return replace(_column(part), r_name=name)

    found = [
        own
        for name, value in zip(frame.strings("names"), frame.values, strict=True)
        for own in _vectors(name, value, count)
    ]
    columns = (
        unread(partial(load, name, vector, place), lambda: None)
        if vector and isinstance(vector.values, Shelved)
        else load(name, vector, place)
        for name, vector, place in found
    )
    return Dataset(by_name([legal_name(own[0]) for own in found], columns, count), count)


def _vectors(name: str, value: Any, count: int) -> Iterator[tuple[str, RVector | None, int]]:
    """A matrix, such as scale() leaves, gives one column or several, each with its place in it."""
    if not isinstance(value, RVector) or value.values is None or value.kind == "list":
        yield name, None, 0
    elif len(value.values) == count:
        yield name, value, 0
    elif len(value.values) % count:
        raise ValueError(f"column {name} has the wrong length")
    else:
        for place in range(len(value.values) // count):
            yield f"{name}_{place + 1}", value, place


def _column(vector: RVector) -> Column:
    """Dates and times count from 1960, as Stata's do. A time stays the instant that it is, as in
    R's own models: clock times would skip and repeat an hour each year.
    """
    values, classes = vector.values, vector.strings("class")
    if vector.kind == "character":
        labels = vector.attributes.get("labels")
        pairs = zip(labels.values, labels.strings("names"), strict=False) if labels else ()
        missing = set(vector.strings("na_values"))
        column = text_column(None if word in missing else word for word in values)
        return replace(column, captions=dict(pairs))
    if vector.kind == "logical":
        return Column(values, r_class="logical")
    if "factor" in classes:
        levels = dict(enumerate(vector.attributes["levels"].values, 1))
        names = {code: "NA" if word is None else word for code, word in levels.items()}
        return Column(values, names, is_text=True, is_categorical=True)
    if "integer64" in classes:
        whole = values.view(np.int64)
        return Column(np.where(whole == np.iinfo(np.int64).min, np.nan, whole))
    if "Date" in classes:
        return Column(values + _DAYS_FROM_1960_TO_1970, time_unit=DAYS, r_class="Date")
    if "POSIXct" in classes:
        zone = next(iter(vector.strings("tzone")), None)
        clock = values * 1000 + _MILLISECONDS_TO_1970
        return Column(clock, time_unit=MILLISECONDS, r_class="POSIXct", r_zone=zone)
    values = _with_letters(values)
    # SPSS files keep codes for missing values, which haven leaves in place.
    if (codes := vector.attributes.get("na_values")) is not None:
        values = np.where(np.isin(values, codes.values[:]), np.nan, values)
    if (ends := vector.attributes.get("na_range")) is not None:
        values = np.where((values >= ends.values[0]) & (values <= ends.values[1]), np.nan, values)
    labels = vector.attributes.get("labels")
    pairs = zip(labels.strings("names"), labels.values[:].tolist(), strict=False) if labels else ()
    return Column(values, {int(code): word for word, code in pairs if code % 1 == 0})


def _with_letters(values: Floats) -> Floats:
    """haven keeps Stata's .a to .z as an NA with the letter in its fourth byte."""
    if not (missing := np.isnan(values)).any():
        return values
    codes = (values.view(np.int64) >> 32 & 0xFF) - ord("a") + letter_code("a")
    is_lettered = missing & (codes >= letter_code("a")) & (codes <= letter_code("z"))
    return np.where(is_lettered, coded_missing(codes * is_lettered), values)


def as_saved(data: Dataset) -> dict[str, Column]:
    """The usable columns under the names that their file gave them, unless they are renamed."""
    data.read(data.columns)
    return {
        column.r_name if legal_name(column.r_name) == name else name: column
        for name, column in data.columns.items()
        if not column.problem
    }


def is_logical(column: Column) -> bool:
    was_logical = column.r_class == "logical" or column.values.dtype == bool
    return was_logical and bool(np.isin(np.nan_to_num(column.values), (0, 1)).all())


def _vector(column: Column, rows: Ints) -> RVector:
    values = np.asarray(column.values[rows], float)
    if column.is_categorical and column.is_text:
        levels = {"levels": list(column.labels.values()), "class": "factor"}
        return RVector("integer", values, levels)
    if column.is_text:
        return RVector("character", [column.labels.get(code) for code in values.tolist()])
    if column.r_class == "Date":
        return RVector("double", values - _DAYS_FROM_1960_TO_1970, {"class": "Date"})
    if column.r_class == "POSIXct":
        seconds = (values - _MILLISECONDS_TO_1970) / 1000
        zone = {} if column.r_zone is None else {"tzone": column.r_zone}
        return RVector("double", seconds, {"class": ["POSIXct", "POSIXt"], **zone})
    return RVector("logical" if is_logical(column) else "double", values)


def to_r_frame(data: Dataset, rows: Ints) -> RVector:
    usable = {name: _vector(column, rows) for name, column in as_saved(data).items()}
    compact = RVector("integer", np.array([np.nan, -len(rows)]))
    about = {"names": list(usable), "class": "data.frame", "row.names": compact}
    return RVector("list", list(usable.values()), about)
