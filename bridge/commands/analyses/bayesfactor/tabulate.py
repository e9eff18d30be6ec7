"""bayesfactor tabulate: two variables, or a table of counts typed in."""

from functools import partial

import numpy as np

from bridge import limits
from bridge.analyses.factor import tables
from bridge.commands.analyses.bayesfactor import display
from bridge.commands.analyses.bayesfactor.request import (
    Findings,
    Levels,
    Request,
    as_factor,
    check_size,
)
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.model.variables import is_number
from bridge.report.estimates import WIDTH
from bridge.report.posterior import Shown, grid
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.model import Qualifiers

_PLANS = {
    "POISson": "nothing",
    "joint": "the total",
    "ROWs": "the row totals",
    "COLs": "the column totals",
    "HYPERgeom": "both margins",
}
_MOST_CELLS, _MOST_ROWS_SHOWN = 10**6, 20
_USAGE = r"tabulate needs two variables, or counts with \ between rows: tabulate 30 18 \ 38 14."


def _typed(request: Request) -> Table:
    if request.qualifiers != Qualifiers():
        raise BridgeError("if, in and weights cannot be combined with counts that are typed in.")
    rows = [row.split() for row in request.main.split("\\")]
    for word in (word for row in rows for word in row):
        if not (is_number(word) and float(word) >= 0 and float(word).is_integer()):
            raise BridgeError(f"Counts must be whole numbers from 0 up, not {word}.")
    if len(set(map(len, rows))) > 1:
        raise BridgeError("Every row of the table needs the same number of counts.")
    if min((counts := np.array(rows, float)).shape) < 2:
        raise BridgeError("The table needs at least two rows and two columns.")
    if not counts.any():
        raise BridgeError("Every count is 0.")
    check_size(min(counts.sum(), 1e18))
    height, width = counts.shape
    return Table([f"r{i + 1}" for i in range(height)], [f"c{j + 1}" for j in range(width)], counts)


def _words(levels: Levels) -> list[str]:
    words = list(map(levels.word, range(len(levels.values))))
    return words if len(set(words)) == len(words) else list(map(str, levels.numbers))


def _counted(request: Request) -> tuple[str, Table]:
    terms = request.terms(request.main)
    if list(map(len, terms)) != [1, 1]:
        raise BridgeError(_USAGE)
    sample = request.sample(atoms := [as_factor(term[0]) for term in terms])
    rows, columns = (Levels.of(atom, sample) for atom in atoms)
    height, width = len(rows.values), len(columns.values)
    limits.refuse_past(_MOST_CELLS, height * width, "cells", " Is a variable continuous?")
    counts = np.bincount(rows.codes * width + columns.codes, sample.frequencies, height * width)
    table = Table(_words(rows), _words(columns), counts.reshape(height, width).astype(float))
    return f": {rows.name} by {columns.name}", table


def _shown(counts: Table) -> list[str]:
    """If it is small."""
    columns = {name: Shown(name, max(11, len(name) + 2), 0) for name in counts.columns}
    fits = sum(column.width for column in columns.values()) <= WIDTH - 14
    return [grid(counts, columns)] if fits and len(counts.rows) <= _MOST_ROWS_SHOWN else []


def run(state: State, text: str) -> Result:
    request = Request(state, "tabulate", text, ["plan", "CONCentration"])
    if (word := request.options.text("plan")) is None:
        choices = ", ".join(f"{plan.lower()} ({fixed})" for plan, fixed in _PLANS.items())
        raise BridgeError(
            f"plan() is needed, to say what the design of the study fixed: {choices}."
        )
    spelling = scan.spelling_of(word, _PLANS, "a plan()")
    plan = spelling.lower()
    concentration = request.options.number("concentration", 1, 1e6, closed=True) or 1.0
    is_typed = "\\" in request.main or is_number(request.main.partition(" ")[0])
    subject, counts = ("", _typed(request)) if is_typed else _counted(request)
    request.check_room(counts.values.size + 2)
    table = display.factors(["dependence"], [tables.log_factor(counts.values, plan, concentration)])
    size = float(counts.values.sum())
    caption = f"Dependence against independence, with {_PLANS[spelling]} fixed by design:"
    texts = [
        display.heading(f"Bayesian contingency table{subject}", size, Concentration=concentration),
        *_shown(counts),
        display.captioned(caption, display.factor_grid(table)),
    ]
    height, width = counts.values.shape
    numbered = Table(counts.rows, [f"c{j + 1}" for j in range(width)], counts.values)
    return request.result(
        Findings(
            texts,
            {"factors": table, "counts": numbered},
            {"N": size, "r": height, "c": width, "concentration": concentration},
            {"plan": plan},
            partial(tables.draws, counts.values, plan, concentration),
            "given dependence",
        )
    )
