"""Compile a graph, and call the machine code. Calls release the GIL."""

import ctypes
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.graph.llvm.lanewise import scipy_symbols
from bridge.graph.llvm.lowering import Program, lower_batch, lower_single
from bridge.graph.nodes import Graph

_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.c_int64)
_CACHE_LINE = 64
_OF_A_PROCESS = ("_engine", "_table", "_threads", "_function", "address", "arrays_address")
_llvm_lock = threading.Lock()


@dataclass(frozen=True)
class Processor:
    """What to compile for. `lanes` is the number of doubles in one of its registers."""

    name: str
    features: str
    lanes: int


BASELINE = Processor("", "", 2)


@cache
def host_processor() -> Processor:
    if os.environ.get("MCMCBRIDGE_CPU") == "baseline":
        return BASELINE
    features = llvm.get_host_cpu_features()
    lanes = 8 if features.get("avx512f") else 4 if features.get("avx2") else 2
    return Processor(llvm.get_host_cpu_name(), features.flatten(), lanes)


@lru_cache(maxsize=64)
def _compile(text: str, processor: Processor) -> llvm.ExecutionEngine:
    with _llvm_lock:
        try:
            llvm.check_jit_execution()
        except OSError:
            raise BridgeError(
                "This system does not let a program run code that it compiles, as models need."
            ) from None
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        for symbol, address in scipy_symbols(text).items():
            llvm.add_symbol(symbol, address)
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(processor.name, processor.features, opt=1, jit=True)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
        engine.finalize_object()
        return engine


class Kernel:
    """Machine code, bound to its data."""

    def __init__(self, program: Program, processor: Processor) -> None:
        self._program = program
        self._bind(processor)

    def __getstate__(self) -> dict[str, Any]:
        """Its code travels as text, so it does the same arithmetic wherever it is compiled."""
        return {name: value for name, value in vars(self).items() if name not in _OF_A_PROCESS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind(host_processor())

    def _bind(self, processor: Processor) -> None:
        program = self._program
        self._engine = _compile(program.text, processor)
        self._table = np.array([array.ctypes.data for array in program.arrays] or [0], np.uintp)
        self._threads = threading.local()
        self.address: int = self._engine.get_function_address("kernel")
        self.arrays_address: int = self._table.ctypes.data
        self._function = _SIGNATURE(self.address)

    def work_address(self) -> int:
        """Scratch memory for the calling thread."""
        own = self._threads
        if not hasattr(own, "address"):
            own.cells = np.zeros(self._program.work_cells + _CACHE_LINE // 8)
            own.address = own.cells.ctypes.data + -own.cells.ctypes.data % _CACHE_LINE
        address: int = own.address
        return address

    def run(self, points: Floats, out: Floats, count: int) -> None:
        points = np.ascontiguousarray(points, dtype=np.float64)
        work = self.work_address()
        self._function(self.arrays_address, work, points.ctypes.data, out.ctypes.data, count)


class BatchKernel(Kernel):
    """Scalars, or one vector, at many points. No result depends on the rest of its batch."""

    def __init__(self, graph: Graph, processor: Processor | None = None) -> None:
        processor = processor or host_processor()
        self._vector = graph.outputs[0].axis
        # Four registers give the processor independent work to overlap, and take longer to
        # compile. A vector's positions are independent already.
        self.width = processor.lanes * (1 if self._vector else 4)
        self._output_count = self._vector.size if self._vector else len(graph.outputs)
        super().__init__(lower_batch(graph, self.width), processor)

    def __call__(self, points: Floats) -> Floats:
        """Returns [output, point], or for a vector [point, position]."""
        out = np.empty((-(-len(points) // self.width), self._output_count, self.width))
        if len(points):
            self.run(points, out, len(points))
        if self._vector:
            return out.reshape(-1, self._output_count)[: len(points)]
        return out.transpose(1, 0, 2).reshape(self._output_count, -1)[:, : len(points)]


class PointKernel(Kernel):
    """Scalar and vector outputs at one point, end to end in one array."""

    def __init__(self, graph: Graph, processor: Processor | None = None) -> None:
        processor = processor or host_processor()
        self._output_size = sum(node.axis.size if node.axis else 1 for node in graph.outputs)
        super().__init__(lower_single(graph, 2 * processor.lanes), processor)

    def __call__(self, point: Floats) -> Floats:
        out = np.empty(self._output_size)
        self.run(point, out, 1)
        return out

    def bound(self, point: Floats) -> tuple[Callable[[], None], Floats]:
        """For tight loops in one thread: a call that evaluates `point`, and where it writes."""
        assert point.flags.c_contiguous
        out = np.empty(self._output_size)
        arrays = [array.ctypes.data_as(ctypes.c_void_p) for array in (point, out)]
        return partial(self._function, self.arrays_address, self.work_address(), *arrays, 1), out
