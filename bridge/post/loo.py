"""Leave-one-out cross-validation and WAIC.

Vehtari, Gelman and Gabry (2017), "Practical Bayesian model evaluation using leave-one-out
cross-validation and WAIC", Statistics and Computing 27, 1413-1432.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.chains.pareto import SHORTEST_TAIL, fit_tails, tail_length
from bridge.errors import BridgeError
from bridge.graph.evaluate import by_columns, evaluate
from bridge.graph.nodes import Axis, Graph, Node, ordered
from bridge.graph.sums import restrict
from bridge.model.build import Model, by_rows
from bridge.threads import parallel_map

_CELLS_AT_ONCE = 1 << 17


def _log_mean_exp(logs: Floats) -> Floats:
    top = logs.max(axis=1)
    return np.asarray(top + np.log(np.exp(logs - top[:, None]).mean(axis=1)))


def waic(logs: Floats) -> Floats:
    """From log likelihoods [row, draw] to [row; elpd, effective parameters]."""
    penalty = logs.var(axis=1, ddof=1)
    return np.column_stack([_log_mean_exp(logs) - penalty, penalty])


def psis_loo(logs: Floats) -> Floats:
    """To [row; elpd, effective parameters, Pareto k]. The tail is that of independent draws."""
    count, lowest = logs.shape[1], logs.min(axis=1)
    length = tail_length(count)
    ratios = np.partition(lowest[:, None] - logs, count - length - 1, axis=1)
    raw = np.sort(ratios[:, -length:], axis=1)
    body = np.exp(ratios[:, :-length])
    shape, smooth = np.full(len(logs), np.nan), raw
    if length >= SHORTEST_TAIL:
        shape, scale = fit_tails(np.exp(raw) - body[:, -1:])
        survival = np.log1p(-(np.arange(length) + 0.5) / length)
        quantiles = (scale / shape)[:, None] * np.expm1(-shape[:, None] * survival) + body[:, -1:]
        smooth = np.where(np.isfinite(shape)[:, None], np.minimum(np.log(quantiles), 0), raw)
        shape = np.where(np.isnan(shape) & (raw[:, 0] < -1e-9), np.inf, shape)
    # Outside the tail, a weight times the likelihood is the same for every draw.
    weighted = np.column_stack([np.full(len(logs), math.log(count - length)), smooth - raw])
    above = _log_mean_exp(weighted) + math.log(length + 1)
    elpd = lowest + above - np.log(body.sum(axis=1) + np.exp(smooth).sum(axis=1))
    return np.column_stack([elpd, _log_mean_exp(logs) - elpd, shape])


def reliable_shape(draws: int) -> float:
    """The largest Pareto k at which so many draws suffice (Vehtari et al. 2024)."""
    return min(1 - 1 / math.log10(draws), 0.7)


class RowValues(NamedTuple):
    """The log likelihood of each row, and how many observations the row stands for."""

    node: Node | Floats
    axis: Axis
    frequencies: Floats


def called_at_draws(rows_at: Callable[[Floats], Floats], points: Floats) -> Floats:
    """[draw, row]. A callback gives all the rows of a draw at once, so the whole is kept."""
    size = rows_at(points[:1]).shape[1]
    remedy = " Write the function so that it can be translated, or keep fewer draws."
    limits.refuse_past(limits.CELLS // 10, size * len(points), "log likelihoods to keep", remedy)
    if size == 1:
        raise BridgeError("LOO and WAIC need the evaluator to return a value for each row.")
    table, step = np.empty((len(points), size)), max(1, _CELLS_AT_ONCE // size)
    for start in range(0, len(points), step):
        table[start : start + step] = rows_at(points[start : start + step])
    return table


def _candidates(model: Model) -> Iterator[Node]:
    if not model.evaluator:
        yield model.analysis.by_row() if model.analysis else model.row_log_likelihood
        return
    others = by_rows(model.contributions, model.declared, every_row=True)[1]
    whole = [
        x for x in dict.fromkeys(model.summed) if not any(n.op == "pending" for n in ordered([x]))
    ]
    groups = [[x for x in whole if x.axis is axis] for axis in dict.fromkeys(x.axis for x in whole)]
    for node in [*whole[::-1], *(reduce(operator.add, own) for own in groups)]:
        own = others
        if others.axis and node.axis and others.axis.size == node.axis.size:
            own = restrict(others, others.axis, np.arange(node.axis.size), node.axis)
        yield from (node + own, own - node) if own.axis in (None, node.axis) else ()


def row_values(model: Model, chains: Chains) -> RowValues | None:
    """Whatever adds up to the log likelihood that the fit recorded, if anything does."""
    sample, places = model.declared.sample, np.linspace(0, chains.log_likelihood.size - 1, 4)
    points = model.points_in(chains)[places.astype(int)]
    recorded = chains.log_likelihood.ravel()[places.astype(int)]
    if (table := model.row_table) is not None:
        counts = [sample.weight.value] if sample.weight else []
        for weights in (x for x in [*counts, np.ones(table.shape[1])] if len(x) == table.shape[1]):
            if np.allclose(table @ weights, chains.log_likelihood.ravel(), 1e-7, 1e-6):
                return RowValues(table, Axis("rows", len(weights)), weights)
        return None
    for node in _candidates(model):
        axis = node.axis or sample.scope.axis
        if model.declared.outcomes and axis.size != len(model.row_places):
            continue
        weights = sample.weight.value[model.row_places] if sample.weight else np.ones(axis.size)
        (values,) = evaluate(Graph(model.parameters.point, (node,)), points)
        if np.allclose((values.reshape(4, -1) * weights).sum(axis=1), recorded, 1e-7, 1e-6):
            return RowValues(node, axis, weights)
    return None


def pointwise(
    model: Model, own: RowValues, chains: Chains, criterion: Callable[[Floats], Floats]
) -> Floats:
    """A few rows at a time, so that the whole matrix of log likelihoods never exists."""
    points, rows = by_columns(model.points_in(chains)), own.axis
    step = max(1, _CELLS_AT_ONCE // len(points))

    def block(start: int) -> Floats:
        chosen = np.arange(start, min(start + step, rows.size))
        if not isinstance(own.node, Node):
            return criterion(np.ascontiguousarray(own.node[:, chosen].T))
        node = restrict(own.node, rows, chosen, Axis("block", len(chosen)))
        (values,) = evaluate(Graph(model.parameters.point, (node,)), points)
        logs = np.ascontiguousarray(np.broadcast_to(values.T, (len(chosen), len(points))))
        return criterion(logs)

    return np.concatenate(parallel_map(block, range(0, rows.size, step)))


def total(values: Floats, weights: Floats) -> tuple[float, float]:
    """The sum over observations, and its standard error."""
    count, whole = weights.sum(), weights @ values
    return float(whole), float(
        np.sqrt(count * weights @ (values - whole / count) ** 2 / (count - 1))
    )


def stacking_weights(elpd: Floats, weights: Floats) -> Floats:
    """From elpd[row, model]. Yao, Vehtari, Simpson and Gelman (2018), Bayesian Analysis 13."""
    from scipy.optimize import minimize

    densities, shares = np.exp(elpd - elpd.max(axis=1, keepdims=True)), weights / weights.sum()

    def loss(mixture: Floats) -> tuple[float, Floats]:
        # Less the sum of the weights, the maximum falls on the simplex of its own accord.
        mixed = densities @ mixture
        return float(mixture.sum() - shares @ np.log(mixed)), 1 - (shares / mixed) @ densities

    size = elpd.shape[1]
    found = minimize(
        loss,
        np.full(size, 1 / size),
        method="L-BFGS-B",
        jac=True,
        bounds=[(1e-12, 2)] * size,
        options={"ftol": 1e-16, "gtol": 1e-12},
    )
    return np.asarray(np.round(found.x / found.x.sum(), 10))
