"""What a user's function in R or Python is given, whether it evaluates or simulates."""

from collections.abc import Callable
from typing import NamedTuple

from bridge.arrays import Floats
from bridge.model.expressions import Scope


class Calling(NamedTuple):
    designs: list[tuple[Floats, list[int]]]
    """For each predictor, a matrix and the places of the parameters that it multiplies."""
    scalars: list[str]
    places: list[int]
    """Of the scalars."""
    by_predictors: bool
    """If not, the function takes one vector of the scalars."""
    scope: Scope


OwnFunction = Callable[[Calling], Callable[[Floats, int], Floats]]
"""Once it is bound: from points[point, parameter] and a seed, to what it returns, [point, row]."""
