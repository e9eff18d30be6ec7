"""What every sampler offers: a step from one state of a chain to a later one.

A state is a value, which is never changed. It can therefore be saved, or sent to another process,
and the draws do not depend on where a run was broken off.
"""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from bridge.arrays import Floats
from bridge.model.target import Target

State = TypeVar("State")


class Block(NamedTuple):
    """Successive states of a chain, on the natural scale. A burn-in need not give any."""

    values: Floats
    log_likelihood: Floats
    log_prior: Floats
    accepted: float
    """The acceptance rate times the number of states."""
    evaluations: int


class Sampler(Generic[State]):
    """Iterations count from minus the burn-in, so that the first to be kept is 0."""

    target: Target
    size: int
    """Iterations in a block."""
    burnin = 0
    is_local = True
    """Whether its moves are short, so that it may not cross from one mode to another."""

    def block_end(self, done: int) -> int:
        if done < 0:
            return min(0, done + self.size)
        return (done // self.size + 1) * self.size

    def step(self, chain: int, state: State, done: int, end: int) -> tuple[State, Block]:
        """Iterations `done` to `end`, which lie within one block."""
        raise NotImplementedError

    def position(self, state: State) -> Floats:
        """On the natural scale."""
        raise NotImplementedError

    def restored(self, state: State, values: Floats) -> State:
        """A saved state, which was at these values. Raises ValueError if it cannot have been."""
        raise NotImplementedError

    def faults(self, states: Sequence[State], iterations: int) -> list[str]:
        """What its own guards find, after so many iterations of each chain."""
        return []

    def notes(self, states: Sequence[State]) -> list[str]:
        return []

    def moved_point(self, point: Floats, values: Floats) -> Floats | None:
        """On another processor the transform may have been fitted a little differently."""
        transform = self.target.transform
        if point.shape != (self.target.dimension,):
            raise ValueError("the state is of another model")
        if np.allclose(transform.constrain(point[None])[0], values, 1e-9, 1e-12):
            return None
        return np.asarray(transform.unconstrain(values[None])[0])
