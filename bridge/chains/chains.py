"""The one layout of draws that samplers fill and postestimation reads."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.diagnostics import Diagnostics, diagnose
from bridge.chains.names import Axis

_HASHED_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Record:
    """What a file or another program knew of its draws, beyond their values."""

    numbers: list[int] | None = None
    """Of the chains: positive and ascending."""
    iterations: Ints | None = None
    """[chain, draw], ascending."""
    statistics: dict[str, Floats] = field(default_factory=dict)
    """The sampler's own [chain, draw], under Stan's names without their underscores."""
    axes: dict[str, list[Axis]] = field(default_factory=dict)
    """The named dimensions of arrays, and their coordinates."""
    warmup: Chains | None = None


@dataclass(frozen=True)
class Chains:
    names: list[str]
    """`equation:name`, or a bare name. Those of other programs may be any text, as `mu[1,2]`."""
    draws: Floats
    """[chain, draw, parameter], on the natural scale."""
    log_likelihood: Floats
    log_posterior: Floats
    """[chain, draw]: the log likelihood plus the log priors, with no Jacobian.

    From another program it is that program's own, such as Stan's lp__. Unknown, either is NaN.
    """
    layout: list[str]
    """The names, with the base levels and omitted terms that Stata lists among them."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """How the draws were made, in types that JSON holds."""
    record: Record = field(default_factory=Record)

    @property
    def pooled(self) -> Floats:
        """[draw, parameter], one chain after another."""
        return self.draws.reshape(-1, len(self.names))

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.draws)

    @property
    def fingerprint(self) -> str:
        """Tells these draws from any others. All NaNs are alike, since text keeps no more."""
        digest = hashlib.sha256()
        for chain in self.draws:
            for block in np.array_split(chain, 1 + chain.size // _HASHED_AT_ONCE):
                digest.update(np.where(np.isnan(block), np.nan, block).tobytes())
        return digest.hexdigest()[:16]

    @property
    def numbers(self) -> list[int]:
        return self.record.numbers or list(range(1, len(self.draws) + 1))

    @property
    def iterations(self) -> Ints | None:
        """[chain, draw], counting the burn-in; or None where they were not recorded."""
        scalars = self.metadata.get("scalars", {})
        if self.record.iterations is not None or not {"burnin", "thinning"} <= scalars.keys():
            return self.record.iterations
        kept = (
            int(scalars["burnin"]) + 1 + int(scalars["thinning"]) * np.arange(self.draws.shape[1])
        )
        return np.broadcast_to(kept, self.draws.shape[:2])

    @property
    def numbered(self) -> Ints:
        """The iterations, or failing those 1, 2, ..."""
        counted = np.broadcast_to(np.arange(1, self.draws.shape[1] + 1), self.draws.shape[:2])
        return counted if (iterations := self.iterations) is None else iterations

    @property
    def spacing(self) -> tuple[int, int] | None:
        """The first iteration and the thinning, if these describe every chain."""
        return spacing_of(self.numbered)


def spacing_of(iterations: Ints) -> tuple[int, int] | None:
    first, steps = iterations[..., 0], np.diff(iterations)
    step = int(steps.flat[0]) if steps.size else 1
    is_regular = (first == first.flat[0]).all() and (steps == step).all()
    return (int(first.flat[0]), step) if is_regular else None
