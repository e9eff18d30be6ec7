"""Write LLVM IR as text, from Python arithmetic on vector registers."""

from __future__ import annotations

import itertools
import struct
from collections import ChainMap
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Concatenate, ParamSpec

Number = float | int
_Rest = ParamSpec("_Rest")


class Module:
    """The functions of one kernel, all on vectors of one width."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.globals: dict[str, str] = {}

    def vector_type(self, lane: str) -> str:
        return f"<{self.width} x {lane}>"

    def __str__(self) -> str:
        return "\n".join(self.globals.values())


class Function:
    """A function being written. An instruction that was written before is not written again."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.inline_math = False
        self._prologue: list[str] = []
        self._lines: list[str] = []
        self._block = "entry"
        self._numbers = itertools.count()
        self._written: ChainMap[str, str] = ChainMap()

    def define(self, name: str, signature: str) -> None:
        body = "\n".join([*self._prologue, *self._lines])
        self.module.globals[name] = f"define {signature} nounwind {{\nentry:\n{body}\n}}"

    def effect(self, text: str) -> None:
        self._lines.append(text)

    def fresh(self, text: str) -> str:
        """An instruction whose result may differ each time, such as a load."""
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {text}")
        return name

    def pure(self, text: str) -> str:
        name = self._written.get(text)
        if name is None:
            name = self._written[text] = self.fresh(text)
        return name

    def vector(self, text: str, lane: str = "double") -> Vector:
        return Vector(self, self.pure(text), lane)

    def literal(self, number: Number, lane: str = "double") -> Vector:
        text = f"0x{struct.pack('>d', number).hex()}" if lane == "double" else str(number)
        return Vector(self, f"splat ({lane} {text})", lane)

    def stack_vector(self) -> str:
        name = f"%v{next(self._numbers)}"
        self._prologue.append(f"{name} = alloca {self.module.vector_type('double')}")
        return name

    def add(self, a: str | int, b: str | int) -> str:
        return str(a) if b == 0 else self.pure(f"add i64 {a}, {b}")

    def times(self, a: str | int, b: str | int) -> str:
        return str(a) if b == 1 else self.pure(f"mul i64 {a}, {b}")

    def least(self, a: str | int, b: str | int) -> str:
        return self.pure(f"call i64 @llvm.smin.i64(i64 {a}, i64 {b})")

    def offset(self, pointer: str, cells: str | int) -> str:
        """The address so many 8-byte cells further on."""
        if cells == 0:
            return pointer
        return self.pure(f"getelementptr double, ptr {pointer}, i64 {cells}")

    def load(self, pointer: str) -> Vector:
        kind = self.module.vector_type("double")
        return Vector(self, self.fresh(f"load {kind}, ptr {pointer}, align 8"))

    def prefetch(self, address: str) -> None:
        self.module.globals["prefetch"] = "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"
        self.effect(f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 3, i32 1)")

    def load_scalar(self, pointer: str, kind: str = "double") -> str:
        return self.fresh(f"load {kind}, ptr {pointer}")

    def store(self, value: Vector, pointer: str) -> None:
        self.effect(f"store {value}, ptr {pointer}, align 8")

    def store_scalar(self, scalar: str, pointer: str) -> None:
        self.effect(f"store double {scalar}, ptr {pointer}")

    def splat(self, scalar: str, lane: str = "double") -> Vector:
        kind, mask = self.module.vector_type(lane), self.module.vector_type("i32")
        first = self.pure(f"insertelement {kind} poison, {lane} {scalar}, i32 0")
        text = f"shufflevector {kind} {first}, {kind} poison, {mask} zeroinitializer"
        return self.vector(text, lane)

    def lane_numbers(self) -> Vector:
        numbers = ", ".join(f"i64 {lane}" for lane in range(self.module.width))
        return Vector(self, f"<{numbers}>", "i64")

    def loop(
        self,
        stop: str | int,
        body: Callable[..., Sequence[Vector] | None],
        carried: Sequence[Vector] = (),
        step: int = 1,
    ) -> list[Vector]:
        """Run body(i, *carried) for i in range(0, stop, step), at least once."""
        if isinstance(stop, int) and stop <= step:
            return list(body("0", *carried) or ())
        before, head = self._block, self._label()
        self._jump(head)
        counter = f"%v{next(self._numbers)}"
        values = [Vector(self, f"%v{next(self._numbers)}", start.lane) for start in carried]
        phi_line = len(self._lines)
        self._written = self._written.new_child()
        results = list(body(counter, *values) or ())
        following = self.fresh(f"add nuw nsw i64 {counter}, {step}")
        self._written = self._written.parents
        phis = [f"{counter} = phi i64 [0, %{before}], [{following}, %{self._block}]"]
        phis += [
            f"{value.name} = phi {value.kind} [{start.name}, %{before}], "
            f"[{result.name}, %{self._block}]"
            for value, start, result in zip(values, carried, results, strict=True)
        ]
        self._lines[phi_line:phi_line] = phis
        more, after = self.fresh(f"icmp slt i64 {following}, {stop}"), self._label()
        self.effect(f"br i1 {more}, label %{head}, label %{after}")
        self._begin(after)
        return results

    def where_rarely(
        self, mask: Vector, rare: Callable[[], Sequence[Vector | Number]], *usual: Vector
    ) -> list[Vector]:
        """Like where() for several values, but `rare` is computed only when some lane needs it."""
        bits = self.pure(f"bitcast {mask} to i{self.module.width}")
        needed = self.pure(f"icmp ne i{self.module.width} {bits}, 0")
        before, detour, after = self._block, self._label(), self._label()
        self.module.globals["rarely"] = '!0 = !{!"branch_weights", i32 1, i32 1000}'
        self.effect(f"br i1 {needed}, label %{detour}, label %{after}, !prof !0")
        self._begin(detour)
        self._written, inline, self.inline_math = self._written.new_child(), self.inline_math, False
        mended = [where(mask, new, old) for new, old in zip(rare(), usual, strict=True)]
        self._written, self.inline_math, last = self._written.parents, inline, self._block
        self._jump(after)
        return [
            Vector(self, self.fresh(f"phi {a.kind} [{a.name}, %{before}], [{b.name}, %{last}]"))
            for a, b in zip(usual, mended, strict=True)
        ]

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _begin(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self._block = label

    def _jump(self, label: str) -> None:
        self._lines.append(f"br label %{label}")
        self._begin(label)


class Vector:
    """A register of doubles, 64-bit integers or truth values."""

    __slots__ = ("function", "lane", "name")

    def __init__(self, function: Function, name: str, lane: str = "double") -> None:
        self.function, self.name, self.lane = function, name, lane

    @property
    def kind(self) -> str:
        return self.function.module.vector_type(self.lane)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    def like(self, other: Vector | Number) -> Vector:
        return other if isinstance(other, Vector) else self.function.literal(other, self.lane)

    def _binary(self, code: str, other: Vector | Number, lane: str = "") -> Vector:
        return self.function.vector(f"{code} {self}, {self.like(other).name}", lane or self.lane)

    def __add__(self, other: Vector | Number) -> Vector:
        return self._binary("fadd" if self.lane == "double" else "add", other)

    def __sub__(self, other: Vector | Number) -> Vector:
        return self._binary("fsub" if self.lane == "double" else "sub", other)

    def __mul__(self, other: Vector | Number) -> Vector:
        return self._binary("fmul", other)

    def __truediv__(self, other: Vector | Number) -> Vector:
        return self._binary("fdiv", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Number) -> Vector:
        return self.like(other) - self

    def __rtruediv__(self, other: Number) -> Vector:
        return self.like(other) / self

    def __neg__(self) -> Vector:
        return self.function.vector(f"fneg {self}")

    def __abs__(self) -> Vector:
        return self.intrinsic("fabs")

    def __and__(self, other: Vector | int) -> Vector:
        return self._binary("and", other)

    def __or__(self, other: Vector | int) -> Vector:
        return self._binary("or", other)

    def __lshift__(self, places: int) -> Vector:
        return self._binary("shl", places)

    def __rshift__(self, places: int) -> Vector:
        return self._binary("lshr", places)

    def __lt__(self, other: Vector | Number) -> Vector:
        return self._binary("fcmp olt" if self.lane == "double" else "icmp slt", other, "i1")

    def __le__(self, other: Vector | Number) -> Vector:
        return self._binary("fcmp ole", other, "i1")

    def __gt__(self, other: Vector | Number) -> Vector:
        return self.like(other) < self

    def __ge__(self, other: Vector | Number) -> Vector:
        return self.like(other) <= self

    def __eq__(self, other: Vector | Number) -> Vector:  # type: ignore[override]
        return self._binary("fcmp oeq", other, "i1")

    def __ne__(self, other: Vector | Number) -> Vector:  # type: ignore[override]
        return self._binary("fcmp une", other, "i1")

    def intrinsic(self, name: str, *others: Vector | Number) -> Vector:
        arguments = ", ".join(str(self.like(value)) for value in (self, *others))
        suffix = f"v{self.function.module.width}f64"
        return self.function.vector(f"call {self.kind} @llvm.{name}.{suffix}({arguments})")

    def times_plus(self, factor: Vector | Number, addend: Vector | Number) -> Vector:
        """Fused where the processor can."""
        return self.intrinsic("fmuladd", factor, addend)

    def reinterpret(self) -> Vector:
        """The bits of doubles as integers, or the reverse."""
        lane = "i64" if self.lane == "double" else "double"
        kind = self.function.module.vector_type(lane)
        return self.function.vector(f"bitcast {self} to {kind}", lane)

    def to_float(self) -> Vector:
        kind = self.function.module.vector_type("float")
        rounded = self.function.vector(f"fptrunc {self} to {kind}", "float")
        return self.function.vector(f"fpext {rounded} to {self.kind}")

    def first_lane(self) -> str:
        return self.function.pure(f"extractelement {self}, i32 0")

    def sum_of_lanes(self) -> str:
        name = f"@llvm.vector.reduce.fadd.v{self.function.module.width}f64"
        return self.function.pure(f"call reassoc double {name}(double -0.0, {self})")


def where(mask: Vector, yes: Vector | Number, no: Vector | Number) -> Vector:
    function = mask.function
    a, b = (v if isinstance(v, Vector) else function.literal(v) for v in (yes, no))
    return function.vector(f"select {mask}, {a}, {b}", a.lane)


def subroutine(
    body: Callable[Concatenate[Vector, _Rest], Vector],
) -> Callable[Concatenate[Vector, _Rest], Vector]:
    """Outside hot loops, write a long formula once and call it: compile time follows code size."""

    @wraps(body)
    def call(first: Vector, /, *rest: _Rest.args, **named: _Rest.kwargs) -> Vector:
        caller, name = first.function, f"@vector_{body.__name__}"
        if caller.inline_math:
            return body(first, *rest, **named)
        if name not in caller.module.globals:
            callee = Function(caller.module)
            arguments = [Vector(callee, f"%x{i}") for i in range(1 + len(rest))]
            callee.effect(f"ret {body(*arguments)}")  # type: ignore[arg-type,call-arg]
            callee.define(name, f"internal {first.kind} {name}({', '.join(map(str, arguments))})")
        return caller.vector(f"call {first.kind} {name}({', '.join(map(str, (first, *rest)))})")

    return call
