"""The tables of postestimation, in Stata's layouts."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bridge.report.estimates import WIDTH, parameter_table, wrapped
from bridge.report.numbers import general
from bridge.report.result import Table


class Shown(NamedTuple):
    """How a column is printed. Without `decimals`, it has as many digits as fit."""

    heading: str
    width: int = 11
    decimals: int | None = None

    def cell(self, value: float) -> str:
        fixed = self.decimals is not None and math.isfinite(value) and abs(value) < 1e9
        return " " + (f"{value:.{self.decimals}f}" if fixed else general(value)).rjust(
            self.width - 1
        )


def grid(
    table: Table, columns: Mapping[str, Shown], labels: Mapping[str, str] | None = None
) -> str:
    """With `labels`, the rows are parameters."""
    values = {name: table.column(name) for name in columns}
    cells = {
        row: "".join(shown.cell(values[name][place]) for name, shown in columns.items())
        for place, row in enumerate(table.rows)
    }
    heading = "".join(shown.heading.rjust(shown.width) for shown in columns.values())
    return parameter_table(cells, [heading], table.rows, labels)


def titled(title: str, figures: Sequence[tuple[str, str]], width: int = WIDTH) -> str:
    """The title, and labelled figures at the right."""
    size = max((len(label) for label, _ in figures), default=0)
    right = [f"{label:<{size}} = {value:>10}" for label, value in figures] or [""]
    margin = max(width - len(right[0]), len(title) + 2)
    lines = [(title if not place else "").ljust(margin) + line for place, line in enumerate(right)]
    return "\n".join(line.rstrip() for line in lines)


def legend(meanings: Mapping[str, str]) -> str:
    size = max([12, *map(len, meanings)])
    return "\n".join(
        line
        for label, meaning in meanings.items()
        for line in wrapped(f"{label:>{size}} : {meaning}", " " * (size + 3))
    )
