"""Each command of the bayes prefix, against maximum likelihood by other software."""

import maxima
import numpy as np
import pytest
from helpers import assert_gradient_matches, densities_at
from regressions import COMMANDS, LIKELIHOODS_OF_COMMANDS, lines_of, made

import bridge
from bridge.model.target import Target

DATA = made(1500)
WITHOUT_CHECKS = ("streg", "intreg", "heckman")


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return maxima.by_r(DATA, tmp_path_factory.mktemp("maxima")) | maxima.by_statsmodels(DATA)


def fitted(case, options, data=DATA):
    session = bridge.Session(data)
    results = [session.run(line) for line in lines_of(case, f"rseed(1) {options}")]
    return session, results[-1]


def test_the_cases_cover_the_likelihoods():
    found = {fitted(case, "dryrun", DATA[:200])[1].macros["likelihood"] for case in COMMANDS}
    assert found >= LIKELIHOODS_OF_COMMANDS


@pytest.mark.parametrize("case", COMMANDS)
def test_command(case, known):
    session, result = fitted(
        case, "mcmcsize(1000) " + "minnconjprior(selftight(99))" * (case == "var")
    )
    model, table = session.state.estimates.model, result.tables["summary"]
    height, estimates = known.get(case) or maxima.by_scipy(DATA, case)
    assert densities_at(model, estimates)[0] == pytest.approx(height, abs=1e-8, rel=1e-13)
    # The posterior mean differs from the maximum by order 1/n, which is up to 0.4 sd here.
    assert (
        result.scalars["converged"] and (np.abs(table["mean"] - estimates) < 0.5 * table.sd).all()
    )

    target = Target(model)
    if target.gradient_kernel:
        point = target.transform.unconstrain(estimates[None] + 0.01)
        assert_gradient_matches(sum(target.graph.outputs), target.graph.point, point)
    if case != "clogit several":
        assert_predictions_agree(session, case)
    scalars = session.run("bayesstats loo").scalars
    assert scalars["elpd_loo"] == pytest.approx(height - len(estimates), abs=2.5)


def assert_predictions_agree(session, case):
    """Simulated outcomes have the stated mean, and resemble data drawn from the same model."""
    outcome = {"mvreg": "outcome(y2)", "var": "outcome(prices)"}.get(case, "")
    first = "in 1/40, " + outcome
    expected, drawn = (
        session.run(f"bayesmargins {first} rseed(2) {option}").tables["summary"]
        for option in ("", "predicted")
    )
    if case != "qreg":  # Its expected value is the quantile.
        assert (abs(expected["mean"] - drawn["mean"]) <= 4.5 * drawn.sd / 1000**0.5 + 1e-12).all()
    line = f"bayesstats ppvalues @mean @variance @median, rseed(3) {outcome}"
    if case.startswith(WITHOUT_CHECKS):
        with pytest.raises(bridge.BridgeError, match="censored or selected"):
            session.run(line)
    elif case != "glm root":  # Its data are from another link, with an exposure.
        assert (
            session.run(line).tables["summary"].p[:2].between(0.002, 0.998) | (case == "clogit")
        ).all()


@pytest.mark.parametrize(
    "name", ["exponential", "weibull", "gompertz", "lognormal", "loglogistic", "ggamma"]
)
def test_simulated_lifetimes_survive_as_the_data_do(name):
    session, _ = fitted(f"streg {name}", "mcmcsize(200)")
    times = session.run("bayesreps copy*, nreps(20) rseed(1)").tables["variables"].to_numpy()
    # Nobody is censored before 0.2.
    share = np.mean(DATA[f"t_{name}"] < 0.2)
    assert np.mean(times < 0.2) == pytest.approx(share, abs=4 * (share / len(DATA)) ** 0.5)


def test_outcomes_of_a_multivariate_model_are_drawn_together():
    session, result = fitted("mvreg", "mcmcsize(4000)")
    session.run("bayespredict {_resid1[1]} {_resid2[1]}, saving(both) rseed(1)")
    covariance = np.cov(bridge.read_chains("both.dta").draws[0].T)[[0, 1, 1], [0, 0, 1]]
    np.testing.assert_allclose(covariance, result.tables["summary"]["mean"][-3:], atol=0.15)
    with pytest.raises(bridge.BridgeError, match=r"Choose with outcome\(\) among y and y2"):
        session.run("bayespredict fitted, mean")


def test_margins_of_a_categorical_outcome_are_its_probabilities():
    session, _ = fitted("mlogit", "mcmcsize(500)")
    table = session.run("bayesmargins").tables["summary"]
    assert list(table.index) == ["1:margin", "2:margin", "3:margin"]
    shares = DATA["mode"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(table["mean"], shares, atol=0.004)
    chance = session.run("bayespredict third, mean category(3)").tables["variables"].third
    assert chance.mean() == pytest.approx(shares[3], abs=0.005)


@pytest.mark.parametrize("case", ["ologit", "clogit", "heckman", "zinb", "mvreg", "intreg"])
def test_frequency_weights_equal_repeated_rows(case):
    data = DATA[:300].assign(n=1 + DATA.group[:300] % 3)
    repeated = data.loc[data.index.repeat(data.n)]
    repeated = repeated.assign(group=repeated.group * 3 + repeated.groupby(level=0).cumcount())
    main, _, options = COMMANDS[case].partition(",")
    fits = [
        bridge.bayes(f"{main} {weight}, {options}", data=own, mcmcsize=2000, rseed=1)
        for own, weight in ((data, "[fweight=n]"), (repeated, ""))
    ]
    point = fits[0].draws[0, 0]
    first, second = (densities_at(fit._estimates.model, point)[0] for fit in fits)
    assert (
        first == pytest.approx(second, rel=1e-12) and fits[0].scalars["N"] == fits[1].scalars["N"]
    )
    assert fits[0].loo().scalars["elpd_loo"] == pytest.approx(
        fits[1].loo().scalars["elpd_loo"], abs=1
    )
