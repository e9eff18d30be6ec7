"""Stata's options: `name` or `name(argument)`, abbreviated or not, in any order."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bridge import limits
from bridge.errors import BridgeError, suggestion
from bridge.syntax import scan

_OPTION = re.compile(rf"[\s,]*(\w+)(?:\s*\(({scan.HIDDEN}*)\))?[\s,]*")
# What Stan, JAGS, MCMCpack and PyMC call them.
_ELSEWHERE = {
    **dict.fromkeys(["iter", "n_iter", "iter_sampling", "draws", "samples"], ("mcmcsize",)),
    **dict.fromkeys(["warmup", "iter_warmup", "tune", "burnin"], ("burnin", "discard")),
}


def each_option(text: str, owner: str) -> Iterator[tuple[str, str | None]]:
    shown, place = scan.outline(text), 0
    while shown[place:].strip(" ,"):
        match = _OPTION.match(shown, place)
        if match is None:
            raise BridgeError(f"Expected an option of {owner} at: {scan.excerpt(text, place)}")
        yield match[1], None if match[2] is None else text[slice(*match.span(2))].strip()
        place = match.end()


class Options:
    """The options given to a command. Any that is not among the spellings is refused by name.

    A spelling that ends in # takes a number after its name, as in init2(). `unsupported` lists
    options that Stata has and we do not.
    """

    def __init__(
        self,
        text: str | None,
        owner: str,
        spellings: Sequence[str],
        unsupported: Sequence[str] = (),
    ) -> None:
        self._given: dict[str, list[str | None]] = {}
        for word, argument in each_option(text or "", owner):
            numbered = re.sub(r"\d+$", "#", word) in spellings
            name = word if numbered else scan.spelt(word, spellings)
            if name is None:
                if scan.spelt(word, unsupported):
                    raise BridgeError(f"Option {word} of {owner} is not supported.")
                names = [spelling.lower() for spelling in spellings]
                meant = next((own for own in _ELSEWHERE.get(word, ()) if own in names), word)
                hint = suggestion(meant, names)
                raise BridgeError(f"Option {word} is not allowed with {owner}.{hint}")
            self._given.setdefault(name, []).append(argument)

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def __iter__(self) -> Iterator[str]:
        return iter(self._given)

    def absorb(self, other: "Options", only: Sequence[str] | None = None) -> None:
        for name, arguments in other._given.items():
            if only is None or name in only:
                self._given.setdefault(name, []).extend(arguments)

    def written(self, is_wanted: Callable[[str], object]) -> str:
        """Some of them, in one order and without blanks."""
        chosen = sorted(filter(is_wanted, self._given))
        pairs = ((name, text or "") for name in chosen for text in self._given[name])
        return " ".join(f"{name}({''.join(text.split())})" for name, text in pairs)

    def flag(self, name: str) -> bool:
        if any(argument is not None for argument in self._given.get(name, [])):
            raise BridgeError(f"Option {name} takes no argument.")
        return name in self

    def is_bare(self, name: str) -> bool:
        return self._given.get(name) == [None]

    def in_full(self, name: str) -> str:
        """One that was given once, as it could be typed again."""
        return name if self.is_bare(name) else f"{name}({self.text(name)})"

    def texts(self, name: str) -> list[str]:
        """The arguments of an option that may be repeated."""
        arguments = self._given.get(name, [])
        if not all(arguments):
            raise BridgeError(f"Option {name}() needs an argument.")
        return [argument for argument in arguments if argument]

    def text(self, name: str) -> str | None:
        arguments = self.texts(name)
        if len(arguments) > 1:
            raise BridgeError(f"Option {name}() is given more than once.")
        return arguments[0] if arguments else None

    def integer(self, name: str, least: int, most: int = limits.ITERATIONS) -> int | None:
        text = self.text(name)
        return None if text is None else whole_number(text, f"{name}()", least, most)

    def number(self, name: str, low: float, high: float, closed: bool = False) -> float | None:
        text = self.text(name)
        if text is None:
            return None
        value = _number(text)
        if not (low <= value <= high if closed else low < value < high):
            wanted = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
            raise BridgeError(f"{name}() needs a number {wanted}, not {text}.")
        return value

    def refuse_together(self, first: str, *others: str) -> None:
        for other in others:
            if first in self and other in self:
                raise BridgeError(f"Options {first} and {other} cannot be combined.")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def whole_number(text: str, owner: str, least: int, most: int) -> int:
    value = int(text) if re.fullmatch(r"[0-9]{1,30}", text) else _number(text)
    if not (least <= value <= most and value == int(value)):
        raise BridgeError(f"{owner} needs a whole number from {least:,} to {most:,}, not {text}.")
    return int(value)


def file_name(text: str) -> Path:
    name = scan.unquote(text)
    if not name or "\0" in name:
        raise BridgeError("A file name is needed.")
    return Path(name).expanduser() if name.startswith(("~/", f"~{os.sep}")) else Path(name)


def decimal_list(text: str | None, owner: str, least: float, most: float) -> list[float]:
    values = [_number(word) for word in (text or "").replace(",", " ").split()]
    if not all(least <= value <= most for value in values):
        raise BridgeError(f"{owner} needs numbers from {least:g} to {most:g}, not {text}.")
    limits.refuse_past(limits.LIST_ITEMS, len(values), f"numbers in {owner}")
    return values


def number_list(text: str) -> list[int]:
    """Stata's numlist, for whole numbers: `1 3`, `1/4`, `0(2)8`."""
    numbers: list[int] = []
    for item in re.sub(r"\s*/\s*", "/", text).replace(",", " ").split():
        match = re.fullmatch(r"(-?\d{1,18})(?:(?:/|\((-?[1-9]\d{0,17})\))(-?\d{1,18}))?", item)
        if match is None:
            raise BridgeError(f"({text}) is not a list of whole numbers.")
        first, last = int(match[1]), int(match[3] or match[1])
        step = int(match[2] or (1 if last >= first else -1))
        run = range(first, last + (1 if step > 0 else -1), step)
        limits.refuse_past(limits.LIST_ITEMS, len(numbers) + len(run), f"numbers in ({text})")
        numbers.extend(run)
    if not numbers:
        raise BridgeError(f"({text}) holds no numbers.")
    return numbers
