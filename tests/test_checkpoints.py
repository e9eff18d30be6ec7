"""checkpoint(): the same command carries on, whatever ended the run."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from samplers import LOGIT, NORMAL, SAMPLERS, assert_same_draws, chains_after, with_options

import bridge
from bridge import BridgeError
from bridge.sampling import checkpoint, runs


class PowerCutError(BaseException):
    pass


@pytest.fixture
def cut_off(monkeypatch):
    """Every block is saved, and a run fails once it has made so many more."""
    monkeypatch.setattr(checkpoint, "_MOST_SECONDS", 0)
    monkeypatch.setattr(runs, "_SECONDS_IN_A_ROUND", 0)
    left, usual = [np.inf], runs.Runner._round

    def one_round(runner, end):
        left[0] -= 1
        if left[0] < 0:
            raise PowerCutError
        usual(runner, end)

    monkeypatch.setattr(runs.Runner, "_round", one_round)
    return left


def run_in_spells(frame, command, left, rounds):
    for spells in range(1, 100):
        left[0] = rounds
        try:
            return chains_after(bridge.Session(frame), command), spells
        except PowerCutError:
            pass
    raise AssertionError("the run makes no headway")


@pytest.mark.parametrize(
    ("name", "size", "rounds"),
    [
        ("conjugate", 3000, 1),
        ("independence, with effects", 3000, 1),
        ("nuts, with effects", 150, 4),
        ("nuts-gibbs", 150, 5),
        ("rwmh", 250, 1),
        ("rwmh, with Gibbs blocks", 150, 2),
    ],
)
def test_a_run_in_spells_equals_one_that_was_left_alone(frame, cut_off, name, size, rounds):
    command = with_options(SAMPLERS[name], f"rseed(1) nchains(2) mcmcsize({size})")
    expected = chains_after(bridge.Session(frame), command)
    found, spells = run_in_spells(frame, with_options(command, "checkpoint(c)"), cut_off, rounds)
    assert spells > 1
    assert_same_draws(found, expected)


@pytest.mark.parametrize("options", ["until(ess(250))", "over(b)", "over(b) until(ess(150))"])
def test_until_and_over_carry_on_too(frame, cut_off, options):
    command = f"bayesmh {NORMAL} method(rwmh) burnin(300) mcmcsize(300) rseed(1) {options}"
    expected = chains_after(bridge.Session(frame), command)
    rounds = 4 if options == "over(b)" else 15
    found, spells = run_in_spells(frame, f"{command} checkpoint(c)", cut_off, rounds)
    assert spells > 1
    assert_same_draws(found, expected)


def test_an_extension_has_a_checkpoint_of_its_own(frame, cut_off):
    session, command = bridge.Session(frame), f"{LOGIT} rseed(1)"
    expected = chains_after(session, command)
    session.run(f"{command} mcmcsize(2500) checkpoint(first)")
    with pytest.raises(BridgeError, match="does not begin where this run does"):
        session.run("bayesmh, extend(7500) checkpoint(first)")
    cut_off[0] = 2
    with pytest.raises(PowerCutError):
        session.run("bayesmh, extend(7500) checkpoint(c)")
    cut_off[0] = 1
    assert_same_draws(chains_after(session, "bayesmh, extend(7500) checkpoint(c)"), expected)


def test_the_checkpoint_keeps_the_seed_and_serves_a_longer_run(frame):
    first = bridge.Session(frame).run(f"{LOGIT} mcmcsize(1000) checkpoint(c)")
    session = bridge.Session(frame)
    second = session.run(f"{LOGIT} mcmcsize(3000) checkpoint(c) hpd")
    assert "carried on from the checkpoint c." in second.notes[-1] and not first.notes
    plain = f"{LOGIT} mcmcsize(3000) rseed({first.scalars['seed']})"
    assert_same_draws(session.state.estimates.chains, chains_after(bridge.Session(frame), plain))


def test_what_a_slow_evaluator_answered_before_sampling_is_not_asked_again():
    calls, allowed = [], [np.inf]

    def density(theta):
        calls.append(1)
        if len(calls) > allowed[0]:
            raise PowerCutError
        return -float(np.abs(theta) @ np.abs(theta) ** 0.5)

    def fit(**more):
        calls.clear()
        start = {"a": 0.5, "b": 1}
        return bridge.bayesmh(evaluator=density, init=start, callback=True, rseed=1, **more)

    expected, whole = fit(mcmcsize=1000), len(calls)
    allowed[0] = whole - 1500
    with pytest.raises(PowerCutError):
        fit(mcmcsize=1000, checkpoint=Path("a b,c"))
    allowed[0] = np.inf
    assert_same_draws(fit(mcmcsize=1000, checkpoint=Path("a b,c")), expected)
    assert len(calls) < 0.8 * whole


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("sick x z", "sick x", "is of another model"),
        ("logit", "probit", "is of another model"),
        ("0,100", "0,101", "is of another model"),
        ("normal(0,100)", "normal(0,100) truncate(-9,9)", "is of another model"),
        ("x z,", "x z in 2/150,", "is of other data"),
        ("rseed(1)", "rseed(2)", r"has rseed\(1\)"),
        ("rseed(1)", "burnin(9)", "has another burnin"),
        ("rseed(1)", "nchains(2)", "has another nchains"),
        ("rseed(1)", "initial({sick:x} 1)", "other initial values"),
        ("(900)", "(800)", "longer run"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused_and_left_whole(frame, old, new, cause):
    session, command = bridge.Session(frame), f"{LOGIT} rseed(1) mcmcsize(900) checkpoint(c)"
    session.run(command)
    before = Path("c").read_bytes()
    with pytest.raises(BridgeError, match=cause):
        session.run(command.replace(old, new))
    assert Path("c").read_bytes() == before
    session.run(command.replace(old, new).replace("(c)", "(c, replace)"))


def test_an_evaluator_that_was_changed_only_in_a_tail_is_another_model():
    def fit(limit):
        def density(theta):
            return -(theta[0] ** 2) / 2 if theta[0] < limit else -np.inf

        return bridge.bayesmh(evaluator=density, init={"a": 0}, mcmcsize=900, checkpoint="c")

    fit(np.inf)
    with pytest.raises(BridgeError, match="the likelihood or a prior differs"):
        fit(2)


@pytest.mark.parametrize("more", ["", "over(b)"])
def test_a_checkpoint_never_gives_more_draws_than_are_allowed(frame, more):
    command = f"{LOGIT} mcmcsize(300) checkpoint(c) {more}"
    bridge.Session(frame).run(f"{command} until(ess(2000))")
    for other in ("", "until(ess(2000) maxsize(500))"):
        with pytest.raises(BridgeError, match="is of a longer run"):
            bridge.Session(frame).run(f"{command} {other}")
    Path("c").write_bytes(Path("c").read_bytes()[:5000])
    assert bridge.Session(frame).run(command.replace("(c)", "(c, replace)")).is_fit


def test_other_files_are_never_taken_for_a_checkpoint(frame):
    session = bridge.Session(frame)
    Path("notes").write_text("x" * 5000)
    with closing(sqlite3.connect("own.db")) as database:
        database.execute("CREATE TABLE notes (text)")
    for name in ("notes", "own.db"):
        before = Path(name).read_bytes()
        with pytest.raises(BridgeError, match="is not a checkpoint"):
            session.run(f"{LOGIT} checkpoint({name}, replace)")
        assert Path(name).read_bytes() == before
    with pytest.raises(BridgeError, match="need different names"):
        session.run(f"{LOGIT} checkpoint(f.dta) saving(f)")
    with closing(checkpoint.Checkpoint(Path("c"), False, None)):  # noqa: SIM117
        with pytest.raises(BridgeError, match="Another run is using"):
            session.run(f"{LOGIT} checkpoint(c)")


def test_damage_anywhere_is_refused_or_harmless(frame):
    session, command = bridge.Session(frame), f"{LOGIT} rseed(1) mcmcsize(600) checkpoint(c)"
    expected, whole, refused = chains_after(session, command), Path("c").read_bytes(), 0
    for place in np.random.default_rng(1).integers(len(whole), size=24):
        tail = bytes([whole[place] ^ 4]) + whole[place + 1 :] if place % 4 else b""
        Path("c").write_bytes(whole[:place] + tail)
        try:
            assert_same_draws(chains_after(session, command), expected)
        except BridgeError:
            refused += 1
    assert refused > 8


def test_a_full_disk_stops_the_checkpoint_but_not_the_run(frame, cut_off, monkeypatch, capsys):
    command, usual = f"{LOGIT} rseed(1) checkpoint(c)", checkpoint.Checkpoint._prepare

    def on_a_small_disk(own, replace):
        usual(own, replace)
        own._file.execute("PRAGMA max_page_count = 60")

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Checkpoint, "_prepare", on_a_small_disk)
        result = (session := bridge.Session(frame)).run(command)
    assert "disk is full" in result.notes[-1] and "The run goes on" in capsys.readouterr().err
    cut_off[0] = 2
    assert_same_draws(chains_after(bridge.Session(frame), command), session.state.estimates.chains)


@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
def test_kill_9_at_random_moments_loses_nothing_that_was_saved(frame, tmp_path):
    frame.to_stata("d.dta")
    command = f"bayesmh {NORMAL} method(rwmh) mcmcsize(30000) rseed(1) checkpoint(c) saving(f)"
    # The run waits once it is well past the size at which it is killed, however late that comes.
    script = """
