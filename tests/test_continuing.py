"""extend(), until(), Ctrl-C, and draws that are kept on disk."""

import mmap
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hard_posteriors import HARD
from helpers import ONE_ZERO
from hypothesis import given, settings
from hypothesis import strategies as st
from samplers import LOGIT, NORMAL, SAMPLERS, assert_same_draws, chains_after, with_options

import bridge
from bridge import BridgeError
from bridge.cli import main
from bridge.report.progress import TimeLeft


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_saved_fit_that_is_extended_equals_one_longer_run(frame, name):
    command = with_options(SAMPLERS[name], "rseed(3) nchains(2) thinning(3)")
    whole, later = bridge.Session(frame), bridge.Session(frame)
    expected = whole.run(with_options(command, "mcmcsize(874)"))
    bridge.Session(frame).run(with_options(command, "mcmcsize(437) saving(half)"))
    later.run("chains use half")
    found = later.run("bayesmh, extend(437)")
    assert found.macros["method"] == name.partition(",")[0]
    assert_same_draws(later.state.estimates.chains, whole.state.estimates.chains)
    for scalar in ("mcmcsize", "mcmciter", "converged", "arate", "dic", "lml", "divergences"):
        assert found.scalars.get(scalar) == pytest.approx(expected.scalars.get(scalar), nan_ok=True)


@settings(max_examples=12)
@given(
    st.sampled_from(["independence", "nuts", "rwmh"]),
    st.lists(st.integers(1, 260), min_size=2, max_size=4),
    st.integers(1, 12),
)
def test_it_does_not_matter_where_a_run_was_broken_off(method, sizes, thinning):
    command = (
        "bayesmh y, likelihood(llf(-0.5*({a}-{b})^2)) prior({a}, normal(0,1)) prior({b}, gamma(3,1)) "
        f"method({method}) burnin(30) thinning({thinning}) rseed(1)"
    )
    steps = [f"{command} mcmcsize({sizes[0]})", *(f"bayesmh, extend({n})" for n in sizes[1:])]
    assert_same_draws(
        chains_after(bridge.Session(ONE_ZERO), *steps),
        chains_after(bridge.Session(ONE_ZERO), f"{command} mcmcsize({sum(sizes)})"),
    )


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_callback_is_extended_without_a_burn_in_even_if_it_draws_random_numbers(noise):
    def density(theta):
        shift = np.random.normal(0, noise) if noise else 0  # noqa: NPY002
        return -float(theta @ theta) / 2 + shift

    given = {"evaluator": density, "init": {"a": 0, "b": 1}, "callback": True, "rseed": 1}
    short = bridge.bayesmh(**given, mcmcsize=700, saving="short", burnin=5000)
    whole = bridge.bayesmh(**given, mcmcsize=1400, burnin=5000)
    assert_same_draws(longer := short.extend(700), whole)
    assert_same_draws(bridge.read_chains("short.dta").extend(700, evaluator=density), whole)
    assert longer.macros["route"] == "callback" and short.draws.shape[1] == 700
    with pytest.raises(BridgeError, match="has changed since it was made"):
        short.extend(10, evaluator=lambda theta: -float(theta @ theta))


def test_stored_fits_are_extended_on_their_own_data_and_constants(frame):
    frame.to_stata("d.dta")
    prior = "prior({sick:}, normal(0,spread)) rseed(1)"
    Path("a.do").write_text(
        f"use d\nscalar spread = 4\nbayesmh sick x, likelihood(logit) {prior} mcmcsize(2000) hpd\n"
        f"bayesmh sick x, likelihood(logit) {prior} mcmcsize(1000) hpd\nestimates store a\n"
        "bayes: regress y x\nscalar spread = 9\nreplace x = 2*x\n"
        "estimates restore a\nbayesmh, extend(1000)\n"
    )
    whole, *_, extended = bridge.do("a.do")
    assert extended.tables["summary"].equals(whole.tables["summary"])


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        (["bayesmh, extend(5)"], "There is no fit"),
        ([f"{LOGIT} extend(5)"], "takes no model"),
        ([LOGIT, "bayesmh, extend(5) burnin(9)"], "burnin needs a model"),
        ([LOGIT, "bayesmh, extend(0)"], "from 1 to"),
        ([LOGIT, "bayesmh, extend(100000000)"], "draws to keep"),
        ([f"{LOGIT} exclude({{sick:x}})", "bayesmh, extend(5)"], "exclude.. dropped"),
        ([f"{LOGIT} saving(f)", "tsset z", "chains use f", "bayesmh, extend(5)"], "memory differ"),
        ([f"{LOGIT} until(rhat(1))"], "above 1"),
        ([f"{LOGIT} until(psrf(1.1))"], "psrf is not allowed"),
    ],
)
def test_what_cannot_be_continued_is_refused(frame, commands, message):
    session = bridge.Session(frame.assign(z=np.arange(150)[::-1]))
    for command in commands[:-1]:
        session.run(command)
    with pytest.raises(BridgeError, match=message):
        session.run(commands[-1])


