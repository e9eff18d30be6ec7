"""Turn bytes into text, in such a way that distinct bytes stay distinct."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO, TypeVar

from bridge.errors import BridgeError

_CANDIDATES = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
"""Every byte is a letter in Latin-1, so some candidate always fits."""
_BLOCK_BYTES = 1 << 20
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
_Word = TypeVar("_Word", str, str | None)


def detect_encoding(content: bytes) -> str:
    """Return the name of Python's codec for bytes whose format does not state one."""
    from charset_normalizer import from_bytes

    # Chunks of no length are not scored for how much they look like prose. A table has too little
    # of it: the scores take Orléans for Cyrillic, and €5 in UTF-8 for Windows-1252.
    matches = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=_CANDIDATES, preemptive_behaviour=False
    )
    return matches[0].encoding


def named_encoding(name: str) -> str:
    """Return the name of Python's codec for an encoding that a user gave."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise BridgeError(
            f"{name!r} is not an encoding. Some are UTF-8, windows-1251 and Shift_JIS."
        ) from None
    return codecs.lookup(name).name


def iconv_name(detected: str) -> str:
    """Return R's name for a detected encoding."""
    return codecs.lookup(detected).name.upper().replace("ISO8859", "ISO-8859")


def decode_text(content: bytes) -> str:
    """Return the text of a whole file, without its byte order mark. No bytes are refused."""
    return content.decode(detect_encoding(content)).removeprefix("\ufeff")


def read_text(path: Path) -> str:
    """Return the text of a file, with a newline for each kind of line ending."""
    return decode_text(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")


def file_encoding(path: Path) -> str:
    """Return the encoding of a file that may be too large to hold.

    The detector is shown the first block that has more than ASCII in it.
    """
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(), b"")
        block = next((block for block in blocks if not block.isascii()), b"")
    # A line of UTF-16 or UTF-32 goes on after its newline's first byte.
    return detect_encoding(block + bytes(-len(block) % 4))


def open_text(path: Path, encoding: str) -> TextIO:
    """Open a file with its line endings as they are, and stray bytes written as escapes."""
    return path.open(encoding=encoding, errors="backslashreplace", newline="")


def decode_words(words: Sequence[bytes], stated: str = "") -> list[str]:
    """Return the text of strings that belong together, in the encoding that their file states."""
    encoding = stated or detect_encoding(b"\n".join([b"", *words]))
    return spell_stray_bytes([word.decode(encoding, "surrogateescape") for word in words])


def spell_stray_bytes(words: list[_Word]) -> list[_Word]:
    """Give letters to the bytes that `surrogateescape` kept, which broke their file's encoding.

    Old text that was never converted is like that. A word that would then read as another does
    gets the name of its encoding after it.
    """
    strays: list[str] = _STRAY_BYTES.findall("\n".join(filter(None, words)))
    if not strays:
        return words
    encoding = detect_encoding("\n".join(["", *strays]).encode("ascii", "surrogateescape"))

    def letters(stray: re.Match[str]) -> str:
        return stray[0].encode("ascii", "surrogateescape").decode(encoding)

    taken, spellings = set(words), dict[str, str]()
    for word in sorted(filter(_STRAY_BYTES.search, set(filter(None, words)))):
        spelling = _STRAY_BYTES.sub(letters, word)
        while spelling in taken:
            spelling += f" ({encoding})"
        taken.add(spelling)
        spellings[word] = spelling
    return [word and spellings.get(word, word) for word in words]
