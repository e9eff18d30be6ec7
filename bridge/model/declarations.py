"""Work out which variables, rows and parameters a statement uses, before any density is built."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce

import numpy as np

from bridge.arrays import Ints
from bridge.errors import BridgeError
from bridge.graph.nodes import Node
from bridge.graph.sums import restrict
from bridge.model import editions, effects, naming
from bridge.model.collinearity import find_proper_priors
from bridge.model.design import Design, build_design, spread_over
from bridge.model.expressions import Scope, atoms_in, atoms_needed
from bridge.model.levels import lookalike_notes
from bridge.model.parameters import Parameter, Parameters, words_of
from bridge.model.parts import (
    Forms,
    Part,
    defines_form,
    drafted,
    observed_arrays,
    resolved,
    with_levels,
    within_rules,
)
from bridge.model.sample import Sample, joined, select_sample
from bridge.model.variables import Variables
from bridge.syntax import scan
from bridge.syntax.evaluator import EvaluatorStatement
from bridge.syntax.model import Formula, ModelStatement, Qualifiers
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Atom, parse_varlist

Statement = ModelStatement | EvaluatorStatement


@dataclass(frozen=True)
class Declarations:
    outcomes: dict[str, Atom]
    """By the name of their equation."""
    parts: list[Part]
    """Those with a built-in likelihood."""
    sample: Sample
    """The rows that any equation uses."""
    parameters: Parameters
    in_likelihood: set[Parameter]
    in_priors: set[Parameter]
    """Those that appear in the arguments of a prior."""
    used: list[Atom]
    notes: list[str]

    @property
    def outcome(self) -> Atom:
        return next(iter(self.outcomes.values()))

    @property
    def evaluated(self) -> dict[str, Atom]:
        """The outcomes that are an evaluator's."""
        others = {name for part in self.parts for name in part.outcomes}
        return {name: atom for name, atom in self.outcomes.items() if name not in others}

    def places(self, part: Part) -> Ints:
        """Where the rows of a part are among those of the sample."""
        return np.searchsorted(self.sample.scope.rows, part.sample.scope.rows)


def extra_parameters(statement: EvaluatorStatement) -> list[Reference]:
    """Those of parameters(), one by one."""
    for matrix in (reference for reference in statement.parameters if reference.matrix):
        raise BridgeError(
            f"A matrix parameter such as {matrix} is not supported with an evaluator."
        )
    return [
        Reference(reference.equation, word, reference.start)
        for reference in statement.parameters
        for word in words_of(reference)
    ]


def _references(formulas: Iterable[Formula]) -> list[Reference]:
    return [reference for formula in formulas for reference in formula.references]


def _atoms_of(forms: Forms, names: Iterable[str]) -> list[Atom]:
    return [atom for name in names for term in forms[name][0] for atom in term]


