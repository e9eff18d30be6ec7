"""The default prior of random effects' variances, which does not depend on the data's units."""

import math
from dataclasses import replace

import numpy as np

from bridge.arrays import Floats
from bridge.model.constraints import CovarianceInBasis, CovarianceNearZero
from bridge.model.parameters import Parameters, Use
from bridge.model.priors import Joint, Prior
from bridge.model.priors.standard_deviations import HalfT, prior_on_covariance, prior_on_variance
from bridge.syntax.prefix import Component

HALF_T = "half-t"
SCALE_UNDER_A_LINK = 2.5
_DF = 3
"""The fewest at which every variance has a posterior mean, even from two groups."""
_LEAST_EIGENVALUE, _ERRORS_TO_RESOLVE, _ROUNDING = 1e-14, 1.5, 1e-6


def uses_of(component: Component, parameters: Parameters) -> tuple[str, list[Use]]:
    """Return the equation in which a component's effects stand, and their terms in it."""
    terms = {use.effects: (x, use) for x, uses in parameters.uses.items() for use in uses}
    equations, uses = zip(*(terms[parameters.effects[x]] for x in component.effects), strict=True)
    return equations[0], list(uses)


def half_t_prior(
    component: Component, scale: float, noise: float, shares: Floats, parameters: Parameters
) -> Prior:
    """Return the prior of a variance or a covariance matrix of effects.

    What the effects add to the predictor has a half-t standard deviation with that `scale`.
    `shares` are the rows' shares of the observations. `noise`, the rough variance of the mean of
    all errors, tunes the sampling and leaves the prior as it is.
    """
    uses = uses_of(component, parameters)[1]
    regressors = np.array([np.broadcast_to(use.values.value, shares.shape) for use in uses])
    mean_squares, groups = regressors**2 @ shares, len(uses[0].effects.members)
    members = parameters.find(component.reference, "is a variance")
    positions = [parameters.positions[member] for member in members]
    if matrix := parameters.matrix_named(component.reference):
        basis = _standardising_basis(regressors, shares, has_intercept=not uses[0].slopes)
        # A basis that only rescales makes no difference to a sampler, and costs time.
        if mixes := np.count_nonzero(basis) > matrix.size:
            mean_squares = np.linalg.solve(basis.T, regressors) ** 2 @ shares
        given = positions, matrix.size, tuple(_resolution(noise, groups, x) for x in mean_squares)
        rows = tuple(map(tuple, basis.tolist()))
        constraint = CovarianceInBasis(*given, rows) if mixes else CovarianceNearZero(*given)
        half_t = HalfT(scale, _DF)
        return prior_on_covariance(half_t, matrix, constraint, basis, parameters, HALF_T)
    mean_square = float(mean_squares.mean()) or 1.0
    constraint = CovarianceNearZero(positions, 1, (_resolution(noise, groups, mean_square),))
    half_t = HalfT(scale / math.sqrt(mean_square), _DF)
    prior = prior_on_variance(half_t, members[0], parameters, HALF_T)
    return replace(prior, joint=Joint(None, constraint))


def _resolution(noise: float, groups: int, mean_square: float) -> float:
    """Return about the least standard deviation of effects that the data can tell from 0.

    An estimate of a variance at 0 has the standard error v sqrt(2/groups), where v is the
    sampling variance of one group's effect.
    """
    sampling_variance = noise * groups / (mean_square or 1.0)
    return _ERRORS_TO_RESOLVE * math.sqrt(sampling_variance * math.sqrt(2 / groups))


def _with_intercept(regressors: Floats) -> Floats | None:
    """Return what turns the effects into an intercept and slopes, if regressors span a constant.

    The effects of all levels of a factor share their group's mean, and uniform correlations among
    them would inflate the variance of their contrasts.
    """
    sizes = np.linalg.norm(regressors, axis=1)
    weights = np.linalg.lstsq(regressors.T, np.ones(regressors.shape[1]))[0]
    if not np.allclose(weights @ regressors, 1, 0, _ROUNDING):
        return None
    parts = np.abs(weights) * sizes
    base = int(np.argmax(parts > _ROUNDING * parts.max()))
    change = np.eye(len(weights))
    change[:, base] = -weights / weights[base]
    change[base, base] = 1 / weights[base]
    return change[[base, *np.delete(np.arange(len(weights)), base)]]


def _standardising_basis(regressors: Floats, shares: Floats, has_intercept: bool) -> Floats:
    """Return what turns the effects into those of scaled and uncorrelated regressors.

    A regressor whose values are all far from zero, such as a year, is counted from the nearest of
    them: at zero itself the intercept would be an extrapolation, of any size and all but collinear
    with the slope. The symmetric root of the correlations does not depend on the terms' order.
    """
    if not has_intercept and (change := _with_intercept(regressors)) is not None:
        return _standardising_basis(np.linalg.solve(change.T, regressors), shares, True) @ change
    first = int(has_intercept)
    slopes, basis = regressors[first:], np.eye(len(regressors))
    if has_intercept:
        basis[0, 1:] = np.clip(0, slopes.min(axis=1), slopes.max(axis=1))
        slopes = slopes - (slopes @ shares)[:, None]
    moments = slopes * shares @ slopes.T
    sizes = np.sqrt(np.diag(moments))
    sizes[sizes == 0] = 1
    eigenvalues, vectors = np.linalg.eigh(moments / np.outer(sizes, sizes))
    root = vectors * np.sqrt(np.maximum(eigenvalues, _LEAST_EIGENVALUE)) @ vectors.T
    basis[first:, first:] = root * sizes
    return basis
