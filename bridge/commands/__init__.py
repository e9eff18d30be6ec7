"""Commands, and the session that they run in."""
