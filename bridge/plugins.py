"""Other packages add to our registries through the entry-point group `mcmcbridge.plugins`."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

from bridge.errors import BridgeError

_Found = TypeVar("_Found")


@cache
def _load() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group="mcmcbridge.plugins"):
        try:
            entry.load()()
        except Exception as error:
            raise BridgeError(f"The plugin {entry.name} failed to load: {error!r}") from error


def with_plugins(look_up: Callable[[], _Found | None]) -> _Found | None:
    """Plugins are loaded only for a name that we lack: they cost no time, and replace nothing."""
    if (found := look_up()) is None:
        _load()
        return look_up()
    return found
