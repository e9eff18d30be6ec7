"""How often the 95% intervals of bayes: qreg cover the true coefficients, with 200 rows.

python benchmarks/qreg_coverage.py [--replications 400] [--designs normal heavy] [--nosandwich]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import bridge

ROWS, QUANTILES = 200, (0.5, 0.9, 0.95)
# The errors' distribution, the number of regressors, and the slope of the errors' scale on x0.
DESIGNS = {
    "normal": (stats.norm(), 1, 0.0),
    "heteroskedastic": (stats.norm(), 1, 0.4),
    "heavy": (stats.t(3), 1, 0.0),
    "five": (stats.norm(), 5, 0.0),
}


def measure_coverage(
    design: str, quantile: float, replications: int, nosandwich: bool
) -> tuple[float, float]:
    """Return the shares of the slopes' and of the constants' intervals that cover the truth."""
    errors, count, widening = DESIGNS[design]
    rng = np.random.default_rng([list(DESIGNS).index(design), round(100 * quantile)])
    truth = np.append(np.ones(count), errors.ppf(quantile))
    truth[0] += widening * errors.ppf(quantile)
    covers = []
    for seed in range(replications):
        x = rng.uniform(-2, 2, (ROWS, count)) if widening else rng.normal(size=(ROWS, count))
        y = x.sum(axis=1) + (1 + widening * x[:, 0]) * errors.rvs(ROWS, rng)
        data = pd.DataFrame(x).add_prefix("x").assign(y=y)
        command = f"qreg y x*, quantile({quantile})"
        fit = bridge.bayes(command, data=data, rseed=seed, mcmcsize=2000, nosandwich=nosandwich)
        table = fit.tables["summary"].iloc[: count + 1]
        covers.append((table.lower < truth) & (truth < table.upper))
    shares = np.mean(covers, axis=0)
    return shares[:-1].mean(), shares[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=400)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--nosandwich", action="store_true")
    asked = parser.parse_args()
    warnings.simplefilter("ignore", bridge.CautionWarning)
    print(f"{'design':16} quantile  slopes  constant")
    for design in asked.designs:
        for quantile in QUANTILES:
            shares = measure_coverage(design, quantile, asked.replications, asked.nosandwich)
            print(f"{design:16} {quantile:8} {shares[0]:7.1%} {shares[1]:9.1%}", flush=True)


if __name__ == "__main__":
    main()
