"""Call an R evaluator at some points, in its own session or as a copy in another."""

import queue
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.evaluators.programs import seeds_for
from bridge.evaluators.r.questions import Ask
from bridge.evaluators.r.session import OwnSession

Reply = tuple[Floats, list[str | None]]
"""[the total, or whether it came with no warning; point], and the message of each failure."""


def evaluated(ask: Ask, values: Floats, is_surveying: bool) -> Reply:
    seeds = np.array(seeds_for(values, is_surveying))
    reply = ask("evaluate", {"points": values.T, "seeds": seeds}).members()
    messages: list[str | None] = [None] * len(values)
    for place, text in zip(reply["failed"].values, reply["messages"].values, strict=True):
        messages[int(place) - 1] = text
    return np.array([reply["totals"].values, 1 - reply["warned"].values]), messages


def _close(sessions: list[OwnSession]) -> None:
    while sessions:
        sessions.pop().close()


class Copy:
    """It can be sent to another machine. It starts an R for each thread that calls it at once."""

    def __init__(self, bundle: bytes, libraries: Any, home: str, setup: dict[str, Any]) -> None:
        self._given = bundle, libraries, home, setup
        self._sessions, self._idle = list[OwnSession](), queue.SimpleQueue[OwnSession]()
        self.close = weakref.finalize(self, _close, self._sessions)

    def __reduce__(self) -> tuple[Any, ...]:
        return Copy, self._given

    def _started(self) -> OwnSession:
        bundle, libraries, home, setup = self._given
        self._sessions.append(session := OwnSession(home if Path(home).is_dir() else ""))
        (file := session.folder / "bundle.rds").write_bytes(bundle)
        session.ask("load", {"bundle": str(file), "libraries": libraries})
        session.ask("prepare", setup)
        return session

    def evaluated(self, values: Floats, is_surveying: bool) -> Reply:
        try:
            session = self._idle.get_nowait()
        except queue.Empty:
            session = self._started()
        reply = evaluated(session.ask, values, is_surveying)
        self._idle.put(session)
        return reply
