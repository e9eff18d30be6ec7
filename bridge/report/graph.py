"""A graph as numbers and words, which each host draws in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bridge.arrays import Floats

# After Okabe and Ito (2008), whose colours stay distinct with any kind of colour blindness.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#000000", "#882255", "#999933", "#332288"),
)
GREY = "#777777"


@dataclass(frozen=True)
class Layer:
    """A missing value breaks a line. An area is filled down to zero."""

    kind: Literal["line", "area", "points"]
    x: Floats
    y: Floats
    colour: str = COLOURS[0]
    label: str = ""
    size: float = 1.0
    """Of the line or the points, against the usual."""
    dashed: bool = False


@dataclass(frozen=True)
class Panel:
    """With no layers, an empty place."""

    layers: Sequence[Layer] = ()
    title: str = ""
    across: str = ""
    up: str = ""
    ticks: Mapping[int, str] = field(default_factory=dict)
    """Names in place of the numbers on the upright axis."""


@dataclass(frozen=True)
class Page:
    title: str
    panels: Sequence[Panel]
    columns: int

    @property
    def rows(self) -> int:
        return -(-len(self.panels) // self.columns)

    @property
    def legend(self) -> list[Layer]:
        labelled = {x.label: x for panel in self.panels for x in panel.layers if x.label}
        return list(labelled.values())
