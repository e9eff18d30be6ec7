"""What least squares says of a normal model's errors, once the groups are allowed for."""

from collections.abc import Sequence

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.graph.triangular import triangular_factor
from bridge.model.gaussian import LeastSquares
from bridge.model.parameters import Use

_ROUNDING = 1e-9


def clustered_errors(
    fit: LeastSquares, columns: Floats, response: Floats, weights: Floats, uses: Sequence[Use]
) -> Floats:
    """Return each coefficient's largest standard error (Liang and Zeger 1986) over the groupings.

    `columns` is [coefficient, row], and `weights` are those that gave the `fit`.
    """
    root = np.linalg.inv(fit.factor[:-1, :-1])
    residuals = weights * (response - fit.coefficients @ columns)
    errors = np.zeros(len(columns))
    for codes in {use.effects.groups: use.effects.codes + 1 for use in uses}.values():
        scores = np.array([np.bincount(codes, column * residuals) for column in columns])
        errors = np.maximum(errors, np.linalg.norm(root @ (root.T @ scores), axis=1))
    return errors


def variance_within_groups(
    columns: Floats, response: Floats, frequencies: Floats, uses: Sequence[Use]
) -> float | None:
    """Return the residual variance with the effects as fixed ones, if any residual is left.

    It is exact for nested groups, and somewhat too large for unbalanced crossed ones.
    """
    swept, freedom = np.vstack([columns, response]), frequencies.sum() - len(columns)
    sizes = np.sqrt(swept**2 @ frequencies)
    done: list[tuple[Use, Floats]] = []
    for use in sorted(uses, key=lambda use: len(use.effects.members)):
        codes, regressor = use.effects.codes + 1, use.values.value * np.ones(len(response))
        for earlier, other in done:
            if earlier.effects.groups == use.effects.groups:
                regressor = _residuals(regressor, other, codes, frequencies)
        done.append((use, regressor))
        freedom -= len(use.effects.members)
        for column in swept:
            column[:] = _residuals(column, regressor, codes, frequencies)
    if freedom < 1:
        return None
    varies = np.sqrt(swept**2 @ frequencies) > _ROUNDING * sizes
    factor = triangular_factor([*swept[:-1][varies[:-1]], swept[-1]], np.sqrt(frequencies))
    return float(factor[-1, -1] ** 2 / freedom)


def _residuals(values: Floats, regressor: Floats, codes: Ints, frequencies: Floats) -> Floats:
    """Return what a regression through the origin within each group leaves of the values."""
    weighted = frequencies * regressor
    squares = np.bincount(codes, weighted * regressor)
    slopes = np.bincount(codes, weighted * values) / np.where(squares > 0, squares, 1)
    return np.asarray(values - slopes[codes] * regressor)
