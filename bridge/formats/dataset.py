"""The data that commands work on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bridge.arrays import Ints

if TYPE_CHECKING:
    import pandas as pd

_MILLISECONDS_A_DAY = 86_400_000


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
    r_name: str = ""
    r_class: str = ""
    """What the column was in R, which is how an evaluator expects it."""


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
    survival_weight: str = ""
    """That of stset, such as `fweight=n`."""

    def reordered(self, order: Ints) -> Dataset:
        """The rows that `order` lists, which need not be all."""
        moved = {name: replace(c, values=c.values[order]) for name, c in self.columns.items()}
        return replace(self, columns=moved, row_count=len(order), row_order=object(), origin=None)


def text_column(words: Iterable[str | None]) -> Column:
    """Codes in alphabetical order, as Stata's encode gives them. An empty string is missing."""
    listed = list(words)
    code_of = {word: code for code, word in enumerate(sorted(set(filter(None, listed))), 1)}
    codes = np.array([code_of.get(word or "", np.nan) for word in listed], dtype=float)
    return Column(codes, {code: word for word, code in code_of.items()}, is_text=True)


def from_frame(frame: pd.DataFrame, names: Iterable[str] | None = None) -> Dataset:
    """Numeric columns are shared with the frame, not copied. The index is ignored."""
    given = [str(name) for name in (frame.columns if names is None else names)]
    columns = {name: _from_series(frame.iloc[:, place]) for place, name in enumerate(given)}
    for name, count in Counter(given).items():
        if count > 1:
            columns[name] = replace(columns[name], problem=f"{count} columns have that name")
    return Dataset(columns, len(frame))


def _from_series(series: pd.Series[Any]) -> Column:
    import pandas as pd

    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = series.cat.categories
        if categories.dtype.kind in "biuf":
            return Column(series.astype(float).to_numpy())
        codes = series.cat.codes.to_numpy()
        labels = {code: str(word) for code, word in enumerate(categories, 1)}
        values = np.where(codes < 0, np.nan, codes + 1.0)
        return Column(values, labels, is_text=True, is_categorical=True)
    kind = series.dtype.kind
    if kind == "M":
        elapsed = series.dt.tz_localize(None) - pd.Timestamp("1960-01-01")
        clock = (elapsed / pd.Timedelta(milliseconds=1)).to_numpy(float, na_value=np.nan)
        whole_days = not (clock % _MILLISECONDS_A_DAY > 0).any()
        return Column(clock / _MILLISECONDS_A_DAY if whole_days else clock)
    if kind in "biuf" and isinstance(series.dtype, np.dtype):
        return Column(series.to_numpy())
    numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    if pd.api.types.infer_dtype(series) in numeric:
        return Column(series.to_numpy(float, na_value=np.nan))
    return text_column(None if pd.isna(word) else str(word) for word in series.tolist())
