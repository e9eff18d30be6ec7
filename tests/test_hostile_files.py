"""Damaged files, and files past the limits: each opens or gets one message, and quickly."""

import bz2
import gzip
import json
import lzma
import os
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from saved_chains import made, read, sample, write

import bridge
from bridge.formats import r_parser
from bridge.formats.dataset import from_frame
from bridge.formats.draws.description import Description
from bridge.formats.files import read_data
from bridge.formats.r_objects import serialised
from bridge.formats.rds import to_r_frame

TABLE = pd.DataFrame(
    {"x": [1.5, np.nan, 3], "g": pd.Categorical(["a", "b", "a"]), "s": ["p", "q", ""]}
)
TOKENS = [
    b"\xff\xff\xff\xff",
    b"\x7f\xff\xff\xff",
    b"\0\0\0\0",
    b"\n",
    b",",
    b'"',
    b"-",
    b" ",
    b"1e999",
    b"9" * 19,
    b"#",
]
EDIT = st.tuples(
    st.floats(0, 1),
    st.binary(max_size=2) | st.sampled_from(TOKENS),
    st.sampled_from([None, None, 0, 1, 10**6]),
)
FUZZING = settings(max_examples=120, suppress_health_check=list(HealthCheck))
R_HEAD = serialised(None)[:-4]


def damaged(content, edits):
    """Each edit overwrites, inserts, replaces a byte or cuts the rest off. Padding is spared."""
    content = bytearray(content)
    for share, new, length in edits:
        busy = np.flatnonzero(np.convolve(np.frombuffer(content + b"\1", np.uint8), [1] * 4)[3:])
        place = busy[int(share * (len(busy) - 1))]
        content[place : place + (len(new) if length is None else length)] = new
    return bytes(content)


def fuzz(path, check):
    content = path.read_bytes()

    @FUZZING
    @given(st.lists(EDIT, min_size=1, max_size=3))
    def attempt(edits):
        path.write_bytes(damaged(content, edits))
        try:
            check()
        except bridge.BridgeError as error:
            assert path.suffix in str(error)

    attempt()


@pytest.mark.parametrize(
    ("to", "name"),
    [
        *[
            ("dta", "x.dta"),
            ("mcmc.list", "x.rds"),
            ("draws_df", "x.rds"),
            ("draws_array", "x.rds"),
        ],
        *[
            ("coda", "xindex.txt"),
            ("coda", "xchain1.txt"),
            ("stan-csv", "x_1.csv"),
            ("csv", "x.csv"),
        ],
    ],
)
def test_damaged_chains_open_or_get_a_message(to, name):
    write(sample(3, 2), "x", to)

    def check():
        chains = read("x")[0]
        assert chains.draws.shape == (*chains.numbered.shape, len(set(chains.names)))
        assert (np.diff(chains.numbered) > 0).all()

    fuzz(Path(name), check)


@pytest.mark.parametrize("name", ["114.dta", "118.dta", "d.rds", "d.csv"])
def test_damaged_data_open_or_get_a_message(name):
    TABLE.to_stata("114.dta", version=114)
    TABLE.to_stata("118.dta", version=118, convert_strl=["s"])
    TABLE.to_csv("d.csv")
    Path("d.rds").write_bytes(serialised(to_r_frame(from_frame(TABLE), np.arange(3))))

    def check():
        data = read_data(Path(name))
        assert {len(column.values) for column in data.columns.values()} <= {data.row_count}

    fuzz(Path(name), check)


@pytest.mark.parametrize("to", ["dta", "mcmc.list", "netcdf", "parquet", "feather", "coda"])
def test_a_file_that_is_cut_short_is_refused(to):
    write(sample(), "x", to)
    path = max(Path().iterdir(), key=lambda own: own.stat().st_size)
    content = path.read_bytes()
    for size in (0, 5, len(content) // 2, len(content) - 40):
        path.write_bytes(content[:size])
        with pytest.raises(bridge.BridgeError, match=path.name):
            read("x")


@pytest.mark.parametrize("library", [gzip, bz2, lzma, r_parser.zstd])
def test_each_of_rs_compressions_is_read_and_checked(library):
    write(chains := sample(), "x.rds")
    packed = library.compress(Path("x.rds").read_bytes())
    Path("x.rds").write_bytes(packed)
    assert (read("x.rds")[0].draws == chains.draws).all()
    Path("x.rds").write_bytes(packed[:-3])
    with pytest.raises(bridge.BridgeError, match="damaged or cut short"):
        read("x.rds")


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["first", "a", "\ud800", 1.5, 0, 1, True]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from("first step each name labels scalars macros burnin thinning a".split()),
            inner,
            max_size=3,
        )
    ),
    max_leaves=6,
)


@FUZZING
@given(st.sampled_from([*vars(Description()), "version"]), JSON)
def test_notes_of_any_shape_open_or_get_a_message(key, value):
    notes = json.loads(Description.of(sample(3)).text()) | {key: value}
    table = pa.table(
        {"a": [1.0, 2, 3]},
        metadata={"mcmcbridge": json.dumps(notes | {"names": ["a"]} | {key: value})},
    )
    pq.write_table(table, "x.parquet")
    try:
        chains = read("x.parquet")[0]
    except bridge.BridgeError as error:
        assert "x.parquet" in str(error)
    else:
        write(chains, "y.csv", "stan-csv")
        assert read("y.csv")[0].draws.ravel().tolist() == [1, 2, 3]