def test_a_saved_command_does_not_choose_where_its_continuation_runs(frame):
    session = bridge.Session(frame)
    session.run(f"{LOGIT} mcmcsize(500) checkpoint(first) saving(f)")
    Path("first").unlink()
    before = Path("f.dta").read_bytes()
    assert chains_after(session, "chains use f", "bayesmh, extend(9)").draws.shape[1] == 509
    assert not Path("first").exists() and Path("f.dta").read_bytes() == before


def test_a_damaged_state_is_refused(frame):
    fit = bridge.bayes("logit sick x", data=frame, mcmcsize=500)
    fit.metadata["sampler_state"] = fit.metadata["sampler_state"].replace("[2]", "[3]")
    with pytest.raises(BridgeError, match="state that this fit holds is damaged"):
        fit.extend(5)


def test_a_guard_that_fires_only_later_starts_the_run_again(frame, monkeypatch):
    from bridge.sampling.weights import Tally

    monkeypatch.setattr(Tally, "complaint", lambda own, *_, **k: "it is so" * (own.count >= 2600))
    command = f"{LOGIT} burnin(500) rseed(1)"
    session = bridge.Session(frame)
    assert session.run(f"{command} mcmcsize(1300)").macros["method"] == "independence"
    result = session.run("bayesmh, extend(1300)")
    assert result.macros["method"] == "nuts" and "started again" in result.text
    whole = chains_after(bridge.Session(frame), f"{command} mcmcsize(2600)")
    assert_same_draws(session.state.estimates.chains, whole)


WALK = f"bayesmh {NORMAL} method(rwmh) nchains(2) rseed(1) mcmcsize(200)"


def test_until_stops_soon_after_its_targets_hold_and_equals_a_run_of_that_size(frame):
    session = bridge.Session(frame)
    result = session.run(f"{WALK} until(rhat(1.01) ess(600))")
    table, size = result.tables["summary"], result.scalars["mcmcsize"]
    assert (result.macros["stopped"], result.scalars["converged"]) == ("targets", 1)
    assert 600 <= table[["ess_bulk", "ess_tail"]].min(axis=None) < 2400 and table.rhat.max() <= 1.01
    assert f"After {size:,} draws, until() met its targets" in result.text
    plain = chains_after(bridge.Session(frame), WALK.replace("(200)", f"({size})"))
    assert_same_draws(session.state.estimates.chains, plain)
    assert session.run("bayesmh, until(ess(100))").scalars["mcmcsize"] == size


@pytest.mark.parametrize(
    ("limit", "said"),
    [("maxsize(450)", "maxsize(450)"), ("maxtime(.3)", "maxtime(0.3)"), ("", "maxsize(1000)")],
)
def test_until_says_which_limit_ended_the_run(frame, limit, said, capsys):
    frame.to_stata("d.dta")
    command = f"{WALK.replace('(200)', '(10)')} until(ess(1e7) {limit})"
    assert main(["run", "--data", "d.dta", command]) == 3
    shown = " ".join(capsys.readouterr().out.split())
    assert f"until() reached {said} with the ESS at" in shown and "below 10,000,000" in shown


def test_until_does_not_wait_for_what_more_draws_cannot_mend():
    command = f"bayesmh y, {HARD['modes far'].options} method(nuts) mcmcsize(300) rseed(1) until"
    result = bridge.Session(ONE_ZERO).run(command)
    assert (result.macros["stopped"], result.scalars["mcmcsize"]) == ("fault", 300)
    assert not result.scalars["converged"]


@pytest.fixture
def interrupt(monkeypatch):
    """Ctrl-C, once, after the first round of a stage."""

    def during(stage):
        def reach(progress, done):
            if progress._stage == stage:
                progress._stage = ""
                raise KeyboardInterrupt

        monkeypatch.setattr(TimeLeft, "reach", reach)
        return lambda: monkeypatch.setattr(TimeLeft, "reach", lambda *_: None)

    return during


