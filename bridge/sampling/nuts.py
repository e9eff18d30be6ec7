"""NUTS: warm-up of the step size and the metric, then sampling."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bridge.arrays import Floats
from bridge.model.target import Target
from bridge.sampling import verdict
from bridge.sampling.metric import Frame, Window
from bridge.sampling.sampler import Block, Sampler
from bridge.sampling.saved import storable
from bridge.sampling.streams import Purpose, generator_at, place_of, stream

USUAL_ACCEPTANCE, CAREFUL_ACCEPTANCE, UTMOST_ACCEPTANCE = 0.85, 0.98, 0.997
_SHORTEST_WARM_UP = 500
_WINDOW_ENDS = (0, 0.04, 0.1, 0.2, 0.4, 0.8, 1.0)
_OPERATIONS_IN_A_BLOCK = 2 * 10**7


@storable
@dataclass(frozen=True)
class NutsState:
    frame: Frame
    cells: Floats
    tuning: Floats
    """Both as `nuts_kernel` lays them out."""
    random: np.typing.NDArray[np.uint64]
    window: Window = field(default_factory=Window)
    divergences: int = 0
    energies: Floats = field(default_factory=lambda: np.array([np.nan, 0, 0, 0, 0]))
    """The first; and relative to it the last, their sum, and the squares of them and of steps."""


def _with_energies(sums: Floats, energies: Floats) -> Floats:
    first = energies[0] if np.isnan(sums[0]) else sums[0]
    own = energies - first
    steps = np.diff(own, prepend=sums[1])
    return np.array([first, own[-1], *np.add(sums[2:], [own.sum(), own @ own, steps @ steps])])


class Nuts(Sampler[NutsState]):
    def __init__(self, target: Target, burnin: int) -> None:
        assert target.gradient_kernel is not None
        self.target, self._kernel = target, target.gradient_kernel
        self.size = min(100, max(2, _OPERATIONS_IN_A_BLOCK // target.cost))
        self.burnin = max(burnin, _SHORTEST_WARM_UP)
        self._windows = [round(share * self.burnin) - self.burnin for share in _WINDOW_ENDS]
        discrete = target.transform.discrete
        self._discrete = np.column_stack([discrete, target.ranges[discrete]])
        self._plain_kernel = target.point_kernel if discrete else self._kernel
        self._constrained = target.transform.constrainer(self.size)

    def start(
        self, point: Floats, frame: Frame, acceptance: float, seed: int, chain: int
    ) -> NutsState:
        point, discrete = point.copy(), self.target.transform.discrete
        point[discrete] = np.floor(point[discrete] + 0.5)
        frame = replace(frame, dense=np.delete(frame.dense, discrete, 1))
        tuning = _tuning(math.log(0.5 * self.target.dimension**-0.25), acceptance)
        random = place_of(stream(seed, Purpose.SAMPLING, chain))
        return self._placed(NutsState(frame, point, tuning, random), point)

    def _placed(self, state: NutsState, point: Floats) -> NutsState:
        from bridge.sampling.nuts_kernel import into_frame

        frame = replace(state.frame, dense=np.ascontiguousarray(state.frame.dense))
        out, slope = self._kernel(point), np.empty(frame.width)
        # At a kink the gradient may be undefined; any finite value gives a valid first step.
        into_frame(frame.parts, np.nan_to_num(out[3:], posinf=0, neginf=0), slope)
        cells = np.concatenate([out[:3], slope, frame.offset(point), point])
        return replace(state, frame=frame, cells=cells)

    def _window_of(self, done: int) -> list[int]:
        place = bisect.bisect(self._windows, done)
        return self._windows[place - 1 : place + 1]

    def block_end(self, done: int) -> int:
        return (
            min(done + self.size, self._window_of(done)[1]) if done < 0 else super().block_end(done)
        )

    def step(self, chain: int, state: NutsState, done: int, end: int) -> tuple[NutsState, Block]:
        from bridge.sampling.nuts_kernel import transitions

        own, plain = (
            (kernel.address, kernel.arrays_address, kernel.work_address())
            for kernel in (self._kernel, self._plain_kernel)
        )
        cells, tuning, rng = state.cells.copy(), state.tuning.copy(), generator_at(state.random)
        states, records = np.empty((end - done, len(cells))), np.empty((end - done, 4))
        given = self._discrete, state.frame.parts, cells, tuning
        transitions(own, plain, *given, done < 0, rng, states, records)
        self.target.count(steps := int(records[:, 2].sum()))
        state = replace(state, cells=cells, tuning=tuning, random=place_of(rng))
        values: Floats = states[:0]
        if done < 0:
            state = self._adapted(state, states, done)
        else:
            divergences = state.divergences + int(records[:, 1].sum())
            energies = _with_energies(state.energies, records[:, 3])
            state = replace(state, divergences=divergences, energies=energies)
            values = self._constrained(states[:, -self.target.dimension :])
        return state, Block(values, states[:, 0], states[:, 1], float(records[:, 0].sum()), steps)

    def _adapted(self, state: NutsState, states: Floats, done: int) -> NutsState:
        (first, last), frame, d = self._window_of(done), state.frame, self.target.dimension
        if last == 0 or not frame.width:
            return state
        settled = states[max(0, first + (last - first) // 4 - done) :]
        window = state.window.added(frame, settled[:, 3 : 3 + frame.width], settled[:, -d:])
        if done + len(states) < last:
            return replace(state, window=window)
        frame = window.improved(frame, self.target.transform.discrete)
        tuning = _tuning(state.tuning[1], state.tuning[5])
        return self._placed(NutsState(frame, state.cells, tuning, state.random), state.cells[-d:])

    def position(self, state: NutsState) -> Floats:
        point = state.cells[None, -self.target.dimension :]
        return np.asarray(self._constrained(point)[0])

    def restored(self, state: NutsState, values: Floats) -> NutsState:
        """The compiled transitions check no index, so every size is checked here."""
        frame, d = state.frame, self.target.dimension
        size = 3 + frame.width * (1 + bool(len(frame.scales))) + d
        is_sound = frame.is_for(d, len(self._discrete))
        if not (is_sound and state.cells.shape == (size,) and state.tuning.shape == (6,)):
            raise ValueError("the state is of another model")
        point = self.moved_point(state.cells[-d:], values)
        return state if point is None else self._placed(state, point)

    def faults(self, states: Sequence[NutsState], iterations: int) -> list[str]:
        divergences = sum(state.divergences for state in states)
        sums, squares, steps = np.array([state.energies[2:] for state in states]).T
        fraction = (steps / (squares - sums**2 / iterations)).min()
        return [
            *verdict.divergence_problems(divergences, iterations * len(states)),
            *verdict.energy_problems(fraction, iterations),
        ]


def _tuning(log_step: float, acceptance: float) -> Floats:
    return np.array([log_step, log_step, 0, 0, log_step + math.log(2), acceptance])
