"""Work out which variables and parameters a statement uses, before any density is built."""

from collections.abc import Sequence
from dataclasses import dataclass

from bridge.errors import BridgeError, suggestion
from bridge.graph.nodes import Node
from bridge.model.design import build_design
from bridge.model.expressions import atoms_in, atoms_needed, references_in
from bridge.model.parameters import Parameter, Parameters, words_of
from bridge.model.sample import Sample, select_sample
from bridge.model.variables import Variables, label_of
from bridge.syntax.evaluator import EvaluatorStatement
from bridge.syntax.model import Formula, ModelStatement, PriorStatement
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Atom, Term, parse_varlist


@dataclass(frozen=True)
class Declarations:
    outcomes: dict[str, Atom]
    """By the name of their equation."""
    sample: Sample
    parameters: Parameters
    in_likelihood: set[Parameter]
    in_priors: set[Parameter]
    """Those that appear in the arguments of a prior."""
    used: list[Atom]
    notes: list[str]

    @property
    def equation(self) -> str:
        return next(iter(self.outcomes))

    @property
    def outcome(self) -> Atom:
        return self.outcomes[self.equation]


Forms = dict[str, tuple[list[Term], bool]]
"""Linear forms by name: their terms, and whether they have a constant."""


def _outcome_first(label: str, terms: list[Term]) -> tuple[str, Atom, list[Term]]:
    """The name of the equation, its outcome and its regressors."""
    first, *regressors = terms
    outcome = first[0]
    if len(first) > 1 or outcome.kind == "i":
        raise BridgeError(f"The outcome {outcome.name} cannot be a factor variable or interaction.")
    if (outcome,) in regressors:
        raise BridgeError(f"{label_of(outcome)} is both the outcome and a regressor.")
    return label or label_of(outcome).replace(".", "_"), outcome, regressors


def declare_evaluated(statement: EvaluatorStatement, variables: Variables) -> Declarations:
    outcomes, forms = dict[str, Atom](), Forms()
    for equation in statement.equations:
        name, outcome, regressors = _outcome_first(
            equation.label, variables.expand(equation.variables)
        )
        if name in outcomes:
            raise BridgeError(f"Two equations are named {name}. Label one: (other: {name} ...).")
        outcomes[name] = outcome
        if regressors or equation.constant:
            forms[name] = (regressors, equation.constant)
    extra = [atom for term in variables.expand(statement.extra_variables) for atom in term]
    own = extra_parameters(statement)
    return _declare(statement, variables, outcomes, forms, [], own, extra)


def extra_parameters(statement: EvaluatorStatement) -> list[Reference]:
    """Those of parameters(), one by one."""
    return [
        Reference(reference.equation, word, reference.start)
        for reference in statement.parameters
        for word in words_of(reference)
    ]


def declare(statement: ModelStatement, variables: Variables, has_predictor: bool) -> Declarations:
    equation, outcome, regressors = _outcome_first(
        statement.label, variables.expand(statement.variables)
    )
    for formula in statement.likelihood.arguments:
        as_parameter = any(r.members == formula.text for p in statement.priors for r in p.subjects)
        if as_parameter and not variables.candidates(formula.text):
            raise BridgeError(
                f"In {statement.likelihood}, write {{{formula.text}}} with its braces."
            )
    own = [*filter(None, [statement.nonlinear]), *statement.likelihood.arguments]
    forms = Forms()
    named = Reference(equation, "") in _references(own)
    defined = any(_defines_form(r) and r.equation == equation for r in _references(own))
    read = {atom.name for formula in own for atom in atoms_in(formula.tree, variables)}
    if has_predictor and not statement.nonlinear:
        forms[equation] = (regressors, statement.constant)
    elif not named and not {a.name for term in regressors for a in term} <= read:
        raise BridgeError(
            f"likelihood({statement.likelihood.name}()) has no linear predictor, so it takes no "
            f"regressors unless its expression uses them, by name or as {{{equation}:}}."
        )
    elif named and (regressors or not defined):
        forms[equation] = (regressors, statement.constant)
    extra = list(
        map(
            variables.single,
            filter(None, [statement.offset, statement.exposure, statement.weights]),
        )
    )
    return _declare(statement, variables, {equation: outcome}, forms, own, _references(own), extra)


