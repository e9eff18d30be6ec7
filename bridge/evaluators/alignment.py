"""Refuse a function that pairs the rows used with a vector which still has every row.

R recycles the shorter of two vectors, and a loop or a zip() reads only the start of the longer, all
without a word. The code cannot tell this from a function that picks its own rows, so the function
is tried on rearranged copies of whatever it can reach that has an entry for each row.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.errors import listed
from bridge.evaluators.contract import Contract
from bridge.evaluators.programs import RefusalError

_ALTERED_ROWS = 5


class Trial(NamedTuple):
    """One call of the function. All indices count from zero."""

    point: Floats
    predictors: list[Floats]
    row_count: int
    """The length of a full-length object."""
    rows: Ints
    """The rows used."""
    order: Ints
    """In which the function's own data hold them."""
    taken: Ints
    """The rows that make up each full-length object."""
    altered: Ints
    """The rows of those objects that get another value."""
    reorders_copies: bool = False
    """Whether other objects with an entry for each row used are put in `order` too."""


RunTrial = Callable[[Trial], tuple[float, list[str]]]
"""It gives the function's total, or NaN, and the names of the full-length objects in its reach."""


def check_alignment(contract: Contract, point: Floats, run: RunTrial, can_recycle: bool) -> None:
    """Raise an error if the function reads rows out of step, at a point where it is finite."""
    scope = contract.declared.sample.scope
    rows, row_count = scope.rows, scope.variables.data.row_count
    if origin := scope.variables.data.origin:
        rows, row_count = origin[0][rows] - 1, origin[1]
    has_all_rows = np.array_equal(rows, every := np.arange(row_count))
    if not contract.has_outcomes or (has_all_rows and not can_recycle):
        return
    rng = np.random.default_rng(0)
    exact = [design.at(point) for design in contract.calling.designs]
    # A predictor that is the same in every row would hide which rows it meets.
    for size in (1e-1, 1e-3, 1e-5, 0.0):
        predictors = [x + size * (np.abs(x) + x.std() + size) * rng.random(len(x)) for x in exact]
        usual = Trial(point, predictors, row_count, rows, np.arange(len(rows)), every, every[:0])
        total, names = run(usual)
        if math.isfinite(total):
            break
    else:
        return
    trials, used = _Trials(run, usual, total, exact, rng), f"{len(rows):,} rows that the model uses"
    if names and not has_all_rows and not trials.shows_right_rows() and trials.shows_wrong_rows():
        fault = f"reads all {row_count:,} rows of {listed(names)}, out of step with the {used}"
    elif can_recycle and trials.shows_recycling():
        fault = f"recycles a predictor over a vector that is longer than the {used}"
    else:
        return
    raise RefusalError(
        f"Evaluator {contract.statement.program} {fault}. Give it an argument data, which holds "
        "the rows used, and read every variable from that."
    )


class _Trials:
    def __init__(
        self,
        run: RunTrial,
        usual: Trial,
        total: float,
        exact: list[Floats],
        rng: np.random.Generator,
    ) -> None:
        self._run, self._usual, self._total, self._exact = run, usual, total, exact
        self._is_in_order = bool((np.diff(usual.rows) > 0).all())
        cycle, order, taken = rng.permutation(usual.order), usual.order.copy(), usual.taken.copy()
        order[cycle] = np.roll(cycle, 1)
        taken[usual.rows] = usual.rows[order]
        self._shuffled = usual._replace(
            predictors=[x[order] for x in usual.predictors], order=order, taken=taken
        )

    def _is_nothing(self, change: float) -> bool:
        return abs(change) <= 1e-11 * (1 + abs(self._total))

    def _is_unchanged(self, trial: Trial) -> bool:
        return self._is_nothing(self._run(trial)[0] - self._total)

    def _ignores_order(self) -> bool:
        trials = (self._shuffled._replace(reorders_copies=x) for x in (False, True))
        return any(map(self._is_unchanged, trials))

    def shows_right_rows(self) -> bool:
        usual, rows = self._usual, self._usual.rows
        # One that picks its rows by a condition is as well served by only those rows.
        if self._is_unchanged(usual._replace(taken=rows)):
            return True
        # One that picks them by number never reads the others.
        dropped = np.setdiff1d(usual.taken, rows)
        if self._is_in_order and self._is_unchanged(usual._replace(altered=dropped)):
            return True
        # One that also reads a summary of all the rows does not mind the order of those used.
        return bool(usual.predictors) and len(rows) > 1 and self._ignores_order()

    def shows_recycling(self) -> bool:
        """This needs no hold on the longer vector, whose rows the user may have dropped.

        Where a constant predictor is recycled, its length makes no difference, and yet each of
        its elements is read. One that is recycled over the columns of a matrix ignores order.
        """
        usual, count = self._usual, len(self._usual.rows)
        if not usual.predictors or self._ignores_order():
            return False

        def total_for(length: int, is_last_moved: bool = False) -> float:
            predictors = [np.full(length, x.mean()) for x in usual.predictors]
            if is_last_moved:
                for constant, varying in zip(predictors, usual.predictors, strict=True):
                    constant[-1] = varying.max()
            return self._run(usual._replace(predictors=predictors))[0]

        level = total_for(count)
        return (
            self._is_nothing(total_for(count + 1) - level)
            and not self._is_nothing(total_for(count + 1, is_last_moved=True) - level)
            and self._is_nothing(total_for(count - 1) - level)
            and not self._is_unchanged(usual._replace(predictors=self._shuffled.predictors))
        )

    def shows_wrong_rows(self) -> bool:
        """Left over are also functions that rightly read a dropped row, as for a lag."""
        usual, rows, count = self._usual, self._usual.rows, len(self._usual.rows)
        if not usual.predictors:
            return True
        if not self._is_in_order:
            moved = np.flatnonzero(rows != np.arange(count))[:1]
            return self._interact(moved, moved % usual.row_count)
        late = rows[rows >= count][-_ALTERED_ROWS:]
        if not len(late):
            late = usual.taken[count:][:_ALTERED_ROWS]
        elif self._is_unchanged(usual._replace(altered=late)):
            return True
        apart = late[~np.isin(rows[late % count], late)]
        return not len(apart) or self._interact(apart % count, apart)

    def _interact(self, elements: Ints, rows: Ints) -> bool:
        """Whether the effect of some of the predictors' elements depends on some rows."""
        usual = self._usual
        is_moved = np.isin(usual.order, elements)
        pairs = zip(self._exact, usual.predictors, strict=True)
        moved = usual._replace(predictors=[np.where(is_moved, *pair) for pair in pairs])
        altered, both = (self._run(trial._replace(altered=rows))[0] for trial in (usual, moved))
        return not self._is_nothing((both - altered) - (self._run(moved)[0] - self._total))
