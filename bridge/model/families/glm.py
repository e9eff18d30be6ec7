"""Generalised linear models with any link (McCullagh and Nelder 1989), and beta regression."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import (
    LOG_ROOT_2PI,
    chain,
    exp,
    lgamma,
    log,
    log1p,
    select,
    square,
)
from bridge.model import distributions as dist
from bridge.model.domains import POSITIVE, Argument, require
from bridge.model.families import basic, links
from bridge.model.families.links import Link, link_named
from bridge.model.likelihoods import Likelihood, Shape, on_arrays, register
from bridge.syntax import scan


def _on_link(of: Likelihood, link: Link, own: Link, scaled: links.Map) -> Likelihood:
    """A likelihood written for its `own` link, given what takes our predictor to that scale."""
    if link is own:
        return of
    mean, simulate, to_own = of.mean, of.simulate, on_arrays(scaled)
    assert mean and simulate
    return replace(
        of,
        log_density=lambda y, eta, *more: of.log_density(y, scaled(eta), *more),
        mean=lambda eta, *more: mean(to_own(eta), *more),
        simulate=lambda rng, eta, *more: simulate(rng, to_own(eta), *more),
        concave=False,
        gaussian=False,
        response=None,
        averaged_predictor=link.averaged_predictor,
        start=link.apply,
    )


def _binomial(link: Link) -> Likelihood:
    def log_density(y: Node, eta: Node, n: Node) -> Node:
        success, failure = link.log_mean(eta), link.log_rest(eta)
        valid = constant(0) if link.is_quantile else require((success < 0) & (failure < 0))
        if n.equals(1):
            return select(y, success, failure) + valid
        return dist.log_choose(n, y) + chain(y, success) + chain(n - y, failure) + valid

    chance = on_arrays(link.mean)
    return replace(
        basic.BINOMIAL,
        log_density=basic.BINOMIAL.log_density if link is links.LOGIT else log_density,
        mean=lambda eta, n: n * chance(eta),
        simulate=lambda rng, eta, n: rng.binomial(np.rint(n).astype(np.int64), chance(eta)),
        concave=link.is_concave,
        averaged_predictor=link.averaged_predictor,
        start=link.apply,
    )


def _gamma(y: Node, eta: Node, phi: Node) -> Node:
    shape = 1 / phi
    return shape * (log(y) - eta - y * exp(-eta) - log(phi)) - lgamma(shape) - log(y)


def _inverse_gaussian(y: Node, eta: Node, phi: Node) -> Node:
    spread = square(y * exp(-eta) - 1) / y
    return -LOG_ROOT_2PI - 0.5 * log(phi) - 1.5 * log(y) - spread * (0.5 / phi)


def _positive(power: int, formula: Callable[..., Node], draw: Callable[..., Floats]) -> Likelihood:
    """The variance is phi times that power of the mean."""
    return Likelihood(
        "",
        formula,
        POSITIVE,
        (Argument("phi", POSITIVE, lambda variance, mean: variance / mean**power),),
        lambda eta, phi: np.exp(eta),
        lambda rng, eta, phi: draw(rng, np.exp(eta), phi),
        start=log,
        averaged_predictor=links.LOG.averaged_predictor,
        takes_precisions=True,
    )


_ON_LOG_SCALE = {
    "poisson": basic.POISSON,
    "nbinomial": basic.NEGATIVE_BINOMIAL,
    "gamma": _positive(2, _gamma, lambda rng, mean, phi: rng.gamma(1 / phi, mean * phi)),
    "igaussian": _positive(3, _inverse_gaussian, lambda rng, mean, phi: rng.wald(mean, 1 / phi)),
}
USUAL_LINKS = {
    **{"GAUssian": "identity", "Normal": "identity", "IGaussian": "power -2"},
    **{"Binomial": "logit", "BErnoulli": "logit", "Poisson": "log", "NBinomial": "log"},
    **{"GAMma": "power -1"},
}


def _glm(shape: Shape) -> Likelihood:
    options = shape.options
    spelling = scan.spelling_of(options.text("family") or "gaussian", USUAL_LINKS, "a family")
    family, text = spelling.lower(), options.text("link") or USUAL_LINKS[spelling]
    word, dispersion = scan.first_word(text)
    is_canonical = scan.spelt(word, ["NBinomial"]) and dispersion
    link = links.negative_binomial_link(dispersion) if is_canonical else link_named(text)
    if family in ("binomial", "bernoulli"):
        found = _binomial(link)
    elif family in _ON_LOG_SCALE:
        found = _on_link(_ON_LOG_SCALE[family], link, links.LOG, link.log_mean)
    else:
        found = _on_link(basic.NORMAL, link, links.IDENTITY, link.mean)
    has_units = link.has_units and found.trials is None
    return replace(
        found, title="generalized linear model", response=link.apply if has_units else None
    )


def _beta(shape: Shape) -> Likelihood:
    """Ferrari and Cribari-Neto (2004). The argument is the precision, on the scale of slink()."""
    link = link_named(
        shape.options.text("link") or "logit", ("logit", "probit", "cloglog", "loglog")
    )
    scales = {"log": links.LOG, "root": links.power_link(0.5), "IDENtity": links.IDENTITY}
    scale = scales[scan.spelling_of(shape.options.text("slink") or "log", scales, "a scale link")]

    def shapes(eta: Node, zeta: Node) -> tuple[Node, Node, Node]:
        size = scale.log_mean(zeta)
        return exp(size + link.log_mean(eta)), exp(size + link.log_rest(eta)), exp(size)

    def log_density(y: Node, eta: Node, zeta: Node) -> Node:
        a, b, whole = shapes(eta, zeta)
        return lgamma(whole) - lgamma(a) - lgamma(b) + (a - 1) * log(y) + (b - 1) * log1p(-y)

    a, b = (on_arrays(lambda *x, j=j: shapes(*x)[j]) for j in range(2))
    return Likelihood(
        "beta regression",
        log_density,
        basic.INSIDE_UNIT,
        (Argument("scale", typical=lambda *_: 1.0),),
        on_arrays(lambda eta, zeta: link.mean(eta)),
        lambda rng, *inputs: rng.beta(a(*inputs), b(*inputs)),
    )


_CLOGLOG = _binomial(links.CLOGLOG)
_chance = on_arrays(links.CLOGLOG.mean)
register(
    "cloglog",
    Likelihood(
        "complementary log-log regression",
        lambda y, eta: _CLOGLOG.log_density(y, eta, constant(1)),
        mean=_chance,
        simulate=lambda rng, eta: rng.random(eta.shape) < _chance(eta),
        concave=True,
        binary=True,
    ),
)
register("glm", _glm, options=("Family", "Link"), has_exposure=True)
register("betareg", _beta, options=("LInk", "SLink"))
