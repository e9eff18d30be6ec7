"""All that a sampler sees of a model: its log density on the unconstrained scale."""

import copy
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.graph.derivatives import NoDerivativeError, gradient
from bridge.graph.evaluate import evaluate, operation_count
from bridge.graph.llvm.kernels import BatchKernel, PointKernel
from bridge.graph.nodes import Graph, Node, constant
from bridge.graph.ops import LARGEST
from bridge.graph.sparse import with_sparse_products
from bridge.model.build import Model
from bridge.model.transforms import Effects, Transform
from bridge.threads import parallel_map

_OPERATIONS_IN_A_SLICE = 100_000_000
_OPERATIONS_IN_A_CALLBACK = 5_000_000


class Densities(NamedTuple):
    """At each of some points."""

    log_likelihood: Floats
    log_prior: Floats
    log_jacobian: Floats

    @property
    def total(self) -> Floats:
        """Minus infinity wherever the point is to be rejected."""
        with np.errstate(all="ignore"):
            total = self.log_likelihood + self.log_prior + self.log_jacobian
        return np.where(np.isfinite(total), total, -np.inf)


def _nonconcave(model: Model, bounded: list[int]) -> list[int]:
    if not model.is_concave:
        return list(range(len(model.names)))
    positions = set(bounded)
    for prior in model.priors:
        positions |= prior.hyperparameters
        is_normal = prior.linear or (prior.joint and prior.joint.moments)
        if not (is_normal or (prior.distribution and prior.distribution.log_concave)):
            positions.update(prior.positions)
    return sorted(positions)


