"""Treatment effects by Bayesian additive regression trees. docs/bart.md gives the model."""
