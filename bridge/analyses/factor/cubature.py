"""The integral over the logs of several g's, by rules that give the same figure every time.

One or two take the trapezoid rule. More take importance sampling at scrambled Sobol' points (Owen
1998), from the integrand's own slices through its modes, joined by a normal copula.
"""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from bridge.analyses.factor.quadrature import Estimate, Tabulated
from bridge.arrays import Floats
from bridge.sampling.proposal import log_sum

_GRID_TOLERANCE, _SAMPLING_TOLERANCE = 1e-4, 1e-3
_REPLICATES, _FEWEST_POINTS, _USUAL_POINTS, _MOST_POINTS = 16, 64, 256, 1 << 13
_SOBOL_LOCK = threading.Lock()
"""SciPy fills its table of direction numbers at first use, and another thread may read half."""
_CHEAP = 1e5
_BUDGET = 1e11
"""Operations after which no more points are added."""
_LOWEST, _HIGHEST = -20.0, 70.0
"""Of log g, from the mode of its prior."""
_REACH = 30.0
_DIFFERENCE = 0.02
_STEP_LENGTHS = 2.0 ** np.arange(2, -7, -1)
_NEGLIGIBLE = 15.0


class _Mode(NamedTuple):
    point: Floats
    height: float
    curvature: Floats


class _Proposal(NamedTuple):
    margins: list[Tabulated]
    root: Floats
    """The Cholesky factor of the copula's correlations."""

    def at(self, normals: Floats) -> tuple[Floats, Floats]:
        """The points that independent normals [point, axis] stand for, and their log density."""
        joined = normals @ self.root.T
        pairs = zip(self.margins, ndtr(joined.T), strict=True)
        values, densities = np.stack([margin.quantiles(share) for margin, share in pairs], axis=1)
        copula = (joined**2 - normals**2).sum(axis=1) / 2 - np.log(self.root.diagonal()).sum()
        return values.T, densities.sum(axis=0) + copula


@lru_cache(maxsize=16)
def _sobol_normals(dimension: int, count: int) -> Floats:
    """[point, replicate, axis]"""
    from scipy.stats import qmc

    with _SOBOL_LOCK:
        engines = [qmc.Sobol(dimension, seed=replicate) for replicate in range(_REPLICATES)]
    return np.asarray(ndtri(np.stack([x.random(count) for x in engines], axis=1) + 2.0**-31))


def _stretched(width: float, step: float) -> tuple[Floats, Floats]:
    """Offsets that are `step` widths apart near 0 and ever wider beyond, and their spacing."""
    knee = min(3 * width, 4.0)
    last = math.ceil(math.asinh(_REACH / knee) * 3 / step / 2) * 2
    places = np.arange(-last, last + 1) * step / 3
    return knee * np.sinh(places), knee * np.cosh(places) * step / 3


