"""Self-contained methods on top of the engine: capture-recapture, Bayes factors and BART."""
