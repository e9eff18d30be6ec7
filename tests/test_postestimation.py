"""bayesstats and bayestest. r_pkg/tests compares their figures with posterior, coda and loo."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bridge
from bridge.chains import classical
from bridge.chains.chains import Chains
from bridge.post.density import mode
from bridge.post.loo import stacking_weights

LINEAR = "likelihood(normal({var})) prior({y:}, normal(0,100)) prior({var}, igamma(1,1)) rseed(1)"


@pytest.fixture
def session(frame):
    session = bridge.Session(frame)
    session.run(f"bayesmh y x i.a c.x#c.z, {LINEAR} nchains(2) mcmcsize(2000)")
    return session


def table_of(session, command):
    return next(iter(session.run(command).tables.values()))


def draws_of(session):
    chains = session.state.estimates.chains
    return dict(zip(chains.names, chains.draws.transpose(2, 0, 1), strict=True))


def loaded(draws):
    zeros, names = np.zeros(draws.shape[:2]), list("abc")[: draws.shape[2]]
    return bridge.Chains(Chains(names, draws, zeros, zeros, names))


def test_the_beta_binomial_analysis():
    results = {}
    for result in bridge.do(ROOT / "examples" / "betabinomial.do"):
        results.setdefault(result.command, []).append(next(iter(result.tables.values())))
    exact = stats.beta(2, 40)
    (test,), (summary,) = results["bayestest interval"], results["bayesstats summary"]
    assert abs(test["mean"].item() - exact.cdf(0.1)) < 4 * test["mcse"].item()
    starts = np.linspace(0, 0.05, 5001)
    start = starts[(exact.ppf(starts + 0.95) - exact.ppf(starts)).argmin()]
    ends = summary[["lower", "upper"]].to_numpy()[0]
    np.testing.assert_allclose(ends, exact.ppf([start, start + 0.95]), atol=0.004)
    ours, statas = (table.loc["beta", "lbf"] for table in results["bayesstats ic"])
    assert ours == pytest.approx(0.485, abs=0.02) and statas == pytest.approx(2.3, abs=0.1)
    ours, statas = (table["posterior"] for table in results["bayestest model"])
    np.testing.assert_allclose(ours, [0.381, 0.619], atol=0.005)
    np.testing.assert_allclose(statas, [0.09, 0.91], atol=0.01)


def test_the_federalist_analysis():
    results = bridge.do(ROOT / "examples" / "federalist.do")
    checks = [r.tables["summary"].p for r in results if r.command == "bayesstats ppvalues"]
    np.testing.assert_allclose(checks, [[0, 0.07, 0.006], [0.50, 0.77, 0.43]], atol=0.03)
    results = [result for result in results if result.command != "bayesstats ppvalues"]
    poisson, first, negbin, second, _, loo, waic = (next(iter(r.tables.values())) for r in results)
    for table, exact in ((poisson, [0.2098, -0.3217]), (negbin, [0.2097, -0.3204, 1.620])):
        assert (abs(table["mean"] - exact) < 4 * table["mcse"]).all()
    for table, exact in ((first, 0.978), (second, 0.951)):
        assert abs(table["mean"].item() - exact) < 4 * table["mcse"].item()
    figures = loo[["elpd_loo", "se_elpd_loo", "p_loo", "elpd_diff", "se_diff"]]
    expected = [[-618.9, 23.7, 2.9, -18.6, 6.9], [-600.2, 20.4, 3.0, 0, 0]]
    np.testing.assert_allclose(figures, expected, atol=0.2)
    np.testing.assert_allclose(waic["waic"], [1237.8, 1200.5], atol=0.4)
    assert results[5].scalars["pareto_k_max"] < 0.5


@pytest.mark.parametrize(
    ("specs", "rows"),
    [
        ("{y:i.a}", ["y:2.a", "y:3.a"]),
        ("{var} {y:x _cons}", ["var", "y:x", "y:_cons"]),
        ("{y:z#c.x} {y:i(2 3).a} {y:ib1.a}", ["y:c.x#c.z", "y:2.a", "y:3.a"]),
        ("{y:c.x##c.z} {v*}", ["y:x", "y:c.x#c.z", "var"]),
        ("{x} var _ll", ["y:x", "var", "_loglikelihood"]),
        ("{y:c.x#c.z} {y:i3.a}", ["y:c.x#c.z", "y:3.a"]),
        ("({var}) (s: sqrt({var}))({x}*2)", ["expr1", "s", "expr2"]),
    ],
)
def test_specs_choose_the_rows(session, specs, rows):
    assert list(table_of(session, f"bayesstats summ {specs}").index) == rows


def test_expressions_skipping_and_chains_are_taken_draw_by_draw(session):
    x = draws_of(session)
    wanted = (np.exp(x["y:2.a"] - x["y:3.a"]) / np.sqrt(x["var"]))[1, ::3]
    command = "bayesstats summary (r: exp({y:2.a} - {y:3.a} + {y:1.a}) / sqrt({var})), skip(2)"
    row = table_of(session, f"{command} chains(2) percentiles(10 99.5)").loc["r"]
    expected = [wanted.mean(), wanted.std(ddof=1), *np.percentile(wanted, [10, 99.5])]
    np.testing.assert_allclose(row[["mean", "sd", "p10", "p99.5"]], expected, 1e-12)
    assert session.run(f"{command} sepchains").tables["summary_chain2"].at["r", "sd"] == row["sd"]


def test_every_form_of_interval(session):
    x = draws_of(session)
    a, v = x["y:x"], x["var"]
    forms = {
        "{y:x}, lower(.3) upper(.6)": [(a > 0.3) & (a < 0.6)],
        "(var: {y:x}, upper(.5)) (y:x, upper(.5))": [a < 0.5] * 2,
        "y:x, l(.) u(.5)": [a < 0.5],
        "(gap: {var} - {y:x}), lower(.5)": [v - a > 0.5],
        "({y:x}, lower(.5)) (p2: ({var}*2), upper(2))": [a > 0.5, v < 1],
        "(both: ({y:x}, lower(.5)) ({var}, upper(1)), joint) ({var} > 1)": [
            (a > 0.5) & (v < 1),
            v > 1,
        ],
        "round({var}*10)==10": [np.round(v * 10) == 10],
        "(round({var})), lower(1)": [np.round(v) > 1],
        "(round({var})), lower(1, inclusive)": [np.round(v) >= 1],
    }
    for text, events in forms.items():
        found = table_of(session, f"bayestest interval {text}")["mean"]
        assert list(found) == [event.mean() for event in events], text
    assert table_of(session, "bayestest int {var}, lower(0)").values.tolist() == [[1, 0, 0]]


def test_the_test_chains_of_coda():
    chains = np.zeros((2, 1001))
    for chain, state in zip(chains, (1, 2), strict=True):
        for t in range(1, 1001):
            state = 16807 * state % (2**31 - 1)
            chain[t] = 0.9 * chain[t - 1] + state / (2**31 - 1) - 0.5
    draws = loaded(chains[:, 1:, None])
    assert draws.grubin().Rc.item() == pytest.approx(1.0036139, abs=1e-7)
    np.testing.assert_allclose(draws.geweke(), [[0.7655234, -0.2934646]], atol=1e-7)


def test_the_mode_is_found_inside_at_a_bound_and_among_counts():
    rng = np.random.default_rng(1)
    assert mode(rng.gamma(5, size=40_000)) == pytest.approx(4, abs=0.3)
    assert mode(rng.exponential(size=40_000)) < 0.05
    assert abs(mode(rng.standard_cauchy(40_000))) < 0.15
    assert mode(rng.poisson(3.5, 40_000).astype(float)) == 3


@pytest.mark.parametrize("command", ["summary, mode hpd", "ess", "grubin", "geweke"])
def test_draws_that_cannot_be_diagnosed_get_a_table_and_a_note(command):
    draws = np.random.default_rng(1).normal(size=(2, 200, 3))
    draws[:, :, 1], draws[1, :, 2] = 0.1, 5
    stuck, single = (loaded(x).run(f"bayesstats {command}") for x in (draws, draws[:, :1]))
    verdict, constant, motionless = stuck.notes[:3]
    assert "not converged" in verdict and "{c}" in verdict and "{b}" not in verdict
    assert "never change: {b}" in constant and "Chain 2 never moves in {c}" in motionless
    assert "not converged" in single.notes[0] and "need 6 draws" in single.notes[1]
    for result, missing in ((stuck, [False, True]), (single, [True, True])):
        table = next(iter(result.tables.values()))
        assert list(table["rhat" if "rhat" in table else table.columns[0]].isna())[:2] == missing


def test_saved_draws_serve_with_no_fit(session):
    session.run("bayesmh, saving(kept)")
    for command in ("bayesstats ess {y:}{}", "bayestest interval {var}{}, upper(1)"):
        own = table_of(session, command.replace("{}", ""))
        assert own.equals(table_of(bridge.Session(), command.replace("{}", " using kept")))


def test_a_bayes_factor_needs_priors_that_integrate_or_cancel(frame):
    def fit(model, slopes):
        priors = {"{y:}": slopes, "{var}": "jeffreys"}
        return bridge.bayesmh(model, data=frame, likelihood="normal({var})", prior=priors, rseed=1)

    proper = {"a": fit("y x", "normal(0,4)"), "b": fit("y x z", "normal(0,4)")}
    odds = np.exp(proper["b"].scalars["lml"] - proper["a"].scalars["lml"])
    assert bridge.compare(proper, bayesfactor=True).tables["ic"].bf["b"] == pytest.approx(odds)
    assert bridge.compare(proper, basemodel="b").tables["ic"].lbf["a"] == pytest.approx(
        -np.log(odds)
    )
    test = bridge.compare(proper, "model", prior=[0.2]).tables["test"]
    assert test.posterior["b"] == pytest.approx(4 * odds / (1 + 4 * odds))
    harmonic = -np.log(np.mean(np.exp(-proper["a"].log_likelihood)))
    assert proper["a"].ic(marglmethod="hmean").tables["ic"].lml.item() == pytest.approx(harmonic)
    flat = {"a": fit("y x", "flat"), "b": fit("y x z", "flat")}
    for by, table, column in (("ic", "ic", "lbf"), ("model", "test", "posterior")):
        result = bridge.compare(flat, by)
        assert result.tables[table][column].isna().all() and "{y:z} in b, flat" in result.notes[-1]


def test_loo_equals_exact_refits_and_counts_frequencies(frame):
    data = frame.iloc[:30]
    options = {"likelihood": "normal(1)", "prior": {"{y:}": "flat"}, "rseed": 1, "mcmcsize": 40_000}
    design = np.column_stack([np.ones(30), data.x])
    hat = design @ np.linalg.pinv(design)
    left = 1 - np.diag(hat)
    exact = stats.norm.logpdf((data.y - hat @ data.y) / left, scale=left**-0.5)
    rows = bridge.bayesmh("y x", data=data, **options).loo(pointwise=True).tables["pointwise"]
    np.testing.assert_allclose(rows.elpd_loo, exact, atol=0.03)
    weighted = bridge.bayesmh("y x [fw=w]", data=data, **options).loo().scalars
    repeated = (
        bridge.bayesmh("y x", data=data.loc[data.index.repeat(data.w)], **options).loo().scalars
    )
    for name in ("N", "elpd_loo", "se_elpd_loo", "p_loo"):
        assert weighted[name] == pytest.approx(repeated[name], abs=0.1)


def test_loo_builds_a_saved_fit_again_only_from_its_own_data(session, frame):
    session.run("estimates save kept")
    later = bridge.Session(frame)
    later.run("estimates use kept")
    assert later.run("bayesstats loo").scalars == session.run("bayesstats loo").scalars
    for data in (None, frame.iloc[::-1], frame.assign(z=frame.z + 1)):
        (other := bridge.Session(data)).run("estimates use kept")
        with pytest.raises(bridge.BridgeError, match="data that active was fitted to"):
            other.run("bayesstats waic")


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 6))
def test_no_other_mixture_beats_the_stacking_weights(seed, models):
    rng = np.random.default_rng(seed)
    elpd = rng.normal(size=(50, models)) * rng.exponential(size=models)
    weights = stacking_weights(elpd, np.ones(50))
    slopes = (np.exp(elpd) / (np.exp(elpd) @ weights)[:, None]).mean(axis=0)
    assert weights.sum() == pytest.approx(1) and slopes.max() < 1 + 1e-6


def test_a_redundant_quantity_has_no_multivariate_factor():
    draws = np.random.default_rng(1).normal(size=(3, 100, 2))
    assert np.isnan(classical.multivariate_factor(np.dstack([draws, draws.sum(axis=2)])))


def test_a_do_file_reads_the_results(frame, capsys):
    frame.to_stata("d.dta")
    Path("a.do").write_text(
        f"""use d
        quietly bayesmh y x, {LINEAR}
        quietly bayesstats summary {{y:x}}
        matrix S = r(summary)
        display S[1, colnumb(S, "Mean")] == _b[x], colsof(S), r(mcmcsize), "`r(names)'"
        """
    )
    bridge.do("a.do")
    assert capsys.readouterr().out.split() == ["1", "6", "10000", "y:x"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("bayesstats sumary", "Did you mean summary"),
        ("bayesstats summary {y:xx}", r"\{y:xx\} is not among the parameters"),
        ("bayesstats summary {y:1.a}", "base level"),
        ("bayesstats summary {y:ib3.a}", "3 is not the base level"),
        ("bayesstats summary exp({x})", "needs parentheses"),
        ("bayesstats summary (2*x)", "in braces"),
        ("bayesstats summary (2*{y:})", "several parameters"),
        ("bayesstats summary (ln({y:2.a}))", "is missing at"),
        ("bayesstats summary (a: {x}) (a: {var})", "used twice"),
        ("bayesstats summary (var: {x})", "name of a parameter"),
        ("bayesstats summary, chains(3)", "no chain 3"),
        ("bayesstats summary, percentiles(101)", "from 0 to 100"),
        ("bayesstats ess, hpd", "hpd is not allowed"),
        ("bayesstats grubin, chains(1)", "two chains"),
        ("bayestest interval {x}", "needs lower"),
        ("bayestest interval {x}, lower(2) upper(1)", "above upper"),
        ("bayestest interval ({x}, lower(0)) ({var}, lower(1)), upper(2)", "each test"),
        ("bayesstats ic absent", "stored as absent"),
        ("bayestest model, prior(.5 .5)", "prior"),
        ("bayesstats ic first second", "different rows or outcomes"),
        ("bayesstats loo _all", "different rows or outcomes"),
    ],
)
def test_bad_requests_name_their_fault(session, command, message):
    session.run("estimates store first")
    if "different" in message:
        session.run(f"bayesmh y x if b, {LINEAR}")
        session.run("estimates store second")
    with pytest.raises(bridge.BridgeError, match=message):
        session.run(command)


def test_a_fit_that_has_not_converged_says_so_again():
    session = bridge.Session(pd.DataFrame({"y": [0, 0, 1, 1], "x": [1, 2, 3, 4]}))
    session.run("bayesmh y x, likelihood(logit) prior({y:}, flat) rseed(1)")
    for command in ("bayesstats summary", "bayestest interval {x}, lower(0)", "bayesstats ic"):
        assert "has not converged" in session.run(command).text


def test_lags_are_found_however_they_are_spelt(frame):
    session = bridge.Session(frame.assign(t=np.arange(150)))
    session.run("tsset t")
    session.run(f"bayesmh y L(1/2).y D.x, {LINEAR}")
    rows = table_of(session, "bayesstats ess {y:L(1/2).y} {y:d1.x} (s: {y:L1.y} + {y:l2.y})").index
    assert list(rows) == ["y:L.y", "y:L2.y", "y:D.x", "s"]


def test_only_fits_to_the_same_observations_are_compared(frame):
    frame = frame.sort_values("sick", ignore_index=True)

    def fit(model="sick x", data=frame, likelihood="logit", prior="normal(0,9)"):
        priors = {f"{{{model.split()[0]}:}}": prior}
        return bridge.bayesmh(
            model, data=data, likelihood=likelihood, prior=priors, rseed=1, mcmcsize=1000
        )

    usual, resorted = fit(), fit(data=frame.sort_values(["sick", "x"]))
    for first, second, by, message in [
        (fit("sick x if _n != 1"), fit("sick z if _n != 2"), "ic", "different rows"),
        (usual, fit("ill x", frame.assign(ill=frame.sick.to_numpy()[::-1])), "ic", "or outcomes"),
        (usual, fit(likelihood="logit, weights(w)"), "ic", "weight their"),
        (usual, fit(likelihood="normal(1)"), "waic", "a density"),
        (usual, resorted, "loo", "different orders"),
    ]:
        with pytest.raises(bridge.BridgeError, match=message):
            bridge.compare({"a": first, "b": second}, by)
    unclear = bridge.compare({"a": fit(data=frame[1:]), "b": fit(data=frame.drop(1))})
    assert "values of x differ" in unclear.notes[0]
    for pair in ([usual, resorted], [fit("sick x if b"), fit(data=frame[frame.b == 1])]):
        assert abs(bridge.compare(dict(zip("ab", pair, strict=True))).tables["ic"].lbf["b"]) < 0.05
    for other in ({"likelihood": "probit"}, {"data": frame.assign(x=100 * frame.x)}):
        result = bridge.compare({"a": fit(prior="flat"), "b": fit(prior="flat", **other)})
        assert np.isnan(result.tables["ic"].lbf["b"]) and "do not cancel" in result.notes[-1]


def test_loo_follows_an_evaluator_to_its_rows(frame):
    def by_row(xb, data):
        return -np.logaddexp(0, (1 - 2 * data.sick.to_numpy()) * xb)

    Path("mine.ado").write_text(
        """program mine
        args total xb
        tempvar own
        generate double `own' = ln(invlogit(cond($MH_y, `xb', -`xb'))) if $MH_touse
        summarize `own' if $MH_touse, meanonly
        scalar `total' = cond(r(N) < $MH_n, ., r(sum))
        end"""
    )
    usual = {"data": frame, "prior": {"{sick:}": "normal(0,9)"}, "rseed": 1}
    exact = bridge.bayesmh("sick x if b", likelihood="logit", **usual).loo(True).tables["pointwise"]

    def called(xb, data):
        return stats.bernoulli.logpmf(data.sick, 1 / (1 + np.exp(-xb)))

    for own in ("mine", by_row, called, lambda xb, data: by_row(xb, data).sum()):
        fit = bridge.bayesmh("sick x if b", llevaluator=own, **usual)
        rows = fit.loo(True).tables["pointwise"]
        assert list(rows.index) == list(exact.index)
        np.testing.assert_allclose(rows.elpd_loo, exact.elpd_loo, atol=0.03)
    penalised = bridge.bayesmh(
        "sick x", llevaluator=lambda xb, data: by_row(xb, data).sum() - xb[0] ** 2, **usual
    )
    with pytest.raises(bridge.BridgeError, match="a value for each row"):
        penalised.loo()


def test_models_are_compared_chain_by_chain(session):
    session.run("estimates store large")
    session.run(f"bayesmh y x, {LINEAR} nchains(2) mcmcsize(2000)")
    session.run("estimates store small")
    chains, command = session.state.estimates.chains, "bayesstats ic large small,"
    whole = table_of(session, f"{command} marglmethod(lmetropolis)")
    apart = session.run(f"{command} marglmethod(lmetropolis) sepchains").tables
    np.testing.assert_allclose((apart["ic_chain1"] + apart["ic_chain2"]) / 2, whole)
    second = table_of(session, f"{command} marglmethod(lmetropolis) chains(2)")
    pd.testing.assert_frame_equal(second, apart["ic_chain2"])
    volume = np.linalg.slogdet(2 * np.pi * np.cov(chains.draws[1].T))[1] / 2
    assert second.lml["small"] == pytest.approx(volume + chains.log_posterior[1].max())
    test = table_of(session, "bayestest model large small, marglmethod(lmetropolis) chains(2)")
    assert test.posterior["small"] == pytest.approx(1 / (1 + np.exp(-second.lbf["small"])))
