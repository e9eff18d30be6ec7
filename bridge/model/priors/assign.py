"""Attach one prior to every parameter."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bridge.errors import BridgeError, listed, suggestion
from bridge.graph.nodes import Node, as_node, constant
from bridge.graph.sums import sum_rows
from bridge.model.arguments import bind_arguments, check_known
from bridge.model.declarations import Declarations
from bridge.model.distributions import DISTRIBUTIONS, FLAT, Distribution, index_of
from bridge.model.domains import PROBABILITY, Argument
from bridge.model.expressions import Scope
from bridge.model.functions import FUNCTIONS
from bridge.model.matrices import matrix_in
from bridge.model.naming import GENERIC_PRIORS, is_matrix_prior
from bridge.model.parameters import Parameter, abridged, braced
from bridge.model.priors import Prior, constrained, independent, normals, positions_read, shrinkage
from bridge.model.priors.request import JOINT_PRIORS, Request
from bridge.model.priors.truncation import truncated
from bridge.plugins import with_plugins
from bridge.syntax import scan
from bridge.syntax.model import Density, Formula, PriorStatement
from bridge.syntax.references import Reference

__all__ = ["build_priors", "constrained", "normals", "priors_of", "shrinkage"]
_ROUNDING = 0.021
Defaults = Callable[[list[Parameter]], list[Prior]]


def build_priors(
    statements: Sequence[PriorStatement],
    declared: Declarations,
    defaults: Defaults | None = None,
    settled: Sequence[Parameter] = (),
) -> tuple[list[Prior], list[str]]:
    """The priors, and notes for the user. `defaults` serve the likelihood's other parameters.

    The caller sees to those that are `settled`.
    """
    parameters = declared.parameters
    priors, unused, owner = list[Prior](), [], dict[Parameter, PriorStatement]()
    for statement in statements:
        found = [p for r in statement.subjects for p in parameters.find(r, "has a prior")]
        subjects = [parameter for parameter in dict.fromkeys(found) if parameter.is_sampled]
        for parameter in subjects:
            if (first := owner.setdefault(parameter, statement)) is not statement:
                raise BridgeError(
                    f"{braced([parameter])} has two priors, {first.density} and "
                    f"{statement.density}. Each parameter takes exactly one."
                )
        if subjects:
            priors += priors_of(statement, subjects, declared)
        else:
            named = braced(found) or " ".join(map(str, statement.subjects))
            unused.append(f"The prior for {named} is not used: it is a base or omitted.")
    covered = {*settled, *(parameter for prior in priors for parameter in prior.subjects)}
    lacking = [parameter for parameter in parameters.positions if parameter not in covered]
    notes = _check_loose_parameters(priors, lacking, declared)
    if defaults:
        priors += (usual := defaults(lacking))
        covered = {parameter for prior in usual for parameter in prior.subjects}
        lacking = [parameter for parameter in lacking if parameter not in covered]
    for name, matrix in parameters.matrices.items():
        if matrix.members[0] in lacking:
            example = (
                f"prior({{{name},m}}, iwishart({matrix.size},{matrix.size + 1},I({matrix.size})))"
            )
            raise BridgeError(f"No prior for the matrix {{{name},m}}. Add one, such as {example}.")
    if lacking:
        names = listed(f"{{{parameter}}}" for parameter in abridged(lacking))
        raise BridgeError(
            f"No prior for {names}. Every parameter needs one: "
            f"add prior({braced(abridged(lacking)[:6])}, ...)."
        )
    return priors, unused + notes


def _check_loose_parameters(
    priors: list[Prior], lacking: list[Parameter], declared: Declarations
) -> list[str]:
    """Stata samples a parameter that only has a prior. More often it is a slip of the keys."""
    notes = []
    for prior in priors:
        for parameter in prior.subjects:
            if (
                prior.written.name == "jeffreys"
                and parameter in declared.in_priors - declared.in_likelihood
            ):
                notes.append(
                    f"jeffreys on the hyperparameter {{{parameter}}} can make the posterior "
                    "improper at 0, even if the chains never go there. Prefer a proper prior."
                )
            if parameter in declared.in_likelihood or parameter in declared.in_priors:
                continue
            name = f"{{{parameter}}}"
            hint = suggestion(name, (f"{{{other}}}" for other in abridged(lacking)))
            alone = prior.is_fixed and bool(declared.in_likelihood)
            resembles = len(parameter.name) > 2 and suggestion(
                name, (f"{{{p}}}" for p in abridged(declared.in_likelihood))
            )
            if hint or (alone and (lacking or resembles or not prior.is_known_proper)):
                if hint:
                    raise BridgeError(f"{name} has a prior but is not in the model.{hint}")
                reference = Reference(parameter.equation, parameter.name)
                raise declared.parameters.not_in_model(reference, "has a prior")
            if alone:
                notes.append(f"{name} is not in the likelihood, so it is drawn from its prior.")
    return notes


def priors_of(
    statement: PriorStatement, subjects: list[Parameter], declared: Declarations
) -> list[Prior]:
    """One statement may need several, as for a list of matrices."""
    parameters, scope = declared.parameters, declared.sample.scope
    spelling = _spelling(statement.density)
    written = replace(statement.density, name=spelling.lower())
    context = f"In prior({braced(subjects)}, {written})"
    cells = {member for matrix in parameters.matrices.values() for member in matrix.members}
    if not is_matrix_prior(written) and cells.intersection(subjects):
        raise BridgeError(f"{context} the entries of a matrix cannot have priors of their own.")
    if spelling in JOINT_PRIORS and (written.arguments or written.name != "jeffreys"):
        if statement.limits:
            raise BridgeError(f"{context} truncate() is not allowed: the prior is not univariate.")
        return JOINT_PRIORS[spelling](Request(written, subjects, declared))
    is_generic = spelling in GENERIC_PRIORS
    distribution, arguments = (FLAT, []) if is_generic else _univariate(written, scope)
    suffix = f" truncate({','.join(own.text for own in statement.limits)})" * bool(statement.limits)
    limits = [scope.translate(own.tree) for own in statement.limits]
    if any(argument.axis for argument in (*arguments, *limits)):
        raise BridgeError(f"{context} an argument is a variable. Put parameters in braces.")
    if limits:
        distribution, arguments = truncated(distribution, arguments, limits, is_generic)
    prior = independent(written, subjects, distribution, arguments, parameters, suffix=suffix)
    if positions_read(arguments) & set(prior.positions):
        raise BridgeError(f"{context} a parameter is an argument of its own prior.")
    lower, upper = map(as_node, distribution.support(*arguments))
    if lower.is_known and upper.is_known and not lower.value < upper.value:
        raise BridgeError(f"{context} the lower limit must be below the upper.")
    if not is_generic:
        return [prior]
    (value,) = bind_arguments(written, [Argument("expression")], scope)
    value = FUNCTIONS["ln"].build(value) if written.name == "density" else value
    total = sum_rows(value, scope.axis, declared.sample.weight) if value.axis else value
    total += prior.log_density
    return [replace(prior, distribution=None, arguments=[value, *arguments], log_density=total)]


def _univariate(written: Density, scope: Scope) -> tuple[Distribution, list[Node]]:
    if written.name == "index":
        rows = [row for own in written.arguments for row in matrix_in(scope, own.text)]
        chances = [cell for row in rows for cell in row]
        for chance in chances:
            check_known(chance, PROBABILITY, f"In {written}, each probability", scope)
        whole = sum(chances, constant(0))
        if whole.is_known and not (np.abs(whole.value - 1) <= _ROUNDING).all():
            raise BridgeError(f"In {written} the probabilities must sum to 1.")
        return index_of(len(chances)), chances
    distribution = DISTRIBUTIONS[written.name]
    if (
        written.name.startswith("half")
        and len(written.arguments) == len(distribution.arguments) - 1
    ):
        written = Density(written.name, (Formula("0"), *written.arguments), ("", *written.keywords))
    return distribution, bind_arguments(written, distribution.arguments, scope)


def _spelling(written: Density) -> str:
    word = "lognormal" if scan.spelt(written.name, ["LNORMal"]) else written.name

    def spellings() -> list[str]:
        own = [distribution.spelling for distribution in DISTRIBUTIONS.values()]
        return [*own, "index", *GENERIC_PRIORS, *JOINT_PRIORS]

    if found := with_plugins(lambda: next((x for x in spellings() if scan.spelt(word, [x])), None)):
        return found
    names = [spelling.lower() for spelling in spellings()]
    hint = suggestion(word, names) or f" The priors are {listed(dict.fromkeys(names), 60)}."
    raise BridgeError(f"{word} is not a prior distribution.{hint}")