def test_netcdf_cannot_reach_into_other_files():
    write(made(["a"], np.ones((1, 2, 1))), "x.nc")
    Path("secret").write_bytes(bytes(16))
    with h5py.File("x.nc", "a") as file:
        file["posterior"].create_dataset("b", (1, 2), float, external=[("secret", 0, 16)])
    with pytest.raises(bridge.BridgeError, match="values of b are in another file"):
        read("x.nc")
    with h5py.File("y.nc", "w") as file:
        file["posterior"] = h5py.ExternalLink("x.nc", "posterior")
    with pytest.raises(bridge.BridgeError, match="link to somewhere else"):
        read("y.nc")


def test_a_broken_heap_is_refused_before_hdf5_can_loop_on_it():
    write(sample(), "x.nc")
    content = bytearray(Path("x.nc").read_bytes())
    first_object = content.index(b"GCOL") + 16
    content[first_object : first_object + 16] = bytes(16)
    Path("x.nc").write_bytes(content)
    with pytest.raises(bridge.BridgeError, match="heap of texts is broken"):
        read("x.nc")


def test_a_crash_of_readstat_is_a_message(monkeypatch):
    pyreadstat.write_sav(TABLE, "d.sav")
    monkeypatch.setattr("bridge.formats.sav._TRIAL", "import os; os.kill(os.getpid(), 9)")
    with pytest.raises(bridge.BridgeError, match=r"d\.sav is damaged"):
        read_data(Path("d.sav"))


def ints(*values):
    return struct.pack(f">{len(values)}i", *values)


def write_bombs():
    """Each file's name, the command that opens it, and what must be said."""
    zeros = gzip.compress(bytes(1 << 24))
    Path("long.rds").write_bytes(gzip.compress(R_HEAD + ints(14, 2**29)) + zeros * 256)
    Path("many.rds").write_bytes(gzip.compress(R_HEAD + ints(19, 2**28) + ints(254) * 1000))
    Path("deep.rds").write_bytes(gzip.compress(R_HEAD + ints(19, 1) * 200_000 + ints(254)))
    name = ints(1, 9, 14) + b"compact_intseq"
    state = ints(14, 3) + struct.pack(">3d", 2e9, 1, 1)
    Path("sequence.rds").write_bytes(R_HEAD + ints(238, 2) + name + ints(254) + state + ints(254))
    pd.DataFrame({"eq0_p1": [1.0], "_frequency": [400_000_000]}).to_stata(
        "weights.dta", write_index=False
    )
    Path("xindex.txt").write_text("a 1 900000000\n")
    Path("xchain1.txt").write_text("1 1\n")
    notes = {"mcmcbridge": "[" * 200_000}
    pq.write_table(pa.table({"a": [1.0]}, metadata=notes), "notes.parquet")
    with pq.ParquetWriter("rows.parquet", pa.schema({"a": pa.null()})) as writer:
        for _ in range(6):
            writer.write_table(pa.table({"a": pa.nulls(10_000_000)}), row_group_size=10_000_000)
    with h5py.File("empty.nc", "w") as file:
        group = file.create_group("posterior")
        values = group.create_dataset("a", (4, 10**8), float, chunks=(1, 1000))
        for axis, name, size in zip(values.dims, ("chain", "draw"), values.shape, strict=True):
            (scale := group.create_dataset(name, (size,), int, chunks=True)).make_scale()
            axis.attach_scale(scale)
    TABLE.to_excel("clean.xlsx")
    with zipfile.ZipFile("clean.xlsx") as clean, zipfile.ZipFile("far.xlsx", "w") as far:
        for name in clean.namelist():
            far.writestr(name, clean.read(name).replace(b'r="B4"', b'r="XFD1048576"'))
    unpacks = "would unpack to"
    return {
        **dict.fromkeys(
            [
                f"chains use {x}"
                for x in (
                    "long.rds",
                    "many.rds",
                    "sequence.rds",
                    "weights.dta",
                    "rows.parquet",
                    "empty.nc",
                )
            ],
            unpacks,
        ),
        **dict.fromkeys(["use long.rds", "use rows.parquet", "use far.xlsx"], unpacks),
        "chains use deep.rds": "nested too deeply",
        "chains use xindex.txt": "cut short",
        "chains use notes.parquet": "notes cannot be read",
    }


CAPPED = """
import json, resource, sys
import bridge, h5py, pandas, pyarrow.parquet, python_calamine
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 250_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for line in json.load(sys.stdin):
    try:
        bridge.Session().run(line)
    except bridge.BridgeError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_files_past_the_limits_are_refused_within_250_mb():
    expected = write_bombs()
    done = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input=json.dumps(list(expected)),
        env=os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    for (line, message), said in zip(expected.items(), done.stdout.splitlines(), strict=True):
        assert message in said, line


def test_a_saved_fit_runs_its_source_only_on_trust(frame):
    Path("model.py").write_text(
        "open('ran', 'w').close()\ndef own(xb, y):\n    return -(y - xb) ** 2 / 2\n"
    )
    line = "bayesmh y x, llevaluator(own, source(model.py)) prior({y:}, flat) mcmcsize(500) saving(fit)"
    bridge.Session(frame).run(line)
    Path("ran").unlink()
    (session := bridge.Session(frame)).run("chains use fit.dta")
    for command in ("bayesstats waic", "bayesgraph prior"):
        with pytest.raises(bridge.BridgeError, match="would run the code in model"):
            session.run(command)
    assert not Path("ran").exists()
    assert 1 < session.run("bayesstats waic, trust").scalars["p_waic"] < 4


def test_a_full_disk_gives_a_message_for_netcdf():
    pd.DataFrame({"a": np.arange(9000.0)}).to_csv("a.csv", index=False)
    command = f"ulimit -f 8; {sys.executable} -m bridge convert a.csv a.nc"
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "Cannot write" in done.stderr and "Traceback" not in done.stderr
    assert [path.name for path in Path().iterdir()] == ["a.csv"]
