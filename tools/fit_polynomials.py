"""Print bridge/graph/llvm/polynomials.py: Chebyshev fits computed with 60 digits."""

from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 60
TAIL_PIVOT = 5
NORMAL_CENTRE = 3
COSH_REACH = 10


def expm1_ratio(r: mp.mpf) -> mp.mpf:
    return mp.expm1(r) / r


def atanh_ratio(square: mp.mpf) -> mp.mpf:
    return 2 * mp.atanh(mp.sqrt(square)) / mp.sqrt(square)


def scaled_tail(t: mp.mpf) -> mp.mpf:
    u = (t + 1) / 2
    a = TAIL_PIVOT / u - TAIL_PIVOT
    return mp.ncdf(-a) * mp.exp(a * a / 2) / u


def normal_centre(t: mp.mpf) -> mp.mpf:
    x = mp.sqrt(t + mp.mpf(NORMAL_CENTRE) ** 2 / 2)
    return (mp.ncdf(x) - mp.mpf(1) / 2) / x


def two_cosh(square: mp.mpf) -> mp.mpf:
    return 2 * mp.cosh(mp.sqrt(square) / 2)


def show(
    name: str, meaning: str, function: Callable[[mp.mpf], mp.mpf], ends: list[mp.mpf], terms: int
) -> None:
    coefficients, error = mp.chebyfit(function, ends, terms, error=True, asc=True)
    print(f"\n# {meaning}; error {float(error):.0e}\n{name} = (")
    for coefficient in coefficients:
        print(f"    {float(coefficient)!r},")
    print(")")


if __name__ == "__main__":
    print('"""Coefficients, constant term first. Written by tools/fit_polynomials.py."""\n')
    print(f"TAIL_PIVOT = {TAIL_PIVOT}.0")
    print(f"NORMAL_CENTRE = {NORMAL_CENTRE}.0\nCOSH_REACH = {COSH_REACH}.0")
    half = mp.log(2) / 2
    tiny = mp.mpf(10) ** -12
    show("EXPM1_RATIO", "expm1(r) / r for |r| <= ln(2) / 2", expm1_ratio, [-half, half + tiny], 10)
    widest = (3 - 2 * mp.sqrt(2)) ** 2
    show("ATANH_RATIO", "2 atanh(s) / s as a function of s^2", atanh_ratio, [tiny, widest], 8)
    meaning = "Phi(-a) exp(a^2 / 2) / u as a function of 2u - 1, u = TAIL_PIVOT / (a + TAIL_PIVOT)"
    show("NORMAL_TAIL", meaning, scaled_tail, [-1 + tiny, mp.mpf(1)], 22)
    meaning = "(Phi(x) - 1/2) / x as a function of x^2 - NORMAL_CENTRE^2 / 2"
    middle = mp.mpf(NORMAL_CENTRE) ** 2 / 2
    show("NORMAL_RATIO", meaning, normal_centre, [tiny - middle, middle], 17)
    meaning = "2 cosh(x / 2) as a function of x^2, for |x| <= COSH_REACH"
    show("TWO_COSH", meaning, two_cosh, [mp.mpf(0), mp.mpf(COSH_REACH) ** 2], 13)
