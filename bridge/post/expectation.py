"""Each row's expected outcome at each draw, with the effects of new groups integrated out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.graph.evaluate import by_columns, evaluate
from bridge.graph.nodes import OPS, Axis, Graph, Node, columns_of, ordered
from bridge.graph.sums import restrict, row_patterns
from bridge.model.effect_priors import EffectPriors
from bridge.model.outlook import Outlook
from bridge.post.prediction import CELLS_AT_ONCE
from bridge.threads import parallel_map

Summary = Callable[[Floats], Floats]
"""From values[..., draw, row] to figures[row, ...]."""


class ExpectedValues(Protocol):
    """Expected outcomes as [draw, row], or the levels' probabilities as [level, draw, row].

    An expectation that diverges is infinite, and one that does not exist is NaN.
    """

    def by_rows(self, summary: Summary) -> Floats:
        """Summarise the draws of each row."""

    def average(self, shares: Floats) -> Floats:
        """Return the weighted mean over the rows, at each draw."""


@dataclass(frozen=True)
class Expectation:
    """`ExpectedValues` from a formula. A block of them is held at a time."""

    outlook: Outlook
    axis: Axis
    inputs: Sequence[Node]
    mean: Callable[..., Floats]
    """Of the values of the inputs."""
    points: Floats
    shifts: Mapping[Node, Mapping[str, Node]]
    """Each placeholder among the inputs, and the weights of the new effects whose sum it is."""
    priors: EffectPriors

    def _shifted_nodes(self) -> list[Node]:
        """Return those that depend on a placeholder, each after its inputs."""
        shifted = dict.fromkeys(self.shifts)
        for node in ordered(self.inputs):
            if any(child in shifted for child in node.inputs):
                shifted[node] = None
        return list(shifted)[len(self.shifts) :]

    @property
    def is_rowwise(self) -> bool:
        """Whether a new effect reaches only its own row, so that it can be integrated out."""
        return all(node.op in OPS or node.op == "broadcast" for node in self._shifted_nodes())

    def _values(self, points: Floats, draws: slice) -> Floats:
        steps, shape = self._shifted_nodes(), (len(points), self.axis.size)
        shifted = {*steps, *self.shifts}
        read = [*self.inputs, *(child for node in steps for child in node.inputs)]
        read += [node for weights in self.shifts.values() for node in weights.values()]
        fixed = tuple(node for node in dict.fromkeys(read) if node not in shifted)
        arrays = evaluate(Graph(self.outlook.point, fixed), points)
        known = {node: x.reshape(len(points), -1) for node, x in zip(fixed, arrays, strict=True)}

        def inputs_at(shifts: list[Any]) -> list[Floats]:
            values = known | dict(zip(self.shifts, shifts, strict=True))
            for node in steps:
                given = [values[child] for child in node.inputs]
                values[node] = OPS[node.op].value(*given) if node.op in OPS else given[0]
            return [np.broadcast_to(values[node], shape) for node in self.inputs]

        sums = [
            {label: known[x] for label, x in weights.items()} for weights in self.shifts.values()
        ]
        if not sums:
            return self.mean(*inputs_at([]))
        place, averaged = self.outlook.predictor_place, self.outlook.likelihood.averaged_predictor
        moved = [j for j, node in enumerate(self.inputs) if node in shifted]
        if averaged and moved == [place] and self.priors.are_normal(sums[0]):
            centre, sds = self.priors.normal_part(sums[0], draws)
            inputs = inputs_at([centre])
            inputs[moved[0]] = averaged(inputs[moved[0]], np.asarray(sum(sd * sd for sd in sds)))
            return self.mean(*inputs)
        return self.priors.average(lambda shifts: self.mean(*inputs_at(shifts)), sums, draws)

    def on_rows(self, chosen: Ints) -> "Expectation":
        axis = Axis("block", len(chosen))

        def restricted(node: Node) -> Node:
            return restrict(node, self.axis, chosen, axis)

        shifts = {
            placeholder: {label: restricted(node) for label, node in weights.items()}
            for placeholder, weights in self.shifts.items()
        }
        return replace(self, axis=axis, inputs=list(map(restricted, self.inputs)), shifts=shifts)

    def _distinct(self) -> tuple["Expectation", Ints]:
        """Return it on one row of each kind, and the kind of every row.

        Beside saving work, this makes equal rows agree to the last digit.
        """
        weights = (node for weights in self.shifts.values() for node in weights.values())
        size, columns = self.axis.size, []
        for node in (x for x in ordered([*self.inputs, *weights]) if x.axis is self.axis):
            if node.op == "scatter_add":
                return self, np.arange(size)
            if node.op in ("matrix", "data", "index"):
                columns += list(columns_of(node)) if node.op == "matrix" else [node.value]
        if (kinds := row_patterns(columns, size, size - 1)) is None:
            return self, np.arange(size)
        return self.on_rows(np.unique(kinds, return_index=True)[1]), kinds

    def by_rows(self, summary: Summary) -> Floats:
        (distinct, kinds), points = self._distinct(), by_columns(self.points)
        step, size = max(1, CELLS_AT_ONCE // len(points)), distinct.axis.size

        def part(start: int) -> Floats:
            block = distinct.on_rows(np.arange(start, min(start + step, size)))
            return summary(block._values(points, slice(None)))

        return np.concatenate(parallel_map(part, range(0, size, step)))[kinds]

    def average(self, shares: Floats) -> Floats:
        distinct, kinds = self._distinct()
        step, totals = max(1, CELLS_AT_ONCE // distinct.axis.size), np.bincount(kinds, shares)

        def part(start: int) -> Floats:
            draws = slice(start, start + step)
            return distinct._values(self.points[draws], draws) @ totals

        return np.concatenate(parallel_map(part, range(0, len(self.points), step)), axis=-1)
