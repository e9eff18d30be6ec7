"""Hyperdistributions: sets of betas that are normal, with an unknown mean and spread.

A multivariate one is written as a run of normals, each given the earlier ones. The engine then
samples each beta in units of its conditional standard deviation, which takes the funnel away.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bridge import limits
from bridge.analyses.mark.animals import Animals
from bridge.analyses.mark.forms import Columns, LinearForm, product
from bridge.analyses.mark.options import TIME, Hyper, Study
from bridge.errors import BridgeError, counted
from bridge.graph import structure
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Axis, Graph, Node, constant, data
from bridge.graph.ops import log, power, square
from bridge.model import naming
from bridge.model.covariances import Factor, check_covariance, dot
from bridge.model.distributions import INVERSE_GAMMA, NORMAL
from bridge.model.matrices import matrix_in
from bridge.model.parameters import Parameter, Parameters, braced
from bridge.model.priors import Prior, axis_for, independent, positions_read, values_of
from bridge.syntax.model import Density, Formula, parse_density

MEAN_PRIOR, CORRELATION_PRIOR = "normal(0,sd=100)", "uniform(-1,1)"
_TRIALS = 400_000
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
    """Betas that are independent of one another, with their means and standard deviation."""

    betas: list[Parameter]
    mean: Node
    sigma: Node


class _Set:
    def __init__(
        self, hyper: Hyper, parameters: Parameters, animals: Animals, times: Mapping[str, Columns]
    ) -> None:
        self.hyper, self._parameters, label = hyper, parameters, hyper.label
        found = (p for own in hyper.subjects for p in parameters.find(own, "is in hyper()"))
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

    def layer(self, places: Sequence[int], axis: Axis | None) -> _Layer:
        scalar, mean = self._parameters.scalar, constant(0)
        for mu, column in zip(self.means, self._design[:, list(places)], strict=True):
            is_even = (column == column[0]).all()
            if column.any():
                mean += scalar(mu) * (constant(column[0]) if is_even else data(column, axis))
        return _Layer([self.betas[place] for place in places], mean, scalar(self.sigma))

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
        rhos = [*self._rhos.values(), *(own.rho for own in sets if own.rho), *named]
        self.defaults = {mu: MEAN_PRIOR for own in sets for mu in own.means}
        self.defaults |= dict.fromkeys(rhos, CORRELATION_PRIOR)
        self.parameters = {*self.defaults, *(own.sigma for own in sets)}

    def sigma_priors(self, lacking: Sequence[Parameter]) -> Iterator[Prior]:
        for own in (own for own in self._sets.values() if own.sigma in lacking):
            shape, rate = own.hyper.gamma
            written = Density(f"1/sqrt(gamma({shape:g},rate={rate:g}))", (), ())
            given = [constant(shape), constant(rate)]
            yield independent(written, [own.sigma], _ROOT_INVERSE_GAMMA, given, self._parameters)

    def priors(self, others: Sequence[Prior]) -> list[list[Prior]]:
        """A list for each joint distribution. `others` include those of the correlations."""
        if not self._matrix:
            families = ([self._sets[name] for name in names] for names in self._families)
            return [
                self._autoregressive(own[0]) if own[0].rho else self._paired(own, others)
                for own in families
            ]
        sets, scope = list(self._sets.values()), self._scope
        limits.refuse_past(limits.MATRIX_ROWS, len(self.betas), "betas for corrmatrix()")
        cells = matrix_in(scope, self._matrix)
        check_covariance(cells, len(self.betas), "corrmatrix()")
        if not all(row[i].is_known and row[i].value == 1 for i, row in enumerate(cells)):
            raise BridgeError("corrmatrix() needs 1 on its diagonal.")
        layers = [own.layer([place], None) for own in sets for place in range(len(own.betas))]
        return [self._joint(layers, cells, None, _written(sets, "corrmatrix"), others)]

    def _paired(self, sets: list[_Set], others: Sequence[Prior]) -> list[Prior]:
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
        axis = axis_for(size)
        layers = [own.layer(range(size), axis) for own in sets]
        return self._joint(layers, cells, axis, _written(sets, braced(rhos)), others)

    def _autoregressive(self, own: _Set) -> list[Prior]:
        assert own.rho
        places, rho = own.by_time(), self._parameters.scalar(own.rho)
        axis, written = (
            axis_for(len(own.betas) // len(places)),
            _written([own], f"ar1({{{own.rho}}})"),
        )
        layers = {time: own.layer(chosen, axis) for time, chosen in places.items()}
        found = [self._given(layers[min(layers)], constant(0), constant(1), axis, written)]
        for before, time in itertools.pairwise(layers):
            share = power(rho, constant(time - before))
            shift = share * self._standardised(layers[before], axis)
            found.append(self._given(layers[time], shift, 1 - square(share), axis, written))
        return found

    def _joint(
        self,
        layers: list[_Layer],
        cells: list[list[Node]],
        axis: Axis | None,
        written: Density,
        others: Sequence[Prior],
    ) -> list[Prior]:
        factor, scores = Factor.of(cells), [self._standardised(own, axis) for own in layers]
        shifts = (-dot(row[:-1], scores) if len(row) > 1 else constant(0) for row in factor.inverse)
        first, *rest = (
            self._given(layer, shift, pivot, axis, written)
            for layer, shift, pivot in zip(layers, shifts, factor.pivots, strict=True)
        )
        mass = self._log_definite_mass(factor.pivots, others)
        return [replace(first, log_density=first.log_density - mass), *rest]

    def _standardised(self, layer: _Layer, axis: Axis | None) -> Node:
        return (values_of(self._parameters, layer.betas, axis) - layer.mean) / layer.sigma

    def _given(
        self, layer: _Layer, shift: Node, left: Node, axis: Axis | None, written: Density
    ) -> Prior:
        """In units of sigma, the earlier layers `shift` the mean and have `left` some variance."""
        mean = layer.mean if shift.equals(0) else layer.mean + layer.sigma * shift
        variance = square(layer.sigma) * left
        variance = structure.broadcast(variance, axis) if mean.axis and axis else variance
        return independent(written, layer.betas, NORMAL, [mean, variance], self._parameters)

    def _log_definite_mass(self, pivots: list[Node], others: Sequence[Prior]) -> float:
        """The prior's chance of a positive definite matrix, which a marginal likelihood needs."""
        if not (read := positions_read(pivots)):
            return 0.0
        own = [prior for prior in others if read.intersection(prior.positions)]
        if not all(prior.distribution and prior.draw and prior.is_fixed for prior in own):
            raise BridgeError("A correlation needs a proper prior with no parameters of its own.")
        rng, shares = np.random.default_rng(0), []
        points = np.zeros((_TRIALS // 100, len(self._parameters.names)))
        while len(shares) < 100 and shares != [1]:
            for prior, place in ((x, place) for x in own for place in x.positions):
                assert prior.draw
                points[:, place] = prior.draw(rng, len(points), *(x.value for x in prior.arguments))
            values = evaluate(Graph(self._parameters.point, tuple(pivots)), points)
            shares.append(float(np.all(np.greater(values, 0), axis=0).mean()))
        if not any(shares):
            raise BridgeError("The prior almost never makes the correlations positive definite.")
        return math.log(np.mean(shares))


def _written(sets: Sequence[_Set], correlations: str) -> Density:
    means, sigmas = " ".join(own.shown_mean for own in sets), braced(own.sigma for own in sets)
    more = f",corr={correlations}" * bool(correlations)
    return parse_density(f"{'mv' * bool(more)}normal({means},sd={sigmas}{more})", "hyper")
