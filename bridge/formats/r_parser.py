"""Read .rds and .RData files as a stream, by the serialisation format of "R Internals".

Code, environments and pointers are passed over, never run. Each length is weighed against the
file's allowance before room is made for it, which rdata's parser cannot do.
"""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.formats import r_objects as r
from bridge.formats.encodings import spell_stray_bytes
from bridge.formats.r_objects import Language, RVector, Symbol
from bridge.formats.reading import CELLS_AT_ONCE, allowance, check_unpacked, damage

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_KINDS = {code: kind for kind, code in r.CODES.items()}
_CELLS = {r.PAIRLIST: "", r.CALL: "", 3: "function", 5: "promise", 17: "dots"}
_ENVIRONMENT, _EXPRESSION, _BYTE_CODE, _POINTER, _WEAK, _S4 = 4, 20, 21, 22, 23, 25
_BYTES = {7: ("function", 1), 8: ("function", 1), 15: ("complex", 16), 24: ("raw", 1)}
_ALTREP, _REFERENCE, _REPEAT, _REPEATED = 238, 255, 243, 244
_NAMED_ENVIRONMENTS, _FIXED_ENVIRONMENTS = (247, 248, 249), (241, 242, 250, 252, 253)
_CODE_CELLS = {r.PAIRLIST: False, r.CALL: False, 239: True, 240: True}
"""In byte code; and whether they have attributes."""
_LATIN1, _UTF8 = 4 << 12, 8 << 12
_BYTES_AN_OBJECT = 64
_LONG_VECTOR = 4096


def is_r_file(head: bytes) -> bool:
    return head.startswith((*_OPENERS, b"X\n", b"A\n", b"A\r\n", b"RDX", b"RDA"))


def _as_floats(stored: Any) -> Floats:
    values: Floats = stored.astype(float)
    if stored.dtype.kind == "i":
        values[stored == r.NA_INTEGER] = np.nan
    return values


