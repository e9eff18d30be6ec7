"""Command text to typed trees. Nothing here looks at data."""
