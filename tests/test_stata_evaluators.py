"""Stata evaluators through the wrapper: translated, and called back in the stand-in."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from evaluators import CASES
from scipy import stats
from standin import expressions
from wrapper import LOGIT, failure

import bridge

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in's shell is POSIX")


def assert_same_posterior(first, second):
    errors = np.hypot(first["mcse"].values, second["mcse"].values)
    assert (abs(first["mean"].values - second["mean"].values) <= 4 * errors).all()
    np.testing.assert_allclose(first["sd"].values, second["sd"].values, rtol=0.2)
    assert abs(first["lml"] - second["lml"]) < 4 * np.hypot(first["lml_se"], second["lml_se"])
    assert first["converged"] == second["converged"] == 1


def forcing_callback(model):
    return re.sub(r"(evaluator\(\w+),?", r"\1, callback ", model)


@pytest.mark.parametrize("name", CASES)
def test_both_routes_give_the_same_posterior(new_stata, name):
    stata, case = new_stata(), CASES[name]
    if name == "nodata":
        Path("nodata.ado").write_text(case.source + "\n")
    else:
        stata.type(case.source)
    shown = stata.type(f"bridge bayesmh {case.model} rseed(1)")
    assert stata.e["route"] == "translated" and "agreed with Stata at" in shown
    translated = stata.e
    stata.type(f"bridge bayesmh {forcing_callback(case.model)} mcmcsize(1000) rseed(2)")
    assert stata.e["route"] == "callback"
    assert_same_posterior(translated, stata.e)
    assert not (stata.scalars or stata.matrices) and not any(n.startswith("_") for n in stata.data)


def test_an_evaluator_that_calls_an_estimation_command_is_called_back_frugally(new_stata):
    stata, calls = new_stata(14), []
    shutil.copy(ROOT / "fixtures" / "hurdle.dta", ".")
    d = pd.read_stata("hurdle.dta").astype(float)
    some, side = d[d.hours > 0].to_numpy().T, np.sign(d.hours.to_numpy() - 1e-9)

    def churdle(stata, text):
        b, (lnsig,) = (stata.matrices[name].values[0] for name in re.findall(r"__\d+", text))
        mean, sd = b[1] + b[0] * some[1], np.exp(lnsig)
        rows = stats.norm._logpdf((some[0] - mean) / sd) - lnsig - stats.norm._logcdf(mean / sd)
        total = rows.sum() + stats.norm._logcdf(side * (b[3] + b[2] * d.commute.to_numpy())).sum()
        stata.e = {"cmd": "churdle", "ll": total if np.isfinite(total) else np.nan}
        calls.append(text)

    stata.natives["churdle"] = churdle
    stata.type(
        "use hurdle.dta\ngenerate byte hours0 = hours == 0\nprogram viachurdle\nargs lnf\n"
        "churdle linear $MH_y1 $MH_y1x1, select($MH_y2x1) from($MH_b $MH_p) iterate(0)\n"
        "scalar `lnf' = e(ll)\nend"
    )
    shown = stata.type(
        "bridge bayesmh (hours age) (hours0 commute), llevaluator(viachurdle, parameters({lnsig})) "
        "prior({hours:} {hours0:} {lnsig}, flat) dots rseed(14)"
    )
    assert "line 2 (churdle linear" in " ".join(shown.split())
    assert stata.e["evaluations"] == len(calls) and stata.e["round_trips"] < 220
    assert min(stata.e[size].values.min() for size in ("ess", "ess_bulk")) > 0.27 * len(calls)
    sizes = [float(size.replace(",", "")) for size in re.findall(r"ESS so far ([\d,]+)", shown)]
    assert len(sizes) >= 10 and sizes[-1] == pytest.approx(stata.e["ess"].values.min(), abs=1)
    (example,) = bridge.do(ROOT / "examples" / "hurdle.do")
    table = example.tables["summary"]
    assert (abs(stata.e["mean"].values[0] - table["mean"]) < 6 * table.mcse).all()


def test_a_translation_that_disagrees_with_stata_is_not_sampled(new_stata, monkeypatch):
    stata = new_stata()
    monkeypatch.setitem(expressions.FUNCTIONS, "log", lambda x: 1.000001 * np.log(x))
    stata.type(CASES["cll"].source)
    shown = stata.type(f"bridge bayesmh {CASES['cll'].model} mcmcsize(500) rseed(1)")
    assert stata.e["route"] == "callback" and "where Stata gave" in " ".join(shown.split())


def test_an_evaluator_reads_statas_globals_scalars_and_matrices(new_stata):
    stata = new_stata()
    stata.type(
        "global spread 2\nscalar centre = 5\nmatrix M = (1, 3)\nprogram outer\nargs lnp a\n"
        "scalar `lnp' = lnnormalden(`a', centre + M[1,2], $spread)\nend"
    )
    stata.type("bridge bayesmh y, noconstant evaluator(outer, parameters({a})) rseed(1)")
    assert stata.e["route"] == "translated" and np.isnan(stata.e["dic"])
    assert stata.e["mean"].values[0, 0] == pytest.approx(8, abs=0.1)
    assert (
        stata.type("quietly bridge bayesmh y, nocons evaluator(outer, param({a})) mcmcsize(500)")
        == ""
    )
    assert stata.e["route"] == "callback"


def test_a_callback_with_floats_an_unguarded_sum_and_a_sort_is_still_right(new_stata, survey):
    stata = new_stata()
    stata.type(
        "program rough\nargs out xb\ntempvar l\nsort z\n"
        "generate `l' = ln(cond($MH_y, invlogit(`xb'), 1 - invlogit(`xb')))\n"
        "summarize `l', meanonly\nscalar `out' = r(sum)\nend"
    )
    stata.type("bridge bayesmh sick x, likelihood(logit) prior({sick:}, flat) rseed(1)")
    built_in = stata.e
    stata.type(
        "bridge bayesmh sick x, llevaluator(rough) prior({sick:}, flat) mcmcsize(1500) rseed(1)"
    )
    assert_same_posterior(built_in, stata.e)
    assert stata.data["x"].tolist() == survey.x.tolist()


@pytest.mark.parametrize("options", ["", "method(rwmh) mcmcsize(1200) burnin(200)"])
def test_a_callback_copes_with_heavy_tails_and_with_the_random_walk(new_stata, options):
    stata, df = new_stata(), 9 if options else 1
    stata.type(f"program tails\nargs lnp a\nscalar `lnp' = -{df + 1}/2*ln(1 + `a'^2/{df})\nend")
    model = "y, nocons evaluator(tails, parameters({a}) callback) rseed(1) clevel(80)"
    stata.type(f"bridge bayesmh {model} {options or 'mcmcsize(3000)'}")
    assert stata.e["converged"] == 1
    shares = stats.t.cdf(stata.e["cri"].values[:, 0], df)
    assert abs(shares - [0.1, 0.9]).max() < 4 * np.sqrt(0.09 / stata.e["ess_tail"].values[0, 0])


@pytest.mark.parametrize(
    ("body", "code", "messages"),
    [
        (
            "scalar `out' = absent",
            111,
            ["absent not found", "Evaluator bad failed with r(111) at {y:_cons} = 0"],
        ),
        (
            "if `xb' > .5 exit 459\nscalar `out' = -(`xb' - 1)^2",
            459,
            ["Evaluator bad failed with r(459)"],
        ),
        ("sort x", 198, ["No feasible start", "bad returns a missing value"]),
    ],
)
def test_an_evaluator_that_fails_gives_statas_message_and_ours(new_stata, body, code, messages):
    stata = new_stata()
    stata.type(f"bridge bayesmh {LOGIT}\nprogram bad\nargs out xb\n{body}\nend")
    found = failure(stata, "bridge bayesmh y, llevaluator(bad) prior({y:}, flat)")
    assert found[0] == code and all(message in found[1] for message in messages)
    assert stata.e == {} and list(stata.globals) == ["MCMCBRIDGE_RUNS"]


def test_errors_far_away_and_a_generated_result_suit_a_callback(new_stata):
    stata = new_stata()
    stata.type(
        "program picky\nargs lnfj lnprior xb\nsort x\nif abs(`xb') > 9 exit 459\n"
        "generate double `lnfj' = 0\nscalar `lnprior' = lnnormalden(`xb', 1, .5)\nend"
    )
    shown = stata.type("bridge bayesmh y, evaluator(picky) mcmcsize(1000) rseed(1)")
    assert "far from the posterior" in " ".join(shown.split())
    assert stata.e["mean"].values[0, 0] == pytest.approx(1, abs=4 * stata.e["mcse"].values[0, 0])
    assert stata.e["dic"] == 0


def test_loo_calls_a_program_back_for_its_rows(new_stata, survey):
    stata = new_stata()
    stata.type(
        "program own\nargs lnfj xb\nsort x\n"
        "quietly replace `lnfj' = ln(invlogit((2 * sick - 1) * `xb')) if $MH_touse\nend\n"
        "bridge bayesmh sick x if z > 45, llevaluator(own, callback) prior({sick:}, normal(0,9)) "
        "mcmcsize(400) rseed(1) saving(own)\nbridge bayesstats waic, pointwise"
    )
    used = survey[survey.z > 45]
    slope, constant = bridge.read_chains("own.dta").draws[0].T
    logs = -np.logaddexp(
        0, (1 - 2 * used.sick.to_numpy()) * (np.outer(slope, used.x).T + constant).T
    )
    exact = np.log(np.exp(logs).mean(axis=0)) - logs.var(axis=0, ddof=1)
    np.testing.assert_allclose(stata.r["pointwise"].values[:, 0], exact)
    assert stata.e["cmd"] == "bridge" and stata.sample.sum() == len(used)
    assert list(stata.data) == [*survey, "name"]
