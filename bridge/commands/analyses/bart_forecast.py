"""A fit of bayesbart on the data in memory, for bayespredict, bayesreps and predictive checks."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from bridge.analyses.bart.study import Variable
from bridge.arrays import Floats, Ints
from bridge.commands.analyses.bart_fit import BartFit
from bridge.commands.forecast import seed_for
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.formats.dataset import Dataset
from bridge.model.expressions import Scope
from bridge.model.sample import select_sample
from bridge.model.variables import Variables
from bridge.sampling.streams import Purpose, stream
from bridge.syntax.model import Qualifiers
from bridge.syntax.options import Options

_KINDS = ("effect", "mu", "propensity")


def rows_for(
    state: State, fit: BartFit, qualifiers: Qualifiers, more: list[Variable]
) -> tuple[Dataset, Scope]:
    """The data, and their chosen rows that have the covariates and `more`."""
    if qualifiers.weight:
        raise BridgeError("Weights are not supported by bayesbart.")
    atoms = [own.atom for own in (*fit.study.covariates, *more)]
    qualifiers, data = state.data_for(qualifiers, " ".join(atom.name for atom in atoms))
    variables = Variables(fit.study.coded(data, atoms), state.host)
    return data, select_sample(variables, qualifiers, atoms).scope


class TreeForecast:
    """`as_fitted` needs the outcome too, and has the fit's if and in unless others are given."""

    def __init__(
        self,
        state: State,
        qualifiers: Qualifiers,
        options: Options,
        as_fitted: bool,
        path: Path | None,
    ) -> None:
        for name in {"simulate", "expected", "outcome", "category", "reffects", "noreffects"} & {
            *options
        }:
            raise BridgeError(f"Option {name} is not allowed after bayesbart.")
        options.refuse_together(*_KINDS)
        options.refuse_together(*_KINDS[1:])
        self.fit = BartFit.of(state, path)
        study, level = self.fit.study, options.text("treatment")
        self.name, self._kind = study.outcome.name, next(filter(options.flag, _KINDS), "")
        self._arm = self._chosen_arm(level)
        more = [study.treatment] * (self._arm is None) + [study.outcome] * as_fitted
        if as_fitted and qualifiers == Qualifiers():
            qualifiers = self.fit.qualifiers
        self.whole, self._scope = rows_for(state, self.fit, qualifiers, more)
        self.rows, self.weights = self._scope.rows, np.ones(len(self._scope.rows))
        self.points, self.seed = self.fit.chains.pooled, seed_for(state, options)
        self.remarks: list[str] = []
        self.cautions: list[str] = []
        if self._kind == "propensity" and ("mean" not in options or "mcse" in options):
            raise BridgeError("The propensity is estimated once, not drawn: it has only a mean.")

    def _chosen_arm(self, level: str | None) -> int | None:
        """None gives each row the treatment that it had."""
        treatment = self.fit.study.treatment
        if level is None and self._kind in ("effect", "propensity"):
            if len(treatment.levels) > 2:
                raise BridgeError(f"Say which treatment's {self._kind}, with treatment(LEVEL).")
            return 1
        arm = None if level is None else treatment.place_of(level)
        if arm == 0 and self._kind == "effect":
            raise BridgeError(f"{level} is the control, against which effects are measured.")
        return arm

    @property
    def observed(self) -> Floats:
        return np.asarray(self.fit.study.outcome.columns(self._scope)[0])

    def by_rows(
        self, summary: Callable[[Floats], Floats], with_noise: bool, draws: Ints | None = None
    ) -> Floats:
        """`summary` turns [draw, row] into [row, figure]. Only outcomes are ever given noise."""
        study, forest = self.fit.study, self.fit.forest
        x, chosen = study.x(self._scope), slice(None) if draws is None else draws
        if self._kind == "propensity":
            return summary(forest.inputs.propensity.at(x)[self._arm][None])
        is_own = self._arm is None
        arms = study.treatment.places(self._scope) if is_own else np.full(x.shape[1], self._arm)
        rng, found = stream(self.seed, Purpose.PREDICTION), []
        for rows in forest.blocks(x.shape[1]):
            expected = forest.expected(x[:, rows])[:, chosen]
            values = np.take_along_axis(expected, arms[None, None, rows], axis=0)[0]
            if self._kind == "effect":
                values -= expected[0]
            elif with_noise and not self._kind and study.is_binary:
                values = np.asarray(rng.random(values.shape) < values, float)
            elif with_noise and not self._kind:
                sigma = self.points[chosen, self.fit.chains.names.index("sigma"), None]
                values += sigma * rng.standard_normal(values.shape)
            found.append(summary(values))
        return np.concatenate(found)
