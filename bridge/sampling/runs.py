"""Run chains in step, a round at a time, and keep the draws that thinning leaves.

After each round all chains are at one iteration, so that is where a run is saved or stopped. The
clock sets the length of a round, which no draw depends on.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bridge import storage
from bridge.arrays import Floats, Ints
from bridge.chains.diagnostics import effective_size
from bridge.report.progress import Progress
from bridge.sampling.checkpoint import Checkpoint
from bridge.sampling.remote import Shipment
from bridge.sampling.sampler import Block, Sampler
from bridge.sampling.saved import storable
from bridge.syntax.simulation import Simulation
from bridge.threads import parallel_map

_SECONDS_IN_A_ROUND, _SECONDS_IN_A_REMOTE_ROUND = 0.25, 2.0
_CELLS_IN_A_REMOTE_ROUND = 1 << 23


@dataclass(frozen=True)
class Run:
    draws: Floats
    log_likelihood: Floats
    log_posterior: Floats
    acceptance: Floats


@dataclass(frozen=True)
class Supervisor:
    """How a run is watched and where it is done. None of it changes a draw."""

    progress: Progress = field(default_factory=Progress)
    executor: Executor | None = None
    checkpoint: Checkpoint | None = None
    deadline: float = math.inf
    """By `time.perf_counter`."""


class OutOfTimeError(Exception):
    """The deadline has passed, and there are draws to show."""


@storable
@dataclass(frozen=True)
class Snapshot:
    """All that chains need to go on, apart from their sampler."""

    done: int
    wanted: int
    """Draws."""
    accepted: Floats
    states: list[Any]
    values: Floats
    """Where each chain is, on the natural scale."""


class _Reached(NamedTuple):
    done: int
    accepted: Floats
    states: list[Any]


def _steps(
    sampler: Sampler[Any], chain: int, state: Any, ends: list[int], thinning: int
) -> Iterator[tuple[Any, Block]]:
    for done, end in itertools.pairwise(ends):
        state, block = sampler.step(chain, state, done, end)
        kept = slice(-done % thinning, None, thinning) if done >= 0 else slice(0)
        values, likelihood, prior = (part[kept] for part in block[:3])
        yield (
            state,
            Block(values, likelihood, prior, block.accepted * (done >= 0), block.evaluations),
        )


def _remote_steps(sampler: Sampler[Any], *given: Any) -> tuple[Any, list[Block]]:
    state, blocks = None, []
    for state, block in _steps(sampler, *given):  # noqa: B007
        blocks.append(block)
    return state, blocks


class Runner:
    """`name` tells it from the other runs in a checkpoint."""

    def __init__(
        self, name: str, sampler: Sampler[Any], settings: Simulation, supervisor: Supervisor
    ) -> None:
        self._name, self.sampler, self._supervisor = name, sampler, supervisor
        self._chains, self._thinning = settings.chains, settings.thinning
        self._reached = _Reached(-sampler.burnin, np.zeros(self._chains), [])
        self._draws: Floats = np.empty((self._chains, 0, sampler.target.dimension))
        self._densities: Floats = np.empty((self._chains, 0, 2))
        self._saved_draws = self.wanted = 0
        self._most_draws = settings.most_draws
        self._saved: _Reached | None = None
        self._is_remote = supervisor.executor is not None and not sampler.target.costly
        self._blocks_in_a_round = 1

    @property
    def done(self) -> int:
        return self._reached.done

    @property
    def states(self) -> list[Any]:
        return self._reached.states

    @property
    def kept(self) -> int:
        return max(0, -(-self.done // self._thinning))

    def begin(self, start: Callable[[int], Any]) -> None:
        """From the checkpoint if it has this run, and otherwise at each chain's start."""
        if not self._carries_on():
            self._reached = self._reached._replace(states=[*map(start, range(1, self._chains + 1))])

    def take_up(self, snapshot: Snapshot, earlier: Run, wanted: int) -> None:
        """Go on from where a finished run left off."""
        self._draws = earlier.draws
        self._densities = np.stack([earlier.log_likelihood, earlier.log_posterior], axis=2)
        self._reached = self._restored(snapshot)
        if (count := earlier.draws.shape[1]) != self.kept:
            raise ValueError("the draws are not those of the state")
        self._saved_draws = count
        self._make_room(wanted)
        self._carries_on()

    def _restored(self, snapshot: Snapshot) -> _Reached:
        pairs = zip(snapshot.states, snapshot.values, strict=True)
        if len(states := list(itertools.starmap(self.sampler.restored, pairs))) != self._chains:
            raise ValueError("the state is of other chains")
        return _Reached(snapshot.done, snapshot.accepted, states)

    def _carries_on(self) -> bool:
        checkpoint = self._supervisor.checkpoint
        if checkpoint is None or (snapshot := checkpoint.read(self._name)) is None:
            return False
        checkpoint.check_size(snapshot.wanted, self._most_draws)
        self._make_room(snapshot.wanted)
        filled, width = self.kept, self._draws.shape[2] + 2
        try:
            for first, cells in checkpoint.draws(self._name, self._chains, width):
                rows, filled = slice(first, first + cells.shape[1]), filled + cells.shape[1]
                self._draws[:, rows], self._densities[:, rows] = cells[..., :-2], cells[..., -2:]
            self._reached = self._saved = self._restored(snapshot)
        except (ValueError, AttributeError):
            raise checkpoint.damaged() from None
        if filled != self.kept:
            raise checkpoint.damaged()
        self._saved_draws, self.wanted, checkpoint.has_carried_on = filled, snapshot.wanted, True
        return True

    def snapshot(self) -> Snapshot:
        values = np.array(list(map(self.sampler.position, self.states)))
        done, accepted, states = self._reached
        return Snapshot(done, self.wanted, accepted, states, values)

    def _save(self) -> None:
        if (checkpoint := self._supervisor.checkpoint) is None or self._saved is self._reached:
            return
        snapshot, width = self.snapshot(), self._chains * (self._draws.shape[2] + 2)
        new = (
            (rows.start, np.concatenate([self._draws[:, rows], self._densities[:, rows]], axis=2))
            for rows in storage.stretches(self.kept, width, self._saved_draws)
        )
        if checkpoint.save({self._name: snapshot}, self._name, new):
            self._saved_draws, self._saved = self.kept, self._reached

    def _make_room(self, draws: int) -> None:
        def resized(old: Floats) -> Floats:
            new = storage.room_for(self._chains, draws, old.shape[2])
            new[:, : self.kept] = old[:, : self.kept]
            return new

        if draws != self._draws.shape[1]:
            self._draws, self._densities = resized(self._draws), resized(self._densities)

    def result(self) -> Run:
        """The draws so far."""
        self._make_room(self.kept)
        likelihood, posterior = (np.ascontiguousarray(self._densities[:, :, j]) for j in (0, 1))
        return Run(self._draws, likelihood, posterior, self._reached.accepted / self.done)

    def run(self, draws: int, watched: Ints | None) -> None:
        """Until there are so many draws. Progress shows the least ESS of the `watched`."""
        self.wanted, progress = max(draws, self.wanted), self._supervisor.progress
        self._make_room(self.wanted)

        def effective_draws() -> float:
            own = range(self._draws.shape[2]) if watched is None else watched
            kept = self._draws[:, : self.kept]
            return float(np.min([effective_size(kept[:, :, j]) for j in own]))

        try:
            for stage, end in (
                ("Burn-in", 0),
                ("Simulation", (self.wanted - 1) * self._thinning + 1),
            ):
                if (first := self.done) < end:
                    progress.begin(stage, end - first)
                    if end:
                        progress.watch(effective_draws)
                while self.done < end:
                    if self.kept and time.perf_counter() > self._supervisor.deadline:
                        raise OutOfTimeError
                    self._round(end)
                    progress.reach(self.done - first)
                    if (checkpoint := self._supervisor.checkpoint) and checkpoint.is_due:
                        self._save()
        finally:
            self._save()

    def _round(self, end: int) -> None:
        began, ends = time.perf_counter(), [self.done]
        while ends[-1] < end and len(ends) <= self._blocks_in_a_round:
            ends.append(min(self.sampler.block_end(ends[-1]), end))
        tasks = [(c, state, ends, self._thinning) for c, state in enumerate(self.states, 1)]
        if self._is_remote:
            found = self._elsewhere(tasks)
        elif self.sampler.target.costly:
            found = list(map(self._here, tasks))
        else:
            found = parallel_map(self._here, tasks)
        states, accepted = zip(*found, strict=True)
        self._reached = _Reached(ends[-1], self._reached.accepted + accepted, list(states))
        seconds = _SECONDS_IN_A_REMOTE_ROUND if self._is_remote else _SECONDS_IN_A_ROUND
        count = (len(ends) - 1) * min(8, seconds / (time.perf_counter() - began + 1e-9))
        cells = self.sampler.size * self._chains * self._draws.shape[2] / self._thinning
        most = _CELLS_IN_A_REMOTE_ROUND / cells if self._is_remote else math.inf
        self._blocks_in_a_round = max(1, int(min(count, most)))

    def _keep(self, chain: int, first: int, block: Block) -> int:
        rows = slice(first, first + len(block.log_prior))
        if rows.stop > first:
            self._draws[chain - 1, rows] = block.values
            self._densities[chain - 1, rows, 0] = block.log_likelihood
            self._densities[chain - 1, rows, 1] = block.log_likelihood + block.log_prior
        return rows.stop

    def _here(self, task: tuple[int, Any, list[int], int]) -> tuple[Any, float]:
        state, place, accepted = None, self.kept, 0.0
        for state, block in _steps(self.sampler, *task):  # noqa: B007
            place, accepted = self._keep(task[0], place, block), accepted + block.accepted
        return state, accepted

    @cached_property
    def _shipment(self) -> Shipment[Sampler[Any]]:
        assert self._supervisor.executor is not None
        return Shipment(self._supervisor.executor, self.sampler)

    def _elsewhere(self, tasks: list[tuple[int, Any, list[int], int]]) -> list[tuple[Any, float]]:
        found = []
        for chain, (state, blocks) in enumerate(self._shipment.map(_remote_steps, tasks), 1):
            place = self.kept
            for block in blocks:
                place = self._keep(chain, place, block)
                self.sampler.target.count(block.evaluations)
            found.append((state, sum(block.accepted for block in blocks)))
        return found
