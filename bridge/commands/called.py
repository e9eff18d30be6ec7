"""Outcomes from a simulator that is a function in R or Python."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.commands.estimates import Estimates
from bridge.errors import BridgeError
from bridge.evaluators.calling import Calling, Gathered, OwnFunction, Predictor
from bridge.graph.nodes import Node, constant
from bridge.model.expressions import Scope
from bridge.model.likelihoods import Likelihood
from bridge.model.outlook import Outlook
from bridge.post.prediction import CELLS_AT_ONCE, Block, Simulator
from bridge.post.selection import effects_in
from bridge.sampling.streams import Purpose, stream
from bridge.syntax.varlist import Atom


class CalledOutlook(Outlook):
    likelihood = Likelihood("", constant)

    def _own_atoms(self) -> list[Atom]:
        laws = filter(None, map(self.offset_of, self.forms))
        return [self.variables.single(law.offset_name or "") for law in laws]

    def _inputs(self, scope: Scope) -> list[Node]:
        return []

    def _predictor(self, form: str, scope: Scope) -> Predictor:
        columns, places = self.fixed(form, scope)
        if law := self.offset_of(form):
            columns, places = [*columns, law.offset(scope).value], [*places, len(self._places)]
        effects = [
            Gathered(own, values, self._place(loading))
            if isinstance(loading, str)
            else Gathered(own, values * loading)
            for own, values, loading in self.effects(form, scope)
        ]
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

    def _values(self, name: str, points: Floats, start: int) -> Floats:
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
            own = partial(self._values, points=self.points[start:][:step], start=start)
            found.append(find(Block(partial(own, "expected"), partial(own, "simulate"))))
        return np.concatenate(found)

    def by_rows(self, find: Callable[[Block], Floats]) -> Floats:
        remedy = " Give the simulator as an expression, or choose fewer rows."
        cells = self.axis.size * len(self.points)
        limits.refuse_past(limits.CELLS // 10, cells, "simulated outcomes to keep", remedy)
        table = self.by_draws(lambda block: block.ysim)
        parts = np.array_split(table, 1 + cells // CELLS_AT_ONCE, axis=1)
        return np.concatenate([find(Block(own.copy, own.copy)) for own in parts if own.size])
