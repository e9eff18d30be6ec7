"""Run all the turns of a loop at once, where they depend on one another only through sums."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bridge.arrays import Ints
from bridge.errors import BridgeError
from bridge.evaluators.r import subscripts
from bridge.evaluators.r.code import targets
from bridge.evaluators.r.values import Frame, Numbers, Unreadable, Value, numbers, scalar
from bridge.evaluators.vectors import Vector, axis_of, note_summed
from bridge.formats.r_objects import Language
from bridge.graph import sums
from bridge.graph.nodes import Axis, Node, constant, ordered
from bridge.graph.ops import select

_CARRIED = "a turn of the loop needs the result of an earlier one"


@dataclass(frozen=True, eq=False)
class Filling:
    """A vector of which each turn reads and sets one element, its own."""

    before: Numbers
    places: list[Ints]
    """Those first used. The list is shared by every state of the vector."""
    own: Node | None = None

    def _check(self, index: Any) -> Axis:
        lanes = subscripts.lanes_of(index, self.before.vector.size, may_grow=True)
        if lanes is None or len(np.unique(lanes[0])) < len(lanes[0]):
            raise BridgeError(_CARRIED)
        self.places[:] = self.places or [lanes[0]]
        if not np.array_equal(lanes[0], self.places[0]):
            raise BridgeError(_CARRIED)
        return lanes[1]

    def _room(self) -> Vector:
        return subscripts.grown(self.before.vector, int(self.places[0].max()) + 1)

    def read(self, index: Any) -> Numbers:
        axis = self._check(index)
        return scalar(self.own or self._room().along(axis, self.places[0]))

    def written(self, index: Any, value: Value) -> Filling:
        self._check(index)
        if numbers(value).vector.size != 1:
            raise BridgeError("an element is given several values")
        return replace(self, own=numbers(value).vector.cell(0))

    def either(self, test: Node, other: Filling, axis: Axis) -> Filling:
        yes, no = (x.own or x._room().along(axis, self.places[0]) for x in (self, other))
        return replace(self, own=select(test, yes, no))

    def finished(self, axis: Axis) -> Numbers:
        if self.own is None:
            return self.before
        vector = self._room().put(self.places[0], Vector.filled(self.own, axis.size))
        return replace(self.before, vector=vector, is_logical=False, handle=None)


def run_at_once(
    frame: Frame, code: Language, turns: Vector, axis: Axis, body: Callable[[], None]
) -> None:
    """Leaves the frame as the last turn would. If it fails, the frame must be restored."""
    counter, assigned = code.arguments[0][1].name, list(targets(code.arguments[2][1]))
    whole = {name for name, nested in assigned if not nested}
    before, marks = dict(frame.variables), dict[str, Node]()
    for name in {name for name, _ in assigned}:
        value = before.get(name)
        if name not in whole and name in before and (value is None or isinstance(value, Numbers)):
            frame.variables[name] = Filling(value or Numbers(Vector.of_numbers([])), [])
        elif isinstance(value, Numbers) and value.vector.size == 1:
            marks[name] = Node("pending", (), None)
            frame.variables[name] = scalar(marks[name])
        else:
            frame.variables[name] = Unreadable(_CARRIED)
    frame.variables[counter] = scalar(turns.along(axis))
    body()
    for name in {counter, *(name for name, _ in assigned)}:
        value = frame.variables[name]
        cells = [value.own] if isinstance(value, Filling) else _cells(value)
        read = set(marks.values()).intersection(ordered(filter(None, cells)))
        if read and (read != {marks.get(name)} or len(cells) > 1):
            raise BridgeError(_CARRIED)
        if read:
            step = _increment(numbers(value).vector.cell(0), marks[name])
            note_summed(Vector.filled(step, axis.size))
            value = scalar(numbers(before[name]).vector.cell(0) + sums.sum_rows(step, axis))
        elif isinstance(value, Filling):
            value = value.finished(axis)
        elif isinstance(value, Numbers) and value.vector.has_lanes:
            value = replace(
                value, vector=Vector.of_cells([_last(cell, axis) for cell in value.vector.cells])
            )
        elif not isinstance(value, Numbers):
            value = Unreadable("a value is left over from a loop")
        frame.variables[name] = value


def _cells(value: Any) -> list[Node | None]:
    if not isinstance(value, Numbers):
        return []
    return [value.vector.whole] if value.vector.whole else list(value.vector.cells)


def _last(cell: Node, axis: Axis) -> Node:
    return Vector.of_node(sums.restrict(cell, axis, np.array([axis.size - 1]), axis_of(1))).cell(0)


def _increment(value: Node, mark: Node) -> Node:
    """e, where the value is mark + e."""
    if value is mark:
        return constant(0)
    holds = [mark in ordered([part]) for part in value.inputs]
    if value.op == "select" and holds == [False, True, True]:
        return select(value.inputs[0], *(_increment(part, mark) for part in value.inputs[1:]))
    if value.op == "add" and sum(holds) == 1:
        own, other = value.inputs if holds[0] else value.inputs[::-1]
        return _increment(own, mark) + other
    if value.op == "subtract" and holds == [True, False]:
        return _increment(value.inputs[0], mark) - value.inputs[1]
    raise BridgeError(_CARRIED)
