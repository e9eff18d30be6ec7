"""Files of data and of chains, one module to a format."""
