"""A model with its exact posterior, and how far a fit is from that."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from helpers import ONE_ZERO
from scipy import integrate, optimize

PROBABILITIES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
WRONG = 4.5
"""Standard errors. Chance alone gives one such error in 150,000."""
ERROR_OF_AN_EXACT_LML = 0.02


@dataclass(frozen=True)
class Hard:
    """A model, and the exact CDF of some of its parameters. With none, it has no posterior."""

    options: str
    cdfs: dict
    must_converge: bool = True
    by_callback: bool = True
    """Whether it must converge without a gradient too."""
    data: pd.DataFrame = field(default_factory=lambda: ONE_ZERO)
    model: str = "y"
    is_hidden: bool = False
    """Whether it has a far, narrow mode, which the few starts of a callback cannot be sure to reach."""
    lml: float | None = None
    is_prefixed: bool = False
    """Whether the model is a command of the bayes prefix."""

    @property
    def command(self):
        return f"{self.model}, {self.options}"

    def line(self, more):
        """The whole command, with more options."""
        if self.is_prefixed:
            return f"bayes, {self.options} {more}: {self.model}"
        return f"bayesmh {self.command} {more}"

    @cached_property
    def quantiles(self):
        return {
            name: [
                optimize.brentq(
                    lambda x, f=cdf, p=p: f(x) - p, -1e12, 1e12, xtol=1e-30, maxiter=999
                )
                for p in PROBABILITIES
            ]
            for name, cdf in self.cdfs.items()
        }


def tabulated(grid, log_density):
    """The CDF of the first axis of a density on a grid."""
    density = np.exp(log_density - log_density.max()).reshape(len(grid), -1).sum(axis=1)
    cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
    return lambda x: np.interp(x, grid, cdf / cdf[-1])


def errors_in_standard_errors(hard, chains):
    """How far the share of draws below each true quantile is from its probability."""
    from arviz_stats.base import array_stats

    errors = []
    for name, quantiles in hard.quantiles.items():
        draws = chains.draws[:, :, chains.names.index(name)]
        for probability, quantile in zip(PROBABILITIES, quantiles, strict=True):
            below = (draws <= quantile).astype(float)
            size = array_stats.ess(below, method="mean") if np.ptp(below) else below.size
            errors.append(
                (below.mean() - probability) / np.sqrt(probability * (1 - probability) / size)
            )
    return np.array(errors or [np.inf])


def judge(hard, result, chains):
    """One of "right", "warned", and "silent" if the fit is wrong and does not say so."""
    if not result.scalars["converged"]:
        return "warned"
    is_right = np.abs(errors_in_standard_errors(hard, chains)).max() < WRONG
    if hard.lml is not None:
        allowed = WRONG * result.scalars["lml_se"] + ERROR_OF_AN_EXACT_LML
        is_right &= not abs(result.scalars["lml"] - hard.lml) > allowed
    return "right" if is_right else "silent"
