"""The names of parameters: the arrays that they make up, and other spellings."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bridge.arrays import Ints

_ELEMENT = re.compile(r"([^\[\]]+)\[(.+)\]", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Axis(NamedTuple):
    name: str
    """Empty where it has none."""
    labels: Sequence[str | float]


class Variable(NamedTuple):
    """A scalar, or an array of which every element is a parameter."""

    name: str
    axes: list[Axis]
    places: Ints
    """Of its elements among the names, in the array's shape."""


def element_names(name: str, axes: Sequence[Axis]) -> list[str]:
    """`x[1,a]`, `x[1,b]`, ..., with the last index moving fastest."""
    indices = itertools.product(*([str(label) for label in axis.labels] for axis in axes))
    return [f"{name}[{','.join(own)}]" for own in indices] if axes else [name]


def variables_of(names: Sequence[str], known: Mapping[str, list[Axis]]) -> list[Variable]:
    """In order of first appearance. Elements that make up no whole array are scalars."""
    place_of = {name: place for place, name in enumerate(names)}
    members: dict[str, list[str]] = {}
    for name in names:
        if match := _ELEMENT.fullmatch(name):
            members.setdefault(match[1], []).append(match[2])
    inferred = ((name, _axes_of(own)) for name, own in members.items())
    found: list[Variable] = []
    for name, axes in itertools.chain(known.items(), inferred):
        shape = [len(axis.labels) for axis in axes]
        if not axes or name in place_of or not 0 < math.prod(shape) <= len(place_of):
            continue
        elements = element_names(name, axes)
        if len(place_of.keys() & elements) == len(elements):
            places = np.array([place_of.pop(element) for element in elements])
            found.append(Variable(name, axes, places.reshape(shape)))
    found += [Variable(name, [], np.array(place)) for name, place in place_of.items()]
    return sorted(found, key=lambda variable: int(variable.places.min()))


def _axes_of(subscripts: list[str]) -> list[Axis]:
    indices = [subscript.split(",") for subscript in subscripts]
    if len(set(map(len, indices))) > 1 or len(indices[0]) > 30:
        return []
    axes = []
    for labels in map(dict.fromkeys, zip(*indices, strict=True)):
        is_counted = all(map(_WHOLE_NUMBER.fullmatch, labels))
        axes.append(Axis("", sorted(map(int, labels)) if is_counted else list(labels)))
    return axes


def legal_names(
    names: Iterable[str],
    mend: Callable[[str], str],
    reserved: Iterable[str] = (),
    longest: int = 200,
) -> list[str]:
    """Distinct spellings that `mend` allows. A name that needs no change keeps its own."""
    mended = [(name, mend(name)[:longest]) for name in names]
    taken, counts = set(reserved), Counter[str]()
    found = [""] * len(mended)
    for place in sorted(range(len(mended)), key=lambda own: mended[own][0] != mended[own][1]):
        spelling = stem = mended[place][1]
        while spelling in taken:
            counts[stem] += 1
            ending = f"_{counts[stem] + 1}"
            spelling = stem[: longest - len(ending)].rstrip("_") + ending
        taken.add(spelling)
        found[place] = spelling
    return found


def identifier(name: str) -> str:
    """Letters, digits and underscores of ASCII, from a letter, as both Stata and Stan allow."""
    if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and not name.endswith("__"):
        return name
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return plain if plain[:1].isalpha() else f"v{plain}"
