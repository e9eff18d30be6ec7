"""Log densities written in Python."""
