"""The editions of the rules by which a command becomes a model.

A stored fit or checkpoint holds its command and not its model, so it is continued under the rules
of the edition that made it.
"""

from collections.abc import Mapping
from typing import Any

FIRST, CURRENT = 1, 2


def edition_of(stored: Mapping[str, Any]) -> int:
    """Return the edition that a fit's metadata or a checkpoint names. The first named none."""
    return int(stored.get("edition", FIRST))
