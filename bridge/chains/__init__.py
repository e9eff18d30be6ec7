"""MCMC draws, and the diagnostics that need nothing else."""
