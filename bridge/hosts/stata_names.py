"""The names of a matrix's rows and columns, as Stata can take them."""

import re
from collections.abc import Sequence

from bridge.formats.draws.stata import stata_names
from bridge.report.result import Table

_TERM = r"(?:(?:\d+b?n?o?|c?o?)(?:[LFDS]\d*)*\.(?=[^\W\d]))?(?:[^\W\d]\w{0,31})"
# Each part of an interaction must have its level, or c.
_PART = rf"(?=(?:\d+b?n?o?|co?)(?:[LFDS]\d*)*\.){_TERM}"
_LEGAL = re.compile(rf"(?:[\w.\[\]>]{{1,64}}:)?(?:(?!\.){_TERM}|{_PART}(?:#{_PART})+|\d+)")


def _legal(names: Sequence[str]) -> list[str]:
    """Another program's `mu[1]` is mu_1. A name must also not be expanded as a macro."""
    kept = {name for name in names if _LEGAL.fullmatch(name)}
    spelt = zip(names, stata_names(list(names)), strict=True)
    return [name if name in kept else spelling for name, spelling in spelt]


def with_legal_names(table: Table, columns: bool = True) -> Table:
    return Table(
        _legal(table.rows), _legal(table.columns) if columns else table.columns, table.values
    )
