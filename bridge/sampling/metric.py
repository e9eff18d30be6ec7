"""The metric of NUTS, as a frame, and how warm-up improves it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.sampling.saved import storable


@storable
@dataclass(frozen=True)
class Frame:
    """Dense in the core and in the mean of each set of random effects, and diagonal in the rest."""

    dense: Floats
    """The rows are the core, then the means. The columns leave out discrete parameters."""
    places: Ints
    """The positions of the core, then of each set."""
    ends: Ints
    """Where the core and each set end, among those."""
    scales: Floats
    """For each effect."""
    centre: Floats
    """Of the posterior, in the rows of `dense`."""

    @classmethod
    def of(
        cls, core_frame: Floats, centre: Floats, core: Ints, sets: Sequence[Ints] = ()
    ) -> "Frame":
        (rows, columns), count = core_frame.shape, len(sets)
        dense = np.zeros((rows + count, columns + count))
        dense[:rows, :columns], dense[rows:, columns:] = core_frame, np.eye(count)
        ends = np.cumsum([len(core), *map(len, sets)])
        places, scales = np.concatenate([core, *sets]), np.ones(ends[-1] - ends[0])
        return cls(dense, places, ends, scales, np.pad(centre, (0, count)))

    @property
    def parts(self) -> tuple[Floats, Ints, Ints, Floats]:
        return self.dense, self.places, self.ends, self.scales

    def is_for(self, dimension: int, discrete: int) -> bool:
        """Whether its parts fit one another, and a model with so many parameters of each kind."""
        rows = self.ends[0] + len(self.ends) - 1
        return bool(
            np.array_equal(np.sort(self.places), np.arange(dimension))
            and (np.diff(self.ends, prepend=-1) > 0).all()
            and self.ends[-1] == dimension
            and self.dense.shape == (rows, rows - discrete)
            and self.scales.shape == (dimension - self.ends[0],)
        )

    def offset(self, point: Floats) -> Floats:
        """From the centre, in the frame. Without random effects none is needed."""
        if not len(self.scales):
            return self.scales
        core, effects = np.split(point[self.places], self.ends[:1])
        reduced = self.with_means(core[None], (effects := effects / self.scales)[None])[0]
        own, sizes = np.linalg.solve(self.dense, reduced - self.centre), np.diff(self.ends)
        shifts = (own - reduced)[len(core) :] / np.sqrt(sizes)
        return np.concatenate([own[: len(core)], effects + np.repeat(shifts, sizes)])

    @property
    def width(self) -> int:
        """The number of its columns."""
        return int(self.dense.shape[1] - len(self.ends) + 1 + len(self.scales))

    def with_means(self, first: Floats, effects: Floats) -> Floats:
        """Values [draw, ...], with a column for the normalised sum of each set."""
        sets = np.split(effects, self.ends[1:] - self.ends[0], axis=1)[:-1]
        return np.column_stack([first, *(x.sum(axis=1) / np.sqrt(x.shape[1]) for x in sets)])


@storable
@dataclass(frozen=True)
class Window:
    """What some successive states show of the posterior, in memory that is linear in its size."""

    points: Sequence[Floats] = ()
    slopes: Sequence[Floats] = ()
    sums: Floats = field(default_factory=lambda: np.zeros((2, 2, 1)))
    """[effects or their slopes; the sum, or that of squares; effect]"""

    def added(self, frame: Frame, slopes: Floats, points: Floats) -> "Window":
        core, effects = np.split(points[:, frame.places], frame.ends[:1], axis=1)
        own, rest = np.split(slopes, [frame.width - len(frame.scales)], axis=1)
        effects /= frame.scales
        return Window(
            [*self.points, frame.with_means(core, effects)],
            [*self.slopes, frame.with_means(own, rest)],
            self.sums + [[x.sum(axis=0), (x * x).sum(axis=0)] for x in (effects, rest)],
        )

    def improved(self, frame: Frame, discrete: Sequence[int]) -> Frame:
        points, slopes = map(np.concatenate, (self.points, self.slopes))
        square, moved = (np.delete(x, discrete, 0) for x in (frame.dense, points.T))
        dense = frame.dense @ _metric_change(np.linalg.solve(square, moved), slopes.T)
        # As if 20 more draws had shown each scale to be right.
        spread, steepness = self.sums[:, 1] - self.sums[:, 0] ** 2 / len(points) + 20
        change = np.clip(np.nan_to_num((spread / steepness) ** 0.25, nan=1), 0.1, 10)
        sets = np.split(change, frame.ends[1:] - frame.ends[0])[:-1]
        factors = np.append(np.ones(frame.ends[0]), [own.mean() for own in sets])
        centre = points.mean(axis=0) / factors
        return replace(
            frame, dense=dense / factors[:, None], scales=frame.scales * change, centre=centre
        )


def _matrix_power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, values.max() * 1e-15) ** exponent @ vectors.T)


def _metric_change(points: Floats, slopes: Floats) -> Floats:
    """The frame, in terms of the present one, that best matches both draws and gradients.

    Its square is the geometric mean of the draws' covariance and the inverse of the gradients',
    which is exact for a normal posterior from few draws. Arguments are [parameter, draw].
    """
    d, count = points.shape
    spread, steepness = np.atleast_2d(np.cov(points)), np.atleast_2d(np.cov(slopes))
    scale = (np.diag(spread) / np.diag(steepness)) ** 0.25
    if not (np.isfinite(spread + steepness).all() and (np.isfinite(np.log(scale))).all()):
        return np.eye(d)
    spread, steepness = spread / np.outer(scale, scale), steepness * np.outer(scale, scale)
    shrinkage = np.diag(np.diag(spread)) * (1 + d / 2) / count
    root = _matrix_power(steepness + shrinkage, 0.5)
    middle = _matrix_power(root @ (spread + shrinkage) @ root, 0.25)
    return np.asarray(scale[:, None] * np.linalg.solve(root, middle))
