"""Look along lines through a mode, for mass that climbs from dispersed starts would miss."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.model.target import Target
from bridge.sampling.optimise import Mode

_STEP = 1.5
_ALONG_RAY = 3 * _STEP ** np.arange(14)
_FEWEST_RAYS, _MOST_RAYS = 12, 1000
_FEWEST_PLACES, _MOST_PLACES = 16, 1000
_SHIFTS = np.linspace(-40, 40, 21)
_ALONG_AXIS = np.outer([-1, 1], 5 * 1.7 ** np.arange(12)).ravel()
"""In standard deviations, to 1,700."""
_FURTHER = 1.7 ** np.arange(1, 38)
"""A rugged line goes on by these multiples, since its peaks may be anywhere that the prior is."""
_PEAKS_OF_A_RUGGED_LINE, _NEIGHBOURS, _TROUGHS = 3, 3, 2
_BULK_OF_A_PRIOR, _TAILS_OF_A_PRIOR = (0.0, 15.0), (15.0, 50.0)
"""Drops in its log density: to 5.5 and to 10 standard deviations of a normal."""
_NUDGES = np.array([[-1e-7], [1e-7]])
"""As shares of the gap between two places."""
_OPERATIONS_TO_REFINE, _FEWEST_TO_REFINE, _MOST_TO_REFINE = 10**10, 50_000, 500_000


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


class Scan(NamedTuple):
    """The density along one axis, with the other parameters held at a mode."""

    axis: int
    peaks: Floats
    """The points of its other local maxima, highest first, and of a rugged line's troughs."""
    is_rugged: bool
    is_resolved: bool
    """Whether its grid became fine enough to show every peak."""


def scan_axes(target: Target, mode: Mode, axes: list[int], operations: int) -> list[Scan]:
    """Each is across the parameter's range, and over many orders of magnitude."""
    count = operations // (target.cost * max(len(target.bounded), 1))
    count = min(max(count, _FEWEST_PLACES), _MOST_PLACES)
    shares, scans = (np.arange(count) + 0.5) / count, []
    for axis in axes:
        if axis in target.bounded:
            values = np.append(np.log(shares / (1 - shares)), mode.point[axis] + _SHIFTS)
        else:
            values = mode.point[axis] + np.append(_ALONG_AXIS, 0) * np.linalg.norm(mode.frame[axis])
        scans.append(_scan(target, mode, axis, np.unique(values)))
    return scans


def _along(point: Floats, axis: int, values: Floats) -> Floats:
    points = np.tile(point, (len(values), 1))
    points[:, axis] = values
    return points


def _peaks(log_densities: Floats) -> Ints:
    middle = log_densities[1:-1]
    return 1 + np.flatnonzero((middle > log_densities[:-2]) & (middle > log_densities[2:]))


def _scan(target: Target, mode: Mode, axis: int, values: Floats) -> Scan:
    """A rugged line, such as a frequency's, is refined across its prior."""

    def evaluate(values: Floats) -> Floats:
        """[value, log density, log likelihood; place]"""
        densities = target.densities(_along(mode.point, axis, values))
        return np.array([values, densities.total, densities.log_likelihood])

    line, is_resolved = evaluate(values), True
    swings = _swings(line, evaluate)
    if is_rugged := len(swings) >= _PEAKS_OF_A_RUGGED_LINE:
        if axis not in target.bounded:
            centre = mode.point[axis]
            low, high = (evaluate(centre + (end - centre) * _FURTHER) for end in values[[0, -1]])
            line = np.hstack([low[:, ::-1], line, high])
        least_turn = 0.1 + 0.05 * float(np.median(swings))
        most = min(max(_OPERATIONS_TO_REFINE // target.cost, _FEWEST_TO_REFINE), _MOST_TO_REFINE)
        line, is_resolved = _refined(line, evaluate, _BULK_OF_A_PRIOR, least_turn, most)
        # A prior's far tails may have no end of peaks, as a period's have towards 0.
        most = min(most, 3 * line.shape[1])
        line = _refined(line, evaluate, _TAILS_OF_A_PRIOR, least_turn, most)[0]
    peaks = _peaks(line[1])
    peaks = peaks[line[0, peaks] != mode.point[axis]]
    highest = peaks[np.argsort(-line[1, peaks], kind="stable")[:100]]
    if is_rugged:
        # With an amplitude held at the wrong sign, the best place shows as the worst.
        troughs = _peaks(-np.where(line[1] - line[2] > -np.inf, line[2], np.nan))
        troughs = troughs[np.argsort(2 * line[2, troughs] - line[1, troughs], kind="stable")]
        highest = np.concatenate([highest[:1], troughs[:_TROUGHS], highest[1:]])
    return Scan(axis, _along(mode.point, axis, line[0, highest]), is_rugged, is_resolved)


def _swings(line: Floats, evaluate: Callable[[Floats], Floats]) -> Floats:
    """How far each true peak of the likelihood stands above its lower neighbour."""
    # A vague prior may fall faster between the places than the likelihood swings.
    peaks = _peaks(likelihood := np.where(np.isfinite(line[1]), line[2], np.nan))
    swings = likelihood[peaks] - np.minimum(likelihood[peaks - 1], likelihood[peaks + 1])
    is_large = swings > 0.1 + 1e-4 * np.abs(likelihood[peaks])
    peaks, swings = peaks[is_large], swings[is_large]
    if len(peaks) < _PEAKS_OF_A_RUGGED_LINE:
        return swings
    # Rounding error makes peaks too, but those change at the slightest nudge.
    nudged = evaluate((line[0, peaks] + _NUDGES * np.diff(line[0])[peaks]).ravel())[2]
    changes = np.abs(nudged.reshape(len(_NUDGES), -1) - likelihood[peaks]).max(axis=0)
    return np.asarray(swings[changes < 0.01 * swings])


def _refined(
    line: Floats,
    evaluate: Callable[[Floats], Floats],
    prior_drops: tuple[float, float],
    least_turn: float,
    most: int,
) -> tuple[Floats, bool]:
    """Halve the gaps wherever that still shows new turns, and say if that ended by `most` places.

    Only gaps whose log prior is below its greatest by between the two `prior_drops` are halved.
    """
    is_open = np.ones(line.shape[1] - 1, bool)
    while True:
        prior = np.nan_to_num(line[1] - line[2], nan=-np.inf)
        drops = prior.max() - np.sort([prior[1:], prior[:-1]], axis=0)
        gaps = np.flatnonzero(is_open & (drops[0] >= prior_drops[0]) & (drops[1] < prior_drops[1]))
        if not len(gaps) or line.shape[1] + len(gaps) > most:
            return line, not len(gaps)
        middles = evaluate((line[0, gaps] + line[0, gaps + 1]) / 2)
        ends = np.sort([line[2, gaps], line[2, gaps + 1]], axis=0)
        overshoot = np.maximum(middles[2] - ends[1], ends[0] - middles[2])
        line, turns = np.insert(line, gaps + 1, middles, axis=1), np.zeros(len(is_open) + len(gaps))
        turns[gaps + np.arange(len(gaps))] = overshoot > least_turn
        is_open = np.convolve(turns, np.ones(4 * _NEIGHBOURS + 2), "same") > 0
