"""Results, and their forms as text and JSON."""
