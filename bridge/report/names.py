"""The parts of a parameter's name."""

import re


def split_equation(name: str) -> tuple[str, str]:
    """`y:x` has the equation y. A colon within brackets, as in `b[(Intercept) g:1]`, gives none."""
    equation, _, term = name.rpartition(":")
    is_inside = equation.count("[") > equation.count("]")
    return ("", name) if is_inside or not (equation and term) else (equation, term)


def set_name(name: str) -> str:
    """What a random effect's name shares with the rest of its set: `y:i.g` or `U[g]`."""
    equation, term = split_equation(name)
    if equation.endswith("]"):
        return equation
    return f"{equation}{':' * bool(equation)}" + re.sub(r"(^|#)\d+b?", r"\1i", term)
