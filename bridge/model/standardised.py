"""Sample random effects as their distance from a normal approximation to their posterior.

Given the other parameters, each effect is its conditional mean plus its conditional standard
deviation times a free value (compare Tan 2021, "Use of model reparametrization to improve
variational Bayes"). That is the non-centred form where data are few and the centred one where they
are many. In a normal model the free values are exactly standard normal, so the effects are
integrated out. Whatever the approximation, the posterior is unchanged.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.arrays import Bools, Floats, Ints
from bridge.graph import nodes, structure
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Axis, Graph, Node, constant, data
from bridge.graph.ops import log, select, sqrt, square
from bridge.model.build import Model
from bridge.model.covariances import Factor, dot
from bridge.model.distributions import LOGNORMAL
from bridge.model.priors import Moments, Prior
from bridge.model.transforms import Layered, Transform

_MOST_IN_THE_CORE, _MOST_COUPLINGS = 100, 5_000_000
_KNEE, _MEAN_BEND, _MOST_SKEW = 4.0, 4.1202, 0.6
"""z + a (sqrt(z^2 + knee^2) - mean bend) has mean 0, and for a small `a` a skewness of .69 a."""


@dataclass(frozen=True, eq=False)
class Column:
    """A set of effects. Sets with the same groups share their axis."""

    positions: Ints
    codes: Ints
    axis: Axis

    def of(self, vector: Node) -> Node:
        return structure.gather(vector, self._index)

    def placed(self, values: Node, axis: Axis) -> Node:
        return structure.scatter_add(values, self._index, axis)

    @cached_property
    def _index(self) -> Node:
        return nodes.index(self.positions, self.axis)

    def parents_in(self, other: "Column") -> Ints | None:
        """For each effect the one of `other` that shares its rows, if the groups are nested."""
        own, rows = np.full(self.axis.size, -1), self.codes >= 0
        own[self.codes[rows]] = other.codes[rows]
        return np.maximum(own, 0) if (own[self.codes[rows]] == other.codes[rows]).all() else None


Pair = tuple[Column, Column]


class Hierarchy:
    """How the sets of effects lie within one another, and their priors on the free scale."""

    def __init__(self, model: Model, base: Transform) -> None:
        parameters, self.base, self.size = model.parameters, base, len(model.names)
        self.columns: list[Column] = []
        for own in sorted(parameters.effects.values(), key=lambda x: -len(x.members)):
            same = (x.axis for x in self.columns if np.array_equal(x.codes, own.codes))
            axis = next(same, None) or Axis("groups", len(own.members))
            self.columns.append(Column(parameters.places(own), own.codes, axis))
        pairs = itertools.combinations(self.columns, 2)
        self.parents = {(x, y): up for x, y in pairs if (up := x.parents_in(y)) is not None}
        self.nests: list[list[Column]] = []
        """Each runs from the smallest groups to the largest, and is drawn given earlier nests."""
        for column in self.columns:
            fitting = (n for n in self.nests[::-1] if all((x, column) in self.parents for x in n))
            if (nest := next(fitting, None)) is None:
                self.nests.insert(0, nest := [])
            nest.append(column)
        most = min(_MOST_IN_THE_CORE, _MOST_COUPLINGS // self.columns[0].axis.size)
        small = [x for nest in self.nests[:-1] for x in nest if x.axis.size <= most]
        self.outer = [column for column in self.columns if column not in small]
        """The rest are so few that they join the other parameters in the core."""
        self.core = np.setdiff1d(
            np.arange(self.size), np.concatenate([x.positions for x in self.outer])
        )
        self.is_effect: Bools = np.zeros(self.size, bool)
        self.is_effect[np.concatenate([column.positions for column in self.columns])] = True
        (self.noise,) = base.apply([model.noise_variance])
        self.means: dict[Column, Node] = {}
        self.precisions: dict[Pair, Node] = {}
        self.least_precisions: dict[Column, Node] = {}
        for prior in model.priors:
            self._add_prior(model, prior)
        is_linear = [
            not (support.constraint or parameter.among)
            and bool(parameter.coefficient or support.is_unbounded)
            for parameter, support in zip(parameters.positions, model.supports, strict=True)
        ]
        self._is_linear = data(is_linear, base.free.axis)

    def _add_prior(self, model: Model, prior: Prior) -> None:
        is_log = prior.distribution is LOGNORMAL
        moments = Moments(prior.arguments[:1], [prior.arguments[1:]]) if is_log else prior.moments
        if moments is None or not self.is_effect[prior.positions].any():
            return
        size, subjects = len(moments.means), set(prior.positions)
        if size == 1:
            tuples = [[x] for x in self.columns if subjects.issuperset(x.positions.tolist())]
        else:
            parts = np.reshape(prior.positions, (size, -1))
            own = [x for part in parts for x in self.columns if np.array_equal(x.positions, part)]
            tuples = [own] * (len(own) == size and len({x.axis for x in own}) == 1)
        factor = Factor.of(moments.covariance) if tuples else Factor([])
        for columns in tuples:
            support = model.supports[columns[0].positions[0]]
            if not (support.is_unbounded or (is_log and not support.cut)):
                continue
            for (i, x), (j, y) in itertools.product(enumerate(columns), repeat=2):
                rows = zip(factor.inverse[max(i, j) :], factor.pivots[max(i, j) :], strict=True)
                cell = sum((row[i] * row[j] / pivot for row, pivot in rows), constant(0))
                given = [cell, moments.means[i], 1 / moments.covariance[i][i]]
                self.precisions[x, y], self.means[x], self.least_precisions[x] = self.base.apply(
                    given
                )

    def prior_pull(self, column: Column, values: Callable[[Column], Node]) -> Node:
        """A row of the prior's precision, times some values."""
        others = [other for other in self.columns if (column, other) in self.precisions]
        return dot([self.precisions[column, other] for other in others], list(map(values, others)))

    def at_centre(self, cores: Floats) -> Floats:
        """Whole standardised points, with the other effects at their conditional means."""
        whole = np.zeros((len(cores), self.size))
        whole[:, self.core] = cores
        return whole

    def regressors(self, known: Node) -> Node:
        """The core, on the scale in which predictors are linear."""
        return select(self._is_linear, self.base.values, known)

    def earlier(self, column: Column) -> list[Column]:
        """Those of the nests before its own."""
        return [
            x for nest in itertools.takewhile(lambda n: column not in n, self.nests) for x in nest
        ]

    def linked(self, column: Column) -> list[Column]:
        """Itself, what it lies within, and the large sets that it crosses."""
        nest = next(nest for nest in self.nests if column in nest)
        return [*nest[nest.index(column) :], *(x for x in self.earlier(column) if x in self.outer)]

    def down(self, values: Node, source: Column, target: Column) -> Node:
        """For each effect of `target` its parent's value, or if they are crossed the mean."""
        if values.axis is None or source.axis is target.axis:
            return values
        if (target, source) not in self.parents:
            return structure.total(values, source.axis) / source.axis.size
        return structure.gather(values, nodes.index(self.parents[target, source], target.axis))

    def up(self, values: Node, source: Column, target: Column) -> Node:
        """For each effect of `target`, the sum over those within it."""
        if source.axis is target.axis:
            return values
        places = nodes.index(self.parents[source, target], source.axis)
        return structure.scatter_add(values, places, target.axis)


