"""Normal outcomes that are censored, truncated, selected, or behind a hurdle."""

import math

import numpy as np

from bridge.arrays import Bools, Floats
from bridge.errors import BridgeError
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import (
    LOG_ROOT_2PI,
    equal,
    exp,
    is_missing,
    log,
    log_ndtr,
    select,
    sqrt,
    square,
)
from bridge.model.distributions import NORMAL
from bridge.model.domains import Argument, given_that, require
from bridge.model.families.basic import VARIANCE
from bridge.model.families.links import IDENTITY, log_complement
from bridge.model.likelihoods import (
    Datum,
    Likelihood,
    Rows,
    Shape,
    on_arrays,
    register,
)

_LIMITS = (Datum("ll", "."), Datum("ul", "."))
_LOG_SD = Argument("lnsigma", typical=lambda variance, mean: math.log(variance) / 2)
_NONE = constant(math.nan)


def log_normal_mass(low: Node, high: Node) -> Node:
    """ln(Phi(high) - Phi(low)), from the tail in which both are small."""
    is_above = low + high > 0
    near, far = select(is_above, -low, high), select(is_above, -high, low)
    return log_ndtr(near) + log_complement(log_ndtr(far) - log_ndtr(near))


def _log_between(lower: Node, upper: Node, eta: Node, sd: Node) -> Node:
    """The limits are data, and one that is missing is no limit."""
    low, high = ((limit - eta) * (1 / sd) for limit in (lower, upper))
    return select(
        is_missing(lower),
        select(is_missing(upper), 0.0, log_ndtr(high)),
        select(is_missing(upper), log_ndtr(-low), log_normal_mass(low, high)),
    )


def _log_density(y: Node, eta: Node, log_sd: Node) -> Node:
    return -LOG_ROOT_2PI - log_sd - square(y - eta) * (0.5 * exp(-2 * log_sd))


def _mean_between(lower: Node, upper: Node, eta: Node, sd: Node) -> Node:
    mass = _log_between(lower, upper, eta, sd)
    low, high = (
        select(is_missing(limit), 0.0, exp(_log_density(limit, eta, log(sd)) - mass))
        for limit in (lower, upper)
    )
    return eta + square(sd) * (low - high)


def _draw_between(
    rng: np.random.Generator, lower: Floats, upper: Floats, eta: Floats, sd: Floats
) -> Floats:
    from scipy.stats import truncnorm

    low, high = np.fmax((lower - eta) / sd, -np.inf), np.fmin((upper - eta) / sd, np.inf)
    return np.asarray(eta + sd * truncnorm.ppf(rng.random(eta.shape), low, high))


def _at_limit(limit: Node, log_chance: Node) -> Node:
    return select(is_missing(limit), 0.0, limit * exp(log_chance))


def _tobit(y: Node, eta: Node, variance: Node, lower: Node, upper: Node) -> Node:
    sd = sqrt(variance)
    above = select(
        y >= upper, _log_between(upper, _NONE, eta, sd), NORMAL.formula(y, eta, variance)
    )
    return select(y <= lower, _log_between(_NONE, lower, eta, sd), above) + require(variance > 0)


def _tobit_mean(eta: Node, variance: Node, lower: Node, upper: Node) -> Node:
    given = eta, sqrt(variance)
    inside = exp(_log_between(lower, upper, *given)) * _mean_between(lower, upper, *given)
    below = _at_limit(lower, _log_between(_NONE, lower, *given))
    return inside + below + _at_limit(upper, _log_between(upper, _NONE, *given))


def _truncated(y: Node, eta: Node, variance: Node, lower: Node, upper: Node) -> Node:
    inside = require(1 - ((y <= lower) | (y >= upper)))
    mass = _log_between(lower, upper, eta, sqrt(variance))
    return given_that(NORMAL.log_density(y, eta, variance), mass) + inside


def _interval(y: Node, eta: Node, log_sd: Node, upper: Node) -> Node:
    if (y.value > upper.value).any():
        raise BridgeError("In some observations the lower end of the interval is above the upper.")
    within = _log_between(y, upper, eta, exp(log_sd))
    return select(equal(y, upper), _log_density(y, eta, log_sd), within)


def _heckman(y: Node, eta: Node, zeta: Node, athrho: Node, log_sd: Node, selected: Node) -> Node:
    """Heckman (1979). With rho = tanh(a), (zeta + rho z)/sqrt(1 - rho^2) is free of roots."""
    cosh, sinh = (exp(athrho) + exp(-athrho)) / 2, (exp(athrho) - exp(-athrho)) / 2
    given = log_ndtr(zeta * cosh + (y - eta) * (sinh * exp(-log_sd)))
    return select(selected, given + _log_density(y, eta, log_sd), log_ndtr(-zeta))


def _is_selected(y: Floats, selected: Floats) -> Bools:
    return np.asarray(selected != 0)


