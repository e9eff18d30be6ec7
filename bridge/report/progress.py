"""Show how far a run has come."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LINES = 10.0


class Progress:
    """Hears about each stage of a run, and shows none."""

    _effective_draws: Callable[[], float] | None = None

    def begin(self, stage: str, total: int) -> None:
        """A stage of `total` iterations starts; the one before it, if any, is over."""

    def reach(self, done: int) -> None:
        """So many of the stage's iterations are done."""

    def watch(self, effective_draws: Callable[[], float]) -> None:
        """The stage that has just begun keeps draws, and this gives their least ESS so far."""
        self._effective_draws = effective_draws

    def _so_far(self) -> str:
        size = self._effective_draws() if self._effective_draws else math.nan
        return f"ESS so far {size:,.0f}" if math.isfinite(size) else ""

    def searching(self, evaluations: int) -> None:
        """A slow evaluator has been called so many times."""

    def say(self, text: str) -> None:
        """Something that cannot wait until the run is over."""
        print(f"note: {text}", file=sys.stderr, flush=True)

    def close(self) -> None:
        """The last stage is over, or was interrupted."""


class Dots(Progress):
    """Stata's dots, on standard error."""

    def __init__(self, step: int, every: int) -> None:
        self._step, self._every, self._shown, self._open = step, every, 0, False
        self._slow, self._last_size = False, time.monotonic()

    def searching(self, evaluations: int) -> None:
        self._slow = True

    def begin(self, stage: str, total: int) -> None:
        self.close()
        self._shown, self._open, self._effective_draws = 0, True, None
        print(f"{stage} {total} ", end="", file=sys.stderr, flush=True)

    def reach(self, done: int) -> None:
        marks = []
        while self._shown + self._step <= done:
            self._shown += self._step
            counted = self._every and self._shown % self._every == 0
            marks.append(str(self._shown) if counted else ".")
        if marks and self._slow:
            due = (
                marks[-1] != "." or time.monotonic() - self._last_size > 6 * _SECONDS_BETWEEN_LINES
            )
            if due and (size := self._so_far()):
                marks.append(f" ({size})\n")
                self._last_size = time.monotonic()
        print("".join(marks), end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._open:
            print(" done", file=sys.stderr)
        self._open = False


class TimeLeft(Progress):
    """Once a run proves long: a bar in a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._created = self._began = time.monotonic()
        self._last_line = self._created - _SECONDS_BETWEEN_LINES + 2 * _QUIET_SECONDS
        self._size, self._next_size = "", 0.0
        self._stage, self._total = "", 0
        self._bar: rich.progress.Progress | None = None

    def begin(self, stage: str, total: int) -> None:
        self.close()
        self._stage, self._total, self._began = stage, total, time.monotonic()
        self._effective_draws, self._size, self._next_size = None, "", 0.0

    def searching(self, evaluations: int) -> None:
        if not self._stage and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            print(f"Looking for the mode: {evaluations:,} evaluations", file=sys.stderr, flush=True)

    def watch(self, effective_draws: Callable[[], float]) -> None:
        super().watch(effective_draws)
        self._last_line = -math.inf

    def reach(self, done: int) -> None:
        now = time.monotonic()
        if now - self._created < _QUIET_SECONDS or not 0 < done < self._total:
            return
        seconds = round((now - self._began) * (self._total - done) / done)
        left = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02} left"
        due = now - self._last_line >= _SECONDS_BETWEEN_LINES
        if due and now >= self._next_size:
            self._size = self._so_far()
            # Measuring the draws must stay a small part of making them.
            self._next_size = now + max(1.0, 30 * (time.monotonic() - now))
        left = ", ".join(filter(None, [left, self._size]))
        if sys.stderr.isatty():
            bar = self._bar or self._open_bar()
            bar.update(bar.task_ids[0], completed=done, left=left, refresh=True)
        elif due:
            self._last_line = now
            print(f"{self._stage} {done / self._total:.0%}, {left}", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None

    def _open_bar(self) -> rich.progress.Progress:
        from rich import console, progress

        columns = ("{task.description}", progress.BarColumn(), progress.TaskProgressColumn())
        self._bar = progress.Progress(
            *columns,
            "{task.fields[left]}",
            console=console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
        )
        self._bar.add_task(self._stage, total=self._total, left="")
        self._bar.start()
        return self._bar
