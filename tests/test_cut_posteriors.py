"""A translation is dropped if it cuts off part of the posterior, and kept if it does not."""

import math

import numpy as np
import pytest
from scipy import stats
from standin import expressions

import bridge
from bridge.evaluators.python import tracing
from bridge.graph import ops


@pytest.fixture
def only_after_the_run(monkeypatch):
    """The points that are compared before the run might meet a cut by luck."""
    monkeypatch.setattr("bridge.evaluators.routes._CHECKED_DISTANCES", np.zeros(1))


def cut_below(limit, instead=math.nan):
    """A faulty absolute value, which gives up below a limit."""
    return lambda x: ops.select(x < limit, instead, ops.absolute(x))


def normal_by_fabs(theta):
    return -(np.fabs(theta[0]) ** 2 + np.sum(theta[1:] ** 2)) / 2


@pytest.mark.parametrize("method", ["auto", "rwmh"])
def test_a_tail_that_only_the_translation_rejects_is_found(monkeypatch, only_after_the_run, method):
    monkeypatch.setitem(tracing._NUMERIC, "fabs", cut_below(-2.2))
    fit = bridge.bayesmh(evaluator=normal_by_fabs, init=[0, 0], method=method, rseed=1)
    assert fit.macros["route"] == "callback"
    assert np.mean(fit.draws[0, :, 0] < -2.2) == pytest.approx(stats.norm.cdf(-2.2), abs=0.01)


@pytest.mark.parametrize("instead", [math.nan, math.inf, 1e6])
def test_one_cut_among_many_parameters_is_found(monkeypatch, only_after_the_run, instead):
    monkeypatch.setitem(tracing._NUMERIC, "fabs", cut_below(-2.5, instead))
    fit = bridge.bayesmh(evaluator=normal_by_fabs, init=np.zeros(8), mcmcsize=500, rseed=1)
    assert fit.macros["route"] == "callback"


def test_a_cut_across_correlated_parameters_is_found(monkeypatch, only_after_the_run):
    monkeypatch.setitem(tracing._NUMERIC, "fabs", cut_below(-2.5))

    def ridge(theta):
        return -(np.fabs(100 * (theta[0] - theta[1])) ** 2 + theta[1] ** 2) / 2

    fit = bridge.bayesmh(evaluator=ridge, init=[0, 0], mcmcsize=1000, rseed=1)
    assert fit.macros["route"] == "callback"


def test_a_cut_far_from_the_posterior_does_no_harm(monkeypatch):
    monkeypatch.setitem(tracing._NUMERIC, "fabs", cut_below(-11))
    fit = bridge.bayesmh(evaluator=normal_by_fabs, init=[0], mcmcsize=1000, rseed=1)
    assert fit.macros["route"] == "translated"


def test_the_host_is_never_asked_beyond_the_limits():
    calls = []
    fit = bridge.bayesmh(
        evaluator=lambda theta: calls.append(theta[0]) or -theta[0],
        init={"a": 1},
        lower={"a": 0},
        rseed=1,
    )
    assert fit.macros["route"] == "translated"
    assert min(x for x in calls if isinstance(x, float)) >= 0


def test_stata_is_asked_too(new_stata, monkeypatch, only_after_the_run):
    """The engine's square root rejects a tail of the posterior that this Stata's allows."""
    stata = new_stata()
    monkeypatch.setitem(expressions.FUNCTIONS, "sqrt", lambda x: np.sqrt(np.abs(x)))
    stata.type("program cut\nargs lnp a\nscalar `lnp' = -(`a'^2) / 2 + 0 * sqrt(`a' + 2.5)\nend")
    shown = stata.type(
        "bridge bayesmh sick, noconstant evaluator(cut, parameters({a})) mcmcsize(200) rseed(1)"
    )
    assert "gave missing where Stata gave" in " ".join(shown.split())
