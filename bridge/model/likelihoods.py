"""The built-in likelihoods: the log density of one observation, given its predictor."""

from collections.abc import Callable
from dataclasses import dataclass

from bridge.graph.nodes import Node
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

    @property
    def name(self) -> str:
        return self.spellings[0].lower()


def _sign(outcome: Node) -> Node:
    return select(outcome, 1.0, -1.0)


def _binomial_logit(y: Node, eta: Node, trials: Node) -> Node:
    return dist.log_choose(trials, y) + y * eta - trials * softplus(eta)


def _distribution(
    spelling: str, title: str, of: dist.Distribution, outcome: Domain, trials: int | None = None
) -> Likelihood:
    return Likelihood(
        (spelling,), f"{title} model", of.log_density, outcome, of.arguments, False, trials=trials
    )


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
    ),
    Likelihood(
        ("t",),
        "t regression",
        dist.STUDENT.log_density,
        arguments=dist.STUDENT.arguments[1:],
        response=lambda y: y,
    ),
    Likelihood(
        ("EXPonential",),
        "exponential regression",
        lambda y, eta: -eta - y * exp(-eta),
        NOT_NEGATIVE,
        concave=True,
    ),
    Likelihood(
        ("logit", "LOGIStic"),
        "logistic regression",
        lambda y, eta: -softplus(-_sign(y) * eta),
        concave=True,
        binary=True,
    ),
    Likelihood(
        ("probit",),
        "probit regression",
        lambda y, eta: log_ndtr(_sign(y) * eta),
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
    ),
    Likelihood(
        ("POISson",),
        "Poisson regression",
        lambda y, eta: y * eta - exp(eta) - lgamma(y + 1),
        COUNT,
        has_exposure=True,
        concave=True,
    ),
    Likelihood(
        ("NBINomial",),
        "negative binomial regression",
        dist.log_negative_binomial,
        COUNT,
        (Argument("phi", POSITIVE),),
        has_exposure=True,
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
