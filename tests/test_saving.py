"""Draws are saved under the name that was asked for, and no work is lost on the way."""

from pathlib import Path

import numpy as np
import pytest

import bridge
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
