"""stset, for data with one record for each subject."""

import re
from dataclasses import replace

import numpy as np

from bridge.arrays import Floats
from bridge.commands.state import State
from bridge.errors import BridgeError, counted
from bridge.formats.dataset import Column
from bridge.model.expressions import Scope
from bridge.model.variables import Variables
from bridge.report.result import Result
from bridge.syntax import scan
from bridge.syntax.expression import parse_expression
from bridge.syntax.model import split_qualifiers
from bridge.syntax.options import Options, number_list

_NAMES = ("_st", "_d", "_t", "_t0")


def stset(state: State, text: str) -> Result:
    """Adds _t, _t0, _d and _st, for models and evaluators to read."""
    main, rest = scan.partition(text, ",")
    spellings = ["Failure", "SCale", "ENter", "Origin", "clear", "NOSHow", "id"]
    options = Options(rest, "stset", spellings, ["EXit", "time0", "if", "ever", "never"])
    data = state.dataset()
    kept = {name: column for name, column in data.columns.items() if name not in _NAMES}
    if options.flag("clear"):
        state.data = replace(data, columns=kept)
        return Result("stset")
    name, qualifiers = split_qualifiers(main)
    if qualifiers.rows:
        raise BridgeError("in is not supported with stset. Use if.")
    data = replace(
        data, survival_weight=f"fweight={qualifiers.weight.text}" if qualifiers.weight else ""
    )
    scope = Scope(Variables(data, state.host))

    def values(expression: str) -> Floats:
        return np.broadcast_to(scope.translate(parse_expression(expression)).value, data.row_count)

    def moment(option: str) -> Floats:
        written = options.text(option) or "0"
        if "==" in written:
            raise BridgeError(f"Only {option}(time expression) is supported.")
        return values(re.sub(r"^t(?:i|im|ime)? ", "", written))

    if subject := options.text("id"):
        codes_of = scope.variables.codes(scope.variables.single(subject))
        if len(np.unique(codes_of)) < len(codes_of):
            raise BridgeError("stset with several records for one id() is not supported.")
    origin, scale = moment("origin"), options.number("scale", 0, np.inf) or 1.0
    end = (values(scope.variables.resolve(name)) - origin) / scale
    start = np.maximum((moment("enter") - origin) / scale, 0) if "enter" in options else 0 * end
    used = (end > start) & (values(qualifiers.condition.text if qualifiers.condition else "1") != 0)
    variable, codes = scan.partition(options.text("failure") or "1", "==?")
    event = np.nan_to_num(values(variable))
    failed = event != 0 if codes is None else np.isin(event, number_list(codes))
    made = [used * 1.0, *(np.where(used, x, np.nan) for x in (failed, end, start))]
    state.data = replace(data, columns=kept | dict(zip(_NAMES, map(Column, made), strict=True)))
    left_out = f"; {(~used).sum():,} left out, never at risk or excluded" if not used.all() else ""
    summary = f"{counted(int(used.sum()), 'observation')}, {(failed & used).sum():,} failing"
    return Result("stset", f"{summary}{left_out}.")
