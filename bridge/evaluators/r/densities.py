"""R's d and p functions, with R's arguments: standard deviations and rates."""

import math
from collections.abc import Callable
from functools import partial

from bridge.errors import BridgeError
from bridge.evaluators.r.builtins import BUILTINS, NO, YES, Definition
from bridge.evaluators.r.values import Value, flag, mapped, of_numbers
from bridge.graph import ops
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import chain, exp, lgamma, log, log1p, select, softplus
from bridge.model import distributions as dist
from bridge.model.domains import COUNT, require
from bridge.model.functions import FUNCTIONS

Formula = Callable[..., Node]
_log_normal = FUNCTIONS["lnnormalden"].build


def _log_of(x: Node) -> Node:
    return x.inputs[0] if x.op == "exp" else log(x)


def _within(inside: Node, value: Node) -> Node:
    return select(inside, value, -math.inf)


def _counted(x: Node, value: Node) -> Node:
    return _within(COUNT.holds(x), value)


def _binomial(x: Node, size: Node, prob: Node) -> Node:
    check = constant(0)
    if prob.op == "expit":
        success, failure = -softplus(-prob.inputs[0]), -softplus(prob.inputs[0])
    elif prob.op == "ndtr":
        success, failure = ops.log_of_ndtr(prob.inputs[0]), ops.log_of_rest(prob.inputs[0])
    else:
        success, failure, check = log(prob), log1p(-prob), require((prob >= 0) & (prob <= 1))
    if size.is_known and (size.value == 1).all() and x.is_known:
        value = select(x, success, failure)
        value = -softplus(select(x, -1.0, 1.0) * prob.inputs[0]) if prob.op == "expit" else value
    else:
        value = dist.log_choose(size, x) + chain(x, success) + chain(size - x, failure)
    return _counted(x, _within(x <= size, value)) + check + require(COUNT.holds(size))


def _poisson(x: Node, mean: Node) -> Node:
    if mean.op == "exp":
        return _counted(x, x * mean.inputs[0] - mean - lgamma(x + 1))
    return _counted(x, chain(x, log(mean)) - mean - lgamma(x + 1)) + require(mean >= 0)


def _negative_binomial(x: Node, size: Node, mu: Node) -> Node:
    return _counted(x, dist.log_negative_binomial(x, _log_of(mu), size))


def _gamma(x: Node, shape: Node, scale: Node) -> Node:
    value = chain(shape - 1, log(x)) - x / scale - shape * _log_of(scale) - lgamma(shape)
    return _within(x >= 0, value) + require(shape > 0)


def _weibull(x: Node, shape: Node, scale: Node) -> Node:
    ratio = log(x) - _log_of(scale)
    return _within(
        x >= 0, log(shape) - _log_of(scale) + chain(shape - 1, ratio) - exp(shape * ratio)
    )


def _logistic(x: Node, location: Node, scale: Node) -> Node:
    z = (x - location) / scale
    return -z - 2 * softplus(-z) - log(scale)


_DENSITIES: dict[str, tuple[str, Formula]] = {
    "norm": ("mean=0 sd=1", _log_normal),
    "lnorm": (
        "meanlog=0 sdlog=1",
        lambda x, m, s: _within(x > 0, _log_normal(log(x), m, s) - log(x)),
    ),
    "exp": ("rate=1", lambda x, rate: _within(x >= 0, _log_of(rate) - rate * x)),
    "gamma": ("shape rate=1 scale", _gamma),
    "chisq": ("df", lambda x, df: _gamma(x, df / 2, 2 + 0 * df)),
    "weibull": ("shape scale=1", _weibull),
    "beta": ("shape1 shape2", dist.BETA.log_density),
    "unif": ("min=0 max=1", lambda x, a, b: _within((x >= a) & (x <= b), -log(b - a))),
    "t": ("df", lambda x, df: FUNCTIONS["ln"].build(FUNCTIONS["tden"].build(df, x))),
    "cauchy": ("location=0 scale=1", dist.CAUCHY.log_density),
    "logis": ("location=0 scale=1", _logistic),
    "binom": ("size prob", _binomial),
    "pois": ("lambda", _poisson),
    "geom": ("prob", lambda x, p: _counted(x, log(p) + chain(x, log1p(-p))) + require(p <= 1)),
    "nbinom": ("size prob mu", _negative_binomial),
}


def _symmetric(cdf: Formula, log_cdf: Formula) -> Callable[..., Node]:
    def tail(q: Node, location: Node, scale: Node, lower: bool, logged: bool) -> Node:
        z = (q - location) / scale
        return (log_cdf if logged else cdf)(z if lower else -z) + require(scale > 0)

    return tail


