"""bayesbart, from Python."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bridge.api.results import (
    Chains,
    ConvergenceWarning,
    FileName,
    index_of,
    on_rows_of,
    prediction_line,
)
from bridge.api.unsaved import run_keeping_fit
from bridge.commands.estimates import verdict_on
from bridge.commands.keywords import Specs, as_options, check_names, quoted
from bridge.commands.session import Session
from bridge.errors import BridgeError
from bridge.model.levels import level_text
from bridge.report.result import Result
from bridge.syntax import scan

if TYPE_CHECKING:
    import pandas as pd

    from bridge.api.results import Data


def _written(options: Mapping[str, Any], *levels: str) -> str:
    """A level that is text may hold anything, and one that is True or False is a number."""
    given = {name: options[name] for name in levels if options.get(name) is not None}
    words = {k: quoted(x) if isinstance(x, str) else level_text(x + 0) for k, x in given.items()}
    return as_options({**options, **words})


def _listed(variables: Specs) -> str:
    return variables if isinstance(variables, str) else " ".join(variables or [])


class BartFit(Chains):
    """The chains of the average effects, with the trees that made them."""

    def __init__(self, session: Session, result: Result, index: pd.Index[Any] | None) -> None:
        super().__init__(session.state.draws(), session.state.data_file)
        self._data, self._index = session.state.data, index
        self.result, self.tables = result, result.tables
        self.scalars, self.macros, self.notes = result.scalars, result.macros, result.notes
        self.converged = bool(result.scalars["converged"])
        self._interval = {"clevel": self.scalars["clevel"], "hpd": bool(self.scalars["hpd"])}

    def __repr__(self) -> str:
        return repr(self.result)

    def _session(self) -> Session:
        session = super()._session()
        session.state.data, session.state.data_file = self._data, self._data_file
        return session

    def _on(self, data: Data, line: str, options: Mapping[str, Any]) -> Result:
        state = (session := self._session()).state
        state.data = state.data if data is None else Session(data).state.data
        state.host.shows_graphs = True
        return session.run(f"{line} {_written(options, 'treatment')}")

    def predict(self, data: Data = None, summary: str = "mean", **options: Any) -> pd.DataFrame:
        """The "mean", "median", "std" or "cri" of each row's outcome.

        `treatment=` gives every row that level. `mu=True` leaves out the noise, `effect=True` gives
        the row's effect against the control, and `propensity=True` its chance of the treatment.
        """
        return on_rows_of(self._on(data, prediction_line(summary), options), data, self._index)

    def reps(self, nreps: int, data: Data = None, **options: Any) -> pd.DataFrame:
        """Replicated outcomes, each from a draw chosen at random."""
        result = self._on(data, f"bayesreps _new_rep*, nreps({nreps})", options)
        return on_rows_of(result, data, self._index)

    def inclusion(self) -> pd.DataFrame:
        """Each covariate's importance, its splits, and how much the propensity rests on it."""
        return self.tables["inclusion"].copy()

    def dependence(
        self, variables: str | Sequence[str] | None = None, data: Data = None, **options: Any
    ) -> pd.DataFrame:
        """Partial dependence: a row for each covariate, value and treatment.

        Options: effect, npoints, nrows, clevel and hpd.
        """
        result = self._on(data, f"bayesbart dependence {_listed(variables)},", options)
        table = result.tables["dependence"]
        table.insert(0, "variable", [row.rpartition(":")[0] for row in table.index])
        table.attrs["notes"] = result.notes
        return table.reset_index(drop=True)

    def graph(self, kind: str = "diagnostics", specs: Specs = None, **options: Any) -> Result:
        """As for any chains; also "inclusion", "ppcheck", and "dependence" on the `specs`."""
        if scan.spelt(kind, ["DEPendence"]):
            data = options.pop("data", None)
            return self._on(data, f"bayesgraph dependence {_listed(specs)},", options)
        return super().graph(kind, specs, **options)


def bayesbart(
    model: str, *, data: pd.DataFrame | FileName | Session, treatment: str, **options: Any
) -> BartFit:
    """Estimate treatment effects by Bayesian additive regression trees.

    `model` is the outcome and the covariates, such as "y x1 x2 i.g if x1 > 0". Options are
    keywords: `control="placebo"`, `population=True`, `rseed=14`, `saving="fit"`.
    """
    from bridge.commands.analyses.bayesbart import OPTIONS

    if not (isinstance(treatment, str) and treatment):
        raise BridgeError("treatment= needs the name of a variable.")
    check_names(options, "bayesbart", OPTIONS)
    session, model = data if isinstance(data, Session) else Session(data), scan.tidy(model)
    written = _written({"treatment": treatment, **options}, "control")
    comma = "" if len(scan.split(model, ",")) > 1 else ","
    result = run_keeping_fit(session, f"bayesbart {model}{comma} {written}")
    for verdict in verdict_on(session.state.draws().metadata["problems"]):
        warnings.warn(verdict, ConvergenceWarning, stacklevel=2)
    return BartFit(session, result, index_of(data))
