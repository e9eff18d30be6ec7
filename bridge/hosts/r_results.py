"""Results and chains as the lists that R holds."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bridge import limits
from bridge.chains.chains import Chains, Record
from bridge.chains.names import Axis
from bridge.commands.estimates import Estimates
from bridge.errors import BridgeError
from bridge.formats.r_objects import RVector, plain
from bridge.post.selection import without_effects
from bridge.post.summary import covariance, summarise
from bridge.report.graph import Page
from bridge.report.names import set_name
from bridge.report.result import Result, Table
from bridge.syntax.reporting import Reporting


def _table(table: Table, shown: Mapping[str, str] | None = None) -> Any:
    rows = [(shown or {}).get(row, row) for row in table.rows]
    rows = rows if len(set(rows)) == len(rows) else list(table.rows)
    return {"rows": rows, "columns": list(table.columns), "values": table.values}


def _page(page: Page) -> Any:
    panels = [
        vars(panel)
        | {
            "layers": list(map(vars, panel.layers)),
            "ticks": None,
            "places": np.array(list(panel.ticks), float),
            "names": list(panel.ticks.values()),
        }
        for panel in page.panels
    ]
    legend = [{key: getattr(x, key) for key in ("label", "colour", "dashed")} for x in page.legend]
    return vars(page) | {"panels": panels, "rows": page.rows, "legend": legend}


def result_for_r(
    result: Result, estimates: Estimates | None, shown: dict[str, str]
) -> dict[str, Any]:
    found = {
        "text": result.text,
        "notes": result.notes,
        "cautions": list(result.cautions),
        "beside": result.notes_beside_text,
        "scalars": result.scalars,
        "macros": result.macros,
    }
    if estimates is None:
        return found | {
            "tables": {k: _table(x, shown) for k, x in result.raw_tables.items()},
            "pages": RVector("list", list(map(_page, result.pages))),
        }
    groups = ((x, estimates.level_labels.get(x)) for x in estimates.chains.names)
    shown = shown | {
        x: f"{x.rpartition(':')[0]}:{word}" for x, word in groups if word and "]:" in x
    }
    shown = {
        x: shown.get(x, x) for x in [*(x for x in shown if "]:" not in x), *estimates.chains.names]
    }
    chains = chains_for_r(estimates.chains, False, shown)
    printed = result.raw_tables["summary"]
    tables = {
        "table": _table(result.raw_tables.get("parameters", printed)),
        "printed": _table(printed, shown),
    }
    sets, fixed = estimates.chains.metadata.get("random", ()), {*estimates.display.coefficients}
    roles = [
        "coefficient" if name in fixed else set_name(name) if set_name(name) in sets else ""
        for name in chains["stored"]["names"]
    ]
    return found | chains | tables | {"verdict": estimates.verdict, "roles": roles}


def chains_for_r(chains: Chains, with_table: bool, shown: dict[str, str]) -> dict[str, Any]:
    """In R's order and with R's names, where it has its own."""
    place_of = {name: place for place, name in enumerate(chains.names)}
    names = [name for name in dict.fromkeys([*shown, *chains.names]) if name in place_of]
    places = [place_of[name] for name in names]
    labels = [shown.get(name, name) for name in names]
    uses, (first, step) = Counter(labels), chains.spacing or (1, 1)
    main = without_effects(chains)
    in_main = {name: place for place, name in enumerate(main.names)}
    ordered = [in_main[name] for name in names if name in in_main]
    found = {
        "draws": chains.draws[:, :, places].transpose(1, 0, 2),
        "labels": [name if uses[x] > 1 else x for name, x in zip(names, labels, strict=True)],
        "covariance": covariance(main.draws)[np.ix_(ordered, ordered)]
        if len(ordered) <= limits.PARAMETERS
        else None,
        "stored": {
            "names": names,
            "layout": chains.layout,
            "metadata": json.dumps(chains.metadata),
            "burnin": first - 1,
            "thinning": step,
            **_record_for_r(chains),
        },
    }
    return found | (
        {"table": _table(summarise(main, main.diagnostics, Reporting()))} if with_table else {}
    )


def _record_for_r(chains: Chains) -> dict[str, Any]:
    record, warmup = chains.record, chains.record.warmup
    return {
        "log_likelihood": chains.log_likelihood.T,
        "log_posterior": chains.log_posterior.T,
        "numbers": np.array(chains.numbers),
        "iterations": None if record.iterations is None else record.iterations.T,
        "statistics": {name: values.T for name, values in record.statistics.items()},
        "axes": json.dumps(record.axes),
        "warmup": warmup and {"draws": warmup.draws.transpose(1, 0, 2), **_record_for_r(warmup)},
    }


def _recorded(stored: dict[str, Any], names: list[str], places: list[int]) -> Chains:
    iterations, warmup = plain(stored["iterations"]), stored["warmup"]
    record = Record(
        [int(number) for number in stored["numbers"].values],
        None if iterations is None else iterations.T.astype(np.int64),
        {name: plain(values).T for name, values in stored["statistics"].members().items()},
        {k: [Axis(*x) for x in own] for k, own in json.loads(plain(stored["axes"])).items()},
        warmup and _recorded(warmup.members(), names, list(range(len(names)))),
    )
    draws = np.ascontiguousarray(plain(stored["draws"]).transpose(1, 0, 2)[:, :, places])
    likelihood, posterior = (plain(stored[key]).T for key in ("log_likelihood", "log_posterior"))
    if draws.shape[:2] != posterior.shape:
        raise BridgeError("The draws of this object were changed. Use read_chains(as.array(x)).")
    return Chains(names, draws, likelihood, posterior, names, {}, record)


def chains_from_r(value: RVector) -> Chains:
    stored = value.members()
    place_of = {name: place for place, name in enumerate(stored["names"].values)}
    layout = list(stored["layout"].values)
    names = [name for name in layout if name in place_of]
    chains = _recorded(stored, names, [place_of[name] for name in names])
    return replace(chains, layout=layout, metadata=json.loads(plain(stored["metadata"])))
