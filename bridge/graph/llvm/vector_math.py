"""Elementary and special functions on whole vectors, good to a few units in the last place.

No library offers these to LLVM on every platform. A function `f_parts` gives (a, b) with
f = a + ln(b): see `Op.log_parts`.
"""

import math
from collections.abc import Callable, Sequence

from bridge.graph.llvm.emitter import Vector, subroutine, where
from bridge.graph.llvm.lanewise import from_c_library
from bridge.graph.llvm.polynomials import (
    ATANH_RATIO,
    COSH_REACH,
    EXPM1_RATIO,
    NORMAL_CENTRE,
    NORMAL_RATIO,
    NORMAL_TAIL,
    TAIL_PIVOT,
    TWO_COSH,
)

# ln 2 in two parts, the first short enough that its product with an exponent is exact
# (Cody and Waite 1980).
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_LN2 = math.log(2)
# Adding this rounds to a whole number k and leaves the exponent field of 2^k in the low bits.
_ROUNDER = 1.5 * 2**52 + 1023
_BITS_OF_ONE = 0x3FF0000000000000
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD
_BITS_OF_2_TO_52 = 0x4330000000000000
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
# B(2k) / (2k), for the asymptotic series in Abramowitz and Stegun (1964), 6.1.40 and 6.3.18.
_BERNOULLI = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12, -3617 / 8160)
_ASYMPTOTIC_FROM = 8


def polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Horner's rule on the even and the odd terms apart, which halves the chain of latencies."""
    square = x * x
    halves = []
    for half in (coefficients[0::2], coefficients[1::2]):
        value = x.like(half[-1])
        for coefficient in reversed(half[:-1]):
            value = value.times_plus(square, coefficient)
        halves.append(value)
    return halves[1].times_plus(x, halves[0])


def _at_least(x: Vector, bound: float) -> Vector:
    return where(x < bound, bound, x)


def _at_most(x: Vector, bound: float) -> Vector:
    return where(x > bound, bound, x)


def _power_of_two(rounded: Vector) -> Vector:
    return (rounded.reinterpret() << 52).reinterpret()


def _reduce(x: Vector) -> tuple[Vector, Vector, Vector]:
    """x = k ln 2 + r. Returns k + _ROUNDER, r and expm1(r) / r."""
    rounded = x.times_plus(1 / _LN2, _ROUNDER)
    k = rounded - _ROUNDER
    r = k.times_plus(-_LN2_LOW, k.times_plus(-_LN2_HIGH, x))
    return rounded, r, polynomial(r, EXPM1_RATIO)


@subroutine
def _decay(x: Vector) -> Vector:
    """exp(x) for x <= 0; results too small to be normal numbers are 0."""
    rounded, r, ratio = _reduce(_at_least(x, -709.0))
    return ratio.times_plus(r, 1.0) * _power_of_two(rounded)


def sqrt(x: Vector) -> Vector:
    return x.intrinsic("sqrt")


@subroutine
def exp(x: Vector) -> Vector:
    rounded, r, ratio = _reduce(_at_most(_at_least(x, -746.0), 710.0))
    # 2^k in two factors, so that overflow and gradual underflow come out by themselves.
    half = (rounded - _ROUNDER).times_plus(0.5, _ROUNDER)
    other_half = rounded - (half - _ROUNDER)
    return ratio.times_plus(r, 1.0) * _power_of_two(half) * _power_of_two(other_half)


@subroutine
def expm1(x: Vector) -> Vector:
    return where(abs(x) < _LN2 / 2, x * polynomial(x, EXPM1_RATIO), exp(x) - 1.0)


def _split(x: Vector) -> tuple[Vector, Vector]:
    """A positive normal number as 2^k m, with m between the square roots of 1/2 and 2."""
    shifted = x.reinterpret() + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    k = ((shifted >> 52) | _BITS_OF_2_TO_52).reinterpret() - (2.0**52 + 1023)
    return k, ((shifted & (2**52 - 1)) + _BITS_OF_ROOT_HALF).reinterpret()


