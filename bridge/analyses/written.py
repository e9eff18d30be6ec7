"""What a user wrote in a variable list, where the parsed terms no longer show it."""

import re


def marked_as_factors(varlist: str) -> str:
    """The variables that have i. or a base. In a#b they are factors too, but by default."""
    found = re.findall(r"(?<![\w.])(?:i?b(?:n|\d+|\([^()]*\))|i)\.(\([^()]*\)|[\w*?~-]+)", varlist)
    return " ".join(word.strip("()") for word in found)
