"""Copy what a Python function can reach, with its rows as a trial of alignment asks."""

import copy
import re
import types
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bridge.arrays import Ints
from bridge.evaluators.alignment import Trial


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _is_installed(value: Any) -> bool:
    """Whether it is a library's, and so holds none of the user's data."""
    code = getattr(value, "__code__", None)
    return bool(code and re.search(r"(site|dist)-packages|python3\.\d+[/\\]", code.co_filename))


def take_rows(value: Any, rows: Ints) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(value[row] for row in rows)
    return value[rows] if isinstance(value, np.ndarray) else value.iloc[rows]


class Rearranger:
    """The user's own objects are never changed."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._copies = trial, dict[int, tuple[Any, Any]]()
        self.names: dict[str, None] = {}
        """Of the full-length objects that it has met."""

    def copy(self, value: Any, name: str) -> Any:
        if id(value) not in self._copies:
            # The original is held too, so that no other object can take its id.
            self._copies[id(value)] = value, value
            self._copies[id(value)] = value, self._copy(value, name)
        return self._copies[id(value)][1]

    def _axis_of_rows(self, shape: tuple[int, ...]) -> int:
        """An array may have its rows along a later axis, as a transposed matrix does."""
        counts = (self._trial.row_count, len(self._trial.rows))
        return next((axis for axis, size in enumerate(shape) if size in counts), 0)

    def _copy(self, value: Any, name: str) -> Any:
        is_array = isinstance(value, np.ndarray) or hasattr(type(value), "iloc")
        if isinstance(value, np.ndarray) and (axis := self._axis_of_rows(value.shape)):
            return np.moveaxis(self._copy(np.moveaxis(value, axis, 0), name), 0, axis)
        if (is_array and value.ndim) or type(value) in (list, tuple):
            if len(value) == self._trial.row_count:
                self.names[name] = None
                return take_rows(self._alter(value), self._trial.taken)
            if len(value) == len(self._trial.rows) and self._trial.reorders_copies:
                return take_rows(value, self._trial.order)
            return value if is_array else type(value)(self.copy(x, name) for x in value)
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(self.copy(item, name) for item in value)
        if type(value) is dict:
            return {key: self.copy(item, name) for key, item in value.items()}
        if isinstance(value, partial):
            keywords = {key: self.copy(item, key) for key, item in value.keywords.items()}
            arguments = (self.copy(item, "its arguments") for item in value.args)
            return partial(self.copy(value.func, name), *arguments, **keywords)
        if isinstance(value, types.MethodType):
            return types.MethodType(*(self.copy(x, name) for x in (value.__func__, value.__self__)))
        if isinstance(value, types.FunctionType):
            return value if _is_installed(value) else self._copy_function(value)
        if isinstance(value, type | types.ModuleType) or not hasattr(value, "__dict__"):
            return value
        fields = {key: self.copy(item, key) for key, item in vars(value).items()}
        if all(item is vars(value)[key] for key, item in fields.items()):
            return value
        try:
            vars(duplicate := copy.copy(value)).update(fields)
        except (TypeError, copy.Error):
            return value
        return duplicate

    def _copy_function(self, function: types.FunctionType) -> types.FunctionType:
        code, scope = function.__code__, dict(function.__globals__)
        scope |= {name: self.copy(scope[name], name) for name in _names_in(code) if name in scope}
        cells = tuple(
            cell
            if cell == types.CellType()
            else types.CellType(self.copy(cell.cell_contents, name))
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
        )
        defaults = tuple(self.copy(x, "a default") for x in function.__defaults__ or ())
        duplicate = types.FunctionType(code, scope, function.__name__, defaults, cells)
        duplicate.__kwdefaults__ = self.copy(function.__kwdefaults__, "a default")
        return duplicate

    def _alter(self, value: Any) -> Any:
        if not len(self._trial.altered):
            return value
        if isinstance(value, np.ndarray) and value.ndim > 1:
            return np.apply_along_axis(self._alter, 0, value)
        if hasattr(value, "columns"):
            return value.apply(self._alter)
        rows, altered = self._trial.rows, self._trial.altered
        is_plain = not isinstance(value, list | tuple) and np.asarray(value).dtype.kind in "fiub"
        cells = np.asarray(value if is_plain else [repr(cell) for cell in value])
        codes = np.unique(cells, return_inverse=True)[1]
        others = rows[codes[rows] != codes[rows[0]]][:1]
        sources = np.arange(len(cells))
        sources[altered] = np.where(
            codes[altered] == codes[rows[0]], [*others, rows[0]][0], rows[0]
        )
        changed = take_rows(value, sources)
        if hasattr(changed, "iloc"):
            changed = changed.set_axis(value.index)
        if not len(others) and is_plain:
            is_altered = np.isin(np.arange(len(cells)), altered)
            return changed ^ is_altered if cells.dtype.kind == "b" else changed + is_altered
        return changed
