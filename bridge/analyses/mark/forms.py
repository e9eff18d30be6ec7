"""The linear model of one parameter, such as survival, over animals and time.

Each column of its design is a function of the animal times a function of time. The two are kept
apart, so that the design for all animals at all times never exists.
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bridge import limits
from bridge.analyses.mark.options import GROUP, TIME, Form
from bridge.arrays import Floats
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import Column, Dataset
from bridge.graph.triangular import triangular_factor
from bridge.model.design import (
    Coefficient,
    Design,
    Part,
    coefficients_of,
    dependent_columns,
    distinct_rows,
)
from bridge.model.expressions import Scope
from bridge.model.levels import level_text
from bridge.model.parameters import Parameters, words_of
from bridge.model.variables import Variables
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Term

Columns = Mapping[str, Floats]
_BARE = re.compile(rf"(?<![\w.])({TIME}|{GROUP})\b")

_SIMPLER = " Use a model with fewer terms."


def product(parts: Sequence[Part], columns: Columns, size: int) -> Floats:
    """Of those parts whose variables are among the columns."""
    values = np.ones(size)
    for atom, level, _ in parts:
        if (own := columns.get(atom.name)) is not None:
            values = values * (own if level is None else own == level)
    return values


def _coefficients(form: Form, columns: Columns) -> list[Coefficient]:
    """As with MARK's identity matrix, the largest term of factors has a beta for each cell."""
    names = {atom.name for term in form.terms for atom in term if atom.kind == "i"}
    levels = {name: np.unique(columns[name]) for name in names}
    for name, own in levels.items():
        if (own < 0).any() or (own != np.floor(own)).any():
            raise BridgeError(f"{name} is not a factor of whole numbers from 0. Write c.{name}.")
    size = max(map(len, levels.values()), default=1)
    data = Dataset({name: Column(np.resize(own, size)) for name, own in levels.items()}, size)
    scope = Scope(Variables(data))

    def named(term: Term) -> set[str]:
        return {atom.name for atom in term}

    is_based = any(atom.base for term in form.terms for atom in term)
    factors = [t for t in form.terms if all(x.kind == "i" and not x.levels for x in t)]
    if form.constant or not factors or (is_based and form.constant is None):
        return coefficients_of(form.terms, scope) + [Coefficient(())] * (form.constant is not False)
    cells = max(factors, key=lambda term: (len(term), TIME in named(term)))
    within = [term for term in factors if named(term) <= named(cells)]
    others = [
        own
        for own in coefficients_of(form.terms, scope)
        if tuple(part.atom for part in own.parts) not in within
    ]
    return [*coefficients_of([tuple(replace(x, base="none") for x in cells)], scope), *others]


class Reals(NamedTuple):
    """The real parameters, and their rows of the design."""

    names: list[str]
    design: Floats


class LinearForm:
    def __init__(self, name: str, form: Form, animals: Columns, times: Columns, size: int) -> None:
        """`size` is the length of the columns of `animals`."""
        self.name, self._animals, self._times = name, animals, times
        every = _coefficients(form, {**animals, **times})
        wanted = [own for own in every if own.status == "sampled"]
        limits.refuse_past(limits.PARAMETERS, len(wanted), f"betas of {name}", _SIMPLER)
        keys = [tuple(x for x in own.parts if x.atom.name in animals) for own in wanted]
        keys = [
            tuple(x._replace(atom=replace(x.atom, base=""), is_base=False) for x in k) for k in keys
        ]
        self.traits = list(dict.fromkeys(keys))
        """The functions of the animal."""
        limits.refuse_past(limits.CELLS, size * len(self.traits), "numbers in the design matrix")
        trait_of = np.array([self.traits.index(key) for key in keys])
        count = max(map(len, times.values()), default=1)
        timing = np.array([product(own.parts, times, count) for own in wanted])
        # These few columns have the same cross-products as those of the whole design.
        root = triangular_factor(self.trait_values(animals, size)).T[trait_of]
        columns = (timing[:, :, None] * root[:, None, :]).reshape(len(wanted), -1)
        dependent = dependent_columns(columns, not wanted[-1].parts)
        omitted = [wanted[j] for j in dependent]
        notes = [f"In {name}(), {listed(x.name for x in omitted)} omitted: collinear or empty."]
        self.design = Design(
            [replace(own, status="omitted") if own in omitted else own for own in every],
            None,
            notes * bool(omitted),
        )
        self.betas = [own for own in wanted if own not in omitted]
        if not self.betas:
            raise BridgeError(f"{name}() has no beta left: every term is zero.")
        self.trait_of, self.timing = np.delete(trait_of, dependent), np.delete(timing, dependent, 0)
        atoms = [part.atom for own in self.betas for part in own.parts]
        self.variables = list(dict.fromkeys(x.name for x in atoms if x.name in animals))
        self.factors = sorted(
            (
                name
                for name in self.variables
                if any(x.name == name and x.kind == "i" for x in atoms)
            ),
            key=lambda name: name != GROUP,
        )
        self.varies_in_time = any(atom.name in times for atom in atoms)

    def trait_values(self, animals: Columns, size: int) -> list[Floats]:
        return [product(parts, animals, size) for parts in self.traits]

    def reals(self, weights: Floats, labels: Mapping[str, Mapping[int, str]]) -> Reals:
        """One for each cell of the factors, and each time; covariates are at their means."""
        given = [self._animals[name] for name in self.factors]
        cells = distinct_rows(given)[0] if given else np.empty((1, 0))
        times = self._times[TIME][: None if self.varies_in_time else 1]
        limits.refuse_past(limits.PARAMETERS, len(cells) * len(times), "real parameters", _SIMPLER)
        at = {
            name: np.full(len(cells), np.average(self._animals[name], weights=weights))
            for name in self.variables
        }
        at |= dict(zip(self.factors, cells.T, strict=True))
        traits = np.array(self.trait_values(at, len(cells)))[self.trait_of]
        design = traits[:, :, None] * self.timing[:, None, : len(times)]
        words = [_words(name, at[name], labels[name]) for name in self.factors]
        heads = [[own[cell] for own in words] for cell in range(len(cells))]
        tails = [[level_text(time)] * self.varies_in_time for time in times]
        inside = (",".join(head + tail) for head, tail in itertools.product(heads, tails))
        names = [f"{self.name}[{text}]" if text else self.name for text in inside]
        return Reals(names, design.reshape(len(self.betas), -1))


def as_meant(subject: Reference, parameters: Parameters) -> Reference:
    """`{phi:time}` means `{phi:i.time}`, as time does in phi(), unless time is a trend there."""
    if subject.equation not in parameters.forms or not subject.members:
        return subject
    words = (
        word if parameters.matching(subject.equation, word) else _BARE.sub(r"i.\1", word)
        for word in words_of(subject)
    )
    return replace(subject, members=" ".join(words))


def _words(name: str, levels: Floats, labels: Mapping[int, str]) -> list[str]:
    """Value labels, if they can stand in a name and still tell the levels apart."""
    known = {x: re.sub(r"\W+", "_", labels.get(x, "")).strip("_") for x in map(int, levels)}
    is_usable = all(known.values()) and len(set(known.values())) == len(known)
    return [known[x] if is_usable else f"{name}{x}" for x in map(int, levels)]
