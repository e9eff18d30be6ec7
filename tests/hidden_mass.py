"""Everyday models whose posteriors have mass far from the first mode, with their exact answers.

Each function makes new data from a seed. Every prior is written out.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from exact_posteriors import Hard
from scipy import integrate, optimize, special, stats


def stretched(centre, scale, low, high, count):
    """A grid that is even near its centre, and geometric far from it."""
    ends = np.arcsinh((np.array([low, high]) - centre) / scale)
    return centre + scale * np.sinh(np.linspace(*ends, count))


def integrated(log_density, **grids):
    """The CDF of each parameter, and the log marginal likelihood, as arguments of `Hard`."""
    density, cdfs = np.exp(log_density - log_density.max()), {}
    for place, (name, grid) in enumerate(grids.items()):
        marginal = density
        for other, values in reversed(list(enumerate(grids.values()))):
            marginal = marginal if other == place else np.trapezoid(marginal, values, axis=other)
        cdf = integrate.cumulative_trapezoid(marginal, grid, initial=0)
        cdfs[name] = partial(np.interp, xp=grid, fp=cdf / cdf[-1])
    return {"cdfs": cdfs, "lml": log_density.max() + np.log(cdf[-1])}


def linear_evidence(y, columns, variance):
    """Of a regression with unit noise on columns[model, row, coefficient], under normal priors."""
    precision = columns.mT @ columns + np.eye(columns.shape[2]) / variance
    moments = (y @ columns)[..., None]
    explained = (moments * np.linalg.solve(precision, moments)).sum(axis=(1, 2))
    log_volume = np.linalg.slogdet(precision * variance)[1]
    return (explained - y @ y - log_volume - len(y) * np.log(2 * np.pi)) / 2


def _log_mass(log_density, start, rng):
    """An ensemble finds the shape, and then draws from a t are weighed."""
    points, kept = start + 1e-3 * rng.normal(size=(200, len(start))), []
    logs = log_density(points)
    for _ in range(500):
        trials = points + 0.5 * (points[rng.permutation(200)] - points[rng.permutation(200)])
        moved = np.log(rng.random(200)) < (reached := log_density(trials)) - logs
        points, logs = np.where(moved[:, None], trials, points), np.where(moved, reached, logs)
        kept.append(points)
    kept = np.concatenate(kept[300:])
    source = stats.multivariate_t(kept.mean(axis=0), 1.1 * np.cov(kept.T), 6, seed=rng)
    draws = source.rvs(100_000)
    logs = log_density(draws) - source.logpdf(draws) - np.log(len(draws))
    # Ionides (2008): no one weight may hold more than 1/sqrt(n) of the sum.
    return draws, np.minimum(logs, special.logsumexp(logs) - np.log(len(draws)) / 2)


def selection_data(seed, n=100, rho=0.7):
    x, z, u, v = np.random.default_rng(seed).normal(size=(4, n))
    s = 0.3 + 0.7 * x + 0.8 * z + u > 0
    y = np.where(s, 1 + x + rho * u + (1 - rho**2) ** 0.5 * v, np.nan)
    return pd.DataFrame({"x": x, "z": z, "s": s * 1, "y": y})


SELECTION = "heckman y x, select(s = x z)"
SELECTION_PRIORS = "prior({y:} {s:} {athrho} {lnsigma}, normal(0,10000))"


def selection(seed):
    """Heckman's likelihood levels off as rho nears 1, but only if the coefficients move too."""
    data, rng = selection_data(seed), np.random.default_rng(0)
    seen = data.s.to_numpy() == 1
    regressors = np.column_stack([data.x, data.z, np.ones(len(data))])

    def log_density(t, athrho):
        residuals = (data.y.to_numpy()[seen] - t[:, :2] @ regressors[seen][:, ::2].T) / np.exp(
            t[:, 5:6]
        )
        index, athrho = t[:, 2:5] @ regressors.T, np.reshape(athrho, (-1, 1))
        chosen = special.log_ndtr(index[:, seen] * np.cosh(athrho) + residuals * np.sinh(athrho))
        logs = (chosen - residuals**2 / 2 - t[:, 5:6] - np.log(2 * np.pi) / 2).sum(axis=1)
        logs += special.log_ndtr(-index[:, ~seen]).sum(axis=1)
        return logs - (t**2 / 2e4 + np.log(2e4 * np.pi) / 2).sum(axis=1)

    def within(t):
        logs = log_density(t[:, :6], np.clip(t[:, 6], -6, 6)) + stats.norm.logpdf(t[:, 6], 0, 100)
        return np.where(np.abs(t[:, 6]) < 6, logs, -np.inf)

    first = np.array([1, 1, 0.7, 0.8, 0.3, 0])
    draws, logs = _log_mass(within, np.append(first, 0.8), rng)
    values, log_weights = [draws[:, 6]], [logs]
    beyond = stats.norm.isf(stats.norm.sf(0.06) * (np.arange(1000) + 0.5) / 1000, 0, 100)
    for sign in (1, -1):
        start = first
        for athrho in sign * np.array([1, 2, 3, 4, 6]):
            start = optimize.minimize(lambda t, a=athrho: -log_density(t[None], a)[0], start).x
        logs = _log_mass(partial(log_density, athrho=30.0 * sign), start, rng)[1]
        values.append(sign * beyond)
        log_weights.append(
            np.full(1000, special.logsumexp(logs) + stats.norm.logsf(0.06) - np.log(1000))
        )
    values, log_weights = np.concatenate(values), np.concatenate(log_weights)
    order = values.argsort()
    cdf = partial(np.interp, xp=values[order], fp=special.softmax(log_weights[order]).cumsum())
    lml = special.logsumexp(log_weights)
    # With nearly all its mass on the plateau, a posterior has no summit to start from.
    return Hard(
        SELECTION_PRIORS,
        {"athrho": cdf},
        must_converge=cdf(6) > 0.1,
        data=data,
        model=SELECTION,
        lml=lml,
        is_prefixed=True,
    )


