"""Hyperdistributions: sets of betas that are normal, with an unknown mean and spread.

A multivariate one is written as a run of normals, each given the earlier ones, so that its cost
follows the number of correlations that are not zero.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge import limits
from bridge.analyses.mark.animals import Animals
from bridge.analyses.mark.forms import Columns, LinearForm, as_meant, product
from bridge.analyses.mark.funnel import Residual
from bridge.analyses.mark.options import TIME, Hyper, Study
from bridge.arrays import Floats
from bridge.errors import BridgeError, counted
from bridge.graph import structure
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, Node, constant, data
from bridge.graph.ops import log, power, square
from bridge.model import naming
from bridge.model.constraints import Correlation
from bridge.model.covariances import Factor, check_covariance, dot
from bridge.model.distributions import INVERSE_GAMMA, NORMAL
from bridge.model.domains import require
from bridge.model.matrices import matrix_in
from bridge.model.parameters import Parameter, Parameters, braced
from bridge.model.priors import Prior, axis_for, independent, positions_read, values_of
from bridge.model.supports import Support
from bridge.syntax.model import Density, Formula, parse_density

MEAN_PRIOR, CORRELATION_PRIOR = "normal(0,sd=100)", "uniform(-1,1)"
_TRIALS_AT_ONCE, _ROUNDS, _MARGIN = 10_000, 40, 1e-4
_ROOT_INVERSE_GAMMA = replace(
    INVERSE_GAMMA,
    formula=lambda x, shape, rate: (
        (math.log(2) + shape * log(rate) - math.lgamma(shape.value) - (2 * shape + 1) * log(x))
        - rate / square(x)
    ),
    draw=lambda rng, n, shape, rate: np.sqrt(rate / rng.gamma(shape, 1, n)),
    tails=None,
)


class _Layer(NamedTuple):
    """Betas that are independent of one another."""

    betas: list[Parameter]
    means: list[Parameter]
    design: Floats
    """[mean, beta]."""
    sigma: Node


class _Normal(NamedTuple):
    """Layers of one size. Each row, times their standard scores, is normal with its variance."""

    layers: list[_Layer]
    rows: list[dict[int, Node]]
    """By earlier layer. A layer's own score is added."""
    variances: list[Node]
    written: Density


class _Set:
    def __init__(
        self, hyper: Hyper, parameters: Parameters, animals: Animals, times: Mapping[str, Columns]
    ) -> None:
        self.hyper, self._parameters, label = hyper, parameters, hyper.label
        subjects = (as_meant(own, parameters) for own in hyper.subjects)
        found = (p for own in subjects for p in parameters.find(own, "is in hyper()"))
        self.betas = [p for p in dict.fromkeys(found) if p.is_sampled]
        if len(self.betas) < 2 or not all(p.equation in times for p in self.betas):
            raise BridgeError(
                f"hyper() needs two betas or more, but has {braced(self.betas) or 'none'}. "
                "Let the parameter vary, as in phi(time) hyper({phi:})."
            )
        self._times, self.notes = times, list[str]()
        if hyper.mean is None:
            self.means = [parameters.declare("", f"mu_{label}")]
            self._design = np.ones((1, len(self.betas)))
        else:
            self._declare_means(f"mu_{label}", animals)
        self.sigma = parameters.declare("", f"sigma_{label}")
        self.rho = parameters.declare("", f"rho_{label}") if hyper.is_autoregressive else None

    def _declare_means(self, name: str, animals: Animals) -> None:
        assert self.hyper.mean
        form = animals.resolved(self.hyper.mean)
        names = {atom.name for term in form.terms for atom in term}
        columns = {own: np.array(self._values(own, "mean()"), float) for own in names}
        size = len(self.betas)
        made = LinearForm(name, form, columns, {}, size)
        self._parameters.declare_form(name, made.design)
        self.means = [p for p in self._parameters.in_equation(name) if p.is_sampled]
        self._design = np.array([product(own.parts, columns, size) for own in made.betas])
        self.notes += made.design.notes

    def _values(self, name: str, owner: str) -> list[float]:
        """That of a factor, or of a variable of time, for each beta."""
        found: list[float] = []
        for beta in self.betas:
            parts = beta.coefficient.parts if beta.coefficient else ()
            levels = {x.atom.name: x.level for x in parts if x.level is not None}
            times = self._times[beta.equation]
            if name in times and TIME in levels:
                found.append(times[name][times[TIME] == levels[TIME]][0])
            elif name in levels:
                found.append(levels[name])
            else:
                raise BridgeError(f"In hyper(), {owner} needs {name}, and {{{beta}}} has none.")
        return found

    def layer(self, places: Sequence[int]) -> _Layer:
        betas, sigma = [self.betas[place] for place in places], self._parameters.scalar(self.sigma)
        return _Layer(betas, self.means, self._design[:, list(places)], sigma)

    def by_time(self) -> dict[float, list[int]]:
        found: dict[float, list[int]] = {}
        for place, time in sorted(enumerate(self._values(TIME, "ar1")), key=lambda own: own[1]):
            found.setdefault(time, []).append(place)
        if len(found) < 2 or len(set(map(len, found.values()))) > 1:
            raise BridgeError("In hyper(), ar1 needs the same betas at each of two times or more.")
        return found

    @property
    def shown_mean(self) -> str:
        return f"{{{self.means[0]}}}" if self.hyper.mean is None else f"{{mu_{self.hyper.label}:}}"


