"""Runs in Stata's own Python, and keeps the engine alive between commands as a child process.

It uses the standard library alone, so no package of the engine has to load inside Stata.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from sfi import Macro

VERSION = "0.1.0"
_LONGEST_WAIT = 0.1


class _Worker:
    """It exits when its standard input closes, and so whenever Stata does."""

    def __init__(self, engine: str) -> None:
        self.engine = engine
        with ExitStack() as on_failure:
            self.log = on_failure.enter_context(tempfile.TemporaryFile())
            self.process = self._started()
            on_failure.pop_all()
        assert self.process.stdin is not None
        self.requests = self.process.stdin

    def _started(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self.engine, "worker"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=self.log,
            stderr=self.log,
            env={k: v for k, v in os.environ.items() if k not in ("PYTHONHOME", "PYTHONPATH")},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            start_new_session=os.name == "posix",
        )


_current: list[_Worker] = []


def _folder() -> Path:
    return Path(Macro.getGlobal("BRIDGE_folder"))


def _report_exit(output: bytes) -> None:
    (_folder() / "log.txt").write_bytes(output[-4000:])
    (_folder() / "exited").touch()


def start() -> None:
    engine = Macro.getGlobal("BRIDGE_engine")
    if _current and (_current[0].engine != engine or _current[0].process.poll() is not None):
        stop()
    try:
        if not _current:
            _current.append(_Worker(engine))
        _current[0].requests.write(f"{_folder()}\n".encode())
    except OSError as error:
        _report_exit(f"{error}\n".encode())


def wait() -> None:
    """Return soon, message or not, so that Stata can notice Break."""
    message, began = Path(Macro.getGlobal("BRIDGE_message")), time.monotonic()
    while not message.exists() and time.monotonic() - began < _LONGEST_WAIT:
        worker = _current[0]
        if worker.process.poll() is not None:
            worker.log.seek(0)
            _report_exit(worker.log.read() + b"Exit status %d.\n" % worker.process.returncode)
            return
        time.sleep(0.001)


def stop() -> None:
    while _current:
        worker = _current.pop()
        worker.requests.close()
        try:
            worker.process.wait(5)
        except subprocess.TimeoutExpired:
            worker.process.kill()
            worker.process.wait()
        worker.log.close()
