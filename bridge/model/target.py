"""All that a sampler sees of a model: its log density on the unconstrained scale."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.graph.derivatives import NoDerivativeError, gradient
from bridge.graph.evaluate import evaluate, operation_count
from bridge.graph.llvm.kernels import BatchKernel, PointKernel
from bridge.graph.nodes import Graph, Node
from bridge.model.build import Model
from bridge.model.transforms import Effects, Transform
from bridge.threads import parallel_map

_OPERATIONS_IN_A_SLICE = 100_000_000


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


class Target:
    """Each kernel is compiled when it is first needed."""

    def __init__(self, model: Model, effects: Sequence[Effects] = ()) -> None:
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
        self.transform = Transform(natural, model.supports, effects)
        self.natural_graph = Graph(natural, (model.log_likelihood, model.log_prior))
        parts = self.transform.apply(self.natural_graph.outputs)
        self.graph = Graph(self.transform.free, (*parts, self.transform.log_jacobian))
        self.cost = operation_count(self.graph) + 30 * self.dimension
        self._counts: list[int] = []

    @property
    def evaluations(self) -> int:
        return sum(self._counts)

    def count(self, evaluations: int) -> None:
        self._counts.append(evaluations)  # Unlike +=, safe from any thread.

    @cached_property
    def batch_kernel(self) -> BatchKernel:
        return BatchKernel(self.graph)

    @cached_property
    def natural_kernel(self) -> PointKernel:
        """The log likelihood and log prior at one point on the natural scale."""
        return PointKernel(self.natural_graph)

    @cached_property
    def gradient_kernel(self) -> PointKernel | None:
        """The three log densities at one point, then the gradient of their sum, if it has one."""
        likelihood, prior, jacobian = self.graph.outputs
        try:
            slope: Node = gradient(likelihood + prior + jacobian, self.graph.point)
        except NoDerivativeError:
            return None
        return PointKernel(Graph(self.graph.point, (*self.graph.outputs, slope)))

    def densities(self, points: Floats, compiled: bool = True) -> Densities:
        self.count(len(points))
        if not compiled:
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
        if "batch_kernel" in vars(self):
            return self.densities(self.transform.unconstrain(values)).log_likelihood
        return evaluate(self.natural_graph, values)[0]
