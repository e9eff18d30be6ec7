"""Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman 2018).

Parameters come from the prior and data from them, both by NumPy alone. If the sampler is right,
the rank of each true value among the posterior draws is uniform. Run as a script, it checks every
case, then how often the reported Monte Carlo errors cover the true mean.
"""

import argparse
import itertools
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import bridge
from bridge.api.caller import Caller

ROWS = 24
X = stats.norm.ppf((np.arange(ROWS) * 7 % ROWS + 0.5) / ROWS)
GROUP, CROSSING = np.arange(ROWS) // 3, np.arange(ROWS) % 3
RANKED = 39
"""Draws, spread over the run so that they are nearly independent."""
COEFFICIENTS, VARIANCE = "prior({y:x _cons}, normal(0,1))", "igamma(3,2)"


class Case(NamedTuple):
    command: str
    simulate: Callable
    """From a generator to the true parameters, by name, and the data."""
    size: int = 1000
    function: Callable | None = None


def _linear(rng):
    slope, level = rng.normal(size=2)
    return {"y:x": slope, "y:_cons": level}, level + slope * X


def _variance(rng):
    return 2 / rng.gamma(3)


def normal(rng, rows=ROWS):
    (truth, eta), v = _linear(rng), _variance(rng)
    return truth | {"v": v}, {"y": rng.normal(eta, v**0.5)[:rows], "x": X[:rows]}


def few_rows(rng):
    return normal(rng, 4)


def student(rng):
    (truth, eta), v, df = _linear(rng), _variance(rng), rng.gamma(4, 2)
    return truth | {"v": v, "df": df}, {"y": eta + v**0.5 * rng.standard_t(df, ROWS)}


def logit(rng):
    truth, eta = _linear(rng)
    return truth, {"y": 1 * (rng.logistic(size=ROWS) < eta)}


def counts(rng):
    (truth, eta), a = _linear(rng), rng.gamma(4)
    return truth | {"a": a}, {"y": rng.poisson(np.exp(eta) * rng.gamma(a, 1 / a, ROWS))}


def ordered(rng):
    """Choosing among data sets leaves each one's posterior as it was."""
    b, c = rng.normal(), np.sort(rng.normal(size=2))
    if len(set(y := np.digitize(b * X + rng.logistic(size=ROWS), c))) < 3:
        return ordered(rng)
    return {"y:x": b, "y:_cut1": c[0], "y:_cut2": c[1]}, {"y": y}


def survival(rng):
    (truth, eta), shape = _linear(rng), rng.normal(0, 0.3)
    times = (rng.exponential(size=ROWS) / np.exp(eta)) ** np.exp(-shape)
    return truth | {"s": shape}, {"y": times.clip(max=1.5), "d": 1 * (times < 1.5)}


def nonlinear(rng):
    a, k, v = rng.uniform(1, 4), rng.beta(2, 3), _variance(rng)
    return {"a": a, "k": k, "v": v}, {"y": rng.normal(a * np.exp(-k * X), v**0.5)}


def discrete(rng):
    k, a = rng.integers(1, 5), rng.normal()
    return {"k": k, "a": a}, {"y": rng.normal(a + k * X / 4)}


def shares(rng):
    p = rng.dirichlet([2, 1, 3])
    return {"p1": p[0], "p3": p[2]}, {"y": rng.choice(3, ROWS, p=p)}


def multivariate(rng):
    sigma, means = stats.invwishart.rvs(5, np.eye(2), random_state=rng), rng.normal(size=2)
    y = rng.multivariate_normal(means, sigma, ROWS)
    truth = {"y:_cons": means[0], "S_1_1": sigma[0, 0], "S_2_1": sigma[1, 0], "S_2_2": sigma[1, 1]}
    return truth, {"y": y[:, 0], "w": y[:, 1]}


def shrinkage(rng):
    scale = rng.gamma(3, 0.2)
    slope, level = rng.laplace(0, scale, 2)
    return {"y:x": slope, "s": scale}, {"y": rng.normal(level + slope * X, 2)}


def _effects(rng, name, codes):
    v = _variance(rng)
    u = rng.normal(0, v**0.5, codes.max() + 1)
    return {f"var_{name}": v, f"{name}[{'g' if codes is GROUP else 'h'}]:0": u[0]}, u[codes]


def mixed(rng):
    (truth, eta), (more, u), v = _linear(rng), _effects(rng, "U", GROUP), _variance(rng)
    return truth | more | {"v": v}, {"y": rng.normal(eta + u, v**0.5)}


def melogit(rng):
    (truth, eta), (more, u) = _linear(rng), _effects(rng, "U", GROUP)
    return truth | more, {"y": 1 * (rng.logistic(size=ROWS) < eta + u)}


def crossed(rng):
    (truth, eta), (a, u), (b, w) = (
        _linear(rng),
        _effects(rng, "U", GROUP),
        _effects(rng, "W", CROSSING),
    )
    return truth | a | b, {"y": rng.binomial(5, special.expit(eta + u + w))}


