"""Which argument of a Python evaluator is given what."""

import inspect
import math
import re
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from bridge.errors import BridgeError, listed
from bridge.evaluators.calling import Calling
from bridge.formats.rds import as_saved, is_logical

Blocks = dict[str, int | list[int]]
"""For each argument, the index of its parameter, or those of its vector of them."""


def _free_formals(
    function: Callable[..., Any], arguments: Collection[str]
) -> dict[str, inspect.Parameter]:
    return {
        name: formal
        for name, formal in inspect.signature(function).parameters.items()
        if formal.kind not in (formal.VAR_POSITIONAL, formal.VAR_KEYWORD) and name not in arguments
    }


def numeric_defaults(function: Callable[..., Any], arguments: Collection[str]) -> dict[str, Any]:
    """Return the defaults that could be starting values: finite numbers, or vectors of them."""
    defaults = {name: x.default for name, x in _free_formals(function, arguments).items()}

    def is_number(value: Any) -> bool:
        return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)

    return {
        name: value
        for name, value in defaults.items()
        if is_number(value)
        or (
            isinstance(value, list | tuple | np.ndarray)
            and len(value)
            and all(map(is_number, value))
        )
    }


def default_start(function: Callable[..., Any], arguments: Collection[str]) -> dict[str, Any]:
    """Return the defaults as a start, unless the first argument may be a vector of parameters."""
    defaults = numeric_defaults(function, arguments)
    first = next((name for name in _free_formals(function, arguments) if name != "data"), "")
    return defaults if first in defaults else {}


def parameter_blocks(
    calling: Calling, function: Callable[..., Any], arguments: Collection[str]
) -> Blocks:
    """Match the parameters to a function that has an argument for each, or else return nothing.

    The parameters beta1, beta2 and so on make up a vector for an argument beta.
    """
    free = _free_formals(function, arguments)
    if calling.by_predictors or not free:
        return {}
    first = next(iter(free.values()))
    if all(re.fullmatch(rf"{first.name}_?\d+", name) for name in calling.scalars):
        return {}
    blocks: Blocks = {}
    elements, strays = dict[str, dict[int, int]](), []
    for index, name in enumerate(calling.scalars):
        if name in free:
            blocks[name] = index
        elif (match := re.fullmatch(r"(.*?)_?(\d+)", name)) and match[1] in free:
            elements.setdefault(match[1], {})[int(match[2])] = index
        else:
            strays.append(name)
    blocks |= {name: [indices[k] for k in sorted(indices)] for name, indices in elements.items()}
    blocks = {name: blocks[name] for name in free if name in blocks}
    is_first = first.name in blocks
    if not strays:
        is_data = first.name in ("data", *calling.scope.variables.data.columns)
        is_data &= calling.scalars[:1] != ["theta1"]
        takes_vector = (
            len(blocks) == 1 if is_first else first.default is first.empty and not is_data
        )
        return {} if takes_vector and not isinstance(first.default, Real) else blocks
    wants_scalar = isinstance(first.default, Real) and len(calling.scalars) > 1 and len(free) > 1
    if wants_scalar or (is_first and len(blocks) > 1):
        raise BridgeError(
            f"The evaluator needs one argument for each parameter, but has none named {strays[0]}. "
            f"Its arguments are {listed(free)}."
        )
    return {}


def bound_arguments(
    calling: Calling,
    function: Callable[..., Any],
    frame: Any,
    arguments: Mapping[str, Any],
    blocks: Blocks,
) -> tuple[list[str], dict[str, Any]]:
    """The names for the predictors and parameters, unless they go by position; and the rest.

    A parameter goes to the argument of its name, if there is one.
    """
    formals = inspect.signature(function).parameters
    free = list(_free_formals(function, arguments))
    given = list(blocks) or [""]
    if calling.by_predictors:
        given = [""] * len(calling.designs) + calling.scalars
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
