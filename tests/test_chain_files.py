"""Chains through every format and back, and the commands that move them."""

import csv
import errno
import itertools
import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from saved_chains import NAMES, contents, convert, made, read, sample, write

import bridge
from bridge.chains.chains import Chains, Record
from bridge.chains.names import Axis, element_names
from bridge.cli import main
from bridge.formats.draws import assembly, columns, netcdf, plain_csv, stan_csv, stata, text
from bridge.formats.draws.registry import CHAIN_FORMATS

LOGIT = "union educ i.region, likelihood(logit) prior({union:}, normal(0,100)) rseed(1)"
LOSSLESS = {"mcmc.list", "draws_df", "draws_array", "netcdf", "stan-csv"}
AWKWARD = [
    *"y:x y:_cons y:1b.g fit.new b.1 b[1] b[1,2] b[0] b B lp lp__ x__ _chain .chain .draw chain".split(),
    *"draw iter _frequency eq1_p1 NA T 1 1e5 =1+1 -x @x #x %41 95% a;=b if str5 .log_weight __".split(),
    *("(Intercept)", "b[(Intercept) g:1]", " a", "a b", "a\nb", '"', "it's", "a/b", "a\\", "é日"),
    *("x" * 300, "x" * 300 + "y", "b_dim_0", "\0", "{a}", "$`x'", "var1", "c[real]", "x[a\0]"),
]
NAME = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), min_size=1, max_size=5)
VALUE = st.floats() | st.sampled_from([0.0, -0.0, 1.0, 5e-324, 9e307, -1.7e308, np.inf, -np.inf])


@st.composite
def any_chains(draw):
    names, axes = draw(st.lists(NAME, min_size=1, max_size=4, unique=True)), {}
    if draw(st.booleans()):
        labels = st.lists(NAME, min_size=1, max_size=2, unique=True) | st.just([0, 1])
        axes["M"] = [Axis(name, draw(labels)) for name in ("row", "b")[: draw(st.integers(1, 2))]]
        names = draw(st.permutations(sorted({*names, *element_names("M", axes["M"])})))
    numbers = sorted(draw(st.sets(st.integers(1, 12), min_size=1, max_size=3)))
    kinds = draw(
        st.sets(st.sampled_from(["divergent", "diverging", "a b", "chain", "=x", "é"]), max_size=2)
    )

    def part():
        shape = len(numbers), draw(st.integers(1, 5))
        steps = draw(st.integers(1, 10**9) | arrays(np.int64, shape, elements=st.integers(1, 9)))
        iterations = draw(st.integers(0, 99)) + np.cumsum(np.broadcast_to(steps, shape), axis=1)
        series = arrays(float, shape, elements=VALUE) | st.just(np.full(shape, np.nan))
        statistics = {kind: draw(series) for kind in sorted(kinds)}
        record = Record(numbers, iterations if draw(st.booleans()) else None, statistics, axes)
        draws = draw(arrays(float, (*shape, len(names)), elements=VALUE))
        return Chains(names, draws, draw(series), draw(series), names, {}, record)

    chains = part()
    return replace(
        chains,
        layout=draw(st.sampled_from([names, ["z:1b.g", *names]])),
        metadata=draw(st.sampled_from([{}, {"long": "é" * 12_000}])),
        record=replace(chains.record, warmup=part() if draw(st.booleans()) else None),
    )


def as_stata_holds(values):
    return np.where(np.abs(values) < 2.0**1023, values, np.nan)


def moved(chains, to):
    """Through one format. Whatever has changed must be what was said to be lost."""
    with tempfile.TemporaryDirectory() as folder:
        said = write(chains, f"{folder}/x", to)
        back, remarks = read(f"{folder}/x")
    expected = chains
    if "infinity" in said:
        assert to.startswith("dta")
        statistics = {k: as_stata_holds(x) for k, x in chains.record.statistics.items()}
        values = {
            k: as_stata_holds(getattr(chains, k))
            for k in ("draws", "log_likelihood", "log_posterior")
        }
        expected = replace(chains, record=replace(chains.record, statistics=statistics), **values)
        said += " metadata" * ("fit's results are left out" in remarks)
    before, after = contents(expected), contents(back)
    changed = {key for key in before if before[key] != after[key]}
    assert {key for key in changed if key not in said} == set()
    assert changed.isdisjoint({"names", "draws", "numbers", "iterations"})
    assert not said or changed or "infinity" in said
    return back


