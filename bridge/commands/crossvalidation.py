"""bayesstats loo and waic: how well fits predict observations that they have not seen."""

from collections.abc import Mapping

import numpy as np

from bridge.arrays import Floats
from bridge.commands.comparison import comparable, comparison_result
from bridge.commands.estimates import Estimates
from bridge.commands.refit import model_of
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.model.build import Model
from bridge.model.observations import row_numbers
from bridge.post import loo as criteria
from bridge.report.posterior import Shown, grid, titled
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.options import Options

_FEWEST_DRAWS = 100
_LARGEST_PENALTY = 0.4
_TITLES = {
    "loo": "Leave-one-out cross-validation",
    "waic": "Widely applicable information criterion",
}


def _doubts(kind: str, name: str, table: Table, draws: int) -> list[str]:
    if kind == "loo":
        limit = criteria.reliable_shape(draws)
        values, what = table.column("pareto_k"), "Pareto k"
    else:
        limit, values, what = _LARGEST_PENALTY, table.column("p_waic"), "p_waic"
    rows = [row for row, value in zip(table.rows, values, strict=True) if value > limit]
    return [
        f"The estimate for {name} is unreliable: {what} is above {limit:.2g} in {len(rows):,} of "
        f"{len(values):,} rows ({listed(rows)})."
    ] * bool(rows)


def _pointwise(kind: str, name: str, fit: Estimates, model: Model) -> tuple[Table, Floats]:
    """With the frequency of each row."""
    if fit.chains.log_likelihood.size < _FEWEST_DRAWS:
        raise BridgeError(f"bayesstats {kind} needs {_FEWEST_DRAWS} draws or more.")
    if (own := criteria.row_values(model, fit.chains)) is None:
        cause = "its data or scalars have changed"
        if model.evaluator:
            cause = (
                f"its evaluator must return a value for each row, or their plain sum, or {cause}"
            )
        raise BridgeError(f"The rows of {name} do not add up to its log likelihood: {cause}.")
    criterion = criteria.psis_loo if kind == "loo" else criteria.waic
    values = criteria.pointwise(model, own, fit.chains, criterion)
    numbers = (
        row_numbers(model)[model.row_places]
        if model.declared.outcomes
        else np.arange(len(values)) + 1
    )
    columns = [f"elpd_{kind}", f"p_{kind}", "pareto_k"][: values.shape[1]]
    return Table(list(map(str, numbers.tolist())), columns, values), own.frequencies


def _totals(kind: str, table: Table, weights: Floats) -> dict[str, float]:
    elpd, penalty = table.values[:, 0], table.values[:, 1]
    parts = {f"elpd_{kind}": elpd, f"p_{kind}": penalty, kind + "ic" * (kind == "loo"): -2 * elpd}
    found: dict[str, float] = {}
    for name, values in parts.items():
        found[name], found[f"se_{name}"] = criteria.total(values, weights)
    return found


def _differences(tables: Mapping[str, Table], weights: Floats) -> Floats:
    """[model; elpd less that of the best, its standard error, stacking weight]."""
    elpd = np.column_stack([table.values[:, 0] for table in tables.values()])
    best = elpd[:, (weights @ elpd).argmax()]
    differences = [criteria.total(own - best, weights) for own in elpd.T]
    return np.column_stack([differences, criteria.stacking_weights(elpd, weights)])


def _run(kind: str, state: State, text: str) -> Result:
    main, rest = scan.partition(text, ",")
    options = Options(rest, f"bayesstats {kind}", ["POINTwise", "trust"])
    keeps_rows, trusts = map(options.flag, ("pointwise", "trust"))
    fits = state.named(main.split())
    remarks = comparable(fits, pairs_rows=True)
    found = {
        k: _pointwise(kind, k, fit, model_of(state, fit, k, with_rows=True, trusts=trusts))
        for k, fit in fits.items()
    }
    rows, weights = {k: table for k, (table, _) in found.items()}, next(iter(found.values()))[1]
    if len({len(table.rows) for table in rows.values()}) > 1:
        raise BridgeError(f"{listed(fits)} have different numbers of rows, and cannot be compared.")
    totals = [_totals(kind, table, weights) for table in rows.values()]
    columns, values = list(totals[0]), np.array([list(own.values()) for own in totals])
    for name, fit in fits.items():
        remarks += _doubts(kind, name, rows[name], fit.chains.log_likelihood.size)
    scalars, figures = {"N": float(weights.sum())}, [("Number of obs", f"{weights.sum():,.0f}")]
    if kind == "loo":
        shapes = np.concatenate([own.column("pareto_k") for own in rows.values()])
        scalars["pareto_k_max"] = float(np.fmax.reduce(shapes))
        figures.append(("Max Pareto k", f"{scalars['pareto_k_max']:.2f}".replace("nan", ".")))
    shown = [
        {x: Shown("SE" if x[:3] == "se_" else x, 9 if x[:3] == "se_" else 12, 2) for x in columns}
    ]
    if len(fits) == 1:
        scalars |= totals[0]
    else:
        more = {"elpd_diff": Shown("elpd_diff", 12, 2), "se_diff": Shown("SE", 9, 2)}
        shown.append(more | {"weight": Shown("Stacking weight", 18, 4)})
        columns, values = [*columns, *shown[1]], np.hstack([values, _differences(rows, weights)])
    tables = {kind: Table(list(fits), columns, values)}
    texts = [titled(_TITLES[kind], figures), *(grid(tables[kind], own) for own in shown)]
    if keeps_rows:
        suffixes = [f"_{number}" * (len(fits) > 1) for number in range(1, len(fits) + 1)]
        tables |= {f"pointwise{end}": own for end, own in zip(suffixes, rows.values(), strict=True)}
    return comparison_result(
        f"bayesstats {kind}", fits, "\n\n".join(texts), remarks, tables, scalars, {}
    )


def loo(state: State, text: str) -> Result:
    return _run("loo", state, text)


def waic(state: State, text: str) -> Result:
    return _run("waic", state, text)
