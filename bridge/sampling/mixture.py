"""Grow a mixture proposal, a site at a time, where the weights show that mass is missing.

This follows incremental mixture importance sampling (Raftery and Bao 2010), with EM refits.
"""

from dataclasses import replace

import numpy as np

from bridge.arrays import Floats
from bridge.model.target import Target
from bridge.report.progress import Progress
from bridge.sampling.ensemble import step_ensemble
from bridge.sampling.independence import Batch, weigh
from bridge.sampling.optimise import Mode
from bridge.sampling.proposal import Proposal, Site
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.weights import Weights

SHORT_ROUND, USUAL_ROUND, LONG_ROUND = 400, 1000, 5000
"""The draws in each round of growth."""
_SCOUTS, _SCOUTING_STEPS = 64, 60
_ROUNDS, _ROUNDS_REMEMBERED = 30, 6
_MOST_SITES = 16
_NEW_SHARE, _LEAST_SHARE = 0.1, 0.004
_FEWEST_EFFECTIVE = 100


def grow_proposal(
    target: Target, modes: list[Mode], seed: int, progress: Progress, size: int
) -> Proposal:
    d = target.dimension
    sites = (*(Site(mode.point, mode.frame) for mode in modes), Site(np.zeros(d), np.eye(d)))
    proposal = Proposal(sites, np.full(len(sites), 1 / len(sites)), df=7)
    batches, most = list[Batch](), max(_MOST_SITES, 2 * len(modes))
    progress.begin("Burn-in", _ROUNDS * size)
    for number in range(_ROUNDS):
        rng = stream(seed, Purpose.GROWTH, 0, number)
        batches = [
            *batches[1 - _ROUNDS_REMEMBERED :],
            weigh(target, proposal.draw(rng, size)),
        ]
        progress.reach((number + 1) * size)
        pooled = Weights.joined([batch.weights for batch in batches])
        useful = pooled.logs > pooled.logs.max() - 700
        if useful.sum() <= d + 2:
            continue
        points = np.concatenate([batch.draws.points for batch in batches])[useful]
        weights = _tempered(Weights(pooled.logs[useful], pooled.control[useful]))
        if 1 <= number < _ROUNDS - 3:
            worst = batches[-1].draws.points[batches[-1].weights.logs.argmax()]
            proposal = _with_site(proposal, _site_at(worst, points, weights, proposal, rng), most)
        for _ in range(2):
            proposal = proposal.refit(points, weights, None, _LEAST_SHARE)
    return proposal


def stride(target: Target) -> int:
    """Proposals to an iteration."""
    return 2 if target.costly else 4


def scout(target: Target, starts: Floats, seed: int) -> Floats:
    """Where many short random walks go from some of the starts."""
    rng = stream(seed, Purpose.GROWTH, 1)
    points = starts[rng.choice(len(starts), _SCOUTS)]
    log_densities, visited = target.log_density(points), []
    for _ in range(_SCOUTING_STEPS):
        points, log_densities = step_ensemble(target, points, log_densities, starts, rng)
        visited.append(points)
    return np.concatenate(visited[_SCOUTING_STEPS // 2 :: 3])


def _tempered(weights: Weights) -> Floats:
    """Flattened until enough points count, so that an early, poor proposal can still learn."""
    for _ in range(20):
        capped = weights.capped()
        if capped.sum() ** 2 >= _FEWEST_EFFECTIVE * (capped @ capped):
            break
        weights = Weights(weights.logs * 0.7, weights.control)
    return capped


def _site_at(
    centre: Floats, points: Floats, weights: Floats, proposal: Proposal, rng: np.random.Generator
) -> Site:
    """Shaped by its nearest neighbours among points resampled by weight."""
    d = len(centre)
    heights = proposal.site_log_densities(proposal.radii(centre[None]))[1]
    nearest = proposal.sites[int(heights.argmax())]
    resampled = np.unique(rng.choice(len(points), USUAL_ROUND, p=weights / weights.sum()))
    offsets = nearest.whiten(points[resampled]) - nearest.whiten(centre)
    offsets = offsets[np.argsort((offsets**2).sum(axis=1), kind="stable")[: 10 * d]]
    scatter = offsets.T @ offsets / len(offsets)
    ridge = (1e-6 * np.trace(scatter) + 1e-12) * np.eye(d)
    return Site(centre, nearest.frame @ np.linalg.cholesky(scatter + ridge))


def _with_site(proposal: Proposal, site: Site, most: int) -> Proposal:
    kept = np.argsort(-proposal.shares, kind="stable")[: most - 1]
    shares = np.append(
        (1 - _NEW_SHARE) * proposal.shares[kept] / proposal.shares[kept].sum(), _NEW_SHARE
    )
    return replace(proposal, sites=(*(proposal.sites[k] for k in kept), site), shares=shares)
