"""The outcome, the treatment and the covariates: found in the data, and read from new rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, Code, listed
from bridge.formats.dataset import Dataset
from bridge.formats.times import time_units
from bridge.model.design import build_design
from bridge.model.expressions import Scope
from bridge.model.levels import level_text
from bridge.model.parts import is_two_words
from bridge.model.recipe import coded_as_fitted, text_levels
from bridge.model.variables import Variables, label_of
from bridge.syntax import scan
from bridge.syntax.varlist import Atom, Shift, parse_varlist

MOST_TREATMENTS, MOST_COLUMNS, FEWEST_ROWS = 10, 1000, 10
_LARGEST = 1e100
"""Sums of squares must not overflow."""


@dataclass(frozen=True)
class Variable:
    atom: Atom
    levels: dict[int, str]
    """Those of a factor in the sample, each with its label or its number."""

    @property
    def name(self) -> str:
        return label_of(self.atom)

    def places(self, scope: Scope) -> Ints:
        """Each row's place among the levels."""
        codes, levels = scope.coded(self.atom).value, np.array(list(self.levels))
        order = np.argsort(levels)
        found = order[np.searchsorted(levels[order], codes).clip(max=len(levels) - 1)]
        if (is_new := levels[found] != codes).any():
            code, row = codes[is_new.argmax()], scope.rows[is_new.argmax()] + 1
            word = scope.variables.column(self.atom.name).labels.get(code, level_text(code))
            raise BridgeError(
                f"{self.name} is {word} in observation {row}: the fit had no such level."
            )
        return np.asarray(found)

    def place_of(self, text: str) -> int:
        """Of the level that a label means, or failing that a number."""
        for words in (list(self.levels.values()), list(map(str, self.levels))):
            if (word := scan.unquote(text)) in words:
                return words.index(word)
        raise BridgeError(
            f"{self.name} has no level {text}. It has {listed(self.levels.values())}."
        )

    def indicators(self, places: Ints) -> Floats:
        """[column, row]. Two levels need only one column."""
        count = len(self.levels)
        return np.asarray(places == np.arange(count == 2, count)[:, None], float)

    def columns(self, scope: Scope) -> Floats:
        return (
            self.indicators(self.places(scope)) if self.levels else scope.numbers(self.atom)[None]
        )

    @property
    def width(self) -> int:
        return len(self.levels) if len(self.levels) > 2 else 1

    def description(self) -> list[Any]:
        shift = self.atom.shift
        operators = [shift.lag, shift.differences, *shift.seasons]
        return [self.atom.name, operators, [list(level) for level in self.levels.items()]]

    @classmethod
    def described(cls, about: list[Any]) -> "Variable":
        name, operators, levels = about
        lag, differences, *seasons = map(int, operators)
        atom = Atom(str(name), shift=Shift(lag, differences, tuple(seasons)))
        return cls(atom, {int(level): str(label) for level, label in levels})


@dataclass(frozen=True)
class Study:
    outcome: Variable
    """If it is binary it has two levels, and the second is the event."""
    treatment: Variable
    """The control is its first level."""
    covariates: list[Variable]
    words: dict[str, list[str]]
    """Of the variables that hold text, in the order of their codes."""
    time_units: dict[str, str]

    @property
    def is_binary(self) -> bool:
        return bool(self.outcome.levels)

    @cached_property
    def owners(self) -> Ints:
        """The covariate of each column."""
        return np.repeat(np.arange(len(self.covariates)), [x.width for x in self.covariates])

    @property
    def names(self) -> list[str]:
        return [own.atom.name for own in (self.outcome, self.treatment, *self.covariates)]

    def x(self, scope: Scope) -> Floats:
        """[column, row]."""
        return np.vstack([own.columns(scope) for own in self.covariates])

    def coded(self, data: Dataset, wanted: list[Atom]) -> Dataset:
        """Other data, with text numbered as it was in the fit."""
        names = [atom.name for atom in wanted]
        if absent := [name for name in names if name not in data.columns]:
            raise BridgeError(
                f"The data lack {listed(absent)}, which the fit used.", Code.NOT_FOUND
            )
        recipe = {"variables": names, "words": self.words, "time_units": self.time_units}
        coded = coded_as_fitted(data, recipe)
        return replace(data, columns=data.columns | coded.columns)

    def description(self) -> dict[str, Any]:
        variables = (self.outcome, self.treatment, *self.covariates)
        return {
            "variables": [own.description() for own in variables],
            "words": self.words,
            "time_units": self.time_units,
        }

    @classmethod
    def described(cls, about: dict[str, Any]) -> "Study":
        outcome, treatment, *covariates = map(Variable.described, about["variables"])
        words = {name: list(map(str, own)) for name, own in dict(about["words"]).items()}
        return cls(outcome, treatment, covariates, words, dict(about.get("time_units", {})))


