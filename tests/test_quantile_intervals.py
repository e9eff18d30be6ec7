"""bayes: qreg reports draws with the sandwich covariance, wherever a user looks."""

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.commands.ereturn import returned
from bridge.post.sandwich import find_sandwich

ROWS, QUANTILE = 400, 0.9
COMMAND = f"qreg y x, quantile({QUANTILE})"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(11)
    x = rng.normal(3, 1, ROWS)
    columns = {"w": rng.integers(1, 4, ROWS), "g": np.arange(ROWS) % 2}
    return pd.DataFrame({"x": x, "y": x + rng.normal(size=ROWS), **columns})


def fit(data, command=COMMAND, **options):
    return bridge.bayes(command, data=data, **{"rseed": 1, "mcmcsize": 4000} | options)


def coefficients(result):
    return result.draws.reshape(-1, result.draws.shape[2])[:, :2]


def sandwich(working, data, weights=1.0, count=ROWS, sigma=None):
    """q(1-q)/sigma^2 S X'X S, with the small-sample margin."""
    design, spread = np.column_stack([data.x, np.ones(len(data))]), np.cov(coefficients(working).T)
    sigma = sigma or working.summary()["mean"]["sigma"]
    score = (QUANTILE * (1 - QUANTILE) + 4 / count) / sigma**2 * (design.T * weights) @ design
    return spread @ score @ spread


@pytest.fixture(scope="module")
def working(data):
    return fit(data, nosandwich=True, nchains=2)


def test_the_table_the_stored_results_and_the_saved_draws_agree(data, working):
    session = bridge.Session(data)
    result = session.run(f"bayes, rseed(1) mcmcsize(4000) nchains(2) saving(fit): {COMMAND}")
    exact, table = sandwich(working, data), result.tables["summary"]
    stored = returned(session.state.estimates, result).matrices["V"].values
    np.testing.assert_allclose(stored[:2, :2], exact, rtol=1e-3)
    np.testing.assert_allclose(table["mean"], working.summary()["mean"], atol=1e-4)
    assert table.sd["sigma"] == working.summary().sd["sigma"]
    assert result.macros["vce"] == "sandwich" and "vce" not in working.macros
    saved = bridge.Session().run("bayesstats summary using fit").tables["summary"]
    np.testing.assert_allclose(saved.sd, table.sd)
    test = session.run(f"bayestest interval {{y:x}}, upper({table.upper['y:x']})")
    assert test.tables["summary"]["mean"].item() == pytest.approx(0.975, abs=1e-3)
    margin = session.run("bayesmargins, at(x=0)").tables["summary"]
    assert margin.sd.item() == pytest.approx(table.sd["y:_cons"])


def test_criteria_are_those_of_the_working_likelihood(data, working):
    adjusted = fit(data, nchains=2)
    assert adjusted.scalars["dic"] == working.scalars["dic"]
    assert adjusted.scalars["lml"] == working.scalars["lml"]
    assert adjusted.loo().scalars["elpd_loo"] == pytest.approx(working.loo().scalars["elpd_loo"])


def test_frequencies_weights_and_a_fixed_scale(data):
    w = data.w.to_numpy()
    for command, given in {
        COMMAND.replace(",", " [fw=w],"): {"weights": w, "count": w.sum()},
        f"{COMMAND} weights(w)": {"weights": w**2, "count": w.sum() ** 2 / (w @ w)},
        f"{COMMAND} sigma(.5)": {"sigma": 0.5},
    }.items():
        exact = sandwich(fit(data, command, nosandwich=True), data, **given)
        np.testing.assert_allclose(np.cov(coefficients(fit(data, command)).T), exact, rtol=1e-3)
    with pytest.warns(bridge.CautionWarning, match="may be too short"):
        fit(data, sigma=0.01)


def test_a_longer_run_is_adjusted_once_and_as_a_whole(data):
    for options in ({}, {"over": "g"}):
        shorter = fit(data, mcmcsize=1000, saving="short", replace=True, **options)
        session = bridge.Session(data)
        session.run("chains use short.dta")
        session.run("bayes, extend(1000)")
        whole = fit(data, mcmcsize=2000, **options)
        assert shorter.macros["vce"] == "sandwich"
        np.testing.assert_allclose(session.state.estimates.chains.draws, whole.draws, rtol=1e-9)


def test_until_judges_the_draws_that_are_reported(data):
    result = fit(data, mcmcsize=500, nchains=2, until="ess(1500)")
    again = result.summary(["{y:x}", "{y:_cons}", "{sigma}"])
    assert again.ess_bulk.min() >= 1500 and result.scalars["rhat_max"] == again.rhat.max()


@pytest.mark.parametrize("prior", ["normal(1,1e-8)", "uniform(.999,1.001)"])
def test_what_the_prior_alone_determines_is_left_alone(data, prior):
    draws = coefficients(fit(data, prior={"{y:x}": prior}))
    assert draws[:, 0].std() == pytest.approx(1e-4 if "normal" in prior else 5.77e-4, rel=0.06)
    assert np.abs(draws[:, 0] - 1).max() <= 1e-3
    offset = fit(data, f"qreg y, offset(x) quantile({QUANTILE})").summary().sd["y:_cons"]
    assert draws[:, 1].std() == pytest.approx(offset, rel=0.12)


def test_a_prior_and_the_data_are_weighed_by_their_real_precisions():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": (x := rng.normal(size=3000)), "y": x + rng.normal(size=3000)})
    flat = fit(data).summary().loc["y:x"]
    prior = f"normal({flat['mean'] + flat.sd / 2},{flat.sd**2})"
    both = fit(data, prior={"{y:x}": prior}).summary().loc["y:x"]
    assert both.sd == pytest.approx(flat.sd / 2**0.5, rel=0.1)
    assert both["mean"] == pytest.approx(flat["mean"] + flat.sd / 4, abs=0.1 * flat.sd)


def test_intervals_cover_in_the_tail():
    """Each posterior is drawn from a grid, which is quicker than a whole command."""
    rng, covers = np.random.default_rng(5), []
    x, truth = rng.normal(size=200), np.array([0, 1.6449])
    session = bridge.Session(pd.DataFrame({"x": x, "y": rng.normal(size=200)}))
    session.run("bayes, rseed(1) mcmcsize(200): qreg y x, quantile(.95)")
    grid = truth + np.stack(np.meshgrid(*[np.linspace(-0.7, 0.7, 36)] * 2), axis=-1).reshape(-1, 2)
    fitted = grid[:, :1] * x + grid[:, 1:]
    for _ in range(300):
        residuals = rng.normal(size=200) - fitted
        loss = 0.5 * np.abs(residuals).sum(axis=1) + 0.45 * residuals.sum(axis=1)
        chances = (loss.min() / loss) ** 200
        cells = rng.choice(len(grid), 1000, p=chances / chances.sum())
        draws = np.column_stack([grid[cells], loss[cells] / rng.gamma(200, size=1000)])[None]
        adjusted = find_sandwich(session.state.estimates.model, draws).adjustment.apply(draws)
        lower, upper = np.quantile(adjusted[0, :, :2], [0.025, 0.975], axis=0)
        covers.append((lower < truth) & (truth < upper))
    assert 0.92 <= np.mean(covers) <= 0.98


def test_its_options_are_refused_elsewhere(data):
    with pytest.raises(bridge.BridgeError, match="nosandwich is for qreg"):
        fit(data, "regress y x", nosandwich=True)
