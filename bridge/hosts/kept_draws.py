"""The private files, in Stata's temporary folder, that hold the draws which e() points to."""

import hashlib
import os
import re
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from bridge.chains.chains import Chains
from bridge.commands.estimates import holds_fit
from bridge.commands.state import holds_trees
from bridge.errors import BridgeError
from bridge.formats.draws.registry import Destination, read_chains
from bridge.formats.reading import system_errors

_PREFIX = "mcmcbridge-draws-"
_OWNER = re.compile(rf"{_PREFIX}\w+-(?P<machine>\w+)-(?P<process>\d+)-")
_UNKNOWN_PROCESS = 0
_SECONDS_KEPT, _BYTES_KEPT = 7 * 86_400, 2 * 10**9
"""Of the draws whose Stata has ended."""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _find_process(tempfile_name: str) -> int:
    """Stata names its temporary files after its process: St12345.000001, or ST_3039_000001.tmp."""
    process = _UNKNOWN_PROCESS
    if match := re.match(r"S[t_](\d{1,9})\.\d", tempfile_name):
        process = int(match[1])
    elif match := re.match(r"ST_([\da-fA-F]{1,7})_\w+\.tmp", tempfile_name):
        process = int(match[1], 16)
    return process if process and psutil.pid_exists(process) else _UNKNOWN_PROCESS


class DrawStore:
    """A file outlives its command, and for a while its Stata, for the sake of `estimates use`.

    Its name says which results it holds, and which process of which machine they are for.
    """

    def __init__(self, run_folder: Path) -> None:
        """The folder of a run is named after one of Stata's temporary files."""
        self._folder, self._process = run_folder.parent, _find_process(run_folder.name)
        self._machine = _digest(socket.gethostname())

    def keep(self, chains: Chains, command: str) -> Path:
        """Other programs' chains may have a warm-up or infinities, which R's format holds."""
        self._discard_abandoned()
        stem = f"{_PREFIX}{_digest(chains.fingerprint + command)}-{self._machine}-{self._process}-"
        suffix = ".dta" if holds_fit(chains) or holds_trees(chains) else ".rds"
        with system_errors("write in", self._folder):
            handle, name = tempfile.mkstemp(suffix, stem, self._folder)
            os.close(handle)
        path = Path(name)
        try:
            Destination.of(path, None, replace=True).write(chains)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return path

    def find(self, named: Path, fingerprint: str, command: str) -> Chains | None:
        """Return the draws from the file that e() names, or else from a copy that is kept here."""
        for path in (named, *self._own_files(_digest(fingerprint + command))):
            with suppress(BridgeError):
                if path.is_file() and (chains := read_chains([path])).fingerprint == fingerprint:
                    return chains
        return None

    def _own_files(self, key: str = "") -> Iterator[Path]:
        """Other users may share the folder."""
        return (x for x in self._folder.glob(f"{_PREFIX}{key}*") if os.access(x, os.W_OK))

    def _is_abandoned(self, path: Path) -> bool:
        """Where its Stata is not known, only a restart of the machine shows that it has ended."""
        owner = _OWNER.match(path.name)
        if owner and owner["machine"] != self._machine:
            return False
        if owner and (process := int(owner["process"])) != _UNKNOWN_PROCESS:
            return not psutil.pid_exists(process)
        return bool(path.stat().st_mtime < psutil.boot_time())

    def _discard_abandoned(self) -> None:
        abandoned, newer_bytes = [], 0
        for path in self._own_files():
            with suppress(OSError):
                if self._is_abandoned(path):
                    abandoned.append((path.stat().st_mtime, path.stat().st_size, path))
        for made, size, path in sorted(abandoned, reverse=True):
            if newer_bytes > _BYTES_KEPT or time.time() - made > _SECONDS_KEPT:
                with suppress(OSError):
                    path.unlink()
            newer_bytes += size
