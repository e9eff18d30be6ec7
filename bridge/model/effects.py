"""Declare random effects. However they are spelt, each term becomes a set and an index."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError
from bridge.graph.nodes import data
from bridge.model.design import distinct_rows, latent_name, term_key
from bridge.model.expressions import Scope
from bridge.model.naming import GENERIC_PRIORS, HORSESHOES
from bridge.model.parameters import EffectSet, Parameter, Parameters, Use, words_of
from bridge.model.variables import Variables, label_of
from bridge.syntax import scan
from bridge.syntax.model import PriorStatement
from bridge.syntax.references import Reference
from bridge.syntax.varlist import ADDED, FACTOR, Term, parse_varlist

_NOT_EXCHANGEABLE = [*GENERIC_PRIORS, *HORSESHOES, "zellnersg", "zellnersg0", "dirichlet"]


def _is_whole_factor(term: Term) -> bool:
    is_partial = any(x.levels or x.omitted or x.omitted_levels or x.latent for x in term)
    return any(atom.kind == "i" for atom in term) and not is_partial


def _named(equation: str, references: Sequence[Reference], variables: Variables) -> set[object]:
    """The keys of the whole terms that some references name, and None for the whole equation."""
    found: set[object] = set()
    for reference in references:
        word = variables.aliases.get(reference.equation, reference.equation.replace(".", "_"))
        if word and (word == equation or variables.candidates(word) == [equation]):
            try:
                words = [x for x in words_of(reference) if x and x != "_cons"]
                terms = variables.expand(parse_varlist(" ".join(words)))
            except BridgeError:
                continue
            found.update(map(term_key, filter(_is_whole_factor, terms)))
            found.update([] if reference.members else [None])
    return found


def marked(
    equation: str,
    terms: list[Term],
    constant: bool,
    priors: Sequence[PriorStatement],
    blocked: Sequence[Reference],
    variables: Variables,
) -> list[Term]:
    """A factor's coefficients are random effects if their prior has parameters of its own, or
    block() says so. One prior for a whole equation counts only if that has nothing but factors.
    """
    subjects = [
        subject
        for prior in priors
        if any(formula.references for formula in prior.formulas)
        and not scan.spelt(prior.density.name, _NOT_EXCHANGEABLE)
        for subject in prior.subjects
    ]
    named = _named(equation, [*subjects, *blocked], variables)
    is_all = not constant and all(map(_is_whole_factor, terms))
    return [
        tuple(replace(atom, latent=FACTOR) if atom.kind == "i" else atom for atom in term)
        if _is_whole_factor(term) and (term_key(term) in named or (None in named and is_all))
        else term
        for term in terms
    ]


def key_text(key: Sequence[float]) -> str:
    """The name of a group, in a latent term."""
    return "_".join(f"{x:.0f}" if x % 1 == 0 else repr(x) for x in key)


def declare(
    parameters: Parameters,
    equation: str,
    terms: Sequence[Term],
    scope: Scope,
    rows: Ints,
    outcomes: list[str],
) -> None:
    """Those of a linear form, which is read in some `rows` of the sample."""
    is_read = np.isin(scope.rows, rows) if len(rows) < len(scope.rows) else True
    for term in dict.fromkeys(own for own in terms if any(atom.latent for atom in own)):
        groups, slopes = (
            tuple(x for x in term if bool(x.latent) == want) for want in (True, False)
        )
        loading: Parameter | float = 1.0
        if name := latent_name(term):
            effects = _latent(parameters, name, groups, scope)
            loading = _loading(parameters, equation, effects, groups[0].loading, outcomes)
        elif (own := _of_factor(parameters, equation, term, groups, scope)) is None:
            continue
        else:
            effects = own
        values: Floats = np.ones(scope.axis.size)
        for atom in slopes:
            if atom.kind == "i" and len(atom.levels) != 1:
                raise BridgeError(
                    f"Beside {effects.label}, write c.{atom.name} for a slope, or one level, such "
                    f"as 1.{atom.name}."
                )
            values = values * scope.column(atom).value
        values = np.where(is_read & (effects.codes >= 0), values, 0.0)
        use = Use(effects, slopes, data(values, scope.axis), loading)
        parameters.uses.setdefault(equation, []).append(use)


def _latent(parameters: Parameters, name: str, groups: Term, scope: Scope) -> EffectSet:
    if any(atom.latent != name or not atom.joiner for atom in groups[1:]):
        raise BridgeError(
            f"A term holds one random effect. For a product, put {{{name}[g]}} in an expression."
        )
    label = f"{name}[{''.join(atom.joiner + label_of(atom) for atom in groups)}]"
    if known := parameters.effects.get(name):
        if known.label != label:
            raise BridgeError(f"{known.label} and {label} need different names.")
        return known
    keys, codes = distinct_rows([scope.coded(atom).value for atom in groups])
    limits.refuse_past(limits.EFFECTS, len(keys), "random effects")
    if np.abs(keys).max(initial=0) >= 2**53:
        raise BridgeError(
            f"The groups of {label} have IDs too long to be told apart as numbers. Make them text."
        )
    members = [parameters.add(Parameter(label, key_text(x), among=name)) for x in keys.tolist()]
    parameters.effects[name] = EffectSet(label, groups, members, codes, True)
    return parameters.effects[name]


def _loading(
    parameters: Parameters,
    equation: str,
    effects: EffectSet,
    fixed: float | None,
    outcomes: list[str],
) -> Parameter | float:
    """As in Stata, effects that an earlier outcome has too get a coefficient, unless @ fixes it."""
    earlier = outcomes[: outcomes.index(equation)] if equation in outcomes else []
    uses = (use for name in earlier for use in parameters.uses.get(name, ()))
    if fixed is None and any(use.effects is effects for use in uses):
        loading = parameters.declare(equation, effects.members[0].among)
        parameters.starts[loading] = 1.0
        return loading
    return 1.0 if fixed is None else fixed


def _of_factor(
    parameters: Parameters, equation: str, term: Term, groups: Term, scope: Scope
) -> EffectSet | None:
    key = term_key(term)
    own = {
        tuple(x.level for x in p.coefficient.parts if x.level is not None): p
        for p in parameters.in_equation(equation)
        if p.coefficient and p.among and term_key([x.atom for x in p.coefficient.parts]) == key
    }
    members = [parameter for parameter in own.values() if parameter.is_sampled]
    if not members or (label := f"{equation}:{members[0].among}") in parameters.effects:
        return None
    place = {parameter: j for j, parameter in enumerate(members)}
    keys, codes = distinct_rows([scope.coded(atom).value for atom in groups])
    places = [place.get(own[x], -1) if x in own else -1 for x in map(tuple, keys.tolist())]
    is_hidden = groups[0].latent == ADDED or len(members) > limits.PARAMETERS
    parameters.effects[label] = EffectSet(
        label, groups, members, np.array([*places, -1])[codes], is_hidden
    )
    return parameters.effects[label]