@pytest.mark.parametrize("first", CHAIN_FORMATS)
@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(any_chains(), st.sampled_from(list(CHAIN_FORMATS)))
def test_any_chains_survive_any_pair_of_formats(first, chains, second):
    moved(moved(moved(chains, first), second), first)


def test_every_pair_of_formats_keeps_what_it_should():
    once = {first: moved(sample(), first) for first in CHAIN_FORMATS}
    for first, second in itertools.product(CHAIN_FORMATS, repeat=2):
        back = moved(once[first], second)
        assert (contents(back) == contents(sample())) == ({first, second} <= LOSSLESS)
        assert bool(back.record.statistics) == ("coda" not in (first, second))


@pytest.mark.parametrize("to", CHAIN_FORMATS)
def test_every_awkward_name_comes_back(to):
    moved(made(AWKWARD, np.random.default_rng(1).normal(size=(2, 3, len(AWKWARD)))), to)


@pytest.mark.parametrize("to", CHAIN_FORMATS)
def test_chains_that_span_many_blocks_come_back(to, monkeypatch):
    for module in (assembly, columns, netcdf, plain_csv, stan_csv, stata):
        monkeypatch.setattr(module, "CELLS_AT_ONCE", 4000)
    monkeypatch.setattr("bridge.formats.dta_file.CELLS_AT_ONCE", 4000)
    monkeypatch.setattr(text, "BYTES_AT_ONCE", 9000)
    chains = sample(2500, 600)
    chains.draws[:, 1::3] = chains.draws[:, :-1:3]
    for own in (chains.log_likelihood, chains.log_posterior, *chains.record.statistics.values()):
        own[:, 1::3] = own[:, :-1:3]
    moved(chains, to)


def test_more_variables_than_format_118_holds():
    names = [f"u[{place}]" for place in range(33_000)]
    moved(chains := made(names, np.arange(66_000.0).reshape(1, 2, -1)), "dta")
    write(chains, "wide.dta")
    assert Path("wide.dta").read_bytes().startswith(b"<stata_dta><header><release>119")


def test_an_infinity_is_missing_in_stata_and_is_counted(capsys):
    write(made(["a", "b"], np.array([[[1, -np.inf], [np.inf, np.nan], [1e308, 2]]])), "x.rds")
    status, said = convert(capsys, "x.rds", "x.dta")
    assert status == 0 and "3 missing values in their place, in a and b" in said
    assert pd.read_stata("x.dta")[["eq0_p1", "eq0_p2"]].count().tolist() == [1, 1]


@pytest.mark.parametrize("to", ["csv", "stan-csv", "coda"])
def test_no_name_can_act_as_a_formula(to):
    names = [
        "=cmd|' /C calc'!A0",
        "+1",
        "-1+2",
        "@SUM(A1)",
        "\t=1",
        "\r=1",
        " =1",
        "a;=1",
        'a",=1',
        "\uff1d1",
    ]
    chains = made(names, np.ones((1, 2, len(names))), statistics={"=1": np.ones((1, 2))})
    write(chains, "x", to)
    for path, separator in itertools.product(Path().iterdir(), ",;\t"):
        with path.open(newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if re.match(r"\s*[-+=@\uff1d]", cell)]
    assert read("x")[0].names == names


@pytest.mark.parametrize("to", CHAIN_FORMATS)
def test_a_failed_write_leaves_every_old_file_whole(to, monkeypatch):
    write(sample(), "x", to)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    calls = itertools.count(1)

    def disk_full_at_the_last(_):
        if next(calls) == len(before):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_full_at_the_last)
    with pytest.raises(bridge.BridgeError, match="No space left"):
        write(sample(7), "x", to)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("to", ["coda", "stan-csv"])
