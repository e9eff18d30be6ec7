"""Open the file that a user named, and write one so that a failure loses nothing."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bridge.errors import BridgeError, Code, listed
from bridge.formats.dataset import Dataset
from bridge.formats.delimited import read_delimited
from bridge.formats.dta import read_dta
from bridge.formats.rds import read_r_data

DATA_READERS: dict[str, Callable[[Path], Dataset]] = {
    ".dta": read_dta,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".rds": read_r_data,
    ".rdata": read_r_data,
    ".rda": read_r_data,
}


@contextmanager
def system_errors(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BridgeError(f"Cannot {action} {path}: {error.strerror or error}.") from None


def existing(path: Path) -> Path:
    """The file meant, which as in Stata may be named without its .dta."""
    with system_errors("read", path):
        for candidate in (path, Path(f"{path}.dta")):
            if candidate.is_file():
                return candidate
    raise BridgeError(f"File {path} not found.", Code.NO_FILE)


def read_data(path: Path) -> Dataset:
    reader = DATA_READERS.get(path.suffix.lower())
    if reader is None:
        raise BridgeError(f"Cannot read {path}: data must be in {listed(DATA_READERS)} files.")
    with system_errors("read", path):
        return reader(path)


def _already_exists(path: Path) -> BridgeError:
    return BridgeError(
        f"File {path} already exists. Add replace to overwrite it.", Code.FILE_EXISTS
    )


def check_writable(path: Path, replace: bool) -> None:
    """Refuse now what would otherwise fail after a long run."""
    with system_errors("write", path):
        if path.is_dir():
            raise BridgeError(f"Cannot write {path}: it is a folder.")
        if path.exists() and not replace:
            raise _already_exists(path)
        if not path.parent.is_dir():
            raise BridgeError(f"Cannot write {path}: there is no folder {path.parent}.")
        if not all(os.access(p, os.W_OK) for p in (path.parent, path) if p.exists()):
            raise BridgeError(f"Cannot write {path}: permission denied.")


@contextmanager
def atomic_write(path: Path, replace: bool) -> Iterator[BinaryIO]:
    """The file appears whole or not at all, and only `replace` lets it take another's place."""
    check_writable(path, replace)
    final = path.resolve()
    temporary = final.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with system_errors("write", path):
            with temporary.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if not replace:
                try:
                    final.touch(exist_ok=False)
                except FileExistsError:
                    raise _already_exists(path) from None
            elif final.exists():
                temporary.chmod(final.stat().st_mode)
            temporary.replace(final)
    finally:
        temporary.unlink(missing_ok=True)
