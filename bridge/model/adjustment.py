"""An invertible map from a sampler's draws to the draws that a fit reports."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bridge import storage
from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.errors import BridgeError

ADJUSTMENT = "adjustment"
"""Its key in a fit's metadata."""
_LEAST_GAP = 1e-300


@dataclass(frozen=True)
class Adjustment:
    """It is affine, but bends within a few standard deviations of a bound so as to stay inside.

    The draws at `positions`, less `centre` and over `sds`, are freed of their bounds, multiplied by
    `matrix`, moved by `shift`, and taken back.
    """

    positions: Floats
    centre: Floats
    sds: Floats
    bounds: Floats
    """[lower or upper, parameter], in standard deviations from the centre."""
    matrix: Floats
    shift: Floats

    def apply(self, draws: Floats) -> Floats:
        """Map the sampler's draws[chain, draw, parameter] to those that are reported."""
        return self._mapped(draws, self.matrix, self.shift)

    def undo(self, draws: Floats) -> Floats:
        """Recover the sampler's draws, up to rounding."""
        inverse = np.linalg.inv(self.matrix)
        return self._mapped(draws, inverse, -inverse @ self.shift)

    def _mapped(self, draws: Floats, matrix: Floats, shift: Floats) -> Floats:
        positions, mapped = self.positions.astype(np.int64), storage.room_for(*draws.shape)
        for chain, target in zip(draws, mapped, strict=True):
            free = unbounded((chain[:, positions] - self.centre) / self.sds, self.bounds)
            target[:] = chain
            target[:, positions] = self.centre + self.sds * _bounded(
                free @ matrix.T + shift, self.bounds
            )
        return mapped

    def description(self) -> dict[str, Any]:
        """Return it in types that JSON holds, with null for an absent bound."""
        return {
            name: np.where(np.isfinite(values), values, np.array(None)).tolist()
            for name, values in vars(self).items()
        }


def unbounded(values: Floats, bounds: Floats) -> Floats:
    """Stretch the ends of each column's range to infinity, and leave its middle as it is."""
    if np.isinf(bounds).all():
        return values
    gaps = np.maximum([values - bounds[0], bounds[1] - values], _LEAST_GAP)
    below, above = np.log(-np.expm1(-gaps))
    return np.asarray(values + below - above)


def _bounded(free: Floats, bounds: Floats) -> Floats:
    if np.isinf(bounds).all():
        return free
    values = free + np.logaddexp(0, bounds[0] - free) - np.logaddexp(0, free - bounds[1])
    return np.asarray(np.clip(values, *bounds))


def sampler_draws(chains: Chains, count: int) -> Floats:
    """Return the first `count` parameters as the sampler drew them, [chain, draw, parameter]."""
    draws = chains.draws[:, :, :count]
    if not (stored := chains.metadata.get(ADJUSTMENT)):
        return draws
    try:
        arrays = {x.name: np.array(stored[x.name], float) for x in fields(Adjustment)}
        bounds = arrays["bounds"]
        arrays["bounds"] = np.where(np.isnan(bounds), [[-np.inf], [np.inf]], bounds)
        return Adjustment(**arrays).undo(draws)
    except (LookupError, TypeError, ValueError):
        raise BridgeError("The record of how this fit's draws were adjusted is damaged.") from None
