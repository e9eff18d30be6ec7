"""The regularised incomplete gamma functions on whole vectors.

By the series and the continued fraction of Abramowitz and Stegun (1964), 6.5.29 and 6.5.31. Each
is summed from its end as a ratio of two polynomials, which needs one division in all.
"""

from bridge.graph.llvm.emitter import Vector, subroutine, where
from bridge.graph.llvm.lanewise import from_scipy
from bridge.graph.llvm.vector_math import exp, lgamma, log

_SMALLEST_SHAPE, _LARGEST_SHAPE = 0.05, 30.0
_TERMS, _LEVELS = 64, 32
_SERIES_REACH, _VANISHES = 3.0, 1e4
"""How far past the shape the series serves; and where the upper tail has underflowed."""


@subroutine
def _nearer_tail(a: Vector, x: Vector) -> Vector:
    """The lower tail within the reach of the series, and the upper beyond."""
    x, one = where(x > _VANISHES, _VANISHES, x), a.like(1.0)

    def term(_: str, top: Vector, bottom: Vector, shape: Vector) -> list[Vector]:
        return [top.times_plus(x, bottom * shape), bottom * shape, shape - 1.0]

    def level(_: str, top: Vector, bottom: Vector, k: Vector) -> list[Vector]:
        whole = k.times_plus(2.0, x - a - 1.0)
        return [top.times_plus(whole, k * (a - k) * bottom), top, k - 1.0]

    series = a.function.loop(_TERMS, term, [one, one, a + _TERMS])
    last = x - a + (2 * _LEVELS + 1.0)
    fraction = a.function.loop(_LEVELS, level, [last, one, a.like(float(_LEVELS))])
    is_lower = x < a + _SERIES_REACH
    ratio = where(is_lower, series[0], fraction[1]) / where(is_lower, series[1] * a, fraction[0])
    return exp(a * log(x) - x - lgamma(a)) * ratio


def _tail(name: str, a: Vector, x: Vector, is_nearer: Vector) -> Vector:
    own = _nearer_tail(a, x)
    is_hard = (a < _SMALLEST_SHAPE) | (a > _LARGEST_SHAPE) | (x < 1e-300)
    usual = where(is_nearer, own, 1.0 - own)
    return a.function.where_rarely(is_hard, lambda: [from_scipy(name, a, x)], usual)[0]


def gammainc(a: Vector, x: Vector) -> Vector:
    return _tail("gammainc", a, x, x < a + _SERIES_REACH)


def gammaincc(a: Vector, x: Vector) -> Vector:
    return _tail("gammaincc", a, x, x >= a + _SERIES_REACH)
