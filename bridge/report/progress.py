"""Show how far a run has come."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LINES = 10.0


class Progress:
    """Hears about each stage of a run, and shows nothing."""

    def begin(self, stage: str, total: int) -> None:
        """A stage of `total` iterations starts; the one before it, if any, is over."""

    def reach(self, done: int) -> None:
        """So many of the stage's iterations are done."""

    def close(self) -> None:
        """The last stage is over, or was interrupted."""


class Dots(Progress):
    """Stata's dots, on standard error."""

    def __init__(self, step: int, every: int) -> None:
        self._step, self._every, self._shown, self._open = step, every, 0, False

    def begin(self, stage: str, total: int) -> None:
        self.close()
        self._shown, self._open = 0, True
        print(f"{stage} {total} ", end="", file=sys.stderr, flush=True)

    def reach(self, done: int) -> None:
        while self._shown + self._step <= done:
            self._shown += self._step
            counted = self._every and self._shown % self._every == 0
            print(self._shown if counted else ".", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._open:
            print(" done", file=sys.stderr)
        self._open = False


class TimeLeft(Progress):
    """Once a run proves long: a bar in a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._created = self._last_line = self._began = time.monotonic()
        self._stage, self._total = "", 0
        self._bar: rich.progress.Progress | None = None

    def begin(self, stage: str, total: int) -> None:
        self.close()
        self._stage, self._total, self._began = stage, total, time.monotonic()

    def reach(self, done: int) -> None:
        now = time.monotonic()
        if now - self._created < _QUIET_SECONDS or not 0 < done < self._total:
            return
        seconds = round((now - self._began) * (self._total - done) / done)
        left = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02} left"
        if sys.stderr.isatty():
            bar = self._bar or self._open_bar()
            bar.update(bar.task_ids[0], completed=done, left=left, refresh=True)
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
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
