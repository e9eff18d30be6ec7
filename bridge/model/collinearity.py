"""Tell which coefficients of a collinear design the priors identify."""

from collections.abc import Iterable, Sequence

from bridge.model.design import Coefficient, Design
from bridge.model.distributions import DISTRIBUTIONS
from bridge.model.naming import GENERIC_PRIORS
from bridge.model.parameters import Parameters, words_of
from bridge.model.variables import Variables
from bridge.syntax import scan
from bridge.syntax.model import PriorStatement

_NEED_FULL_RANK = ["zellnersg", "zellnersg0"]


def _is_proper(prior: PriorStatement) -> bool:
    """A density() is taken at its word. If it does not integrate, the verdict says so."""
    name = prior.density.name
    if prior.limits and all(limit.text != "." for limit in prior.limits):
        return True
    if scan.spelt(name, GENERIC_PRIORS):
        return any(formula.references for formula in prior.density.arguments)
    improper = [x.spelling for x in DISTRIBUTIONS.values() if x.draw is None]
    return not scan.spelt(name, [*improper, *_NEED_FULL_RANK])


def find_proper_priors(
    priors: Sequence[PriorStatement] | None,
    equations: Iterable[str],
    equation: str,
    variables: Variables,
    coefficients: list[Coefficient],
) -> dict[Coefficient, bool]:
    """For each coefficient of an equation that has a prior, return whether that is proper.

    `priors` is None where an evaluator holds them, which is taken at its word too.
    """
    if priors is None:
        return dict.fromkeys(coefficients, True)
    # Omitting a column renames its coefficient, so the model's own parameters do not yet exist.
    parameters, is_proper = Parameters(variables), dict[Coefficient, bool]()
    for name in equations:
        parameters.declare_form(name, Design(coefficients if name == equation else [], None, []))
    for prior in priors:
        for subject in prior.subjects:
            if subject.members:
                words = words_of(subject)
                named = [p for word in words for p in parameters.find_word(subject.equation, word)]
            elif parameters.equation_named(subject.equation) == equation:
                named = parameters.in_equation(equation)
            else:
                named = []
            is_proper |= {p.coefficient: _is_proper(prior) for p in named if p.coefficient}
    return is_proper
