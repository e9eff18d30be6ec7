"""Many random walks that step together, so that each step is one batch."""

import numpy as np

from bridge.arrays import Floats
from bridge.model.target import Target


def step_ensemble(
    target: Target, points: Floats, log_densities: Floats, cloud: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """One Metropolis step from each point, and the log densities where they then are.

    The steps are differences between points of the cloud (ter Braak 2006), at several lengths.
    """
    count = len(points)
    lengths = rng.choice([1.7, 0.5, 0.1], (count, 1)) / np.sqrt(target.dimension)
    trials = points + lengths * np.subtract(*cloud[rng.choice(len(cloud), (2, count))])
    reached = target.log_density(trials)
    moved = reached + rng.standard_exponential(count) > log_densities
    return np.where(moved[:, None], trials, points), np.where(moved, reached, log_densities)
