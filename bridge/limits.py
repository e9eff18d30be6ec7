"""Stated limits. Input past one is refused at once; docs/interfaces.md lists them."""

import os

from bridge.errors import BridgeError

COMMAND_CHARACTERS = 200_000
NESTING = 60
LIST_ITEMS = 20_000
PARAMETERS = 5_000
EFFECTS = 1_000_000
"""Random effects, which are not counted among the parameters."""
PLAIN_EFFECTS = 300
"""Where they are sampled like any other parameter."""
MATRIX_ROWS = 40
"""Of a covariance matrix that depends on parameters."""
CATEGORIES = 100
CHAINS = 1_000
ITERATIONS = 10**10
PROGRAM_DEPTH = 20
SOURCE_BYTES = 20_000_000
LOOP_TURNS = 10**7
TRANSLATED_STATEMENTS = 20_000
"""In one call of an evaluator, with its loops unrolled."""
CELLS = 10**9
"""Numbers in one design matrix: 8 GB."""
KEPT_CELLS, KEPT_DRAWS = 10**11, 10**8
"""In one fit, over all chains."""
MEGABYTES_IN_MEMORY = 1_000
"""Larger draws are kept on disk."""
GROUPS = 5_000
COLUMNS = 1_000_000
"""In a file of chains."""
R_NESTING = 400
UNPACKED_BYTES, UNPACKED_RATIO = 300_000_000, 200
"""A file may unpack to the first, plus the second times its own size."""


def refuse_past(limit: int, amount: int, what: str, remedy: str = "") -> None:
    if amount > limit:
        raise BridgeError(f"Too many {what}: {amount:,}, where the limit is {limit:,}.{remedy}")


def setting(name: str, usual: int) -> int:
    """From the environment."""
    if not (text := os.environ.get(name)):
        return usual
    if not text.isdecimal() or int(text) < 1:
        raise BridgeError(f"{name} must be a positive whole number, not {text}.")
    return int(text)
