"""A PyMC model, its numba backend and the nutpie sampler.

Variants: diag (the default); low_rank; by_hand (diag, with the same posterior reparameterised as an
expert would: predictors centred and whitened, and random effects centred on their coefficients,
or in the Rasch model not centred).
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


def multilevel() -> None:
    g, by_hand = c.data["g"].to_numpy() - 1, c.variant == "by_hand"
    groups, sd0 = int(g.max()) + 1, pm.HalfNormal("sd0", 2.5)
    if c.workload == "rasch":
        item = c.data["item"].to_numpy() - 1
        u = pm.Normal("u", 0, 1 if by_hand else sd0, shape=groups) * (sd0 if by_hand else 1)
        pm.Bernoulli("y", logit_p=u[g] + pm.Normal("b", 0, 10, shape=20)[item], observed=c.y)
        return
    mixing = block_diag(whitening(c.X[:, :6]), np.eye(c.X.shape[1] - 6))
    theta, design = pm.Flat("theta", shape=len(mixing)), c.X @ mixing
    b = pm.Deterministic("b", pm.math.dot(mixing, theta))
    pm.Potential("prior", pm.logp(pm.Normal.dist(0, 10), b).sum())
    level, slope = (theta[0], theta[-1]) if by_hand else (0, 0)
    eta = pm.math.dot(design[:, 1:6].copy(), theta[1:6]) if by_hand else pm.math.dot(design, theta)
    u0 = pm.Normal("u0", level, sd0, shape=groups)
    if c.workload == "melogit":
        pm.Bernoulli("y", logit_p=eta + u0[g], observed=c.y)
        return
    sigma, sd1, rho = (
        pm.HalfNormal("sigma", 2.5),
        pm.HalfNormal("sd1", 2.5),
        pm.Uniform("rho", -1, 1),
    )
    u1 = pm.Normal("u1", slope + rho * sd1 / sd0 * (u0 - level), sd1 * (1 - rho**2) ** 0.5)
    pm.Normal("y", eta + u0[g] + u1[g] * c.X[:, -1].copy(), sigma, observed=c.y)


with pm.Model() as model:
    if "g" in c.data:
        multilevel()
    elif c.workload == "hurdle":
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
