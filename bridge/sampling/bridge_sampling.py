"""The mass of the part of a posterior that some draws cover, by bridge sampling.

Meng and Wong (1996), with the error of Frühwirth-Schnatter (2004).
"""

import math
from collections.abc import Callable

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.diagnostics import effective_size
from bridge.graph.triangular import triangular_factor
from bridge.model.target import Target
from bridge.sampling.independence import Reach, weigh
from bridge.sampling.proposal import Proposal, Site


def bridged_log_mass(
    target: Target,
    points: Floats,
    proposals: int,
    rng: np.random.Generator,
    core: Ints | slice = slice(None),
    source_of: Callable[[Proposal], Reach] = lambda proposal: proposal,
) -> tuple[float, float]:
    """The estimate and its error from points[chain, draw, parameter], or NaN if they are too few.

    Half of each chain fits the proposal and the other half enters the estimate, since using the
    same draws for both would bias it. The proposal is of the `core` positions, and `source_of`
    extends it to the rest.
    """
    fitting, held = np.array_split(points, 2, axis=1)
    fitting = fitting[np.isfinite(fitting).all(axis=2)][:, core]
    if len(fitting) < 2 * fitting.shape[1] + 2:
        return math.nan, math.nan
    source = source_of(_proposal_like(fitting))
    posterior = target.log_density(held) - [source.log_density(chain) for chain in held]
    posterior = np.nan_to_num(posterior, nan=-np.inf, neginf=-np.inf)
    return _solved(posterior, weigh(target, source.draw(rng, proposals)).weights.logs)


def _proposal_like(points: Floats) -> Proposal:
    root = triangular_factor(list((points - points.mean(axis=0)).T)).T / math.sqrt(len(points))
    site, df = Site(np.median(points, axis=0), root), max(7, points.shape[1])
    proposal = Proposal((site,), np.ones(1), df, 0.5, 0.02)
    for _ in range(5):
        proposal = proposal.refit(points, np.ones(len(points)), None, 0)
    return proposal


def _solved(posterior: Floats, proposed: Floats) -> tuple[float, float]:
    """From the log importance weights at each kind of draw."""
    estimate = float(np.median(posterior))
    effective = np.nan_to_num(effective_size(np.arctan(posterior - estimate)), nan=1.0)
    odds = math.log(effective / len(proposed))
    for _ in range(200):
        # The bridge function at each kind of draw, in a form that cannot overflow.
        above = 1 / (1 + np.exp(estimate - proposed - odds))
        below = 1 / (1 + np.exp(posterior - estimate + odds))
        change = float(np.log(above.mean() / below.mean())) - odds
        estimate += change
        if not abs(change) > 1e-8:
            break
    variance = above.var() / above.mean() ** 2 / len(above)
    variance += below.var() / below.mean() ** 2 / effective_size(below)
    return estimate, math.sqrt(variance)
