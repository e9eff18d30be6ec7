"""Maximum likelihood for each command of `regressions`, by R, statsmodels or SciPy's densities."""

import subprocess
import warnings
from pathlib import Path

import numpy as np
from scipy import optimize, stats


def by_r(data, folder):
    data.to_csv(folder / "data.csv", index=False, float_format="%.17g")
    subprocess.run(["Rscript", Path(__file__).with_suffix(".R")], cwd=folder, check=True)
    rows = [line.split(",") for line in (folder / "maxima.csv").read_text().splitlines()]
    return {case: (float(height), np.array(rest, float)) for case, height, *rest in rows}


def by_statsmodels(d):
    from statsmodels.discrete import count_model, discrete_model, truncated_model
    from statsmodels.othermod.betareg import BetaModel
    from statsmodels.tsa.api import VAR

    x, z = (np.column_stack([own, np.ones(len(d))]) for own in (d.x, d.z))
    some, first = d.some.notna().to_numpy(), [2, 3, 0, 1]

    def fitted(model, order=slice(None), logged=False):
        fit = model.fit(method="bfgs", maxiter=500, disp=False)
        values = np.array(fit.params)[order]
        return fit.llf, np.append(values[:-1], np.log(values[-1])) if logged else values

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        var = VAR(d[["gdp", "prices"]].to_numpy()).fit(1)
        return {
            "nbreg constant": fitted(
                discrete_model.NegativeBinomialP(d.steady, x, p=1), logged=True
            ),
            "zip": fitted(count_model.ZeroInflatedPoisson(d.zeros, x, z), first),
            "zip probit": fitted(
                count_model.ZeroInflatedPoisson(d.zeros, x, z, inflation="probit"), first
            ),
            "zinb": fitted(
                count_model.ZeroInflatedNegativeBinomialP(d.many, x, z), [*first, 4], True
            ),
            "tpoisson": fitted(truncated_model.TruncatedLFPoisson(d.some[some], x[some])),
            "betareg": fitted(BetaModel(d.share, x, z)),
            "var": (
                var.llf,
                np.append(var.params[[1, 2, 0]].T, var.sigma_u_mle[[0, 1, 1], [0, 0, 1]]),
            ),
        }


def _survival(d, name, life, entry=0.0):
    t, failed = d[f"t_{name}"], d[f"d_{name}"]
    return np.where(
        t > entry, np.where(failed, life.logpdf(t), life.logsf(t)) - life.logsf(entry), 0
    )


def _gompertz(d, b, c, gamma):
    return _survival(d, "gompertz", stats.gompertz(np.exp(b * d.x + c) / gamma, scale=1 / gamma))


def _entry(d, b, c, g, h):
    shape = np.exp(g * d.z + h)
    return _survival(
        d, "weibull", stats.weibull_min(shape, scale=np.exp(-(b * d.x + c) / shape)), d.entry
    )


def _ggamma(d, b, c, log_sd, kappa):
    power = kappa / np.exp(log_sd)
    return _survival(
        d,
        "ggamma",
        stats.gengamma(kappa**-2, power, scale=np.exp(b * d.x + c) * kappa ** (2 / power)),
    )


def _heckman(d, b, c, g, h, athrho, log_sd):
    rho, sd, index = np.tanh(athrho), np.exp(log_sd), g * d.z + h
    given = stats.norm(index + rho * (d.wage - b * d.x - c) / sd, np.sqrt(1 - rho**2))
    return np.where(
        d.works,
        stats.norm.logpdf(d.wage, b * d.x + c, sd) + given.logsf(0),
        stats.norm.logcdf(-index),
    )


def _hurdle(y, index, inside):
    return np.where(y > 0, stats.norm.logcdf(index) + inside, stats.norm.logsf(index))


def _truncated(y, mean, sd, low, high):
    return stats.truncnorm.logpdf(y, (low - mean) / sd, (high - mean) / sd, mean, sd)


def _mvreg(d, *p):
    means = np.column_stack([d.x, d.z, np.ones(len(d))]) @ np.reshape(p[:6], (2, 3)).T
    return stats.multivariate_normal([0, 0], [[p[6], p[7]], [p[7], p[8]]]).logpdf(
        d[["y", "y2"]] - means
    )


def _between(d, b, c):
    counts = stats.poisson(np.exp(b * d.x + c))
    return np.nan_to_num(counts.logpmf(d.middle) - np.log(counts.cdf(5) - counts.cdf(1)))


DENSITIES = {
    "mvreg": (_mvreg, [0.4, 0, 0.5, -0.3, 0, 1, 2.25, 0.9, 1.36]),
    "tpoisson both": (_between, [0.4, 0.5]),
    "truncreg": (
        lambda d, b, c, v: np.where(
            (d.y > -1) & (d.y < 4), _truncated(d.y, b * d.x + c, v**0.5, -1, 4), 0
        ),
        [0.4, 0.5, 2.25],
    ),
    "hetregress": (
        lambda d, b, c, g, h: stats.norm.logpdf(d.wide, b * d.x + c, np.exp((g * d.z + h) / 2)),
        [0.4, 0.5, 0.5, 0.2],
    ),
    "heckman": (_heckman, [0.4, 0.5, 1, 0.3, 0.55, 0.4]),
    "qreg": (
        lambda d, b, c, s: stats.laplace_asymmetric.logpdf(
            d.skewed, 3**-0.5, b * d.x + c, s / 0.1875**0.5
        ),
        [0.4, 0.5, 0.5],
    ),
    "churdle": (
        lambda d, b, c, g, h, s: _hurdle(
            d.hours, g * d.z + h, _truncated(d.hours, b * d.x + c, np.exp(s), 0, np.inf)
        ),
        [0.4, 1.5, 1, 0.3, 0],
    ),
    "churdle exponential": (
        lambda d, b, c, g, h, s: _hurdle(
            d.spent,
            g * d.z + h,
            stats.lognorm.logpdf(d.spent, np.exp(s), scale=np.exp(b * d.x + c)),
        ),
        [0.4, 0.5, 1, 0.3, -0.5],
    ),
    "streg gompertz": (_gompertz, [0.4, 0.5, 0.5]),
    "streg entry": (_entry, [0.4, 0.5, 0, 0.4]),
    "streg ggamma": (_ggamma, [0.4, -0.5, -0.36, 0.6]),
}


def by_scipy(d, case):
    """The search starts from the values that the data were drawn with, and keeps near them."""
    density, truth = DENSITIES[case]
    near = [(x - 0.3, x + 0.3 + x**2 / 4) for x in truth]
    found = optimize.minimize(lambda p: -density(d, *p).sum(), truth, bounds=near, tol=1e-8)
    return -found.fun, found.x
