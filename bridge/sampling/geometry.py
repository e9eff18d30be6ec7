"""Choose the scale on which a model is sampled, and where its chains start."""

from dataclasses import replace

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.graph.derivatives import NoDerivativeError, gradient
from bridge.graph.nodes import Node
from bridge.model.build import Model
from bridge.model.standardised import Hierarchy
from bridge.model.target import Target, target_of
from bridge.model.transforms import Effects
from bridge.sampling.collapse import Collapse, collapse
from bridge.sampling.discrete import DiscreteSurvey
from bridge.sampling.methods import Methods
from bridge.sampling.multilevel import MultilevelMethods
from bridge.sampling.optimise import find_mode
from bridge.sampling.runs import Supervisor
from bridge.sampling.starts import choose_starts
from bridge.sampling.surrogate import survey_for
from bridge.sampling.survey import Survey
from bridge.syntax.simulation import Simulation

_LEAST_COST_TO_COMPILE, _MOST_MOVES = 5 * 10**4, 2


def prepare(model: Model, settings: Simulation, seed: int, supervisor: Supervisor) -> Methods:
    target = target_of(model)
    if model.parameters.effects and not (obstacle := _obstacle(model, target, settings)):
        return _multilevel(model, target, settings, seed, supervisor)
    if model.parameters.effects:
        count, remedy = model.parameters.effect_count, f" The limit is for {obstacle}."
        limits.refuse_past(limits.PLAIN_EFFECTS, count, "random effects", remedy)
    starts = choose_starts(model, target, settings.initials, settings.chains, seed)
    if not (model.gaussian or target.transform.discrete) and (scaled := _scaled(model, set())):
        mode = find_mode(target, starts.points[0]).point
        effects = [Effects(*own, _information(target, mode, own[0])) for own in scaled]
        evaluations, target = target.evaluations, target_of(model, effects)
        target.count(evaluations)
        starts = choose_starts(model, target, settings.initials, settings.chains, seed)
    if target.transform.discrete:
        survey: Survey = DiscreteSurvey(target, starts, seed)
    else:
        everything = np.arange(target.dimension)
        survey = survey_for(target, starts, seed, model, target.transform, everything)
    return Methods(target, starts, settings, seed, supervisor, survey)


def _obstacle(model: Model, target: Target, settings: Simulation) -> str:
    """Why random effects must be sampled like any other parameter, if they must."""
    if settings.method == "rwmh":
        return "method(rwmh)"
    if target.transform.discrete:
        return "models with discrete parameters"
    is_all = model.parameters.effect_count == target.dimension
    if is_all and not Hierarchy(model, target.transform).core.size:
        return "models with no other parameter"
    try:
        gradient(model.log_prior, model.parameters.point)
    except NoDerivativeError:
        return "priors with a function that has no gradient"
    return ""


def _multilevel(
    model: Model, target: Target, settings: Simulation, seed: int, supervisor: Supervisor
) -> Methods:
    usual = replace(settings.initials, random=False, from_mode=True)

    def collapsed(plain: Target) -> Collapse:
        plain.compiles = plain.cost > _LEAST_COST_TO_COMPILE
        return collapse(model, plain, choose_starts(model, plain, usual, 1, seed).points[0], seed)

    found = collapsed(target)
    hierarchy = found.transform.hierarchy
    if scaled := _scaled(model, set(np.flatnonzero(hierarchy.is_effect).tolist())):
        places = [np.searchsorted(hierarchy.core, own[0]).tolist() for own in scaled]
        known = (_information(found.core, found.mode.point, own) for own in places)
        target = target_of(model, [Effects(*own, x) for own, x in zip(scaled, known, strict=True)])
        found = collapsed(target)
    starts = choose_starts(model, target, settings.initials, settings.chains, seed)
    methods = MultilevelMethods(model, found, starts, settings, seed, supervisor)
    for _ in range(_MOST_MOVES):
        if (best := methods.survey.modes[0]) is found.mode:
            break
        # The effects were approximated about a lesser mode, such as the prior's own.
        point = found.transform.to_plain(hierarchy.at_centre(best.point[None]))[0]
        found = collapse(model, target, point, seed)
        methods = MultilevelMethods(model, found, starts, settings, seed, supervisor)
    return methods


def _scaled(model: Model, others: set[int]) -> list[tuple[list[int], Node, Node]]:
    """The positions, location and squared scale of each prior whose scale is a parameter."""
    found = []
    for prior in model.priors:
        if prior.distribution and prior.distribution.squared_scale:
            variance = prior.distribution.squared_scale(*prior.arguments)
            free = [
                p for p in prior.positions if model.supports[p].is_unbounded and p not in others
            ]
            is_whole = not variance.axis or len(free) == len(prior.positions)
            if free and is_whole and not variance.is_known:
                found.append((free, prior.arguments[0], variance))
    return found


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
