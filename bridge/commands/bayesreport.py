"""bayesreport: one page about a fit, which needs no other file and runs no script."""

import math
from dataclasses import replace
from html import escape

from bridge.commands import bayesgraph, bayesstats
from bridge.commands.chain_verdict import judge_chains
from bridge.commands.request import Request, drawable, no_graph_note
from bridge.commands.saving import protect_active_file
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.formats import files
from bridge.report.drawing import image_tag
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.options import Options
from bridge.syntax.reporting import Reporting, parse_reporting
from bridge.syntax.specs import split_using

_MOST_DIAGNOSED, _MOST_INTERVALS = 20, 200
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
pre, .wide { overflow-x: auto }
pre { background: #f5f5f5; padding: 1em; font-size: 14px }
code { overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid #ddd }
th:first-child { text-align: left }
tbody th { font-weight: normal }
.warning { border-left: 5px solid #d55e00; background: #fdf0e6; padding: .7em 1em }
"""
_HEADINGS = {
    **{"mean": "Mean", "sd": "Std. dev.", "mcse": "MCSE", "median": "Median"},
    **{"lower": "Lower", "upper": "Upper"},
    **{"ess_bulk": "Bulk ESS", "ess_tail": "Tail ESS", "rhat": "R-hat"},
}


def _cell(column: str, value: float) -> str:
    if not math.isfinite(value):
        return "&ndash;"
    forms = {"ess_bulk": ",.0f", "ess_tail": ",.0f", "rhat": ".3f", "mcse": ".2g"}
    return format(value, forms.get(column, ",.0f" if 1e4 <= abs(value) < 1e12 else "#.4g"))


def _table(table: Table, labels: dict[str, str]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in ["Parameter", *_HEADINGS.values()])
    rows = [
        f'<tr><th scope="row">{escape(labels.get(name, name))}</th>'
        + "".join(f"<td>{_cell(x, table.column(x)[place])}</td>" for x in _HEADINGS)
        + "</tr>"
        for place, name in enumerate(table.rows)
    ]
    inside = f"<thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody>"
    return f'<div class="wide"><table>{inside}</table></div>'


def _graphs(state: State, kind: str, names: list[str], options: str) -> list[str]:
    if not names:
        return []
    request = Request(state, "bayesreport", f", {options}", ["clevel", "hpd"])
    request.quantities = request.quantities.only(names)
    return [image_tag(page) for page in bayesgraph.pages_of(kind, request, state)]


def run(state: State, text: str) -> Result:
    main, rest = scan.partition(text, ",")
    options = Options(rest, "bayesreport", ["replace", "clevel", "hpd", "title"])
    stray, path = split_using(main)
    if path is None or stray or path.suffix.lower() not in ("", ".html", ".htm"):
        raise BridgeError("Write bayesreport using FILE.html.")
    files.check_writable(
        path := path if path.suffix else path.with_suffix(".html"), options.flag("replace")
    )
    protect_active_file(state, path, "the report")
    reporting = parse_reporting(options)
    level = reporting.level
    interval = f"clevel({level}) {'hpd' * options.flag('hpd')}"
    summary = bayesstats.summary(state, f", {interval}")
    table, fit = summary.raw_tables["summary"], state.estimates
    title = reporting.title or (fit.macros["title"] if fit else "MCMC draws")
    verdict = judge_chains(state.draws())
    parts = [f"<h1>{escape(title)}</h1>", *(f'<p class="warning">{escape(x)}</p>' for x in verdict)]
    notes = [
        x
        for x in dict.fromkeys([*summary.notes, *(fit.remarks if fit else [])])
        if x not in verdict
    ]
    if fit:
        shown = fit.result(Reporting(table=False), []).text.partition("\n\nWarning: ")[0]
        parts += ["<h2>Model</h2>", f"<p><code>{escape(fit.macros['cmdline'])}</code></p>"]
        parts += [f"<pre>{escape(shown)}</pre>", f"<p>Seed {fit.scalars['seed']:.0f}.</p>"]
    kind = "highest posterior density" if options.flag("hpd") else "equal-tailed"
    parts += ["<h2>Posterior</h2>", _table(table, state.host.labels)]
    if fit and (heading := fit.display.heading(own := replace(reporting, ratio=fit.display.ratio))):
        ratios = fit.result(own, []).raw_tables["summary"]
        kept = [j for j, name in enumerate(ratios.rows) if name in fit.display.coefficients]
        ratios = Table([ratios.rows[j] for j in kept], ratios.columns, ratios.values[kept])
        parts += [f"<h3>{escape(heading)}, draw by draw</h3>", _table(ratios, state.host.labels)]
    parts.append(f"<p>Lower and upper are the ends of the {level:g}% {kind} credible interval.</p>")
    parts += [f"<p>Note: {escape(note)}</p>" for note in notes]
    chains = state.draws()
    can_draw = dict(zip(chains.names, drawable(chains.draws), strict=True))
    if undrawn := [name for name in table.rows if not can_draw[name]]:
        parts.append(f"<p>Note: {escape(no_graph_note(undrawn))}</p>")
    drawn = [name for name in table.rows if can_draw[name]]
    parts += _graphs(state, "interval", drawn[:_MOST_INTERVALS], interval)
    by_ess = table.column("ess_bulk").argsort(kind="stable").tolist()
    worst = sorted([index for index in by_ess if can_draw[table.rows[index]]][:_MOST_DIAGNOSED])
    parts.append("<h2>Diagnostics</h2>")
    if len(worst) < len(drawn):
        parts.append(
            f"<p>These are the {len(worst)} parameters with the fewest effective draws.</p>"
        )
    parts += _graphs(state, "diagnostics", [table.rows[place] for place in worst], "")
    head = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head><body>"
    )
    with files.atomic_write(path, options.flag("replace")) as file:
        file.write("\n".join([head, *parts, "</body></html>\n"]).encode())
    notes, scalars = [*verdict, f"File {path} saved."], {"converged": summary.scalars["converged"]}
    return Result("bayesreport", "", notes, scalars, cautions=verdict)