def _log_near_one(m: Vector) -> Vector:
    s = (m - 1.0) / (m + 1.0)
    return s * polynomial(s * s, ATANH_RATIO)


def log_parts(x: Vector) -> tuple[Vector, Vector]:
    tiny = x < 2.0**-1022
    k, m = _split(where(tiny, x * 2.0**54, x))
    regular = (k - where(tiny, 54.0, 0.0)) * _LN2
    not_positive = where(x == 0.0, -math.inf, math.nan)
    return where(x > 0.0, where(x < math.inf, regular, x), not_positive), m


@subroutine
def log(x: Vector) -> Vector:
    whole, m = log_parts(x)
    return whole + _log_near_one(m)


@subroutine
def log_of_normal_number(x: Vector) -> Vector:
    k, m = _split(x)
    return k.times_plus(_LN2, _log_near_one(m))


def log1p_parts(x: Vector) -> tuple[Vector, Vector]:
    return log_parts(1.0 + x)


@subroutine
def log1p(x: Vector) -> Vector:
    near = 1.0 + x
    rounding = (x - (near - 1.0)) / near
    return log(near) + where(abs(x) < 1.0, rounding, 0.0)


def expit(x: Vector) -> Vector:
    decay = _decay(-abs(x))
    return where(x < 0.0, decay, 1.0) / (1.0 + decay)


def softplus_parts(x: Vector) -> list[Vector]:
    """Near zero, ln(1 + e^x) = x/2 + ln(2 cosh(x/2)) needs no exponential."""
    square = x * x
    return x.function.where_rarely(
        square > COSH_REACH**2,
        lambda: (_at_least(x, 0.0), 1.0 + _decay(-abs(x))),
        x * 0.5,
        polynomial(square, TWO_COSH),
    )


def softplus(x: Vector) -> Vector:
    return _at_least(x, 0.0) + log1p(_decay(-abs(x)))


@subroutine
def _scaled_tail(a: Vector) -> Vector:
    """Phi(-a) exp(a^2 / 2) for a >= 0, after Shepherd and Laframboise (1981)."""
    u = TAIL_PIVOT / (a + TAIL_PIVOT)
    return u * polynomial(u.times_plus(2.0, -1.0), NORMAL_TAIL)


def _bell(x: Vector) -> Vector:
    return _decay(x * -0.5 * x)


def ndtr(x: Vector) -> Vector:
    tail = _scaled_tail(abs(x)) * _bell(x)
    return where(x < 0.0, tail, 1.0 - tail)


def _ndtr_parts(x: Vector, far_out: Callable[[], Vector]) -> list[Vector]:
    """Near zero, Phi is one short polynomial."""
    centred = x.times_plus(x, -(NORMAL_CENTRE**2) / 2)
    probability = x.times_plus(polynomial(centred, NORMAL_RATIO), 0.5)
    far = (centred > NORMAL_CENTRE**2 / 2) | (x != x)
    return x.function.where_rarely(far, lambda: (far_out(), 1.0), x.like(0.0), probability)


def log_ndtr_parts(x: Vector) -> list[Vector]:
    return _ndtr_parts(x, lambda: log_ndtr(x))


@subroutine
def _ndtr_once(x: Vector) -> Vector:
    return ndtr(x)


def log_of_ndtr(x: Vector) -> Vector:
    return log(_ndtr_once(x))


def log_of_ndtr_parts(x: Vector) -> list[Vector]:
    return _ndtr_parts(x, lambda: log_of_ndtr(x))


def log_of_rest(x: Vector) -> Vector:
    return log(1.0 - _ndtr_once(x))


def log_of_rest_parts(x: Vector) -> list[Vector]:
    return _ndtr_parts(-x, lambda: log_of_rest(x))


