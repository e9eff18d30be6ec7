"""Files that the real tools wrote, and our files in the real tools."""

import json
import subprocess
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from saved_chains import NAMES, contents, convert, made, read, sample, write

import bridge
from bridge.cli import main
from bridge.formats.files import read_data
from bridge.formats.missing import missing_codes

DUGONGS = "length:_cons var alpha beta gamma"
# Files; shape; first iteration and thinning; and means, to the digits of their source.
REAL = [
    ("stata/nl_growth_model2.dta", (1, 9177, 5), None, {"eq1_p1": "2.3339376", "eq0_p1": ".0813877", "eq0_p4": ".3375603"}),
    ("coda-jags", (2, 5000, 2), (1001, 1), {"alpha": ".44206", "beta": "3.10589"}),
    ("coda-jags/CODAchain2.txt coda-jags/CODAindex.txt coda-jags/CODAchain1.txt", (2, 5000, 2), (1001, 1), {"alpha": ".44206"}),
    ("coda-openbugs/CODAchain*.txt", (2, 1700, 4), (301, 1), {"EC50_sita": "11.79", "Emax_met": "19.78", "Ka_glu": "3.118", "deviance": "182.2"}),
    ("coda-winbugs/codaIndex.txt", (3, 4500, 8), (501, 1), {"alpha0": "-2.799", "fit": "79.77", "fit.new": "75.69", "lp": ".4344", "totalN": "466.3"}),
    ("r-objects/coda_samples.Rds", (3, 30, 28), (1042, 2), {"alpha": "51.90933061"}),
    ("r-objects/one_sample.Rds", (3, 1, 4), (1100, 1), {}),
    ("r-objects/reference_codaOnly.Rds", (3, 50, 20), (151, 1), {"alpha": "51.77844"}),
    ("r-objects/line.rda", (2, 200, 3), (1, 1), {"alpha": "2.9875644", "beta": ".7991864", "sigma": ".9680519"}),
    ("r-objects/posterior_sysdata.rda#draws_eight_schools", (4, 100, 10), None, {"mu": "4.179999"}),
    ("r-objects/posterior_sysdata.rda#draws_multi_normal", (4, 100, 12), None, {}),
    ("netcdf/centered_eight.nc", (4, 500, 10), None, {"mu": "4.171372"}),
]  # fmt: skip
# Files; draws and warm-up rows of each; the first iteration.
STAN = [
    ("logistic_output_?.csv", 100, 0, 1001),
    ("model1-?-warmup.csv", 100, 100, 101),
    ("multidim_vars.csv", 20, 0, 1001),
    ("no_param_hmc_sample.csv", 100, 0, 1001),
    ("rstan_doc_ex_1.csv", 100, 100, 101),
]


@pytest.fixture(scope="module")
def arviz():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz
    return arviz


@pytest.mark.parametrize(("files", "shape", "spacing", "means"), REAL)
def test_real_files_give_their_known_figures(real_chains, files, shape, spacing, means):
    chains = read(*(real_chains / name for name in files.split()))[0]
    assert (chains.draws.shape, chains.numbers) == (shape, list(range(1, shape[0] + 1)))
    assert (None if chains.iterations is None else chains.spacing) == spacing
    for name, printed in means.items():
        mean = chains.draws[:, :, chains.names.index(name)].mean()
        assert abs(mean - float(printed)) <= 0.51 * 10.0 ** -len(printed.partition(".")[2])


@pytest.mark.parametrize(("pattern", "draws", "warmup", "first"), STAN)
def test_real_stan_files_give_their_own_rows(real_chains, pattern, draws, warmup, first):
    chains = read(real_chains / "stan-csv" / pattern)[0]
    assert chains.spacing == (first, 1)
    assert (chains.record.warmup is not None) == bool(warmup)
    for place, path in enumerate(sorted((real_chains / "stan-csv").glob(pattern))):
        table = pd.read_csv(path, comment="#")
        assert len(table) == warmup + draws
        for part, rows in ((chains, table[warmup:]), (chains.record.warmup, table[:warmup]))[
            : 1 + bool(warmup)
        ]:
            spelt = [x.replace("[", ".").replace(",", ".").rstrip("]") for x in part.names]
            found = {
                "lp__": part.log_posterior[place],
                **dict(zip(spelt, part.draws[place].T, strict=True)),
            }
            found |= {f"{name}__": x[place] for name, x in part.record.statistics.items()}
            np.testing.assert_equal(found, {name: x.to_numpy(float) for name, x in rows.items()})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("stata/medium_no_fe_models.dta", "bmaregress. Its rows are models"),
        ("stan-csv/bernoulli-1-optimize.csv", "no MCMC draws, but an optimiser's"),
        ("stan-csv/bernoulli-1-variational.csv", "no MCMC draws, but a variational"),
        ("stan-csv/rstan_doc_ex_incomplete_1.csv", "stops after 75 rows, within a warm-up of 100"),
        ("r-objects/posterior_sysdata.rda", "draws_eight_schools and draws_multi_normal"),
        ("../stata/auto.dta", "make is not numeric"),
    ],
)
def test_real_files_without_draws_are_refused_by_name(real_chains, name, message, capsys):
    status, said = convert(capsys, real_chains / name, "x.rds")
    assert status == 2 and message in said


