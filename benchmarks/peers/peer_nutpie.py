"""A PyMC model, its numba backend and the nutpie sampler.

Variants: diag (the default); low_rank; by_hand (diag, with the same posterior reparameterised as an
expert would: predictors centred and whitened).
"""

import time

import common as c
import numpy as np
import nutpie
import pymc as pm
from scipy.linalg import block_diag


def whitening(design: np.ndarray) -> np.ndarray:
    if c.variant != "by_hand":
        return np.eye(design.shape[1])
    root = np.linalg.qr(design, mode="r") / len(design) ** 0.5
    return np.linalg.inv(root * np.sign(root[0, 0]))


with pm.Model() as model:
    if c.workload == "hurdle":
        theta, standard = pm.Flat("theta", shape=5), pm.Normal.dist()
        X, Z = c.X @ whitening(c.X), c.Z @ whitening(c.Z)
        pm.Deterministic("b", pm.math.dot(block_diag(whitening(c.X), whitening(c.Z), 1), theta))
        mu, sigma = theta[0] * X[0, 0] + theta[1] * X[:, 1].copy(), pm.math.exp(theta[4])
        selection = c.sign * (theta[2] * Z[0, 0] + theta[3] * Z[:, 1].copy())
        pm.Potential("selection", pm.logcdf(standard, selection).sum())
        truncated = pm.logp(pm.Normal.dist(mu, sigma), c.y) - pm.logcdf(standard, mu / sigma)
        pm.Potential("outcome", truncated.sum())
    else:
        if c.variant == "by_hand":
            theta = pm.Flat("theta", shape=c.X.shape[1])
            b = pm.Deterministic("b", pm.math.dot(whitening(c.X), theta))
            pm.Potential("prior", pm.logp(pm.Normal.dist(0, 10), b).sum())
        else:
            theta = pm.Normal("b", 0, 10, shape=c.X.shape[1])
        eta = pm.math.dot(c.X @ whitening(c.X), theta)
        if c.workload == "linear":
            variance = pm.InverseGamma("sigma2", 0.01, 0.01, initval=1)
            pm.Normal("y", eta, variance**0.5, observed=c.y)
        elif c.workload == "negbin":
            size = pm.Exponential("size", 1)
            pm.NegativeBinomial("y", mu=pm.math.exp(eta), alpha=size, observed=c.y)
        else:
            pm.Bernoulli("y", logit_p=eta, observed=c.y)

compiled = nutpie.compile_pymc_model(model, backend="numba")
adaptation, tune = ("low_rank", 800) if c.variant == "low_rank" else ("diag", 400)
sizes = {"tune": round(tune * c.length), "draws": round(1000 * c.length)}
start = time.perf_counter()
trace = nutpie.sample(
    compiled, chains=4, cores=1, seed=1, progress_bar=False, adaptation=adaptation, **sizes
)
c.report(trace.posterior, time.perf_counter() - start)
