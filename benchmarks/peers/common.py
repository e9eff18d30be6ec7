"""Shared by the Python peers. Usage of each: python PEER.py WORKLOAD DATA_DIR VARIANT LENGTH

LENGTH multiplies the peer's default warm-up and draws.
"""

import json
import sys
from collections.abc import Mapping

import numpy as np
import pandas as pd

OTHERS = ("sigma2", "size", "sigma", "sd0", "sd1", "rho")
workload, data_dir, variant = sys.argv[1:4]
length = float(sys.argv[4])
data = pd.read_csv(f"{data_dir}/{workload}.csv")
y = data.iloc[:, 0].to_numpy()


def with_constant(columns: pd.DataFrame) -> np.ndarray:
    return np.ascontiguousarray(np.column_stack([np.ones(len(columns)), columns]))


if workload == "hurdle":  # b = (outcome constant, age, selection constant, commute, lnsig)
    positive = y > 0
    y, sign = y[positive], 2.0 * positive - 1
    X, Z = with_constant(data.loc[positive, ["age"]]), with_constant(data[["commute"]])
else:
    X = with_constant(data.filter(regex=r"^x\d+$"))


def report(posterior: Mapping[str, np.ndarray], seconds: float) -> None:
    """`posterior` maps names to arrays shaped (chain, draw, ...)."""
    import arviz

    draws = list(np.moveaxis(np.asarray(posterior["b"]), -1, 0))
    draws += [np.asarray(posterior[name]) for name in OTHERS if name in posterior]
    figures = {
        "min_ess": min(float(arviz.ess(x)) for x in draws),
        "max_rhat": max(float(arviz.rhat(x)) for x in draws),
        "means": [float(x.mean()) for x in draws],
        "sample_seconds": seconds,
    }
    print(json.dumps(figures))