class Hyperdistributions:
    """Making it declares the hyperparameters. Its priors come once all parameters are known."""

    def __init__(
        self, study: Study, parameters: Parameters, animals: Animals, times: Mapping[str, Columns]
    ) -> None:
        self._parameters, self._scope = parameters, animals.sample.scope
        self._sets = {own.label: _Set(own, parameters, animals, times) for own in study.hypers}
        sets, self._matrix = self._sets.values(), study.correlations
        self.betas = [beta for own in sets for beta in own.betas]
        self.notes = [note for own in sets for note in own.notes]
        if len(set(self.betas)) < len(self.betas):
            twice = next(beta for beta in self.betas if self.betas.count(beta) > 1)
            raise BridgeError(f"{{{twice}}} is in two hyperdistributions.")
        joined = [name for names in study.correlated for name in names]
        if any(own.rho and (self._matrix or name in joined) for name, own in self._sets.items()):
            raise BridgeError("ar1 cannot be combined with other correlations. Use corrmatrix().")
        self._families = [*study.correlated, *([x] for x in self._sets if x not in joined)]
        self._rhos = {
            pair: parameters.declare("", "_".join(("rho", *pair)))
            for names in study.correlated
            for pair in itertools.combinations(names, 2)
        }
        named = naming.declare_used(parameters, Formula(self._matrix).references, set())
        self._bounded = [*self._rhos.values(), *(own.rho for own in sets if own.rho)]
        self.defaults = {mu: MEAN_PRIOR for own in sets for mu in own.means}
        self.defaults |= dict.fromkeys([*self._bounded, *named], CORRELATION_PRIOR)
        self.parameters = {*self.defaults, *(own.sigma for own in sets)}

    def requirements(self) -> Node:
        """Whatever their priors, a sigma is positive and a rho is a correlation."""
        scalar = self._parameters.scalar
        tests = [scalar(own.sigma) > 0 for own in self._sets.values()]
        tests += [(scalar(rho) > -1) & (scalar(rho) < 1) for rho in self._bounded]
        return sum(map(require, tests), constant(0))

    def sigma_priors(self, lacking: Sequence[Parameter]) -> Iterator[Prior]:
        for own in (own for own in self._sets.values() if own.sigma in lacking):
            shape, rate = own.hyper.gamma
            written = Density(f"1/sqrt(gamma({shape:g},rate={rate:g}))", (), ())
            given = [constant(shape), constant(rate)]
            yield independent(written, [own.sigma], _ROOT_INVERSE_GAMMA, given, self._parameters)

    @cached_property
    def _normals(self) -> list[_Normal]:
        if self._matrix:
            return [self._with_matrix()]
        families = ([self._sets[name] for name in names] for names in self._families)
        return [self._autoregressive(x[0]) if x[0].rho else self._paired(x) for x in families]

    def _with_matrix(self) -> _Normal:
        sets, point = list(self._sets.values()), self._parameters.point
        limits.refuse_past(limits.MATRIX_ROWS, len(self.betas), "betas for corrmatrix()")
        cells = [list(row) for row in matrix_in(self._scope, self._matrix)]
        check_covariance(cells, len(self.betas), "corrmatrix()")
        diagonal = Graph(point, tuple(row[i] for i, row in enumerate(cells)))
        if not np.allclose(evaluate(diagonal, np.full((1, len(self._parameters.names)), 0.3)), 1):
            raise BridgeError("corrmatrix() needs 1 on its diagonal.")
        layers = [own.layer([place]) for own in sets for place in range(len(own.betas))]
        return _correlated(layers, cells, _written(sets, "corrmatrix"))

    def _paired(self, sets: list[_Set]) -> _Normal:
        size, scalar = len(sets[0].betas), self._parameters.scalar
        for own in (own for own in sets if len(own.betas) != size):
            raise BridgeError(
                f"correlate() pairs the betas in their order, but {sets[0].hyper.label} has "
                f"{counted(size, 'beta')} and {own.hyper.label} has {len(own.betas)}."
            )
        cells, rhos = [[constant(1)] * len(sets) for _ in sets], []
        for (i, x), (j, y) in itertools.combinations(enumerate(sets), 2):
            rhos.append(self._rhos[x.hyper.label, y.hyper.label])
            cells[i][j] = cells[j][i] = scalar(rhos[-1])
        layers = [own.layer(range(size)) for own in sets]
        return _correlated(layers, cells, _written(sets, braced(rhos)))

    def _autoregressive(self, own: _Set) -> _Normal:
        assert own.rho
        places, rho = own.by_time(), self._parameters.scalar(own.rho)
        shares = [power(rho, constant(b - a)) for a, b in itertools.pairwise(places)]
        return _Normal(
            list(map(own.layer, places.values())),
            [{}, *({before: -share} for before, share in enumerate(shares))],
            [constant(1), *(1 - square(share) for share in shares)],
            _written([own], f"ar1({{{own.rho}}})"),
        )

    def priors(self, others: Sequence[Prior]) -> list[list[Prior]]:
        """A list for each joint distribution. `others` include those of the correlations."""
        found = []
        for normal in self._normals:
            first, *rest = self._conditionals(normal)
            mass = math.log(self._definite_draws(normal, others)[0])
            found.append([replace(first, log_density=first.log_density - mass), *rest])
        return found

    def _conditionals(self, normal: _Normal) -> Iterator[Prior]:
        parameters, axis = self._parameters, axis_for(len(normal.layers[0].betas))
        scores: list[Node] = []
        for layer, row, left in zip(normal.layers, normal.rows, normal.variances, strict=True):
            columns = (constant(x[0]) if np.ptp(x) == 0 else data(x, axis) for x in layer.design)
            mean = dot(list(map(parameters.scalar, layer.means)), list(columns))
            scores.append((values_of(parameters, layer.betas, axis) - mean) / layer.sigma)
            if row:
                mean -= layer.sigma * dot(list(row.values()), [scores[k] for k in row])
            variance = square(layer.sigma) * left
            variance = structure.broadcast(variance, axis) if mean.axis and axis else variance
            yield independent(normal.written, layer.betas, NORMAL, [mean, variance], parameters)

    def residuals(self) -> Iterator[Residual]:
        positions = self._parameters.positions

        def mean_of(layer: _Layer, place: int) -> dict[int, float]:
            pairs = zip(layer.means, layer.design[:, place].tolist(), strict=True)
            return {positions[mu]: x for mu, x in pairs if x}

        for layers, rows, variances, _ in self._normals:
            for number, place in itertools.product(range(len(layers)), range(len(layers[0].betas))):
                terms: dict[int, Node] = {}
                for k, weight in (rows[number] | {number: constant(1)}).items():
                    terms[positions[layers[k].betas[place]]] = share = weight / layers[k].sigma
                    for j, x in mean_of(layers[k], place).items():
                        terms[j] = terms.get(j, constant(0)) - share * x
                own = layers[number]
                yield Residual(
                    positions[own.betas[place]], terms, variances[number], mean_of(own, place)
                )

    def _definite_draws(self, normal: _Normal, others: Sequence[Prior]) -> tuple[float, Floats]:
        """The prior's chance of a positive definite matrix, which a marginal likelihood needs;
        and the draws of the correlations that give one, as [draw, correlation].

        The engine allows for the `requirements` itself, so the chance is given those.
        """
        read = sorted(positions_read(normal.variances))
        if len(read) <= (not self._matrix):
            return 1.0, np.empty((0, 0))
        own = {j: prior for prior in others for j in prior.positions if j in read}
        if not all(x.distribution and x.draw and x.is_fixed for x in own.values()):
            raise BridgeError("A correlation needs a proper prior with no parameters of its own.")
        graph = Graph(self._parameters.point, tuple(normal.variances))
        rng, kept, tried = np.random.default_rng(0), list[Floats](), 0
        points = np.zeros((_TRIALS_AT_ONCE, len(self._parameters.names)))
        while len(kept) < _ROUNDS and [len(x) for x in kept] != [tried]:
            for j, prior in own.items():
                assert prior.draw
                points[:, j] = prior.draw(rng, len(points), *(x.value for x in prior.arguments))
            tried += (
                int((np.abs(points[:, read]) < 1).all(axis=1).sum())
                if self._bounded
                else len(points)
            )
            kept.append(points[:, read][np.greater(evaluate(graph, points), 0).all(axis=0)])
        if not len(draws := np.concatenate(kept)):
            raise BridgeError("The prior almost never makes the correlations positive definite.")
        return len(draws) / tried, draws

    def narrowed(self, supports: list[Support], others: Sequence[Prior]) -> list[Support]:
        """So that correlations with the default prior are proposed only where they can be."""
        found = list(supports)
        usual = {j for x in others if str(x.written) == CORRELATION_PRIOR for j in x.positions}
        for normal in self._normals:
            read = sorted(positions_read(normal.variances))
            if not usual.issuperset(read):
                continue
            if len(read) > 1 and not self._matrix:
                whole = Correlation(read, len(normal.layers))
                for j in read:
                    found[j] = found[j]._replace(constraint=whole)
            elif len(read) == 1 and self._matrix:
                share, draws = self._definite_draws(normal, others)
                ends = np.clip([draws.min() - _MARGIN, draws.max() + _MARGIN], -1, 1)
                found[read[0]] = (
                    Support(constant(ends[0]), constant(ends[1])) if share < 1 else found[read[0]]
                )
        return found


def _correlated(layers: list[_Layer], cells: list[list[Node]], written: Density) -> _Normal:
    factor = Factor.of(cells)
    rows = [{k: x for k, x in enumerate(row[:-1]) if not x.equals(0)} for row in factor.inverse]
    return _Normal(layers, rows, factor.pivots, written)


def _written(sets: Sequence[_Set], correlations: str) -> Density:
    means, sigmas = " ".join(own.shown_mean for own in sets), braced(own.sigma for own in sets)
    more = f",corr={correlations}" * bool(correlations)
    return parse_density(f"{'mv' * bool(more)}normal({means},sd={sigmas}{more})", "hyper")
