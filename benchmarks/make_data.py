"""Write the benchmark data sets as CSV. Usage: make_data.py SEED DIR"""

import sys
from pathlib import Path

import numpy as np
from numpy.random import Generator

Columns = dict[str, np.ndarray]

# Predictors look like age, schooling, income, a share, BMI, ...: correlated, unscaled, uncentred.
MEAN = np.array([45, 13, 52, 0.5, 27, 3, 120, 1.7, 38, 8.0])
SD = np.array([12, 2.5, 20, 0.15, 4.5, 1.4, 18, 0.4, 9, 3.0])
EFFECT = np.array([0.5, -0.4, 0.3, 0.2, -0.25, 0.15, -0.1, 0.0, 0.3, -0.2])  # per predictor sd


def design(rng: Generator, n: int, p: int) -> tuple[Columns, np.ndarray]:
    """Predictors with correlation 0.6^|i-j|, and a linear predictor with mean zero."""
    correlation = 0.6 ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    z = rng.standard_normal((n, p)) @ np.linalg.cholesky(correlation).T
    predictors = np.resize(MEAN, p) + np.resize(SD, p) * z
    return {f"x{j + 1}": x for j, x in enumerate(predictors.T)}, z @ np.resize(EFFECT, p)


def linear(rng: Generator, n: int = 1000) -> Columns:
    predictors, eta = design(rng, n, 5)
    return {"y": 2 + eta + 1.5 * rng.standard_normal(n), **predictors}


def logit(rng: Generator, n: int, p: int) -> Columns:
    predictors, eta = design(rng, n, p)
    return {"y": rng.binomial(1, 1 / (1 + np.exp(-(eta - 0.5)))), **predictors}


def negbin(rng: Generator, n: int = 5000) -> Columns:
    predictors, eta = design(rng, n, 5)
    return {"y": rng.negative_binomial(2, 2 / (2 + np.exp(1 + 0.6 * eta))), **predictors}


def hurdle(rng: Generator, n: int = 1983) -> Columns:
    """Parameters: posterior means in Marchenko (2016), 'Bayesian analysis using Stata'."""
    age = rng.integers(18, 65, n)
    commute = rng.gamma(7.8, 0.068, n)  # mean 0.53, sd 0.19, as the talk's posterior sds imply
    mu, sigma = 1.163384 + 0.0051872 * age, np.exp(0.1341657)
    hours = rng.normal(mu, sigma)
    while (bad := hours <= 0).any():
        hours[bad] = rng.normal(mu[bad], sigma)
    selected = 0.1454332 - 0.0716184 * commute + rng.standard_normal(n) > 0
    return {"hours": hours * selected, "age": age, "commute": commute}


def melogit(rng: Generator, n: int = 10_000, groups: int = 200) -> Columns:
    (predictors, eta), g = design(rng, n, 5), rng.integers(groups, size=n)
    eta += rng.normal(0, 0.8, groups)[g] - 0.5
    return {"y": rng.binomial(1, 1 / (1 + np.exp(-eta))), **predictors, "g": g + 1}


def mixed(rng: Generator, n: int = 5000, groups: int = 100) -> Columns:
    """The intercept and the slope of x6, a time, vary with sds 1.2 and .3 and correlation .4."""
    predictors, eta = design(rng, n, 5)
    g, time = rng.integers(groups, size=n), rng.integers(10, size=n)
    u = rng.multivariate_normal([0, 0], [[1.44, 0.144], [0.144, 0.09]], groups)[g]
    y = 2 + eta + u[:, 0] + (0.5 + u[:, 1]) * time + rng.standard_normal(n)
    return {"y": y, **predictors, "x6": time, "g": g + 1}


def rasch(rng: Generator, people: int = 1000, items: int = 20) -> Columns:
    g, item = np.divmod(np.arange(people * items), items)
    eta = rng.standard_normal(people)[g] + np.linspace(-1.5, 1.5, items)[item]
    return {"y": rng.binomial(1, 1 / (1 + np.exp(-eta))), "item": item + 1, "g": g + 1}


def write_all(seed: int, folder: Path) -> None:
    def rng(stream: int) -> Generator:
        return np.random.default_rng([seed, stream])

    workloads = {
        "linear": linear(rng(0)),
        "logit_small": logit(rng(1), 1000, 10),
        "logit_large": logit(rng(2), 100_000, 20),
        "negbin": negbin(rng(3)),
        "hurdle": hurdle(rng(4)),
        "melogit": melogit(rng(5)),
        "mixed": mixed(rng(6)),
        "rasch": rasch(rng(7)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in workloads.items():
        table = np.column_stack(list(data.values()))
        np.savetxt(folder / f"{name}.csv", table, "%.8g", ",", header=",".join(data), comments="")


if __name__ == "__main__":
    write_all(int(sys.argv[1]), Path(sys.argv[2]))
