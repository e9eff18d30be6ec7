"""A finished fit of bayesbart. Its chains carry all of it, so it outlives a session in any file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from bridge.analyses.bart.model import CausalForest
from bridge.analyses.bart.study import Study
from bridge.chains.chains import Chains
from bridge.chains.diagnostics import diagnose
from bridge.commands.ereturn import Returned
from bridge.commands.estimates import verdict_on
from bridge.commands.state import State, holds_trees
from bridge.errors import BridgeError, Code
from bridge.formats.draws.registry import read_chains
from bridge.model.recipe import qualifiers_from
from bridge.post.summary import covariance, summarise
from bridge.report.estimates import paragraphs, summary_table, wrapped
from bridge.report.posterior import titled
from bridge.report.result import Result, Table
from bridge.syntax.reporting import Reporting

_TITLE = "Treatment effects by BART"
_STATAS_ROWS = {"b": "mean", "se": "sd", "z": "", "pvalue": "", "ll": "lower", "ul": "upper"}
_STATAS_ROWS |= {"df": "", "crit": "", "eform": ""}


@contextmanager
def _unless_damaged() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        raise BridgeError("These results of bayesbart are damaged, and cannot be used.") from None


class BartFit:
    def __init__(self, chains: Chains) -> None:
        self.chains, about = chains, chains.metadata
        with _unless_damaged():
            self.study = Study.described(about["bart"]["study"])
            self.macros = {name: str(text) for name, text in about["bart"]["macros"].items()}
            self.scalars = {name: x + 0 for name, x in about["scalars"].items()}
            self.size = int(self.scalars["N"])
            self.verdict, self._remarks = verdict_on(about["problems"]), about["shown"]["remarks"]
            self._labels = about["shown"]["level_labels"]
            self.qualifiers = qualifiers_from([x and str(x) for x in about["bart"]["qualifiers"]])
            rows, columns, values = about["bart"]["inclusion"]
            cells = np.array(values, float).reshape(len(self.study.covariates) + 1, len(columns))
            self.inclusion = Table(list(map(str, rows)), list(map(str, columns)), cells)

    @classmethod
    def of(cls, state: State, path: Path | None = None) -> "BartFit":
        """The active results, or those in a file."""
        if path and holds_trees(chains := read_chains([path])):
            return cls(chains)
        if path:
            raise BridgeError(f"{path} holds no trees. Here, using takes a fit of bayesbart.")
        if not state.has_trees():
            raise BridgeError(
                "This needs the results of bayesbart: bayesbart y xvars, treatment(z).",
                Code.NO_ESTIMATES,
            )
        return cls(state.draws())

    @cached_property
    def forest(self) -> CausalForest:
        study, draws = self.study, math.prod(self.chains.draws.shape[:2])
        with _unless_damaged():
            shape = draws, len(study.owners), len(study.treatment.levels)
            return CausalForest.described(self.chains.metadata["bart"]["forest"], shape)

    def result(self, reporting: Reporting, notes: list[str]) -> Result:
        chains = self.chains
        table = summarise(chains, diagnose(chains.draws), reporting)
        labels = self._labels if reporting.style.has_labels else {}
        shown = summary_table(table, chains.layout, labels, reporting.level, reporting.hpd)
        parts = [
            reporting.header and self._header(reporting.title or _TITLE, table),
            paragraphs("Warning", self.verdict),
            reporting.table and "\n".join([shown, paragraphs("Note", self._remarks)]),
        ]
        return Result(
            "bayesbart",
            "\n\n".join(part for part in parts if part),
            [*notes, *self.verdict, *self._remarks],
            self.scalars | {"clevel": reporting.level, "hpd": int(reporting.hpd)},
            self.macros | {"title": reporting.title or _TITLE},
            {"summary": table, "inclusion": self.inclusion},
        )

    def _header(self, title: str, table: Table) -> str:
        study, (count, length, _) = self.study, self.chains.draws.shape
        is_average = np.array(table.rows) != "sigma"
        least = np.minimum(table.column("ess_bulk"), table.column("ess_tail"))[is_average].min()
        figures = [
            ("Number of obs", f"{self.size:,}"),
            ("Number of chains", f"{count:,}"),
            ("MCMC sample size", f"{count * length:,}"),
            ("Least ESS of an average", f"{least:,.0f}" if least >= 0 else "."),
        ]
        outcome, treatment = study.outcome, study.treatment
        control, *_ = treatment.levels.values()
        *_, event = outcome.levels.values() or [""]
        lines = [
            f"Outcome:    {outcome.name}, "
            + (f"probit for the chance of {event}" if event else "normal"),
            f"Treatment:  {treatment.name}, against {control}",
            f"Covariates: {' '.join(own.name for own in study.covariates)}",
        ]
        return "\n".join(
            [titled(title, figures), *(x for y in lines for x in wrapped(y, " " * 12))]
        )

    def returned(self, result: Result) -> Returned:
        summary, names = result.raw_tables["summary"], self.chains.names

        def rows(**columns: str) -> Table:
            missing = np.full(len(names), np.nan)
            values = [summary.column(x) if x else missing for x in columns.values()]
            return Table(list(columns), names, np.array(values))

        matrices = {x: rows(**{x: x}) for x in summary.columns if x not in ("lower", "upper")}
        matrices |= {"cri": rows(lower="lower", upper="upper"), "inclusion": self.inclusion}
        matrices["Cov"] = Table(names, names, covariance(self.chains.draws))
        if np.isfinite(matrices["Cov"].values).all():
            matrices |= {"b": rows(y1="mean"), "V": matrices["Cov"]}
        (table := rows(**_STATAS_ROWS)).values[-1] = 0
        return Returned(result.scalars, result.macros, matrices, table)