import os, sys, time
from bridge import cli
from bridge.sampling import checkpoint, runs
checkpoint._MOST_SECONDS = checkpoint._LEAST_SECONDS = runs._SECONDS_IN_A_ROUND = 0
usual, limit = runs.Runner._round, int(sys.argv[1]) + 120_000
def one_round(runner, end):
    if os.path.getsize("c") > limit:
        time.sleep(600)
    usual(runner, end)
runs.Runner._round = one_round
cli.main(sys.argv[2:])
"""
    (temporary := tmp_path / "temporary").mkdir()
    rng, counts = np.random.default_rng(1), [0]
    for _ in range(4):
        size = Path("c").stat().st_size if Path("c").exists() else 0
        arguments = [sys.executable, "-c", script, str(size), "run", "--data", "d.dta", command]
        with subprocess.Popen(arguments, env=os.environ | {"TMPDIR": str(temporary)}) as run:
            while not (Path("c").exists() and Path("c").stat().st_size > size + 60_000):
                assert run.poll() is None
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.01))
            run.send_signal(signal.SIGKILL)
        with closing(sqlite3.connect("c")) as file:
            assert file.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            counts.append(file.execute("SELECT count(*) FROM draws").fetchone()[0])
    assert (np.diff(counts) > 0).all() and not list(temporary.iterdir())
    found = chains_after(bridge.Session("d.dta"), command)
    plain = command.partition(" checkpoint")[0]
    assert_same_draws(found, chains_after(bridge.Session("d.dta"), plain))