class Integrand:
    """`heights` gives its log at [point, axis], for `cost` operations a point."""

    def __init__(self, heights: Callable[[Floats], Floats], priors: Floats, cost: float) -> None:
        self._heights, self._priors, self._cost = heights, priors, cost
        self._modes = self._find_modes()

    def _at(self, points: Floats) -> Floats:
        excess = points - self._priors
        inside = ((excess > _LOWEST) & (excess < _HIGHEST)).all(axis=1)
        found = np.full(len(points), -np.inf)
        if inside.any():
            found[inside] = self._heights(points[inside])
        return found

    def _shape(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The height, the slope, and minus the Hessian made positive definite."""
        size = len(point)
        steps, (first, second) = _DIFFERENCE * np.eye(size), np.triu_indices(size, 1)
        moves = np.vstack([steps, steps[first] + steps[second]])
        heights = self._heights(np.vstack([point + moves, point - moves, point]))
        up, down = (heights[:-1] - heights[-1]).reshape(2, -1)
        bends = np.nan_to_num(-(up + down) / _DIFFERENCE**2, posinf=0)
        curvature = np.diag(own := bends[:size])
        curvature[second, first] = (bends[size:] - own[first] - own[second]) / 2
        values, vectors = np.linalg.eigh(curvature)
        slope = np.nan_to_num((up - down)[:size] / (2 * _DIFFERENCE), posinf=0, neginf=0)
        return heights[-1], slope, vectors * np.maximum(np.abs(values), 0.1) @ vectors.T

    def _climb(self, point: Floats) -> _Mode:
        for _ in range(200):
            height, slope, curvature = self._shape(point)
            step = np.linalg.solve(curvature, slope)
            trials = point + _STEP_LENGTHS[:, None] * step / max(1, np.abs(step).max() / 4)
            heights = self._at(trials)
            if not heights.max() > height + 0.003:
                break
            point = trials[heights.argmax()]
        return _Mode(point, height, curvature)

    def _find_modes(self) -> list[_Mode]:
        """Highest first. A large effect may have a rival: other terms may do its job instead."""
        modes = [self._climb(np.maximum(self._priors, 0))]
        top = modes[0].point
        for axis in np.flatnonzero(top > self._priors + 3):
            start = np.where(np.arange(len(top)) == axis, self._priors, top.max())
            rival = self._climb(start)
            gaps = [(rival.point - mode.point, mode.curvature) for mode in modes]
            modes += [rival] * all(gap @ curvature @ gap > 1 for gap, curvature in gaps)
        modes.sort(key=lambda mode: -mode.height)
        return [mode for mode in modes if mode.height > modes[0].height - _NEGLIGIBLE]

    def integral(self) -> Estimate:
        return self._on_grid() if len(self._priors) <= 2 else self._sampled()

    def _on_grid(self) -> Estimate:
        mode, step = self._modes[0], 0.5
        widths = np.linalg.inv(mode.curvature).diagonal() ** 0.5
        while True:
            offsets, spacings = zip(*(_stretched(width, step) for width in widths), strict=True)
            points = mode.point + np.stack(np.meshgrid(*offsets, indexing="ij"), axis=-1)
            heights = self._grown(points)
            heights += np.log(np.meshgrid(*spacings, indexing="ij")).sum(axis=0)
            fine = float(log_sum(heights.ravel()))
            coarse = log_sum(heights[(slice(None, None, 2),) * len(widths)].ravel())
            error = abs(float(coarse) + len(widths) * math.log(2) - fine)
            if error < _GRID_TOLERANCE or self._is_spent(heights.size):
                return Estimate(fine, error)
            step /= 2

    def _grown(self, points: Floats) -> Floats:
        """The heights on a grid. Where they are dear, only as far from its centre as matters."""
        shape = points.shape[:-1]
        heights, is_known = np.full(shape, -np.inf), np.zeros(shape, bool)
        wanted = np.full(shape, self._cost < _CHEAP or len(self._modes) > 1)
        wanted[tuple(size // 2 for size in shape)] = True
        while wanted.any():
            heights[wanted] = self._at(points[wanted])
            is_known |= wanted
            wanted = heights > heights.max() - _NEGLIGIBLE
            for axis in range(len(shape)):
                wanted = wanted | np.roll(wanted, 1, axis) | np.roll(wanted, -1, axis)
            wanted &= ~is_known
        return heights

    def _is_spent(self, points: int) -> bool:
        return points >= _REPLICATES * _MOST_POINTS or points * self._cost > _BUDGET

    def _proposal(self) -> _Proposal:
        best = self._modes[0]
        covariance = np.linalg.inv(best.curvature)
        widths = covariance.diagonal() ** 0.5
        margins = [self._margin(axis) for axis in range(len(widths))]
        # Slightly weaker correlations than the mode's leave room for those in the tails.
        share = 0.95 * (len(self._modes) == 1)
        correlation = share * covariance / np.outer(widths, widths)
        return _Proposal(
            margins, np.linalg.cholesky(correlation + (1 - share) * np.eye(len(widths)))
        )

    def _margin(self, axis: int) -> Tabulated:
        """Each mode's slice, widened from the conditional spread to the marginal one."""
        slices = []
        for point, _, curvature in self._modes:
            width = curvature[axis, axis] ** -0.5
            offsets = _stretched(width, 0.4)[0]
            heights = self._at(point + np.outer(offsets, np.eye(len(point))[axis]))
            widening = np.linalg.inv(curvature)[axis, axis] ** 0.5 / width
            slices.append((point[axis] + widening * offsets, np.maximum(heights, -1e300)))
        nodes = np.unique(np.concatenate([own for own, _ in slices]))
        heights = log_sum(np.array([np.interp(nodes, *own, -1e300, -1e300) for own in slices]))
        heights -= heights.max()
        # A flatter copy keeps the weights bounded in the tails.
        return Tabulated(nodes, np.logaddexp(heights, 0.3 * heights - 4))

    def _weighted(self, proposal: _Proposal, normals: Floats) -> tuple[Floats, Floats]:
        points, densities = proposal.at(normals)
        return points, self._at(points) - densities

    def _sampled(self) -> Estimate:
        proposal, dimension = self._proposal(), len(self._priors)
        room = 8 * math.ceil(dimension / 8)  # Models of like size share their points.
        sums, done = np.full(_REPLICATES, -np.inf), 0
        count = _USUAL_POINTS if self._cost < _CHEAP else _FEWEST_POINTS
        while True:
            normals = _sobol_normals(room, count)[done:, :, :dimension].reshape(-1, dimension)
            weights = self._weighted(proposal, normals)[1].reshape(-1, _REPLICATES)
            sums = np.logaddexp(sums, log_sum(weights))
            mean = float(log_sum(sums)) - math.log(_REPLICATES)
            error = float(np.exp(sums - mean).std(ddof=1)) / math.sqrt(_REPLICATES)
            if error < _SAMPLING_TOLERANCE or self._is_spent(count * _REPLICATES):
                return Estimate(mean - math.log(count), error)
            done, count = count, 2 * count

    def chain(self, rng: np.random.Generator, count: int) -> Floats:
        """By Metropolis-Hastings with independent proposals, after a short burn-in."""
        burnin = 200
        normals = rng.standard_normal((burnin + count, len(self._priors)))
        points, log_weights = self._weighted(self._proposal(), normals)
        weights, slack = log_weights.tolist(), rng.exponential(size=len(points)).tolist()
        held = [0]
        for place in range(1, len(points)):
            held.append(place if weights[place] + slack[place] > weights[held[-1]] else held[-1])
        return points[held[burnin:]]
