"""Tell whether saved chains are of the model at hand: it must give the values that it gave."""

from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.evaluators.routes import Routes
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph
from bridge.model.build import Model
from bridge.sampling.saved import storable

_TOLERANCE, _MOST_PARAMETERS = 1e-8, 4


def _heights(model: Model, routes: Routes | None, values: Floats, by_callback: bool) -> Floats:
    if routes:
        return routes.heights(values, by_callback)
    graph = Graph(model.parameters.point, (model.log_likelihood, model.log_prior))
    return np.array(evaluate(graph, values))


def outermost(draws: Floats) -> Floats:
    """Of draws[draw, parameter], those at which the first few parameters are least and greatest."""
    own = draws[:, :_MOST_PARAMETERS]
    return draws[sorted({*own.argmin(axis=0), *own.argmax(axis=0)})]


@storable
@dataclass(frozen=True)
class Soundings:
    """The log likelihood and the log prior, at a few natural values."""

    values: Floats
    heights: Floats
    by_callback: bool

    @classmethod
    def of(cls, model: Model, routes: Routes | None, values: Floats) -> "Soundings":
        """Points at which a program gives another answer each time are left out."""
        by_callback = model.callback is not None
        twice = np.tile(values, (1 + by_callback, 1))
        heights = _heights(model, routes, twice, by_callback)
        is_steady = _agree(heights[:, : len(values)], heights[:, -len(values) :]).all(axis=0)
        return cls(values[is_steady], heights[:, : len(values)][:, is_steady], by_callback)

    def hold_for(self, model: Model, routes: Routes | None) -> bool:
        if self.values.shape[1] != len(model.names):
            return False
        found = _heights(model, routes, self.values, self.by_callback)
        return bool(_agree(found, self.heights).all())


def _agree(first: Floats, second: Floats) -> np.typing.NDArray[np.bool_]:
    is_void = ~np.isfinite(first) & ~np.isfinite(second)
    return np.asarray(is_void | np.isclose(first, second, _TOLERANCE, _TOLERANCE))
