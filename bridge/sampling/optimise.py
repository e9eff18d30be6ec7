"""Climb the log density, and measure its shape. Every step evaluates a whole batch of points.

A *frame* is a matrix whose columns are steps of about one posterior standard deviation in
independent directions. Working in it makes every problem well scaled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.arrays import Bools, Floats, Ints
from bridge.model.target import Target
from bridge.sampling.saved import storable

_STEP_LENGTHS = np.array([1.0, 2.0, 6.0, 0.5, 0.25, 0.06, 0.01, 0.001])
_DIFFERENCE, _DIFFERENCE_OVER_NOISE = 1e-4, 0.02
_MEMORY = 10
_GAIN_TOLERANCE, _GAIN_OVER_NOISE = 1e-7, 1e-3


@storable
@dataclass(frozen=True)
class Mode:
    point: Floats
    height: float
    frame: Floats
    converged: bool
    plateau_axis: int | None = None
    """If it stands for a plateau, the parameter along which that extends."""
    is_level: bool = True
    """Whether the likelihood levels off on that plateau. If not, it is only a mode's shoulder."""

    @cached_property
    def whitening(self) -> Floats:
        return np.linalg.pinv(self.frame, rcond=0)

    @property
    def log_mass(self) -> float:
        """Laplace's approximation, up to a constant."""
        return self.height + float(np.linalg.slogdet(self.frame)[1])


def mass_shares(modes: list[Mode]) -> Floats:
    masses = np.array([mode.log_mass for mode in modes])
    return np.asarray(np.exp(masses - np.logaddexp.reduce(masses)))


def gradients(target: Target, points: Floats, frame: Floats) -> Floats:
    """[point, column of the frame]. NaN where the density is zero on both sides."""
    dear = 4 * target.dimension**2 * target.cost > target.difference_budget
    if (dear or target.noisy) and (slopes := target.slopes(points)) is not None:
        return slopes @ frame
    length = _DIFFERENCE_OVER_NOISE if target.noisy else _DIFFERENCE
    step = length * frame.T
    up, down = target.log_density(points[None, :, None] + np.array([step, -step])[:, None])
    if not np.isfinite(up + down).all():
        here = target.log_density(points)[:, None]
        up, down = (
            np.where(up > -np.inf, up, 2 * here - down),
            np.where(down > -np.inf, down, 2 * here - up),
        )
    return np.asarray((up - down) / (2 * length))


def probe(target: Target, point: Floats, frame: Floats, bend: float = 1.0) -> Floats:
    """For each column, the multiple of it over which the log density bends by about `bend`."""
    height, count = target.log_density(point), frame.shape[1]
    scale, low, high = np.ones(count), np.zeros(count), np.full(count, np.inf)
    todo = np.arange(count)
    for _ in range(24):
        step = (frame[:, todo] * scale[todo]).T
        drops = height - target.log_density(point + np.array([step, -step]))
        # At the edge of the support, the side that is inside has to serve for both.
        found = (
            np.abs(np.where(np.isfinite(drops).all(axis=0), drops.sum(0), 2 * drops.min(0))) / bend
        )
        unsettled = ~((found > 0.5) & (found < 2))
        scale[todo] *= np.where(unsettled, 1, found**-0.5)
        todo, found = todo[unsettled], found[unsettled]
        if not len(todo):
            break
        low[todo] = np.where(found < 1, scale[todo], low[todo])
        high[todo] = np.where(found < 1, high[todo], scale[todo])
        guess = scale[todo] * np.clip(found**-0.5, 1 / 30, 30)
        bracketed = (low[todo] > 0) & (high[todo] < np.inf)
        scale[todo] = np.minimum(np.where(bracketed, np.sqrt(low[todo] * high[todo]), guess), 1e20)
    return scale


def second_differences(target: Target, point: Floats, steps: Floats) -> Floats:
    """Minus the Hessian along the steps, from a quarter of the points that gradients would take."""
    first, second = np.triu_indices(len(point), 1)
    moves = np.vstack([steps, steps[first] + steps[second]])
    heights = target.log_density(np.vstack([point + moves, point - moves, point]))
    bends = 2 * heights[-1] - heights[:-1].reshape(2, -1).sum(axis=0)
    hessian = np.diag(own := bends[: len(point)])
    hessian[first, second] = (bends[len(point) :] - own[first] - own[second]) / 2
    hessian[second, first] = hessian[first, second]
    return hessian


def curvature(
    target: Target, point: Floats, frame: Floats, bend: float = 1.0
) -> tuple[Floats, bool]:
    """A better frame, and whether the old one was good enough for the result to be trusted."""
    frame = frame * probe(target, point, frame, bend)
    steps = 0.3 * frame.T
    if target.costly:
        hessian = second_differences(target, point, steps) / (0.09 * bend)
    else:
        slopes = gradients(target, point + np.concatenate([-steps, steps]), frame)
        hessian = (slopes[: len(point)] - slopes[len(point) :]) / (0.6 * bend)
    if not np.isfinite(hessian).all():
        return frame, True
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    return frame @ vectors / np.sqrt(np.maximum(np.abs(values), 1e-6)), bool(values.min() > 1e-3)


