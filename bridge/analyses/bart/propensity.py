"""The chance of each treatment: a multinomial logit in covariates, squares and products."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from bridge.arrays import Floats, Ints

_FARTHEST = 4.0
"""Standard deviations from the mean, beyond which a value counts for no more."""
_SLOPES_OF_UNIT_SIZE, _CURVE_SCALE, _INTERCEPT_SCALE = 5, 0.3, 10.0
_ROWS_A_PRODUCT, _MOST_PRODUCTS, _MOST_CELLS = 50, 190, 50_000_000


@dataclass(frozen=True)
class Propensity:
    centres: Floats
    spreads: Floats
    pairs: Ints
    """[product, 2]: the columns that are multiplied."""
    coefficients: Floats
    """[treatment, term]: a constant, each column, each column's square, and each product."""

    @classmethod
    def described(cls, about: dict[str, Any], columns: int, arms: int) -> "Propensity":
        centres, spreads = (
            np.array(about[x], float).reshape(columns) for x in ("centres", "spreads")
        )
        pairs = np.arange(columns)[np.array(about["pairs"], int).reshape(-1, 2)]
        shape = arms, 1 + 2 * columns + len(pairs)
        return cls(centres, spreads, pairs, np.array(about["coefficients"], float).reshape(shape))

    def _terms(self, x: Floats) -> Floats:
        standard = ((x - self.centres[:, None]) / self.spreads[:, None]).clip(-_FARTHEST, _FARTHEST)
        products = standard[self.pairs[:, 0]] * standard[self.pairs[:, 1]]
        return np.vstack([np.ones(x.shape[1]), standard, standard**2 - 1, products])

    def at(self, x: Floats) -> Floats:
        """[treatment, row], from x[column, row]."""
        return np.asarray(softmax(self.coefficients @ self._terms(x), axis=0))

    def reliance(self, x: Floats, owners: Ints) -> Floats:
        """For each variable, the sd over rows of its terms in the log odds of a treatment against
        the control. With several treatments, the largest."""
        terms, odds = self._terms(x)[1:], (self.coefficients[1:] - self.coefficients[0])[:, 1:]
        factors = np.hstack([np.tile(owners, (2, 2)), owners[self.pairs.T]])
        chosen = ((factors == owner).any(axis=0) for owner in range(owners.max() + 1))
        return np.array([(odds[:, own] @ terms[own]).std(axis=1).max() for own in chosen])

    def fitted(self, x: Floats, arms: Ints) -> "Propensity":
        """At the posterior mode under normal priors, which exists even where groups separate."""
        count, received, terms = len(x), np.eye(arms.max() + 1)[:, arms], self._terms(x)
        slope = min(1.0, (_SLOPES_OF_UNIT_SIZE / count) ** 0.5)
        scales = [_INTERCEPT_SCALE, slope, slope * _CURVE_SCALE]
        precision = np.repeat(scales, [1, count, count + len(self.pairs)]) ** -2

        def loss(flat: Floats) -> tuple[float, Floats]:
            beta = flat.reshape(len(received), -1)
            logs = log_softmax(beta @ terms, axis=0)
            value = (precision * beta**2).sum() / 2 - (received * logs).sum()
            return value, (precision * beta + (np.exp(logs) - received) @ terms.T).ravel()

        found = minimize(loss, np.zeros(len(received) * len(terms)), jac=True, method="L-BFGS-B")
        return replace(self, coefficients=found.x.reshape(len(received), -1))


def fit_propensity(x: Floats, arms: Ints) -> Propensity:
    """As many products as the rows can bear, of the columns that matter most without them.

    Trees learn a product slowly. One that also moves the treatment would bias the effect by a good
    part of its sd, even at thousands of rows.
    """
    plain = Propensity(x.mean(axis=1), x.std(axis=1), np.empty((0, 2), int), np.empty(0))
    plain, rows = plain.fitted(x, arms), x.shape[1]
    order = np.argsort(-plain.reliance(x, np.arange(len(x))), kind="stable")
    pairs = ((earlier, own) for place, own in enumerate(order) for earlier in order[:place])
    most = min(rows // _ROWS_A_PRODUCT, _MOST_PRODUCTS, _MOST_CELLS // rows)
    chosen = list(itertools.islice(pairs, most))
    return replace(plain, pairs=np.array(chosen)).fitted(x, arms) if chosen else plain
