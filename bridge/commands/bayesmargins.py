"""bayesmargins: expected values, predicted values and first differences, draw by draw.

King, Tomz and Wittenberg (2000), "Making the most of statistical analyses", AJPS 44, 347-361.
"""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.chains.diagnostics import diagnose
from bridge.commands.comparison import comparison_result
from bridge.commands.estimates import Estimates
from bridge.commands.forecast import FAULTS_OF_A_MEAN, OPTIONS, Forecast
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import Dataset
from bridge.model.estimability import Departure, explain
from bridge.model.levels import level_names
from bridge.post.prediction import Block
from bridge.post.selection import Quantities
from bridge.post.summary import summarise
from bridge.report.estimates import summary_table
from bridge.report.posterior import legend, titled
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.model import split_qualifiers
from bridge.syntax.options import Options, decimal_list
from bridge.syntax.reporting import parse_reporting

_OPTIONS = ["at", "ATMEANS", "PREDicted", "DIFFerence", "clevel", "hpd", *OPTIONS]
_MOST_SETTINGS = 500
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"


def _values(forecast: Forecast, name: str, text: str) -> list[tuple[str, float]]:
    """Each as it is shown, and as a number. A level may be given by its label."""
    column, found = forecast.data.columns[name], []
    codes = {word: code for code, word in column.labels.items()}
    for item in re.findall(
        r'"[^"]*"|[^\s,]+', re.sub(r" ?(\([\d.-]+\)|/) ?(?=[\d.-])", r"\1", text)
    ):
        run = re.fullmatch(rf"({_NUMBER})(?:/|\(({_NUMBER})\))({_NUMBER})", item)
        if (word := scan.unquote(item)) in codes and (column.is_text or word != item):
            found.append((word, float(codes[word])))
        elif column.is_text or word != item:
            raise BridgeError(f"{name} has no level {item}. There are {listed(codes)}.")
        elif run:
            first, step, last = float(run[1]), float(run[2] or 1), float(run[3])
            count = int((last - first) / step + 1 + 1e-9) if step else 0
            limits.refuse_past(_MOST_SETTINGS, count, "values in at()")
            found += [(f"{first + k * step:.10g}", first + k * step) for k in range(count)]
        else:
            found.append((item, decimal_list(item, f"at({name}=)", -1e300, 1e300)[0]))
    if not found:
        raise BridgeError(f"at({name}=({text})) has no values.")
    return found


def _settings(forecast: Forecast, texts: list[str]) -> dict[str, Dataset]:
    """The data as each combination of values would have them, by its description."""
    found, data = {}, forecast.data
    for text in texts:
        pattern = rf'(\w+) ?= ?(\({scan.HIDDEN}*\)|"{scan.HIDDEN}*"|\S+) ?'
        if not re.fullmatch(rf"(?:{pattern})+", shown := scan.outline(text)):
            raise BridgeError(f"at({text}) must be as in at(age=(20 40) urban=1).")
        choices = {}
        for match in re.finditer(pattern, shown):
            name, given = forecast.outlook.variables.resolve(match[1]), text[slice(*match.span(2))]
            if name in choices or name not in {atom.name for atom in forecast.outlook.needed}:
                raise BridgeError(f"In at(), {name} is repeated, or is not a regressor.")
            choices[name] = _values(forecast, name, given[1:-1] if given[0] == "(" else given)
        for values in itertools.product(*choices.values()):
            pairs = dict(zip(choices, values, strict=True))
            new = {
                name: replace(data.columns[name], values=np.broadcast_to(number, data.row_count))
                for name, (_, number) in pairs.items()
            }
            description = ", ".join(f"{name} = {word}" for name, (word, _) in pairs.items())
            if description in found:
                raise BridgeError(f"at() gives the setting {description} twice.")
            found[description] = replace(data, columns=data.columns | new)
            limits.refuse_past(_MOST_SETTINGS, len(found), "settings in at()")
    return found


