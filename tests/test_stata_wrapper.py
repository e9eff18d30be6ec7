"""The shipped .ado files, run by the stand-in against the real engine."""

import os
import re
from dataclasses import replace

import numpy as np
import pytest
import saved_chains
from helpers import fit
from standin import StataError, Unknown
from wrapper import LOGIT, edit, failure, run_folders

import bridge

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in's shell is POSIX")
SLOW_CHECKS = ["Fits", "Afterwards", "OwnCommands"]


def check_a_fit(stata, survey):
    stata.type("sort z\nquietly summarize x, meanonly")
    before = dict(stata.data), stata.c["filename"], stata.c["changed"], stata.order
    shown = stata.type(f"bridge bayesmh {LOGIT.replace(',', ' if x > r(mean) - 1,', 1)} rseed(1)")
    chosen = survey.sort_values("z").query("x > x.mean() - 1")
    result, chains = fit(chosen, f"{LOGIT} rseed(1)")
    assert shown == f"\n{result.text}\n"
    assert all(np.array_equal(stata.data[name], before[0][name]) for name in stata.data | before[0])
    assert (stata.c["filename"], stata.c["changed"], stata.order) == before[1:]
    assert stata.sample.tolist() == (stata.data["x"] > survey.x.mean() - 1).tolist()
    e, table = stata.e, result.tables["summary"]
    assert e["b"].columns == ["sick:x", "sick:1b.a", "sick:2.a", "sick:3.a", "sick:_cons"]
    assert e["b"].values[0].tolist() == np.insert(table["mean"], 1, 0).tolist()
    assert e["cri"].values[:, 0].tolist() == [table.lower.iloc[0], table.upper.iloc[0]]
    np.testing.assert_allclose(e["V"].values[2:, 2:], np.cov(chains.draws[0, :, 1:].T))
    assert (e["cmd"], e["N"], e["dic"], list(e)[-1]) == (
        "bridge",
        len(chosen),
        result.scalars["dic"],
        "cmd",
    )
    assert stata.r["table"].values[[0, 4], 0].tolist() == [
        e["b"].values[0, 0],
        e["cri"].values[0, 0],
    ]
    assert list(stata.globals) == ["MCMCBRIDGE_RUNS"]
    assert not (stata.files or stata.matrices or stata.scalars or run_folders(stata))


def test_a_fit_shows_the_engines_table_posts_it_and_leaves_the_rest_alone(stata, survey):
    check_a_fit(stata, survey)


@pytest.mark.parametrize("settings", [{"has_python": False}, {"version": 15, "os": "Windows"}])
def test_the_launcher_serves_where_python_does_not(new_stata, survey, settings):
    check_a_fit(new_stata(**settings), survey)


def test_windows_in_batch_mode_needs_python(new_stata):
    code, message = failure(new_stata(15, os="Windows", mode="batch"), f"bridge bayesmh {LOGIT}")
    assert code == 499 and "batch mode" in message
    assert "Median" in new_stata(os="Windows", mode="batch").type(f"bridge bayesmh {LOGIT}")


def test_a_python_that_nobody_set_up_is_started_only_where_nothing_else_works(new_stata):
    fit_line = f"bridge bayesmh {LOGIT} mcmcsize(500)"
    stata = new_stata(has_python="crashes")
    stata.c["python_exec"] = ""
    assert "Median" in stata.type(fit_line)
    stata.natives |= dict.fromkeys(SLOW_CHECKS, lambda *_: None)
    assert "Python was not tried" in stata.type("bridge selftest")
    stata.c["python_exec"] = "/usr/bin/python3"
    stata.type("global MCMCBRIDGE_TRANSPORT files")
    assert "Python was not tried" in stata.type("bridge selftest")
    for settings, transport in (({"os": "Windows", "mode": "batch"}, ""), ({}, "python")):
        stata = new_stata(**settings)
        stata.c["python_exec"] = ""
        stata.type(f"global MCMCBRIDGE_TRANSPORT {transport}")
        assert failure(stata, "bridge")[0] == 301 and "mcmcbridge_shim" in stata.modules


