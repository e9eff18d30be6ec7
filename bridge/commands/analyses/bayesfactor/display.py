"""Tables of Bayes factors."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bridge.report.estimates import WIDTH, wrapped
from bridge.report.numbers import general
from bridge.report.posterior import Shown, titled
from bridge.report.result import Table

OVERFLOW = 708.0
"""The log of the largest Bayes factor that every host can hold."""
_DIGITS = 7
_WIDEST_NAME = WIDTH - 39
_LOG = Shown("log(BF)", 14, 4)


def factors(rows: Sequence[str], estimates: ArrayLike) -> Table:
    """From [row, (log Bayes factor, error)]."""
    logs, errors = np.asarray(estimates, float).T
    return Table(rows, ["bf", "logbf", "error"], np.column_stack([np.exp(logs), logs, errors]))


def from_log(log: float, error: float = 0.0) -> str:
    """A number of any size, with at most one digit that its error leaves in doubt."""
    doubt = max(error, 1e-15 * abs(log), 1e-300)
    digits = int(np.clip(1 - math.floor(math.log10(doubt)), 2, _DIGITS))
    if -9 < log < math.log(0.99 * 10**digits):
        return f"{math.exp(log):.{digits}g}".removeprefix("0")
    power, rest = divmod(log / math.log(10), 1)
    mantissa, carry = f"{10**rest:.{min(digits, 5) - 1}e}".split("e")
    return f"{mantissa}e{int(power) + int(carry):+03d}"


def _percent(error: float) -> str:
    return f"{error:.2%}" if error >= 1e-4 else "<0.01%"


def _grid(headings: str, rows: Sequence[str], cells: Sequence[str]) -> str:
    """A long name takes several lines, with the figures on its first."""
    body = [
        (line, "" if place else cell)
        for row, cell in zip(rows, cells, strict=True)
        for place, line in enumerate(wrapped(row.replace(" + ", " +\0"), width=_WIDEST_NAME))
    ]
    stub = max(len(line) for line, _ in [*body, (" " * 12, "")])
    rule = "-" * (stub + 2 + len(headings))
    top = [rule, f"{'':{stub}} |{headings}", f"{rule[: stub + 1]}+{rule[stub + 2 :]}"]
    lines = [f"{line:>{stub}} |{cell}".replace("\0", " ") for line, cell in body]
    return "\n".join([*top, *lines, rule])


def factor_grid(table: Table, most: int | None = None) -> str:
    cells = [
        f" {from_log(log, error):>13}{_LOG.cell(log)} {_percent(error):>8}"
        for _, log, error in table.values[:most].tolist()
    ]
    return _grid(f"{'BF':>14}{_LOG.heading:>14}{'Error':>9}", table.rows[:most], cells)


def inclusion_grid(table: Table, error: float) -> str:
    cells = [
        f"{prior:>11.4f}{posterior:>12.4f} {from_log(log, error):>13}"
        for prior, posterior, _, log in table.values.tolist()
    ]
    return _grid(f"{'P(in)':>11}{'P(in|y)':>12}{'BF':>14}", table.rows, cells)


def heading(title: str, size: float, **figures: float) -> str:
    shown = [(name.replace("_", " "), general(value)) for name, value in figures.items()]
    return titled(title, [("Number of obs", f"{size:,.0f}"), *shown])


def captioned(caption: str, *grid: str) -> str:
    return "\n".join([*wrapped(caption), *grid])
