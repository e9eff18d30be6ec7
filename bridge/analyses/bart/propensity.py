"""The chance of each treatment: a multinomial logit in the covariates and their squares."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from bridge.arrays import Floats, Ints

_FARTHEST = 4.0
"""Standard deviations from the mean, beyond which a value counts for no more."""
_SLOPES_OF_UNIT_SIZE, _SQUARE_SCALE, _INTERCEPT_SCALE = 5, 0.3, 10.0


@dataclass(frozen=True)
class Propensity:
    centres: Floats
    spreads: Floats
    coefficients: Floats
    """[treatment, term]: a constant, each column, and each column's square."""

    def _terms(self, x: Floats) -> Floats:
        standard = np.clip(
            (x - self.centres[:, None]) / self.spreads[:, None], -_FARTHEST, _FARTHEST
        )
        return np.vstack([np.ones(x.shape[1]), standard, standard**2 - 1])

    def at(self, x: Floats) -> Floats:
        """[treatment, row], from x[column, row]."""
        return np.asarray(softmax(self.coefficients @ self._terms(x), axis=0))

    def reliance(self, x: Floats, owners: Ints) -> Floats:
        """For each variable, the sd over rows of its part in the log odds of a treatment against
        the control. With several treatments, the largest."""
        terms, odds = self._terms(x)[1:], (self.coefficients[1:] - self.coefficients[0])[:, 1:]
        chosen = (np.tile(owners, 2) == owner for owner in range(owners.max() + 1))
        return np.array([(odds[:, own] @ terms[own]).std(axis=1).max() for own in chosen])


def fit_propensity(x: Floats, arms: Ints) -> Propensity:
    """The posterior mode under normal priors, which exists even where the groups separate."""
    count, received = len(x), np.eye(arms.max() + 1)[:, arms]
    centres, spreads = x.mean(axis=1), x.std(axis=1)
    terms = Propensity(centres, spreads, np.empty(0))._terms(x)
    slope = min(1.0, (_SLOPES_OF_UNIT_SIZE / count) ** 0.5)
    precision = np.repeat([_INTERCEPT_SCALE, slope, slope * _SQUARE_SCALE], [1, count, count]) ** -2

    def loss(flat: Floats) -> tuple[float, Floats]:
        beta = flat.reshape(len(received), -1)
        logs = log_softmax(beta @ terms, axis=0)
        value = (precision * beta**2).sum() / 2 - (received * logs).sum()
        return value, (precision * beta + (np.exp(logs) - received) @ terms.T).ravel()

    found = minimize(loss, np.zeros(len(received) * len(terms)), jac=True, method="L-BFGS-B")
    return Propensity(centres, spreads, found.x.reshape(len(received), -1))