def test_selftest_passes_and_can_fail(stata):
    stata.type(f"quietly bridge bayesmh {LOGIT}")
    before = stata.e, list(stata.data)
    stata.natives |= dict.fromkeys(["twoway", "graph"], lambda *_: None)
    if stata.c["stata_version"] < 16:
        stata.natives["Afterwards"] = lambda *_: None  # It is the same in every version.
    shown = stata.type("bridge selftest")
    assert "All checks passed" in shown and "margins refuses" in shown
    assert ("etable" in shown) == (stata.c.get("collect_current") == "default")
    assert (stata.e, list(stata.data)) == before
    stata.natives |= dict.fromkeys(SLOW_CHECKS, lambda *_: None)
    stata.c["type"] = "byte"
    code, message = failure(stata, "bridge selftest")
    assert code == 9 and "FAILED generate stores a float" in message


def test_set_seed_repeats_a_run_on_either_transport(new_stata):
    runs = []
    for stata, seed in ((new_stata(18), 1), (new_stata(14), 1), (new_stata(18), 2)):
        assert stata.type(f"set seed {seed}\nquietly bridge bayesmh {LOGIT}") == ""
        runs.append(stata.e["run"])
    assert runs[0] == runs[1] != runs[2]


def test_replay_reads_e_and_never_the_last_run(new_stata):
    stata = new_stata()
    assert failure(stata, "bridge")[0] == 301
    first = stata.type(f"bridge bayesmh {LOGIT}\nestimates store first")
    stata.type(f'bridge bayesmh {LOGIT} saving("my fit (é)")\nestimates store second')
    assert stata.type("estimates restore first\nestimates replay") == first
    later = new_stata(14)
    later.e = dict(stata.e)
    assert "HPD" in later.type("bridge bayesmh, hpd saving(kept)")
    assert later.e["filename"] == "kept.dta"
    assert bridge.read_chains("kept").draws[0, :, 0].mean() == pytest.approx(
        later.e["b"].values[0, 0]
    )


def test_names_in_options_come_from_stata_as_do_weights_and_lags(new_stata, survey):
    stata = new_stata()
    stata.functions["odd"] = lambda x: x % 2
    stata.type(
        "generate double t = 200 - _n\ntsset t\nscalar centre = 1/3\nmatrix V = (2, 0 \\ 0, 9)\nmatrix b0 = (1, 2)"
    )
    options = "likelihood(normal({})) prior({{y:}}, normal({},{})) method(rwmh) rseed(1) covariance({}) initial({})"
    stata.type(
        "bridge bayesmh y L.x if odd(t) in 1/99 [fw=w+1], "
        + options.format("V[1,1]", "centre", "V[2,2]", "V", "{y:} b0")
    )
    result, _ = fit(
        survey.assign(t=199 - np.arange(150)),
        "y L.x if mod(t,2) in 1/99 [fw=w+1], "
        + options.format(2, 1 / 3, 9, "(2,0\\0,9)", "{y:L.x} 1 {y:_cons} 2"),
        "tsset t",
    )
    assert stata.e["mean"].values[0].tolist() == result.tables["summary"]["mean"].tolist()
    assert stata.e["N"] == result.scalars["N"]


def test_wildcards_ranges_and_abbreviations_find_their_variables(new_stata):
    stata = new_stata()
    stata.type("bridge bayesmh mas a-w vis* wa?t, likelihood(normal(1)) prior({mass:}, flat)")
    assert stata.e["parnames"].replace("mass:", "") == "a b w visits wait _cons"
    assert "Did you mean visits?" in failure(stata, "bridge bayesmh y vists, likelihood(logit)")[1]