def sine_wave(seed, angle, prior, grid, log_prior, frequency, span=1000):
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(0, span, 100))
    y = 2 * np.sin(2 * np.pi * t / 3.7 + 1) + rng.normal(size=100)
    angles = np.outer(frequency(grid), t)
    logs = linear_evidence(y, np.stack([np.sin(angles), np.cos(angles)], axis=2), 4)
    return Hard(
        f"likelihood(normal(1)) prior({{a b}}, normal(0,4)) prior({{T}}, {prior})",
        data=pd.DataFrame({"y": y, "t": t}),
        model=f"y = ({{a}}*sin({angle}) + {{b}}*cos({angle}))",
        **integrated(logs + log_prior(grid), T=grid),
    )


def _about(centre):
    """All other peaks are dozens of log units lower."""
    return centre * np.linspace(0.99, 1.01, 4001)


def unknown_period(seed):
    given = _about(3.7), stats.uniform(2, 48).logpdf, lambda period: 2 * np.pi / period
    return sine_wave(seed, "2*_pi*t/{T}", "uniform(2,50)", *given)


def unbounded_frequency(seed):
    given = _about(2 * np.pi / 3.7), stats.norm(3, 0.5).logpdf, lambda frequency: frequency
    return sine_wave(seed, "{T}*t", "normal(3,.25)", *given)


def lognormal_period(seed):
    given = _about(3.7), stats.lognorm(0.7, scale=np.e**2).logpdf, lambda period: 2 * np.pi / period
    return sine_wave(seed, "2*_pi*t/{T}", "lognormal(2,.49)", *given)


def feature_at_unknown_place(seed, text, shape, size, rows=200):
    """A regression on a constant and one column, which depends on a place {c} in (0, 100)."""
    rng = np.random.default_rng(seed)
    x, grid = np.sort(rng.uniform(0, 100, rows)), np.linspace(0, 100, 20_001)
    y = size * shape(x - rng.uniform(15, 85)) + rng.normal(size=rows)
    column = shape(x - grid[:, None])
    logs = linear_evidence(y, np.stack([np.ones_like(column), column], axis=2), 4)
    return Hard(
        "likelihood(normal(1)) prior({a b}, normal(0,4)) prior({c}, uniform(0,100))",
        data=pd.DataFrame({"y": y, "x": x}),
        model=f"y = ({{a}} + {{b}}*{text})",
        **integrated(logs - np.log(100), c=grid),
    )


def change_point(seed):
    return feature_at_unknown_place(seed, "(x > {c})", lambda x: 1.0 * (x > 0), 0.8)


def threshold(seed):
    return feature_at_unknown_place(seed, "max(x - {c}, 0)", lambda x: np.maximum(x, 0), 0.03)


