"""Declare the parameters that expressions and priors name."""

import re
from collections.abc import Mapping, Sequence

from bridge import limits
from bridge.errors import BridgeError, suggestion
from bridge.model.parameters import Parameter, Parameters, words_of
from bridge.model.variables import Variables
from bridge.syntax import scan
from bridge.syntax.model import Density, PriorStatement
from bridge.syntax.options import whole_number
from bridge.syntax.references import NAME, Reference
from bridge.syntax.varlist import Atom

GENERIC_PRIORS = ["DENSity", "LOGDENSity"]
MATRIX_PRIORS = ["WISHart", "IWISHart", "JEFFreys", "lkj"]
HORSESHOES = ["horseshoe", "rhorseshoe"]


def declare_used(
    parameters: Parameters, references: list[Reference], defining: set[Reference]
) -> set[Parameter]:
    """Declare the single parameters that some expressions use."""
    used: set[Parameter] = set()
    for reference in references:
        is_form = parameters.equation_named(reference.equation) in parameters.forms
        if reference in defining or (is_form and not reference.members):
            continue
        if matrix := parameters.matrix_named(reference):
            used.update(matrix.members)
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


def declare_priors(
    parameters: Parameters, priors: Sequence[PriorStatement], defining: set[Reference]
) -> set[Parameter]:
    """As in Stata, a prior may be the first to name a parameter, as its subject or an argument."""
    arguments = [[r for own in prior.formulas for r in own.references] for prior in priors]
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
        used |= declare_used(parameters, references, defining)
    for prior in priors:
        if scan.spelt(prior.density.name, HORSESHOES):
            used |= _declare_local_scales(parameters, prior)
    return used


def local_scale(parameter: Parameter) -> Parameter:
    return Parameter("_".join(filter(None, ["lambda", parameter.equation]))[:32], parameter.name)


def slab_variance(first: Parameter) -> Parameter:
    return Parameter(
        local_scale(first).equation, f"slab_{re.sub(r'[^A-Za-z0-9]', '_', first.name)}"[:32]
    )


def _declare_local_scales(parameters: Parameters, prior: PriorStatement) -> set[Parameter]:
    found = [p for r in prior.subjects for p in parameters.find(r, "has a prior") if p.is_sampled]
    new = list(map(local_scale, found))
    new += [slab_variance(first) for first in found[: len(prior.density.arguments) > 1]]
    return {parameters.add(parameter) for parameter in new}


def is_matrix_prior(density: Density) -> bool:
    return bool(density.arguments and scan.spelt(density.name, MATRIX_PRIORS))


def declare_matrices(
    parameters: Parameters, priors: Sequence[PriorStatement], sizes: Mapping[Reference, int]
) -> None:
    """A matrix has the size that its prior gives, or else that of the density which reads it."""

    def size_in(density: Density) -> int:
        first = density.arguments[0].text
        return whole_number(first, f"In {density}, the dimension", 1, limits.MATRIX_ROWS)

    def add(reference: Reference, size: int, is_correlation: bool = False) -> None:
        for word in words_of(reference):
            if not re.fullmatch(NAME, word):
                raise BridgeError(f"{reference} is not the name of a matrix, such as {{Sigma,m}}.")
            parameters.declare_matrix(reference.equation, word, size, is_correlation)

    for prior in priors:
        for subject in prior.subjects:
            if is_matrix_prior(density := prior.density):
                add(subject, size_in(density), density.name == "lkj" and len(density.arguments) < 3)
            elif subject.matrix:
                raise BridgeError(
                    f"The matrix {subject} takes wishart(), iwishart(), jeffreys(d) or lkj(), "
                    f"not {density}."
                )
    for reference, size in sizes.items():
        if reference.matrix:
            add(reference, size)
    for prior in priors:
        for reference in (r for own in prior.formulas for r in own.references if r.matrix):
            if not parameters.matrix_named(reference):
                add(reference, size_in(prior.density))


def lone_variable_notes(found: set[Parameter], variables: Variables, used: list[Atom]) -> list[str]:
    unused = set(variables.data.columns) - {atom.name for atom in used}
    return sorted(
        f"{{{p}}} is a single parameter. For a linear combination write {{{p}, xb}}."
        for p in found
        if p.equation and p.name in unused
    )
