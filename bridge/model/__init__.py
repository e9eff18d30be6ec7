"""From a parsed statement and data to a log density."""
