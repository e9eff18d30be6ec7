"""Results as Stata's e() and r() hold them: for the wrapper to post, and for do-files to read."""

import math
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.commands.estimates import Estimates
from bridge.post import summary as summaries
from bridge.post.selection import all_effects_in, without
from bridge.report.result import Result, Table

_BY_PARAMETER = ("mean", "sd", "mcse", "median", "ess", "ess_bulk", "ess_tail", "rhat")
_TABLE_ROWS = ["b", "se", "z", "pvalue", "ll", "ul", "df", "crit", "eform"]


@dataclass(frozen=True)
class Returned:
    scalars: dict[str, float]
    macros: dict[str, str]
    matrices: dict[str, Table]
    table: Table
    """r(table), from which etable and collect work."""
    lacks_levels: bool = False
    """Whether the matrices leave out levels of factors, for want of room."""


def returned(estimates: Estimates, result: Result, most_columns: float = math.inf) -> Returned:
    """Base levels and omitted terms have columns of zeros, as in any Stata estimates.

    Past `most_columns`, the levels of factors under hierarchical priors are left out.
    """
    chains, shown = estimates.main, result.raw_tables["summary"]
    summary = result.raw_tables.get("parameters", shown)
    levels = all_effects_in(chains)
    if len(chains.layout) > most_columns and not levels.issuperset(chains.names):
        chains = without(chains, levels)
    names, is_kept = chains.layout, np.isin(estimates.main.names, chains.names)
    place_of = {name: place for place, name in enumerate(names)}
    sampled = [place_of[name] for name in chains.names]

    def spread(rows: list[Floats]) -> Floats:
        values = np.zeros((len(rows), len(names)))
        values[:, sampled] = np.array(rows)[:, is_kept]
        return values

    covariance = np.zeros((len(names), len(names)))
    covariance[np.ix_(sampled, sampled)] = summaries.covariance(chains.draws)
    mean, sd, lower, upper = (summary.column(name) for name in ("mean", "sd", "lower", "upper"))
    matrices = {
        name: Table([name], names, spread([summary.column(name)])) for name in _BY_PARAMETER
    }
    if more := list(summary.columns[len(summaries.COLUMNS) :]):
        matrices["mode"] = Table(["mode"], names, spread([summary.column("mode")]))
        rows = [name.replace(".", "_") for name in more[1:]]
        matrices["percentiles"] = Table(rows, names, spread(list(map(summary.column, more[1:]))))
    matrices["cri"] = Table(["lower", "upper"], names, spread([lower, upper]))
    matrices["Cov"] = Table(names, names, covariance)
    chain_names = [f"chain{chain}" for chain in estimates.by_chain.rows]
    matrices["init"] = Table(chain_names, names, spread(list(estimates.by_chain.values[:, 1:])))
    if len(chain_names) > 1:
        matrices["arate_chains"] = Table(["arate"], chain_names, estimates.by_chain.values[:, :1].T)
        for name, own in (("dic", "dic"), ("lml_lm", "lmetropolis")):
            matrices[f"{name}_chains"] = Table([name], chain_names, estimates.criteria[own][None])
    if np.isfinite(covariance).all():
        matrices |= {"b": Table(["y1"], names, spread([mean])), "V": matrices["Cov"]}
    none = np.full(len(is_kept), np.nan)
    table = spread([mean, sd, none, none, lower, upper, none, none, 0 * mean])
    table[1:-1, np.setdiff1d(np.arange(len(names)), sampled)] = np.nan
    for row, values in zip(shown.rows, shown.values, strict=True):
        if row not in place_of:
            continue
        found = dict(zip(shown.columns, values, strict=True))
        table[-1, place_of[row]] = found["mean"] != table[0, place_of[row]]
        table[[0, 1, 4, 5], place_of[row]] = [found[x] for x in ("mean", "sd", "lower", "upper")]
    macros = result.macros | {"scparams": " ".join(names), "depvar": result.macros["depvars"]}
    r_table = Table(_TABLE_ROWS, names, table)
    return Returned(dict(result.scalars), macros, matrices, r_table, not is_kept.all())


_STATAS_COLUMNS = {
    **{"mean": "Mean", "sd": "Std dev", "mcse": "MCSE", "median": "Median", "mode": "Mode"},
    **{"lower": "CrI lower", "upper": "CrI upper"},
    **{"ess": "ESS", "corr_time": "Corr time", "efficiency": "Efficiency"},
    **{"dic": "DIC", "lml": "log(ML)", "lbf": "log(BF)", "bf": "BF"},
    **{"observed": "E(T_obs)", "p": "P(T>=T_obs)"},
    **{"prior": "P(M)", "posterior": "P(M|y)"},
}


def r_matrices(result: Result) -> dict[str, Table]:
    """The tables of a postestimation command, with the columns that Stata's r() has."""
    found: dict[str, Table] = {}
    for name, table in result.raw_tables.items():
        if name == "grubin":
            found |= {x: Table(table.rows, [x], table.column(x)[:, None]) for x in table.columns}
            continue
        beyond = _BY_PARAMETER[4 + name.startswith("ess") :]
        kept = [column for column in table.columns if column not in beyond]
        values = np.column_stack([table.column(column) for column in kept])
        names = [_STATAS_COLUMNS.get(column, column.replace(".", "_")) for column in kept]
        if name in ("ic", "test") and result.scalars.get("nchains", 1) > 1:
            counts = np.array(result.macros["chaincounts"].split(), float)
            names, values = ["Chains", *names], np.column_stack([counts, values])
        found[name] = Table(table.rows, names, values)
    return found
