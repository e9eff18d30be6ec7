"""The file in which a run saves itself as it goes. docs/long-runs.md has its layout.

A run is a function of its command and seed, so the file holds only what is slow to make again:
the chains' states and draws, and what an evaluator that is called back has answered. It is an
SQLite database, whose transactions leave it whole after a kill or a full disk.
"""

import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.formats.files import check_writable
from bridge.formats.reading import system_errors
from bridge.report.progress import Progress
from bridge.sampling.saved import as_text, from_text

FORMAT_VERSION, _APPLICATION = 1, int.from_bytes(b"mcmc")
_HEADER = 72
"""The bytes of the file up to the end of its application id."""
_LEAST_SECONDS, _MOST_SECONDS = 1.0, 60.0
_TABLES = {
    "notes": "name TEXT PRIMARY KEY, text TEXT",
    "draws": "run TEXT, first INTEGER, cells BLOB, checksum INTEGER, PRIMARY KEY (run, first)",
}


class _DamagedError(BridgeError):
    pass


class Checkpoint:
    def __init__(self, path: Path, replace: bool, progress: Progress) -> None:
        self.path, self._progress, self._scope = path, progress, ""
        self.trouble = ""
        """Why the last attempt to save failed, if it did."""
        self.has_carried_on = False
        self._next, self._waiting = time.monotonic() + _LEAST_SECONDS, dict[str, Any]()
        check_writable(path, replace=True)
        try:
            self._open(replace)
        except _DamagedError:
            with system_errors("read", path), path.open("rb") as file:
                is_ours = file.read(_HEADER).endswith(_APPLICATION.to_bytes(4))
            if not (replace and is_ours):
                raise
            with system_errors("replace", path):
                path.unlink()
            self._open(replace)

    def _open(self, replace: bool) -> None:
        with self._errors():
            self._file = sqlite3.connect(self.path.absolute(), timeout=0, isolation_level=None)
        try:
            with self._errors():
                self._prepare(replace)
        except BaseException:
            self._file.close()
            raise

    def _prepare(self, replace: bool) -> None:
        run = self._file.execute
        run("PRAGMA trusted_schema = OFF")
        run("PRAGMA locking_mode = EXCLUSIVE")
        run("BEGIN EXCLUSIVE")
        (tables,), (owner,), (version,) = (
            run(question).fetchone()
            for question in (
                "SELECT count(*) FROM sqlite_master",
                "PRAGMA application_id",
                "PRAGMA user_version",
            )
        )
        if tables and owner != _APPLICATION:
            raise self._foreign()
        if version > FORMAT_VERSION:
            raise BridgeError(f"{self.path} was written by a newer mcmcbridge. Upgrade to use it.")
        if replace or not tables:
            run(f"PRAGMA application_id = {_APPLICATION}")
            run(f"PRAGMA user_version = {FORMAT_VERSION}")
            for table, columns in _TABLES.items():
                run(f"DROP TABLE IF EXISTS {table}")
                run(f"CREATE TABLE {table} ({columns})")
        run("COMMIT")

    def _foreign(self) -> BridgeError:
        return BridgeError(f"{self.path} exists, and is not a checkpoint. Name another file.")

    def damaged(self) -> BridgeError:
        return _DamagedError(str(self.refusal("is damaged")))

    def refusal(self, cause: str) -> BridgeError:
        return BridgeError(
            f"The checkpoint {self.path} {cause}. Name another file, or start again with "
            "checkpoint(FILE, replace)."
        )

    def check_size(self, draws: int, most: float) -> None:
        if draws > most:
            raise self.refusal(f"is of a longer run, with {draws:,} draws")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            # Python gives extended codes, such as SQLITE_CORRUPT_INDEX. The low byte is the kind.
            match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF:
                case sqlite3.SQLITE_NOTADB:
                    raise self._foreign() from None
                case sqlite3.SQLITE_BUSY:
                    raise BridgeError(f"Another run is using the checkpoint {self.path}.") from None
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:
                    raise self.damaged() from None
            raise BridgeError(f"Cannot use the checkpoint {self.path}: {error}.") from None
        except (ValueError, TypeError):
            raise self.damaged() from None

    def close(self) -> None:
        try:
            self.save({})
        finally:
            self._file.close()

    @contextmanager
    def within(self, scope: str) -> Iterator[None]:
        """For one of several fits that share the file."""
        self._scope = f"{scope}: "
        try:
            yield
        finally:
            self._scope = ""

    def read(self, name: str) -> Any:
        if (name := self._scope + name) in self._waiting:
            return self._waiting[name]
        with self._errors():
            row = self._file.execute("SELECT text FROM notes WHERE name = ?", [name]).fetchone()
            return row and from_text(row[0])

    def draws(self, run: str, chains: int, width: int) -> Iterator[tuple[int, Floats]]:
        """The place of each stretch, and its [chain, draw, cell]."""
        question = "SELECT first, cells, checksum FROM draws WHERE run = ? ORDER BY first"
        with self._errors():
            for first, cells, checksum in self._file.execute(question, [self._scope + run]):
                if zlib.crc32(cells) != checksum:
                    raise self.damaged()
                yield first, np.frombuffer(cells, "<f8").reshape(chains, -1, width)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def note(self, name: str, value: Any) -> None:
        """It goes in the file with the next save."""
        self._waiting[self._scope + name] = value
        if self.is_due:
            self.save({})

    def save(
        self, notes: Mapping[str, Any], run: str = "", draws: Iterable[tuple[int, Floats]] = ()
    ) -> bool:
        """All or nothing. A failure does not stop the run, which tries again later."""
        run, own = self._scope + run, {self._scope + name: x for name, x in notes.items()}
        if not (notes := self._waiting | own):
            return True
        began, stretches = time.monotonic(), ((x, own.astype("<f8").tobytes()) for x, own in draws)
        try:
            with self._file:
                self._file.execute("BEGIN")
                texts = ((name, as_text(value)) for name, value in notes.items())
                self._file.executemany("REPLACE INTO notes VALUES (?, ?)", texts)
                rows = ((run, first, cells, zlib.crc32(cells)) for first, cells in stretches)
                self._file.executemany("REPLACE INTO draws VALUES (?, ?, ?, ?)", rows)
            self.trouble, self._waiting = "", {}
        except sqlite3.Error as error:
            trouble = f"The checkpoint {self.path} could not be brought up to date: {error}."
            if not self.trouble:
                self._progress.say(f"{trouble} The run goes on.")
            self.trouble = trouble
        now = time.monotonic()
        self._next = now + min(max(10 * (now - began), _LEAST_SECONDS), _MOST_SECONDS)
        return not self.trouble
