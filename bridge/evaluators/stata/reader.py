"""Stata source as a tree of statements. Macros stay as written, since they change as it runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from bridge import limits
from bridge.errors import BridgeError
from bridge.formats.encodings import read_text
from bridge.formats.reading import system_errors

_TOKEN = re.compile(
    r"""(?P<string>`"(?:`"[^\n]*?"'|[^\n])*?"'|"[^"\n]*"?)|(?P<block>/\*)"""
    r"|(?<!\S)(?:(?P<join>///[^\n]*\n?)|(?P<comment>//[^\n]*))|[\n;]|[^\n;\"`/]+|."
)
_DELIMIT = re.compile(r"[ \t]*#[ \t]*d(?:e|el|eli|elim|elimi|elimit)?[ \t]*(;|cr)[ \t]*(//.*)?")
_PREFIXES = r"(?:(?:cap|qui|n(?:oi|\b))[a-z]*[ :]+)*"
_PROGRAM = re.compile(rf"{_PREFIXES}pr(?:o|og|ogr|ogra|ogram)? (?:de(?:f|fi|fin|fine)? )?(\w+)")
_FOREIGN = re.compile(r"(?:mata|python) ?:?$|input ")


@dataclass(frozen=True)
class Line:
    text: str
    file: str
    number: int
    body: tuple[Line, ...] | None = None
    """What stands between its braces, or up to `end`."""
    otherwise: Line | None = None
    """The `else` of an `if`."""

    def __str__(self) -> str:
        text = self.text if len(self.text) <= 60 else f"{self.text[:57]}..."
        return f"{self.file}, line {self.number} ({text})"

    @property
    def program_name(self) -> str | None:
        """The name of the program that it defines, if it defines one."""
        match = _PROGRAM.match(self.text)
        return match[1] if match and match[1] not in ("drop", "list", "dir") else None


class LineError(BridgeError):
    """A fault, with the statement in which it arose."""

    def __init__(self, line: Line, reason: str, code: int | None = None) -> None:
        super().__init__(f"{line}: {reason}", code)
        self.line = line


def read_file(path: Path) -> tuple[Line, ...]:
    with system_errors("read", path):
        limits.refuse_past(limits.SOURCE_BYTES, path.stat().st_size, f"bytes in {path}")
        if "\0" in (text := read_text(path)):
            raise BridgeError(f"{path} is not plain text. Save it again as UTF-8.")
        return read_source(text, str(path))


def read_source(text: str, file: str) -> tuple[Line, ...]:
    return _block(_statements(text, file), None, 0)


def read_listing(text: str, name: str) -> Line | None:
    """The program in a log of `program list`, unless the log caught nothing."""
    lines = text.replace("\n> ", "").splitlines()
    heading = re.compile(rf"(?:\w+\.)?{re.escape(name)}(,[^:]*)?:\s*")
    for place, line in enumerate(lines):
        if match := heading.fullmatch(line):
            numbered = filter(None, (re.match(r" *(\d+)\.(.*)", x) for x in lines[place + 1 :]))
            file = f"program {name}"
            body = (Line(_tidy(x[2]), file, int(x[1])) for x in numbered if x[2].strip())
            return Line(f"program {name}{match[1] or ''}", file, 0, _block(body, None, 0))
    return None


def _tidy(text: str) -> str:
    return re.sub(r'("[^"]*")|\s+', lambda match: match[1] or " ", text).strip()


def _statements(text: str, file: str) -> Iterator[Line]:
    """Without comments, and with continued lines joined."""
    delimiter, place, number, first, pieces = "\n", 0, 1, 1, list[str]()
    while place <= len(text):
        start = place
        if not pieces and (change := _DELIMIT.match(text, place)):
            delimiter, place = ";" if change[1] == ";" else "\n", change.end()
            continue
        token = _TOKEN.match(text, place)
        place = token.end() if token else place + 1
        if token is None or token[0] == delimiter:
            line = Line(_tidy("".join(pieces)), file, first)
            if line.text and not line.text.startswith("*"):
                if token is None and delimiter == ";":
                    raise LineError(line, "The file ends before this command's semicolon.")
                yield line
            pieces = []
        elif token["block"]:
            place = _end_of_comment(text, place, Line("/*", file, number))
            pieces += [" "] * bool(pieces)
        elif not (token["join"] or token["comment"]) and (pieces or token[0].strip()):
            first = first if pieces else number
            pieces.append(token[0])
        number += text.count("\n", start, place)


def _end_of_comment(text: str, place: int, opening: Line) -> int:
    depth = 1
    for mark in re.compile(r"/\*|\*/").finditer(text, place):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise LineError(opening, "This comment is never closed.")


def _block(lines: Iterator[Line], opener: Line | None, depth: int) -> tuple[Line, ...]:
    closer = None if opener is None else "end" if opener.program_name else "}"
    found: list[Line] = []
    for line in lines:
        if line.text == closer:
            break
        if line.text.startswith("}") or line.text == "end":
            if opener and line.text == "end":
                raise LineError(opener, "This brace is never closed.")
            alone = line.text in ("}", "end")
            raise LineError(line, "This closes nothing." if alone else "A } must stand alone.")
        if _FOREIGN.match(line.text):
            next((inner for inner in lines if inner.text == "end"), None)
        elif line.program_name or line.text.endswith("{"):
            limits.refuse_past(limits.NESTING, depth + 1, f"blocks inside one another at {line}")
            body = _block(lines, line, depth + 1)
            line = replace(line, text=line.text.removesuffix("{").rstrip(), body=body)
        found.append(line)
    else:
        if opener:
            raise LineError(opener, f"The {closer} that closes this is missing.")
    return _with_else_attached(found)


def _with_else_attached(lines: list[Line]) -> tuple[Line, ...]:
    kept: list[Line] = []
    waiting: Line | None = None
    for line in reversed(lines):
        is_else = re.match(r"else\b ?", line.text)
        own = replace(line, text=line.text[is_else.end() if is_else else 0 :], otherwise=waiting)
        if waiting and not re.match(rf"{_PREFIXES}if\b", own.text):
            break
        waiting = own if is_else else None
        kept += [] if is_else else [own]
    if waiting:
        raise LineError(replace(waiting, text=f"else {waiting.text}".strip()), "It follows no if.")
    return tuple(reversed(kept))
