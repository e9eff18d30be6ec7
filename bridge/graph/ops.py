"""The elementwise ops: NumPy value, derivatives and kernel code, side by side."""

import importlib
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bridge.graph.llvm import incomplete_gamma, lanewise, vector_math
from bridge.graph.llvm.emitter import Vector, where
from bridge.graph.nodes import OPS, Node, Op, Operand, apply, as_node

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
LARGEST = 2.0**1023
"""Where Stata's numbers end and its missing values begin."""
Builder = Callable[..., Node]
_MOST_WITHOUT_SCIPY = 20_000


def register(op: Op) -> Builder:
    """Add an op, and return the function that puts it in a graph."""
    OPS[op.name] = op
    return partial(apply, op.name)


def _special(name: str) -> Callable[..., Any]:
    """A function of scipy.special, whose slow import waits until a value is needed."""
    return lambda *values: getattr(importlib.import_module("scipy.special"), name)(*values)


def _step(name: str, arity: int, value: Callable[..., Any], vector: Callable[..., Any]) -> Builder:
    """An op that is constant between its jumps."""
    return register(Op(name, arity, value, lambda *_: [0.0] * arity, vector))


def _test(name: str, arity: int, holds: Callable[..., Any]) -> Builder:
    """An op that gives 1 or 0. One formula serves NumPy and the kernels."""
    return _step(
        name, arity, lambda *x: np.where(holds(*x), 1.0, 0.0), lambda *x: where(holds(*x), 1.0, 0.0)
    )


def _smooth(
    name: str, value: Callable[..., Any], slope: Callable[[Node, Node], Operand | None], cost: int
) -> Builder:
    """An op of one input that vector_math writes under the same name."""
    vector = getattr(vector_math, name)
    log_parts = getattr(vector_math, f"{name}_parts", None)
    return register(Op(name, 1, value, lambda x, out: [slope(x, out)], vector, cost, log_parts))


def _from_c(name: str, value: Callable[..., Any], slope: Callable[[Node, Node], Node]) -> Builder:
    vector = partial(lanewise.from_c_library, name)
    return register(Op(name, 1, value, lambda x, out: [slope(x, out)], vector, 200))


def _from_scipy(name: str, arity: int, partials: Callable[..., list[Node | None]]) -> Builder:
    vector = getattr(incomplete_gamma, name, None) or partial(lanewise.from_scipy, name)
    return register(Op(name, arity, _special(name), partials, vector, 2000))


def _few_by_math(
    few: Callable[[float], float], many: Callable[[Any], Any], low: float, high: float
) -> Callable[[Any], Any]:
    """A small model should not wait for SciPy to load, which takes longer than its fit."""

    def value(x: Any) -> Any:
        if np.size(x) <= _MOST_WITHOUT_SCIPY and np.all((x > low) & (x < high)):
            return np.reshape([*map(few, np.ravel(x).tolist())], np.shape(x))
        return many(x)

    return value


