"""Stata's missing values .a to .z, as NaNs that carry their letter through any copy."""

import numpy as np
from numpy.typing import ArrayLike

from bridge.arrays import Floats, Ints

_QUIET_NAN, _SHIFT, _LETTERS = 0x7FF8 << 48, 44, 26


def coded_missing(codes: ArrayLike) -> Floats:
    """0 is `.`, and 1 to 26 are .a to .z."""
    return np.asarray(np.asarray(codes, np.int64) << _SHIFT | _QUIET_NAN).view(np.float64)


def missing_codes(values: Floats) -> Ints:
    codes = np.asarray(values, np.float64).view(np.int64) >> _SHIFT & 127
    return np.where(np.isnan(values) & (codes <= _LETTERS), codes, 0)


def letter_code(letter: str) -> int:
    return ord(letter) - ord("a") + 1
