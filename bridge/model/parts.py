"""The equations under one likelihood: their names, their linear forms and their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, counted
from bridge.model.expressions import Scope
from bridge.model.laws import Law
from bridge.model.sample import Sample, narrowed
from bridge.model.variables import Variables, label_of
from bridge.syntax.model import Equation, Formula, Submodel
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Atom, Term

Forms = dict[str, tuple[list[Term], bool]]
"""Linear forms by name: their terms, and whether they have a constant."""


@dataclass(frozen=True)
class Part:
    law: Law
    outcomes: dict[str, Atom]
    """By the name of their equation."""
    sample: Sample
    submodel: Submodel

    def is_linear(self, equation: str) -> bool:
        return f"{{{equation}:}}" in self.law.predictors


def defines_form(reference: Reference) -> bool:
    is_list = reference.members and not (reference.is_single or reference.matrix)
    return bool(reference.equation and is_list)


def resolved(equation: Equation, variables: Variables) -> list[tuple[str, Atom, list[Term]]]:
    """For each outcome, the name of its equation, itself and its regressors."""
    terms = variables.expand(equation.variables)
    firsts, regressors = terms[:1], terms[1:]
    if equation.shared is not None:
        firsts, regressors = terms, variables.expand(equation.shared)
    if equation.label and len(firsts) > 1:
        raise BridgeError(f"The label {equation.label} cannot name several equations.")
    for first in firsts:
        if len(first) > 1 or first[0].kind == "i" or first[0].latent:
            raise BridgeError(
                f"The outcome {first[0].name} cannot be a factor variable or interaction."
            )
        if first in regressors:
            raise BridgeError(f"{label_of(first[0])} is both the outcome and a regressor.")
    return [(equation.label or label_of(y).replace(".", "_"), y, regressors) for (y,) in firsts]


def drafted(submodel: Submodel, variables: Variables) -> tuple[Law, list[tuple[str, Atom]], Forms]:
    """The law, still without the outcome's levels; the equations; and their linear forms."""
    found = [(e, *one) for e in submodel.equations for one in resolved(e, variables)]
    labels = [label_of(atom) for _, _, atom, _ in found]
    law = Law(str(submodel.likelihood), submodel.suboptions, labels, [])
    family, name = law.family, submodel.likelihood.name
    if len(found) > 1 and not family.is_multivariate:
        raise BridgeError(
            f"likelihood({name}) is for one outcome. Use mvnormal(), or give each equation its "
            "own: (y1 x, likelihood(...)) (y2 x, likelihood(...))."
        )
    forms, predictors = Forms(), []
    for equation, own, _, regressors in found:
        if equation.nonlinear and not family.has_predictor:
            raise BridgeError(
                f"likelihood({name}()) has no predictor, so it takes no = (expression)."
            )
        if family.has_predictor:
            predictors.append(equation.nonlinear.text if equation.nonlinear else f"{{{own}:}}")
        if family.has_predictor and not equation.nonlinear:
            forms[own] = regressors, equation.constant and not family.absorbs
        elif _is_named_form(
            own, regressors, [*law.formulas, *map(Formula, predictors)], law, variables
        ):
            forms[own] = regressors, equation.constant
    return replace(law, predictors=predictors), [(own, atom) for _, own, atom, _ in found], forms


def _is_named_form(
    equation: str, regressors: list[Term], formulas: list[Formula], law: Law, variables: Variables
) -> bool:
    """Without a linear predictor, an expression may still use the regressors as `{y:}`."""
    references = [reference for formula in formulas for reference in formula.references]
    if Reference(equation, "") in references:
        defined = any(defines_form(r) and r.equation == equation for r in references)
        return bool(regressors) or not defined
    read = {atom.name for atom in law.atoms(variables)[1]} if regressors else set()
    if not {atom.name for term in regressors for atom in term} <= read:
        raise BridgeError(
            f"likelihood({law.density.name}()) has no linear predictor, so it takes no "
            f"regressors unless its expression uses them, by name or as {{{equation}:}}."
        )
    return False


def observed_arrays(law: Law, scope: Scope) -> list[Floats]:
    """The first outcome and the family's data, as the rules about rows take them."""
    atom = scope.variables.single(law.outcomes[0])
    first = int(is_two_words(scope.variables, atom) and not law.family.is_categorical)
    data = [np.broadcast_to(node.value, scope.axis.size) for node in law.data_nodes(scope)]
    return [scope.coded(atom).value - first, *data]


def is_two_words(variables: Variables, atom: Atom) -> bool:
    column = variables.column(atom.name)
    return column.is_categorical and len(column.labels) == 2


def within_rules(law: Law, sample: Sample, regressors: Sequence[Atom]) -> tuple[Sample, Ints]:
    """The rows that the family can use, and those of them in which its predictor is read."""
    if (rules := law.family.rows) is None:
        return sample, sample.scope.rows
    scope, arrays = sample.scope, observed_arrays(law, sample.scope)
    kept, reads = rules.keeps(*arrays), np.ones(scope.axis.size, bool)
    if rules.reads_predictor:
        reads = rules.reads_predictor(*arrays)
        for atom in regressors:
            kept &= ~(reads & np.isnan(scope.coded(atom).value))
    if not (kept & reads).any():
        raise BridgeError(f"No observations of {law.outcomes[0]} are left: {rules.fault}.")
    note = f"{counted(int((~kept).sum()), 'observation')} dropped: {rules.fault}."
    return narrowed(sample, kept, note), scope.rows[kept & reads]


def with_levels(law: Law, equation: str, scope: Scope) -> Law:
    """A categorical outcome's levels, and the cutpoints between them where none are written."""
    if not law.family.is_categorical:
        return law
    name = law.outcomes[0]
    levels = np.unique(observed_arrays(law, scope)[0]).tolist()
    limits.refuse_past(limits.CATEGORIES, len(levels), f"levels of the outcome {name}")
    if len(levels) < 2:
        raise BridgeError(f"The outcome {name} has only one level.")
    likelihood = (law := replace(law, levels=levels)).likelihood()
    column = scope.variables.column(scope.variables.single(name).name)
    if likelihood.ordered and column.is_text and not column.is_categorical:
        raise BridgeError(f"The outcome {name} holds text, whose order is not known. Number it.")
    if likelihood.ordered and not law.density.arguments:
        cuts = ",".join(f"{{{equation}:{argument.name}}}" for argument in likelihood.arguments)
        return replace(law, written=f"{law.density.name}({cuts})")
    return law
