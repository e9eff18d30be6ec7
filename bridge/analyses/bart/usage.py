"""What the trees used: how often they split on each variable, and partial dependence."""

from collections.abc import Iterator

import numpy as np

from bridge.analyses.bart.model import CausalForest
from bridge.analyses.bart.study import Study
from bridge.arrays import Floats, Ints
from bridge.report.result import Table
from bridge.sampling.streams import Purpose, stream

PROPENSITY = "_propensity"
_SHUFFLED_ROWS = 400


def importance(forest: CausalForest, owners: Ints, x: Floats, arms: Ints) -> Floats:
    """How far predictions move when a variable is shuffled (Breiman 2001), as the sd of its part.

    Splits alone would hide a confounder that acts through the propensity.
    """
    rng = stream(0, Purpose.PREDICTION)
    rows, donors = (np.resize(rng.permutation(len(arms)), _SHUFFLED_ROWS) for _ in range(2))
    rng.shuffle(donors)

    def predicted(own: Floats) -> Floats:
        means = [forest.expected(own[:, part]).mean(axis=1) for part in forest.blocks(len(rows))]
        return np.asarray(np.hstack(means)[arms[rows], np.arange(len(rows))])

    own, others, shuffled = x[:, rows], x[:, donors], owners == np.unique(owners)[:, None]
    usual = predicted(own)
    changes = np.array([predicted(np.where(k[:, None], others, own)) - usual for k in shuffled])
    return np.asarray(np.sqrt((changes**2).mean(axis=1) / 2))


def inclusion(forest: CausalForest, study: Study, x: Floats, arms: Ints) -> Table:
    """Chipman, George and McCulloch's (2010) share of the splits, averaged over the draws."""
    count = len(study.covariates)
    owners = np.append(study.owners, np.full(len(forest.effects), count))
    level = forest.level.split_counts(owners)
    effect = np.sum([own.split_counts(owners) for own in forest.effects], axis=0)
    columns = [np.append(importance(forest, study.owners, x, arms), np.nan)]
    for splits in (level, effect):
        totals = splits.sum(axis=1, keepdims=True)
        shares = (splits / np.maximum(totals, 1)).sum(axis=0) / max(1, np.count_nonzero(totals))
        columns += [splits.mean(axis=0), shares]
    columns.append(np.append(forest.inputs.propensity.reliance(x, study.owners), np.nan))
    values = np.column_stack(columns)
    values[count, 3:] = np.nan
    names = ["importance", "splits", "share", "effect_splits", "effect_share", "propensity_sd"]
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
