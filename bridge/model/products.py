"""Find which columns of a design are squares and products of others."""

from dataclasses import dataclass

from bridge.formats.dataset import Column


@dataclass(frozen=True)
class TermColumn(Column):
    """A column of a model matrix that a host has laid out."""

    inputs: tuple[str, ...] = ()
    """The variables of its term: g and x for a column of R's g:x."""
