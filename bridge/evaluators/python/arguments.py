"""Which argument of a Python evaluator is given what."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bridge.evaluators.calling import Calling
from bridge.formats.rds import as_saved, is_logical


def bound_arguments(
    calling: Calling, function: Callable[..., Any], frame: Any, arguments: Mapping[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """The names for the predictors and parameters, unless they go by position; and the rest.

    A parameter goes to the argument of its name, if there is one.
    """
    formals = inspect.signature(function).parameters
    free = [
        name
        for name, formal in formals.items()
        if formal.kind not in (formal.VAR_POSITIONAL, formal.VAR_KEYWORD) and name not in arguments
    ]
    given = [""] * len(calling.designs) + calling.scalars if calling.by_predictors else [""]
    others = iter([name for name in free if name not in given])
    places = [name if name in free else next(others, "") for name in given]
    needed = [x for x in others if x == "data" or formals[x].default is formals[x].empty]
    extra = dict(arguments)
    if needed and calling.scope.variables.data.columns:
        rows = _rows_used(calling, frame)
        extra |= {name: rows[name].to_numpy() for name in needed if name in rows and name != "data"}
        left = [name for name in needed if name not in extra]
        if "data" in left or len(left) == 1:
            extra["data" if "data" in left else left[0]] = rows
    is_in_order = not all(places) or places == list(formals)[: len(places)]
    return [] if is_in_order else places, extra


def _rows_used(calling: Calling, frame: Any) -> Any:
    import pandas as pd

    scope = calling.scope
    if frame is not None:
        return frame.iloc[scope.rows]
    columns = {}
    for name, column in as_saved(scope.variables.data).items():
        values = pd.Series(np.asarray(column.values, float)[scope.rows])
        if is_logical(column) and values.notna().all():
            values = values.astype(bool)
        columns[name] = values.map(column.labels) if column.is_text else values
    return pd.DataFrame(columns)
