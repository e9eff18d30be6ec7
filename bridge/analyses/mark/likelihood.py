"""The log likelihoods of Cormack-Jolly-Seber and known-fate studies, as graphs.

Lebreton, Burnham, Clobert and Anderson (1992), Ecological Monographs 62, 67-118. Animals that
share their probabilities are pooled, so that the work grows with their kinds and not their number.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from bridge.analyses.mark.animals import Animals
from bridge.analyses.mark.forms import Columns, LinearForm
from bridge.arrays import Bools, Floats, Ints
from bridge.graph import structure
from bridge.graph.nodes import Axis, Node, constant, data
from bridge.graph.ops import chain, exp, expit, expm1, log, log1p, select, softplus
from bridge.model.design import distinct_rows
from bridge.model.parameters import Parameters


class Likelihood:
    def __init__(
        self,
        animals: Animals,
        forms: Sequence[LinearForm],
        columns: Columns,
        parameters: Parameters,
    ) -> None:
        self._animals, self._forms, self._parameters = animals, forms, parameters
        self._columns = {name: columns[name] for form in forms for name in form.variables}
        histories = animals.histories
        # The chance of never being seen again does not count for an animal that was not released.
        self._last = np.where(animals.is_lost, histories.intervals, histories.last[animals.codes])

    def total(self) -> Node:
        animals, skipped = self._animals, self._animals.histories.skipped
        gaps = np.unique(skipped, axis=0, return_inverse=True)[1] if skipped.any() else None
        shared = np.zeros(len(animals.codes)) if gaps is None else gaps[animals.codes].astype(float)
        pools = distinct_rows([shared, *self._columns.values()])[1]
        # Where animals differ anyway, pools with one last capture need one logarithm for it.
        finer = distinct_rows([pools, self._last])[1]
        is_finer = finer.max() < 2 * pools.max()
        pools = finer if is_finer else pools
        first = np.unique(pools, return_index=True)[1]
        axis = Axis("pools", len(first)) if len(first) > 1 else None

        def tally(counts: Bools) -> Floats:
            return np.asarray(np.bincount(pools, counts * animals.frequencies, len(first)), float)

        value = self._of_pools(first, axis, tally, is_finer, lambda x: softplus(-x))
        return structure.total(value, axis) if axis else value

    def by_row(self) -> Node:
        """For NumPy, in which a logarithm costs far less than softplus."""
        axis = self._animals.sample.scope.axis
        return self._of_pools(
            np.arange(axis.size), axis, lambda x: x.astype(float), True, lambda x: -log(expit(x))
        )

    def _of_pools(
        self,
        first: Ints,
        axis: Axis | None,
        tally: Callable[[Bools], Floats],
        share_last: bool,
        surprise: Callable[[Node], Node],
    ) -> Node:
        """`first` has a row of each pool, and `tally` counts the animals of each that are so.

        `surprise` is minus the log of a probability, from its logit.
        """
        histories, codes = self._animals.histories, self._animals.codes
        weights: dict[Node, Floats] = {}

        def known(values: Floats | Bools) -> Node:
            if (values == values[0]).all() and values[0] in (0, 1):
                return constant(values[0])
            return data(values, axis) if axis else data(values[0])

        def add(term: Node, counts: Floats) -> None:
            """A term that is the same at several times is computed once."""
            if counts.any():
                weights[term] = weights.get(term, 0) + counts

        columns = {name: values[first] for name, values in self._columns.items()}
        survival, *detection = (
            self._logits(form, list(map(known, form.trait_values(columns, len(first)))))
            for form in self._forms
        )
        seen_again = constant(0)
        for t, length in reversed(list(enumerate(self._animals.intervals.tolist()))):
            survived, ended = histories.survived[codes, t], histories.ended[codes, t]
            logit = survival(t)
            log_survival = surprise(logit) * -length
            add(surprise(logit), tally(survived) * -length)
            if not detection and length == 1:
                add(surprise(logit), -tally(ended))
                add(logit, -tally(ended))
            elif not detection:
                add(log(-expm1(log_survival)), tally(ended))
            else:
                is_sought, caught = ~histories.skipped[codes, t], detection[0](t)
                add(surprise(caught), -tally(survived & is_sought))
                add(caught, -tally(survived & is_sought & ~ended))
                chance = expit(caught) * known(is_sought[first])
                alive = expit(logit) if length == 1 else exp(log_survival)
                earlier = alive * (chance + (1 - chance) * seen_again)
                if share_last:
                    earlier = select(known(self._last[first] <= t), earlier, seen_again)
                else:
                    add(log1p(-earlier), tally(self._last == t))
                seen_again = earlier
        if share_last and detection:
            add(log1p(-seen_again), tally(self._last < histories.intervals))
        terms = (
            chain(known(counts), term) if term.op in ("log", "log1p") else known(counts) * term
            for term, counts in weights.items()
        )
        return sum(terms, constant(0))

    def _logits(self, form: LinearForm, traits: list[Node]) -> Callable[[int], Node]:
        """Equal expressions are one node, so whatever is the same at all times is shared."""
        parameters = self._parameters
        positions = parameters.form_positions(form.name)

        @cache
        def at(time: int) -> Node:
            slopes: dict[int, Node] = {}
            for j in np.flatnonzero(form.timing[:, time]):
                beta = structure.element(parameters.point, positions[j]) * form.timing[j, time]
                slopes[form.trait_of[j]] = slopes.get(form.trait_of[j], constant(0)) + beta
            return sum((traits[k] * slope for k, slope in slopes.items()), constant(0))

        return at
