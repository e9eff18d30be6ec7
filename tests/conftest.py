import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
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
def wages():
    return ROOT / "fixtures" / "wages.dta"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
