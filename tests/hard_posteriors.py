"""Posteriors on which a sampler would quietly be wrong, with their true quantiles.

Run as a script, it fits each over many seeds: built in, by callback, with its parameters in another
order, and inside a large multilevel model. It exits with 1 if a wrong run said that it had
converged, or a posterior that must converge did not.
"""

import argparse
import itertools
import re
import signal
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from exact_posteriors import Hard, judge, tabulated
from helpers import ONE_ZERO, model_of
from hidden_mass import HIDDEN_MASS
from scipy import special, stats

import bridge
from bridge.graph.llvm.kernels import PointKernel
from bridge.graph.nodes import Graph


def summed(term, count):
    """A likelihood that is a sum over {x1}, {x2}, ..., and those names."""
    names = [f"x{j}" for j in range(1, count + 1)]
    return "+".join(term.replace("@", f"{{{name}}}") for name in names), f"{{{' '.join(names)}}}"


def averaged(cdf_given_z):
    """The CDF of a mixture over a standard normal z."""
    z = np.linspace(-8, 8, 3201)
    return lambda x: np.average(cdf_given_z(x, z), weights=stats.norm.pdf(z))


def funnel(count, written_out=False):
    """Written out, it hides from the engine that v is the log of a variance."""
    terms, names = summed("lnnormalden(@,exp({v}/2))", count)
    value, prior = (terms, "flat") if written_out else ("0", "normal(0,exp({v}))")
    return Hard(
        f"likelihood(llf({value})) prior({{v}}, normal(0,9)) prior({names}, {prior})",
        {
            "v": stats.norm(0, 3).cdf,
            "x1": averaged(lambda x, z: stats.norm.cdf(x / np.exp(1.5 * z))),
        },
        by_callback=count < 5,
    )


def banana(sd, bend, noise, others=0):
    more = f" prior({summed('@', others)[1]}, normal(0,1))" * bool(others)
    return Hard(
        f"likelihood(llf(-0.5*({{a}}/{sd})^2 - 0.5*(({{b}} - {bend}*{{a}}^2)/{noise})^2)) "
        f"prior({{a b}}, flat){more}",
        {
            "a": stats.norm(0, sd).cdf,
            "b": averaged(lambda x, z: stats.norm.cdf(x, bend * (sd * z) ** 2, noise)),
        },
        by_callback=noise == 1 and not others,
    )


def two_modes(distance, share, sd):
    first = f"ln({1 - share})+lnnormalden({{a}})+lnnormalden({{b}})"
    second = (
        f"ln({share})+lnnormalden({{a}},{distance},{sd})+lnnormalden({{b}},{distance / 2},{sd})"
    )

    def cdf(x):
        return (1 - share) * stats.norm.cdf(x) + share * stats.norm.cdf(x, distance, sd)

    density = f"max({first},{second}) + ln(1+exp(-abs({first}-({second}))))"
    is_hidden = distance >= 20 and sd < 1
    return Hard(f"likelihood(llf({density})) prior({{a b}}, flat)", {"a": cdf}, is_hidden=is_hidden)


def skewed(count, shape):
    terms, names = summed(f"{shape}*@-exp(@)", count)
    cdfs = dict.fromkeys(["x1", f"x{count}"], lambda x: special.gammainc(shape, np.exp(min(x, 99))))
    return Hard(f"likelihood(llf({terms})) prior({names}, flat)", cdfs)


def separation(count):
    """Each coefficient predicts five outcomes perfectly, and only its prior bounds it."""
    terms, names = summed("5*ln(invlogit(@))", count)
    grid = np.linspace(-10, 80, 9001)
    cdf = tabulated(grid, 5 * special.log_expit(grid) - grid**2 / 200)
    cdfs = dict.fromkeys(["x1", f"x{count}"], cdf)
    return Hard(f"likelihood(llf({terms})) prior({names}, normal(0,100))", cdfs, True, count < 5)


