"""Find, after a fit, the default priors that were not as vague as they were meant to be."""

import math

import numpy as np

from bridge.arrays import Floats
from bridge.errors import listed
from bridge.model.constraints import Covariance
from bridge.model.distributions import INVERSE_GAMMA, NORMAL
from bridge.model.priors import Prior
from bridge.model.priors.defaults import DEFAULT, RESCALED

_LARGEST_MEAN_SHIFT, _LARGEST_VARIANCE_SHIFT = 0.1, 0.25
"""In posterior standard deviations."""


def influential_defaults(priors: list[Prior], draws: Floats, count: int) -> list[str]:
    """A note on the vague priors that turn out to matter, as under separation.

    Normal priors move the means by the covariance times their precisions times the means. They are
    judged together, since a base level that separates spreads their pull over all other levels.
    """
    usual = [own for own in priors if own.origin in (DEFAULT, RESCALED)]
    normal = [own for own in usual if own.distribution is NORMAL]
    found = []
    if places := [position for own in normal for position in own.positions]:
        precisions = np.hstack(
            [np.full(len(x.positions), 1 / x.arguments[1].value) for x in normal]
        )
        x = draws[0, :2000][:, places]
        covariance = np.atleast_2d(np.cov(x, rowvar=False))
        shifts = np.abs(covariance @ (precisions * x.mean(axis=0))) / x.std(axis=0)
        matters = np.fmax(shifts, covariance**2 @ precisions / x.var(axis=0)) > _LARGEST_MEAN_SHIFT
        subjects = (p for own in normal for p in own.subjects)
        found += [f"{{{p}}}" for p, own in zip(subjects, matters, strict=True) if own]
    for prior in (own for own in usual if own.distribution is INVERSE_GAMMA):
        for parameter, position in zip(prior.subjects, prior.positions, strict=True):
            size = next((len(x.positions) for x in priors if position in x.hyperparameters), count)
            shift = 2 * prior.arguments[1].value / math.sqrt(2 * size)
            found += [f"{{{parameter}}}"] * bool(
                shift > _LARGEST_VARIANCE_SHIFT * np.median(draws[:, :2000, position])
            )
    for prior in (own for own in usual if own.written.name == "iwishart"):
        matrix = prior.joint and prior.joint.constraint
        assert isinstance(matrix, Covariance)
        scale = np.reshape([x.value for x in prior.arguments[1:]], (matrix.size, matrix.size))
        inverses = np.linalg.pinv(matrix.matrices(draws[0, :2000][:, prior.positions]), 0)
        # Half of this is the part of the log prior that depends on the scale.
        matters = np.sum(inverses * scale, axis=(1, 2)).std() / 2 > _LARGEST_VARIANCE_SHIFT
        found += [f"{{{parameter}}}" for parameter in prior.subjects] * bool(matters)
    remedy = "The data alone do not settle it: choose a prior, as with prior()."
    return [f"The default prior shapes the posterior of {listed(found)}. {remedy}"] * bool(found)
