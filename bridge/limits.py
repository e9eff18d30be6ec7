"""Stated limits. Input past one is refused at once; docs/interfaces.md lists them."""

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
"""Numbers in one design matrix, or in the draws of one fit: 8 GB."""
COLUMNS = 1_000_000
"""In a file of chains."""
R_NESTING = 400
UNPACKED_BYTES, UNPACKED_RATIO = 300_000_000, 200
"""A file may unpack to the first, plus the second times its own size."""


def refuse_past(limit: int, amount: int, what: str, remedy: str = "") -> None:
    if amount > limit:
        raise BridgeError(f"Too many {what}: {amount:,}, where the limit is {limit:,}.{remedy}")
