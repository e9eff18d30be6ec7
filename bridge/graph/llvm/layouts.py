"""The two ways to fill a vector's lanes: with different points, or with successive rows.

A layout writes the memory accesses that differ between the two. A *buffer* holds a vector that
depends on the point; *data* are the same for all points.
"""

from abc import ABC, abstractmethod

from bridge.graph.llvm.emitter import Function, Vector, where
from bridge.graph.nodes import TILE


class Layout(ABC):
    rows_per_step: int
    cells_per_row: int
    steps_per_product: int
    """Steps that share one pass over a matrix's columns: enough to keep the multipliers busy."""

    def __init__(self, function: Function) -> None:
        self.code = function
        self.width = function.module.width

    def cell(self, buffer: str, row: str | int) -> str:
        return self.code.offset(buffer, self.code.times(row, self.cells_per_row))

    def constant_at(self, array: str, position: str | int) -> Vector:
        return self.code.splat(self.code.load_scalar(self.code.offset(array, position)))

    @abstractmethod
    def data(self, array: str, row: str) -> Vector: ...

    @abstractmethod
    def element(self, buffer: str, position: str | int) -> Vector: ...

    @abstractmethod
    def set_element(self, buffer: str, position: str | int, value: Vector) -> None: ...

    @abstractmethod
    def gather(self, buffer: str, positions: str, row: str) -> Vector: ...

    @abstractmethod
    def scatter_add(self, buffer: str, positions: str, row: str, value: Vector) -> None: ...

    @abstractmethod
    def within(self, size: int, row: str, value: Vector, outside: float) -> Vector:
        """The value, with a neutral one in lanes that are past the last row."""

    @abstractmethod
    def across_rows(self, partial_sums: Vector) -> Vector: ...


class AcrossPoints(Layout):
    """Each lane is another point, so data are read once for all of them."""

    rows_per_step = 1
    steps_per_product = 2

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.cells_per_row = self.width

    def data(self, array: str, row: str) -> Vector:
        return self.constant_at(array, row)

    def element(self, buffer: str, position: str | int) -> Vector:
        return self.code.load(self.cell(buffer, position))

    def set_element(self, buffer: str, position: str | int, value: Vector) -> None:
        self.code.store(value, self.cell(buffer, position))

    def gather(self, buffer: str, positions: str, row: str) -> Vector:
        return self.element(buffer, self.code.load_scalar(self.code.offset(positions, row), "i64"))

    def scatter_add(self, buffer: str, positions: str, row: str, value: Vector) -> None:
        position = self.code.load_scalar(self.code.offset(positions, row), "i64")
        self.set_element(buffer, position, self.element(buffer, position) + value)

    def within(self, size: int, row: str, value: Vector, outside: float) -> Vector:
        return value

    def across_rows(self, partial_sums: Vector) -> Vector:
        return partial_sums


class AcrossRows(Layout):
    """Each lane is another row, for a single point. A scalar fills every lane."""

    cells_per_row = 1
    steps_per_product = 4

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.rows_per_step = self.width
        assert TILE % (self.width * self.steps_per_product) == 0

    def data(self, array: str, row: str) -> Vector:
        return self.code.load(self.code.offset(array, row))

    def element(self, buffer: str, position: str | int) -> Vector:
        return self.constant_at(buffer, position)

    def set_element(self, buffer: str, position: str | int, value: Vector) -> None:
        self.code.store_scalar(value.first_lane(), self.cell(buffer, position))

    def _addressed(self, buffer: str, positions: str, row: str, lane: int) -> str:
        entry = self.code.offset(self.code.offset(positions, row), lane)
        return self.cell(buffer, self.code.load_scalar(entry, "i64"))

    def gather(self, buffer: str, positions: str, row: str) -> Vector:
        result = Vector(self.code, "poison")
        for lane in range(self.width):
            scalar = self.code.load_scalar(self._addressed(buffer, positions, row, lane))
            result = self.code.vector(f"insertelement {result}, double {scalar}, i32 {lane}")
        return result

    def scatter_add(self, buffer: str, positions: str, row: str, value: Vector) -> None:
        for lane in range(self.width):
            cell = self._addressed(buffer, positions, row, lane)
            share = self.code.pure(f"extractelement {value}, i32 {lane}")
            summed = self.code.fresh(f"fadd double {self.code.load_scalar(cell)}, {share}")
            self.code.store_scalar(summed, cell)

    def within(self, size: int, row: str, value: Vector, outside: float) -> Vector:
        if size % self.width == 0:
            return value
        left = self.code.splat(self.code.pure(f"sub i64 {size}, {row}"), "i64")
        return where(self.code.lane_numbers() < left, value, outside)

    def across_rows(self, partial_sums: Vector) -> Vector:
        return self.code.splat(partial_sums.sum_of_lanes())
