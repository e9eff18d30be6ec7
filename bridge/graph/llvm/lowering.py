"""Turn a graph into loops.

Elementwise work is fused into the loop of whatever needs it whole: a sum, a scatter, a product
with a transposed matrix, or a buffer that is read by position. These *sinks* run in stages, and
those of one stage and axis share a loop, so a value and its gradient take one pass over the data.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.graph.llvm.emitter import Function, Module, Vector
from bridge.graph.llvm.layouts import AcrossPoints, AcrossRows, Layout
from bridge.graph.llvm.totals import Total, total_for
from bridge.graph.nodes import OPS, TILE, Axis, Graph, Node, ordered, padded

_REDUCTIONS = ("total", "scatter_add", "rmatvec")
_IN_MEMORY = ("point", "data", "assemble", "scatter_add", "rmatvec")
_FEWEST_ROWS_TO_INLINE = 128
_FEWEST_ROWS_TO_PREFETCH, _ROWS_AHEAD, _CELLS_IN_A_LINE = 1 << 16, 4 * TILE, 8


@dataclass(frozen=True)
class Program:
    """IR for `void kernel(ptr arrays, ptr work, ptr points, ptr out, i64 count)`."""

    text: str
    arrays: list[NDArray[Any]]
    work_cells: int


def finished(code: Function, arrays: list[NDArray[Any]], work_cells: int) -> Program:
    code.effect("ret void")
    pointers = ", ".join(f"ptr noalias %{name}" for name in ("arrays", "work", "points", "out"))
    code.define("kernel", f"void @kernel({pointers}, i64 %count)")
    return Program(str(code.module), arrays, work_cells)


def lower_batch(graph: Graph, width: int) -> Program:
    """Scalar outputs at `count` points, as [group of `width` points, output, lane]; or one
    vector, as [point, position].
    """
    lowering = _Lowering(graph, AcrossPoints(Function(Module(width))))
    code, size = lowering.code, _size(graph.point)
    last = code.add("%count", -1)

    def one_group(first: str) -> None:
        def source(lane: str) -> str:
            return code.offset("%points", code.times(code.least(code.add(first, lane), last), size))

        lowering.transpose(graph.point, source, is_read=True)
        lowering.run()
        if (vector := graph.outputs[0]).axis:

            def target(lane: str) -> str:
                return code.offset("%out", code.times(code.add(first, lane), _size(vector)))

            lowering.transpose(vector, target, is_read=False)
            return
        out = code.offset("%out", code.times(first, len(graph.outputs)))
        for place, output in enumerate(graph.outputs):
            code.store(lowering.scalar(output), code.offset(out, place * width))

    code.loop("%count", one_group, step=width)
    return lowering.finish()


def lower_single(graph: Graph, width: int) -> Program:
    """All outputs at one point, end to end in `out`."""
    lowering = _Lowering(graph, AcrossRows(Function(Module(width))))
    lowering.copy("%points", lowering.buffer(graph.point), _size(graph.point))
    lowering.run()
    place = 0
    for output in graph.outputs:
        if output.axis:
            out = lowering.code.offset("%out", place)
            lowering.copy(lowering.memory(output), out, output.axis.size)
        else:
            lowering.layout.set_element("%out", place, lowering.scalar(output))
        place += _size(output)
    return lowering.finish()


def _size(node: Node) -> int:
    return node.axis.size if node.axis else 1


def _read_by_position(node: Node) -> Node | None:
    if node.op in ("element", "gather"):
        return node.inputs[0]
    return node.inputs[1] if node.op == "matvec" else None


def _summed(sink: Node) -> Node:
    return sink.inputs[sink.op == "rmatvec"]


class _Lowering:
    def __init__(self, graph: Graph, layout: Layout) -> None:
        self.layout, self.code = layout, layout.code
        self._order = graph.order
        wanted = [*map(_read_by_position, self._order), *graph.outputs]
        self._stored = {n for n in wanted if n and n.axis and n.op not in _IN_MEMORY}
        self._outputs = graph.outputs
        self._scalars: dict[Node, Vector] = {}
        self.ready: set[Node] = {graph.point}
        self._offsets: dict[tuple[Node, str], int] = {}
        self._arrays: dict[Node, int] = {}
        self._work_cells = 0

    def finish(self) -> Program:
        return finished(self.code, [*map(_array, self._arrays)], self._work_cells)

    def buffer(self, node: Node, purpose: str = "value", rows: int = 0) -> str:
        if (node, purpose) not in self._offsets:
            self._offsets[node, purpose] = self._work_cells
            self._work_cells += (rows or padded(_size(node))) * self.layout.cells_per_row
        return self.code.offset("%work", self._offsets[node, purpose])

    def memory(self, node: Node) -> str:
        return self.address(node) if node.op == "data" else self.buffer(node)

    def copy(
        self, source: str, target: str, count: str | int, stride: int = 1, source_stride: int = 1
    ) -> None:
        code = self.code

        def one_cell(i: str) -> None:
            value = code.load_scalar(code.offset(source, code.times(i, source_stride)))
            code.store_scalar(value, code.offset(target, code.times(i, stride)))

        code.loop(count, one_cell)

    def transpose(self, vector: Node, of_lane: Callable[[str], str], is_read: bool) -> None:
        """Between a buffer and a row for each lane, in tiles that stay in the first cache."""
        code, width, size = self.code, self.layout.width, _size(vector)

        def one_tile(first: str) -> None:
            count, cells = self._in_tile(size, first), self.layout.cell(self.buffer(vector), first)

            def one_lane(lane: str) -> None:
                row, column = code.offset(of_lane(lane), first), code.offset(cells, lane)
                if is_read:
                    self.copy(row, column, count, stride=width)
                else:
                    self.copy(column, row, count, source_stride=width)

            code.loop(width, one_lane)

        code.loop(size, one_tile, step=TILE)

    def _in_tile(self, size: int, first: str) -> str | int:
        if size <= TILE or size % TILE == 0:
            return min(size, TILE)
        return self.code.least(TILE, self.code.pure(f"sub i64 {size}, {first}"))

    def run(self) -> None:
        """Write every loop, stage by stage."""
        stage: dict[Node, int] = {}
        loops: defaultdict[int, dict[Axis, list[Node]]] = defaultdict(dict)
        for node in self._order:
            stage[node] = max((stage[child] for child in node.inputs), default=0)
            if node.op in _REDUCTIONS or node in self._stored:
                axis = _summed(node).axis if node.op in _REDUCTIONS else node.axis
                assert axis is not None
                loops[stage[node]].setdefault(axis, []).append(node)
                stage[node] += 1
        for number in sorted(loops):
            for axis, sinks in loops[number].items():
                self._loop(axis, sinks)
        for output in self._outputs:
            self._prepare(output)

    def scalar(self, node: Node) -> Vector:
        return self._scalars[node]

    def address(self, node: Node) -> str:
        entry = self.code.offset("%arrays", self._arrays.setdefault(node, len(self._arrays)))
        return self.code.pure(f"load ptr, ptr {entry}")

    def _prepare(self, wanted: Node) -> None:
        """Write the work outside any loop that a node needs: scalars, and vectors made of them."""
        for node in ordered([wanted], lambda node: node not in self.ready):
            if node in self.ready:
                continue
            if node.op in ("data", "index", "matrix"):
                self.address(node)
            if node.axis is None:
                self._scalars[node] = self._scalar_value(node)
                self.ready.add(node)
            elif node.op == "assemble":
                self._clear(self.buffer(node), _size(node))
                for position, child in zip(node.detail, node.inputs, strict=True):
                    self.layout.set_element(self.buffer(node), position, self._scalars[child])
                self.ready.add(node)

    def _scalar_value(self, node: Node) -> Vector:
        if node.op == "constant":
            return self.code.literal(float(node.value))
        if node.op == "data":
            return self.layout.constant_at(self.address(node), 0)
        if node.op == "element":
            return self._element(node.inputs[0], node.detail)
        value: Vector = OPS[node.op].vector(*[self._scalars[child] for child in node.inputs])
        return value

    def _element(self, vector: Node, position: str | int) -> Vector:
        if vector.op == "data":
            return self.layout.constant_at(self.address(vector), position)
        return self.layout.element(self.buffer(vector), position)

    def _clear(self, buffer: str, rows: int) -> None:
        zero, layout = self.code.literal(0.0), self.layout
        self.code.loop(
            rows,
            lambda row: self.code.store(zero, layout.cell(buffer, row)),
            step=layout.rows_per_step,
        )

    def _loop(self, axis: Axis, sinks: list[Node]) -> None:
        code, layout = self.code, self.layout
        totals = [sink for sink in sinks if sink.op == "total"]
        values = [_summed(sink) if sink.op in _REDUCTIONS else sink for sink in sinks]
        for value in values:
            self._prepare(value)
        for sink in sinks:
            if sink.op == "scatter_add":
                self._clear(self.buffer(sink), _size(sink))
            elif sink.op == "rmatvec":
                rows = _size(sink) * layout.rows_per_step
                self._clear(self.buffer(sink, "partial sums", rows), rows)
        body = ordered(values, lambda node: node not in self.ready and node.op in OPS)
        ways = [total_for(sink, layout) for sink in totals]
        starts = [[*map(code.literal, way.start)] for way in ways]

        def by_total(carried: Sequence[Vector]) -> list[list[Vector]]:
            each = iter(carried)
            return [[next(each) for _ in start] for start in starts]

        def one_tile(first: str, *sums: Vector) -> list[Vector]:
            rows = self._in_tile(axis.size, first)
            for node in body:
                if node.op == "matvec" and node not in self.ready:
                    self._matvec_tile(node, first, rows)

            def one_step(within: str, *carried: Vector) -> list[Vector]:
                code.inline_math = axis.size >= _FEWEST_ROWS_TO_INLINE
                step = _Step(self, axis, code.add(first, within), within)
                following: list[Vector] = []
                for way, own in zip(ways, by_total(carried), strict=True):
                    following += step.add_to(way, own)
                for sink in sinks:
                    if sink.op != "total":
                        step.feed(sink)
                code.inline_math = False
                return following

            start = [value for own in starts for value in own]
            ends = by_total(code.loop(rows, one_step, start, layout.rows_per_step))
            tile_sums = [way.end(*own) for way, own in zip(ways, ends, strict=True)]
            for sink in sinks:
                if sink.op == "rmatvec":
                    self._rmatvec_tile(sink, first)
            return [a + b for a, b in zip(sums, tile_sums, strict=True)]

        sums = code.loop(axis.size, one_tile, [code.literal(0.0)] * len(totals), TILE)
        self._scalars.update(zip(totals, map(layout.across_rows, sums), strict=True))
        for sink in sinks:
            if sink.op == "rmatvec":
                self._finish_rmatvec(sink)
        self.ready.update(sinks)

    def _column(self, matrix: Node, column: str, first: str) -> str:
        start = self.code.add(self.code.times(column, matrix.value.shape[1]), first)
        return self.code.offset(self.address(matrix), start)

    def _matvec_tile(self, node: Node, first: str, rows: str | int) -> None:
        code, layout = self.code, self.layout
        matrix, vector = node.inputs
        tile = self.buffer(node, "tile", TILE)
        shifts = [step * layout.rows_per_step for step in range(layout.steps_per_product)]

        def one_group(within: str) -> None:
            def one_column(column: str, *sums: Vector) -> list[Vector]:
                coefficient = self._element(vector, column)
                start = self._column(matrix, column, code.add(first, within))
                entries = [layout.data(start, str(shift)) for shift in shifts]
                self.read_ahead(matrix, start, shifts[-1] + layout.rows_per_step)
                return [x.times_plus(coefficient, s) for x, s in zip(entries, sums, strict=True)]

            sums = code.loop(_size(vector), one_column, [code.literal(0.0)] * len(shifts))
            for shift, value in zip(shifts, sums, strict=True):
                code.store(value, layout.cell(tile, code.add(within, shift)))

        code.loop(rows, one_group, step=layout.rows_per_step * layout.steps_per_product)

    def read_ahead(self, node: Node, address: str, count: int) -> None:
        """Ask early for data too large for the cache: reads that come in tiles are not foreseen."""
        if _size(node) >= _FEWEST_ROWS_TO_PREFETCH and self.layout.rows_per_step > 1:
            for line in range(0, count, _CELLS_IN_A_LINE):
                self.code.prefetch(self.code.offset(address, _ROWS_AHEAD + line))

    def _partial_sum(self, node: Node, column: str) -> str:
        row = self.code.times(column, self.layout.rows_per_step)
        return self.layout.cell(self.buffer(node, "partial sums"), row)

    def _rmatvec_tile(self, node: Node, first: str) -> None:
        code, layout = self.code, self.layout
        tile = self.buffer(node, "tile", TILE)

        def one_column(column: str) -> None:
            start, cell = (
                self._column(node.inputs[0], column, first),
                self._partial_sum(node, column),
            )
            value = code.load(cell)
            for row in range(0, TILE, layout.rows_per_step):
                weight = code.load(layout.cell(tile, row))
                value = layout.data(start, str(row)).times_plus(weight, value)
            code.store(value, cell)

        code.loop(_size(node), one_column)

    def _finish_rmatvec(self, node: Node) -> None:
        def one_column(column: str) -> None:
            value = self.layout.across_rows(self.code.load(self._partial_sum(node, column)))
            self.layout.set_element(self.buffer(node), column, value)

        self.code.loop(_size(node), one_column)


class _Step:
    """The body of a loop: one vector's worth of rows."""

    def __init__(self, lowering: _Lowering, axis: Axis, row: str, row_in_tile: str) -> None:
        self._lowering, self._axis, self._row, self._row_in_tile = lowering, axis, row, row_in_tile
        self._values: dict[Node, Vector] = {}

    def add_to(self, total: Total, carried: list[Vector]) -> list[Vector]:
        within = partial(self._lowering.layout.within, self._axis.size, self._row)
        return total.add(self._value, within, *carried)

    def feed(self, sink: Node) -> None:
        lowering, layout = self._lowering, self._lowering.layout
        if sink.op not in _REDUCTIONS:
            lowering.code.store(self._value(sink), layout.cell(lowering.buffer(sink), self._row))
            return
        addend = layout.within(self._axis.size, self._row, self._value(_summed(sink)), 0.0)
        if sink.op == "rmatvec":
            tile = lowering.buffer(sink, "tile", TILE)
            lowering.code.store(addend, layout.cell(tile, self._row_in_tile))
        else:
            positions = lowering.address(sink.inputs[1])
            layout.scatter_add(lowering.buffer(sink), positions, self._row, addend)

    def _value(self, wanted: Node) -> Vector:
        ready, values = self._lowering.ready, self._values
        for node in ordered([wanted], lambda n: n.op in OPS and n not in ready and n not in values):
            if node not in values:
                values[node] = self._compute(node)
        return values[wanted]

    def _compute(self, node: Node) -> Vector:
        lowering, layout = self._lowering, self._lowering.layout
        if node.axis is None:
            return lowering.scalar(node)
        if node in lowering.ready:
            return lowering.code.load(layout.cell(lowering.buffer(node), self._row))
        if node.op in ("data", "gather"):
            column = node.inputs[1] if node.inputs else node
            start = lowering.code.offset(lowering.address(column), self._row)
            lowering.read_ahead(column, start, layout.rows_per_step)
        match node.op:
            case "data":
                return layout.data(lowering.address(node), self._row)
            case "broadcast":
                return lowering.scalar(node.inputs[0])
            case "matvec":
                tile = lowering.buffer(node, "tile", TILE)
                return lowering.code.load(layout.cell(tile, self._row_in_tile))
            case "gather":
                source, positions = (
                    lowering.buffer(node.inputs[0]),
                    lowering.address(node.inputs[1]),
                )
                return layout.gather(source, positions, self._row)
        value: Vector = OPS[node.op].vector(*[self._values[child] for child in node.inputs])
        return value


def _array(node: Node) -> NDArray[Any]:
    """A node's data, long enough that a kernel may read whole tiles."""
    if node.op == "matrix" or node.axis is None:
        return node.value
    array = np.zeros(padded(node.axis.size), node.value.dtype)
    array[: node.axis.size] = node.value
    return array