def test_a_users_text_stays_text(new_stata):
    stata = new_stata()
    text = '$HOME `x\' {err} "q" é\\'
    stata.globals["HOME"] = stata.frame.locals["x"] = "expanded"
    stata.execute(f'bridge bayesmh {LOGIT} title(`"{text}"\')')
    assert text in stata.output and stata.e["title"] == text and text in stata.e["cmdline"]


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("bayesmh sick dose, likelihood(logit)", 111, "Variable dose not found"),
        ("bayesmh sick x, likelihood(logit)", 198, "No prior for {sick:x}"),
        (f"bayesmh {LOGIT} saving(données, replace)", 198, "would overwrite the data"),
        (f"bayesmh {LOGIT.replace(',', ' if nothing,', 1)}", 111, "nothing not found"),
        (f"bayesmh {LOGIT.replace(',', ' if 0,', 1)}", 2000, "No observations"),
        (
            "bayesmh sick x, llevaluator(absent) prior({sick:}, flat)",
            111,
            "Program absent not found",
        ),
        (f"bayesmh y = ({{{'a' * 33}}}), likelihood(logit)", 198, "characters in the name"),
        ("use other", 198, "without bridge"),
        ("bayes: sureg y x", 198, "not supported"),
    ],
)
def test_an_error_gives_a_message_and_a_code_even_quietly(new_stata, line, code, message):
    stata = new_stata()
    stata.e, stata.r = {"cmd": "regress"}, {"mean": 1.0}
    found = failure(stata, f"quietly bridge {line}")
    assert found[0] == code and message in found[1]
    assert stata.r == {"mean": 1.0}
    assert stata.e == {"cmd": "regress"} and not run_folders(stata) and not stata.files


def test_a_fit_that_has_not_converged_warns_even_quietly(new_stata):
    stata = new_stata()
    assert "has not converged" in stata.type(f"quietly bridge bayesmh {LOGIT} mcmcsize(20)")
    assert stata.e["converged"] == 0


def test_a_model_too_large_for_statas_matrices_still_posts_the_rest(new_stata):
    stata = new_stata()
    stata.c["max_matdim"] = 3.0
    shown = " ".join(stata.type(f"bridge bayesmh {LOGIT}").split())
    assert "e(b), e(V)" in shown and "at most 3 rows" in shown and "matsize" not in shown
    assert "b" not in stata.e and "Median" in stata.type("bridge")


def test_a_failed_extension_leaves_the_results_and_groups_are_posted_as_one(stata, survey):
    stata.type("bridge bayes, over(a) mcmcsize(500) rseed(1): logit sick x if a < 3")
    assert stata.e["N"] == stata.column("e(sample)").sum() == (survey.a < 3).sum()
    assert stata.e["b"].columns[2] == "a2_sick:x"
    stata.type("bridge bayes, extend(100)\nquietly replace x = x + 1")
    assert "in memory differ" in " ".join(failure(stata, "bridge bayes, extend(100)")[1].split())
    assert stata.e["mcmcsize"] == 600


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("`held'\n    }\n    exit", "`held'\n    exit"),
        ("    restore\nend", "    restore"),
        ('"export" Export', '"export Export'),
        ("`\"`macval(line)'\"' _n", '`"`macval(line)\'" _n'),
        ("keep `names'", "keep `names"),
        ("(r(N)) _n\nend\n\nprogram LookUp", "(r(N) _n\nend\n\nprogram LookUp"),
        (
            "            }\n            else {\n                ReadMatrix",
            "            } else {\n                ReadMatrix",
        ),
        ("keep `names'", "keep `nmaes'"),
        ("markout $BRIDGE_touse", "markout $BRIDGE_tuose"),
        ("quietly count", "quietly cuont"),
        (", strok", ", strko"),
        ("program Post, eclass", "program Post"),
        ("`columns'), `columns'))", "`columns'), `rows'))"),
        (
            '    preserve\n    quietly keep `names\' $BRIDGE_touse $BRIDGE_weight\n    quietly save "$BRIDGE_folder/data.dta"\n    restore',
            '    quietly save "$BRIDGE_folder/data.dta"',
        ),
        ('mkdir "`stem\'_$BRIDGE_run"', "mkdir `stem'_$BRIDGE_run"),
        ("    _return restore $BRIDGE_held, hold\n    capture noisily {", "    capture noisily {"),
    ],
)
def test_a_mistake_planted_in_the_wrapper_is_caught(new_stata, survey, old, new):
    stata = new_stata()
    edit(stata, "bridge.ado", old, new)
    with pytest.raises((Unknown, StataError, AssertionError)):
        check_a_fit(stata, survey)


