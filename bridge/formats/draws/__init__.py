"""Files of chains. A format's module gives a `ChainFormat`, and `registry.py` lists it."""
