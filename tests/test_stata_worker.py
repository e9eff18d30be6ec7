"""The life of the worker behind Stata's wrapper: how it starts, is interrupted, and ends."""

import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest
from standin import StataError
from wrapper import LOGIT, edit, failure, run_folders

from bridge.hosts.protocol import Channel

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in's shell is POSIX")
ENDLESS = f"bridge bayesmh {LOGIT} thinning(100000) dots"


def workers(stata):
    listing = subprocess.run(
        ["ps", "-eww", "-o", "pid,args"], capture_output=True, text=True, check=True
    )
    own = Path(stata.c["tmpdir"]).parents[2].name
    return [
        int(line.split()[0])
        for line in listing.stdout.splitlines()
        if f"{own}/" in line and " worker" in line
    ]


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def once_sampling(stata, action):
    def watch(_):
        if "Simulation" in stata.output:
            stata.before_statement = None
            action()

    stata.before_statement = watch


def test_break_keeps_the_draws_so_far_and_they_can_be_extended(stata):
    def press():
        assert workers(stata) and stat.S_IMODE(run_folders(stata)[0].stat().st_mode) == 0o700
        raise StataError(1, "--Break--")

    once_sampling(stata, press)
    code, shown = failure(stata, f"{ENDLESS.replace('100000', '20000')} checkpoint(run.ckpt)")
    assert code == 1 and "was interrupted" in shown and not run_folders(stata)
    size = stata.e["mcmcsize"]
    assert stata.e["stopped"] == "interrupt" and 0 < size < 10_000
    stata.type("bridge bayesmh, extend(3)")
    assert stata.e["mcmcsize"] == size + 3 and "stopped" not in stata.e


def test_a_second_break_stops_the_worker_and_leaves_nothing(stata):
    stata.type(f"bridge bayesmh {LOGIT}")

    def again(_):
        if stata.globals.get("BRIDGE_heard") and list(run_folders(stata)[0].glob("break")):
            stata.before_statement = None
            raise StataError(1, "--Break--")

    def press():
        stata.before_statement = again
        raise StataError(1, "--Break--")

    once_sampling(stata, press)
    assert failure(stata, ENDLESS)[0] == 1
    wait_until(lambda: not workers(stata) and not run_folders(stata))
    assert "Median" in stata.type(f"bridge bayesmh {LOGIT}")


def test_a_worker_that_dies_gives_a_message_and_no_earlier_results(stata):
    stata.type(f"bridge bayesmh {LOGIT}")
    once_sampling(stata, lambda: [os.kill(pid, signal.SIGKILL) for pid in workers(stata)])
    code, message = failure(stata, ENDLESS)
    assert code == 499 and "stopped before it had finished" in message and "Median" not in message
    assert failure(stata, "bridge")[0] == 301
    assert "Median" in stata.type(f"bridge bayesmh {LOGIT}")


def test_an_engine_that_is_absent_or_silent_is_named(stata):
    stata.type('global MCMCBRIDGE_ENGINE "no such/mcmcbridge"')
    code, message = failure(stata, f"bridge bayesmh {LOGIT}")
    assert code == 499 and "no such/mcmcbridge" in message and "install stata" in message
    if stata.c["stata_version"] < 16:
        stata.natives["Launch"], stata.sleep = lambda *_: None, lambda seconds: None
        assert "could not start" in failure(stata, f"bridge bayesmh {LOGIT}")[1]


def test_the_worker_exits_with_its_host(new_stata):
    stata = new_stata()
    stata.type(f"bridge bayesmh {LOGIT}\nbridge")
    (worker,) = stata.modules["mcmcbridge_shim"]._current
    assert workers(stata) == [worker.process.pid]
    worker.requests.close()
    assert worker.process.wait(20) == 0


def test_a_worker_without_a_pipe_leaves_when_its_pulse_is_ignored(tmp_path):
    (folder := tmp_path / "run").mkdir()
    (folder / "host-0.txt").write_text("mcmcbridge 1\n")
    script = "import sys, pathlib, bridge.hosts.worker as w; w._SILENT_SECONDS = .5; w.serve(pathlib.Path(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", script, folder], check=True, timeout=60)
    assert not folder.exists()


def test_a_message_is_sent_although_its_rename_is_refused_for_a_moment(tmp_path, monkeypatch):
    rename, refusals = Path.replace, [PermissionError(), PermissionError()]

    def refuse_at_first(source, target):
        if refusals:
            raise refusals.pop()
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", refuse_at_first)
    Channel(tmp_path).send("done", [("code", 0)])
    assert not refusals and (tmp_path / "engine-1.txt").read_text().endswith("code\n0\nend\n")


@pytest.mark.parametrize("name", ["engine-1.txt", "host-1.txt"])
def test_a_stale_file_is_not_used(stata, name):
    def plant(text):
        if text == "Request":
            stale = "mcmcbridge 1\nolder\nshow\nline\nMedian\nend\n"
            Path(stata.globals["BRIDGE_folder"], name).write_text(stale)

    stata.before_statement = plant
    code, message = failure(stata, f"bridge bayesmh {LOGIT}")
    assert code and "Median" not in message and not stata.e
    assert "stale file" in message or "could not be opened" in message


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("bridge.ado", '"0.1.0"', '"0.0.9"', "The wrapper is version 0.0.9, and the engine is"),
        ("bridge.ado", "mcmcbridge 1", "mcmcbridge 0", "of different versions"),
        ("mcmcbridge_shim.py", '"0.1.0"', '"0.0.9"', "its Python part is 0.0.9"),
    ],
)
def test_parts_of_different_versions_say_so(new_stata, name, old, new, message):
    stata = new_stata()
    edit(stata, name, old, new)
    code, shown = failure(stata, f"bridge bayesmh {LOGIT}")
    assert code == 499 and message in shown and "install stata" in shown
