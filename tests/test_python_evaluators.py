"""Evaluators that are Python functions."""

import math
from pathlib import Path

import numpy as np
import pytest
from helpers import fit
from scipy import special, stats

import bridge
from bridge.cli import main

RNG = np.random.default_rng(5)
X = np.column_stack([np.ones(60), RNG.normal(size=60)])
Y, HIT = X @ [0.5, -0.3] + RNG.normal(size=60), RNG.random(60) < 0.4


def branching(theta):
    a, b = theta
    if a < -2 or abs(b) > 2.5:
        return -np.inf
    total = -np.sum((Y - a) ** 2) / 2 if a > b else -np.abs(Y - a).sum()
    total -= b * b
    return total


def looping(theta):
    level, total = 0.0, 0.0
    for y in Y[:12]:
        level = theta["a"] * level / 2 + theta["b"]
        total += -((y - level) ** 2)
    return total


def in_place(theta):
    residual = X @ theta
    residual -= Y
    return -0.5 * residual.dot(residual) - np.sum(np.diff(theta) ** 2)


TRACED = {
    "rows": lambda t: np.where(HIT, special.log_expit(X @ t), -np.logaddexp(0, np.dot(X, t))),
    "masks": lambda t: (
        special.log_ndtr((t @ X.T)[HIT]).sum() + np.log(special.ndtr(-(X @ t)[~HIT])).sum()
    ),
    "slices": lambda t: (
        -np.mean(np.clip(Y[:9] - t[-1:], -1, 1) ** 2) * 9 - np.max(np.abs(t)) - np.prod(t * t)
    ),
    "gamma": lambda t: np.sum(
        special.xlogy(np.exp(t[0]), Y**2)
        - Y**2 * np.exp(t[1])
        + np.exp(t[0]) * t[1]
        - special.gammaln(np.exp(t[0]))
    ),
    "any": lambda t: math.nan if np.any(t > 2.5) else -(t**2).sum(),
    "branching": branching,
    "looping": looping,
    "in_place": in_place,
}
CALLED = {
    "plain numbers": lambda t: stats.norm.logpdf(Y, t[0], math.exp(t[1])),
    "norm has no": lambda t: -(np.linalg.norm(t) ** 2),
    "where Python gave": lambda t: -(t**2).sum() + RNG.normal(0, 0.001),
}


def run(function, **options):
    limits = {"lower": {"a": -3, "b": -3}, "upper": {"a": 3, "b": 3}}
    return bridge.bayesmh(
        evaluator=function, init={"a": 0.1, "b": 0.2}, rseed=1, **limits, **options
    )


@pytest.mark.parametrize("name", TRACED)
def test_a_traced_function_gives_its_own_values_and_the_callbacks_posterior(name):
    traced, called = run(TRACED[name]), run(TRACED[name], callback=True, mcmcsize=3000)
    assert (traced.macros["route"], called.macros["route"]) == ("translated", "callback")
    points = [
        dict(zip("ab", p, strict=True)) if name == "looping" else p for p in traced.draws[0, :40]
    ]
    own = [np.sum(TRACED[name](point)) for point in points]
    np.testing.assert_allclose(traced.log_posterior[0, :40], own, rtol=0, atol=1e-10)
    first, second = traced.summary(), called.summary()
    assert (abs(first["mean"] - second["mean"]) < 4 * np.hypot(first.mcse, second.mcse)).all()


@pytest.mark.parametrize("reason", CALLED)
def test_any_other_function_is_called_and_the_output_says_why(reason):
    result = run(CALLED[reason], mcmcsize=1000)
    assert result.macros["route"] == "callback" and result.converged
    assert reason in " ".join(result.notes)


def spread(mean, log_sd, tail, data):
    z = (data.y - mean) / np.exp(log_sd)
    return -0.5 * z**2 - log_sd - 0.5 * np.log(2 * np.pi) + 0 * tail


@pytest.mark.parametrize("callback", [False, True])
def test_predictors_parameters_and_the_rows_used_are_passed(frame, callback):
    priors = {"{y:} {b:} {tail}": "normal(0,4)"}
    own = bridge.bayesmh(
        "(y x) (b z) if a > 1",
        data=frame,
        llevaluator=spread,
        parameters=["tail"],
        prior=priors,
        callback=callback,
        rseed=1,
    )
    exact, _ = fit(
        frame,
        "y x if a > 1, likelihood(normal(exp(2*{b:z, xb}))) prior({y:} {b:}, normal(0,4)) rseed(1)",
    )
    assert own.macros["route"] == ("callback" if callback else "translated")
    assert own.scalars["lml"] == pytest.approx(exact.scalars["lml"], abs=0.05)


def test_the_shell_loads_a_function_from_a_file(frame, capsys):
    frame.to_csv("d.csv", index=False)
    Path("model.py").write_text("def misfit(xb, data):\n    return (data['y'] - xb) ** 2 / 2\n")
    command = "bayesmh y x, llevaluator(misfit, source(model.py) negate) prior({y:}, flat) rseed(1)"
    assert main(["run", "--data", "d.csv", command]) == 0
    assert "misfit was translated, and agreed with Python" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda t: "high", r"\{a\} = 0.1 and \{b\} = 0.2: it returned 'high'"),
        (lambda t: None, "it returned None"),
        (lambda t: (-t @ t, 20 * t[0]), "not a total or a value for each row"),
        (lambda t: -((Y[:, None] - X @ t) ** 2), "not a total or a value for each row"),
        (lambda t: np.inf if t[0] < 0 else -t @ t, "infinitely high"),
        (lambda t: t[5], "line .*IndexError"),
        (lambda t: math.log(t[0] + 1) - t @ t, "ValueError: .*(domain|positive)"),
    ],
)
def test_a_function_that_fails_shows_where(function, message):
    with pytest.raises(bridge.BridgeError, match=message):
        run(function)


@pytest.mark.parametrize("callback", [False, True])
def test_parameters_columns_and_further_arguments_go_by_name(frame, callback):
    def own(xb, high, shift, low, y, data=None):
        return -((y - xb) ** 2).sum() - (high - shift) ** 2 - (low + len(data)) ** 2

    found = bridge.bayesmh(
        "y",
        data=frame,
        evaluator=own,
        parameters=["low", "high"],
        arguments={"shift": 5},
        callback=callback,
        rseed=1,
    ).summary()
    exact = np.array([frame.y.mean(), -len(frame), 5])
    assert (abs(found["mean"][["y:_cons", "low", "high"]] - exact) < 4 * found.mcse.max()).all()


def test_a_noisy_likelihood_repeats_and_leaves_numpys_generator_alone():
    def noisy(theta):
        return -theta @ theta / 2 + np.random.normal(-0.125, 0.5)  # noqa: NPY002

    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (bridge.bayesmh(evaluator=noisy, init=np.ones(2), rseed=1) for _ in range(2))
    assert first.names == ["theta1", "theta2"] and (first.draws == second.draws).all()
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
    np.testing.assert_allclose(first.summary()["sd"], 1, atol=0.05)


def test_a_file_can_import_its_neighbours():
    Path("models").mkdir()
    Path("models/centre_of_mine.py").write_text("CENTRE = 4")
    Path("models/m.py").write_text(
        "from centre_of_mine import CENTRE\nf = lambda t: -(t - CENTRE) ** 2"
    )
    found = bridge.bayesmh(evaluator="f", source="models/m.py", init=[0], rseed=1).summary()
    assert abs(found["mean"].item() - 4) < 4 * found["mcse"].item()
