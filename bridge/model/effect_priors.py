"""The prior of a new group's random effects at each draw, and integration over it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.model.distributions import DISTRIBUTIONS
from bridge.model.new_groups import Described, normal_moments, prior_arguments, require_prior

Weights = Mapping[str, Floats]
"""By the label of a set of effects, what multiplies its effect, as [draw, row]."""

_FIRST_STEP, _MOST_HALVINGS, _FEWEST_STEPS = 1.2, 7, 5
_MOST_NORMAL_STEPS, _OTHER_STEPS = 30, 15
_NEGLIGIBLE_TERM, _SETTLED = 1e-8, 1e-4
_MOST_DIMENSIONS, _SIMULATED_POINTS = 2, 128


def _scipy_twin(name: str, a: Floats, b: Any = None, c: Any = None) -> Any:
    """Return SciPy's form of a continuous prior with arguments a, b and c, if it has one."""
    from scipy import stats

    twins: dict[str, Callable[[], Any]] = {
        "lognormal": lambda: stats.lognorm(np.sqrt(b), scale=np.exp(a)),
        "t": lambda: stats.t(c, a, np.sqrt(b)),
        "uniform": lambda: stats.uniform(a, b - a),
        "gamma": lambda: stats.gamma(a, scale=b),
        "igamma": lambda: stats.invgamma(a, scale=b),
        "exponential": lambda: stats.expon(scale=a),
        "beta": lambda: stats.beta(a, b),
        "chi2": lambda: stats.chi2(a),
        "laplace": lambda: stats.laplace(a, b),
        "cauchy": lambda: stats.cauchy(a, b),
        "halfcauchy": lambda: stats.halfcauchy(a, b),
        "halfnormal": lambda: stats.halfnorm(a, np.sqrt(b)),
        "pareto": lambda: stats.pareto(a, scale=b),
        "rayleigh": lambda: stats.rayleigh(scale=a),
    }
    return twins[name]() if name in twins else None


def _integrate(function: Callable[[float], Floats], is_normal: bool) -> Floats:
    """Return the mean of a function of a standard normal variable, which may be infinite or NaN.

    The trapezoid rule converges geometrically here (Trefethen and Weideman 2014), so each halving
    of the step doubles the digits. Unless the effect `is_normal`, its tails may be heavy, and the
    terms may grow again after they have become negligible.
    """

    def term(z: float) -> Floats:
        values = function(z) * math.exp(-z * z / 2)
        return np.where(np.isnan(values), 0.0, values) if abs(z) > 7 else values

    total, weight, ends = term(0.0), 1.0, [0, 0]
    size, divergence = np.abs(total), np.zeros_like(total)
    for side, sign in enumerate((-1, 1)):
        most, last = _MOST_NORMAL_STEPS if is_normal else _OTHER_STEPS, total
        for count in range(1, most + 1):
            before, last = last, term(sign * count * _FIRST_STEP)
            total, size = total + last, size + np.abs(last)
            weight += math.exp(-((count * _FIRST_STEP) ** 2) / 2)
            matters = np.abs(last) > _NEGLIGIBLE_TERM * size
            if count <= _FEWEST_STEPS or matters.any():
                ends[side] = count
            if is_normal and count >= _FEWEST_STEPS and not matters.any():
                break
        grows = matters & (np.abs(last) >= 0.99 * np.abs(before)) & (count == most)
        divergence = divergence + np.where(grows, np.copysign(np.inf, last), 0.0)
    total = total + divergence
    size = size / weight
    for halving in range(_MOST_HALVINGS):
        coarse, parts = total / weight, 2**halving
        for z in (np.arange(-ends[0] * parts, ends[1] * parts) + 0.5) * _FIRST_STEP / parts:
            total, weight = total + term(float(z)), weight + math.exp(-z * z / 2)
        if not (np.abs(total / weight - coarse) > _SETTLED * size).any():
            break
    return np.asarray(total / weight)


def _fewest_columns(rows: list[list[Any]]) -> list[list[Any]]:
    """Return a root of the same covariance matrix that has no more columns than rows.

    This is Gram-Schmidt on matrices whose entries are arrays, and which may be singular.
    """
    if len(rows[0]) <= len(rows):
        return rows
    roots: list[list[Any]] = [[0.0] * len(rows) for _ in rows]
    rows = list(rows)
    for j in range(len(rows)):
        roots[j][j] = length = np.sqrt(sum(x * x for x in rows[j]))
        for i in range(j + 1, len(rows)):
            unit = [x / np.where(length > 0, length, 1.0) for x in rows[j]]
            roots[i][j] = sum(x * y for x, y in zip(rows[i], unit, strict=True))
            rows[i] = [x - roots[i][j] * y for x, y in zip(rows[i], unit, strict=True)]
    return roots


