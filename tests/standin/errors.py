import re


class Unknown(Exception):
    """Code outside the subset, or a mistake that Stata would pass over in silence."""


class StataError(Exception):
    """What Stata itself would fail with."""

    def __init__(self, code, message=""):
        super().__init__(f"r({code}) {message}")
        self.code, self.message = code, message


class Leave(Exception):
    """exit, continue or break."""


def matched(pattern, text):
    if (match := re.fullmatch(pattern, text, re.DOTALL)) is None:
        raise Unknown(f"{text!r} is not of the form {pattern}")
    return match.groups()
