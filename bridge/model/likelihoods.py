"""The built-in likelihoods: the log density of one observation, given its predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import OPS, Node
from bridge.graph.ops import exp, lgamma, log, log_ndtr, select, softplus
from bridge.model import distributions as dist
from bridge.model.distributions import COUNT, NOT_NEGATIVE, POSITIVE, REAL, Argument, Domain


@dataclass(frozen=True)
class Likelihood:
    """`log_density` takes the outcome, the predictor if there is one, then the arguments."""

    spellings: tuple[str, ...]
    title: str
    log_density: Callable[..., Node]
    outcome: Domain = REAL
    arguments: tuple[Argument, ...] = ()
    has_predictor: bool = True
    has_exposure: bool = False
    concave: bool = False
    """Whether the log density is concave in the predictor."""
    binary: bool = False
    trials: int | None = None
    """Which argument the outcome may not exceed."""
    response: Callable[[Node], Node] | None = None
    """What least squares should fit, where the predictor is a location."""
    gaussian: bool = False
    mean: Callable[..., Floats] | None = None
    simulate: Callable[..., Floats] | None = None
    """Both take arrays of the predictor and the arguments; this one takes a generator first."""

    @property
    def name(self) -> str:
        return self.spellings[0].lower()

    @property
    def is_discrete(self) -> bool | None:
        return (self.binary or self.outcome in (COUNT, _ZERO_OR_ONE)) if self.simulate else None


def _sign(outcome: Node) -> Node:
    return select(outcome, 1.0, -1.0)


def _binomial_logit(y: Node, eta: Node, trials: Node) -> Node:
    return dist.log_choose(trials, y) + y * eta - trials * softplus(eta)


def _distribution(
    spelling: str, title: str, of: dist.Distribution, outcome: Domain, trials: int | None = None
) -> Likelihood:
    def simulate(rng: np.random.Generator, x: Floats, *more: Floats) -> Floats:
        assert of.draw
        return np.asarray(of.draw(rng, x.shape, x, *more))

    return Likelihood(
        (spelling,),
        f"{title} model",
        of.log_density,
        outcome,
        of.arguments,
        False,
        trials=trials,
        mean=lambda x, n=1.0: x * n,
        simulate=simulate,
    )


_expit = OPS["expit"].value
_ZERO_OR_ONE = Domain("0 or 1", lambda y: COUNT.holds(y) & (y <= 1))

LIKELIHOODS = [
    Likelihood(
        ("NORMal",),
        "normal regression",
        dist.NORMAL.log_density,
        arguments=dist.NORMAL.arguments[1:],
        concave=True,
        response=lambda y: y,
        gaussian=True,
        mean=lambda eta, var: eta,
        simulate=lambda rng, eta, var: rng.normal(eta, np.sqrt(var)),
    ),
    Likelihood(
        ("LOGNORMal", "LNORMal"),
        "lognormal regression",
        dist.LOGNORMAL.log_density,
        POSITIVE,
        dist.LOGNORMAL.arguments[1:],
        concave=True,
        response=log,
        gaussian=True,
        mean=lambda eta, var: np.exp(eta + var / 2),
        simulate=lambda rng, eta, var: rng.lognormal(eta, np.sqrt(var)),
    ),
    Likelihood(
        ("t",),
        "t regression",
        dist.STUDENT.log_density,
        arguments=dist.STUDENT.arguments[1:],
        response=lambda y: y,
        mean=lambda eta, var, df: np.where(df > 1, eta, np.nan),
        simulate=lambda rng, eta, var, df: eta + np.sqrt(var) * rng.standard_t(df),
    ),
    Likelihood(
        ("EXPonential",),
        "exponential regression",
        lambda y, eta: -eta - y * exp(-eta),
        NOT_NEGATIVE,
        concave=True,
        mean=np.exp,
        simulate=lambda rng, eta: rng.exponential(np.exp(eta)),
    ),
    Likelihood(
        ("logit", "LOGIStic"),
        "logistic regression",
        lambda y, eta: -softplus(-_sign(y) * eta),
        mean=_expit,
        simulate=lambda rng, eta: rng.random(eta.shape) < _expit(eta),
        concave=True,
        binary=True,
    ),
    Likelihood(
        ("probit",),
        "probit regression",
        lambda y, eta: log_ndtr(_sign(y) * eta),
        mean=OPS["ndtr"].value,
        simulate=lambda rng, eta: rng.standard_normal(eta.shape) < eta,
        concave=True,
        binary=True,
    ),
    Likelihood(
        ("BINOMial", "binlogit"),
        "binomial regression",
        _binomial_logit,
        COUNT,
        (Argument("n", COUNT),),
        concave=True,
        trials=0,
        mean=lambda eta, n: n * _expit(eta),
        simulate=lambda rng, eta, n: rng.binomial(np.rint(n).astype(np.int64), _expit(eta)),
    ),
    Likelihood(
        ("POISson",),
        "Poisson regression",
        lambda y, eta: y * eta - exp(eta) - lgamma(y + 1),
        COUNT,
        has_exposure=True,
        concave=True,
        mean=np.exp,
        simulate=lambda rng, eta: rng.poisson(np.exp(eta)),
    ),
    Likelihood(
        ("NBINomial",),
        "negative binomial regression",
        dist.log_negative_binomial,
        COUNT,
        (Argument("phi", POSITIVE),),
        has_exposure=True,
        mean=lambda eta, phi: np.exp(eta),
        simulate=lambda rng, eta, phi: rng.poisson(rng.gamma(phi, np.exp(eta) / phi)),
    ),
    _distribution("DEXPonential", "exponential", dist.EXPONENTIAL, NOT_NEGATIVE),
    _distribution("DBERNoulli", "Bernoulli", dist.BERNOULLI, _ZERO_OR_ONE),
    _distribution("DBINOMial", "binomial", dist.BINOMIAL, COUNT, trials=1),
    _distribution("DPOISson", "Poisson", dist.POISSON, COUNT),
    Likelihood(
        ("llf",),
        "regression",
        lambda y, value: value,
        arguments=(Argument("expression"),),
        has_predictor=False,
    ),
]
UNSUPPORTED = [
    *("MVNormal", "ologit", "oprobit", "asymlaplaceq", "stexponential", "stgamma"),
    *("stloglogistic", "stlognormal", "stweibull"),
]
