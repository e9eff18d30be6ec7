"""Functions with an argument for each parameter, and functions that read rows for themselves."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bridge

RNG = np.random.default_rng(2)
TRIAL = pd.DataFrame({"x": RNG.normal(size=40), "arm": np.arange(40) % 2})
TRIAL["y"] = 1 + 2 * TRIAL.x + RNG.normal(size=40)
X, Y, KEPT = TRIAL.x.to_numpy(), TRIAL.y.to_numpy(), TRIAL.arm.to_numpy() == 1
WORKSPACE = {"y": Y, "object": SimpleNamespace(y=list(Y))}


def assert_means(fit, expected):
    table = fit.summary()
    assert (abs(table["mean"].to_numpy() - expected) < 4 * table.mcse).all()


@pytest.mark.parametrize("callback", [False, True])
def test_each_parameter_goes_to_its_argument(callback):
    def misfit(y, beta, shift=0, centre=3):
        return np.sum((y - beta[0] - beta[1] * X) ** 2) / 2 + (shift - centre) ** 2

    fit = bridge.bayesmh(
        evaluator=misfit,
        init={"shift": 1, "beta": [0, 0]},
        lower={"beta": -9},
        arguments={"y": Y},
        negate=True,
        callback=callback,
        mcmcsize=1000,
        rseed=1,
    )
    assert fit.names == ["shift", "beta1", "beta2"]
    assert fit.macros["route"] == ("callback" if callback else "translated")
    assert "keeps its default for centre" in " ".join(fit.notes)
    assert_means(fit, [3, *np.polyfit(X, Y, 1)[::-1]])


def test_a_misspelt_parameter_is_refused():
    with pytest.raises(bridge.BridgeError, match="has none named logsd"):
        bridge.bayesmh(evaluator=lambda mu=0, log_sd=0: -mu * mu, init={"mu": 0, "logsd": 0})


def test_a_vector_may_share_its_name_with_its_elements():
    def bell(b, b0=4):
        return -np.sum((b - b0) ** 2)

    assert_means(bridge.bayesmh(evaluator=bell, init={"b0": 0, "b1": 0}, mcmcsize=1000, rseed=1), 4)


def by_loop(mu, y):
    return -sum((a - b) ** 2 for a, b in zip(mu, y, strict=False)) / 2


def closing_over(y):
    return lambda mu: by_loop(mu, y)


def fit_arm(function, **options):
    return bridge.bayesmh(
        "y x if arm == 1", data=TRIAL, evaluator=function, mcmcsize=600, rseed=1, **options
    )


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lambda mu: by_loop(mu, TRIAL.y), {}),
        (lambda mu: by_loop(mu, WORKSPACE["object"].y), {}),
        (lambda mu: -np.sum((WORKSPACE["y"][: len(mu)] - mu) ** 2), {"callback": True}),
        (lambda mu, wide: by_loop(mu, wide[1]), {"arguments": {"wide": np.array([X, Y])}}),
        (closing_over(Y), {}),
        (partial(by_loop, y=Y), {}),
        (by_loop, {"arguments": {"y": Y}}),
    ],
)
def test_rows_read_out_of_step_are_refused(function, options):
    with pytest.raises(bridge.BridgeError, match=r"reads all 40 rows of .* the 20 rows"):
        fit_arm(function, **options)


@pytest.mark.parametrize(
    "function",
    [
        by_loop,
        lambda mu: by_loop(mu, Y[KEPT]),
        lambda mu: by_loop(mu, Y[1::2]),
        partial(lambda mu, wide: by_loop(mu, wide[1, KEPT]), wide=np.array([X, Y])),
        lambda mu, data: by_loop(mu, TRIAL.y[data.index]),
        lambda mu: by_loop(mu, Y[KEPT]) + Y.mean(),
    ],
)
def test_a_function_may_pick_its_own_rows(function):
    assert_means(fit_arm(function), np.polyfit(X[KEPT], Y[KEPT], 1))


@pytest.mark.parametrize("has_rpy2", [True, False])
def test_functions_in_a_file_of_r(has_rpy2, monkeypatch):
    monkeypatch.setattr("bridge.evaluators.r.session.find_spec", lambda name: has_rpy2)
    TRIAL.to_csv("d.csv", index=False)
    Path("model.R").write_text(
        """d <- read.csv("d.csv")
        recycled <- function(mu) sum(dnorm(d$y, mu, log = TRUE))
        folded <- function(parm) list(LP = -parm^2 / 2, parm = abs(parm))
        spread <- function(log.sd, b) -sum((b - 1:2)^2) - (log.sd + 4)^2"""
    )
    session = bridge.Session("d.csv")
    with pytest.raises(bridge.BridgeError, match="reads all 40 rows of d"):
        session.run("bayesmh y x in 1/20, evaluator(recycled, source(model.R))")
    fit = bridge.bayesmh(
        evaluator="spread", source="model.R", init={"b2": 0, "b1": 0, "log_sd": 0}, rseed=1
    )
    assert_means(fit, [2, 1, -4])
    fit = bridge.bayesmh(evaluator="folded", source="model.R", init=[1], mcmcsize=1000, rseed=1)
    assert_means(fit, np.sqrt(2 / np.pi))


def test_defaults_are_starting_values():
    def bell(mu=1.0, b=(0, 0)):
        return -((mu - 5) ** 2) - np.sum((b - np.array([1, 2])) ** 2)

    assert_means(bridge.bayesmh(evaluator=bell, mcmcsize=1000, rseed=1), [5, 1, 2])
    with pytest.raises(bridge.BridgeError, match="has no parameters"):
        bridge.bayesmh(evaluator=lambda theta, power=2: -np.sum(theta**power))
