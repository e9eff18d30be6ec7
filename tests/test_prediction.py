"""bayespredict, bayesreps, bayesstats ppvalues and bayesmargins."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from regressions import LIKELIHOODS_OF_COMMANDS
from scipy import special, stats
from standin import Stata

import bridge
from bridge.cli import main
from bridge.model.likelihoods import LIKELIHOODS

# The model, its likelihood, and the outcome's distribution at a predictor of 0.3.
HELD = {
    "normal": ("y", "normal(2)", stats.norm(0.3, 2**0.5)),
    "lognormal": ("wait", "lognormal(sd=.5)", stats.lognorm(0.5, scale=np.exp(0.3))),
    "t": ("y", "t(2, 9)", stats.t(9, 0.3, 2**0.5)),
    "exponential": ("wait", "exponential", stats.expon(scale=np.exp(0.3))),
    "stgamma": ("wait", "stgamma(ln(.5))", stats.gamma(4, scale=np.exp(0.3) / 4)),
    "logit": ("sick", "logit", stats.bernoulli(special.expit(0.3))),
    "probit": ("sick", "probit", stats.bernoulli(special.ndtr(0.3))),
    "binomial": ("hits", "binomial(9)", stats.binom(9, special.expit(0.3))),
    "poisson": ("visits", "poisson, exposure(two)", stats.poisson(2 * np.exp(0.3))),
    "nbinomial": ("visits", "nbinomial(2)", stats.nbinom(2, 2 / (2 + np.exp(0.3)))),
    "dexponential": ("wait", "dexponential({m})", stats.expon(scale=0.3)),
    "dbernoulli": ("sick", "dbernoulli({m})", stats.bernoulli(0.3)),
    "dbinomial": ("hits", "dbinomial({m}, 9)", stats.binom(9, 0.3)),
    "dpoisson": ("visits", "dpoisson({m})", stats.poisson(0.3)),
}


def test_every_likelihood_that_can_be_simulated_has_a_case():
    assert set(LIKELIHOODS) - set(HELD) - LIKELIHOODS_OF_COMMANDS == {"llf"}


@pytest.mark.parametrize("name", HELD)
def test_outcomes_follow_the_likelihood(frame, name):
    outcome, likelihood, exact = HELD[name]
    prior = {"{m}" if name[0] == "d" else f"{{{outcome}:}}": "uniform(.3, .3000001)"}
    data = frame.assign(two=2)
    fit = bridge.bayesmh(outcome, data=data, likelihood=likelihood, prior=prior, rseed=1)
    assert fit.margins().tables["summary"]["mean"].item() == pytest.approx(exact.mean(), 1e-5)
    values = fit.reps(200, rseed=1).to_numpy().ravel()
    for point in exact.ppf([0.2, 0.5, 0.9]):
        assert np.mean(values <= point) == pytest.approx(exact.cdf(point), abs=4 * 0.5 / 173)


@pytest.fixture
def towns(frame):
    return frame.assign(town=np.array(["Ayr", "Bath", "Cork"])[frame.a - 1])


def linear(model, data, **options):
    priors = {"{y:}": "flat", "{var}": "jeffreys"}
    return bridge.bayesmh(
        model, data=data, likelihood="normal({var})", prior=priors, rseed=1, **options
    )


def test_intervals_for_new_rows_are_the_classical_ones(towns):
    def design(d):
        return np.column_stack([d.x**0, d.x, d.x**2, d.town == "Bath", d.town == "Cork"])

    new = pd.DataFrame({"x": [3, np.nan, -1], "town": ["Cork", "Cork", "Bath"]}, index=list("pqr"))
    x, left = design(towns), len(towns) - 5
    b, squares = np.linalg.lstsq(x, towns.y)[:2]
    scale = np.sqrt(
        squares / left * (1 + np.diag(design(new) @ np.linalg.inv(x.T @ x) @ design(new).T))
    )
    exact = stats.t.ppf([[0.05], [0.95]], left, design(new) @ b, scale).T
    fit = linear("y c.x##c.x i.town", towns, mcmcsize=100_000)
    found = fit.predict(new, "cri", clevel=90, rseed=1)
    assert list(found.index) == list("pqr")
    np.testing.assert_allclose(found, exact, atol=0.04)
    np.testing.assert_allclose(fit.predict(new, rseed=1)["mean"], design(new) @ b, atol=0.02)
    with pytest.raises(bridge.BridgeError, match="levels of town: Derry"):
        fit.predict(new.assign(town="Derry"))
    with pytest.raises(bridge.BridgeError, match="variable x is not in the data"):
        fit.predict(new[["town"]].assign(xx=1))


def test_margins_are_taken_draw_by_draw(towns):
    model, prior = "sick x i.town [fw=w] if z > 45", {"{sick:}": "normal(0,9)"}
    fit = bridge.bayesmh(model, data=towns, likelihood="logit", prior=prior, mcmcsize=1000, rseed=1)
    slope, bath, cork, constant = fit.draws[0].T
    used = towns[towns.z > 45]
    chances = [special.expit(np.outer(used.x, slope) + constant + own) for own in (0, cork)]
    first, second = (np.average(x, 0, used.w) for x in chances)
    table = fit.margins({"town": ["Ayr", "Cork"]}, difference=True).tables["summary"]
    np.testing.assert_allclose(table["sd"], np.std([first, second, second - first], 1, ddof=1))
    shares = np.average(used.town.to_numpy(str)[:, None] == ["Bath", "Cork"], 0, used.w)
    exact = special.expit(np.outer([0, 0.5, 1], slope) + constant + shares @ [bath, cork])
    table = fit.run("bayesmargins, at(x=(0(.5)1)) atmeans").tables["summary"]
    np.testing.assert_allclose(table["mean"], exact.mean(axis=1))


def test_a_nonlinear_model_and_lags_predict(frame):
    session = bridge.Session(frame.assign(t=np.arange(150)))
    session.run("tsset t")
    session.run(
        "bayesmh y = ({a} * exp({xb: L.x b, noconstant})), likelihood(normal(1)) "
        "prior({a} {xb:}, normal(0,1)) rseed(1) mcmcsize(500)"
    )
    lag, b, a = session.state.estimates.chains.draws[0].T
    exact = (a * np.exp(np.outer(frame.x[:-1], lag) + b)).mean()
    assert session.run("bayesmargins, at(b=1)").tables["summary"]["mean"].item() == pytest.approx(
        exact
    )


def test_saved_replicates_give_the_p_values_and_summaries(frame):
    fit = linear("y x", frame.iloc[:40], mcmcsize=2000)
    fit.run("bayespredict {_ysim} {_mu[2]} (top: @max({_resid})), saving(sim) rseed(1)")
    saved = bridge.read_chains("sim")
    replicated, mu = (
        saved.draws[0, :, :40],
        fit.draws[0] @ [frame.x[:40], np.ones(40), np.zeros(40)],
    )
    np.testing.assert_allclose(saved.draws[0, :, 40], mu[:, 1])
    table = fit.run("bayesstats ppvalues {top} (v: @variance({_ysim})) using sim").tables["summary"]
    y = frame.y[:40].to_numpy()
    exact = [(replicated - mu).max(1) >= (y - mu).max(1), replicated.var(1) >= y.var()]
    assert list(table.p) == list(np.mean(exact, axis=1))
    rows = fit.run("bayesstats summary {_ysim[1 3]} using sim").tables["summary"]
    np.testing.assert_allclose(rows["mean"], replicated[:, [0, 2]].mean(axis=0))
    own = fit.ppvalues("kurtosis", mine=lambda x: stats.kurtosis(x, fisher=False), rseed=1)
    np.testing.assert_allclose(*own.tables["summary"].to_numpy())
    with pytest.raises(bridge.BridgeError, match="for the active fit"):
        linear("y", frame).run("bayesstats ppvalues using sim")


def test_stata_and_a_do_file_get_new_variables(frame, capsys):
    frame.to_stata("d.dta", write_index=False)
    lines = """use d.dta
    quietly bridge bayesmh visits x, likelihood(poisson) prior({visits:}, flat) rseed(1) mcmcsize(500)
    keep x b
    bridge bayespredict m if b, mean rseed(2)
    bridge bayesreps r*, nreps(2) rseed(3)
    """
    main(["install", "stata", "--dir", "ado"])
    (stata := Stata(Path("ado").absolute(), Path.cwd(), 14)).type(lines)
    Path("a.do").write_text(f"{lines}count if m < . & r2 < .")
    results = bridge.do("a.do")
    assert list(stata.data) == ["x", "b", "m", "r1", "r2"]
    np.testing.assert_array_equal(stata.data["m"], results[1].tables["variables"].m)
    assert int(capsys.readouterr().out.split()[-1]) == frame.b.sum()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("bayespredict x, mean", "already defined"),
        ("bayespredict p", "one of mean"),
        ("bayespredict {_ysim}", "needs saving"),
        ("bayesstats ppvalues (@mine({_ysim}))", "@mine is not supported"),
        ("bayesmargins, at(z=1)", "z not found"),
        ("bayesmargins, at(a=7)", "levels of a: 7"),
        ("bayesmargins, difference", "two settings"),
    ],
)
def test_bad_requests_name_their_fault(frame, command, message):
    with pytest.raises(bridge.BridgeError, match=message):
        linear("y x i.a", frame).run(command)


def test_a_likelihood_without_a_simulator_is_refused(frame):
    fit = bridge.bayesmh(
        "y", data=frame, likelihood="llf(-(y - {m})^2)", prior={"{m}": "flat"}, rseed=1
    )
    with pytest.raises(bridge.BridgeError, match="way to simulate"):
        fit.predict()


def test_the_users_own_simulator_serves_llf_and_evaluators(frame):
    def own(xb, visits, days):
        return visits * xb - days * np.exp(xb)

    usual = {"data": frame, "prior": {"{visits:}": "flat"}, "rseed": 1, "mcmcsize": 2000}
    mean = "days * exp({visits:})"
    built_in = bridge.bayesmh("visits x", likelihood="poisson, exposure(days)", **usual)
    for how in ({"llevaluator": own}, {"likelihood": f"llf(visits * {{visits:}} - {mean})"}):
        fit = bridge.bayesmh("visits x", **how, **usual)
        slope, constant = fit.draws[0].T
        found = fit.margins({"x": 1}, expected=mean).tables["summary"]["mean"].item()
        assert found == pytest.approx(np.exp(slope + constant).mean() * frame.days.mean())
        ours, exact = (
            x.ppvalues("variance", "zeros", rseed=1, **more).tables["summary"]
            for x, more in ((fit, {"simulate": f"rpoisson({mean})"}), (built_in, {}))
        )
        assert (abs(ours["mean"] - exact["mean"]) < 0.15 * exact["sd"]).all()
        with pytest.raises(bridge.BridgeError, match=r"expected\(\) is needed"):
            fit.margins(simulate=f"rpoisson({mean})")


def test_margins_keep_to_the_fits_rows_and_scalars(frame):
    frame.to_stata("d.dta", write_index=False)
    Path("a.do").write_text(
        """use d
        scalar k = 2
        bayesmh hits = ({m} * x / k) if a > 1, likelihood(binomial(tries)) prior({m}, flat) rseed(1)
        bayesmargins if b, atmeans
        bayespredict {_ysim[1/150]}, saving(sim)
        scalar k = 4
        bayesmargins if b, atmeans
        replace x = 2 * x
        bayesstats ppvalues using sim
        """
    )
    with pytest.raises(bridge.BridgeError, match="not those that bayespredict had"):
        bridge.do("a.do")
    Path("b.do").write_text(re.sub("(bayespredict|bayesstats).*", "", Path("a.do").read_text()))
    _, before, after = bridge.do("b.do")
    assert before.scalars["N"] == ((frame.a > 1) & (frame.b == 1)).sum()
    assert before.tables["summary"].equals(after.tables["summary"])


def poisson_fit(data, model="visits x", **more):
    prior = {"{visits:}": "flat"}
    return bridge.bayesmh(model, data=data, prior=prior, rseed=1, mcmcsize=2000, **more)


def assert_same_checks(ours, theirs):
    ours, theirs = ours.tables["summary"], theirs.tables["summary"]
    assert (abs(ours["mean"] - theirs["mean"]) < 0.15 * theirs.sd).all()
    np.testing.assert_allclose(ours.sd, theirs.sd, 0.15)
    np.testing.assert_allclose(ours.observed, theirs.observed)


def test_a_python_function_simulates(frame):
    def simulate(xb, rng):
        return rng.poisson(np.exp(xb))

    fit = poisson_fit(frame, llevaluator=lambda xb, visits: visits * xb - np.exp(xb))
    built_in = poisson_fit(frame, likelihood="poisson")
    checks = [fit.ppvalues("variance", "zeros", simulate=simulate, rseed=1) for _ in range(2)]
    assert checks[0].text == checks[1].text
    assert_same_checks(checks[0], built_in.ppvalues("variance", "zeros"))
    margin = fit.margins({"x": 1}, expected=lambda xb: np.exp(xb)).tables["summary"]["mean"].item()
    assert margin == pytest.approx(np.exp(fit.draws.sum(axis=2)).mean())
    new = fit.predict(pd.DataFrame({"x": [1, np.nan]}), simulate=simulate, rseed=1)["mean"]
    assert new[0] == pytest.approx(margin, abs=0.15) and np.isnan(new[1])
    with pytest.raises(bridge.BridgeError, match="gave 2 values, for 150"):
        fit.reps(1, simulate=lambda xb: xb[:2])


def test_a_function_of_one_vector_simulates(frame):
    y = frame.visits.to_numpy()
    fit = bridge.bayesmh(
        evaluator=lambda theta: y.sum() * theta[0] - len(y) * np.exp(theta[0]), init={"m": 0}
    )
    ours = fit.ppvalues(
        "variance", simulate=lambda theta, rng: rng.poisson(np.exp(theta[0]), len(y)), observed=y
    )
    assert_same_checks(
        ours, poisson_fit(frame, "visits", likelihood="poisson").ppvalues("variance")
    )


def test_frequency_weights_are_checked_as_that_many_rows(frame):
    weighted = poisson_fit(frame, "visits x [fw=w]", likelihood="poisson")
    repeated = poisson_fit(frame.loc[frame.index.repeat(frame.w)], likelihood="poisson")
    assert_same_checks(*(fit.ppvalues("mean", "max", rseed=1) for fit in (weighted, repeated)))


def test_saved_outcomes_give_statistics_later(frame):
    fit = poisson_fit(frame, likelihood="poisson")
    fit.run("bayespredict {_ysim}, saving(all) rseed(1)")
    saved = bridge.read_chains("all.dta").draws[0]
    later = fit.run("bayesstats summary (top: @max({_ysim})) {_ysim[3]} using all")
    assert later.tables["summary"]["mean"].tolist() == pytest.approx(
        [saved.max(axis=1).mean(), saved[:, 2].mean()]
    )
    checks = fit.run("bayesstats ppvalues {_ysim[3]} (@mean({_ysim})) using all").tables["summary"]
    assert checks.p.tolist() == pytest.approx(
        [np.mean(saved[:, 2] >= frame.visits[2]), np.mean(saved.mean(1) >= frame.visits.mean())]
    )


def test_censoring_is_part_of_the_outcome(frame):
    fits = {
        x: bridge.bayes(f"tobit y x, ll({x})", data=frame, mcmcsize=1000, rseed=1) for x in "01"
    }
    checks = fits["1"].ppvalues("mean", "variance", rseed=1).tables["summary"]
    assert checks.observed["mean"] == pytest.approx(frame.y.clip(1).mean())
    assert checks.p.between(0.05, 0.95).all()
    fits["plain"] = bridge.bayes("regress y x", data=frame, mcmcsize=1000)
    fits |= {
        x: bridge.bayes(f"{x} visits x", data=frame, mcmcsize=1000) for x in ("logit", "poisson")
    }
    for pair in (["0", "1"], ["0", "plain"], ["logit", "poisson"]):
        with pytest.raises(bridge.BridgeError, match="censor, group or recode"):
            bridge.compare({f"m{name}": fits[name] for name in pair})


def test_margins_after_qreg_are_the_quantile(frame):
    fit = bridge.bayes("qreg y x, quantile(.9)", data=frame, mcmcsize=1000, rseed=1)
    margin = fit.margins({"x": 0}).tables["summary"]["mean"].item()
    assert margin == pytest.approx(fit.summary()["mean"]["y:_cons"])


def test_a_simulator_is_never_short_of_the_exposure(frame):
    fit = poisson_fit(frame, likelihood="poisson, exposure(days)")
    exact = fit.margins().tables["summary"]["mean"].item()
    for own in (lambda xb: np.exp(xb), "days * exp({visits:})"):
        assert fit.margins(expected=own).tables["summary"]["mean"].item() == pytest.approx(exact)
    with pytest.raises(bridge.BridgeError, match=r"Write \{visits:\} \+ ln\(days\)"):
        fit.margins(expected="exp({visits:})")


def test_what_has_no_meaning_is_refused(frame):
    fit = poisson_fit(frame, "visits x [fw=w]", likelihood="poisson")
    for statistic in (lambda y: y[:2], lambda y: None):
        with pytest.raises(bridge.BridgeError, match="own must return one number"):
            fit.ppvalues(own=statistic)
    fit.run("bayespredict {_ysim}, saving(some)")
    with pytest.raises(bridge.BridgeError, match=f"for 150 of the {frame.w.sum()} observations"):
        fit.run("bayesstats summary (@mean({_ysim})) using some")
    with pytest.raises(bridge.BridgeError, match=r"give category\(\): 1, 2 and 3"):
        bridge.bayes("mlogit a x", data=frame, mcmcsize=1000).predict(summary="median")
