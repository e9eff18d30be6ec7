"""Univariate distributions, each written once in graph ops, with Stata's parameterisation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge.graph import ops
from bridge.graph.nodes import Node, Operand, as_node, constant
from bridge.graph.ops import (
    LOG_ROOT_2PI,
    absolute,
    chain,
    equal,
    floor,
    lgamma,
    log,
    log1p,
    log_beta,
    select,
    softplus,
    square,
)
from bridge.model.domains import (
    COUNT,
    NOT_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    Argument,
    Domain,
    require,
    requirements,
    split_variance,
)

INF = math.inf
_AT_THE_LIMIT = 1e100
"""Past it a t is normal and a negative binomial Poisson, and ratios to it would underflow."""


@dataclass(frozen=True)
class Distribution:
    """`support` and `draw` take the arguments; `draw` takes a generator and a size before them."""

    spelling: str
    arguments: tuple[Argument, ...]
    formula: Callable[..., Node]
    support: Callable[..., tuple[Operand, Operand]] = field(default=lambda *_: (-INF, INF))
    draw: Callable[..., Any] | None = None
    """Absent for an improper distribution."""
    closed: bool = False
    """Whether the ends of the support belong to it."""
    discrete: bool = False
    log_concave: bool = False
    squared_scale: Callable[..., Node] | None = None
    """Of a family on the whole line whose first argument is its location."""
    tails: Callable[..., tuple[Node, Node]] | None = None
    """The logs of P(X <= x) and P(X > x), which truncate() needs."""

    def inside(self, x: Node, *arguments: Node) -> Node:
        lower, upper = map(as_node, self.support(*arguments))
        inside = equal(floor(x), x) if self.discrete else constant(1)
        if not lower.equals(-INF):
            inside = _both(inside, x >= lower if self.closed else x > lower)
        if not upper.equals(INF):
            inside = _both(inside, x <= upper if self.closed else x < upper)
        return inside

    def log_density(self, x: Node, *arguments: Node) -> Node:
        value = self.formula(x, *arguments)
        value = select(self.inside(x, *arguments), value, -INF)
        return value + requirements(self.arguments, arguments)


def _both(a: Node, b: Node) -> Node:
    return b if a.equals(1) else a & b


DISTRIBUTIONS: dict[str, Distribution] = {}


def register(distribution: Distribution) -> Distribution:
    DISTRIBUTIONS[distribution.spelling.lower()] = distribution
    return distribution


def _from_zero(*_: Node) -> tuple[Operand, Operand]:
    return 0.0, INF


def _normal(x: Node, mean: Node, variance: Node) -> Node:
    variance, precision = split_variance(variance)
    spread = log(variance) - log(precision)
    return -0.5 * spread - LOG_ROOT_2PI - square(x - mean) * precision * (0.5 / variance)


def _student(x: Node, mean: Node, scale2: Node, df: Node) -> Node:
    df = select(df > _AT_THE_LIMIT, _AT_THE_LIMIT, df)
    # For large df the two log gammas cancel; their expansion in 1/df does not.
    exact = lgamma((df + 1) / 2) - lgamma(df / 2) - 0.5 * log(df * math.pi)
    normaliser = select(df < 1000, exact, (1 / (24 * df * df) - 0.25) / df - LOG_ROOT_2PI)
    kernel = (df + 1) / 2 * log1p(square(x - mean) * (1 / (df * scale2)))
    return normaliser - 0.5 * log(scale2) - kernel


def _cauchy(x: Node, location: Node, scale: Node) -> Node:
    return -log(math.pi * scale) - log1p(square((x - location) / scale))


def _gamma(x: Node, shape: Node, scale: Node) -> Node:
    return (shape - 1) * log(x) - x / scale - shape * log(scale) - lgamma(shape)


def _symmetric(log_cdf: Callable[[Node], Node], z: Node) -> tuple[Node, Node]:
    return log_cdf(z), log_cdf(-z)


def _normal_tails(x: Node, mean: Node, variance: Node) -> tuple[Node, Node]:
    return _symmetric(ops.log_ndtr, (x - mean) / ops.sqrt(variance))


def _student_tails(x: Node, mean: Node, scale2: Node, df: Node) -> tuple[Node, Node]:
    return _symmetric(lambda z: log(ops.stdtr(df, z)), (x - mean) / ops.sqrt(scale2))


def _cauchy_tails(x: Node, location: Node, scale: Node) -> tuple[Node, Node]:
    def cdf(z: Node) -> Node:
        return select(z < -1, -ops.atan(1 / z), math.pi / 2 + ops.atan(z)) / math.pi

    return _symmetric(lambda z: log(cdf(z)), (x - location) / scale)


def _gamma_tails(shape: Node, x: Node) -> tuple[Node, Node]:
    return log(ops.gammainc(shape, x)), log(ops.gammaincc(shape, x))


def _beta_tails(x: Node, a: Node, b: Node) -> tuple[Node, Node]:
    return log(ops.betainc(a, b, x)), log(ops.betainc(b, a, 1 - x))


def _from_upper(log_tail: Node) -> tuple[Node, Node]:
    return log(-ops.expm1(log_tail)), log_tail


def _half(spelling: str, whole: Distribution) -> Distribution:
    """The part of a symmetric distribution that is above its centre."""
    draw, tails = whole.draw, whole.tails
    assert draw and tails
    return register(
        Distribution(
            spelling,
            (_LOCATION, *whole.arguments[1:]),
            lambda *given: whole.formula(*given) + math.log(2),
            lambda location, *_: (location, INF),
            lambda rng, n, location, *more: location + abs(draw(rng, n, 0.0, *more)),
            closed=True,
            tails=lambda *given: _from_upper(tails(*given)[1] + math.log(2)),
        )
    )


def log_choose(n: Node, k: Node) -> Node:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


_MEAN, _LOCATION = Argument("mean"), Argument("location")
_VARIANCE, _DF = Argument("var", POSITIVE), Argument("df", POSITIVE)
_SHAPE, _SCALE = Argument("shape", POSITIVE), Argument("scale", POSITIVE)

NORMAL = register(
    Distribution(
        "NORMal",
        (_MEAN, _VARIANCE),
        _normal,
        draw=lambda rng, n, mean, var: rng.normal(mean, var**0.5, n),
        log_concave=True,
        squared_scale=lambda mean, var: var,
        tails=_normal_tails,
    )
)
LOGNORMAL = register(
    Distribution(
        "LOGNORMal",
        (_MEAN, _VARIANCE),
        lambda x, mean, var: _normal(log(x), mean, var) - log(x),
        _from_zero,
        lambda rng, n, mean, var: rng.lognormal(mean, var**0.5, n),
        tails=lambda x, mean, var: _normal_tails(log(x), mean, var),
    )
)
STUDENT = register(
    Distribution(
        "t",
        (_MEAN, _VARIANCE, _DF),
        _student,
        draw=lambda rng, n, mean, var, df: mean + var**0.5 * rng.standard_t(df, n),
        squared_scale=lambda mean, var, df: var,
        tails=_student_tails,
    )
)
UNIFORM = register(
    Distribution(
        "UNIForm",
        (Argument("lower"), Argument("upper")),
        lambda x, lower, upper: -log(upper - lower),
        lambda lower, upper: (lower, upper),
        lambda rng, n, lower, upper: lower + (upper - lower) * rng.random(n),
        closed=True,
    )
)
GAMMA = register(
    Distribution(
        "gamma",
        (_SHAPE, _SCALE),
        _gamma,
        _from_zero,
        lambda rng, n, shape, scale: rng.gamma(shape, scale, n),
        tails=lambda x, shape, scale: _gamma_tails(shape, x / scale),
    )
)
INVERSE_GAMMA = register(
    Distribution(
        "igamma",
        (_SHAPE, _SCALE),
        lambda x, shape, scale: (
            shape * log(scale) - lgamma(shape) - (shape + 1) * log(x) - scale / x
        ),
        _from_zero,
        lambda rng, n, shape, scale: scale / rng.gamma(shape, 1, n),
        tails=lambda x, shape, scale: _gamma_tails(shape, scale / x)[::-1],
    )
)
EXPONENTIAL = register(
    Distribution(
        "EXPonential",
        (_SCALE,),
        lambda x, scale: -log(scale) - x / scale,
        _from_zero,
        lambda rng, n, scale: rng.exponential(scale, n),
        closed=True,
        tails=lambda x, scale: _from_upper(-x / scale),
    )
)
BETA = register(
    Distribution(
        "beta",
        (Argument("a", POSITIVE), Argument("b", POSITIVE)),
        lambda x, a, b: (a - 1) * log(x) + (b - 1) * log1p(-x) - log_beta(a, b),
        lambda a, b: (0.0, 1.0),
        lambda rng, n, a, b: rng.beta(a, b, n),
        tails=_beta_tails,
    )
)
CHI2 = register(
    Distribution(
        "chi2",
        (_DF,),
        lambda x, df: _gamma(x, df / 2, constant(2)),
        _from_zero,
        lambda rng, n, df: rng.chisquare(df, n),
        tails=lambda x, df: _gamma_tails(df / 2, x / 2),
    )
)
LAPLACE = register(
    Distribution(
        "laplace",
        (_MEAN, _SCALE),
        lambda x, mean, scale: -log(2 * scale) - absolute(x - mean) / scale,
        draw=lambda rng, n, mean, scale: rng.laplace(mean, scale, n),
        log_concave=True,
        squared_scale=lambda mean, scale: square(scale),
        tails=lambda x, mean, scale: _symmetric(
            lambda z: select(z < 0, z - math.log(2), log1p(-ops.exp(-z) / 2)), (x - mean) / scale
        ),
    )
)
CAUCHY = register(
    Distribution(
        "cauchy",
        (_LOCATION, _SCALE),
        _cauchy,
        draw=lambda rng, n, location, scale: location + scale * rng.standard_cauchy(n),
        squared_scale=lambda location, scale: square(scale),
        tails=_cauchy_tails,
    )
)
HALF_CAUCHY = _half("halfcauchy", CAUCHY)
_half("HALFNORMal", NORMAL)
_half("halft", STUDENT)
register(
    Distribution(
        "pareto",
        (_SHAPE, _SCALE),
        lambda x, shape, scale: log(shape) + shape * log(scale) - (shape + 1) * log(x),
        lambda shape, scale: (scale, INF),
        lambda rng, n, shape, scale: scale * (1 + rng.pareto(shape, n)),
        closed=True,
        tails=lambda x, shape, scale: _from_upper(shape * log(scale / x)),
    )
)
register(
    Distribution(
        "rayleigh",
        (_SCALE,),
        lambda x, scale: log(x) - 2 * log(scale) - 0.5 * square(x / scale),
        _from_zero,
        lambda rng, n, scale: rng.rayleigh(scale, n),
        tails=lambda x, scale: _from_upper(-0.5 * square(x / scale)),
    )
)
FLAT = register(Distribution("flat", (), lambda x: constant(0), log_concave=True))
JEFFREYS = register(Distribution("JEFFreys", (), lambda x: -log(x), _from_zero))

BERNOULLI = register(
    Distribution(
        "BERNoulli",
        (Argument("p", PROBABILITY),),
        lambda x, p: select(x, log(p), log1p(-p)),
        lambda p: (0.0, 1.0),
        lambda rng, n, p: rng.binomial(1, p, n),
        closed=True,
        discrete=True,
        tails=lambda x, p: _from_upper(log(p)),
    )
)
BINOMIAL = register(
    Distribution(
        "binomial",
        (Argument("p", PROBABILITY), Argument("n", COUNT)),
        lambda x, p, n: log_choose(n, x) + chain(x, log(p)) + chain(n - x, log1p(-p)),
        lambda p, n: (0.0, n),
        lambda rng, size, p, n: rng.binomial(np.int64(n), p, size),
        closed=True,
        discrete=True,
        tails=lambda x, p, n: _beta_tails(p, x + 1, n - x)[::-1],
    )
)


def log_negative_binomial(x: Node, log_mean: Node, size: Node) -> Node:
    """The variance is mean + mean^2 / size. At a large size, Stirling's series keeps the digits."""
    size = select(size > _AT_THE_LIMIT, _AT_THE_LIMIT, size)
    series = (x + size - 0.5) * log1p(x / size) - x + (1 / (x + size) - 1 / size) / 12
    rising = select(size > 1e4, series, lgamma(x + size) - lgamma(size) - x * log(size))
    kernel = chain(x, log_mean) - (x + size) * softplus(log_mean - log(size))
    return rising - lgamma(x + 1) + kernel + require(size > 0)


