"""Variable lists: wildcards, ranges, factor variables, interactions and time-series operators."""

from __future__ import annotations

import itertools
import math
import re
from dataclasses import dataclass, replace

from lark import Token, Transformer

from bridge import limits
from bridge.errors import BridgeError
from bridge.syntax.options import number_list
from bridge.syntax.parsing import Grammar
from bridge.syntax.references import LATENT

_RULES = r"""
start: product*
product: group (CROSS group)*
?group: NAME -> name
      | NAME "-" NAME -> span
      | "(" start ")"
      | OPERATOR group -> operated
      | LATENT -> latent
LATENT.3: /\w+\[[^\]]*\](@-?[\d.]+)?/
CROSS: "##" | "#"
OPERATOR.2: /(?:[A-Za-z0-9]|\((?:[^()]|\(-?\d+\))*\))+\./
NAME: /(?:[^\W\d]|[*?~])[\w*?~]*/
"""
_PIECE = re.compile(
    r"(?P<shift>[LFDSlfds])(?:(?P<times>\d+)|\((?P<list>(?:[^()]|\(-?\d+\))*)\))?"
    r"|(?P<kind>[ico])|b(?P<base>n|\d+|\([^()]*\))?|(?P<level>\d+)|\((?P<levels>[^a-z]*)\)"
)
_MOST_FACTORS = 8
_MOST_DIFFERENCES = 50


@dataclass(frozen=True, order=True)
class Shift:
    """Time-series operators. A lead is a negative lag."""

    lag: int = 0
    differences: int = 0
    seasons: tuple[int, ...] = ()

    def __str__(self) -> str:
        parts = [("L" if self.lag > 0 else "F", abs(self.lag)), ("D", self.differences)]
        parts += [("S", season) for season in self.seasons]
        return "".join(f"{letter}{'' if n == 1 else n}" for letter, n in parts if n)

    def then(self, letter: str, times: int) -> Shift:
        if letter == "D":
            limits.refuse_past(_MOST_DIFFERENCES, self.differences + times, "differences")
            return replace(self, differences=self.differences + times)
        if letter == "S":
            return replace(self, seasons=tuple(sorted(filter(None, (*self.seasons, times)))))
        return replace(self, lag=self.lag + (times if letter == "L" else -times))


@dataclass(frozen=True)
class Atom:
    """A name, pattern or range, with its operators.

    `kind` is "i", "c", or "" where neither was written. `base` is a level, "#2" for the second,
    "first", "last", "frequent", "none", or "" for the default.

    A variable that groups random effects has their name in `latent`, or FACTOR or ADDED. In a path
    such as `a>b`, `joiner` is the sign before it.
    """

    name: str
    through: str = ""
    shift: Shift = Shift()
    kind: str = ""
    base: str = ""
    levels: tuple[int, ...] = ()
    omitted: bool = False
    omitted_levels: tuple[int, ...] = ()
    latent: str = ""
    joiner: str = ""
    loading: float | None = None


FACTOR, ADDED = "factor", "added"
"""Effects that were written as an ordinary factor, and those of reffects()."""
Term = tuple[Atom, ...]
"""A product of atoms."""


def parse_base(text: str) -> str:
    word = text.strip("() ")
    named = {"n": "none", "none": "none", "first": "first", "last": "last"}
    if re.fullmatch(r"#?\d{1,18}", word):
        return word
    if word in named or (len(word) >= 4 and "frequent".startswith(word)):
        return named.get(word, "frequent")
    raise BridgeError(f"{text} is not a base level: give a number, first, last, frequent or none.")


def _operate(operator: str, atom: Atom) -> list[Atom]:
    pieces = list(_PIECE.finditer(operator))
    if "".join(piece[0] for piece in pieces) != operator:
        raise BridgeError(f"{operator}.{atom.name}: {operator}. is not an operator.")
    shifts = [atom.shift]
    for piece in pieces:
        if piece["shift"]:
            counts = number_list(piece["list"] or piece["times"] or "1")
            limits.refuse_past(limits.LIST_ITEMS, len(shifts) * len(counts), "lags")
            if piece["shift"] in "DSds" and min(counts) < 0:
                raise BridgeError(f"{operator}.{atom.name}: a difference cannot be negative.")
            shifts = [shift.then(piece["shift"].upper(), n) for shift in shifts for n in counts]
        elif piece["kind"] == "o":
            atom = replace(atom, omitted=True)
        elif piece["kind"]:
            atom = replace(atom, kind=atom.kind or piece["kind"])
        elif piece["level"] or piece["levels"]:
            levels = tuple(number_list(piece[0].strip("()")))
            if operator[: piece.start()].endswith("o"):
                atom = replace(atom, kind="i", omitted=False, omitted_levels=levels)
            else:
                atom = replace(atom, kind="i", levels=levels)
        else:
            written = piece["base"] or "".join(map(str, atom.levels))
            atom = replace(atom, kind="i", base=parse_base(written))
    return [replace(atom, shift=shift) for shift in shifts]


def _cross(groups: list[list[Term]]) -> list[Term]:
    limits.refuse_past(limits.LIST_ITEMS, math.prod(map(len, groups)), "interactions")
    return [sum(terms, ()) for terms in itertools.product(*groups)]


def _as_factors(terms: list[Term]) -> list[Term]:
    """In an interaction a variable is a factor unless it has `c.`."""
    return [tuple(replace(atom, kind=atom.kind or "i") for atom in term) for term in terms]


class _Builder(Transformer[Token, list[Term]]):
    def name(self, tokens: list[Token]) -> list[Term]:
        return [(Atom(str(tokens[0]), "".join(tokens[1:])),)]

    span = name

    def latent(self, tokens: list[Token]) -> list[Term]:
        text, _, loading = tokens[0].partition("@")
        match = re.fullmatch(LATENT, text)
        if not (match and re.fullmatch(r"(-?(\d+\.?\d*|\.\d+))?", loading)):
            raise BridgeError(
                f"{tokens[0]} is not a random effect. Its name starts with a capital, and "
                "variables stand in the brackets: U[g], UU[a>b] or W[a#b]."
            )
        fixed = float(loading) if loading else None
        return [
            tuple(
                Atom(name, kind="i", latent=match[1], joiner=joiner, loading=fixed)
                for joiner, name in re.findall(r"([<>#]?) ?(\w+)", match[2])
            )
        ]

    def operated(self, children: tuple[Token, list[Term]]) -> list[Term]:
        operator, terms = children
        crossed = (_cross([[(a,) for a in _operate(operator[:-1], x)] for x in t]) for t in terms)
        return self.start(list(crossed))

    def start(self, groups: list[list[Term]]) -> list[Term]:
        limits.refuse_past(limits.LIST_ITEMS, sum(map(len, groups)), "terms in a variable list")
        return [term for group in groups for term in group]

    def product(self, children: list[list[Term]]) -> list[Term]:
        if len(children) == 1:
            return children[0]
        limits.refuse_past(_MOST_FACTORS, (len(children) + 1) // 2, "variables in an interaction")
        terms = _as_factors(children[0])
        for cross, group in zip(children[1::2], map(_as_factors, children[2::2]), strict=True):
            both = _cross([terms, group])
            terms = [*terms, *group, *both] if str(cross) == "##" else both
        return terms


_GRAMMAR = Grammar("variable list", _RULES, _Builder())


def parse_varlist(text: str) -> list[Term]:
    terms: list[Term] = _GRAMMAR.parse(text)
    return terms
