"""Dependence against independence in a table of counts (Gunel and Dickey 1974)."""

import math

import numpy as np

from bridge import limits
from bridge.analyses.factor.quadrature import Estimate
from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.sampling.proposal import log_sum

_MOST_TABLES = 10**7


def _log_moment(counts: Floats, concentration: float) -> float:
    """The expectation of the product of p^count under a symmetric Dirichlet."""
    whole = counts.size * concentration
    cells = math.fsum(map(math.lgamma, (counts.ravel() + concentration).tolist()))
    constant = math.lgamma(whole) - counts.size * math.lgamma(concentration)
    return cells - math.lgamma(whole + counts.sum()) + constant


def _with_both_margins(counts: Floats, concentration: float) -> float:
    if counts.shape != (2, 2):
        shape = " by ".join(map(str, counts.shape))
        raise BridgeError(f"plan(hypergeom) needs a table of 2 by 2, not of {shape}.")
    lowest, highest = -counts.diagonal().min(), counts[::-1].diagonal().min()
    log_tables = math.log(highest - lowest + 1)
    if concentration != 1:
        from scipy.special import gammaln

        limits.refuse_past(_MOST_TABLES, int(highest - lowest + 1), "tables with these margins")
        shifts, weights = np.arange(lowest, highest + 1), np.zeros(1)
        for count, sign in zip(counts.ravel(), (1, -1, -1, 1), strict=True):
            cell = count + sign * shifts
            weights = weights + gammaln(cell + concentration) - gammaln(cell + 1)
        log_tables = float(log_sum(weights))
    margins = [*counts.sum(axis=0), *counts.sum(axis=1)]
    observed = sum(math.lgamma(count + concentration) for count in counts.ravel())
    arrangements = math.lgamma(counts.sum() + 1) - sum(math.lgamma(x + 1) for x in margins)
    return observed + arrangements - log_tables


def _log_factor(counts: Floats, plan: str, concentration: float) -> float:
    if plan == "cols":
        return _log_factor(counts.T, "rows", concentration)
    if plan == "hypergeom":
        return _with_both_margins(counts, concentration)
    height, width = counts.shape
    of_rows = width * concentration - (0 if plan == "rows" else width - 1)
    found = (
        _log_moment(counts, concentration)
        - _log_moment(counts.sum(axis=1), of_rows)
        - _log_moment(counts.sum(axis=0), height * concentration - (height - 1))
    )
    if plan == "poisson":
        total, prior, df = counts.sum(), counts.size * concentration, (height - 1) * (width - 1)
        found += math.lgamma(total + prior) - math.lgamma(total + prior - df)
        found += math.lgamma(prior - df) - math.lgamma(prior) - df * math.log1p(total / prior)
    return found


def log_factor(counts: Floats, plan: str, concentration: float) -> Estimate:
    """Its only error is the rounding of the largest terms."""
    largest = math.lgamma(counts.sum() + counts.size * concentration)
    return Estimate(_log_factor(counts, plan, concentration), 4 * math.ulp(largest))


def draws(
    counts: Floats, plan: str, concentration: float, rng: np.random.Generator, count: int
) -> dict[str, Floats]:
    """Under dependence: the strength of association, then each cell's share or expected count.

    A margin that the plan fixes keeps its observed shares. With both fixed, the shares that
    remain free are those of the joint plan.
    """
    total = counts.sum()
    cells = rng.standard_gamma(counts + concentration, (count, *counts.shape))
    found = {}
    if counts.shape == (2, 2):
        found["lnor"] = np.log(cells).reshape(count, 4) @ np.array([1.0, -1, -1, 1])
    shares = cells / cells.sum(axis=(1, 2), keepdims=True)
    if axis := {"rows": 2, "cols": 1}.get(plan):
        fixed = counts.sum(axis=axis - 1, keepdims=True) / total
        shares *= fixed / shares.sum(axis=axis, keepdims=True)
    independent = shares.sum(axis=2, keepdims=True) * shares.sum(axis=1, keepdims=True)
    contingency = np.nansum((shares - independent) ** 2 / independent, axis=(1, 2))
    found["V"] = np.sqrt(contingency / (min(counts.shape) - 1))
    name, shown = "pi", shares
    if plan == "poisson":
        name, shown = "lambda", cells / (1 + counts.size * concentration / total)
    return found | {f"{name}_{i + 1}_{j + 1}": shown[:, i, j] for i, j in np.ndindex(counts.shape)}
