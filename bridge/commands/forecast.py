"""What the commands that predict have in common: the active fit, on the data in memory."""

from dataclasses import replace

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.commands.refit import command_of
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.formats.dataset import Dataset
from bridge.model.outlook import Outlook, coded_as_fitted
from bridge.model.sample import select_sample
from bridge.model.variables import Variables
from bridge.post.prediction import Simulator
from bridge.syntax.model import ModelStatement, Qualifiers
from bridge.syntax.options import Options


class Forecast:
    """`as_fitted` takes the fit's weights, and unless others are given its if and in.

    It also leaves out rows where the outcome is missing, as the fit did.
    """

    def __init__(
        self, state: State, qualifiers: Qualifiers, options: Options, as_fitted: bool
    ) -> None:
        self.fit, self._state = state.named([])["active"], state
        self.recipe = self.fit.chains.metadata.get("recipe")
        if not self.recipe or self.fit.macros["likelihood"] == "llf":
            raise BridgeError(
                "Prediction needs a way to simulate the outcome, which llf() and evaluators do "
                "not give. A simulator of your own is not supported."
            )
        if qualifiers.weight:
            raise BridgeError("Weights are not allowed here: those of the fit are used.")
        statement = command_of(self.fit).model
        assert isinstance(statement, ModelStatement)
        self._statement = statement
        if as_fitted:
            own = qualifiers if qualifiers.condition or qualifiers.rows else statement.qualifiers
            qualifiers = replace(own, weight=statement.qualifiers.weight)
        given = state.host.data_for(qualifiers, " ".join(self.recipe["variables"]))
        qualifiers, self.whole = given or (qualifiers, state.dataset())
        self.data = coded_as_fitted(self.whole, self.recipe)
        self.outlook = self.outlook_on(self.data)
        needed = [*self.outlook.needed, *filter(None, [self.outlook.outcome] * as_fitted)]
        sample = select_sample(Variables(self.whole, state.host), qualifiers, needed)
        self.rows: Ints = sample.scope.rows
        self.weights: Floats = sample.weight.value if sample.weight else np.ones(len(self.rows))
        self.points = self.fit.chains.draws.reshape(-1, len(self.fit.chains.names))
        seed = options.integer("rseed", 0, 2**63 - 1)
        self.seed = state.next_seed() if seed is None else seed

    def outlook_on(self, data: Dataset) -> Outlook:
        assert self.recipe
        variables = Variables(data, self._state.host)
        return Outlook(self._statement, self.recipe, len(self.fit.chains.names), variables)

    def simulator(self, data: Dataset | None = None, at_means: bool = False) -> Simulator:
        outlook = self.outlook_on(data) if data else self.outlook
        axis, inputs = outlook.inputs(self.rows, self.weights if at_means else None)
        whole = Simulator(outlook, axis, inputs, self.points, self.seed)
        return whole.on_rows(np.zeros(1, np.int64)) if at_means else whole
