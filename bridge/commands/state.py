"""What commands share within a session."""

import secrets
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.commands.ereturn import Returned
from bridge.commands.estimates import Estimates, holds_fit
from bridge.errors import BridgeError, Code
from bridge.evaluators.calling import OwnFunction
from bridge.evaluators.host import Host
from bridge.formats.dataset import Dataset
from bridge.post.prediction import Statistic
from bridge.report.graph import Page
from bridge.report.result import Result
from bridge.syntax.model import Qualifiers

_SEED_RANGE = 2**31


@dataclass(frozen=True)
class Analysis:
    """What e() holds of draws that have an estimation sample, but no model of bayesmh."""

    chains: Chains
    returned: Returned
    sample: tuple[object, Ints]
    """The `row_order` of the data, and the rows used."""


def holds_trees(chains: Chains) -> bool:
    return "bart" in chains.metadata


@dataclass
class State:
    data: Dataset | None = None
    data_file: Path | None = None
    estimates: Estimates | None = None
    posted: Result | None = None
    """The active fit as it was first reported, which is what e() holds."""
    stored: dict[str, tuple[Estimates, Result]] = field(default_factory=dict)
    loaded: Chains | None = None
    """Draws without their fit, which serve while there is no fit."""
    on_disk: Chains | None = None
    """The draws that were last read from a file, or saved whole in one."""
    unsaved: Chains | None = None
    """Draws that are in no file, although a command has tried to save them."""
    analysis: Analysis | None = None
    graph: list[Page] = field(default_factory=list)
    statistics: dict[str, Statistic] = field(default_factory=dict)
    """The user's own, for predictive checks."""
    simulators: dict[str, OwnFunction] = field(default_factory=dict)
    """The user's functions, under the names simulate and expected."""
    observed: Floats | None = None
    """The outcomes of a function that brings its own data."""
    host: Host = field(default_factory=Host)
    executor: Executor | None = None
    seeds: np.random.Generator | None = field(default=None, repr=False)
    """Set by `set seed`. It gives the seed of each run that has no rseed()."""

    def dataset(self) -> Dataset:
        if self.data is None:
            raise BridgeError("There are no data: give --data FILE, data= in Python, or use FILE.")
        return self.data

    def data_for(self, qualifiers: Qualifiers, words: str) -> tuple[Qualifiers, Dataset]:
        """With the variables that `words` could mean. A live host works out `qualifiers` itself."""
        return self.host.data_for(qualifiers, words) or (qualifiers, self.dataset())

    def next_seed(self) -> int:
        if self.seeds:
            return int(self.seeds.integers(_SEED_RANGE))
        seed = self.host.seed()
        return secrets.randbelow(_SEED_RANGE) if seed is None else seed

    def active(self) -> tuple[Estimates, Result]:
        self._refuse_bare_draws()
        if self.estimates is None or self.posted is None:
            raise BridgeError(
                "There are no results to replay. Fit a model first: bayesmh y x, ...",
                Code.NO_ESTIMATES,
            )
        return self.estimates, self.posted

    def active_analysis(self) -> Analysis | None:
        is_active = self.analysis and self.analysis.chains is self.loaded and not self.estimates
        return self.analysis if is_active else None

    def has_trees(self) -> bool:
        """Whether the active results are those of bayesbart."""
        self._recall()
        return self.estimates is None and self.loaded is not None and holds_trees(self.loaded)

    def _recall(self) -> None:
        """A host's own active results are read only by a command that needs them."""
        if not (self.estimates or self.loaded) and (chains := self.host.active_chains()):
            self.loaded = chains
            if holds_fit(chains):
                self.estimates = Estimates.of(chains, "The file of the active results")

    def _refuse_bare_draws(self) -> None:
        if self.loaded and self.estimates is None:
            if holds_trees(self.loaded):
                raise BridgeError(
                    "This is not available after bayesbart. Type bayesbart to see its results "
                    "again, and keep them with chains save FILE.",
                    Code.NO_ESTIMATES,
                )
            raise BridgeError(
                "The active results are draws without their model, which this needs. "
                "bayesstats summary shows them.",
                Code.NO_ESTIMATES,
            )

    def fit(self) -> Estimates:
        self._recall()
        self._refuse_bare_draws()
        if self.estimates is None:
            raise BridgeError("There is no fit. Fit a model first.", Code.NO_ESTIMATES)
        return self.estimates

    def draws_if_any(self) -> Chains | None:
        self._recall()
        return self.estimates.chains if self.estimates else self.loaded

    def draws(self) -> Chains:
        if chains := self.draws_if_any():
            return chains
        raise BridgeError(
            "There are no results. Fit a model first, or name saved draws with using FILE.",
            Code.NO_ESTIMATES,
        )

    def named(self, names: list[str]) -> dict[str, Estimates]:
        """Stored fits. With no names, or as `.`, the active one."""
        found: dict[str, Estimates] = {}
        for name in names or ["."]:
            if name == ".":
                is_taken = "active" in [*names, *self.stored]
                found["_active" if is_taken and len(names) > 1 else "active"] = self.fit()
            elif name in ("_all", "*"):
                if not (everything := [*self.stored, *self.host.stored_names()]):
                    raise BridgeError("No results are stored.", Code.NO_ESTIMATES)
                found |= self.named(everything)
            elif name in self.stored:
                found[name] = self.stored[name][0]
            elif chains := self.host.stored_chains(name):
                found[name] = Estimates.of(chains, name)
            else:
                raise BridgeError(f"No results are stored as {name}.", Code.NOT_FOUND)
        return found
