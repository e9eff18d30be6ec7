"""The levels of a categorical variable, as users write and read them."""

from collections.abc import Mapping


def level_text(value: float) -> str:
    """A whole number keeps all its digits, or long codes would run together."""
    return f"{value:.0f}" if value % 1 == 0 and abs(value) <= 2**53 else f"{value:g}"


def levels_by_word(labels: Mapping[float, str]) -> dict[str, float]:
    """Each level by its label and by its number. A number wins over a label that looks like it."""
    return {word: x for x, word in labels.items()} | {level_text(x): x for x in labels}
