"""The public Python names. They write commands and forward them, and hold no statistics."""
