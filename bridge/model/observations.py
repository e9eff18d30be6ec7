"""Hashes of the observations that a fit used, which show whether two fits can be compared."""

import hashlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.graph.ops import select
from bridge.model.build import Model
from bridge.model.variables import label_of

Signature = dict[str, Any]


def row_numbers(model: Model) -> Ints:
    """In the user's own data, from 1."""
    rows, origin = model.declared.sample.scope.rows, model.parameters.variables.data.origin
    return origin[0][rows] if origin else rows + 1


def _hash(*columns: Any) -> str:
    content = b"".join((np.asarray(column, float) + 0.0).tobytes() for column in columns)
    return hashlib.sha256(content).hexdigest()[:16]


def _both_ways(values: Floats, counts: Floats) -> list[str]:
    """In their order, and in none."""
    distinct, places = np.unique(values, return_inverse=True)
    return [_hash(values, counts), _hash(distinct, np.bincount(places, counts))]


def _other_outcomes(model: Model) -> Iterator[str]:
    """Whatever else the likelihood gives a density to: further outcomes, censoring, or groups."""
    for own in model.contributions:
        law, scope = own.part.law, own.part.sample.scope
        given = zip(law.data(), law.data_nodes(scope), strict=True)
        columns = [x for datum, x in given if datum.is_observed and np.ptp(x.value) != 0]
        y = own.outcomes[0]
        if own.likelihood.censors:
            lower, upper = law.data_nodes(scope)
            at_limit = select(y <= lower, lower, select(y >= upper, upper, math.nan))
            columns += [at_limit] * bool(np.isfinite(at_limit.value).any())
        columns += [y > 0] * bool(own.likelihood.binary and y.value.max() > 1)
        columns += own.outcomes[len(model.contributions) == 1 :]
        counts = own.part.sample.counts
        values = (np.broadcast_to(np.nan_to_num(x.value, nan=np.inf), len(counts)) for x in columns)
        yield from (_both_ways(x, counts)[1] for x in values)
        yield from [_hash(len(own.places))] * law.family.is_by_group


def signature_of(model: Model) -> Signature | None:
    """A function that brings its own data has none."""
    declared, scope = model.declared, model.declared.sample.scope
    if not declared.outcomes:
        return None
    data, counts, own = scope.variables.data, declared.sample.counts, model.row_places
    return {
        "outcome": label_of(declared.outcome),
        "discrete": model.is_discrete,
        "rows": [data.origin[1] if data.origin else data.row_count, _hash(row_numbers(model))],
        "powers": _both_ways(np.broadcast_to(model.power.value, len(own)), counts[own])[1],
        "others": None if model.evaluator else sorted(_other_outcomes(model)),
        "variables": {
            label_of(atom): _both_ways(scope.within(scope.variables.codes(atom)), counts)
            for atom in dict.fromkeys(declared.used)
        },
    }


def changed_variables(a: Signature, b: Signature) -> list[str]:
    """Those that both fits read, and whose values differ in more than their order."""
    return [k for k, own in a["variables"].items() if own[1] != b["variables"].get(k, own)[1]]


def difference(a: Signature, b: Signature, pairs_rows: bool) -> str:
    """Why two fits' likelihoods are not of the same observations, if they are not."""
    first, second = (own["variables"][own["outcome"]] for own in (a, b))
    shared = [(own, b["variables"][k]) for k, own in a["variables"].items() if k in b["variables"]]
    is_sorted_anew = any(x[0] != y[0] and x[1] == y[1] for x, y in shared)
    others = [own["others"] for own in (a, b) if own["others"] is not None]
    if others[:1] != others[-1:]:
        return "were fitted to different outcomes, or censor, group or recode them differently"
    if first[1] != second[1] or (first[0] != second[0] and a["outcome"] != b["outcome"]):
        return "were fitted to different rows or outcomes"
    # Other row numbers are the same observations only if the data were sorted or cut down.
    is_explained = a["rows"][0] != b["rows"][0] or (is_sorted_anew and len(shared) > 1)
    if a["rows"] != b["rows"] and (changed_variables(a, b) or not is_explained):
        return "were fitted to different rows"
    if a["powers"] != b["powers"]:
        return "weight their observations differently"
    if {a["discrete"], b["discrete"]} == {True, False}:
        return "give the outcome a probability in one case and a density in the other"
    return "have their rows in different orders" * (pairs_rows and is_sorted_anew)
