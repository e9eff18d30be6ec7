"""Refuse a model whose regressors leave nothing from which to estimate its scale."""

import numpy as np

from bridge.errors import BridgeError
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph
from bridge.model.contributions import Contribution
from bridge.model.parameters import Parameters
from bridge.model.priors import Prior
from bridge.model.rough import Estimates, moments, spreads_for
from bridge.model.variables import label_of

_ROUNDING = 1e-13
"""The largest residual sd that counts as none, as a share of the outcome's root mean square."""
_TRIAL_SDS = (1e-6, 1e-9)


def refuse_exact_fit(
    part: Contribution, rough: Estimates, priors: list[Prior], parameters: Parameters
) -> None:
    """Raise an error where the likelihood has no bound as a scale with a default prior falls.

    The posterior then lies within the rounding of the outcome, where a sampler crawls. A normal
    likelihood is spared, since its coefficients need no sampler. Residuals alone do not tell: the
    ends of censored outcomes may lie on a line.
    """
    if part.likelihood.gaussian or len(rough.fits) != 1:
        return
    ((equation, fit),) = rough.fits.items()
    response = part.response(equation)
    assert response is not None
    variance, mean = moments(response)
    mean_square = variance + mean**2 or 1.0
    is_saturated = np.isfinite(response).sum() <= len(fit.positions)
    if is_saturated or rough.variances[equation] > _ROUNDING**2 * mean_square:
        return
    spreads = [spreads_for(part, sd**2 * mean_square, mean, parameters) for sd in _TRIAL_SDS]
    if not any(prior.origin and spreads[0].keys() & prior.positions for prior in priors):
        return
    points = np.zeros((len(spreads), len(parameters.names)))
    for point, spread in zip(points, spreads, strict=True):
        values = rough.values | spread
        point[list(values)] = list(values.values())
    wider, narrower = evaluate(Graph(parameters.point, (part.total,)), points)[0]
    if narrower > wider + 1:
        raise BridgeError(
            f"The regressors fit {label_of(part.part.outcomes[equation])} exactly, so its spread "
            "cannot be estimated. Is the outcome constant, or computed from them?"
        )
