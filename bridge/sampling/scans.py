"""Look along lines through a mode, for mass that climbs from dispersed starts would miss."""

import math

import numpy as np

from bridge.arrays import Floats
from bridge.model.target import Target
from bridge.sampling.optimise import Mode, climb, probe

_STEP = 1.5
_ALONG_RAY = 3 * _STEP ** np.arange(14)
_FEWEST_RAYS, _MOST_RAYS = 12, 1000
_FEWEST_PLACES, _MOST_PLACES, _MOST_AXES = 16, 1000, 30
_SHIFTS = np.linspace(-40, 40, 21)
_ALONG_AXIS = 30 * 4.0 ** np.arange(18)
"""In standard deviations, to 5e11."""
_DEEPEST_SHELF = 1000.0


def rises(target: Target, mode: Mode, operations: int, rng: np.random.Generator) -> Floats:
    """Where the density rises again, or falls least, along random rays."""
    d, count = target.dimension, operations // (target.cost * len(_ALONG_RAY))
    count = min(max(count, _FEWEST_RAYS), _MOST_RAYS)
    # Whole sets of perpendicular rays leave no wide gap between them.
    sets = np.linalg.qr(rng.standard_normal((-(-count // d), d, min(d, count))))[0]
    rays = sets.transpose(0, 2, 1).reshape(-1, d)[:count] @ mode.frame.T
    rays = np.vstack([rays, -rays]) * rng.uniform(1, _STEP, (2 * count, 1))
    points = mode.point + rays[:, None] * _ALONG_RAY[:, None]
    drops = mode.height - target.log_density(points)
    growth = (drops[:, 1:] / np.maximum(drops[:, :-1], 1)).ravel()
    # Along an exponential tail the drop grows as the distance does.
    order = np.argsort(growth, kind="stable")[: 3 if target.costly else 8]
    return np.asarray(points[:, 1:].reshape(-1, d)[order[growth[order] < 0.9 * _STEP]])


def summits(target: Target, mode: Mode, operations: int) -> Floats:
    """Of each parameter that has limits, across its range and over many orders of magnitude."""
    axes, found = target.bounded[:_MOST_AXES], [np.empty((0, target.dimension))]
    count = min(max(operations // (target.cost * max(len(axes), 1)), _FEWEST_PLACES), _MOST_PLACES)
    shares = (np.arange(count) + 0.5) / count
    for axis in axes:
        values = np.sort(np.append(np.log(shares / (1 - shares)), mode.point[axis] + _SHIFTS))
        points = np.tile(mode.point, (len(values), 1))
        points[:, axis] = values
        heights = target.log_density(points)
        is_summit = (heights[1:-1] > np.maximum(heights[:-2], heights[2:])) & (
            values[1:-1] != mode.point[axis]
        )
        highest = np.argsort(-heights[1:-1][is_summit], kind="stable")[: 2 if target.costly else 8]
        found.append(points[1:-1][is_summit][highest])
    return np.vstack(found)


def shelves(target: Target, mode: Mode) -> list[tuple[int, Mode]]:
    """Where the likelihood levels off along an axis, a vague prior can hold much mass, though low.

    Each comes with its axis, as a mode whose frame is as wide as the shelf. It has not `converged`
    if the shelf has no end in sight.
    """
    axes = np.setdiff1d(np.arange(target.dimension), target.bounded)[: 10 * _MOST_AXES]
    sds = np.linalg.norm(mode.frame[axes], axis=1)[:, None] * np.eye(target.dimension)[axes]
    rays, found = np.vstack([sds, -sds]), []
    heights = target.log_density(mode.point + rays[:, None] * _ALONG_AXIS[:3, None])
    # The mass in each doubling of the distance grows.
    levels = (np.diff(heights) > -math.log(4)) & (heights[:, 1:] > mode.height - _DEEPEST_SHELF)
    for place in np.flatnonzero(levels.any(axis=1))[:_MOST_AXES].tolist():
        axis, points = int(axes[place % len(axes)]), mode.point + _ALONG_AXIS[:, None] * rays[place]
        widest = int(np.argmax(target.log_density(points) + np.log(_ALONG_AXIS)))
        others = np.where(np.arange(target.dimension)[:, None] == axis, 0.0, mode.frame)
        (point,), (height,) = climb(target, points[[widest]], others, 30)
        scales = probe(target, point, np.eye(target.dimension))
        scales[axis] = abs(point[axis] - mode.point[axis]) / 2
        has_end = widest < len(_ALONG_AXIS) - 1
        found.append((axis, Mode(point, float(height), np.diag(scales), has_end)))
    return found
