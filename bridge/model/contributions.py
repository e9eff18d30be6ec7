"""What one built-in likelihood adds to the log likelihood of a model."""

from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError
from bridge.graph.nodes import Axis, Node, constant, data
from bridge.graph.sums import sum_rows
from bridge.model.arguments import check_known
from bridge.model.declarations import Declarations
from bridge.model.domains import COUNT, Domain
from bridge.model.likelihoods import Likelihood
from bridge.model.parts import Part, is_two_words, observed_arrays
from bridge.model.variables import label_of
from bridge.syntax.varlist import Atom


@dataclass(frozen=True)
class Contribution:
    part: Part
    likelihood: Likelihood
    outcomes: list[Node]
    arguments: list[Node]
    value: Node
    """The log density of each of its rows, or groups."""
    axis: Axis
    places: Ints
    """Where those are among the rows of the whole sample. A group is at its first row."""
    frequencies: Node
    power: Node
    """What multiplies each value, apart from frequencies."""
    notes: list[str]

    @property
    def total(self) -> Node:
        return sum_rows(self.value, self.axis, self.frequencies * self.power)

    @property
    def order(self) -> list[int]:
        """The parameters that must ascend."""
        is_plain = self.likelihood.ordered and all(x.op == "element" for x in self.arguments)
        return [argument.detail for argument in self.arguments] if is_plain else []

    def response(self, equation: str) -> Floats | None:
        """The outcome in the units of its predictor, if it has them. Some may be missing."""
        if self.likelihood.response is None:
            return None
        outcome = self.outcomes[list(self.part.outcomes).index(equation)]
        return (
            self.likelihood.response(outcome) - self.part.law.offset(self.part.sample.scope)
        ).value


def contribution(part: Part, declared: Declarations) -> Contribution:
    law, scope, notes = part.law, part.sample.scope, list[str]()
    likelihood = law.likelihood()
    predictors, arguments = law.inputs(likelihood, scope)
    outcomes = [
        _outcome(part, likelihood, arguments, atom, notes) for atom in part.outcomes.values()
    ]
    value = likelihood.log_density(*outcomes, *predictors, *arguments, *law.data_nodes(scope))
    power = None if likelihood.takes_precisions else law.column("weights", scope)
    axis, places, weights = scope.axis, declared.places(part), [part.sample.weight, power]
    if law.family.is_by_group:
        assert law.family.absorbs and value.axis
        groups, axis = law.family.absorbs(*observed_arrays(law, scope)), value.axis
        firsts = np.unique(groups, return_index=True)[1]
        if any((own.value != own.value[firsts][groups]).any() for own in filter(None, weights)):
            raise BridgeError("Weights must be the same for all the observations of a group.")
        places, weights = places[firsts], [own and data(own.value[firsts], axis) for own in weights]
    frequencies, power = (own or constant(1) for own in weights)
    return Contribution(
        part, likelihood, outcomes, arguments, value, axis, places, frequencies, power, notes
    )


def _outcome(
    part: Part, likelihood: Likelihood, arguments: list[Node], atom: Atom, notes: list[str]
) -> Node:
    scope, family, name = part.sample.scope, part.law.family, label_of(atom)
    subject = f"With likelihood({family.name}), the outcome {name}"
    if family.is_categorical:
        return scope.coded(atom)
    if likelihood.binary and is_two_words(scope.variables, atom):
        labels = scope.variables.column(atom.name).labels
        notes.append(f'{name}: "{labels[2]}" is a success, and "{labels[1]}" a failure.')
        return scope.coded(atom) - 1
    outcome = scope.column(atom)
    check_known(outcome, likelihood.outcome, subject, scope, family.is_incomplete)
    if likelihood.trials is not None and (trials := arguments[likelihood.trials]).is_known:
        check_known(outcome, Domain("at most the number of trials", trials.__ge__), subject, scope)
    if likelihood.binary:
        check_known(outcome, Domain("0 or 1", COUNT.holds), subject, scope)
        if outcome.value.max() > 1:
            if outcome.value.all():
                check_known(outcome, Domain("0 or 1", lambda y: y <= 1), subject, scope)
            notes.append(f"{name} has values above 1. As in Stata, all but 0 count as successes.")
    return outcome