class _Draft:
    """The equations and linear forms of a statement, before any row is chosen."""

    def __init__(self, statement: Statement, variables: Variables) -> None:
        self.statement, self.variables = statement, variables
        self.outcomes: dict[str, Atom] = {}
        self.forms = Forms()
        self.references: list[Reference] = []
        """The likelihood's."""
        self.shared: list[Atom] = []
        """What every equation needs."""
        if isinstance(statement, EvaluatorStatement):
            self._add_evaluator(statement)
        self.laws = [drafted(submodel, variables) for submodel in statement.submodels]
        for law, outcomes, forms in self.laws:
            self._refuse_bare_names(law.density.arguments, str(law.density))
            self._add(outcomes, forms)
            self.references += _references(law.formulas)
        of_priors = _references(own for prior in statement.priors for own in prior.formulas)
        self.defining = self._add_definitions([*self.references, *of_priors])
        self.forms = {
            name: (
                effects.marked(name, *form, statement.priors, statement.random, variables),
                form[1],
            )
            for name, form in self.forms.items()
        }
        self.densities = [
            formula.tree
            for prior in statement.priors
            if scan.spelt(prior.density.name, naming.GENERIC_PRIORS)
            for formula in prior.density.arguments
        ]
        self.shared += _atoms_of(self.forms, self.forms_in(of_priors))
        self.shared += [atom for tree in self.densities for atom in atoms_needed(tree, variables)]

    def _add(self, outcomes: Iterable[tuple[str, Atom]], forms: Forms) -> None:
        for name, atom in outcomes:
            if name in self.outcomes:
                raise BridgeError(
                    f"Two equations are named {name}. Label one: (other: {name} ...)."
                )
            self.outcomes[name] = atom
        self.forms |= forms

    def _add_evaluator(self, statement: EvaluatorStatement) -> None:
        for equation in statement.equations:
            for name, atom, terms in resolved(equation, self.variables):
                has_form = terms or equation.constant
                self._add([(name, atom)], {name: (terms, equation.constant)} if has_form else {})
        extra = self.variables.expand(statement.extra_variables)
        self.references += extra_parameters(statement)
        self.shared += [*self.outcomes.values(), *_atoms_of(self.forms, self.forms)]
        self.shared += [atom for term in extra for atom in term]

    def _refuse_bare_names(self, arguments: Sequence[Formula], density: str) -> None:
        subjects = {r.members for prior in self.statement.priors for r in prior.subjects}
        for formula in arguments:
            if formula.text in subjects and not self.variables.candidates(formula.text):
                raise BridgeError(f"In {density}, write {{{formula.text}}} with its braces.")

    def _add_definitions(self, references: list[Reference]) -> set[Reference]:
        """Add the forms of define() and of `{xb: u v}`, and return the references like that."""
        for own in self.statement.definitions if isinstance(self.statement, ModelStatement) else ():
            if own.name in self.forms or not any(r.equation == own.name for r in references):
                raise BridgeError(f"{{{own.name}:}} is defined but not used, or names an equation.")
            self.forms[own.name] = self.variables.expand(own.terms), own.constant
        defining = set()
        for reference in filter(defines_form, references):
            terms = [term for term in parse_varlist(reference.members) if term != (Atom("_cons"),)]
            form = (self.variables.expand(terms), reference.constant)
            if self.forms.setdefault(reference.equation, form) == form:
                defining.add(reference)
        return defining

    def forms_in(self, references: Iterable[Reference]) -> list[str]:
        words = [r.equation.replace(".", "_") for r in references if r.equation]
        named = ([x] if x in self.forms else self.variables.candidates(x) for x in words)
        return [name for names in named for name in names if name in self.forms]

    def parts(self) -> tuple[list[Part], dict[str, list[Ints]]]:
        """With the rows in which each linear form is read."""
        variables, found, readers = self.variables, [], dict[str, list[Ints]]()
        for submodel, (law, outcomes, own) in zip(self.statement.submodels, self.laws, strict=True):
            family, names = law.family, self.forms_in(_references(law.formulas))
            excused = list(own) if family.rows and family.rows.reads_predictor else []
            needed = [] if family.is_incomplete else [atom for _, atom in outcomes]
            needed += _atoms_of(self.forms, (name for name in names if name not in excused))
            needed += [*law.atoms(variables)[0], *self.shared]
            sample = select_sample(
                variables, self.statement.qualifiers, needed, submodel.qualifiers
            )
            sample, reading = within_rules(law, sample, _atoms_of(self.forms, excused))
            law = with_levels(law, outcomes[0][0], sample.scope)
            found.append(Part(law, dict(outcomes), sample, submodel))
            for name in names:
                readers.setdefault(name, []).append(
                    reading if name in excused else sample.scope.rows
                )
        return found, readers


def _whole_sample(draft: _Draft, parts: list[Part]) -> Sample:
    statement, variables = draft.statement, draft.variables
    samples = [part.sample for part in parts]
    if isinstance(statement, EvaluatorStatement):
        samples.insert(0, select_sample(variables, statement.qualifiers, draft.shared))
    if len(samples) == 1 and all(part.submodel.qualifiers == Qualifiers() for part in parts):
        return samples[0]
    common = [atom for atom in samples[0].required if all(atom in own.required for own in samples)]
    return joined(samples, select_sample(variables, statement.qualifiers, common))


