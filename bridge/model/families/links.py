"""Link functions, with the logs of a mean and of its complement that keep their digits."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.graph import ops
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import exp, expit, expm1, log, log1p, log_ndtr, select, softplus
from bridge.syntax import scan
from bridge.syntax.options import decimal_list

Map = Callable[[Node], Node]


class Link(NamedTuple):
    apply: Map
    mean: Map
    log_mean: Map
    log_rest: Map
    is_quantile: bool = False
    """Whether it is the inverse of a distribution function, so that every mean is in (0, 1)."""
    is_concave: bool = False
    """Whether both logs are concave."""
    has_units: bool = False
    """Whether the predictor is in a power of the outcome's units."""
    averaged_predictor: Callable[[Floats, Floats], Floats] | None = None
    """As that of a `Likelihood`, where it has a closed form."""


def _plain(apply: Map, mean: Map, has_units: bool = False) -> Link:
    return Link(apply, mean, lambda x: log(mean(x)), lambda x: log1p(-mean(x)), has_units=has_units)


def _quantile(apply: Map, mean: Map, log_mean: Map, log_rest: Map | None = None) -> Link:
    return Link(apply, mean, log_mean, log_rest or (lambda x: log_mean(-x)), True, True)


def _mirrored(link: Link, sign: float) -> Link:
    """For the complement of the mean."""
    return link._replace(
        apply=lambda p: sign * link.apply(1 - p),
        mean=lambda x: exp(link.log_rest(sign * x)),
        log_mean=lambda x: link.log_rest(sign * x),
        log_rest=lambda x: link.log_mean(sign * x),
    )


def log_complement(x: Node) -> Node:
    """ln(1 - exp(x))."""
    return log(-expm1(x))


LOG = Link(log, exp, lambda x: x, log_complement, averaged_predictor=lambda eta, var: eta + var / 2)
IDENTITY = _plain(lambda mean: mean, lambda x: x, has_units=True)._replace(
    averaged_predictor=lambda eta, var: eta
)
LOGIT = _quantile(lambda p: log(p) - log1p(-p), expit, lambda x: -softplus(-x))
PROBIT = _quantile(ops.ndtri, ops.ndtr, log_ndtr)._replace(
    averaged_predictor=lambda eta, var: eta / (1 + var) ** 0.5
)
CLOGLOG = _quantile(
    lambda p: log(-log1p(-p)),
    lambda x: -expm1(-exp(x)),
    lambda x: select(x < -35, x, log_complement(-exp(x))),
    lambda x: -exp(x),
)
_LINKS = {
    "Identity": IDENTITY,
    "log": LOG,
    "Logit": LOGIT,
    "Probit": PROBIT,
    "Cloglog": CLOGLOG,
    "LOGLog": _mirrored(CLOGLOG, -1),
    "logc": _mirrored(LOG, 1),
    "cauchit": _plain(
        lambda p: ops.tan(math.pi * (p - 0.5)), lambda x: 0.5 + ops.atan(x) / math.pi
    )._replace(is_quantile=True),
}


def power_link(exponent: float) -> Link:
    if exponent in (0, 1):
        return IDENTITY if exponent else LOG
    return Link(
        lambda mean: ops.power(mean, constant(exponent)),
        lambda x: ops.power(x, constant(1 / exponent)) + select(x > 0, 0.0, math.nan),
        lambda x: log(x) / exponent,
        lambda x: log_complement(log(x) / exponent),
        has_units=True,
    )


def _odds_power(exponent: float) -> Link:
    if not exponent:
        return LOGIT
    return _plain(
        lambda p: expm1(exponent * LOGIT.apply(p)) / exponent,
        lambda x: expit(log1p(exponent * x) / exponent),
    )


def negative_binomial_link(text: str) -> Link:
    numbers = decimal_list(text, "link(nbinomial)", 1e-300, 1e300)
    if len(numbers) != 1:
        raise BridgeError(f"link(nbinomial {text}) takes one number.")
    dispersion = numbers[0]
    return _plain(
        lambda mean: -log1p(1 / (dispersion * mean)), lambda x: 1 / (dispersion * expm1(-x))
    )


def link_named(text: str, allowed: Collection[str] = ()) -> Link:
    """As in the option link() of Stata's glm."""
    word, rest = scan.first_word(text)
    families = {"POWer": power_link, "OPOwer": _odds_power}
    known = [x for x in (*_LINKS, *families) if not allowed or x.lower() in allowed]
    spelling = scan.spelling_of(word, sorted(known, key=lambda x: x != word), "a link here")
    numbers = decimal_list(rest, f"link({word})", -1e6, 1e6)
    if len(numbers) != (spelling in families):
        raise BridgeError(f"link({text}): power and opower take one number, and the others none.")
    return families[spelling](numbers[0]) if numbers else _LINKS[spelling]
