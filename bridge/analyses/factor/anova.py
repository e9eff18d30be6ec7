"""One model of an analysis of variance, with a g for each term (Rouder et al. 2012)."""

import math
from typing import NamedTuple

import numpy as np

from bridge.analyses.factor.cubature import Integrand
from bridge.analyses.factor.layout import Layout
from bridge.analyses.factor.quadrature import Estimate, log_g_prior
from bridge.arrays import Bools, Floats

_NUMBERS_AT_ONCE = 1 << 17
# Keeps aliased columns positive definite where g is so large that its inverse is lost in rounding.
_JITTER = 1e-14


class Draws(NamedTuple):
    constant: Floats
    sigma: Floats
    effects: dict[int, Floats]
    """[draw, cell] of each term that is not absorbed."""
    sds: dict[int, Floats]
    """Of the population of each term's effects."""


class Model:
    """It has the terms that `included` marks, and those include all that are absorbed."""

    def __init__(self, layout: Layout, included: Bools, scales: Floats) -> None:
        self._layout, self._terms = layout, np.flatnonzero(included)
        self._scales = scales[included]
        kept = np.append(included, True)[layout.column_terms]
        self._column_terms, self._shift = layout.column_terms[kept], layout.shift[kept]
        self._of_columns = np.searchsorted(self._terms, self._column_terms[1:])
        self._of_block = np.searchsorted(self._terms, layout.block_terms)
        # What the terms left out had explained goes back into the outcome.
        choice = np.eye(len(kept) + 1)[:, np.append(kept, True)]
        choice[:-1, -1] = layout.shift * ~kept
        self._within = choice.T @ layout.within @ choice
        self._between = (choice.T @ layout.between @ choice).reshape(-1, self._within.size)
        outers = np.einsum("pak,pbk->abpk", layout.roots, layout.roots)
        self._outers = outers.reshape(len(self._between), len(self._of_block))

    def _batches(self, log_g: Floats) -> list[Floats]:
        size = max(8, _NUMBERS_AT_ONCE // max(self._within.size, len(self._between)))
        return [log_g[start : start + size] for start in range(0, len(log_g), size)]

    def _absorbed(self, g: Floats) -> tuple[Floats, Floats]:
        """The cross products once the absorbed effects are integrated out, and log |I + RGR'|."""
        size, shape = len(self._of_block), self._within.shape
        if not size:
            return np.tile(self._within, (len(g), 1, 1)), np.zeros(len(g))
        # [row, column, pattern, point]: the blocks are many and small, so they are swept together.
        blocks = (self._outers @ g[:, self._of_block].T).reshape(size, size, -1, len(g))
        determinant = np.zeros(blocks.shape[2:])
        for j in range(size):
            blocks[j, j] += 1 + _JITTER * blocks[j, j]
        for j in range(size):
            determinant += np.log(blocks[j, j])
            inverse = 1 / blocks[j, j]
            row = blocks[j] * inverse
            for other in (*range(j), *range(j + 1, size)):
                blocks[other] -= blocks[other, j] * row
            blocks[j] = blocks[:, j] = row
            blocks[j, j] = -inverse
        # Sweeping every pivot leaves minus the inverse (Goodnight 1979).
        products = self._within - (blocks.reshape(-1, len(g)).T @ self._between).reshape(-1, *shape)
        return products, np.asarray(self._layout.multiplicity @ determinant, float)

    def _factorised(self, log_g: Floats) -> tuple[Floats, Floats]:
        """The Cholesky factor of the penalised cross products, whose last pivot is the residual."""
        g = np.exp(log_g)
        products, determinant = self._absorbed(g)
        penalty = 1 / g[:, self._of_columns]
        diagonal = np.einsum("pii->pi", products)
        diagonal *= 1 + _JITTER
        diagonal[:, 1:-1] += penalty
        diagonal[:, -1] += penalty @ self._shift[1:] ** 2
        products[:, -1, 1:-1] -= penalty * self._shift[1:]
        return _cholesky(products), determinant + log_g[:, self._of_columns].sum(axis=1)

    def _heights(self, log_g: Floats) -> Floats:
        """The log Bayes factor against the constant at each g, plus the log prior."""
        layout, found = self._layout, []
        for batch in self._batches(log_g):
            factor, determinant = self._factorised(batch)
            pivots = np.log(factor.diagonal(axis1=1, axis2=2))
            fit = (layout.size - 1) * (math.log(layout.total) / 2 - pivots[:, -1])
            found.append(fit - pivots[:, :-1].sum(1) + (math.log(layout.size) - determinant) / 2)
        heights = np.concatenate(found) + log_g_prior(log_g, self._scales).sum(axis=1)
        return np.where(np.isnan(heights), -np.inf, heights)

    def integrand(self) -> Integrand:
        width, size = len(self._within), len(self._of_block)
        cost = width**3 / 3 + 50 * width**2 + len(self._between) * (width**2 + 20 * size + 40)
        return Integrand(self._heights, 2 * np.log(self._scales), cost)

    def draws(self, rng: np.random.Generator, count: int) -> Draws:
        """A chain of g, and given each g an exact draw of the rest."""
        layout, log_g = self._layout, self.integrand().chain(rng, count)
        ratios = np.sqrt(rng.chisquare(layout.size - 1, count))
        noise = rng.standard_normal((count, len(self._shift))) / ratios[:, None]
        residuals, changes, done = [], [], 0
        for batch in self._batches(log_g):
            factor = self._factorised(batch)[0]
            residuals.append(residual := factor[:, -1, -1])
            pulled = factor[:, -1, :-1] + residual[:, None] * noise[done : done + len(batch)]
            changes.append(np.linalg.solve(factor[:, :-1, :-1].mT, pulled[:, :, None])[:, :, 0])
            done += len(batch)
        sigma = layout.unit * np.concatenate(residuals) / ratios
        theta = layout.unit * (self._shift + np.concatenate(changes))
        effects = {
            term: theta[:, self._column_terms == term] @ coding.basis.T
            for term, coding in layout.codings.items()
            if term in self._terms
        }
        sds = dict(zip(self._terms.tolist(), sigma * np.exp(log_g.T / 2), strict=True))
        return Draws(layout.mean + theta[:, 0], sigma, effects, sds)


def log_factor(layout: Layout, scales: Floats, included: Bools) -> Estimate:
    """Against the constant alone."""
    return Model(layout, included, scales).integrand().integral() if included.any() else Estimate(0)


def _cholesky(matrices: Floats) -> Floats:
    """Missing for one that rounding has made indefinite, which happens only far in the tails."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full_like(matrices, np.nan)
        return np.concatenate([_cholesky(half) for half in np.array_split(matrices, 2)])
