"""The verdict on any chains: the one that their fit recorded, or else one from their draws."""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.chains.diagnostics import FEWEST_DRAWS, Diagnostics, diagnose
from bridge.commands.estimates import verdict_on
from bridge.errors import listed
from bridge.post.selection import subset
from bridge.sampling.verdict import divergence_problems, energy_problems, mixing_problems

_DIVERGENT = ("divergent", "n_divergent")
"""The sampler statistic, as Stan names it now and did before version 2.10."""
_ROUNDING = 1e-14


def judge_chains(chains: Chains, numbers: Sequence[int] = ()) -> list[str]:
    """Return one sentence if the chains have not converged, and otherwise none.

    Draws that come without a fit's verdict are judged by the rules for a fit. `numbers`, from 1,
    then says which of the chains are in use; by default all are.
    """
    if "problems" in chains.metadata:
        return verdict_on(chains.metadata["problems"])
    if numbers and len(numbers) < len(chains.draws):
        places = np.array(numbers) - 1
        statistics = {name: values[places] for name, values in chains.record.statistics.items()}
        chains = replace(
            subset(chains, numbers), record=replace(chains.record, statistics=statistics)
        )
    problems = _sampler_problems(chains) + _draw_problems(chains)
    return [f"These chains have not converged: {'; '.join(problems)}."] if problems else []


def count_divergences(chains: Chains) -> int | None:
    """Return how many of the draws ended a divergent transition, if their sampler recorded that."""
    statistics = chains.record.statistics
    flags = next((statistics[name] for name in _DIVERGENT if name in statistics), None)
    return None if flags is None else int((flags > 0).sum())


def _sampler_problems(chains: Chains) -> list[str]:
    count, length, _ = chains.draws.shape
    problems = divergence_problems(count_divergences(chains) or 0, count * length)
    if (energy := chains.record.statistics.get("energy")) is not None:
        fractions = (np.diff(energy) ** 2).sum(axis=1) / (length * energy.var(axis=1))
        problems += energy_problems(float(np.fmin.reduce(fractions)), length)
    return problems


def _is_constant(low: Floats, high: Floats) -> np.typing.NDArray[np.bool_]:
    """Allow for rounding, as on the diagonal of a correlation matrix."""
    return np.isclose(low, high, rtol=_ROUNDING, atol=0)


def _draw_problems(chains: Chains) -> list[str]:
    """A constant, or an element that is never defined, is no fault while something else moves."""
    lows, highs = chains.draws.min(axis=1), chains.draws.max(axis=1)
    figures = np.array(astuple(chains.diagnostics))
    for index in np.flatnonzero(~np.isfinite([lows, highs]).all(axis=(0, 1))):
        # R-hat and the bulk and tail ESS need only ranks, and NaN sorts after everything else.
        draws = chains.draws[:, :, index]
        ranks = np.unique(draws.ravel(), return_inverse=True)[1].reshape(draws.shape).astype(float)
        lows[:, index], highs[:, index] = ranks.min(axis=1), ranks.max(axis=1)
        figures[:, index] = np.ravel(astuple(diagnose(ranks[:, :, None])))
    names, problems = np.array(chains.names, object), []
    is_judged = ~_is_constant(lows.min(axis=0), highs.max(axis=0))
    if chains.draws.shape[1] < FEWEST_DRAWS or not is_judged.any():
        is_judged[:], figures[:] = True, math.nan
    elif (is_stuck := is_judged & _is_constant(lows, highs).all(axis=0)).any():
        stuck = listed((f"{{{name}}}" for name in names[is_stuck]), 4)
        problems.append(f"they are stuck apart, each at one value, in {stuck}")
        is_judged &= ~is_stuck
    if is_judged.any():
        problems += mixing_problems(Diagnostics(*figures[:, is_judged]), list(names[is_judged]))
    return problems
