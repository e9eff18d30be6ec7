"""Default priors for the auxiliary parameters in which a likelihood levels off.

A vague prior has nearly all its mass on such a plateau, and so has the posterior, although the
data may favour the values before it.
"""

import math
from dataclasses import replace

import numpy as np

from bridge.graph.nodes import Node, constant
from bridge.model.contributions import Contribution
from bridge.model.declarations import Declarations
from bridge.model.distributions import NORMAL
from bridge.model.parameters import Parameter
from bridge.model.priors import Prior, independent
from bridge.model.priors.standard_deviations import HalfT, prior_on_log_sd, prior_on_variance
from bridge.model.priors.weak import PROBIT_UNIT, combine, standardised_priors
from bridge.model.rough import moments
from bridge.model.standard_inputs import standardise
from bridge.syntax.model import parse_density
from bridge.syntax.prefix import DefaultPriors

PLATEAU = "plateau"
_SDS = {
    "athrho": 1.0,
    "kappa": 2.0,
    "lnalpha": 2.5,
    "lndelta": 2.5,
    "inflate": 2.5,
}
"""By the name of a parameter or an equation. The first makes rho nearly uniform."""
_SLOPES = 1.5
"""The sd of an equation's standardised slopes, over that of its constant."""
_KNEE = 2.0
"""In sds of the outcome. Only a normal that is cut above its mean has a much larger sd."""


def plateau_priors(
    asked: DefaultPriors, lacking: list[Parameter], part: Contribution, declared: Declarations
) -> list[Prior]:
    """Return the priors of those that are `lacking` one, where no option chooses it."""
    priors = _ridge_priors(asked, lacking, part, declared) if part.likelihood.has_ridge else []
    if asked.sd is not None:
        return priors
    for parameter in lacking:
        if not parameter.equation and (sd := _SDS.get(parameter.name)):
            written = parse_density(f"normal(0,{sd**2:g})", "prior")
            arguments = [constant(0), constant(sd**2)]
            priors.append(
                independent(
                    written, [parameter], NORMAL, arguments, declared.parameters, origin=PLATEAU
                )
            )
    for name in (argument.name for argument in part.likelihood.arguments):
        if name in _SDS and name in declared.parameters.forms:
            sd = _SDS[name] / (PROBIT_UNIT if name in asked.probits else 1)
            scaled = standardised_priors(declared, name, lacking, NORMAL, _SLOPES * sd, sd, PLATEAU)
            priors += [replace(prior, is_data_scaled=False) for prior in scaled]
    return priors


def _ridge_priors(
    asked: DefaultPriors, lacking: list[Parameter], part: Contribution, declared: Declarations
) -> list[Prior]:
    """A truncated normal tends to an exponential as its variance v and its mean go off together.

    With k coefficients the volume of that ridge grows as v^k, so past a knee the prior of v falls
    faster than that, by enough for the posterior to have a variance.
    """
    parameters, (equation,) = declared.parameters, part.part.outcomes
    response, in_units = part.response(equation), part.likelihood.response
    *_, lower, upper = part.part.law.data_nodes(part.part.sample.scope)
    assert response is not None and in_units
    if not any(np.isfinite(in_units(limit).value).any() for limit in (lower, upper)):
        return []
    (outcome,) = part.outcomes
    is_inside = ((outcome <= lower) | (outcome >= upper)).value == 0
    weights = part.frequencies.value * np.ones(len(response))
    variance = moments(response[is_inside], weights[is_inside])[0]
    if not variance > 0:
        return []
    df = 2 * len(parameters.form_positions(equation)) + 8
    half_t = HalfT(_KNEE * math.sqrt(variance) / df**0.25, df, power=4)
    if (subject := Parameter("", "sigma2")) in lacking and not asked.has_igamma:
        return [prior_on_variance(half_t, subject, parameters, PLATEAU)]
    for subject in (Parameter("", "lnsigma"), Parameter("lnsigma", "_cons")):
        if subject in lacking and asked.sd is None:
            subject = lacking[lacking.index(subject)]
            shift = _slopes_at_means(subject.equation, declared)
            return [prior_on_log_sd(half_t, subject, shift, parameters, PLATEAU)]
    return []


def _slopes_at_means(equation: str, declared: Declarations) -> Node:
    if equation not in declared.parameters.forms:
        return constant(0)
    standard = standardise(declared, equation)
    slopes, weights = standard.members[:-1], standard.at_means[None, :-1]
    return combine(declared.parameters, slopes, weights, None)