@subroutine
def log_ndtr(x: Vector) -> Vector:
    scaled = _scaled_tail(abs(x))
    tail = scaled * _bell(x)
    near = 1.0 - tail
    rest = where(x < 0.0, x * -0.5 * x, ((1.0 - near) - tail) / near)
    return log(where(x < 0.0, scaled, near)) + rest


def inverse_mills(x: Vector) -> Vector:
    """phi(x) / Phi(x)."""
    scaled, bell = _scaled_tail(abs(x)), _bell(x)
    below = where(x < 0.0, scaled, 1.0 - scaled * bell)
    return where(x < 0.0, 1.0, bell) / below * math.exp(-_LOG_ROOT_2PI)


@subroutine
def power(x: Vector, y: Vector) -> Vector:
    size = abs(x)
    trivial = ((y == 0.0) & (x == x)) | ((size == 1.0) & (y == y))
    magnitude = where(trivial, 1.0, exp(y * log(size)))
    half = y * 0.5
    signed = where(half.intrinsic("floor") == half, magnitude, -magnitude)
    fractional = where(size == math.inf, magnitude, math.nan)
    return where(x < 0.0, where(y.intrinsic("floor") == y, signed, fractional), magnitude)


def _raised(x: Vector) -> tuple[Vector, Vector, Vector]:
    """Where the asymptotic series can start, with the product x (x+1) ... and its derivative."""
    small = x < _ASYMPTOTIC_FROM
    product, slope = x, x.like(1.0)
    for step in range(1, _ASYMPTOTIC_FROM):
        product, slope = product * (x + step), slope.times_plus(x + step, product)
    start = where(small, x + _ASYMPTOTIC_FROM, x)
    return start, where(small, product, 1.0), where(small, slope, 0.0)


@subroutine
def _lgamma_of_positive(x: Vector) -> Vector:
    z, product, _ = _raised(x)
    inverse = 1.0 / z
    series = polynomial(inverse * inverse, [b / (2 * k + 1) for k, b in enumerate(_BERNOULLI)])
    stirling = (z - 0.5).times_plus(log(z) - 1.0, inverse.times_plus(series, _LOG_ROOT_2PI - 0.5))
    return stirling - log(product)


def lgamma(x: Vector) -> Vector:
    usual = _lgamma_of_positive(x)
    return x.function.where_rarely(x < 0.0, lambda: [from_c_library("lgamma", x)], usual)[0]


@subroutine
def _digamma_of_positive(x: Vector) -> Vector:
    z, product, slope = _raised(x)
    inverse = 1.0 / z
    series = polynomial(inverse * inverse, _BERNOULLI)
    return log(z) - inverse * inverse.times_plus(series, 0.5) - slope / product


def digamma(x: Vector) -> Vector:
    def reflected() -> Vector:
        fraction = x - x.intrinsic("rint")
        cotangent = 1.0 / from_c_library("tan", fraction * math.pi)
        return where(fraction == 0.0, math.nan, _digamma_of_positive(1.0 - x) - cotangent * math.pi)

    return x.function.where_rarely(x < 0.0, lambda: [reflected()], _digamma_of_positive(x))[0]


@subroutine
def atan(x: Vector) -> Vector:
    """Turned back by 45 or 90 degrees, then halved, the angle suits Taylor's series."""
    size = abs(x)
    is_steep, is_slanted = size > 1 + math.sqrt(2), size > math.sqrt(2) - 1
    top = where(is_steep, -1.0, where(is_slanted, size - 1.0, size))
    turned = top / where(is_steep, size, where(is_slanted, size + 1.0, 1.0))
    half = turned / (turned.times_plus(turned, 1.0).intrinsic("sqrt") + 1.0)
    angle = half * polynomial(half * half, [2 * (-1) ** k / (2 * k + 1) for k in range(12)])
    angle += where(is_steep, math.pi / 2, where(is_slanted, math.pi / 4, 0.0))
    return where(x < 0.0, -angle, angle)
