"""Outcomes from a simulator that is a function in R or Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.commands.estimates import Estimates
from bridge.errors import BridgeError
from bridge.evaluators.calling import Calling, Gathered, OwnFunction, Predictor
from bridge.graph.nodes import Node, constant
from bridge.model.effect_priors import EffectPriors
from bridge.model.expressions import Scope
from bridge.model.likelihoods import Likelihood
from bridge.model.outlook import Outlook
from bridge.post.expectation import Summary
from bridge.post.prediction import CELLS_AT_ONCE, Block, Simulator
from bridge.post.selection import effects_in
from bridge.sampling.streams import Purpose, stream
from bridge.syntax.varlist import Atom


class CalledOutlook(Outlook):
    likelihood = Likelihood("", constant)

    @staticmethod
    def shared_name(label: str) -> str:
        """Return the name of a column of draws that all new groups of a set of effects read."""
        return f"{label} of a new group"

    def _own_atoms(self) -> list[Atom]:
        laws = filter(None, map(self.offset_of, self.forms))
        return [self.variables.single(law.offset_name or "") for law in laws]

    def _inputs(self, scope: Scope) -> list[Node]:
        return []

    def _predictor(self, form: str, scope: Scope) -> Predictor:
        columns, places = self.fixed(form, scope)
        if law := self.offset_of(form):
            columns, places = [*columns, law.offset(scope).value], [*places, len(self._places)]
        effects = []
        for label, members, values, new, loading in self.effects(form, scope):
            if new.any():
                members = np.where(new != 0, self._place(self.shared_name(label)), members)
            effects.append(
                Gathered(members, values + new, self._place(loading))
                if isinstance(loading, str)
                else Gathered(members, (values + new) * loading)
            )
        return Predictor(np.reshape(columns, (-1, len(scope.rows))).T, places, effects)

    def calling(self, fit: Estimates, rows: Ints) -> Calling:
        """The function is given what an evaluator of the model would be."""
        scope, names = self.scope_on(rows), fit.chains.names
        designs, hidden = (
            [self._predictor(form, scope) for form in self.forms],
            effects_in(fit.chains),
        )
        used: set[int | None] = {j for design in designs for j in design.places}
        for term in (term for design in designs for term in design.effects):
            used.update(np.unique(term.places).tolist(), [term.loading])
        others = [x for place, x in enumerate(names) if place not in used and x not in hidden]
        scalars = fit.macros["evalparams"].split() if "evalparams" in fit.macros else others
        return Calling(
            designs,
            [name.rpartition(":")[2] for name in scalars],
            list(map(self._place, scalars)),
            bool(fit.macros["eqnames"]),
            scope,
        )


@dataclass(frozen=True)
class CalledSimulator(Simulator):
    """A function gives all the rows of a draw at once, in the calling thread."""

    functions: Mapping[str, OwnFunction]
    calling: Calling

    def call(self, name: str, points: Floats, start: int) -> Floats:
        if name not in self.functions:
            raise BridgeError(f"{name}= is needed too, as a function.")
        seed = int(stream(self.seed, Purpose.PREDICTION, 0, start).integers(2**31))
        values, size = (
            self.functions[name](self.calling)(self._with_ones(points), seed),
            len(self.calling.scope.rows),
        )
        if values.shape[1] != size:
            raise BridgeError(
                f"{name}= gave {values.shape[1]:,} values, for {size:,} observations."
            )
        return values

    def _with_ones(self, points: Floats) -> Floats:
        """An offset is a column whose coefficient, 1, stands after the parameters."""
        has_offset = any(points.shape[1] in own.places for own in self.calling.designs)
        return np.column_stack([points, np.ones(len(points))]) if has_offset else points

    def on_rows(self, chosen: Ints) -> Simulator:
        raise BridgeError("With a function for a simulator, atmeans and weights are not supported.")

    def by_draws(self, find: Callable[[Block], Floats], in_parallel: bool = True) -> Floats:
        step, found = max(1, CELLS_AT_ONCE // self.axis.size), []
        for start in range(0, len(self.points), step):
            own = partial(self.call, points=self.points[start:][:step], start=start)
            found.append(find(Block(partial(own, "expected"), partial(own, "simulate"))))
        return np.concatenate(found)

    def by_rows(self, find: Callable[[Block], Floats]) -> Floats:
        self.check_room()
        parts = _by_columns(self.by_draws(lambda block: block.ysim))
        return np.concatenate([find(Block(part.copy, part.copy)) for part in parts])

    def check_room(self) -> None:
        remedy = " Give the simulator as an expression, or choose fewer rows."
        cells = self.axis.size * len(self.points)
        limits.refuse_past(limits.CELLS // 10, cells, "simulated outcomes to keep", remedy)


def _by_columns(table: Floats) -> list[Floats]:
    return [x for x in np.array_split(table, 1 + table.size // CELLS_AT_ONCE, axis=1) if x.size]


@dataclass(frozen=True)
class CalledExpectation:
    """`ExpectedValues` from a function, whose outlook has a shared column for each of `labels`."""

    simulator: CalledSimulator
    labels: Sequence[str]
    priors: EffectPriors

    @cached_property
    def _slices(self) -> list[slice]:
        step = max(1, CELLS_AT_ONCE // self.simulator.axis.size)
        return [slice(start, start + step) for start in range(0, len(self.simulator.points), step)]

    def _values(self, draws: slice) -> Floats:
        points = self.simulator.points[draws]

        def at(effects: list[Any]) -> Floats:
            columns = [np.broadcast_to(effect, (len(points), 1)) for effect in effects]
            return self.simulator.call("expected", np.hstack([points, *columns]), draws.start)

        sums = [{label: np.ones((1, 1))} for label in self.labels]
        return self.priors.average(at, sums, draws) if sums else at([])

    def by_rows(self, summary: Summary) -> Floats:
        self.simulator.check_room()
        table = np.concatenate(list(map(self._values, self._slices)))
        return np.concatenate(list(map(summary, _by_columns(table))))

    def average(self, shares: Floats) -> Floats:
        return np.concatenate([self._values(draws) @ shares for draws in self._slices])
