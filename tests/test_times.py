"""A time's unit follows from its type, and a fit brings new data to its own."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import bridge
from bridge.formats.dataset import from_series
from bridge.formats.files import read_data
from bridge.model.recipe import coded_as_fitted

DAY = 86_400_000
MIDNIGHTS = pd.Series(pd.to_datetime(["1960-01-03", "1960-01-04"]))
DATES = MIDNIGHTS.dt.date


@pytest.mark.parametrize(
    ("series", "unit"),
    [
        (MIDNIGHTS, DAY),
        (MIDNIGHTS.astype("datetime64[ns]"), DAY),
        (MIDNIGHTS.astype(object), DAY),
        (MIDNIGHTS.dt.tz_localize("Europe/Oslo"), DAY),
        (MIDNIGHTS.astype(pd.ArrowDtype(pa.timestamp("s"))), DAY),
        (DATES, 1),
        (DATES.astype(pd.ArrowDtype(pa.date32())), 1),
    ],
)
def test_a_series_is_counted_by_its_type(series, unit):
    np.testing.assert_equal(
        from_series(series.reindex(range(3))).values, [2 * unit, 3 * unit, np.nan]
    )


WRITERS = {
    "parquet": lambda frame, path, has_times: frame.to_parquet(path),
    "feather": lambda frame, path, has_times: frame.to_feather(path),
    "xlsx": lambda frame, path, has_times: frame.to_excel(path, index=False),
    "sav": lambda frame, path, has_times: pyreadstat.write_sav(frame, path),
    "csv": lambda frame, path, has_times: frame.to_csv(
        path, index=False, date_format="%Y-%m-%d %H:%M" if has_times else None
    ),
    "dta": lambda frame, path, has_times: frame.astype({"when": "datetime64[ns]"}).to_stata(
        path, convert_dates={"when": "tc" if has_times else "td"}
    ),
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("has_times", [False, True])
def test_a_file_is_counted_by_its_type(suffix, has_times):
    frame = pd.DataFrame({"y": [1, 2], "when": MIDNIGHTS if has_times else DATES})
    WRITERS[suffix](frame, f"d.{suffix}", has_times)
    column = read_data(Path(f"d.{suffix}")).columns["when"]
    assert column.values.tolist() == ([2 * DAY, 3 * DAY] if has_times else [2, 3])
    assert column.time_unit == ("milliseconds" if has_times else "days")


@pytest.mark.parametrize(
    ("form", "unit"),
    [("m/d/yy h:mm", DAY), ("mm-dd-yy", 1), ('[$-en-GH]d mmmm yyyy "shift"\\h;@', 1)],
)
def test_a_sheet_is_counted_by_the_format_of_its_cells(form, unit):
    book = openpyxl.Workbook()
    book.active["A1"] = "Notes"
    sheet = book.create_sheet("Data")
    for row in [[], [None, "y", "when"], [None, 1, DATES[0]], [None, 2, DATES[1]]]:
        sheet.append(row)
    sheet["C3"].number_format = sheet["C4"].number_format = form
    sheet["C1"].number_format = "h:mm"
    book.save("d.xlsx")
    assert read_data(Path("d.xlsx")).columns["when"].values.tolist() == [2 * unit, 3 * unit]


@pytest.mark.parametrize("has_times", [False, True])
def test_a_saved_fit_predicts_from_dates_and_times_alike(has_times):
    when = pd.Series(pd.date_range("2024-01-01", periods=40))
    data = pd.DataFrame({"when": when if has_times else when.dt.date, "y": np.arange(40.0)})
    model = "bayesmh y when, likelihood(normal(1e-6)) prior({y:}, flat) mcmcsize(500) rseed(1)"
    bridge.Session(data).run(f"{model} saving(fit)")
    for new, expected in [
        ([datetime.date(2024, 2, 1)], [31]),
        (pd.to_datetime(["2024-02-01"]), [31]),
        (pd.to_datetime(["2024-02-01 00:00", "2024-02-01 12:00"]), [31, 31.5]),
    ]:
        session = bridge.Session(pd.DataFrame({"when": new, "y": np.nan}))
        session.run("chains use fit")
        session.run("bayespredict mean_y, mean")
        assert session.state.data.columns["mean_y"].values == pytest.approx(expected, abs=0.01)


def test_a_fit_with_no_unit_takes_counts_and_refuses_calendar_dates():
    recipe = {"variables": ["when"], "words": {}}
    frame = pd.DataFrame({"when": MIDNIGHTS})
    frame.to_stata("d.dta", convert_dates={"when": "td"})
    counts = coded_as_fitted(read_data(Path("d.dta")), recipe).columns["when"]
    assert counts.values.tolist() == [2, 3]
    with pytest.raises(bridge.BridgeError, match=r"Variable when .* does not record their unit"):
        coded_as_fitted(bridge.Session(frame).state.data, recipe)


@pytest.mark.parametrize(
    ("fitted", "new", "message"),
    [
        ("tm", "td", "days, and in the fit it counted months"),
        ("tm", "tq", "quarters, and in the fit it counted months"),
        ("td", "tw", "weeks, and in the fit it counted days"),
    ],
)
def test_a_period_is_never_taken_for_another_unit(fitted, new, message):
    frame = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=12, freq="MS")})
    for form in (fitted, new):
        frame.assign(y=np.arange(12.0)).to_stata(f"{form}.dta", convert_dates={"when": form})
    model = {"likelihood": "normal(1e-6)", "prior": {"{y:}": "flat"}, "rseed": 1}
    fit = bridge.bayesmh("y when", data=f"{fitted}.dta", **model)
    assert np.ravel(fit.predict(f"{fitted}.dta")) == pytest.approx(np.arange(12), abs=0.1)
    with pytest.raises(bridge.BridgeError, match=f"Variable when counts {message}"):
        fit.predict(f"{new}.dta")
