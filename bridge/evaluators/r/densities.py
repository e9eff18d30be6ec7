"""R's d and p functions, with R's arguments: standard deviations and rates."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bridge.errors import BridgeError
from bridge.evaluators.edges import all_of, any_of, is_at, is_infinite, is_zero, patch
from bridge.evaluators.r import tails
from bridge.evaluators.r.builtins import BUILTINS, NO, YES, Definition
from bridge.evaluators.r.values import Value, flag, mapped, of_numbers
from bridge.graph import ops
from bridge.graph.nodes import Node, Operand, constant
from bridge.graph.ops import chain, equal, exp, is_missing, lgamma, log, log1p, select, softplus
from bridge.model import distributions as dist
from bridge.model.domains import COUNT, require
from bridge.model.functions import FUNCTIONS

INF, NAN = math.inf, math.nan
Formula = Callable[..., Node]
_log_normal = FUNCTIONS["lnnormalden"].build


def _log_of(x: Node) -> Node:
    return x.inputs[0] if x.op == "exp" else log(x)


def _within(inside: Node, value: Node, is_valid: Node) -> Node:
    """Outside the support the formula is not used, and so cannot show that an argument is wrong."""
    return select(inside, value, select(is_valid, -INF, NAN))


def _is_count(x: Node) -> Node:
    return COUNT.holds(x) & (x < INF)


def _all_at(x: Node, place: Operand, log_density: float = INF) -> Node:
    """The log density of a distribution that has shrunk to one point."""
    return select(equal(x, place), log_density, select(is_missing(x + place), NAN, -INF))


def _normal(x: Node, mean: Node, sd: Node) -> Node:
    return patch(
        _log_normal(x, mean, sd),
        (all_of(is_infinite(sd), sd > 0, equal(x, x), equal(mean, mean)), -INF),
        (all_of(is_zero(sd), equal(x - mean, x - mean)), select(equal(x, mean), INF, -INF)),
    )


def _lognormal(x: Node, mean: Node, sd: Node) -> Node:
    value = patch(
        _normal(log(x), mean, sd) - log(x), (all_of(is_infinite(x), mean < INF, sd >= 0), -INF)
    )
    return _within(x > 0, value, (sd >= 0) & equal(mean, mean))


def _exponential(x: Node, rate: Node) -> Node:
    value = patch(_log_of(rate) - rate * x, (is_zero(rate), -INF))
    return patch(_within(x >= 0, value, rate >= 0), (is_infinite(rate), NAN))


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
        value = patch(value, (is_infinite(size), select(equal(x + prob, 0.0), 0.0, -INF)))
    return _within(_is_count(x) & (x <= size), value, equal(prob, prob)) + (
        check + require(COUNT.holds(size))
    )


def _poisson(x: Node, mean: Node) -> Node:
    if mean.op == "exp":
        value, check = x * mean.inputs[0] - mean - lgamma(x + 1), constant(0)
    else:
        value, check = chain(x, log(mean)) - mean - lgamma(x + 1), require(mean >= 0)
    value = patch(value, (is_infinite(mean), -INF), (is_zero(mean), _all_at(x, 0, 0)))
    return _within(_is_count(x), value, mean >= 0) + check


def _geometric(x: Node, prob: Node) -> Node:
    value = _within(_is_count(x), log(prob) + chain(x, log1p(-prob)), prob > 0)
    return patch(value, (is_zero(prob), NAN)) + require(prob <= 1)


def _negative_binomial(x: Node, size: Node, mu: Node) -> Node:
    value = patch(
        dist.log_negative_binomial(x, _log_of(mu), size),
        (all_of(is_zero(size), mu >= 0), _all_at(x, 0, 0)),
        (all_of(is_infinite(mu), mu > 0, size > 0), -INF),
    )
    return _within(_is_count(x), value, (size >= 0) & (mu >= 0))


def _negative_binomial_by_chance(x: Node, size: Node, prob: Node) -> Node:
    mu = patch(size * (1 - prob) / prob, (is_at(prob, 1), 0.0))
    return _negative_binomial(x, size, mu) + require((prob > 0) & (prob <= 1))


def _gamma(x: Node, shape: Node, scale: Node) -> Node:
    value = patch(
        chain(shape - 1, log(x)) - x / scale - shape * _log_of(scale) - lgamma(shape),
        (is_zero(shape), _all_at(x, 0) + require(scale > 0)),
        (all_of(is_zero(x), shape < 1), INF + require(scale > 0)),
        (any_of(is_infinite(x), is_infinite(shape), is_infinite(scale)), require(scale > 0) - INF),
    )
    value = patch(_within(x >= 0, value, scale > 0), (is_zero(scale), NAN))
    return value + require(shape >= 0)


def _weibull(x: Node, shape: Node, scale: Node) -> Node:
    ratio, is_valid = log(x) - _log_of(scale), (shape > 0) & (scale > 0)
    value = patch(
        log(shape) - _log_of(scale) + chain(shape - 1, ratio) - exp(shape * ratio),
        (any_of(is_zero(shape), is_zero(scale)), NAN),
    )
    return _within((x >= 0) & (x < INF), value, is_valid)


def _beta(x: Node, a: Node, b: Node) -> Node:
    is_valid = (a >= 0) & (b >= 0)
    to_zero, to_one = any_of(is_zero(a), is_infinite(b)), any_of(is_zero(b), is_infinite(a))
    value = patch(
        chain(a - 1, log(x)) + chain(b - 1, log1p(-x)) - ops.log_beta(a, b),
        (all_of(is_zero(a), is_zero(b)), _all_at(x * (1 - x), 0)),
        (all_of(is_infinite(a), is_infinite(b)), _all_at(x, 0.5)),
        (to_zero, _all_at(x, 0)),
        (to_one, _all_at(x, 1)),
    )
    return select((x >= 0) & (x <= 1), value, -INF) + require(is_valid)


def _uniform(x: Node, low: Node, high: Node) -> Node:
    value = patch(-log(high - low), (is_at(low, high), NAN))
    return _within((x >= low) & (x <= high), value, low < high)


def _cauchy(x: Node, location: Node, scale: Node) -> Node:
    return dist.CAUCHY.formula(x, location, scale) + require(scale > 0)


def _logistic(x: Node, location: Node, scale: Node) -> Node:
    z = (x - location) / scale
    value = -z - 2 * softplus(-z) - log(scale)
    return patch(value, (is_zero(scale), NAN), (is_infinite(z), -INF - log(scale)))


_DENSITIES: dict[str, tuple[str, Formula]] = {
    "norm": ("mean=0 sd=1", _normal),
    "lnorm": ("meanlog=0 sdlog=1", _lognormal),
    "exp": ("rate=1", _exponential),
    "gamma": ("shape rate=1 scale", _gamma),
    "chisq": ("df", lambda x, df: _gamma(x, df / 2, constant(2))),
    "weibull": ("shape scale=1", _weibull),
    "beta": ("shape1 shape2", _beta),
    "unif": ("min=0 max=1", _uniform),
    "t": ("df", lambda x, df: dist.STUDENT.log_density(x, constant(0), constant(1), df)),
    "cauchy": ("location=0 scale=1", _cauchy),
    "logis": ("location=0 scale=1", _logistic),
    "binom": ("size prob", _binomial),
    "pois": ("lambda", _poisson),
    "geom": ("prob", _geometric),
    "nbinom": ("size prob mu", _negative_binomial),
}


class _Tail(NamedTuple):
    """Which probability a p function is asked for."""

    lower: bool
    logged: bool

    def certain(self, is_below: Operand) -> Node:
        """Its value where all of the distribution is at or below the quantile, or none."""
        yes, no = (0.0, -INF) if self.logged else (1.0, 0.0)
        return select(is_below, yes, no) if self.lower else select(is_below, no, yes)

    def of_symmetric(self, z: Node, cdf: Formula, log_cdf: Formula) -> Node:
        return (log_cdf if self.logged else cdf)(z if self.lower else -z)

    def of_hazard(self, hazard: Node) -> Node:
        if self.lower:
            return log(-ops.expm1(-hazard)) if self.logged else -ops.expm1(-hazard)
        return -hazard if self.logged else exp(-hazard)

    def of_gamma(self, shape: Node, x: Node) -> Node:
        if self.logged:
            return (tails.log_gamma_below if self.lower else tails.log_gamma_above)(shape, x)
        return (ops.gammainc if self.lower else ops.gammaincc)(shape, x)


def _normal_tail(tail: _Tail, q: Node, mean: Node, sd: Node) -> Node:
    value = patch(
        tail.of_symmetric((q - mean) / sd, ops.ndtr, ops.log_ndtr),
        (
            any_of(is_zero(sd), is_infinite(q), is_infinite(mean)),
            tail.certain(q >= mean) + require(equal(q - mean, q - mean)),
        ),
    )
    return value + require(sd >= 0)


def _lognormal_tail(tail: _Tail, q: Node, mean: Node, sd: Node) -> Node:
    none = tail.certain(0) + require((sd >= 0) & equal(mean, mean))
    return select(q <= 0, none, _normal_tail(tail, log(q), mean, sd))


def _symmetric(cdf: Formula, log_cdf: Formula) -> Callable[..., Node]:
    def value(tail: _Tail, q: Node, location: Node, scale: Node) -> Node:
        return tail.of_symmetric((q - location) / scale, cdf, log_cdf) + require(scale > 0)

    return value


def _exponential_tail(tail: _Tail, q: Node, rate: Node) -> Node:
    return tail.of_hazard(select(q <= 0, 0.0, q * rate) + require(rate >= 0))


def _weibull_tail(tail: _Tail, q: Node, shape: Node, scale: Node) -> Node:
    hazard = patch(
        exp(shape * (log(q) - _log_of(scale))), (all_of(is_infinite(shape), equal(q, scale)), 1.0)
    )
    return tail.of_hazard(select(q <= 0, 0.0, hazard) + require(shape > 0) + require(scale > 0))


def _gamma_tail(tail: _Tail, q: Node, shape: Node, scale: Node) -> Node:
    x = select(q < 0, 0.0, q) / scale
    value = patch(
        tail.of_gamma(shape, x),
        (is_infinite(x), tail.certain(1)),
        (all_of(is_zero(shape), x >= 0), tail.certain(x > 0)),
        (all_of(is_infinite(shape), x >= 0), tail.certain(0)),
    )
    return value + require(shape >= 0) + require(scale > 0)


def _t_tail(tail: _Tail, q: Node, df: Node) -> Node:
    value = tail.of_symmetric(q, partial(ops.stdtr, df), partial(tails.log_t_below, df))
    normal = tail.of_symmetric(q, ops.ndtr, ops.log_ndtr)
    return patch(value, (is_infinite(df), normal)) + require(df > 0)


def _beta_tail(tail: _Tail, q: Node, a: Node, b: Node) -> Node:
    x = select(q < 0, 0.0, select(q > 1, 1.0, q))
    value = patch(
        (tails.log_beta_below if tail.logged else ops.betainc)(
            *((a, b, x) if tail.lower else (b, a, 1 - x))
        ),
        (is_missing(q) if q.is_known else constant(0), NAN),
        (all_of(is_zero(a), is_zero(b), x > 0, x < 1), -math.log(2) if tail.logged else 0.5),
        (all_of(is_infinite(a), is_infinite(b)), tail.certain(x >= 0.5)),
        (any_of(is_zero(a), is_infinite(b)), tail.certain(x > 0)),
        (any_of(is_zero(b), is_infinite(a)), tail.certain(x >= 1)),
    )
    return value + require((a >= 0) & (b >= 0))


def _poisson_tail(tail: _Tail, q: Node, mean: Node) -> Node:
    value = tail._replace(lower=not tail.lower).of_gamma(ops.floor(q + 1e-7) + 1, mean)
    value = patch(value, (any_of(q < 0, is_infinite(q)), tail.certain(q > 0)))
    return value + require(mean >= 0)


def _cauchy_below(z: Node) -> Node:
    return select(z < -1, -ops.atan(1 / z) / math.pi, 0.5 + ops.atan(z) / math.pi)


_TAILS: dict[str, Callable[..., Node]] = {
    "norm": _normal_tail,
    "lnorm": _lognormal_tail,
    "logis": _symmetric(ops.expit, lambda z: -softplus(-z)),
    "exp": _exponential_tail,
    "weibull": _weibull_tail,
    "gamma": _gamma_tail,
    "chisq": lambda tail, q, df: _gamma_tail(tail, q, df / 2, constant(2)),
    "cauchy": _symmetric(_cauchy_below, lambda z: log(_cauchy_below(z))),
    "t": _t_tail,
    "beta": _beta_tail,
    "pois": _poisson_tail,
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
    names = [name for name, _, _ in written if name in values]
    if len(names) != len(written) - (family in ("gamma", "nbinom")):
        raise BridgeError("a distribution has too few arguments, or too many")
    return [values[name] for name in names]


def _keeping_na(formula: Formula, x: Node, *arguments: Node) -> Node:
    is_na = any_of(*(is_missing(node) for node in (x, *arguments) if node.is_known))
    return patch(formula(x, *arguments), (is_na, NAN))


def _register(family: str) -> None:
    formals = [word.partition("=")[0] for word in _DENSITIES[family][0].split()]
    formals += ["ncp"] * (family in ("beta", "t", "chisq"))

    def central(given: dict[str, Value]) -> list[Value]:
        if "ncp" in given:
            raise BridgeError("a distribution is non-central")
        return _arguments(family, given)

    def density(x: Value, log: Value = NO, **given: Value) -> Value:
        is_by_chance = family == "nbinom" and "prob" in given
        formula = _negative_binomial_by_chance if is_by_chance else _DENSITIES[family][1]
        logs = mapped(partial(_keeping_na, formula), x, *central(given))
        return logs if flag(log) else mapped(exp, logs)

    def tail(q: Value, lower_tail: Value = YES, log_p: Value = NO, **given: Value) -> Value:
        formula = partial(_TAILS[family], _Tail(flag(lower_tail), flag(log_p)))
        return mapped(partial(_keeping_na, formula), q, *central(given))

    BUILTINS[f"d{family}"] = Definition(["x", *formals, "log"], density)
    if family in _TAILS:
        BUILTINS[f"p{family}"] = Definition(["q", *formals, "lower.tail", "log.p"], tail)


for _family in _DENSITIES:
    _register(_family)
BUILTINS["qlogis"] = Definition(["p"], lambda p: mapped(FUNCTIONS["logit"].build, p))
BUILTINS["qnorm"] = Definition(["p"], lambda p: mapped(ops.ndtri, p))
