"""The multivariate normal likelihood."""

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import Node
from bridge.model.covariances import Factor
from bridge.model.domains import Argument
from bridge.model.families import links
from bridge.model.likelihoods import Likelihood, Shape, register


def _multivariate_normal(shape: Shape) -> Likelihood:
    """Its argument arrives as the entries of the covariance matrix's Factor."""
    size, chosen = shape.outcomes, shape.chosen

    def log_density(*given: Node) -> Node:
        residuals = [y - eta for y, eta in zip(given[:size], given[size : 2 * size], strict=True)]
        return Factor.of_entries(given[2 * size :]).log_normal_density(residuals)

    def simulate(rng: np.random.Generator, *given: Floats) -> Floats:
        """All outcomes are drawn, so that with one seed those of different calls go together."""
        noise, entries = rng.standard_normal((size, *given[0].shape)), given[size:]
        rows = [entries[i * (i + 1) // 2 :][: i + 1] for i in range(size)]
        shocks = [noise[j] * np.sqrt(rows[j][j]) for j in range(chosen + 1)]
        earlier = sum(rows[chosen][j] * shocks[j] for j in range(chosen))
        return np.asarray(given[chosen] + earlier + shocks[chosen])

    return Likelihood(
        "multivariate normal regression",
        log_density,
        arguments=(Argument("Sigma", order=size),),
        mean=lambda *given: given[chosen],
        averaged_predictor=links.IDENTITY.averaged_predictor,
        simulate=simulate,
        concave=True,
        response=lambda y: y,
    )


register("MVNormal", _multivariate_normal, is_multivariate=True)
