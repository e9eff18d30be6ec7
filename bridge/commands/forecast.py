"""What the commands that predict have in common: the active fit, on the data in memory."""

from dataclasses import replace

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.commands.refit import command_of
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.formats.dataset import Dataset
from bridge.model.expressions import atoms_in
from bridge.model.outlook import BuiltInOutlook, Outlook, coded_as_fitted
from bridge.model.sample import select_sample
from bridge.model.variables import Variables
from bridge.post.own_simulator import OwnOutlook
from bridge.post.prediction import Simulator
from bridge.syntax.model import Formula, ModelStatement, Qualifiers
from bridge.syntax.options import Options

OPTIONS = ["rseed", "SIMulate", "expected"]


class Forecast:
    """`as_fitted` takes the fit's weights, and unless others are given its if and in.

    It also leaves out rows where the outcome is missing, as the fit did.
    """

    def __init__(
        self, state: State, qualifiers: Qualifiers, options: Options, as_fitted: bool
    ) -> None:
        self.fit, self._state = state.named([])["active"], state
        self.recipe = self.fit.chains.metadata.get("recipe")
        if not self.recipe:
            raise BridgeError(
                "Prediction needs a model with an outcome, and this function has none."
            )
        texts = [options.text(name) for name in ("simulate", "expected")]
        self._own = [Formula.parse(text) if text else None for text in texts]
        if self.fit.macros.get("likelihood", "llf") == "llf" and not any(texts):
            raise BridgeError(
                "Prediction needs a way to simulate the outcome, which llf() and evaluators do "
                "not give. Write one, as in simulate(rpoisson(exp({y:})))."
            )
        if qualifiers.weight:
            raise BridgeError("Weights are not allowed here: those of the fit are used.")
        self._statement = statement = command_of(self.fit).model
        if as_fitted:
            own = qualifiers if qualifiers.condition or qualifiers.rows else statement.qualifiers
            qualifiers = replace(own, weight=statement.qualifiers.weight)
        given = state.host.data_for(
            qualifiers, " ".join([*self.recipe["variables"], *filter(None, texts)])
        )
        qualifiers, self.whole = given or (qualifiers, state.dataset())
        variables = Variables(self.whole, state.host)
        self._more = [
            a.name for own in filter(None, self._own) for a in atoms_in(own.tree, variables)
        ]
        self.data = self.coded(self.whole)
        self.outlook = self.outlook_on(self.data)
        needed = [*self.outlook.needed, *filter(None, [self.outlook.outcome] * as_fitted)]
        sample = select_sample(variables, qualifiers, needed)
        self.rows: Ints = sample.scope.rows
        self.weights: Floats = sample.weight.value if sample.weight else np.ones(len(self.rows))
        self.points = self.fit.chains.draws.reshape(-1, len(self.fit.chains.names))
        seed = options.integer("rseed", 0, 2**63 - 1)
        self.seed = state.next_seed() if seed is None else seed

    def coded(self, data: Dataset) -> Dataset:
        assert self.recipe
        return coded_as_fitted(data, self.recipe, self._more)

    def outlook_on(self, data: Dataset) -> Outlook:
        assert self.recipe
        variables = Variables(data, self._state.host)
        if any(self._own):
            return OwnOutlook(self._own[0], self._own[1], self.recipe, self.fit.chains, variables)
        assert isinstance(self._statement, ModelStatement)
        return BuiltInOutlook(self._statement, self.recipe, len(self.fit.chains.names), variables)

    def simulator(self, data: Dataset | None = None, at_means: bool = False) -> Simulator:
        outlook = self.outlook_on(data) if data else self.outlook
        axis, inputs = outlook.inputs(self.rows, self.weights if at_means else None)
        whole = Simulator(outlook, axis, inputs, self.points, self.seed)
        return whole.on_rows(np.zeros(1, np.int64)) if at_means else whole
