"""Outcomes that the regressors fit exactly, so that the data say nothing of their spread."""

import numpy as np
import pandas as pd
import pytest

import bridge

X = np.random.default_rng(2).normal(size=200)
LINE = pd.DataFrame({"x": X, "y": 1 + X, "far": 1e6 + X, "same": 3.0, "above": 2 + X + X**2})


@pytest.mark.parametrize(
    "command",
    [
        "qreg y x",
        "qreg far x, quantile(.9)",
        "qreg same x",
        "truncreg y x, ll(-10)",
        "intreg y y x",
    ],
)
def test_an_exact_fit_is_refused_before_the_run(command):
    with pytest.raises(bridge.BridgeError, match=f"fit {command.split()[1]} exactly"):
        bridge.Session(LINE).run(f"bayes, dryrun: {command}")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("regress y x", ""),
        ("qreg y x, sigma(1)", ""),
        ("qreg y x", "prior({sigma}, igamma(3,3))"),
        ("qreg rounded x", ""),
    ],
)
def test_the_line_is_found_where_something_else_bounds_the_scale(command, options):
    session = bridge.Session(LINE.assign(rounded=LINE.y.astype(np.float32)))
    table = session.run(f"bayes, rseed(1) mcmcsize(1000) {options}: {command}").tables["summary"]
    assert (abs(table["mean"] - 1) < table.sd)[:2].all()


def test_intervals_whose_lower_ends_lie_on_a_line_are_no_exact_fit():
    assert bridge.Session(LINE).run("bayes, dryrun: intreg y above x").scalars["N"] == len(LINE)
