"""Ordered outcomes, unordered ones, and choices within groups."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from bridge import limits
from bridge.arrays import Bools, Floats, Ints
from bridge.errors import BridgeError
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node, constant, data
from bridge.graph.ops import equal, exp, log, select, softplus
from bridge.graph.sums import restrict
from bridge.model.domains import Argument, require
from bridge.model.families import links
from bridge.model.families.censored import log_normal_mass
from bridge.model.likelihoods import Datum, Likelihood, Rows, Shape, on_arrays, register

_MOST_STEPS = 4000


def _among(
    levels: Sequence[float], probabilities: Callable[..., list[Floats]], **fields: Any
) -> Likelihood:
    def simulate(rng: np.random.Generator, *inputs: Floats) -> Floats:
        cumulative = np.cumsum(probabilities(*inputs)[:-1], axis=0)
        return np.asarray(np.take(levels, (rng.random(inputs[0].shape) > cumulative).sum(axis=0)))

    return Likelihood(
        mean=lambda *inputs: np.tensordot(levels, probabilities(*inputs), 1),
        simulate=simulate,
        probabilities=probabilities,
        **fields,
    )


def _ordered(title: str, link: links.Link, shape: Shape) -> Likelihood:
    """P(y <= level j) = F(cut j - eta) (McCullagh 1980)."""
    levels, chance = shape.levels, on_arrays(link.mean)

    def log_density(y: Node, eta: Node, *cuts: Node) -> Node:
        assert y.axis is not None
        code, axis = np.searchsorted(levels, y.value), Axis("cutpoints", len(cuts))

        def picked(places: Ints) -> Node:
            assert y.axis is not None
            if any(cut.axis for cut in cuts):
                return sum(
                    (data(places == j, y.axis) * cut for j, cut in enumerate(cuts)), constant(0)
                )
            whole = structure.assemble(dict(enumerate(cuts)), axis)
            return structure.gather(whole, nodes.index(places.clip(0, len(cuts) - 1), y.axis))

        low, high = picked(code - 1), picked(code)
        if link is links.LOGIT:
            inner = link.log_mean(high - eta) + link.log_rest(low - eta)
            inner += links.log_complement(low - high)
        else:
            inner = log_normal_mass(low - eta, high - eta)
        later = select(equal(y, levels[-1]), link.log_rest(cuts[-1] - eta), inner)
        in_order = sum((require(a < b) for a, b in itertools.pairwise(cuts)), constant(0))
        return select(equal(y, levels[0]), link.log_mean(cuts[0] - eta), later) + in_order

    def probabilities(eta: Floats, *cuts: Floats) -> list[Floats]:
        return list(np.diff([chance(cut - eta) for cut in cuts], axis=0, prepend=0, append=1))

    arguments = tuple(Argument(f"_cut{j}") for j in range(1, len(levels)))
    return _among(
        levels,
        probabilities,
        title=title,
        log_density=log_density,
        arguments=arguments,
        ordered=True,
    )


def _log_one_plus_sum(predictors: Sequence[Node]) -> Node:
    """ln(1 + the sum of their exponentials), one at a time so that nothing overflows."""
    return reduce(lambda total, eta: total + softplus(eta - total), predictors, constant(0))


def _multinomial(shape: Shape) -> Likelihood:
    """The arguments are the log odds of each level but the base, in order."""
    levels = list(shape.levels)
    base = shape.options.number("baseoutcome", -math.inf, math.inf)
    if base is not None and base not in levels:
        raise BridgeError(f"The base outcome {base:.17g} is not in the sample.")
    place = 0 if base is None else levels.index(base)
    others = levels[:place] + levels[place + 1 :]

    def log_density(y: Node, *odds: Node) -> Node:
        own = (equal(y, level) * eta for level, eta in zip(others, odds, strict=True))
        return reduce(operator.add, own) - _log_one_plus_sum(odds)

    def probabilities(*odds: Floats) -> list[Floats]:
        total = on_arrays(lambda *x: _log_one_plus_sum(x))(*odds)
        return [np.exp(eta - total) for eta in (*odds[:place], 0 * total, *odds[place:])]

    return _among(
        levels,
        probabilities,
        title="multinomial logistic regression",
        log_density=log_density,
        arguments=tuple(Argument(f"odds{level:.17g}") for level in others),
    )


def _codes(y: Floats, group: Floats) -> Ints:
    return np.unique(group, return_inverse=True)[1]


def _is_mixed(y: Floats, group: Floats) -> Bools:
    codes = _codes(y, group)
    cases = np.bincount(codes, y != 0)
    return np.asarray(((cases > 0) & (cases < np.bincount(codes)))[codes])


def _conditional(y: Node, eta: Node, group: Node) -> Node:
    """Given its number of cases, one value for each group (Chamberlain 1980).

    The denominator follows the recursion of Gail, Lubin and Rubinstein (1981), for groups of like
    size at once. Where most of a group are cases, the recursion is over the others.
    """
    assert y.axis is not None
    codes = _codes(y.value, group.value)
    sizes, cases = np.bincount(codes), np.bincount(codes, y.value != 0).astype(int)
    is_flipped = 2 * cases > sizes
    counts = np.where(is_flipped, sizes - cases, cases)
    order = np.lexsort(((y.value != 0) == is_flipped[codes], codes))
    firsts, groups = np.cumsum(sizes) - sizes, Axis("groups", len(sizes))
    classes, total = np.ceil(np.log(sizes) / math.log(4)), constant(0)
    for chosen in (np.flatnonzero(classes == one) for one in np.unique(classes)):
        axis, size, count = Axis("groups", len(chosen)), sizes[chosen], counts[chosen]
        remedy = " Groups so large are better given an indicator each, in a logit."
        limits.refuse_past(
            _MOST_STEPS, size.max() * count.max(), "rows times cases in a group", remedy
        )
        sign = data(1 - 2.0 * is_flipped[chosen], axis)
        members = [
            sign * restrict(eta, y.axis, order[firsts[chosen] + np.minimum(j, size - 1)], axis)
            for j in range(size.max())
        ]
        # Less the mean of the cases, the numerator is 1 and the denominator at least that.
        centre = sum(data((j < count) / count, axis) * members[j] for j in range(count.max()))
        sums = [constant(1), *[constant(0)] * count.max()]
        for j, member in enumerate(members):
            odds = select(data(j < size, axis), exp(member - centre), 0.0)
            for k in range(min(j + 1, count.max()), 0, -1):
                sums[k] += odds * sums[k - 1]
        whole = sums[-1]
        for k in range(1, count.max()):
            whole = select(data(count == k, axis), sums[k], whole)
        total += structure.scatter_add(-log(whole), nodes.index(chosen, axis), groups)
    return total


def _choice_inputs(eta: Node, group: Node) -> list[Node]:
    """Each row's chance of being its group's one case, and the group."""
    assert group.axis is not None
    codes = nodes.index(_codes(group.value, group.value), group.axis)
    groups = Axis("groups", int(codes.value.max()) + 1)

    def summed(values: Node) -> Node:
        return structure.gather(structure.scatter_add(values, codes, groups), codes)

    odds = exp(eta - summed(eta) / data(np.bincount(codes.value)[codes.value], group.axis))
    return [odds / summed(odds), group]


def _choose(rng: np.random.Generator, chance: Floats, group: Floats) -> Floats:
    codes = _codes(group[0], group[0])
    order = np.argsort(codes, kind="stable")
    ends = np.cumsum(chance[:, order], axis=1)
    firsts = np.searchsorted(codes[order], codes[order])
    ends -= (ends - chance[:, order])[:, firsts]
    u = rng.random((len(chance), codes.max() + 1))[:, codes[order]]
    return np.asarray(((ends - chance[:, order] <= u) & (u < ends))[:, np.argsort(order)])


for _name, _link in (("ologit", links.LOGIT), ("oprobit", links.PROBIT)):
    register(
        _name,
        partial(
            _ordered, f"ordered {'logistic' if _name == 'ologit' else 'probit'} regression", _link
        ),
        is_categorical=True,
        absorbs=lambda y: np.zeros(len(y), np.int64),
    )
register("mlogit", _multinomial, options=("Baseoutcome",), has_predictor=False, is_categorical=True)
register(
    "clogit",
    Likelihood(
        "conditional logistic regression",
        _conditional,
        mean=lambda chance, group: chance,
        simulate=_choose,
        concave=True,
        binary=True,
        for_prediction=_choice_inputs,
    ),
    data=(Datum("GRoup", None, is_code=True),),
    rows=Rows(_is_mixed, "their groups have only cases, or none"),
    absorbs=_codes,
    is_by_group=True,
)
