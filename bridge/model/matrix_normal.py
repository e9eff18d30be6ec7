"""The posterior of a multivariate regression under conjugate priors (Zellner 1971, chapter 8)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.graph.nodes import columns_of
from bridge.graph.triangular import triangular_factor
from bridge.model.constraints import Covariance
from bridge.model.contributions import Contribution
from bridge.model.parameters import Parameters
from bridge.model.priors import Prior
from bridge.model.rough import covariance_parameter


@dataclass(frozen=True)
class MatrixNormal:
    """Sigma is inverse Wishart. Given it, the coefficients are centre + inverse(root) Z Sigma^1/2.

    A prior on the coefficients that is not conjugate is taken for flat. The sampler's test against
    the model's own graph then corrects for it, or shows that it matters too much.
    """

    positions: Ints
    """[regressor, outcome]."""
    covariance: Covariance
    centre: Floats
    root: Floats
    df: float
    scale: Floats


def matrix_normal(
    own: Contribution, priors: Sequence[Prior], parameters: Parameters
) -> MatrixNormal | None:
    part, name = own.part, covariance_parameter(own, parameters)
    if name is None or not all(map(part.is_linear, part.outcomes)) or own.power.axis:
        return None
    first, *others = (parameters.forms[equation] for equation in part.outcomes)
    if not (first.matrix and first.has_full_rank):
        return None
    if any(design.coefficients != first.coefficients for design in others):
        return None
    positions = np.transpose([parameters.form_positions(equation) for equation in part.outcomes])
    covariance, (count, size) = parameters.constraint(parameters.matrices[name]), positions.shape
    if positions.size + len(covariance.positions) < len(parameters.positions):
        return None
    (prior,) = (prior for prior in priors if prior.positions == covariance.positions)
    if prior.written.name not in ("iwishart", "jeffreys"):
        return None
    df, *cells = [float(node.value) for node in prior.arguments] or np.zeros(1 + size**2)
    columns = [*columns_of(first.matrix), *(outcome.value for outcome in own.outcomes)]
    roots = np.broadcast_to(np.sqrt(own.frequencies.value), len(columns[0]))
    dummies = [x.joint.dummies for x in priors if x.joint and x.joint.dummies is not None]
    rows = np.vstack([triangular_factor(columns, roots), *dummies, np.zeros((size, count + size))])
    factor = triangular_factor(list(rows.T))
    root, left = factor[:count, :count], factor[count:, count:]
    df += part.sample.size - count * (not dummies)
    scale = left.T @ left + np.reshape(cells, (size, size))
    sds = np.sqrt(np.diag(scale))
    if df < size or not sds.all() or np.linalg.eigvalsh(scale / np.outer(sds, sds))[0] < 1e-12:
        return None
    centre = np.linalg.solve(root, factor[:count, count:])
    return MatrixNormal(positions, covariance, centre, root, df, scale)
