"""Random effects in every spelling, against posteriors that are found by other means."""

import io
import subprocess
from pathlib import Path

import marginals
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from helpers import assert_gradient_matches, densities_at, fit, model_of
from hypothesis import given, settings
from hypothesis import strategies as st
from marginals import by_importance, indicators, log_half_t, log_inverse_gamma, log_normal_model
from scipy import linalg, special, stats
from standin import Stata

import bridge
from bridge.cli import main
from bridge.sampling.geometry import prepare
from bridge.sampling.runs import Supervisor
from bridge.syntax.bayesmh import parse_bayesmh
from bridge.threads import numerical_work

QUICK = "rseed(1) mcmcsize(1000) burnin(500)"


def grouped(groups=30, size=6, sd=1.0, seed=1):
    rng, n = np.random.default_rng(seed), groups * size
    g, x = rng.permutation(np.repeat(np.arange(groups), size)), rng.normal(size=n)
    eta = 0.5 * x + sd * rng.normal(size=groups)[g]
    columns = {"g": g + 1, "top": g // 5, "h": rng.integers(1, 5, n), "x": x}
    columns |= {"y": eta + rng.normal(size=n), "b": rng.binomial(1, special.expit(eta))}
    columns |= {"c": rng.poisson(np.exp(eta)), "o": np.digitize(columns["y"], [-1, 1])}
    return pd.DataFrame(columns)


def assert_posterior(result, exact, count=None):
    (means, errors, log_mass), table = exact, result.tables["summary"].iloc[:count]
    assert result.scalars["converged"] and table[["ess_bulk", "ess_tail"]].min(axis=None) > 1000
    assert (abs(table["mean"] - means) < 4.5 * np.hypot(table.mcse, errors)).all(), (table, means)
    if log_mass is not None:
        assert result.scalars["lml"] == pytest.approx(
            log_mass, abs=0.1 + 4 * result.scalars["lml_se"]
        )


def variance_components(y, fixed, *factors):
    """Under the default priors of the prefix."""
    design = np.hstack([fixed, *map(indicators, factors)])
    sizes = [fixed.shape[1], *(len(set(own)) for own in factors)]

    def log_posterior(logs):
        covariance = np.diag(np.repeat([1e4, *np.exp(logs[:-1])], sizes))
        height, mean = log_normal_model(y, design, covariance, np.exp(logs[-1]))
        height += log_half_t(logs[:-1], y.std()) + log_inverse_gamma(logs[-1])
        return height, [*mean[: sizes[0]], *np.exp(logs)]

    return by_importance(log_posterior, np.zeros(len(factors) + 1), 1500)


def random_intercepts(log_density, fixed, codes, prior_variance=1e4, log_prior=log_inverse_gamma):
    codes = np.asarray(codes)

    def log_posterior(x):
        height = marginals.log_random_intercepts(log_density, fixed @ x[:-1], codes, np.exp(x[-1]))
        height += np.sum(x[:-1] ** 2 / prior_variance + np.log(2 * np.pi * prior_variance)) / -2
        return height + log_prior(x[-1]), [*x[:-1], np.exp(x[-1])]

    return by_importance(log_posterior, np.zeros(fixed.shape[1] + 1), 1500)


def with_constant(*columns):
    return np.column_stack([*columns, np.ones(len(columns[0]))])


def of_lme4(name):
    code = f"write.csv(lme4::{name}, row.names = FALSE)"
    return pd.read_csv(io.BytesIO(subprocess.check_output(["Rscript", "-e", code])))


def test_published_run_9(stata_data):
    session = bridge.Session(stata_data / "simulated-clustered-data.dta")
    result = session.run("bayes, rseed(1) statapriors: mixed y x || id:")
    table = result.tables["summary"]
    assert list(table.index) == ["y:x", "y:_cons", "U0:sigma2", "e.y:sigma2"]
    assert_posterior(result, ([2.99509, -0.4394, 106.115, 1.1241], 1e-5, None))
    np.testing.assert_allclose(table.sd, [0.00463, 0.6554, 6.790, 0.0712], 0.05)


def test_published_run_6(stata_data):
    result, _ = fit(
        stata_data / "hospital.dta",
        "hosp loginc distance dropout college, likelihood(logit) reffects(mother) "
        "prior({hosp:i.mother}, normal(0, {mother:var})) "
        "prior({hosp:loginc distance dropout college _cons}, normal(0,100)) "
        "prior({mother:var}, igamma(0.01, 0.01)) block({mother:var}, gibbs) rseed(81)",
    )
    d = pd.read_stata(stata_data / "hospital.dta", convert_categoricals=False).astype(float)
    signs, fixed = (
        2 * d.hosp.to_numpy()[:, None] - 1,
        with_constant(d.loginc, d.distance, d.dropout, d.college),
    )
    exact = random_intercepts(lambda eta: special.log_expit(signs * eta), fixed, d.mother, 100)
    assert_posterior(result, exact)


def test_eight_schools(stata_data):
    data = pd.read_json(stata_data.parent / "posteriordb" / "eight_schools.json")
    result, _ = fit(
        data.assign(school=range(1, 9)),
        "y ibn.school, noconstant likelihood(normal(sigma^2)) prior({y:}, normal({mu}, {tau}^2)) "
        "prior({mu}, normal(0,25)) prior({tau}, halfcauchy(0,5)) rseed(1)",
    )
    means = [6.1505, 4.9396, 3.9059, 4.796, 3.6144, 4.0511, 6.3172, 4.884, 4.4105, 3.6021]
    assert_posterior(result, (means, 0.05, None))


def assert_like_jags(session, data):
    """The share of our draws below each of its quantiles, within the errors of both runs."""
    theirs = pd.read_csv(ROOT / "fixtures" / "jags.csv").query("data == @data")
    fit, levels = session.state.estimates, np.array([0.05, 0.5, 0.95])
    below = (fit.main.draws[0, :, :, None] < theirs[["p5", "p50", "p95"]].to_numpy()).mean(axis=0)
    variances = np.outer(1 / fit.diagnostics.least_ess + 1 / theirs.ess, levels * (1 - levels))
    assert (abs(below - levels) < 4.5 * np.sqrt(variances)).all(), below


def test_sleepstudy():
    d = of_lme4("sleepstudy")
    line = "bayes, rseed(1) normalprior(1000) iwishartprior(3 100*I(2)): mixed Reaction Days || Subject: Days, cov(un)"
    own = indicators(d.Subject)
    design = np.hstack([with_constant(d.Days), own, own * d.Days.to_numpy()[:, None]])

    def log_posterior(x):
        root = np.array([[np.exp(x[0]), 0], [x[1], np.exp(x[2])]])
        sigma = root @ root.T
        covariance = linalg.block_diag(1e6 * np.eye(2), np.kron(sigma, np.eye(18)))
        height, mean = log_normal_model(d.Reaction.to_numpy(), design, covariance, np.exp(x[3]))
        height += stats.invwishart.logpdf(sigma, 3, 100 * np.eye(2)) + log_inverse_gamma(x[3])
        jacobian = np.log(4) + 3 * x[0] + 2 * x[2]
        return height + jacobian, [*mean[:2], *sigma[[0, 1, 1], [0, 0, 1]], np.exp(x[3])]

    session = bridge.Session(d)
    assert_posterior(session.run(line), by_importance(log_posterior, [3, 0, 2, 6.5]))
    assert_like_jags(session, "sleepstudy")


def test_cbpp():
    d = of_lme4("cbpp")
    session = bridge.Session(d)
    result = session.run(
        "bayes, rseed(1) statapriors: melogit incidence i.period || herd:, binomial(size)"
    )
    assert_like_jags(session, "cbpp")
    cases, size = (d[[name]].to_numpy() for name in ("incidence", "size"))
    fixed = with_constant(*indicators(d.period).T[1:])
    exact = random_intercepts(
        lambda eta: (
            cases * eta + size * special.log_expit(-eta) + np.log(special.comb(size, cases))
        ),
        fixed,
        d.herd,
    )
    assert_posterior(result, exact)


def test_crossed_penicillin():
    d = of_lme4("Penicillin")
    session = bridge.Session(d)
    command = "mixed diameter || _all: R.plate || _all: R.sample"
    session.run(f"bayes, rseed(1) statapriors: {command}")
    assert_like_jags(session, "Penicillin")
    result = session.run(f"bayes, rseed(1): {command}")
    assert_posterior(
        result, variance_components(d.diameter.to_numpy(), np.ones((144, 1)), d.plate, d["sample"])
    )


@pytest.mark.parametrize(("groups", "size", "sd"), [(40, 2, 1), (12, 200, 1), (20, 10, 0)])
def test_nested_levels_are_integrated_out(groups, size, sd):
    d = grouped(groups, size, sd)
    d["top"] = (d.g - 1) // 2
    result = bridge.Session(d.assign(g=d.g % 2)).run("bayes, rseed(1): mixed y x || top: || g:")
    assert_posterior(result, variance_components(d.y.to_numpy(), with_constant(d.x), d.top, d.g))


@pytest.mark.parametrize(("groups", "size", "sd"), [(100, 2, 1), (15, 40, 0.4), (30, 10, 0)])
def test_a_poisson_model_mixes_whatever_the_groups(groups, size, sd):
    d = grouped(groups, size, sd)
    c = d[["c"]].to_numpy()
    exact = random_intercepts(
        lambda eta: c * eta - np.exp(eta) - special.gammaln(c + 1),
        with_constant(d.x),
        d.g,
        log_prior=lambda log_variance: log_half_t(log_variance, 2.5),
    )
    for method in ("auto", "nuts"):
        line = f"bayes, rseed(1) method({method}): mepoisson c x || g:"
        assert_posterior(bridge.Session(d).run(line), exact)


def test_a_correlation_near_one_is_found():
    d = grouped(60, 20)
    d["y"] += d.x * d.groupby("g").y.transform("mean")
    result = bridge.Session(d).run(
        "bayes, rseed(1) prior({U:Sigma,m}, lkj(2,1,2)): mixed y x || g: x, cov(un)"
    )
    a, ab, b = (result.tables["summary"]["mean"][f"U:Sigma_{x}"] for x in ("1_1", "2_1", "2_2"))
    assert result.scalars["converged"] and result.tables["summary"].ess_bulk.min() > 1000
    assert ab / (a * b) ** 0.5 > 0.95


FIXED = "prior({b:x _cons}, normal(0,10000)) "
ON_V = "normal(0,{v})) prior({v}, igamma(.01,.01))"
SPELLINGS = [
    f"bayesmh b x, reffects(g) likelihood(logit) prior({{b:}}, normal(0,10000)) prior({{b:i.g}}, {ON_V}",
    f"bayesmh b x ibn.g, likelihood(logit) {FIXED} prior({{b:i.g}}, {ON_V} noshow({{b:i.g}})",
    f"bayesmh b x ibn.g, likelihood(logit) {FIXED} block({{b:i.g}}, reffects) prior({{b:i.g}}, {ON_V} noshow({{b:i.g}})",
    f"bayesmh b x U[g], likelihood(logit) {FIXED} prior({{var_U}}, igamma(.01,.01))",
    f"bayesmh b x U[top>g], likelihood(logit) {FIXED} prior({{U[top>g]}}, {ON_V}",
    f"bayesmh b = ({{b: x, xb}} + 2*{{U[g]}} - {{U}}), likelihood(logit) {FIXED} prior({{U}}, {ON_V}",
    f"bayesmh b = ({{e:}}), define(e: x U[g]) likelihood(logit) {FIXED.replace('b:', 'e:')} prior({{U}}, {ON_V}",
    f"bayesmh b x U[g], llevaluator(own, source(own.py)) {FIXED} prior({{U}}, {ON_V}",
    "bayes, rseed(1) statapriors: melogit b x || g:",
    "bayes, rseed(1) statapriors: meglm b x || _all: R.g, family(bernoulli)",
    "bayes, rseed(1) statapriors: xtlogit b x, re",
]


@pytest.fixture(scope="module")
def binary():
    d = grouped(40, 10)
    signs = 2 * d[["b"]].to_numpy() - 1
    return d, random_intercepts(lambda eta: special.log_expit(signs * eta), with_constant(d.x), d.g)


@pytest.mark.parametrize("line", SPELLINGS)
def test_every_spelling_gives_one_posterior(binary, line):
    Path("own.py").write_text(
        "import numpy as np\ndef own(xb, b):\n    return b * xb - np.log1p(np.exp(xb))\n"
    )
    (session := bridge.Session(binary[0])).run("xtset g")
    result = session.run(line + " rseed(1)" * line.startswith("bayesmh"))
    assert_posterior(result, binary[1])
    assert result.scalars["k_re"] == 40 == len(session.state.estimates.chains.names) - 3


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(["normal({v})", "logit"]))
def test_the_transform_is_a_bijection_and_is_exact_for_a_normal_model(seed, likelihood):
    rng, d = np.random.default_rng(seed), grouped(20, 5, seed=seed)
    d = d[rng.random(len(d)) < 0.8]
    terms = rng.choice(
        ["U[g]", "c.x#V[g]", "W[top]", "c.x#S[top]", "T[h]"], rng.integers(1, 5), False
    )
    variances = " ".join(f"var_{term.rpartition('#')[2][0]}" for term in terms) + " v" * (
        "v" in likelihood
    )
    text = f"b x {' '.join(terms)}, likelihood({likelihood}) prior({{b:}}, normal(0,9)) prior({{{variances}}}, igamma(3,2))"
    model = model_of(d, text)
    with numerical_work():
        methods = prepare(model, parse_bayesmh(text).simulation, 1, Supervisor())
    target, points = methods.target, rng.normal(size=(4, len(model.names)))
    points[:, methods.core] = points[0, methods.core] / 2
    values = target.transform.constrain(points)
    np.testing.assert_allclose(target.transform.constrainer(100)(points), values, 1e-9, 1e-12)
    np.testing.assert_allclose(target.transform.unconstrain(values), points, atol=1e-8)
    moves = 1e-5 * np.eye(target.dimension)
    jacobian = (
        np.subtract(*(target.transform.constrain(points[0] + x) for x in (moves, -moves))) / 2e-5
    )
    exact = sum(densities_at(model, values[0])) + np.linalg.slogdet(jacobian)[1]
    assert target.log_density(points[0]) == pytest.approx(exact, abs=1e-5)
    if likelihood != "logit":
        assert np.ptp(target.log_density(points) + (points**2).sum(axis=1) / 2) < 1e-4


