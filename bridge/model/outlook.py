"""A fitted model on any data: the distribution of each row's outcome, given the parameters.

The fit's own data are not needed. Its recipe says which columns each coefficient multiplies.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, Code, listed
from bridge.formats.dataset import Dataset
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node, constant, data
from bridge.graph.ops import log
from bridge.model.arguments import bind_arguments
from bridge.model.build import Model, likelihood_named
from bridge.model.distributions import Argument
from bridge.model.expressions import Scope, atoms_needed, references_in
from bridge.model.likelihoods import Likelihood
from bridge.model.variables import Constants, Variables, label_of
from bridge.syntax.evaluator import EvaluatorStatement
from bridge.syntax.expression import Stored, Variable, parts
from bridge.syntax.model import Formula, ModelStatement
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Atom

Recipe = dict[str, Any]


def _formulas(statement: ModelStatement) -> list[Formula]:
    return [*filter(None, [statement.nonlinear]), *statement.likelihood.arguments]


def _constants_in(formulas: list[Formula], variables: Variables) -> dict[str, Any]:
    """The host's scalars and matrices, as they were."""
    found: dict[str, Any] = {}
    for part in (part for formula in formulas for part in parts(formula.tree)):
        if isinstance(part, Variable):
            found[part.name] = variables.scalar(part.name)
        elif isinstance(part, Stored):
            matrix = variables.constants.matrix(part.name)
            found[part.name] = variables.constants.scalar(part.name) if matrix is None else matrix
    known = {name: np.asarray(value, float) for name, value in found.items() if value is not None}
    return {name: value.tolist() for name, value in known.items() if np.isfinite(value).all()}


class KeptConstants(Constants):
    """Those of the fit come before the host's."""

    def __init__(self, recipe: Recipe, host: Constants) -> None:
        self._kept, self._host = recipe["constants"], host

    def scalar(self, name: str) -> float | None:
        value = self._kept.get(name)
        return value if isinstance(value, float) else self._host.scalar(name)

    def matrix(self, name: str) -> Floats | None:
        value = self._kept.get(name)
        return np.array(value) if isinstance(value, list) else self._host.matrix(name)


def recipe_of(model: Model, statement: ModelStatement | EvaluatorStatement) -> Recipe | None:
    """In types that JSON holds. A function that brings its own data has none."""
    declared, parameters = model.declared, model.parameters
    if not declared.outcomes:
        return None
    scope, variables = declared.sample.scope, parameters.variables
    own = _formulas(statement) if isinstance(statement, ModelStatement) else []
    meanings = {}
    for reference in (r for formula in own for r in references_in(formula.tree)):
        node = scope.parameter(reference)
        forms = [name for name, value in parameters.predictors.items() if value is node]
        place = None if forms or node.is_known else node.detail
        meanings[_key(reference)] = forms[0] if forms else place
    members = [p for p in parameters.positions if p.coefficient]
    pieces = [part for p in parameters.declared if p.coefficient for part in p.coefficient.parts]
    factors = {
        label_of(p.atom): p.atom for p in pieces if p.level is not None and not p.atom.levels
    }
    columns = {atom.name: variables.column(atom.name) for atom in declared.used}
    outcome = columns[declared.outcome.name]
    return {
        "equation": declared.equation,
        "outcome": label_of(declared.outcome),
        "outcomes": list(map(label_of, declared.outcomes.values())),
        "first_code": int(outcome.is_categorical and len(outcome.labels) == 2),
        "variables": list(columns),
        "words": {name: list(c.labels.values()) for name, c in columns.items() if c.is_text},
        "levels": {
            name: np.unique(scope.within(variables.codes(atom))).tolist()
            for name, atom in factors.items()
        },
        "references": meanings,
        "constants": _constants_in(own, variables),
        "coefficients": [
            [p.equation, parameters.positions[p], [[label_of(x.atom), x.level] for x in term.parts]]
            for p in members
            if (term := p.coefficient)
        ],
    }


def _key(reference: Reference) -> str:
    return f"{reference}{' xb' * reference.linear}"


def coded_as_fitted(dataset: Dataset, recipe: Recipe, more: Sequence[str] = ()) -> Dataset:
    """Only the model's variables, with text numbered as it was. New words get further numbers."""
    for name in recipe["variables"]:
        if name not in dataset.columns and name not in recipe["outcomes"]:
            raise BridgeError(f"The model's variable {name} is not in the data.", Code.NOT_FOUND)
    also = [*more, *((dataset.time.time, dataset.time.panel) if dataset.time else ())]
    columns = {n: c for n, c in dataset.columns.items() if n in recipe["variables"] or n in also}
    for name, column in columns.items():
        if column.is_text != (name in recipe["words"]) and name in recipe["variables"]:
            kind = "text" if name in recipe["words"] else "numbers"
            raise BridgeError(f"Variable {name} held {kind} when the model was fitted.")
        if name in recipe["words"]:
            words = list(dict.fromkeys([*recipe["words"][name], *column.labels.values()]))
            number = {word: code for code, word in enumerate(words, 1)}
            codes = np.array([np.nan, *(number[word] for word in column.labels.values())])
            values = codes[np.nan_to_num(column.values).astype(int)]
            columns[name] = replace(column, values=values, labels=dict(enumerate(words, 1)))
    return replace(dataset, columns=columns)


