"""R's data frames as input, from .rds and .RData files, with no R installed."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Ints
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import Column, Dataset, text_column
from bridge.formats.r_objects import Language, RVector, read_objects

_DAYS_FROM_1960_TO_1970 = 3653
_MILLISECONDS_TO_1970 = _DAYS_FROM_1960_TO_1970 * 86_400_000


def _is_frame(value: Any) -> bool:
    return isinstance(value, RVector) and "data.frame" in value.strings("class")


def read_r_data(path: Path) -> Dataset:
    value = read_objects(path)
    objects = dict(value.arguments) if isinstance(value, Language) else {"": value}
    frames = [name for name, item in objects.items() if _is_frame(item)]
    if len(frames) > 1:
        raise BridgeError(
            f"{path} holds several data frames, {listed(frames)}. Save one alone, with saveRDS()."
        )
    if not frames:
        vectors = [item for item in objects.values() if isinstance(item, RVector)]
        kinds = dict.fromkeys([*item.strings("class"), item.kind][0] for item in vectors)
        raise BridgeError(f"{path} holds no data frame{', only: ' * bool(kinds)}{listed(kinds)}.")
    return from_r_frame(objects[frames[0]])


def legal_name(name: str) -> str:
    """Sepal.Length is Sepal_Length: in a command, a dot would make an operator."""
    legal = re.sub(r"\W+", "_", name).strip("_") if re.search(r"\W", name) else name
    return legal if legal.isidentifier() else f"v{legal}"


def from_r_frame(frame: RVector) -> Dataset:
    rows = frame.attributes["row.names"].values
    is_compact = len(rows) == 2 and not isinstance(rows, list) and np.isnan(rows[0])
    count = abs(int(rows[1])) if is_compact else len(rows)
    found = [
        (legal_name(own), replace(column, r_name=own))
        for name, value in zip(frame.strings("names"), frame.values, strict=True)
        for own, column in _columns(name, value, count)
    ]
    columns = dict(found)
    for name, times in Counter(name for name, _ in found).items():
        if times > 1:
            columns[name] = replace(columns[name], problem=f"{times} columns have that name")
    return Dataset(columns, count)


def _columns(name: str, value: Any, count: int) -> Iterator[tuple[str, Column]]:
    """A matrix, such as scale() leaves, gives one column or several."""
    if not isinstance(value, RVector) or value.values is None or value.kind == "list":
        yield name, Column(np.full(count, np.nan), problem="it holds neither numbers nor text")
    elif len(value.values) == count:
        yield name, _column(value)
    else:
        for place in range(len(value.values) // max(count, 1)):
            part = replace(value, values=value.values[place * count : (place + 1) * count])
            yield f"{name}_{place + 1}", _column(part)


def _column(vector: RVector) -> Column:
    """Dates and times count from 1960, as Stata's do."""
    values, classes = vector.values, vector.strings("class")
    if vector.kind == "character":
        return text_column(values)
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
        return Column(values + _DAYS_FROM_1960_TO_1970, r_class="Date")
    if "POSIXct" in classes:
        return Column(values * 1000 + _MILLISECONDS_TO_1970, r_class="POSIXct")
    # SPSS files keep codes for missing values, which haven leaves in place.
    if (codes := vector.attributes.get("na_values")) is not None:
        values = np.where(np.isin(values, codes.values), np.nan, values)
    if (ends := vector.attributes.get("na_range")) is not None:
        values = np.where((values >= ends.values[0]) & (values <= ends.values[1]), np.nan, values)
    labels = vector.attributes.get("labels")
    pairs = labels.members().items() if isinstance(labels, RVector) else ()
    return Column(values, {int(code): word for word, code in pairs if code % 1 == 0})


def as_saved(data: Dataset) -> dict[str, Column]:
    """The usable columns under the names that their file gave them, unless they are renamed."""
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
        return RVector("double", seconds, {"class": ["POSIXct", "POSIXt"]})
    return RVector("logical" if is_logical(column) else "double", values)


def to_r_frame(data: Dataset, rows: Ints) -> RVector:
    usable = {name: _vector(column, rows) for name, column in as_saved(data).items()}
    compact = RVector("integer", np.array([np.nan, -len(rows)]))
    about = {"names": list(usable), "class": "data.frame", "row.names": compact}
    return RVector("list", list(usable.values()), about)