def schools(is_centred):
    """Rubin's (1981) eight, written so that the engine cannot see the hierarchy."""
    y, sd = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    tau, mu = np.linspace(0, 120, 2401), np.linspace(-20, 30, 501)
    logs = stats.norm.logpdf(y, mu[:, None], np.hypot(sd, tau[:, None, None])).sum(axis=2)
    logs += stats.norm.logpdf(mu, 0, 5) + stats.cauchy.logpdf(tau, 0, 5)[:, None]
    effect = "{xJ}" if is_centred else "{mu}+{tau}*{xJ}"
    own = "lnnormalden({xJ},{mu},{tau})" if is_centred else "lnnormalden({xJ})"
    terms = (
        f"lnnormalden({y[j]},{effect},{sd[j]})+{own}".replace("J", str(j + 1)) for j in range(8)
    )
    return Hard(
        f"likelihood(llf({'+'.join(terms)})) prior({summed('@', 8)[1]}, flat) "
        "prior({mu}, normal(0,25)) prior({tau}, halfcauchy(5))",
        {"tau": tabulated(tau, logs), "mu": tabulated(mu, logs.T)},
        by_callback=False,
    )


def label_switching(count):
    """The components lie so far apart that each mean's posterior is a mixture of normals."""
    centres, names = 14.0 * np.arange(count), summed("@", count)[1]
    y = centres[:, None] + stats.norm.ppf((np.arange(12) + 0.5) / 12)
    means = y.sum(axis=1) / 12.0001
    return Hard(
        f"likelihood(llf(ln({summed('normalden(y,@,1)', count)[0]}))) prior({names}, normal(0,1e4))",
        {"x1": lambda x: stats.norm.cdf(x, means, 12.0001**-0.5).mean()},
        must_converge=count < 5,
        data=pd.DataFrame({"y": y.ravel()}),
    )


def labels_with_spreads():
    """Three components far apart. Given its spread, each mean's posterior is normal."""
    parts = [
        c + sd * stats.norm.ppf((np.arange(n) + 0.5) / n)
        for c, sd, n in [(0, 1, 30), (25, 2, 20), (60, 0.7, 40)]
    ]
    grid, sds = np.linspace(-5, 65, 7001), np.exp(np.linspace(-1.5, 2, 141))
    cdfs = []
    for y in parts:
        logs = -(((grid[:, None] - y.mean()) ** 2 + y.var()) / sds**2 / 2 + np.log(sds)) * len(y)
        cdfs.append(tabulated(grid, logs - np.log(sds) ** 2 / 2 - grid[:, None] ** 2 / 2e4))
    density = "+".join(f"{{w{k}}}*normalden(y,{{m{k}}},exp({{s{k}}}))" for k in (1, 2, 3))
    return Hard(
        f"likelihood(llf(ln({density}))) prior({{m1 m2 m3}}, normal(0,1e4)) "
        "prior({s1 s2 s3}, normal(0,1)) prior({w1 w2 w3}, dirichlet(3,3,3))",
        {"m1": lambda x: np.mean([cdf(x) for cdf in cdfs])},
        by_callback=False,
        data=pd.DataFrame({"y": np.concatenate(parts)}),
    )


def product_ridge():
    a = np.linspace(-14, 14, 28_001)
    logs = stats.norm.logpdf(a, 0, 3) + stats.norm.logpdf(2, 0, np.hypot(0.3, 3 * a))
    options = "likelihood(llf(lnnormalden(2,{a}*{b},.3))) prior({a b}, normal(0,9))"
    return Hard(options, dict.fromkeys("ab", tabulated(a, logs)), by_callback=False)


