"""Where the symmetries of a model would put further modes."""

import itertools

import numpy as np

from bridge.arrays import Floats
from bridge.sampling.optimise import Mode

_MOST_EXCHANGED, _MOST_PAIRED = 60, 12


def _exchanges(d: int) -> list[tuple[list[int], list[int]]]:
    """Pairs of parameters, and the components of a mixture as people list them: `m1 s1 m2 s2`, or
    `m1 m2 s1 s2`.
    """
    found = [([i], [j]) for i, j in itertools.combinations(range(min(d, _MOST_PAIRED)), 2)]
    for first, size in itertools.product(range(min(d, _MOST_EXCHANGED)), range(2, 6)):
        block = list(range(first, first + size))
        found.append((block, [j + size for j in block]))
        for count in (2, 3):
            strided = list(range(first, first + count * size, size))
            found.append((strided, [j + 1 for j in strided]))
    return [(own, other) for own, other in found if other[-1] < d]


def likenesses(modes: list[Mode], rng: np.random.Generator) -> Floats:
    """Whatever exchanges and changes of sign turn the first mode into another are applied to them
    all. Modes are also crossed with one another, for parts of a model that have several each.
    """
    points = np.array([mode.point for mode in modes])
    (count, d), found = points.shape, [points]
    for own, other in _exchanges(d):
        found.append(exchanged := points[rng.permutation(count)[:3]])
        exchanged[:, own + other] = exchanged[:, other + own]
    for point in points[1:]:
        sources = np.abs(np.abs(point[:, None]) - np.abs(points[0])).argmin(axis=1)
        found.append(points[:, sources] * np.sign(point * points[0, sources]))
    found.append(points[rng.integers(count, size=(4 * count, d)), np.arange(d)])
    return np.unique(np.vstack(found), axis=0)
