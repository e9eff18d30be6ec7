"""bayespredict and bayesreps: simulated outcomes, as new variables."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.chains.diagnostics import effective_size, sorted_quantiles
from bridge.commands import replicates
from bridge.commands.forecast import OPTIONS, Forecast
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import Column
from bridge.post.summary import credible_interval
from bridge.report.result import Result, Table
from bridge.sampling.streams import Purpose, stream
from bridge.syntax import scan
from bridge.syntax.model import Qualifiers, split_qualifiers
from bridge.syntax.options import Options
from bridge.syntax.reporting import parse_reporting
from bridge.syntax.specs import split_using

if TYPE_CHECKING:
    from bridge.commands.analyses.bart_forecast import TreeForecast

_SUMMARIES = ["mean", "median", "std", "cri"]
_MOST_REPLICATES = 5000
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
    options = Options(rest, command, [*own, *(TREE_OPTIONS if has_trees else OPTIONS)], unsupported)
    words, qualifiers = split_qualifiers(main)
    names = re.sub(r"^(double|float) ", "", words).split()
    if has_trees:
        return names, options, partial(forecast_of_trees, state, qualifiers, options, False, path)
    return names, options, partial(Forecast, state, qualifiers, options, False)


def _refuse_names(forecast: Forecast | TreeForecast, names: list[str]) -> None:
    for place, name in enumerate(names):
        if not re.fullmatch(r"[^\W\d]\w{0,31}", name):
            raise BridgeError(f"{name} is not a name for a new variable.")
        if name in forecast.whole.columns or name in names[:place]:
            raise BridgeError(f"Variable {name} is already defined.")


def _added(
    command: str, state: State, forecast: Forecast | TreeForecast, names: list[str], own: Floats
) -> Result:
    count = forecast.whole.row_count
    values = np.full((count, len(names)), np.nan)
    values[forecast.rows] = own
    if state.data:
        new = {name: Column(column) for name, column in zip(names, values.T.copy(), strict=True)}
        state.data = replace(state.data, columns=state.data.columns | new)
    lacking = f", with {count - len(own):,} missing values each" * (count > len(own))
    notes = [*forecast.fit.verdict, *forecast.remarks]
    if not names[0].startswith("_new_"):  # R and Python return these, under other names.
        notes.append(f"Generated {listed(names)}{lacking}.")
    table = Table([str(row) for row in range(1, count + 1)], names, values)
    scalars: dict[str, float] = {"N": len(own), "seed": forecast.seed}
    return Result(command, "", notes, scalars, {}, {"variables": table})


def bayespredict(state: State, text: str) -> Result:
    if re.search(r"[{(@]", split_qualifiers(split_using(scan.partition(text, ",")[0])[0])[0]):
        return replicates.saved(state, text)
    spellings = [*_SUMMARIES, "clevel", "hpd", "mcse"]
    names, options, prepared = _request(state, "bayespredict", text, spellings, ["chains", "batch"])
    kinds = [kind for kind in _SUMMARIES if options.flag(kind)]
    if len(kinds) != 1 or len(names) != 1 + (kinds == ["cri"]):
        raise BridgeError(
            "Write bayespredict NEW, with one of mean, median and std; or bayespredict LO HI, cri."
        )
    for name, owner in (("mcse", "mean"), ("clevel", "cri"), ("hpd", "cri")):
        if name in options and kinds != [owner]:
            raise BridgeError(f"Option {name} goes with {owner}.")
    names += filter(None, [options.text("mcse")])
    forecast, reporting = prepared(), parse_reporting(options)
    _refuse_names(forecast, names)
    if (
        isinstance(forecast, Forecast)
        and forecast.levels
        and forecast.level is None
        and not forecast.outlook.likelihood.ordered
    ):
        raise BridgeError(
            f"The levels of {forecast.name} have no order, and so no {kinds[0]}. For the chance of "
            f"one, give category(): {listed(forecast.levels.values())}."
        )
    mass, shape = reporting.level / 100, forecast.fit.chains.draws.shape[:2]

    def summary(x: Floats) -> Floats:
        if "mcse" in options:
            sizes = [effective_size(own.reshape(shape)) for own in x.T]
            return np.column_stack([x.mean(axis=0), x.std(axis=0, ddof=1) / np.sqrt(sizes)])
        if kinds[0] in ("mean", "std"):
            return np.asarray((x.mean(axis=0) if kinds == ["mean"] else x.std(0, ddof=1))[:, None])
        rows = np.sort(x.T, axis=1)
        if kinds == ["median"]:
            return np.array([sorted_quantiles(own, [0.5]) for own in rows])
        return np.array([credible_interval(own, mass, reporting.hpd) for own in rows])

    if isinstance(forecast, Forecast):
        values = forecast.simulator().by_rows(lambda block: summary(block.ysim))
    else:
        values = forecast.by_rows(summary, with_noise=kinds != ["mean"])
    return _added("bayespredict", state, forecast, names, values)


def some_replicates(forecast: Forecast | TreeForecast, count: int) -> Floats:
    """[replicate, row], from draws chosen at random."""
    size = max(forecast.whole.row_count, int(forecast.weights.sum()))
    limits.refuse_past(limits.CELLS // 10, count * size, "values to simulate")
    rng, points = stream(forecast.seed, Purpose.PREDICTION, 1), forecast.points
    chosen = rng.choice(len(points), count, replace=count > len(points))
    if not isinstance(forecast, Forecast):
        return forecast.by_rows(lambda x: x.T, with_noise=True, draws=chosen).T
    return replace(forecast.replicator(), points=points[chosen]).by_draws(lambda block: block.ysim)


def bayesreps(state: State, text: str) -> Result:
    names, options, prepared = _request(state, "bayesreps", text, ["NREPS"], ["chains"])
    count = options.integer("nreps", 1, _MOST_REPLICATES) or len(names)
    if len(names) == 1 and names[0].endswith("*"):
        names = [f"{names[0][:-1]}{number}" for number in range(1, count + 1)]
    if not names or len(names) != count:
        raise BridgeError("Write bayesreps STUB*, nreps(#), or give a name for each replicate.")
    _refuse_names(forecast := prepared(), names)
    return _added("bayesreps", state, forecast, names, some_replicates(forecast, count).T)