def _declare(
    statement: ModelStatement | EvaluatorStatement,
    variables: Variables,
    outcomes: dict[str, Atom],
    forms: Forms,
    own: list[Formula],
    references: list[Reference],
    extra: list[Atom],
) -> Declarations:
    """`own`, `references` and `extra` are the likelihood's formulas, parameters and variables."""
    formulas = [*own, *(a for prior in statement.priors for a in prior.density.arguments)]
    defining = _add_forms(forms, _references(formulas), variables)
    used = list(outcomes.values())
    used += [atom for terms, _ in forms.values() for term in terms for atom in term]
    used += [atom for formula in formulas for atom in atoms_needed(formula.tree, variables)]
    used += extra
    sample = select_sample(variables, statement.qualifiers, used)
    used += [atom for formula in formulas for atom in atoms_in(formula.tree, variables)]

    parameters, notes = Parameters(variables), list(sample.notes)
    for name, (terms, constant) in forms.items():
        parameters.declare_form(name, design := build_design(terms, constant, sample.scope))
        notes += design.notes
    in_likelihood = set(parameters.declared)
    in_likelihood |= _declare_used(parameters, references, defining)
    in_priors = _declare_priors(parameters, statement.priors, defining)
    notes += _lone_variable_notes(in_likelihood, variables, used)

    def node_of(reference: Reference) -> Node:
        if reference in defining or not reference.members:
            return parameters.predictors[parameters.equation_named(reference.equation)]
        return parameters.scalar(parameters.matching(reference.equation, reference.members)[0])

    sample.scope.parameter = node_of
    return Declarations(outcomes, sample, parameters, in_likelihood, in_priors, used, notes)


def _references(formulas: list[Formula]) -> list[Reference]:
    return [reference for formula in formulas for reference in references_in(formula.tree)]


def _defines_form(reference: Reference) -> bool:
    return bool(reference.equation and reference.members and not reference.is_single)


def _add_forms(forms: Forms, references: list[Reference], variables: Variables) -> set[Reference]:
    """Add the linear combinations, `{xb: u v}`, and return the references that define them."""
    defining = set()
    for reference in filter(_defines_form, references):
        terms = [term for term in parse_varlist(reference.members) if term != (Atom("_cons"),)]
        form = (variables.expand(terms), reference.constant)
        if forms.setdefault(reference.equation, form) == form:
            defining.add(reference)
    return defining


def _declare_used(
    parameters: Parameters, references: list[Reference], defining: set[Reference]
) -> set[Parameter]:
    """Declare the single parameters that some expressions use."""
    used = set()
    for reference in references:
        is_form = parameters.equation_named(reference.equation) in parameters.forms
        if reference in defining or (is_form and not reference.members):
            continue
        found = parameters.matching(reference.equation, reference.members)
        if not found and reference.is_single:
            found = [parameters.declare(reference.equation, reference.members)]
        if len(found) != 1:
            raise BridgeError(_not_one_value(reference, is_form, parameters))
        used.add(found[0])
        if reference.start is not None:
            parameters.starts[found[0]] = reference.start
    return used


def _not_one_value(reference: Reference, is_form: bool, parameters: Parameters) -> str:
    equation = reference.equation
    if is_form:
        return f"{reference} redefines {{{equation}:}}. Write {{{equation}:}} to use it again."
    if reference.members:
        return f"{reference} is not one parameter. A linear combination needs a name: {{xb: u v}}."
    hint = suggestion(str(reference), (f"{{{name}:}}" for name in parameters.forms))
    return f"{reference} is not defined. Define it at its first use: {{{equation}: x, xb}}.{hint}"


def _declare_priors(
    parameters: Parameters, priors: Sequence[PriorStatement], defining: set[Reference]
) -> set[Parameter]:
    """As in Stata, a prior may be the first to name a parameter, as its subject or an argument."""
    arguments = [_references(list(prior.density.arguments)) for prior in priors]
    hyperparameters = {(r.equation, r.members) for references in arguments for r in references}
    used = set()
    for prior, references in zip(priors, arguments, strict=True):
        for subject in prior.subjects:
            for word in words_of(subject) if subject.members else []:
                single = Reference(subject.equation, word)
                found = parameters.find_word(subject.equation, word)
                new = (
                    not found
                    and parameters.equation_named(subject.equation) not in parameters.forms
                )
                if single.is_single and (new or (subject.equation, word) in hyperparameters):
                    found = parameters.matching(subject.equation, word)
                    found = found or [parameters.declare(subject.equation, word)]
                if subject.start is not None:
                    parameters.starts |= dict.fromkeys(found, subject.start)
        used |= _declare_used(parameters, references, defining)
    return used


def _lone_variable_notes(
    found: set[Parameter], variables: Variables, used: list[Atom]
) -> list[str]:
    unused = set(variables.data.columns) - {atom.name for atom in used}
    return sorted(
        f"{{{p}}} is a single parameter. For a linear combination write {{{p}, xb}}."
        for p in found
        if p.equation and p.name in unused
    )
