"""Independent priors on the coefficients of centred and scaled inputs."""

import math

import numpy as np

from bridge.arrays import Floats
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node, constant, data
from bridge.model.contributions import Contribution
from bridge.model.declarations import Declarations
from bridge.model.distributions import CAUCHY, NORMAL, Distribution
from bridge.model.parameters import Parameter, Parameters
from bridge.model.priors import Prior, axis_for, independent, values_of
from bridge.model.rough import moments
from bridge.model.standard_inputs import standardise
from bridge.syntax.model import parse_density

WEAK = "weak"
_SLOPE_SCALE, _CONSTANT_SCALE, PROBIT_UNIT = 2.5, 10.0, 1.6


def weak_priors(
    declared: Declarations,
    contribution: Contribution,
    equation: str,
    lacking: list[Parameter],
    is_probit: bool,
) -> list[Prior]:
    """Return the priors of Gelman, Jakulin, Pittau and Su (2008), with arm::bayesglm's scales."""
    is_main, count = equation in contribution.part.outcomes, declared.sample.size
    unit = PROBIT_UNIT if is_probit else 1.0
    if is_main and (response := contribution.response(equation)) is not None:
        unit = 2 * math.sqrt(moments(response)[0]) * math.sqrt(count / max(count - 1, 1)) or 1.0
    everything = list(declared.parameters.positions)
    cuts = [everything[position] for position in contribution.order] if is_main else []
    scales = _SLOPE_SCALE * unit, _CONSTANT_SCALE * unit
    return standardised_priors(declared, equation, lacking, CAUCHY, *scales, WEAK, cuts)


def standardised_priors(
    declared: Declarations,
    equation: str,
    lacking: list[Parameter],
    distribution: Distribution,
    slope_scale: float,
    constant_scale: float,
    origin: str,
    cuts: list[Parameter] | None = None,
) -> list[Prior]:
    """Return priors for those of an equation's coefficients and `cuts` that are `lacking` one.

    `distribution` is normal or Cauchy, about 0 for the standardised coefficients. So the prior of a
    coefficient as it is reported has a location that depends on those of higher-order terms, and
    the priors still multiply to a density, whichever coefficients the user has given another.
    """
    parameters, standard = declared.parameters, standardise(declared, equation)
    members, weights = standard.members, -standard.loadings
    np.fill_diagonal(weights, 0)
    scales = np.where(standard.is_intercept, constant_scale, slope_scale) / standard.spreads

    def build(subjects: list[Parameter], rows: Floats, sizes: list[float]) -> Prior:
        name, power = distribution.spelling.lower(), 2 if distribution is NORMAL else 1
        arguments, axis = [size**power for size in sizes], axis_for(len(subjects))
        each = [f"{name}(0,{argument:.6g})" for argument in arguments]
        is_shared, location = len(set(arguments)) == 1, combine(parameters, members, rows, axis)
        return independent(
            parse_density(each[0] if is_shared else f"{name}(0,scaled)", "prior"),
            subjects,
            distribution,
            [location, constant(arguments[0]) if is_shared else data(arguments, axis)],
            parameters,
            suffix="" if location.is_known else " at the means",
            origin=origin,
            is_data_scaled=True,
            each=each,
        )

    priors, without_prior = [], set(lacking)
    is_lacking = np.array([member in without_prior for member in members], bool)
    depths = _count_depths(weights != 0)
    for is_intercept, depth in sorted({*zip(standard.is_intercept, depths, strict=True)}):
        chosen = is_lacking & (depths == depth) & (standard.is_intercept == is_intercept)
        if subjects := [members[j] for j in np.flatnonzero(chosen)]:
            priors.append(build(subjects, weights[chosen], scales[chosen].tolist()))
    if subjects := [cut for cut in cuts or [] if cut in lacking]:
        priors.append(build(subjects, standard.at_means[None], [constant_scale] * len(subjects)))
    return priors


def _count_depths(depends: Floats) -> Floats:
    """Return for each row of depends[member, member] the length of its longest chain."""
    depths = np.zeros(len(depends))
    for _ in depends:
        deeper = np.where(depends, depths + 1, 0).max(axis=1)
        if (deeper == depths).all():
            break
        depths = deeper
    return depths


def combine(
    parameters: Parameters, members: list[Parameter], weights: Floats, axis: Axis | None
) -> Node:
    """Return weights[row, member] times the members: a scalar for one row, else along `axis`."""
    is_used = weights.any(axis=0)
    used = [members[j] for j in np.flatnonzero(is_used)]
    if not used:
        return constant(0)
    across = Axis("terms", len(used))
    values = values_of(parameters, used, across)
    if len(weights) == 1 or axis is None:
        return structure.total(values * data(weights[0, is_used], across), across)
    return structure.matvec(nodes.matrix(weights.T[is_used], axis, across), values)
