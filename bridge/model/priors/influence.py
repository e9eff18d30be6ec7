"""Find, after a fit, the figures that a default prior has moved.

If the prior is raised to a power, the derivative of a posterior mean in that power is its
covariance with the log prior (Kallioinen, Paananen, Bürkner and Vehtari 2024). So the draws show
what a flat prior would have given, to the first order, with no second fit.
"""

import math
from statistics import NormalDist

import numpy as np

from bridge.arrays import Floats
from bridge.chains.diagnostics import normal_scores
from bridge.errors import listed
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, Node, constant
from bridge.model.build import Model
from bridge.model.covariances import Factor
from bridge.model.distributions import INVERSE_GAMMA, NORMAL
from bridge.model.parameters import Parameters
from bridge.model.priors import Prior
from bridge.model.priors.defaults import DEFAULT, RESCALED
from bridge.model.priors.plateaus import PLATEAU

_MATERIAL_SHIFT = 0.25
"""Of a posterior's centre, in its standard deviations."""
_MATERIAL_STRETCH = 0.1
"""Of its width, as a share of that."""
_END, _STEP = 1.96, 0.4
"""The normal score of a 95% interval's upper end, and a step about it."""
_MOST_DRAWS, _BATCHES, _STANDARD_ERRORS, _MOST_NAMED = 20_000, 20, 2.0, 50


def influential_defaults(model: Model, draws: Floats) -> list[str]:
    """Return a caution that names each parameter whose figures the default priors move, if any.

    `draws` is [chain, draw, parameter].
    """
    parameters, length = model.parameters, min(draws.shape[1], _MOST_DRAWS // len(draws))
    total = sum((_informative_part(prior, parameters) for prior in model.priors), constant(0))
    if total.is_known or length < _BATCHES:
        return []
    draws, graph = draws[:, :length], Graph(parameters.point, (total,))
    log_prior = np.concatenate([evaluate(graph, chain)[0] for chain in draws])
    log_prior -= log_prior.mean()
    # No covariance can be larger than the product of the two standard deviations.
    if not log_prior.std() > min(_MATERIAL_SHIFT, _MATERIAL_STRETCH * math.sqrt(2)):
        return []
    hidden = {member for effects in parameters.hidden for member in effects.members}
    shown = {f"{{{x}}}": draws[:, :, j] for x, j in parameters.positions.items() if x not in hidden}
    is_moved = {name: _is_moved(values, log_prior) for name, values in shown.items()}
    if not any(is_moved.values()):
        return []
    # Any prior moves the far end of a skewed posterior a little, so that alone raises no caution.
    moved = [x for x in shown if is_moved[x] or _is_interval_stretched(shown[x], log_prior)]
    return [
        f"The default prior shapes the posterior of {listed(moved, _MOST_NAMED)}. "
        "The data alone do not settle it: choose a prior, as with prior()."
    ]


def _informative_part(prior: Prior, parameters: Parameters) -> Node:
    """Return a default's log density, less that of the improper prior that it stands in for."""
    if prior.informative_part is not None:
        return prior.informative_part
    if prior.origin not in (DEFAULT, RESCALED, PLATEAU):
        return constant(0)
    if prior.distribution is NORMAL:
        return prior.log_density
    if prior.distribution is INVERSE_GAMMA:
        terms = (-prior.arguments[1] / parameters.scalar(x) for x in prior.subjects)
        return sum(terms, constant(0))
    if prior.written.name == "iwishart":
        (matrix,) = (x for x in parameters.matrices.values() if x.members == prior.subjects)
        cells = parameters.constraint(matrix).cells(list(map(parameters.scalar, matrix.members)))
        scale = [
            prior.arguments[1 + row * matrix.size :][: matrix.size] for row in range(matrix.size)
        ]
        return -0.5 * Factor.of(cells).trace_with(Factor.of(scale))
    return constant(0)


def _is_moved(values: Floats, log_prior: Floats) -> bool:
    """Normal scores stand in for the values, which may have no mean."""
    scores = normal_scores(values).ravel()
    return _exceeds(scores, log_prior, _MATERIAL_SHIFT) or _exceeds(
        scores**2 / 2, log_prior, _MATERIAL_STRETCH
    )


def _is_interval_stretched(values: Floats, log_prior: Floats) -> bool:
    """Judge the 95% interval on the parameter's own scale.

    An end moves with the centre and the spread of the normal scores, times the slope of the
    quantiles there. So a shift towards a long tail widens the interval too.
    """
    scores = normal_scores(values).ravel()
    places = np.add.outer([-_END, _END], [-_STEP, 0, _STEP])
    shares = [NormalDist().cdf(score) for score in places.flat]
    below, ends, above = np.quantile(values, shares).reshape(places.shape).T
    lower, upper = (above - below) / (2 * _STEP) / (ends[1] - ends[0] or np.inf)
    log_width = (upper - lower) * scores + _END * (upper + lower) * scores**2 / 2
    return _exceeds(log_width, log_prior, _MATERIAL_STRETCH)


def _exceeds(statistic: Floats, log_prior: Floats, material: float) -> bool:
    """Whether the prior moves a statistic's mean by more than that, beyond Monte Carlo error."""
    products = (statistic - statistic.mean()) * log_prior
    batches = np.array([batch.mean() for batch in np.array_split(products, _BATCHES)])
    error = batches.std(ddof=1) / math.sqrt(_BATCHES)
    return bool(abs(batches.mean()) - _STANDARD_ERRORS * error > material)