class _Shelf:
    """A private temporary file, which goes when nothing on it is wanted."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)


class Shelved:
    """A long vector that is not in memory. A slice of it is."""

    def __init__(self, shelf: _Shelf, start: int, count: int, dtype: np.dtype[Any]) -> None:
        self._shelf, self._start, self._count, self._dtype = shelf, start, count, dtype

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, wanted: slice) -> Floats:
        first, last, _ = wanted.indices(self._count)
        self._shelf.file.seek(self._start + first * self._dtype.itemsize)
        raw = self._shelf.file.read(max(0, last - first) * self._dtype.itemsize)
        return _as_floats(np.frombuffer(raw, self._dtype))


class _Binary:
    def __init__(self, file: Any, shelves: bool) -> None:
        self._file, self._shelves = file, shelves
        self._shelf: _Shelf | None = None

    def take(self, count: int) -> bytes:
        found: bytes = self._file.read(count)
        if len(found) != count:
            raise EOFError("it ends too soon")
        return found

    def integer(self) -> int:
        return int.from_bytes(self.take(4), "big", signed=True)

    def skip(self, kind: str, count: int, size: int) -> None:
        for start in range(0, count * size, CELLS_AT_ONCE):
            self.take(min(CELLS_AT_ONCE, count * size - start))

    def numbers(self, count: int, dtype: np.dtype[Any]) -> Floats | Shelved:
        if count < _LONG_VECTOR or not self._shelves:
            return _as_floats(np.frombuffer(self.take(count * dtype.itemsize), dtype))
        shelf = self._shelf = self._shelf or _Shelf()
        start = shelf.file.seek(0, io.SEEK_END)
        for first in range(0, count, CELLS_AT_ONCE):
            shelf.file.write(self.take(min(CELLS_AT_ONCE, count - first) * dtype.itemsize))
        return Shelved(shelf, start, count, dtype)


class _Ascii(_Binary):
    """What ascii = TRUE writes: each number or string on a line."""

    def _line(self, most: int = 64) -> bytes:
        line: bytes = self._file.readline(most)
        if not line.endswith(b"\n"):
            raise EOFError("it ends too soon")
        return line.rstrip(b"\r\n")

    def take(self, count: int) -> bytes:
        text = self._line(4 * count + 2).replace(b"\\\\", b"\\134").replace(b"\\?", b"?")
        return text.decode("unicode_escape").encode("latin-1")

    def integer(self) -> int:
        return int(self._line())

    def skip(self, kind: str, count: int, size: int) -> None:
        for _ in range({"function": 1, "complex": 2 * count, "raw": count}[kind]):
            self._line()

    def numbers(self, count: int, dtype: np.dtype[Any]) -> Floats:
        words = (self._line().decode().replace("NA", "nan") for _ in range(count))
        return np.fromiter((float.fromhex(x) if "x" in x else float(x) for x in words), float)


class _Parser:
    def __init__(self, source: _Binary, path: Path) -> None:
        self._source, self._path = source, path
        self._known: list[Any] = []
        self._spent, self._allowed, self._encoding = 0, allowance(path), "utf-8"
        version, _, _ = (source.integer() for _ in range(3))
        if version not in (2, 3):
            raise ValueError(f"it claims version {version} of R's format")
        if version == 3:
            native = source.take(self._length(1)).decode()
            is_windows = native.upper().startswith(("CP", "ISO", "LATIN"))
            self._encoding = codecs.lookup(native).name if is_windows else "utf-8"

    def _spend(self, size: int) -> None:
        self._spent += size
        if self._spent > self._allowed:
            check_unpacked(self._path, self._spent)

    def _length(self, size: int) -> int:
        if (count := self._source.integer()) == -1:
            count = self._source.integer() << 32 | self._source.integer() & 0xFFFFFFFF
        if count < 0:
            raise ValueError("a length is negative")
        self._spend(count * size)
        return count

    def _remember(self, value: Any) -> Any:
        self._known.append(value)
        return value

    def _string(self, flags: int) -> str | None:
        if flags & 0xFF != r.STRING or (length := self._source.integer()) < -1:
            raise ValueError("text is not where it should be")
        if length == -1:
            return None
        self._spend(length)
        # R itself reads what it marks as Latin-1 as Windows-1252: see ?Encoding.
        encoding = "utf-8" if flags & _UTF8 else "cp1252" if flags & _LATIN1 else self._encoding
        return self._source.take(length).decode(encoding, "surrogateescape")

    def _strings(self) -> list[str | None]:
        count = self._length(_BYTES_AN_OBJECT)
        return spell_stray_bytes([self._string(self._source.integer()) for _ in range(count)])

    def item(self, depth: int = 0, flags: int | None = None) -> Any:
        flags = self._source.integer() if flags is None else flags
        code, depth = flags & 0xFF, depth + 1
        if depth > limits.R_NESTING:
            raise RecursionError
        self._spend(_BYTES_AN_OBJECT)
        if code == r.NULL:
            return None
        if code == _REFERENCE:
            return self._known[(flags >> 8 or self._source.integer()) - 1]
        if code == r.SYMBOL:
            (name,) = spell_stray_bytes([self._string(self._source.integer()) or ""])
            return self._remember(Symbol(name))
        if code == r.EMPTY_ARGUMENT:
            return Symbol("")
        if code in _CELLS:
            return self._cells(flags, depth)
        if code == _ALTREP:
            return self._expanded(self.item(depth), self.item(depth), self.item(depth))
        if code in (_ENVIRONMENT, *_NAMED_ENVIRONMENTS, *_FIXED_ENVIRONMENTS):
            return self._environment(code, depth)
        kind, values = self._contents(code, depth)
        attributes = self.item(depth) if flags & r.HAS_ATTRIBUTES else None
        return RVector(kind, values, _as_attributes(attributes))

    def _contents(self, code: int, depth: int) -> tuple[str, Any]:
        kind = _KINDS.get(code)
        if kind == "character":
            return kind, self._strings()
        if kind == "list" or code == _EXPRESSION:
            items = []
            for _ in range(self._length(4 * _BYTES_AN_OBJECT)):
                items.append(self.item(depth))
            return (kind, items) if kind else ("expression", None)
        if kind:
            dtype = np.dtype(">f8" if kind == "double" else ">i4")
            return kind, self._source.numbers(self._length(8), dtype)
        if code in _BYTES:
            kind, size = _BYTES[code]
            self._source.skip(kind, self._length(size), size)
            return kind, None
        if code == _BYTE_CODE:
            self._source.integer()
            self._pass_byte_code(depth)
            return "code", None
        if code in (_POINTER, _WEAK):
            self._remember(RVector("pointer", None))
            for _ in range(2 * (code == _POINTER)):
                self.item(depth)
            return "pointer", None
        if code == _S4:
            return "S4", None
        raise ValueError("an object is of no known type")

    def _cells(self, flags: int, depth: int) -> Any:
        """A pairlist is a chain of cells, which is followed without going deeper."""
        code, pairs, attributes = flags & 0xFF, list[tuple[str, Any]](), None
        while flags & 0xFF in _CELLS:
            own = self.item(depth) if flags & r.HAS_ATTRIBUTES else None
            attributes = attributes if pairs else own
            tag = self.item(depth) if flags & r.HAS_TAG else None
            pairs.append((tag.name if isinstance(tag, Symbol) else "", self.item(depth)))
            self._spend(4 * _BYTES_AN_OBJECT)
            flags = self._source.integer()
        self.item(depth, flags)
        if _CELLS[code]:
            return RVector(_CELLS[code], None, _as_attributes(attributes))
        return Language(pairs.pop(0)[1] if code == r.CALL else None, tuple(pairs))

    def _environment(self, code: int, depth: int) -> RVector:
        found = RVector("environment", None)
        if code not in _FIXED_ENVIRONMENTS:
            self._remember(found)
            self._source.integer()
        if code in _NAMED_ENVIRONMENTS:
            self._strings()
        if code == _ENVIRONMENT:
            for _ in ("enclosure", "frame", "hash table"):
                self.item(depth)
            found.attributes.update(_as_attributes(self.item(depth)))
        return found

    def _pass_byte_code(self, depth: int) -> None:
        self.item(depth)
        for _ in range(self._length(_BYTES_AN_OBJECT)):
            if (code := self._source.integer()) == _BYTE_CODE:
                self._pass_byte_code(depth + 1)
            else:
                self._pass_constant(code, depth)

    def _pass_constant(self, code: int, depth: int) -> None:
        while code == _REPEATED or code in _CODE_CELLS:
            if code == _REPEATED:
                _, code = self._source.integer(), self._source.integer()
            for _ in range(1 + _CODE_CELLS[code]):
                self.item(depth)
            self._pass_constant(self._source.integer(), depth + 1)
            code = self._source.integer()
        if code == _REPEAT:
            self._source.integer()
        else:
            self.item(depth)

    def _expanded(self, about: Any, state: Any, attributes: Any) -> RVector:
        """R's compact forms of a vector, such as that of 1:n."""
        name, own = about.arguments[0][1].name, _as_attributes(attributes)
        if name in ("compact_intseq", "compact_realseq"):
            count, first, step = state.values
            self._spend(8 * max(int(count), 0))
            kind = "integer" if name == "compact_intseq" else "double"
            return RVector(kind, first + step * np.arange(int(count), dtype=float), own)
        if not name.startswith(("wrap_", "deferred_string")):
            return RVector(name, None, own)
        inner: RVector = state.arguments[0][1] if isinstance(state, Language) else state.values[0]
        if name.startswith("wrap_"):
            return replace(inner, attributes=own)
        self._spend(_BYTES_AN_OBJECT * len(inner.values))
        words = [None if x != x else f"{x:.15g}" for x in inner.values[:].tolist()]
        return RVector("character", words, own)


