"""The functions of R that can be applied to parameters. R itself applies any to data."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from bridge.errors import BridgeError
from bridge.evaluators.edges import (
    all_of,
    is_at,
    is_infinite,
    is_whole,
    is_zero,
    log_beta,
    patch,
    power,
)
from bridge.evaluators.logs import literal_log
from bridge.evaluators.missing import certainly_missing
from bridge.evaluators.r.values import (
    Arguments,
    Members,
    Numbers,
    Text,
    Value,
    flag,
    mapped,
    numbers,
    of_numbers,
    scalar,
)
from bridge.evaluators.vectors import Vector, elementwise, joined, larger, smaller
from bridge.graph import ops
from bridge.graph.nodes import Node, constant, data
from bridge.graph.ops import equal, is_missing, select
from bridge.model.distributions import log_choose
from bridge.model.domains import require
from bridge.model.functions import FUNCTIONS


class Definition(NamedTuple):
    formals: list[str]
    function: Callable[..., Value]
    """It takes the arguments by name, with `_` for a dot and `dots` for `...`."""


BUILTINS: dict[str, Definition] = {}
NO, YES = of_numbers(0, True), of_numbers(1, True)


def builtin(names: str, formals: str) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    def register(function: Callable[..., Value]) -> Callable[..., Value]:
        BUILTINS.update(dict.fromkeys(names.split(), Definition(formals.split(), function)))
        return function

    return register


def _unknown_if_missing(result: Node, *operands: Node) -> Node:
    for node in operands:
        result = result if _is_never_missing(node) else select(is_missing(node), math.nan, result)
    return result


def _is_never_missing(node: Node) -> bool:
    return node.op in ("element", "less", "less_equal", "equal", "both", "either", "is_missing")


def _and(a: Node, b: Node) -> Node:
    if _is_never_missing(a) and _is_never_missing(b):
        return a & b
    return select(equal(a, 0.0) | equal(b, 0.0), 0.0, _unknown_if_missing(constant(1), a, b))


def negation(x: Node) -> Node:
    return _unknown_if_missing(equal(x, 0.0), x)


def _or(a: Node, b: Node) -> Node:
    if _is_never_missing(a) and _is_never_missing(b):
        return a | b
    return negation(_and(negation(a), negation(b)))


def _comparing(compare: Callable[[Node, Node], Node]) -> Callable[[Node, Node], Node]:
    return lambda a, b: _unknown_if_missing(compare(a, b), a, b)


def _gamma(x: Node) -> Node:
    sign = select((x < 0) & (ops.floor(x / 2) < ops.floor(x) / 2), -1.0, 1.0)
    return patch(ops.exp(ops.lgamma(x)) * sign, (all_of(is_whole(x), x <= 0), math.nan))


def _quotient(x: Node, y: Node) -> Node:
    is_opposed = all_of(is_infinite(y), ops.absolute(x) < math.inf, x * y < 0)
    return patch(ops.floor(x / y), (is_opposed, -1.0))


def _remainder(x: Node, y: Node) -> Node:
    is_within = all_of(is_infinite(y), ops.absolute(x) < math.inf)
    return patch(x - y * ops.floor(x / y), (is_within, select(x * y < 0, y, x)))


def _log_beta(a: Node, b: Node) -> Node:
    return log_beta(a, b) + require((a >= 0) & (b >= 0))


def _log_choose(n: Node, k: Node) -> Node:
    """R rounds k. At a negative whole n the gamma functions have poles, which reflection avoids."""
    k = ops.floor(k + 0.5) - all_of(is_at(k - ops.floor(k), 0.5), is_whole(ops.floor(k) / 2))
    top = patch(n, (all_of(is_whole(n), n < 0), k - n - 1))
    return patch(
        log_choose(top, k),
        (k < 0, select(is_missing(n), n, -math.inf)),
        (all_of(is_whole(n), n >= 0, k > n), -math.inf),
        (all_of(is_infinite(n), k >= 0), select(k, math.inf, 0.0)),
    )


_SAME_AS_STATA = "abs sign floor sqrt exp expm1 log1p log10 sin cos tan asin acos atan tanh"
_UNARY: dict[str, Callable[..., Node]] = {
    **{name: FUNCTIONS[name].build for name in f"{_SAME_AS_STATA} sinh cosh atanh trunc".split()},
    "ceiling": FUNCTIONS["ceil"].build,
    "lgamma": ops.lgamma,
    "gamma": _gamma,
    "digamma": lambda x: patch(ops.digamma(x), (is_zero(x), math.nan)),
    "lfactorial": lambda x: ops.lgamma(x + 1),
    "log2": lambda x: ops.log(x) / math.log(2),
}
_BINARY: dict[str, Callable[[Node, Node], Node]] = {
    "*": operator.mul,
    "/": operator.truediv,
    "^": power,
    "%%": _remainder,
    "%/%": _quotient,
    "lchoose": _log_choose,
    "lbeta": _log_beta,
    "beta": lambda a, b: ops.exp(_log_beta(a, b)),
}
LOGICAL: dict[str, Callable[[Node, Node], Node]] = {
    **{s: _comparing(f) for s, f in {"<": operator.lt, "<=": operator.le, "==": equal}.items()},
    **{s: _comparing(f) for s, f in {">": operator.gt, ">=": operator.ge}.items()},
    "!=": _comparing(lambda a, b: 1 - equal(a, b)),
    "&": _and,
    "|": _or,
}
_TESTS: dict[str, Callable[[Node], Node]] = {
    "!": negation,
    "is.na": is_missing,
    "is.finite": lambda x: ops.absolute(x) < math.inf,
    "is.infinite": lambda x: equal(ops.absolute(x), math.inf),
}


def _unary(function: Callable[..., Node], is_logical: bool, x: Value) -> Value:
    return mapped(function, x, is_logical=is_logical)


def _binary(function: Callable[..., Node], is_logical: bool, e1: Value, e2: Value) -> Value:
    return mapped(function, e1, e2, is_logical=is_logical)


BUILTINS |= {n: Definition(["x"], partial(_unary, f, False)) for n, f in _UNARY.items()}
BUILTINS |= {n: Definition(["x"], partial(_unary, f, True)) for n, f in _TESTS.items()}
BUILTINS |= {n: Definition(["e1", "e2"], partial(_binary, f, False)) for n, f in _BINARY.items()}
BUILTINS |= {n: Definition(["e1", "e2"], partial(_binary, f, True)) for n, f in LOGICAL.items()}


@builtin("is.nan", "x")
def _is_nan(x: Value) -> Value:
    if numbers(x).vector.is_known:
        raise BridgeError("NA and NaN cannot be told apart")
    return mapped(is_missing, x, is_logical=True)


@builtin("+", "e1 e2")
def _plus(e1: Value, e2: Value = NO) -> Value:
    return mapped(operator.add, e1, e2)


@builtin("-", "e1 e2")
def _minus(**operands: Value) -> Value:
    if "e2" not in operands:
        return mapped(operator.neg, operands.get("e1"))
    return mapped(operator.sub, operands.get("e1"), operands["e2"])


@builtin("log", "x base")
def _log(x: Value, base: Value = None) -> Value:
    logs = mapped(ops.log if numbers(x).vector.is_known else literal_log, x)
    return logs if base is None else mapped(lambda a, b: a / ops.log(b), logs, base)


@builtin("ifelse", "test yes no")
def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    size = numbers(test).vector.size
    # R fills an empty branch with NA.
    branches = [
        of_numbers(math.nan, True) if x is None or not numbers(x).vector.size else numbers(x)
        for x in (yes, no)
    ]
    cut = [
        Numbers(x.vector.take(np.arange(size)) if x.vector.size > size else x.vector)
        for x in branches
    ]
    chosen = mapped(lambda t, a, b: _unknown_if_missing(select(t, a, b), t), test, *cut)
    return replace(chosen, is_logical=all(x.is_logical for x in branches))


def _vectors(dots: Arguments) -> list[Vector]:
    return [numbers(value).vector for _, value in dots if value is not None]


def _without_missing(vector: Vector, filler: float) -> Vector:
    return elementwise(lambda x: select(is_missing(x), filler, x), vector)


def _without_missing_data(x: Node) -> Node:
    missing = certainly_missing(x)
    return select(data(missing, x.axis if missing.ndim else None), 0.0, x)


@builtin("sum", "translator ... na.rm")
def _sum(translator: Any, dots: Arguments, na_rm: Value = NO) -> Value:
    parts = _vectors(dots)
    if flag(na_rm):
        translator.leaves_out_rows |= not all(part.is_known for part in parts)
        strict = translator.is_strict
        parts = [
            elementwise(_without_missing_data, v) if strict else _without_missing(v, 0)
            for v in parts
        ]
    return scalar(reduce(operator.add, [part.total() for part in parts], constant(0)))


@builtin("mean", "x")
def _mean(x: Value) -> Value:
    return scalar(numbers(x).vector.total() / numbers(x).vector.size)


def _folding(combine: Callable[[Node, Node], Node], empty: float) -> Definition:
    def fold(dots: Arguments, na_rm: Value = NO) -> Value:
        parts = [_without_missing(v, empty) if flag(na_rm) else v for v in _vectors(dots)]
        folded = [part.fold(combine) for part in parts if part.size]
        return scalar(reduce(combine, folded) if folded else constant(empty))

    return Definition(["...", "na.rm"], fold)


BUILTINS |= {"prod": _folding(operator.mul, 1), "max": _folding(larger, -math.inf)}
BUILTINS |= {"min": _folding(smaller, math.inf)}


@builtin("any", "... na.rm")
def _any(dots: Arguments, na_rm: Value = NO) -> Value:
    def count(test: Callable[[Node], Node]) -> Node:
        return sum((elementwise(test, v).total() for v in _vectors(dots)), constant(0))

    otherwise = constant(0) if flag(na_rm) else select(count(is_missing) > 0, math.nan, 0.0)
    return scalar(select(count(lambda x: ops.absolute(x) > 0) > 0, 1.0, otherwise), True)


@builtin("all", "... na.rm")
def _all(dots: Arguments, na_rm: Value = NO) -> Value:
    failed = _any([(name, mapped(negation, value)) for name, value in dots], na_rm)
    return mapped(negation, failed, is_logical=True)


@builtin("pmax", "...")
def _pmax(dots: Arguments) -> Value:
    return mapped(lambda *nodes: reduce(larger, nodes), *_unnamed(dots))


@builtin("pmin", "...")
def _pmin(dots: Arguments) -> Value:
    return mapped(lambda *nodes: reduce(smaller, nodes), *_unnamed(dots))


def _unnamed(dots: Arguments) -> list[Value]:
    if any(name for name, _ in dots):
        raise BridgeError("a named argument is not understood")
    return [value for _, value in dots]


@builtin("cumsum", "x")
def _cumsum(x: Value) -> Value:
    cells = list(numbers(x).vector.cells)
    for place in range(1, len(cells)):
        cells[place] = cells[place - 1] + cells[place]
    return Numbers(Vector.of_cells(cells), numbers(x).names)


@builtin("c", "...")
def combined(dots: Arguments) -> Value:
    parts = [(name, numbers(value)) for name, value in dots if value is not None]
    names = []
    for name, part in parts:
        for place, own in enumerate(part.names or [""] * part.vector.size, 1):
            numbered = f"{name}{place}" if name and part.vector.size > 1 else name
            names.append(f"{name}.{own}" if name and own else own or numbered)
    vector = joined([part.vector for _, part in parts])
    logical = all(part.is_logical for _, part in parts)
    return Numbers(vector, tuple(names) if any(names) else (), (), logical) if parts else None


@builtin("list", "...")
def _list(dots: Arguments) -> Value:
    return Members(tuple(value for _, value in dots), tuple(name for name, _ in dots))


@builtin("as.list", "x")
def _as_list(x: Value) -> Value:
    if isinstance(x, Members):
        return x
    cells = numbers(x).vector.cells
    return Members(tuple(map(scalar, cells)), numbers(x).names or ("",) * len(cells))


@builtin("unlist", "x")
def _unlist(x: Value) -> Value:
    return (
        combined(list(zip(x.names, x.items, strict=True))) if isinstance(x, Members) else numbers(x)
    )


@builtin("as.numeric as.double", "x")
def _as_numeric(x: Value) -> Value:
    return Numbers(numbers(x).vector)


@builtin("as.vector", "x")
def _as_vector(x: Value) -> Value:
    return Numbers(numbers(x).vector, is_logical=numbers(x).is_logical)


@builtin("unname", "obj")
def _unname(obj: Value) -> Value:
    return replace(numbers(obj), names=(), handle=None)


@builtin("identity invisible force suppressWarnings suppressMessages", "x")
def _identity(x: Value) -> Value:
    return x


@builtin("length", "x")
def _length(x: Value) -> Value:
    return of_numbers(len(x.items) if isinstance(x, Members) else numbers(x).vector.size)


@builtin("is.numeric", "x")
def _is_numeric(x: Value) -> Value:
    return NO if numbers(x).is_logical else YES


@builtin("is.null", "x")
def _is_null(x: Value) -> Value:
    return YES if x is None else NO


@builtin("names", "x")
def _names(x: Value) -> Value:
    names = x.names if isinstance(x, Members) else numbers(x).names
    return Text(names) if any(names) else None


@builtin("setNames", "object nm")
def _set_names(object: Value, nm: Value) -> Value:
    if not (isinstance(nm, Text) and len(nm.words) == numbers(object).vector.size):
        raise BridgeError("the names do not fit")
    return replace(numbers(object), names=nm.words, handle=None)


BUILTINS["names<-"] = Definition(["x", "value"], lambda x, value: _set_names(x, value))


def _on_places(name: str) -> Definition:
    """A function that only rearranges. R applies it to the places, which are then looked up."""

    def rearrange(translator: Any, dots: Arguments, x: Value = None, data: Value = None) -> Value:
        source = numbers(x or data)
        places = replace(
            source, vector=Vector.of_numbers(np.arange(source.vector.size)), handle=None
        )
        moved = numbers(translator.r.called(name, [("", replace(places, is_logical=False)), *dots]))
        if np.isnan(moved.vector.numbers).any():
            raise BridgeError(f"{name}() gives NA")
        vector = source.vector.take(moved.vector.numbers.astype(np.int64))
        return Numbers(vector, moved.names, moved.dim, source.is_logical)

    return Definition(
        ["translator", "data" if name == "matrix" else "x", "..."],
        rearrange,
    )


BUILTINS |= {name: _on_places(name) for name in ("rep", "rep_len", "rev", "matrix", "head", "tail")}


@builtin("diff", "x")
def _diff(x: Value) -> Value:
    vector = numbers(x).vector
    if numbers(x).dim:
        raise BridgeError("diff() of a matrix")
    later, earlier = (vector.take(np.arange(vector.size - 1) + step) for step in (1, 0))
    return Numbers(elementwise(operator.sub, later, earlier), numbers(x).names[1:])


@builtin(":", "from to")
def _sequence(to: Value, **start: Value) -> Value:
    first, last = (numbers(end).vector.numbers for end in (start["from"], to))
    if len(first) != 1 or len(last) != 1 or not abs(last[0] - first[0]) < 1e8:
        raise BridgeError("the ends of a sequence are not two numbers")
    steps = np.arange(math.floor(abs(last[0] - first[0]) + 1e-10) + 1)
    return of_numbers(first[0] + steps * (1 if last[0] >= first[0] else -1))


@builtin("seq_along", "along.with")
def _seq_along(along_with: Value) -> Value:
    return of_numbers(np.arange(numbers(_length(along_with)).vector.numbers[0]) + 1)
