"""Where the draws behind Stata's e() are kept, for how long, and how they are made again."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from wrapper import LOGIT, failure

from bridge.chains.chains import Chains
from bridge.hosts import kept_draws

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in's shell is POSIX")
FIT = f"quietly bridge bayesmh {LOGIT} mcmcsize(500)"
PROGRAM = """program own
args lnfj xb
quietly replace `lnfj' = ln(invlogit((2 * $MH_y - 1) * {} * `xb')) if $MH_touse
end"""


def lose_draws(stata):
    """As a restart of the computer may."""
    for path in Path(stata.c["tmpdir"]).glob("mcmcbridge-draws-*"):
        path.unlink()


@pytest.mark.parametrize("system", ["Unix", "Windows"])
def test_draws_are_private_and_stay_while_their_stata_runs(new_stata, system):
    first, second = new_stata(os=system), new_stata(os=system)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        first.process_id = process.pid
        first.type(FIT)
        old = Path(first.e["draws"])
        assert stat.S_IMODE(old.stat().st_mode) == 0o600
        os.utime(old, (0, 0))
        first.type(FIT)
        second.type(FIT)
        assert old.exists()
        process.communicate(b"\n")
    second.type(FIT)
    assert not old.exists() and Path(first.e["draws"]).exists()


def test_only_the_draws_of_statas_that_are_known_to_have_ended_make_room(tmp_path, monkeypatch):
    chains = Chains(["a"], np.ones((1, 9, 1)), np.ones((1, 9)), np.ones((1, 9)), ["a"])

    def keep(tempfile, machine="here"):
        monkeypatch.setattr(kept_draws.socket, "gethostname", lambda: machine)
        return kept_draws.DrawStore(tmp_path / f"{tempfile}_120000_1").keep(chains, "a command")

    living = {1, 2, 3}
    monkeypatch.setattr(kept_draws.psutil, "pid_exists", living.__contains__)
    older, newer, running = keep("St00001.000001"), keep("S_00002.000001"), keep("St00003.000001")
    unknown, remote = keep("ST_0a000001.tmp"), keep("St00001.000001", "elsewhere")
    os.utime(older, (then := newer.stat().st_mtime - 9, then))
    living -= {1, 2}
    monkeypatch.setattr(kept_draws, "_BYTES_KEPT", 1)
    keep("St00003.000001")
    assert [x.exists() for x in (older, newer, running, unknown, remote)] == [0, 1, 1, 1, 1]
    for path in (unknown, remote):
        os.utime(path, (0, 0))
    keep("St00003.000001")
    assert remote.exists() and not unknown.exists()


@pytest.mark.parametrize(
    ("lines", "reader"),
    [
        (f"bridge bayesmh {LOGIT} mcmcsize(500) nchains(2) saving(fit) checkpoint(run)", ""),
        (f"{FIT}\nbridge bayesmh, extend(100)", ""),
        (f"bridge bayesmh {LOGIT} mcmcsize(100) until(ess(5000) maxsize(600))", ""),
        ("bridge bayes, mcmcsize(500) over(b) prior({sick:x}, normal(m0, 1)): logit sick x", ""),
        ("bridge bayes, mcmcsize(500): mixed y x if x > r(mean) || a:", ""),
        ("bridge bayesfactor ttest x, draws(1000) saving(fit.csv)", "bayesstats summary"),
    ],
)
def test_lost_draws_are_made_again_from_their_command_and_seed(new_stata, lines, reader):
    stata = new_stata()
    stata.type(f"scalar m0 = 1\nsummarize x\n{lines}\nestimates store lost")
    expected = stata.type(f"bridge {reader}")
    stata.type(f"scalar m0 = 2\n{FIT}\nestimates restore lost")
    lose_draws(stata)
    for path in [*Path().glob("fit.*"), *Path().glob("run*")]:
        path.unlink()
    files, e, sample = {*Path().iterdir()}, dict(stata.e), stata.sample.tolist()
    generator, variables = stata.rng.bit_generator.state, list(stata.data)
    note, _, shown = stata.type(f"bridge {reader}").partition("\n\n")
    assert "making them again" in " ".join(note.split()) and shown.split() == expected.split()
    assert (stata.e, stata.sample.tolist(), list(stata.data)) == (e, sample, variables)
    assert {*Path().iterdir()} == files and stata.rng.bit_generator.state == generator
    stata.type("clear")
    assert stata.type(f"bridge {reader}") == expected


def test_stored_results_whose_file_was_replaced_are_still_compared(new_stata):
    stata = new_stata()
    for name, rest in (("null", "if x > r(mean)"), ("full", "x if e(sample)")):
        fit = f"quietly bridge bayes, mcmcsize(500) saving(fit, replace): logit sick {rest}"
        stata.type(f"summarize x\n{fit}\nestimates store {name}")
        if name == "null":
            dic = stata.e["dic"]
    e = dict(stata.e)
    stata.type("bridge bayesstats ic null full")
    assert stata.r["ic"].values[:, 0].tolist() == [dic, e["dic"]] and stata.e == e


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ("replace x = x + 1", 601, "Those in memory differ"),
        ("sort x", 601, "in the same order"),
        ("drop x", 601, "Variable x not found"),
        ("clear", 601, "could not work out if z > 0"),
    ],
)
def test_without_their_data_lost_draws_say_what_is_needed(new_stata, change, code, message):
    stata = new_stata()
    stata.type(line := "bridge bayes, mcmcsize(500): logit sick x if z > 0")
    lose_draws(stata)
    e, sample = dict(stata.e), stata.sample
    stata.type(change)
    found, shown = failure(stata, "quietly bridge bayesstats summary")
    assert found == code and message in shown and "data that they were fitted to" in shown
    assert line in shown and stata.e == e
    stata.type("use données")
    stata.sample = sample
    assert "Median" in stata.type("bridge")


def test_other_draws_never_pass_for_the_lost_ones(new_stata):
    stata = new_stata()
    fit = "bridge bayesmh sick x, llevaluator(own) prior({sick:}, normal(0,9))"
    fit += " method(rwmh) mcmcsize(20) burnin(20)"
    stata.type(f"{PROGRAM.format(1)}\nquietly {fit}")
    assert stata.e["route"] == "callback"
    lose_draws(stata)
    assert "Median" in stata.type("bridge")
    lose_draws(stata)
    stata.type(f"program drop own\n{PROGRAM.format(2)}")
    assert "now gives other draws" in failure(stata, "bridge")[1]
    stata.type(fit)
    lose_draws(stata)
    assert "under quietly or capture" in failure(stata, "quietly bridge")[1]
    assert "was translated" in stata.type("bridge")


def test_results_run_no_file_and_no_other_command_to_get_their_draws(new_stata):
    stata = new_stata()
    Path("f.py").write_text("def f(xb, sick):\n    return -((sick - xb) ** 2)\n")
    stata.type(
        "bridge bayesmh sick, llevaluator(f, source(f.py)) prior({sick:}, flat) mcmcsize(300)"
    )
    stata.type("bridge chains save fit.csv")
    lose_draws(stata)
    Path("f.py").write_text("open('ran', 'w').close()")
    shown = failure(stata, "bridge")[1]
    assert "would run the code in f.py" in shown and f"{stata.e['seed']:.0f}" in shown
    assert not Path("ran").exists()
    stata.type("bridge chains use fit.csv")
    lose_draws(stata)
    assert "again: bridge chains use fit.csv" in failure(stata, "bridge bayesstats summary")[1]
