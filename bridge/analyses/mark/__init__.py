"""Capture-recapture and known-fate models, with the Bayesian defaults of Program MARK."""
