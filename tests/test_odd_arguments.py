"""Names and numbers that only resemble what a command expects."""

import fnmatch
import ntpath
import os
from types import SimpleNamespace

import pandas as pd
import pytest

import bridge
from bridge.errors import BridgeError
from bridge.hosts.dofile import DoFile

DATA = pd.DataFrame({"y": [1.0, 0, 3, 2], "x": [0.5, 1, 2, 4], "g": [1, 1, 2, 2]})
NORMAL = "likelihood(normal(1))"
BOUNDED = "evaluator(f, source(f.py) parameters({a} {b}) lower({a} (%s)))"


def shown_by(text, folder):
    (path := folder / "job.do").write_text(text)
    shown = []
    DoFile(lambda result: None, shown.append).run_file(path, [])
    return "".join(shown).strip()


def test_a_name_that_ends_in_all_means_only_itself(tmp_path):
    macros = "global n_all 1\nglobal n_men 2\nmacro drop n_all\n"
    assert shown_by(f'{macros}display "[$n_all][$n_men]"', tmp_path) == "[][2]"
    assert shown_by(f'{macros}macro drop _all\ndisplay "[$n_men]"', tmp_path) == "[]"
    scalars = "scalar n = 1\nscalar n_all = 2\n"
    assert shown_by(f"{scalars}scalar list n_all", tmp_path) == "n_all = 2"
    assert shown_by(f"{scalars}scalar list _all", tmp_path).count("=") == 2


def test_macros_differ_by_case_where_file_names_do_not(tmp_path, monkeypatch):
    monkeypatch.setattr(fnmatch, "os", SimpleNamespace(**vars(os) | {"path": ntpath}))
    assert shown_by('global N 1\nglobal n 2\nmacro drop n\ndisplay "[$N][$n]"', tmp_path) == "[1][]"


@pytest.mark.parametrize("numbers", ["1e999/1", "1e999/1e999"])
def test_a_range_with_an_infinite_end_is_refused(numbers, tmp_path):
    with pytest.raises(BridgeError, match="is not a range"):
        shown_by(f"forvalues i = {numbers} {{\n}}", tmp_path)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"y U[g]@-., {NORMAL} prior({{y:}}, flat)", "is not a random effect"),
        ("y x, likelihood(glm, family(poisson) link(nbinomial k))", r"link\(nbinomial\) needs"),
        ("y x, likelihood(glm, family(poisson) link(nbinomial 1 2))", "takes one number"),
        (f"y x, {NORMAL} prior({{y:}}, normal(0,1) truncate(x,.))", "an argument is a variable"),
        (f"y x, {NORMAL} prior({{y:}}, mvnormal0(2,I(_n)))", "The size of a matrix"),
        (
            f"y, reffects(g) {NORMAL} prior({{y:_cons}}, flat) prior({{y:i.g}}, zellnersg0(2,1,1))",
            "must be 2 coefficients of one equation",
        ),
        (f", {BOUNDED % '{b}'}", "is not a number"),
    ],
)
def test_it_is_refused_with_its_cause(command, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.py").write_text("def f(p):\n    return -p[0] ** 2 - p[1] ** 2\n")
    with pytest.raises(BridgeError, match=message):
        bridge.Session(DATA).run(f"bayesmh {command}")
