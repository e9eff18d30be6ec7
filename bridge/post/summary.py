"""The table of posterior summaries."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bridge import storage
from bridge.arrays import Floats
from bridge.chains import diagnostics as diagnostic
from bridge.chains.chains import Chains
from bridge.chains.diagnostics import Diagnostics
from bridge.errors import BridgeError
from bridge.post.density import mode
from bridge.report.posterior import Shown, grid
from bridge.report.result import Table
from bridge.syntax.reporting import Reporting

COLUMNS = ("mean", "sd", "mcse", "median", "lower", "upper", "ess", "ess_bulk", "ess_tail", "rhat")
SUMMARY_OPTIONS = ["clevel", "hpd", "batch", "corrlag", "corrtol"]


def covariance(draws: Floats) -> Floats:
    """Of draws[..., parameter], all together."""
    pooled = draws.reshape(-1, draws.shape[-1])
    mean, matrix = pooled.mean(axis=0), np.zeros(pooled.shape[1:] * 2)
    for rows in storage.stretches(*pooled.shape):
        centred = pooled[rows] - mean
        matrix += centred.T @ centred
    return np.asarray((matrix + matrix.T) / np.float64(2 * len(pooled) - 2))


def check_batch(reporting: Reporting, draws: int) -> None:
    if 2 * reporting.batch > draws:
        raise BridgeError(f"batch({reporting.batch}) is more than half of the {draws:,} draws.")


def summarise(chains: Chains, diagnostics: Diagnostics, reporting: Reporting) -> Table:
    check_batch(reporting, chains.draws.shape[1])
    rows = [
        _summary(np.ascontiguousarray(chains.draws[:, :, j]), diagnostics.ess[j], reporting)
        for j in range(len(chains.names))
    ]
    checks = [diagnostics.ess_bulk, diagnostics.ess_tail, diagnostics.rhat]
    return Table(chains.names, COLUMNS, np.column_stack([np.array(rows), *checks]))


def with_percentiles(
    table: Table, chains: Chains, levels: Sequence[float], has_mode: bool
) -> Table:
    if not (names := ["mode"] * has_mode + [f"p{level:g}" for level in levels]):
        return table
    rows = [
        [
            *([mode(x)] if has_mode else []),
            *diagnostic.sorted_quantiles(in_order(x), [level / 100 for level in levels]),
        ]
        for x in chains.draws.transpose(2, 0, 1)
    ]
    return Table(table.rows, [*table.columns, *names], np.column_stack([table.values, rows]))


def percentile_grids(table: Table, labels: Mapping[str, str]) -> list[str]:
    """The columns that `with_percentiles` has added, five at a time."""
    more = list(table.columns[len(COLUMNS) :])
    shown = [(x, Shown("Mode" if x == "mode" else f"{x[1:]}%")) for x in more]
    return [grid(table, dict(shown[start:][:5]), labels) for start in range(0, len(more), 5)]


def _summary(x: Floats, ess: float, reporting: Reporting) -> list[float]:
    ascending = in_order(x)
    (median,) = diagnostic.sorted_quantiles(ascending, [0.5])
    lower, upper = credible_interval(ascending, reporting.level / 100, reporting.hpd)
    sd = float(x.std(ddof=1)) if x.size > 1 else math.nan
    if reporting.batch:
        ess = np.divide(sd, diagnostic.batch_means_error(x, reporting.batch)) ** 2
    elif reporting.corrlag or reporting.corrtol:
        ess = diagnostic.stata_ess(x, reporting.corrlag, reporting.corrtol)
    return [float(x.mean()), sd, sd / np.sqrt(ess), median, lower, upper, ess]


def in_order(x: Floats) -> Floats:
    """One missing draw, as another program may have, leaves every quantile unknown."""
    ascending = np.sort(x, axis=None)
    return ascending * np.nan if np.isnan(ascending[-1]) else ascending


def credible_interval(ascending: Floats, mass: float, hpd: bool) -> tuple[float, float]:
    if hpd:
        return shortest_interval(ascending, mass)
    tail = (1 - mass) / 2
    lower, upper = diagnostic.sorted_quantiles(ascending, [tail, 1 - tail])
    return lower, upper


def shortest_interval(ascending: Floats, mass: float) -> tuple[float, float]:
    """The HPD interval of Chen and Shao (1999)."""
    span = min(math.floor(mass * len(ascending) + 1e-9), len(ascending) - 1)
    first = np.argmin(ascending[span:] - ascending[: len(ascending) - span])
    return float(ascending[first]), float(ascending[first + span])