def _phi(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2


def _log_phi(x: float) -> float:
    return math.log(_phi(x)) if x < 0 else math.log1p(-_phi(-x))


_lgamma = _few_by_math(
    math.lgamma, lambda x: np.where(x == -np.inf, np.inf, _special("gammaln")(x)), 0, 1e300
)
_ndtr = _few_by_math(_phi, _special("ndtr"), -30, 30)
_log_ndtr = _few_by_math(_log_phi, _special("log_ndtr"), -30, 30)


def _softplus(x: Any) -> Any:
    """NumPy's logaddexp is not vectorised, and takes five times as long."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _inverse_mills(x: Any) -> Any:
    return math.sqrt(2 / math.pi) / _special("erfcx")(-x / math.sqrt(2))


register(Op("add", 2, np.add, lambda a, b, out: [1.0, 1.0], operator.add))
register(Op("subtract", 2, np.subtract, lambda a, b, out: [1.0, -1.0], operator.sub))
register(Op("multiply", 2, np.multiply, lambda a, b, out: [b, a], operator.mul))
register(Op("divide", 2, np.divide, lambda a, b, out: [1 / b, -out / b], operator.truediv, 8))
register(Op("negate", 1, np.negative, lambda x, out: [-1.0], operator.neg))
square = register(Op("square", 1, np.square, lambda x, out: [2 * x], lambda x: x * x))
absolute = register(Op("abs", 1, np.abs, lambda x, out: [(x > 0) - (x < 0)], abs))

select: Builder = register(
    Op(
        "select",
        3,
        lambda test, a, b: np.where(test != 0, a, b),
        lambda test, a, b, out: [0.0, select(test, 1.0, 0.0), select(test, 0.0, 1.0)],
        lambda test, a, b: where(test != 0, a, b),
    )
)
chain = register(
    Op(
        "chain",
        2,
        lambda a, b: np.where(a != 0, a * b, 0.0),
        lambda a, b, out: [b, a],
        lambda a, b: where(a != 0, a * b, 0.0),
    )
)
"""a times b, except that a zero `a` wins over an infinite or undefined `b`."""

_test("less", 2, operator.lt)
_test("less_equal", 2, operator.le)
equal = _test("equal", 2, operator.eq)
_test("both", 2, lambda a, b: (a != 0) & (b != 0))
_test("either", 2, lambda a, b: (a != 0) | (b != 0))
is_missing = _test("is_missing", 1, lambda x: x != x)
floor = _step("floor", 1, np.floor, lambda x: x.intrinsic("floor"))
to_float = register(
    Op("to_float", 1, lambda x: np.float64(np.float32(x)), lambda x, out: [1.0], Vector.to_float)
)

finite = register(
    Op(
        "finite",
        1,
        lambda x: np.where(abs(x) < LARGEST, x, np.nan),
        lambda x, out: [1.0],
        lambda x: where(abs(x) < LARGEST, x, math.nan),
    )
)
"""Its input, or missing where that has overflowed."""

sqrt = _smooth("sqrt", np.sqrt, lambda x, out: 0.5 / out, 12)
exp = _smooth("exp", np.exp, lambda x, out: out, 22)
expm1 = _smooth("expm1", np.expm1, lambda x, out: exp(x), 26)
log = _smooth("log", np.log, lambda x, out: 1 / x, 32)
log1p = _smooth("log1p", np.log1p, lambda x, out: 1 / (1 + x), 42)
expit: Builder = _smooth("expit", _expit, lambda x, out: out * expit(-x), 28)
softplus = _smooth("softplus", _softplus, lambda x, out: expit(x), 24)
ndtr = _smooth("ndtr", _ndtr, lambda x, out: exp(-0.5 * x * x - LOG_ROOT_2PI), 55)
log_ndtr = _smooth("log_ndtr", _log_ndtr, lambda x, out: inverse_mills(x), 60)
log_of_ndtr = _smooth(
    "log_of_ndtr", lambda x: np.log(_ndtr(x)), lambda x, out: inverse_mills(x), 60
)
log_of_rest = _smooth(
    "log_of_rest", lambda x: np.log(1 - _ndtr(x)), lambda x, out: -inverse_mills(-x), 60
)
"""ln(Phi(x)) and ln(1 - Phi(x)) with the rounding that they have when they are written so."""
inverse_mills: Builder = _smooth(
    "inverse_mills", _inverse_mills, lambda x, out: -out * (x + out), 60
)
lgamma = _smooth("lgamma", _lgamma, lambda x, out: digamma(x), 100)
digamma: Builder = _smooth("digamma", _special("digamma"), lambda x, out: None, 100)

_power: Builder = register(
    Op(
        "power",
        2,
        lambda x, y: np.where(np.isnan(x) | np.isnan(y), np.nan, np.power(x, y)),
        lambda x, y, out: [chain(y, _power(x, y - 1)), chain(out, log(x))],
        vector_math.power,
        70,
    )
)

sin = _from_c("sin", np.sin, lambda x, out: cos(x))
cos: Builder = _from_c("cos", np.cos, lambda x, out: -sin(x))
tan = _from_c("tan", np.tan, lambda x, out: 1 + square(out))
asin = _from_c("asin", np.arcsin, lambda x, out: 1 / sqrt(1 - square(x)))
atan = _smooth("atan", np.arctan, lambda x, out: 1 / (1 + square(x)), 40)


def log_beta(a: Node, b: Node) -> Node:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _gamma_density(a: Node, x: Node) -> Node:
    return exp(chain(a - 1, log(x)) - x - lgamma(a))


def _beta_density(a: Node, b: Node, x: Node) -> Node:
    return exp(chain(a - 1, log(x)) + chain(b - 1, log1p(-x)) - log_beta(a, b))


def _t_density(df: Node, x: Node) -> Node:
    return exp(-(df + 1) / 2 * log1p(x * x / df) - log_beta(df / 2, as_node(0.5))) / sqrt(df)


ndtri = _from_scipy("ndtri", 1, lambda p, out: [exp(0.5 * square(out) + LOG_ROOT_2PI)])
gammainc = _from_scipy("gammainc", 2, lambda a, x, out: [None, _gamma_density(a, x)])
gammaincc = _from_scipy("gammaincc", 2, lambda a, x, out: [None, -_gamma_density(a, x)])
betainc = _from_scipy("betainc", 3, lambda a, b, x, out: [None, None, _beta_density(a, b, x)])
stdtr = _from_scipy("stdtr", 2, lambda df, x, out: [None, _t_density(df, x)])


def power(base: Node, exponent: Node) -> Node:
    """base ^ exponent, by a cheaper op where the exponent or the base allows one."""
    if base.is_known and exponent.is_known:
        return _power(base, exponent)
    if exponent.equals(0.5):
        return sqrt(base)
    if exponent.equals(1):
        return base
    for whole in (2, 3, 4):
        if exponent.equals(whole):
            return square(power(base, as_node(whole // 2))) * (base if whole % 2 else 1.0)
    if exponent.equals(-1) or exponent.equals(-2):
        return 1 / power(base, -exponent)
    if base.is_known and (base.value > 0).all():
        return exp(exponent * log(base))
    return _power(base, exponent)
