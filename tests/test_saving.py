"""Draws are saved under the name that was asked for, and no work is lost on the way."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from standin import StataError

import bridge
from bridge.cli import main
from bridge.formats import files

FIT = "bayes, rseed(1) mcmcsize(500) {}: regress y x"


def names_here():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    ("name", "written"),
    [("fit", "fit.dta"), ("ST_1a_000001.tmp",) * 2, ("St04242.000001",) * 2, ("fit.v2",) * 2],
)
def test_dta_is_added_only_to_a_name_with_no_suffix(frame, name, written):
    Path(name).write_text("what was there before")
    session = bridge.Session(frame)
    assert session.run(FIT.format(f"saving({name}, replace)")).macros["filename"] == written
    assert names_here() == sorted({name, written})
    draws = session.state.draws().draws
    np.testing.assert_array_equal(bridge.read_chains(name).draws, draws)
    session.run(f"use {name}")
    assert "_frequency" in session.state.data.columns


@pytest.mark.filterwarnings("ignore::bridge.LossWarning")
@pytest.mark.parametrize("to", ["dta", "dta-plain", "draws_df", "netcdf", "parquet", "csv"])
def test_a_temporary_file_is_read_back_in_any_format(frame, to):
    fit = bridge.bayes("regress y x", data=frame, rseed=1, mcmcsize=500)
    assert fit.save("St1.000001", to=to) == Path("St1.000001")
    np.testing.assert_array_equal(bridge.read_chains("St1.000001").draws, fit.draws)


@pytest.mark.parametrize(("refusals", "kept"), [(3, b"new"), (100, b"old")])
def test_a_rename_that_is_refused_for_a_moment_is_tried_again(monkeypatch, refusals, kept):
    rename, attempts = Path.replace, []

    def busy(source, target):
        attempts.append(source)
        if len(attempts) <= refusals:
            raise PermissionError(13, "The file is being used by another process")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", busy)
    monkeypatch.setattr(files.time, "sleep", lambda seconds: None)
    (path := Path("file")).write_bytes(b"old")
    try:
        with files.atomic_write(path, replace=True) as file:
            file.write(b"new")
    except bridge.BridgeError as error:
        assert "Cannot write file: The file is being used" in str(error)
    assert (path.read_bytes(), names_here()) == (kept, ["file"])


@pytest.fixture
def full_disk(monkeypatch):
    """The folder `full` takes empty files, so that the checks before a run pass."""
    Path("full").mkdir()
    rename = files.rename_with_retry

    def fill(source, target):
        if target.parent.name == "full":
            raise OSError(28, "No space left on device")
        rename(source, target)

    monkeypatch.setattr(files, "rename_with_retry", fill)


BART = {"treatment": "b", "trees": 2, "effecttrees": 2, "burnin": 5, "mcmcsize": 20, "nchains": 1}


@pytest.mark.filterwarnings("ignore::bridge.ConvergenceWarning", "ignore::bridge.CautionWarning")
@pytest.mark.parametrize("command", ["bayes", "bayesbart", "bayesmark", "bayesfactor"])
def test_python_returns_draws_that_it_could_not_save(frame, full_disk, command):
    histories = frame.assign(h="1" + frame.b.astype(str) + frame.sick.astype(str))
    model, options = {
        "bayes": ("regress y x", {"mcmcsize": 500}),
        "bayesbart": ("y x", BART),
        "bayesmark": ("cjs", {"history": "h", "mcmcsize": 500}),
        "bayesfactor": ("ttest x", {"draws": 500}),
    }[command]
    with pytest.warns(bridge.SaveWarning, match="No space left") as caught:
        fit = getattr(bridge, command)(model, data=histories, rseed=1, saving="full/f", **options)
    assert [x.filename for x in caught if x.category is bridge.SaveWarning] == [__file__]
    assert "Median" in repr(fit) and "filename" not in fit.macros
    chains = fit.chains if command == "bayesfactor" else fit
    np.testing.assert_array_equal(bridge.read_chains(chains.save("f")).draws, chains.draws)
    assert not list(Path("full").iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on the size of a file")
@pytest.mark.parametrize("suffix", ["dta", "nc", "rds", "parquet", "csv", "txt"])
def test_a_session_keeps_the_fit_when_the_disk_fills_in_any_format(frame, suffix):
    import resource

    session = bridge.Session(frame)
    session.run(FIT.format(""))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (9000, limits[1]))
    try:
        with pytest.raises(bridge.SaveError, match=r"Cannot write.*still active") as caught:
            session.run(f"bayes, saving(fit.{suffix})")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Median" in caught.value.result.text and not names_here()
    assert session.run("chains save fit").notes == ["File fit.dta saved."]


@pytest.mark.parametrize("action", ["run", "do"])
@pytest.mark.parametrize(
    "commands",
    [
        [FIT.format("saving(full/fit)")],
        [FIT.format(""), "chains save nowhere/fit"],
        [FIT.format(""), "estimates save full/fit"],
    ],
)
def test_the_shell_prints_the_table_and_says_where_it_put_the_draws(
    frame, full_disk, capsys, action, commands
):
    frame.to_stata("d.dta")
    lines = ["use d", *commands, "chains save later"]
    Path("job.do").write_text("\n".join(lines))
    assert main([action, *(lines if action == "run" else ["job.do"])]) == 2
    shown, said = capsys.readouterr()
    assert "Median" in shown and "Cannot write" in said and not Path("later.dta").exists()
    rescued = re.search(r"The draws were saved in (.+) instead", said)[1]
    assert bridge.Session().run(f'chains use "{rescued}"').scalars["mcmcsize"] == 500


@pytest.mark.parametrize(
    "command", [FIT.format("saving(fit)"), "bayesfactor ttest x, draws(500) saving(fit)"]
)
def test_stata_shows_and_posts_a_fit_that_it_could_not_save(new_stata, command):
    stata = new_stata()
    Path("fit.dta").symlink_to("unplugged/fit.dta")
    with pytest.raises(StataError):
        stata.type(f"bridge {command}")
    assert "Median" in stata.output and "still active" in " ".join(stata.output.split())
    stata.type("bridge chains save kept")
    assert bridge.read_chains("kept").draws.shape[1] == stata.e["mcmcsize"] == 500


def test_draws_that_are_already_in_a_file_need_no_rescue(frame):
    frame.to_stata("d.dta")
    assert main(["run", "use d", FIT.format("saving(fit)"), "chains save nowhere/fit"]) == 2
    assert main(["run", "chains use fit", "chains save fit"]) == 2
    assert names_here() == ["d.dta", "fit.dta"]


STOPPED_JOB = """
import os, signal, sys
from bridge import cli
from bridge.sampling import runs
runs._SECONDS_IN_A_ROUND = 0
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
usual = runs.Runner._round
def one_round(runner, end):
    if runner.kept:
        runs.Runner._round = usual
        os.kill(os.getpid(), int(sys.argv[1]))
    usual(runner, end)
