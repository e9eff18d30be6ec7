"""Hold the default multilevel fit against lme4's REML, on a seeded grid of ordinary designs.

Usage: multilevel_grid.py [REPLICATIONS [FIRST_SEED]]. It exits with 1 if a target is missed.
"""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import conftest  # noqa: F401  It puts R on the path.
import numpy as np
import pandas as pd

import bridge

LARGEST_GAP, LEAST_COVERAGE, LARGEST_CHANGE = 0.15, 0.92, 0.12
SPELLINGS = {
    "intercepts": ("|| g:", "(1 | g)"),
    "independent": ("|| g: x", "(1 + x || g)"),
    "unstructured": ("|| g: x, covariance(unstructured)", "(1 + x | g)"),
    "nested": ("|| g: || h:", "(1 | g / h)"),
    "crossed": ("|| _all: R.g || _all: R.h", "(1 | g) + (1 | h)"),
}
REML = """
suppressMessages(library(lme4))
for (file in list.files(commandArgs(TRUE), "csv$", full.names = TRUE)) {
  d <- read.csv(file)
  # Either optimiser can stop at a boundary, far from the optimum.
  fits <- lapply(c("nloptwrap", "bobyqa"), function(optimiser) {
    control <- lmerControl(optimizer = optimiser)
    suppressWarnings(suppressMessages(lmer(as.formula(d$formula[1]), d, control = control)))
  })
  fit <- fits[[which.min(sapply(fits, REMLcrit))]]
  cat(sqrt(diag(as.matrix(vcov(fit))))[c("x", "w", "(Intercept)")], "")
}
"""


class Design(NamedTuple):
    """x is time in a growth curve, or the arm of a trial. w is a trait of the group."""

    study: str
    groups: int
    size: int
    structure: str
    first_sd: float
    second_sd: float
    """That of the slopes of a standardised x, or of the second grouping. The errors' is 1."""


DESIGNS = [
    Design(study, groups, size, structure, first, second)
    for study, groups, size in (
        ("growth", 20, 8),
        ("growth", 40, 5),
        ("growth", 100, 4),
        ("trial", 20, 40),
        ("trial", 30, 12),
        ("trial", 60, 20),
    )
    for structure in SPELLINGS
    if structure not in ("nested", "crossed") or study == "trial"
    for first, second in itertools.product((0, 0.4, 3), (0, 0.2, 1.5))
    if structure != "intercepts" or second == 0
]
TRUTH = np.array([0.5, 0.3, 5.0])


def simulate(design, seed):
    rng, count = np.random.default_rng(seed), design.groups * design.size
    g, within = np.divmod(np.arange(count), design.size)
    x = within * 1.0 if design.study == "growth" else rng.integers(0, 2, count) * 1.0
    h = rng.integers(0, 25, count) if design.structure == "crossed" else within // 4
    first, second = rng.normal(size=(2, design.groups))
    if design.structure == "unstructured":
        second = 0.4 * first + 0.84**0.5 * second
    if design.structure in ("nested", "crossed"):
        cells = h + 25 * g * (design.structure == "nested")
        more = rng.normal(size=cells.max() + 1)[cells]
    else:
        more = second[g] * x / x.std()
    w = (np.arange(design.groups) % 2)[g] * 1.0
    y = TRUTH @ [x, w, np.ones(count)] + design.first_sd * first[g] + design.second_sd * more
    return pd.DataFrame({"y": y + rng.normal(size=count), "x": x, "w": w, "g": g, "h": h})


def reml_errors(designs, datasets):
    """The standard errors of x, w and the constant."""
    with tempfile.TemporaryDirectory() as folder:
        for number, (design, data) in enumerate(zip(designs, datasets, strict=True)):
            formula = f"y ~ x + w + {SPELLINGS[design.structure][1]}"
            data.assign(formula=formula).to_csv(Path(folder) / f"{number:06}.csv", index=False)
        (script := Path(folder) / "reml.R").write_text(REML)
        printed = subprocess.check_output(["Rscript", script, folder], text=True)
    return np.array(printed.split(), float).reshape(-1, 3)


def fit_in_units(design, data, y_unit, x_unit, seed, draws=10_000):
    """The table, with the coefficients back in the first units, and the fit's result."""
    session = bridge.Session(data.assign(y=data.y * y_unit, x=data.x * x_unit))
    levels = SPELLINGS[design.structure][0]
    result = session.run(f"bayes, rseed({seed}) mcmcsize({draws}): mixed y x w {levels}")
    table = result.tables["summary"].loc[
        ["y:x", "y:w", "y:_cons"], ["mean", "sd", "lower", "upper"]
    ]
    return table.mul([x_unit / y_unit, 1 / y_unit, 1 / y_unit], axis=0), result


def main(replications=2, first_seed=0):
    designs = DESIGNS * replications
    datasets = [simulate(design, first_seed + n) for n, design in enumerate(designs)]
    rows, rng = [], np.random.default_rng(first_seed)
    for n, (design, errors) in enumerate(zip(designs, reml_errors(designs, datasets), strict=True)):
        table, result = fit_in_units(design, datasets[n], *10 ** rng.uniform(-3, 4, 2), seed=n)
        plain = fit_in_units(design, datasets[n], 1, 1, seed=n)[0]
        changes = (table - plain)[["mean", "sd"]].abs().max(axis=1) / plain.sd
        covers = (table.lower < TRUTH) & (table.upper > TRUTH)
        about = {"converged": result.scalars["converged"], "cautioned": bool(result.cautions)}
        rows += [
            design._asdict() | about | {"ratio": ratio, "covers": cover, "change": change}
            for ratio, cover, change in zip(table.sd / errors, covers, changes, strict=True)
        ]
    results = pd.DataFrame(rows)
    figures = {
        "fits": ("ratio", lambda x: len(x) // 3),
        "least_ratio": ("ratio", "min"),
        "median_ratio": ("ratio", "median"),
        "most_ratio": ("ratio", "max"),
        "within": ("ratio", lambda x: (abs(x - 1) <= LARGEST_GAP).mean()),
        "coverage": ("covers", "mean"),
        "change": ("change", "max"),
        "converged": ("converged", "mean"),
        "cautioned": ("cautioned", "mean"),
    }
    for key in ("structure", "groups", lambda _: "all"):
        print(results.groupby(key).agg(**figures).round(3).to_string())
    misses = results[(abs(results.ratio - 1) > LARGEST_GAP) | (results.change > LARGEST_CHANGE)]
    print(misses.round(3).to_string() if len(misses) else "Every fit is within the limits.")
    return bool(
        len(misses) or results.covers.mean() < LEAST_COVERAGE or not results.converged.all()
    )


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
