"""The parts of a parameter's name."""


def split_equation(name: str) -> tuple[str, str]:
    """`y:x` has the equation y. A colon within brackets, as in `b[(Intercept) g:1]`, gives none."""
    equation, _, term = name.rpartition(":")
    is_inside = equation.count("[") > equation.count("]")
    return ("", name) if is_inside or not (equation and term) else (equation, term)
