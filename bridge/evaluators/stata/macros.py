"""Macros are text, put into each line as it runs: innermost first, and inside strings too."""

import math
import re
from collections.abc import Callable

from bridge import limits
from bridge.errors import BridgeError
from bridge.report.numbers import general
from bridge.syntax import scan

_INNERMOST = re.compile(r"""`(?!")((?:`"[^`]*?"'|[^`'])*)'""")
_GLOBAL = re.compile(r"\$(?:\{(\w+)\}|([^\W\d]\w{0,31}))")
_WORD = re.compile(r"""`"(?:`".*?"'|.)*?"'|"[^"]*"|\S+""")
# Characters of Unicode's private area stand for a ` or $ that must not be expanded.
_PROTECT = str.maketrans("`$", "\ue000\ue001")
_RESTORE = str.maketrans("\ue000\ue001", "`$")


def expand(text: str, local: Callable[[str], str], shared: Callable[[str], str]) -> str:
    """`local` is given what stands between a ` and its ', and `shared` the name of a global."""

    def globals_in(part: str) -> str:
        return _GLOBAL.sub(lambda match: shared(match[1] or match[2]), part)

    def one_local(match: re.Match[str]) -> str:
        inside = globals_in(match[1])
        if kept := re.fullmatch(r"macval\((\w+)\)", inside):
            return local(kept[1]).translate(_PROTECT)
        return local(inside.translate(_RESTORE))

    if "`" not in text and "$" not in text:
        return text
    text = text.replace("\\\\`", "\\\ue002`")
    text = re.sub(r"\\([`$])", lambda match: match[1].translate(_PROTECT), text)
    for _ in range(limits.NESTING):
        expanded, count = _INNERMOST.subn(one_local, text)
        expanded = expanded if count else globals_in(text)
        limits.refuse_past(limits.COMMAND_CHARACTERS, len(expanded), "characters in the command")
        if expanded == text:
            return text.translate(_RESTORE).replace("\ue002", "")
        text = expanded
    raise BridgeError("A macro holds a reference to itself.")


def words(text: str) -> list[str]:
    """Parted by blanks, except inside quotes, which are removed."""
    return [scan.unquote(word) for word in _WORD.findall(text)]


def first_word(text: str) -> tuple[str, str]:
    match = _WORD.search(text)
    return (scan.unquote(match[0]), text[match.end() :]) if match else ("", "")


def number_text(value: float) -> str:
    """A number as a macro holds it: in the format %18.0g."""
    return general(value, 18)


def extended_function(text: str, local: Callable[[str], str]) -> str:
    """What follows the colon in `local name : ...`."""
    if match := re.fullmatch(r"word +count\b(.*)", text):
        return str(len(words(match[1])))
    if match := re.fullmatch(r"word +([1-9]\d{0,8}) +of\b(.*)", text):
        return "".join(words(match[2])[int(match[1]) - 1 : int(match[1])])
    if match := re.fullmatch(r"list +sizeof +(\w+)", text):
        return str(len(words(local(match[1]))))
    if match := re.fullmatch(r"copy +local +(\w+)", text):
        return local(match[1])
    raise BridgeError(f"The macro function {first_word(text)[0]} is not supported.")


def with_steps(text: str) -> str:
    """`1 3 to 7` and `1 3 : 7` are `1(2)7`."""

    def stepped(match: re.Match[str]) -> str:
        return f"{match[1]}({float(match[2]) - float(match[1]):.15g}){match[3]}"

    number = r"(-?(?:\d+\.?\d*|\.\d+))"
    return re.sub(rf"(?<!\S){number} +{number} +(?:to|:) +{number}", stepped, text)


def number_range(text: str) -> list[float]:
    """`1/5`, `0(.5)2` or a single number."""
    number = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
    match = re.fullmatch(rf"{number}(?:(?:/|\({number}\)){number})?", text)
    step = float(match[2] or 1) if match else 0.0
    if match is None or step == 0 or any(math.isinf(float(x or 0)) for x in match.groups()):
        raise BridgeError(f"{text} is not a range such as 1/10 or 0(.5)2.")
    first, last = float(match[1]), float(match[3] or match[1])
    count = math.floor(min(max((last - first) / step + 1e-9, -1), 1e18)) + 1
    limits.refuse_past(limits.LOOP_TURNS, count, "turns of a loop")
    return [first + step * turn for turn in range(count)]
