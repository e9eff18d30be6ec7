"""What a command may ask of whoever sent it: a live Stata, a do-file, or nobody."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from bridge.evaluators.stata.reader import Line, read_file
from bridge.model.variables import Constants

if TYPE_CHECKING:
    from bridge.chains.chains import Chains
    from bridge.evaluators.contract import Contract
    from bridge.evaluators.programs import Program
    from bridge.formats.dataset import Dataset
    from bridge.model.sample import Sample
    from bridge.syntax.model import Qualifiers


class Host(Constants):
    """This one only finds programs, in .ado files."""

    shows_graphs = False

    def __init__(self) -> None:
        self.folders = [Path()]
        self.default_storage = "float"
        self.labels: dict[str, str] = {}
        """What the table shows in place of some coefficients' names."""
        self.families: dict[str, dict[str, Line]] = {}

    def macro(self, name: str) -> str:
        return ""

    def program(self, name: str) -> Line | None:
        found = [path for folder in self.folders if (path := folder / f"{name}.ado").is_file()]
        return self.program_in(found[0] if found else None, name)

    def program_in(self, path: Path | None, name: str) -> Line | None:
        if path is None:
            return None
        self.families[str(path)] = {x.program_name: x for x in read_file(path) if x.program_name}
        return self.families[str(path)].get(name)

    def called(self, name: str, caller: Line) -> Line | None:
        """The other programs of an .ado file are its own, and come first within it."""
        return self.families.get(caller.file, {}).get(name) or self.program(name)

    def data_for(
        self, qualifiers: Qualifiers, command: str | None
    ) -> tuple[Qualifiers, Dataset] | None:
        """The host's own data: all variables, or those that a command could mean."""
        return None

    def seed(self) -> int | None:
        return None

    def active_chains(self) -> Chains | None:
        return None

    def stored_names(self) -> list[str]:
        """Of the results that the host itself has stored."""
        return []

    def stored_chains(self, name: str) -> Chains | None:
        return None

    def mark_sample(self, sample: Sample, is_fitting: bool) -> None:
        """The model is sound. If it `is_fitting`, earlier results are about to be replaced."""

    def evaluator(self, contract: Contract) -> Program | None:
        """The evaluator that a command names, if the host itself can run it."""
        return None