def scaled(unit, origin=0):
    """A logit on a predictor whose standard deviation is `unit`, and whose mean is `origin`."""
    rng = np.random.default_rng(5)
    x = rng.normal(size=60)
    y, slope, level = rng.logistic(size=60) < x, np.linspace(-1.5, 5, 1301), np.linspace(-3, 3, 121)
    logs = special.log_expit((2 * y - 1) * (slope[:, None, None] * x + level[:, None])).sum(axis=2)
    data = pd.DataFrame({"y": y * 1, "x": origin + unit * x})
    cdfs = {"y:x": tabulated(slope / unit, logs)}
    return Hard("likelihood(logit) prior({y:}, flat)", cdfs, data=data, model="y x")


def levelling_off(prior):
    """Beyond k = 10 the curve is 0, which fits worse, but a vague prior has most of its mass there."""
    x = np.arange(1, 9) / 2
    k = np.concatenate([np.linspace(-1, 30, 6201), np.geomspace(30.1, 1e6, 6000)])
    logs = -((1.8 * (np.exp(-x) - np.exp(-k[:, None] * x))) ** 2).sum(axis=1) / 0.18 - k**2 / 2e10
    is_proper = prior != "flat"
    return Hard(
        f"likelihood(llf(lnnormalden(y,1.8*exp(-{{k}}*x),.3))) prior({{k}}, {prior})",
        {"k": tabulated(k, logs)} if is_proper else {},
        is_proper,
        data=pd.DataFrame({"y": 1.8 * np.exp(-x), "x": x}),
    )


def improper(density, names="a b"):
    return Hard(f"likelihood(llf({density})) prior({{{names}}}, flat)", {}, False, False)


HARD = {
    "skewed in twenty": skewed(20, 20),
    "separation": separation(2),
    "separation in twenty": separation(20),
    "schools, centred": schools(True),
    "schools, not centred": schools(False),
    "two labels": label_switching(2),
    "three labels": label_switching(3),
    "four labels": label_switching(4),
    "five labels": label_switching(5),
    "labels with spreads and shares": labels_with_spreads(),
    "only the sum identified": Hard(
        "likelihood(llf(lnnormalden({a}+{b},.01))) prior({a b}, normal(0,1e4))",
        {"a": stats.norm(0, 5000**0.5).cdf},
    ),
    "only the product identified": product_ridge(),
    "a scale of 1e-6": scaled(1e-6),
    "a scale of 1e9": scaled(1e9),
    "a mean of 1e6 sds": scaled(1e3, 1e9),
    "a shelf under a vague prior": levelling_off("normal(0,1e10)"),
    "a spike on a slab": Hard(
        "likelihood(llf(ln(.1*normalden({b},0,.001)+.9*normalden({b})))) prior({b}, flat)",
        {"b": lambda x: 0.1 * stats.norm.cdf(x, 0, 0.001) + 0.9 * stats.norm.cdf(x)},
    ),
    "improper, a shelf": levelling_off("flat"),
    "improper, flat": improper("-{a}^2 + 0*{b}"),
    "improper, one way": improper("ln(invlogit({a})) - {b}^2"),
    "improper, a line": improper("-({a}+{b})^2"),
    "improper, a curve": improper("-(({b}-{a}^2)*10)^2"),
    "improper, a product": improper("-(({a}*{b}-2)*3)^2"),
    "improper, slow tails": improper("-ln(1+{a}^2+{b}^2)"),
    "cauchy": Hard("likelihood(t(1,1)) prior({y:_cons}, flat)", {"y:_cons": stats.cauchy.cdf}),
    "cauchy pair": Hard(
        "likelihood(llf(-ln(1+{a}^2) - ln(1+({b}-3)^2))) prior({a b}, flat)",
        {"a": stats.cauchy.cdf, "b": stats.cauchy(3).cdf},
    ),
    "t3 in five": Hard(
        "likelihood(llf(0)) prior({a b c d e}, t(0,1,3))",
        {"a": stats.t(3).cdf, "e": stats.t(3).cdf},
    ),
    "funnel": funnel(2),
    "deep funnel": funnel(9),
    "funnel written out": funnel(2, written_out=True),
    "deep funnel written out": funnel(9, written_out=True),
    "banana": banana(10, 0.03, 1),
    "banana in twenty": banana(10, 0.03, 1, others=18),
    "thin ridge": banana(2, 1, 0.05),
    "modes near": two_modes(6, 0.3, 1),
    "modes far": two_modes(20, 0.3, 1),
    "minor mode": two_modes(20, 0.05, 1),
    "narrow mode": two_modes(12, 0.4, 0.5),
    "half as wide, 20 sds off": two_modes(20, 0.3, 0.5),
    "a tenth as wide, 20 sds off": two_modes(20, 0.3, 0.1),
    "200 sds off": two_modes(200, 0.3, 1),
    "mirrored modes": Hard(
        "likelihood(llf(-0.5*((abs({a})-30))^2)) prior({a}, normal(0,1e8))",
        {"a": lambda x: 0.5 * (stats.norm.cdf(x, -30) + stats.norm.cdf(x, 30))},
    ),
    "boundary": Hard(
        "likelihood(normal(1)) prior({y:_cons}, uniform(1,100))",
        {"y:_cons": stats.truncnorm(1, 100).cdf},
    ),
    "boundary in density": Hard(
        "likelihood(normal(1)) prior({y:_cons}, density({y:_cons} > 2))",
        {"y:_cons": stats.truncnorm(2, np.inf).cdf},
    ),
    "hidden boundary": Hard(
        "likelihood(llf(cond({a} > {b}, -0.5*({a}+1)^2 - 0.5*({b}-1)^2, .))) prior({a b}, flat)",
        {
            "a": averaged(
                lambda x, z: stats.truncnorm(2**0.5, np.inf, -2, 2**0.5).cdf(2 * x - 2**0.5 * z)
            )
        },
    ),
}


