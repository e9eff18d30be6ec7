"""How heavy a sample's tail is: Pareto k.

Vehtari, Simpson, Gelman, Yao and Gabry (2024), "Pareto smoothed importance sampling", JMLR 25.
"""

import math

import numpy as np

from bridge.arrays import Floats

_SHORTEST_TAIL = 5


def tail_shape(ascending: Floats) -> float:
    """k of the upper tail of a sorted sample. Moments of order 1/k and above do not exist."""
    length = math.ceil(min(len(ascending) / 5, 3 * math.sqrt(len(ascending))))
    if length < _SHORTEST_TAIL:
        return math.nan
    excess = ascending[-length:] - ascending[-length - 1]
    quartile = excess[int(length / 4 + 0.5) - 1]
    if not quartile > 0:
        return math.nan
    # The profile posterior mean of Zhang and Stephens (2009), section 4.
    count = 30 + math.isqrt(length)
    with np.errstate(all="ignore"):
        grid = 1 / excess[-1] + (1 - np.sqrt(count / (np.arange(count) + 0.5))) / (3 * quartile)
        shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
        profile = length * (np.log(-grid / shapes) - shapes - 1)
        weights = np.exp(profile - profile.max())
        shape = np.log1p(-(grid @ weights / weights.sum()) * excess).mean()
    return float((length * shape + 10 * 0.5) / (length + 10))
