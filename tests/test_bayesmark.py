"""bayesmark: exact likelihoods and priors, and the figures for dippers and ducks."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from mark_models import DIPPER, birds, model_of, value
from scipy import optimize, special, stats

import bridge
from bridge.analyses.mark import options
from bridge.cli import main
from bridge.model.target import Target
from bridge.post.triplot import triplot
from bridge.report.smcl import escaped
from bridge.threads import numerical_work

BIRDS = f'cjs using "{DIPPER}", groups(male female)'
FLOOD = "timevar(flood: 0 1 1 0 0 0)"


def fitted(text, data=None):
    session = bridge.Session(data)
    result = session.run(f"bayesmark {text} rseed(1)")
    assert result.scalars["converged"]
    return session, result, result.tables["summary"]


def assert_means(table, rounding, expected):
    for name, mean in expected.items():
        row = table.loc[name]
        assert row.ess > 1000 and abs(row["mean"] - mean) < 4 * row.mcse + rounding, name


@pytest.mark.parametrize(
    ("model", "means", "sds", "lml", "deviance"),
    [
        ("", {"phi": 0.5616, "p": 0.8962}, {"phi": 0.0251, "p": 0.0286}, -338.81, 666.8377),
        (
            f"phi(i.flood) {FLOOD}",
            {"phi[1]": 0.609, "phi[2]": 0.470, "phi[3]": 0.470, "p": 0.893},
            {"phi[1]": 0.031, "phi[2]": 0.043},
            -337.53,
            660.1028,
        ),
        (
            "phi(time)",
            {f"phi[{t}]": x for t, x in enumerate([0.626, 0.458, 0.48, 0.625, 0.609, 0.589], 1)},
            {"p": 0.030},
            -343.75,
            659.7301,
        ),
    ],
)
def test_the_dipper_figures_hold(model, means, sds, lml, deviance):
    session, result, table = fitted(f"{BIRDS} {model}")
    assert_means(table, 0.0005, means)
    assert table.sd[list(sds)].tolist() == pytest.approx(list(sds.values()), rel=0.05)
    assert abs(result.scalars["lml"] - lml) < 0.005 + 4 * result.scalars["lml_se"] < 0.03
    own = session.state.estimates.model
    best = optimize.minimize(lambda x: -2 * value(own, own.log_likelihood, x), [0] * len(own.names))
    assert best.fun == pytest.approx(deviance, abs=1e-4)


def test_the_funnel_of_yearly_survival_converges_by_default():
    _, result, table = fitted(f"{BIRDS} phi(time) hyper({{phi:time}}) nchains(2)")
    assert result.macros["method"] == "independence"
    assert_means(table, 0.001, {"mu_phi": 0.250, "sigma_phi": 0.188, "p": 0.895})
    assert table.sd[["mu_phi", "sigma_phi"]].tolist() == pytest.approx([0.147, 0.161], rel=0.06)
    assert table["median"]["sigma_phi"] == pytest.approx(0.144, abs=0.007)


def test_correlated_hyperdistributions_converge_and_an_idle_correlation_keeps_its_prior():
    """With no animal in the second group, the rest is the funnel above."""
    idle = pd.DataFrame({"ch": ["0000001"], "n": 1, "sex": 2})
    data = pd.concat([birds().eval("n = male + female").assign(sex=1), idle])
    sets = "hyper(a: {phi:1.group#time}) hyper(b: {phi:2.group#time}, gamma(3 1)) correlate(a b)"
    model = f"groups(sex) phi(group#time) {sets} prior({{mu_b}}, normal(1,1))"
    _, result, table = fitted(f"cjs ch [fw=n], {model}", data)
    assert_means(table, 0.001, {"mu_a": 0.250, "sigma_a": 0.188, "mu_b": 1, "rho_a_b": 0})
    assert table.sd["rho_a_b"] == pytest.approx(3**-0.5, rel=0.04)
    assert "No history bears on {phi:2.group#1.time}" in " ".join(result.notes)


def test_a_prior_is_cut_to_what_its_parameter_can_be():
    """Half of a normal is the half-normal, and a wider uniform is the default."""
    model = f"{BIRDS} phi(time) hyper(phi, ar1 mean(c.time)) prior({{mu_phi:time}}, normal(0,1))"
    own = model_of(f"{model} prior({{sigma_phi}}, normal(0,1)) prior({{rho_phi}}, uniform(-3,3))")
    assert Target(own).ranges[-2:].tolist() == [[0, np.inf], [-1, 1]]
    model = f"{BIRDS} phi(time) hyper(phi) mcmcsize(2000)"
    whole, half = (
        fitted(f"{model} prior({{sigma_phi}}, {x})")[1].scalars
        for x in ("normal(0,.04)", "halfnormal(.04)")
    )
    assert whole["lml"] == pytest.approx(half["lml"], abs=4 * (whole["lml_se"] + half["lml_se"]))


def test_the_black_duck_figures_hold(mark_data):
    ducks = f'knownfate using "{mark_data}/blckduck.inp", covariates(age weight wing condition)'
    session, result, table = fitted(ducks)
    assert_means(table, 0.00005, {"s": 0.9336})
    assert table.sd["s"] == pytest.approx(0.0146, rel=0.04) and result.scalars["N"] == 48
    model = session.state.estimates.model
    peak = value(model, model.log_likelihood, [special.logit(0.93662)])
    assert -2 * peak == pytest.approx(134.144, abs=1e-3)
    model, s = model_of(f"{ducks} s(time)"), np.linspace(0.6, 0.95, 8)
    at_risk, died = np.array([[48, 47, 41, 39, 32, 28, 25, 24], [1, 2, 2, 5, 4, 3, 1, 0]])
    exact = (at_risk - died) @ np.log(s) + died @ np.log(1 - s)
    assert value(model, model.log_likelihood, special.logit(s)) == pytest.approx(exact)


def test_marks_schedule_tunes_each_parameter_and_then_stops():
    session, result, table = fitted(f"{BIRDS} phi(i.flood) {FLOOD} method(rwmh) blocksummary")
    assert [result.scalars[x] for x in ("burnin", "mcmcsize")] == [5000, 10000]
    moves = (np.diff(session.state.estimates.chains.draws[0, :, :3], axis=0) != 0).mean(axis=0)
    assert (moves > 0.40).all() and (moves < 0.45).all() and len(set(moves)) == 3
    assert "Adaptation" not in result.text and "3: {p:_cons}" in result.text
    assert_means(table, 0.0005, {"phi[2]": 0.470, "p": 0.893})
    short = bridge.Session().run(
        f"bayesmark {BIRDS} method(rwmh) tuning(300) burnin(7) mcmcsize(9)"
    )
    assert short.scalars["burnin"] == 307


def by_enumeration(history, is_lost, phi, p):
    """Sum over the last occasion on which the animal was alive."""
    first, last, total = history.index("1"), history.rindex("1"), 0
    for end in [last] if is_lost else range(last, len(history)):
        chance = 1 if is_lost or end == len(history) - 1 else 1 - phi[end]
        for t in range(first, end):
            chance *= phi[t] * {"1": p[t], "0": 1 - p[t], ".": 1}[history[t + 1]]
        total += chance
    return np.log(total)


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(2, 6), st.booleans(), st.booleans(), st.booleans())
def test_the_likelihood_is_the_sum_over_all_fates(seed, size, is_cjs, differ, is_uneven):
    rng, n = np.random.default_rng(seed), 40
    lengths = rng.choice([0.5, 1, 3] if is_uneven else [1], size - 1)
    if is_cjs:
        letters = rng.choice(
            list("01."), (n, size), p=[0.5, 0.5, 0] if seed % 2 else [0.4, 0.4, 0.2]
        )
        letters[np.arange(n), rng.integers(size, size=n)] = "1"
        words = ["".join(row) for row in letters]
    else:
        pairs = ("".join(rng.choice(["10", "00", "11"], size - 1) + " ") for _ in range(n))
        words = [re.sub("11 .*", "11", x).replace(" ", "").ljust(2 * size - 2, "0") for x in pairs]
    x = rng.normal(size=n) if differ else np.arange(n) % 2
    data = pd.DataFrame({"ch": words, "n": rng.choice([1, 2, 5, -1], n), "x": x})
    kind = "cjs ch, force p(c.time x) phi" if is_cjs else "knownfate ch, s"
    text = f"{kind}(time c.x#time) frequencies(n) intervals({' '.join(map(str, lengths))})"
    model = model_of(text, data)
    beta = dict(zip(model.names, point := rng.normal(size=len(model.names)), strict=True))
    own, times, rows = "phi" if is_cjs else "s", np.arange(1, size), []
    for word, count, x in data.itertuples(index=False):
        logits = [beta[f"{own}:{t}.time"] + x * beta[f"{own}:c.x#{t}.time"] for t in times]
        phi = special.expit(logits) ** lengths
        if is_cjs:
            p = beta["p:_cons"] + beta["p:x"] * x + beta.get("p:time", 0) * (times + 1)
            rows.append(by_enumeration(word, count < 0, phi, special.expit(p)))
        else:
            fates = zip(re.findall("..", word), phi, strict=True)
            rows.append(sum(np.log({"10": s, "11": 1 - s, "00": 1}[fate]) for fate, s in fates))
    assert value(model, model.analysis.by_row(), point) == pytest.approx(rows, abs=1e-9)
    assert value(model, model.log_likelihood, point) == pytest.approx(data.n.abs() @ rows)


APART = np.abs(np.subtract.outer(range(6), range(6)))
SEXES = "phi(group#time) hyper(m: {phi:1.group#time}) hyper(f: {phi:2.group#time})"


def three_by_three(b):
    mf, mp, fp = b["rho_m_f"], b["rho_m_p"], b["rho_f_p"]
    return np.kron([[1, mf, mp], [mf, 1, fp], [mp, fp, 1]], np.eye(6))


@pytest.mark.parametrize(
    ("text", "labels", "correlations", "definite"),
    [
        ("phi(time) hyper(phi)", ["phi"], lambda b: np.eye(6), 1),
        (
            f"phi(time) hyper(phi, ar1 mean(flood)) {FLOOD}",
            ["phi"],
            lambda b: b["rho_phi"] ** APART,
            1,
        ),
        (
            "phi(group#time) hyper(phi, ar1)",
            ["phi", "phi"],
            lambda b: np.kron(np.eye(2), b["rho_phi"] ** APART),
            1,
        ),
        (f"{SEXES} p(time) hyper(p) correlate(m f p)", "mfp", three_by_three, np.pi**2 / 16),
        (
            "phi(time) hyper(phi) corrmatrix(I(6)*(1-{rho}) + J(6,6,{rho}))",
            ["phi"],
            lambda b: np.where(APART, b["rho"], 1),
            0.6,
        ),
    ],
)
def test_hyperdistributions_are_normal_and_their_scale_keeps_the_density(
    text, labels, correlations, definite
):
    model = model_of(f"{BIRDS} {text}")
    target, size = Target(model), len(model.names)
    free = np.random.default_rng(1).normal(0, 0.7, (1, size))
    (point,) = target.transform.constrain(free)
    b = dict(zip(model.names, point, strict=True))
    flood = b.get("mu_phi:flood", 0) * np.array([0, 1, 1, 0, 0, 0])
    means = np.concatenate([b.get(f"mu_{x}", b.get("mu_phi:_cons")) + flood for x in labels])
    sds = np.repeat([b[f"sigma_{x}"] for x in labels], 6)
    covariance = correlations(b) * np.outer(sds, sds)
    exact = stats.multivariate_normal.logpdf(point[: len(sds)], means, covariance)
    others = {
        "p": lambda x: stats.norm.logpdf(x, 0, 1.75),
        "mu": lambda x: stats.norm.logpdf(x, 0, 100),
        "sigma": lambda x: stats.gamma.logpdf(x**-2, 0.001, scale=1000) + np.log(2 / x**3),
        "rho": lambda x: np.log(0.5),
    }
    exact += sum(others[re.split("[_:]", name)[0]](b[name]) for name in model.names[len(sds) :])
    found = value(model, model.log_prior, point)
    assert found == pytest.approx(exact - np.log(definite), abs=1e-8 if definite == 1 else 0.005)

    assert target.transform.unconstrain(point[None]) == pytest.approx(free)
    up, down = (target.transform.constrain(free + h * np.eye(size)) for h in (1e-5, -1e-5))
    slope = np.linalg.slogdet((up - down) / 2e-5)[1]
    assert target.densities(free, compiled=False).log_jacobian == pytest.approx(slope, abs=1e-6)


@pytest.mark.parametrize(
    ("terms", "betas", "reals"),
    [
        (".", "_cons", "s"),
        ("group", "1.group 2.group", "s[f] s[m]"),
        ("group time", "1.time 2.time 2.group", "s[f,1] s[f,2] s[m,1] s[m,2]"),
        ("time, constant", "2.time _cons", "s[1] s[2]"),
        ("ib2.time", "1.time _cons", "s[1] s[2]"),
        ("c.time", "time _cons", "s[1] s[2]"),
        ("time wet", "1.time 2.time", "s[1] s[2]"),
        ("x i.age", "0.age 1.age x", "s[age0] s[age1]"),
        ("x, noconstant", "x", "s"),
        ("sex##age", "1.sex#0.age 1.sex#1.age 2.sex#0.age", "s[f,age0] s[f,age1] s[m,age0]"),
    ],
)
def test_terms_name_their_betas_and_real_parameters(terms, betas, reals):
    data = pd.DataFrame({"ch": ["1010", "1011", "1100"], "sex": list("ffm"), "age": [0, 1, 0]})
    data = data.assign(x=[1, 2, 7], n=[3, 1, 1])
    model = model_of(f"knownfate ch [fw=n], groups(sex) timevar(wet: 0 1) s({terms})", data)
    assert model.names == [f"s:{name}" for name in betas.split()]
    assert model.analysis.derived == reals.split()
    if terms == "x i.age":
        found = model.extended(np.array([0.1, 0.2, 0.5]))[3:]
        assert found == pytest.approx(special.expit(np.array([0.1, 0.2]) + 0.5 * 2.4))


def test_standardize_is_as_if_the_data_were():
    data = birds().assign(x=np.arange(32.0) ** 2).loc[lambda d: d.index.repeat(d.male)]
    own = model_of("cjs ch, phi(x) standardize", data)
    plain = model_of("cjs ch, phi(x)", data.assign(x=stats.zscore(data.x, ddof=1)))
    first, second = (value(x, x.log_likelihood, [0.3, 0.2, 1]) for x in (own, plain))
    assert first == pytest.approx(second) and not own.notes and not plain.notes
    assert "standardize" in model_of("cjs ch, phi(x)", data).notes[0]


@pytest.mark.parametrize("terms", ["phi(yr) p(yr)", "phi(time) hyper(phi, mean(yr))"])
@pytest.mark.parametrize("count", [6, 7])
def test_standardize_scales_covariates_of_time(terms, count):
    def built(values, option=""):
        return model_of(f"{BIRDS} timevar(yr: {' '.join(map(str, values))}) {terms} {option}")

    years = 1981 + np.arange(count)
    own, plain = built(years, "standardize"), built(stats.zscore(years, ddof=1))
    point = np.linspace(0.1, 0.9, len(own.names))
    first, second = (value(x, x.log_likelihood + x.log_prior, point) for x in (own, plain))
    assert first == pytest.approx(second) and not own.notes and not plain.notes
    assert "unlike yr" in built(years).notes[0]


@pytest.mark.parametrize(
    ("written", "meant"),
    [("Time", "c.time"), ("T", "c.time"), ("group##Time", "group##c.time"), ("i.Time", "time")],
)
def test_time_with_a_capital_is_the_trend(written, meant):
    assert model_of(f"{BIRDS} phi({written})").names == model_of(f"{BIRDS} phi({meant})").names


def test_a_variable_named_t_is_not_the_trend():
    assert "phi:T" in model_of("cjs ch, phi(T)", birds().assign(T=np.arange(32.0))).names


def test_a_real_parameter_has_the_prior_of_its_beta_on_its_own_scale():
    model = model_of(BIRDS)
    chains = fitted(f"{BIRDS} mcmcsize(2000)")[0].state.estimates.chains
    with numerical_work():
        prior, posterior, _ = triplot(model, chains, "p").layers
    exact = stats.norm.pdf(special.logit(x := prior.x[1:-1]), 0, 1.75) / (x * (1 - x))
    assert prior.y[1:-1] / prior.y[1] == pytest.approx(exact / exact[0], rel=1e-4)
    assert posterior.x[np.nanargmax(posterior.y)] == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("content", "command", "message"),
    [
        ("110 1;", "cjs, phi(TIME)", "c.time, the trend"),
        ("110 1;", "cjs, timevar(Time: 1 2)", "Time is taken"),
        ("110 1;", "cjs, timevar(a: 1 2) phi(a) p(i.a) standardize", "cannot scale a"),
        ("110 1;", "popan,", "popan is not a data type"),
        ("110 1;", "cjs, s(time)", r"no s\(\)"),
        ("110 1;", "cjs, intervals(1)", "1 length, but the histories have 2 intervals"),
        ("110 1;", "cjs, timevar(a: 1)", r"timevar\(a\) has 1 value"),
        ("110 1;", "cjs, timevar(time: 1 2)", "time is taken"),
        ("110 1;", "cjs, phi(group)", "there is only one"),
        ("110 1;", "cjs, phi(tme)", "Did you mean time"),
        ("110 1;", "cjs, phi(g*t)", "group#time"),
        ("110 1 .5;", "cjs, phi(time#x1)", "Write c.x1"),
        ("110 1;", "cjs, over(x)", r"over\(\) is not supported"),
        ("110 1;", "cjs, tuning(5)", r"needs method\(rwmh\)"),
        ("110 1;", "cjs, hyper(phi)", "two betas or more"),
        ("110 1;", "cjs, prior({phi}, flat)", "real parameter"),
        ("110 1;", "cjs, phi(time) hyper(phi) prior({phi:}, flat)", r"both hyper\(\) and prior"),
        ("110 1;", "cjs, phi(time) hyper(phi) hyper(b: {phi:})", "two hyperdistributions"),
        ("110 1;", "cjs, phi(time) hyper(phi) correlate(phi p)", "They are phi"),
        ("110 1;", "cjs, phi(time) hyper(phi) corrmatrix(2*I(2))", "1 on its diagonal"),
        ("110 1;", "cjs, phi(time) hyper(phi) prior({sigma_ph}, flat)", "Did you mean {sigma_phi}"),
        ("110 1 1;", "cjs, groups(2) phi(group) hyper(phi, ar1)", "ar1 needs time"),
    ],
)
def test_a_bad_model_is_refused(content, command, message):
    Path("a.inp").write_text(content)
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.Session().run("bayesmark " + command.replace(",", " using a.inp,", 1))


def test_a_fit_has_marks_summaries_and_the_shared_postestimation(capsys):
    session, result, table = fitted(f"{BIRDS} p(group) mcmcsize(3000) nchains(2) saving(fit)")
    chains = session.state.estimates.chains
    draws = dict(zip(chains.names, chains.draws.reshape(6000, -1).T, strict=True))
    assert draws["p[female]"] == pytest.approx(special.expit(draws["p:2.group"]))
    levels = [2.5, 5, 10, 20, 50, 80, 90, 95, 97.5]
    found = table.loc["phi", [f"p{x:g}" for x in levels]].tolist()
    assert found == pytest.approx(np.percentile(draws["phi"], levels))
    assert table["mean"]["p[male]"] < table["mode"]["p[male]"] < table["p80"]["p[male]"]
    gap = session.run("bayestest interval ({p[male]} > {p[female]})").raw_tables["summary"]
    assert gap.values[0, 0] == np.mean(draws["p[male]"] > draws["p[female]"])
    assert session.run("bayesstats summary {p}").macros["names"] == "p[male] p[female]"
    assert session.run("bayesmark").text == result.text
    assert session.run("bayesstats grubin").scalars["Rc_max"] < 1.01
    for line in ("bayesgraph prior _all, saving(p.svg)", "bayesgraph trace {phi}, saving(t.svg)"):
        assert session.run(line).pages
    with pytest.raises(bridge.BridgeError, match="not supported after bayesmark"):
        session.run("bayespredict m, mean")

    waic, points = session.run("bayesstats waic").scalars, chains.draws.reshape(6000, -1)
    elpd, (phi, *p) = 0, points[:, 3:].T
    for (word, *counts), sex in itertools.product(birds().itertuples(index=False), (0, 1)):
        logs = by_enumeration(word, False, [phi] * 6, [p[sex]] * 6) + np.zeros(6000)
        elpd += counts[sex] * (np.log(np.exp(logs).mean()) - logs.var(ddof=1))
    assert (waic["N"], waic["elpd_waic"]) == (294, pytest.approx(elpd))

    lines = ["chains use fit.dta", "bayesmark", "bayesstats waic"]
    assert main(["run", "--json", *lines]) == 0
    *_, again, rebuilt = map(json.loads, capsys.readouterr().out.splitlines())
    assert again["command"] == "bayesmark" and rebuilt["scalars"] == pytest.approx(waic)
    assert again["tables"]["summary"]["phi"]["mode"] == pytest.approx(table["mode"]["phi"])

    session.run("estimates store all")
    session.run(f'bayesmark cjs using "{DIPPER}" in 1/30, groups(2) mcmcsize(500)')
    with pytest.raises(bridge.BridgeError, match="cannot be compared"):
        session.run("bayesstats ic all .")


@pytest.mark.parametrize("model", ["phi(time) hyper(phi)", "method(rwmh) tuning(500)"])
def test_a_saved_fit_is_continued_as_one_longer_run(model):
    command, later = f"bayesmark {BIRDS} {model} rseed(1)", bridge.Session()
    (whole := bridge.Session()).run(f"{command} mcmcsize(3000) checkpoint(point)")
    bridge.Session().run(f"{command} mcmcsize(2000) saving(first)")
    later.run("chains use first.dta")
    later.run("bayesmark, extend(1000)")
    assert np.array_equal(later.state.draws().draws, whole.state.draws().draws)


def test_the_example_prefers_the_flood():
    Path("fixtures").symlink_to(ROOT / "fixtures")
    results = bridge.do(ROOT / "examples" / "dipper.do")
    (test,) = (own.tables["test"] for own in results if "test" in own.tables)
    exact = special.softmax([-338.81, -343.75, -337.53])
    assert test.posterior.tolist() == pytest.approx(exact, abs=0.005)


def test_in_stata_the_help_runs_and_the_sample_is_marked(new_stata):
    page = (ROOT / "stata_ado" / "bridge_bayesmark.sthlp").read_text()
    words = set(re.findall(r"\w+", re.sub(r"(opt \w+|cmdab:\w+):", r"\1", page)))
    assert {option.lower() for option in options.OPTIONS} <= words
    Path("dipper.inp").symlink_to(DIPPER)
    lines = "\n".join(re.findall(r"\{phang2\}\{cmd:\. (.*)\}\{p_end\}", page))
    stata = new_stata()
    shown = stata.type(lines.replace(escaped("{"), "{").replace(escaped("}"), "}"))
    assert "sigma_phi" in shown and "loss" in shown and "log(BF)" in shown
    assert not stata.sample.any()
    assert "[90% cred. interval]" in stata.type("bridge bayesmark, clevel(90)")
    place = stata.e["b"].columns.index("phi_1")
    assert stata.e["b"].values[0, place] == pytest.approx(0.571, abs=0.005)
    assert stata.e["percentiles"].values[4, place] == stata.e["median"].values[0, place]

    stata.type("bridge bayesmark, extend(500)")
    assert stata.e["mcmcsize"] == 10500

    data = birds().assign(x=[np.nan, *range(31)])
    data.to_stata("birds.dta", write_index=False)
    stata.type('use "birds.dta", clear')
    stata.type("bridge bayesmark cjs ch if _n < 31, frequencies(male female) p(x) mcmcsize(500)")
    assert np.flatnonzero(stata.sample).tolist() == list(range(1, 30))
    assert stata.e["N"] == data[["male", "female"]][1:30].to_numpy().sum()
    assert "elpd_loo" in stata.type("bridge bayesstats loo")