def atoms_of(varlist: str, treatment: str, variables: Variables) -> list[Atom]:
    """The outcome, the treatment, and each covariate once."""
    terms = variables.expand(parse_varlist(varlist))
    if any(len(term) > 1 for term in terms):
        raise BridgeError(
            "bayesbart takes no interactions: the trees find them. List the variables."
        )
    if len(terms) < 2:
        raise BridgeError("Write bayesbart OUTCOME COVARIATES, treatment(VARIABLE).")
    outcome, *covariates = (atom for (atom,) in terms)
    atoms = {label_of(outcome): outcome}
    for atom in (assigned := variables.single(treatment), *covariates):
        name = label_of(atom)
        if atom.latent or atom.levels or atom.omitted or atom.omitted_levels:
            raise BridgeError(f"bayesbart takes {name} whole: no random effects or chosen levels.")
        if name == label_of(outcome):
            raise BridgeError(f"{name} is the outcome, and cannot also explain it.")
        if name == label_of(assigned) and atom is not assigned:
            raise BridgeError(f"{name} is the treatment. Leave it out of the covariates.")
        atoms.setdefault(name, atom)
    if outcome.kind == "i" or outcome.latent or assigned.kind == "c":
        raise BridgeError("The outcome must be a plain variable, and the treatment a factor.")
    return list(atoms.values())


def _labelled(atom: Atom, scope: Scope, levels: list[int]) -> Variable:
    labels = scope.variables.column(atom.name).shown_labels
    return Variable(atom, {x: " ".join(labels.get(x, "").split()) or str(x) for x in levels})


def _factor(atom: Atom, scope: Scope) -> Variable:
    """With its base level first."""
    factor = Atom(atom.name, shift=atom.shift, kind="i", base=atom.base)
    parts = [x.parts[0] for x in build_design([(factor,)], False, scope, None, True).coefficients]
    return _labelled(
        atom, scope, [int(x.level or 0) for x in sorted(parts, key=lambda x: not x.is_base)]
    )


def _outcome(atom: Atom, scope: Scope, likelihood: str | None) -> Variable:
    is_words = is_two_words(scope.variables, atom)
    if scope.variables.column(atom.name).is_text and not is_words:
        raise BridgeError(
            f"The outcome {atom.name} holds text. Make it numeric: 0 and 1 if binary."
        )
    values = np.unique(scope.coded(atom).value if is_words else scope.numbers(atom))
    name, is_binary = label_of(atom), is_words or values.tolist() == [0, 1]
    if len(values) == 1:
        raise BridgeError(f"The outcome {name} is the same in every observation.")
    if likelihood == "normal":
        scope.numbers(atom)
        return Variable(atom, {})
    if not is_binary and (likelihood or len(values) == 2):
        held = listed(map(level_text, values), 4)
        raise BridgeError(
            f"A binary outcome is 0 or 1, but {name} holds {held}. "
            "Recode it, or give likelihood(normal)."
        )
    return _labelled(atom, scope, [int(x) for x in values]) if is_binary else Variable(atom, {})


def _treatment(atom: Atom, scope: Scope, control: str | None) -> Variable:
    name, (codes, counts) = label_of(atom), np.unique(scope.coded(atom).value, return_counts=True)
    limits.refuse_past(MOST_TREATMENTS, len(codes), f"treatments in {name}", " Group its values.")
    if len(codes) < 2:
        raise BridgeError(f"Every observation has the same treatment, {name}: none is a control.")
    if (codes < 0).any() or (codes != np.floor(codes)).any():
        raise BridgeError(f"The treatment {name} must hold text, or whole numbers from 0 up.")
    found = _factor(atom, scope)
    if counts.min() < 2:
        lonely = found.levels[int(codes[counts.argmin()])]
        raise BridgeError(f"Only one observation has {name} = {lonely}. A treatment needs two.")
    first = list(found.levels)[found.place_of(control) if control else 0]
    return _labelled(atom, scope, [first, *sorted(set(found.levels) - {first})])


def study_of(
    atoms: list[Atom], scope: Scope, likelihood: str | None, control: str | None
) -> tuple[Study, list[str]]:
    """With notes on what was left out."""
    if (count := len(scope.rows)) < FEWEST_ROWS:
        raise BridgeError(f"bayesbart needs {FEWEST_ROWS} observations or more, and has {count}.")
    for atom in atoms:
        if _LARGEST < np.abs(scope.coded(atom).value).max() < np.inf:
            raise BridgeError(f"{label_of(atom)} has values beyond {_LARGEST:g}. Rescale it.")
    outcome, treatment = _outcome(atoms[0], scope, likelihood), _treatment(atoms[1], scope, control)
    covariates, constant, width = [], [], 0
    for atom in atoms[2:]:
        values = scope.coded(atom).value if atom.kind == "i" else scope.numbers(atom)
        if values.min() == values.max():
            constant.append(label_of(atom))
            continue
        width += len(np.unique(values)) if atom.kind == "i" else 1
        limits.refuse_past(MOST_COLUMNS, width, "covariates and levels of factors")
        covariates.append(_factor(atom, scope) if atom.kind == "i" else Variable(atom, {}))
    if not covariates:
        raise BridgeError(f"No covariate varies: {listed(constant)}.")
    columns = {atom.name: scope.variables.column(atom.name) for atom in atoms}
    notes = [f"{listed(constant)} omitted: the same in every observation."] * bool(constant)
    return Study(outcome, treatment, covariates, text_levels(columns), time_units(columns)), notes
