"""Times to an event, with right censoring and late entry, in the parameters of Stata's streg."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import (
    LOG_ROOT_2PI,
    absolute,
    exp,
    expm1,
    gammainc,
    gammaincc,
    lgamma,
    log,
    log_ndtr,
    select,
    softplus,
    square,
)
from bridge.model.domains import NOT_NEGATIVE, POSITIVE, REAL, Argument, given_that
from bridge.model.likelihoods import Datum, Likelihood, Shape, on_arrays, register

Logs = Callable[..., tuple[Node, Node]]
"""From a time, the predictor and the arguments, to the logs of the density and of survival.

Those with proportional hazards also take the time of `entry`, and are conditional on it.
"""
_AT_ONCE = constant(0)


class _Lifetime(NamedTuple):
    title: str
    logs: Logs
    mean: Callable[..., Floats]
    simulate: Callable[..., Floats]
    arguments: tuple[str, ...] = ()
    """A name that starts with ln is that of a log."""
    as_hazards: Callable[..., Node] | None = None
    """For proportional hazards: their predictor, from that of the log time."""
    has_times: bool = True


def _weibull(
    t: Node, eta: Node, log_p: Node | None = None, entry: Node = _AT_ONCE
) -> tuple[Node, Node]:
    log_p = log_p or constant(0)
    log_whole = eta + exp(log_p) * log(t)
    since = select(entry > 0, exp(log_whole) * -expm1(exp(log_p) * log(entry / t)), exp(log_whole))
    return log_p - log(t) + log_whole - since, -since


def _gompertz(t: Node, eta: Node, gamma: Node, entry: Node = _AT_ONCE) -> tuple[Node, Node]:
    span = t - entry
    growth, first = gamma * span, select(entry > 0, eta + gamma * entry, eta)
    since = exp(first) * select(
        absolute(growth) < 1e-8, span + span * growth / 2, expm1(growth) / gamma
    )
    return eta + gamma * t - since, -since


def _gompertz_mean(eta: Floats, gamma: Floats) -> Floats:
    """With a falling hazard some never fail, and the mean is infinite."""
    from scipy.special import exp1

    b = np.where(gamma > 0, np.exp(eta) / gamma, np.nan)
    rising = np.where(b < 600, np.exp(b) * exp1(b), 1 / (b + 1 - 1 / (b + 3))) / gamma
    return np.where(gamma > 0, rising, np.where(gamma < 0, np.inf, np.exp(-eta)))


def _lognormal(t: Node, eta: Node, log_sd: Node) -> tuple[Node, Node]:
    scale = exp(-log_sd)
    density = -LOG_ROOT_2PI - log_sd - log(t) - square(log(t) - eta) * (square(scale) / 2)
    return density, log_ndtr((eta - log(t)) * scale)


def _loglogistic(t: Node, eta: Node, log_scale: Node) -> tuple[Node, Node]:
    z = (log(t) - eta) * exp(-log_scale)
    return z - 2 * softplus(z) - log_scale - log(t), -softplus(z)


def _generalised_gamma(t: Node, eta: Node, log_sd: Node, kappa: Node) -> tuple[Node, Node]:
    """Prentice (1974). It is the gamma where kappa is the sd, and the lognormal at 0."""
    shape, w = 1 / square(kappa), (log(t) - eta) * (kappa * exp(-log_sd))
    stirling = (shape - 0.5) * log(shape) - shape - lgamma(shape)
    density = stirling + shape * (w - expm1(w)) - log_sd - log(t)
    u = shape * exp(w)
    rest = gammaincc(shape, u)
    survivor = log(rest if kappa.op == "exp" else select(kappa > 0, rest, gammainc(shape, u)))
    if kappa.op == "exp":
        return density, survivor
    near, limit = absolute(kappa) < 1e-4, _lognormal(t, eta, log_sd)
    return select(near, limit[0], density), select(near, limit[1], survivor)


def _generalised_gamma_mean(eta: Node, log_sd: Node, kappa: Node) -> Node:
    shape, power = 1 / square(kappa), exp(log_sd) / kappa
    moment = lgamma(shape + power) - lgamma(shape) - power * log(shape)
    moment = select(absolute(kappa) < 1e-4, exp(2 * log_sd) / 2, moment)
    return select(kappa * exp(log_sd) > -1, exp(eta + moment), math.inf)


def _generalised_gamma_draw(
    rng: np.random.Generator, eta: Floats, log_sd: Floats, kappa: Floats
) -> Floats:
    kappa = np.where(np.abs(kappa) < 1e-4, 1e-4, kappa)
    return np.exp(eta + np.exp(log_sd) / kappa * np.log(rng.gamma(kappa**-2, kappa**2)))


_weibull_mean = on_arrays(lambda eta, log_p: exp(lgamma(1 + exp(-log_p)) - eta * exp(-log_p)))
_LIFETIMES = {
    "stexponential": _Lifetime(
        "exponential",
        _weibull,
        lambda eta: np.exp(-eta),
        lambda rng, eta: rng.exponential(np.exp(-eta)),
        as_hazards=lambda eta: -eta,
    ),
    "stweibull": _Lifetime(
        "Weibull",
        _weibull,
        _weibull_mean,
        lambda rng, eta, log_p: rng.exponential(np.exp(-eta)) ** np.exp(-log_p),
        ("lnp",),
        lambda eta, log_p: -eta * exp(log_p),
    ),
    "stgompertz": _Lifetime(
        "Gompertz",
        _gompertz,
        _gompertz_mean,
        lambda rng, eta, gamma: (
            np.log1p(np.maximum(gamma * rng.exponential(np.exp(-eta)), -1)) / gamma
        ),
        ("gamma",),
        lambda eta, gamma: eta,
        has_times=False,
    ),
    "stlognormal": _Lifetime(
        "lognormal",
        _lognormal,
        lambda eta, log_sd: np.exp(eta + np.exp(2 * log_sd) / 2),
        lambda rng, eta, log_sd: rng.lognormal(eta, np.exp(log_sd)),
        ("lnstd",),
    ),
    "stloglogistic": _Lifetime(
        "loglogistic",
        _loglogistic,
        lambda eta, own: np.where(own < 0, np.exp(eta) / np.sinc(np.exp(own)), np.inf),
        lambda rng, eta, own: np.exp(rng.logistic(eta, np.exp(own))),
        ("lns",),
    ),
    "stgamma": _Lifetime(
        "gamma",
        lambda t, eta, own: _generalised_gamma(t, eta, own, exp(own)),
        lambda eta, own: np.exp(eta),
        lambda rng, eta, own: _generalised_gamma_draw(rng, eta, own, np.exp(own)),
        ("lns",),
    ),
    "stggamma": _Lifetime(
        "generalized gamma",
        _generalised_gamma,
        on_arrays(_generalised_gamma_mean),
        _generalised_gamma_draw,
        ("lnsigma", "kappa"),
    ),
}


def _rate(mean: float) -> float:
    return 1 / mean


def _likelihood(name: str, shape: Shape) -> Likelihood:
    of, options = _LIFETIMES[name], shape.options
    options.refuse_together("ph", "aft", "time")
    options.refuse_together("logparam", "nologparam")
    is_aft = options.flag("aft") or options.flag("time")
    if (options.flag("ph") and not of.as_hazards) or (is_aft and not of.has_times):
        metric = "accelerated failure-time" if is_aft else "proportional-hazards"
        raise BridgeError(f"The {of.title} model has no {metric} form.")
    options.flag("logparam")
    plain = [options.flag("nologparam") and own.startswith("ln") for own in of.arguments]

    def inputs(eta: Node, *given: Node) -> list[Node]:
        more = [log(x) if is_plain else x for x, is_plain in zip(given, plain, strict=True)]
        return [of.as_hazards(eta, *more) if is_aft and of.as_hazards else eta, *more]

    def log_density(t: Node, *given: Node) -> Node:
        *own, failed, entry = given
        if (entry.value >= t.value).any():
            raise BridgeError("In some observations the time of entry is not before the outcome.")
        if of.as_hazards:
            return select(failed, *of.logs(t, *inputs(*own), entry=entry))
        before = select(entry > 0, of.logs(entry, *inputs(*own))[1], 0.0)
        return given_that(select(failed, *of.logs(t, *inputs(*own))), before)

    sign = -1 if of.as_hazards and not is_aft else 1
    return Likelihood(
        f"{of.title} {'PH' if sign < 0 else 'AFT'} regression",
        log_density,
        POSITIVE,
        tuple(
            Argument(own, POSITIVE if is_plain else REAL, size=_rate if own == "gamma" else None)
            for own, is_plain in zip(of.arguments, plain, strict=True)
        ),
        of.mean,
        of.simulate,
        start=lambda mean: sign * log(mean),
        concave=name == "stexponential",
        for_prediction=inputs,
        remark="Times are predicted from 0, with no censoring.",
    )


for _name in _LIFETIMES:
    register(
        _name,
        partial(_likelihood, _name),
        options=("ph", "aft", "time", "LOGPARAM", "NOLOGPARAM"),
        data=(Datum("FAILure", "1", REAL, True), Datum("LTruncated", "0", NOT_NEGATIVE, True)),
    )
