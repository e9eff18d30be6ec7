"""Statistics of replicated data: saved by bayespredict, and tested by bayesstats ppvalues."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.commands import bayesmh
from bridge.commands.comparison import comparison_result
from bridge.commands.forecast import OPTIONS, Forecast
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats.draws.registry import read_chains
from bridge.post.prediction import STATISTICS, Block, Statistic
from bridge.report.posterior import Shown, grid, legend, titled
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.bayesmh import parse_saving
from bridge.syntax.model import Qualifiers, split_qualifiers
from bridge.syntax.options import Options, number_list
from bridge.syntax.specs import items_of, labelled, refuse_repeats, split_using

_SERIES = r"\{ ?_(ysim|mu|resid)1?(?:\[([^\]]*)\])? ?\}"
_USUAL = "@mean @variance @min @max"
_SHOWN = {
    **{"mean": Shown("Mean"), "sd": Shown("Std. dev.", 12)},
    **{"observed": Shown("E(T_obs)", 12), "p": Shown("P(T>=T_obs)", 13, 4)},
}


class _Test(NamedTuple):
    name: str
    series: str
    statistic: Statistic

    def __str__(self) -> str:
        return f"@{self.name}({{_{self.series}}})"


def _tests(state: State, items: list[str]) -> dict[str, _Test]:
    known, found = STATISTICS | state.statistics, []
    for item in items:
        label, text = labelled(item[1:-1] if scan.is_parenthesised(item) else item)
        match = re.fullmatch(rf"@(\w+) ?(?:\( ?{_SERIES} ?\))?", text)
        if match is None or match[3]:
            raise BridgeError(f"{item} is not a statistic, such as (top: @max({{_ysim}})).")
        if match[1] not in known:
            names = listed((f"@{name}" for name in known), len(known))
            raise BridgeError(f"@{match[1]} is not supported. There are {names}.")
        series = match[2] or "ysim"
        usual = match[1] + f"_{series}" * (series != "ysim")
        found.append((label or usual, _Test(match[1], series, known[match[1]])))
    refuse_repeats([label for label, _ in found])
    return dict(found)


def _refuse_weights(forecast: Forecast) -> None:
    if forecast.is_weighted:
        raise BridgeError(
            "Test statistics are not supported with frequency weights. Expand the data first."
        )


def saved(state: State, text: str) -> Result:
    """bayespredict with {_ysim} or statistics of it."""
    main, rest = scan.partition(text, ",")
    options = Options(rest, "bayespredict", ["SAVing", *OPTIONS], ["chains", "dots"])
    words, qualifiers = split_qualifiers(main)
    if (target := options.text("saving")) is None:
        raise BridgeError("bayespredict needs saving(FILE) for simulated outcomes.")
    bayesmh.check_saving(saving := parse_saving(target), state.data_file)
    series = [match for item in items_of(words) if (match := re.fullmatch(_SERIES, item))]
    tests = _tests(state, [item for item in items_of(words) if not re.fullmatch(_SERIES, item)])
    forecast = Forecast(state, qualifiers, options, as_fitted=bool(tests))
    names, picks = [], []
    for match in series:
        rows = np.array(number_list(match[2])) - 1 if match[2] else forecast.rows
        if not np.isin(rows, forecast.rows).all():
            raise BridgeError(f"{match[0]} names an observation that has no prediction.")
        picks.append((match[1], np.searchsorted(forecast.rows, rows)))
        names += [f"_{match[1]}1_{row + 1}" for row in rows.tolist()]
    refuse_repeats(names := [*names, *tests])
    remedy = " Choose rows, as in {_ysim[1/100]}, or save statistics such as (@mean({_ysim}))."
    limits.refuse_past(limits.PARAMETERS, len(names), "variables to save", remedy)
    limits.refuse_past(limits.CELLS // 10, len(names) * len(forecast.points), "values", remedy)
    if tests:
        _refuse_weights(forecast)

    def columns(block: Block) -> Floats:
        chosen = [getattr(block, kind)[:, places] for kind, places in picks]
        own = [test.statistic(getattr(block, test.series)) for test in tests.values()]
        return np.column_stack([*chosen, *own])

    chains = forecast.fit.chains
    values = forecast.simulator().by_draws(columns, not state.statistics)
    about = {"fit": chains.fingerprint, "seed": forecast.seed, "rows": main[len(words) :]}
    about["data"] = forecast.fingerprint
    about["own"] = " ".join(
        f"{x}({options.text(x)})" for x in ("simulate", "expected") if x in options
    )
    about["tests"] = {label: str(test) for label, test in tests.items()}
    draws = values.reshape(*chains.log_posterior.shape, -1)
    metadata = {"problems": forecast.fit.problems, "replicates": about}
    saved = bayesmh.save(
        replace(chains, names=names, layout=names, draws=draws, metadata=metadata), saving
    )
    return Result("bayespredict", notes=[*forecast.fit.verdict, *saved.notes])


def _as_saved(state: State, text: str) -> tuple[list[str], Qualifiers, Options, str | None]:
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
        return items_of(words or _USUAL), qualifiers, options, None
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
    items, qualifiers, options, fingerprint = _as_saved(state, text)
    tests, forecast = _tests(state, items), Forecast(state, qualifiers, options, as_fitted=True)
    if fingerprint not in (None, forecast.fingerprint):
        raise BridgeError(
            "The data in memory are not those that bayespredict had. Leave out using."
        )
    outcome = forecast.observed[None]
    _refuse_weights(forecast)

    def pairs(block: Block) -> Floats:
        found = []
        for test in tests.values():
            seen = outcome if test.series == "ysim" else block.mu
            seen = outcome - seen if test.series == "resid" else seen
            both = map(test.statistic, (getattr(block, test.series), seen))
            found.append(np.broadcast_arrays(*both))
        return np.array(found).transpose(2, 1, 0)

    replicated, observed = forecast.simulator().by_draws(pairs, not state.statistics).swapaxes(0, 1)
    # Of counts, the same statistic may be summed in another order.
    at_least = (replicated >= observed) | np.isclose(replicated, observed, 1e-12, 0)
    share = np.where(np.isnan(replicated + observed).any(axis=0), np.nan, at_least.mean(axis=0))
    spread = replicated.std(axis=0, ddof=1) if len(replicated) > 1 else share * np.nan
    values = np.column_stack([replicated.mean(axis=0), spread, observed.mean(axis=0), share])
    table = Table(list(tests), list(_SHOWN), values)
    scalars = {"N": len(forecast.rows), "mcmcsize": len(forecast.points), "seed": forecast.seed}
    figures = [
        ("MCMC sample size", f"{scalars['mcmcsize']:,}"),
        ("Number of obs", f"{scalars['N']:,}"),
    ]
    meanings = {} if options.flag("nolegend") else {k: str(test) for k, test in tests.items()}
    parts = [titled("Posterior predictive summary", figures, 62), legend(meanings)]
    return comparison_result(
        "bayesstats ppvalues",
        {"active": forecast.fit},
        "\n\n".join(filter(None, [*parts, grid(table, _SHOWN, {})])),
        [*forecast.other_rows, "P(T>=T_obs) close to 0 or 1 shows a lack of fit."],
        {"summary": table},
        dict(scalars),
        {"names": " ".join(tests)},
    )