def _stubs(forecast: Forecast) -> dict[str, str]:
    """Unless one is chosen, each level has an equation in the table. Return it with its label."""
    if not forecast.is_by_level:
        return {"": ""}
    pairs = zip(level_names(forecast.levels), forecast.levels.values(), strict=True)
    return {f"{word}:": label for word, label in pairs}


def _margin(
    forecast: Forecast, data: Dataset, number: int, options: Options, for_spread: bool
) -> Floats:
    """Return the draws of one setting's margin, as [level, draw]."""
    at_means = options.flag("atmeans")
    if not options.flag("predicted"):
        shares = np.ones(1) if at_means else forecast.weights / forecast.weights.sum()
        return np.atleast_2d(forecast.expectation(data, at_means, for_spread).average(shares))
    simulator = forecast.simulator(data, at_means) if at_means else forecast.replicator(data)
    levels = list(forecast.levels) if forecast.is_by_level else []

    def average(block: Block) -> Floats:
        outcomes = [block.ysim == level for level in levels] or [block.ysim]
        return np.column_stack([values.mean(axis=1) for values in outcomes])

    return replace(simulator, seed=forecast.seed + number).by_draws(average).T


def _margins(
    forecast: Forecast, settings: Mapping[str, Dataset], options: Options, for_spread: bool
) -> dict[str, Floats]:
    """Return the draws of each margin and difference."""
    margins = {
        f"at{number}" if description else "margin": _margin(
            forecast, data, number, options, for_spread
        )
        for number, (description, data) in enumerate(settings.items(), 1)
    }
    first, *others = margins.values()
    if options.flag("difference"):
        margins |= {f"diff{number}": margin - first for number, margin in enumerate(others, 2)}
    return margins


def _inestimable(
    forecast: Forecast, settings: Mapping[str, Dataset], options: Options
) -> dict[str, list[Departure]]:
    """Return the aliases that each margin or difference violates, for those that violate any.

    Where the mean is linear in the coefficients, a margin is a linear function of them, and may be
    estimable though its rows are not. So may a difference of margins that are not.
    """
    of_mean, at_means = not options.flag("predicted"), options.flag("atmeans")
    is_linear = of_mean and forecast.outlook.linear_form is not None
    shares, tests = forecast.weights / forecast.weights.sum(), dict[str, list[Departure]]()
    for number, (description, data) in enumerate(settings.items(), 1):
        departures = forecast.departures(of_mean, data, at_means)
        departures = [x.averaged(shares) for x in departures] if is_linear else departures
        tests[f"at{number}" if description else "margin"] = departures
        if number > 1 and options.flag("difference"):
            first = tests["at1"]
            changes = map(Departure.minus, departures, first)
            tests[f"diff{number}"] = list(changes) if is_linear else [*departures, *first]
    violated = {label: [x for x in each if x.is_violated.any()] for label, each in tests.items()}
    return {label: departures for label, departures in violated.items() if departures}


def _cautions(
    forecast: Forecast, margins: Mapping[str, Floats], inestimable: Mapping[str, list[Departure]]
) -> list[str]:
    cautions = []
    if inestimable:
        cause = explain(
            [x for each in inestimable.values() for x in each], forecast.fit.level_labels
        )
        cautions.append(f"Not estimable, and so missing: {listed(inestimable)}, because {cause}.")
    for test, fault in FAULTS_OF_A_MEAN:
        labels = [k for k, x in margins.items() if k not in inestimable and test(x.sum())]
        if labels:
            cautions.append(f"At some draws the expected value {fault}, in {listed(labels)}.")
    return [*cautions, *forecast.cautions]


def with_level_labels(result: Result, fit: Estimates) -> Result:
    """Name the rows of margins by the levels' own labels, for hosts that allow any text."""
    table = result.raw_tables["summary"]
    rows = [row.rpartition(":") for row in table.rows]
    stubs = list(dict.fromkeys(stub for stub, *_ in rows))
    for labels in (fit.chains.metadata.get("recipe") or {}).get("labels", {}).values():
        levels = {float(code): label or code for code, label in labels.items()}
        if level_names(levels) == stubs and len({*levels.values()}) == len(stubs):
            label_of = dict(zip(stubs, levels.values(), strict=True))
            table = replace(table, rows=[f"{label_of[stub]}:{name}" for stub, _, name in rows])
    return replace(result, raw_tables={"summary": table})