@dataclass(frozen=True)
class Expansion:
    """The log likelihood in the effects, to second order, about a point of the plain transform."""

    point: Floats
    noise: float
    regressors: Floats
    slopes: dict[Column, Floats]
    bends: dict[Pair, Floats]
    """Minus the second derivatives in each effect, and in what is linked to it."""
    couplings: dict[Column, tuple[Ints, Floats]]
    """Some positions of the core, and likewise [position, effect]."""
    twists: Floats | None
    """The third derivatives in the innermost set, unless they are negligible."""


Settle = Callable[[Column, Node, Node, Node], Node]
"""From a set, its conditional means and precisions, and its skew, to its values."""


class Standardised(Layered):
    def __init__(self, hierarchy: Hierarchy, expansion: Expansion) -> None:
        super().__init__(hierarchy.base)
        self.hierarchy, self._expansion = hierarchy, expansion
        self._ratio = (
            constant(1) if hierarchy.noise.is_known else data(expansion.noise) / hierarchy.noise
        )
        jacobians = []

        def settle(column: Column, mean: Node, precision: Node, skew: Node) -> Node:
            z, slope = column.of(self.free), 1 / sqrt(precision)
            step = z * slope
            if not skew.equals(0):
                bend = sqrt(square(z) + _KNEE**2)
                step, slope = (
                    step + skew * (bend - _MEAN_BEND) * slope,
                    slope * (1 + skew * z / bend),
                )
            jacobians.append(structure.total(log(slope), column.axis))
            return mean + step

        plain = self._settled(settle)
        self._lay(plain, sum(jacobians, constant(0)))

    def _settled(self, settle: Settle) -> Node:
        """The point of the plain transform, a nest at a time."""
        hierarchy, axis = self.hierarchy, self.free.axis
        assert axis is not None
        known, values = (
            select(data(hierarchy.is_effect, axis), 0.0, self.free),
            dict[Column, Node](),
        )
        for nest in hierarchy.nests:
            pulls = {column: self._pull(column, known, values) for column in nest}
            cells = self._eliminated(nest, pulls)
            for place, column in reversed(list(enumerate(nest))):
                pull, precision = pulls[column], cells[column, column]
                for other in nest[place + 1 :]:
                    pull -= cells[column, other] * hierarchy.down(values[other], other, column)
                values[column] = settle(
                    column, pull / precision, precision, self._skew(column, precision)
                )
                known += column.placed(values[column], axis)
        return known

    def _pull(self, column: Column, known: Node, values: dict[Column, Node]) -> Node:
        """The slope of the log posterior where the effects of its nest are all 0."""
        hierarchy, own = self.hierarchy, self._expansion
        slope = data(own.slopes[column], column.axis)
        for (inner, outer), bend in own.bends.items():
            if inner is column:
                shift = data(own.point[outer.positions], outer.axis)
                shift = shift - values[outer] if outer in values else shift
                slope += data(bend, column.axis) * hierarchy.down(shift, outer, column)
            elif outer is column and column not in hierarchy.earlier(inner):
                slope += hierarchy.up(
                    data(bend * own.point[inner.positions], inner.axis), inner, column
                )
        places, coupling = own.couplings[column]
        if len(places):
            across = Axis("core", len(places))
            change = structure.gather(hierarchy.regressors(known), nodes.index(places, across))
            change -= data(own.regressors[places], across)
            slope -= structure.matvec(nodes.matrix(coupling, column.axis, across), change)
        return slope * self._ratio + hierarchy.prior_pull(column, hierarchy.means.__getitem__)

    def _eliminated(self, nest: list[Column], pulls: dict[Column, Node]) -> dict[Pair, Node]:
        """Gaussian elimination from the innermost set outwards, which fills nothing in."""
        hierarchy, bends = self.hierarchy, self._expansion.bends
        cells = {
            (x, y): data(bends[x, y], x.axis) * self._ratio + hierarchy.precisions.get((x, y), 0.0)
            for x, y in itertools.combinations_with_replacement(nest, 2)
        }
        for place, x in enumerate(nest):
            # Where the likelihood is not concave, less could be left than the prior gives.
            least = hierarchy.least_precisions.get(x) or data(bends[x, x] / 100, x.axis)
            if place:
                cells[x, x] = select(cells[x, x] > least, cells[x, x], least)
            for later, y in enumerate(nest[place + 1 :], place + 1):
                share = cells[x, y] / cells[x, x]
                pulls[y] -= hierarchy.up(share * pulls[x], x, y)
                for z in nest[later:]:
                    cells[y, z] -= hierarchy.up(share * cells[x, z], x, y)
        return cells

    def _skew(self, column: Column, precision: Node) -> Node:
        twists = self._expansion.twists
        if twists is None or column is not self.hierarchy.columns[0]:
            return constant(0)
        wanted = data(twists / 0.69, column.axis) / (precision * sqrt(precision))
        return wanted / sqrt(1 + square(wanted / _MOST_SKEW))

    @cached_property
    def _inverse(self) -> Graph:
        axis, parts = self.free.axis, []
        assert axis is not None

        def settle(column: Column, mean: Node, precision: Node, skew: Node) -> Node:
            z = (column.of(self.free) - mean) * sqrt(precision)
            if not skew.equals(0):
                z, left = z + skew * _MEAN_BEND, 1 - square(skew)
                z = (z - skew * sqrt(square(z) + _KNEE**2 * left)) / left
            parts.append(column.placed(z, axis))
            return column.of(self.free)

        self._settled(settle)
        others = select(data(self.hierarchy.is_effect, axis), 0.0, self.free)
        return Graph(self.free, (sum(parts, others),))

    def to_plain(self, points: Floats) -> Floats:
        return evaluate(Graph(self.free, (self._plain,)), points)[0]

    def from_plain(self, points: Floats) -> Floats:
        return evaluate(self._inverse, points)[0]