def test_the_rows_of_each_group_reduce_without_changing_the_sum():
    d = grouped(12, 9).assign(w=lambda own: own.h)
    model = model_of(
        d,
        "y x i.g c.x#U[top] [fw=w], likelihood(normal({v})) prior({y:x _cons}, flat) "
        "prior({y:i.g} {U}, normal(0,{v})) prior({v}, jeffreys)",
    )
    values = np.random.default_rng(1).uniform(0.5, 2, len(model.names))
    at = dict(zip(model.names, values, strict=True))
    effects = [
        at.get(f"y:{g}.g", 0) + x * at[f"U[top]:{top}"]
        for g, top, x in zip(d.g, d.top, d.x, strict=True)
    ]
    exact = stats.norm.logpdf(d.y, at["y:x"] * d.x + at["y:_cons"] + effects, at["v"] ** 0.5) @ d.w
    assert densities_at(model, values)[0] == pytest.approx(exact, 1e-12)
    assert_gradient_matches(model.log_likelihood, model.parameters.point, values[None])


@pytest.mark.parametrize(
    "line",
    [
        "bayes,dots melabel QUICK: mixed y x || g: x, cov(unstructured)",
        "bayes, restubs(Z F) prior({Z0:sigma2}, uniform(0,4)) QUICK: melogit b x || top: ||g:, binomial(h)",
        "bayes, initrandom burnin(2000) rseed(1) mcmcsize(1000): melogit b || _all: R.g || _all: R.top",
        "bayesmh c x, reffects(g) likelihood(poisson , exposure(h)) prior({c:i.g}, normal(0,{g:v})) prior({c:x _cons}, flat) prior({g:v}, igamma(1,1)) QUICK",
        "bayesmh y, noconstant reffects(g) likelihood(t(h,9)) prior({y:i.g}, normal({m},{t2})) prior({m}, flat) prior({t2}, igamma(1,1)) adapt(tolerance(.005)) initall({m} rnormal(0, 9) {t2} runiform(0, 9)) QUICK",
        "bayesmh y x W[g], likelihood(normal({v})) prior({y:}, normal(0,400)) prior({v} {var_W}, igamma(1,1)) block({v} {var_W}, gibbs split) QUICK",
        "bayesmh y ibn.g ibn.g#c.x, noconstant likelihood(normal({v})) prior({y:i.g i.g#c.x}, mvnormal(2,{a},{b},{S,m})) prior({a b}, flat) prior({v}, igamma(1,1)) prior({S,m}, iwishart(2,4,I(2))) block({y: i.g}, reffects) QUICK",
        "bayesmh (y x U[g], likelihood(normal(1))) (b x U[g], likelihood(probit)), prior({y:} {b:}, normal(0,9)) prior({var_U}, igamma(1,1)) QUICK",
        "bayesmh b = ({A[h]}*({U[g]} - {B[h]})), likelihood(logit) prior({U B}, normal(0,1)) prior({A}, lognormal(0,{va})) prior({va}, igamma(9,1)) QUICK",
        "bayesmh b, likelihood(dbernoulli({C[h]} + ({D[h]} - {C})*invlogit({U[g]} - {B[h]}))) prior({U}, normal(0,{v})) prior({v}, igamma(3,2)) prior({B}, normal(0,1)) prior({C}, beta(2,15)) prior({D}, beta(20,2)) QUICK",
        "bayes, rseed(2) mcmcsize(3000): menbreg c x || g: if x < 2",
        "bayes, QUICK: meologit o x || g: i.b, cov(identity)",
        "bayes, QUICK: meprobit b x || g: x, cov(exchangeable) nogroup",
        "bayes, QUICK: mepoisson c x || g: x, noconstant irr",
    ],
)
def test_the_lines_that_users_write_converge_and_predict(line):
    session = bridge.Session(grouped(30, 10))
    assert session.run(line.replace("QUICK", QUICK)).scalars["converged"]
    assert (
        0.01
        < session.run("bayesstats ppvalues @mean({_ysim1}), rseed(1)").tables["summary"].p.item()
        < 0.99
    )