def _by_hazard(hazard: Formula) -> Callable[..., Node]:
    def tail(q: Node, *arguments: Node, lower: bool, logged: bool) -> Node:
        valid = sum((require(argument > 0) for argument in arguments), 0 * arguments[0])
        survival = -select(q > 0, hazard(q, *arguments), 0.0) + valid
        if lower:
            return log(-ops.expm1(survival)) if logged else -ops.expm1(survival)
        return survival if logged else exp(survival)

    return tail


def _by_both(below: Formula, above: Formula) -> Callable[..., Node]:
    def tail(*arguments: Node, lower: bool, logged: bool) -> Node:
        value = (below if lower else above)(*arguments)
        return log(value) if logged else value

    return tail


def _stata(name: str) -> Formula:
    return FUNCTIONS[name].build


def _cauchy_below(z: Node) -> Node:
    return select(z < -1, -ops.atan(1 / z) / math.pi, 0.5 + ops.atan(z) / math.pi)


_normal_tail = _symmetric(ops.ndtr, ops.log_ndtr)
_TAILS: dict[str, Callable[..., Node]] = {
    "norm": _normal_tail,
    "lnorm": lambda q, m, s, **form: _normal_tail(select(q > 0, log(q), -math.inf), m, s, **form),
    "logis": _symmetric(ops.expit, lambda z: -softplus(-z)),
    "exp": _by_hazard(lambda q, rate: q * rate),
    "weibull": _by_hazard(lambda q, shape, scale: exp(shape * (log(q) - _log_of(scale)))),
    "gamma": _by_both(
        *(lambda q, a, s, f=f: _stata(f)(a, q / s) for f in ("gammap", "gammaptail"))
    ),
    "chisq": _by_both(
        *(lambda q, df, f=f: _stata(f)(df / 2, q / 2) for f in ("gammap", "gammaptail"))
    ),
    "cauchy": _symmetric(_cauchy_below, lambda z: log(_cauchy_below(z))),
    "t": _by_both(*(lambda q, df, f=f: _stata(f)(df, q) for f in ("t", "ttail"))),
    "beta": _by_both(
        lambda q, a, b: _stata("ibeta")(a, b, q), lambda q, a, b: _stata("ibeta")(b, a, 1 - q)
    ),
    "pois": _by_both(
        lambda q, m: _stata("poisson")(m, q), lambda q, m: _stata("poissontail")(m, q + 1)
    ),
}


def _arguments(family: str, given: dict[str, Value]) -> list[Value]:
    """In the order of the formulas above, with the defaults, and one of each pair of spellings."""
    written = [word.partition("=") for word in _DENSITIES[family][0].split()]
    values: dict[str, Value] = {
        name: of_numbers(float(usual)) for name, _, usual in written if usual
    }
    values |= given
    if family == "gamma":
        rate = values.pop("rate")
        values.setdefault(
            "scale", mapped(lambda x: exp(-x.inputs[0]) if x.op == "exp" else 1 / x, rate)
        )
    if family == "nbinom" and {"size", "prob"} <= set(values):
        values["mu"] = mapped(lambda n, p: n * (1 - p) / p, values["size"], values.pop("prob"))
    names = [name for name, _, _ in written if name in values]
    if len(names) < len(written) - (family in ("gamma", "nbinom")):
        raise BridgeError("an argument of a distribution is missing")
    return [values[name] for name in names]


def _keeping_na(formula: Formula, x: Node, *arguments: Node) -> Node:
    value = formula(x, *arguments)
    return select(ops.is_missing(x), math.nan, value) if x.is_known else value


def _register(family: str) -> None:
    formals = [word.partition("=")[0] for word in _DENSITIES[family][0].split()]
    formals += ["ncp"] * (family in ("beta", "t", "chisq"))

    def central(given: dict[str, Value]) -> list[Value]:
        if "ncp" in given:
            raise BridgeError("a distribution is non-central")
        return _arguments(family, given)

    def density(x: Value, log: Value = NO, **given: Value) -> Value:
        logs = mapped(partial(_keeping_na, _DENSITIES[family][1]), x, *central(given))
        return logs if flag(log) else mapped(exp, logs)

    def tail(q: Value, lower_tail: Value = YES, log_p: Value = NO, **given: Value) -> Value:
        form = {"lower": flag(lower_tail), "logged": flag(log_p)}
        return mapped(lambda *nodes: _TAILS[family](*nodes, **form), q, *central(given))

    BUILTINS[f"d{family}"] = Definition(["x", *formals, "log"], density)
    if family in _TAILS:
        BUILTINS[f"p{family}"] = Definition(["q", *formals, "lower.tail", "log.p"], tail)


for _family in _DENSITIES:
    _register(_family)
BUILTINS["qlogis"] = Definition(["p"], lambda p: mapped(_stata("logit"), p))
BUILTINS["qnorm"] = Definition(["p"], lambda p: mapped(ops.ndtri, p))
