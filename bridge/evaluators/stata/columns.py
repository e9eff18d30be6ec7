"""The commands that make and sum variables: generate, replace, summarize and count."""

import math
import re
from collections.abc import Callable

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError, Code
from bridge.evaluators.stata.arithmetic import FUNCTIONS, checked
from bridge.evaluators.stata.interpreter import Interpreter
from bridge.evaluators.stata.memory import Generated, Value
from bridge.evaluators.stata.scope import ProgramScope
from bridge.graph import ops
from bridge.graph.nodes import Node, constant, data
from bridge.model.functions import Function
from bridge.model.sample import in_range
from bridge.report.numbers import general
from bridge.syntax import scan
from bridge.syntax.expression import parse_expression
from bridge.syntax.model import Qualifiers, split_qualifiers
from bridge.syntax.options import Options

_INTEGERS = {"byte": (-127, 100), "int": (-32767, 32740), "long": (-2147483647, 2147483620)}
_RESERVED = {"_n", "_N", "_pi", "_cons", "_all", "_b", "_rc", "if", "in", "using", "with"}
_STORAGE = ("byte", "int", "long", "float", "double")


def chosen_rows(scope: ProgramScope, qualifiers: Qualifiers) -> Node:
    chosen = constant(1)
    if qualifiers.rows is not None:
        chosen = data(
            in_range(qualifiers.rows, scope.variables.data.row_count)[scope.rows], scope.axis
        )
    if qualifiers.condition:
        chosen &= scope.translate(qualifiers.condition.tree)
    return chosen


def _assignment(text: str, command: str) -> tuple[list[str], str, Qualifiers]:
    main, options = scan.partition(text, ",")
    Options(options, command, [], ["before", "after", "NOPromote"])
    target, expression = scan.partition(main, "=")
    expression, qualifiers = split_qualifiers(expression or "")
    if not expression or not target or qualifiers.weight:
        raise BridgeError(f"Write {command} name = expression [if] [in].")
    return target.split(), expression, qualifiers


def _computed(stata: Interpreter, expression: str, chosen: Node) -> Node:
    scope = stata.scope

    def running_sum(value: Node) -> Node:
        terms = ops.select(chosen, value, 0.0)
        if not terms.is_known:
            return stata.running_sum(value, chosen)
        return data(np.nancumsum(np.broadcast_to(terms.value, scope.axis.size)), scope.axis)

    before, scope.functions = scope.functions, {**scope.functions, "sum": Function(running_sum)}
    try:
        return scope.translate(parse_expression(expression))
    finally:
        scope.functions = before


def _stored_as(value: Node, storage: str) -> Node:
    stored = _rounded(value, storage)
    # A copy keeps .a apart from the other missing values.
    return ops.select(ops.is_missing(value), value, stored) if value.is_known else stored


def _rounded(value: Node, storage: str) -> Node:
    if storage in _INTEGERS:
        low, high = _INTEGERS[storage]
        whole = FUNCTIONS["int"].build(value)
        return ops.select((whole >= low) & (whole <= high), whole, math.nan)
    if storage == "double":
        return value
    return ops.finite(ops.to_float(value)) if value.is_known else ops.to_float(value)


def _widened(storage: str, value: Node, usual: str) -> str:
    """An integer type grows to hold what replace puts in it. A float never does."""
    if storage not in _INTEGERS:
        return storage
    numbers = value.value[np.isfinite(value.value)]
    if not value.is_known or (numbers != np.floor(numbers)).any():
        return "double" if storage == "long" else usual
    for wider in _STORAGE[_STORAGE.index(storage) : 3]:
        if ((numbers >= _INTEGERS[wider][0]) & (numbers <= _INTEGERS[wider][1])).all():
            return wider
    return "double"


def generate(stata: Interpreter, text: str) -> None:
    (*types, name), expression, qualifiers = _assignment(text, "generate")
    storage = " ".join(types) or stata.host.default_storage
    if storage not in _STORAGE:
        raise BridgeError(f"Variables of type {storage} are not supported.")
    if not name.isidentifier() or len(name) > 32 or name in _RESERVED or name in _STORAGE:
        raise BridgeError(f"{name} is not a valid name for a variable.")
    if name in stata.data.columns or name in stata.memory.variables:
        raise BridgeError(f"Variable {name} is already defined.", Code.ALREADY_DEFINED)
    chosen = chosen_rows(stata.scope, qualifiers)
    value = _stored_as(_computed(stata, expression, chosen), storage)
    stata.assign(name, Generated(ops.select(chosen, value, math.nan), storage))


