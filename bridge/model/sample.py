"""Choose the estimation sample: `if`, `in`, weights and missing values."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from bridge.arrays import Bools, Floats, Ints
from bridge.errors import BridgeError, Code, counted, listed
from bridge.formats.dataset import Dataset
from bridge.graph.nodes import Node, data
from bridge.model.expressions import Scope
from bridge.model.variables import Variables, label_of
from bridge.syntax.model import Formula, Qualifiers
from bridge.syntax.varlist import Atom


@dataclass(frozen=True)
class TrimmedDataset(Dataset):
    """Data from which the host has already dropped rows for missing values, as R's formulas do."""

    dropped: int = 0
    missing: Mapping[str, int] = field(default_factory=dict)
    """In how many of those rows each variable was missing, by the host's name for it."""


def _culprits(missing: Mapping[str, int]) -> str:
    return listed(f"{name} ({count:,})" for name, count in missing.items() if count)


def _dropped_notes(dropped: int, missing: Mapping[str, int]) -> list[str]:
    where = f" in {_culprits(missing)}" if any(missing.values()) else ""
    return (
        [f"{counted(dropped, 'observation')} dropped for missing values{where}."] if dropped else []
    )


def dropped_by_host(data: Dataset) -> tuple[int, list[str]]:
    """Return how many rows never reached the engine for their missing values, and a note of it."""
    if not isinstance(data, TrimmedDataset):
        return 0, []
    return data.dropped, _dropped_notes(data.dropped, data.missing)


@dataclass(frozen=True)
class Sample:
    scope: Scope
    frequencies: Floats | None
    dropped: int
    notes: list[str]
    required: list[Atom]
    """The variables that must not be missing."""
    surplus: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Rows that are left out for more than those variables and the command's if, in and weights."""

    @cached_property
    def weight(self) -> Node | None:
        return None if self.frequencies is None else data(self.frequencies, self.scope.axis)

    @property
    def counts(self) -> Floats:
        """How many observations each row stands for."""
        return self.weight.value if self.weight else np.ones(len(self.scope.rows))

    @property
    def size(self) -> int:
        """The number of observations, which frequency weights multiply."""
        return int(self.weight.value.sum()) if self.weight else len(self.scope.rows)


def select_sample(
    variables: Variables,
    qualifiers: Qualifiers,
    used: Iterable[Atom],
    own: Qualifiers | None = None,
) -> Sample:
    """An equation's `own` if and in narrow the command's, and its weight replaces that one."""
    count = variables.data.row_count
    if not count:
        raise BridgeError("No observations: the data have no rows.", Code.NO_OBSERVATIONS)
    everything = Scope(variables)

    def values_of(formula: Formula) -> Floats:
        if formula.values is not None:
            return formula.values
        return np.broadcast_to(everything.translate(formula.tree).value, count)

    keep = np.ones(count, bool)
    for given in filter(None, [qualifiers, own]):
        keep &= True if given.rows is None else in_range(given.rows, count)
        keep &= True if given.condition is None else values_of(given.condition) != 0
        if not keep.any():
            test = f"if {given.condition.text}" if given.condition else f"in {given.rows}"
            raise BridgeError(
                f"No observations are left: none satisfies {test}.", Code.NO_OBSERVATIONS
            )

    beyond = keep & (False if qualifiers.group is None else ~qualifiers.group)
    keep &= ~beyond
    # Rows that the host dropped belong to no group of over().
    earlier, notes = dropped_by_host(variables.data) if qualifiers.group is None else (0, [])
    qualifiers = own if own and own.weight else qualifiers
    weight = values_of(qualifiers.weight) if qualifiers.weight else None
    atoms = {label_of(atom): atom for atom in used}
    required = list(atoms.values())
    columns = ((name, variables.codes(atom)) for name, atom in atoms.items())
    weights = [(qualifiers.weight.text, weight)] if qualifiers.weight and weight is not None else []
    complete, missing = keep.copy(), {}
    for name, values in itertools.chain(columns, weights):
        lacking = np.isnan(values) & keep
        complete &= ~lacking
        missing[name] = int(np.count_nonzero(lacking))
    dropped = int(keep.sum() - complete.sum())
    if not complete.any():
        raise BridgeError(
            f"No observations are left: each has a missing value, in {_culprits(missing)}.",
            Code.NO_OBSERVATIONS,
        )
    if qualifiers.weight and weight is not None:
        complete &= _positive_weights(weight, complete, qualifiers.weight.text)
    scope = Scope(variables, np.flatnonzero(complete))
    frequencies = None if weight is None else weight[complete]
    notes = [*notes, *_dropped_notes(dropped, missing)]
    return Sample(scope, frequencies, earlier + dropped, notes, required, np.flatnonzero(beyond))


def narrowed(sample: Sample, kept: Bools, note: str) -> Sample:
    if kept.all():
        return sample
    scope = sample.scope
    return replace(
        sample,
        scope=Scope(scope.variables, scope.rows[kept]),
        frequencies=None if sample.frequencies is None else sample.frequencies[kept],
        notes=[*sample.notes, note],
        surplus=np.union1d(sample.surplus, scope.rows[~kept]),
    )


def joined(samples: Sequence[Sample], widest: Sample) -> Sample:
    """The rows of any of them. They have frequencies only if all agree on those."""
    rows = reduce(np.union1d, [own.scope.rows for own in samples])
    counts = np.full((len(samples), len(rows)), np.nan)
    for own, sample in zip(counts, samples, strict=True):
        own[np.searchsorted(rows, sample.scope.rows)] = sample.counts
    most = np.fmax.reduce(counts)
    is_weighted = (most == np.fmin.reduce(counts)).all() and (most != 1).any()
    return Sample(
        Scope(widest.scope.variables, rows),
        most if is_weighted else None,
        max(own.dropped for own in samples),
        [note for own in samples for note in own.notes],
        widest.required,
        np.union1d(widest.surplus, np.setdiff1d(widest.scope.rows, rows)),
    )


def _positive_weights(weight: Floats, complete: Bools, text: str) -> Bools:
    bad = complete & ((weight < 0) | (weight != np.floor(weight)))
    if bad.any():
        raise BridgeError(
            f"Frequency weights must be whole numbers from 0 up, but {text} is "
            f"{weight[bad.argmax()]:g} in observation {bad.argmax() + 1}."
        )
    if not weight[complete].any():
        raise BridgeError(f"No observations are left: the weight {text} is 0 in all of them.")
    return weight > 0


def in_range(text: str, count: int) -> Bools:
    ends = [end.strip() for end in text.split("/")]
    if len(ends) > 2 or not all(re.fullmatch(r"-?\d{1,18}|[fFlL]", end) for end in ends):
        raise BridgeError(f"in {text} is not a range of observations, such as in 1/100.")
    numbers = [{"f": 1, "l": count}.get(end.lower()) or int(end) for end in ends]
    first, last = (n + count + 1 if n < 0 else n for n in (numbers[0], numbers[-1]))
    if not 1 <= first <= last <= count:
        raise BridgeError(
            f"in {text} is out of range: the data have {counted(count, 'observation')}."
        )
    keep = np.zeros(count, bool)
    keep[first - 1 : last] = True
    return keep
