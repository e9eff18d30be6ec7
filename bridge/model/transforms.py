"""Map unconstrained points to parameters inside their supports, and back."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.graph import nodes, structure
from bridge.graph.evaluate import evaluate
from bridge.graph.llvm.kernels import BatchKernel, PointKernel
from bridge.graph.nodes import Axis, Graph, Node, constant, substitute
from bridge.graph.ops import exp, expit, floor, log, log1p, softplus, sqrt
from bridge.model.constraints import Simplex
from bridge.model.priors import positions_read
from bridge.model.supports import Support

_FEWEST_FOR_A_BATCH = 32

_UNBOUNDED = Support(constant(-math.inf), constant(math.inf))


def bounded(free: Node, lower: Node, upper: Node) -> tuple[Node, Node]:
    """The value within the limits, and the log of its derivative."""
    if upper.equals(math.inf):
        return (free, constant(0)) if lower.equals(-math.inf) else (lower + exp(free), free)
    if lower.equals(-math.inf):
        return upper - exp(free), free
    width = upper - lower
    return lower + width * expit(free), log(width) - softplus(free) - softplus(-free)


class Effects(NamedTuple):
    """Parameters whose prior has a scale that is itself a parameter, which makes a funnel.

    Each is sampled in units of its standard deviation given that scale. That is the non-centred
    form where the data say little, and the centred form where they say much (Papaspiliopoulos,
    Roberts and Sköld 2007). Any `information` gives the same posterior.
    """

    positions: list[int]
    location: Node
    squared_scale: Node
    information: Floats
    """The curvature of the log likelihood in each."""


class Transform:
    """`values` and `log_jacobian` are nodes in the unconstrained point `free`."""

    is_plain = True
    """Whether it is cheap to invert."""

    def __init__(
        self, natural: Node, supports: Sequence[Support], effects: Sequence[Effects] = ()
    ) -> None:
        assert natural.axis is not None
        self._natural, self._axis = natural, natural.axis
        self.free = nodes.point(natural.axis)
        self.values, self.log_jacobian = self.free, constant(0)
        self._groups: dict[tuple[Node, Node], list[int]] = {}
        self._effects: list[Effects] = []
        self._exact: dict[Node, Node] = {}
        self.discrete = [j for j, support in enumerate(supports) if support.is_discrete]
        """Each is the whole number nearest to its free value, which keeps the target a density."""
        own = {id(x.constraint): x.constraint for x in supports if x.constraint}
        self.constraints = list(own.values())
        self.simplices = [x.positions for x in self.constraints if isinstance(x, Simplex)]
        if not effects and all(support.is_unbounded for support in supports):
            return
        self.values, done = constant(0), set[int]()
        self._add_constrained(done)
        waiting: dict[tuple[Node, Node], list[int]] = {}
        scaled = {position for group in effects for position in group.positions}
        for position, support in enumerate(supports):
            if position not in scaled and position not in done:
                waiting.setdefault(support[:2], []).append(position)
        # A limit or a scale may be another parameter, which must then be transformed first.
        while waiting or effects:
            ready = {ends: g for ends, g in waiting.items() if positions_read(ends) <= done}
            known = [e for e in effects if positions_read([e.location, e.squared_scale]) <= done]
            if not ready and not known:
                ready = {_UNBOUNDED[:2]: sorted(set(range(len(supports))) - done)}
                waiting, effects = {}, []
            self._add(ready)
            for group in known:
                self._add_effects(group)
                done.update(group.positions)
            done.update(position for group in ready.values() for position in group)
            waiting = {ends: group for ends, group in waiting.items() if ends not in ready}
            effects = [group for group in effects if group.positions[0] not in done]

    def _add_constrained(self, done: set[int]) -> None:
        singles: dict[int, Node] = {}
        for constraint in self.constraints:
            free, natural = (
                [structure.element(point, position) for position in constraint.positions]
                for point in (self.free, self._natural)
            )
            mapped = constraint.forward(free, natural)
            singles |= dict(zip(constraint.positions, mapped.values, strict=True))
            self.log_jacobian += mapped.log_jacobian
            self._exact |= mapped.exact
        if singles:
            self.values += structure.assemble(singles, self._axis)
        if self.discrete:
            free_values = structure.take(self.free, self.discrete, "discrete")
            whole = floor(free_values + 0.5)
            self.values += structure.scatter_add(whole, free_values.inputs[1], self._axis)
        done.update(singles, self.discrete)

    def _add_effects(self, group: Effects) -> None:
        self._effects.append(group)
        location, variance = substitute(
            [group.location, group.squared_scale], {self._natural: self.values}
        )
        axis = variance.axis or Axis("effects", len(group.positions))
        free = structure.gather(self.free, nodes.index(group.positions, axis))
        assert free.axis is not None
        precision = 1 / variance + nodes.data(group.information, free.axis)
        value = location + free / sqrt(precision)
        self.values += structure.scatter_add(value, free.inputs[1], self._axis)
        self.log_jacobian -= 0.5 * structure.total(log(precision), free.axis)

    def _add(self, groups: dict[tuple[Node, Node], list[int]]) -> None:
        earlier, singles = {self._natural: self.values}, {}
        for ends, positions in groups.items():
            self._groups.setdefault(ends, []).extend(positions)
            limits = substitute(ends, earlier)
            if len(positions) == 1:
                free = structure.element(self.free, positions[0])
                singles[positions[0]], slope = bounded(free, *limits)
            else:
                free = structure.take(self.free, positions, "group")
                assert free.axis is not None
                value, slope = bounded(free, *limits)
                self.values += structure.scatter_add(value, free.inputs[1], self._axis)
                slope = structure.total(slope, free.axis)
            self.log_jacobian += slope
        if singles:
            self.values += structure.assemble(singles, self._axis)

    def apply(self, densities: Sequence[Node]) -> list[Node]:
        """Functions of the natural parameters, as functions of the unconstrained ones.

        A prior such as beta(.01,.01) has much of its mass where a probability rounds to 0 or 1.
        Logs and bounds are therefore taken from the unconstrained value, which does not round.
        """
        exact = {self._natural: self.values, **self._exact}
        for view in nodes.ordered(densities):
            if view.inputs and view.inputs[0] is self._natural:
                exact |= self._exact_forms(view)
        return substitute(densities, exact)

    def _exact_forms(self, view: Node) -> dict[Node, Node]:
        """For one parameter or several, if all are positive or all are probabilities."""
        positions = positions_read([view])
        free = nodes.compound(view.op, [self.free, *view.inputs[1:]], view.axis, view.detail)
        true = structure.broadcast(1.0, view.axis) if view.axis else constant(1)
        if positions <= self._positive:
            return {log(view): free, view > 0: true}
        if not positions <= self._probabilities:
            return {}
        rest = -softplus(free)
        logs = {log(view): -softplus(-free), log1p(-view): rest, log(1 - view): rest}
        return logs | {view > 0: true, view < 1: true}

    @cached_property
    def _positive(self) -> set[int]:
        return set(self._groups.get((constant(0), constant(math.inf)), []))

    @cached_property
    def _probabilities(self) -> set[int]:
        return set(self._groups.get((constant(0), constant(1)), []))

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.free, (self.values,))

    def constrainer(self, batch: int) -> Callable[[Floats], Floats]:
        """`constrain`, for many calls with up to so many points. None depends on its batch."""
        return self.constrain

    def constrain(self, points: Floats) -> Floats:
        if self.values is self.free:
            return points
        return evaluate(self._graph, points)[0]

    def unconstrain(self, values: Floats, rng: np.random.Generator | None = None) -> Floats:
        """Not finite for a value that is not strictly inside its support.

        Where many points give the same values, this is the central one, or with `rng` a draw.
        """
        points = values.copy()
        with np.errstate(all="ignore"):
            for constraint in self.constraints:
                points[:, constraint.positions] = constraint.inverse(
                    values[:, constraint.positions]
                )
        if rng:
            spare = [positions[-1] for positions in self.simplices]
            points[:, spare] = rng.standard_normal((len(points), len(spare)))
            points[:, self.discrete] += rng.uniform(-0.5, 0.5, (len(points), len(self.discrete)))
        for ends, positions in self._groups.items():
            lower, upper = (end[:, None] for end in evaluate(Graph(self._natural, ends), values))
            with np.errstate(all="ignore"):
                above, below = (
                    np.log(values[:, positions] - lower),
                    np.log(upper - values[:, positions]),
                )
                if not ends[0].equals(-math.inf):
                    points[:, positions] = above if ends[1].equals(math.inf) else above - below
                elif not ends[1].equals(math.inf):
                    points[:, positions] = below
        for group in self._effects:
            given = Graph(self._natural, (group.location, group.squared_scale))
            location, variance = (x.reshape(len(values), -1) for x in evaluate(given, values))
            with np.errstate(all="ignore"):
                root = np.sqrt(1 / variance + group.information)
                points[:, group.positions] = (values[:, group.positions] - location) * root
        return points


class Layered(Transform):
    """A second transform, whose free values give those of a plain one."""

    is_plain = False

    def __init__(self, base: Transform) -> None:
        self._base, self.free, self.discrete = base, base.free, base.discrete
        self.constraints, self.simplices = base.constraints, base.simplices

    def _lay(self, plain: Node, log_jacobian: Node) -> None:
        self._plain, base = plain, self._base
        self.values, self.log_jacobian = substitute(
            [base.values, base.log_jacobian], {self.free: plain}
        )
        self.log_jacobian += log_jacobian

    def from_plain(self, points: Floats) -> Floats:
        raise NotImplementedError

    def apply(self, densities: Sequence[Node]) -> list[Node]:
        return substitute(self._base.apply(densities), {self.free: self._plain})

    @cached_property
    def _kernel(self) -> BatchKernel:
        return BatchKernel(self._graph)

    def constrainer(self, batch: int) -> Callable[[Floats], Floats]:
        if batch >= _FEWEST_FOR_A_BATCH:
            return self._kernel
        kernel = PointKernel(self._graph)
        return lambda points: np.array(list(map(kernel, points)))

    def unconstrain(self, values: Floats, rng: np.random.Generator | None = None) -> Floats:
        return self.from_plain(self._base.unconstrain(values, rng))
