"""What the trees used: how often they split on each variable, and partial dependence."""

from collections.abc import Iterator

import numpy as np

from bridge.analyses.bart.model import CausalForest
from bridge.analyses.bart.study import Study
from bridge.arrays import Floats, Ints
from bridge.report.result import Table

PROPENSITY = "_propensity"


def inclusion(forest: CausalForest, study: Study, x: Floats) -> Table:
    """Chipman, George and McCulloch's (2010) share of the splits, averaged over the draws."""
    count = len(study.covariates)
    owners = np.append(study.owners, np.full(len(forest.effects), count))
    level = forest.level.split_counts(owners)
    effect = np.sum([own.split_counts(owners) for own in forest.effects], axis=0)
    columns = []
    for splits in (level, effect):
        totals = splits.sum(axis=1, keepdims=True)
        shares = (splits / np.maximum(totals, 1)).sum(axis=0) / max(1, np.count_nonzero(totals))
        columns += [splits.mean(axis=0), shares]
    columns.append(np.append(forest.inputs.propensity.reliance(x, study.owners), np.nan))
    values = np.column_stack(columns)
    values[count, 2:] = np.nan
    names = ["splits", "share", "effect_splits", "effect_share", "propensity_sd"]
    return Table([*(own.name for own in study.covariates), PROPENSITY], names, values)


def grid_of(values: Floats, count: int) -> Floats:
    """All the values if they are few, and else quantiles from 2.5% to 97.5%."""
    if len(distinct := np.unique(values)) <= count:
        return distinct
    grid = np.unique(np.quantile(values, np.linspace(0.025, 0.975, count), method="nearest"))
    return grid if len(grid) > 1 else distinct[[0, -1]]


def partial_dependence(
    forest: CausalForest, x: Floats, columns: Ints, settings: Floats, rows: Ints
) -> Iterator[Floats]:
    """Friedman (2001): the mean [treatment, draw] with `columns` at each of `settings` in turn.

    The middle setting is averaged over all of x, and each one's difference from it over `rows`.
    That is exact where the variable acts alike on all rows.
    """

    def averaged(own: Floats, setting: Floats) -> Floats:
        own[columns] = setting[:, None]
        return forest.averaged(own)

    some, middle = x[:, rows], settings[len(settings) // 2]
    is_whole = len(rows) == x.shape[1]
    shift = 0.0 if is_whole else averaged(x.copy(), middle) - averaged(some, middle)
    for setting in settings:
        means = averaged(some, setting) + shift
        yield means.clip(0, 1) if forest.is_binary else means
