"""Cut a command into parts, never inside brackets or quotes."""

import re
from collections.abc import Collection, Iterable

from bridge import limits
from bridge.errors import BridgeError, listed, suggestion

_STRING = r'`"(?:.*?)"\'|"[^"]*"'
_COMMENT = re.compile(rf"({_STRING})|/\*.*?\*/|(?:^|(?<=\s))//[^\n]*", re.DOTALL)
_BRACKET = re.compile(rf'{_STRING}|["()\[\]{{}}]', re.DOTALL)
_STRAY_BRACE = re.compile(rf"({_STRING}|\{{[^{{}}]*\}})|(?<=\))\s*\}}")
_BLANKS = re.compile(rf"({_STRING})|\s+")
_CLOSER = {"(": ")", "[": "]", "{": "}"}
HIDDEN = "\0"


def tidy(command: str) -> str:
    """One line, without comments or the stray brace that real do-files have after a `)`."""
    limits.refuse_past(limits.COMMAND_CHARACTERS, len(command), "characters in the command")
    for pattern, replacement in ((_COMMENT, " "), (_STRAY_BRACE, ""), (_BLANKS, " ")):
        command = _outside_first_group(pattern, replacement, command)
    outline(command)
    return command.strip().removesuffix(";").rstrip()


def _outside_first_group(pattern: re.Pattern[str], replacement: str, text: str) -> str:
    return pattern.sub(lambda match: match[1] or replacement, text)


def outline(text: str) -> str:
    """The text with the inside of each bracket and string hidden, for regular expressions."""
    shown = list(text)
    opened: list[int] = []
    for match in _BRACKET.finditer(text):
        token, place = match[0], match.start()
        if token == '"':
            raise BridgeError(f"A quotation mark is never closed: {excerpt(text, place)}")
        if token in _CLOSER:
            opened.append(place)
            limits.refuse_past(limits.NESTING, len(opened), "brackets inside one another")
            continue
        if len(token) == 1:
            if not opened:
                raise BridgeError(f"This {token} closes nothing: {excerpt(text, place, 30)}")
            if _CLOSER[text[opened[-1]]] != token:
                break
            place = opened.pop()
        if not opened:
            shown[place + 1 : match.end() - 1] = HIDDEN * (match.end() - place - 2)
    if opened:
        start = opened[-1]
        raise BridgeError(f"This {text[start]} is never closed: {excerpt(text, start, 12)}")
    return "".join(shown)


def excerpt(text: str, place: int, before: int = 0) -> str:
    start, end = max(0, place - before), place + (1 if before > 20 else 40)
    return ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")


def split(text: str, separator: str, most: int | None = None) -> list[str]:
    """Split at a regular expression, at most `most` times, and strip the parts."""
    parts, start = [], 0
    for match in list(re.finditer(separator, outline(text)))[:most]:
        parts.append(text[start : match.start()].strip())
        start = match.end()
    return [*parts, text[start:].strip()]


def partition(text: str, separator: str) -> tuple[str, str | None]:
    first, *rest = split(text, separator, 1)
    return first, rest[0] if rest else None


def first_word(text: str) -> tuple[str, str]:
    word, rest = re.split(r"(?!\w)", text, maxsplit=1)
    return word, rest.strip()


def is_parenthesised(text: str) -> bool:
    return bool(re.fullmatch(rf"\({HIDDEN}*\)", outline(text)))


def unquote(text: str) -> str:
    match = re.fullmatch(r'`"(.*)"\'|"([^"]*)"', text)
    return text if match is None else match[1] or match[2] or ""


def spelt(word: str, spellings: Iterable[str]) -> str | None:
    """The full name that a word abbreviates. In a spelling, capitals are the shortest form."""
    for spelling in spellings:
        name = spelling.lower()
        shortest = len(spelling.rstrip("abcdefghijklmnopqrstuvwxyz_0123456789")) or len(name)
        if len(word) >= shortest and name.startswith(word):
            return name
    return None


def spelling_of(word: str, spellings: Collection[str], what: str) -> str:
    """The one that a word abbreviates. Any other word is refused."""
    for spelling in spellings:
        if spelt(word, [spelling]):
            return spelling
    names = [spelling.lower() for spelling in spellings]
    hint = suggestion(word, names) or f" There are {listed(names, len(names))}."
    raise BridgeError(f"{word or 'Nothing'} is not {what}.{hint}")