def test_stata_14s_file_takes_names_and_keeps_its_densities(real_chains, capsys):
    path = real_chains / "stata" / "nl_growth_model2.dta"
    assert "does not name its parameters" in convert(capsys, path, "bare.nc")[1]
    assert "out of order" in convert(capsys, path, "x.nc", "--names", "v y:c a b g")[1]
    assert convert(capsys, path, "x.nc", "--names", DUGONGS)[0] == 0
    assert convert(capsys, "x.nc", "x.dta")[0] == 0
    ours, theirs = pd.read_stata("x.dta"), pd.read_stata(path)
    pd.testing.assert_frame_equal(
        ours.drop(columns="_chain").astype(float), theirs, check_exact=True
    )
    assert read("x.dta")[0].names == DUGONGS.split()


def test_winbugs_own_summary_is_ours(real_chains, capsys):
    lines = [f'chains use "{real_chains / "coda-winbugs"}"', "bayesstats summary {fit.new}"]
    assert main(["run", "--json", *lines]) == 0
    found = json.loads(capsys.readouterr().out.splitlines()[1])["tables"]["summary"]["fit.new"]
    printed = {"mean": 75.69, "sd": 9.784, "lower": 58.38, "median": 74.96, "upper": 96.02}
    assert {name: found[name] for name in printed} == pytest.approx(printed, rel=3e-4)


def test_arviz_finds_its_own_file_again_after_a_trip_through_r(real_chains, arviz):
    path = real_chains / "netcdf" / "centered_eight.nc"
    chains, said = read(path)
    assert "posterior_predictive, prior" in said and "only the sum is kept" in said
    write(chains, "x.rds", "draws_df")
    write(read("x.rds")[0], "x.nc")
    theirs, ours = arviz.from_netcdf(path), arviz.from_netcdf("x.nc")
    assert ours.posterior.equals(theirs.posterior)
    assert ours.sample_stats.drop_vars("loglik").equals(theirs.sample_stats)
    assert ours.sample_stats.diverging.dtype == bool
    np.testing.assert_allclose(ours.sample_stats.loglik, theirs.log_likelihood.obs.sum("school"))


def test_arviz_reads_our_netcdf_and_stan_csv(arviz):
    chains = sample()
    write(chains, "x.nc")
    write(chains, "x.csv", "stan-csv")
    for found in (
        arviz.from_netcdf("x.nc"),
        arviz.from_cmdstan(["x_1.csv", "x_2.csv"], save_warmup=True),
    ):
        for prefix, part in (("", chains), ("warmup_", chains.record.warmup)):
            posterior, statistics = found[f"{prefix}posterior"], found[f"{prefix}sample_stats"]
            assert (posterior["b"].values.reshape(2, -1, 4) == part.draws[:, :, 2:6]).all()
            assert (posterior["t"].values == part.draws[:, :, 6:]).all()
            assert (statistics["lp"].values == part.log_posterior).all()
            assert (statistics["diverging"].values == part.record.statistics["divergent"]).all()
    assert list(arviz.from_netcdf("x.nc").posterior["school"].values) == ["St. Paul's", "a, b"]


