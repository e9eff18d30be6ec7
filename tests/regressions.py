"""Data for every command of the bayes prefix, each outcome drawn from that command's own model."""

import numpy as np
import pandas as pd
from scipy import special, stats


def made(n, seed=3):
    rng = np.random.default_rng(seed)
    x, z, w = rng.normal(size=(3, n))
    eta, e, u = 0.5 + 0.4 * x, rng.normal(size=n), rng.random(n)
    tries, days, group = rng.integers(1, 9, n), rng.uniform(0.5, 2, n), np.arange(n) // 5
    d = pd.DataFrame({"x": x, "z": z, "w": w, "tries": tries, "days": days, "group": group})
    d["f"], d["time"], d["y"] = rng.integers(1, 4, n), np.arange(n), eta + 1.5 * e
    d["y2"] = 1 - 0.3 * x + 0.6 * e + rng.normal(size=n)
    for name, chance in (("sick", special.expit(eta)), ("ill", special.ndtr(eta))):
        d[name] = 1 * (u < chance)
    d["hit"] = 1 * (u < -np.expm1(-np.exp(eta - 1)))
    d["hits"] = rng.binomial(tries, special.expit(eta))
    d["rare"] = rng.binomial(tries, np.exp(-2 + 0.2 * x))
    d["cured"] = tries - rng.binomial(tries, np.exp(-1.2 + 0.1 * x))
    d["even"] = rng.binomial(tries, 0.5 + 0.05 * x)
    d["visits"] = rng.poisson(days * np.exp(eta))
    d["spread"] = rng.poisson(rng.gamma(2, np.exp(1 + eta) / 2))
    d["steady"] = rng.poisson(rng.gamma(np.exp(1 + eta) / 1.5, 1.5))
    kept = u > special.expit(-0.7 + 0.8 * z)
    d["zeros"], d["many"] = kept * rng.poisson(np.exp(1 + eta)), kept * d.spread
    d["some"] = np.where((count := rng.poisson(np.exp(eta))) > 0, count, np.nan)
    d["middle"] = np.where((count > 1) & (count < 6), count, np.nan)
    d["cost"], d["wald"] = rng.gamma(3, np.exp(eta) / 3), rng.wald(np.exp(eta), 4)
    d["rate"] = rng.gamma(3, 1 / (2 + 0.2 * x) / 3)
    d["curve"] = np.exp(eta) + 0.5 * e
    d["grade"] = np.digitize(0.4 * x + rng.logistic(size=n), [-1, 0.2, 1.5]) * 2 + 1
    d["rank"] = np.digitize(0.4 * x + e, [-1, 0, 0.7])
    utility = np.column_stack([0 * x, eta, -0.3 - 0.5 * x]) + rng.gumbel(size=(n, 3))
    d["mode"] = utility.argmax(axis=1) + 1
    score = pd.Series(0.4 * x + rng.gumbel(size=n)).groupby(group)
    d["chosen"] = 1 * (score.rank(ascending=False) == 1)
    d["case"] = 1 * (u < special.expit(0.4 * x + rng.normal(size=n)[group]))
    d["capped"] = d.y.clip(0, 2.5)
    d["low"] = np.where(u < 0.1, np.nan, np.where(u < 0.4, d.y, np.floor(d.y)))
    d["high"] = np.where(u > 0.9, np.nan, np.where((u >= 0.1) & (u < 0.4), d.y, np.floor(d.y) + 1))
    d.loc[u < 0.1, "high"], d.loc[u > 0.9, "low"] = 0.0, 1.0
    d.loc[(u < 0.1) & (d.y > 0), ["low", "high"]] = 0.0, np.nan
    d.loc[(u > 0.9) & (d.y < 1), ["low", "high"]] = np.nan, 1.0
    d["wide"] = eta + e * np.exp((0.2 + 0.5 * z) / 2)
    mean, size = special.expit(eta), np.exp(2 + 0.3 * z)
    d["share"] = rng.beta(mean * size, (1 - mean) * size)
    d["works"] = 1 * (0.3 + z + 0.5 * e + 0.75**0.5 * rng.normal(size=n) > 0)
    d["wage"] = d.y.where(d.works == 1)
    inside = stats.truncnorm.ppf(rng.random(n), -(1 + eta), np.inf) + 1 + eta
    passes = 0.3 + z + rng.normal(size=n) > 0
    d["hours"], d["spent"] = passes * inside, passes * np.exp(eta + 0.6 * e)
    d["skewed"] = eta + rng.exponential(0.5 / 0.25, n) - rng.exponential(0.5 / 0.75, n)
    lives = {
        "exponential": rng.exponential(np.exp(-eta)),
        "weibull": rng.exponential(np.exp(-eta)) ** (1 / 1.5),
        "gompertz": np.log1p(0.5 * rng.exponential(np.exp(-eta))) / 0.5,
        "lognormal": np.exp(eta - 1 + 0.7 * e),
        "loglogistic": np.exp(eta - 1 + 0.5 * rng.logistic(size=n)),
        "ggamma": np.exp(eta - 1 + 0.7 / 0.6 * np.log(rng.gamma(1 / 0.36, 0.36, n))),
    }
    end = rng.uniform(0.2, 3, n)
    d["entry"] = np.where(u < 0.3, 0.1, 0)
    for name, life in lives.items():
        d[f"t_{name}"], d[f"d_{name}"] = np.minimum(life, end), 1 * (life < end)
    series = np.zeros((n, 2))
    for t in range(1, n):
        series[t] = [0.2, 0] + series[t - 1] @ [[0.6, 0.1], [-0.2, 0.5]] + (d.y[t], d.y2[t])
    d["gdp"], d["prices"] = series.T
    return d


