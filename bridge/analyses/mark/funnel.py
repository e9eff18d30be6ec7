"""Sample the betas of hyperdistributions on a scale that has no funnel.

Given the standard deviations and correlations, the betas and their means would be jointly normal
if the likelihood were. Each is sampled as its distance from that normal, in standard deviations.
This is the non-centred form where histories are few, and the centred one where they are many.
However rough the approximation, the posterior is unchanged.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.graph import structure
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, Node, constant, data, substitute
from bridge.graph.ops import log, sqrt, square
from bridge.model.build import Model
from bridge.model.constraints import Constraint, Mapped
from bridge.model.priors import positions_read
from bridge.model.supports import Support
from bridge.model.target import Target
from bridge.model.transforms import Transform
from bridge.sampling.optimise import find_mode

_UNBOUNDED = Support(constant(-np.inf), constant(np.inf))
_TYPICAL_SIGMA, _WIDE = 0.4, 3.0
_LEAST_INFORMATION = 1e-4
_LEAST_COST_TO_COMPILE = 5000


class Residual(NamedTuple):
    """A beta's prior: this sum of parameters, by position, is normal about 0."""

    position: int
    terms: dict[int, Node]
    variance: Node
    mean: dict[int, float]
    """The beta's own mean, as such a sum."""


@dataclass(frozen=True)
class Standardised(Constraint):
    ordinary: Transform
    """That of the standard deviations and correlations."""
    to_values: Graph
    """From the free values of all parameters to their values, and the log Jacobian."""
    to_scores: Graph

    def forward(self, free: Sequence[Node], natural: Sequence[Node]) -> Mapped:
        point = self.to_values.point
        assert point.axis is not None
        given = structure.assemble(dict(zip(self.positions, free, strict=True)), point.axis)
        *values, log_jacobian = substitute(self.to_values.outputs, {point: given})
        return Mapped(values, log_jacobian, {})

    def inverse(self, values: Floats) -> Floats:
        assert self.to_scores.point.axis is not None
        whole = np.zeros((len(values), self.to_scores.point.axis.size))
        whole[:, self.positions] = values
        whole[:, self.positions] = np.column_stack(evaluate(self.to_scores, whole))
        return self.ordinary.unconstrain(whole)[:, self.positions]


def _expansion(model: Model, residuals: Sequence[Residual]) -> tuple[Floats, Floats]:
    """The log likelihood in each beta, as pull x - information x^2 / 2, near a typical mode."""
    point, size = model.parameters.point, len(model.names)
    root = np.eye(size) / _WIDE
    for own in residuals:
        root[own.position, list(own.mean)] = [-x / _TYPICAL_SIGMA for x in own.mean.values()]
        root[own.position, own.position] = 1 / _TYPICAL_SIGMA
    rows = (
        sum(
            (structure.element(point, j) * row[j] for j in np.flatnonzero(row).tolist()),
            constant(0),
        )
        for row in root
    )
    penalty = sum(map(square, rows), constant(0)) * -0.5
    target = Target(replace(model, log_prior=penalty, supports=[_UNBOUNDED] * size))
    target.compiles = target.cost > _LEAST_COST_TO_COMPILE
    mode, prior = find_mode(target, np.zeros(size)), root.T @ root
    curvature = (np.linalg.pinv(mode.frame) ** 2).sum(axis=0) - np.diag(prior)
    information = np.fmax(curvature, _LEAST_INFORMATION)
    return prior @ mode.point + information * mode.point, information


def _normal_equations(
    model: Model, residuals: Sequence[Residual], order: Sequence[int]
) -> tuple[dict[int, dict[int, Node]], dict[int, Node]]:
    """The precision's rows, from the diagonal on, and the precision times the mean."""
    place, zero = {position: j for j, position in enumerate(order)}, constant(0)
    cells: dict[int, dict[int, Node]] = {j: defaultdict(lambda: zero) for j in order}
    pull, information = _expansion(model, residuals)
    pulls = dict.fromkeys(order, zero)
    for own in residuals:
        cells[own.position][own.position] += data(information[own.position])
        pulls[own.position] += data(pull[own.position])
        drawn = sorted(place.keys() & own.terms, key=place.__getitem__)
        given = (
            x * structure.element(model.parameters.point, j)
            for j, x in own.terms.items()
            if j not in place
        )
        offset, precision = sum(given, zero), 1 / own.variance
        for i, j in itertools.combinations_with_replacement(drawn, 2):
            cells[i][j] += own.terms[i] * own.terms[j] * precision
        for j in drawn if offset is not zero else ():
            pulls[j] -= own.terms[j] * offset * precision
    means = place.keys() - {own.position for own in residuals}
    for prior in model.priors:
        moments = prior.moments if prior.distribution and prior.is_fixed else None
        mean, variance = (moments.means[0], moments.covariance[0][0]) if moments else (zero, 1e4)
        for j in means.intersection(prior.positions):
            cells[j][j] += 1 / variance
            pulls[j] += mean / variance
    return cells, pulls


def without_funnel(model: Model, residuals: Sequence[Residual]) -> Model:
    """Unchanged if the limits of a hyperparameter read another, or it is discrete."""
    point, supports = model.parameters.point, model.supports
    means = sorted({j for own in residuals for j in own.mean})
    order = [own.position for own in residuals[::-1]]
    order += [j for j in means if supports[j].is_unbounded]
    read = positions_read([x for own in residuals for x in (own.variance, *own.terms.values())])
    read |= {j for own in read for j in getattr(supports[own].constraint, "positions", ())}
    positions = sorted({*order, *means, *read})
    if any(supports[j].is_discrete or positions_read(supports[j][:2]) for j in positions):
        return model

    cells, pulls = _normal_equations(model, residuals, order)
    for i in order:
        later = [j for j in order if j != i and j in cells[i]]
        for count, j in enumerate(later):
            share = cells[i][j] / cells[i][i]
            pulls[j] -= share * pulls[i]
            for k in later[count:]:
                cells[j][k] -= share * cells[i][k]

    def centre(i: int, values: dict[int, Node]) -> Node:
        others = (cell * values[j] for j, cell in cells[i].items() if j != i)
        return (pulls[i] - sum(others, constant(0))) / cells[i][i]

    given = {j: structure.element(point, j) for j in positions}
    values, scores, log_jacobian = dict(given), dict(given), constant(0)
    for i in reversed(order):
        values[i] = centre(i, values) + given[i] / sqrt(cells[i][i])
        scores[i] = (given[i] - centre(i, given)) * sqrt(cells[i][i])
        log_jacobian -= log(cells[i][i]) / 2
    own = [support if j in given else _UNBOUNDED for j, support in enumerate(supports)]
    ordinary = Transform(point, own)
    *outputs, log_jacobian = substitute([*values.values(), log_jacobian], {point: ordinary.values})
    to_values = Graph(ordinary.free, (*outputs, log_jacobian + ordinary.log_jacobian))
    whole = Standardised(positions, ordinary, to_values, Graph(point, tuple(scores.values())))
    own = [x._replace(constraint=whole) if j in given else x for j, x in enumerate(supports)]
    return replace(model, supports=own)
