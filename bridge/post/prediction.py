"""Simulate outcomes, a block at a time, so that all draws of all rows never exist at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError
from bridge.graph.evaluate import by_columns, evaluate
from bridge.graph.nodes import Axis, Graph, Node
from bridge.graph.sums import restrict
from bridge.model.outlook import Outlook
from bridge.sampling.streams import Purpose, stream
from bridge.threads import parallel_map

CELLS_AT_ONCE = 1 << 17
Statistic = Callable[[Floats], Floats]
"""From values[draw, row] to a number for each draw."""


def _moment(x: Floats, order: int) -> Floats:
    centred = x - x.mean(axis=1, keepdims=True)
    return np.asarray((centred**order).mean(axis=1) / x.var(axis=1) ** (order / 2))


STATISTICS: dict[str, Statistic] = {
    "mean": lambda x: x.mean(axis=1),
    "sum": lambda x: x.sum(axis=1),
    "variance": lambda x: x.var(axis=1) * x.shape[1] / np.float64(x.shape[1] - 1),
    "sd": lambda x: np.sqrt(STATISTICS["variance"](x)),
    "min": lambda x: x.min(axis=1),
    "max": lambda x: x.max(axis=1),
    "median": lambda x: np.median(x, axis=1),
    "skewness": lambda x: _moment(x, 3),
    "kurtosis": lambda x: _moment(x, 4),
    "zeros": lambda x: (x == 0).mean(axis=1),
}


def _checked(make: Callable[[], Floats], what: str) -> Floats:
    if np.isnan(values := np.asarray(make(), float)).any():
        raise BridgeError(f"At some draws and rows, the {what} does not exist.")
    return values


class Block:
    """Some draws of some rows, each as [draw, row]."""

    def __init__(self, mean: Callable[[], Floats], simulate: Callable[[], Floats]) -> None:
        self._mean, self._simulate = mean, simulate

    @cached_property
    def mu(self) -> Floats:
        if np.isinf(values := _checked(self._mean, "expected outcome")).any():
            raise BridgeError("At some draws and rows, the expected outcome is infinite.")
        return values

    @cached_property
    def ysim(self) -> Floats:
        return _checked(self._simulate, "outcome's distribution")

    @property
    def resid(self) -> Floats:
        return self.ysim - self.mu


@dataclass(frozen=True)
class Simulator:
    outlook: Outlook
    axis: Axis
    inputs: Sequence[Node]
    points: Floats
    seed: int
    key: int
    """With the seed, it sets the random numbers."""

    def _block(self, inputs: Sequence[Node], points: Floats, size: int, number: int) -> Block:
        values = evaluate(Graph(self.outlook.point, tuple(inputs)), points)
        whole = [np.broadcast_to(x.reshape(len(points), -1), (len(points), size)) for x in values]
        mean, simulate = self.outlook.likelihood.mean, self.outlook.likelihood.simulate
        assert simulate

        def simulated() -> Floats:
            try:
                return simulate(stream(self.seed, Purpose.PREDICTION, self.key, number), *whole)
            except ValueError:
                return np.full(1, np.nan)

        return Block(lambda: mean(*whole) if mean else np.full(1, np.nan), simulated)

    def on_rows(self, chosen: Ints) -> "Simulator":
        axis = Axis("block", len(chosen))
        inputs = [restrict(node, self.axis, chosen, axis) for node in self.inputs]
        return replace(self, axis=axis, inputs=inputs)

    def by_draws(self, find: Callable[[Block], Floats], in_parallel: bool = True) -> Floats:
        """What `find` gives for whole replicates, joined along the draws."""
        step = max(1, CELLS_AT_ONCE // self.axis.size)

        def part(start: int) -> Floats:
            return find(self._block(self.inputs, self.points[start:][:step], self.axis.size, start))

        starts = range(0, len(self.points), step)
        return np.concatenate(parallel_map(part, starts) if in_parallel else [*map(part, starts)])

    def by_rows(self, find: Callable[[Block], Floats]) -> Floats:
        """What `find` gives for all the draws of some rows, joined along the rows."""
        step, points = max(1, CELLS_AT_ONCE // len(self.points)), by_columns(self.points)

        def part(start: int) -> Floats:
            own = self.on_rows(np.arange(start, min(start + step, self.axis.size)))
            return find(self._block(own.inputs, points, own.axis.size, start))

        return np.concatenate(parallel_map(part, range(0, self.axis.size, step)))
