"""The levels of a categorical variable, as users write and read them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping


def level_text(value: float) -> str:
    """A whole number keeps all its digits, or long codes would run together."""
    return f"{value:.0f}" if value % 1 == 0 and abs(value) <= 2**53 else f"{value:g}"


def level_names(labels: Mapping[float, str], longest: int = 32) -> list[str]:
    """Spell levels as parts of names: by their labels if that keeps them apart, else by number."""
    words = [re.sub(r"\W", "_", label)[:longest] for label in labels.values()]
    numbers = [re.sub(r"\W", "_", level_text(level).replace("-", "m")) for level in labels]
    return words if len({*words}) == len(words) else numbers


def levels_by_word(labels: Mapping[float, str], is_text: bool) -> dict[str, float]:
    """Each level by its label and by its number.

    Where a label looks like a number, what the data hold wins: the word if they are text.
    """
    by_label = {word: x for x, word in labels.items()}
    by_number = {level_text(x): x for x in labels}
    return by_number | by_label if is_text else by_label | by_number


def lookalike_notes(name: str, words: Iterable[str]) -> list[str]:
    """Point out two levels that differ only in case, in width or by a final period."""
    first_spelling: dict[str, str] = {}
    for word in words:
        plain = unicodedata.normalize("NFKC", word).casefold().rstrip(". ")
        if (other := first_spelling.setdefault(plain, word)) != word:
            return [f'{name} has both "{other}" and "{word}", which count as different levels.']
    return []