def spectral_line(seed):
    text = "exp(-((x - {c})/.3)^2)"
    hard = feature_at_unknown_place(seed, text, lambda x: np.exp(-((x / 0.3) ** 2)), 4, 500)
    # Unless the line is strong, the noise makes more modes than are followed.
    return replace(hard, must_converge=False)


def narrow_component(seed):
    """A tight cluster, somewhere in a wide normal."""
    rng = np.random.default_rng(seed)
    y = np.append(rng.normal(0, 10, 90), rng.normal(rng.uniform(-20, 20), 0.05, 10))
    m, w = np.linspace(-30, 30, 12_001), np.linspace(0, 0.5, 51)
    narrow, wide = stats.norm.pdf(y, m[:, None], 0.05), stats.norm.pdf(y, 0, 10)
    logs = np.column_stack([np.log(x * narrow + (1 - x) * wide).sum(axis=1) for x in w])
    return Hard(
        "likelihood(llf(ln({w}*normalden(y,{m},.05) + (1-{w})*normalden(y,0,10)))) "
        "prior({m}, uniform(-30,30)) prior({w}, uniform(0,.5))",
        data=pd.DataFrame({"y": y}),
        **integrated(logs - np.log(30), m=m, w=w),
    )


def _vague(*grids):
    return sum(stats.norm.logpdf(grid, 0, 100) for grid in np.ix_(*grids))


def zero_inflation(seed):
    """Without inflation the Poisson mean must be lower, and the inflation's slope is free."""
    rng = np.random.default_rng(seed)
    x = np.arange(200) % 2
    y = rng.poisson(2, 200) * (rng.random(200) > 0.15)
    mean, logit = np.linspace(0, 1.3, 66), stretched(-2, 1, -700, 700, 301)
    halves = []
    for counts in (y[x == 0], y[x == 1]):
        rest = special.log_expit(-logit) - np.exp(mean)[:, None]
        zero, positive = np.logaddexp(special.log_expit(logit), rest), counts[counts > 0]
        common = positive.sum() * mean[:, None] - special.gammaln(positive + 1).sum()
        halves.append((counts == 0).sum() * zero + len(positive) * rest + common)
    logs = (
        halves[0][:, :, None] + halves[1][:, None] + stats.norm.logpdf(mean, 0, 100)[:, None, None]
    )
    logs += stats.norm.logpdf(logit[:, None], 0, 100) + stats.norm.logpdf(
        logit, logit[:, None], 100
    )
    exact = integrated(logs, **{"y:_cons": mean, "inflate:_cons": logit, "sum": logit})
    del exact["cdfs"]["sum"]
    return Hard(
        "prior({y:} {inflate:}, normal(0,10000))",
        data=pd.DataFrame({"y": y, "x": x}),
        model="zip y, inflate(x)",
        is_prefixed=True,
        **exact,
    )


def overdispersion(seed):
    y = np.random.default_rng(seed).negative_binomial(6, 6 / 9, 150)
    mean, lnalpha = np.linspace(0.6, 1.6, 101), stretched(-2, 0.5, -600, 3, 801)
    alpha, mu = np.exp(lnalpha), np.exp(mean)[:, None]
    rising = sum((y > j).sum() * np.log1p(j * alpha) for j in range(y.max()))
    logs = rising + y.sum() * np.log(mu) - (y.sum() + len(y) / alpha) * np.log1p(alpha * mu)
    logs += _vague(mean, lnalpha) - special.gammaln(y + 1).sum()
    return Hard(
        "prior({y:} {lnalpha}, normal(0,10000))",
        data=pd.DataFrame({"y": y}),
        model="nbreg y",
        is_prefixed=True,
        **integrated(logs, **{"y:_cons": mean, "lnalpha": lnalpha}),
    )


def degrees_of_freedom(seed):
    """As they grow, the scale must grow too."""
    y = np.random.default_rng(seed).standard_t(5, 200)
    scale, degrees = np.linspace(-0.7, 0.8, 101), stretched(1.5, 0.5, -1, 25, 201)
    logs = stats.t.logpdf(y, np.exp(degrees)[:, None], 0, np.exp(scale)[:, None, None]).sum(axis=2)
    logs += stats.norm.logpdf(scale, 0, 100)[:, None] - np.log(26)
    return Hard(
        "likelihood(t(exp(2*{s}), exp({d}))) prior({s}, normal(0,10000)) prior({d}, uniform(-1,25))",
        data=pd.DataFrame({"y": y, "zero": 0.0}),
        model="y = (zero)",
        **integrated(logs, s=scale, d=degrees),
    )


