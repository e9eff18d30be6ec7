"""Call an evaluator back, and decide what its failures mean.

The search for modes and the proposal's defence try values that a random walk never would. An error
there only rejects the point. At the start, or among likely values, it stops the fit.
"""

import hashlib
from collections.abc import Callable

import numpy as np

from bridge.arrays import Bools, Floats
from bridge.errors import BridgeError
from bridge.evaluators.programs import Evaluated, Program
from bridge.sampling.optimise import Mode
from bridge.sampling.runs import Supervisor

_MARGIN = 4.0
"""In standard deviations, beyond the distance of a typical draw from the mode."""


class Callbacks:
    def __init__(self, program: Program) -> None:
        self._program, self.supervisor = program, Supervisor()
        self._failures: list[Floats] = []
        self._mode: tuple[Mode, Callable[[Floats], Floats]] | None = None
        self._is_first = False
        self._full_count: float | None = None

    def begin(self) -> None:
        """The next point is the start."""
        self._is_first = True

    def watch(self, mode: Mode, points_of: Callable[[Floats], Floats]) -> None:
        self._mode = mode, points_of
        self._refuse_likely(np.array(self._failures))

    def _refuse_likely(self, values: Floats) -> None:
        if self._mode is None or not len(values):
            return
        mode, points_of = self._mode
        steps = (points_of(values) - mode.point) @ mode.whitening.T
        distances = np.nan_to_num(np.linalg.norm(steps, axis=1), nan=np.inf)
        if distances.min() < np.sqrt(len(mode.point)) + _MARGIN:
            raise self._program.failure(values[distances.argmin()])

    @property
    def notes(self) -> list[str]:
        count = f"{len(self._failures):,} of the points tried"
        return [f"The evaluator failed at {count}, all far from the posterior."] * bool(
            self._failures
        )

    def _evaluated(self, values: Floats) -> Evaluated:
        """A checkpoint remembers every batch, so a run that is made again soon catches up."""
        program, checkpoint = self._program, self.supervisor.checkpoint
        if checkpoint is None or len(values) == 1:
            return program.evaluate(values)
        name = f"call {program.is_surveying:d} {hashlib.sha256(values.tobytes()).hexdigest()[:32]}"
        if (known := checkpoint.read(name)) is None:
            checkpoint.note(name, known := np.array(program.evaluate(values), float))
        return Evaluated(known[0], known[1], known[2], known[3] != 0)

    def _call(self, values: Floats) -> tuple[Floats, Bools]:
        """With the points at which the program's sum has left out rows that it had at first."""
        value, log_prior, count, failed = self._evaluated(values)
        self.supervisor.progress.searching(self._program.evaluations)
        if self._is_first and failed[0]:
            raise self._program.failure(values[0])
        self._is_first = False
        self._refuse_likely(values[failed])
        self._failures += list(values[failed])
        finite = np.isfinite(value + log_prior)
        if self._full_count is None and finite.any():
            first = count[finite.argmax()]
            self._full_count = float(np.nan_to_num(first))
        return np.array([value, log_prior]), finite & (count < (self._full_count or 0))

    def for_comparison(self, values: Floats) -> Floats:
        program = self._program
        program.is_surveying, before = False, program.is_surveying
        try:
            found = program.evaluate(values)
        finally:
            program.is_surveying = before
        return np.asarray(found.value + found.log_prior)

    def by_row(self, values: Floats) -> Floats | None:
        program = self._program
        program.evaluations += len(values)
        try:
            return program.by_row(values)
        except BridgeError:
            return None

    def literal(self, values: Floats) -> Floats:
        return self._call(values)[0]

    def strict(self, values: Floats) -> Floats:
        found, short = self._call(values)
        return np.where(short, np.nan, found)

    def leaves_out_rows(self, values: Floats) -> bool:
        return bool(self._full_count and len(values)) and bool(self._call(values)[1].any())
