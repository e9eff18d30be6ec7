import math
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from standin import Stata

from bridge.cli import main
from bridge.report import progress

# The deadline and the check of slowness both go by the clock, and would fail on a busy machine.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
# Where `make test` has put R, if the machine had none.
os.environ["PATH"] = f"{ROOT / '.r' / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="session")
def stata_data():
    shared = ROOT.parent / "shared"
    if not shared.is_dir():
        pytest.skip("the published datasets are in ../shared, which is absent")
    return shared / "data" / "stata"


@pytest.fixture(scope="session")
def real_chains(stata_data):
    return stata_data.with_name("chains")


@pytest.fixture(scope="session")
def mark_data(stata_data):
    return stata_data.with_name("mark")


@pytest.fixture(scope="session")
def wages():
    return ROOT / "fixtures" / "wages.dta"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _without_lines_of_progress(monkeypatch):
    """Whether a run lasts long enough to print them depends on the machine's load."""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", math.inf)


@pytest.fixture
def frame():
    """Outcomes of every kind, and regressors of every kind."""
    rng, n = np.random.default_rng(7), 150
    x, z, tries = rng.normal(size=n), rng.normal(50, 10, n), rng.integers(1, 9, n)
    chance = 1 / (1 + np.exp(-x))
    return pd.DataFrame(
        {
            "y": 1 + 0.5 * x + rng.normal(size=n),
            "x": x,
            "z": z,
            "a": rng.integers(1, 4, n),
            "b": rng.integers(0, 2, n),
            "w": rng.integers(1, 4, n),
            "tries": tries,
            "hits": rng.binomial(tries, chance),
            "sick": rng.binomial(1, chance),
            "visits": rng.poisson(np.exp(0.5 + 0.3 * x)),
            "wait": rng.exponential(np.exp(0.3 * x)),
            "days": rng.uniform(1, 3, n),
        }
    )


@pytest.fixture
def survey(frame):
    """With outcomes for the evaluators too."""
    noise = np.random.default_rng(8).normal(0, 0.3, len(frame))
    return frame.assign(mass=5 * np.exp(-0.5 * frame.days) + noise, hours=frame.y.clip(0) * frame.b)


@pytest.fixture
def new_stata(tmp_path, survey, monkeypatch):
    """Every path has spaces, parentheses and accents in it, the engine's too."""
    home = tmp_path / "Program Files (x86)" / "Renée's études"
    for name in ("work", "temp"):
        (home / name).mkdir(parents=True)
    monkeypatch.chdir(home / "work")
    monkeypatch.setenv("PYTHONPATH", str(home / "work"))
    Path("numpy.py").write_text("raise SystemExit('the engine used the PYTHONPATH of Stata')")
    assert main(["install", "stata", "--dir", str(home / "ado")]) == 0
    record = home / "ado" / "bridge_engine.txt"
    (home / "mcmcbridge").symlink_to(record.read_text().strip())
    record.write_text(f"{home / 'mcmcbridge'}\n")
    survey.assign(name="a").to_stata("données.dta", write_index=False, version=118)
    started = []

    def new(version=18, **more):
        started.append(stata := Stata(home / "ado", home / "temp", version, **more))
        stata.type('use "données.dta"')
        return stata

    yield new
    for stata in started:
        if shim := stata.modules.get("mcmcbridge_shim"):
            shim.stop()
        for file in stata.files.values():
            file.close()
        for process in stata.launched:
            process.wait(120)


@pytest.fixture(params=[18, 14], ids=["python", "files"])
def stata(request, new_stata):
    return new_stata(request.param)
