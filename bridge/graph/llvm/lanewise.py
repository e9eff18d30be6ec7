"""Rare functions, which a kernel calls one lane at a time."""

import ctypes
import importlib
import re

from bridge.graph.llvm.emitter import Vector


def from_c_library(name: str, *inputs: Vector) -> Vector:
    kinds = ", ".join(["double"] * len(inputs))
    inputs[0].function.module.globals[name] = f"declare double @{name}({kinds})"
    return _each_lane(f"@{name}", inputs)


def from_scipy(name: str, *inputs: Vector) -> Vector:
    # Cython adds an int to each signature, which tells it whether to skip method dispatch.
    symbol, kinds = f"scipy.{name}", ", ".join([*["double"] * len(inputs), "i32"])
    inputs[0].function.module.globals[symbol] = f"declare double @{symbol}({kinds})"
    return _each_lane(f"@{symbol}", inputs, "i32 1")


def scipy_symbols(text: str) -> dict[str, int]:
    """The addresses, in this process, of the functions that some code declares."""
    names = re.findall(r"declare double @scipy\.(\w+)", text)
    return {f"scipy.{name}": _scipy_address(name) for name in names}


def _scipy_address(name: str) -> int:
    exported = importlib.import_module("scipy.special.cython_special").__pyx_capi__
    signature_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    for key in (name, f"__pyx_fuse_0{name}", f"__pyx_fuse_1{name}"):
        if key in exported and signature_of(exported[key]).startswith(b"double (double"):
            return int(address_of(exported[key], signature_of(exported[key])))
    raise LookupError(f"scipy.special.cython_special exports no {name} for doubles")


def _each_lane(callee: str, inputs: tuple[Vector, ...], *fixed: str) -> Vector:
    function = inputs[0].function
    slots = [function.stack_vector() for _ in inputs]
    for value, slot in zip(inputs, slots, strict=True):
        function.store(value, slot)

    def one_lane(lane: str) -> None:
        cells = [function.offset(slot, lane) for slot in slots]
        arguments = [f"double {function.load_scalar(cell)}" for cell in cells]
        result = function.fresh(f"call double {callee}({', '.join([*arguments, *fixed])})")
        function.store_scalar(result, cells[0])

    function.loop(function.module.width, one_lane)
    return function.load(slots[0])
