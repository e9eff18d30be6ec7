"""What readers of files share: their limits, their refusals, and reading columns on demand."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bridge import limits
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import Column, Dataset, by_name, unread

CELLS_AT_ONCE = 1 << 20
SMALL_FILE_BYTES = 5_000_000
"""Up to this size, all the columns of a data file are read at once."""


@contextmanager
def system_errors(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BridgeError(f"Cannot {action} {path}: {error.strerror or error}.") from None


@contextmanager
def damage(path: Path, *kinds: type[Exception]) -> Iterator[None]:
    """Turn a parser's complaints into one message. Those of the system have a number, and pass."""
    complaints: tuple[type[Exception], ...] = (
        ValueError,
        LookupError,
        ArithmeticError,
        EOFError,
        OSError,
        *kinds,
    )
    try:
        yield
    except complaints as error:
        if getattr(error, "errno", None):
            raise
        reason = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise BridgeError(f"{path} is damaged or cut short: {reason}.") from None


def allowance(path: Path) -> int:
    return limits.UNPACKED_BYTES + limits.UNPACKED_RATIO * path.stat().st_size


def check_unpacked(path: Path, size: float) -> None:
    """Call it with the bytes that a file claims, before making room for them."""
    if size > (limit := allowance(path)):
        raise BridgeError(
            f"{path} would unpack to {size / 1e6:,.0f} MB or more, where the limit for a file of "
            f"its size is {limit / 1e6:,.0f} MB. If it is sound, save it without compression."
        )


def chosen_part(path: Path, part: str, parts: list[str], kind: str) -> str:
    """The one sheet or object of a file, or the one that was named after a #."""
    matches = [x for x in parts if x == part] or [x for x in parts if x.lower() == part.lower()]
    if part and len(matches) != 1:
        known = f" It has {listed(parts)}." * any(parts)
        raise BridgeError(f"{path} has no {kind} called {part}.{known}")
    if not part and len(parts) > 1:
        raise BridgeError(
            f"{path} holds several {kind}s, {listed(parts)}. Name one, as in {path}#{parts[0]}"
        )
    return matches[0] if part else parts[0]


class _Columns:
    """Those of a file that are wanted are read together."""

    def __init__(
        self, path: Path, width: int, rows: int, read: Callable[[list[int]], Iterable[Column]]
    ) -> None:
        self._path, self._rows, self._read = path, rows, read
        self._waiting = dict.fromkeys(range(width))
        self._found: dict[int, Column] = {}
        self._stamp, self._surprises = self._current_stamp(), 0
        self.wanted: set[int] = set()

    def _current_stamp(self) -> tuple[int, int, int]:
        status = self._path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def column(self, place: int) -> Column:
        if place in self._waiting:
            if place not in self.wanted:
                # Reading ever further ahead keeps the passes few for a caller that takes all.
                self.wanted |= {place, *itertools.islice(self._waiting, 2**self._surprises // 4)}
                self._surprises += 1
            self._fetch(sorted(self.wanted & self._waiting.keys()))
        return self._found[place]

    def _fetch(self, places: list[int]) -> None:
        with system_errors("read", self._path):
            if not self._path.exists() or self._current_stamp() != self._stamp:
                raise BridgeError(
                    f"{self._path} has changed or gone since it was opened, and not all of its "
                    "columns had been read. Use it again."
                )
            check_unpacked(self._path, 8 * self._rows * len(places))
            self._found.update(zip(places, self._read(places), strict=True))
        for place in places:
            del self._waiting[place]


def on_demand(
    path: Path, names: list[str], rows: int, read: Callable[[list[int]], Iterable[Column]]
) -> Dataset:
    """`read` gives the columns at some places, in ascending order. It may run in another folder."""
    check_unpacked(path, 8 * rows)
    source = _Columns(path.absolute(), len(names), rows, read)
    columns = (
        unread(partial(source.column, place), partial(source.wanted.add, place))
        for place in range(len(names))
    )
    data = Dataset(by_name(names, columns, rows), rows)
    if path.stat().st_size <= SMALL_FILE_BYTES and rows * len(names) <= 10 * CELLS_AT_ONCE:
        data.read(data.columns)
    return data
