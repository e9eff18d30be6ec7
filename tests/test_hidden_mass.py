"""Mass far from the first mode is found: a second mode, a plateau, a narrow peak or a long tail."""

import numpy as np
import pandas as pd
import pytest
from exact_posteriors import judge
from hard_posteriors import HARD, inside_multilevel, outcome, reordered, run
from helpers import ONE_ZERO, fit
from hidden_mass import HIDDEN_MASS, SELECTION, binomial_groups, selection, unknown_period
from samplers import assert_same_draws, chains_after

import bridge

RARE_EVENTS = [0, 0, 0, 1, 0, 3, 0, 0]


def fitted(data, line):
    session = bridge.Session(data)
    return session.run(line), session.state.estimates.chains


def test_a_large_model_keeps_both_modes_of_a_prior():
    rng, rows = np.random.default_rng(1), 90_000
    g, x = rng.integers(0, 20, rows), rng.normal(size=rows)
    y = rng.logistic(size=rows) < 0.5 * x + rng.normal(size=20)[g]
    result, chains = fit(
        pd.DataFrame({"g": g, "x": x, "y": y * 1}),
        "y x U[g], likelihood(logit) prior({y:x}, normal(0,100)) prior({var_U}, igamma(2,1)) "
        "prior({y:_cons}, normal({m},10000)) mcmcsize(1000) burnin(500) rseed(1) "
        "prior({m}, density(.5*normalden({m},-10,1) + .5*normalden({m},10,1)))",
    )
    error = 0.5 / result.tables["summary"].ess_bulk["m"] ** 0.5
    assert result.scalars["converged"] == 1
    assert abs((chains.draws[..., chains.names.index("m")] < 0).mean() - 0.5) < 4 * error


def test_a_plateau_off_the_axes_has_its_share_of_the_draws_and_of_the_marginal_likelihood():
    hard = selection(15)
    assert 1 - hard.cdfs["athrho"](6) == pytest.approx(0.296, abs=0.02)
    assert hard.lml == pytest.approx(-166.86, abs=0.03)
    result, chains = fitted(hard.data, f"bayes, statapriors rseed(1): {SELECTION}")
    assert judge(hard, result, chains) == "right"


@pytest.mark.parametrize(("seed", "lml"), [(4, -155.6), (5, -159.3), (6, -162.4), (8, -156.7)])
def test_an_unknown_period_is_found(seed, lml):
    hard = unknown_period(seed)
    assert hard.lml == pytest.approx(lml, abs=0.06)
    assert run(hard, 1)[1] == "right"


def test_the_far_tail_of_a_variance_is_reached_under_rare_events():
    hard = binomial_groups(RARE_EVENTS)
    assert hard.quantiles["U0:sigma2"][-1] == pytest.approx(1930, rel=0.03)
    result, chains = fitted(hard.data, f"bayes, statapriors rseed(2): {hard.model}")
    assert judge(hard, result, chains) == "right"
    variances = chains.draws[..., chains.names.index("U0:sigma2")]
    assert 20 < (variances > 10_650).sum() < 100


@pytest.mark.parametrize("name", ["saturation", "overdispersion", "lognormal period"])
def test_so_is_hidden_mass_of_other_kinds(name):
    assert run(HIDDEN_MASS[name](1), 1)[1] == "right"


def test_a_narrow_peak_is_found_far_out_in_an_unbounded_prior():
    assert run(HIDDEN_MASS["unbounded frequency"](102), 102)[1] == "right"


def test_a_narrow_peak_is_found_from_a_mode_whose_amplitude_has_the_other_sign():
    assert run(HIDDEN_MASS["spectral line"](104), 104)[1] == "right"


def test_a_plateau_that_begins_only_on_another_is_found():
    assert run(HIDDEN_MASS["zero inflation"](306), 306)[1] == "right"


def test_a_tail_that_the_first_run_understates_is_still_compressed():
    assert run(binomial_groups([1, 0, 0, 1, 3, 1, 0, 0]), 303)[1] == "right"


@pytest.mark.parametrize(("seed", "by_callback"), [(106, True), (406, False)])
def test_a_mixture_that_covers_only_the_middle_of_a_thin_ridge_does_not_pass(seed, by_callback):
    assert outcome("thin ridge", seed, by_callback)[1] != "silent"


@pytest.mark.parametrize("name", ["a tenth as wide, 20 sds off", "funnel written out"])
def test_the_order_of_the_parameters_does_not_matter(name):
    assert run(reordered(HARD[name], 1), 1)[1] == "right"


def test_a_far_mode_is_found_inside_a_large_multilevel_model():
    assert run(inside_multilevel(HARD["minor mode"]), 1)[1] == "right"


def test_a_run_with_compressed_tails_is_extended_exactly():
    session = bridge.Session(ONE_ZERO)
    command = f"bayesmh {HARD['cauchy pair'].command} method(nuts) rseed(1)"
    whole = chains_after(session, f"{command} mcmcsize(3000)")
    assert "Compression" in whole.metadata["sampler_state"]
    assert_same_draws(
        chains_after(session, f"{command} mcmcsize(2000)", "bayesmh, extend(1000)"), whole
    )


def test_the_shoulder_of_a_kinked_likelihood_is_no_plateau():
    rng = np.random.default_rng(1)
    for seed in range(25):
        x = rng.normal(size=200)
        session = bridge.Session(pd.DataFrame({"x": x, "y": x + rng.normal(size=200)}))
        result = session.run(f"bayes, rseed({seed}) mcmcsize(1000): qreg y x, quantile(.95)")
        assert "levels off" not in result.text


def test_rounding_error_is_not_taken_for_peaks():
    rng, (g, t) = np.random.default_rng(20), np.divmod(np.arange(125), 5)
    y = 0.3 * t + rng.normal(size=25)[g] + 0.4 * rng.normal(size=25)[g] * t + rng.normal(size=125)
    session = bridge.Session(pd.DataFrame({"g": g, "t": t + 1e5, "y": y}))
    result = session.run("bayes, rseed(1) mcmcsize(4000): mixed y t || g: t, cov(un)")
    assert result.scalars["converged"]


def test_the_spare_coordinate_of_shares_is_not_taken_for_missed_mass():
    assert run(HARD["labels with spreads and shares"], 504)[1] == "right"
