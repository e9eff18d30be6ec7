"""Data files of every kind: as people save them, and read only as far as a model needs."""

import datetime
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from helpers import fit

import bridge
from bridge.cli import main
from bridge.formats import arrow, delimited, dta_file, reading, sav
from bridge.formats.files import read_data
from bridge.formats.missing import missing_codes

WRITERS = {
    "dta": lambda frame, name: frame.to_stata(name, write_index=False),
    "csv": lambda frame, name: frame.to_csv(name, index=False),
    "tsv": lambda frame, name: frame.to_csv(name, index=False, sep="\t"),
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
    "sav": pyreadstat.write_sav,
    "xlsx": lambda frame, name: frame.to_excel(name, index=False),
}
MODEL = "sick x i.soil, likelihood(logit) prior({sick:}, flat) mcmcsize(200) rseed(1)"


@pytest.fixture
def soils(frame):
    x = frame.x.round(6).where(frame.w < 3)
    return frame.assign(x=x, soil=np.where(frame.b, "clay", "sand"))


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_kind_of_file_gives_the_same_draws(soils, suffix):
    WRITERS[suffix](soils, f"d.{suffix}")
    assert (fit(f"d.{suffix}", MODEL)[1].draws == fit(soils, MODEL)[1].draws).all()


@pytest.fixture
def passes(monkeypatch):
    """The columns that each pass over a file reads, with every file taken for a large one."""
    monkeypatch.setattr(reading, "SMALL_FILE_BYTES", 0)
    found = []

    def watch(owner, name):
        original = getattr(owner, name)

        def read(*arguments, **more):
            found.append(arguments[-1])
            return original(*arguments, **more)

        monkeypatch.setattr(owner, name, read)

    for owner in (dta_file.DtaFile, delimited.Delimited, arrow.ArrowFile):
        watch(owner, "columns")
    watch(sav, "_columns")
    return found


@pytest.mark.parametrize("suffix", ["dta", "csv", "parquet", "feather", "sav"])
def test_a_model_reads_only_its_columns_in_one_pass(soils, suffix, passes):
    WRITERS[suffix](soils, f"d.{suffix}")
    chains = fit(f"d.{suffix}", MODEL)[1]
    assert [list(soils.columns[places]) for places in passes] == [["x", "sick", "soil"]]
    assert (chains.draws == fit(soils, MODEL)[1].draws).all()


@pytest.mark.parametrize(
    ("model", "read"),
    [
        ("y x-a t*", ["y", "x", "z", "a", "tries"]),
        ("y = ({p} * x - wait) if vis > 1", ["y", "x", "visits", "wait"]),
    ],
)
def test_patterns_and_expressions_bring_their_columns_and_no_others(frame, passes, model, read):
    frame.to_csv("d.csv", index=False)
    subject = "{p}" if "=" in model else "{y:}"
    bridge.Session("d.csv").run(
        f"bayesmh {model}, likelihood(normal(1)) prior({subject}, flat) dryrun"
    )
    assert [list(frame.columns[places]) for places in passes] == [read]


def test_columns_that_are_read_late_follow_a_sort_and_a_change_of_folder(passes, monkeypatch):
    table = pd.DataFrame(
        {"t": [3, 1, 2], **{f"v{j}": [30 + j, 10 + j, 20 + j] for j in range(200)}}
    )
    table.to_csv("d.csv", index=False)
    session = bridge.Session("d.csv")
    session.run("tsset t")
    assert passes == [[0]]
    Path("other").mkdir()
    monkeypatch.chdir("other")
    found = {name: column.values.tolist() for name, column in session.state.data.columns.items()}
    assert found == table.sort_values("t").to_dict("list")
    assert len(passes) < 12


