"""Priors for covariance and correlation matrices, and for shares that sum to 1."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import lgamma, log, log_beta, sqrt
from bridge.model.constraints import Covariance, Simplex
from bridge.model.covariances import Factor
from bridge.model.distributions import HALF_CAUCHY
from bridge.model.domains import POSITIVE, Domain, require
from bridge.model.matrices import Rows
from bridge.model.naming import MATRIX_PRIORS
from bridge.model.priors import Joint, Prior
from bridge.model.priors.request import JOINT_PRIORS, Request

Density = Callable[[Rows], Node]
Draw = Callable[..., Floats]
Made = tuple[Density, list[Node], Draw | None]


def _for_each_matrix(make: Callable[[Request, int], Made], request: Request) -> list[Prior]:
    parameters = request.parameters
    density, arguments, draw = make(request, request.size())
    found = []
    for members in (m for m in parameters.matrices.values() if m.members[0] in request.subjects):
        constraint = parameters.constraint(members)

        def drawn(
            rng: np.random.Generator, _: int, *given: float, of: Covariance = constraint
        ) -> Floats:
            assert draw
            return of.members(draw(rng, *given))

        cells = constraint.cells(list(map(parameters.scalar, members.members)))
        joint = Joint(drawn if draw else None, constraint)
        found.append(request.prior(density(cells), arguments, joint, members.members))
    return found


def wishart_draws(rng: np.random.Generator, df: float, scale: Floats, count: int) -> Floats:
    """[draw, row, column], by the decomposition of Bartlett (1933)."""
    size = len(scale)
    lower = np.tril(rng.standard_normal((count, size, size)), -1)
    lower += np.sqrt(rng.chisquare(df - np.arange(size), (count, size)))[:, None] * np.eye(size)
    lower = np.linalg.cholesky(scale) @ lower
    return np.asarray(lower @ lower.swapaxes(1, 2))


def log_multivariate_gamma(x: Node, size: int) -> Node:
    constants = size * (size - 1) / 4 * math.log(math.pi)
    return sum((lgamma(x - j / 2) for j in range(size)), constant(constants))


def _wishart(is_inverse: bool, request: Request, size: int) -> Made:
    df = request.number(
        "the degrees of freedom", Domain(f"above {size - 1}", lambda x: x > size - 1)
    )
    cells = request.covariance("the scale matrix", size)
    scale = Factor.of(cells)

    def density(own: Rows) -> Node:
        x = Factor.of(own)
        below, above = (x, scale) if is_inverse else (scale, x)
        kernel = df * (above.log_determinant - below.log_determinant) - below.trace_with(above)
        kernel -= (size + 1) * x.log_determinant + df * (size * math.log(2))
        return kernel / 2 - log_multivariate_gamma(df / 2, size)

    def draw(rng: np.random.Generator, df: float, *given: float) -> Floats:
        turned = np.linalg.inv if is_inverse else np.asarray
        return turned(wishart_draws(rng, df, turned(np.reshape(given, (size, size))), 1)[0])

    return density, [df, *(cell for row in cells for cell in row)], draw


def _jeffreys(request: Request, size: int) -> Made:
    return lambda own: Factor.of(own).log_determinant * (-(size + 1) / 2), [], None


def log_lkj_normaliser(eta: Node, size: int) -> Node:
    """Return the log of the integral of det^(eta - 1) over correlation matrices of that size."""
    shapes = {k: eta + (k - 1) / 2 for k in range(1, size)}
    terms = (k * ((2 * a - 1) * math.log(2) + log_beta(a, a)) for k, a in shapes.items())
    return sum(terms, constant(0))


def _lkj(request: Request, size: int) -> Made:
    """Lewandowski, Kurowicka and Joe (2009). With a scale, each sd is half-Cauchy."""
    eta = request.number("eta", POSITIVE)
    scale = [request.number("the scale", POSITIVE)] if request.left else []
    normaliser = log_lkj_normaliser(eta, size)

    def density(own: Rows) -> Node:
        log_determinant, spreads = Factor.of(own).log_determinant, constant(0)
        for variance in (own[i][i] for i in range(size) if scale):
            log_determinant -= log(variance)
            spreads += HALF_CAUCHY.formula(sqrt(variance), constant(0), *scale)
            spreads -= math.log(2) + size / 2 * log(variance)
        return (eta - 1) * log_determinant - normaliser + spreads

    def draw(rng: np.random.Generator, eta: float, scale: float | None = None) -> Floats:
        matrix = wishart_draws(rng, 2 * eta + size - 1, np.eye(size), 1)[0]
        sds = 1.0 if scale is None else scale * np.abs(rng.standard_cauchy(size))
        factors = sds / np.sqrt(np.diag(matrix))
        return np.asarray(matrix * np.outer(factors, factors))

    return density, [eta, *scale], draw


def _dirichlet(request: Request) -> list[Prior]:
    subjects, parameters = request.subjects, request.parameters
    if len(subjects) < 2:
        raise request.fail("there must be two parameters or more")
    shapes = request.vector("the shapes", len(subjects), 0, POSITIVE)
    log_density = lgamma(sum(shapes, constant(0)))
    for shape, share in zip(shapes, map(parameters.scalar, subjects), strict=True):
        log_density += (shape - 1) * log(share) - lgamma(shape) + require(share > 0)
    simplex = Simplex([parameters.positions[parameter] for parameter in subjects])
    return [request.prior(log_density, shapes, Joint(lambda rng, _, *a: rng.dirichlet(a), simplex))]


_MAKERS: list[Callable[[Request, int], Made]] = [
    partial(_wishart, False),
    partial(_wishart, True),
    _jeffreys,
    _lkj,
]
for _spelling, _make in zip(MATRIX_PRIORS, _MAKERS, strict=True):
    JOINT_PRIORS[_spelling] = partial(_for_each_matrix, _make)
JOINT_PRIORS["dirichlet"] = _dirichlet