class _AtMeans(Scope):
    """A level of a factor stands at its share."""

    weights: Floats

    def column(self, atom: Atom) -> Node:
        mean = np.average(super().column(atom).value, weights=self.weights)
        return data(np.full(self.axis.size, mean), self.axis)


class Outlook(ABC):
    def __init__(
        self, likelihood: Likelihood, recipe: Recipe, size: int, variables: Variables
    ) -> None:
        self.likelihood, self._recipe, self.variables = likelihood, recipe, variables
        self.point = nodes.point(Axis("all", size))

    @abstractmethod
    def _own_atoms(self) -> list[Atom]:
        """Those read outside the linear forms."""

    @abstractmethod
    def _inputs(self, scope: Scope) -> list[Node]: ...

    @property
    def needed(self) -> list[Atom]:
        """What must not be missing in a row for which there is a prediction."""
        names = [label for *_, parts in self._recipe["coefficients"] for label, _ in parts]
        names += self._recipe["levels"]
        return [*map(self.variables.single, dict.fromkeys(names)), *self._own_atoms()]

    @property
    def outcome(self) -> Atom | None:
        name = self._recipe["outcome"]
        there = name.rpartition(".")[2] in self.variables.data.columns
        return self.variables.single(name) if there else None

    def observed(self, rows: Ints) -> Floats:
        values = self.variables.codes(self.variables.single(self._recipe["outcome"]))[rows]
        return 1.0 * (values != self._recipe["first_code"]) if self.likelihood.binary else values

    def _refuse_new_levels(self, scope: Scope) -> None:
        for name, levels in self._recipe["levels"].items():
            atom = self.variables.single(name)
            codes, words = (
                scope.within(self.variables.codes(atom)),
                self.variables.column(atom.name),
            )
            if (new := np.setdiff1d(codes, levels)).size:
                shown = listed(
                    words.labels.get(int(x), f"{x:g}") if x % 1 == 0 else f"{x:g}" for x in new[:20]
                )
                raise BridgeError(f"The fit knows nothing of these levels of {name}: {shown}.")

    def _form(self, equation: str, scope: Scope) -> Node:
        own = [row for row in self._recipe["coefficients"] if row[0] == equation]
        if not own:
            return constant(0)

        def column(parts: list[tuple[str, int | None]]) -> Floats:
            values = np.ones(scope.axis.size)
            for name, level in parts:
                atom = self.variables.single(name)
                atom = atom if level is None else replace(atom, kind="i", levels=(level,))
                values *= scope.column(atom).value
            return values

        across = Axis("coefficients", len(own))
        matrix = nodes.matrix((column(parts) for *_, parts in own), scope.axis, across)
        places = nodes.index([place for _, place, _ in own], across)
        return structure.matvec(matrix, structure.gather(self.point, places))

    def inputs(self, rows: Ints, means_by: Floats | None = None) -> tuple[Axis, list[Node]]:
        """What `likelihood` simulates from. With `means_by`, at the weighted means."""
        scope = Scope(self.variables, rows)
        self._refuse_new_levels(scope)
        if means_by is not None:
            scope = _AtMeans(self.variables, rows)
            scope.weights = means_by
        return scope.axis, self._inputs(scope)


class BuiltInOutlook(Outlook):
    def __init__(
        self, statement: ModelStatement, recipe: Recipe, size: int, variables: Variables
    ) -> None:
        super().__init__(likelihood_named(statement), recipe, size, variables)
        self._statement = statement

    def _own_atoms(self) -> list[Atom]:
        statement, variables = self._statement, self.variables
        names = filter(None, [statement.offset, statement.exposure, statement.weights])
        trees = [formula.tree for formula in _formulas(statement)]
        return [
            *map(variables.single, names),
            *(a for x in trees for a in atoms_needed(x, variables)),
        ]

    def _inputs(self, scope: Scope) -> list[Node]:
        statement = self._statement

        def parameter(reference: Reference) -> Node:
            meaning = self._recipe["references"][_key(reference)]
            if isinstance(meaning, str):
                return self._form(meaning, scope)
            return constant(0) if meaning is None else structure.element(self.point, meaning)

        def column(name: str | None, usual: float) -> Node:
            return scope.column(self.variables.single(name)) if name else constant(usual)

        scope.parameter = parameter
        expected = self.likelihood.arguments
        if isinstance(scope, _AtMeans):
            # The mean number of trials need not be whole.
            expected = tuple(Argument(argument.name) for argument in expected)
        arguments = bind_arguments(statement.likelihood, expected, scope)
        if self.likelihood.response:
            arguments[0] = arguments[0] / column(statement.weights, 1)
        if not self.likelihood.has_predictor:
            return arguments
        if statement.nonlinear:
            predictor = scope.translate(statement.nonlinear.tree)
        else:
            predictor = self._form(self._recipe["equation"], scope)
        predictor += column(statement.offset, 0) + log(column(statement.exposure, 1))
        return [predictor, *arguments]