def test_a_file_that_changes_is_never_mixed_with_what_was_read(soils, passes):
    soils.to_csv("d.csv", index=False)
    session = bridge.Session("d.csv")
    soils[::-1].round(2).to_csv("d.csv", index=False)
    with pytest.raises(bridge.BridgeError, match="has changed or gone since it was opened"):
        session.run(f"bayesmh {MODEL}")
    session.run("use d.csv")
    assert session.run(f"bayesmh {MODEL}").scalars["N"] == soils.x.count()


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_dta_of_either_byte_order_with_every_type_and_missing_value(version, order):
    kinds = {
        "int8": 101,
        "int16": 32_741,
        "int32": 2_147_483_621,
        "float32": 2.0**127,
        "float64": 2.0**1023,
    }
    steps = [1, 1, 1, 2.0**115, 2.0**1011]
    word = (
        "e" if version == 117 else "é"
    )  # pandas writes that format's long texts in the wrong encoding.
    table = pd.DataFrame({kind: np.array([-5, 71, 72, 73], kind) for kind in kinds}).assign(
        s=[word, "b", "", "b"]
    )
    # Before release 3, it also writes them in the wrong byte order.
    has_long_texts = version > 114 and (order == "<" or int(pd.__version__.split(".")[0]) >= 3)
    long = {"convert_strl": ["s"]} if has_long_texts else {}
    table.to_stata(
        "d.dta",
        version=version,
        byteorder=order,
        write_index=False,
        value_labels={"int8": {-5: "low"}},
        **long,
    )
    content = Path("d.dta").read_bytes()
    # pandas writes no extended missing values, so ., .a and .z take the places of three numbers.
    for row, letter in ((1, 0), (2, 1), (3, 26)):
        old, new = (
            b"".join(
                np.array(x, np.dtype(kind).newbyteorder(order)).tobytes()
                for kind, x in zip(kinds, own, strict=True)
            )
            for own in (
                [70 + row] * 5,
                [first + letter * step for first, step in zip(kinds.values(), steps, strict=True)],
            )
        )
        assert content.count(old) == 1
        content = content.replace(old, new)
    Path("d.dta").write_bytes(content)
    columns = read_data(Path("d.dta")).columns
    for kind in kinds:
        np.testing.assert_equal(columns[kind].values, [-5, np.nan, np.nan, np.nan])
        assert missing_codes(columns[kind].values).tolist() == [0, 0, 1, 26]
    assert [columns[kind].storage for kind in kinds] == ["byte", "int", "long", "float", "double"]
    assert (columns["int8"].labels, columns["s"].labels) == ({-5: "low"}, {1: "b", 2: word})
    np.testing.assert_equal(columns["s"].values, [2, 1, np.nan, 1])


def test_real_datasets_read_as_readstat_reads_them(stata_data):
    for path in stata_data.glob("*.dta"):
        theirs, about = pyreadstat.read_dta(path, disable_datetime_conversion=True)
        for name, column in read_data(path).columns.items():
            if column.is_text:
                assert [column.labels[code] for code in column.values] == theirs[name].tolist()
            else:
                np.testing.assert_equal(column.values, theirs[name].to_numpy(float))
                assert column.labels == about.variable_value_labels.get(name, {})


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
def test_every_kind_of_decimal_mark_gives_the_nearest_double(separator, decimal):
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(50, 2)), columns=["y", "x"])
    table.to_csv("d.csv", index=False, sep=separator, decimal=decimal)
    assert read_data(Path("d.csv")).columns["x"].values.tolist() == table.x.tolist()


def test_parquet_types():
    table = {
        "day": pa.array([datetime.date(1960, 1, 3), None]),
        "at": pa.array([1500, None], pa.timestamp("ms", "UTC")),
        "my.count": pa.array([7, None], pa.int8()),
        "flag": pa.array([True, None]),
        "price": pa.array([1, None]).cast(pa.decimal128(25, 2)),
        "word": pa.array(["b", None]),
        "size": pa.DictionaryArray.from_arrays([1, None], ["small", "large"], ordered=True),
        "nested": pa.array([[1], [2]]),
    }
    pq.write_table(pa.table(table), "d.parquet")
    columns = read_data(Path("d.parquet")).columns
    assert "neither numbers nor text" in columns.pop("nested").problem
    firsts = {
        "day": 2,
        "at": 3653 * 86_400_000 + 1500,
        "my_count": 7,
        "flag": 1,
        "price": 1,
        "word": 1,
        "size": 2,
    }
    np.testing.assert_equal(
        {k: list(c.values) for k, c in columns.items()}, {k: [x, np.nan] for k, x in firsts.items()}
    )
    assert columns["size"].labels == {1: "small", 2: "large"}


def saved(rows, kind, **sheets):
    if kind == "xlsx":
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, own in (sheets | {"Data": rows}).items():
            sheet = book.create_sheet(name)
            for row in own:
                sheet.append(row)
        book.save("d.xlsx")
    else:
        separator = ";" if kind == "semicolons" else ","
        lines = (
            separator.join(f'"{x}"' if separator in str(x) else str(x) for x in row) for row in rows
        )
        Path("d.csv").write_text("\n".join(lines) + "\n", "utf-8")
    return Path("d.xlsx" if kind == "xlsx" else "d.csv")


def column_of(cells, kind):
    return read_data(saved([["id", "x"], *enumerate(cells)], kind)).columns["x"]