def survival(name, more=""):
    return f"stset t_{name}, failure(d_{name}) {more}"


COMMANDS = {
    "regress": "regress y x i.f",
    "mvreg": "mvreg y y2 = x z",
    "logit": "logit sick x z",
    "logistic": "logistic sick x z, coef",
    "probit": "probit ill x z",
    "cloglog": "cloglog hit x z",
    "binreg": "binreg hits x, n(tries)",
    "binreg rr": "binreg rare x, n(tries) rr coefficients",
    "binreg hr": "binreg cured x, n(tries) hr coefficients",
    "binreg rd": "binreg even x, n(tries) rd",
    "glm gamma log": "glm cost x, family(gamma) link(log)",
    "glm gamma": "glm rate x, family(gamma)",
    "glm igaussian": "glm wald x, family(igaussian) link(log)",
    "glm gaussian log": "glm curve x, link(log)",
    "glm cauchit": "glm hits x, family(binomial tries) link(cauchit)",
    "glm loglog": "glm sick x, f(b) l(loglog)",
    "glm root": "glm visits x, family(poisson) link(power .5)",
    "glm nbinomial": "glm spread x, family(nbinomial .5)",
    "poisson": "poisson visits x, exposure(days)",
    "nbreg": "nbreg spread x",
    "nbreg constant": "nbreg steady x, dispersion(constant)",
    "zip": "zip zeros x, inflate(z)",
    "zip probit": "zip zeros x, inflate(z) probit",
    "zinb": "zinb many x, inflate(z)",
    "tpoisson": "tpoisson some x",
    "tpoisson both": "tpoisson middle x, ll(1) ul(6)",
    "ologit": "ologit grade x z",
    "oprobit": "oprobit rank x z",
    "mlogit": "mlogit mode x, baseoutcome(1)",
    "clogit": "clogit chosen x z, group(group)",
    "clogit several": "clogit case x z, group(group)",
    "tobit": "tobit capped x, ll ul(2.5)",
    "intreg": "intreg low high x",
    "truncreg": "truncreg y x, ll(-1) ul(4)",
    "hetregress": "hetregress wide x, het(z)",
    "betareg": "betareg share x, scale(z)",
    "heckman": "heckman wage x, select(z)",
    "qreg": "qreg skewed x, quantile(25)",
    "churdle": "churdle linear hours x, select(z) ll(0)",
    "churdle exponential": "churdle exponential spent x, select(z) ll(0)",
    "streg exponential": (survival("exponential"), "streg x, distribution(exponential) nohr"),
    "streg weibull": (survival("weibull"), "streg x, d(weibull) nohr"),
    "streg weibull time": (survival("weibull"), "streg x, d(weibull) time"),
    "streg entry": (survival("weibull", "enter(entry)"), "streg x, d(weibull) nohr ancillary(z)"),
    "streg gompertz": (survival("gompertz"), "streg x, d(gompertz) nohr"),
    "streg lognormal": (survival("lognormal"), "streg x, d(lognormal)"),
    "streg loglogistic": (survival("loglogistic"), "streg x, d(llogistic)"),
    "streg ggamma": (survival("ggamma"), "streg x, d(ggamma)"),
    "var": ("tsset time", "var gdp prices, lags(1)"),
}


def lines_of(case, options=""):
    *before, command = (COMMANDS[case],) if isinstance(COMMANDS[case], str) else COMMANDS[case]
    return [*before, f"bayes, {options}: {command}"]


LIKELIHOODS_OF_COMMANDS = {
    *"mvnormal cloglog glm nbreg zip zinb tpoisson ologit oprobit mlogit clogit tobit".split(),
    *"intreg truncreg betareg heckman asymlaplaceq churdle stexponential stweibull".split(),
    *"stgompertz stlognormal stloglogistic stggamma".split(),
}
