"""What may make a figure unfit to report reaches users who never print the fit."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ONE_ZERO

import bridge


@pytest.fixture
def separated():
    rng = np.random.default_rng(1)
    rare, x = rng.random(400) < 0.1, rng.normal(size=400)
    return pd.DataFrame({"rare": rare * 1, "x": x, "y": ~rare * (rng.logistic(size=400) < x) * 1})


def test_a_prior_that_makes_the_answer_is_a_warning_and_stands_under_the_summary(separated):
    with pytest.warns(bridge.CautionWarning, match=r"default prior.*\{y:rare\}") as heard:
        fit = bridge.bayes("logit y rare x", data=separated, rseed=1, saving="fit")
    (caution,) = [str(warning.message) for warning in heard]
    assert json.loads(fit.result.to_json())["cautions"] == [caution]
    for table in (
        fit.summary(),
        fit.summary(hpd=True)[["mean"]],
        bridge.read_chains("fit.dta").summary(),
    ):
        assert caution in " ".join(repr(table).split())
        assert "default prior" in table._repr_html_()
    assert caution in " ".join(fit.run("bayestest interval {y:rare}, upper(0)").text.split())


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        ("density(normalden({m},-9,1) + normalden({m},9,1))", "has 2 modes"),
        ("t(0,1,.7)", "may not exist"),
    ],
)
def test_several_modes_and_heavy_tails_are_warnings(prior, words):
    with pytest.warns(bridge.CautionWarning, match=words):
        fit = bridge.bayesmh(
            "y = (0*{m})", data=ONE_ZERO, likelihood="normal(1)", prior={"{m}": prior}, rseed=1
        )
    assert fit.converged
    assert " ".join(repr(fit.summary()).split()).count(words) == 1


def test_a_sound_fit_has_a_plain_summary(separated):
    fit = bridge.bayes("logit y x", data=separated, rseed=1)
    assert type(fit.summary()) is pd.DataFrame
    assert not fit.result.cautions


def test_a_plateau_is_a_caution_about_every_parameter_that_goes_along_it():
    x = np.linspace(0.1, 1, 12)
    y = 2 * x / (1.5 + x) + 0.06 * np.random.default_rng(2).normal(size=12)
    result = bridge.Session(pd.DataFrame({"x": x, "y": y})).run(
        "bayesmh y = (exp({v})*x/(exp({k})+x)), likelihood(normal(.0036)) "
        "prior({v k}, normal(0,900)) rseed(1)"
    )
    assert result.scalars["converged"] and result.tables["summary"].upper.min() > 20
    assert len(result.cautions) == 1 and "levels off in {v} and {k}" in result.cautions[0]
