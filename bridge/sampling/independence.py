"""Metropolis-Hastings with proposals that do not depend on the state (Tierney 1994).

The proposals of a block are known in advance, so the kernel evaluates them all in one call.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.model.target import Densities, Target
from bridge.report.progress import Progress
from bridge.sampling.optimise import Mode, curvature, gradients, mass_shares
from bridge.sampling.proposal import Draws, Proposal, Site
from bridge.sampling.runs import Block, block_sizes
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.weights import Weights

SHORTEST_PILOT = 2500
_LONGEST_PILOT = 100_000
_PILOT_ROUNDS = (0.3, 0.6, 1.0)
_FIRST_COSTLY_ROUND = 300
_OPERATIONS_IN_A_BLOCK = 2 * 10**9
_STEPS_TO_FORGET = 96
_MOST_WEIGHTS_KEPT = 10**6
_LEAST_SHARE_OF_A_MODE = 0.05
_FEWEST_PARAMETERS_TO_CENTRE = 12


class Source(Protocol):
    def draw(self, rng: np.random.Generator, count: int) -> Draws: ...


class Reach(Source, Protocol):
    """A source whose density is known everywhere."""

    def log_density(self, points: Floats) -> Floats: ...


class Batch(NamedTuple):
    draws: Draws
    densities: Densities
    weights: Weights


def weigh(target: Target, draws: Draws, compiled: bool = True) -> Batch:
    densities = target.densities(draws.points, compiled)
    logs = densities.total - draws.log_density
    return Batch(draws, densities, Weights(np.where(logs < np.inf, logs, -np.inf), draws.control))


def block_size(target: Target) -> int:
    """Short enough for progress to show, and set by the model alone."""
    sizes = (2500, 1250, 500, 250)
    cost = max(target.cost, 2000 * target.dimension * (not target.transform.is_plain))
    fitting = (size for size in sizes if size * cost < _OPERATIONS_IN_A_BLOCK)
    return target.batch or next(fitting, 125)


@dataclass(frozen=True)
class Pilot:
    proposal: Proposal
    complaint: str | None
    heaviest: Floats
    """The few points of largest weight."""


def largest_weight_allowed(target: Target) -> float:
    return 10 + 2 * target.dimension


def _centred(target: Target, mode: Mode, rng: np.random.Generator) -> Site:
    """Move from the mode towards the mean, which in many dimensions is far from it.

    The step is the mean gradient under the normal approximation: the fixed-point iteration of
    Gaussian variational inference (Opper and Archambeau 2009). It is kept only if it helps.
    """
    site = Site(mode.point, mode.frame)
    if target.dimension < _FEWEST_PARAMETERS_TO_CENTRE or not mode.converged or target.costly:
        return site
    noise = rng.standard_normal((32, target.dimension))
    noise = np.concatenate([noise, -noise])

    def misfit(site: Site) -> float:
        heights = target.log_density(site.centre + noise @ site.frame.T)
        return float(np.std(heights + (noise**2).sum(axis=1) / 2))

    least = misfit(site)
    for _ in range(3):
        if not 0.3 < least < math.inf:
            break
        slope = gradients(target, site.centre + noise @ site.frame.T, site.frame).mean(axis=0)
        centre = site.centre + site.frame @ slope
        if not np.isfinite(target.log_density(centre)):
            break
        moved = Site(centre, curvature(target, centre, site.frame)[0])
        if not (new := misfit(moved)) < least:
            break
        site, least = moved, new
    return site


def run_pilot(
    target: Target,
    modes: list[Mode],
    size: int,
    seed: int,
    progress: Progress,
    weighing: Target | None = None,
) -> Pilot:
    """Fit the proposal to the modes, then to its own weighted draws. This is the burn-in.

    The weights are from `weighing`, if the target is only an approximation to that.
    """
    shares = np.maximum(mass_shares(modes), _LEAST_SHARE_OF_A_MODE)
    sites = tuple(_centred(target, mode, stream(seed, Purpose.PILOT, 1)) for mode in modes)
    proposal = Proposal(sites, shares / shares.sum(), df=max(7, target.dimension), normal=0.5)
    asked, size = size, min(max(size, SHORTEST_PILOT), _LONGEST_PILOT)
    ends = [round(share * size) for share in _PILOT_ROUNDS]
    if target.costly:
        ends.insert(0, _FIRST_COSTLY_ROUND)
    points, (drawn_from, logs) = np.empty((size, target.dimension)), np.empty((2, size))
    for number, (start, end) in enumerate(itertools.pairwise([0, *ends])):
        rng = stream(seed, Purpose.PILOT, 0, number)
        points[start:end], drawn_from[start:end], control = proposal.draw(rng, end - start)
        last = weigh(
            weighing or target, Draws(points[start:end], drawn_from[start:end], control)
        ).weights
        logs[start:end] = last.logs
        progress.reach(asked * end // size)
        # With too few draws for its many entries, a scale matrix would only fit their noise.
        thorough = last.efficiency < 0.6 and end >= target.dimension**2
        used = slice(0 if thorough else start, end)
        weights = Weights(logs[used], np.ones(end)[used])
        for _ in range(0 if not weights.efficiency else 3 if thorough else 1):
            proposal = proposal.refit(
                points[used], weights.capped(), drawn_from[used], _LEAST_SHARE_OF_A_MODE
            )
        if target.costly and last.efficiency > 0.6 and last.relative.max() < 8:
            progress.reach(asked)
            break
    if target.log_concave and last.efficiency > 0.6 and last.relative.max() < 8:
        # The defence is there to find heavy tails and other modes, and here none can exist.
        proposal = replace(proposal, defence=0.02)
    complaint = last.complaint(largest_weight_allowed(target))
    return Pilot(proposal, complaint, points[np.argsort(logs[:end], kind="stable")[-16:]])


class IndependenceChain:
    """One chain. With a `stride`, an iteration is that many proposals.

    `start` is the user's initial point as a draw of the source, or nothing where the chain may
    leave its start at the first proposal.
    """

    def __init__(
        self,
        target: Target,
        source: Source,
        start: Draws | None,
        seed: int,
        chain: int,
        stride: int,
        compiled: bool,
    ) -> None:
        self._target, self._source, self._compiled = target, source, compiled
        self._seed, self._chain, self._stride = seed, chain, stride
        self.weights: list[Weights] = []
        self.longest_stay = 0
        self._first = self._leave(start)

    def _leave(self, start: Draws | None) -> Batch:
        """A few steps that are not kept, which is all that this sampler needs to forget a start."""
        state = weigh(self._target, start) if start else None
        for attempt in range(100):
            rng = stream(self._seed, Purpose.TUNING, self._chain, attempt)
            draws = self._source.draw(rng, _STEPS_TO_FORGET)
            batch = weigh(self._target, draws, self._compiled)
            current = float(state.weights.logs[0]) if state else -math.inf
            last = _accept(batch.weights.logs, rng.standard_exponential(_STEPS_TO_FORGET), current)[
                0
            ][-1:]
            if len(last):
                return weigh(self._target, Draws(*(part[last] for part in draws)), self._compiled)
            if state:
                break
        return state or batch

    def blocks(self, total: int) -> Iterator[Block]:
        target, stride, size = self._target, self._stride, block_size(self._target)
        point, (likelihood, prior, _) = self._first.draws.points, self._first.densities
        log_weight, stay = float(self._first.weights.logs[-1]), 0
        for number, count in block_sizes(total, size):
            rng = stream(self._seed, Purpose.SAMPLING, self._chain, number)
            draws, slack = (
                self._source.draw(rng, size * stride),
                rng.standard_exponential(size * stride),
            )
            # NumPy's sums may depend on the length of a batch; a kernel's do not.
            used = count * stride if self._compiled else size * stride
            batch = weigh(target, Draws(*(part[:used] for part in draws)), self._compiled)
            if number * size * stride < _MOST_WEIGHTS_KEPT:
                self.weights.append(batch.weights)
            logs = batch.weights.logs[: count * stride]
            moves, log_weight = _accept(logs, slack, log_weight)
            stays = np.diff(moves, prepend=-1 - stay, append=len(logs)) - 1
            self.longest_stay, stay = max(self.longest_stay, int(stays.max())), int(stays[-1])

            # Row 0 is the state carried in, and row i + 1 is proposal i.
            held = np.zeros(len(logs), np.int64)
            held[moves] = moves + 1
            rows = np.maximum.accumulate(held)[stride - 1 :: stride]
            point, likelihood, prior = (
                np.concatenate([carried[-1:], proposed]).take(rows, axis=0)
                for carried, proposed in zip(
                    (point, likelihood, prior),
                    (batch.draws.points, *batch.densities[:2]),
                    strict=True,
                )
            )
            values = target.transform.constrain(point, often=True)
            yield Block(values, likelihood, prior, len(moves) / stride)


def _accept(log_weights: Floats, slack: Floats, current: float) -> tuple[Ints, float]:
    """Which proposals are accepted, and the log weight of the last state."""
    held = np.concatenate([[current], log_weights])
    reach = log_weights + slack[: len(log_weights)]
    accepted, settled = np.ones(len(reach), bool), -1
    # Most proposals face the one just before them. Only a run of rejections needs following.
    refused = np.flatnonzero(reach <= held[:-1])
    reaches = [*reach.tolist(), math.inf] if len(refused) else []
    rejections = []
    for place, weight in zip(refused.tolist(), held[refused].tolist(), strict=True):
        if place > settled:
            settled = place
            while reaches[settled] <= weight:
                rejections.append(settled)
                settled += 1
    accepted[rejections] = False
    moves = np.flatnonzero(accepted)
    return moves, float(log_weights[moves[-1]]) if len(moves) else current
