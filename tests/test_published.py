"""Published Stata runs, against the exact posteriors of the same models.

Runs 1 and 2 are from Marchenko (2016), "Bayesian analysis using Stata"; 12 to 15 are models from
Stata's [BAYES] manual. The exact values come from closed forms and quadrature, not from Stata.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from helpers import ONE_ZERO, fit, model_of

from bridge.graph.evaluate import evaluate
from bridge.model.target import Target

NORMAL = "likelihood(normal({var}))"


class Run(NamedTuple):
    data: str | None
    command: str
    means: list
    sds: list
    lml: float
    dic: float | None
    conjugate: bool = True
    rounding: float = 1e-6


RUNS = {
    1: Run(
        None,
        "y, likelihood(dbinomial({theta},20)) prior({theta}, beta(2,20))",
        [0.047619], [0.032476], -1.362197, 1.9996, conjugate=False,
    ),
    2: Run(
        None,
        "y, likelihood(dbinomial({theta},20)) prior({theta}, density(sqrt(binomialp(15,1,{theta}))))",
        [0.050847], [0.039779], -1.8474, 2.1609, conjugate=False,
    ),
    4: Run(
        "sim190903",
        f"y x z, {NORMAL} prior({{y:}}, normal(0,100)) prior({{var}}, igamma(.01,.01)) block({{var}})",
        [0.428848, -0.375277, 0.945449, 1.055651], [0.07268, 0.069446, 0.073105, 0.107457],
        -307.5553, 581.360,
    ),
    5: Run(
        "card",
        f"lwage educ exper smsa black south, {NORMAL} "
        "prior({lwage: _cons educ exper smsa black south}, flat) prior({var}, jeffreys)",
        [0.073807, 0.039313, 0.164741, -0.188223, -0.129053, 4.913331, 0.142384],
        [0.003535, 0.002196, 0.015697, 0.017774, 0.015234, 0.063142, 0.003676],
        -1360.1375, 2680.824,
    ),
    7: Run(
        "gss_sample",
        "liberal i.race i.class, likelihood(logit) prior({liberal:}, normal(0,10000))",
        [0.518, 0.338, -0.222, -0.217, 0.139, -0.856], [0.086, 0.130, 0.131, 0.131, 0.211, 0.125],
        -3193.17, None, conjugate=False, rounding=1e-3,
    ),
    12: Run(
        "auto", "mpg, likelihood(normal(36)) prior({mpg:_cons}, flat)",
        [21.297297], [0.697486], -233.9699, None,
    ),
    13: Run(
        "auto", f"mpg, {NORMAL} prior({{mpg:_cons}}, flat) prior({{var}}, jeffreys)",
        [21.297297, 34.414922], [0.681958, 5.859185], -234.7529, 472.776,
    ),
    14: Run(
        "oxygen", f"change group age, {NORMAL} prior({{change:}}, flat) prior({{var}}, jeffreys)",
        [5.442621, 1.885892, -46.456502, 10.055539], [2.036986, 0.334878, 7.865287, 6.359681],
        -25.8805, 63.485,
    ),
    15: Run(
        "oxygen",
        f"change group age, {NORMAL} prior({{change:}}, normal(0,{{var}})) prior({{var}}, igamma(2.5,2.5))",
        [6.430183, 0.277091, -6.955074, 28.934452], [2.807436, 0.223747, 4.973942, 11.349026],
        -50.3848, 79.462,
    ),
}  # fmt: skip
METHODS = ["auto", "conjugate", "independence", "nuts", "mixture", "rwmh"]
CASES = [(n, m) for n, run in RUNS.items() for m in METHODS if run.conjugate or m != "conjugate"]


def data_of(run, request):
    return request.getfixturevalue("stata_data") / f"{run.data}.dta" if run.data else ONE_ZERO


def error_of_mean(values):
    from arviz_stats.base import array_stats

    return array_stats.mcse(values, method="mean")


@pytest.mark.parametrize(("number", "method"), CASES)
def test_run_agrees_with_the_exact_posterior(number, method, request):
    run = RUNS[number]
    result, chains = fit(data_of(run, request), f"{run.command} rseed(14) method({method})")
    table, scalars = result.tables["summary"], result.scalars
    assert scalars["converged"] == 1
    assert (table.mcse < 0.08 * table.sd).all()
    assert (np.abs(table["mean"] - run.means) < 4 * table.mcse + run.rounding).all()
    for j, (mean, sd) in enumerate(zip(run.means, run.sds, strict=True)):
        squares = (chains.draws[:, :, j] - mean) ** 2
        assert abs(squares.mean() - sd**2) < 4.5 * error_of_mean(squares) + 2 * sd * run.rounding
    assert scalars["lml"] == pytest.approx(run.lml, abs=0.02)
    assert abs(scalars["lml"] - run.lml) < 4 * scalars["lml_se"] + 1e-4 + 5 * run.rounding
    if run.dic:
        assert abs(scalars["dic"] - run.dic) < 4 * 4 * error_of_mean(chains.log_likelihood) + 0.002


@pytest.mark.parametrize("number", RUNS)
def test_laplace_metropolis_follows_statas_formula(number, request):
    result, chains = fit(data_of(RUNS[number], request), f"{RUNS[number].command} rseed(1)")
    covariance = np.atleast_2d(np.cov(chains.draws[0].T))
    volume = np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
    assert result.scalars["lml_lm"] == pytest.approx(volume + chains.log_posterior.max(), abs=1e-9)
    published = {1: -1.1636733, 2: -3.4613334, 4: -307.55243, 12: -233.96144}
    if number in published:
        # Stata's figure has the error of a log standard deviation from about 1,000 effective draws.
        assert result.scalars["lml_lm"] == pytest.approx(published[number], abs=0.12)


def test_run_10_log_densities_are_reproduced_row_by_row(stata_data):
    model = model_of(
        stata_data / "dugongs.dta",
        "length, rseed(2468) saving(nl_growth_model2, replace) mcmcsize(100000) burnin(5000) "
        "thinning(9) likelihood(normal({var})) "
        "prior({length:_cons}, density({alpha}-{beta}*{gamma}^age)) prior({alpha}, normal(0,1000)) "
        "prior({beta}, igamma(0.001,0.001)) prior({gamma}, beta(0.5,1.0)) "
        "block({beta} {alpha} {gamma}) prior({var}, igamma(0.001,0.001))",
    )
    assert model.names == ["length:_cons", "var", "alpha", "beta", "gamma"]
    stored = pd.read_stata(stata_data / "nl_growth_model2.dta")
    values = stored[["eq1_p1", "eq0_p1", "eq0_p2", "eq0_p3", "eq0_p4"]].to_numpy()
    target = Target(model)
    compiled = target.densities(target.transform.unconstrain(values))
    for likelihood, prior in (evaluate(target.natural_graph, values), compiled[:2]):
        np.testing.assert_allclose(likelihood, stored._loglikelihood, rtol=0, atol=1e-11)
        np.testing.assert_allclose(likelihood + prior, stored._logposterior, rtol=0, atol=1e-10)