def test_a_chain_left_from_an_earlier_set_is_never_mixed_in(to):
    write(made(["a"], np.ones((3, 2, 1))), "x", to)
    with pytest.raises(bridge.BridgeError, match=r"3\.(txt|csv) would be taken for these"):
        write(made(["a"], np.zeros((2, 2, 1))), "x", to)
    assert read("x")[0].draws.tolist() == [[[1], [1]]] * 3
    Path(name := f"y{CHAIN_FORMATS[to].suffixes[0]}").write_text("a\n1\n")
    with pytest.raises(bridge.BridgeError, match=f"{name} would be taken for these"):
        write(sample(), name, to)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.rds b.rds", "b.rds already exists"),
        ("a.rds a.rds --replace", "would overwrite the file that they come from"),
        ("a.rds a.rds c.nc", "named twice"),
        ("a.rds c.nc --to csv", "as csv, whose files end in .csv"),
        ("a.rds c.rds --to draws-df", "Did you mean draws_df?"),
        ("a.rds c.xlsx", "chains are saved as"),
        ("none.rds c.nc", "none.rds not found"),
        ("a.rds b.rds c.nc", "only one has"),
        ("a.rds short.csv c.nc", "from 5 draws in short.csv to 20 in a.rds"),
        ("a.rds c.nc --names x", "1 name cannot name the 8 parameters"),
        ("short.csv#x c.nc", "no objects to choose from"),
    ],
)
def test_convert_refuses_by_name_and_writes_nothing(arguments, message, capsys):
    write(sample(), "a.rds")
    write(sample(5), "short.csv")
    write(made(["z"], np.ones((1, 20, 1))), "b.rds")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, said = convert(capsys, *arguments.split())
    assert status == 2 and message in said and said.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("to", list(CHAIN_FORMATS))
def test_a_saved_burn_in_is_discarded_on_request(to):
    Path("a.csv").write_text("chain,iter,p,lp__\n" + "".join(f"{c},{10 * i},{c + i / 8},{-i}\n" for c in (1, 2) for i in (1, 2, 3, 4)))  # fmt: skip
    assert main(["convert", "a.csv", "b", "--to", to, "--discard", "2"]) == 0
    chains = bridge.read_chains("b")
    assert chains.draws[:, :, 0].tolist() == [[1.375, 1.5], [2.375, 2.5]]
    assert chains.iterations.tolist() == [[30, 40]] * 2
    assert to == "coda" or chains.log_posterior.tolist() == [[-3, -4]] * 2


def test_discarding_after_a_marked_warm_up_says_so():
    head = "# stan_version_major = 2\n# method = sample\n# num_samples = 3\n# num_warmup = 2\n# save_warmup = 1\nlp__,a\n"
    Path("w.csv").write_text(f"{head}0,1\n0,2\n# Adaptation terminated\n0,3\n0,4\n0,5\n")
    with pytest.warns(bridge.LossWarning, match="after the warm-up, which was already apart"):
        assert bridge.read_chains("w.csv", discard=2).draws.tolist() == [[[5]]]


def test_a_fit_is_only_draws_once_some_are_discarded(wages):
    session = bridge.Session(wages)
    session.run(f"bayesmh {LOGIT} mcmcsize(500) saving(fit)")
    result = session.run("chains use fit, discard(100)")
    assert (result.scalars["mcmcsize"], result.scalars["start"]) == (400, 2601)
    assert session.state.estimates is None and "discarded draws: the fit" in " ".join(result.notes)
    with pytest.raises(
        bridge.BridgeError, match="discard needs a whole number from 0 to 499, not 500"
    ):
        bridge.read_chains("fit", discard=500)


def test_files_are_joined_by_name_and_trimmed_only_on_request():
    Path("a.csv").write_text("p,q\n1,2\n3,4\n5,6\n")
    Path("b.csv").write_text("q,p\n8,7\n10,9\n")
    with pytest.warns(bridge.LossWarning, match="trimmed to 2, which left out 1 draw"):
        chains = bridge.read_chains("*.csv", trim=True)
    assert chains.draws.tolist() == [[[1, 2], [3, 4]], [[7, 8], [9, 10]]]
    assert "b.csv were put in the first's order" in repr(chains)
    assert "records no burn-in or thinning" in repr(chains)