POISSON = register(
    Distribution(
        "POISson",
        (Argument("mean", NOT_NEGATIVE),),
        lambda x, mean: chain(x, log(mean)) - mean - lgamma(x + 1),
        _from_zero,
        lambda rng, n, mean: rng.poisson(mean, n),
        closed=True,
        discrete=True,
        tails=lambda x, mean: _gamma_tails(x + 1, mean)[::-1],
    )
)
register(
    Distribution(
        "geometric",
        (Argument("p", Domain("above 0, and at most 1", lambda p: (p > 0) & (p <= 1))),),
        lambda x, p: log(p) + chain(x, log1p(-p)),
        _from_zero,
        lambda rng, n, p: rng.geometric(p, n) - 1,
        closed=True,
        discrete=True,
        tails=lambda x, p: _from_upper((x + 1) * log1p(-p)),
    )
)


def index_of(count: int) -> Distribution:
    """The values 1 to `count`, with chances in proportion to as many arguments."""

    def share(test: Callable[[int], Node], chances: Sequence[Node]) -> Node:
        own = (select(test(value), p, 0.0) for value, p in enumerate(chances, 1))
        return log(sum(own, constant(0)) / sum(chances, constant(0)))

    def formula(x: Node, *chances: Node) -> Node:
        if all(p is chances[0] for p in chances):
            return constant(-math.log(count))
        return share(lambda value: equal(x, value), chances)

    return Distribution(
        "index",
        (Argument("p", PROBABILITY),) * count,
        formula,
        lambda *_: (1.0, count),
        lambda rng, n, *chances: 1 + rng.choice(count, n, p=np.divide(chances, sum(chances))),
        closed=True,
        discrete=True,
        tails=lambda x, *p: (share(lambda value: x >= value, p), share(lambda value: x < value, p)),
    )
