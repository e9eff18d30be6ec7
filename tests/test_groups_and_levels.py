"""What over() hands to each group, and outcomes whose codes have many digits."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.api.bart import _written
from bridge.commands.by_group import _Unfinished

SHORT = "rseed(1) mcmcsize(200) burnin(100)"
CODES = [1000001, 1000002, 2000003]


@pytest.fixture
def data() -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), np.arange(120)
    return pd.DataFrame(
        {
            "y": rng.normal(5 * (rows // 60)),
            "id": rows // 6,
            "g": rows // 60,
            "t": rng.exponential(size=120),
            "w": rng.integers(1, 3, 120),
            "code": np.repeat(CODES, [60, 40, 20]),
        }
    )


def test_groups_have_the_panel_of_xtset(data):
    session = bridge.Session(data)
    session.run("xtset id")
    means = session.run(f"bayes, over(g) {SHORT}: xtreg y").tables["summary"]["mean"]
    assert means["g1_y:_cons"] - means["g0_y:_cons"] == pytest.approx(5, abs=1)


def test_groups_have_the_weight_of_stset(data):
    session = bridge.Session(data)
    session.run("stset t [fw=w]")
    result = session.run(f"bayes, over(g) {SHORT}: streg, distribution(exponential)")
    assert result.scalars["N"] == data["w"].sum()


def test_groups_of_a_function_without_an_outcome(data):
    def likelihood(theta, data):
        return -((data["y"].to_numpy() - theta[0]) ** 2).sum() / 2

    fit = bridge.bayesmh(
        llevaluator=likelihood,
        init={"a": 0},
        prior={"{a}": "flat"},
        data=data,
        over="g",
        rseed=1,
        mcmcsize=500,
    )
    table = fit.summary()
    errors = table["mean"].to_numpy() - data.groupby("g")["y"].mean().to_numpy()
    assert (np.abs(errors) < 4 * table["mcse"]).all()
    assert np.isnan(fit.scalars["N"])


def test_an_interrupted_group_comes_back_from_another_process():
    assert pickle.loads(pickle.dumps(_Unfinished("group", "draws"))).done == {"group": "draws"}


@pytest.mark.parametrize("command", ["ologit code", "mlogit code, baseoutcome(1000002)"])
def test_long_codes_stay_apart(data, command):
    session = bridge.Session(data)
    session.run(f"bayes, {SHORT}: {command}")
    means = session.run("bayesmargins").tables["summary"]["mean"]
    assert list(means.index) == [f"{code}:margin" for code in CODES]
    assert means.to_numpy() == pytest.approx([1 / 2, 1 / 3, 1 / 6], abs=0.02)
    chosen = session.run("bayesmargins, category(2000003)").tables["summary"]["mean"]
    assert chosen.item() == pytest.approx(means.iloc[2])


def test_text_that_looks_like_a_number_names_its_own_level():
    session = bridge.Session(pd.DataFrame({"g": list("000112") * 50}))
    fit = session.run(f"bayes, {SHORT}: mlogit g, baseoutcome(1)")
    assert list(fit.tables["summary"].index) == ["0:_cons", "2:_cons"]
    chance = session.run("bayesmargins, category(2)").tables["summary"]["mean"]
    assert chance.item() == pytest.approx(1 / 6, abs=0.02)


def test_long_codes_keep_their_labels(data):
    labels = dict(zip(CODES, ["low", "mid", "high"], strict=True))
    data.to_stata("coded.dta", write_index=False, value_labels={"code": labels})
    session = bridge.Session("coded.dta")
    session.run(f"bayes, {SHORT}: ologit code")
    means = session.run("bayesmargins").tables["summary"]["mean"]
    assert list(means.index) == ["low:margin", "mid:margin", "high:margin"]
    chances = session.run("bayespredict p, mean category(mid) rseed(1)").tables["variables"]
    assert chances["p"].mean() == pytest.approx(1 / 3, abs=0.03)


def test_a_fraction_does_not_take_the_label_of_its_whole_part(data):
    data["code"] = data["code"].replace(CODES, [1, 1.5, 2])
    data.to_stata("coded.dta", write_index=False, value_labels={"code": {1: "low", 2: "high"}})
    session = bridge.Session("coded.dta")
    session.run(f"bayes, {SHORT}: ologit code")
    means = session.run("bayesmargins").tables["summary"]["mean"]
    assert list(means.index) == ["low:margin", "1_5:margin", "high:margin"]


def test_a_long_treatment_code_is_written_whole():
    assert _written({"control": 1234567}, "control") == "control(1234567)"
