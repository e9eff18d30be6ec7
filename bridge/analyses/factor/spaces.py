"""Sets of models, as [model, term], and the evidence for each term over a set."""

from collections.abc import Sequence

import numpy as np

from bridge.arrays import Bools, Floats, Ints
from bridge.errors import BridgeError
from bridge.sampling.proposal import log_sum


def as_numbers(models: Bools) -> Ints:
    """The first term is the highest binary digit."""
    return np.asarray(models @ (1 << np.arange(models.shape[1])[::-1]))


def model_space(kind: str, terms: Sequence[frozenset[str]], most: int) -> Bools:
    """The model with no terms comes first."""
    count = len(terms)
    single = np.eye(count, dtype=bool)
    empty = np.zeros((1, count), bool)
    if kind in ("dropone", "addone", "full"):
        between = {"dropone": ~single, "addone": single, "full": single[:0]}[kind]
        return np.vstack([empty, between[: count * (count > 1)], ~empty])
    needs = [[kind == "withmain" and other < term for other in terms] for term in terms]
    free = sum(not any(own) for own in needs)
    _refuse_past(most, 2**free + count - free)
    models = empty
    for place in sorted(range(count), key=lambda place: len(terms[place])):
        able = models[:, needs[place]].all(axis=1)
        _refuse_past(most, len(models) + int(able.sum()))
        models = np.vstack([models, models[able] | single[place]])
    return models


def _refuse_past(most: int, count: int) -> None:
    if count > most:
        raise BridgeError(
            f"Too many models: the limit is {most:,}. models(dropone) needs one for each term."
        )


def inclusion(models: Bools, log_factors: Floats) -> Floats:
    """[term, (prior probability, posterior probability, log Bayes factor)].

    Every model, the empty one too, is equally likely beforehand.
    """
    prior = models.mean(axis=0)
    odds = np.array([log_sum(log_factors[has]) - log_sum(log_factors[~has]) for has in models.T])
    return np.column_stack([prior, 1 / (1 + np.exp(-odds)), odds - np.log(prior / (1 - prior))])