@pytest.mark.parametrize("method", ["independence", "nuts", "rwmh"])
def test_ctrl_c_keeps_draws_that_can_be_extended_to_the_whole_run(frame, interrupt, method):
    given = {"data": frame, "method": method, "rseed": 1, "nchains": 3, "thinning": 7, "burnin": 0}
    whole = bridge.bayes("logit sick x", **given, mcmcsize=900, noblocking=True)
    let_it_run = interrupt("Simulation")
    with pytest.warns(UserWarning) as heard:
        part = bridge.bayes("logit sick x", **given, mcmcsize=900, noblocking=True)
    let_it_run()
    assert bridge.InterruptWarning in [warning.category for warning in heard]
    size = part.scalars["mcmcsize"]
    assert 0 < size < 900 and part.macros["stopped"] == "interrupt"
    assert_same_draws(part.extend(900 - size), whole)


def test_ctrl_c_in_the_shell_saves_beside_an_earlier_file_and_stops(frame, interrupt, capsys):
    frame.to_stata("d.dta")
    Path("f.dta").write_text("an earlier fit")
    interrupt("Simulation")
    commands = [f"{LOGIT} saving(f, replace)", "chains save later"]
    assert main(["run", "--data", "d.dta", *commands]) == 130
    assert "was interrupted" in capsys.readouterr().out
    assert Path("f.dta").read_text() == "an earlier fit" and not Path("later.dta").exists()
    assert bridge.read_chains("f-interrupted.dta").draws.shape == (1, 2500, 3)


def test_ctrl_c_before_any_draw_leaves_the_earlier_fit(frame, interrupt):
    session = bridge.Session(frame)
    earlier = chains_after(session, LOGIT)
    interrupt("Burn-in")
    with pytest.raises(KeyboardInterrupt) as caught:
        session.run(f"{LOGIT} method(nuts)")
    assert caught.type is KeyboardInterrupt and session.state.estimates.chains is earlier


def _is_on_disk(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", None), mmap.mmap)


def test_draws_past_the_memory_allowed_go_to_disk_and_change_no_result(frame, monkeypatch):
    def results():
        session = bridge.Session(frame)
        lines = ["bayes, rseed(1) nchains(2) saving(f, replace): mixed y x || tries:"]
        lines += ["chains use f", "bayesmh, extend(500)", "bayesstats summary {U0}"]
        return [session.run(line) for line in lines], session.state.estimates.chains

    expected, in_memory = results()
    monkeypatch.setenv("MCMCBRIDGE_MEMORY", "1")
    found, on_disk = results()
    assert _is_on_disk(on_disk.draws) and not _is_on_disk(in_memory.draws)
    assert_same_draws(on_disk, in_memory)
    np.testing.assert_allclose(found[-1].tables["summary"], expected[-1].tables["summary"], 1e-9)


def test_draws_that_no_disk_could_hold_are_refused_with_the_figure(frame, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("", (), {"free": 2e9}))
    with pytest.raises(BridgeError, match=r"need 4.0 GB in .*2.0 GB free.*thinning"):
        bridge.Session(frame).run(f"{LOGIT} mcmcsize(100000000)")


def test_effects_without_a_gradient_are_extended_exactly(frame, monkeypatch):
    monkeypatch.setattr("bridge.sampling.multilevel._LARGEST_MISFIT", 0)
    given = {"data": frame, "prior": {"{y:}": "flat", "{var_U}": "igamma(1,1)"}, "rseed": 1}
    given |= {"llevaluator": lambda xb, y: -((y - xb) ** 2) / 2, "callback": True, "burnin": 120}
    whole = bridge.bayesmh("y x U[a]", **given, mcmcsize=860)
    assert whole.macros["method"] == "refresh"
    assert_same_draws(bridge.bayesmh("y x U[a]", **given, mcmcsize=730).extend(130), whole)


STORED = ROOT / "fixtures" / "stored-v1"


@pytest.mark.parametrize("name", sorted(x.name for x in STORED.iterdir() if x.suffix != ".ckpt"))
def test_a_fit_of_format_version_1_opens_and_is_continued(wages, name):
    session = bridge.Session(wages)
    before = chains_after(session, f'chains use "{STORED / name}"')
    table = session.run("bayesmh, extend(600)").tables["summary"]
    assert before.draws.shape[1] == 60
    np.testing.assert_array_equal(session.state.estimates.chains.draws[:, :60], before.draws)
    rows = pd.read_stata(wages)[:200]
    assert abs(table["mean"]["lwage:educ"] - np.polyfit(rows.educ, rows.lwage, 1)[0]) < 0.02


def test_a_checkpoint_of_format_version_1_carries_on(wages):
    shutil.copy(STORED / "run-v1.ckpt", "c")
    saved = bridge.read_chains(STORED / "rwmh.dta")
    command = saved.metadata["command"].replace("mcmcsize(60)", "mcmcsize(90) checkpoint(c)")
    session = bridge.Session(wages)
    assert "carried on" in session.run(command).notes[0]
    np.testing.assert_array_equal(session.state.estimates.chains.draws[:, :60], saved.draws)
