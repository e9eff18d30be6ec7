"""bayespredict and bayesreps: expected and simulated outcomes, as new variables."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.chains.diagnostics import effective_size, sorted_quantiles
from bridge.commands import replicates
from bridge.commands.forecast import FAULTS_OF_A_MEAN, OPTIONS, Forecast
from bridge.commands.state import State
from bridge.errors import BridgeError, counted, listed
from bridge.formats.dataset import Column
from bridge.model.levels import level_names, level_text
from bridge.post.expectation import Summary
from bridge.post.summary import credible_interval, in_order
from bridge.report.result import Result, Table
from bridge.sampling.streams import Purpose, stream
from bridge.syntax import scan
from bridge.syntax.model import Qualifiers, split_qualifiers
from bridge.syntax.options import Options
from bridge.syntax.reporting import Reporting, parse_reporting
from bridge.syntax.specs import split_using

if TYPE_CHECKING:
    from bridge.commands.analyses.bart_forecast import TreeForecast

_SUMMARIES = ["mean", "median", "std", "cri"]
_MOST_REPLICATES, _HUGE = 5000, 1e300
_RETURNED = "_new_"
"""R and Python ask for names that start so, and return the columns under the rest of the name."""
_USAGE = "Write bayespredict NEW, with one of mean, median and std; or bayespredict LO HI, cri."
TREE_OPTIONS = ["rseed", "TReatment", "EFFect", "mu", "PROPensity"]


def forecast_of_trees(
    state: State,
    qualifiers: Qualifiers,
    options: Options,
    as_fitted: bool,
    path: Path | None,
) -> TreeForecast:
    from bridge.commands.analyses.bart_forecast import TreeForecast

    return TreeForecast(state, qualifiers, options, as_fitted, path)


def _request(
    state: State, command: str, text: str, own: list[str], unsupported: list[str]
) -> tuple[list[str], Options, Callable[[], Forecast | TreeForecast]]:
    """The new names, the options, and a way to the forecast once those have been checked."""
    main, rest = scan.partition(text, ",")
    main, path = split_using(main)
    has_trees = path is not None or state.has_trees()
    spellings = dict.fromkeys([*own, *(TREE_OPTIONS if has_trees else OPTIONS)])
    options = Options(rest, command, list(spellings), unsupported)
    words, qualifiers = split_qualifiers(main)
    names = re.sub(r"^(double|float) ", "", words).split()
    if has_trees:
        return names, options, partial(forecast_of_trees, state, qualifiers, options, False, path)
    return names, options, partial(Forecast, state, qualifiers, options, False)


def _refuse_names(forecast: Forecast | TreeForecast, names: list[str]) -> None:
    for place, name in enumerate(names):
        if not (name.startswith(_RETURNED) or re.fullmatch(r"[^\W\d]\w{0,31}", name)):
            raise BridgeError(f"{name} is not a name for a new variable.")
        if name in forecast.whole.columns or name in names[:place]:
            raise BridgeError(f"Variable {name} is already defined.")


def _added(
    command: str,
    state: State,
    forecast: Forecast | TreeForecast,
    names: list[str],
    figures: Floats,
    remarks: Sequence[str] = (),
) -> Result:
    count = forecast.whole.row_count
    values = np.full((count, len(names)), np.nan)
    values[forecast.rows] = figures
    stored = np.where(np.isfinite(values), values, np.nan).T.copy()
    if state.data:
        new = {name: Column(column) for name, column in zip(names, stored, strict=True)}
        state.data = replace(state.data, columns=state.data.columns | new)
    notes = [*forecast.fit.verdict, *forecast.cautions, *forecast.remarks, *remarks]
    if not names[0].startswith(_RETURNED):
        missing = int(np.isnan(stored).any(axis=0).sum())
        lacking = f", with {missing:,} missing values each" if missing else ""
        notes.append(f"Generated {listed(names)}{lacking}.")
    table = Table([str(row) for row in range(1, count + 1)], names, values)
    scalars: dict[str, float] = {"N": len(figures), "seed": forecast.seed}
    return Result(command, "", notes, scalars, {}, {"variables": table}, cautions=forecast.cautions)


def _summarise(x: Floats, kind: str, reporting: Reporting, chains: int | None) -> Floats:
    """Turn [draw, row] into [row, figure]. With the number of `chains`, a mean has its MCSE."""
    if kind == "mean" and chains:
        sds = x.std(axis=0, ddof=1)
        sizes = [
            effective_size(draws.reshape(chains, -1)) if sd > 0 else 1
            for draws, sd in zip(x.T, sds, strict=True)
        ]
        return np.column_stack([x.mean(axis=0), sds / np.sqrt(sizes)])
    if kind in ("mean", "std"):
        return np.asarray((x.mean(axis=0) if kind == "mean" else x.std(0, ddof=1))[:, None])
    # Between two infinite draws, interpolation would give NaN.
    rows = map(in_order, x.T.clip(-_HUGE, _HUGE))
    if kind == "median":
        ends = np.array([sorted_quantiles(row, [0.5]) for row in rows])
    else:
        ends = np.array([credible_interval(x, reporting.level / 100, reporting.hpd) for x in rows])
    return np.where(np.abs(ends) > 1e-20 * _HUGE, np.copysign(np.inf, ends), ends)


def _names_by_level(given: list[str], forecast: Forecast) -> list[str]:
    """Name a variable for each level: as given, or after a stub by its label or its number."""
    if len(given) == len(forecast.levels):
        return given
    if len(given) > 1:
        raise BridgeError(
            f"Give one stub, or a name for each level of {forecast.name}: "
            f"{listed(forecast.levels.values())}."
        )
    if given[0].startswith(_RETURNED):
        labels = list(forecast.levels.values())
        words = labels if len({*labels}) == len(labels) else map(level_text, forecast.levels)
        stub = _RETURNED if given[0] == f"{_RETURNED}mean" else f"{given[0]}_"
        return [stub + word for word in words]
    stub = given[0][:-1] if given[0].endswith("*") else f"{given[0]}_"
    return [stub + word for word in level_names(forecast.levels, 32 - len(stub))]


def _expected(forecast: Forecast, summary: Summary, for_spread: bool) -> Floats:
    """Summarise the expected values as [row, figure], with the levels changing fastest."""

    def with_mean(x: Floats) -> Floats:
        levels = x if x.ndim == 3 else x[None]
        figures = np.stack(list(map(summary, levels)), axis=-1).reshape(x.shape[-1], -1)
        return np.column_stack([figures, levels.sum(axis=(0, 1))])

    inestimable = forecast.find_inestimable(of_mean=True)
    values = forecast.expectation(for_spread=for_spread).by_rows(with_mean)
    for test, fault in FAULTS_OF_A_MEAN:
        if count := int(test(values[~inestimable, -1]).sum()):
            forecast.cautions.append(
                f"At some draws the expected value of {forecast.name} {fault}, in "
                f"{counted(count, 'row')}. The median of the outcome does not need it."
            )
    return np.where(inestimable[:, None], np.nan, values[:, :-1])


def bayespredict(state: State, text: str) -> Result:
    if re.search(r"[{(@]", split_qualifiers(split_using(scan.partition(text, ",")[0])[0])[0]):
        return replicates.saved(state, text)
    spellings = [*_SUMMARIES, "clevel", "hpd", "mcse", "mu"]
    names, options, prepared = _request(state, "bayespredict", text, spellings, ["chains", "batch"])
    kinds = [kind for kind in _SUMMARIES if options.flag(kind)]
    if len(kinds) != 1 or not names:
        raise BridgeError(_USAGE)
    for name, owner in (("mcse", "mean"), ("clevel", "cri"), ("hpd", "cri")):
        if name in options and kinds != [owner]:
            raise BridgeError(f"Option {name} goes with {owner}.")
    (kind,), errors, remarks = kinds, (options.text("mcse") or "").split(), []
    forecast, reporting = prepared(), parse_reporting(options)
    if isinstance(forecast, Forecast) and forecast.is_by_level and kind == "mean":
        if names[0].startswith(_RETURNED):
            errors = [_RETURNED + name for name in errors]
        names = _names_by_level(names, forecast)
        errors = _names_by_level(errors, forecast) if errors else []
        pairs = list(zip(names, forecast.levels.values(), strict=True))
        if not all(name.endswith(label) for name, label in pairs):
            meanings = listed((f"{label} in {name}" for name, label in pairs), len(pairs))
            remarks.append(f"The probabilities are of {meanings}.")
    elif len(names) != 1 + (kind == "cri") or errors[1:]:
        raise BridgeError(_USAGE)
    _refuse_names(forecast, names := [*names, *errors])
    chains = len(forecast.fit.chains.draws) if errors else None
    summary = partial(_summarise, kind=kind, reporting=reporting, chains=chains)
    if not isinstance(forecast, Forecast):
        values = forecast.by_rows(summary, with_noise=kind != "mean")
        return _added("bayespredict", state, forecast, names, values)
    is_expected = options.flag("mu") or (kind == "mean" and forecast.has_expectation)
    is_a_number = forecast.outlook.likelihood.ordered and not is_expected
    if forecast.is_by_level and kind != "mean" and not is_a_number:
        cause = "each have a probability" if is_expected else f"have no order, and so no {kind}"
        raise BridgeError(
            f"The levels of {forecast.name} {cause}. For the chance of one, give category(): "
            f"{listed(forecast.levels.values())}."
        )
    if not len(forecast.rows):
        values = np.empty((0, len(names)))
    elif is_expected:
        values = _expected(forecast, summary, for_spread=kind != "mean")
    else:
        values = forecast.simulator().by_rows(lambda block: summary(block.ysim))
        values[forecast.find_inestimable(of_mean=False)] = np.nan
        if kind == "mean":
            remarks.append("This is a mean of simulated outcomes. With expected() it has no noise.")
    return _added("bayespredict", state, forecast, names, values, remarks)


def some_replicates(forecast: Forecast | TreeForecast, count: int) -> Floats:
    """[replicate, row], from draws chosen at random."""
    size = max(forecast.whole.row_count, int(forecast.weights.sum()))
    limits.refuse_past(limits.CELLS // 10, count * size, "values to simulate")
    rng, points = stream(forecast.seed, Purpose.PREDICTION, 1), forecast.points
    chosen = rng.choice(len(points), count, replace=count > len(points))
    if not isinstance(forecast, Forecast):
        return forecast.by_rows(lambda x: x.T, with_noise=True, draws=chosen).T
    replicator = forecast.replicator()
    return replace(replicator, points=replicator.points[chosen]).by_draws(lambda block: block.ysim)


def bayesreps(state: State, text: str) -> Result:
    names, options, prepared = _request(state, "bayesreps", text, ["NREPS"], ["chains"])
    count = options.integer("nreps", 1, _MOST_REPLICATES) or len(names)
    if len(names) == 1 and names[0].endswith("*"):
        names = [f"{names[0][:-1]}{number}" for number in range(1, count + 1)]
    if not names or len(names) != count:
        raise BridgeError("Write bayesreps STUB*, nreps(#), or give a name for each replicate.")
    _refuse_names(forecast := prepared(), names)
    values = some_replicates(forecast, count).T if len(forecast.rows) else np.empty((0, count))
    if isinstance(forecast, Forecast):
        values[forecast.find_inestimable(of_mean=False)] = np.nan
    return _added("bayesreps", state, forecast, names, values)
