"""What a format of chains offers, and what its reader and writer are given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.chains.names import Axis
from bridge.formats.draws.description import Description
from bridge.formats.reading import system_errors

Tile = tuple[int, int, Floats]
"""A first row, a first column, and the cells [row, column] from there on."""


class Loss(str):
    """A note that something in the chains was not kept."""


@dataclass
class Reading:
    """The user's choices, and the notes for the user that reading gives."""

    names: Sequence[str] = ()
    trim: bool = False
    through_r: Callable[[Path, str], Any] | None = None
    """Has R itself open a file. It is given only where the user trusts the files."""
    part: str = ""
    notes: list[str] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)
    """The files that the draws came from, and within a workspace the object."""


class Run(NamedTuple):
    """One chain in a sheet."""

    number: int | None
    rows: Ints
    """The row that holds each draw."""
    iterations: Ints | None


class Provenance(NamedTuple):
    """What a file records of the model and data behind its draws. Each is empty where unknown."""

    model_name: str = ""
    model_text: str = ""
    data_file: str = ""
    data_hash: str = ""


@dataclass
class Sheet:
    """Draws as a file lays them out, in rows and columns, before their values are read."""

    origin: str
    parameters: dict[str, int]
    series: dict[str, int]
    """The columns of the log posterior (`lp`), the log likelihood (`loglik`) and statistics."""
    runs: list[Run]
    tiles: Callable[[], Iterable[Tile]]
    """Every cell of those columns, a few megabytes at a time, in any order."""
    description: Description = field(default_factory=Description)
    unsampled: set[str] = field(default_factory=set)
    """The base levels and omitted terms among `parameters`."""
    axes: dict[str, list[Axis]] = field(default_factory=dict)
    warmup: Sheet | None = None
    provenance: Callable[[], Provenance] = Provenance
    """Called only if there are other sheets to compare this with."""


@dataclass(frozen=True)
class ChainFormat:
    title: str
    suffixes: tuple[str, ...]
    """The first is added to a name that has none."""
    recognises: Callable[[bytes], bool]
    """By the start of a file."""
    read: Callable[[list[Path], Reading], list[Sheet]]
    write: Callable[[Chains, list[Path]], list[str]]
    """Fills the files that `paths` gave, and returns notes."""
    lacks: tuple[str, ...] = ()
    """What it cannot hold, of `series`, `warmup`, `axes`, `layout` and `fit`."""
    paths: Callable[[Path, list[int]], list[Path]] = lambda path, numbers: [path]
    """The files for a name, and for chains with these numbers."""
    find: Callable[[Path], list[Path]] = lambda path: []
    """The files that are there of a set with this name."""
    has_parts: bool = False
    """Whether a file may hold several sets of chains, for `Reading.part` to choose among."""
    check: Callable[[], object] = lambda: None
    """Refuses if a library that it needs is not installed."""


def each_file(
    read: Callable[[Path, Reading], Sheet],
) -> Callable[[list[Path], Reading], list[Sheet]]:
    """For a format whose files stand alone."""

    def read_all(paths: list[Path], reading: Reading) -> list[Sheet]:
        sheets = []
        for path in paths:
            with system_errors("read", path):
                sheets.append(read(path, reading))
        return sheets

    return read_all