def reordered(hard, seed):
    """Parameters take the order in which they are first named. None if that cannot be changed."""
    names = model_of(hard.data, hard.command).names if not hard.is_prefixed else []
    if len(names) < 2 or "llf(" not in hard.options:
        return None
    shuffled = np.random.default_rng(seed).permutation(names).tolist()
    first = "".join(f"0*{{{name}}}+" for name in (names[::-1] if shuffled == names else shuffled))
    return replace(hard, options=hard.options.replace("llf(", f"llf({first}"))


def inside_multilevel(hard, rows=90_000):
    """Its likelihood becomes a prior on further parameters of a random-intercept logit.

    None if it reads data.
    """
    parts = re.fullmatch(r"likelihood\(llf\((.*?)\)\) (prior.*)", hard.options)
    if not parts or hard.data is not ONE_ZERO:
        return None
    density, priors = parts.groups()
    if flat := re.search(r"prior\(\{(\w+)([^}]*)\}, flat\)", priors):
        others = f" prior({{{flat[2].strip()}}}, flat)" if flat[2] else ""
        priors = priors.replace(flat[0], f"prior({{{flat[1]}}}, logdensity({density})){others}")
    elif density != "0":
        return None
    rng = np.random.default_rng(1)
    g, z = rng.integers(0, 20, rows), rng.normal(size=rows)
    y = rng.logistic(size=rows) < 0.5 * z + rng.normal(size=20)[g]
    options = (
        f"likelihood(logit) prior({{y:}}, normal(0,100)) prior({{var_U}}, igamma(2,1)) {priors}"
    )
    data = pd.DataFrame({"g": g, "z": z, "y": y * 1})
    # Such a model need not converge in so short a run, but it must not be wrong.
    options += " mcmcsize(2000) burnin(500)"
    return replace(hard, options=options, data=data, model="y z U[g]", must_converge=False)


@cache
def _as_a_function(name):
    """Its log likelihood as a black box, and its parameters' names within a vector."""
    hard = HARD[name]
    model = model_of(hard.data, hard.command)
    kernel = PointKernel(Graph(model.parameters.point, (model.log_likelihood,)))
    return lambda theta: kernel(np.asarray(theta))[0], model.names


