"""Open an HDF5 file that may be damaged, or may point at other files."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from bridge.formats.encodings import decode_words
from bridge.formats.reading import CELLS_AT_ONCE, damage

_HEAP = b"GCOL\1"
_HEADER = struct.Struct("<H6xQ")
"""Of a heap's object: its number and its size. The heap's own has its size in the same place."""


def check_heaps(path: Path) -> None:
    """The library never returns from a global heap whose free space is said to have no size."""
    with path.open("rb") as file, damage(path):
        size, start = path.stat().st_size, 0
        while start + len(_HEAP) < size:
            file.seek(start)
            found = file.read(CELLS_AT_ONCE + len(_HEAP)).find(_HEAP)
            start = start + CELLS_AT_ONCE if found < 0 else _past_heap(file, start + found, size)


def _past_heap(file: BinaryIO, start: int, size: int) -> int:
    def header(place: int) -> tuple[int, int]:
        file.seek(place)
        number, length = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\xff"))
        return number, length

    place, end = start + _HEADER.size, start + header(start)[1]
    if not place < end <= size:
        return start + 1  # Numbers that happen to spell the signature.
    while place + _HEADER.size <= end:
        number, length = header(place)
        step = _HEADER.size + -(-length // 8) * 8 if number else length
        if not _HEADER.size <= step <= end - place:
            raise ValueError("its heap of texts is broken")
        place += step
    return end


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    import h5py

    with (
        # Given a name, the library would insist on the locks of whoever else has the file open.
        path.open("rb") as stream,
        damage(path, RuntimeError, TypeError, AttributeError),
        h5py.File(stream, "r") as file,
    ):
        yield file


def members(group: Any) -> dict[str, Any]:
    """A link, or values that are kept elsewhere, could bring in any other file of the reader's."""
    import h5py

    found = {}
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"{name} is a link to somewhere else")
        found[name] = member = group[name]
        if isinstance(member, h5py.Dataset) and (member.external or member.is_virtual):
            raise ValueError(f"the values of {name} are in another file")
    return found


def attribute(owner: Any, name: str) -> str:
    value = owner.attrs.get(name, "")
    return decode_words([value], "utf-8")[0] if isinstance(value, bytes) else str(value)