@pytest.mark.parametrize(
    ("command", "rows"),
    [
        (", or: logit sick x i.a if z > 40", "z > 40"),
        (": mlogit a x", "x == x"),
        (": zip visits x, inflate(z) exposure(days)", "x == x"),
        (": heckman seen x, select(b = x z)", "x == x"),
        (": clogit sick x, group(trio)", "0 < cases < 3"),
    ],
)
def test_the_prefix_marks_its_sample_and_shows_the_engines_table(new_stata, survey, command, rows):
    data = survey.assign(seen=survey.y.where(survey.b == 1), trio=survey.index // 3)
    data.to_stata("more.dta", write_index=False)
    stata, line = new_stata(), "bayes, rseed(1) mcmcsize(1000)" + command.lstrip(",")
    shown = stata.type(f"use more.dta, clear\nbridge {line}")
    table = bridge.Session(data).run(line).text
    assert table in shown
    data["cases"] = data.groupby("trio").sick.transform("sum")
    assert stata.sample.tolist() == data.eval(rows).tolist()
    assert table in stata.type("bridge" + ", or" * ("or:" in command))
    stata.type("bridge bayesstats loo")
    assert stata.r["p_loo"] < 2 * len(stata.e["b"].columns)


def test_other_programs_chains_become_the_active_results(new_stata):
    stata, chains = new_stata(), saved_chains.sample()
    chains.draws[0, 0, 1] = np.inf
    names = [*chains.names[:-2], "fit.new", "$BRIDGE_run`x'"]
    chains = replace(chains, names=names, layout=names)
    warmup = chains.record.warmup
    warmup = replace(warmup, names=names, layout=names, record=replace(warmup.record, axes={}))
    chains = replace(chains, record=replace(chains.record, warmup=warmup, axes={}))
    saved_chains.write(chains, "a run.csv", "stan-csv")
    stata.type(f"bridge bayesmh {LOGIT} mcmcsize(200) saving(fit.parquet)")
    fitted = stata.e["b"].values
    assert "2 chains of 20 draws" in stata.type('bridge chains use "a run_1.csv" "a run_2.csv"')
    assert (stata.e["nchains"], stata.e["thinning"], "b" in stata.e) == (2, 3, False)
    stata.type("estimates store theirs\nbridge bayesstats summary")
    assert stata.r["summary"].rows == [
        *names[:2],
        "b_1_1",
        "b_1_2",
        "b_2_1",
        "b_2_2",
        "fit_new",
        "BRIDGE_run_x",
    ]
    assert stata.r["summary"].values[2, 0] == chains.draws[:, :, 2].mean()
    assert "draws without their model" in failure(stata, "bridge")[1]
    stata.type("bridge chains use fit.parquet")
    assert (stata.e["b"].values == fitted).all() and not stata.sample.any()
    assert "Bayesian logistic regression" in stata.type("bridge")
    stata.type("estimates restore theirs\nbridge chains save again, to(netcdf)")
    assert saved_chains.contents(saved_chains.read("again.nc")[0]) == saved_chains.contents(chains)


def test_a_fit_that_is_saved_as_csv_stays_a_fit(new_stata):
    stata = new_stata()
    assert "Left out" in stata.type(f"bridge bayesmh {LOGIT} mcmcsize(200) saving(fit.csv)")
    stata.type("bridge, saving(fit.txt)\nbridge bayesstats ic")
    assert stata.e["filename"] == "fit.txt"
    assert stata.r["ic"].values[0, 0] == stata.e["dic"]


@pytest.mark.parametrize(
    ("rows", "count"), [("", 150), ("in 11/100", 90), ("if _n > 9 in 1/50", 41)]
)
def test_checks_after_the_prefix_keep_to_its_sample(new_stata, rows, count):
    stata = new_stata(18)
    stata.type(f"bridge bayes, mcmcsize(500): logit sick x {rows}")
    assert re.search(rf"obs += +{count}\b", stata.type("bridge bayesstats ppvalues"))
