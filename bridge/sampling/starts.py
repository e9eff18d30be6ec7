"""Initial values: the user's, else least squares, else a search for a feasible point."""

from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError, listed
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, ordered
from bridge.model.build import Model
from bridge.model.expressions import Scope
from bridge.model.functions import FUNCTIONS
from bridge.model.matrices import known_matrix
from bridge.model.priors import Prior, positions_read
from bridge.model.random import random_functions
from bridge.model.target import Target
from bridge.sampling.streams import Purpose, stream
from bridge.syntax.model import Formula
from bridge.syntax.simulation import Initials

_SEARCH_SCALES = (1.0, 0.1, 3.0, 10.0, 0.001, 100.0, 1e4)
_DRAWS_FROM_PRIOR = 8


@dataclass(frozen=True)
class Starts:
    points: Floats
    """[chain, parameter]: feasible, on the unconstrained scale."""
    chosen: list[list[int]]
    """For each chain, the parameters whose value the user chose."""
    others: Floats
    """More points for the search for modes. They need not be feasible."""
    spikes: Floats
    """[spike, parameter]: where one parameter's prior peaks, with the others missing."""
    tries: int
    notes: list[str]


def choose_starts(
    model: Model, target: Target, initials: Initials, chains: int, seed: int
) -> Starts:
    centre, discrete = np.zeros((1, target.dimension)), target.transform.discrete
    lowest, highest = target.ranges[discrete].T
    centre[0, discrete] = np.where(np.isfinite(highest), (lowest + highest) / 2, lowest)
    origin = target.transform.constrain(np.nan_to_num(centre, posinf=0, neginf=0))[0]
    default = _with_values(target, origin, model.estimates if initials.from_mode else {})
    default = target.transform.constrain(np.where(np.isfinite(default), default, 0.0)[None])[0]
    points, chosen, notes, tries = [], [], [], 0
    for chain in range(1, chains + 1):
        rng = stream(seed, Purpose.START, chain)
        given = _given_values(model, initials, chain, rng)
        base = default
        if initials.random:
            _refuse_undrawable(model, given)
            base = draw_from_priors(model, default, given, rng)
        point = _with_values(target, base, given)
        own = list(range(target.dimension)) if initials.random else list(given)
        if not _is_feasible(target, point[None])[0]:
            values = base.copy()
            values[list(given)] = list(given.values())
            found, count = _search(model, target, point, list(given), initials.tries, rng)
            if found is None:
                after = (
                    f"in {initials.tries} random tries" if initials.tries else "with search(off)"
                )
                raise BridgeError(f"No feasible start {after}: {_fault(model, values)}")
            if (found != point)[list(given)].any():
                notes.append(f"Other initial values were found, as {_fault(model, values)}")
            own = [position for position in own if found[position] == point[position]]
            point, tries = found, max(tries, count)
        points.append(point)
        chosen.append(own)
    rng = stream(seed, Purpose.START)
    drawn = [] if model.log_concave or model.gaussian else range(_DRAWS_FROM_PRIOR)
    others = np.array([origin, *(draw_from_priors(model, default, {}, rng) for _ in drawn)])
    others = target.transform.unconstrain(others)
    marks = [spike for prior in model.priors for spike in _spikes(model, prior, default)]
    spikes = np.full((len(marks), target.dimension), np.nan)
    for spike, (position, value) in zip(spikes, marks, strict=True):
        spike[position] = _with_values(target, default, {position: value})[position]
    return Starts(np.array(points), chosen, others, spikes, tries, list(dict.fromkeys(notes)))


def _spikes(model: Model, prior: Prior, default: Floats) -> list[tuple[int, float]]:
    """The landmarks at which a density() is higher than just beside them."""
    marks = np.array(prior.landmarks)
    if not len(marks):
        return []
    values = np.tile(default, (3 * len(marks), 1))
    step = 1e-4 * (1 + np.abs(marks))
    values[:, prior.positions[0]] = np.concatenate([marks, marks - step, marks + step])
    (heights,) = evaluate(Graph(model.parameters.point, (prior.log_density,)), values)
    at, *beside = heights.reshape(3, -1)
    return [(prior.positions[0], mark) for mark in marks[at > np.maximum(*beside)].tolist()]


def _is_feasible(target: Target, points: Floats) -> np.typing.NDArray[np.bool_]:
    heights = target.log_density(points, compiled=target.gaussian is None)
    return np.asarray(np.isfinite(heights) & np.isfinite(points).all(axis=1))


def _with_values(target: Target, base: Floats, given: dict[int, float]) -> Floats:
    values = base.copy()
    values[list(given)] = list(given.values())
    return np.array(target.transform.unconstrain(values[None])[0])


def _given_values(
    model: Model, initials: Initials, chain: int, rng: np.random.Generator
) -> dict[int, float]:
    parameters = model.parameters
    given = {parameters.positions[p]: x for p, x in parameters.starts.items() if p.is_sampled}
    scope = Scope(model.declared.sample.scope.variables, np.zeros(1, np.int64))
    scope.functions = FUNCTIONS | random_functions(rng, None)
    for subjects, formula in (*initials.by_chain.get(0, []), *initials.by_chain.get(chain, [])):
        positions = parameters.positions_of(subjects, "has an initial value")
        values, matrices = _values(formula, scope), list(map(parameters.matrix_named, subjects))
        if all(matrix and values.shape == (matrix.size,) * 2 for matrix in matrices):
            own = [
                parameters.constraint(matrix).members(values) for matrix in filter(None, matrices)
            ]
            values = np.concatenate(own)
        elif values.size == 1 and not any(matrices):
            # A random function gives each parameter a value of its own.
            values = np.array([values, *(_values(formula, scope) for _ in positions[1:])])[
                : len(positions)
            ]
        if values.size != len(positions):
            raise BridgeError(f"Matrix {formula.text} must hold {len(positions)} initial values.")
        given |= dict(zip(positions, values.ravel().tolist(), strict=True))
    return given


