"""Record what each parameter with an improper prior does to the likelihood.

An improper prior's arbitrary constant cancels from a Bayes factor only if the parameter has the
same meaning and scale in both models. Names cannot show that, but two measurements can. Both start
from a neutral point, where slopes are 0 and scales are 1, so that further terms drop out.

- A *trace* is the log likelihood along the parameter's axis. Models that are the same, or that
  have a submodel in common, share it. A second is taken near the posterior, since a user's function
  may fail at the neutral point.
- *Peaks* are the values of the parameter that fit single rows best. Models of the same location,
  mean or scale share them, whatever the distribution of their errors.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Axis, Graph, Node
from bridge.graph.sums import restrict
from bridge.model.build import Model
from bridge.model.target import Target
from bridge.model.transforms import Transform
from bridge.post.loo import row_values
from bridge.report.result import json_number

Role = dict[str, list[Any]]
"""One parameter's "traces" and "peaks", in types that JSON holds."""
_LEAST_EXPONENT, _HALVINGS, _CHANGE = -40, 6, 0.0517
_STEPS, _ASIDE = np.array([1.0, 0.37, -0.61]), 0.37
_LEVEL_TOLERANCE, _TOLERANCE, _ROUNDING = 1e-5, 2e-3, 1e-9
_MOST_CELLS, _MOST_TRACED, _MOST_CHILDREN = 10**6, 200, 3
_ROWS, _FEWEST_PEAKS, _MOST_PARAMETERS_FOR_PEAKS = 32, 3, 50


