"""Seeds, chains, thinning, initial values and the tuning of the random walk."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import ONE_ZERO, densities_at, fit, model_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bridge
from bridge.chains.diagnostics import effective_size
from bridge.model.target import Target
from bridge.report import progress
from bridge.sampling.independence import Independence, _accept
from bridge.sampling.proposal import Proposal, Site
from bridge.threads import numerical_work

LINEAR = "y x, likelihood(normal({v})) prior({y:}, normal(0,100)) prior({v}, igamma(2,2))"
METHODS = ["conjugate", "independence", "nuts", "mixture", "rwmh"]


@pytest.mark.parametrize("method", METHODS)
def test_draws_depend_on_the_seed_alone(frame, method, monkeypatch):
    def draws(threads, options):
        monkeypatch.setenv("MCMCBRIDGE_THREADS", str(threads))
        return fit(frame, f"{LINEAR} method({method}) nchains(3) {options}")[1].draws

    longer = draws(1, "rseed(5) mcmcsize(3001)")
    assert (draws(4, "rseed(5) mcmcsize(3001)") == longer).all()
    assert (draws(2, "rseed(5) mcmcsize(1234)") == longer[:, :1234]).all()
    assert (draws(2, "rseed(5) mcmcsize(1001) thinning(3)") == longer[:, ::3]).all()
    assert not np.isin(longer[0], longer[1]).any()
    assert not np.isin(draws(2, "rseed(6) mcmcsize(1000)"), longer).any()


def test_one_chain_split_over_threads_gives_the_same_draws(wages, monkeypatch):
    command = "union lwage educ, likelihood(probit) prior({union:}, flat) rseed(1)"
    monkeypatch.setenv("MCMCBRIDGE_THREADS", "1")
    alone = fit(wages, command)[1].draws
    monkeypatch.setenv("MCMCBRIDGE_THREADS", "3")
    assert (fit(wages, command)[1].draws == alone).all()


def test_a_run_without_rseed_reports_a_seed_that_repeats_it(frame):
    result, chains = fit(frame, LINEAR)
    assert (fit(frame, f"{LINEAR} rseed({result.scalars['seed']})")[1].draws == chains.draws).all()
    assert (
        fit(frame, LINEAR, "set seed 3")[1].draws == fit(frame, LINEAR, "set seed 3")[1].draws
    ).all()


@pytest.mark.parametrize("method", METHODS)
def test_stored_densities_belong_to_the_stored_draws(frame, method):
    _, chains = fit(frame, f"{LINEAR} method({method}) mcmcsize(900) thinning(4) rseed(1)")
    model = model_of(frame, LINEAR)
    for draw in (0, 1, 624, 625, 626, 899):
        likelihood, prior = densities_at(model, chains.draws[0, draw])
        assert chains.log_likelihood[0, draw] == pytest.approx(likelihood, rel=1e-12)
        assert chains.log_posterior[0, draw] == pytest.approx(likelihood + prior, rel=1e-12)


@given(st.lists(st.tuples(st.floats(-5, 5) | st.just(-np.inf), st.floats(0, 3)), min_size=1))
def test_the_fast_accept_step_is_metropolis_hastings(steps):
    current, expected = 0.0, []
    for place, (weight, slack) in enumerate(steps):
        if weight + slack > current:
            current = weight
            expected.append(place)
    assert _accept(*np.array(steps).T, 0.0).tolist() == expected


def _with_floor(above_the_mean):
    """A beta(2, 40) posterior, from a proposal that is off-centre and too wide."""
    model = model_of(ONE_ZERO, "y, likelihood(dbinomial({p},20)) prior({p}, beta(2,20))")
    proposal = Proposal((Site(np.array([-2.6]), np.array([[1.1]])),), np.ones(1), 7)
    floor = np.log(special.beta(2, 40) / special.beta(2, 20)) + above_the_mean
    sampler = Independence(Target(model), proposal, 1, 100, floor=floor)
    with numerical_work():
        state, blocks = sampler.start(None, 1), []
        for done in range(0, 40_000, 2500):
            state, block = sampler.step(1, state, done, done + 2500)
            blocks.append(block)
    return np.concatenate([x.values for x in blocks])[:, 0], blocks, state


@pytest.mark.parametrize("above_the_mean", [-np.inf, -1, 0.2, 1.5])
def test_any_floor_leaves_the_posterior_and_the_weights_as_they_are(above_the_mean):
    draws, blocks, state = _with_floor(above_the_mean)
    for share in (0.025, 0.25, 0.5, 0.975):
        below = 1.0 * (draws < stats.beta(2, 40).ppf(share))
        error = np.sqrt(share * (1 - share) / effective_size(below[None]))
        assert abs(below.mean() - share) < 4 * error < 0.02
    value, error = state.weights.log_marginal()
    assert abs(value - np.log(special.beta(2, 40) / special.beta(2, 20))) < 4 * error < 0.02
    assert state.weights.count == sum(x.evaluations for x in blocks)
    # Above every weight, it is rejection sampling.
    assert (sum(x.accepted for x in blocks) == len(draws)) == (above_the_mean == 1.5)


def test_a_floor_that_nothing_passes_is_an_error():
    with pytest.raises(bridge.BridgeError, match="far lower than it was during the burn-in"):
        _with_floor(50)


def test_reported_errors_cover_the_true_mean():
    command = "y, likelihood(dbinomial({p},20)) prior({p}, beta(2,20)) mcmcsize(2000) rseed({seed})"
    rows = [
        fit(ONE_ZERO, command.replace("{seed}", str(s)))[0].tables["summary"].iloc[0]
        for s in range(100)
    ]
    z = np.array([(row["mean"] - 2 / 42) / row.mcse for row in rows])
    assert abs(z.mean()) < 4 / 10
    assert abs(z.std() - 1) < 4 / np.sqrt(200)


def initial_values(data, options):
    result, _ = fit(
        data, f"{LINEAR} method(rwmh) initsummary mcmcsize(10) burnin(0) rseed(1) {options}"
    )
    lines = re.findall(r"Chain \d: (.*)", result.text)
    return np.array([line.split()[1::2] for line in lines], float), result


def test_initial_values_by_chain(frame):
    options = "nchains(3) initall({y:} 2 v 3) init2({y:x} -1) initial({v} exp(0))"
    assert initial_values(frame, options)[0].tolist() == [[2, 2, 1], [-1, 2, 3], [2, 2, 3]]
    assert initial_values(frame, "nomleinitial")[0].tolist() == [[0, 0, 1]]


def test_random_initial_values_differ_by_chain_and_parameter(frame):
    values = initial_values(frame, "nchains(3) initall({y:} rnormal(50, 1) {v} runiform(7,8))")[0]
    assert len(np.unique(values)) == 9
    assert (np.abs(values - [50, 50, 7.5]) < [5, 5, 0.5]).all()
    assert initial_values(frame, "nchains(9) initrandom")[0][:, :2].std() > 5


def test_an_infeasible_initial_value_is_replaced_with_a_note(frame):
    values, result = initial_values(frame, "initial({v} -1 {y:x} 4)")
    assert values[0, 0] == 4
    assert values[0, 2] > 0
    assert "prior({v}, igamma(2,2)) is zero or missing at {v} = -1" in result.notes[0]


def test_search_finds_a_feasible_start(frame):
    result, _ = fit(
        frame,
        "wait, likelihood(llf(cond(wait < {top}, -ln({top}), .))) prior({top}, flat) rseed(1)",
    )
    row = result.tables["summary"].iloc[0]
    assert result.scalars["repeat"] > 0
    assert abs(row["mean"] - frame.wait.max() * 149 / 148) < 4 * row.mcse


def test_initial_values_lead_to_a_mode_that_no_search_would_find():
    density = "normalden({a}) + normalden({a}, 123456, .01)"
    command = f"y, likelihood(llf(ln({density}))) prior({{a}}, flat) nchains(2) init2({{a}} 123456) rseed(1)"
    assert abs((fit(ONE_ZERO, command)[1].draws > 100).mean() - 0.5) < 0.03


@pytest.mark.parametrize(
    ("options", "low", "high"),
    [
        ("", 0.13, 0.34),
        ("block({y:} {v}, split)", 0.38, 0.5),
        ("adaptation(tarate(.7))", 0.6, 0.8),
        ("scale(.001) adaptation(maxiter(0))", 0.97, 1),
        ("covariance(100*I(3)) adaptation(maxiter(0))", 0, 0.01),
        ("block({y:}, cov((1e-9,0\\0,1e-9))) block({v}, scale(1e5)) adapt(maxiter(0))", 0.49, 0.51),
    ],
)
def test_the_random_walk_obeys_its_tuning_options(frame, options, low, high):
    assert (
        low <= fit(frame, f"{LINEAR} method(rwmh) rseed(1) {options}")[0].scalars["arate"] <= high
    )


def test_the_default_accepts_tuning_options_with_one_note(frame):
    result, _ = fit(frame, f"{LINEAR} block({{v}}, gibbs) block({{y:}}) scale(2) rseed(1)")
    assert result.notes == ["block() and scale() not needed: only method(rwmh) is tuned that way."]


@pytest.mark.parametrize("size", [1, 2, 7, 50])
@pytest.mark.parametrize("method", ["auto", "independence", "nuts", "rwmh"])
def test_a_very_short_run_prints_a_table_and_does_not_converge(frame, size, method):
    result, _ = fit(frame, f"{LINEAR} mcmcsize({size}) burnin(0) method({method}) rseed(1)")
    assert result.scalars["converged"] == 0
    assert np.isfinite(result.tables["summary"]["mean"]).all()


def test_dots(frame, capsys):
    fit(
        frame,
        "sick x, likelihood(logit) prior({sick:}, flat) dots(500, every(2000)) mcmcsize(4000) rseed(1)",
    )
    assert capsys.readouterr() == (
        "",
        "Burn-in 2500 ...2000. done\nSimulation 4000 ...2000...4000 done\n",
    )


@pytest.mark.parametrize("terminal", [False, True])
def test_a_long_run_shows_the_time_left(frame, capsys, monkeypatch, terminal):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    bridge.Session(frame).run(f"bayesmh {LINEAR}")
    out, err = capsys.readouterr()
    assert out == ""
    assert re.search(r"Simulation.*25%.*0:00:0\d left", err)
    assert ("\x1b[" in err) == terminal


def test_a_logit_with_a_hundred_coefficients_keeps_the_fast_sampler():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(4000, 100))
    data = (
        pd.DataFrame(x).add_prefix("x").assign(y=(rng.logistic(size=4000) < x.sum(axis=1) / 10) * 1)
    )
    result, _ = fit(data, "y x*, likelihood(logit) prior({y:}, normal(0,100)) rseed(1)")
    assert result.macros["method"] == "independence"
    assert result.scalars["eff_min"] > 0.5


def test_the_independence_sampler_starts_where_it_is_told_and_forgets_it(frame):
    options = "nchains(2) init1({sick:} 30) init2({sick:} -30) initsummary rseed(1)"
    result, chains = fit(frame, f"sick x, likelihood(logit) prior({{sick:}}, flat) {options}")
    assert result.macros["method"] == "independence"
    assert "Chain 2: {sick:x} -30 {sick:_cons} -30" in result.text
    assert np.abs(chains.draws).max() < 3
