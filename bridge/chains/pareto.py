"""How heavy a sample's tail is: Pareto k.

Vehtari, Simpson, Gelman, Yao and Gabry (2024), "Pareto smoothed importance sampling", JMLR 25.
"""

import math

import numpy as np

from bridge.arrays import Floats

SHORTEST_TAIL = 5


def tail_length(count: int) -> int:
    return math.ceil(min(count / 5, 3 * math.sqrt(count)))


def tail_shape(ascending: Floats, count: int = 0) -> float:
    """k of the upper tail of a sorted sample, or of the largest of `count` values.

    Moments of order 1/k and above do not exist.
    """
    if (length := tail_length(count or len(ascending))) < SHORTEST_TAIL:
        return math.nan
    return float(fit_tails((ascending[-length:] - ascending[-length - 1])[None])[0][0])


def fit_tails(excess: Floats) -> tuple[Floats, Floats]:
    """The shape and scale of a generalised Pareto distribution, for each sorted row."""
    length = excess.shape[1]
    quartile = excess[:, int(length / 4 + 0.5) - 1, None]
    # The profile posterior mean of Zhang and Stephens (2009), section 4.
    count = 30 + math.isqrt(length)
    with np.errstate(all="ignore"):
        steps = 1 - np.sqrt(count / (np.arange(count) + 0.5))
        grid = 1 / excess[:, -1:] + steps / np.where(quartile > 0, 3 * quartile, np.nan)
        shapes = np.log1p(-grid[:, :, None] * excess[:, None]).mean(axis=2)
        profile = length * (np.log(-grid / shapes) - shapes - 1)
        weights = np.exp(profile - profile.max(axis=1, keepdims=True))
        best = (grid * weights).sum(axis=1) / weights.sum(axis=1)
        shape = np.log1p(-best[:, None] * excess).mean(axis=1)
        return (length * shape + 10 * 0.5) / (length + 10), -shape / best