runs.Runner._round = one_round
sys.exit(cli.main(sys.argv[2:]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_after_a_signal_the_same_command_resumes(frame, capsys, name):
    frame.to_stata("d.dta")
    fit = "bayes, rseed(1) method(rwmh) mcmcsize(20000) {}: logit sick x"
    job = ["run", "--data", "d.dta", fit.format("checkpoint(c) saving(fit)")]
    stopping = [sys.executable, "-c", STOPPED_JOB, str(int(getattr(signal, name))), *job]
    for _ in range(2 if name == "SIGTERM" else 1):
        assert subprocess.run(stopping, capture_output=True, check=False).returncode == 130
    assert names_here() == ["c", "d.dta", "fit-interrupted.dta"]
    assert 0 < bridge.read_chains("fit-interrupted").draws.shape[1] < 20_000
    assert main(job) == 0 and "carried on from the checkpoint" in capsys.readouterr().err
    # A job that is stopped in a later command starts from its first one again.
    assert main(job) == 0
    session = bridge.Session(frame)
    session.run(fit.format(""))
    np.testing.assert_array_equal(bridge.read_chains("fit").draws, session.state.draws().draws)
    assert main([*job[:-1], fit.format("checkpoint(c) saving(fit) hpd")]) == 2


@pytest.mark.parametrize("name", ["fit.csv", "fit.txt"])
def test_a_finished_command_passes_again_only_over_its_own_draws(frame, name):
    session, command = bridge.Session(frame), FIT.format(f"checkpoint(c) saving({name})")
    for _ in range(2):
        assert session.run(command).notes[-1].endswith("saved.")
    session.run(FIT.format(f"saving({name}, replace) burnin(7) nchains(1) method(rwmh)"))
    other = session.state.draws().draws
    with pytest.raises(bridge.SaveError, match="already exists"):
        session.run(command)
    np.testing.assert_array_equal(bridge.read_chains(name).draws, other)


@pytest.mark.parametrize(
    ("saved", "command"),
    [
        ("fit", "bayespredict {_ysim}, saving(fit, replace)"),
        ("fit.rds", "bayespredict (top: @max({_ysim})), saving(./fit.rds, replace)"),
        ("fit.html", "bayesreport using fit, replace"),
        ("fit.png", "bayesgraph trace {y:x}, saving(fit, replace)"),
        ("fit.csv, to(stan-csv)", "chains save fit.csv, replace"),
        ("fit.ckpt", FIT.format("checkpoint(fit.ckpt, replace)")),
    ],
)
def test_nothing_else_takes_the_place_of_the_active_fit(frame, saved, command):
    session = bridge.Session(frame)
    session.run(FIT.format(""))
    session.run(f"chains save {saved}")
    (path,) = Path().iterdir()
    content = path.read_bytes()
    with pytest.raises(bridge.BridgeError, match=r"holds the active results|is not a checkpoint"):
        session.run(command)
    assert path.read_bytes() == content


def test_replace_still_overwrites_other_files_and_a_new_fit_the_old_one(frame):
    session = bridge.Session(frame)
    session.run(FIT.format("saving(fit)"))
    for seed in (1, 2):
        session.run(f"bayespredict {{_ysim}}, saving(outcomes, replace) rseed({seed})")
    assert bridge.read_chains("outcomes").metadata["replicates"]["seed"] == 2
    session.run(FIT.format("saving(fit, replace) nchains(2)"))
    assert len(bridge.read_chains("fit").draws) == 2
