"""Run chains side by side, and keep the draws that thinning leaves."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.diagnostics import effective_size
from bridge.report.progress import Progress
from bridge.syntax.simulation import Simulation
from bridge.threads import parallel_map


class Block(NamedTuple):
    """Successive states of a chain, on the natural scale."""

    values: Floats
    log_likelihood: Floats
    log_prior: Floats
    accepted: float
    """The acceptance rate times the number of states."""


@dataclass(frozen=True)
class Run:
    draws: Floats
    log_likelihood: Floats
    log_posterior: Floats
    acceptance: Floats


def block_sizes(total: int, size: int) -> Iterator[tuple[int, int]]:
    """The number and length of each block. Only the last may be short."""
    return (
        (number, min(size, total - start)) for number, start in enumerate(range(0, total, size))
    )


def drive(
    stage: str,
    total: int,
    chains: Sequence[Iterator[int]],
    progress: Progress,
    effective_draws: Callable[[], float] | None = None,
) -> None:
    """Exhaust each chain, which yields how many of its `total` iterations it has just done."""
    progress.begin(stage, total)
    if effective_draws:
        progress.watch(effective_draws)
    lock, stop, done = threading.Lock(), threading.Event(), 0

    def exhaust(chain: Iterator[int]) -> None:
        nonlocal done
        while not stop.is_set() and (count := next(chain, None)) is not None:
            with lock:
                done += count
                progress.reach(done // len(chains))

    parallel_map(exhaust, chains, on_failure=stop.set)


def keep_draws(
    samplers: Sequence[Callable[[int], Iterator[Block]]],
    dimension: int,
    settings: Simulation,
    progress: Progress,
    watched: Ints | None = None,
) -> Run:
    """Each sampler is asked for a number of iterations, and yields them in blocks."""
    shape, total = (len(samplers), settings.draws), settings.iterations - settings.burnin
    run = Run(np.empty((*shape, dimension)), np.empty(shape), np.empty(shape), np.zeros(shape[0]))

    filled = [0] * len(samplers)

    def effective_draws() -> float:
        own = slice(None) if watched is None else watched
        parts = [
            draws[:count, own].T for draws, count in zip(run.draws, filled, strict=True) if count
        ]
        sizes = [[effective_size(x[None]) for x in part] for part in parts]
        return float(np.sum(sizes, axis=0).min())

    def record(chain: int) -> Iterator[int]:
        done = 0
        for block in samplers[chain](total):
            kept = slice(-done % settings.thinning, None, settings.thinning)
            first = -(-done // settings.thinning)
            places = slice(first, first + len(block.values[kept]))
            run.draws[chain, places] = block.values[kept]
            run.log_likelihood[chain, places] = block.log_likelihood[kept]
            run.log_posterior[chain, places] = block.log_likelihood[kept] + block.log_prior[kept]
            run.acceptance[chain] += block.accepted
            done, filled[chain] = done + len(block.values), places.stop
            yield len(block.values)
        run.acceptance[chain] /= total

    chains = [record(chain) for chain in range(len(samplers))]
    drive("Simulation", total, chains, progress, effective_draws)
    return run
