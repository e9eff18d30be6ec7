"""truncate(lower, upper): a distribution cut to an interval, and made to integrate to 1 again."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.graph.nodes import Node, as_node, constant
from bridge.graph.ops import floor, log, select
from bridge.model.distributions import FLAT, JEFFREYS, UNIFORM, Distribution
from bridge.model.domains import Argument, Domain
from bridge.model.families.links import log_complement

_TRIES = 2000
_LIMIT = Argument("limit", Domain("a limit", lambda _: constant(1)))


def _log_mass(of: Distribution, lower: Node, upper: Node, arguments: tuple[Node, ...]) -> Node:
    assert of.tails
    start, end = map(as_node, of.support(*arguments))
    if of.discrete:
        lower, upper, start = -floor(-lower) - 1, floor(upper), start - 0.5
    low, high = of.tails(lower, *arguments), of.tails(upper, *arguments)
    from_either_tail = select(
        low[0] > low[1],
        low[1] + log_complement(high[1] - low[1]),
        high[0] + log_complement(low[0] - high[0]),
    )
    return select(
        lower > start,
        select(upper < end, from_either_tail, low[1]),
        select(upper < end, high[0], 0.0),
    )


def _by_rejection(draw: Callable[..., Any]) -> Callable[..., Floats]:
    def own(rng: np.random.Generator, count: int, *given: Any) -> Floats:
        tries = np.array(draw(rng, (_TRIES, count), *given[:-2]), float)
        inside = (tries >= given[-2]) & (tries <= given[-1])
        return np.where(inside.any(axis=0), tries[inside.argmax(axis=0), np.arange(count)], np.nan)

    return own


def truncated(
    of: Distribution, arguments: list[Node], limits: list[Node], only_limits: bool = False
) -> tuple[Distribution, list[Node]]:
    """With the limits as two more arguments. One that is missing is no limit."""
    lower, upper = (
        constant(end) if limit.is_known and not np.isfinite(limit.value) else limit
        for limit, end in zip(limits, (-math.inf, math.inf), strict=True)
    )

    def support(*given: Node) -> tuple[Node, Node]:
        (start, end), (low, high) = map(as_node, of.support(*given[:-2])), given[-2:]
        return (
            low if start.equals(-math.inf) else select(low > start, low, start),
            high if end.equals(math.inf) else select(high < end, high, end),
        )

    ends = list(support(*arguments, lower, upper))
    is_finite = not (ends[0].equals(-math.inf) or ends[1].equals(math.inf))
    if of is UNIFORM or (of is FLAT and is_finite and not only_limits):
        return UNIFORM, ends
    cut = replace(
        of,
        arguments=(*of.arguments, _LIMIT, _LIMIT),
        support=support,
        log_concave=False,
        squared_scale=None,
        tails=None,
    )
    if of is JEFFREYS and is_finite and not ends[0].equals(0):
        return replace(
            cut,
            formula=lambda x, low, high: -log(x) - log(log(high / low)),
            draw=lambda rng, n, low, high: low * (high / low) ** rng.random(n),
        ), ends
    if of.draw is None:
        improper = replace(cut, formula=lambda x, *given: of.formula(x, *given[:-2]))
        return improper, [*arguments, lower, upper]
    if of.tails is None:
        raise BridgeError(f"truncate() needs the tails of {of.spelling.lower()}, which it lacks.")
    return replace(
        cut,
        formula=lambda x, *given: (
            of.formula(x, *given[:-2]) - _log_mass(of, given[-2], given[-1], given[:-2])
        ),
        draw=_by_rejection(of.draw),
    ), [*arguments, lower, upper]
