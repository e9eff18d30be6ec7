"""Follow each parameter away from a mode, with the others optimised again at every step.

These are the profile traces of Bates and Watts (1988). They bend with the posterior, so they come
to plateaus and modes that no straight line from the mode meets.
"""

import math
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.graph.ops import LOG_ROOT_2PI
from bridge.model.target import Target
from bridge.sampling.optimise import Mode, climb

BEYOND_ARITHMETIC = 200.0
"""A parameter with limits that moves so far, on its unconstrained scale, is lost to rounding."""
_DISTANCES = 4 * 2.0 ** np.arange(38)
"""In standard deviations, to 5e11."""
_NEARLY_QUADRATIC, _LOOSE_TOLERANCE, _ITERATIONS = 0.15, 0.02, 30
_GREATEST_DEPTH, _MARGIN = 120.0, 10.0
_SHARES_OF_TREND = np.array([1.0, 0.5, 0.0])


@dataclass(frozen=True)
class Profile:
    """One parameter's trace in one direction."""

    axis: int
    points: Floats
    """[step, parameter]. Each step doubles the distance from the mode along the axis."""
    log_densities: Floats
    has_end: bool
    """Whether the density fell away before the distances or the arithmetic ran out."""

    @property
    def log_masses(self) -> Floats:
        """Of each step, on the scale of the mode's log density, if no other width changes."""
        distances = _DISTANCES[: len(self.points)]
        return np.asarray(self.log_densities + np.log(distances * math.log(2)) - LOG_ROOT_2PI)

    @property
    def rises(self) -> Floats:
        """The points that are above the one before, and not below the one after."""
        gains = np.diff(self.log_densities, append=-np.inf)
        return np.asarray(self.points[1:][(gains[:-1] > 0.5) & (gains[1:] <= 0.5)])


def _negligible_drop(target: Target, mode: Mode) -> float:
    """How far below the mode a plateau can lie and still matter.

    A region's mass is at most its greatest likelihood times its prior mass, so this is the log of
    the Occam factor and a margin. An improper prior counts as wide as the longest profile.
    """
    likelihood = float(target.densities(mode.point[None]).log_likelihood[0])
    log_marginal = mode.log_mass + target.dimension * LOG_ROOT_2PI
    improper = math.log(_DISTANCES[-1]) * len(target.improper_priors)
    least = math.log(_DISTANCES[-1]) + _MARGIN
    return min(max(likelihood - log_marginal + improper + _MARGIN, least), _GREATEST_DEPTH)


def trace_profiles(
    target: Target, mode: Mode, axes: list[int], least_reach: float = 0.0
) -> list[Profile]:
    """Both ways along each axis, all in lockstep, until the density is too low to matter.

    However low it is, a parameter with limits goes `least_reach` on its unconstrained scale.
    """
    if not axes:
        return []
    normals = mode.frame[axes] / np.linalg.norm(mode.frame[axes], axis=1)[:, None]
    normals, axis_of = np.vstack([normals, -normals]), np.tile(axes, 2)
    trends = normals @ mode.frame.T
    sds, is_bounded = trends[np.arange(len(trends)), axis_of], np.isin(axis_of, target.bounded)
    lowest = mode.height - _negligible_drop(target, mode)
    latest, has_end = np.tile(mode.point, (len(trends), 1)), np.zeros(len(trends), bool)
    steps: list[list[tuple[Floats, float]]] = [[] for _ in trends]
    live = np.arange(len(trends))
    for distance, stride in zip(_DISTANCES, np.diff(_DISTANCES, prepend=0), strict=True):
        # The trend may go on, slacken or stop; or the others may do best where they were at first.
        guesses = latest[live] + stride * _SHARES_OF_TREND[:, None, None] * trends[live]
        guesses = np.concatenate([guesses, np.broadcast_to(mode.point, guesses[:1].shape)])
        rows = np.arange(len(live))
        guesses[:, rows, axis_of[live]] = mode.point[axis_of[live]] + distance * sds[live]
        guessed = target.log_density(guesses)
        points, logs = guesses[guessed.argmax(axis=0), rows], guessed.max(axis=0)
        is_bent = np.abs((mode.height - guessed[0]) / (distance**2 / 2) - 1) > _NEARLY_QUADRATIC
        points[is_bent], logs[is_bent] = climb(
            target,
            points[is_bent],
            mode.frame,
            _ITERATIONS,
            held=normals[live[is_bent]],
            small_gain=lambda reached: _LOOSE_TOLERANCE * (1 + np.abs(mode.height - reached)),
        )
        for ray, point, log_density in zip(live, points, logs, strict=True):
            if np.isfinite(log_density):
                steps[ray].append((point, log_density))
        trends[live], latest[live] = (points - latest[live]) / stride, points
        is_short = is_bounded[live] & (distance * np.abs(sds[live]) < least_reach)
        has_end[live] = ~((logs > lowest) | (is_short & np.isfinite(logs)))
        shifts = np.abs(points - mode.point)[:, target.bounded].max(axis=1, initial=0)
        if not len(live := live[~has_end[live] & (shifts < BEYOND_ARITHMETIC)]):
            break
    return [
        Profile(int(axis), np.array([x for x, _ in trace]), np.array([x for _, x in trace]), ends)
        for axis, trace, ends in zip(axis_of, steps, has_end.tolist(), strict=True)
        if trace
    ]
