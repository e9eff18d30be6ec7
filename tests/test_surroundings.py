"""Settings, packages and caches that belong to the user's other work."""

import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import matplotlib
import numba
import pytest
from conftest import ROOT
from helpers import ONE_ZERO
from packaging.requirements import Requirement

import bridge

MODEL = "bayesmh y, likelihood(normal(1)) prior({y:}, flat) mcmcsize(200) rseed(1)"
GRAPH = "bayesgraph trace {y:_cons}, saving(g.png, replace)"


def test_the_users_style_makes_no_difference_to_a_graph_and_is_left_alone():
    session = bridge.Session(ONE_ZERO)
    session.run(MODEL)
    session.run(GRAPH)
    plain = Path("g.png").read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        session.run(GRAPH)
        assert matplotlib.rcParams["text.usetex"]
    assert Path("g.png").read_bytes() == plain


@pytest.mark.parametrize(("backend", "kept"), [("no_such_backend", False), ("svg", True)])
def test_a_backend_is_not_needed_and_stays_the_users(backend, kept):
    code = """
import os
from bridge.report import drawing
with drawing._default_settings():
    import matplotlib
print(matplotlib.rcParams._get("backend") == os.environ["MPLBACKEND"])
"""
    environment = os.environ | {"MPLBACKEND": backend}
    shown = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert shown.strip() == str(kept)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_cache_is_made_again(suffix, share, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("cache").absolute()))
    Path("kernel.py").write_text(
        "from bridge.jit import compiled\n@compiled\ndef f(x): return x + 1"
    )

    def count_cache_hits():
        function = runpy.run_path("kernel.py", {"__name__": __name__}, __name__)["f"]
        assert function(2) == 3
        return sum(function.stats.cache_hits.values())

    count_cache_hits()
    (file,) = Path("cache").rglob(f"*.{suffix}")
    os.truncate(file, int(share * file.stat().st_size))
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]


@pytest.mark.parametrize(
    "fault", ["raise ImportError('undefined symbol')", "import os; os._exit(3)"]
)
def test_rscript_serves_where_rpy2_is_broken(fault, monkeypatch, capfd):
    Path("rpy2.py").write_text(fault)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    Path("m.R").write_text("f <- function(p) -(p[1] - 7)^2 / 2")
    command = "bayesmh, evaluator(f, source(m.R) parameters({a})) mcmcsize(500) rseed(1)"
    assert bridge.Session().run(command).tables["summary"].values[0, 0] == pytest.approx(7, abs=0.3)
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize("name", ["llvmlite", "numba"])
def test_the_latest_compiler_that_an_intel_mac_may_take_has_wheels(name):
    project, lock = (tomllib.loads((ROOT / x).read_text()) for x in ("pyproject.toml", "uv.lock"))
    mac = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    declared = map(Requirement, project["project"]["dependencies"])
    bounds = [
        x.specifier for x in declared if x.name == name and (not x.marker or x.marker.evaluate(mac))
    ]
    allowed = [
        x
        for x in lock["package"]
        if x["name"] == name and all(x["version"] in bound for bound in bounds)
    ]
    assert allowed
    for release in allowed:
        assert any(re.search(r"macosx\w+x86_64", wheel["url"]) for wheel in release["wheels"])