def _hurdle(shape: Shape) -> Likelihood:
    """Cragg (1971), as Stata's churdle has it. Each limit has a probit of its own."""
    is_exponential = shape.options.flag("exponential")
    sides = [name for name in ("ll", "ul") if name in shape.options]
    if not sides:
        raise BridgeError("A hurdle model needs a limit, ll() or ul().")

    def scaled(x: Node) -> Node:
        return select(x > 0, log(x), math.nan) if is_exponential else x

    def log_chances(*given: Node) -> tuple[Node, Node, Node]:
        """At the lower limit, between the two, and at the upper."""
        own = dict(zip(sides, given, strict=False))
        low, high = given[-2] - own.get("ll", _NONE), given[-1] - own.get("ul", _NONE)
        inside = {"ll": log_ndtr(-low), "ul": log_ndtr(high)}.get("".join(sides))
        return log_ndtr(low), inside or log_normal_mass(low, high), log_ndtr(-high)

    def log_density(y: Node, eta: Node, log_sd: Node, *given: Node) -> Node:
        (lower, upper), (below, inside, above) = given[-2:], log_chances(*given)
        inside += _log_density(scaled(y), eta, log_sd) - (log(y) if is_exponential else 0.0)
        inside = given_that(inside, _log_between(scaled(lower), scaled(upper), eta, exp(log_sd)))
        return select(y <= lower, below, select(y >= upper, above, inside))

    def mean(eta: Node, log_sd: Node, *given: Node) -> Node:
        (lower, upper), (below, inside, above), sd = given[-2:], log_chances(*given), exp(log_sd)
        ends, own = (scaled(lower), scaled(upper)), _mean_between(lower, upper, eta, sd)
        if is_exponential:
            tilt = _log_between(*ends, eta + square(sd), sd) - _log_between(*ends, eta, sd)
            own = exp(eta + square(sd) / 2 + tilt)
        return exp(inside) * own + _at_limit(lower, below) + _at_limit(upper, above)

    def simulate(rng: np.random.Generator, eta: Floats, log_sd: Floats, *given: Floats) -> Floats:
        below, above = (
            np.exp(on_arrays(lambda *x, j=j: log_chances(*x)[j])(*given)) for j in (0, 2)
        )
        low, high = map(on_arrays(scaled), given[-2:])
        inside, u = _draw_between(rng, low, high, eta, np.exp(log_sd)), rng.random(eta.shape)
        inside = np.exp(inside) if is_exponential else inside
        return np.where(u < below, given[-2], np.where(1 - u < above, given[-1], inside))

    return Likelihood(
        "hurdle regression",
        log_density,
        arguments=(_LOG_SD, *(Argument(f"selection_{side}") for side in sides)),
        mean=on_arrays(mean),
        simulate=simulate,
        response=scaled,
        censors=True,
        has_ridge=True,
    )


register(
    "tobit",
    Likelihood(
        "tobit regression",
        _tobit,
        arguments=(VARIANCE,),
        mean=on_arrays(_tobit_mean),
        simulate=lambda rng, eta, var, lower, upper: np.fmin(
            np.fmax(rng.normal(eta, np.sqrt(var)), lower), upper
        ),
        concave=True,
        response=lambda y: y,
        censors=True,
        remark="The outcome is as it would be seen: censored at the limits.",
    ),
    data=_LIMITS,
)
register(
    "truncreg",
    Likelihood(
        "truncated regression",
        _truncated,
        arguments=(VARIANCE,),
        mean=on_arrays(
            lambda eta, var, *limits: _mean_between(limits[0], limits[1], eta, sqrt(var))
        ),
        simulate=lambda rng, eta, var, lower, upper: _draw_between(
            rng, lower, upper, eta, np.sqrt(var)
        ),
        response=lambda y: y,
        has_ridge=True,
        remark="The outcome is as it would be seen: truncated at the limits.",
    ),
    data=_LIMITS,
    rows=Rows(
        lambda y, lower, upper: ~((y <= lower) | (y >= upper)),
        "the outcome is not inside the limits",
    ),
)
register(
    "intreg",
    Likelihood(
        "interval regression",
        _interval,
        arguments=(_LOG_SD,),
        mean=lambda eta, log_sd: eta,
        averaged_predictor=IDENTITY.averaged_predictor,
        simulate=lambda rng, eta, log_sd: rng.normal(eta, np.exp(log_sd)),
        concave=True,
        response=lambda y: y,
        remark="The outcome is the underlying one, not its interval.",
    ),
    data=(Datum("upper", ".", is_observed=True),),
    is_incomplete=True,
    rows=Rows(lambda y, upper: ~np.isnan(np.fmin(y, upper)), "both ends are missing"),
)
register(
    "heckman",
    Likelihood(
        "Heckman selection model",
        _heckman,
        arguments=(Argument("select"), Argument("athrho"), _LOG_SD),
        mean=lambda eta, *_: eta,
        averaged_predictor=IDENTITY.averaged_predictor,
        simulate=lambda rng, eta, zeta, athrho, log_sd: rng.normal(eta, np.exp(log_sd)),
        response=lambda y: y,
        remark="The outcome is the underlying one, whether or not it would be selected.",
    ),
    data=(Datum("selected", None, is_observed=True),),
    is_incomplete=True,
    rows=Rows(
        lambda y, selected: (selected == 0) | ~np.isnan(y),
        "they are selected, but lack the outcome or a regressor",
        _is_selected,
    ),
)
register("churdle", _hurdle, options=("exponential",), data=_LIMITS)