def saturation(seed):
    """The Michaelis-Menten curve becomes a line as both its parameters grow."""
    x = np.linspace(0.2, 4, 20)
    y = 5 * x / (4 + x) + 0.25 * np.random.default_rng(seed).normal(size=20)
    k, slope = stretched(1.5, 0.5, -3, 450, 801), np.linspace(-1.5, 2.5, 401)
    curve = np.exp(slope)[:, None] * x / (1 + x * np.exp(-k)[:, None, None])
    logs = stats.norm.logpdf(y, curve, 0.25).sum(axis=2)
    logs += stats.norm.logpdf(k[:, None], 0, 100) + stats.norm.logpdf(k[:, None] + slope, 0, 100)
    exact = integrated(logs, k=k, slope=slope)
    del exact["cdfs"]["slope"]
    return Hard(
        "likelihood(normal(.0625)) prior({v k}, normal(0,10000))",
        data=pd.DataFrame({"y": y, "x": x}),
        model="y = (exp({v})*x/(exp({k}) + x))",
        **exact,
    )


def few_groups(counts, model, likelihood):
    """A random intercept under Stata's priors. `likelihood` is of a count, given its predictor."""
    log_variance = np.linspace(-8, 17, 126)
    predictor = np.linspace(-25, 15, 801)
    edges = np.concatenate([[-np.inf], (predictor[1:] + predictor[:-1]) / 2, [np.inf]])
    values, repeats = np.unique(counts, return_counts=True)
    table = likelihood(values, predictor[:, None])
    constant = stretched(
        predictor[(np.log(table + 1e-300) @ repeats).argmax()], 0.3, -450, 250, 321
    )
    cells = (special.ndtr((edges - constant[:, None]) / sd) for sd in np.exp(log_variance / 2))
    logs = np.array([np.log(np.diff(cdf) @ table + 1e-300) @ repeats for cdf in cells])
    prior = stats.invgamma.logpdf(np.exp(log_variance), 0.01, scale=0.01) + log_variance
    logs += prior[:, None] + stats.norm.logpdf(constant, 0, 100)
    exact = integrated(logs, variance=log_variance, **{"k:_cons": constant})
    of_log = exact["cdfs"].pop("variance")
    exact["cdfs"]["U0:sigma2"] = lambda x: of_log(np.log(max(x, 1e-300)))
    return Hard(
        "prior({k:_cons}, normal(0,10000)) prior({U0:sigma2}, igamma(.01,.01))",
        must_converge=np.count_nonzero(counts) > 1,
        data=pd.DataFrame({"k": counts, "n": 50, "g": range(len(counts))}),
        model=model,
        is_prefixed=True,
        **exact,
    )


def binomial_groups(counts):
    def likelihood(k, predictor):
        return stats.binom.pmf(k, 50, special.expit(predictor))

    return few_groups(counts, "melogit k || g:, binomial(n)", likelihood)


def _counts(seed, mean):
    """In five to twelve groups, and not all zero."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(mean * np.exp(1.2 * rng.normal(size=rng.integers(5, 13))))
    return np.clip(counts, np.arange(len(counts)) == 0, 45)


def rare_counts(seed):
    def likelihood(k, predictor):
        return stats.poisson.pmf(k, np.exp(predictor))

    return few_groups(_counts(seed, 0.7), "mepoisson k || g:", likelihood)


HIDDEN_MASS = {
    "selection": selection,
    "unknown period": unknown_period,
    "unbounded frequency": unbounded_frequency,
    "change point": change_point,
    "zero inflation": zero_inflation,
    "overdispersion": overdispersion,
    "rare events": lambda seed: binomial_groups(_counts(seed, 0.5)),
    "few groups": lambda seed: binomial_groups(_counts(seed, 4)),
    "spectral line": spectral_line,
    # No threshold was set on the rest.
    "lognormal period": lognormal_period,
    "threshold": threshold,
    "narrow component": narrow_component,
    "degrees of freedom": degrees_of_freedom,
    "saturation": saturation,
    "rare counts": rare_counts,
}
