"""The log marginal likelihood, with its Monte Carlo error."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, constant, substitute
from bridge.graph.structure import broadcast
from bridge.model.build import Model
from bridge.model.priors import Prior, positions_read
from bridge.model.priors.truncation import truncated
from bridge.model.quadrature import Tabulated
from bridge.model.target import Target
from bridge.model.transforms import Transform, bounded
from bridge.report.progress import Progress
from bridge.sampling.attempt import INTERRUPTED, Attempt
from bridge.sampling.bridge_sampling import bridged_log_mass
from bridge.sampling.independence import Source, weigh
from bridge.sampling.methods import Methods
from bridge.sampling.pilot import largest_weight_allowed, run_pilot
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.weights import Tally

SCALED = ", is scaled to the data"
_WANTED_ERROR = 0.004
_BATCH = 5000
_MOST_EXTRA_BATCHES = 30
_MOST_CELLS, _LEAST_BATCH, _LARGEST_ERROR = 10**6, 100, 0.3
_OPERATIONS_TO_SPARE = 10**9


def _batch(target: Target) -> int:
    return _BATCH // 10 if target.costly else _BATCH


class Marginal(NamedTuple):
    value: float
    error: float
    unnormalised: dict[str, str]
    """For each parameter whose prior is not known to integrate to 1, that prior."""


def log_marginal_likelihood(model: Model, methods: Methods, attempt: Attempt) -> Marginal:
    """From importance weights where they are healthy, else by bridge sampling a converged run."""
    typical = np.median(
        attempt.run.draws[0, : min(1000, 1 + _MOST_CELLS // len(model.names))], axis=0
    )
    masses = [_log_prior_mass(model, p, methods.target.transform, typical) for p in model.priors]
    unnormalised = {
        str(parameter): text + SCALED * prior.is_data_scaled
        for prior, mass in zip(model.priors, masses, strict=True)
        if math.isnan(mass) or prior.is_data_scaled
        for parameter, text in prior.shown.items()
    }
    for order in filter(None, (own.order for own in model.contributions)):
        masses.append(_log_ordered_mass(model, order, methods.seed))
        if math.isnan(masses[-1]):
            unnormalised = {model.names[p]: "in ascending order" for p in order} | unnormalised
    value, error = _estimate(methods, attempt) or (math.nan, math.nan)
    return Marginal(value - float(np.nansum(masses)), error, unnormalised)


def _estimate(methods: Methods, attempt: Attempt) -> tuple[float, float] | None:
    if attempt.improper:
        return None
    if attempt.stopped == INTERRUPTED:
        # Whoever interrupts a run does not want to wait for more evaluations.
        return attempt.weights.log_marginal() if attempt.weights and not attempt.faults else None
    estimate = _by_importance(methods, attempt)
    return estimate or (None if attempt.problems else _by_bridge(methods, attempt.run.draws))


def _by_importance(methods: Methods, attempt: Attempt) -> tuple[float, float] | None:
    target = methods.target
    if attempt.source and attempt.weights:
        if attempt.faults:
            return None
        return _topped_up(methods, attempt.source, attempt.weights).log_marginal()
    if (
        methods.settings.method == "auto"
        or target.transform.discrete
        or methods.watched is not None
    ):
        return None
    pilot = run_pilot(target, methods.survey.modes, _batch(target), methods.seed, Progress())
    if pilot.complaint:
        return None
    weights = _topped_up(methods, pilot.proposal, Tally())
    return None if weights.complaint(largest_weight_allowed(target)) else weights.log_marginal()


def _topped_up(methods: Methods, source: Source, weights: Tally) -> Tally:
    """Add proposals while the error is larger than wanted and they come cheap."""
    target = methods.target
    cost = target.cost + 200 * target.dimension * (methods.watched is not None)
    affordable = min(_MOST_EXTRA_BATCHES, _OPERATIONS_TO_SPARE // (_BATCH * cost))
    for number in range(max(affordable, 0 if weights.count else 2)):
        if weights.count and weights.log_marginal()[1] < _WANTED_ERROR:
            break
        draws = source.draw(stream(methods.seed, Purpose.MARGINAL, 0, number), _batch(target))
        weights += weigh(target, draws).weights.tally
    return weights


def _by_bridge(methods: Methods, draws: Floats) -> tuple[float, float]:
    target, seed = methods.target, methods.seed
    if not (size := min(_batch(target), _MOST_CELLS // target.dimension)) >= _LEAST_BATCH:
        return math.nan, math.nan
    step = 1 + draws[:, :, 0].size // (8 * size)
    rng = stream(seed, Purpose.MARGINAL, 1)
    points = np.array([target.transform.unconstrain(chain[::step], rng) for chain in draws])
    estimate, error = bridged_log_mass(
        target, points, 4 * size, stream(seed, Purpose.MARGINAL), methods.core, methods.source_of
    )
    # Where the two kinds of draw hardly overlap, the error is underestimated too.
    is_sound = methods.watched is None or error < _LARGEST_ERROR
    return (estimate, error) if is_sound else (math.nan, math.nan)


def _log_prior_mass(model: Model, prior: Prior, transform: Transform, typical: Floats) -> float:
    """What a prior integrates to, where that is not 1 and can be found.

    That is a density() of its own parameter alone, or a proper prior that the parameter's role
    cuts short. It is NaN for an improper prior, or any other density().
    """
    usual = 0.0 if prior.is_known_proper else math.nan
    if prior.joint or not prior.is_fixed:
        return (
            math.nan
            if prior.joint and any(model.supports[p].cut for p in prior.positions)
            else usual
        )
    point, total = model.parameters.point, 0.0
    assert point.axis is not None
    if prior.distribution:
        chosen = [p for p in prior.positions if model.supports[p].cut and prior.is_known_proper]
    else:
        alone = len(prior.positions) == 1 and positions_read(prior.arguments)
        chosen = prior.positions if alone else []
    for position in chosen:
        support = model.supports[position]
        free = model.parameters.scalar(prior.subjects[prior.positions.index(position)])
        value, log_slope = bounded(free, support.lower, support.upper)
        if not (support.lower.is_known and support.upper.is_known):
            return math.nan
        if prior.distribution and prior.distribution.discrete:
            own, ends = truncated(
                prior.distribution, prior.arguments, [support.lower, support.upper]
            )
            lowest = constant(math.ceil(float(support.lower.value)))
            total += float(
                (
                    prior.distribution.formula(lowest, *prior.arguments)
                    - own.formula(lowest, *ends)
                ).value
            )
            continue
        if prior.distribution:
            density = prior.distribution.log_density(value, *prior.arguments)
        else:
            (density,) = substitute([prior.log_density], {point: broadcast(value, point.axis)})
        graph = Graph(point, (density + log_slope,))

        def log_density(line: Floats, graph: Graph = graph) -> Floats:
            heights = evaluate(graph, np.broadcast_to(line[:, None], (len(line), len(typical))))[0]
            return np.where(np.isfinite(heights), heights, -np.inf)

        marks = np.tile(typical, (len(prior.landmarks) + 1, 1))
        marks[1:, position] = prior.landmarks
        near = transform.unconstrain(marks)[:, position]
        table = Tabulated(log_density, [0.0, *near[np.isfinite(near)]], 1e-9)
        total += (
            table.log_integral if table.is_proper(1e50 if support.is_unbounded else 600) else usual
        )
    return total if chosen else usual


def _log_ordered_mass(model: Model, order: list[int], seed: int) -> float:
    """The prior's chance that cutpoints ascend, by recursion over a grid of its own draws."""
    priors = [next(prior for prior in model.priors if p in prior.positions) for p in order]
    if not all(prior.is_known_proper for prior in priors):
        return 0.0
    first = priors[0]
    if first.distribution and all(
        x.arguments == first.arguments and x.distribution is first.distribution for x in priors
    ):
        return -math.lgamma(len(order) + 1)
    if not all(x.distribution and all(a.is_known for a in x.arguments) for x in priors):
        return math.nan
    rng = stream(seed, Purpose.MARGINAL, 2)
    draws = [
        np.sort(x.draw(rng, 200_000, *(a.value for a in x.arguments))) for x in priors if x.draw
    ]
    below = np.ones(len(draws[0]))
    for earlier, later in itertools.pairwise(draws):
        below = np.append(0, np.cumsum(below))[np.searchsorted(earlier, later)] / len(earlier)
    return float(np.log(below.mean())) if below.any() else math.nan
