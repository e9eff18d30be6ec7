"""The errors that users see."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


class Code(IntEnum):
    """Stata's return codes, which do-files test after `capture`."""

    ALREADY_DEFINED = 110
    NOT_FOUND = 111
    INVALID = 198
    NO_ESTIMATES = 301
    NO_FILE = 601
    FILE_EXISTS = 602
    OUT_OF_MEMORY = 909
    NO_OBSERVATIONS = 2000


class BridgeError(Exception):
    """Bad input. The message names the cause and is shown as it stands, with no traceback."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        """Stata's return code for the same fault, where there is one."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return ' Did you mean X?' for the known word nearest to a misspelt one, or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.66)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


def listed(words: Iterable[str], most: int = 6) -> str:
    """Join words for a message, cutting a long list short."""
    items = list(words)
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
