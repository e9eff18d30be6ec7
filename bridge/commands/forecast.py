"""What the commands that predict have in common: the active fit, on the data in memory."""

import hashlib

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.commands.refit import command_of
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.formats.dataset import Dataset
from bridge.model.expressions import atoms_in
from bridge.model.outlook import BuiltInOutlook, KeptConstants, Outlook, coded_as_fitted
from bridge.model.sample import select_sample
from bridge.model.variables import Variables
from bridge.post.own_simulator import OwnOutlook
from bridge.post.prediction import Simulator
from bridge.syntax.model import Formula, ModelStatement, Qualifiers
from bridge.syntax.options import Options

OPTIONS = ["rseed", "SIMulate", "expected"]


def _within(fitted: Qualifiers, given: Qualifiers) -> Qualifiers:
    if fitted.rows and given.rows:
        raise BridgeError("The fit has an in of its own. Choose among its rows with if.")
    tests = [f"({own.condition.text})" for own in (fitted, given) if own.condition]
    condition = Formula(" & ".join(tests)) if tests else None
    return Qualifiers(condition, fitted.rows or given.rows, fitted.weight)


class Forecast:
    """`as_fitted` takes the fit's weights, and keeps within its if and in.

    It also leaves out rows where the outcome is missing, as the fit did.
    """

    def __init__(
        self, state: State, qualifiers: Qualifiers, options: Options, as_fitted: bool
    ) -> None:
        self.fit = state.fit()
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
            qualifiers = _within(statement.qualifiers, qualifiers)
        given = state.host.data_for(
            qualifiers, " ".join([*self.recipe["variables"], *filter(None, texts)])
        )
        qualifiers, self.whole = given or (qualifiers, state.dataset())
        self._constants = KeptConstants(self.recipe, state.host)
        variables = Variables(self.whole, state.host)
        self._more = [
            a.name for own in filter(None, self._own) for a in atoms_in(own.tree, variables)
        ]
        self.data = self.coded(self.whole)
        self.outlook = self.outlook_on(self.data)
        needed, outcome = self.outlook.needed, self.outlook.outcome
        self.has_outcome = bool(outcome and np.isfinite(variables.codes(outcome)).any())
        self._read = [*needed, *filter(None, [outcome])]
        needed = self._read if as_fitted and self.has_outcome else needed
        sample = select_sample(variables, qualifiers, needed)
        self.rows: Ints = sample.scope.rows
        self.weights: Floats = sample.weight.value if sample.weight else np.ones(len(self.rows))
        self.points = self.fit.chains.draws.reshape(-1, len(self.fit.chains.names))
        seed = options.integer("rseed", 0, 2**63 - 1)
        self.seed = state.next_seed() if seed is None else seed

    @property
    def fingerprint(self) -> str:
        """Of the values that are read."""
        columns = [self.outlook.variables.codes(atom)[self.rows] for atom in self._read]
        return hashlib.sha256(np.array([self.rows, *columns]).tobytes()).hexdigest()[:16]

    @property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    @property
    def observed(self) -> Floats:
        if not self.has_outcome:
            raise BridgeError(f"The outcome {self.fit.macros['depvars']} is not in the data.")
        return self.outlook.observed(self.rows)

    @property
    def remarks(self) -> list[str]:
        has_trials = self.outlook.likelihood.trials is not None
        return ["The outcome is the number of successes, not their share."] * has_trials

    @property
    def other_rows(self) -> list[str]:
        count, fitted = self.weights.sum(), self.fit.scalars["N"]
        remark = f"This is for {count:,.0f} observations, where the fit had {fitted:,.0f}."
        return [remark] * bool(count != fitted)

    def coded(self, data: Dataset) -> Dataset:
        assert self.recipe
        return coded_as_fitted(data, self.recipe, self._more)

    def outlook_on(self, data: Dataset) -> Outlook:
        assert self.recipe
        variables = Variables(data, self._constants)
        if any(self._own):
            return OwnOutlook(self._own[0], self._own[1], self.recipe, self.fit.chains, variables)
        assert isinstance(self._statement, ModelStatement)
        return BuiltInOutlook(self._statement, self.recipe, len(self.fit.chains.names), variables)

    def simulator(self, data: Dataset | None = None, at_means: bool = False) -> Simulator:
        outlook = self.outlook_on(data) if data else self.outlook
        axis, inputs = outlook.inputs(self.rows, self.weights if at_means else None)
        whole = Simulator(outlook, axis, inputs, self.points, self.seed)
        return whole.on_rows(np.zeros(1, np.int64)) if at_means else whole
