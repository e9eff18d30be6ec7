"""The messages that a host and the worker exchange as files. docs/protocol.md defines them."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from bridge.formats.files import rename_with_retry
from bridge.threads import pause_after

HEADING = "mcmcbridge 1"
Fields = list[tuple[str, str]]


class ProtocolError(Exception):
    """The host sent something that no wrapper of this version would."""


class Channel:
    """One run's folder. The worker numbers its messages, and a reply has its question's number."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.request_file = folder, folder / "host-0.txt"
        self.awaits_reply = False
        self._numbers, self._lock = itertools.count(1), threading.Lock()
        self._attachments = itertools.count(1)
        self._run = ""

    def request(self) -> dict[str, str]:
        heading, self._run, _ = (self._lines(self.request_file, lambda lines: len(lines) > 3))[:3]
        if heading != HEADING:
            raise ProtocolError(f'The wrapper speaks "{heading}", and the engine "{HEADING}".')
        return dict(self._fields(self.request_file))

    def send(
        self, kind: str, fields: Iterable[tuple[str, object]] = (), attached: bytes = b""
    ) -> int:
        lines = [HEADING, self._run, kind]
        lines += [" ".join(str(part).splitlines()) for field in fields for part in field]
        with self._lock:
            number = next(self._numbers)
            if attached:
                (self.folder / f"engine-{number}.rds").write_bytes(attached)
            partial = self.folder / "engine.partial"
            partial.write_text("\n".join([*lines, "end", ""]), "utf-8", "replace", newline="\n")
            rename_with_retry(partial, self.folder / f"engine-{number}.txt")
        return number

    def attach(self, content: bytes) -> str:
        """Write a file for a later message to name, and return its name."""
        name = f"attachment-{next(self._attachments)}.bin"
        (self.folder / name).write_bytes(content)
        return name

    def ask(self, kind: str, fields: Iterable[tuple[str, object]] = ()) -> Fields:
        self.awaits_reply = True
        try:
            return self._fields(self.folder / f"host-{self.send(kind, fields)}.txt")
        finally:
            self.awaits_reply = False

    def ask_for_file(self, kind: str, attached: bytes) -> Path:
        number = self.send(kind, (), attached)
        self._fields(self.folder / f"host-{number}.txt")
        return self.folder / f"host-{number}.rds"

    def _fields(self, path: Path) -> Fields:
        # Stata cannot rename a file, so a message is whole once `end` stands in a key's place.
        heading, run, _, *lines = self._lines(path, lambda lines: "end" in lines[3:-1:2])
        if (heading, run) != (HEADING, self._run):
            raise ProtocolError(f"{path.name} was left by another run, and was not used.")
        return list(zip(lines[:-2:2], lines[1:-2:2], strict=True))

    def _lines(self, path: Path, is_whole: Callable[[list[str]], bool]) -> list[str]:
        began = time.monotonic()
        while True:
            try:
                if path.exists() and is_whole(
                    lines := path.read_text("utf-8", "replace").split("\n")
                ):
                    return lines
            except PermissionError:
                pass  # On Windows its writer locks it.
            pause_after(time.monotonic() - began)
