"""NUTS chains: warm-up of the step size and the metric, then sampling."""

import math
from collections.abc import Iterator

import numpy as np

from bridge.arrays import Floats
from bridge.model.target import Target
from bridge.sampling.metric import Frame, Window
from bridge.sampling.runs import Block, block_sizes
from bridge.sampling.streams import Purpose, stream

SHORTEST_WARM_UP = 500
USUAL_ACCEPTANCE, CAREFUL_ACCEPTANCE = 0.85, 0.98
_WINDOW_ENDS = (0.04, 0.1, 0.2, 0.4, 0.8, 1.0)
_OPERATIONS_IN_A_BLOCK = 2 * 10**7


class NutsChain:
    def __init__(
        self, target: Target, start: Floats, frame: Frame, acceptance: float, seed: int, chain: int
    ) -> None:
        assert target.gradient_kernel is not None
        self._target, self._kernel, self._seed, self._chain = (
            target,
            target.gradient_kernel,
            seed,
            chain,
        )
        self._acceptance = acceptance
        self._size = min(100, max(2, _OPERATIONS_IN_A_BLOCK // target.cost))
        discrete = target.transform.discrete
        self._discrete = np.column_stack([discrete, target.ranges[discrete]])
        self._plain_kernel = target.point_kernel if discrete else self._kernel
        self.start = start.copy()
        self.start[discrete] = np.floor(start[discrete] + 0.5)
        frame = frame._replace(dense=np.delete(frame.dense, discrete, 1))
        self._restart(self.start, frame, math.log(0.5 * target.dimension**-0.25))
        self.divergences = self.iterations = 0
        self._energies: list[Floats] = []

    def _restart(self, point: Floats, frame: Frame, log_step: float) -> None:
        from bridge.sampling.nuts_kernel import into_frame

        self._frame = frame._replace(dense=np.ascontiguousarray(frame.dense))
        out, slope = self._kernel(point), np.empty(frame.width)
        # At a kink the gradient may be undefined; any finite value gives a valid first step.
        into_frame(self._frame.parts, np.nan_to_num(out[3:], posinf=0, neginf=0), slope)
        self._state = np.concatenate([out[:3], slope, frame.offset(point), point])
        self._tuning = np.array(
            [log_step, log_step, 0, 0, log_step + math.log(2), self._acceptance]
        )

    def _advance(self, rng: np.random.Generator, count: int, adapt: bool) -> tuple[Floats, Floats]:
        from bridge.sampling.nuts_kernel import transitions

        own, plain = (
            (kernel.address, kernel.arrays_address, kernel.work_address())
            for kernel in (self._kernel, self._plain_kernel)
        )
        states, records = np.empty((count, len(self._state))), np.empty((count, 4))
        given = self._discrete, self._frame.parts, self._state, self._tuning
        transitions(own, plain, *given, adapt, rng, states, records)
        self._target.count(int(records[:, 2].sum()))
        return states, records

    def warm_up(self, total: int) -> Iterator[int]:
        d, done, discrete = self._frame.width, 0, self._target.transform.discrete
        rng = stream(self._seed, Purpose.TUNING, self._chain)
        for end in (round(share * total) for share in _WINDOW_ENDS):
            window = Window(self._frame, discrete)
            for number, count in block_sizes(end - done, self._size):
                states = self._advance(rng, count, adapt=True)[0]
                states = states[max(0, (end - done) // 4 - number * self._size) :]
                window.add(states[:, 3 : 3 + d], states[:, -len(self.start) :])
                yield count
            if end < total and d:
                self._restart(self._state[-len(self.start) :], window.improved(), self._tuning[1])
            done = end

    def blocks(self, total: int) -> Iterator[Block]:
        for number, count in block_sizes(total, self._size):
            rng = stream(self._seed, Purpose.SAMPLING, self._chain, number)
            states, records = self._advance(rng, count, adapt=False)
            self.divergences += int(records[:, 1].sum())
            self.iterations += count
            if self.iterations <= 10**6:
                self._energies.append(records[:, 3].copy())
            points = states[:, -self._target.dimension :]
            values = self._target.transform.constrain(points, often=count >= 32)
            yield Block(values, states[:, 0], states[:, 1], float(records[:, 0].sum()))

    @property
    def energy_fraction(self) -> float:
        """E-BFMI (Betancourt 2016): how well fresh momenta move the chain between energy levels."""
        energies = np.concatenate(self._energies)
        return (
            float(np.mean(np.diff(energies) ** 2) / energies.var()) if len(energies) > 50 else 1.0
        )