def test_netcdf_as_xarray_users_rework_it(arviz):
    write(chains := sample(), "x.nc")
    posterior = arviz.from_netcdf("x.nc").posterior.load()
    part = posterior.sel(chain=[1], draw=slice(4, None, 2)).transpose("school", "draw", ...)
    part = part.assign_coords(school=pd.to_datetime(["2020-01-01", "2020-03-01"]))
    packing = {"b": {"zlib": True, "chunksizes": (3, 1, 1, 2)}}
    part.to_netcdf("part.nc", group="posterior", engine="h5netcdf", encoding=packing)
    found = read("part.nc")[0]
    assert (found.numbers, found.spacing) == ([2], (25, 6))
    assert found.names == [*NAMES[:6], "t[2020-01-01]", "t[2020-03-01]"]
    assert (found.draws == chains.draws[1:, 4::2]).all()


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_pandas_reads_our_tables_and_we_read_its(suffix):
    write(chains := sample(), f"x.{suffix}")
    table = getattr(pd, f"read_{suffix}")(f"x.{suffix}")
    assert (table[NAMES].to_numpy() == chains.draws.reshape(40, -1)).all()
    assert table[".iteration"].tolist() == list(range(13, 71, 3)) * 2
    table = table.astype({"divergent__": bool}).sample(frac=1, random_state=1)
    getattr(table, f"to_{suffix}")(f"y.{suffix}")
    assert contents(read(f"y.{suffix}")[0]) == contents(chains) | {
        "warm-up": None,
        "dimensions": {},
    }


def test_a_stan_run_that_was_interrupted_keeps_its_whole_rows(real_chains):
    text = (real_chains / "stan-csv" / "model1-1-warmup.csv").read_bytes()
    whole = read(real_chains / "stan-csv" / "model1-1-warmup.csv")[0]
    rows = text[: text.index(b"\n#\n#  Elapsed")]
    for cut, kept in ((rows[:-2].rpartition(b"\n")[0][:-2], 98), (rows[:-30], 99), (rows, 100)):
        Path("x.csv").write_bytes(cut)
        chains, said = read("x.csv")
        assert (chains.draws == whole.draws[:, :kept]).all()
        assert ("cut short" in said and "settings ask for 100" in said) == (kept < 100)
    Path("x.csv").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert contents(read("x.csv")[0]) == contents(whole)


@pytest.mark.parametrize("mark", ["", "# Adaptation terminated\n"])
def test_stans_thinning_rounds_up_in_each_phase(mark):
    settings = "# stan_version_major = 2\n# num_samples = 4\n# num_warmup = 4\n# save_warmup = true\n# thin = 3\n"
    Path("x.csv").write_text(
        f"{settings}lp__,c.real,c.imag\n0,1,1\n0,2,2\n{mark}0,3,-inf\n0,4,+inf\n"
    )
    chains = read("x.csv")[0]
    assert (chains.names, chains.draws.tolist()) == (
        ["c[real]", "c[imag]"],
        [[[3, -np.inf], [4, np.inf]]],
    )
    assert (chains.iterations.tolist(), chains.record.warmup.iterations.tolist()) == (
        [[5, 8]],
        [[1, 4]],
    )


def test_coda_parameters_that_were_monitored_for_different_spans():
    Path("run.ind").write_text("deviance 4 5\na[1, 2] 1 3\n")
    Path("run.out").write_text("1 1.0E+0\n2 2\n\n3 NA\n2 20\n3 30")
    with pytest.raises(
        bridge.BridgeError, match=r"iterations 1 to 3 \(3\) but deviance has 2 to 3"
    ):
        read("run.out")
    chains, said = read("run.ind", trim=True)
    assert (chains.names, chains.iterations.tolist()) == (["deviance", "a[1, 2]"], [[2, 3]])
    np.testing.assert_equal(chains.draws, [[[20, 2], [30, np.nan]]])
    assert "1 value of run.out" in said


