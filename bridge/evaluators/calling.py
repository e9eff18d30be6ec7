"""What a user's function in R or Python is given, whether it evaluates or simulates."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bridge.arrays import Floats, Ints
from bridge.errors import listed
from bridge.model.expressions import Scope


class Gathered(NamedTuple):
    """A term of random effects: for each row, the place of its effect and what multiplies it."""

    places: Ints
    values: Floats
    loading: int | None = None
    """The place of a parameter that multiplies them all."""

    def at(self, points: Floats) -> Floats:
        own = points[..., self.places] * self.values
        return own if self.loading is None else own * points[..., self.loading, None]


class Predictor(NamedTuple):
    matrix: Floats
    places: list[int]
    """Of the parameters that it multiplies."""
    effects: list[Gathered]

    def at(self, point: Floats) -> Floats:
        return sum((own.at(point) for own in self.effects), self.matrix @ point[self.places])


class Calling(NamedTuple):
    designs: list[Predictor]
    scalars: list[str]
    places: list[int]
    """Of the scalars."""
    by_predictors: bool
    """If not, the function takes one vector of the scalars."""
    scope: Scope


def describe_fixed(function: str, arguments: Sequence[str]) -> str:
    """For a function with an argument for each parameter, where mle() would estimate them all."""
    return (
        f"Evaluator {function} keeps its default for {listed(arguments)}. To estimate an argument, "
        "give it a starting value."
    )


OwnFunction = Callable[[Calling], Callable[[Floats, int], Floats]]
"""Once it is bound: from points[point, parameter] and a seed, to what it returns, [point, row]."""
