"""Survey a posterior that has discrete parameters: each of their states has a mode in the rest."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bridge.arrays import Floats
from bridge.model.target import Densities, Target
from bridge.sampling.optimise import Mode, find_mode
from bridge.sampling.starts import Starts
from bridge.sampling.survey import NEGLIGIBLE_LOG_MASS, Survey

_STEPS = np.unique(np.rint([0, *range(200), *np.geomspace(200, 1e9, 100)]))
_WIDTH = 0.1
"""Of a state in a frame: so narrow that a point is nearest to the mode of its own state."""
_MOST_TURNS, _MOST_NEIGHBOURED, _MOVES_TO_NEIGHBOURS = 12, 30, 3


class Conditional(Target):
    """The continuous parameters, with the discrete ones held where `point` has them."""

    gradient_kernel = None
    log_concave = False

    def __init__(self, whole: Target, point: Floats) -> None:
        self._whole, self._point, self._counts = whole, point, []
        self.free = np.setdiff1d(np.arange(whole.dimension), whole.transform.discrete)
        self.dimension, self.cost, self.noisy = len(self.free), whole.cost, whole.noisy
        self.costly = whole.costly
        self.endless, self.improper_priors, self.bounded, self.nonconcave = (
            np.flatnonzero(np.isin(self.free, own)).tolist()
            for own in (whole.endless, whole.improper_priors, whole.bounded, whole.nonconcave)
        )

    def completed(self, points: Floats) -> Floats:
        whole = np.tile(self._point, (len(points), 1))
        whole[:, self.free] = points
        return whole

    def densities(self, points: Floats, compiled: bool = True) -> Densities:
        return self._whole.densities(self.completed(points), compiled)

    def whole_mode(self, mode: Mode) -> Mode:
        frame = _WIDTH * np.eye(len(self._point))
        frame[np.ix_(self.free, self.free)] = mode.frame
        axis = None if mode.plateau_axis is None else int(self.free[mode.plateau_axis])
        point = self.completed(mode.point[None])[0]
        return replace(mode, point=point, frame=frame, plateau_axis=axis)


class DiscreteSurvey(Survey):
    """Its modes are of whole points. Their masses compare states, by Laplace's approximation."""

    def __init__(self, target: Target, starts: Starts, seed: int) -> None:
        super().__init__(target, starts, seed)
        self._discrete, self._found = target.transform.discrete, dict[bytes, Mode]()

    @property
    def has_too_many_modes(self) -> bool:
        """States are no obstacle to its samplers."""
        return False

    def _given_state(self, point: Floats) -> Mode:
        key, own = (point[self._discrete] + 0.0).tobytes(), Conditional(self.target, point)
        if key not in self._found and own.dimension:
            self._found[key] = own.whole_mode(find_mode(own, point[own.free]))
        elif key not in self._found:
            height = float(self.target.log_density(point))
            self._found[key] = own.whole_mode(Mode(np.empty(0), height, np.eye(0), True))
        return self._found[key]

    def _moved(self, point: Floats, position: int, steps: Floats) -> tuple[Floats, Floats]:
        points = np.tile(point, (len(steps), 1))
        points[:, position] += steps
        return points, self.target.log_density(points)

    def _summit(self, start: Floats) -> Mode:
        """Iterated conditional modes (Besag 1986)."""
        point = start.copy()
        point[self._discrete] = np.floor(point[self._discrete] + 0.5)
        for _ in range(_MOST_TURNS):
            point = (mode := self._given_state(point)).point
            for position in self._discrete:
                low, high = self.target.ranges[position] - point[position]
                steps = np.concatenate([_STEPS[high >= _STEPS], -_STEPS[-low >= _STEPS]])
                points, heights = self._moved(point, position, steps)
                point = points[heights.argmax()]
            if (point == mode.point).all():
                break
        return mode

    @cached_property
    def first(self) -> Mode:
        return self._summit(self.starts.points[0])

    @cached_property
    def _best(self) -> tuple[Mode, list[Mode]]:
        """With the other summits, and the states next to it, which a sampler may seldom reach."""
        starts = np.vstack([self.starts.points[1:], self.starts.others])
        free = Conditional(self.target, starts[0]).free
        starts[:, free] = self.first.point[free]
        feasible = starts[np.isfinite(self.target.log_density(starts))]
        found = [self.first, *map(self._summit, feasible)]
        best = max(found, key=lambda mode: mode.log_mass)
        for _ in range(_MOVES_TO_NEIGHBOURS):
            for position in self._discrete[:_MOST_NEIGHBOURED]:
                points, heights = self._moved(best.point, position, np.array([-1.0, 1.0]))
                found += map(self._given_state, points[np.isfinite(heights)])
            if best is (best := max(found, key=lambda mode: mode.log_mass)):
                break
        return best, list({id(mode): mode for mode in found}.values())

    @cached_property
    def _within_best(self) -> tuple[Conditional, Survey]:
        own = Conditional(self.target, point := self._best[0].point)
        starts = replace(
            self.starts,
            points=point[None, own.free],
            others=self.starts.others[:, own.free],
            spikes=self.starts.spikes[:, own.free],
        )
        return own, Survey(own, starts, self._seed)

    @cached_property
    def modes(self) -> list[Mode]:
        (best, found), (own, survey) = self._best, self._within_best
        if own.dimension:
            found = [
                *(mode for mode in found if mode is not best),
                *map(own.whole_mode, survey.modes),
            ]
        found = sorted(
            [mode for mode in found if mode.converged] or [best], key=lambda m: -m.log_mass
        )
        return [mode for mode in found if mode.log_mass - found[0].log_mass >= NEGLIGIBLE_LOG_MASS]

    @cached_property
    def unbounded_parameters(self) -> list[int]:
        """In the best state, or in one beside it, such as one that switches a coefficient off."""
        if not self.target.improper_priors:
            return []
        for mode in [self._best[0], *(mode for mode in self._best[1] if not mode.converged)][:3]:
            own = Conditional(self.target, mode.point)
            starts = self.starts.points[:1, own.free]
            given = replace(self.starts, points=starts, others=starts, spikes=starts[:0])
            if np.isfinite(own.log_density(starts[0])) and (
                unbounded := Survey(own, given, self._seed).unbounded_parameters
            ):
                return list(own.free[unbounded].tolist())
        return []
