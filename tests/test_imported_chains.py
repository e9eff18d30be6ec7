"""Chains of other programs get the verdict that a fit gets, and only draws are taken for draws."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bridge
from bridge.chains.chains import Chains
from bridge.cli import main
from bridge.formats.r_objects import Language, RVector, serialised_pieces
from bridge.report import drawing

TABLES = [
    "bayesstats summary",
    "bayesstats ess",
    "bayesstats grubin",
    "bayesstats geweke",
    "bayestest interval {a}, lower(0)",
]
NOISE = np.random.default_rng(7).normal(size=(4, 2, 500))


def write_table(**columns):
    count, length = next(iter(columns.values())).shape
    cells = {name: np.broadcast_to(x, (count, length)).ravel() for name, x in columns.items()}
    chain = np.repeat(np.arange(count) + 1, length)
    pd.DataFrame({"chain": chain, **cells}).to_csv("c.csv", index=False, na_rep="NA")
    return "c.csv"


def write_stan(name, number=1, model="m_model", data="d.json", divergent=0, energy=None):
    settings = ["stan_version_major = 2", f"model = {model}", f"id = {number}", "data"]
    settings += [f"  file = {data}", "output", f"  file = {name}"]
    flags = (np.arange(500) < divergent).astype(int)
    energy = NOISE[1, number - 1] if energy is None else energy
    table = pd.DataFrame({"divergent__": flags, "energy__": energy, "a": NOISE[0, number - 1]})
    Path(name).write_text("".join(f"# {x}\n" for x in settings) + table.to_csv(index=False))


def write_coda(index, chains, names):
    Path(index).write_text(
        "".join(f"{x} {200 * j + 1} {200 * j + 200}\n" for j, x in enumerate(names))
    )
    for name, value in chains.items():
        Path(name).write_text("".join(f"{t + 1} {value}\n" for _ in names for t in range(200)))


def write_workspace(**objects):
    pieces = serialised_pieces(Language(None, tuple(objects.items())))
    Path("work.RData").write_bytes(b"RDX2\n" + b"".join(pieces))


def r_matrix(**attributes):
    about = {"dim": RVector("integer", np.array([500.0, 2.0])), **attributes}
    return RVector("double", NOISE[0].ravel(), about)


def r_frame(*names):
    columns = [RVector("double", np.arange(1.0, 81)) for _ in names]
    return RVector("list", columns, {"names": list(names), "class": "data.frame"})


def verdict_of(*names):
    return " ".join(bridge.read_chains(*names).verdict)


@pytest.mark.parametrize("command", TABLES)
def test_the_verdict_stands_above_every_table_and_sets_the_exit_status(command, capsys):
    write_table(a=NOISE[0] + [[0], [5]])
    subject, _, options = command.partition(",")
    assert main(["run", f"{subject} using c.csv, {options}"]) == 3
    assert capsys.readouterr().out.startswith("\nWarning: These chains have not converged: R-hat")
    write_table(a=NOISE[0])
    assert main(["run", "chains use c.csv", command]) == 0
    assert "Warning" not in capsys.readouterr().out


def test_the_verdict_is_that_of_a_fit_with_the_same_draws(frame):
    session = bridge.Session(frame)
    session.run("bayes, rseed(1) nchains(2) mcmcsize(100) method(rwmh): regress y x")
    problems = session.state.estimates.problems
    session.run("chains save fit")
    session.run("chains save bare.csv")
    assert len(problems) == 2
    assert verdict_of("bare.csv") == f"These chains have not converged: {'; '.join(problems)}."
    assert main(["run", "chains use fit"]) == 3


def test_python_warns_with_each_table_and_prints_the_verdict_above_it():
    chains = bridge.read_chains(write_table(a=NOISE[0] + [[0], [5]]))
    assert not chains.converged and "Warning: These chains" in repr(chains)
    with pytest.warns(bridge.ConvergenceWarning, match="R-hat is up to 1.8"):
        table = chains.summary()
    assert repr(table).startswith("Warning: These chains have not converged")
    with pytest.warns(bridge.ConvergenceWarning):
        chains.report("report.html")
    assert '<p class="warning">These chains have not' in Path("report.html").read_text()
    assert chains.summary(chains=2).attrs["converged"] == 1


def test_stata_shows_the_verdict_even_under_quietly(new_stata):
    stata = new_stata()
    for number in (1, 2):
        write_stan(f"s_{number}.csv", number, divergent=60)
    for line in ("chains use s_*.csv", "bayesstats summary"):
        assert "120 of 1,000 transitions diverged" in stata.type(f"quietly bridge {line}")
    assert (stata.e["converged"], stata.e["divergences"], stata.r["converged"]) == (0, 120, 0)


def test_recorded_divergences_are_judged_in_every_format_and_for_the_chains_in_use():
    write_stan("s_1.csv", 1, divergent=60)
    write_stan("s_2.csv", 2, divergent=2)
    session = bridge.Session()
    assert "recorded 62 divergent" in " ".join(session.run("chains use s_*.csv").text.split())
    assert session.run("bayesstats summary, chains(2)").scalars["converged"] == 1
    for suffix in ("nc", "rds", "dta", "parquet"):
        session.run(f"chains save all.{suffix}")
        assert "62 of 1,000 transitions diverged" in verdict_of(f"all.{suffix}")


def test_recorded_energies_are_judged():
    write_stan("s.csv", energy=(energy := NOISE[1, 0].cumsum()))
    assert f"E-BFMI {np.mean(np.diff(energy) ** 2) / energy.var():.2f}" in verdict_of("s.csv")


@pytest.mark.parametrize("values", [(1, 2), (0.1, 0.7)])
def test_chains_stuck_apart_fail_the_rule_of_gelman_and_rubin(values):
    write_table(a=NOISE[0], k=np.array(values)[:, None])
    result = bridge.Session().run("bayesstats grubin using c.csv")
    assert result.scalars["Rc_max"] == result.scalars["rhat_max"] == np.inf
    assert "stuck apart, each at one value, in {k}." in result.cautions[0]
    assert "never change" not in result.text


def test_constants_and_undefined_elements_raise_no_alarm_unless_nothing_moves():
    rounded = np.where(NOISE[1].cumsum(axis=1) > 0, 1, 1 - 2**-53)
    ratio = np.where(NOISE[2] > 2.5, np.inf, NOISE[2])
    harmless = {"zero": 0, "one": rounded, "never": np.nan, "always": -np.inf, "ratio": ratio}
    assert not verdict_of(write_table(a=NOISE[0], rare=1.0 * (NOISE[3] > 2.8), **harmless))
    assert "too few distinct draws" in verdict_of(write_table(a=np.ones((1, 500))))


def test_one_missing_draw_does_not_hide_that_chains_are_apart():
    apart = NOISE[1] + [[0], [5]]
    apart[0, 7] = np.nan
    assert "above 1.05, for {b}" in verdict_of(write_table(a=NOISE[0], b=apart))


ODD = st.sampled_from([np.nan, np.inf, -np.inf, 0.0, 1.7e308, -1.7e308, 1e160, 1e140, 5e-324])
PLACES = st.sampled_from([np.s_[0, 0], np.s_[-1, -1], np.s_[0], np.s_[:], np.s_[:, ::2]])
GRAPHS = ["diagnostics", "trace", "ac", "histogram", "kdensity", "cusum", "matrix", "rank"]
COMMANDS = [
    *TABLES,
    "bayesstats summary, hpd mode percentiles(1 50 99) sepchains",
    "bayesstats summary (ratio: {a}/{b}), batch(2)",
    "bayesstats ess, corrlag(3)",
    "bayesstats grubin, sort",
    *(f"bayesgraph {kind}" for kind in GRAPHS),
    "bayesgraph histogram, normal bychain",
    "bayesgraph kdensity, show(both) bychain",
    "bayesgraph ac, ci bychain",
    "bayesgraph interval, hpd",
    "bayesreport using report.html, replace",
]


@settings(max_examples=25)
@given(
    st.sampled_from([1, 2]),
    st.sampled_from([1, 2, 7, 60]),
    st.lists(st.tuples(st.integers(0, 2), PLACES, ODD), min_size=1, max_size=4),
)
def test_no_draws_crash_a_command(count, length, changes):
    draws = NOISE[:3, :count, :length].transpose(1, 2, 0).copy()
    for parameter, where, value in changes:
        draws[:, :, parameter][where] = value
    session, names = bridge.Session(), ["a", "b", "c"]
    session.state.loaded = Chains(names, draws, draws[..., 1], draws[..., 2], names)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "write", lambda *given: None)
        for command in COMMANDS:
            try:
                session.run(command).to_json()
            except bridge.BridgeError:
                assert command not in ("bayesstats summary", "bayesstats geweke", COMMANDS[-1])


def test_one_infinite_draw_leaves_the_other_figures_and_graphs():
    ratio = NOISE[2].copy()
    ratio[0, 5] = np.inf
    clean = bridge.read_chains(write_table(a=NOISE[0])).grubin()
    chains = bridge.read_chains(write_table(a=NOISE[0], ratio=ratio, never=np.nan))
    table = chains.grubin()
    assert table.loc["a"].equals(clean.loc["a"]) and table.iloc[1:].isna().all(axis=None)
    chains.report("report.html")
    page = Path("report.html").read_text()
    assert page.count("<img") == 2 and "There is no graph of {ratio} and {never}" in page


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"model": "probit_model"}, "the models m_model and probit_model"),
        ({"data": "wave 2.json"}, "the data in d.json and wave 2.json"),
    ],
)
def test_stans_files_of_another_model_or_other_data_are_not_pooled(other, cause):
    write_stan("s_1.csv")
    write_stan("s_2.csv", 2, **other)
    with pytest.raises(bridge.BridgeError, match=cause):
        bridge.read_chains("s_*.csv")


@pytest.mark.parametrize(
    ("paths", "is_doubtful"),
    [
        (("d.json", r"C:\study\d.json"), False),
        (("/tmp/Rtmp1/standata-12af.json", "/tmp/Rtmp2/standata-77b0.json"), True),
    ],
)
def test_the_same_data_may_have_another_path(paths, is_doubtful):
    for number, path in enumerate(paths, 1):
        write_stan(f"s_{number}.csv", number, data=path)
    chains = bridge.read_chains("s_*.csv")
    assert chains.sources == ["s_1.csv", "s_2.csv"]
    assert chains.notes[0] == "The draws are from s_1.csv and s_2.csv."
    assert ("cannot be checked" in " ".join(chains.notes)) == is_doubtful


def test_our_own_fits_are_pooled_only_if_their_model_and_data_agree(frame):
    session, fit = bridge.Session(frame), "bayes, mcmcsize(500) saving({}) {}: regress y x {}"
    session.run(fit.format("first", "rseed(1)", ""))
    session.run(fit.format("again", "rseed(2)", ""))
    session.run(fit.format("prior", "rseed(2) normalprior(1)", ""))
    session.run(fit.format("rows", "rseed(2)", "in 1/100"))
    assert len(session.run("chains use first again").cautions) == 0
    for name, cause in [("prior", "priors differ"), ("rows", "differ")]:
        with pytest.raises(bridge.BridgeError, match=f"not chains of one posterior.*{cause}"):
            session.run(f"chains use first {name}")


def write_netcdf(name, outcomes):
    import h5netcdf

    with h5netcdf.File(name, "w") as file:
        posterior, observed = map(file.create_group, ("posterior", "observed_data"))
        posterior.dimensions, observed.dimensions = {"chain": 2, "draw": 500}, {"row": 3}
        posterior.create_variable("chain", ("chain",), data=np.arange(2))
        posterior.create_variable("draw", ("draw",), data=np.arange(500))
        posterior.create_variable("a", ("chain", "draw"), data=NOISE[0])
        observed.create_variable("y", ("row",), data=np.array(outcomes))


def test_netcdf_files_with_other_outcomes_are_not_pooled():
    for name, outcomes in {"a.nc": [1, 2, 3], "b.nc": [1, 2, 3], "c.nc": [1, 2, 4]}.items():
        write_netcdf(name, outcomes)
    assert len(bridge.read_chains("a.nc", "b.nc").draws) == 4
    with pytest.raises(bridge.BridgeError, match=r"a\.nc and c\.nc .* different data"):
        bridge.read_chains("?.nc")


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_netcdf_file_that_is_open_elsewhere_is_read(mode):
    import h5py

    write_netcdf("a.nc", [1, 2, 3])
    with h5py.File("a.nc", mode):
        np.testing.assert_array_equal(bridge.read_chains("a.nc").draws[..., 0], NOISE[0])
        if mode == "r+":
            command = [sys.executable, "-m", "bridge", "run", "chains use a.nc"]
            assert subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("names", [["mu"], ["mu", "tau"]])
@pytest.mark.parametrize("asked", ["run_index.txt", "run_", "run_*.txt", "run_chain?.txt", "."])
def test_the_pd_of_jags_is_no_chain(asked, names):
    write_coda("run_index.txt", {"run_chain1.txt": 1, "run_chain2.txt": 2}, names)
    write_coda("run_index0.txt", {"run_chain0.txt": 9}, ["pD"])
    chains = bridge.read_chains(asked)
    assert chains.names == names and chains.draws[:, 0, 0].tolist() == [1, 2]
    assert "such as pD" in " ".join(chains.notes)
    for name in ("run_index0.txt", "run_chain0.txt"):
        alone = bridge.read_chains(name)
        assert alone.names == ["pD"] and (alone.draws == 9).all()


def test_the_placeholder_of_rstanarm_is_no_group():
    effects = {f"b[(Intercept) g:{level}]": NOISE[0] for level in ("1", "2", "_NEW_g")}
    chains = bridge.read_chains(write_table(**effects))
    assert chains.names == list(effects)[:2] and "placeholder" in chains.notes[0]


def test_the_data_in_a_workspace_are_not_taken_for_chains():
    people, plain = r_frame("height", "weight"), RVector("list", [r_matrix(), r_matrix()])
    for others in ({}, {"out": plain}, {"out": plain, "design": r_matrix()}):
        write_workspace(people=people, **others)
        with pytest.raises(bridge.BridgeError, match=r"may be data. It has people \(data.frame\)"):
            bridge.read_chains("work.RData")
    assert bridge.read_chains("work.RData#people").names == ["height", "weight"]
    of_nimble = RVector("list", plain.values, {"names": ["chain1", "chain2"]})
    assert bridge.read_chains("work.RData#out").draws.shape == (2, 500, 2)
    for draws in (r_matrix(**{"class": "mcmc"}), r_frame("a", "lp__"), of_nimble):
        write_workspace(people=people, design=r_matrix(), out=draws)
        assert bridge.read_chains("work.RData").notes[0] == "The draws are from work.RData#out."


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_files_of_windows_give_the_same_chains(encoding):
    write_coda("index.txt", {"chain1.txt": 1.5}, ["b[Orléans]", "b[Orlèans]"])
    write_stan("s.csv", data="données.json")
    for name, paths in {
        "index.txt": "*.txt",
        "s.csv": "s.csv",
        write_table(é=NOISE[0]): "c.csv",
    }.items():
        clean = bridge.read_chains(name)
        for path in Path().glob(paths):
            path.write_text(path.read_text("utf-8"), encoding)
        chains = bridge.read_chains(name)
        assert chains.names == clean.names
        np.testing.assert_array_equal(chains.draws, clean.draws)


@pytest.mark.parametrize("path", ["c.csv", "c.parquet"])
def test_remarks_beside_numbered_draws_are_left_out_with_a_note(path):
    table = pd.DataFrame({"iteration": [1, 2], "a": [0.5, 1.5], "Remarks": "seen", "b": [2.0, 3.0]})
    (table.to_csv if path == "c.csv" else table.to_parquet)(path, index=False)
    chains = bridge.read_chains(path)
    assert chains.names == ["a", "b"] and chains.draws.tolist() == [[[0.5, 2], [1.5, 3]]]
    assert f"Left out of {path}, as text: Remarks." in chains.notes


def test_draws_may_be_spelt_as_spreadsheets_spell_numbers():
    rows = ["iteration,a,b,c", ",(kg),(cm),", "1,\N{MINUS SIGN}0.5,2,TRUE", "2,1.5,(3),FALSE"]
    Path("c.csv").write_text("\n".join(rows), "utf-8")
    assert bridge.read_chains("c.csv").draws.tolist() == [[[-0.5, 2, 1], [1.5, -3, 0]]]
