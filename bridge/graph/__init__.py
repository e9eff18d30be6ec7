"""Log densities as graphs: ops, derivatives, simplification, evaluation and compilation."""

from bridge.graph import ops

__all__ = ["ops"]  # Importing it fills the registry that the operators of Node use.
