"""A fitted model on any data: the distribution of each row's outcome, given the parameters.

The fit's own data are not needed. Its recipe says which columns each coefficient multiplies.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, Code, listed
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node, constant, data
from bridge.model.domains import REAL
from bridge.model.estimability import Departure, column_of, departures
from bridge.model.expressions import Scope
from bridge.model.families.links import IDENTITY
from bridge.model.laws import Law
from bridge.model.levels import level_text
from bridge.model.likelihoods import Likelihood
from bridge.model.new_groups import members_in
from bridge.model.recipe import Recipe, key_of
from bridge.model.variables import ROW, Variables
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Atom


class EffectTerm(NamedTuple):
    """A term of a linear form that has random effects."""

    label: str
    places: Ints
    """Of each row's effect among the draws."""
    known: Floats
    """What multiplies that effect, which is 0 in a row that has none or is of a new group."""
    new: Floats
    """What multiplies the effect of a new group, which is 0 in the other rows."""
    loading: str | float


class _AtMeans(Scope):
    """A level of a factor stands at its share."""

    weights: Floats

    def column(self, atom: Atom) -> Node:
        mean = np.average(super().column(atom).value, weights=self.weights)
        return data(np.full(self.axis.size, mean), self.axis)


class Outlook(ABC):
    """Of the outcome of one equation. `names` are those of the draws."""

    likelihood: Likelihood
    predictor_place: int | None = None
    """Which input is a plain linear predictor of the outcome, if one is."""

    def __init__(
        self, recipe: Recipe, equation: str, names: list[str], variables: Variables
    ) -> None:
        self._recipe, self._equation, self.variables = recipe, equation, variables
        self._places = {name: place for place, name in enumerate(names)}
        self.point = nodes.point(Axis("all", len(names) + len(recipe["levels"])))
        """The draws, and then a placeholder for the effects of new groups in each linear form."""
        self.shifts: dict[Node, dict[str, Node]] = {}
        """For each placeholder among the `inputs`, the weight of each set's new effect in it."""

    @abstractmethod
    def _own_atoms(self) -> list[Atom]:
        """Those read outside the linear forms."""

    @abstractmethod
    def _inputs(self, scope: Scope) -> list[Node]: ...

    @property
    def forms(self) -> list[str]:
        """The linear forms that are read."""
        return list(self._recipe["levels"])

    @property
    def linear_form(self) -> str | None:
        """The linear form that is itself the expected outcome, if one is."""
        return None

    def departures(self, rows: Ints, of_mean: bool, means_by: Floats | None) -> list[Departure]:
        """Test whether the fit determines the rows' outcomes, or with `of_mean` their means."""
        forms = [self.linear_form] if of_mean and self.linear_form else self.forms
        return list(departures(self._recipe, forms, self.scope_on(rows, means_by)))

    def _require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.variables.data.columns:
                raise BridgeError(
                    f"The model's variable {name} is not in the data.", Code.NOT_FOUND
                )

    @property
    def needed(self) -> list[Atom]:
        """What must not be missing in a row for which there is a prediction."""
        own = [parts for form, _, parts in self._recipe["coefficients"] if form in self.forms]
        labels = [label for parts in own for label, _ in parts]
        labels += [label for form in self.forms for label in self._recipe["levels"][form]]
        for effects, (_, slopes, _) in self._uses(self.forms):
            labels += [x for x in effects["groups"] if x != ROW] + [label for label, _ in slopes]
        self._require(label.rpartition(".")[2] for label in labels)
        return [*map(self.variables.single, dict.fromkeys(labels)), *self._own_atoms()]

    @property
    def outcome(self) -> Atom | None:
        name = self._recipe["outcomes"][self._equation]
        there = name.rpartition(".")[2] in self.variables.data.columns
        return self.variables.single(name) if there else None

    def observed(self, rows: Ints) -> Floats:
        assert self.outcome
        values, first = self.variables.codes(self.outcome)[rows], self._recipe["first_codes"]
        return 1.0 * (values != first[self._equation]) if self.likelihood.binary else values

    def _refuse_new_levels(self, scope: Scope) -> None:
        for name, levels in (
            x for form in self.forms for x in self._recipe["levels"][form].items()
        ):
            atom = self.variables.single(name)
            if (new := np.setdiff1d(scope.coded(atom).value, levels)).size:
                words = self.variables.column(atom.name).labels
                shown = listed(words.get(x, level_text(x)) for x in new[:20])
                raise BridgeError(f"The fit knows nothing of these levels of {name}: {shown}.")

    def _place(self, name: str) -> int:
        if name not in self._places:
            raise BridgeError(f"The draws of {{{name}}} are needed, but were excluded.")
        return self._places[name]

    def fixed(self, equation: str, scope: Scope) -> tuple[list[Floats], list[int]]:
        own = [row for row in self._recipe["coefficients"] if row[0] == equation]
        return [column_of(x, scope) for *_, x in own], [self._place(x) for _, x, _ in own]

    def _uses(self, forms: list[str]) -> list[tuple[Recipe, list[Any]]]:
        return [(x, use) for x in self._recipe["effects"] for use in x["uses"] if use[0] in forms]

    def effects(self, equation: str, scope: Scope) -> Iterator[EffectTerm]:
        for effects, (_, slopes, loading) in self._uses([equation]):
            _, names, codes = members_in(effects, self.variables, scope.rows)
            places = np.array([self._places.get(name, -1) for name in names])[codes]
            is_new = np.array(list(map(bool, names)))[codes] & (places < 0)
            values = column_of(slopes, scope)
            known, new = values * (places >= 0), values * is_new
            yield EffectTerm(effects["label"], np.maximum(places, 0), known, new, loading)

    def _form(self, equation: str, scope: Scope) -> Node:
        (columns, places), value = self.fixed(equation, scope), constant(0)
        if places:
            across = Axis("coefficients", len(places))
            chosen = structure.gather(self.point, nodes.index(places, across))
            value = structure.matvec(nodes.matrix(columns, scope.axis, across), chosen)

        def pooled(values: Node) -> Node:
            if not isinstance(scope, _AtMeans):
                return values
            shares = data(scope.weights / scope.weights.sum(), scope.axis)
            return structure.total(values * shares, scope.axis)

        weights: dict[str, Node] = {}
        for term in self.effects(equation, scope):
            loading = (
                structure.element(self.point, self._place(term.loading))
                if isinstance(term.loading, str)
                else term.loading
            )
            effects = structure.gather(self.point, nodes.index(term.places, scope.axis))
            value += pooled(effects * data(term.known, scope.axis)) * loading
            if term.new.any():
                weight = pooled(data(term.new, scope.axis)) * loading
                weights[term.label] = weights.get(term.label, constant(0)) + weight
        if not weights:
            return value
        place = len(self._places) + list(self._recipe["levels"]).index(equation)
        self.shifts[placeholder := structure.element(self.point, place)] = weights
        return value + placeholder

    def offset_of(self, equation: str) -> Law | None:
        """The law that adds an offset or an exposure to a linear form, if one does."""
        laws = (Law(**part["law"]) for part in self._recipe["parts"])
        own = (law for law in laws if f"{{{equation}:}}" in law.predictors)
        return next((law for law in own if law.offset_name), None)

    def scope_on(self, rows: Ints, means_by: Floats | None = None) -> Scope:
        """With `means_by`, at the weighted means."""
        scope = Scope(self.variables, rows)
        self._refuse_new_levels(scope)
        if means_by is not None:
            scope = _AtMeans(self.variables, rows)
            scope.weights = means_by
        return scope

    def inputs(self, rows: Ints, means_by: Floats | None = None) -> tuple[Axis, list[Node]]:
        """What `likelihood` simulates from."""
        return (scope := self.scope_on(rows, means_by)).axis, self._inputs(scope)


