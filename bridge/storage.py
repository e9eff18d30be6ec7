"""Room for draws. Past a size it is a file, which the system keeps in memory while it can."""

import math
import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.errors import BridgeError, Code

_CELLS_AT_ONCE = 1 << 21
_REMEDY = "Lower mcmcsize(), use thinning(), or set TMPDIR to a folder on a larger disk."


def cells_in_memory() -> int:
    return limits.setting("MCMCBRIDGE_MEMORY", limits.MEGABYTES_IN_MEMORY) * 10**6 // 8


def check_room(cells: int) -> None:
    limits.refuse_past(limits.KEPT_CELLS, cells, "numbers to keep", " Lower mcmcsize().")
    if cells > cells_in_memory():
        folder = tempfile.gettempdir()
        if (free := shutil.disk_usage(folder).free) < 8 * cells:
            raise BridgeError(
                f"The draws need {8 * cells / 1e9:,.1f} GB in {folder}, which has "
                f"{free / 1e9:,.1f} GB free. {_REMEDY}",
                Code.OUT_OF_MEMORY,
            )


def room_for(chains: int, draws: int, parameters: int) -> Floats:
    """[chain, draw, parameter]. The file has no name, so it goes when the process does."""
    if (cells := chains * draws * parameters) <= cells_in_memory():
        return np.empty((chains, draws, parameters))
    check_room(cells)
    try:
        with tempfile.TemporaryFile() as file:
            file.truncate(8 * cells)
            # A write to a mapped file that finds the disk full would kill the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, 8 * cells)
            flat = np.frombuffer(mmap.mmap(file.fileno(), 8 * cells))
    except OSError as error:
        message = f"The draws cannot be kept on disk: {error.strerror}. {_REMEDY}"
        raise BridgeError(message, Code.OUT_OF_MEMORY) from None
    if parameters > limits.PARAMETERS:
        # These are mostly random effects, which few commands read one by one.
        return flat.reshape(chains, draws, parameters)
    return flat.reshape(parameters, chains, draws).transpose(1, 2, 0)


def stretches(end: int, width: int, start: int = 0) -> Iterator[slice]:
    """Rows of some width, as many at a time as take little memory."""
    step = max(1, _CELLS_AT_ONCE // max(width, 1))
    return (slice(first, min(first + step, end)) for first in range(start, end, step))


def columns_of(draws: Floats, places: Sequence[int]) -> Floats:
    """A copy of some parameters' draws."""
    chains, count, _ = draws.shape
    found = room_for(chains, count, len(places))
    for rows in stretches(count, math.prod(found.shape[::2])):
        found[:, rows] = draws[:, rows][:, :, places]
    return found
