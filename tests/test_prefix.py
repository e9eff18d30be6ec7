"""The bayes prefix: its default priors, its tables, and the lines that users write."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from helpers import EXPECTS_A_CAUTION, fit
from regressions import made
from scipy import special, stats

import bridge


def assert_near(result, means, sds=None, slack=0.0):
    table = result.tables["summary"].iloc[: len(means)]
    assert result.scalars["converged"]
    assert (np.abs(table["mean"] - means) <= 4.5 * table.mcse + slack).all(), table
    if sds is not None:
        np.testing.assert_allclose(table.sd, sds, 0.06)


def test_published_run_7(stata_data):
    result = bridge.Session(stata_data / "gss_sample.dta").run(
        "bayes, rseed(1): logit liberal i.race i.class"
    )
    assert_near(
        result,
        [0.518, 0.338, -0.222, -0.217, 0.139, -0.856],
        [0.086, 0.130, 0.131, 0.131, 0.211, 0.125],
        1e-3,
    )
    assert result.scalars["lml"] == pytest.approx(-3193.17, abs=0.03)
    assert "{liberal:2.race 3.race 2.class 3.class 4.class _cons} ~ normal(0,10000)" in " ".join(
        result.text.split()
    )


POSTERIORDB = {
    "kidiq": (
        "kid_score mom_hs mom_iq c.mom_hs#c.mom_iq", "prior({kid_score:}, flat) prior({s}, halfcauchy(0,2.5))",
        [51.033, 0.96741, -0.48159, -11.359, 17.981], [15.25, 0.1476, 0.1613, 13.69, 0.614],
    ),
    "mesquite": (
        "weight diam1 diam2 canopy_height total_height density group", "prior({weight:}, flat) prior({s}, flat truncate(0,.))",
        [0.39857, 1.1492, 0.37721, 0.39004, 0.10925, -0.58467, 5.3504, 0.34068],
        [0.2932, 0.2179, 0.293, 0.3284, 0.1268, 0.1342, 0.1778, 0.04009],
    ),
    "kilpisjarvi_mod": (
        "y x", "prior({y:_cons}, normal(pmualpha, sd=psalpha)) prior({y:x}, normal(pmubeta, sd=psbeta)) prior({s}, flat truncate(0,.))",
        [0.017584, -60.712, 1.1317], [0.007524, 29.96, 0.1078],
    ),
    "arK": (
        "y L(1/5).y", "prior({y:}, normal(0,100)) prior({s}, halfcauchy(2.5))",
        [0.69216, 0.43904, 0.10582, -0.035435, -0.30151, -0.00071865, 0.15057],
        [0.07055, 0.08731, 0.09308, 0.08604, 0.06988, 0.01071, 0.007775],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", POSTERIORDB)
def test_reference_posterior(name, stata_data):
    model, priors, means, sds = POSTERIORDB[name]
    given = json.loads((stata_data.parent / "posteriordb" / f"{name}.json").read_text())
    data = pd.DataFrame({k: v for k, v in given.items() if isinstance(v, list)}, dtype=float)
    data = data.apply(lambda x: np.log(x) if name == "mesquite" and x.name != "group" else x)
    for word in ("pmualpha", "psalpha", "pmubeta", "psbeta"):
        priors = priors.replace(word, str(given.get(word)))
    result, _ = fit(
        data.assign(t=data.index),
        f"{model}, likelihood(normal(sd={{s}})) {priors} rseed(1)",
        "tsset t",
    )
    assert_near(result, means, sds, np.array(sds) / 25)


def test_stackloss_with_t_errors():
    from statsmodels.datasets import stackloss

    priors = "prior({STACKLOSS:}, normal(0,sd=100)) prior({s}, halfcauchy(0,5)) prior({nu}, gamma(2,rate=.1) truncate(2,.))"
    result, _ = fit(
        stackloss.load().data,
        f"STACKLOSS AIR WATER ACID, likelihood(t({{s}}^2,{{nu}})) {priors} rseed(1)",
    )
    sds = np.array([0.152, 0.422, 0.155, 11.8, 0.68, 13.8])
    assert_near(result, [0.765, 1.124, -0.147, -39.7, 3.10, 19.1], sds, sds / 100)


@EXPECTS_A_CAUTION
def test_weak_prior_under_separation_has_the_exact_quartiles():
    data = pd.DataFrame({"x": np.arange(1, 11), "y": np.arange(1, 11) > 5})
    logit, probit = (
        bridge.bayes(f"{name} y x", data=data, weakprior=True, rseed=1)
        for name in ("logit", "probit")
    )
    assert "cauchy(0,0.412861)" in repr(logit) and "cauchy(0,10) at the means" in repr(logit)
    assert "cauchy(0,0.660578)" in repr(probit) and "cauchy(0,16) at the means" in repr(probit)
    cautions = " ".join(logit.notes)
    assert logit.converged and "may not exist" in cautions
    assert "levels off in {y:x}" in cautions and "modes" not in cautions
    shares = (logit.draws[0, :, :1] < [2.8, 8.0, 25]).mean(axis=0)
    np.testing.assert_allclose(shares, [0.25, 0.5, 0.75], atol=0.03)


@EXPECTS_A_CAUTION
def test_weak_prior_keeps_more_predictors_than_rows():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(15, 20))).add_prefix("x")
    own = bridge.bayes(
        "logit y x*", data=data.assign(y=data.x19 > 0), weakprior=True, rseed=1, mcmcsize=4000
    )
    medians = own.summary()["median"]
    assert len(medians) == 21 and own.converged and medians.abs()[:20].idxmax() == "y:x19"


def least_squares(data, y, *xs):
    x = np.column_stack([*(data[name] for name in xs), np.ones(len(data))])
    estimates = np.linalg.lstsq(x / np.abs(x).max(axis=0), data[y])[0] / np.abs(x).max(axis=0)
    return [*estimates, ((data[y] - x @ estimates) ** 2).sum() / (len(x) - x.shape[1] - 2)]


def test_a_default_that_would_dominate_is_rescaled_and_no_other(stata_data):
    session, cars = bridge.Session(stata_data / "auto.dta"), pd.read_stata(stata_data / "auto.dta")
    session.run("set seed 1")
    result = session.run("bayes: regress price mpg")
    assert_near(result, least_squares(cars, "price", "mpg"), slack=[0.1, 1, 5000])
    assert (
        "{price:mpg} ~ normal(0,1e+22) (rescaled)" in result.text
        and "would dominate" in result.text
    )
    assert "{price:weight} ~ normal(0,10000) " in session.run("bayes: regress price weight").text
    assert "rescaled" not in session.run("bayes: regress mpg weight length i.foreign").text
    for own in ("normalprior(100)", "prior({price:}, normal(0,10000))"):
        result = session.run(f"bayes, {own}: regress price mpg")
        assert result.tables["summary"]["mean"]["price:mpg"] == pytest.approx(241, abs=2)
        assert "rescaled" not in result.text


@pytest.mark.parametrize(
    ("scale", "shift", "noise"),
    [(1e-6, 0, 1), (1e7, 0, 1), (1, 1e6, 1), (1, 0, 1e-2), (1e-3, 5e4, 1)],
)
def test_defaults_leave_least_squares_alone_on_any_scale(frame, scale, shift, noise):
    data = frame.assign(
        y=shift + scale * (frame.x + noise * frame.y), year=2000 + frame.a, tiny=frame.x / 1e5
    )
    data["square"] = data.year**2
    own = bridge.bayes("regress y tiny year square", data=data, rseed=1)
    assert_near(
        own.result, least_squares(data, "y", "tiny", "year", "square"), slack=own.summary().sd / 20
    )
    assert "shapes the posterior" not in repr(own)


@pytest.mark.parametrize(
    "command", ["logit sick", "ologit a", "poisson visits", "tobit wait", "qreg y", "nbreg hits"]
)
@EXPECTS_A_CAUTION
def test_defaults_do_not_depend_on_a_regressors_origin_or_unit(frame, command):
    data = frame.assign(far=2020 + frame.x, tiny=frame.x / 1e4)
    plain, far, tiny = (
        bridge.bayes(f"{command} {x}", data=data, rseed=1).summary().iloc[0]
        for x in ("x", "far", "tiny")
    )
    assert [far["mean"], tiny["mean"] / 1e4] == pytest.approx(
        [plain["mean"]] * 2, abs=0.1 * plain.sd
    )


def test_a_default_inverse_wishart_is_rescaled(frame):
    data = frame.assign(y=frame.y / 1e4)
    usual, own = (
        bridge.bayes("mvreg y z = x", data=data, rseed=1, iwishartprior=x) for x in (None, 3)
    )
    assert "(rescaled)" in repr(own) and "jeffreys(2)" in repr(usual)
    assert own.summary()["mean"]["Sigma_1_1"] == pytest.approx(
        usual.summary()["mean"]["Sigma_1_1"], rel=0.04
    )


@EXPECTS_A_CAUTION
def test_a_default_that_matters_is_pointed_out_and_a_rescaled_one_gives_no_bayes_factor(frame):
    assert "default prior shapes the posterior of {sick:x}" in " ".join(
        bridge.bayes("logit sick x", data=frame.assign(sick=frame.x > 0), rseed=1).notes
    )
    data = frame.assign(y=frame.y * 1e4)
    fits = {
        "small": bridge.bayes("regress y", data=data),
        "large": bridge.bayes("regress y x", data=data),
    }
    result = bridge.compare(fits)
    assert np.isnan(result.tables["ic"].lbf["large"]) and "is scaled to the data" in " ".join(
        result.notes
    )


@EXPECTS_A_CAUTION
def test_a_base_level_that_separates_is_pointed_out(frame):
    data = frame.assign(visits=frame.visits * (frame.a > 1))
    notes = " ".join(bridge.bayes("poisson visits i.a", data=data, rseed=1).notes)
    assert "posterior of {visits:2.a}, {visits:3.a} and {visits:_cons}" in notes


@pytest.mark.parametrize("command", ["truncreg y x, ll(0)", "churdle linear y x, select(x) ll(0)"])
def test_a_truncated_outcome_may_have_any_unit(command):
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    y = np.maximum(1.2 + 0.7 * x + rng.normal(size=300), 0)
    plain, *others = (
        bridge.bayes(command, data=pd.DataFrame({"y": y * unit, "x": x}), rseed=1).summary() / unit
        for unit in (1, 100, 1e6)
    )
    for own in others:
        np.testing.assert_allclose(own["mean"][:2], plain["mean"][:2], atol=0.15 * plain.sd.iloc[0])


@pytest.mark.parametrize("regressors", [19, 30])
def test_the_weak_prior_fits_a_saturated_regression(regressors):
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(20, regressors))).add_prefix("x")
    data["y"] = 2 * data.x0 + rng.normal(size=20)
    fit = bridge.bayes("regress y x*", data=data, weakprior=True, rseed=1, mcmcsize=3000)
    assert fit.converged and fit.summary()["median"][:regressors].abs().idxmax() == "y:x0"


@pytest.mark.parametrize("family", ["weibull", "gompertz", "lognormal", "loglogistic"])
def test_late_entry_gives_no_false_mode_far_away(family):
    rng = np.random.default_rng(3)
    x, entry = rng.normal(size=500), rng.uniform(0, 1, 500)
    t = (rng.exponential(size=500) / np.exp(0.5 * x)) ** (1 / 1.5)
    session = bridge.Session(pd.DataFrame({"x": x, "t": t, "t0": entry, "w": 2})[t > entry])
    session.run("stset t [fw=w], enter(t0)")
    result = session.run(f"bayes, rseed(1): streg x, distribution({family}) nohr")
    assert result.scalars["converged"] and result.scalars["N"] == 2 * (t > entry).sum()
    assert 0.25 < abs(result.tables["summary"]["mean"].iloc[0]) < 0.7


def test_minnesota_prior_has_its_closed_form():
    data = made(60)
    session = bridge.Session(data)
    session.run("tsset time")
    own = bridge.bayes("var gdp prices", data=session, minnconjprior={"selftight": 0.3}, rseed=1)
    y = data[["gdp", "prices"]].to_numpy()
    x, y = np.column_stack([y[1:-1, 0], y[:-2, 0], y[1:-1, 1], y[:-2, 1], np.ones(58)]), y[2:]
    left = [np.linalg.lstsq(x[:, [2 * j, 2 * j + 1, 4]], y[:, j])[1][0] / 58 for j in range(2)]
    spread = np.diag(
        0.09 * np.array([1 / left[0], 0.25 / left[0], 1 / left[1], 0.25 / left[1], 1e4])
    )
    centre = np.array([[1, 0, 0, 0, 0], [0, 0, 1, 0, 0]]).T
    rows, gap = np.eye(58) + x @ spread @ x.T, y - x @ centre
    scale = np.diag(left) + gap.T @ np.linalg.solve(rows, gap)
    means = centre + spread @ x.T @ np.linalg.solve(rows, gap)
    assert own.names[:2] == ["gdp:L.gdp", "gdp:L2.gdp"] and own.macros["method"] == "conjugate"
    assert_near(own.result, [*means.T.ravel(), *scale[[0, 1, 1], [0, 0, 1]] / (62 - 3)])
    exact = (
        special.multigammaln(31, 2)
        - special.multigammaln(2, 2)
        - 58 * np.log(np.pi)
        - np.linalg.slogdet(rows)[1]
    )
    assert own.scalars["lml"] == pytest.approx(
        exact + 2 * np.log(left).sum() - 31 * np.linalg.slogdet(scale)[1], abs=1e-6
    )
    for other in ("minniwishprior", "minnjeffprior(crosstight(.2))", "minnfixedcovprior"):
        result = session.run(f"bayes, {other} rseed(1) mcmcsize(2000): var gdp prices")
        assert result.scalars["converged"] and 0.7 < result.tables["summary"]["mean"].iloc[0] < 1


@pytest.mark.parametrize(
    ("command", "heading", "plain"),
    [
        ("logit sick x, or", "Odds ratio", "logit sick x"),
        ("logistic sick x", "Odds ratio", "logistic sick x, coef"),
        ("zinb spread x, inflate(_cons) irr", "IRR", "zinb spread x, inflate(_cons)"),
        ("streg x, d(weibull)", "Haz. ratio", "streg x, d(weibull) nohr"),
        ("streg x, d(weibull) tratio", "Time ratio", "streg x, d(weibull) time"),
        ("mlogit mode x, rrr", "RRR", "mlogit mode x"),
    ],
)
def test_ratios_are_of_exponentiated_draws(command, heading, plain):
    session = bridge.Session(made(300).assign(spread=lambda d: d.many))
    session.run("stset t_weibull, failure(d_weibull)")
    result, draws = (
        session.run(f"bayes, rseed(1) mcmcsize(600): {command}"),
        session.state.estimates.chains.draws[0],
    )
    count = 4 if heading == "RRR" else 2
    assert f"{heading}   Std. dev." in result.text and result.command == "bayes"
    np.testing.assert_allclose(
        result.tables["summary"]["mean"],
        [*np.exp(draws[:, :count]).mean(0), *draws[:, count:].mean(0)],
    )
    assert "exp(b)   Std. dev." in session.run("bayes, eform").text
    np.testing.assert_allclose(
        session.run(f"bayes, rseed(1) mcmcsize(600): {plain}").tables["summary"]["mean"],
        draws.mean(0),
    )


USERS = [
    "bayes: reg yield rain",
    "bayes, rseed(71) nchains(4) saving(fitA, replace): regress yield rain i.soil",
    "bayes, normalprior(8) igammaprior(2 3) thinning(5): regress yield c.rain##i.soil",
    "bayes, prior({sick:}, normal(0,4)) initall({sick:} 0) nomleinitial hpd eform: logit sick dose",
    "bayes: probit sick c.dose if wave == 0",
    "bayes, saving(pz,replace): poisson visits b3.band lag* ibn.qtr, exposure(days) noconstant",
    "bayes, nchains(3) rseed(8): nbreg visits ib2.band",
    "bayes, saving(late_fit)",
    "bayesmh yield, likelihood(normal(36)) prior({yield:}, chi2(6)) initial({yield:_cons} `from')",
    "bayesmh yield rain if ok == 1, likelihood(normal({v})) prior ({yield: rain _cons}, flat) prior({v}, jeffreys)",
    "qui bayesmh yield rain, likelihood (normal ({v})) prior({ yield: }, normal (0, 1e3)) prior({v},igamma(.5,.5)) block({v}, gibbs)",
    "bayesmh yield i.soil, likelihood(normal({v})) prior({yield:}, normal(0,{v})) prior({v}, jeffreys)",
    "bayesmh yield rain, likelihood(normal({s}^2)) prior({yield:}, flat) prior({s}, logdensity(-ln({s}))) dots(0)",
    'bayesmh sick dose, likelihood(probit) prior({sick:}, uniform(-9, 9)) nchains(8) dots(500, every(5000)) saving("my runs/p1.dta", replace)',
    "bayesmh sick dose, likelihood(logit) prior({sick:}, flat) nchains(2) init1({sick:} -1) init2({sick:} 1) initsummary",
    "bayesmh hits dose, likelihood(binomial(tries)) prior({hits:}, normal(0,9))",
    "bayesmh rate = ({top}*conc/({half}+conc)), likelihood(normal({v})) prior({top half}, gamma(2,5)) prior({v}, igamma(1,1))",
    "bayesmh, saving(run_2.05, replace)",
    "quietly bayes: regress yield",
    "estimates store narrow",
    "bayes, nchains(2) gibbs: regress yield rain i.soil",
    "estimates store wide",
    "bayesstats summary (ratio: {yield:rain}/{yield:_cons}) ({sigma2}^.5), hpd clevel(90)",
    "bayesstats ess _all",
    "bayesstats grubin",
    "bayesstats ic wide narrow, bayesfactor basemodel(narrow)",
    "bayestest interval ({ yield : rain }, upper(0))",
    "bayestest interval {rain}, lower(2) upper(.)",
    "bayestest model wide narrow, prior(.7 .3)",
    "bayesgraph diagnostics _all, acopts(lags(80))",
    "bayesgraph trace {yield:2.soil} {sigma2}, byparm",
    "bayesgraph kdensity _all, show(both) combine",
    "bayespredict fitted if _n > 60, mean outcome(yield) rseed(4)",
    "bayespredict {_ysim1}, saving(reps, replace)",
    "bayesstats ppvalues (hi:@max({_ysim1})) using reps",
]


def test_the_single_level_lines_that_users_write(tmp_path):
    d = made(80)
    columns = {
        "yield": 6 + d.y,
        "rain": d.x,
        "soil": d.f,
        "sick": d.sick,
        "dose": d.x,
        "wave": d.time % 2,
    }
    columns |= {
        "visits": d.spread,
        "band": d.f,
        "lag1": d.z,
        "lag2": d.w,
        "qtr": d.time % 4,
        "days": d.days,
    }
    columns |= {
        "ok": 1 * (d.z < 1),
        "hits": d.hits,
        "tries": d.tries,
        "conc": d.days,
        "rate": 9 * d.days / (1 + d.days) + d.w / 3,
    }
    pd.DataFrame(columns).to_stata("made.dta", write_index=False)
    (tmp_path / "my runs").mkdir()
    (tmp_path / "users.do").write_text(
        "\n".join(["use made", "set seed 1", "local from 5", *USERS, ""])
    )
    fits = [result for result in bridge.do("users.do") if result.is_fit]
    assert len(fits) == 20 and all(result.scalars["converged"] for result in fits)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bayes regress y x", r"Write bayes \[, options\]: command"),
        ("bayes: regres_ y x", "Did you mean regress"),
        ("bayes: regress y x || a:", "regress has no random effects"),
        ("bayes, igammaprior(2 3): logit sick x", "igammaprior has no use"),
        ("bayes: tpoisson visits x", "strictly between ll"),
        ("bayes: tnbreg visits x", "The commands are"),
        ("bayes: regress y x, vce(robust)", "Option vce of regress is not supported"),
        ("bayes: regress y x, or", "Option or is not allowed"),
        ("bayes, irr: logit sick x", "Option irr is not allowed"),
        ("bayes, gibbs: logit sick x", "Option gibbs is for regress"),
        ("bayes, prior({sigma}, jeffreys): regress y x", r"Did you mean \{sigma2\}"),
        ("bayes, weakprior normalprior(3): logit sick x", "cannot be combined"),
        ("bayes, minnconjprior: regress y x", "is for var"),
        ("bayes: zip visits x", r"needs the option inflate\(\)"),
        ("bayes: streg x, d(weibull)", "run stset first"),
        ("bayes: var y z", "run tsset first"),
        ("bayes: mlogit a x, base(7)", "not among the outcomes: 1, 2 and 3"),
        ("bayes: betareg sick x", "strictly between 0 and 1"),
        ("bayes: intreg z y x", "lower end of the interval is above the upper"),
        ("bayes: glm visits x, family(poisson) scale(2)", "takes no scale"),
        ("bayes: regress y x [pweight=w]", "only frequency weights"),
    ],
)
def test_faults_are_named(frame, line, message):
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.Session(frame).run(line)


def test_another_package_adds_a_distribution_a_likelihood_and_a_command(tmp_path):
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    plugin = re.search(r"^from bridge import extend$[^`]*", page, re.M)[0]
    (tmp_path / "extremes.py").write_text(plugin)
    (about := tmp_path / "extremes-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: extremes\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[mcmcbridge.plugins]\nextremes = extremes:register\n")
    y = np.random.default_rng(1).gumbel(3, 2, 2000)
    pd.DataFrame({"y": y}).to_stata("data.dta")
    lines = [
        "bayesmh y, likelihood(llf(0)) prior({a}, gumbel(1, 2)) rseed(1)",
        "bayes, rseed(1) mcmcsize(1000): gumbelreg y",
        "bayesstats ppvalues @max",
    ]
    command = [sys.executable, "-m", "bridge", "run", "--data", "data.dta", "--json", *lines]
    done = subprocess.run(
        command,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    prior, regression, check = (
        json.loads(line)["tables"]["summary"] for line in done.stdout.splitlines()
    )
    assert prior["a"]["mean"] == pytest.approx(1 + 2 * np.euler_gamma, abs=4 * prior["a"]["mcse"])
    assert [own["mean"] for own in regression.values()] == pytest.approx(
        stats.gumbel_r.fit(y), abs=0.015
    )
    assert 0.001 < check["max"]["p"] < 0.999
