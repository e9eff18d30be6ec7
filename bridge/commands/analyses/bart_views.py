"""Variable inclusion and partial dependence after bayesbart, as tables and as graphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bridge import limits
from bridge.analyses.bart.study import Variable
from bridge.analyses.bart.usage import grid_of, partial_dependence
from bridge.arrays import Floats, Ints
from bridge.commands.analyses.bart_fit import BartFit
from bridge.commands.analyses.bart_forecast import rows_for
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import Column, Dataset
from bridge.model.variables import Variables, label_of
from bridge.post import graphs
from bridge.post.summary import credible_interval
from bridge.report.estimates import paragraphs
from bridge.report.graph import COLOURS, Layer, Page, Panel
from bridge.report.posterior import Shown, grid
from bridge.report.result import Result, Table
from bridge.sampling.streams import Purpose, stream
from bridge.syntax import scan
from bridge.syntax.model import Qualifiers, split_qualifiers
from bridge.syntax.options import Options
from bridge.syntax.reporting import parse_reporting
from bridge.syntax.specs import split_using
from bridge.syntax.varlist import parse_varlist

_OPTIONS = {"inclusion": [], "dependence": ["EFFect", "NPoints", "NRows", "CLEVel", "hpd"]}
_POINTS = {"bayesbart": 10, "bayesgraph": 20}
_ROWS, _USUAL_VARIABLES, _MOST_SETTINGS, _MOST_BARS = 1000, 12, 2000, 15
_INCLUSION = {
    "importance": Shown("Importance", 12),
    "splits": Shown("Splits", 8, 1),
    "share": Shown("Share", 7, 3),
    "effect_splits": Shown("Eff. splits", 13, 1),
    "effect_share": Shown("Eff. share", 12, 3),
    "propensity_sd": Shown("Propensity", 12, 3),
}
_FIGURES = {"mean": "Mean", "sd": "Std. dev.", "lower": "Lower", "upper": "Upper"}


class _Curves(NamedTuple):
    variable: Variable
    values: Floats
    figures: Floats
    """[curve, value, each of _FIGURES]."""

    @property
    def labels(self) -> list[str]:
        levels = self.variable.levels
        return [levels[int(x)] if levels else f"{x:.6g}" for x in self.values]


class View:
    def __init__(
        self, state: State, command: str, kind: str, text: str, more: Sequence[str] = ()
    ) -> None:
        main, rest = scan.partition(text, ",")
        self._state, self._kind, self._command = state, kind, f"{command} {kind}"
        self.options = Options(rest, self._command, [*_OPTIONS[kind], *more])
        self._main, path = split_using(main)
        if self._main and kind == "inclusion":
            raise BridgeError(f"{self._command} is of the whole fit, and takes no {self._main}.")
        self._fit, self._reporting = BartFit.of(state, path), parse_reporting(self.options)
        self._points = self.options.integer("npoints", 2, 200) or _POINTS[command]
        self._is_effect, self._remarks = self.options.flag("effect"), list[str]()
        self._arms = list(self._fit.study.treatment.levels.items())[self._is_effect :]

    def table(self) -> Result:
        if self._kind == "inclusion":
            self._remarks.append(
                "Importance is the sd of a covariate's part in the predictions, by any route. "
                "Splits are those of a draw, in the trees for the outcome's level and (Eff.) in "
                "those for the effect; the prior splits even on noise. A confounder may have few, "
                "and act through _propensity: the last column is the sd of its part in the log "
                "odds of treatment."
            )
            table, texts = self._fit.inclusion, ["Variable inclusion"]
            texts.append(grid(table, _INCLUSION))
        else:
            curves = self._curves()
            table, texts = self._dependence_table(curves), [self._title, *map(self._text, curves)]
        texts[-1] += "\n" + paragraphs("Note", self._remarks)
        text = "\n\n".join(filter(None, [paragraphs("Warning", self._fit.verdict), *texts]))
        return self._result(table, text)

    def graph(self) -> Result:
        if self._kind == "inclusion":
            pages = [self._inclusion_page()]
            return replace(self._result(self._fit.inclusion, ""), pages=pages)
        curves = self._curves()
        pages = graphs.paged(self._title, list(map(self._panel, curves)))
        return replace(self._result(self._dependence_table(curves), ""), pages=pages)

    def _result(self, table: Table, text: str) -> Result:
        notes = [*self._fit.verdict, *self._remarks]
        return Result(self._command, text, notes, {"N": self._fit.size}, {}, {self._kind: table})

    def _by_use(self) -> Ints:
        """The covariates, the most important first."""
        used = self._fit.inclusion.column("effect_share" if self._is_effect else "importance")
        return np.argsort(-used[:-1], kind="stable")

    def _inclusion_page(self) -> Page:
        table, order = self._fit.inclusion, self._by_use()
        if len(order) > _MOST_BARS:
            self._remarks.append(f"These are the {_MOST_BARS} most important covariates.")
        rows = [*order[:_MOST_BARS], -1]
        places = np.arange(len(rows), 0.0, -1)
        ticks = {int(place): table.rows[row] for place, row in zip(places, rows, strict=True)}
        panels = []
        for column, title, across in (
            ("importance", "Importance", "Sd of its part in the predictions"),
            ("share", "Level of the outcome", "Share of splits"),
            ("effect_share", "Effect", "Share of splits"),
            ("propensity_sd", "Propensity", "Sd of its log odds"),
        ):
            sizes = np.nan_to_num(table.column(column)[rows])
            bars = graphs.strokes(0 * sizes, sizes), graphs.strokes(places, places)
            panels.append(Panel([Layer("line", *bars, size=5)], title, across, ticks=ticks))
        return Page("Variable inclusion", panels, 2)

    def _chosen(self, varlist: str) -> list[int]:
        covariates = self._fit.study.covariates
        if not varlist:
            if len(covariates) > _USUAL_VARIABLES:
                self._remarks.append(f"These are the {_USUAL_VARIABLES} most important covariates.")
            return sorted(self._by_use()[:_USUAL_VARIABLES].tolist())
        known = Dataset(dict.fromkeys(self._fit.study.names, Column(np.empty(0))), 0)
        terms, names = Variables(known).expand(parse_varlist(varlist)), [x.name for x in covariates]
        wanted = dict.fromkeys("#".join(map(label_of, term)) for term in terms)
        if others := [name for name in wanted if name not in names]:
            raise BridgeError(f"{others[0]} is not among the covariates: {listed(names, 12)}.")
        return list(map(names.index, wanted))

    def _curves(self) -> list[_Curves]:
        varlist, qualifiers = split_qualifiers(self._main)
        fit, chosen = self._fit, self._chosen(varlist)
        qualifiers = fit.qualifiers if qualifiers == Qualifiers() else qualifiers
        x = fit.study.x(rows_for(self._state, fit, qualifiers, [])[1])
        count, most = x.shape[1], self.options.integer("nrows", 1) or _ROWS
        rows = np.sort(stream(0, Purpose.PREDICTION).permutation(count)[:most])
        self._remarks.append(f"Each draw is averaged over {count:,} rows.")
        if count > most:
            self._remarks[-1] += f" A curve's shape is from {most:,} of them; see nrows()."
        grids = {place: self._grid(place, x) for place in chosen}
        total = sum(len(values) for values, _ in grids.values())
        limits.refuse_past(_MOST_SETTINGS, total, "values of covariates", " Name fewer.")
        found = []
        for place, (values, settings) in grids.items():
            columns = np.flatnonzero(fit.study.owners == place)
            means = partial_dependence(fit.forest, x, columns, settings, rows)
            figures = np.stack([self._figures(own) for own in means], axis=1)
            found.append(_Curves(fit.study.covariates[place], values, figures))
        return found

    def _grid(self, place: int, x: Floats) -> tuple[Floats, Floats]:
        """A covariate's values, and its [value, column] at each."""
        variable = (study := self._fit.study).covariates[place]
        if variable.levels:
            levels = np.array(list(variable.levels), float)
            return np.sort(levels), variable.indicators(np.argsort(levels)).T
        values = grid_of(x[study.owners == place][0], self._points)
        return values, values[:, None]

    def _figures(self, means: Floats) -> Floats:
        mass, hpd = self._reporting.level / 100, self._reporting.hpd
        curves = np.sort(means[1:] - means[0] if self._is_effect else means, axis=1)
        return np.array([[x.mean(), x.std(), *credible_interval(x, mass, hpd)] for x in curves])

    @property
    def _title(self) -> str:
        what = "the effect on " * self._is_effect + self._fit.study.outcome.name
        kind = " HPD" * self._reporting.hpd
        return f"Partial dependence of {what}, with {self._reporting.level:g}%{kind} intervals"

    def _arm_label(self, label: str) -> str:
        return f"{self._fit.study.treatment.name} = {label}"

    def _dependence_table(self, curves: list[_Curves]) -> Table:
        rows, values = [], []
        for variable, grid_values, figures in curves:
            pairs = [(x, level) for level, _ in self._arms for x in grid_values]
            rows += [f"{variable.name}:p{number}" for number in range(1, len(pairs) + 1)]
            values.append(np.hstack([pairs, figures.reshape(len(pairs), -1)]))
        return Table(rows, ["value", "treatment", *_FIGURES], np.vstack(values))

    def _text(self, curves: _Curves) -> str:
        rows = [
            f"{self._arm_label(arm)}, {curves.variable.name} = {value}"
            for _, arm in self._arms
            for value in curves.labels
        ]
        table = Table(rows, list(_FIGURES), curves.figures.reshape(len(rows), -1))
        return grid(table, {name: Shown(heading) for name, heading in _FIGURES.items()})

    def _panel(self, curves: _Curves) -> Panel:
        """A factor's levels go up the side, where they have room for their labels."""
        variable, layers = curves.variable, []
        places = np.arange(len(curves.values), 0.0, -1)
        for number, ((_, arm), figures) in enumerate(zip(self._arms, curves.figures, strict=True)):
            colour, label = COLOURS[number + self._is_effect], self._arm_label(arm)
            mean, _, lower, upper = figures.T
            if variable.levels:
                own = places + 0.5 * (0.5 - (number + 0.5) / len(self._arms))
                ends = graphs.strokes(lower, upper), graphs.strokes(own, own)
                layers += [Layer("line", *ends, colour, label), Layer("points", mean, own, colour)]
            else:
                layers.append(Layer("line", curves.values, mean, colour, label, 1.3))
                layers += [
                    Layer("line", curves.values, x, colour, "", 0.6, True) for x in (lower, upper)
                ]
        what = "Effect" if self._is_effect else self._fit.study.outcome.name
        if variable.levels:
            ticks = dict(zip(map(int, places), curves.labels, strict=True))
            return Panel(layers, variable.name, what, ticks=ticks)
        return Panel(layers, variable.name, up=what)
