"""Which parameters a fit's table shows, and on which scale."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bridge.chains.chains import Chains
from bridge.errors import BridgeError, listed
from bridge.model.build import Model
from bridge.model.priors.shrinkage import LOCAL
from bridge.post.selection import Quantities, effects_in, without
from bridge.syntax.bayesmh import Bayesmh
from bridge.syntax.references import Reference
from bridge.syntax.reporting import Reporting


@dataclass(frozen=True)
class Display:
    hidden: list[str] = field(default_factory=list)
    """Unless show() names them."""
    empty: list[str] = field(default_factory=list)
    coefficients: list[str] = field(default_factory=list)
    """Those that eform exponentiates."""
    ratios: dict[str, str] = field(default_factory=dict)
    """Headings by option, with the default's under "". Without one, coefficients are shown."""
    variances: dict[str, str] = field(default_factory=dict)
    """What melabel calls the variance components."""
    ratio: str = ""
    """The option of that kind that the fit was given."""
    percentiles: list[float] = field(default_factory=list)
    """If there are any, the table has them and the mode."""

    @classmethod
    def of(cls, model: Model, command: Bayesmh) -> "Display":
        parameters, outcomes = model.parameters, model.declared.outcomes
        is_main = any(name in parameters.forms for name in outcomes)
        return cls(
            [str(p) for prior in model.priors if prior.origin == LOCAL for p in prior.subjects],
            [f"{name}:{x}" for name, design in parameters.forms.items() for x in design.empty],
            [
                str(p)
                for p in parameters.positions
                if p.coefficient and not p.among and (p.equation in outcomes or not is_main)
            ],
            dict(command.wrapped.ratios) if command.wrapped else {},
            dict(command.wrapped.variances) if command.wrapped else {},
            command.reporting.ratio,
            list(model.analysis.percentiles) if model.analysis else [],
        )

    def heading(self, reporting: Reporting) -> str:
        """That of the means, if the coefficients are exponentiated."""
        if reporting.ratio == "eform" and self.coefficients:
            return reporting.ratio_heading
        if reporting.ratio and reporting.ratio not in (*self.ratios, "coefficients"):
            cause = "the model has no linear form" if reporting.ratio == "eform" else "try eform"
            raise BridgeError(f"Option {reporting.ratio} is not allowed here: {cause}.")
        return self.ratios.get(reporting.ratio, "")

    def shown(self, chains: Chains, reporting: Reporting) -> Chains:
        left_out = {*self.hidden, *effects_in(chains), *named(chains, reporting.hide)}
        if reporting.show:
            left_out = {*chains.layout} - {*named(chains, reporting.show)}
        if reporting.effects is not None:
            left_out -= {*named(chains, reporting.effects)} or effects_in(chains)
        left_out |= set() if reporting.style.has_empty_cells else {*self.empty}
        if not (kept := without(chains, left_out)).names:
            raise BridgeError("No parameter is left to show.")
        if reporting.by_variances and not self.variances:
            raise BridgeError("Option melabel is for multilevel commands, such as mixed.")
        if not self.heading(reporting):
            return kept
        is_ratio = np.isin(kept.names, self.coefficients)
        return replace(kept, draws=np.where(is_ratio, np.exp(kept.draws), kept.draws))

    def remarks(self, shown: Chains, reporting: Reporting) -> list[str]:
        plain = [f"{{{name}}}" for name in shown.names if name not in self.coefficients]
        others = f", unlike {listed(plain, 4)}" * bool(plain)
        notes = [f"The coefficients are exponentiated, draw by draw{others}."]
        hidden = [name for name in self.hidden if name not in shown.names]
        notes *= bool(self.heading(reporting))
        example = f"show({{{hidden[0].partition(':')[0]}:}})" if hidden else ""
        return notes + [
            f"The horseshoe's local scales are kept, but hidden: see {example}."
        ] * bool(hidden)


def named(chains: Chains, references: Sequence[Reference]) -> list[str]:
    return [name for reference in references for name in Quantities(chains).names(reference)]
