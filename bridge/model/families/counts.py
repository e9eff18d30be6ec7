"""Counts that are overdispersed, inflated at zero, or truncated."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError, counted
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import equal, exp, gammainc, gammaincc, is_missing, log, select, softplus
from bridge.model.distributions import log_negative_binomial
from bridge.model.domains import COUNT, Argument, given_that
from bridge.model.families import links
from bridge.model.families.basic import NEGATIVE_BINOMIAL, POISSON
from bridge.model.likelihoods import Datum, Likelihood, Shape, on_arrays, register
from bridge.syntax import scan

_MOST_SUMMED = 40


def _overdispersed(is_constant: bool) -> Likelihood:
    """The variance is mean (1 + alpha mean), or with constant dispersion mean (1 + delta)."""
    simulate = NEGATIVE_BINOMIAL.simulate
    assert simulate

    def size(eta: Node, log_dispersion: Node) -> Node:
        return exp(eta - log_dispersion if is_constant else -log_dispersion)

    return replace(
        NEGATIVE_BINOMIAL,
        log_density=lambda y, eta, own: log_negative_binomial(y, eta, size(eta, own)),
        arguments=(Argument("lndelta" if is_constant else "lnalpha"),),
        simulate=lambda rng, eta, own: simulate(rng, eta, on_arrays(size)(eta, own)),
    )


def _nbreg(shape: Shape) -> Likelihood:
    word = shape.options.text("dispersion") or "mean"
    return _overdispersed(scan.spelling_of(word, ["Mean", "Constant"], "a dispersion") != "Mean")


def _inflated(of: Likelihood, shape: Shape) -> Likelihood:
    """Lambert (1992). The first argument predicts a zero that is not a count."""
    link = links.PROBIT if shape.options.flag("probit") else links.LOGIT
    chance, simulate = on_arrays(link.mean), of.simulate
    assert simulate

    def log_density(y: Node, eta: Node, zeta: Node, *more: Node) -> Node:
        always, otherwise = link.log_mean(zeta), link.log_rest(zeta)
        odds = zeta if link is links.LOGIT else always - otherwise
        none = -exp(eta) if of is POISSON else of.log_density(constant(0), eta, *more)
        return select(y, otherwise + of.log_density(y, eta, *more), always + softplus(none - odds))

    return Likelihood(
        f"zero-inflated {of.title}",
        log_density,
        COUNT,
        (Argument("inflate"), *of.arguments),
        lambda eta, zeta, *_: np.exp(eta) * (1 - chance(zeta)),
        lambda rng, eta, zeta, *more: (
            simulate(rng, eta, *more) * (rng.random(eta.shape) >= chance(zeta))
        ),
        averaged_predictor=links.LOG.averaged_predictor,
    )


def _log_mass_between(eta: Node, lower: Node, upper: Node) -> Node:
    """Of the Poisson counts strictly between the limits, from whichever tail is the smaller."""
    mean, first = exp(eta), select(is_missing(lower) | (lower < 0), 0.0, lower + 1)
    if first.op == upper.op == "constant" and 0 < upper.value - first.value <= _MOST_SUMMED:
        least, total = int(first.value), constant(1)
        for count in range(int(upper.value) - 1, least, -1):
            total = 1 + mean * total * (1 / count)
        return least * eta - mean - math.lgamma(least + 1) + log(total)
    from_first = select(equal(first, 1.0), links.log_complement(-mean), log(gammainc(first, mean)))
    both = select(
        2 * mean > first + upper,
        gammaincc(upper, mean) - gammaincc(first, mean),
        gammainc(first, mean) - gammainc(upper, mean),
    )
    return select(is_missing(upper), select(first, from_first, 0.0), log(both))


def _truncated(y: Node, eta: Node, lower: Node, upper: Node) -> Node:
    if (outside := ((y <= lower) | (y >= upper)).value).any():
        raise BridgeError(
            f"The outcome must lie strictly between ll() and ul(), and does not in "
            f"{counted(int(outside.sum()), 'observation')}. Leave those out with if."
        )
    return given_that(POISSON.log_density(y, eta), _log_mass_between(eta, lower, upper))


def _truncated_mean(eta: Node, lower: Node, upper: Node) -> Node:
    masses = [_log_mass_between(eta, lower - shift, upper - shift) for shift in (1, 0)]
    return exp(eta + masses[0] - masses[1])


def _truncated_draw(rng: np.random.Generator, eta: Floats, lower: Floats, upper: Floats) -> Floats:
    """By bisection on the distribution function, within the limits."""
    mean, mass = np.exp(eta), on_arrays(_log_mass_between)
    wanted = np.log(rng.random(eta.shape)) + mass(eta, lower, upper)
    low = np.nan_to_num(lower, nan=-1) + 0 * mean
    high = np.fmin(upper - 1, np.ceil(np.maximum(mean, low) + 12 * np.sqrt(mean) + 40))
    for _ in range(math.ceil(math.log2(max(2, np.nan_to_num(high - low, posinf=2**53).max())))):
        middle = np.ceil((low + high) / 2)
        is_enough = mass(eta, lower, middle + 1) >= wanted
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return np.asarray(high)


register("nbreg", _nbreg, options=("Dispersion",), has_exposure=True)
register("zip", partial(_inflated, POISSON), options=("probit",), has_exposure=True)
register("zinb", partial(_inflated, _overdispersed(False)), options=("probit",), has_exposure=True)
register(
    "tpoisson",
    Likelihood(
        "truncated Poisson regression",
        _truncated,
        COUNT,
        mean=on_arrays(_truncated_mean),
        simulate=_truncated_draw,
        concave=True,
    ),
    data=(Datum("ll", ".", COUNT), Datum("ul", ".", COUNT)),
    has_exposure=True,
)
