"""DIC and Stata's marginal likelihoods. As in Stata, each is a mean over chains."""

import math

import numpy as np

from bridge.chains.chains import Chains
from bridge.model.target import Target

_LEAST_COMPLEXITY = -0.5


def deviance_information(chains: Chains, target: Target) -> float:
    """The mean deviance plus pD, its excess over the deviance at the mean (Spiegelhalter et al.
    2002). It is missing if pD is negative, as when the mean lies off a ridge or between modes.
    """
    mean = -2 * float(chains.log_likelihood.mean())
    complexity = mean + 2 * float(target.log_likelihood(chains.draws.mean(axis=1)).mean())
    return mean + complexity if complexity > _LEAST_COMPLEXITY else math.nan


def laplace_metropolis(chains: Chains) -> float:
    """Lewis and Raftery (1997), at the draw of highest posterior density, on the natural scale."""
    _, count, size = chains.draws.shape
    if count <= size:
        return math.nan
    covariances = np.array([np.atleast_2d(np.cov(draws, rowvar=False)) for draws in chains.draws])
    signs, log_determinants = np.linalg.slogdet(covariances)
    if not (signs > 0).all():
        return math.nan
    peak = chains.log_posterior.max(axis=1)
    return float(np.mean(size / 2 * math.log(2 * math.pi) + log_determinants / 2 + peak))


def harmonic_mean(chains: Chains) -> float:
    """The log marginal likelihood of Newton and Raftery (1994). Its variance is often infinite."""
    logs = np.logaddexp.reduce(-chains.log_likelihood, axis=1)
    return float(math.log(chains.log_likelihood.shape[1]) - logs.mean())
