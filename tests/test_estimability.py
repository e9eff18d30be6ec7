"""Predictions and margins that the data of the fit cannot estimate."""

import numpy as np
import pandas as pd
import pytest

import bridge

QUICK = {"mcmcsize": 1000, "rseed": 1}
CELLS = pd.DataFrame([(a, b, 0.0) for a in (1, 2, 3) for b in (0, 1)], columns=["a", "b", "x"])


def missing_rows(fit, new, cause, **options):
    with pytest.warns(bridge.CautionWarning, match=f"not estimable.*{cause}"):
        return list(np.flatnonzero(fit.predict(new, **options).isna().all(axis=1)))


def margins(fit, options):
    return fit.run(f"bayesmargins, {options}").tables["summary"]["mean"]


@pytest.mark.parametrize(("cell", "cause"), [(5, "had 3.a#1.b"), (0, "determined 3.a#1.b")])
def test_an_empty_cell_is_missing_even_at_the_base(frame, cell, cause):
    a, b, _ = CELLS.iloc[cell]
    rest = frame[(frame.a != a) | (frame.b != b)]
    fit = bridge.bayes("regress y x i.a##i.b", data=rest, **QUICK)
    assert (
        missing_rows(fit, CELLS, cause) == missing_rows(fit, CELLS, cause, summary="cri") == [cell]
    )
    assert missing_rows(fit, CELLS[cell:][:1], cause) == [0]
    with pytest.warns(bridge.CautionWarning):
        assert list(np.flatnonzero(fit.reps(1, CELLS).isna())) == [cell]
    assert fit.ppvalues(data=frame).scalars["N"] == len(rest)
    assert fit.predict().notna().all(axis=None)
    assert list(margins(fit, "at(a=(1 2 3))").isna()) == [level == a for level in (1, 2, 3)]
    assert "Not estimable" in fit.margins({"a": a}).text
    # The slope is estimable in a cell whose level is not.
    slope = margins(fit, f"at(a={a} b={b} x=(0 1)) difference")
    np.testing.assert_allclose(slope, [np.nan, np.nan, fit.summary()["mean"]["y:x"]])


@pytest.mark.parametrize("cell", [0, 5])
def test_a_fixed_prior_does_not_fill_an_empty_cell(frame, cell):
    a, b, _ = CELLS.iloc[cell]
    rest = frame[(frame.a != a) | (frame.b != b)]
    prior = {"{y:}": "normal(0,10000)"}
    fit = bridge.bayesmh("y i.a##i.b", data=rest, likelihood="normal(1)", prior=prior, **QUICK)
    assert missing_rows(fit, CELLS, "3.a#1.b") == [cell]
    means = rest.groupby(["a", "b"]).y.transform("mean")
    error = (rest.groupby(["a", "b"]).size().min() * QUICK["mcmcsize"]) ** -0.5
    np.testing.assert_allclose(fit.predict().iloc[:, 0], means, atol=4 * error)


@pytest.fixture
def tied(frame):
    return frame.assign(total=1e6 + 2 * frame.x - frame.z, level=frame.a // 3, set=frame.index // 3)


def moved(data, by):
    """Row 0 is far out within the span, and row 1 is off it."""
    new = data[:6].copy()
    new.loc[0, ["x", "total"]] += [1e3, 2e3]
    new.loc[1, "total"] += by
    return new


@pytest.mark.parametrize("command", ["regress y", "ologit a", "mlogit a", "zip visits"])
def test_rows_off_the_span_of_collinear_columns(tied, command):
    line = f"{command} x z total" + (", inflate(_cons)" if "zip" in command else "")
    fit = bridge.bayes(line, data=tied.assign(visits=tied.visits * tied.b), **QUICK)
    assert missing_rows(fit, moved(tied, 0.01), "determined total") == [1]
    assert fit.predict(tied[["x", "z"]]).notna().all(axis=None)
    assert margins(fit, "atmeans").notna().all() and margins(fit, "at(x=1)").isna().all()


def test_a_linear_margin_needs_only_its_mean_row(tied):
    at = f"at(x={float(tied.x.mean())!r})"
    linear, curved = (
        bridge.bayes(f"{command} x z total", data=tied, **QUICK)
        for command in ("regress y", "logit sick")
    )
    assert margins(linear, at).item() == pytest.approx(margins(linear, "").item())
    assert np.isnan(margins(curved, at).item())


def test_what_the_user_omits_is_a_constraint(tied):
    fit = bridge.bayes("regress y x z o.total", data=tied, **QUICK)
    assert fit.predict(moved(tied, 5)).notna().all(axis=None)


def test_a_column_that_a_proper_prior_identifies_restricts_nothing(tied):
    data = tied.assign(copy=tied.x, twice=2 * tied.x)
    prior = {"{y:x twice _cons}": "flat", "{y:copy}": "normal(0,1)"}
    fit = bridge.bayesmh("y x copy twice", data=data, likelihood="normal(1)", prior=prior, **QUICK)
    new = pd.DataFrame({"x": 1, "copy": [1, 5, 1], "twice": [2, 2, 5]})
    assert missing_rows(fit, new, "determined twice") == [2]


def test_a_mean_does_not_need_the_equation_of_the_variance(tied):
    fit = bridge.bayes("hetregress y x, het(x z total)", data=tied, **QUICK)
    new = tied[:2].assign(total=tied.total[:2] + np.arange(2))
    assert fit.predict(new).notna().all(axis=None)
    assert missing_rows(fit, new, "total", summary="std") == [1]


def test_a_conditional_logit_needs_the_span_only_within_groups(tied):
    sets = tied.assign(case=1 * (tied.index % 3 == 0), age=tied.set * 2.0)
    fit = bridge.bayes("clogit case x age, group(set)", data=sets, **QUICK)
    assert missing_rows(fit, sets[:6].assign(age=[7, 7, 7, 1, 1, 2]), "age") == [3, 4, 5]


def stored(fit, has_aliases, data):
    if not has_aliases:
        del fit.metadata["recipe"]["aliases"]
    fit.run("estimates save fit, replace")
    session = bridge.Session(data)
    session.run("estimates use fit")
    return session


@pytest.mark.parametrize("has_aliases", [True, False])
def test_a_stored_fit_is_tested_with_what_it_holds(tied, has_aliases):
    rest = tied[(tied.a < 3) | (tied.b == 0)]
    fit = bridge.bayes("regress y x z total i.a##i.b", data=rest, **QUICK)
    new = moved(tied, 1).assign(a=[1, 1, 1, 3, 3, 2], b=[0, 0, 1, 0, 1, 1])
    result = stored(fit, has_aliases, new).run("bayespredict p, mean")
    missing = list(np.flatnonzero(result.tables["variables"].p.isna()))
    assert missing == ([1, 4] if has_aliases else [4])
    assert ("omitted total for collinearity" in repr(result)) != has_aliases
    # The fit's own data, in any order, show what was not recorded.
    session = stored(fit, True, rest[::-1])
    assert margins(session, "at(x=1)").isna().all() and margins(session, "").notna().all()
