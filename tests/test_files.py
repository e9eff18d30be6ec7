"""Data in, and the simulation dataset out and back."""

import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import fit, model_of

import bridge
from bridge.formats import dta_bytes, files, reading
from bridge.formats.draws import description
from bridge.formats.dta_file import DtaFile

LOGIT = (
    "union educ i.region, likelihood(logit) prior({union:}, normal(0,{v})) prior({v}, gamma(9,9))"
)


def test_the_simulation_dataset_has_statas_layout(wages):
    _, chains = fit(wages, f"{LOGIT} nchains(2) mcmcsize(2000) rseed(1) saving(fit)")
    saved, about = pyreadstat.read_dta("fit.dta")
    parameters = ["eq1_p1", "eq1_p2", "eq1_p3", "eq1_p4", "eq1_p5", "eq0_p1"]
    assert list(saved) == [
        "_chain",
        "_index",
        "_loglikelihood",
        "_logposterior",
        *parameters,
        "_frequency",
    ]
    labels = [
        "union:educ",
        "union:1b.region",
        "union:2.region",
        "union:3.region",
        "union:_cons",
        "v",
    ]
    assert about.column_labels[4:-1] == labels
    assert (saved.eq1_p2 == 0).all()
    assert saved._frequency.max() > 1
    for _, rows in saved.groupby("_chain"):
        assert [*rows._index, 2001] == [1, *(rows._index + rows._frequency)]
    expanded = saved.loc[saved.index.repeat(saved._frequency)]
    assert (
        expanded[parameters].drop(columns="eq1_p2").to_numpy() == chains.draws.reshape(4000, 5)
    ).all()
    assert (expanded._logposterior == chains.log_posterior.ravel()).all()
    assert (pd.read_stata("fit.dta").to_numpy() == saved.to_numpy()).all()

    loaded = bridge.read_chains("fit")
    assert loaded.names == chains.names
    assert (loaded.draws == chains.draws).all()
    assert loaded.metadata["scalars"]["seed"] == 1


def test_names_come_from_the_labels_when_another_program_has_saved_the_file(wages):
    _, chains = fit(wages, f"{LOGIT} mcmcsize(500) rseed(1) saving(fit)")
    saved, about = pyreadstat.read_dta("fit.dta")
    pyreadstat.write_dta(saved[::-1], "again.dta", column_labels=about.column_labels)
    loaded = bridge.read_chains("again.dta")
    assert loaded.names == chains.names
    assert (loaded.draws == chains.draws).all()


def test_format_version_1_opens(wages):
    path = wages.with_name("simulation-v1.dta")
    loaded, plain = bridge.read_chains(path), pd.read_stata(path)
    assert loaded.names == ["union:educ", "union:2.region", "union:3.region", "union:_cons"]
    assert loaded.draws.shape == (2, 200, 4)
    assert loaded.draws[:, :, 3].mean() == pytest.approx(
        np.average(plain.eq1_p5, weights=plain._frequency)
    )
    assert loaded.metadata["method"] == "independence"


