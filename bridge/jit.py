"""Compile a function with numba. Import this only where it is needed: numba is slow to load."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _ExpendableCache(FunctionCache):
    """A cache whose files may be damaged or unwritable, at the cost of compiling again."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling damaged bytes may raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


def compiled(function: _Function, **options: Any) -> _Function:
    """It releases the GIL, and is cached on disk if the package's or the home folder allows."""
    dispatcher = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):
        # This is what cache=True does, which offers no choice of class.
        dispatcher._cache = _ExpendableCache(function)
    return cast(_Function, dispatcher)
