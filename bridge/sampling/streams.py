"""Random numbers keyed by seed, purpose, chain and block of iterations.

No draw depends on the order in which chains run, or on how long the run will be.
"""

from enum import IntEnum

import numpy as np

_ANY_SEED = np.random.SeedSequence(0)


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
    GROUP = 10


def stream(seed: int, purpose: Purpose, chain: int = 0, block: int = 0) -> np.random.Generator:
    key = np.random.SeedSequence(seed, spawn_key=(int(purpose), chain, block))
    return np.random.Generator(np.random.SFC64(key))


def place_of(rng: np.random.Generator) -> np.typing.NDArray[np.uint64]:
    """How far a stream has come, unless 32-bit numbers were drawn from it."""
    return np.array(rng.bit_generator.state["state"]["state"], np.uint64)


def generator_at(place: np.typing.NDArray[np.uint64]) -> np.random.Generator:
    bits = np.random.SFC64(_ANY_SEED)
    bits.state = {**bits.state, "state": {"state": place}}
    return np.random.Generator(bits)
