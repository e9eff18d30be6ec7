"""over(), and work on executors and on a Dask cluster."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from samplers import LOGIT, NORMAL, SAMPLERS, assert_same_draws, chains_after, with_options
from scipy import stats

import bridge
from bridge import BridgeError
from bridge.report.progress import TimeLeft
from bridge.sampling import runs

BY_GROUP = f"bayesmh {NORMAL} over(a) rseed(1)"


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        yield executor


def test_each_group_has_its_own_exact_posterior_and_independent_draws(frame):
    flat = "y, likelihood(normal(1)) prior({y:}, normal(0,4))"
    session = bridge.Session(frame.assign(a=frame.a.where(frame.x < 2)))
    result = session.run(f"bayesmh {flat} over(a) rseed(1)")
    table, evidence, used = result.tables["summary"], 0, frame[frame.x < 2]
    for value, rows in used.groupby("a"):
        own, precision = table.loc[f"a{value}_y:_cons"], len(rows) + 0.25
        assert abs(own["mean"] - rows.y.sum() / precision) < 4 * own.mcse
        evidence += stats.multivariate_normal.logpdf(rows.y, cov=np.eye(len(rows)) + 4)
    assert result.scalars["lml"] == pytest.approx(evidence, abs=1e-3)
    assert (result.scalars["N"], result.scalars["N_over"]) == (len(used), 3)
    assert result.scalars["N_dropped"] == 150 - len(used) > 0 and "values in a." in result.notes[0]
    spread = session.run("bayesstats summary ({a1_y:_cons} - {a2_y:_cons})").tables["summary"].sd
    assert spread.iloc[0] == pytest.approx(np.hypot(*table.sd[:2]), rel=0.03)


def test_a_group_s_draws_do_not_depend_on_the_others(frame):
    whole = chains_after(bridge.Session(frame), BY_GROUP)
    some = chains_after(bridge.Session(frame), BY_GROUP.replace("y x,", "y x if a > 1,"))
    np.testing.assert_array_equal(some.draws, whole.draws[:, :, 3:])


def test_a_fit_by_group_is_saved_extended_and_compared_with_the_pooled_one(frame):
    session = bridge.Session(frame.assign(town=frame.b.map({0: "Leeds", 1: "York"})))
    command = "bayes, over(town) rseed(1) mcmcsize(SIZE): mixed y x || tries:"
    whole = chains_after(session, command.replace("SIZE", "3000"))
    assert "town2: town is York" in session.state.posted.text
    steps = ["chains save f.rds", "chains use f.rds", "bayesmh, extend(1500)"]
    assert_same_draws(chains_after(session, command.replace("SIZE", "1500"), *steps), whole)
    assert len(session.run("bayesstats summary {U0_town2}").tables["summary"]) == 8
    for line in (BY_GROUP, "estimates store apart", f"bayesmh {NORMAL}", "estimates store pooled"):
        session.run(line)
    assert np.isfinite(session.run("bayesstats ic pooled apart").tables["ic"].lml).all()
    for line in ("bayesstats loo apart", "estimates restore apart\nbayespredict m, mean"):
        with pytest.raises(BridgeError, match=r"not supported after over\(\)"):
            chains_after(session, *line.splitlines())


def test_until_brings_the_groups_to_one_length_and_a_failure_names_its_group(frame):
    command = f"{LOGIT} over(b) rseed(1) mcmcsize(200) until(ess(900))"
    result = bridge.Session(frame).run(command)
    assert result.macros["stopped"] == "targets" and result.tables["summary"].ess_bulk.min() >= 900
    separated = frame.assign(sick=frame.sick.where(frame.b == 0, frame.x > 0).astype(int))
    result = bridge.Session(separated).run(command.replace("normal(0,100)", "flat"))
    assert not result.scalars["converged"]
    assert "where b is 1: the posterior is improper" in " ".join(result.text.split())


@pytest.mark.parametrize(
    ("option", "message"),
    [("over(x)", "whole numbers"), ("over(a b)", "one variable"), ("over(no)", "no not found")],
)
def test_what_does_not_make_groups_is_refused(frame, option, message):
    with pytest.raises(BridgeError, match=message):
        bridge.Session(frame).run(f"{LOGIT} {option}")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("regress y i.a", "Where b is 1: the base level of a would be 2, and not 1"),
        ("ologit a x", "Where b is 1: the outcome has other categories"),
        ("mlogit w x", "another base"),
    ],
)
def test_a_name_must_mean_the_same_in_every_group(frame, command, message):
    data = frame[(frame.a > 1) | (frame.b == 0)]
    data = data.assign(w=data.w.where(data.x < 0, data.b + 1))
    with pytest.raises(BridgeError, match=message):
        bridge.Session(data).run(f"bayes, over(b) mcmcsize(300): {command}")


def test_ctrl_c_keeps_the_groups_that_are_done(frame, monkeypatch):
    def reach(progress, done):
        if done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(TimeLeft, "reach", reach)
    with pytest.raises(bridge.Interrupted) as caught:
        bridge.Session(frame).run(BY_GROUP)
    assert len(caught.value.result.tables["summary"]) == 6
    assert "after 2 of the 3 groups" in caught.value.result.notes[0]


SPECIAL = "bayesmh y, likelihood(llf(ln(ttail(3, {t})))) prior({t}, normal(0,1)) method(rwmh)"


@pytest.mark.parametrize("command", [*SAMPLERS.values(), SPECIAL, f"{LOGIT} over(a)"])
def test_other_processes_give_the_same_draws(frame, pool, command):
    command = with_options(command, "rseed(1) nchains(2) mcmcsize(300)")
    here = chains_after(bridge.Session(frame), command)
    assert_same_draws(chains_after(bridge.Session(frame, pool), command), here)


def test_threads_give_the_same_groups(frame):
    with ThreadPoolExecutor(3) as threads:
        found = chains_after(bridge.Session(frame, threads), BY_GROUP)
    assert_same_draws(found, chains_after(bridge.Session(frame), BY_GROUP))


def test_the_batches_of_a_python_evaluator_are_spread(pool, tmp_path):
    def density(theta):
        (tmp_path / str(os.getpid())).touch()
        return -float(theta @ theta) / 2 + np.random.normal(0, 0.05)  # noqa: NPY002

    given = {"evaluator": density, "init": {"a": 1}, "callback": True, "mcmcsize": 900, "rseed": 1}
    assert_same_draws(bridge.bayesmh(**given, executor=pool), bridge.bayesmh(**given))
    assert len(list(tmp_path.iterdir())) > 1


def test_the_batches_of_an_r_evaluator_are_spread(frame):
    Path("f.R").write_text("f <- function(a) -a^2 / 2 + rnorm(1, 0, 0.05)\n")
    command = "bayesmh, evaluator(f, source(f.R) parameters({a}) callback) mcmcsize(900) rseed(1)"
    with ThreadPoolExecutor(1) as threads:
        found = chains_after(bridge.Session(frame, threads), command)
    assert_same_draws(found, chains_after(bridge.Session(frame), command))


def test_an_executor_that_fails_gives_one_error(frame):
    (threads := ThreadPoolExecutor(1)).shutdown()
    with pytest.raises(BridgeError, match="The executor failed: RuntimeError"):
        bridge.Session(frame, threads).run(LOGIT)
    with pytest.raises(BridgeError, match=r"concurrent\.futures"):
        bridge.bayes("logit sick x", data=frame, executor=4)


def _listening():
    return {x.laddr for x in psutil.Process().net_connections() if x.status == psutil.CONN_LISTEN}


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dask_cluster_gives_the_same_draws_though_a_worker_is_killed(frame, monkeypatch):
    walk = f"bayesmh {NORMAL} method(rwmh) nchains(2) rseed(1) mcmcsize(3000)"
    before = _listening()
    expected = [chains_after(bridge.Session(frame), line) for line in (walk, BY_GROUP)]
    assert _listening() <= before
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", silence_logs=50, **settings) as cluster:
        usual, ports, victims = runs.Runner._round, _listening(), [cluster.workers[0].pid]

        def one_round(runner, end):
            if victims:
                assert _listening() == ports
                if runner.done >= 0:
                    os.kill(victims.pop(), signal.SIGKILL)
            usual(runner, end)

        monkeypatch.setattr(runs.Runner, "_round", one_round)
        for line, own in zip((walk, BY_GROUP), expected, strict=True):
            there = f"{line} scheduler({cluster.scheduler_address})"
            assert_same_draws(chains_after(bridge.Session(frame), there), own)
        assert not victims
