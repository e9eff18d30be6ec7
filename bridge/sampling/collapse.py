"""Fit the normal approximation to the random effects, and with it the mode of the rest.

This is coordinate ascent on the bound of Gaussian variational inference. Its expectations are by
three-point Gauss-Hermite quadrature, in all groups at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.graph import structure
from bridge.graph.derivatives import gradient
from bridge.graph.evaluate import evaluate
from bridge.graph.llvm.kernels import PointKernel
from bridge.graph.llvm.normals import standard_normal
from bridge.graph.nodes import Graph, constant
from bridge.graph.ops import LOG_ROOT_2PI
from bridge.model.build import Model
from bridge.model.standardised import Column, Expansion, Hierarchy, Standardised
from bridge.model.target import Densities, Target, target_on
from bridge.sampling.differences import Differences
from bridge.sampling.optimise import Mode, find_mode, probe
from bridge.sampling.streams import Purpose, stream

_ROUNDS, _FIRST_STEPS, _LATER_STEPS = 10, 15, 3
_STEP_LENGTHS = np.array([1, 0.5, 0.2, 0.05, 0.01, 0.001, 0])
_SETTLED, _EXACT, _NEGLIGIBLE = 0.3, 0.01, 1e-7
_LEAST_COST_TO_COMPILE_SLOPES = 10**6
_CELLS_AT_ONCE, _DIFFERENCE = 1 << 21, 0.02


class Collapsed(Target):
    """The core alone. With normal effects it is the marginal posterior.

    Otherwise it is the variational bound, from free values of 1 and -1; or with `rng`, an unbiased
    estimate from random ones.
    """

    difference_budget = 10**10
    is_exact = False
    """If so, free values of 0 give the same at half the cost."""

    def __init__(
        self, whole: Target, core: Ints, signs: Floats, rng: np.random.Generator | None = None
    ) -> None:
        self.whole, self.core, self._signs, self._rng = whole, core, signs, rng
        place = {position: j for j, position in enumerate(core.tolist())}
        self.names, self.dimension = [whole.names[j] for j in place], len(core)
        self.improper_priors, self.endless, self.bounded = (
            [place[j] for j in own if j in place]
            for own in (whole.improper_priors, whole.endless, whole.bounded)
        )
        is_in_core = all(j in place for j in whole.nonconcave)
        self.nonconcave = [place[j] for j in (whole.nonconcave if is_in_core else place)]
        self.log_concave, self.noisy = False, whole.noisy
        self._counts, self.costly, self.batch = whole._counts, whole.costly, whole.batch
        self.cost = whole.cost if self.costly else 2 * whole.cost

    def with_noise(self, rng: np.random.Generator) -> "Collapsed":
        return Collapsed(self.whole, self.core, self._signs, rng)

    def lifted(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """With random effects beside them, and the log density of those."""
        whole = standard_normal(rng, len(points), self.whole.dimension)
        log_density = self.log_normal(whole)
        whole[:, self.core] = points
        return whole, log_density

    def log_normal(self, points: Floats) -> Floats:
        own, count = points[:, self.core], self.whole.dimension - self.dimension
        if np.abs(own).max(initial=0) > 100:
            points, own = np.delete(points, self.core, axis=1), own[:, :0]
        return np.asarray(
            (np.vecdot(own, own) - np.vecdot(points, points)) / 2 - count * LOG_ROOT_2PI
        )

    def _both_ways(self, points: Floats) -> Floats:
        whole = np.tile([self._signs, -self._signs], (len(points), 1))
        whole[:, self.core] = np.repeat(points, 2, axis=0)
        return whole

    def densities(self, points: Floats, compiled: bool = True) -> Densities:
        parts = [np.empty((3, 0))]
        step = max(16, _CELLS_AT_ONCE // self.whole.dimension)
        for start in range(0, len(points), step):
            if self._rng:
                whole, log_density = self.lifted(points[start:][:step], self._rng)
                parts.append(np.array(self.whole.densities(whole)))
                parts[-1][2] -= log_density
            elif self.is_exact:
                whole = np.zeros((len(own := points[start:][:step]), self.whole.dimension))
                whole[:, self.core] = own
                parts.append(np.array(self.whole.densities(whole)))
                parts[-1][2] -= self._signs @ self._signs / 2
            else:
                both = np.array(self.whole.densities(self._both_ways(points[start:][:step])))
                parts.append((both[:, ::2] + both[:, 1::2]) / 2)
        return Densities(*np.concatenate(parts, axis=1))

    def slopes(self, points: Floats) -> Floats | None:
        found = []
        for point in points:
            if (both := self.whole.slopes(self._both_ways(point[None]))) is None:
                return None
            found.append(both[:, self.core].mean(axis=0))
        return np.array(found)


@dataclass(frozen=True)
class Collapse:
    core: Collapsed
    mode: Mode
    misfit: float
    """The standard deviation of the log weights, if effects are drawn from the approximation."""
    transform: Standardised


class _Expander:
    def __init__(self, model: Model, hierarchy: Hierarchy, plain: Target, start: Floats) -> None:
        self._hierarchy, self._plain, free = hierarchy, plain, hierarchy.base.free
        rest = sum(plain.graph.outputs[not plain.has_gradient :], constant(0))
        self._differences = (
            None if plain.has_gradient else Differences(model, hierarchy, plain, start)
        )
        for column, mean in hierarchy.means.items():
            pull = hierarchy.prior_pull(column, lambda x: x.of(free) - hierarchy.means[x])
            rest += structure.total((column.of(free) - mean) * pull, column.axis) / 2
        graph = Graph(free, (gradient(rest, free) * hierarchy.noise,))
        self._slopes: Callable[[Floats], Floats] = lambda points: evaluate(graph, points)[0]
        if plain.has_gradient and plain.cost > _LEAST_COST_TO_COMPILE_SLOPES:
            kernel = PointKernel(graph)
            self._slopes = lambda points: np.array(list(map(kernel, points)))
        self._regressors = Graph(free, (hierarchy.regressors(free), hierarchy.noise))
        own: list[Ints] = [*hierarchy.core[:, None], *(x.positions for x in hierarchy.columns)]
        frame = np.zeros((len(own), len(start)))
        for row, positions in zip(frame, own, strict=True):
            row[positions] = 1
        scales = probe(plain, start, frame.T)
        self._nudges = scales[: len(hierarchy.core)] / 100
        self.steps = scales[len(hierarchy.core) :] @ frame[len(hierarchy.core) :]
        """For each effect, the step over which its curvature is taken."""

    def _around(self, point: Floats) -> Floats:
        hierarchy, count = self._hierarchy, len(self._nudges)
        points = np.tile(point, (1 + count + 2 * len(hierarchy.columns), 1))
        points[1 + np.arange(count), hierarchy.core] += self._nudges
        for pair, column in zip(
            points[1 + count :].reshape(-1, 2, len(point)), hierarchy.columns, strict=True
        ):
            pair[:, column.positions] += np.outer([1, -1], self.steps[column.positions])
        return points

    def __call__(self, point: Floats) -> Expansion:
        hierarchy, count = self._hierarchy, len(self._nudges)
        for _ in range(6):
            slopes = self._slopes(points := self._around(point))
            if self._differences:
                noise = evaluate(self._regressors, points)[1][:, None]
                slopes += noise * self._differences(points, _DIFFERENCE * self.steps)
            if np.isfinite(slopes[:, hierarchy.is_effect]).all():
                break
            self.steps /= 10
        self._plain.count(len(points))
        regressors, noise = evaluate(self._regressors, points[: 1 + count])
        slopes = np.nan_to_num(slopes, posinf=0, neginf=0) / noise[0]
        here, (up, down) = slopes[0], (slopes[1 + count + side :: 2] for side in (0, 1))
        bends = {}
        for column in hierarchy.columns:
            for other in hierarchy.linked(column):
                j, own = hierarchy.columns.index(other), self.steps[other.positions]
                places = hierarchy.parents.get((column, other))
                step = own if other is column else own.mean() if places is None else own[places]
                bends[column, other] = (down[j] - up[j])[column.positions] / (2 * step)
            floor = 0 if column in hierarchy.means else 0.01
            bends[column, column] = np.maximum(bends[column, column], floor)
        curves, precisions = up + down - 2 * here, self._precisions(point, bends)
        first = hierarchy.columns[0].positions
        twists = curves[0, first] / self.steps[first] ** 2
        is_twisted = (np.abs(twists) > 1e-4 * precisions[first] ** 1.5).any()
        moves = (regressors[1:] - regressors[0])[:, hierarchy.core] / self._nudges
        couplings = np.linalg.lstsq(moves, here - slopes[1 : 1 + count])[0]
        self.steps = np.where(hierarchy.is_effect, np.sqrt(3 / precisions), 0)
        return Expansion(
            point,
            float(noise[0]),
            regressors[0],
            {x: (here + curves.sum(axis=0) / 6)[x.positions] for x in hierarchy.columns},
            bends,
            {x: self._kept(x, couplings, precisions) for x in hierarchy.columns},
            twists if is_twisted else None,
        )

    def _precisions(self, point: Floats, bends: dict[tuple[Column, Column], Floats]) -> Floats:
        """Of each effect, given all others."""
        hierarchy, found = self._hierarchy, np.ones(len(point))
        own = tuple(hierarchy.precisions.get((x, x), constant(0)) for x in hierarchy.columns)
        priors = evaluate(Graph(hierarchy.base.free, own), point[None])
        for column, prior in zip(hierarchy.columns, priors, strict=True):
            found[column.positions] = bends[column, column] + prior
        return found

    def _kept(self, column: Column, couplings: Floats, precisions: Floats) -> tuple[Ints, Floats]:
        """The couplings to what is drawn before a set, unless they are only rounding."""
        hierarchy, own = self._hierarchy, couplings[:, column.positions]
        is_before = ~hierarchy.is_effect
        for other in hierarchy.earlier(column):
            is_before[other.positions] = True
        matters = (np.abs(own) > _NEGLIGIBLE * np.sqrt(precisions[column.positions])).any(axis=1)
        kept = is_before[hierarchy.core] & matters
        return hierarchy.core[kept], own[kept] / self._nudges[kept, None]


def collapse(model: Model, plain: Target, start: Floats, seed: int) -> Collapse:
    hierarchy, rng = Hierarchy(model, plain.transform), stream(seed, Purpose.SEARCH, 0, 2)
    expand, core, point = _Expander(model, hierarchy, plain, start), hierarchy.core, start
    signs, height = rng.choice([-1.0, 1.0], len(start)), -math.inf
    signs[core] = 0
    is_normal = not model.evaluator and all(own.likelihood.gaussian for own in model.contributions)

    def centred(transform: Standardised, values: Floats) -> Floats:
        return np.asarray(transform.to_plain(hierarchy.at_centre(values[None]))[0])

    for number in range(_ROUNDS):
        for step in range(_LATER_STEPS if number else _FIRST_STEPS):
            transform = Standardised(hierarchy, expand(point))
            values = transform.from_plain(point[None])[0, core]
            move, sds = centred(transform, values) - point, expand.steps / math.sqrt(3)
            if (step or number) and (np.abs(move) <= _SETTLED * sds)[signs != 0].all():
                break
            trials = point + _STEP_LENGTHS[:, None] * move
            heights = sum(plain.log_density(trials + side * signs * sds) for side in (1, -1))
            heights = heights if np.isfinite(heights).any() else plain.log_density(trials)
            # The bound is rough, so a long step that is nearly as good is better.
            point = trials[np.argmax(heights >= np.max(heights) - 0.1 * np.sum(signs**2) ** 0.5)]
        whole = target_on(model, transform)
        collapsed = Collapsed(whole, core, signs)
        mode = find_mode(collapsed, values)
        plain.count(whole.evaluations)
        logs = collapsed.with_noise(rng).log_density(np.tile(mode.point, (32, 1)))
        misfit = float(np.nan_to_num(logs.std(), nan=np.inf))
        shift = np.linalg.norm(np.linalg.lstsq(mode.frame, mode.point - values)[0])
        # Where the prior swamps the data, any approximation fits; but it must serve elsewhere too.
        collapsed.is_exact = is_normal and misfit < _EXACT
        if collapsed.is_exact or shift < 1 or mode.height - height < 0.1:
            break
        point, height = centred(transform, mode.point), mode.height
    whole.count(plain.evaluations - whole.evaluations)
    return Collapse(collapsed, mode, misfit, transform)