def fit_by_callback(name, seed, **more):
    function, names = _as_a_function(name)
    priors = re.findall(r"prior\((.*?)\)(?= prior|$)", HARD[name].options)
    priors = [text.replace("{y:}", f"{{{' '.join(names)}}}").replace(":", "_") for text in priors]
    plain = " ".join(f"{{{own.replace(':', '_')}}}" for own in names)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bridge.ConvergenceWarning)
        warnings.simplefilter("ignore", bridge.CautionWarning)
        found = bridge.bayesmh(
            llevaluator=function, parameters=plain, prior=priors, callback=True, rseed=seed, **more
        )
    found.names = names
    return found.result, found


def run(hard, seed):
    """The sampler, and the judgement on its fit."""
    session = bridge.Session(hard.data)
    result = session.run(hard.line(f"rseed({seed})"))
    return result.macros["method"], judge(hard, result, session.state.estimates.chains)


def outcome(name, seed, by_callback):
    if not by_callback:
        return run(HARD[name], seed)
    result, chains = fit_by_callback(name, seed)
    return result.macros["method"], judge(HARD[name], result, chains)


def posterior_for(name, route, seed):
    """None where the route does not apply. Hidden mass has new data for each seed."""
    if name in HIDDEN_MASS:
        return HIDDEN_MASS[name](seed) if route == "built-in" else None
    if route == "reordered":
        return reordered(HARD[name], seed)
    return inside_multilevel(HARD[name]) if route == "multilevel" else HARD[name]


JUDGEMENTS = "right", "warned", "silent", "unfinished"
MOST_SECONDS = 120
"""Of processor time for a fit. On 90,000 rows, NUTS can take an hour to fail on a thin ridge."""


def _give_up(*_):
    raise TimeoutError


def trial(name, route, seed):
    """The sampler, the judgement, and whether that judgement counts against the engine."""
    if (hard := posterior_for(name, route, seed)) is None:
        return None
    by_callback = route == "callback"
    signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        method, judgement = outcome(name, seed, True) if by_callback else run(hard, seed)
    except TimeoutError:
        return "none", "unfinished", hard.must_converge
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    if judgement == "silent":
        return method, judgement, not (by_callback and hard.is_hidden)
    must_converge = hard.must_converge and (hard.by_callback or not by_callback)
    return method, judgement, must_converge and judgement == "warned"


def main():
    routes = ["built-in", "callback", "reordered", "multilevel"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*HARD, *HIDDEN_MASS])
    parser.add_argument("--routes", nargs="+", choices=routes, default=routes)
    parser.add_argument("--seeds", type=int, default=10, help="a tenth as many for multilevel")
    parser.add_argument("--first", type=int, default=1)
    parser.add_argument("--processes", type=int)
    options, failed = parser.parse_args(), False
    with ProcessPoolExecutor(options.processes) as pool:
        for name, route in itertools.product(options.names, options.routes):
            count = -(-options.seeds // 10) if route == "multilevel" else options.seeds
            seeds = range(options.first, options.first + count)
            if not (trials := [x for x in pool.map(partial(trial, name, route), seeds) if x]):
                continue
            methods, verdicts = (Counter(x[j] for x in trials) for j in (0, 1))
            faults = Counter(judgement for _, judgement, counts in trials if counts)
            fails = faults["silent"] > 0 or faults["warned"] + faults["unfinished"] > count // 10
            counts = " ".join(f"{verdicts[x]:3} {x}" for x in JUDGEMENTS)
            mark = "FAILS" if fails else ""
            print(f"{name:32} {route:10} {counts} {mark:5} {dict(methods)}", flush=True)
            failed |= fails
    return failed


if __name__ == "__main__":
    sys.exit(main())