def _values(formula: Formula, scope: Scope) -> Floats:
    try:
        return known_matrix(scope, formula.text)
    except BridgeError as error:
        raise BridgeError(f"The initial value {formula.text} is not a number. {error}") from None


def _refuse_undrawable(model: Model, given: dict[int, float]) -> None:
    for prior in model.priors:
        lacking = [f"{{{model.names[p]}}}" for p in prior.positions if p not in given]
        if lacking and not prior.is_known_proper:
            raise BridgeError(
                f"initrandom cannot draw from the prior {prior.written}. "
                f"Give {listed(lacking)} a value with initall()."
            )


def draw_from_priors(
    model: Model, default: Floats, given: dict[int, float], rng: np.random.Generator
) -> Floats:
    """Hyperparameters are drawn first. Where a prior cannot be drawn from, the default stays."""
    values, fixed = default.copy(), list(given)
    values[fixed] = list(given.values())
    waiting = [(p, positions_read(p.arguments)) for p in model.priors if p.is_known_proper]
    while waiting:
        pending = {position for prior, _ in waiting for position in prior.positions}
        place = next((i for i, (_, needs) in enumerate(waiting) if not needs & pending), 0)
        prior, _ = waiting.pop(place)
        assert prior.draw
        arguments = evaluate(Graph(model.parameters.point, tuple(prior.arguments)), values[None])
        try:
            drawn = prior.draw(rng, len(prior.positions), *(a[0] for a in arguments))
        except (ValueError, np.linalg.LinAlgError):
            continue
        values[prior.positions] = np.where(np.isfinite(drawn), drawn, values[prior.positions])
        values[fixed] = list(given.values())
    return values


def _search(
    model: Model,
    target: Target,
    start: Floats,
    given: list[int],
    tries: int,
    rng: np.random.Generator,
) -> tuple[Floats | None, int]:
    """The best of the first few random points that are feasible. The user's values go last."""
    centre = np.where(np.isfinite(start), start, 0.0)
    values = target.transform.constrain(centre[None])[0]
    kept = [position for position in given if np.isfinite(start[position])]
    for done in range(0, tries, 25):
        count = min(25, tries - done)
        steps = rng.standard_normal((count, len(centre))) * rng.choice(_SEARCH_SCALES, (count, 1))
        steps[::3] = np.abs(steps[::3])
        points = centre * rng.choice([0.0, 1.0], (count, 1)) + steps
        drawn = np.array([draw_from_priors(model, values, {}, rng) for _ in points[::5]])
        points[::5] = target.transform.unconstrain(drawn)
        points[0] = centre
        if done < tries // 4:
            points[:, kept] = centre[kept]
        if (feasible := _is_feasible(target, points)).any():
            heights = target.log_density(points[feasible], compiled=target.gaussian is None)
            return points[feasible][heights.argmax()], done + int(feasible.argmax()) + 1
    return None, tries


def _fault(model: Model, values: Floats) -> str:
    """Which prior or observation rules out these values."""
    outputs = (model.row_log_likelihood, *(prior.log_density for prior in model.priors))
    rows, *priors = evaluate(Graph(model.parameters.point, outputs), values[None])

    def shown(positions: set[int]) -> str:
        pairs = [f"{{{model.names[p]}}} = {values[p]:g}" for p in sorted(positions)]
        return f" at {listed(pairs)}" if pairs else ""

    for prior, density in zip(model.priors, priors, strict=True):
        if not np.isfinite(density[0]):
            read = positions_read(prior.arguments) | set(prior.positions)
            return f"{prior} is zero or missing{shown(read)}."
    if model.row_log_likelihood.axis is None and model.evaluator:
        return f"{model.evaluator} returns a missing value{shown(set(range(len(values))))}."
    bad = np.flatnonzero(~np.isfinite(np.broadcast_to(rows[0], len(model.row_places))))
    at = shown(positions_read([model.row_log_likelihood]))
    if not len(bad):
        return f"a parameter is on the edge of its support{at}."
    more = f" and {len(bad) - 1:,} more" if len(bad) > 1 else ""
    row = model.declared.sample.scope.rows[model.row_places[bad[0]]] + 1
    axis, is_plain = (
        model.row_log_likelihood.axis,
        not any(x.part.law.family.data for x in model.contributions),
    )
    columns = [n for n in ordered([model.row_log_likelihood]) if n.op == "data" and n.axis is axis]
    if axis and is_plain and any(np.isnan(column.value[bad[0]]) for column in columns):
        return (
            f"in observation {row}{more}, a part of the expression that depends only on data is "
            "missing, as ln(0), 1/0 and x[0] are. Leave such rows out with if."
        )
    return f"the likelihood of observation {row}{more} is zero or missing{at}."