@pytest.mark.parametrize(
    "text",
    [
        '"","a",".chain",".iteration",".draw"\n"1",1.5,1,1,1\n"2",2,1,2,2\n"3",3,2,1,3\n"4",4,2,2,4\n',
        "chain,a,lp__\r1,1.5,0\r1,2,0\r2,3,0\r2,4,0\r",
        "chain,a,lp__\r\n1,1.5,\r\n1,2,0\r\n2,3,.\r\n2,4,0\r\n",
        "lp__,a,.chain\n0,1.5,1\n0,2,1\n0,3,2\n0,4,2\n",
        "chain,draw,a\n0,0,1.5\n0,1,2\n1,0,3\n1,1,4\n",
        "chain__,iter__,draw__,a\n1,1,1,1.5\n1,2,2,2\n2,1,3,3\n2,2,4,4",
        "Iteration,Chain,a\n2,2,4\n1,1,1.5\n1,2,3\n2,1,2\n",
        "\ufeffRun 7;;\r\n;;\r\nCHAIN;ITERATION;a\r\n1;1;1,5\r\n1;2;2\r\n;;\r\n2;1;3\r\n2;2;4\r\n;;\r\n",
        "a\tchain\n1.5\t1\n2\t1\n3\t2\n4\t2\n",
    ],
)
def test_plain_tables_as_other_programs_and_people_save_them(text):
    Path("x.csv").write_text(text, "utf-8", newline="")
    chains = read("x.csv")[0]
    assert (chains.names, chains.numbers) == (["a"], [1, 2])
    assert chains.draws[:, :, 0].tolist() == [[1.5, 2], [3, 4]]
    assert chains.numbered.tolist() == [[1, 2]] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("iteration,a\n1,1\n2,2\n1,3\n2,4\n", "iteration 1 more than once"),
        ("iteration,a\n1,1\n3,2\n1,3\n3,4\n", "iteration 1 more than once"),
        ("Chain,Parameter,value\n1,a,1\n", "Parameter is not numeric"),
        ("Chain,Iteration,Parameter,value\n1,1,a,1\n1,1,b,2\n", "Parameter is not numeric"),
        ("chain,iteration,a,b\n1,1,#DIV/0!,1\n1,2,3,4\n", "a is not numeric"),
        ("chain,iteration,a\nfirst,1,2\n", "chain is not numeric"),
        ("chain,a\n1.5,1\n", "1.5 for its chain in row 1"),
        ("a,.log_weight\n1,0\n", "have weights"),
        ("a,a\n1,2\n", "2 columns called a"),
        ("1,2\n3,4\n", "no row with a name"),
        ("a,b\n", "holds no draws"),
        (".chain,lp__\n1,2\n", "holds no parameters"),
        ("a,_frequency\n1,0\n", "not a positive count"),
    ],
)
def test_a_table_that_leaves_its_draws_in_doubt_is_refused(text, message):
    Path("x.csv").write_text(text)
    with pytest.raises(bridge.BridgeError, match=message):
        read("x.csv")


def test_a_simulation_dataset_as_stata_users_rework_it(wages):
    _, chains = fit(wages, f"{LOGIT} nchains(2) mcmcsize(300) saving(fit)")
    saved = pd.read_stata("fit.dta")
    with pd.read_stata("fit.dta", iterator=True) as reader:
        labels = reader.variable_labels()
    expanded = saved.loc[saved.index.repeat(saved._frequency)]
    for table in (
        expanded,
        expanded.drop(columns="_frequency"),
        expanded.drop(columns=["_index", "_frequency"]),
    ):
        table.to_stata("x.dta", write_index=False, variable_labels={k: labels[k] for k in table})
        back = read("x.dta")[0]
        assert (back.names, back.layout) == (chains.names, chains.layout)
        assert (back.draws == chains.draws).all()
    saved.drop(columns="_frequency").to_stata("x.dta", write_index=False)
    with pytest.raises(bridge.BridgeError, match="gaps in _index, and no _frequency"):
        read("x.dta")
    saved.to_stata("x.dta", write_index=False)
    assert read("x.dta", names=chains.layout)[0].names == chains.names


