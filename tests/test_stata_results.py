"""What Stata's own commands, and users' scripts, find in e() and r()."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from wrapper import LOGIT, failure

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in's shell is POSIX")
QUICK = "mcmcsize(500) rseed(1)"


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
    stata.type('tempfile draws replicates\nquietly save "`draws\'"\nuse données')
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
    for regressors in ("x", "x i.g"):
        statements = []
        stata.before_statement = statements.append
        stata.type(f"quietly bridge bayes, {QUICK}: regress y {regressors}")
        counts.append(sum(text.startswith(("matrix", "mata")) for text in statements))
    assert counts[0] == counts[1] and stata.e["V"].values.shape == (43, 43)
    assert np.isnan(stata.r["table"].values[2]).all()
