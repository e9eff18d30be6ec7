"""The shell and Python, and the examples in the manual."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import pages_with

import bridge
from bridge.cli import main

ROOT = Path(__file__).resolve().parent.parent
LOGIT = "bayesmh union educ, likelihood(logit) prior({union:}, normal(0,100)) rseed(14)"
SHELL = [sys.executable, "-m", "bridge", "run"]


def test_the_main_job_prints_statas_layout_and_saves(stata_data):
    command = (
        "bayesmh lwage educ exper smsa black south, likelihood(normal({var})) "
        "prior({lwage:}, flat) prior({var}, jeffreys) rseed(1) saving(wage, replace)"
    )
    done = subprocess.run(
        [*SHELL, "--data", stata_data / "card.dta", command], capture_output=True, text=True
    )
    # On a busy machine, the run lasts long enough to tell its progress.
    said = re.sub(r"(?m)^.* \d+%, [\d:]+ left.*\n", "", done.stderr)
    assert (done.returncode, said) == (0, "note: File wage.dta saved.\n")
    lines = done.stdout.splitlines()
    assert max(map(len, lines)) == 78
    assert "  lwage ~ normal(xb_lwage,{var})" in lines
    assert "Bayesian normal regression                       MCMC iterations  =     12,500" in lines
    assert " " * 49 + "Number of obs    =      3,010" in lines
    assert "             |      Mean   Std. dev.     MCSE     Median  [95% cred. interval]" in lines
    (educ,) = [line for line in lines if line.startswith("        educ |")]
    expected = bridge.read_chains("wage.dta").summary().loc["lwage:educ"][:6]
    assert [float(cell) for cell in educ.split()[2:]] == pytest.approx(expected.tolist(), abs=1e-6)


def test_json_has_one_line_for_each_result_and_nothing_else(wages, capsys):
    commands = ["set seed 1", f"bridge {LOGIT} saving(fit)", "bayesmh, hpd clevel(90)", "bridge"]
    assert main(["run", "--data", str(wages), "--json", *commands]) == 0
    first, replay, bare = map(json.loads, capsys.readouterr().out.splitlines())
    assert list(first) == ["version", "command", "notes", "cautions", "scalars", "macros", "tables"]
    assert (first["version"], first["command"], first["notes"]) == (
        1,
        "bayesmh",
        ["File fit.dta saved."],
    )
    expected = {
        "N": 3000,
        "mcmcsize": 10000,
        "nchains": 1,
        "seed": 14,
        "clevel": 95,
        "converged": 1,
    }
    assert {name: first["scalars"][name] for name in expected} == expected
    assert all(
        first["scalars"][name]
        for name in ("dic", "lml", "lml_se", "lml_lm", "seconds", "evaluations")
    )
    assert (first["macros"]["method"], first["macros"]["route"]) == ("independence", "compiled")
    row, narrower = (result["tables"]["summary"]["union:educ"] for result in (first, replay))
    assert " ".join(row) == "mean sd mcse median lower upper ess ess_bulk ess_tail rhat"
    assert row["lower"] < narrower["lower"] < narrower["upper"] < row["upper"]
    assert bare["tables"] == first["tables"]


def test_a_fit_that_has_not_converged_gives_status_3_and_the_next_command_runs(wages, capsys):
    assert main(["run", "--data", str(wages), "--json", f"{LOGIT} mcmcsize(1)", LOGIT]) == 3
    out, err = capsys.readouterr()
    short, full = map(json.loads, out.splitlines())
    assert (short["scalars"]["converged"], full["scalars"]["converged"]) == (0, 1)
    assert short["tables"]["summary"]["union:educ"]["sd"] is None
    assert "has not converged" in err


def test_the_bare_command_lists_its_actions(capsys):
    with pytest.raises(SystemExit):
        main([])
    assert "report the engine and its extras" in capsys.readouterr().out


def test_dryrun_shows_the_model_and_samples_nothing(wages):
    session = bridge.Session(wages)
    result = session.run(f"{LOGIT} dryrun saving(fit)")
    assert "{union:educ _cons} ~ normal(0,100)" in result.text
    assert (result.tables, session.state.estimates, list(Path().iterdir())) == ({}, None, [])


def test_display_options(wages):
    session = bridge.Session(wages)
    text = session.run(f'{LOGIT} nchains(2) title("Unions, 2020") chainsdetail blocksummary').text
    assert re.search(r"Unions, 2020 +Number of chains += +2", text)
    assert "Chain 2: acceptance rate" in text
    assert "1: {union:educ _cons}" in text
    assert session.run("bayesmh, nomodelsummary noheader notable").text == ""
    assert "Model summary" not in session.run("bayesmh, nomodelsumm").text
    errors = [
        session.run(f"bayesmh, {o}").tables["summary"].mcse.iloc[0]
        for o in ("", "batch(100)", "corrlag(9)")
    ]
    assert len(set(errors)) == 3
    assert errors == pytest.approx([errors[0]] * 3, rel=0.25)


def test_python_gives_the_shells_draws(wages):
    main(["run", "--data", str(wages), f"{LOGIT} saving(shell)"])
    data = pd.read_stata(wages)
    untouched = data.copy()
    fit = bridge.bayesmh(
        "union educ", data=data, likelihood="logit", prior={"{union:}": "normal(0,100)"}, rseed=14
    )
    loaded = bridge.read_chains(fit.save("py (1), é.dta"))
    assert (fit.draws == bridge.read_chains("shell.dta").draws).all()
    pd.testing.assert_frame_equal(loaded.summary(hpd=True), fit.summary(hpd=True))
    pd.testing.assert_frame_equal(fit.summary(), fit.tables["summary"])
    pd.testing.assert_frame_equal(data, untouched)
    assert "Bayesian logistic regression" in repr(fit)
    with pytest.raises(bridge.BridgeError, match="already exists"):
        fit.save("py (1), é.dta")


def test_python_keywords_become_options(frame):
    with pytest.warns(bridge.ConvergenceWarning):
        fit = bridge.bayesmh(
            "y x",
            data=frame,
            likelihood="normal({v})",
            prior=["{y:}, flat", "{v}, jeffreys"],
            method="rwmh",
            noconstant=True,
            hpd=False,
            initial={"y:x": 5, "{v}": 2},
            covariance=1e-12 * np.eye(2),
            adaptation={"maxiter": 0},
            mcmcsize=10,
            saving=Path("a) b"),
            replace=True,
        )
    assert bridge.read_chains("a) b.dta").draws[0, 0] == pytest.approx([5, 2], abs=0.01)
    assert not fit.converged
    with pytest.raises(bridge.BridgeError, match="Did you mean rseed"):
        bridge.bayesmh("y", data=frame, likelihood="logit", rsede=1)


def test_a_two_level_categorical_is_a_binary_outcome(frame):
    named = frame.assign(sick=pd.Categorical.from_codes(frame.sick, ["well", "ill"]))
    options = {"likelihood": "logit", "prior": {"{sick:}": "flat"}, "rseed": 1}
    fits = [bridge.bayesmh("sick x", data=data, **options) for data in (named, frame)]
    assert (fits[0].draws == fits[1].draws).all()
    assert '"ill" is a success' in fits[0].notes[0]


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_stops_every_chain_and_saves_their_draws(wages):
    command = f"{LOGIT} nchains(3) thinning(100000) dots saving(fit)"
    # A test run that was started in the background passes on an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([*SHELL, "--data", wages, command], stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, before)
    with process:
        assert b"Simulation" in process.stderr.read(200)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[1].endswith(b"Interrupted.\n")
    assert (process.returncode, list(Path().iterdir())) == (130, [Path("fit-interrupted.dta")])
    assert len(bridge.read_chains("fit-interrupted.dta").draws) == 3


def test_a_small_fit_does_not_wait_for_heavy_libraries(wages):
    script = (
        f"import sys, bridge; bridge.Session({str(wages)!r}).run({LOGIT!r}); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not {"pandas", "scipy", "numba", "rich"} & set(loaded.stdout.split())


@pytest.mark.parametrize("page", pages_with("python|stata|sh\nmcmcbridge (run|do|convert)"))
def test_the_examples_in_the_manual_run(page):
    for folder in ("fixtures", "examples"):
        Path(folder).symlink_to(ROOT / folder)
    blocks = re.findall(r"```(sh|python|stata)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    ran = 0
    for language, code in blocks:
        if language == "python":
            exec(code, {})
            ran += 1
        if language == "stata":
            Path("page.do").write_text(f"use fixtures/wages\n{code}")
            ran += len(bridge.do("page.do"))
        for line in code.replace("\\\n", " ").splitlines():
            if language == "sh" and re.match("mcmcbridge (run|do|convert)", line):
                assert main(shlex.split(line)[1:]) == 0
                ran += 1
    assert ran


def test_python_checks_keywords_that_are_off_and_summary_follows_the_fit(frame):
    model = {"data": frame, "likelihood": "logit", "prior": {"{sick:}": "flat"}}
    with pytest.raises(bridge.BridgeError, match="hdp is not allowed"):
        bridge.bayesmh("sick x", **model, hdp=False)
    with pytest.raises(bridge.BridgeError, match="file name"):
        bridge.bayesmh("sick x", **model, saving=True)
    fit = bridge.bayesmh("sick x", **model, hpd=True, clevel=80)
    assert fit.summary().equals(fit.tables["summary"])
    assert not fit.summary(hpd=False).equals(fit.tables["summary"])


def test_nuts_compiles_where_no_cache_can_be_written(monkeypatch):
    from numba.core import caching

    from bridge.jit import compiled

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert compiled(lambda x: x + 1)(2) == 3
