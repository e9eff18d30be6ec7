"""How often the 95% intervals of bayesbart hold the true effect, over simulations with confounding.

Usage: bart_coverage.py [--small 150] [--large 50] [--chains 1]

Every setting is the default but the number of chains, which only adds draws from one posterior;
--chains 0 leaves that too. The exit status is 1 if a coverage, or that of all the cases of one
size together, is too far below 95% for chance.
"""

import argparse
import itertools
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax
from scipy.stats import binom

import bridge

SMALLEST_GROUP, SMALLEST_P_VALUE = 5, 0.001


def simulated(rows: int, arms: int, binary: bool, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """The data, and the true effects on these rows.

    Treatment 1 goes to those with the best prospects, which depend on a square and a product.
    Effects vary between rows, and x5 moves the treatment alone.
    """
    rng = np.random.default_rng([seed, rows, arms, binary])
    z = np.zeros(rows, int)
    while np.bincount(z, minlength=arms).min() < SMALLEST_GROUP:
        x1, x2, x3, x4, x5 = rng.normal(size=(5, rows))
        x4, none = 1.0 * (x4 > 0), np.zeros(rows)
        prospect = x1 + (x2**2 - 1 + x1 * x3 + x4) / 2
        odds = [none, 0.6 * prospect + 0.3 * x5, (np.abs(x2) - x1) / 2 - 0.4]
        z = (rng.random(rows) > softmax(odds[:arms], axis=0).cumsum(axis=0)).sum(axis=0)
    means = prospect + np.array([none, 1 + x1 / 2, (x4 - 1) / 2])[:arms]
    means = ndtr(0.6 * means - 0.3) if binary else means
    own = means[z, np.arange(rows)]
    y = 1.0 * (rng.random(rows) < own) if binary else own + rng.normal(size=rows)
    truth = {f"ATE:{k}.z": (means[k] - means[0]).mean() for k in range(1, arms)}
    truth |= {f"ATET:{k}.z": (means[k] - means[0])[z == k].mean() for k in range(1, arms)}
    columns = {"y": y, "z": z, "x1": x1, "x2": x2, "x3": x3, "x4": x4, "x5": x5}
    return pd.DataFrame(columns), pd.Series(truth)


def trial(rows: int, arms: int, binary: bool, seed: int, **options: int | None) -> pd.DataFrame:
    """A row for each effect. `raw` is the error of the plain difference in means."""
    data, truth = simulated(rows, arms, binary, seed)
    with warnings.catch_warnings(action="ignore", category=bridge.ConvergenceWarning):
        fit = bridge.bayesbart("y x*", data=data, treatment="z", rseed=seed, **options)
    found, means = fit.tables["summary"].loc[truth.index], data.groupby("z").y.mean().to_numpy()
    return pd.DataFrame(
        {
            "covered": truth.between(found.lower, found.upper),
            "error": found["mean"] - truth,
            "sd": found.sd,
            "raw": np.tile(means[1:] - means[0], 2) - truth,
        }
    )


def is_too_low(coverage: float, count: int) -> bool:
    return bool(binom.cdf(round(coverage * count), count, 0.95) < SMALLEST_P_VALUE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in (("small", 150), ("large", 50), ("chains", 1)):
        parser.add_argument(f"--{name}", type=int, default=usual)
    given, failed = parser.parse_args(), False
    print("| Rows | Outcome | Treatments | Effect | Coverage | Bias | RMSE | Sd | Raw bias |")
    print("|--:|---|--:|---|--:|--:|--:|--:|--:|")
    sizes = {40: given.small, 5000: given.large}
    for rows, count in filter(all, sizes.items()):
        started, coverages = time.process_time(), []
        for binary, arms in itertools.product((False, True), (2, 3)):
            case = rows, arms, binary
            trials = [trial(*case, 1000 + k, nchains=given.chains or None) for k in range(count)]
            for name, own in pd.concat(trials).groupby(level=0, sort=False):
                coverages.append(coverage := own.covered.mean())
                failed |= is_too_low(coverage, count)
                figures = (
                    own.error.mean(),
                    (own.error**2).mean() ** 0.5,
                    own.sd.mean(),
                    own.raw.mean(),
                )
                cells = [f"{rows:,}", "binary" if binary else "continuous", str(arms), name]
                cells += [f"{coverage:.0%}", *(f"{x:.3f}" for x in figures)]
                print(f"| {' | '.join(cells)} |", flush=True)
        failed |= is_too_low(np.mean(coverages), 4 * count)
        seconds = (time.process_time() - started) / (4 * count)
        print(
            f"{rows:,} rows: {np.mean(coverages):.1%} in all, {seconds:.1f} s a fit",
            file=sys.stderr,
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
