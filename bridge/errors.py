"""The errors that users see."""

import difflib
from collections.abc import Iterable


class BridgeError(Exception):
    """Bad input. The message names the cause and is shown as it stands, with no traceback."""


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