KINDS = pytest.mark.parametrize("kind", ["commas", "semicolons", "xlsx"])
DAYS = [23_406, 23_407]


@KINDS
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "-2", "12,34,567"], [1234.5, -2, 1234567]),
        (["1.234,5", "-2", "1.000"], [1234.5, -2, 1000]),
        (["1\u202f234,5", "1'000", "\u22122"], [1234.5, 1000, -2]),
        (["$1,234.50", "(2.00)", "3-"], [1234.5, -2, -3]),
        (["4 €", "5"], [4, 5]),
        (["12.3%", "7 %"], [0.123, 0.07]),
        ([" 1 ", "N/a", "\uff12", 3.5], [1, np.nan, 2, 3.5]),
        (["TRUE", "false", "NA"], [1, 0, np.nan]),
        (["2024-01-31", "2024-02-01"], DAYS),
        (["31/01/2024", "01/02/2024"], DAYS),
        (["1/31/2024", "2/1/2024"], DAYS),
        (["31.01.2024", "01.02.2024"], DAYS),
        (["31jan2024", "01feb2024"], DAYS),
        (["January 31, 2024", "February 1, 2024"], DAYS),
        ([datetime.date(2024, 1, 31), "2024-02-01"], DAYS),
        (
            [datetime.datetime(1960, 1, 1, 0, 0, 1), datetime.datetime(1960, 1, 2)],
            [1000, 86_400_000],
        ),
        (["1/13/1960 1:00 PM", "1/1/1960 12:01 AM"], [(12 * 24 + 13) * 3_600_000, 60_000]),
        (["a b", " a\u00a0b ", "e\u0301", "é"], [1, 1, 2, 2]),
    ],
)
def test_cells_as_people_spell_them(cells, values, kind):
    np.testing.assert_array_equal(column_of(cells, kind).values, values)


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["1,234", "5"], "commas", '"1,234" could mean 1.234 or 1234'),
        (["1,234", "5"], "xlsx", '"1,234" could mean 1.234 or 1234'),
        (["1.234", "5"], "semicolons", '"1.234" could mean 1.234 or 1234'),
        (
            ["01/02/2024", "03/04/2024"],
            "commas",
            '"01/02/2024" could have its day or its month first',
        ),
        (["31-Jan-24", "01-Feb-24"], "commas", "has no century"),
        ([2, "4%"], "xlsx", '"4%" in observation 2'),
        (["$2", "4 €"], "commas", "holds text"),
        ([1, "about 2"], "xlsx", '"about 2" in observation 2'),
        ([1, "#DIV/0!"], "commas", '"#DIV/0!" in observation 2'),
    ],
)
def test_a_cell_in_doubt_is_named_when_its_column_is_used(cells, kind, message):
    session = bridge.Session(saved([["id", "x"], *enumerate(cells)], kind))
    session.run("bayesmh id, likelihood(normal(1)) prior({id:}, flat) dryrun")
    with pytest.raises(bridge.BridgeError, match=message):
        session.run("bayesmh x, likelihood(normal(1)) prior({x:}, flat) dryrun")


HEAD, BODY = ["Site name", "y", "x"], [["a", 1, 4], ["b", 2, 5], ["c", 3, 6]]


@KINDS
@pytest.mark.parametrize(
    ("first", "count"),
    [
        (["", "kg", "m2"], 3),
        (["-", "1/s", "%"], 3),
        (["(name)", "[mg/l]", ""], 3),
        (["d", "lost", "lost"], 4),
        (["", "lost", 7], 4),
        (["", "lost", ""], 4),
        (["", "<0.5", "<0.1"], 4),
        (["", "NA", "."], 4),
    ],
)
def test_a_row_of_units_is_skipped_and_an_odd_observation_is_not(first, count, kind):
    columns = read_data(saved([HEAD, first, *BODY], kind)).columns
    assert len(columns["y"].values) == count
    assert count == 4 or columns["y"].values.tolist() == [1, 2, 3]


def test_a_do_file_gets_the_row_of_units_that_it_means_to_drop():
    saved([HEAD, ["", "kg", "m"], *BODY], "commas")
    model = "bayesmh one, likelihood(normal(1)) prior({one:}, flat) mcmcsize(200)"
    Path("a.do").write_text(f"import delimited d.csv\ndrop in 1\ngenerate one = 1\n{model}")
    assert bridge.do("a.do")[0].scalars["N"] == 3


def test_nuls_that_pad_a_word_make_no_new_level():
    assert column_of(["a", "b\0", "b"], "commas").values.tolist() == [1, 2, 2]