class Target:
    """Each kernel is compiled when it is first needed."""

    costly = False
    """Whether each evaluation is dear enough to be worth saving."""
    batch = 0
    """If it is, how many points to ask for at a time."""

    compiles = True
    """If not, it is used too little to repay compiling."""
    difference_budget = 10**8
    """Below this much work for a Hessian, differences cost less than compiling the gradient."""

    def __init__(self, model: Model, transform: Transform | None = None) -> None:
        natural = model.parameters.point
        self.names = model.names
        self.dimension = len(self.names)
        self.log_concave = model.log_concave
        self.gaussian = model.gaussian
        self.improper_priors = [
            p for q in model.priors if not q.is_known_proper for p in q.positions
        ]
        """The parameters whose prior is not known to be proper."""
        self.endless = model.endless
        self.bounded = [j for j, support in enumerate(model.supports) if not support.is_unbounded]
        self.nonconcave = _nonconcave(model, self.bounded)
        """With these parameters held, the posterior is proved to be log-concave in the rest."""
        ends = [(support.lower, support.upper) for support in model.supports]
        known = np.array([[end.value if end.is_known else np.nan for end in own] for own in ends])
        self.ranges = np.where(np.isnan(known), [-np.inf, np.inf], known)
        """[parameter; least, greatest], as far as those are fixed."""
        transform = transform or Transform(natural, model.supports)
        discrete = transform.discrete
        self.ranges[discrete] = np.floor(self.ranges[discrete] * [-1, 1]) * [-1, 1]
        (likelihood,) = with_sparse_products([model.log_likelihood])
        self.natural_graph = Graph(natural, (likelihood, model.log_prior))
        self._counts: list[int] = []
        self._use(transform)

    def on(self, transform: Transform) -> "Target":
        """The same posterior on another scale, where nothing is proved of it."""
        other = copy.copy(self)
        for name in ("batch_kernel", "point_kernel", "gradient_kernel", "has_gradient"):
            vars(other).pop(name, None)
        other.log_concave, other.gaussian = False, None
        other.nonconcave = list(range(self.dimension))
        other._use(transform)
        return other

    def _use(self, transform: Transform) -> None:
        self.transform, parts = transform, transform.apply(self.natural_graph.outputs)
        self.graph = Graph(self.transform.free, (*parts, self.transform.log_jacobian))
        self.cost = operation_count(self.graph) + 30 * self.dimension
        self.noisy = any(node.op == "to_float" for node in self.graph.order)
        """Whether rounding makes the density too rough for differences over short steps."""

    @property
    def evaluations(self) -> int:
        return sum(self._counts)

    def count(self, evaluations: int) -> None:
        self._counts.append(evaluations)  # Unlike +=, safe from any thread.

    @cached_property
    def batch_kernel(self) -> BatchKernel:
        return BatchKernel(self.graph)

    @cached_property
    def point_kernel(self) -> PointKernel:
        return PointKernel(self.graph)

    @cached_property
    def _natural_batch_kernel(self) -> BatchKernel:
        return BatchKernel(self.natural_graph)

    def natural_log_density(self, values: Floats) -> Floats:
        self.count(len(values))
        return np.asarray(self._natural_batch_kernel(values).sum(axis=0))

    @cached_property
    def _natural_kernel(self) -> PointKernel:
        return PointKernel(self.natural_graph)

    def bound(self, values: Floats) -> tuple[Callable[[], None], Floats]:
        """A call that puts the log likelihood and log prior at natural `values` in the array."""
        return self._natural_kernel.bound(values)

    @cached_property
    def gradient_kernel(self) -> PointKernel | None:
        """The three log densities at one point, then the gradient of their sum, if it has one."""
        likelihood, prior, jacobian = self.graph.outputs
        try:
            slope: Node = gradient(likelihood + prior + jacobian, self.graph.point)
        except NoDerivativeError:
            return None
        return PointKernel(Graph(self.graph.point, (*self.graph.outputs, slope)))

    @cached_property
    def has_gradient(self) -> bool:
        """It is known without compiling."""
        try:
            gradient(sum(self.graph.outputs, constant(0)), self.graph.point)
        except NoDerivativeError:
            return False
        return not self.costly

    def slopes(self, points: Floats) -> Floats | None:
        """The gradient at each point, if there is one."""
        if (kernel := self.gradient_kernel) is None:
            return None
        self.count(len(points))
        return np.array([kernel(point)[3:] for point in points])

    def densities(self, points: Floats, compiled: bool = True) -> Densities:
        self.count(len(points))
        if not (compiled and self.compiles):
            return Densities(*evaluate(self.graph, points))
        kernel = self.batch_kernel
        step = kernel.width * max(1, _OPERATIONS_IN_A_SLICE // (self.cost * kernel.width))
        if len(points) <= step:
            return Densities(*kernel(points))
        slices = [points[start : start + step] for start in range(0, len(points), step)]
        return Densities(*np.concatenate(parallel_map(kernel, slices), axis=1))

    def log_density(self, points: Floats, compiled: bool = True) -> Floats:
        """For points[..., parameter] of any shape."""
        flat = points.reshape(-1, self.dimension)
        return self.densities(flat, compiled).total.reshape(points.shape[:-1])

    def log_likelihood(self, values: Floats) -> Floats:
        """At a few points on the natural scale, by whichever means is ready."""
        if ("batch_kernel" in vars(self) and self.transform.is_plain) or self.transform.discrete:
            return self.densities(self.transform.unconstrain(values)).log_likelihood
        return evaluate(self.natural_graph, values)[0]


class CallbackTarget(Target):
    """The graph holds the priors and the transform. The host adds the rest, a batch at a time."""

    costly = True

    def __init__(self, model: Model, transform: Transform | None = None) -> None:
        super().__init__(model, transform)
        assert model.callback is not None
        (self._callback, self.batch, _), self._lock = model.callback, threading.Lock()
        self.cost, self.noisy = _OPERATIONS_IN_A_CALLBACK, True

    @cached_property
    def gradient_kernel(self) -> None:
        return None

    def _add_to(self, parts: Floats, values: Floats) -> None:
        """A point that the prior rules out is never sent."""
        wanted = np.flatnonzero(np.isfinite(parts).all(axis=0) & (np.abs(values) < LARGEST).all(1))
        added = np.full((2, len(values)), np.nan)
        for start in range(0, len(wanted), 2 * self.batch):
            batch = wanted[start : start + 2 * self.batch]
            with self._lock:
                added[:, batch] = self._callback(values[batch])
        parts[:2] += added

    def densities(self, points: Floats, compiled: bool = True) -> Densities:
        parts = np.array(self.batch_kernel(points))
        self._add_to(parts, self._constrained(points))
        return Densities(*parts)

    @cached_property
    def _constrained(self) -> Callable[[Floats], Floats]:
        return self.transform.constrainer(self.batch)

    def bound(self, values: Floats) -> tuple[Callable[[], None], Floats]:
        own, out = super().bound(values)

        def whole() -> None:
            own()
            self._add_to(out[:, None], values[None])

        return whole, out

    def log_likelihood(self, values: Floats) -> Floats:
        return self.densities(self.transform.unconstrain(values)).log_likelihood


def target_of(model: Model, effects: Sequence[Effects] = ()) -> Target:
    return target_on(model, Transform(model.parameters.point, model.supports, effects))


def target_on(model: Model, transform: Transform) -> Target:
    return (CallbackTarget if model.callback else Target)(model, transform)
