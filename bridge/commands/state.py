"""What commands share within a session."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bridge.commands.estimates import Estimates
from bridge.errors import BridgeError
from bridge.formats.dataset import Dataset

_SEED_RANGE = 2**31


@dataclass
class State:
    data: Dataset | None = None
    data_file: Path | None = None
    estimates: Estimates | None = None
    seeds: np.random.Generator | None = field(default=None, repr=False)
    """Set by `set seed`. It gives the seed of each run that has no rseed()."""

    def dataset(self) -> Dataset:
        if self.data is None:
            raise BridgeError("There are no data: give --data FILE, data= in Python, or use FILE.")
        return self.data

    def next_seed(self) -> int:
        return (
            int(self.seeds.integers(_SEED_RANGE)) if self.seeds else secrets.randbelow(_SEED_RANGE)
        )
