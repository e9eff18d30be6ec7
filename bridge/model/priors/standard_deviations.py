"""Priors that are stated on a standard deviation, for parameters that hold it in another form."""

import math
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import log, log1p, softplus, square
from bridge.model.constraints import Covariance
from bridge.model.covariances import Factor
from bridge.model.distributions import Distribution
from bridge.model.domains import Argument
from bridge.model.parameters import MatrixParameter, Parameter, Parameters
from bridge.model.priors import Joint, Prior, independent
from bridge.model.priors.constrained import log_lkj_normaliser, wishart_draws
from bridge.syntax.model import parse_density


@dataclass(frozen=True)
class HalfT:
    """The density of a standard deviation s is in proportion to (1 + (s/knee)^p)^(-(df + 1)/p).

    With the power p = 2 that is the half-t of Gelman (2006). With 4 it is half of a generalised t
    (McDonald and Newey 1988), which stays flat for longer, and then falls as fast.
    """

    scale: float
    df: float
    power: int = 2

    def __str__(self) -> str:
        if self.power == 2:
            return f"halft(0,{self.scale**2:.4g},{self.df:g})"
        return f"halfgt({self._knee:.4g},{self.power},{self.df:g})"

    @property
    def _knee(self) -> float:
        return float(self.scale * self.df ** (1 / self.power))

    @property
    def _shapes(self) -> tuple[float, float]:
        return 1 / self.power, self.df / self.power

    @property
    def log_density_at_zero(self) -> float:
        a, b = self._shapes
        log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
        return math.log(self.power / self._knee) - log_beta

    def log_kernel(self, variance: Node) -> Node:
        """Return the log density of the square root of a variance, less that at zero."""
        ratio = variance * self._knee**-2
        return -sum(self._shapes) * log1p(ratio if self.power == 2 else square(ratio))

    def log_kernel_at_log(self, log_sd: Node) -> Node:
        return -sum(self._shapes) * softplus(self.power * (log_sd - math.log(self._knee)))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        a, b = self._shapes
        return np.asarray(self._knee * (rng.gamma(a, 1, count) / rng.gamma(b, 1, count)) ** a)


def prior_on_variance(
    half_t: HalfT, subject: Parameter, parameters: Parameters, origin: str
) -> Prior:
    """Give the square root of a variance that distribution."""
    level = half_t.log_density_at_zero - math.log(2)
    distribution = Distribution(
        "halft",
        (),
        lambda variance: half_t.log_kernel(variance) - 0.5 * log(variance) + level,
        lambda: (0.0, math.inf),
        lambda rng, count: half_t.draw(rng, count) ** 2,
    )
    return independent(
        parse_density(str(half_t), "prior"),
        [subject],
        distribution,
        [],
        parameters,
        suffix=" on the sd",
        origin=origin,
        informative_part=half_t.log_kernel(parameters.scalar(subject)),
    )


def prior_on_log_sd(
    half_t: HalfT, subject: Parameter, shift: Node, parameters: Parameters, origin: str
) -> Prior:
    """Give exp(subject + shift) that distribution."""
    distribution = Distribution(
        "halft",
        (Argument("shift"),),
        lambda x, by: half_t.log_kernel_at_log(x + by) + x + by + half_t.log_density_at_zero,
        draw=lambda rng, count, by: np.log(half_t.draw(rng, count)) - by,
    )
    return independent(
        parse_density(str(half_t), "prior"),
        [subject],
        distribution,
        [shift],
        parameters,
        suffix=" on the sd" if shift.is_known else " on the sd at the means",
        origin=origin,
        informative_part=half_t.log_kernel_at_log(parameters.scalar(subject) + shift),
    )


def prior_on_covariance(
    half_t: HalfT,
    matrix: MatrixParameter,
    constraint: Covariance,
    basis: Floats,
    parameters: Parameters,
    origin: str,
) -> Prior:
    """Give B Sigma B', for the basis B, such standard deviations and uniform correlations.

    That is the separation strategy of Barnard, McCulloch and Meng (2000), with the distribution
    of Lewandowski, Kurowicka and Joe (2009) at eta = 1.
    """
    size = matrix.size
    factor = Factor.of(constraint.cells(list(map(parameters.scalar, matrix.members))))
    variances = list(map(factor.variance_along, basis.tolist()))
    kernel = sum(map(half_t.log_kernel, variances), constant(0))
    log_density = kernel - size / 2 * sum(map(log, variances), constant(0))
    log_density += size * (half_t.log_density_at_zero - math.log(2))
    log_density += (size + 1) * float(np.linalg.slogdet(basis)[1])
    log_density += factor.is_positive_definite - log_lkj_normaliser(constant(1), size)

    def draw(rng: np.random.Generator, _: int) -> Floats:
        unscaled = wishart_draws(rng, size + 1, np.eye(size), 1)[0]
        back = np.linalg.inv(basis) * half_t.draw(rng, size) / np.sqrt(np.diag(unscaled))
        return constraint.members(back @ unscaled @ back.T)

    return Prior(
        parse_density(f"lkj({size},1)", "prior"),
        matrix.members,
        constraint.positions,
        None,
        [],
        log_density,
        Joint(draw, constraint),
        suffix=f" with {half_t} on the sds",
        origin=origin,
        informative_part=kernel,
    )