def test_effects_are_hidden_saved_and_found_again():
    d = grouped()
    d["g"] *= 10
    session = bridge.Session(d)
    shown = session.run(f"bayes, {QUICK} saving(fit): mixed y x || top: || g:").text
    assert "U0[" not in shown and "top>g: 30 groups; observations in each: min 6" in shown
    assert "var(_cons)" in session.run("bayes, melabel").text

    def rows(line):
        return list(session.run(line).tables["summary"].index)

    usual = rows("bayesstats summary")
    assert usual == ["y:x", "y:_cons", "U0:sigma2", "UU0:sigma2", "e.y:sigma2"]
    tops = [f"U0[top]:{j}" for j in range(6)]
    assert rows("bayes, showreffects({U0})") == usual + tops
    assert len(rows("bayesstats summary _all using fit, showreffects")) == 41
    assert rows("bayesstats summary {U0[top]: }") == rows("bayesstats summary {U0[top]}") == tops
    assert rows("bayesstats summary {U0[2/3]} {U0[(4 5).top]}") == [*tops[1:3], *tops[4:]]
    assert rows("bayesstats summary {UU0[1,60 70]}") == ["UU0[top>g]:1_60", "UU0[top>g]:1_70"]
    session.run("estimates save fit2")
    session.run("estimates use fit2")
    assert rows("bayes") == usual and session.run("bayesstats loo").scalars["p_loo"] > 15