def test_a_name_like_a_base_levels_never_costs_a_sampled_column():
    labels = {"eq1_p1": "y:1b.a#1b.b", "eq1_p2": "{y:1b.a#2.b}"}
    table = pd.DataFrame({"_index": [1, 2], "eq1_p1": 0.0, "eq1_p2": [0, 0.5], "_frequency": 1})
    table.to_stata("x.dta", write_index=False, variable_labels=labels)
    chains = read("x.dta")[0]
    assert (chains.names, len(chains.layout)) == (["y:1b.a#2.b"], 2)


def test_the_plain_dataset_has_a_row_for_each_draw_under_readable_names():
    write(made(["y:x", "b[1,2]", "if", "y_x"], np.ones((2, 3, 4))), "x.dta", "dta-plain")
    saved = pd.read_stata("x.dta")
    assert list(saved)[4:] == ["y_x_2", "b_1_2", "if_2", "y_x"]
    assert saved._index.tolist() == [1, 2, 3] * 2


@pytest.mark.parametrize("name", ["fit.rds", "fit.RData", "fit.nc", "fit.parquet", "fit.feather"])
def test_a_fit_saved_in_any_rich_format_is_a_fit_again(wages, name):
    result, chains = fit(wages, f"{LOGIT} burnin(70) thinning(2) mcmcsize(500) saving({name})")
    session = bridge.Session(wages)
    loaded = session.run(f"chains use {name}")
    assert (loaded.scalars["start"], loaded.scalars["thinning"]) == (71, 2)
    assert session.run("bayesmh").text == result.text
    assert session.run("bayesstats ic").tables["ic"]["lml"].item() == result.scalars["lml"]
    summary = bridge.Session().run(f"bayesstats summary using {name}").tables["summary"]
    assert summary["mean"].to_numpy() == pytest.approx(chains.draws.mean(axis=(0, 1)))


def test_a_fit_does_not_outlive_a_change_to_its_draws(wages):
    fit(wages, f"{LOGIT} nchains(2) mcmcsize(100) saving(fit)")
    write(read("fit")[0], "fit.csv", "stan-csv")
    part, said = read("fit_2.csv")
    assert (part.metadata, part.numbers, part.spacing) == ({}, [2], (2501, 1))
    assert "that fit's results are left out" in said


def test_saving_is_refused_before_the_run_and_reports_what_it_lost(wages):
    Path("fitchain2.txt").write_text("precious")
    with pytest.raises(bridge.BridgeError, match=r"fitchain2\.txt already exists"):
        fit(wages, f"{LOGIT} nchains(2) thinning(100000) saving(fit.txt)")
    result, _ = fit(wages, f"{LOGIT} mcmcsize(100) saving(fit.csv)")
    assert "the base levels and omitted terms and the fit's metadata" in " ".join(result.notes)