def slopes(rng):
    (truth, eta), sigma = _linear(rng), stats.invwishart.rvs(5, np.eye(2), random_state=rng)
    u = rng.multivariate_normal([0, 0], sigma, 8)
    truth |= {"S_1_1": sigma[0, 0], "S_2_1": sigma[1, 0], "S_2_2": sigma[1, 1], "V[g]:0": u[0, 1]}
    return truth, {"y": rng.normal(eta + u[GROUP, 0] + u[GROUP, 1] * X)}


def normal_rows(xb, v, y):
    return -((y - xb) ** 2 / v + np.log(v)) / 2


def logit_rows(xb, y):
    return y * xb - np.logaddexp(0, xb)


_NORMAL = f"y x, likelihood(normal({{v}})) {COEFFICIENTS} prior({{v}}, {VARIANCE})"
_EVALUATED = f"y x, llevaluator(f, parameters({{v}}) ROUTE) {COEFFICIENTS} prior({{v}}, {VARIANCE})"
_EFFECTS = f"{COEFFICIENTS} prior({{var_U}}, {VARIANCE})"
_MIXED = f"y x U[g], likelihood(normal({{v}})) {_EFFECTS} prior({{v}}, {VARIANCE})"
_DISCRETE = "y = ({a}+{k}*x/4), likelihood(normal(1)) prior({a}, normal(0,1)) prior({k}, index(.25,.25,.25,.25))"
_MVNORMAL = "(y) (w), likelihood(mvnormal({S,m})) prior({y:} {w:}, normal(0,1)) prior({S,m}, iwishart(2,5,I(2)))"
CASES = {
    "conjugate": Case(_NORMAL, few_rows),
    "independence": Case(f"{_NORMAL} method(independence)", few_rows),
    "mixture": Case(f"{_NORMAL} method(mixture)", few_rows),
    "nuts": Case(f"{_NORMAL} method(nuts) burnin(500)", few_rows, 400),
    "rwmh": Case(f"{_NORMAL} method(rwmh) burnin(500)", few_rows, 2000),
    "rwmh with Gibbs blocks": Case(f"{_NORMAL} method(rwmh) burnin(50) block({{y:}}, gibbs) block({{v}}, gibbs)", few_rows, 200),
    "nuts-gibbs": Case(f"{_DISCRETE} burnin(500)", discrete),
    "discrete, by rwmh": Case(f"{_DISCRETE} method(rwmh) burnin(500)", discrete, 2000),
    "logit": Case(f"y x, likelihood(logit) {COEFFICIENTS}", logit),
    "Student t": Case(f"y x, likelihood(t({{v}},{{df}})) {COEFFICIENTS} prior({{v}}, {VARIANCE}) prior({{df}}, gamma(4,2))", student),
    "negative binomial": Case(f"y x, likelihood(nbinomial({{a}})) {COEFFICIENTS} prior({{a}}, gamma(4,1))", counts),
    "ordered logit": Case("y x, likelihood(ologit) prior({y:}, normal(0,1))", ordered),
    "censored Weibull": Case(f"y x, likelihood(stweibull({{s}}), failure(d)) {COEFFICIENTS} prior({{s}}, normal(0,.09))", survival),
    "nonlinear, bounded": Case(f"y = ({{a}}*exp(-{{k}}*x)), likelihood(normal({{v}})) prior({{a}}, uniform(1,4)) prior({{k}}, beta(2,3)) prior({{v}}, {VARIANCE})", nonlinear),
    "shares": Case("y, likelihood(llf(ln(cond(y==0,{p1},cond(y==1,{p2},{p3}))))) prior({p1 p2 p3}, dirichlet(2,1,3))", shares),
    "covariance matrix": Case(_MVNORMAL, multivariate),
    "covariance matrix, by Gibbs": Case(f"{_MVNORMAL} method(rwmh) burnin(50) block({{S,m}}, gibbs) block({{y:}} {{w:}}, gibbs)", multivariate, 200),
    "Laplace prior": Case("y x, likelihood(normal(4)) prior({y:}, laplace(0,{s})) prior({s}, gamma(3,.2))", shrinkage),
    "random intercepts": Case(_MIXED, mixed),
    "random intercepts, by nuts": Case(f"{_MIXED} method(nuts) burnin(500)", mixed),
    "random-intercept logit": Case(f"y x U[g], likelihood(logit) {_EFFECTS}", melogit),
    "crossed binomial": Case(f"y x U[g] W[h], likelihood(binomial(5)) {_EFFECTS} prior({{var_W}}, {VARIANCE})", crossed),
    "correlated slopes": Case(f"y x U[g] c.x#V[g], likelihood(normal(1)) {COEFFICIENTS} prior({{U V}}, mvnormal0(2,{{S,m}})) prior({{S,m}}, iwishart(2,5,I(2)))", slopes),
    "translated evaluator": Case(_EVALUATED.replace("ROUTE", ""), normal, 1000, normal_rows),
    "callback": Case(_EVALUATED.replace("ROUTE", "callback"), normal, 1000, normal_rows),
    "callback with effects": Case(f"y x U[g], llevaluator(f, callback) {_EFFECTS}", melogit, 2000, logit_rows),
}  # fmt: skip


