"""Multilevel posteriors by other means: the effects integrated out densely, or by quadrature."""

import numpy as np
from scipy import linalg, optimize, special, stats
from statsmodels.tools.numdiff import approx_hess3

_RULE = np.polynomial.hermite_e.hermegauss(48)


def indicators(codes):
    return (np.unique(codes, return_inverse=True)[1][:, None] == np.arange(len(set(codes)))) * 1.0


def log_inverse_gamma(log_variances, shape=0.01, scale=0.01):
    """Of the logs of the variances."""
    logs = shape * (np.log(scale) - log_variances) - scale * np.exp(-log_variances)
    return np.sum(logs - special.gammaln(shape))


def log_half_t(log_variances, scale):
    """Of the logs of the variances, whose square roots are half-t with 3 degrees of freedom."""
    sds = np.exp(np.asarray(log_variances) / 2)
    return np.sum(stats.t.logpdf(sds, 3, scale=scale) + np.log(sds))


def log_normal_model(y, design, covariance, noise):
    """y = design u + noise, with u ~ N(0, covariance) integrated out. Also the mean of u."""
    root = design @ linalg.cholesky(covariance, lower=True)
    inner = linalg.cho_factor(np.eye(root.shape[1]) + root.T @ root / noise)
    z = linalg.cho_solve(inner, root.T @ y / noise)
    spread = np.sum((y - root @ z) ** 2) / noise + z @ z + len(y) * np.log(2 * np.pi * noise)
    mean = linalg.cholesky(covariance, lower=True) @ z
    return -spread / 2 - np.log(np.diag(inner[0])).sum(), mean


def log_random_intercepts(log_density, eta, codes, variance):
    """By Gauss-Hermite quadrature in each group."""
    points, weights = _RULE
    order = np.argsort(codes, kind="stable")
    firsts = np.unique(codes[order], return_index=True)[1]
    logs = np.add.reduceat(log_density(eta[:, None] + points * variance**0.5)[order], firsts)
    top = logs.max(axis=1)
    return np.sum(top + np.log(np.exp(logs - top[:, None]) @ weights / weights.sum()))


@np.errstate(all="ignore")
def by_importance(log_posterior, start, count=3000):
    """`log_posterior` also returns what to average. Its means, their errors, and the log mass."""
    rng = np.random.default_rng(1)
    best = optimize.minimize(lambda x: -log_posterior(x)[0], start, method="BFGS")
    curvature = approx_hess3(best.x, lambda x: -log_posterior(x)[0], 1e-3)
    centre, spread = best.x, 1.5 * np.linalg.inv(curvature)
    for size in (count // 5, count // 3, count):
        proposal = stats.multivariate_t(centre, spread, 5, seed=rng)
        logs, values = zip(*map(log_posterior, points := proposal.rvs(size)), strict=True)
        logs = np.array(logs) - proposal.logpdf(points)
        weights = special.softmax(logs)
        centre, spread = weights @ points, 1.2 * np.cov(points.T, aweights=weights**0.8)
    means = weights @ np.array(values)
    errors = np.sqrt(weights**2 @ (values - means) ** 2)
    assert weights @ weights < 10 / count
    return means, errors, special.logsumexp(logs) - np.log(count)
