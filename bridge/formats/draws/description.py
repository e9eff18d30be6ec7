"""What we note in a file beside the draws, as JSON. docs/chain-files.md has its keys."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge import limits
from bridge.arrays import Ints
from bridge.chains.chains import Chains, spacing_of
from bridge.chains.names import Axis
from bridge.errors import BridgeError

KEY = "mcmcbridge"
FORMAT_VERSION = 1
LAST_ITERATION = 2**53
_NUMBER = (int, float, type(None))
_RULE = {"first": int, "step": int, "each": [int]}
# A dictionary gives the shapes of the keys that it names, and under "*" that of all others.
_FIT = {
    "edition": int,
    "problems": [str],
    "scalars": {"*": _NUMBER},
    "macros": {"*": str},
    "shown": {"level_labels": {"*": str}, "remarks": [str], "cautions": [str]},
}
_SHAPE = {
    "version": int,
    "variables": {"*": str},
    "series": {"*": str},
    "names": [str],
    "layout": [str],
    "chains": [int],
    "iterations": [_RULE],
    "warmup": [_RULE],
    "axes": {"*": [{"name": str, "labels": [(str, int, float)]}]},
    "fit": _FIT,
    "fingerprint": str,
}


@dataclass(frozen=True)
class Description:
    variables: dict[str, str] = field(default_factory=dict)
    series: dict[str, str] = field(default_factory=dict)
    """Both give the true name for a spelling in the file."""
    names: list[str] = field(default_factory=list)
    layout: list[str] = field(default_factory=list)
    chains: list[int] = field(default_factory=list)
    iterations: list[dict[str, Any]] = field(default_factory=list)
    warmup: list[dict[str, Any]] = field(default_factory=list)
    """A rule for each of `chains`: its first iteration and step, or each iteration."""
    axes: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    fit: dict[str, Any] = field(default_factory=dict)
    fingerprint: str = ""
    """Of the draws that `fit` is about."""

    @classmethod
    def of(
        cls,
        chains: Chains,
        variables: dict[str, str] | None = None,
        series: dict[str, str] | None = None,
    ) -> Description:
        record = chains.record
        return cls(
            variables or {},
            series or {},
            chains.names,
            chains.layout * (chains.layout != chains.names),
            chains.numbers,
            _rules(chains),
            _rules(record.warmup) if record.warmup else [],
            {
                name: [{"name": axis.name, "labels": list(axis.labels)} for axis in axes]
                for name, axes in record.axes.items()
            },
            chains.metadata,
            chains.fingerprint if chains.metadata else "",
        )

    @classmethod
    def parsed(cls, text: str, origin: object) -> Description:
        if not text:
            return cls()
        try:
            given = json.loads(text)
            if given["version"] > FORMAT_VERSION:
                raise BridgeError(
                    f"{origin} was written by a newer mcmcbridge. Upgrade to read it."
                )
            _check(given, _SHAPE)
            json.dumps(given, ensure_ascii=False, allow_nan=False).encode()
            found = cls(**{key: given[key] for key in given.keys() & _SHAPE if key != "version"})
            _check_numbering(found)
            found.named_axes()
        except (ValueError, LookupError, TypeError, RecursionError):
            raise BridgeError(f"{origin} is damaged: its {KEY} notes cannot be read.") from None
        return found

    def text(self) -> str:
        """In ASCII."""
        said = {key: value for key, value in vars(self).items() if value}
        return json.dumps({"version": FORMAT_VERSION} | said, allow_nan=False)

    def named_axes(self) -> dict[str, list[Axis]]:
        return {k: [Axis(x["name"], x["labels"]) for x in own] for k, own in self.axes.items()}

    def iterations_at(self, number: int | None, places: Ints, warmup: bool = False) -> Ints | None:
        """Of the draws at these places, from 1, in a chain. Failing a rule, the places stand."""
        rule = dict(zip(self.chains, self.warmup if warmup else self.iterations, strict=False)).get(
            number or 1, {}
        )
        if len(places) and places[0] >= 1:
            if "each" in rule and places[-1] <= len(rule["each"]):
                return np.asarray(np.array(rule["each"])[places - 1])
            if "step" in rule and rule["step"] * int(places[-1]) <= 2 * LAST_ITERATION:
                return np.asarray(rule["first"] + rule["step"] * (places - 1))
        return None if np.array_equal(places, np.arange(1, len(places) + 1)) else places


def _rules(chains: Chains) -> list[dict[str, Any]]:
    return [
        dict(zip(("first", "step"), spacing, strict=True))
        if (spacing := spacing_of(own))
        else {"each": own.tolist()}
        for own in (() if chains.iterations is None else chains.iterations)
    ]


def _check_numbering(found: Description) -> None:
    scalars = found.fit.get("scalars", {})
    fitted = {"first": scalars.get("burnin", 0), "step": scalars.get("thinning", 1)}
    for rule in [*found.iterations, *found.warmup, fitted]:
        each = rule["each"] if "each" in rule else [rule["first"], rule["first"] + rule["step"]]
        if each != sorted(set(each)) or not all(abs(x) <= 2 * LAST_ITERATION for x in each):
            raise ValueError
    if not all(0 < number < 2**31 for number in found.chains):
        raise ValueError


def _check(value: Any, shape: Any, depth: int = 0) -> None:
    kind = type(shape) if isinstance(shape, list | dict) else shape
    if not isinstance(value, kind) or depth > limits.NESTING:
        raise TypeError
    if isinstance(value, dict):
        shapes = shape if isinstance(shape, dict) else {}
        for key, item in value.items():
            _check(item, shapes.get(key, shapes.get("*", object)), depth + 1)
    elif isinstance(value, list):
        for item in value:
            _check(item, shape[0] if isinstance(shape, list) else object, depth + 1)
