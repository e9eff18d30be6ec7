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
from bridge.chains.diagnostics import diagnose
from bridge.commands.comparison import comparison_result
from bridge.commands.forecast import OPTIONS, Forecast
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import Dataset
from bridge.model.levels import level_text
from bridge.post.prediction import Block
from bridge.post.selection import Quantities
from bridge.post.summary import summarise
from bridge.report.estimates import summary_table
from bridge.report.posterior import legend, titled
from bridge.report.result import Result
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


def _categories(forecast: Forecast, options: Options) -> dict[float | None, str]:
    """Unless one is chosen, each level of a categorical outcome has an equation in the table."""
    if not forecast.levels or {"category", "simulate", "expected"} & {*options}:
        return {forecast.level: ""}
    words = [re.sub(r"\W", "_", word) for word in forecast.levels.values()]
    words = words if len({*words}) == len(words) else list(map(level_text, forecast.levels))
    return {level: f"{word}:" for level, word in zip(forecast.levels, words, strict=True)}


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
    shares = np.ones(1) if at_means else forecast.weights / forecast.weights.sum()

    def average(block: Block) -> Floats:
        return block.ysim.mean(axis=1) if predicted else block.mu @ shares

    chains, columns, meanings = forecast.fit.chains, {}, dict[str, str]()
    for level, stub in _categories(forecast, options).items():
        forecast.level = level
        for number, (description, data) in enumerate(settings.items(), 1):
            is_each = predicted and not at_means
            simulator = forecast.replicator(data) if is_each else forecast.simulator(data, at_means)
            values = replace(simulator, seed=forecast.seed + number).by_draws(average)
            label = f"at{number}" if description else "margin"
            columns[stub + label] = values.reshape(chains.log_posterior.shape)
            meanings |= {label: description} if description else {}
        for number in range(2, len(settings) + 1) if options.flag("difference") else ():
            columns[f"{stub}diff{number}"] = columns[f"{stub}at{number}"] - columns[f"{stub}at1"]
            meanings[f"diff{number}"] = f"at{number} - at1"
    first, *others = list(columns.values())[: len(settings)]
    same = ["The settings do not differ in anything that this prediction depends on."]
    same *= bool(others) and all(np.array_equal(first, x) for x in others)
    own = Quantities(chains).with_columns(columns)
    table = summarise(own, diagnose(own.draws), reporting)
    count = float(forecast.weights.sum())
    kind = "values" if forecast.level is None else "shares" if predicted else "probabilities"
    title = f"{'Predicted' if predicted else 'Expected'} {kind} of {forecast.name}"
    figures = [
        ("MCMC sample size", f"{len(forecast.points):,}"),
        ("Number of obs", f"{count:,.0f}"),
    ]
    shown = summary_table(table, own.layout, {}, reporting.level, reporting.hpd)
    how = (
        "Other variables are at their means."
        if at_means
        else "Each draw is averaged over the rows."
    )
    return comparison_result(
        "bayesmargins",
        {"active": forecast.fit},
        "\n\n".join(filter(None, [titled(title, figures), legend(meanings), shown])),
        [how, *same, *forecast.remarks, *forecast.other_rows],
        {"summary": table},
        {"N": count, "clevel": reporting.level},
        {"names": " ".join(columns), **meanings},
    )
