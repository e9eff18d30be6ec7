"""Random numbers keyed by seed, purpose, chain and block of iterations.

No draw depends on the order in which chains run, or on how long the run will be.
"""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    START = 1
    SEARCH = 2
    PILOT = 3
    GROWTH = 4
    TUNING = 5
    SAMPLING = 6
    MARGINAL = 7
    CHECK = 8
    PREDICTION = 9


def stream(seed: int, purpose: Purpose, chain: int = 0, block: int = 0) -> np.random.Generator:
    key = np.random.SeedSequence(seed, spawn_key=(int(purpose), chain, block))
    return np.random.Generator(np.random.SFC64(key))
