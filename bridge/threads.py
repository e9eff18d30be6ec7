"""Work on all cores, in a way that leaves results the same for any number of them."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from bridge import limits

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")
_THREAD_NAME = "mcmcbridge"
_BYTES_WORTH_KEEPING = 30 << 20
_counting, _restoring, _users = threading.Lock(), ExitStack(), list[None]()


def thread_count() -> int:
    """The cores that this thread may spread its work over."""
    if threading.current_thread().name.startswith(_THREAD_NAME):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return limits.setting("MCMCBRIDGE_THREADS", cores or 1)


def parallel_map(function: Callable[[_Item], _Outcome], items: Sequence[_Item]) -> list[_Outcome]:
    workers = min(thread_count(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers, _THREAD_NAME, np.seterr, ("ignore",)) as pool:
        return list(pool.map(function, items))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so the last thread to finish restores it."""
    with _counting:
        if not _users:
            _restoring.enter_context(_blas().limit(limits=1, user_api="blas"))
        _users.append(None)
    try:
        yield
    finally:
        with _counting:
            _users.pop()
            if not _users:
                _restoring.close()


@contextmanager
def numerical_work() -> Iterator[None]:
    """The setting for all computation.

    A threaded BLAS orders its sums by the number of threads, which would change the draws.
    Infinities and NaN are ordinary values here: they reject a point or make a result missing.
    """
    # Once it has freed a block this large, glibc keeps the memory of smaller arrays for the next
    # ones. To hand it back and fetch it again takes as long as NumPy's arithmetic does.
    np.empty(_BYTES_WORTH_KEEPING, np.uint8)
    with _one_blas_thread(), np.errstate(all="ignore"):
        yield


def pause_after(waited: float) -> None:
    """Between looks for another process's answer, so that neither they nor the delay cost much."""
    time.sleep(min(max(0.0002, (2e-4 * waited) ** 0.5), 0.02))