def run(state: State, text: str, laid_out: Mapping[str, Dataset] | None = None) -> Result:
    """R lays out its own settings, since only it knows what its formulas mean."""
    main, rest = scan.partition(text, ",")
    options = Options(rest, "bayesmargins", _OPTIONS, ["dydx", "over", "predict", "expression"])
    words, qualifiers = split_qualifiers(main)
    if words:
        raise BridgeError(f"Give the values of {words} in at(), such as at({words}=(0 1)).")
    forecast, reporting = Forecast(state, qualifiers, options, True), parse_reporting(options)
    settings = {k: forecast.coded(data) for k, data in (laid_out or {}).items()}
    settings = settings or _settings(forecast, options.texts("at")) or {"": forecast.data}
    if options.flag("difference") and len(settings) < 2:
        raise BridgeError("Option difference needs two settings or more, as in at(x=(0 1)).")
    at_means, predicted = options.flag("atmeans"), options.flag("predicted")
    margins = _margins(forecast, settings, options, for_spread=True)
    meanings = {f"at{number}": text for number, text in enumerate(settings, 1) if text}
    if options.flag("difference"):
        meanings |= {f"diff{n}": f"at{n} - at1" for n in range(2, len(settings) + 1)}
    first, *others = (margins[label] for label in list(margins)[: len(settings)])
    inestimable, stubs = _inestimable(forecast, settings, options), _stubs(forecast)

    def summarised(margins: dict[str, Floats]) -> tuple[Chains, Table]:
        chains = forecast.fit.chains
        margins = margins | dict.fromkeys(inestimable, np.full(first.shape, np.nan))
        columns = {
            stub + label: draws[place].reshape(chains.log_posterior.shape)
            for place, stub in enumerate(stubs)
            for label, draws in margins.items()
        }
        quantities = Quantities(chains).with_columns(columns)
        return quantities, summarise(quantities, diagnose(quantities.draws), reporting)

    quantities, table = summarised(margins)
    if forecast.has_drawn_groups and not predicted:
        margins = _margins(forecast, settings, options, for_spread=False)
        of_mean = [table.columns.index(name) for name in ("mean", "mcse")]
        table.values[:, of_mean] = summarised(margins)[1].values[:, of_mean]
    cautions = _cautions(forecast, margins, inestimable)
    if others and not inestimable and all(np.array_equal(first, x) for x in others):
        cautions.append("The settings do not differ in anything that this prediction depends on.")
    spelt = {stub[:-1]: label for stub, label in stubs.items() if stub[:-1] != label}
    count = float(forecast.weights.sum())
    is_level = forecast.is_by_level or forecast.level is not None
    kind = ("shares" if predicted else "probabilities") if is_level else "values"
    title = f"{'Predicted' if predicted else 'Expected'} {kind} of {forecast.name}"
    figures = [
        ("MCMC sample size", f"{len(forecast.points):,}"),
        ("Number of obs", f"{count:,.0f}"),
    ]
    shown = summary_table(
        table,
        quantities.layout,
        {k: x for k, x in stubs.items() if k},
        reporting.level,
        reporting.hpd,
    )
    how = (
        "Other variables are at their means."
        if at_means
        else "Each draw is averaged over the rows."
    )
    return comparison_result(
        "bayesmargins",
        {"active": forecast.fit},
        "\n\n".join(filter(None, [titled(title, figures), legend(meanings | spelt), shown])),
        [how, *cautions, *forecast.remarks, *forecast.other_rows],
        {"summary": table},
        {"N": count, "clevel": reporting.level},
        {"names": " ".join(table.rows), **meanings},
    )
