"""Measure how often the default 95% intervals of bayes: qreg cover the true coefficients.

Usage: quantile_coverage.py [REPLICATIONS [FIRST_SEED]]. It exits with 1 if any falls below 92%.
"""

import itertools
import sys

import numpy as np
import pandas as pd
from scipy import stats

import bridge

ROWS, QUANTILES, LEAST_COVERAGE = 200, (0.5, 0.9, 0.95), 0.92
ERRORS = {
    "normal": (stats.norm, 0.0),
    "t with 3 df": (stats.t(3), 0.0),
    "skewed, spreading": (stats.expon, 0.3),
}
"""Each distribution, and how fast its scale grows with x."""


def covers(errors, quantile, seed):
    """Whether the intervals of x, the indicator d and the constant hold the truth."""
    (distribution, growth), rng = ERRORS[errors], np.random.default_rng(seed)
    x, d = rng.uniform(0, 3, ROWS), rng.integers(0, 2, ROWS)
    y = 1 + 2 * x - d + (1 + growth * x) * distribution.rvs(size=ROWS, random_state=rng)
    shift = distribution.ppf(quantile)
    truth = np.array([2 + growth * shift, -1, 1 + shift])
    session = bridge.Session(pd.DataFrame({"y": y, "x": x, "d": d}))
    result = session.run(f"bayes, rseed({seed}): qreg y x d, quantile({quantile})")
    table = result.tables["summary"].loc[["y:x", "y:d", "y:_cons"]]
    return ((table.lower < truth) & (truth < table.upper)).to_numpy()


def main(replications=200, first_seed=1):
    seeds, coverage = itertools.count(first_seed), {}
    for errors, quantile in itertools.product(ERRORS, QUANTILES):
        hits = [covers(errors, quantile, next(seeds)) for _ in range(replications)]
        coverage[errors, quantile] = np.mean(hits)
    print(pd.Series(coverage).unstack().round(3).to_string())
    return bool(min(coverage.values()) < LEAST_COVERAGE)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
