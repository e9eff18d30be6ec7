"""The prior, the likelihood and the posterior of one parameter, each scaled to a peak of 1."""

from dataclasses import replace

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.errors import BridgeError
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph
from bridge.model.build import Model
from bridge.post.density import kernel_density, varies
from bridge.report.graph import COLOURS, Layer, Panel

_POINTS = 400


def _relative(logs: Floats) -> Floats:
    logs = np.where(np.isfinite(logs), logs, np.nan)
    return np.asarray(np.exp(logs - np.fmax.reduce(logs)))


def _real_triplot(model: Model, chains: Chains, name: str) -> Panel | None:
    """A real parameter has the curves of its beta, on its own scale, if it has only one."""
    assert model.analysis
    derive, column = model.analysis.derive, list(model.analysis.derived).index(name)
    steps = np.eye(len(model.names) + 1, len(model.names))
    moved = derive(steps)[:, column]
    betas = np.flatnonzero(moved[:-1] != moved[-1])
    if len(betas) != 1 or not (panel := triplot(model, chains, model.names[betas[0]])):
        return None
    prior, posterior, likelihood = panel.layers
    grid = derive(np.outer(prior.x, steps[betas[0]]))[:, column]
    slope = np.abs(np.gradient(grid))
    densities = [replace(x, x=grid, y=_relative(np.log(x.y / slope))) for x in (prior, posterior)]
    return replace(panel, layers=[*densities, replace(likelihood, x=grid)])


def triplot(model: Model, chains: Chains, name: str) -> Panel | None:
    """There is none if the prior reads other parameters.

    With several parameters, the likelihood is that with the others integrated out. It is the
    posterior over the prior, and so is known only where there are draws.
    """
    if model.analysis and name in model.analysis.derived:
        return _real_triplot(model, chains, name)
    if name not in model.names:
        raise BridgeError(f"{name} is not a parameter, so it has no prior.")
    place = model.names.index(name)
    (prior,) = (own for own in model.priors if place in own.positions)
    x = chains.draws[:, :, chains.names.index(name)]
    is_univariate = prior.distribution or len(prior.positions) == 1
    if not (prior.is_fixed and is_univariate and varies(x)) or model.supports[place].is_discrete:
        return None
    near, density = kernel_density(x)
    margin, support = (near[-1] - near[0]) / 2, model.supports[place]
    bounds = [np.nan if not end.is_known else end.value for end in (support.lower, support.upper)]
    ends = np.fmax(near[0] - margin, bounds[0]), np.fmin(near[-1] + margin, bounds[1])
    grid = np.linspace(ends[0], ends[1], _POINTS + 2)[1:-1]
    points = np.tile(model.points_in(chains)[0], (_POINTS, 1))
    points[:, place] = grid
    outputs = (prior.log_density, model.log_likelihood)
    log_prior, log_likelihood = evaluate(Graph(model.parameters.point, outputs), points)
    if len(model.names) == 1 and not model.callback:
        log_posterior = log_prior + log_likelihood
    else:
        log_posterior = np.log(np.interp(grid, near, density, np.nan, np.nan))
        low, high = np.quantile(x, [0.005, 0.995])
        log_likelihood = np.where((grid > low) & (grid < high), log_posterior - log_prior, np.nan)
    layers = [
        Layer("line", grid, _relative(log_prior), COLOURS[2], "Prior", dashed=True),
        Layer("line", grid, _relative(log_posterior), COLOURS[0], "Posterior", 1.8),
        Layer("line", grid, _relative(log_likelihood), COLOURS[1], "Likelihood"),
    ]
    return Panel(layers, up="Relative height")