def replace(stata: Interpreter, text: str) -> None:
    words, expression, qualifiers = _assignment(text, "replace")
    name = stata.scope.existing(" ".join(words))
    is_data = name in stata.data.columns
    storage = stata.data.columns[name].storage if is_data else stata.generated(name).storage
    before = stata.rows(name)
    reads = re.findall(r"([^\W\d]\w*)\s*\[|[LlDdSs]\d*\.([^\W\d]\w*)", text.partition("=")[2])
    if any(name.startswith(subscripted or lagged) for subscripted, lagged in reads):
        _replace_row_by_row(stata, name, storage, expression, qualifiers)
        return
    chosen = chosen_rows(stata.scope, qualifiers)
    value = _computed(stata, expression, chosen)
    storage = _widened(storage, ops.select(chosen, value, math.nan), stata.host.default_storage)
    stata.assign(name, Generated(ops.select(chosen, _stored_as(value, storage), before), storage))


def _replace_row_by_row(
    stata: Interpreter, name: str, storage: str, expression: str, qualifiers: Qualifiers
) -> None:
    """Each row sees the new values of the rows above it, as in y[_n-1]."""
    if name not in stata.data.columns or re.search(r"\bsum\s*\(", expression):
        raise BridgeError("A replace that reads its own earlier rows has no translation.")
    stata.assign(name, Generated(stata.rows(name), storage))
    values, whole = stata.data.columns[name].values, stata.scope
    count = stata.data.row_count
    rows = np.flatnonzero(in_range(qualifiers.rows, count)) if qualifiers.rows else range(count)
    for row in rows:
        scope = stata.new_scope(whole.variables, np.array([row]))
        if chosen_rows(scope, Qualifiers(qualifiers.condition)).value.all():
            value = scope.translate(parse_expression(expression))
            storage = _widened(storage, value, stata.host.default_storage)
            values[row] = _stored_as(value, storage).value.item()
    stata.assign(name, Generated(data(values, whole.axis), storage))


def _summary(
    stata: Interpreter, value: Node, chosen: Node, weight: Node
) -> dict[str, Value | None]:
    if not (value.is_known and chosen.is_known and weight.is_known):
        return stata.summarise(value, chosen, weight)
    size = stata.data.row_count
    x, used, w = (np.broadcast_to(node.value, size) for node in (checked(value), chosen, weight))
    kept = (used != 0) & ~np.isnan(x) & (w > 0)
    return {name: constant(figure) for name, figure in _figures(x[kept], w[kept]).items()}


def _figures(x: Floats, weight: Floats) -> dict[str, float]:
    count, total = float(weight.sum()), float(x @ weight)
    found = {"N": count, "sum_w": count, "sum": total}
    if not count:
        return found
    variance = float(weight @ (x - total / count) ** 2) / (count - 1) if count > 1 else math.nan
    spread = {"Var": variance, "sd": math.sqrt(variance)}
    return found | {"mean": total / count, "min": float(x.min()), "max": float(x.max())} | spread


def summarize(stata: Interpreter, text: str) -> None:
    main, rest = scan.partition(text, ",")
    brief = Options(rest, "summarize", ["MEANonly"], ["Detail"]).flag("meanonly")
    names, qualifiers = split_qualifiers(main)
    chosen = chosen_rows(stata.scope, qualifiers)
    weight = stata.rows(qualifiers.weight.text) if qualifiers.weight else constant(1)
    if not weight.is_known or (weight.value < 0).any() or (weight.value % 1 > 0).any():
        raise BridgeError("Frequency weights must be whole numbers from 0 up.")
    lines = [f"{'Variable':>12} |{'Obs':>11}{'Mean':>12}{'Std. dev.':>13}{'Min':>11}{'Max':>11}"]
    lines.append(f"{'-' * 13}+{'-' * 58}")
    for name in names.split() if "." in names else stata.variable_list(names or "_all"):
        is_text = name in stata.data.columns and stata.data.columns[name].is_text
        found = _summary(stata, constant(math.nan) if is_text else stata.rows(name), chosen, weight)
        stata.memory.returned = {
            k: v for k, v in found.items() if not brief or k not in ("Var", "sd")
        }
        known = {k: float(v.value) for k, v in found.items() if isinstance(v, Node) and v.is_known}
        widths = {"mean": 12, "sd": 13, "min": 11, "max": 11}
        cells = "".join(general(known.get(k, math.nan)).rjust(w) for k, w in widths.items())
        lines.append(f"{name:>12} |{known.get('N', 0):>11,.0f}{cells}")
    if not brief:
        stata.show("\n".join(lines))


def count(stata: Interpreter, text: str) -> None:
    names, qualifiers = split_qualifiers(text)
    if names or qualifiers.weight:
        raise BridgeError("count takes only if and in.")
    number = _summary(stata, constant(1), chosen_rows(stata.scope, qualifiers), constant(1))["N"]
    stata.memory.returned = {"N": number}
    if isinstance(number, Node) and number.is_known:
        stata.show(f"  {float(number.value):,.0f}")


COMMANDS: dict[str, Callable[..., None]] = {
    "Generate": generate,
    "replace": replace,
    "SUmmarize": summarize,
    "COUnt": count,
}
