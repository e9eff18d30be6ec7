"""The default prior of random effects' variances, which does not depend on the data's units."""

import math

import numpy as np

from bridge.arrays import Floats
from bridge.model.parameters import Parameters, Use
from bridge.model.priors import Prior
from bridge.model.priors.standard_deviations import HalfT, prior_on_covariance, prior_on_variance
from bridge.syntax.prefix import Component

HALF_T = "half-t"
SCALE_UNDER_A_LINK = 2.5
_DF = 3
"""The fewest at which every variance has a posterior mean, even from two groups."""
_LEAST_EIGENVALUE = 1e-14


def uses_of(component: Component, parameters: Parameters) -> tuple[str, list[Use]]:
    """Return the equation in which a component's effects stand, and their terms in it."""
    terms = {use.effects: (x, use) for x, uses in parameters.uses.items() for use in uses}
    equations, uses = zip(*(terms[parameters.effects[x]] for x in component.effects), strict=True)
    return equations[0], list(uses)


def half_t_prior(
    component: Component, scale: float, shares: Floats, parameters: Parameters
) -> Prior:
    """Return the prior of a variance or a covariance matrix of effects.

    What the effects add to the predictor has a half-t standard deviation with that `scale`.
    `shares` are the rows' shares of the observations.
    """
    uses = uses_of(component, parameters)[1]
    regressors = np.array([np.broadcast_to(use.values.value, shares.shape) for use in uses])
    if matrix := parameters.matrix_named(component.reference):
        basis = _standardising_basis(regressors, shares, has_intercept=not uses[0].slopes)
        return prior_on_covariance(HalfT(scale, _DF), matrix, basis, parameters, HALF_T)
    (variance,) = parameters.find(component.reference, "is a variance")
    size = math.sqrt(float(np.mean(regressors**2 @ shares))) or 1.0
    return prior_on_variance(HalfT(scale / size, _DF), variance, parameters, HALF_T)


def _standardising_basis(regressors: Floats, shares: Floats, has_intercept: bool) -> Floats:
    """Return what turns the effects into those of scaled and uncorrelated regressors.

    A regressor whose values are all far from zero, such as a year, is counted from the nearest of
    them: at zero itself the intercept would be an extrapolation, of any size and all but collinear
    with the slope. The symmetric root of the correlations does not depend on the terms' order.
    """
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