@pytest.mark.parametrize("spelling", ["U0[g] c.x#U1[g]", "ibn.g ibn.g#c.x"])
def test_prediction_for_old_and_new_groups(spelling):
    subjects = "U0 U1" if "U" in spelling else "y:i.g i.g#c.x"
    d = grouped().assign(g=lambda own: "no. " + own.g.astype(str))
    prior = {
        "{y:x _cons}": "flat",
        f"{{{subjects}}}": "mvnormal0(2,{S,m})",
        "{S,m}": "iwishart(2,9,4*I(2))",
    }
    own = bridge.bayesmh(f"y x {spelling}", data=d, likelihood="normal(1)", prior=prior, rseed=1)
    at = dict(zip(own.names, own.draws[0].T, strict=True))
    first = [at[x] for x in (("U0[g]:1", "U1[g]:1") if "U" in spelling else ("y:1.g", "y:1.g#c.x"))]
    new, fixed = (
        pd.DataFrame({"x": 2.0, "g": ["no. 1", "other", None]}),
        at["y:_cons"] + 2 * at["y:x"],
    )
    known = fixed + first[0] + 2 * first[1]
    spread = np.mean(at["S_1_1"] + 4 * at["S_2_1"] + 4 * at["S_2_2"])
    means, sds = (own.predict(new, kind, rseed=1).iloc[:, 0] for kind in ("mean", "std"))
    np.testing.assert_allclose(means, [known.mean(), fixed.mean(), np.nan], atol=0.08)
    np.testing.assert_allclose(sds**2, [known.var() + 1, fixed.var() + spread + 1, np.nan], 0.07)