def _as_attributes(pairs: Any) -> dict[str, Any]:
    return dict(pairs.arguments) if pairs else {}


def read_objects(path: Path, shelves: bool = False) -> Any:
    """The object of an .rds file, or a pairlist of those in an .RData file.

    With `shelves`, the values of long vectors are `Shelved`.
    """
    faults = (zlib.error, lzma.LZMAError, zstd.ZstdError, TypeError, AttributeError)
    with ExitStack() as stack, damage(path, *faults):
        file = stack.enter_context(path.open("rb"))
        for magic, opener in _OPENERS.items():
            if file.peek(8).startswith(magic):
                file = stack.enter_context(io.BufferedReader(opener(file)))
                break
        if (form := file.readline(8).strip()).startswith(b"RD"):
            form = file.readline(8).strip()
        if form not in (b"X", b"A"):
            raise BridgeError(f"{path} is not a file that R's saveRDS() or save() wrote.")
        try:
            value = _Parser((_Binary if form == b"X" else _Ascii)(file, shelves), path).item()
        except RecursionError:
            raise BridgeError(
                f"{path} has objects nested too deeply: the limit is {limits.R_NESTING}."
            ) from None
        file.read(1)  # At its end, a compressed stream checks its sum.
        return value


def named_objects(path: Path) -> dict[str, Any]:
    """Those of a workspace, or the one of an .rds file under no name."""
    value = read_objects(path, shelves=True)
    is_workspace = isinstance(value, Language) and value.function is None
    return dict(value.arguments) if is_workspace else {"": value}


def class_of(value: Any) -> str:
    if isinstance(value, RVector):
        return [*value.strings("class"), value.kind][0]
    return "NULL" if value is None else "language"