@KINDS
@pytest.mark.parametrize(
    "rows",
    [
        [["Survey of 2020"], [], HEAD, *BODY],
        [["Exported:", "by hand"], ["Wave:", 2], [], HEAD, *BODY],
        [["", "Measures", ""], HEAD, *BODY],
        [["", "Before", "After"], HEAD, *BODY],
        [HEAD, [], BODY[0], ["", "", ""], *BODY[1:], [" "]],
        [HEAD, *BODY, [], ["Source: the field team"], ["All figures are in kg", "", ""]],
        [["```csv"], HEAD, *BODY, ["```"]],
        [[], ["", *HEAD, ""], *(["", *row, ""] for row in BODY)],
    ],
)
def test_the_table_is_found_among_titles_and_notes(rows, kind):
    columns = read_data(saved(rows, kind)).columns
    assert [columns[name].values.tolist() for name in ("Sitename", "y", "x")] == [
        [1, 2, 3],
        [1, 2, 3],
        [4, 5, 6],
    ]


@KINDS
def test_a_row_of_totals_is_never_taken_for_an_observation(kind):
    with pytest.raises(bridge.BridgeError, match='has a row called "Total"'):
        read_data(saved([HEAD, *BODY, ["Total", 6, 15]], kind))
    assert read_data(saved([HEAD, ["Total", 0, 0], *BODY, ["Total", 6, 15]], kind)).row_count == 5


def test_a_cell_merged_down_a_column_serves_each_row():
    book = openpyxl.load_workbook(saved([[], ["", *HEAD], *(["", *row] for row in BODY)], "xlsx"))
    book.active.merge_cells("B3:B4")
    book.active["XFD1048576"].number_format = "0.0"  # Being empty, it is past no limit.
    book.save("d.xlsx")
    assert read_data(Path("d.xlsx")).columns["Sitename"].values.tolist() == [1, 1, 2]


def test_a_label_that_the_terminal_cannot_show_does_not_cost_the_table(monkeypatch):
    Path("d.csv").write_text("y,g\n1,a\n2,a\n3,é\n4,é\n", "utf-8")
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert (
        main(["run", "--data", "d.csv", "bayesmh y i.g, likelihood(normal(1)) prior({y:}, flat)"])
        == 0
    )
    assert rb"\xe9  |" in terminal.buffer.getvalue()


def test_a_number_is_one_category_however_far_down_the_text_starts():
    Path("d.csv").write_text("x,y\n" + "07,1\n" * 300_000 + "a,1\n07,1\n")
    assert read_data(Path("d.csv")).columns["x"].labels == {1: "07", 2: "a"}


def test_the_sheet_with_the_data_is_found_or_must_be_named():
    assert (
        read_data(saved([HEAD, *BODY], "xlsx", Notes=[["About"], ["Three sites"]])).row_count == 3
    )
    saved([HEAD, *BODY], "xlsx", **{"Wave 1": [HEAD, *BODY[:2]]})
    with pytest.raises(
        bridge.BridgeError, match=r"several sheets, Wave 1 and Data.*d\.xlsx#Wave 1"
    ):
        bridge.Session("d.xlsx")
    assert bridge.Session("d.xlsx#wave 1").state.data.row_count == 2
    Path("job.do").write_text(
        'use "d.xlsx#Data"\nbayesmh y, likelihood(normal(1)) prior({y:}, flat)'
    )
    assert bridge.do("job.do")[0].scalars["N"] == 3
    with pytest.raises(bridge.BridgeError, match="no sheet called Wave 3"):
        bridge.Session("d.xlsx#Wave 3")


@pytest.mark.parametrize(
    "below",
    [
        "Total,6,9\nN,3,3",
        "Mean,2,3\nSD,1,1",
        "\n,6,9",
        "Total (n=3),6,9\nSource: x,2020,",
        "Subtotal,6,9\n4,1,1",
    ],
)
def test_summary_rows_are_refused_wherever_they_stand_at_the_end(below):
    Path("a.csv").write_text(f"id,y,x\n1,1,2\n2,2,3\n3,3,4\n{below}\n")
    with pytest.raises(bridge.BridgeError, match="seems to sum up the others"):
        bridge.Session("a.csv")


def test_words_that_only_resemble_notes_and_missing_values_are_kept():
    Path("a.csv").write_text(
        "name,el,y\nAnn Lee,Na,1\nBob Ray,NA,2\nCy Doe,Null,3\nEd Poe,K,4\nDi Fox,,\n"
    )
    data = bridge.Session("a.csv").state.data
    assert data.row_count == 5 and list(data.columns["el"].labels.values()) == ["K", "Na", "Null"]
