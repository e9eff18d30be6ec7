"""Stata's random-number functions. Their draws are NumPy's, and never equal Stata's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bridge.errors import BridgeError
from bridge.graph.nodes import Axis, Node, data
from bridge.model.functions import Function


def random_functions(rng: np.random.Generator, axis: Axis | None) -> dict[str, Function]:
    """With an axis, each gives one draw for every row."""

    def drawing(draw: Callable[..., Any], fewest: int, most: int) -> Function:
        def one(*arguments: float) -> float:
            try:
                return np.nan if np.isnan(arguments).any() else float(draw(*arguments))
            except (ValueError, OverflowError, ZeroDivisionError):
                return np.nan

        def build(*arguments: Node) -> Node:
            if not all(node.is_known for node in arguments):
                raise BridgeError("A random function cannot depend on a parameter.")
            size = axis.size if axis else 1
            columns = [np.broadcast_to(node.value, size) for node in arguments]
            try:
                if not np.isfinite(columns).all():
                    raise ValueError
                values = draw(*columns, size=size)
            except ValueError:
                values = [one(*row) for row in zip(*columns, strict=True)]
            return data(values if axis else values[0], axis)

        return Function(build, fewest, most)

    def whole(x: Any) -> Any:
        return np.asarray(x).astype(np.int64)

    return {
        "rnormal": drawing(rng.normal, 0, 2),
        "runiform": drawing(rng.uniform, 0, 2),
        "runiformint": drawing(lambda a, b, size=None: rng.integers(a, whole(b) + 1, size), 2, 2),
        "rbinomial": drawing(lambda n, p, size=None: rng.binomial(whole(n), p, size), 2, 2),
        "rpoisson": drawing(rng.poisson, 1, 1),
        "rgamma": drawing(rng.gamma, 2, 2),
        "rigamma": drawing(lambda shape, b, size=None: b / rng.gamma(shape, 1, size), 2, 2),
        "rbeta": drawing(rng.beta, 2, 2),
        "rexponential": drawing(rng.exponential, 1, 1),
        "rlogistic": drawing(rng.logistic, 0, 0),
        "rchi2": drawing(rng.chisquare, 1, 1),
        "rt": drawing(rng.standard_t, 1, 1),
    }
