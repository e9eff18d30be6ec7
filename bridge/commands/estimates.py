"""A finished fit, and how it is shown, at first and on replay."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.chains.classical import gelman_rubin
from bridge.chains.diagnostics import Diagnostics, diagnose, effective_size
from bridge.commands.display import Display
from bridge.errors import BridgeError
from bridge.formats.dataset import Dataset
from bridge.formats.draws.registry import read_chains
from bridge.model.build import Model
from bridge.post.criteria import harmonic_mean
from bridge.post.selection import without_effects
from bridge.post.summary import percentile_grids, summarise, with_percentiles
from bridge.report import estimates as layout
from bridge.report.numbers import general, significant
from bridge.report.result import Result, Table, json_number
from bridge.sampling.verdict import doubtful_means
from bridge.syntax.model import Qualifiers
from bridge.syntax.reporting import Reporting

_SHOWN = (
    "model_summary",
    "brief_summary",
    "block_summary",
    "structure",
    "groups",
    "remarks",
    "level_labels",
    "route",
)
_METHOD_TITLES = {
    "conjugate": "Direct sampling (conjugate)",
    "independence": "Independence Metropolis-Hastings sampling",
    "mixture": "Mixture Metropolis-Hastings sampling",
    "nuts": "No-U-turn sampling",
    "nuts-gibbs": "No-U-turn and Gibbs sampling",
    "gibbs": "Metropolis-Hastings and Gibbs sampling",
    "refresh": "Blockwise Metropolis-Hastings sampling",
    "several": "Several samplers",
    "rwmh": "Random-walk Metropolis-Hastings sampling",
}


@dataclass(frozen=True)
class Estimates:
    chains: Chains
    diagnostics: Diagnostics
    """Of `main`, as are the initial values."""
    scalars: dict[str, float]
    macros: dict[str, str]
    model_summary: str
    brief_summary: str
    """Without its expressions."""
    block_summary: str
    structure: str
    """Which random effects there are."""
    groups: str
    by_chain: Table
    """Each chain's acceptance rate, then its initial values."""
    problems: list[str]
    remarks: list[str]
    """Shown under the table."""
    level_labels: dict[str, str]
    route: str
    """How an evaluator was run, and why."""
    display: Display
    criteria: dict[str, Floats]
    """DIC and the Laplace-Metropolis estimate, for each chain."""
    sample: tuple[object, Ints] | None = None
    """The `row_order` of the data, and the rows used. A saved fit has none."""
    model: Model | None = None
    data: tuple[Qualifiers, Dataset] | None = None
    """Nor has it these."""
    cautions: Sequence[str] = ()
    """What the draws alone do not show: a default prior that matters, or several modes."""

    @cached_property
    def main(self) -> Chains:
        return without_effects(self.chains)

    def description(self) -> dict[str, Any]:
        """What a saved file holds beside the draws, which is enough to show the fit again."""
        return {
            "command": self.macros["cmdline"],
            "method": self.macros["method"],
            "problems": self.problems,
            "scalars": {name: json_number(value) for name, value in self.scalars.items()},
            "macros": self.macros,
            "by_chain": [list(map(json_number, row)) for row in self.by_chain.values.tolist()],
            "shown": {name: getattr(self, name) for name in (*_SHOWN, "cautions")},
            "display": asdict(self.display),
            "criteria": {k: list(map(json_number, x.tolist())) for k, x in self.criteria.items()},
        }

    @classmethod
    def read(cls, path: Path) -> "Estimates":
        return cls.of(read_chains([path]), str(path))

    @classmethod
    def of(cls, chains: Chains, origin: str) -> "Estimates":
        about, main = chains.metadata, without_effects(chains)
        try:
            rows = [str(chain + 1) for chain in range(len(chains.draws))]
            return cls(
                chains=chains,
                diagnostics=diagnose(main.draws),
                scalars={k: math.nan if v is None else v for k, v in about["scalars"].items()},
                macros=about["macros"],
                by_chain=Table(rows, ["arate", *main.names], np.array(about["by_chain"], float)),
                problems=about["problems"],
                display=Display(**about["display"]),
                criteria={name: np.array(own, float) for name, own in about["criteria"].items()},
                cautions=cautions_on(chains),
                **{name: about["shown"][name] for name in _SHOWN},
            )
        except (KeyError, TypeError, ValueError):
            raise BridgeError(f"{origin} holds draws, but not the fit that made them.") from None

    @property
    def verdict(self) -> list[str]:
        return verdict_on(self.problems)

    @property
    def can_predict(self) -> bool:
        """An outcome needs its recipe. A function without one is given a simulator instead."""
        return bool(self.chains.metadata.get("recipe")) or not self.macros["depvars"]

    def criterion(self, name: str, numbers: list[int] | None = None) -> float:
        """DIC, or the log marginal likelihood by some method. Ours always rests on all chains."""
        if name == "default":
            return self.scalars["lml"]
        own = harmonic_mean(self.chains) if name == "hmean" else self.criteria[name]
        return float(own[np.array(numbers) - 1 if numbers else slice(None)].mean())

    def _summary(self, chains: Chains, diagnostics: Diagnostics, reporting: Reporting) -> Table:
        levels = self.display.percentiles
        table = summarise(chains, diagnostics, reporting)
        return with_percentiles(table, chains, levels, has_mode=bool(levels))

    def result(self, reporting: Reporting, notes: list[str]) -> Result:
        table = self._summary(self.main, self.diagnostics, reporting)
        tables, shown = {"summary": table}, self.display.shown(self.chains, reporting)
        if shown.names != self.main.names or self.display.heading(reporting):
            tables = {
                "summary": self._summary(shown, diagnose(shown.draws), reporting),
                "parameters": table,
            }
        cautions = [*self.cautions, *doubtful_means(self.diagnostics, self.main.names)]
        remarks = [*cautions, *self.remarks, *self.display.remarks(shown, reporting)]
        remarks = list(dict.fromkeys(remarks))
        efficiency = table.column("ess") / self.chains.log_likelihood.size
        # A discrete parameter that keeps one value has no efficiency.
        efficiency = efficiency[~np.isnan(efficiency) | np.isnan(efficiency).all()]
        scalars = self.scalars | {
            "clevel": reporting.level,
            "hpd": int(reporting.hpd),
            "batch": reporting.batch,
            "eff_min": float(efficiency.min()),
            "eff_avg": float(efficiency.mean()),
            "eff_max": float(efficiency.max()),
        }
        if not scalars.get("rhat_max", 0) > 0:
            scalars["rhat_max"] = float(np.fmax.reduce(self.diagnostics.rhat))
        if len(self.chains.draws) > 1:
            scalars["Rc_max"] = float(
                np.fmax.reduce([gelman_rubin(x).Rc for x in self.main.draws.transpose(2, 0, 1)])
            )
        title = reporting.title or self.macros["title"]
        method = "gibbs" if "(Gibbs)" in self.block_summary else self.macros["method"]
        marginal = {"lml": self.criterion(reporting.marginal_method)}
        parts = [
            reporting.structure and self.structure,
            reporting.model_summary
            and (self.model_summary if reporting.expressions else self.brief_summary),
            reporting.block_summary and self.block_summary,
            reporting.initial_summary and self._initial_summary(),
            reporting.chains_detail and self._chains_detail(),
            reporting.groups and reporting.header and self.groups,
            reporting.header and layout.header(title, _METHOD_TITLES[method], scalars | marginal),
            reporting.header and "\n".join(layout.wrapped(self.route)),
            layout.paragraphs("Warning", self.verdict),
            reporting.table and self._table(tables["summary"], shown, reporting, remarks),
        ]
        return Result(
            self.macros.get("prefix", self.macros["cmd"]),
            "\n\n".join(part for part in parts if part),
            [*notes, *filter(None, [self.route]), *self.verdict, *remarks],
            scalars,
            self.macros | {"title": title},
            tables,
            cautions=[*self.verdict, *cautions],
        )

    def _table(self, table: Table, shown: Chains, reporting: Reporting, remarks: list[str]) -> str:
        given = (
            reporting.level,
            reporting.hpd,
            reporting.style,
            self.display.heading(reporting) or "Mean",
        )
        other = self.display.variances if reporting.by_variances else {}
        rows, order = ([other.get(x, x) for x in own] for own in (table.rows, shown.layout))
        renamed = Table(rows, table.columns, table.values)
        text = layout.summary_table(renamed, order, self.level_labels, *given)
        text = "\n\n".join([text, *percentile_grids(renamed, self.level_labels)])
        return "\n".join(filter(None, [text, layout.paragraphs("Note", remarks)]))

    def _initial_summary(self) -> str:
        names = self.by_chain.columns[1:]
        lines = [
            f"Chain {chain}: "
            + " ".join(f"{{{n}}} {general(v)}" for n, v in zip(names, row[1:], strict=True))
            for chain, row in zip(self.by_chain.rows, self.by_chain.values, strict=True)
        ]
        return layout.listing("Initial values", lines)

    def _chains_detail(self) -> str:
        lines = []
        for chain, draws, rate in zip(
            self.by_chain.rows, self.main.draws, self.by_chain.column("arate"), strict=True
        ):
            efficiency = np.array([effective_size(x[None]) for x in draws.T]) / len(draws)
            figures = ", ".join(
                f"{name} {significant(f(efficiency))}"
                for name, f in (("min", np.min), ("avg", np.mean), ("max", np.max))
            )
            lines.append(
                f"Chain {chain}: acceptance rate {significant(rate)}; efficiency {figures}"
            )
        return layout.listing("Chains", lines)


def holds_fit(chains: Chains) -> bool:
    return "macros" in chains.metadata


def cautions_on(chains: Chains) -> list[str]:
    """Return the cautions that the fit of these draws recorded, if they come from one."""
    return list(chains.metadata.get("shown", {}).get("cautions", ()))


def verdict_on(problems: list[str]) -> list[str]:
    """One sentence if a fit has not converged, else none."""
    return [f"This fit has not converged: {'; '.join(problems)}."] * bool(problems)
