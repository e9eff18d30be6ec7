"""The ways to sum over a tile of rows. Those for logarithms take one for many rows."""

import math
from collections.abc import Callable

from bridge.graph.llvm.emitter import Vector, where
from bridge.graph.llvm.layouts import AcrossPoints, Layout
from bridge.graph.llvm.vector_math import log_of_normal_number
from bridge.graph.nodes import OPS, TILE, Node, is_logarithm
from bridge.graph.structure import MODEST, RUNS

Value = Callable[[Node], Vector]
Within = Callable[[Vector, float], Vector]
"""A value, with a neutral one in lanes that are past the last row."""


class Total:
    """It carries some vectors from row to row, which begin each tile at `start`."""

    start: tuple[float, ...] = (0.0,)

    def __init__(self, summed: Node) -> None:
        self._summed = summed

    def add(self, value: Value, within: Within, *carried: Vector) -> list[Vector]:
        return [carried[0] + within(value(self._summed), 0.0)]

    def end(self, *carried: Vector) -> Vector:
        return carried[0]


def _log_parts(logarithm: Node, value: Value) -> tuple[Vector, Vector]:
    log_parts = OPS[logarithm.op].log_parts
    assert log_parts is not None
    addend, factor = log_parts(*map(value, logarithm.inputs))
    return addend, factor


class _ByProduct(Total):
    start = (0.0, 1.0)

    def add(self, value: Value, within: Within, *carried: Vector) -> list[Vector]:
        addend, factor = _log_parts(self._summed, value)
        return [carried[0] + within(addend, 0.0), carried[1] * within(factor, 1.0)]

    def end(self, *carried: Vector) -> Vector:
        return carried[0] + log_of_normal_number(carried[1])


class _ByRuns(Total):
    """It carries the finished sum, and the factor, sum and product of the run that is under way.

    The first row of a run is added in full. A large factor would magnify the product's rounding,
    so it starts no run.
    """

    start = (0.0, math.nan, 0.0, 1.0)

    def add(self, value: Value, within: Within, *carried: Vector) -> list[Vector]:
        (finished, held, addends, product), (scale, logarithm) = carried, self._summed.inputs
        factor, (addend, term) = value(scale), _log_parts(logarithm, value)
        inputs = list(map(value, logarithm.inputs))

        def new_run() -> list[Vector | float]:
            first = factor * OPS[logarithm.op].vector(*inputs)
            return [self.end(*carried) + first, where(abs(factor) > MODEST, math.nan, factor), 0, 1]

        usual = finished, held, addends + addend, product * term
        return factor.function.where_rarely(factor != held, new_run, *usual)

    def end(self, *carried: Vector) -> Vector:
        finished, held, addends, product = carried
        return finished + where(held == held, held, 0.0) * (addends + log_of_normal_number(product))


def total_for(total: Node, layout: Layout) -> Total:
    """What was a logarithm when the sum was made may since have been replaced, by a transform."""
    (summed,) = total.inputs
    if total.detail == RUNS:
        # Where the lanes are rows, each has too few of a tile's for runs to pay.
        has_runs = isinstance(layout, AcrossPoints) and is_logarithm(summed.inputs[1])
        return (_ByRuns if has_runs else Total)(summed)
    is_long = summed.axis and summed.axis.size >= TILE
    return (_ByProduct if total.detail and is_logarithm(summed) and is_long else Total)(summed)
