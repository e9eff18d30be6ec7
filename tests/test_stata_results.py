"""What Stata's own commands, and users' scripts, find in e() and r()."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from wrapper import LOGIT, failure

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in's shell is POSIX")
QUICK = "mcmcsize(500) rseed(1)"
POOLED = (
    "y ibn.g, likelihood(normal({v})) prior({y:ibn.g}, normal(0,{t2})) "
    "prior({y:_cons}, normal(0,100)) prior({v t2}, igamma(1,1))"
)


def use_groups(stata, count):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {"g": np.repeat(np.arange(1, count + 1), 3), "x": rng.normal(size=3 * count)}
    )
    data["y"] = data.x + rng.normal(size=count)[data.g - 1] + rng.normal(size=len(data))
    data.to_stata("groups.dta", write_index=False)
    stata.type("use groups, clear")


def test_predict_and_margins_refuse_and_name_our_commands(new_stata):
    stata = new_stata()
    for line in (
        f"bayesmh {LOGIT} {QUICK} saving(fit)",
        "chains use fit",
        "bayesfactor ttest x, draws(1000)",
        f"bayes, {QUICK}: logit sick x",
    ):
        stata.type(f"quietly bridge {line}")
        assert stata.e["marginsnotok"] == "_ALL" and "prefix" not in stata.e
        for command in ["predict p", "margins, dydx(x)"][: 1 + ("b" in stata.e)]:
            code, message = failure(stata, f"quietly {command}")
            assert code == 321 and "bridge bayespredict" in message and "bayesmargins" in message
    assert "p" not in stata.data and stata.e["cmdname"] == "logit"
    assert f"sick:x {stata.e['b'].values[0, 0]:.3f}" in stata.type("etable")
    del stata.e["margins_prolog"]
    assert failure(stata, "margins, dydx(x)")[0] == 322


def test_if_and_weights_run_under_the_callers_version(new_stata, survey):
    stata = new_stata()
    stata.type(f"quietly bridge bayes, {QUICK}: logit sick x")
    slope = stata.e["b"].values[0, 0]
    line = f"bridge bayes, {QUICK}: logit sick x if x < e(b)[1,1] [fw=colsof(e(b))]"
    assert failure(stata, f"version 14: {line}")[0] == 509
    stata.type(line)
    assert stata.e["N"] == 2 * (survey.x < slope).sum()


@pytest.mark.parametrize("system", ["Unix", "Windows"])
def test_draws_are_saved_in_a_tempfile_and_outlive_it(new_stata, system):
    stata = new_stata(os=system)
    stata.type('tempfile draws replicates\nquietly save "`draws\'"')
    path = Path(stata.frame.locals["draws"])
    stata.type(f'bridge bayes, {QUICK} saving("`draws\'", replace): logit sick x')
    stata.type('bridge bayespredict {_ysim} in 1/2, saving("`replicates\'")')
    stata.type('bridge bayesstats summary {_ysim} using "`replicates\'"')
    assert stata.e["filename"] == str(path) and not list(path.parent.glob("S[Tt]*.dta"))
    stata.type('use "`draws\'"')
    mean = np.average(stata.data["eq1_p1"], weights=stata.data["_frequency"])
    assert mean == pytest.approx(stata.e["b"].values[0, 0])
    path.unlink()
    assert "Median" in stata.type("bridge")


def test_matrices_are_posted_however_many_groups_there_are(new_stata):
    stata = new_stata()
    use_groups(stata, 900)
    assert stata.type(f"quietly bridge bayes, {QUICK}: mixed y x || g:").count("e(") == 0
    assert stata.e["b"].columns == ["y:x", "y:_cons", "U0:sigma2", "e.y:sigma2"]
    assert [stata.e[name].values.shape for name in ("V", "mean", "cri")] == [(4, 4), (1, 4), (2, 4)]


def test_only_an_old_stata_is_told_to_raise_matsize(new_stata):
    stata = new_stata(15)
    stata.c["matsize"] = 3.0
    assert "set matsize" in " ".join(stata.type(f"quietly bridge bayesmh {LOGIT} {QUICK}").split())


def test_posting_takes_as_many_statements_for_a_large_matrix_as_for_a_small_one(new_stata):
    stata, counts = new_stata(), []
    use_groups(stata, 40)
    # A command also sends the active results, so both fits must find some.
    stata.type(f"quietly bridge bayes, {QUICK}: regress y")
    for regressors in ("x", "x i.g"):
        statements = []
        stata.before_statement = statements.append
        stata.type(f"quietly bridge bayes, {QUICK}: regress y {regressors}")
        counts.append(sum("matrix" in text or "mata" in text for text in statements))
    assert counts[0] == counts[1] and stata.e["V"].values.shape == (43, 43)
    assert np.isnan(stata.r["table"].values[2]).all()


def test_comparisons_of_several_chains_have_a_column_that_counts_them(new_stata):
    stata, fits = new_stata(), {}
    for name, chains, regressors in (("one", 1, ""), ("null", 3, ""), ("full", 2, "x")):
        stata.type(f"quietly bridge bayes, {QUICK} nchains({chains}): logit sick {regressors}")
        stata.type(f"estimates store {name}")
        fits[name] = [chains, stata.e["dic"], stata.e["lml"]]
    gap = fits["full"][2] - fits["null"][2]
    stata.type("bridge bayesstats ic null full one")
    assert stata.r["ic"].columns == ["Chains", "DIC", "log(ML)", "log(BF)"]
    assert stata.r["ic"].values[1].tolist() == [*fits["full"], gap]
    assert stata.r["ic"].values[:, 0].tolist() == [3, 2, 1] and stata.r["nchains"] == 3
    stata.type("bridge bayestest model null full")
    assert stata.r["test"].values[1] == pytest.approx([2, fits["full"][2], 0.5, expit(gap)])
    for options, name, columns in (
        ("one", "ic", ["DIC", "log(ML)", "log(BF)"]),
        ("null, diconly", "ic", ["Chains", "DIC"]),
        ("null, diconly chains(2)", "ic", ["DIC"]),
        ("null, diconly sepchains", "ic_chain3", ["DIC"]),
    ):
        stata.type(f"bridge bayesstats ic {options}")
        assert stata.r[name].columns == columns


@pytest.mark.parametrize("levels", [20, 21])
def test_every_level_of_an_ordinary_factor_is_stored(new_stata, levels):
    stata = new_stata()
    use_groups(stata, levels)
    stata.type(f"quietly bridge bayesmh {POOLED} {QUICK} saving(fit)\nbridge bayesstats summary")
    names, saved = stata.e["parnames"].split(), pd.read_stata("fit.dta")
    assert len(names) == levels + 3 and names == stata.e["mean"].columns == stata.r["summary"].rows
    means = np.average(saved[stata.e["postvars"].split()], axis=0, weights=saved["_frequency"])
    assert stata.e["mean"].values[0] == pytest.approx(means)


def test_levels_that_no_matrix_could_hold_are_left_out_of_them_with_a_word(new_stata):
    stata = new_stata()
    use_groups(stata, 30)
    line = f"quietly bridge bayesmh {POOLED.replace('ibn.', 'i.')} {QUICK} nchains(2)"
    stata.type(line)
    whole, table = stata.e, stata.r["table"].values
    stata.c["max_matdim"] = 25.0
    shown = stata.type(line)
    assert "leave out the levels" in " ".join(shown.split())
    assert stata.e["parnames"] == whole["parnames"] and stata.e["b"].columns[0] == "y:_cons"
    for name in ("b", "cri", "init"):
        assert stata.e[name].values.tolist() == whole[name].values[:, 30:].tolist()
    np.testing.assert_allclose(stata.e["V"].values, whole["V"].values[30:, 30:])
    np.testing.assert_array_equal(stata.r["table"].values, table[:, 30:])
    stata.type("bridge")
    np.testing.assert_array_equal(stata.r["table"].values, table[:, 30:])


def test_a_macro_that_stata_could_not_hold_is_named_and_the_rest_posted(new_stata):
    stata = new_stata()
    use_groups(stata, 100)
    stata.c |= {"macrolen": 700.0, "max_matdim": 25.0}
    shown = " ".join(stata.type(f"quietly bridge bayesmh {POOLED} {QUICK}").split())
    assert "e(parnames) and e(postvars) could not be set" in shown and "b" in stata.e


def test_the_groups_of_over_name_their_saved_variables(new_stata):
    stata = new_stata()
    stata.type(f"quietly bridge bayes, {QUICK} over(b) saving(fit): logit sick x")
    saved = pd.read_stata("fit.dta")
    means = np.average(saved[stata.e["postvars"].split()], axis=0, weights=saved["_frequency"])
    assert stata.e["mean"].values[0] == pytest.approx(means)