def test_a_newer_format_is_refused(wages, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(description, "FORMAT_VERSION", 2)
        fit(wages, f"{LOGIT} mcmcsize(10) saving(fit)")
    with pytest.raises(bridge.BridgeError, match="newer mcmcbridge"):
        bridge.read_chains("fit.dta")


def test_a_file_is_never_overwritten_without_replace(wages):
    Path("fit.dta").write_text("precious")
    with pytest.raises(bridge.BridgeError, match="already exists"):
        fit(wages, f"{LOGIT} saving(fit)")
    # Nor if it appears while the draws are being written.
    with (
        pytest.raises(bridge.BridgeError, match="already exists"),
        files.atomic_write(Path("late"), False),
    ):
        Path("late").write_text("precious")
    assert {p.name: p.read_text() for p in Path().iterdir()} == {
        "fit.dta": "precious",
        "late": "precious",
    }


def test_a_failed_write_leaves_the_old_file_and_keeps_the_fit(wages, monkeypatch):
    def disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("fit.dta").write_text("precious")
    session = bridge.Session(wages)
    with monkeypatch.context() as patch, pytest.raises(bridge.BridgeError, match="No space left"):
        patch.setattr("os.fsync", disk_full)
        session.run(f"bayesmh {LOGIT} mcmcsize(500) saving(fit, replace)")
    assert {p.name: p.read_text() for p in Path().iterdir()} == {"fit.dta": "precious"}
    session.run('bayesmh, saving("run 2.05", replace)')
    assert bridge.read_chains("run 2.05").draws.shape == (1, 500, 5)


def test_the_data_file_is_never_overwritten(wages):
    Path("wages.dta").write_bytes(wages.read_bytes())
    with pytest.raises(bridge.BridgeError, match="would overwrite the data"):
        fit("wages", f"{LOGIT} saving(wages, replace)")


CLEAN = "y,x,note\n1.5,-2,a\n2.25,,b\n0.1,1e3,c\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "y,x,note\n1,1.5,-2,a\n2,2.25,NA,b\n3,0.1,1000,c\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", ", ").replace(", ,", ", NA,"),
        CLEAN.replace(",,", ",.,").rstrip(),
        "Survey of 2020,,\n,,\n" + CLEAN + ",,\n\n",
        "Survey, first wave\n\n" + CLEAN.replace("b\n", "b\n\n"),
        '"","y","x","note"\n"1","1.5",-2,"a,b"\n"2",2.25,NA,"b"\n"3",0.1,1000,"c"\n',
    ],
)
def test_csv_as_people_save_it(text):
    Path("data.csv").write_text(text, "utf-8", newline="")
    columns = bridge.Session("data.csv").state.data.columns
    np.testing.assert_array_equal(columns["y"].values, [1.5, 2.25, 0.1])
    np.testing.assert_array_equal(columns["x"].values, [-2, np.nan, 1000])


@pytest.mark.parametrize("version", [114, 117, 118, 119])
@pytest.mark.parametrize("large", [False, True])
def test_dta_csv_and_data_frame_give_the_same_draws(frame, version, large, monkeypatch):
    monkeypatch.setattr(reading, "SMALL_FILE_BYTES", 0 if large else 10**9)
    data = frame.assign(
        x=frame.x.astype("float32").where(frame.w < 3), soil=np.where(frame.b, "clay", "sand")
    )
    data.to_stata("data.dta", version=version, write_index=False, value_labels={"a": {2: "two"}})
    data.astype({"x": float}).to_csv("data.csv", index=False)
    command = "sick x z i.a i.soil, likelihood(logit) prior({sick:}, flat) mcmcsize(500) rseed(1)"
    result, chains = fit("data.dta", command)
    assert "two  |" in result.text
    for other in (data, "data.csv", data.convert_dtypes()):
        assert (fit(other, command)[1].draws == chains.draws).all()


def test_a_dataset_remembers_tsset_and_fvset():
    rng = np.random.default_rng(1)
    columns = {"t": np.arange(0.0, 40, 2), "y": rng.normal(size=20), "g": np.arange(20.0) % 3}
    remembered = {
        ("_dta", "_TStvar"): "t",
        ("_dta", "_TSdelta"): "+1.0000000000000X+001",
        ("g", "fv_base"): "last",
    }
    with Path("series.dta").open("wb") as file:
        fields = [dta_bytes.Field(name, "<f8", "") for name in columns]
        dta_bytes.write_dta(file, fields, 20, [list(columns.values())], remembered)
    model = model_of("series.dta", "y L.y i.g, likelihood(normal(1)) prior({y:}, flat)")
    assert (model.declared.sample.size, model.names) == (19, ["y:L.y", "y:0.g", "y:1.g", "y:_cons"])


def test_characteristics_of_a_real_stata_file(stata_data):
    found = DtaFile(stata_data / "auto.dta").characteristics
    assert found["_dta", "note1"].lower().startswith("from consumer reports")


@pytest.mark.parametrize(
    "text",
    [
        "y,x\n1,1\n.,.\n,\n3,1\n5,1\n",
        "# a note, in words\ny,x\n1,1\nNA,NA\n3,1\n5,1\n",
        "y\n1\n.\n\n3\n5\n",
    ],
)
def test_a_row_of_missing_values_is_an_observation(text):
    Path("d.csv").write_text(text)
    result, _ = fit("d.csv", "y in 1/3, likelihood(normal(1)) prior({y:}, flat) rseed(1)")
    assert (result.scalars["N"], result.scalars["N_dropped"]) == (2, 1)
