"""bayesfactor, from Python."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bridge.api.results import Chains, FileName
from bridge.api.unsaved import run_keeping_fit
from bridge.commands.keywords import as_options
from bridge.commands.session import Session
from bridge.errors import BridgeError
from bridge.report.result import Result
from bridge.syntax import scan

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class BayesFactors(Result):
    """Printing it shows the tables. `chains` holds the draws, if any were asked for."""

    chains: Chains | None = None

    @property
    def table(self) -> pd.DataFrame:
        """A row for each comparison, with the columns bf, logbf and error."""
        return next(iter(self.raw_tables.values())).to_frame()

    def _single(self, name: str) -> float:
        if name not in self.scalars:
            raise AttributeError(f"There are several comparisons: use .table[{name!r}].")
        return self.scalars[name]

    @property
    def bf(self) -> float:
        return self._single("bf")

    @property
    def logbf(self) -> float:
        return self._single("logbf")


def _typed(counts: ArrayLike) -> str:
    if (table := np.asarray(counts, object)).ndim != 2:
        raise BridgeError("counts= needs a table with rows and columns.")
    if "All" in getattr(counts, "columns", ()) and "All" in getattr(counts, "index", ()):
        raise BridgeError("counts= has totals, named All. Give the table without its margins.")
    try:
        return " \\ ".join(" ".join(f"{float(count):.17g}" for count in row) for row in table)
    except (TypeError, ValueError):
        raise BridgeError("counts= must hold only numbers.") from None


def bayesfactor(
    command: str,
    data: pd.DataFrame | FileName | Session | None = None,
    *,
    counts: ArrayLike | None = None,
    **options: Any,
) -> BayesFactors:
    """Default Bayes factors, as R's BayesFactor package gives them.

    `command` is "ttest x", "ttest x == y", "tabulate a b", "regress y x1 x2" or "anova y a##b",
    with if, in and weights if wanted. Options are keywords: `by="g"`, `nullinterval=(0, np.inf)`,
    `plan="joint"`, `random=["id", "item"]`, `rscale="wide"`, `draws=True`. For a table that is
    already counted, such as `pd.crosstab()` gives, write `bayesfactor("tabulate", counts=table)`.
    """
    if not isinstance(command, str):
        raise BridgeError('The command comes first, as text: bayesfactor("ttest x", data).')
    session, command = data if isinstance(data, Session) else Session(data), scan.tidy(command)
    if counts is not None:
        if data is not None or not scan.spelt(command, ["TABulate"]):
            raise BridgeError('counts= goes with the command "tabulate" alone, and with no data.')
        command += f" {_typed(counts)}"
    if isinstance(factors := options.get("random"), list | tuple):
        options["random"] = " ".join(map(str, factors)) or None
    result = run_keeping_fit(session, f"bayesfactor {command}, {as_options(options)}")
    state, has_draws = session.state, "summary" in result.raw_tables
    chains = Chains(state.draws(), state.data_file) if has_draws else None
    return BayesFactors(**vars(result), chains=chains)