def _fit(command, data, function=None):
    session = bridge.Session(data)
    if function:
        session.state.host = Caller(function, data, {})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return session.run(f"bayesmh {command}"), session.state.estimates.chains


def ranks(name, seed):
    """The sampler, and each true value's rank as a share, with ties broken at random."""
    case, rng = CASES[name], np.random.default_rng(seed)
    truth, columns = case.simulate(rng)
    usual = {} if "x" in columns else {"x": X, "g": GROUP, "h": CROSSING}
    command = f"{case.command} mcmcsize({case.size}) rseed({seed})"
    result, chains = _fit(command, pd.DataFrame(usual | columns), case.function)
    rows = np.linspace(0, case.size - 1, RANKED).astype(int)
    draws = chains.draws[0, rows][:, [chains.names.index(own) for own in truth]]
    below, tied = ((side(draws, [*truth.values()])).sum(axis=0) for side in (np.less, np.equal))
    return result.macros["method"], (below + (tied + 1) * rng.random(len(truth))) / (RANKED + 1)


def p_value(shares):
    """For shares[replication, parameter]: of a shift or a wrong spread in the ranks' normal scores,
    or any departure that the Kolmogorov-Smirnov test sees. It allows for the number of tests.
    """
    scores, count = special.ndtri(shares), len(shares)
    spread = stats.chi2.cdf((scores**2).sum(axis=0), count)
    found = [
        *(2 * special.ndtr(-np.abs(scores.sum(axis=0)) / count**0.5)),
        *(2 * np.minimum(spread, 1 - spread)),
        *(stats.kstest(own, "uniform").pvalue for own in shares.T),
    ]
    return min(1.0, min(found) * len(found))


def _beta(a, b):
    return f"likelihood(llf({a - 1}*ln({{p}}) + {b - 1}*ln(1-{{p}}))) prior({{p}}, uniform(0,1))"


_TWO_MODES = "likelihood(llf(ln(.7*normalden({p}) + .3*normalden({p},8,1)))) prior({p}, flat)"
_MANY = "likelihood(llf(0)) prior({p a b c d e f g h i j k}, gamma(20,1))"
MEANS = {
    "independence, a skewed share": (f"{_beta(2, 40)} method(independence)", 2 / 42),
    "independence, two modes": (f"{_TWO_MODES} method(independence)", 2.4),
    "independence, twelve parameters": (f"{_MANY} method(independence)", 20),
    "independence, four chains, thinned": (f"{_beta(3, 2)} nchains(4) thinning(3)", 0.6),
    "conjugate": ("likelihood(normal(1)) prior({y:}, normal(2,1))", 1),
    "mixture": ("likelihood(llf(0)) prior({p q}, t(1,1,5)) method(mixture)", 1),
    "nuts": (f"{_MANY} method(nuts) burnin(500)", 20),
    "rwmh": (f"{_beta(2, 40)} method(rwmh) burnin(500)", 2 / 42),
}
"""Models of one observation, y = 0, and the exact posterior mean of their first parameter."""


def error_in_mcses(name, seed, size=2000):
    options, mean = MEANS[name]
    result, _ = _fit(f"y, {options} mcmcsize({size}) rseed({seed})", pd.DataFrame({"y": [0.0]}))
    table = result.raw_tables["summary"]
    return (table.column("mean")[0] - mean) / table.column("mcse")[0]


def coverage(errors):
    """The share of 95% intervals that cover, and the p-value of that count."""
    covered = int((np.abs(errors) < 1.96).sum())
    return covered / len(errors), stats.binomtest(covered, len(errors), 0.95).pvalue


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*CASES, *(f"MCSE: {x}" for x in MEANS)])
    parser.add_argument("--replications", type=int, default=300)
    options, least = parser.parse_args(), 1.0
    seeds = range(1, options.replications + 1)
    with ProcessPoolExecutor() as pool:
        for name in options.names:
            given = itertools.repeat(name.removeprefix("MCSE: ")), seeds
            if name in CASES:
                methods, shares = zip(*pool.map(ranks, *given, chunksize=20), strict=True)
                p, more = p_value(np.array(shares)), dict(Counter(methods))
            else:
                share, p = coverage(np.array([*pool.map(error_in_mcses, *given, chunksize=20)]))
                more = f"{share:.1%} covered"
            print(f"{name:42} p = {p:.3f}  {more}", flush=True)
            least = min(least, p)
    return bool(least * len(options.names) < 0.01)


if __name__ == "__main__":
    sys.exit(main())