def test_stata_gets_the_fit_without_the_effects():
    grouped().to_stata("d.dta", write_index=False)
    main(["install", "stata", "--dir", "ado"])
    stata = Stata(Path("ado").absolute(), Path.cwd(), 14)
    stata.type(
        f"use d.dta\nbridge bayes, {QUICK}: mixed y x || g:\nbridge bayespredict fitted, mean"
    )
    assert stata.e["b"].columns == ["y:x", "y:_cons", "U0:sigma2", "e.y:sigma2"]
    assert np.corrcoef(stata.data["fitted"], stata.data["y"])[0, 1] > 0.7
    shown = stata.type(
        "program own\nargs lnfj xb\nquietly replace `lnfj' = lnnormalden(y, `xb', 1)\nend\n"
        f"bridge bayesmh y x U[g], llevaluator(own) prior({{y:}}, flat) prior({{var_U}}, igamma(1,1)) {QUICK}"
    )
    assert "agreed with Stata" in shown and stata.e["converged"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bayesmh y u[g], likelihood(normal(1))", "starts with a capital"),
        ("bayesmh y U[g], likelihood(normal(1)) prior({y:}, flat)", r"No prior for \{var_U\}"),
        ("bayesmh y U[g] c.x#U[h], likelihood(normal(1))", "need different names"),
        ("bayesmh y x#U[g], likelihood(normal(1))", "write c.x for a slope"),
        (
            "bayesmh y, reffects(g) likelihood(normal(1)) prior({y:}, flat)",
            r"No prior for \{y:i.g\}",
        ),
        ("bayes: mixed y || g", "write the groups and a colon"),
        ("bayes: mixed y || g:, reml", "reml of mixed is not supported"),
        ("bayes: mixed y || g:, cov(toeplitz)", "not a covariance"),
        ("bayes: mixed y || g:, noconstant", "has no random effects"),
        ("bayes, restubs(A B): mixed y || g:", "a name for each"),
        ("bayes: xtreg y x", "run xtset first"),
        ("bayes, melabel: regress y x", "melabel is for multilevel"),
        ("bayes, method(rwmh): mixed y || x:", r"limit is for method\(rwmh\)"),
    ],
)
def test_faults_are_named(line, message):
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.Session(grouped(40, 10)).run(line)


