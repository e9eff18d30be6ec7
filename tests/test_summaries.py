"""Diagnostics and summaries against ArviZ and against closed forms."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from helpers import ONE_ZERO, fit
from scipy import optimize, signal, stats

from bridge.chains import classical, diagnostics
from bridge.chains.pareto import tail_shape
from bridge.report.numbers import general


def autoregressive(rho, shape, seed=1):
    return signal.lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=shape))


@pytest.mark.parametrize("rho", [-0.4, 0, 0.5, 0.97])
@pytest.mark.parametrize("shape", [(4, 1000), (2, 333), (3, 40)])
@pytest.mark.parametrize("ties", [False, True])
def test_diagnostics_equal_arviz(rho, shape, ties):
    x = np.exp(autoregressive(rho, shape) / 3)
    x = np.repeat(x, 2, axis=1)[:, 1:] if ties else x
    ours = diagnostics.diagnose(x[:, :, None])
    # With ties, or too few draws to end Geyer's sequence, ArviZ departs a little from R's
    # posterior package, which we follow.
    tolerance = 0.06 if ties else 1e-8
    assert ours.ess[0] == pytest.approx(array_stats.ess(x, method="mean"), tolerance)
    assert ours.ess_bulk[0] == pytest.approx(array_stats.ess(x, method="bulk"), tolerance)
    assert ours.ess_tail[0] == pytest.approx(
        array_stats.ess(x, method="tail", prob=(0.05, 0.95)), tolerance
    )
    # ArviZ folds about the median of the split chains, which leaves out the middle of an odd one.
    assert ours.rhat[0] == pytest.approx(array_stats.rhat(x), 2e-3 if x.shape[1] % 2 else 1e-10)


def test_statas_estimators_recover_an_autoregressions_efficiency():
    x = autoregressive(0.6, (2, 200_000))
    exact = x.size * 0.4 / 1.6
    assert diagnostics.stata_ess(x, None, None) == pytest.approx(exact, rel=0.05)
    assert diagnostics.stata_ess(x, 1, None) == pytest.approx(x.size / 2.2, rel=0.01)
    assert diagnostics.stata_ess(x, None, 0.3) == pytest.approx(x.size / (1 + 2 * 0.96), rel=0.01)
    assert diagnostics.batch_means_error(x, 200) == pytest.approx(x.std() / exact**0.5, rel=0.07)


def test_gelman_rubin_by_hand():
    x = np.array([[0.0, 2.0], [2.0, 4.0]])
    # W = 2, B/T = 2, V = 4, Var(V) = 18, so d = 16/9.
    assert classical.gelman_rubin(x).Rc == pytest.approx(np.sqrt((16 / 9 + 3) / (16 / 9 + 1) * 2))


@pytest.mark.parametrize("shape", [-0.3, 0.2, 1.0])
def test_pareto_k_recovers_the_shape(shape):
    draws = np.sort(stats.genpareto.rvs(shape, size=400_000, random_state=1))
    assert tail_shape(draws) == pytest.approx(shape, abs=4 * (1 + shape) / 1897**0.5)


def test_intervals_are_those_of_the_exact_posterior():
    command = "y, likelihood(dbinomial({p},20)) prior({p}, beta(2,20)) mcmcsize(400000) rseed(1) clevel(90)"
    exact = stats.beta(2, 40)
    result, chains = fit(ONE_ZERO, command)
    row = result.tables["summary"].iloc[0]
    assert [row.lower, row["median"], row.upper] == pytest.approx(
        np.quantile(chains.draws, [0.05, 0.5, 0.95])
    )
    assert exact.cdf([row.lower, row.upper]) == pytest.approx(
        [0.05, 0.95], abs=4 * (0.0475 / row.ess_tail) ** 0.5
    )
    result, _ = fit(ONE_ZERO, f"{command} hpd")
    row = result.tables["summary"].iloc[0]
    shortest = optimize.minimize_scalar(
        lambda p: exact.ppf(p + 0.9) - exact.ppf(p), bounds=(0, 0.1)
    )
    assert row.upper - row.lower == pytest.approx(shortest.fun, rel=0.01)
    assert "HPD" in result.text
    assert "[90% cred. interval]" in result.text


@pytest.mark.parametrize(
    ("value", "width", "shown"),
    [
        (0.42697123, 9, ".4269712"),
        (-0.37788201, 9, "-.377882"),
        (1.05443912, 9, "1.054439"),
        (0.00009312, 8, ".000093"),
        (-307.552434, 10, "-307.55243"),
        (9.9999999, 9, "10"),
        (1200, 9, "1200"),
        (1234567.4, 9, "1234567"),
        (123456789, 9, "1.23e+08"),
        (0.00000123456, 9, "1.23e-06"),
        (0, 9, "0"),
        (np.nan, 9, "."),
    ],
)
def test_numbers_are_shown_as_in_stata(value, width, shown):
    assert general(value, width) == shown
