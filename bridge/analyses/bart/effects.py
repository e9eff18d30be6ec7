"""Average effects, draw by draw, as in Hill (2011), J. Comput. Graph. Statist. 20, 217-240."""

from typing import NamedTuple

import numpy as np

from bridge.analyses.bart.model import CausalForest
from bridge.arrays import Floats, Ints


class Averages(NamedTuple):
    """Each is [treatment, draw]. The effects are against the control, which has no row there."""

    effects: Floats
    on_treated: Floats
    means: Floats


def averages(
    forest: CausalForest, x: Floats, arms: Ints, rng: np.random.Generator | None = None
) -> Averages:
    """With `rng`, each draw weights the rows by Rubin's (1981) Bayesian bootstrap."""
    count, draws = len(forest.effects) + 1, len(forest.linear)
    totals, sizes = np.zeros((count, draws, count)), np.zeros((draws, count))
    for rows in forest.blocks(len(arms)):
        groups = np.eye(count)[arms[rows]]
        shape = draws, len(groups)
        weights = rng.standard_exponential(shape) if rng else np.ones(shape)
        totals += (forest.expected(x[:, rows]) * weights) @ groups
        sizes += weights @ groups
    means = totals.sum(axis=2) / sizes.sum(axis=1)
    on_treated = [(totals[k, :, k] - totals[0, :, k]) / sizes[:, k] for k in range(1, count)]
    return Averages(means[1:] - means[0], np.array(on_treated), means)
