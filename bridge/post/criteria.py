"""DIC and Stata's marginal likelihoods, for each chain. As in Stata, a fit has their means."""

import math

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.model.target import Target
from bridge.post.summary import covariance

_LEAST_COMPLEXITY = -0.5


def _sampled(chains: Chains, target: Target) -> Floats:
    """Without the derived quantities that may follow the parameters."""
    return chains.draws[:, :, : target.dimension]


def deviance_information(chains: Chains, target: Target) -> Floats:
    """The mean deviance plus pD, its excess over the deviance at the mean (Spiegelhalter et al.
    2002). It is missing if pD is negative, as when the mean lies off a ridge or between modes.
    """
    mean = -2 * chains.log_likelihood.mean(axis=1)
    complexity = mean + 2 * target.log_likelihood(_sampled(chains, target).mean(axis=1))
    return np.where(complexity.mean() > _LEAST_COMPLEXITY, mean + complexity, np.nan)


def laplace_metropolis(chains: Chains, target: Target) -> Floats:
    """Lewis and Raftery (1997), at the draw of highest posterior density, on the natural scale."""
    if len(chains.names) > limits.PLAIN_EFFECTS and not target.transform.is_plain:
        return np.full(len(chains.draws), np.nan)
    spare = [own[-1] for own in target.transform.simplices]
    free = _sampled(chains, target)
    free = np.delete(free, spare, axis=2) if spare else free
    _, count, size = free.shape
    if count <= size:
        return np.full(len(free), np.nan)
    covariances = np.array(list(map(covariance, free)))
    signs, log_determinants = np.linalg.slogdet(covariances)
    peak = chains.log_posterior.max(axis=1)
    return np.where(
        signs > 0, size / 2 * math.log(2 * math.pi) + log_determinants / 2 + peak, np.nan
    )


def harmonic_mean(chains: Chains) -> Floats:
    """The log marginal likelihood of Newton and Raftery (1994). Its variance is often infinite."""
    logs = np.logaddexp.reduce(-chains.log_likelihood, axis=1)
    return np.asarray(math.log(chains.log_likelihood.shape[1]) - logs)
