"""A fitted causal forest, and what it expects of any rows under any treatment.

Hahn, Murray and Carvalho (2020), Bayesian Analysis 17, 965-1056, give a forest for the level of
the outcome, which sees the propensity score, and a smaller one for the effect. Treatments are
centred on their propensities, after Robinson (1988), Econometrica 56, 931-954: what the first
forest misses is then nearly uncorrelated with them, and so does not pass for an effect.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from bridge.analyses.bart.forests import Bins, Forests
from bridge.analyses.bart.propensity import Propensity, fit_propensity
from bridge.arrays import Floats, Ints

_CUT_POINTS = 100
_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 1 << 19, 128


def cut_points(values: Floats) -> Floats:
    """Midway between neighbouring values: all of them, or those just above evenly spaced ranks."""
    distinct = np.unique(values)
    below = np.arange(len(distinct) - 1)
    if len(below) > _CUT_POINTS:
        shares = np.arange(1, _CUT_POINTS + 1) / (_CUT_POINTS + 1)
        places = np.searchsorted(distinct, np.quantile(values, shares, method="lower"))
        below = np.unique(np.minimum(places, below[-1]))
    return np.asarray(distinct[below] / 2 + distinct[below + 1] / 2)


@dataclass(frozen=True)
class Inputs:
    """What the forests are shown of the covariates, which come as x[column, row]."""

    propensity: Propensity
    cuts: Sequence[Floats]
    """Of each column, and then of the propensity of each treatment but the control."""

    @classmethod
    def of(cls, x: Floats, arms: Ints) -> "Inputs":
        propensity = fit_propensity(x, arms)
        return cls(propensity, [cut_points(own) for own in (*x, *propensity.at(x)[1:])])

    def at(self, x: Floats) -> tuple[Bins, Floats]:
        """The bins, and the propensities of all treatments but the control."""
        chances = self.propensity.at(x)[1:]
        return np.array(list(map(np.searchsorted, self.cuts, [*x, *chances])), np.uint8), chances


@dataclass(frozen=True)
class CausalForest:
    inputs: Inputs
    level: Forests
    effects: Sequence[Forests]
    """Of each treatment against the control."""
    linear: Floats
    """[draw, term]: a constant, the slope on each propensity, and each constant effect."""
    centre: float
    scale: float
    """The forests are for the outcome less its centre, over this."""
    is_binary: bool

    def blocks(self, count: int) -> Iterator[slice]:
        """Of rows, few enough for all their draws to be held at once."""
        step = max(_FEWEST_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(self.linear))
        return (slice(start, start + step) for start in range(0, count, step))

    def expected(self, x: Floats) -> Floats:
        """[treatment, draw, row]: the mean outcome, or the chance of a 1."""
        (bins, chances), count = self.inputs.at(x), len(self.effects)
        found = np.empty((count + 1, len(self.linear), x.shape[1]))
        control = self.linear[:, : count + 1] @ np.vstack([np.ones(x.shape[1]), chances])
        control += self.level.at(bins)
        for arm, (forests, chance) in enumerate(zip(self.effects, chances, strict=True), 1):
            np.add(forests.at(bins), self.linear[:, count + arm, None], out=found[arm])
            control -= found[arm] * chance
        found[0] = control
        found[1:] += control
        found *= self.scale
        found += self.centre
        return ndtr(found, out=found) if self.is_binary else found

    def averaged(self, x: Floats) -> Floats:
        """[treatment, draw]: the mean of `expected` over the rows."""
        totals = [self.expected(x[:, rows]).sum(axis=2) for rows in self.blocks(x.shape[1])]
        return np.asarray(np.sum(totals, axis=0) / x.shape[1])

    def description(self) -> dict[str, Any]:
        """In types that JSON holds."""
        return {
            "propensity": {name: x.tolist() for name, x in vars(self.inputs.propensity).items()},
            "cuts": [own.tolist() for own in self.inputs.cuts],
            "forests": [own.encoded() for own in (self.level, *self.effects)],
            "linear": self.linear.tolist(),
            "outcome": [self.centre, self.scale, self.is_binary],
        }

    @classmethod
    def described(cls, about: dict[str, Any], shape: tuple[int, int, int]) -> "CausalForest":
        """Raises ValueError unless it has the `shape`: draws, columns and treatments."""
        draws, columns, arms = shape
        propensity = Propensity.described(about["propensity"], columns, arms)
        cuts = [np.array(own, float).ravel() for own in about["cuts"]]
        level, *effects = (Forests.decoded(own, len(cuts), draws) for own in about["forests"])
        if (len(cuts), len(effects)) != (columns + arms - 1, arms - 1):
            raise ValueError
        linear = np.array(about["linear"], float).reshape(draws, 2 * arms - 1)
        centre, scale, is_binary = map(float, about["outcome"])
        return cls(Inputs(propensity, cuts), level, effects, linear, centre, scale, bool(is_binary))
