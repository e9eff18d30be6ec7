"""Log densities written in R."""
