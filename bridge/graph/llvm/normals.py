"""Many normal numbers at once, from NumPy's uniform ones (Box and Muller 1958)."""

import math
from functools import cache

import numpy as np

from bridge.arrays import Floats
from bridge.graph.llvm.emitter import Function, Module
from bridge.graph.llvm.kernels import Kernel, host_processor
from bridge.graph.llvm.lowering import Program, finished
from bridge.graph.llvm.vector_math import log_of_normal_number, polynomial, sqrt

_WIDTH = 16
"""On every processor, since it decides which uniforms are paired."""
_FEWEST_TO_COMPILE = 1 << 17
_COSINE, _SINE = ([(-1) ** k / math.factorial(2 * k + odd) for k in range(11)] for odd in (0, 1))


def _program() -> Program:
    code = Function(Module(_WIDTH))
    code.inline_math = True

    def one_pair(first: str) -> None:
        cells = [code.offset("%out", code.add(first, shift)) for shift in (0, _WIDTH)]
        radius = sqrt(log_of_normal_number(1.0 - code.load(cells[0])) * -2.0)
        half = (code.load(cells[1]) - 0.5) * math.pi
        cosine, sine = polynomial(half * half, _COSINE), half * polynomial(half * half, _SINE)
        code.store(radius * (cosine - sine) * (cosine + sine), cells[0])
        code.store(radius * 2.0 * sine * cosine, cells[1])

    code.loop("%count", one_pair, step=2 * _WIDTH)
    return finished(code, [], 0)


@cache
def _kernel() -> Kernel:
    return Kernel(_program(), host_processor())


def standard_normal(rng: np.random.Generator, rows: int, columns: int) -> Floats:
    """Three times as fast as NumPy's, where there are enough to repay compiling."""
    if (count := rows * columns) < _FEWEST_TO_COMPILE:
        return rng.standard_normal((rows, columns))
    cells = rng.random(count + -count % (2 * _WIDTH))
    _kernel().run(np.empty(0), cells, len(cells))
    return cells[:count].reshape(rows, columns)