def test_an_improper_posterior_is_reported():
    result, _ = fit(
        grouped().assign(b=lambda d: d.x > 0),
        f"b x U[g], likelihood(logit) prior({{b:}}, flat) prior({{var_U}}, igamma(2,1)) {QUICK}",
    )
    assert not result.scalars["converged"]


def test_item_parameters_are_shown_when_there_is_nothing_else():
    rng = np.random.default_rng(1)
    person, item = np.divmod(np.arange(3200), 8)
    hard = np.linspace(-1, 1, 8)
    y = rng.binomial(1, special.expit(rng.normal(size=400)[person] - hard[item]))
    result, _ = fit(
        pd.DataFrame({"y": y, "id": person, "item": item}),
        "y = ({A[item]} * ({U[id]} - {B[item]})), likelihood(logit) prior({U}, normal(0,1)) "
        f"prior({{A}}, lognormal(0,.25)) prior({{B}}, normal(0,4)) {QUICK}",
    )
    table = result.tables["summary"]
    assert result.scalars["converged"] and len(table) == 16
    assert (abs(table["mean"] - [*np.ones(8), *hard]) < 3.5 * table.sd).all()


def test_the_default_prior_leaves_a_large_scale_near_its_estimates():
    line = "bayes, rseed(1): mixed Reaction Days || Subject: Days, cov(un)"
    medians = bridge.Session(of_lme4("sleepstudy")).run(line).tables["summary"]["median"]
    np.testing.assert_allclose(
        medians[["U:Sigma_1_1", "U:Sigma_2_2", "e.Reaction:sigma2"]], [565, 33, 655], 0.25
    )