def _indicator(of: Likelihood, place: int, level: float) -> Likelihood:
    probabilities, simulate = of.probabilities, of.simulate
    assert probabilities and simulate
    return replace(
        of,
        mean=lambda *inputs: probabilities(*inputs)[place],
        simulate=lambda *inputs: simulate(*inputs) == level,
    )


class BuiltInOutlook(Outlook):
    """With a `level`, the outcome is 1 where a categorical one has that level, and 0 elsewhere."""

    def __init__(
        self,
        recipe: Recipe,
        equation: str,
        names: list[str],
        variables: Variables,
        level: float | None,
    ) -> None:
        super().__init__(recipe, equation, names, variables)
        (self.part,) = (part for part in recipe["parts"] if equation in part["equations"])
        self.law, self._level = Law(**self.part["law"]), level
        self.likelihood = self.law.likelihood(place := self.part["equations"].index(equation))
        if self.law.predictors[place : place + 1] == [f"{{{equation}:}}"]:
            self.predictor_place = place
        if level is not None:
            self.likelihood = _indicator(self.likelihood, self.law.levels.index(level), level)
        if self.part["has_several_cases"]:
            raise BridgeError("Prediction is not supported where a group has several cases.")

    @property
    def forms(self) -> list[str]:
        meanings = self.part["references"].values()
        return [x[:-1] for x in meanings if isinstance(x, str) and x.endswith(":")]

    @property
    def linear_form(self) -> str | None:
        if self.predictor_place is None:
            return None
        is_linear = self.likelihood.averaged_predictor is IDENTITY.averaged_predictor
        return self.law.predictors[self.predictor_place][1:-2] if is_linear else None

    def _own_atoms(self) -> list[Atom]:
        self._require(self.part["variables"])
        return self.law.atoms(self.variables, observed=False)[0]

    def observed(self, rows: Ints) -> Floats:
        law, scope = self.law, Scope(self.variables, rows)
        if any(datum.is_observed for datum in law.family.data):
            given = zip(law.data(), law.data_nodes(scope), strict=True)
            if law.family.is_incomplete or any(
                (x.value != float(datum.default or 0)).any() for datum, x in given
            ):
                raise BridgeError(
                    "Predictive checks are not supported here: the outcomes are censored or "
                    "selected, and the simulated ones are not."
                )
        values = super().observed(rows)
        if self.likelihood.censors:
            lower, upper = law.data_nodes(scope)
            values = np.fmin(np.fmax(values, lower.value), upper.value)
        return values if self._level is None else 1.0 * (values == self._level)

    def _inputs(self, scope: Scope) -> list[Node]:
        def node_of(meaning: Any) -> Node:
            if not isinstance(meaning, str):
                return constant(meaning)
            if meaning.endswith(":"):
                return self._form(meaning[:-1], scope)
            return structure.element(self.point, self._place(meaning))

        def cells(reference: Reference) -> list[list[Node]] | None:
            rows = self.part["references"][key_of(reference)]
            return [list(map(node_of, row)) for row in rows] if isinstance(rows, list) else None

        scope.parameter = lambda reference: node_of(self.part["references"][key_of(reference)])
        scope.matrix_parameter, likelihood = cells, self.likelihood
        # The mean number of trials need not be whole.
        lenient = [argument._replace(domain=REAL) for argument in likelihood.arguments]
        is_at_means = isinstance(scope, _AtMeans)
        if is_at_means and self.law.family.is_by_group:
            raise BridgeError("atmeans has no meaning here: all of a group would be alike.")
        predictors, arguments = self.law.inputs(likelihood, scope, lenient if is_at_means else None)
        found = [*predictors, *arguments, *self.law.data_nodes(scope, observed=False)]
        return likelihood.for_prediction(*found) if likelihood.for_prediction else found