def test_postestimation_finds_other_programs_names(capsys):
    names = [*NAMES, "fit.new", "(Intercept)", "b[(Intercept) g:1]", "x:z:w", '{"}']
    draws = np.random.default_rng(2).normal(np.arange(len(names)), 1, (2, 200, len(names)))
    chains = replace(made(names, draws), log_posterior=-draws[:, :, 0])
    write(chains, "my draws.rds")
    mean = dict(zip(names, draws.mean(axis=(0, 1)), strict=True))
    asked = '{t} {b[1, 2]} fit.new {(Intercept)} {b[(Intercept) g:1]} {"x:z:w"} {y:x} lp__'
    lines = [
        'chains use "my draws.rds"',
        f"bayesstats summary {asked} (d: {{b[2,1]}} - {{t[St. Paul's]}})",
        "bayestest interval {b[1,1]}, lower(2)",
        *(f"bayesstats {kind}" for kind in ("summary", "ess", "grubin", "geweke")),
        "bayesgraph trace {b[2,2]} {t}, combine saving(trace.png)",
    ]
    assert main(["run", "--json", *lines]) == 0
    loaded, summary, interval, *others = map(json.loads, capsys.readouterr().out.splitlines())
    assert loaded["scalars"] == {
        "nchains": 2,
        "mcmcsize": 200,
        "k": 13,
        "warmup": 0,
        "converged": 1,
    }
    chosen = [*NAMES[-2:], "b[1,2]", *names[8:12], "y:x"]
    expected = {name: mean[name] for name in chosen}
    expected |= {"_logposterior": -mean["y:x"], "d": mean["b[2,1]"] - mean[NAMES[-2]]}
    assert {k: x["mean"] for k, x in summary["tables"]["summary"].items()} == pytest.approx(
        expected
    )
    assert interval["tables"]["summary"]["prob1"]["mean"] == (draws[:, :, 2] > 2).mean()
    assert [list(next(iter(own["tables"].values()))) for own in others[:4]] == [names] * 4
    shown = bridge.read_chains("my draws").run("bayesstats summary").text
    assert all(f"{name} |" in shown for name in ("b[(Intercept) g:1]", "fit.new", "t[a, b]"))
    with pytest.raises(bridge.BridgeError, match="draws without their model"):
        bridge.read_chains("my draws").run("bayesstats loo")


def test_missing_and_infinite_draws_give_missing_figures_and_no_graph():
    draws = np.random.default_rng(4).normal(size=(2, 300, 3))
    draws[0, 0, :2] = np.nan, np.inf
    write(made(["n", "i", "fine"], draws), "x.rds")
    chains = bridge.read_chains("x.rds")
    table = chains.summary(percentiles=[10], mode=True)
    assert table.loc["n"].isna().all() and table.loc["fine"].notna().all()
    assert table.loc["i", "median"] == np.median(draws[:, :, 1])
    assert "missing or infinite: {n} and {i}" in table.attrs["notes"][0]
    graph = chains.graph("histogram")
    assert len(graph.pages) == 1 and "no graph of {n} and {i}" in graph.notes[0]


def test_a_report_takes_any_names():
    draws = np.random.default_rng(3).normal(size=(1, 500, 2))
    write(made(['<b>{"}', "a b:c:d"], draws), "x.rds")
    bridge.read_chains("x.rds").report("x.html")
    assert "&lt;b&gt;{&quot;}" in Path("x.html").read_text()


def test_python_offers_all_that_was_read_and_warns_of_losses():
    write(stored := sample(), "x.nc")
    chains = bridge.read_chains([Path("x.nc")])
    assert (chains.numbers, chains.iterations[1, :2].tolist()) == ([1, 2], [13, 16])
    assert (chains.statistics["stepsize"] == stored.record.statistics["stepsize"]).all()
    assert (chains.warmup.draws == stored.record.warmup.draws).all()
    with pytest.warns(bridge.ConvergenceWarning, match="18 of 40 transitions diverged"):
        mean = chains.summary("b[2,1]")["mean"].item()
    assert mean == pytest.approx(stored.draws[:, :, 4].mean())
    assert bridge.write_chains(chains, "y", to="draws_df") == Path("y.rds")
    with pytest.warns(bridge.LossWarning, match="the warm-up of 4 draws a chain"):
        chains.save("y.parquet")


@pytest.mark.parametrize(
    "text",
    [
        '"mu" "b[1, 2]"\n"1" 0.5 -2\n"2" 1.25 3e-05\n"3" 4 7\n',
        'mu "b[1, 2]"\n0.5 -2\n1.25 3e-05\n4 7\n',
        '    mu  "b[1, 2]"\r\n  0.50      -2 \r\n  1.25   3e-05 \r\n  4.00       7 \r\n',
    ],
)
def test_chains_may_be_separated_by_spaces(text):
    Path("draws.txt").write_bytes(text.encode())
    found = bridge.read_chains("draws.txt")
    assert found.names[0] == "mu" and len(found.names) == 2
    assert found.draws.tolist() == [[[0.5, -2], [1.25, 3e-5], [4, 7]]]
