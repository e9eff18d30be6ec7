"""A fitted model on any data: the distribution of each row's outcome, given the parameters.

The fit's own data are not needed. Its recipe says which columns each coefficient multiplies.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, Code, listed
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node, constant, data
from bridge.model.domains import REAL
from bridge.model.expressions import Scope
from bridge.model.laws import Law
from bridge.model.levels import level_text
from bridge.model.likelihoods import Likelihood
from bridge.model.new_groups import members_in
from bridge.model.recipe import Recipe, key_of
from bridge.model.variables import ROW, Variables
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Atom


class _AtMeans(Scope):
    """A level of a factor stands at its share."""

    weights: Floats

    def column(self, atom: Atom) -> Node:
        mean = np.average(super().column(atom).value, weights=self.weights)
        return data(np.full(self.axis.size, mean), self.axis)


class Outlook(ABC):
    """Of the outcome of one equation. `names` are those of the draws."""

    likelihood: Likelihood

    def __init__(
        self, recipe: Recipe, equation: str, names: list[str], variables: Variables
    ) -> None:
        self._recipe, self._equation, self.variables = recipe, equation, variables
        self._places = {name: place for place, name in enumerate(names)}
        self.point = nodes.point(Axis("all", len(names)))

    @abstractmethod
    def _own_atoms(self) -> list[Atom]:
        """Those read outside the linear forms."""

    @abstractmethod
    def _inputs(self, scope: Scope) -> list[Node]: ...

    @property
    def forms(self) -> list[str]:
        """The linear forms that are read."""
        return list(self._recipe["levels"])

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

    def _column(self, parts: list[tuple[str, int | None]], scope: Scope) -> Floats:
        values = np.ones(scope.axis.size)
        for name, level in parts:
            atom = self.variables.single(name)
            atom = atom if level is None else replace(atom, kind="i", levels=(level,))
            values *= scope.column(atom).value
        return values

    def fixed(self, equation: str, scope: Scope) -> tuple[list[Floats], list[int]]:
        own = [row for row in self._recipe["coefficients"] if row[0] == equation]
        return [self._column(x, scope) for *_, x in own], [self._place(x) for _, x, _ in own]

    def _uses(self, forms: list[str]) -> list[tuple[Recipe, list[Any]]]:
        return [(x, use) for x in self._recipe["effects"] for use in x["uses"] if use[0] in forms]

    def effects(self, equation: str, scope: Scope) -> Iterator[tuple[Ints, Floats, str | float]]:
        """For each term: the place of each row's effect, its multiplier, and the loading."""
        for effects, (_, slopes, loading) in self._uses([equation]):
            _, names, codes = members_in(effects, self.variables, scope.rows)
            if new := [name for name in names if name and name not in self._places]:
                raise BridgeError(f"The fit knows nothing of the group of {{{new[0]}}}.")
            places = np.array([self._places[name] if name else -1 for name in names])[codes]
            yield np.maximum(places, 0), self._column(slopes, scope) * (places >= 0), loading

    def _form(self, equation: str, scope: Scope) -> Node:
        (columns, places), value = self.fixed(equation, scope), constant(0)
        if places:
            across = Axis("coefficients", len(places))
            chosen = structure.gather(self.point, nodes.index(places, across))
            value = structure.matvec(nodes.matrix(columns, scope.axis, across), chosen)
        for own, values, loading in self.effects(equation, scope):
            term = structure.gather(self.point, nodes.index(own, scope.axis)) * data(
                values, scope.axis
            )
            if isinstance(scope, _AtMeans):
                term = structure.total(
                    term * data(scope.weights / scope.weights.sum(), scope.axis), scope.axis
                )
            value += term * (
                structure.element(self.point, self._place(loading))
                if isinstance(loading, str)
                else loading
            )
        return value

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
        self.likelihood = self.law.likelihood(self.part["equations"].index(equation))
        if level is not None:
            self.likelihood = _indicator(self.likelihood, self.law.levels.index(level), level)
        if self.part["has_several_cases"]:
            raise BridgeError("Prediction is not supported where a group has several cases.")

    @property
    def forms(self) -> list[str]:
        meanings = self.part["references"].values()
        return [x[:-1] for x in meanings if isinstance(x, str) and x.endswith(":")]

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
