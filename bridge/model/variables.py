"""Find the variables that a command names, and apply time-series operators to them."""

import fnmatch
import itertools
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, Code, listed, suggestion
from bridge.formats.dataset import Column, Dataset
from bridge.model import editions
from bridge.syntax.varlist import Atom, Shift, Term, parse_varlist

ROW = "_n"
"""As the grouping of random effects, it gives each observation its own."""


def label_of(atom: Atom) -> str:
    """The variable with its time-series operators: `L2.x`."""
    return f"{atom.shift}.{atom.name}".lstrip(".")


class Constants:
    """The scalars and matrices that a host holds. This one holds none.

    A name may also be that of a returned result, such as `r(mean)`.
    """

    def scalar(self, name: str) -> float | None:
        return None

    def matrix(self, name: str) -> Floats | None:
        return None


class Remembered(Constants):
    """It notes the values that are read, and they come before any later ones of those names."""

    def __init__(self, host: Constants, kept: dict[str, Any] | None = None) -> None:
        self._host, self.kept = host, dict(kept or {})

    def _noted(self, name: str, value: Any) -> None:
        if value is not None and np.isfinite(value).all():
            self.kept[name] = np.asarray(value, float).tolist()

    def scalar(self, name: str) -> float | None:
        if not isinstance(value := self.kept.get(name), float):
            self._noted(name, value := self._host.scalar(name))
        return value

    def matrix(self, name: str) -> Floats | None:
        if isinstance(kept := self.kept.get(name), list):
            return np.array(kept)
        self._noted(name, value := self._host.matrix(name))
        return value


