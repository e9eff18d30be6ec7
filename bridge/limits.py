"""Stated limits. Input past one is refused at once; docs/interfaces.md lists them."""

import os

from bridge.errors import BridgeError


class Limit(int):
    """It knows what a user can do about it."""

    remedy: str

    def __new__(cls, size: int, remedy: str) -> "Limit":
        limit = super().__new__(cls, size)
        limit.remedy = f" {remedy}"
        return limit


COMMAND_CHARACTERS = Limit(200_000, "Use wildcards, ranges of variables, or define().")
NESTING = Limit(60, "Name the inner parts, as with define().")
LIST_ITEMS = 20_000
PARAMETERS = Limit(5_000, "Make a factor with many levels a random effect, such as U[g].")
EFFECTS = Limit(1_000_000, "Fit a sample of the groups.")
"""Random effects, which are not counted among the parameters."""
PLAIN_EFFECTS = 300
"""Where they are sampled like any other parameter."""
EFFECTS_OF_A_TOTAL = 1_000
"""Where each one's slope costs evaluations of its own."""
MATRIX_ROWS = 40
"""Of a covariance matrix that depends on parameters."""
CATEGORIES = 100
CHAINS = 1_000
ITERATIONS = 10**10
PROGRAM_DEPTH = Limit(20, "Look for one that calls itself without end.")
SOURCE_BYTES = 20_000_000
LOOP_TURNS = Limit(10**7, "Work on whole variables instead.")
TRANSLATED_STATEMENTS = Limit(20_000, "Work on whole variables instead of looping over rows.")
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
        remedy = remedy or getattr(limit, "remedy", "")
        raise BridgeError(f"Too many {what}: {amount:,}, where the limit is {limit:,}.{remedy}")


def setting(name: str, usual: int) -> int:
    """From the environment."""
    if not (text := os.environ.get(name)):
        return usual
    if not text.isdecimal() or int(text) < 1:
        raise BridgeError(f"{name} must be a positive whole number, not {text}.")
    return int(text)