def test_the_prefix_takes_another_prior_for_the_effects_and_margins_a_new_group():
    session = bridge.Session(grouped())
    shown = session.run(f"bayes, prior({{U0}}, t(0,{{U0:sigma2}},5)) {QUICK}: mixed y || g:").text
    assert "{U0} ~ t(0,{U0:sigma2},5)" in shown and "{U0:sigma2} ~ halft(0," in shown
    old, new = session.run("bayesmargins, at(g=(1 99))").tables["summary"].sd
    assert new > 1.5 * old


def test_ids_that_would_merge_are_refused():
    with pytest.raises(bridge.BridgeError, match="too long to be told apart"):
        bridge.bayes("mixed y || g:", data=grouped().assign(g=lambda d: d.g + 10**17))


def _by_row(xb, b):
    return b * xb - np.logaddexp(0, xb)


def _in_total(xb, b):
    return _by_row(xb, b).sum()


@pytest.mark.parametrize(
    ("groups", "size", "function", "method"),
    [(30, 6, _in_total, "independence"), (300, 2, _by_row, "refresh")],
)
def test_effects_mix_well_in_an_evaluator_that_is_called_back(groups, size, function, method):
    d = grouped(groups, size)
    given = {"data": d, "prior": {"{b:}": "normal(0,1e4)", "{var_U}": "igamma(1,1)"}, "rseed": 1}
    exact = bridge.bayesmh("b x U[g]", likelihood="logit", **given).summary()
    given |= {"llevaluator": function, "callback": True, "burnin": 500}
    found = bridge.bayesmh("b x U[g]", **given, mcmcsize=3000)
    table = found.summary()
    assert (found.macros["method"], found.converged) == (method, True)
    assert table.ess_bulk.min() > 200 and found.scalars["evaluations"] < 35_000
    assert (abs(table["mean"] - exact["mean"]) < 4 * np.hypot(table.mcse, exact.mcse)).all()


@pytest.mark.parametrize("host", ["stata", "r"])
def test_hosts_are_given_predictors_with_the_effects_in_them(host, new_stata):
    """The translation is compared with the host at posterior draws, effects and all."""
    grouped(12, 4).to_stata("groups.dta", write_index=False)
    rest = f"prior({{b:}}, normal(0,9)) prior({{var_U var_V}}, igamma(1,1)) {QUICK}"
    if host == "r":
        Path("f.R").write_text("f <- function(xb, b) b * xb - log1p(exp(xb))")
        line = f"bayesmh b U[g] c.x#V[top] if h > 1, llevaluator(f, source(f.R)) {rest}"
        shown = bridge.Session("groups.dta").run(line).text
    else:
        stata = new_stata(14)
        stata.type(
            "use groups.dta, clear\nprogram f\nargs lnfj xb\n"
            "quietly replace `lnfj' = $MH_y * `xb' - ln(1 + exp(`xb')) if $MH_touse\nend"
        )
        shown = stata.type(f"bridge bayesmh b U[g] c.x#V[top] if h > 1, llevaluator(f) {rest}")
        assert not [name for name in stata.data if name.startswith("__")]
    assert "was translated, and agreed" in shown


@pytest.mark.parametrize("callback", [False, True])
def test_an_evaluator_finds_the_variance_of_its_effects_on_any_scale(callback):
    d = of_lme4("sleepstudy").eval("Reaction = 100 * Reaction")
    given = {"data": d, "prior": {"{Reaction:}": "flat", "{v var_U}": "igamma(1,1)"}, "rseed": 1}
    exact = bridge.bayesmh("Reaction Days U[Subject]", likelihood="normal({v})", **given).summary()
    found = bridge.bayesmh(
        "Reaction Days U[Subject]",
        llevaluator=lambda xb, v, Reaction: -((Reaction - xb) ** 2 / v + np.log(v)) / 2,
        parameters="{v=1}",
        callback=callback,
        **given,
    ).summary()
    assert found.ess_bulk.min() > 1000
    assert (abs(found["mean"] - exact["mean"]) < 4 * np.hypot(found.mcse, exact.mcse)).all()
