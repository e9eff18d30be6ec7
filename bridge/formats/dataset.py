"""The data that commands work on."""

from __future__ import annotations

import datetime
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bridge.arrays import Ints
from bridge.formats.encodings import spell_stray_bytes

if TYPE_CHECKING:
    import pandas as pd

DAYS, MILLISECONDS = "days", "milliseconds"
MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class Column:
    """Numbers, with NaN for missing. Text is held as codes from 1, and `labels` gives the words."""

    values: NDArray[Any]
    labels: dict[int, str] = field(default_factory=dict)
    is_text: bool = False
    is_categorical: bool = False
    """Whether the order of the codes was chosen by the user, rather than by the alphabet."""
    base: str = ""
    """The base level set by fvset."""
    problem: str = ""
    """Why the column cannot be used, if it cannot."""
    storage: str = "double"
    """Stata's type, which says how `replace` rounds."""
    captions: dict[str, str] = field(default_factory=dict)
    """The value labels of a text column, as SPSS has them. Commands still compare the words."""
    time_unit: str = ""
    """What a column of dates or times counts: DAYS, MILLISECONDS, or a period of Stata's."""
    is_from_calendar: bool = False
    """Whether that count is ours. Stata, R and SPSS store counts, and other sources dates."""
    r_name: str = ""
    r_class: str = ""
    r_zone: str | None = None
    """What the column was in R, which is how an evaluator expects it."""

    @property
    def shown_labels(self) -> dict[int, str]:
        """What tables call each level."""
        if not self.captions:
            return self.labels
        return {code: self.captions.get(word, word) for code, word in self.labels.items()}


class _Unread(Column):
    """It turns into a plain Column when anything is asked of it."""

    def __getattribute__(self, name: str) -> Any:
        own = object.__getattribute__(self, "__dict__")
        loaded = own["load"]()
        own.clear()
        own.update(vars(loaded))
        object.__setattr__(self, "__class__", Column)
        return getattr(self, name)


def unread(load: Callable[[], Column], announce: Callable[[], None]) -> Column:
    """A column that stays in its file until it is used. `announce` says that it soon will be."""
    column = object.__new__(_Unread)
    object.__getattribute__(column, "__dict__").update(load=load, announce=announce)
    return column


def _announce(column: Column) -> None:
    if type(column) is _Unread:
        object.__getattribute__(column, "__dict__")["announce"]()


def _at_rows(column: Column, rows: Ints) -> Column:
    def load() -> Column:
        return replace(column, values=column.values[rows])

    return unread(load, partial(_announce, column)) if type(column) is _Unread else load()


@dataclass(frozen=True)
class TimeSettings:
    time: str
    panel: str = ""
    delta: float = 1.0


@dataclass(frozen=True)
class Dataset:
    columns: dict[str, Column]
    row_count: int
    time: TimeSettings | None = None
    row_order: object = field(default_factory=object)
    """It stays the same object for as long as no row moves, comes or goes."""
    origin: tuple[Ints, int] | None = None
    """Where a host has chosen these rows: their numbers in its own data, and how many it has."""
    panel: str = ""
    """That of xtset, which needs no time variable."""
    survival_weight: str = ""
    """That of stset, such as `fweight=n`."""

    def reordered(self, order: Ints) -> Dataset:
        """The rows that `order` lists, which need not be all."""
        moved = {name: _at_rows(column, order) for name, column in self.columns.items()}
        return replace(self, columns=moved, row_count=len(order), row_order=object(), origin=None)

    @property
    def is_read(self) -> bool:
        return not any(type(column) is _Unread for column in self.columns.values())

    def read(self, names: Iterable[str]) -> None:
        """Bring these columns from their file now, in one pass over it."""
        columns = [self.columns[name] for name in names]
        for column in columns:
            _announce(column)
        for column in columns:
            vars(column)


def unusable(count: int, problem: str = "it holds neither numbers nor text") -> Column:
    return Column(np.broadcast_to(np.nan, count), problem=problem)


def by_name(names: list[str], columns: Iterable[Column], count: int) -> dict[str, Column]:
    """A name that several columns share gives none of them."""
    found = dict(zip(names, columns, strict=True))
    for name, times in Counter(names).items():
        if times > 1:
            found[name] = unusable(count, f"{times} columns have that name")
    return found


def legal_name(name: str) -> str:
    """Sepal.Length is Sepal_Length: in a command, a dot would make an operator."""
    legal = re.sub(r"\W+", "_", name).strip("_") if re.search(r"\W", name) else name
    return legal if legal.isidentifier() else f"v{legal}"


def text_column(words: Iterable[str | None]) -> Column:
    """Codes in alphabetical order, as Stata's encode gives them. An empty string is missing."""
    listed = spell_stray_bytes(list(words))
    code_of = {word: code for code, word in enumerate(sorted(set(filter(None, listed))), 1)}
    codes = np.array([code_of.get(word or "", np.nan) for word in listed], dtype=float)
    return Column(codes, {code: word for word, code in code_of.items()}, is_text=True)


def from_frame(frame: pd.DataFrame, names: Iterable[str] | None = None) -> Dataset:
    """Numeric columns are shared with the frame, not copied. The index is ignored."""
    given = [str(name) for name in (frame.columns if names is None else names)]
    columns = (from_series(frame.iloc[:, place]) for place in range(len(given)))
    return Dataset(by_name(given, columns, len(frame)), len(frame))


def from_timestamps(timestamps: pd.Series[Any], unit: str) -> Column:
    """Count from 1960 by the clock, in the unit that the type of the source calls for."""
    import pandas as pd

    stamps = timestamps.dt.tz_localize(None).to_numpy()
    # In nanoseconds, the span from 1960 would overflow for dates that pandas can hold.
    elapsed = pd.to_datetime(stamps).to_numpy("datetime64[us]") - np.datetime64("1960-01-01")
    counts = elapsed / np.timedelta64(1, "D" if unit == DAYS else "ms")
    return Column(counts, time_unit=unit, is_from_calendar=True)


def from_series(series: pd.Series[Any]) -> Column:
    import pandas as pd

    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = series.cat.categories
        if categories.dtype.kind in "biuf":
            return Column(series.astype(float).to_numpy())
        codes = series.cat.codes.to_numpy()
        labels = dict(enumerate(spell_stray_bytes(list(map(str, categories))), 1))
        values = np.where(codes < 0, np.nan, codes + 1.0)
        return Column(values, labels, is_text=True, is_categorical=True)
    kind = series.dtype.kind
    if kind == "M" and series.dtype.type is not datetime.date:
        return from_timestamps(series, MILLISECONDS)
    if kind in "biuf" and isinstance(series.dtype, np.dtype):
        return Column(series.to_numpy())
    if pd.api.types.infer_dtype(series) in ("date", "datetime"):
        has_times = any(isinstance(cell, datetime.datetime) for cell in series.dropna())
        timestamps = pd.to_datetime(series.astype(object), utc=True)
        return from_timestamps(timestamps, MILLISECONDS if has_times else DAYS)
    numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    if pd.api.types.infer_dtype(series) in numeric:
        return Column(series.to_numpy(float, na_value=np.nan))
    return text_column(None if pd.isna(word) else str(word) for word in series.tolist())