@pytest.fixture(scope="module")
def in_r(tmp_path_factory):
    """The folder in which other_programs.R has run, and what it printed."""
    folder, chains = tmp_path_factory.mktemp("r"), sample()
    counted = made(NAMES, chains.draws)
    bare = replace(counted, record=replace(counted.record, iterations=chains.iterations))
    wide = made([f"u{j}" for j in range(33_000)], np.arange(33_000.0).reshape(1, 1, -1))
    for own, name, to in [
        (bare, "bare.rds", None), (bare, "bare.RData", None), (counted, "array.rds", "draws_array"),
        (counted, "df.rds", "draws_df"), (chains, "whole.rds", None), (chains, "whole_df.rds", "draws_df"),
        (chains, "x", "coda"), (chains, "plain.csv", None), (chains, "x.dta", None), (wide, "wide.dta", None),
    ]:  # fmt: skip
        write(own, folder / name, to)
    (folder / "names").write_text("\n".join([*NAMES, ""]))
    chains.draws.transpose(2, 0, 1).tofile(folder / "draws")
    script = ["Rscript", ROOT / "tests" / "other_programs.R"]
    done = subprocess.run(script, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return folder, dict(line.split(": ", 1) for line in done.stdout.splitlines())


# One test, so that R starts once however the tests are shared among processes.
def test_files_pass_both_ways_between_us_and_r(in_r, monkeypatch):
    monkeypatch.chdir(in_r[0])
    assert len(in_r[1]) == 11 and {k: x for k, x in in_r[1].items() if x != "TRUE"} == {}
    check_objects_of_chains()
    check_fits_of_stan()
    check_data_files()
    if Path("alias.dta").exists():
        check_an_alias_that_stata_saved()


def check_objects_of_chains():
    chains = sample()
    paths = sorted(Path().glob("r_*"))
    assert len(paths) == 12
    for path in [*paths, "promise.RData"]:
        found = read(path)[0]
        assert found.names == NAMES, path
        # As text, R keeps 16 digits.
        np.testing.assert_allclose(found.draws, chains.draws, 1e-15 * ("ascii" in str(path)))
        assert found.spacing == (
            (1, 1) if "array" in str(path) or "draws" in str(path) else (13, 3)
        )
    assert not Path("ran").exists()
    assert contents(read("resaved.dta")[0]) == contents(chains) | {"warm-up": None}
    assert contents(read("rvars.rds")[0]) == contents(read("rvars_array.rds")[0])
    vector = read("vector.rds")[0]
    assert (vector.names, vector.draws.ravel().tolist(), vector.spacing) == (
        ["var1"],
        [1, 2, 3, 4, 5],
        (3, 1),
    )
    changed, said = read("changed.rds")
    assert (changed.draws == chains.draws[1:]).all() and not changed.record.statistics
    assert "were changed" in said
    for name, message in (
        ("weighted.rds", "have weights"),
        ("haven.rds", "s is of class character"),
    ):
        with pytest.raises(bridge.BridgeError, match=message):
            read(name)


def check_fits_of_stan():
    for name, kind in (
        ("stanfit.rds", "stanfit"),
        ("stan.RData#regression", "stanreg"),
        ("stan.RData#brms", "brmsfit"),
    ):
        with pytest.raises(bridge.BridgeError, match=f"holds a {kind}.*--trust"):
            bridge.read_chains(name)
        found = bridge.read_chains(name, trust=True)
        assert (found.names, found.draws.tolist()) == (NAMES, sample().draws.tolist())
        assert (found.iterations[0, :2].tolist(), found.warmup.draws[1, :, 0].tolist()) == (
            [7, 10],
            [-1, -2],
        )
        assert (found.log_posterior[0, -1], found.statistics["divergent"].sum()) == (20, 20)
    with pytest.raises(bridge.BridgeError, match=r"no MCMC draws \(method = variational"):
        bridge.read_chains("stan.RData#stan", trust=True)


def check_an_alias_that_stata_saved():
    assert Path("alias.dta").read_bytes().startswith(b"<stata_dta><header><release>120")
    columns, linked = read_data(Path("alias.dta")).columns, read_data(Path("linked.dta")).columns
    assert "alias" in columns["median"].problem
    medians = linked["median_income"].values[columns["counties"].values.astype(int) - 1]
    assert columns["ratio"].values == pytest.approx(columns["income"].values / medians)


def check_data_files():
    nan = np.nan
    expected = {"x": [1.5, nan, -3], "n": [1, nan, 100], "s": [2, nan, 1], "f": [2, 1, nan]}
    releases = sorted(Path().glob("1??.dta"))
    assert len(releases) == 16 + 2 * Path("alias.dta").exists()
    for path in [*releases, *Path().glob("haven.*")]:
        columns = read_data(path).columns
        np.testing.assert_equal({k: list(columns[k].values) for k in expected}, expected, str(path))
        assert columns["s"].labels == {1: "a", 2: "b"}
        # readstata13 writes no value labels before format 106.
        assert columns["f"].labels == ({} if path.stem < "106" else {1: "lo", 2: "hi"}), path
    for name in ("haven.dta", "haven.rds"):
        columns = read_data(Path(name)).columns
        assert missing_codes(columns["f"].values).tolist() == [0, 0, 3]
        assert columns["essay"].labels == {1: "y", 2: "z" * 3000}
    columns = read_data(Path("haven.sav")).columns
    assert (columns["day"].values.tolist(), columns["at"].values.tolist()) == (
        [2, 3, 4],
        [1000, 2000, 3000],
    )
    big, i = read_data(Path("big.rds")), np.arange(1, 5001)
    assert not big.is_read
    wanted = {
        "i": i,
        "x": i**0.5,
        "s": i % 3 + 1,
        "m_1": -(i**0.5),
        "m_2": i % 7,
        "f": i % 2 + 1,
        "sorted": i**0.5,
    }
    np.testing.assert_equal({name: column.values for name, column in big.columns.items()}, wanted)
