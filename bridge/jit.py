"""Compile a function with numba. Import this only where it is needed: numba is slow to load."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function, **options: Any) -> _Function:
    """It releases the GIL, and is cached on disk if the package's or the home folder allows."""
    try:
        return cast(_Function, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:
        return cast(_Function, numba.njit(nogil=True, **options)(function))
