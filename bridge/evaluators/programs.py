"""What the choice of route needs from an evaluator, in whatever language it is written."""

import math
import zlib
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.arrays import Bools, Floats
from bridge.errors import BridgeError, listed
from bridge.evaluators.contract import Contract
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import select

_MOST_PIECES = 32
MOST_SUMS = 12
"""How many of the vectors that an evaluator sums are kept, counting from the last."""


@dataclass(frozen=True)
class Translation:
    """Each list holds the log likelihood, or log posterior, and then the evaluator's log prior."""

    literal: list[Node]
    strict: list[Node]
    """The same, but missing wherever `summarize` or `na.rm` would drop a row that has failed."""
    summed: Sequence[Node] = ()
    """The vectors that it sums."""


def outputs_of(value: Node, negate: bool) -> list[Node]:
    return [_rejecting(value, negate), constant(0)]


def _rejecting(value: Node, negate: bool) -> Node:
    """With an early `return(-Inf)` as a missing value, from which limits can be read."""
    if value.op == "select":
        return select(value.inputs[0], *(_rejecting(part, negate) for part in value.inputs[1:]))
    if value.is_known and value.value == (-math.inf if negate else math.inf):
        raise BridgeError("it can return an infinitely high density")
    if value.is_known and not math.isfinite(value.value):
        return constant(math.nan)
    return -value if negate else value


class Evaluated(NamedTuple):
    """At each of some points."""

    value: Floats
    log_prior: Floats
    rows_summed: Floats
    """It falls where a sum has left out rows. In Stata it is r(N) afterwards."""
    failed: Bools


def seeds_for(values: Floats, is_surveying: bool) -> list[int]:
    """For a function that draws random numbers. They follow from each point, whatever its batch."""
    return [1 if is_surveying else zlib.crc32(point.tobytes()) >> 1 for point in values]


def in_pieces(values: Floats) -> list[tuple[Floats]]:
    """The tasks of a batch, on an executor."""
    return [(own,) for own in np.array_split(values, min(len(values), _MOST_PIECES))]


class RefusalError(BridgeError):
    """A fault that calling the evaluator back would not mend."""


class Program:
    """A user's evaluator. Its counts are of the work that calling it back has cost."""

    language: str
    is_callable, batch = True, 1000
    outlives_fit = False
    """Whether it can still be called once it is closed."""

    def __init__(self, contract: Contract) -> None:
        self.contract, self.name = contract, contract.statement.program
        self.style: str | None = "total"
        """Stata's are "total", "rows" (replaced) and "made" (generated). None until it is known."""
        self.evaluations = self.round_trips = 0
        self.notes: list[str] = []
        self.is_surveying = False
        """Until sampling starts, every call gets the same random numbers, or no mode is found."""

    def translate(self) -> Translation:
        raise NotImplementedError

    def evaluate(self, values: Floats) -> Evaluated:
        """At values[point, parameter]."""
        raise NotImplementedError

    def check_rows(self, point: Floats) -> None:
        """Refuse it if it reads other rows than the model's. It is finite at the point."""

    def by_row(self, values: Floats) -> Floats:
        """What it returns, unsummed, as [point, row]."""
        raise BridgeError(f"LOO and WAIC are not supported after a callback to {self.language}.")

    def failure(self, point: Floats) -> BridgeError:
        """What went wrong at a point where it failed."""
        raise NotImplementedError

    def spread(self, points: Floats, executor: Executor | None) -> None:
        """Much is about to be called back. These points are known to be feasible."""
        if executor:
            raise BridgeError(
                f"Evaluator {self.name} is called back in this {self.language}, so scheduler() "
                "cannot be used."
            )

    def close(self) -> None:
        """The fit is over."""

    def shown(self, point: Floats) -> str:
        pairs = zip(self.contract.declared.parameters.positions, point, strict=True)
        return listed((f"{{{name}}} = {value:.6g}" for name, value in pairs), 12)