class Variables:
    def __init__(
        self, data: Dataset, constants: Constants | None = None, edition: int = editions.CURRENT
    ) -> None:
        self.data, self.constants, self.edition = data, constants or Constants(), edition
        self.aliases: dict[str, str] = {}
        """Other names for equations."""

    def scalar(self, word: str) -> float | None:
        """The scalar that a bare name means. As in Stata, a variable that it abbreviates wins."""
        if word in self.data.columns or any(name.startswith(word) for name in self.data.columns):
            return None
        return self.constants.scalar(word) if word.isidentifier() else None

    def candidates(self, word: str) -> list[str]:
        """An exact name, else those that differ only in case, else those that it abbreviates."""
        names = self.data.columns
        if word in names:
            return [word]
        same = [name for name in names if name.lower() == word.lower()]
        return same or [name for name in names if name.startswith(word)]

    def resolve(self, word: str) -> str:
        found = self.candidates(word)
        if len(found) > 1:
            raise BridgeError(f"Variable {word} is ambiguous: it could be {listed(found)}.")
        if not found:
            known = f" The data have {listed(self.data.columns, 12)}." if self.data.columns else ""
            hint = suggestion(word, self.data.columns) or known
            raise BridgeError(f"Variable {word} not found.{hint}", Code.NOT_FOUND)
        return found[0]

    def _names(self, atom: Atom) -> list[str]:
        names = list(self.data.columns)
        if atom.latent and atom.name == ROW:
            return [ROW]
        if atom.through:
            first, last = (names.index(self.resolve(end)) for end in (atom.name, atom.through))
            if first > last:
                raise BridgeError(f"In {atom.name}-{atom.through} the variables are out of order.")
            return names[first : last + 1]
        if not set(atom.name) & set("*?~"):
            return [self.resolve(atom.name)]
        pattern = atom.name.replace("~", "*")
        found = [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        found = found or [n for n in names if fnmatch.fnmatchcase(n.lower(), pattern.lower())]
        if not found:
            raise BridgeError(f"No variable matches {atom.name}.")
        if "~" in atom.name and len(found) > 1:
            raise BridgeError(f"Variable {atom.name} is ambiguous: it could be {listed(found)}.")
        return found

    def expand(self, terms: Iterable[Term]) -> list[Term]:
        """The terms with patterns, ranges and abbreviations replaced by full names."""
        expanded: list[Term] = []
        for term in terms:
            choices = [[replace(a, name=n, through="") for n in self._names(a)] for a in term]
            expanded += itertools.islice(itertools.product(*choices), limits.LIST_ITEMS + 1)
            limits.refuse_past(limits.LIST_ITEMS, len(expanded), "terms in a variable list")
        return expanded

    def named(self, text: str) -> list[str]:
        """The variables of a list that has no operators."""
        terms = self.expand(parse_varlist(text))
        if any(term != (Atom(term[0].name),) for term in terms):
            raise BridgeError(f"Only plain variable names are allowed here, not {text}.")
        return [term[0].name for term in terms]

    def single(self, text: str) -> Atom:
        terms = self.expand(parse_varlist(text))
        if len(terms) != 1 or len(terms[0]) != 1:
            raise BridgeError(f"One variable is needed here, not {text}.")
        return terms[0][0]

    def column(self, name: str) -> Column:
        if name == ROW and name not in self.data.columns:
            return Column(np.arange(1.0, self.data.row_count + 1))
        column = self.data.columns[name]
        if column.problem:
            raise BridgeError(f"Variable {name} cannot be used: {column.problem}.")
        return column

    def codes(self, atom: Atom) -> Floats:
        """All rows of a variable, with text as its codes."""
        values = np.asarray(self.column(atom.name).values, dtype=np.float64)
        return values if atom.shift == Shift() else self._shifted(values, atom)

    def numbers(self, atom: Atom) -> Floats:
        column = self.column(atom.name)
        if column.is_text:
            raise BridgeError(_text_complaint(atom.name, column))
        return self.codes(atom)

    def _shifted(self, values: Floats, atom: Atom) -> Floats:
        if self.data.time is None:
            raise BridgeError(f"{label_of(atom)} needs a time variable: run tsset first.")
        for span in (*[1] * atom.shift.differences, *atom.shift.seasons):
            values = values - self.lagged(values, span)
        return self.lagged(values, atom.shift.lag)

    def lagged(self, values: Floats, periods: int) -> Floats:
        keys, rows = self.timeline
        wanted = keys - 1j * periods
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        lagged = np.full(len(values), np.nan)
        lagged[rows] = np.where(keys[found] == wanted, values[rows[found]], np.nan)
        return lagged

    @cached_property
    def timeline(self) -> tuple[np.typing.NDArray[np.complex128], Ints]:
        """Panel + i period, in ascending order, and the row of each."""
        settings = self.data.time
        assert settings is not None
        time = self.numbers(Atom(settings.time))
        panel = self.codes(Atom(settings.panel)) if settings.panel else np.zeros(len(time))
        rows = np.flatnonzero(np.isfinite(time + panel))
        if not len(rows):
            raise BridgeError(f"Time variable {settings.time} is missing in every observation.")
        periods = (time[rows] - time[rows].min()) / settings.delta
        if (np.abs(periods - np.round(periods)) > 1e-6).any():
            step = f"{settings.delta:g}"
            raise BridgeError(f"Time variable {settings.time} must move in whole steps of {step}.")
        keys = panel[rows] + 1j * np.round(periods)
        order = np.argsort(keys, kind="stable")
        if (repeats := np.flatnonzero(np.diff(keys[order]) == 0)).size:
            where = f"within {settings.panel}" if settings.panel else "(is there a panel variable?)"
            value = time[rows[order[repeats[0]]]]
            raise BridgeError(f"Time variable {settings.time} repeats the value {value:g} {where}.")
        return keys[order], rows[order]


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _text_complaint(name: str, column: Column) -> str:
    odd = [code for code, word in column.labels.items() if not is_number(word)]
    rows = np.flatnonzero(np.isin(column.values, odd or list(column.labels)))
    if not len(rows):
        return f"Variable {name} holds text, not numbers."
    word = column.labels[int(column.values[rows[0]])][:40]
    remedy = f"For categories write i.{name}; otherwise make it numeric."
    return f'Variable {name} holds text, such as "{word}" in observation {rows[0] + 1}. {remedy}'
