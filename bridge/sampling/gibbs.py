"""Gibbs draws for a block whose full conditional is of a conjugate family.

The log of such a conditional is linear in a few statistics of the block, so its parameters follow
from the model's own density at a few points. That density checks every draw too.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError, listed
from bridge.model.constraints import Covariance
from bridge.model.priors.constrained import wishart_draws
from bridge.model.target import Target

Heights = Callable[[Floats], Floats]
"""The log density with the block at each of some values, less that at its present value."""
Draw = Callable[[Floats, Floats, Heights, np.random.Generator], tuple[Floats, Floats, float]]
"""From the present value and frame, to the next, and the height that the family expects there.

The frame holds the steps at which a normal conditional is measured.
"""
_TRIALS, _TOLERANCE = 6, 1e-4


class _Normal:
    def __init__(self, size: int) -> None:
        self._pairs, axes = np.triu_indices(size, 1), np.eye(size)
        self._design = np.vstack([axes, -axes, axes[self._pairs[0]] + axes[self._pairs[1]]])

    def __call__(
        self, x: Floats, frame: Floats, heights: Heights, rng: np.random.Generator
    ) -> tuple[Floats, Floats, float]:
        size, (i, j) = len(x), self._pairs
        up, down, both = np.split(heights(x + self._design @ frame.T), [size, 2 * size])
        precision, slope = np.diag(-up - down), (up - down) / 2
        precision[i, j] = precision[j, i] = up[i] + up[j] - both
        root = np.linalg.inv(np.linalg.cholesky(precision)).T
        step = root @ (root.T @ slope + rng.standard_normal(size))
        return x + frame @ step, frame @ root, float(slope @ step - step @ precision @ step / 2)


def _scalar(
    statistics: Callable[[Floats], list[Floats]],
    draw: Callable[[np.random.Generator, float, float], float],
    x: Floats,
    frame: Floats,
    heights: Heights,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, float]:
    def changes(values: Floats) -> Floats:
        return np.subtract(statistics(values), statistics(x)).T

    design = x * np.array([0.9, 0.7])
    natural = np.linalg.solve(changes(design), heights(design[:, None]))
    value = np.array([draw(rng, *natural)])
    return value, frame, float(changes(value)[0] @ natural)


_SCALARS: list[Draw] = [
    partial(_scalar, lambda x: [np.log(x), 1 / x], lambda rng, a, b: -b / rng.gamma(-a - 1)),
    partial(_scalar, lambda x: [np.log(x), x], lambda rng, a, b: rng.gamma(a + 1, -1 / b)),
    partial(_scalar, lambda x: [np.log(x), np.log1p(-x)], lambda rng, a, b: rng.beta(a + 1, b + 1)),
]


def _inverse_wishart(
    matrix: Covariance, x: Floats, frame: Floats, heights: Heights, rng: np.random.Generator
) -> tuple[Floats, Floats, float]:
    """In terms of the precision matrix, whitened so that the present one is the identity."""
    root, unit = np.linalg.cholesky(matrix.matrices(x[None])[0]), np.eye(matrix.size)

    def statistics(precisions: Floats) -> Floats:
        return np.column_stack(
            [np.linalg.slogdet(precisions)[1], matrix.members(precisions - unit)]
        )

    design = unit + np.concatenate([unit[None], 0.3 * matrix.matrices(np.eye(len(x)))])
    found = heights(matrix.members(root @ np.linalg.inv(design) @ root.T))
    natural = np.linalg.solve(statistics(design), found)
    scale = -matrix.matrices(natural[None, 1:])[0] * (1 + unit)
    drawn = wishart_draws(rng, 2 * natural[0] - matrix.size - 1, np.linalg.inv(scale), 1)
    value = matrix.members(root @ np.linalg.inv(drawn[0]) @ root.T)
    return value, frame, float(statistics(drawn)[0] @ natural)


class GibbsStep:
    def __init__(
        self, target: Target, positions: list[int], values: Floats, rng: np.random.Generator
    ) -> None:
        self._target, self.positions = target, positions
        matrices = [x for x in target.transform.constraints if x.positions == positions]
        families: list[Draw] = [_Normal(len(positions)), *(_SCALARS if len(positions) == 1 else [])]
        families += [partial(_inverse_wishart, x) for x in matrices if type(x) is Covariance]
        is_usable = not (target.costly or {*positions} & {*target.transform.discrete})
        for self._draw in families if is_usable else ():
            self.first_frame: Floats = np.eye(len(positions))
            for trial in range(_TRIALS):
                value, self.first_frame = self._tried(values, self.first_frame, rng)
                # The first trial of a normal may be at the wrong scale, and so imprecise.
                if trial and value is None:
                    break
            else:
                return
        raise self._refusal()

    def _refusal(self) -> BridgeError:
        names = listed(f"{{{self._target.names[position]}}}" for position in self.positions)
        return BridgeError(
            f"Gibbs sampling of {names} is not supported: the full conditional is not normal, "
            "gamma, inverse gamma, beta or inverse Wishart. Add split, or leave out gibbs."
        )

    def _tried(
        self, values: Floats, frame: Floats, rng: np.random.Generator
    ) -> tuple[Floats | None, Floats]:
        def heights(own: Floats) -> Floats:
            points = np.tile(values, (len(own) + 1, 1))
            points[1:, self.positions] = own
            found = self._target.natural_log_density(points)
            return np.asarray(found[1:] - found[0])

        try:
            value, frame, expected = self._draw(values[self.positions], frame, heights, rng)
        except (np.linalg.LinAlgError, ValueError):
            return None, frame
        is_exact = abs(heights(value[None])[0] - expected) < _TOLERANCE * (1 + 1e-3 * abs(expected))
        return (value if is_exact else None), frame

    def update(self, values: Floats, frame: Floats, rng: np.random.Generator) -> Floats:
        """Draw the block in place, and return the next frame."""
        value, frame = self._tried(values, frame, rng)
        if value is None:
            raise self._refusal()
        values[self.positions] = value
        return frame
