"""The subcommands of bayesstats that need only draws."""

import math
from functools import partial

import numpy as np

from bridge.chains import classical
from bridge.chains.chains import Chains
from bridge.commands.request import SHARED_OPTIONS, Part, Request
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.post.summary import (
    SUMMARY_OPTIONS,
    percentile_grids,
    summarise,
    with_percentiles,
)
from bridge.report.estimates import summary_table
from bridge.report.numbers import general, significant
from bridge.report.posterior import Shown, grid
from bridge.report.result import Result, Table
from bridge.sampling.verdict import doubtful_means
from bridge.syntax.options import decimal_list
from bridge.syntax.reporting import Reporting, parse_reporting

ALL_SUMMARY_OPTIONS = [*SUMMARY_OPTIONS, "mode", "PERCentiles", "SEPCHAINS", *SHARED_OPTIONS]
_EFFICIENCY = {
    "ess": Shown("ESS", 11, 2),
    "corr_time": Shown("Corr. time", 13, 2),
    "efficiency": Shown("Efficiency", 14, 4),
    "ess_bulk": Shown("Bulk ESS", 12, 2),
    "ess_tail": Shown("Tail ESS", 12, 2),
}


def settings_of(reporting: Reporting) -> dict[str, float]:
    return {
        "corrlag": reporting.corrlag or math.nan,
        "corrtol": reporting.corrtol or math.nan,
        "batch": reporting.batch,
    }


def summary(state: State, text: str) -> Result:
    request = Request(state, "bayesstats summary", text, ALL_SUMMARY_OPTIONS)
    reporting, chosen = parse_reporting(request.options), request.chosen()
    remarks, cautions = request.gaps(chosen), list(request.cautions)
    levels = decimal_list(request.options.text("percentiles"), "percentiles()", 0, 100)

    def find(chains: Chains) -> Part:
        diagnostics = chains.diagnostics
        cautions.extend(doubtful_means(diagnostics, chains.names))
        usual = summarise(chains, diagnostics, reporting)
        table = with_percentiles(usual, chains, levels, request.options.flag("mode"))
        texts = [
            summary_table(table, chains.layout, request.labels, reporting.level, reporting.hpd)
        ]
        texts += percentile_grids(table, request.labels)
        scalars = {"clevel": reporting.level, "hpd": int(reporting.hpd), **settings_of(reporting)}
        return Part(table, "\n\n".join(texts), scalars=scalars)

    title = "Posterior summary statistics"
    return request.result(title, "summary", chosen, find, remarks, cautions)


def ess(state: State, text: str) -> Result:
    request = Request(state, "bayesstats ess", text, ["corrlag", "corrtol", "SEPCHAINS"])
    reporting, chosen = parse_reporting(request.options), request.chosen()

    def find(chains: Chains) -> Part:
        whole = summarise(chains, chains.diagnostics, reporting)
        share = whole.column("ess") / chains.log_posterior.size
        columns = [whole.column("ess"), 1 / share, share, *map(whole.column, list(_EFFICIENCY)[3:])]
        table = Table(chains.names, list(_EFFICIENCY), np.column_stack(columns))
        figures = [
            (f"{label:>16}", significant(float(summed(share))))
            for label, summed in (("Efficiency:  min", np.min), ("avg", np.mean), ("max", np.max))
        ]
        shown = grid(table, _EFFICIENCY, request.labels)
        return Part(table, shown, figures * (len(share) > 1), settings_of(reporting))

    return request.result("Efficiency summaries", "ess", chosen, find, request.gaps(chosen))


def _grubin(request: Request, chains: Chains) -> Part:
    reductions = np.array([classical.gelman_rubin(x) for x in chains.draws.transpose(2, 0, 1)])
    values = np.column_stack([reductions, chains.diagnostics.rhat])
    order = np.argsort(-values[:, 0]) if request.options.flag("sort") else np.arange(len(values))
    columns = [*classical.ScaleReduction._fields, "rhat"]
    table = Table([chains.names[place] for place in order], columns, values[order])
    scalars = {
        "Rc_max": float(np.fmax.reduce(table.column("Rc"))),
        "rhat_max": float(np.fmax.reduce(table.column("rhat"))),
        "mpsrf": classical.multivariate_factor(chains.draws),
    }
    labels = ("Max Gelman-Rubin Rc", "Max R-hat", "Multivariate factor")
    figures = list(zip(labels, map(general, scalars.values()), strict=True))
    shown = grid(table, {"Rc": Shown("Rc"), "rhat": Shown("R-hat")}, request.labels)
    rule = "Convergence rule: Rc < 1.1, and split rank-normalised R-hat < 1.01"
    return Part(table, f"{shown}\n{rule}", figures[: 2 + (len(order) > 1)], scalars)


def grubin(state: State, text: str) -> Result:
    request = Request(state, "bayesstats grubin", text, ["sort"])
    if len(request.numbers) < 2:
        raise BridgeError("bayesstats grubin needs two chains or more. Fit with nchains(4).")
    chosen, find = request.chosen(), partial(_grubin, request)
    return request.result("Gelman-Rubin diagnostic", "grubin", chosen, find, request.gaps(chosen))


def geweke(state: State, text: str) -> Result:
    request = Request(state, "bayesstats geweke", text, ["first", "last"])
    first = request.options.number("first", 0, 1) or 0.1
    last = request.options.number("last", 0, 1) or 0.5
    if first + last > 1:
        raise BridgeError("first() and last() overlap: together they must not exceed 1.")

    def find(chains: Chains) -> Part:
        values = [
            [classical.geweke(chain, first, last) for chain in x]
            for x in chains.draws.transpose(2, 0, 1)
        ]
        table = Table(chains.names, [f"chain{n}" for n in request.numbers], np.array(values))
        shown = {f"chain{n}": Shown(f"Chain {n}", 10, 3) for n in request.numbers}
        rule = f"z compares the means of the first {first:.0%} and the last {last:.0%} of a chain."
        text = f"{grid(table, shown, request.labels)}\n{rule}"
        return Part(table, text, scalars={"first": first, "last": last})

    remarks = request.gaps(chosen := request.chosen())
    if (
        not remarks
        and min(first, last) * (chosen.draws.shape[1] - 1) <= classical.SHORTEST_WINDOW - 2
    ):
        remarks = [f"z is missing: each part of a chain needs {classical.SHORTEST_WINDOW} draws."]
    return request.result("Geweke diagnostic", "geweke", chosen, find, remarks)