def measure_roles(
    model: Model, target: Target, chains: Chains, improper: list[str]
) -> dict[str, Role]:
    """Return the roles of the parameters that are named. A hyperparameter has its children's."""
    subjects = {name: _in_likelihood(model, model.names.index(name)) for name in improper}
    positions = sorted({j for children in subjects.values() for j in children})
    if not 0 < len(positions) <= min(_MOST_TRACED, _MOST_CELLS // len(model.names)):
        return {}
    traces: dict[int, list[float | None]] = {}
    for point in _neutral_points(model, target, positions):
        traces |= _trace(target, point, [j for j in positions if j not in traces])
        if len(traces) == len(positions):
            break
    nearby = _trace(target, _round_posterior(target, chains), positions)
    peaks = _find_peaks(model, chains, next(_neutral_points(model, target, [])), positions)
    return {
        name: {
            "traces": [x[j] for x in (traces, nearby) for j in children if j in x],
            "peaks": [peaks[j] for j in children if j in peaks],
        }
        for name, children in subjects.items()
    }


def is_same_role(first: Role, second: Role) -> bool:
    """Tell whether the measurements show that two parameters have one meaning and scale."""
    return any(
        agree(np.array(a, float), np.array(b, float))
        for kind, agree in (("traces", _traces_agree), ("peaks", _peaks_agree))
        for a in first.get(kind, [])
        for b in second.get(kind, [])
    )


def _traces_agree(first: Floats, second: Floats) -> bool:
    is_level = abs(first[0] - second[0]) <= _LEVEL_TOLERANCE * abs(first[0])
    errors, size = np.abs(first[2:] - second[2:]), np.nanmax(np.abs(first[2:]))
    return bool(is_level and first[1] == second[1] and not (errors > _TOLERANCE * size).any())


def _peaks_agree(first: Floats, second: Floats) -> bool:
    if len(first) != len(second):
        return False
    is_known = np.isfinite(first + second)
    is_close = np.allclose(first[is_known], second[is_known], _TOLERANCE, 0)
    return is_close and len(np.unique(first[is_known])) >= _FEWEST_PEAKS


def _in_likelihood(model: Model, position: int) -> list[int]:
    """Return the parameter itself, or else the first few through which it reaches the data."""
    parameters, generation = list(model.parameters.positions), [position]
    for _ in model.priors:
        if reached := [j for j in generation if parameters[j] in model.declared.in_likelihood]:
            return reached[:_MOST_CHILDREN]
        priors = (prior for prior in model.priors if prior.hyperparameters & {*generation})
        generation = [j for prior in priors for j in prior.positions]
    return []


def _neutral_points(model: Model, target: Target, improper: list[int]) -> Iterator[Floats]:
    """The first may be infeasible, as under an identity link, or hide a factor of a product."""
    transform = Transform(model.parameters.point, model.supports)
    point, (lower, upper) = transform.constrain(np.zeros((1, len(model.names))))[0], target.ranges.T
    is_plain = [x.lower.is_known and x.upper.is_known and not x.constraint for x in model.supports]
    for value in (1.0, 0.0):
        point = np.where(np.array(is_plain) & (lower < value) & (value < upper), value, point)
    yield point
    is_zero, everything = point == 0, np.arange(len(point))
    is_constant = np.array([name.endswith(":_cons") for name in model.names])
    for is_moved in (is_constant, np.isin(everything, improper), everything >= 0):
        for value in (_ASIDE, -_ASIDE) if (is_moved & is_zero).any() else ():
            yield np.where(is_moved & is_zero, value, point)


def _round_posterior(target: Target, chains: Chains) -> Floats:
    """Return a point near the posterior, rounded so coarsely that other runs choose it too."""
    draws = chains.draws[0, : _MOST_CELLS // target.dimension, : target.dimension]
    lower, median, upper = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
    with np.errstate(all="ignore"):
        unit = 4.0 ** np.ceil(np.log2(upper - lower) / 2 + 0.5)
        coarse = np.round(median / unit) * unit
        power = np.sign(median) * 2.0 ** np.round(np.log2(np.abs(median)))
    point = median
    for values in (power, coarse):
        is_inside = (values > target.ranges[:, 0]) & (values < target.ranges[:, 1])
        point = np.where(is_inside, values, point)
    return np.asarray(point)


def _trace(target: Target, point: Floats, positions: list[int]) -> dict[int, list[float | None]]:
    """Return the log likelihood at a point, a step along each axis, and the changes over it.

    The step is a power of 2 that the likelihood itself chooses, by bisection.
    """

    def log_likelihood(steps: Floats) -> Floats:
        points = np.tile(point, (len(positions), 1))
        points[np.arange(len(positions)), positions] += steps
        is_inside = np.all(points == np.clip(points, *target.ranges.T), axis=1, keepdims=True)
        values = target.log_likelihood(np.where(is_inside, points, point))
        return np.where(is_inside.ravel() & np.isfinite(values), values, np.nan)

    if not np.isfinite(level := float(target.log_likelihood(point[None])[0])):
        return {}
    exponents = np.full(len(positions), _LEAST_EXPONENT)
    for jump in 2 ** np.arange(_HALVINGS)[::-1]:
        change = np.abs(log_likelihood(2.0 ** (exponents + jump)) - level)
        exponents += np.where(change < _CHANGE * (1 + abs(level)), jump, 0)
    changes = np.transpose([log_likelihood(step * 2.0**exponents) - level for step in _STEPS])
    return {
        j: [level, exponent, *map(json_number, row)]
        for j, exponent, row in zip(positions, exponents.tolist(), changes.tolist(), strict=True)
        if abs(row[0]) > _ROUNDING * (1 + abs(level))
    }


def _find_peaks(
    model: Model, chains: Chains, point: Floats, positions: list[int]
) -> dict[int, list[float | None]]:
    """A built-in likelihood with a predictor needs none, since its link is known."""
    is_written = model.evaluator or any(not x.part.law.predictors for x in model.contributions)
    if not is_written or model.callback or len(point) > _MOST_PARAMETERS_FOR_PEAKS:
        return {}
    rows = row_values(model, chains)
    if rows is None or not isinstance(rows.node, Node) or not rows.node.axis:
        return {}
    chosen = np.unique(np.linspace(0, rows.axis.size - 1, _ROWS).astype(np.int64))
    node = restrict(rows.node, rows.axis, chosen, Axis("some rows", len(chosen)))
    graph = Graph(model.parameters.point, (node,))
    return {j: list(map(json_number, _peaks_along(graph, point, j).tolist())) for j in positions}


def _peaks_along(graph: Graph, point: Floats, position: int) -> Floats:
    """Return each row's best value, or NaN if that is 0 or infinite, or if the row has none."""

    def log_likelihoods(values: Floats) -> Floats:
        points = np.tile(point, (len(values), 1))
        points[:, position] = values
        (logs,) = evaluate(graph, points)
        return np.where(np.isfinite(logs), logs, -np.inf)

    sizes = 2.0 ** np.arange(_LEAST_EXPONENT, -_LEAST_EXPONENT)
    grid = np.concatenate([sizes, -sizes])
    logs = log_likelihoods(grid)
    best, rows, width = grid[logs.argmax(axis=0)], np.arange(logs.shape[1]), 1.0
    for _ in range(_HALVINGS):
        tries = best * 2.0 ** np.linspace(-width, width, 9)[:, None]
        logs = np.array(
            [block[rows, rows] for block in np.split(log_likelihoods(tries.ravel()), 9)]
        )
        best, width = tries[logs.argmax(axis=0), rows], width / 4
    around = np.array([log_likelihoods(best * factor)[rows, rows] for factor in (0.9, 1.1)])
    is_peak = np.isfinite(around) & (around < logs.max(axis=0) - 1000 * _ROUNDING)
    return np.where(is_peak.all(axis=0), best, np.nan)
