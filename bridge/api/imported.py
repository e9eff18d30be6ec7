"""Chains that were read from files, which warn as a fit does if they have not converged."""

import warnings
from functools import cached_property
from typing import Any

from bridge.api.results import Chains, ConvergenceWarning
from bridge.chains.chains import Chains as StoredChains
from bridge.commands.chain_verdict import judge_chains
from bridge.commands.keywords import Specs
from bridge.report.estimates import paragraphs
from bridge.report.result import Result
from bridge.threads import numerical_work


class ImportedChains(Chains):
    """Draws from `read_chains`. `sources` names the files, and any object, that they came from.

    They are judged when first shown or summarised, so that reading and converting stay quick.
    """

    def __init__(self, stored: StoredChains, sources: list[str], notes: list[str]) -> None:
        super().__init__(stored)
        self.sources, self.notes = sources, notes

    @cached_property
    def verdict(self) -> list[str]:
        """One sentence with the reasons if the chains have not converged, and otherwise none."""
        with numerical_work():
            return judge_chains(self._stored)

    @property
    def converged(self) -> bool:
        return not self.verdict

    def __repr__(self) -> str:
        return "\n".join(filter(None, [super().__repr__(), paragraphs("Warning", self.verdict)]))

    def run(self, command: str) -> Result:
        return _warn_of_verdict(super().run(command))

    def graph(self, kind: str = "diagnostics", specs: Specs = None, **options: Any) -> Result:
        return _warn_of_verdict(super().graph(kind, specs, **options))


def _warn_of_verdict(result: Result) -> Result:
    if result.scalars.get("converged") == 0:
        warnings.warn(result.cautions[0], ConvergenceWarning, stacklevel=4)
    return result
