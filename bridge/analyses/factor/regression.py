"""Subsets of regressors under the Zellner-Siow prior (Rouder and Morey 2012)."""

import math
from collections.abc import Sequence

import numpy as np

from bridge.analyses.factor.spaces import as_numbers
from bridge.analyses.factor.zellner import ZellnerSiow
from bridge.arrays import Bools, Floats, Ints
from bridge.errors import BridgeError, counted
from bridge.graph.triangular import triangular_factor

_COLLINEAR, _EXACT, _ROUNDING = 1e-7, 1e-13, 1e-15
_AT_ONCE = 4096


class Regression:
    """The columns and their names are those of the regressors, and then of the outcome."""

    def __init__(
        self, columns: Sequence[Floats], names: Sequence[str], weights: Floats | None, scale: float
    ) -> None:
        self._size = len(columns[0]) if weights is None else float(weights.sum())
        self._scale = scale * math.sqrt(self._size)
        if self._size <= len(columns):
            raise BridgeError(
                f"A model with {counted(len(columns) - 1, 'regressor')} needs "
                f"{len(columns) + 1:,} observations, and there are {self._size:,.0f}."
            )
        self._means = np.array([np.average(column, weights=weights) for column in columns])
        centred = [column - mean for column, mean in zip(columns, self._means, strict=True)]
        root_weights = None if weights is None else np.sqrt(weights)
        # The constant takes what rounding leaves of the means.
        factor = triangular_factor([np.ones(len(columns[0])), *centred], root_weights)[1:, 1:]
        factor = np.pad(factor, [(0, len(columns) - len(factor)), (0, 0)])
        self._lengths = np.hypot.reduce(factor, axis=0)
        self._factor = factor / self._lengths
        self._refuse_dependence(names, [np.ptp(column) == 0 for column in columns])

    def _refuse_dependence(self, names: Sequence[str], constant: Sequence[bool]) -> None:
        if not (is_finite := np.isfinite(self._means)).all():
            raise BridgeError(f"{names[int(is_finite.argmin())]} is too large: rescale it.")
        if any(constant):
            raise BridgeError(f"Variable {names[constant.index(True)]} does not vary.")
        rounding = _ROUNDING * np.abs(self._means) * math.sqrt(self._size) / self._lengths
        least = np.maximum(np.append(np.full(len(names) - 1, _COLLINEAR), _EXACT), rounding)
        for place in np.flatnonzero(np.abs(self._factor.diagonal()) <= least).tolist():
            raise BridgeError(
                f"Regressor {names[place]} is collinear with those before it. Leave one out."
                if place < len(names) - 1
                else f"The regressors fit {names[-1]} exactly, so the Bayes factor is infinite."
            )

    def unexplained(self, models: Bools) -> Floats:
        """1 - R^2 of each."""
        count, sizes = models.shape[1], models.sum(axis=1)
        if len(models) >= 2**count:
            return _every_residual(self._factor[None])[as_numbers(models)]
        found, lacks_one = np.empty(len(models)), sizes == count - 1
        inverse = np.linalg.inv(self._factor[:-1, :-1])
        losses = (inverse @ self._factor[:-1, -1]) ** 2 / (inverse**2).sum(axis=1)
        found[lacks_one] = self._factor[-1, -1] ** 2 + losses[models[lacks_one].argmin(axis=1)]
        with_outcome = np.column_stack([models, np.ones(len(models), bool)])
        for size in np.unique(sizes[~lacks_one]).tolist():
            places = np.flatnonzero(sizes == size)
            for batch in np.array_split(places, 1 + len(places) // _AT_ONCE):
                columns = np.nonzero(with_outcome[batch])[1].reshape(len(batch), size + 1)
                factors = np.asarray(np.linalg.qr(self._factor.T[columns].mT, mode="r"))
                found[batch] = factors[:, -1, -1] ** 2
        return found

    def log_factors(self, sizes: Ints, unexplained: Floats) -> Floats:
        """[model, (log Bayes factor against the constant, error)]"""
        found = np.zeros((len(sizes), 2))
        for size in np.unique(sizes[sizes > 0]):
            model = ZellnerSiow(self._size - 1, int(size), self._scale)
            found[sizes == size] = model.log_factors(unexplained[sizes == size])
        return found

    def draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Independent draws from the full model: slopes, the constant, sigma, and effect sizes.

        An effect size is a slope times its regressor's sd, over sigma.
        """
        slopes, left = len(self._factor) - 1, self._factor[-1, -1] ** 2
        log_g = ZellnerSiow(self._size - 1, slopes, self._scale).posterior(left).draw(rng, count)
        kept = 1 / (1 + np.exp(-log_g))[:, None]
        squares = left + (1 - left) / (1 + np.exp(log_g))
        sigma = np.sqrt(squares / rng.chisquare(self._size - 1, count))[:, None]
        noise = sigma * np.sqrt(kept) * rng.standard_normal((count, slopes))
        standard = np.linalg.solve(self._factor[:-1, :-1], (kept * self._factor[:-1, -1] + noise).T)
        effects = standard.T / sigma / math.sqrt(self._size - 1)
        beta, sd = standard.T * self._lengths[-1] / self._lengths[:-1], sigma * self._lengths[-1]
        level = self._means[-1] + sd[:, 0] * rng.standard_normal(count) / math.sqrt(self._size)
        return beta, level - beta @ self._means[:-1], sd[:, 0], effects


def _every_residual(stack: Floats) -> Floats:
    """The last column's residual sum of squares on each subset of the others, in binary order.

    Each step doubles the stack, by leaving out a column or projecting it out. That is modified
    Gram-Schmidt, whose residuals keep their digits however well a model fits (Bjorck 1967).
    """
    while stack.shape[2] > 1:
        if len(stack) > 1 and len(stack) * 2 ** (stack.shape[2] - 1) > _AT_ONCE:
            return np.concatenate([_every_residual(half) for half in np.split(stack, 2)])
        first, rest = stack[:, :, :1], stack[:, :, 1:]
        first = first / np.linalg.norm(first, axis=1, keepdims=True)
        pair = np.stack([rest, rest - first * (first.mT @ rest)], axis=1)
        stack = pair.reshape(-1, *rest.shape[1:])
    return np.asarray((stack**2).sum(axis=(1, 2)))
