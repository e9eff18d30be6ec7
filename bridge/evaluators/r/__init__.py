"""Log densities written in R."""

from bridge.evaluators.r import densities, matrices

__all__ = ["densities", "matrices"]  # Importing them fills the table of builtins.
