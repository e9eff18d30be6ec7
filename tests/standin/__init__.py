"""A strict stand-in for Stata, which shares no code with the engine.

It knows only the commands that the wrapper and the tests' programs use, in full spelling, and
behaves as Stata's help says they do. Anything else raises Unknown, which no `capture` can hide.
"""

from standin.errors import StataError, Unknown
from standin.machine import Stata

__all__ = ["Stata", "StataError", "Unknown"]
