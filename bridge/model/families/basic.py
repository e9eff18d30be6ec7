"""The likelihoods that need no suboptions."""

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import Node
from bridge.graph.ops import absolute, exp, expit, lgamma, log, log_ndtr, ndtr, select, softplus
from bridge.model import distributions as dist
from bridge.model.domains import COUNT, NOT_NEGATIVE, POSITIVE, Argument, Domain, require
from bridge.model.families import links
from bridge.model.likelihoods import ZERO_OR_ONE, Likelihood, on_arrays, register

VARIANCE = Argument("var", POSITIVE, lambda variance, mean: variance)
INSIDE_UNIT = Domain("strictly between 0 and 1", lambda x: (x > 0) & (x < 1))
_expit = on_arrays(expit)


def _sign(outcome: Node) -> Node:
    return select(outcome, 1.0, -1.0)


def _asymmetric_laplace(y: Node, eta: Node, scale: Node, tau: Node) -> Node:
    """Yu and Moyeed (2001), with the check function as an absolute value and a linear term."""
    check = absolute(y - eta) + (y - eta) * (2 * tau - 1)
    return log(tau * (1 - tau)) - log(scale) - check * (0.5 / scale) + require(tau > 0)


def _distribution(
    spelling: str, title: str, of: dist.Distribution, outcome: Domain, trials: int | None = None
) -> None:
    def simulate(rng: np.random.Generator, x: Floats, *more: Floats) -> Floats:
        assert of.draw
        return np.asarray(of.draw(rng, x.shape, x, *more))

    likelihood = Likelihood(
        f"{title} model",
        of.log_density,
        outcome,
        of.arguments,
        lambda x, n=1.0: x * n,
        simulate,
        trials=trials,
    )
    register(spelling, likelihood, has_predictor=False)


NORMAL = Likelihood(
    "normal regression",
    dist.NORMAL.log_density,
    arguments=(VARIANCE,),
    mean=lambda eta, var: eta,
    averaged_predictor=links.IDENTITY.averaged_predictor,
    simulate=lambda rng, eta, var: rng.normal(eta, np.sqrt(var)),
    concave=True,
    response=lambda y: y,
    gaussian=True,
    takes_precisions=True,
)
LOGIT = Likelihood(
    "logistic regression",
    lambda y, eta: -softplus(-_sign(y) * eta),
    mean=_expit,
    simulate=lambda rng, eta: rng.random(eta.shape) < _expit(eta),
    concave=True,
    binary=True,
)
BINOMIAL = Likelihood(
    "binomial regression",
    lambda y, eta, n: dist.log_choose(n, y) + y * eta - n * softplus(eta),
    COUNT,
    (Argument("n", COUNT),),
    lambda eta, n: n * _expit(eta),
    lambda rng, eta, n: rng.binomial(np.rint(n).astype(np.int64), _expit(eta)),
    concave=True,
    trials=0,
)
POISSON = Likelihood(
    "Poisson regression",
    lambda y, eta: y * eta - exp(eta) - lgamma(y + 1),
    COUNT,
    mean=np.exp,
    simulate=lambda rng, eta: rng.poisson(np.exp(eta)),
    averaged_predictor=links.LOG.averaged_predictor,
    concave=True,
)
NEGATIVE_BINOMIAL = Likelihood(
    "negative binomial regression",
    dist.log_negative_binomial,
    COUNT,
    (Argument("phi", POSITIVE),),
    lambda eta, phi: np.exp(eta),
    lambda rng, eta, phi: rng.poisson(rng.gamma(phi, np.exp(eta) / phi)),
    averaged_predictor=links.LOG.averaged_predictor,
)

register("NORMal", NORMAL)
register(
    "LOGNORMal LNORMal",
    Likelihood(
        "lognormal regression",
        dist.LOGNORMAL.log_density,
        POSITIVE,
        (VARIANCE,),
        lambda eta, var: np.exp(eta + var / 2),
        lambda rng, eta, var: rng.lognormal(eta, np.sqrt(var)),
        averaged_predictor=links.LOG.averaged_predictor,
        concave=True,
        response=log,
        gaussian=True,
        takes_precisions=True,
    ),
)
register(
    "t",
    Likelihood(
        "t regression",
        dist.STUDENT.log_density,
        arguments=(VARIANCE, dist.STUDENT.arguments[-1]),
        mean=lambda eta, var, df: np.where(df > 1, eta, np.nan),
        averaged_predictor=links.IDENTITY.averaged_predictor,
        simulate=lambda rng, eta, var, df: eta + np.sqrt(var) * rng.standard_t(df),
        response=lambda y: y,
        takes_precisions=True,
    ),
)
register(
    "asymlaplaceq",
    Likelihood(
        "quantile regression",
        _asymmetric_laplace,
        arguments=(
            Argument("scale", POSITIVE, lambda variance, mean: 0.4 * variance**0.5),
            Argument("quantile", INSIDE_UNIT),
        ),
        mean=lambda eta, scale, tau: eta,
        averaged_predictor=links.IDENTITY.averaged_predictor,
        remark="An expected value is here the fitted quantile. Simulated outcomes are from the "
        "asymmetric Laplace distribution, which need not resemble the data.",
        simulate=lambda rng, eta, scale, tau: (
            eta + rng.exponential(scale / tau) - rng.exponential(scale / (1 - tau))
        ),
        concave=True,
        response=lambda y: y,
    ),
)
register(
    "EXPonential",
    Likelihood(
        "exponential regression",
        lambda y, eta: -eta - y * exp(-eta),
        NOT_NEGATIVE,
        mean=np.exp,
        simulate=lambda rng, eta: rng.exponential(np.exp(eta)),
        averaged_predictor=links.LOG.averaged_predictor,
        concave=True,
    ),
)
register("logit LOGIStic", LOGIT)
register(
    "probit",
    Likelihood(
        "probit regression",
        lambda y, eta: log_ndtr(_sign(y) * eta),
        mean=on_arrays(ndtr),
        averaged_predictor=links.PROBIT.averaged_predictor,
        simulate=lambda rng, eta: rng.standard_normal(eta.shape) < eta,
        concave=True,
        binary=True,
    ),
)
register("BINOMial binlogit", BINOMIAL)
register("POISson", POISSON, has_exposure=True)
register("NBINomial", NEGATIVE_BINOMIAL, has_exposure=True)
_distribution("DEXPonential", "exponential", dist.EXPONENTIAL, NOT_NEGATIVE)
_distribution("DBERNoulli", "Bernoulli", dist.BERNOULLI, ZERO_OR_ONE)
_distribution("DBINOMial", "binomial", dist.BINOMIAL, COUNT, trials=1)
_distribution("DPOISson", "Poisson", dist.POISSON, COUNT)
register(
    "llf",
    Likelihood("regression", lambda y, value: value, arguments=(Argument("expression"),)),
    has_predictor=False,
)