class EffectPriors:
    """The priors of some sets of effects at every draw. Arrays are shaped [draw, 1]."""

    def __init__(self, sets: Sequence[Described], names: list[str], points: Floats) -> None:
        draws, self._count = dict(zip(names, points.T, strict=True)), len(points)
        self._means: dict[str, Floats] = {}
        self._roots: list[dict[str, Floats]] = []
        """For each independent standard normal variable, its part in each normal effect."""
        self._others: dict[str, tuple[str, list[Floats]]] = {}
        for effects in sets:
            label, law = effects["label"], require_prior(effects)
            if law.get("name") == "normal":
                self._means[label], variance = prior_arguments(law, draws, self._count)
                self._roots.append({label: np.sqrt(variance)})
            elif "name" in law:
                self._others[label] = law["name"], prior_arguments(law, draws, self._count)
            elif label not in self._means:
                means, roots = normal_moments(law, draws, self._count)
                self._means |= dict(zip(law["sets"], means, strict=True))
                self._roots += [
                    {name: roots[:, i, j, None] for i, name in enumerate(law["sets"])}
                    for j in range(len(means))
                ]
        self._twins = {k: _scipy_twin(name, *given) for k, (name, given) in self._others.items()}
        self._quantile = cache(self._find_quantile)

    def _find_quantile(self, label: str, z: float) -> Floats:
        twin, tail = self._twins[label], math.erfc(abs(z) / math.sqrt(2)) / 2
        return np.asarray(twin.ppf(tail) if z < 0 else twin.isf(tail))

    def _draw(self, label: str, draws: slice, rng: np.random.Generator) -> Floats:
        name, arguments = self._others[label]
        draw = DISTRIBUTIONS[name].draw
        assert draw
        return np.asarray(draw(rng, arguments[0][draws].shape, *(x[draws] for x in arguments)))

    def centre(self, label: str) -> Floats:
        """Return the mean of an effect's prior, or its median where it has no mean."""
        if label in self._means:
            return self._means[label]
        if (twin := self._twins[label]) is not None:
            return np.asarray(twin.mean() if np.isfinite(twin.mean()).all() else twin.median())
        return self.average(lambda shifts: shifts[0], [{label: np.ones((1, 1))}], slice(None))

    def are_normal(self, weights: Weights) -> bool:
        return self._others.keys().isdisjoint(weights)

    def normal_part(self, weights: Weights, draws: slice) -> tuple[Any, list[Any]]:
        """Return the mean of a weighted sum of normal effects, and its independent terms' sds."""

        def combine(values: Mapping[str, Floats]) -> Any:
            return sum(x * values[label][draws] for label, x in weights.items() if label in values)

        return combine(self._means), list(map(combine, self._roots))

    def average(
        self, function: Callable[[list[Any]], Floats], sums: Sequence[Weights], draws: slice
    ) -> Floats:
        """Average a function of some weighted sums of effects over their prior, at some draws.

        However many normal effects there are, they take one dimension for each sum. Beyond two
        dimensions, or for a discrete effect, fixed random points stand in for the quadrature.
        """
        means, roots = zip(*(self.normal_part(weights, draws) for weights in sums), strict=True)
        columns = [
            x for x in zip(*_fewest_columns(list(roots)), strict=True) if any(map(np.any, x))
        ]
        labels = [x for x in self._others if any(np.any(weights.get(x, 0)) for weights in sums)]
        columns += [tuple(weights.get(label, 0.0) for weights in sums) for label in labels]
        normals = len(columns) - len(labels)

        def at(values: list[Any]) -> Floats:
            terms = list(zip(columns, values, strict=True))
            return function([sum((x[i] * z for x, z in terms), m) for i, m in enumerate(means)])

        def nested(values: list[Any], z: float | None = None) -> Floats:
            if z is not None:
                place = len(values) - normals
                values = [*values, z if place < 0 else self._quantile(labels[place], z)[draws]]
            if len(values) == len(columns):
                return at(values)
            return _integrate(partial(nested, values), len(values) < normals)

        if len(columns) <= _MOST_DIMENSIONS and all(self._twins[x] is not None for x in labels):
            return nested([])
        rng, total = np.random.default_rng(draws.start or 0), np.zeros(())
        for _ in range(_SIMULATED_POINTS // 2):
            noise = rng.standard_normal((normals, len(range(self._count)[draws]), 1))
            for sign in (1, -1):
                total = total + at([*(sign * noise), *(self._draw(x, draws, rng) for x in labels)])
        return total / _SIMULATED_POINTS
