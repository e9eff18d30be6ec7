"""The one layout of draws that samplers fill and postestimation reads."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from bridge.arrays import Floats


@dataclass(frozen=True)
class Chains:
    names: list[str]
    """`equation:name`, or a bare name."""
    draws: Floats
    """[chain, draw, parameter], on the natural scale."""
    log_likelihood: Floats
    log_posterior: Floats
    """[chain, draw]: the log likelihood plus the log priors, with no Jacobian."""
    layout: list[str]
    """The names, with the base levels and omitted terms that Stata lists among them."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """How the draws were made, in types that JSON holds."""

    @property
    def fingerprint(self) -> str:
        """Tells these draws from any others."""
        return hashlib.sha256(self.draws.tobytes()).hexdigest()[:16]
