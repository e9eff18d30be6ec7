"""Work on all cores, in a way that leaves results the same for any number of them."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from bridge.errors import BridgeError

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")
_THREAD_NAME = "mcmcbridge"


def thread_count() -> int:
    """The cores that this thread may spread its work over."""
    if threading.current_thread().name.startswith(_THREAD_NAME):
        return 1
    if setting := os.environ.get("MCMCBRIDGE_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise BridgeError(f"MCMCBRIDGE_THREADS must be a positive whole number, not {setting}.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    function: Callable[[_Item], _Outcome],
    items: Sequence[_Item],
    on_failure: Callable[[], None] = lambda: None,
) -> list[_Outcome]:
    """After an error or Ctrl-C, `on_failure` can tell the calls still running to end early."""
    workers = min(thread_count(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers, _THREAD_NAME, np.seterr, ("ignore",)) as pool:
        try:
            return list(pool.map(function, items))
        except BaseException:
            on_failure()
            raise


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def numerical_work() -> Iterator[None]:
    """The setting for all computation.

    A threaded BLAS orders its sums by the number of threads, which would change the draws.
    Infinities and NaN are ordinary values here: they reject a point or make a result missing.
    """
    with _blas().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


def pause_after(waited: float) -> None:
    """Between looks for another process's answer, so that neither they nor the delay cost much."""
    time.sleep(min(max(0.0002, (2e-4 * waited) ** 0.5), 0.02))
