"""Choose the estimation sample: `if`, `in`, weights and missing values."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Bools, Floats
from bridge.errors import BridgeError, Code, counted, listed
from bridge.graph.nodes import Node, data
from bridge.model.expressions import Scope
from bridge.model.variables import Variables, label_of
from bridge.syntax.model import Formula, Qualifiers
from bridge.syntax.varlist import Atom


@dataclass(frozen=True)
class Sample:
    scope: Scope
    weight: Node | None
    dropped: int
    notes: list[str]
    required: list[str]
    """The variables that must not be missing."""

    @property
    def size(self) -> int:
        """The number of observations, which frequency weights multiply."""
        return int(self.weight.value.sum()) if self.weight else len(self.scope.rows)


def select_sample(variables: Variables, qualifiers: Qualifiers, used: Iterable[Atom]) -> Sample:
    count = variables.data.row_count
    if not count:
        raise BridgeError("No observations: the data have no rows.", Code.NO_OBSERVATIONS)
    everything = Scope(variables)

    def values_of(formula: Formula) -> Floats:
        if formula.values is not None:
            return formula.values
        return np.broadcast_to(everything.translate(formula.tree).value, count)

    keep = np.ones(count, bool) if qualifiers.rows is None else in_range(qualifiers.rows, count)
    if qualifiers.condition:
        keep &= values_of(qualifiers.condition) != 0
        if not keep.any():
            raise BridgeError(
                f"No observations are left: none satisfies if {qualifiers.condition.text}.",
                Code.NO_OBSERVATIONS,
            )

    weight = values_of(qualifiers.weight) if qualifiers.weight else None
    atoms = {label_of(atom): atom for atom in used}
    required = list(atoms)
    columns = ((name, variables.codes(atom)) for name, atom in atoms.items())
    weights = [(qualifiers.weight.text, weight)] if qualifiers.weight and weight is not None else []
    complete, missing = keep.copy(), {}
    for name, values in itertools.chain(columns, weights):
        lacking = np.isnan(values) & keep
        complete &= ~lacking
        missing[name] = np.count_nonzero(lacking)
    culprits = [f"{name} ({count:,})" for name, count in missing.items() if count]
    dropped = int(keep.sum() - complete.sum())
    if not complete.any():
        raise BridgeError(
            f"No observations are left: each has a missing value, in {listed(culprits)}.",
            Code.NO_OBSERVATIONS,
        )
    if qualifiers.weight and weight is not None:
        complete &= _positive_weights(weight, complete, qualifiers.weight.text)
    scope = Scope(variables, np.flatnonzero(complete))
    note = f"{counted(dropped, 'observation')} dropped for missing values in {listed(culprits)}."
    weight_node = None if weight is None else data(weight[complete], scope.axis)
    return Sample(scope, weight_node, dropped, [note] if dropped else [], required)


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