def climb(
    target: Target,
    starts: Floats,
    frame: Floats,
    iterations: int,
    bend: float = 1.0,
    give_up: Callable[[Floats], Bools] | None = None,
    held: Floats | None = None,
    small_gain: Callable[[Floats], Floats] | None = None,
) -> tuple[Floats, Floats]:
    """L-BFGS (Nocedal 1980) from several starts in lockstep. Returns the ends and their heights.

    `held` has for each start a unit vector of the frame, along which it does not move. `small_gain`
    gives, for each log density reached, a gain so small that a rough climb may stop at it.
    """
    points, heights = starts.copy(), target.log_density(starts)
    live = np.flatnonzero(np.isfinite(heights))
    if not len(live):
        return points, heights

    def slopes_at(rows: Ints) -> Floats:
        slopes = np.nan_to_num(gradients(target, points[rows], frame), posinf=0, neginf=0)
        if held is not None:
            slopes -= held[rows] * np.vecdot(slopes, held[rows])[:, None]
        return slopes

    slope = np.zeros_like(points)
    slope[live] = slopes_at(live)
    reach, stalls = np.full(len(points), 1 / bend), np.zeros(len(points))
    history: list[tuple[Floats, Floats, Floats]] = []
    least_gain = _GAIN_OVER_NOISE if target.noisy else _GAIN_TOLERANCE
    for _ in range(iterations):
        direction = _direction(slope, reach, history)[live]
        trials = points[live, None] + _STEP_LENGTHS[:, None] * (direction @ frame.T)[:, None]
        trial_heights = target.log_density(trials)
        best = trial_heights.argmax(axis=1)
        gain = trial_heights.max(axis=1) - heights[live]
        moved, rose = live[gain > 0], gain > 0
        points[moved], heights[moved] = trials[rose, best[rose]], trial_heights[rose, best[rose]]

        # Where nothing was gained though the slope promised much, start afresh with short steps.
        promised = (direction * slope[live]).sum(axis=1)
        tolerance = least_gain + 1e-13 * np.abs(heights[live])
        doubt = np.where(promised > 1000 * least_gain, 1, 6 if target.costly else 4)
        stalls[live] = np.where(gain > tolerance, 0, stalls[live] + doubt)
        reach[live[~rose]] *= 1e-4
        for _, _, weight in history:
            weight[live[~rose]] = 0
        going = stalls[live] < 6
        going &= ~give_up(points[live]) if give_up else True
        if small_gain:
            going &= np.maximum(gain, promised / 2) > small_gain(heights[live])

        step, change = np.zeros_like(points), np.zeros_like(points)
        step[moved] = _STEP_LENGTHS[best[rose], None] * direction[rose]
        moved, live = live[rose & going], live[going]
        if not len(live):
            break
        if len(moved):
            new = slopes_at(moved)
            change[moved], slope[moved] = slope[moved] - new, new
            product = (step * change).sum(axis=1)
            curved = product > 1e-300
            history = [*history[1 - _MEMORY :], (step, change, np.where(curved, 1 / product, 0))]
            secant = np.where(curved, product / (change * change).sum(axis=1), 4 * reach)
            reach[moved] = secant[moved]
    return points, heights


def _direction(
    slope: Floats, reach: Floats, history: list[tuple[Floats, Floats, Floats]]
) -> Floats:
    direction, shares = slope.copy(), []
    for step, change, weight in reversed(history):
        shares.append(weight * np.vecdot(step, direction))
        direction -= shares[-1][:, None] * change
    direction *= reach[:, None]
    for (step, change, weight), share in zip(history, reversed(shares), strict=True):
        direction += (share - weight * np.vecdot(change, direction))[:, None] * step
    return direction


def find_mode(target: Target, start: Floats) -> Mode:
    """Climb and remeasure in turn, until the point stays put in a frame that can be trusted."""
    point = start
    frame: Floats = np.eye(len(start))
    height = float(target.log_density(start))
    for _ in range(8):
        # Far from the mode a bend of 1 would be lost in rounding.
        bend = max(1.0, 1e-7 * abs(height))
        frame, trusted = curvature(target, point, frame, bend)
        ends, heights = climb(target, point[None], frame, 60, bend)
        settled = trusted and heights[0] - height < 0.01 * bend
        point, height = ends[0], float(heights[0])
        if settled:
            return Mode(point, height, frame / np.sqrt(bend), True)
    return Mode(point, height, frame, False)