def _design(
    draft: _Draft, name: str, rows: Ints, whole: Scope, parts: list[Part], shrinks: bool | None
) -> Design:
    scope = whole if len(rows) == len(whole.rows) else Scope(draft.variables, rows)
    laws = [part.law for part in parts if name in part.outcomes and part.is_linear(name)]
    absorbs = laws[0].family.absorbs if laws else None
    groups = absorbs(*observed_arrays(laws[0], scope)) if absorbs else None
    statement, variables, proper_priors = draft.statement, draft.variables, None
    if shrinks is None and variables.edition == editions.FIRST:
        shrinks = bool(statement.priors) and all(p.density.name != "flat" for p in statement.priors)
    elif shrinks is None:
        is_hidden = isinstance(statement, EvaluatorStatement) and statement.gives_posterior
        given = statement.priors, is_hidden, draft.forms, name, variables
        proper_priors = partial(find_proper_priors, *given)
    design = build_design(*draft.forms[name], scope, groups, bool(shrinks), proper_priors)
    return spread_over(design, scope, whole)


def declare(
    statement: Statement, variables: Variables, shrinks: bool | None = None
) -> Declarations:
    """Under the bayes prefix, `shrinks` says whether the priors cope with more columns than rows.

    The prefix omits collinear columns, as Stata's estimation commands do. Without it, the
    statement's priors decide which are kept.
    """
    draft = _Draft(statement, variables)
    parts, readers = draft.parts()
    sample, parameters = _whole_sample(draft, parts), Parameters(variables)
    notes, scope = list(sample.notes), sample.scope
    for name, (terms, _) in draft.forms.items():
        rows = reduce(np.union1d, readers.get(name, [scope.rows]))
        parameters.declare_form(name, design := _design(draft, name, rows, scope, parts, shrinks))
        effects.declare(parameters, name, terms, scope, rows, list(draft.outcomes))
        notes += design.notes
    in_likelihood = set(parameters.declared)
    sizes = {r: len(part.outcomes) for part in parts for r in _references(part.law.formulas)}
    naming.declare_matrices(parameters, statement.priors, sizes)
    references = [*draft.references, *sizes]
    in_likelihood |= naming.declare_used(parameters, references, draft.defining)
    in_priors = naming.declare_priors(parameters, statement.priors, draft.defining)

    used = [*draft.outcomes.values(), *_atoms_of(draft.forms, draft.forms), *draft.shared]
    used += [atom for part in parts for atom in part.law.atoms(variables)[1]]
    used += [atom for tree in draft.densities for atom in atoms_in(tree, variables)]
    notes += naming.lone_variable_notes(in_likelihood, variables, used)
    for name in dict.fromkeys(atom.name for atom in used):
        if (column := variables.column(name)).is_text:
            notes += lookalike_notes(name, column.labels.values())
    parts = [
        replace(part, sample=replace(part.sample, scope=scope))
        if len(part.sample.scope.rows) == len(scope.rows)
        else part
        for part in parts
    ]
    for own in {scope, *(part.sample.scope for part in parts)}:
        _give_meanings(own, scope, parameters, draft.defining)
    notes = list(dict.fromkeys(notes))
    return Declarations(
        draft.outcomes, parts, sample, parameters, in_likelihood, in_priors, used, notes
    )


def _give_meanings(
    scope: Scope, whole: Scope, parameters: Parameters, defining: set[Reference]
) -> None:
    @cache
    def form(name: str) -> Node:
        value = parameters.predictors[name]
        if scope is whole:
            return value
        return restrict(value, whole.axis, np.searchsorted(whole.rows, scope.rows), scope.axis)

    def node_of(reference: Reference) -> Node:
        if reference in defining or not reference.members:
            return form(parameters.equation_named(reference.equation))
        if parameters.matrix_named(reference):
            raise BridgeError(f"{reference} is a matrix, where a number is needed.")
        return parameters.scalar(parameters.matching(reference.equation, reference.members)[0])

    scope.parameter, scope.matrix_parameter = node_of, parameters.cells
