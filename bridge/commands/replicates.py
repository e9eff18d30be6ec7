"""Statistics of replicated data: saved by bayespredict, and tested by bayesstats ppvalues."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.commands.comparison import comparison_result
from bridge.commands.forecast import OPTIONS, Forecast
from bridge.commands.saving import destination_of, protect_active_file, save_chains
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats.draws.registry import read_chains
from bridge.post.prediction import STATISTICS, Block, Statistic
from bridge.report.posterior import Shown, grid, legend, titled
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.model import Qualifiers, split_qualifiers
from bridge.syntax.options import Options, number_list
from bridge.syntax.reporting import parse_saving
from bridge.syntax.specs import items_of, labelled, refuse_repeats, split_using

_SERIES = r"\{ ?_(?P<series>ysim|mu|resid)(?P<number>\d{0,3})(?:\[(?P<rows>[^\]]*)\])? ?\}"
_USUAL = "@mean @variance @min @max"
_REMEDY = " Choose rows, as in {_ysim[1/100]}, or statistics such as (@mean({_ysim}))."
_SHOWN = {
    **{"mean": Shown("Mean"), "sd": Shown("Std. dev.", 12)},
    **{"observed": Shown("E(T_obs)", 12), "p": Shown("P(T>=T_obs)", 13, 4)},
}


def _number(forecast: Forecast) -> int:
    return list(forecast.recipe["outcomes"]).index(forecast.equation) + 1


def _observations(forecast: Forecast) -> int:
    """How many a statistic of a whole series is of. A file holds one column for each row."""
    fit = forecast.fit
    return int(fit.scalars["N"] if "wtype" in fit.macros else forecast.weights.sum())


class _Item(NamedTuple):
    """A statistic of a series, or with none some of its rows."""

    label: str
    text: str
    series: str
    number: int | None
    """Of the outcome."""
    rows: str | None
    statistic: Statistic | None

    def names(self, forecast: Forecast) -> list[str]:
        number = _number(forecast)
        rows = [] if self.statistic else self._rows(forecast)
        return [f"_{self.series}{number}_{row + 1}" for row in rows] or [self.label]

    def _rows(self, forecast: Forecast) -> list[int]:
        rows = np.array(number_list(self.rows)) - 1 if self.rows else forecast.rows
        if not np.isin(rows, forecast.rows).all():
            raise BridgeError(f"{self.text} names an observation that has no prediction.")
        return list(rows.tolist())

    def columns(self, forecast: Forecast) -> Statistic:
        """From a series as [draw, observation] to [draw, name]."""
        places: slice | Ints = slice(None)
        if self.rows or not self.statistic:
            firsts = (np.cumsum(forecast.weights) - forecast.weights).astype(int)
            places = firsts[np.searchsorted(forecast.rows, self._rows(forecast))]

        def found(x: Floats) -> Floats:
            if self.statistic is None:
                return x[:, places]
            values = np.asarray(self.statistic(x[:, places]))
            if values.size != len(x) or values.dtype.kind not in "biuf":
                raise BridgeError(f"The statistic {self.label} must return one number.")
            return values.reshape(-1, 1).astype(float)

        return found


def _item(state: State, item: str) -> _Item:
    label, text = labelled(item[1:-1] if scan.is_parenthesised(item) else item)
    call = re.fullmatch(r"@(\w+) ?(?:\( ?(.*?) ?\))?", text)
    match = re.fullmatch(_SERIES, (call[2] or "{_ysim}") if call else text)
    if match is None:
        raise BridgeError(f"{item} is not a statistic, such as (top: @max({{_ysim}})).")
    series, known = match["series"], STATISTICS | state.statistics
    given = series, int(match["number"]) if match["number"] else None, match["rows"]
    if not call:
        return _Item("", text, *given, None)
    if call[1] not in known:
        names = listed((f"@{name}" for name in known), len(known))
        raise BridgeError(f"@{call[1]} is not supported. There are {names}.")
    usual = call[1] + f"_{series}" * (series != "ysim") + match["number"] * (given[1] != 1)
    return _Item(label or usual, f"@{call[1]}({match[0]})", *given, known[call[1]])


def _by_outcome(
    state: State, items: list[_Item], qualifiers: Qualifiers, options: Options, as_fitted: bool
) -> list[tuple[Forecast, list[_Item]]]:
    """All share one seed, so that outcomes which go together are drawn together."""
    found: list[tuple[Forecast, list[_Item]]] = []
    for number in dict.fromkeys(item.number for item in items):
        forecast = Forecast(state, qualifiers, options, as_fitted, number)
        forecast.drop_inestimable()
        forecast.seed = (found[0][0] if found else forecast).seed
        found.append((forecast, [item for item in items if item.number == number]))
    names = _names(found)
    limits.refuse_past(limits.PARAMETERS, len(names), "quantities to simulate", _REMEDY)
    limits.refuse_past(limits.CELLS // 10, len(names) * len(forecast.points), "values", _REMEDY)
    refuse_repeats(names)
    return found


def _names(groups: list[tuple[Forecast, list[_Item]]]) -> list[str]:
    return [name for forecast, own in groups for item in own for name in item.names(forecast)]


def _replicated(
    state: State, forecast: Forecast, items: list[_Item], with_observed: bool
) -> Floats:
    """[draw, name], or `with_observed` [draw, replicated or observed, name]."""
    columns = [item.columns(forecast) for item in items]
    outcome = forecast.observed[None] if with_observed else np.empty(0)

    def observed(block: Block, series: str) -> Floats:
        return (
            outcome if series == "ysim" else outcome - block.mu if series == "resid" else block.mu
        )

    def find(block: Block) -> Floats:
        sides: list[Callable[[Block, str], Floats]] = [getattr, *[observed] * with_observed]
        found = [
            np.broadcast_arrays(*(own(side(block, item.series)) for side in sides))
            for item, own in zip(items, columns, strict=True)
        ]
        return np.concatenate(found, axis=2).swapaxes(0, 1)

    values = forecast.replicator().by_draws(find, not state.statistics)
    return values if with_observed else values[:, 0]


def saved(state: State, text: str) -> Result:
    """bayespredict with {_ysim} or statistics of it."""
    main, rest = scan.partition(text, ",")
    options = Options(rest, "bayespredict", ["SAVing", *OPTIONS], ["chains", "dots"])
    words, qualifiers = split_qualifiers(main)
    if (target := options.text("saving")) is None:
        raise BridgeError("bayespredict needs saving(FILE) for simulated outcomes.")
    destination = destination_of(parse_saving(target))
    protect_active_file(state, destination, "the simulated outcomes")
    destination.check([], [state.data_file] if state.data_file else [])
    items = list(map(partial(_item, state), items_of(words)))
    as_fitted = any(item.statistic for item in items)
    groups = _by_outcome(state, items, qualifiers, options, as_fitted)
    first, names = groups[0][0], _names(groups)
    chains, values = first.fit.chains, np.hstack([_replicated(state, *x, False) for x in groups])
    about = {
        "fit": chains.fingerprint,
        "seed": first.seed,
        "rows": main[len(words) :],
        "data": {forecast.equation: forecast.fingerprint for forecast, _ in groups},
        "own": " ".join(options.in_full(x) for x in options if x not in ("saving", "rseed")),
        "counts": {str(_number(own)): _observations(own) for own, _ in groups},
        "tests": {item.label: item.text for item in items if item.statistic},
    }
    draws = values.reshape(*chains.log_posterior.shape, -1)
    metadata = {"problems": first.fit.problems, "replicates": about}
    simulated = replace(chains, names=names, layout=names, draws=draws, metadata=metadata)
    saved = save_chains(simulated, destination, None)
    return Result("bayespredict", notes=[*first.fit.verdict, *first.cautions, *saved.notes])


def _as_saved(state: State, text: str) -> tuple[list[str], Qualifiers, Options, dict[str, str]]:
    """With using, the replicates of that file are made again, from its seed."""
    main, rest = scan.partition(text, ",")
    main, path = split_using(main)
    words, qualifiers = split_qualifiers(main)
    options = Options(
        rest,
        "bayesstats ppvalues",
        ["NOLEGend", *OPTIONS * (path is None)],
        ["chains", "sepchains"],
    )
    if path is None:
        return items_of(words or _USUAL), qualifiers, options, {}
    about = read_chains([path]).metadata.get("replicates")
    if not about or about["fit"] != state.draws().fingerprint:
        raise BridgeError(f"{path} does not hold what bayespredict saved for the active fit.")
    if qualifiers != Qualifiers():
        raise BridgeError("With using, the rows are those that bayespredict had.")
    named = {f"{{{label}}}": f"({label}: {test})" for label, test in about["tests"].items()}
    items = [named.get(item, item) for item in items_of(words) or list(named) or _USUAL.split()]
    again = f"rseed({about['seed']}) {about['own']} {'nolegend' * options.flag('nolegend')}"
    return (
        items,
        split_qualifiers(about["rows"])[1],
        Options(again, "", [*OPTIONS, "nolegend"]),
        about["data"],
    )


def ppvalues(state: State, text: str) -> Result:
    """Gelman, Meng and Stern (1996). Ties count as at least as large."""
    texts, qualifiers, options, fingerprints = _as_saved(state, text)
    items = list(map(partial(_item, state), texts))
    groups = _by_outcome(state, items, qualifiers, options, as_fitted=True)
    if any(fingerprints.get(x.equation, x.fingerprint) != x.fingerprint for x, _ in groups):
        raise BridgeError(
            "The data in memory are not those that bayespredict had. Leave out using."
        )
    both = np.concatenate([_replicated(state, *group, True) for group in groups], axis=2)
    (replicated, observed), forecast, names = both.swapaxes(0, 1), groups[0][0], _names(groups)
    # Of counts, the same statistic may be summed in another order.
    at_least = (replicated >= observed) | np.isclose(replicated, observed, 1e-12, 0)
    share = np.where(np.isnan(replicated + observed).any(axis=0), np.nan, at_least.mean(axis=0))
    spread = replicated.std(axis=0, ddof=1) if len(replicated) > 1 else share * np.nan
    values = np.column_stack([replicated.mean(axis=0), spread, observed.mean(axis=0), share])
    table, count = Table(names, list(_SHOWN), values), int(forecast.weights.sum())
    scalars = {"N": count, "mcmcsize": len(forecast.points), "seed": forecast.seed}
    figures = [("MCMC sample size", f"{scalars['mcmcsize']:,}"), ("Number of obs", f"{count:,}")]
    meanings = {x.label: x.text for x in items if x.statistic and not options.flag("nolegend")}
    parts = [titled("Posterior predictive summary", figures, 62), legend(meanings)]
    return comparison_result(
        "bayesstats ppvalues",
        {"active": forecast.fit},
        "\n\n".join(filter(None, [*parts, grid(table, _SHOWN, {})])),
        [
            *forecast.cautions,
            *forecast.other_rows,
            "P(T>=T_obs) close to 0 or 1 shows a lack of fit.",
        ],
        {"summary": table},
        dict(scalars),
        {"names": " ".join(names)},
    )
