"""Tell which coefficients of a collinear design the priors identify."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import columns_of
from bridge.model.design import Coefficient, Design
from bridge.model.distributions import DISTRIBUTIONS
from bridge.model.naming import GENERIC_PRIORS
from bridge.model.parameters import Parameters, words_of
from bridge.model.variables import Variables
from bridge.syntax import scan
from bridge.syntax.model import Density, PriorStatement
from bridge.syntax.references import Reference

_NEED_FULL_RANK = ["zellnersg", "zellnersg0"]
_TRIAL_VALUES, _ROUNDING = (0.1, 0.5, 1.5, -0.1), 1e-7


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
    priors: Sequence[PriorStatement],
    unstated_is_proper: bool,
    equations: Iterable[str],
    equation: str,
    variables: Variables,
    coefficients: list[Coefficient],
) -> dict[Coefficient, bool]:
    """For each coefficient of an equation that has a prior, return whether that is proper.

    `unstated_is_proper` is for an evaluator that holds the prior itself.
    """
    # Omitting a column renames its coefficient, so the model's own parameters do not yet exist.
    parameters = Parameters(variables)
    is_proper = dict.fromkeys(coefficients if unstated_is_proper else [], True)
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


def find_flat_equations(
    parameters: Parameters, log_posterior: Callable[[Floats], Floats]
) -> tuple[PriorStatement, ...]:
    """Return flat priors for the collinear equations that an evaluator's own prior leaves open.

    Its value then stays the same along every direction that leaves the linear form as it is.
    """
    priors, spare = [], np.ones(len(parameters.names), bool)
    for equation in parameters.forms:
        spare[parameters.form_positions(equation)] = False
    for equation, design in parameters.forms.items():
        if not (design.redundant and design.matrix):
            continue
        columns, positions = columns_of(design.matrix), parameters.form_positions(equation)
        norms = np.linalg.norm(columns, axis=1)
        norms[norms == 0] = 1
        directions = np.linalg.svd((columns / norms[:, None]).T, full_matrices=False)[2]
        steps = np.zeros((1 + len(design.redundant), len(spare)))
        steps[1:, positions] = directions[-len(design.redundant) :] / norms * norms.max()
        for value in _TRIAL_VALUES:
            point = np.where(spare, value, 0)
            point[positions[-1]] = value * norms.min() / norms[-1]
            if np.isfinite(level := log_posterior(point[None])[0]):
                points = point + np.vstack([steps, 1000 * steps])
                if np.allclose(log_posterior(points), level, _ROUNDING, _ROUNDING):
                    priors.append(
                        PriorStatement((Reference(equation, ""),), Density("flat", (), ()))
                    )
                break
    return tuple(priors)
