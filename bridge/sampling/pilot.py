"""The burn-in of the independence sampler, which fits its proposal."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from bridge.arrays import Floats
from bridge.model.target import Target
from bridge.report.progress import Progress
from bridge.sampling.independence import weigh
from bridge.sampling.optimise import Mode, curvature, gradients, mass_shares
from bridge.sampling.proposal import Draws, Proposal, Site
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.weights import Weights

_SHORTEST_PILOT, _LONGEST_PILOT = 2500, 100_000
_PILOT_ROUNDS = (0.3, 0.6, 1.0)
_FIRST_COSTLY_ROUND = 300
_LEAST_SHARE_OF_A_MODE = 0.05
_FEWEST_PARAMETERS_TO_CENTRE = 12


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
    has_light_tails: bool = False,
) -> Pilot:
    """Fit the proposal to the modes, then to its own weighted draws. This is the burn-in.

    The weights are from `weighing`, if the target is only an approximation to that.
    """
    shares = np.maximum(mass_shares(modes), _LEAST_SHARE_OF_A_MODE)
    sites = tuple(_centred(target, mode, stream(seed, Purpose.PILOT, 1)) for mode in modes)
    proposal = Proposal(sites, shares / shares.sum(), df=max(7, target.dimension), normal=0.5)
    asked, size = size, min(max(size, _SHORTEST_PILOT), _LONGEST_PILOT)
    ends = [round(share * size) for share in _PILOT_ROUNDS]
    if target.costly:
        ends.insert(0, _FIRST_COSTLY_ROUND)
    points, (drawn_from, logs) = np.empty((size, target.dimension)), np.empty((2, size))
    for number, (start, end) in enumerate(itertools.pairwise([0, *ends])):
        rng = stream(seed, Purpose.PILOT, 0, number)
        points[start:end], drawn_from[start:end], control = proposal.draw(rng, end - start)
        drawn = weigh(
            weighing or target, Draws(points[start:end], drawn_from[start:end], control)
        ).weights
        logs[start:end], last = drawn.logs, drawn.tally
        progress.reach(asked * end // size)
        # With too few draws for its many entries, a scale matrix would only fit their noise.
        thorough = last.efficiency < 0.6 and end >= target.dimension**2
        used = slice(0 if thorough else start, end)
        weights = Weights(logs[used], np.ones(end)[used])
        for _ in range(0 if not weights.tally.efficiency else 3 if thorough else 1):
            proposal = proposal.refit(
                points[used], weights.capped(), drawn_from[used], _LEAST_SHARE_OF_A_MODE
            )
        if target.costly and last.efficiency > 0.6 and last.heaviest < 8:
            progress.reach(asked)
            break
    if (target.log_concave or has_light_tails) and last.efficiency > 0.6 and last.heaviest < 8:
        # The defence is there to find heavy tails and other modes, which were ruled out or sought.
        proposal = replace(proposal, defence=0.02)
    complaint = last.complaint(largest_weight_allowed(target))
    if not complaint:
        # About the weight of a proposal that is not defensive: the best for ESS an evaluation.
        proposal = replace(proposal, floor=last.log_mean - math.log1p(-proposal.defence))
    return Pilot(proposal, complaint, points[np.argsort(logs[:end], kind="stable")[-16:]])
