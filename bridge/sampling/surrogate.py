"""Search a large model for modes through a cheap stand-in.

The stand-in has the priors as they are, and all that depends on the data as a quadratic about the
first mode. It gets the full search of a small model, and its modes are starts in the real one.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.graph.evaluate import operation_count
from bridge.graph.llvm.kernels import BatchKernel
from bridge.graph.nodes import Graph, constant
from bridge.model.build import Model
from bridge.model.priors import positions_read
from bridge.model.target import Densities, Target
from bridge.model.transforms import Transform
from bridge.sampling.optimise import Mode, gradients, second_differences
from bridge.sampling.profiles import Profile, trace_profiles
from bridge.sampling.starts import Starts
from bridge.sampling.survey import Survey

_COST_OF_A_LARGE_MODEL = 4 * 10**6
_CELLS_AT_ONCE, _STEP, _ROUNDING = 1 << 21, 0.3, 1e-11
_REACH_OF_A_VARIANCE = 8.0
"""In its logarithm."""


class _Surrogate(Target):
    """`positions` are those of the searched parameters among all that `transform` maps."""

    gradient_kernel = None
    log_concave = noisy = False

    def __init__(
        self, real: Target, mode: Mode, model: Model, transform: Transform, positions: Ints
    ) -> None:
        self.dimension, self.bounded, self.nonconcave = (
            real.dimension,
            real.bounded,
            real.nonconcave,
        )
        self.improper_priors, self._counts = real.improper_priors, []
        self._positions, self._size, self._mode = positions, len(model.names), mode
        searched = set(positions.tolist())
        effects = {j for x in model.parameters.effects.values() for j in model.parameters.places(x)}
        kept = [
            prior.log_density
            for prior in model.priors
            if effects.isdisjoint(prior.positions)
            and positions_read([prior.log_density]) <= searched
        ]
        (log_prior,) = transform.apply([sum(kept, constant(0))])
        graph = Graph(transform.free, (log_prior, transform.log_jacobian))
        self._kernel = BatchKernel(graph)
        self.cost = operation_count(graph) + 30 * self._size + self.dimension**2
        self._slope, self._root = np.zeros(self.dimension), np.zeros((self.dimension, 0))
        self._expand(real)

    def _expand(self, real: Target) -> None:
        """The quadratic is what the priors leave of the mode's gradient and curvature."""
        mode, d = self._mode, self.dimension
        precision = mode.whitening.T @ mode.whitening
        sds = np.diag(precision) ** -0.5
        # A parameter that only priors read must get no curvature from rounding.
        points = mode.point + np.vstack([np.zeros(d), np.diag(sds)])
        rest = real.log_density(points) - self.log_density(points)
        is_read = ~(np.abs(rest[1:] - rest[0]) < 1e-7 + _ROUNDING * abs(mode.height))
        slope = gradients(self, mode.point[None], np.diag(sds))[0]
        bends = second_differences(self, mode.point, _STEP * np.diag(sds)) / _STEP**2
        left = (precision * np.outer(sds, sds) - bends) * np.outer(is_read, is_read)
        values, vectors = np.linalg.eigh(np.nan_to_num(left, posinf=0, neginf=0))
        self._slope = -np.nan_to_num(slope, posinf=0, neginf=0) * is_read / sds
        self._root = vectors * np.sqrt(np.maximum(values, 0)) / sds[:, None]

    def densities(self, points: Floats, compiled: bool = True) -> Densities:
        parts: list[Floats] = [np.empty((2, 0))]
        step = max(16, _CELLS_AT_ONCE // self._size)
        for start in range(0, len(points), step):
            whole = np.zeros((len(some := points[start : start + step]), self._size))
            whole[:, self._positions] = some
            parts.append(self._kernel(whole))
        offsets = points - self._mode.point
        quadratic = offsets @ self._slope - ((offsets @ self._root) ** 2).sum(axis=1) / 2
        return Densities(quadratic, *np.concatenate(parts, axis=1))


class GuidedSurvey(Survey):
    """It starts also from the modes of the stand-in."""

    def __init__(
        self,
        target: Target,
        starts: Starts,
        seed: int,
        model: Model,
        transform: Transform,
        positions: Ints,
    ) -> None:
        super().__init__(target, starts, seed)
        self._priors = model, transform, positions

    def _suggested(self) -> list[Floats]:
        if not self.first.converged:
            return super()._suggested()
        surrogate = _Surrogate(self.target, self.first, *self._priors)
        survey = Survey(surrogate, self.starts, self._seed)
        survey.first = replace(self.first, height=float(surrogate.log_density(self.first.point)))
        others = [mode.point for mode in survey.summits if mode is not survey.first]
        return [*super()._suggested(), *others]


class ConcaveSurvey(GuidedSurvey):
    """For a large model whose likelihood is proved concave, such as a multilevel logit.

    Given its variances and other `nonconcave` parameters it has one mode. Longer profiles of those
    therefore take the place of climbs from dispersed starts, which move every parameter.
    """

    has_light_tails = True

    @cached_property
    def _far_ends(self) -> tuple[Floats, Floats]:
        return self._climbs(self.starts.points[1:])

    def _completed(self, modes: list[Mode]) -> list[Mode]:
        return super()._completed(modes) if len(modes) > 1 else modes

    def _traced(self, mode: Mode) -> list[Profile]:
        axes = self.target.nonconcave if mode.converged else []
        return trace_profiles(self.target, mode, axes, _REACH_OF_A_VARIANCE)


def survey_for(
    target: Target, starts: Starts, seed: int, model: Model, transform: Transform, positions: Ints
) -> Survey:
    """The stand-in serves where few starts can be afforded, or a prior may have several modes."""
    is_large = target.cost > _COST_OF_A_LARGE_MODEL and not target.costly
    given = target, starts, seed, model, transform, positions
    if is_large and model.is_concave and model.parameters.effects:
        return ConcaveSurvey(*given)
    if is_large or any(prior.is_generic for prior in model.priors):
        return GuidedSurvey(*given)
    return Survey(target, starts, seed)
