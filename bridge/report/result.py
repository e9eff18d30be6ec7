"""What a command gives back, whatever the host."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bridge.arrays import Floats
from bridge.report import drawing
from bridge.report.graph import Page

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

JSON_VERSION = 1


@dataclass(frozen=True)
class Table:
    rows: Sequence[str]
    columns: Sequence[str]
    values: Floats

    def column(self, name: str) -> Floats:
        return self.values[:, list(self.columns).index(name)]

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.values, index=list(self.rows), columns=list(self.columns))


@dataclass(frozen=True, repr=False)
class Result:
    """Named numbers, strings and tables, with the text that a user reads. NaN is missing."""

    command: str
    text: str = ""
    notes: list[str] = field(default_factory=list)
    scalars: dict[str, float] = field(default_factory=dict)
    macros: dict[str, str] = field(default_factory=dict)
    raw_tables: dict[str, Table] = field(default_factory=dict)
    pages: Sequence[Page] = ()
    """Of a graph."""
    cautions: Sequence[str] = ()
    """Those of the notes that bear on whether the figures may be reported as they stand."""

    def figures(self) -> list[Figure]:
        """A matplotlib figure for each page of a graph."""
        return [drawing.figure(page) for page in self.pages]

    def _repr_html_(self) -> str | None:
        """Notebooks show a graph inline."""
        return "".join(map(drawing.image_tag, self.pages)) or None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table.to_frame() for name, table in self.raw_tables.items()}

    @property
    def is_fit(self) -> bool:
        """Whether it shows a fit, at first or on replay."""
        return self.command in ("bayesmh", "bayes", "bayesmark") and bool(self.raw_tables)

    @property
    def is_empty(self) -> bool:
        return not (self.scalars or self.macros or self.raw_tables)

    @property
    def notes_beside_text(self) -> list[str]:
        """The notes that the text does not already show."""
        shown = " ".join(self.text.split())
        return [f"note: {note}" for note in self.notes if note not in shown]

    def __repr__(self) -> str:
        return "\n".join(filter(None, [*self.notes_beside_text, self.text]))

    def to_json(self) -> str:
        return json.dumps(
            {
                "version": JSON_VERSION,
                "command": self.command,
                "notes": self.notes,
                "cautions": list(self.cautions),
                "scalars": {name: json_number(value) for name, value in self.scalars.items()},
                "macros": self.macros,
                "tables": {
                    name: {
                        row: dict(zip(table.columns, map(json_number, values), strict=True))
                        for row, values in zip(table.rows, table.values.tolist(), strict=True)
                    }
                    for name, table in self.raw_tables.items()
                },
            }
        )


def json_number(value: float) -> float | None:
    return value if math.isfinite(value) else None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C has stopped a run. The draws so far are the active fit, and this is its result."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result
