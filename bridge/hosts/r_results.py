"""Results and chains as the lists that R holds."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.chains.chains import Chains
from bridge.chains.diagnostics import Diagnostics
from bridge.commands.estimates import Estimates
from bridge.formats.r_objects import RVector, plain
from bridge.post.summary import covariance, summarise
from bridge.report.graph import Page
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
        "beside": result.notes_beside_text,
        "scalars": result.scalars,
        "macros": result.macros,
    }
    if estimates is None:
        return found | {
            "tables": {k: _table(x, shown) for k, x in result.raw_tables.items()},
            "pages": RVector("list", list(map(_page, result.pages))),
        }
    chains = chains_for_r(estimates.chains, None, shown)
    return (
        found
        | chains
        | {"verdict": estimates.verdict, "table": _table(result.raw_tables["summary"])}
    )


def chains_for_r(
    chains: Chains, diagnostics: Diagnostics | None, shown: dict[str, str]
) -> dict[str, Any]:
    """In R's order and with R's names, where it has its own."""
    names = [name for name in dict.fromkeys([*shown, *chains.names]) if name in chains.names]
    places = [chains.names.index(name) for name in names]
    labels = [shown.get(name, name) for name in names]
    found = {
        "draws": chains.draws[:, :, places].transpose(1, 0, 2),
        "labels": [
            name if labels.count(x) > 1 else x for name, x in zip(names, labels, strict=True)
        ],
        "covariance": covariance(chains)[np.ix_(places, places)],
        "stored": {
            "names": names,
            "layout": chains.layout,
            "log_likelihood": chains.log_likelihood.T,
            "log_posterior": chains.log_posterior.T,
            "metadata": json.dumps(chains.metadata),
            **{
                k: chains.metadata.get("scalars", {}).get(k, usual)
                for k, usual in (("burnin", 0), ("thinning", 1))
            },
        },
    }
    return found | (
        {"table": _table(summarise(chains, diagnostics, Reporting()))} if diagnostics else {}
    )


def chains_from_r(value: RVector) -> Chains:
    stored = value.members()
    given, layout = list(stored["names"].values), list(stored["layout"].values)
    names = [name for name in layout if name in given]
    draws = plain(stored["draws"]).transpose(1, 0, 2)[:, :, [given.index(name) for name in names]]
    likelihood, posterior = (plain(stored[key]).T for key in ("log_likelihood", "log_posterior"))
    metadata = json.loads(plain(stored["metadata"]))
    return Chains(names, np.ascontiguousarray(draws), likelihood, posterior, layout, metadata)
