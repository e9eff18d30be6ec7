"""Choose the scale on which a model is sampled, and where its chains start."""

import numpy as np

from bridge.arrays import Floats
from bridge.model.build import Model
from bridge.model.target import Target, target_of
from bridge.model.transforms import Effects
from bridge.sampling.optimise import find_mode
from bridge.sampling.starts import Starts, choose_starts
from bridge.syntax.simulation import Simulation


def prepare(model: Model, settings: Simulation, seed: int) -> tuple[Target, Starts]:
    target = target_of(model)
    starts = choose_starts(model, target, settings.initials, settings.chains, seed)
    if model.gaussian or not (effects := _effects(model, target, starts.points[0])):
        return target, starts
    standardised = target_of(model, effects)
    standardised.count(target.evaluations)
    return standardised, choose_starts(
        model, standardised, settings.initials, settings.chains, seed
    )


def _effects(model: Model, target: Target, start: Floats) -> list[Effects]:
    found = []
    for prior in model.priors:
        if prior.distribution and prior.distribution.squared_scale:
            variance = prior.distribution.squared_scale(*prior.arguments)
            free = [p for p in prior.positions if model.supports[p].is_unbounded]
            is_whole = not variance.axis or len(free) == len(prior.positions)
            if free and is_whole and not variance.is_known:
                found.append((free, prior.arguments[0], variance))
    if not found or target.transform.discrete:
        return []
    mode = find_mode(target, start).point
    return [
        Effects(free, location, variance, _information(target, mode, free))
        for free, location, variance in found
    ]


def _information(target: Target, point: Floats, positions: list[int]) -> Floats:
    """The curvature of the log likelihood along some axes, over steps that bend it by about 1."""
    axes, steps = np.eye(len(point))[positions], np.full(len(positions), 0.1)
    height = target.densities(point[None]).log_likelihood
    for _ in range(3):
        moved = np.vstack([point + axes * steps[:, None], point - axes * steps[:, None]])
        bend = 2 * height - target.densities(moved).log_likelihood.reshape(2, -1).sum(axis=0)
        bend = np.nan_to_num(np.abs(bend), nan=1e6, posinf=1e6)
        information = np.where(bend > 1e-9, bend / steps**2, 0.0)
        steps = steps / np.clip(np.sqrt(bend), 1e-3, 1e3)
    return information
