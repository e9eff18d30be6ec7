"""Stata's operators and functions in graph ops. Missing is NaN, and counts as the largest value."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from bridge.graph import ops
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import equal, exp, floor, is_missing, log, select
from bridge.model import distributions as dist
from bridge.model.domains import COUNT, require

_ZERO, _ONE = constant(0), constant(1)
_MANY = 250


class Function(NamedTuple):
    build: Callable[..., Node]
    fewest: int = 1
    most: int = 1


def _ordered(x: Node) -> Node:
    return x if x.op == "element" else select(is_missing(x), math.inf, x)


def _comparison(compare: Callable[[Node, Node], Node]) -> Callable[[Node, Node], Node]:
    return lambda a, b: compare(_ordered(a), _ordered(b))


_equal = _comparison(equal)


def _beside_one(node: Node, op: str) -> Node | None:
    """x, if the node is 1 + x or x + 1 for "add", or 1 - x for "subtract"."""
    if node.op == op and node.inputs[0].equals(1):
        return node.inputs[1]
    return node.inputs[0] if node.op == op == "add" and node.inputs[1].equals(1) else None


def _divide(a: Node, b: Node) -> Node:
    """The inverse logit is recognised when it is spelt out, for the sake of `_ln`."""
    if (power := _beside_one(b, "add")) and power.op == "exp" and (a is power or a.equals(1)):
        return ops.expit(power.inputs[0] if a is power else -power.inputs[0])
    return a / b


def _ln(x: Node) -> Node:
    """The log of a probability or density, without first rounding that to 0 or 1.

    Taken literally, ln(1 - invlogit(40)) is missing. That would cut the posterior off where the
    arithmetic fails, and make an improper one look sound.
    """
    logs_of_cdfs: dict[str, Callable[[Node], Node]] = {
        "expit": lambda z: -ops.softplus(-z),
        "ndtr": ops.log_ndtr,
    }
    if x.op in logs_of_cdfs:
        return logs_of_cdfs[x.op](x.inputs[0])
    if (cdf := _beside_one(x, "subtract")) and cdf.op in logs_of_cdfs:
        return logs_of_cdfs[cdf.op](-cdf.inputs[0])
    if (power := _beside_one(x, "add")) and power.op == "exp":
        return ops.softplus(power.inputs[0])
    if x.op == "select":
        return select(x.inputs[0], *(log(y) if y.op == "select" else _ln(y) for y in x.inputs[1:]))
    return x.inputs[0] if x.op == "exp" else log(x)


OPERATORS: dict[str, Callable[[Node, Node], Node]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "^": ops.power,
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "==": _equal,
    "!=": lambda a, b: 1 - _equal(a, b),
    "~=": lambda a, b: 1 - _equal(a, b),
    "&": operator.and_,
    "|": operator.or_,
}


def _cond(test: Node, yes: Node, no: Node, missing: Node | None = None) -> Node:
    known = select(test, yes, no)
    return known if missing is None else select(is_missing(test), missing, known)


def _extreme(beats: Callable[[Node, Node], Node]) -> Function:
    def pick(a: Node, b: Node) -> Node:
        return select(beats(b, a) | is_missing(a), b, a)

    return Function(lambda *values: reduce(pick, values), 1, _MANY)


def _inrange(x: Node, low: Node, high: Node) -> Node:
    return equal(x, x) & (is_missing(low) | (x >= low)) & (is_missing(high) | (x <= high))


def _any(tests: list[Node]) -> Node:
    return reduce(operator.or_, tests)


def _round(x: Node, unit: Node = _ONE) -> Node:
    return select(equal(unit, 0.0), x, floor(x / unit + 0.5) * unit)


def _gamma_log_density(shape: Node, scale: Node, x: Node) -> Node:
    """Unlike the prior, it has a value at zero, where a shape of 1 is the exponential."""
    at_zero = ops.chain(shape - 1, -math.inf) - log(scale) + require(shape > 0)
    return select(equal(x, 0.0), at_zero, dist.GAMMA.log_density(x, shape, scale))


def _tanh(x: Node) -> Node:
    negative = x < 0
    fall = ops.expm1(select(negative, 2 * x, -2 * x))
    return select(negative, fall, -fall) / (fall + 2)


def _normal_log_density(x: Node, *rest: Node) -> Node:
    mean, sd = ((_ZERO, _ONE), (_ZERO, *rest), rest)[len(rest)]
    return -log(sd) - ops.LOG_ROOT_2PI - 0.5 * ops.square((x - mean) * (1 / sd))


def _logistic_log_density(*values: Node) -> Node:
    mean, scale, x = (_ZERO, _ONE, *values) if len(values) == 1 else (_ZERO, *values)[-3:]
    z = (x - mean) / scale
    return -z - 2 * ops.softplus(-z) - log(scale)


def _weibull_log_density(shape: Node, scale: Node, x: Node) -> Node:
    ratio = log(x) - log(scale)
    inside = log(shape) - log(scale) + ops.chain(shape - 1, ratio) - exp(shape * ratio)
    return select(x >= 0, inside, -math.inf)


def _negative_binomial_log_mass(n: Node, k: Node, p: Node) -> Node:
    """Of k failures before the nth success."""
    return (
        dist.log_choose(n + floor(k) - 1, floor(k))
        + n * log(p)
        + ops.chain(floor(k), ops.log1p(-p))
    )


def _logistic(*values: Node) -> Node:
    mean, scale, x = (_ZERO, _ONE, *values) if len(values) == 1 else (_ZERO, *values)[-3:]
    return ops.expit((x - mean) / scale) + require(scale > 0)


def _binomial_tail(n: Node, k: Node, p: Node) -> Node:
    """P(X >= k)."""
    n, k = floor(n), floor(k)
    return select(k <= 0, 1.0, select(k > n, 0.0, ops.betainc(k, n - k + 1, p)))


def _clipped(x: Node, upper: float = math.inf) -> Node:
    return select(x < 0, 0.0, select(x > upper, upper, x))


def _densities() -> dict[str, Function]:
    logs = {
        "normalden": Function(_normal_log_density, 1, 3),
        "gammaden": Function(lambda a, b, g, x: _gamma_log_density(a, b, x - g), 4, 4),
        "igammaden": Function(lambda a, b, x: dist.INVERSE_GAMMA.log_density(x, a, b), 3, 3),
        "betaden": Function(lambda a, b, x: dist.BETA.log_density(x, a, b), 3, 3),
        "chi2den": Function(lambda df, x: _gamma_log_density(df / 2, constant(2), x), 2, 2),
        "tden": Function(lambda df, x: dist.STUDENT.log_density(x, _ZERO, _ONE, df), 2, 2),
        "exponentialden": Function(lambda b, x: dist.EXPONENTIAL.log_density(x, b), 2, 2),
        "cauchyden": Function(lambda a, b, x: dist.CAUCHY.log_density(x, a, b), 3, 3),
        "laplaceden": Function(lambda m, b, x: dist.LAPLACE.log_density(x, m, b), 3, 3),
        "logisticden": Function(_logistic_log_density, 1, 3),
        "weibullden": Function(_weibull_log_density, 3, 3),
        "nbinomialp": Function(_negative_binomial_log_mass, 3, 3),
        "binomialp": Function(
            lambda n, k, p: dist.BINOMIAL.log_density(floor(k), p, floor(n)), 3, 3
        ),
        "poissonp": Function(lambda m, k: dist.POISSON.log_density(floor(k), m), 2, 2),
    }

    def exponentiated(function: Function) -> Function:
        def build(*values: Node) -> Node:
            unknown = _any([is_missing(value) for value in values])
            return select(unknown, math.nan, exp(function.build(*values)))

        return function._replace(build=build)

    in_stata = ("normalden", "igammaden", "cauchyden", "laplaceden")
    return {name: exponentiated(f) for name, f in logs.items()} | {
        f"ln{n}": logs[n] for n in in_stata
    }


FUNCTIONS: dict[str, Function] = {
    "-": Function(operator.neg),
    "!": Function(lambda x: equal(x, 0.0)),
    "~": Function(lambda x: equal(x, 0.0)),
    "cond": Function(_cond, 3, 4),
    "missing": Function(lambda *values: _any([is_missing(x) for x in values]), 1, _MANY),
    "inlist": Function(lambda x, *values: _any([_equal(x, value) for value in values]), 2, _MANY),
    "inrange": Function(_inrange, 3, 3),
    "min": _extreme(operator.lt),
    "max": _extreme(operator.gt),
    "abs": Function(ops.absolute),
    "sign": Function(lambda x: select(is_missing(x), x, (x > 0) - (x < 0))),
    "floor": Function(floor),
    "ceil": Function(lambda x: -floor(-x)),
    "int": Function(lambda x: select(x < 0, -floor(-x), floor(x))),
    "round": Function(_round, 1, 2),
    "mod": Function(lambda x, y: x - y * floor(x / y) + require(y > 0), 2, 2),
    "float": Function(ops.to_float),
    "sqrt": Function(ops.sqrt),
    "exp": Function(exp),
    "expm1": Function(ops.expm1),
    "ln": Function(_ln),
    "log10": Function(lambda x: log(x) / math.log(10)),
    "ln1p": Function(ops.log1p),
    "ln1m": Function(lambda x: ops.log1p(-x)),
    "logit": Function(lambda p: log(p) - ops.log1p(-p)),
    "invlogit": Function(ops.expit),
    "logistic": Function(_logistic, 1, 3),
    "cloglog": Function(lambda p: log(-ops.log1p(-p))),
    "invcloglog": Function(lambda x: -ops.expm1(-exp(x))),
    "lngamma": Function(ops.lgamma),
    "digamma": Function(ops.digamma),
    "lnfactorial": Function(lambda n: ops.lgamma(n + 1) + require(COUNT.holds(n))),
    "comb": Function(lambda n, k: floor(exp(dist.log_choose(n, k)) + 0.5), 2, 2),
    "sin": Function(ops.sin),
    "cos": Function(ops.cos),
    "tan": Function(ops.tan),
    "asin": Function(ops.asin),
    "acos": Function(lambda x: math.pi / 2 - ops.asin(x)),
    "atan": Function(ops.atan),
    "sinh": Function(lambda x: (ops.expm1(x) - ops.expm1(-x)) / 2),
    "cosh": Function(lambda x: (exp(x) + exp(-x)) / 2),
    "tanh": Function(_tanh),
    "atanh": Function(lambda x: (ops.log1p(x) - ops.log1p(-x)) / 2),
    "normal": Function(ops.ndtr),
    "lnnormal": Function(ops.log_ndtr),
    "invnormal": Function(ops.ndtri),
    "t": Function(ops.stdtr, 2, 2),
    "ttail": Function(lambda df, x: ops.stdtr(df, -x), 2, 2),
    "gammap": Function(lambda a, x: ops.gammainc(a, _clipped(x)), 2, 2),
    "gammaptail": Function(lambda a, x: ops.gammaincc(a, _clipped(x)), 2, 2),
    "chi2": Function(lambda df, x: ops.gammainc(df / 2, _clipped(x) / 2), 2, 2),
    "chi2tail": Function(lambda df, x: ops.gammaincc(df / 2, _clipped(x) / 2), 2, 2),
    "ibeta": Function(lambda a, b, x: ops.betainc(a, b, _clipped(x, 1)), 3, 3),
    "poisson": Function(lambda m, k: select(k < 0, 0.0, ops.gammaincc(floor(k) + 1, m)), 2, 2),
    "poissontail": Function(lambda m, k: select(k < 1, 1.0, ops.gammainc(floor(k), m)), 2, 2),
    "binomial": Function(lambda n, k, p: _binomial_tail(n, floor(n) - floor(k), 1 - p), 3, 3),
    "binomialtail": Function(_binomial_tail, 3, 3),
    **_densities(),
}
_SYNONYMS = {"log": "ln", "log1p": "ln1p", "log1m": "ln1m", "trunc": "int", "mi": "missing"}
FUNCTIONS |= {synonym: FUNCTIONS[name] for synonym, name in _SYNONYMS.items()}
