"""Our text in Stata's markup. The result holds no quote, backtick or dollar, so it stays text."""

import re

_CODES = {"{": "-(", "}": ")-", '"': "34", "$": "36", "'": "39", "\\": "92", "`": "96"}
_ESCAPES = str.maketrans({character: f"{{c {code}}}" for character, code in _CODES.items()})


def escaped(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", text).translate(_ESCAPES)


def smcl_line(line: str) -> str:
    """Rules are drawn, and figures take the colour of results."""
    if re.fullmatch(r"-{8,}(\+-+)?", line):
        return "{txt}" + "{c +}".join(f"{{hline {len(part)}}}" for part in line.split("+"))
    stub, bar, cells = escaped(line).partition(" |")
    if not bar:
        return "{txt}" + re.sub(r"(?<== )( *-?[\d.,]+(?:e[-+]\d+)?)", r"{res}\1{txt}", stub)
    colour = "{res}" if re.fullmatch(r"[-+e\d. ]+", cells) else ""
    return f"{{txt}}{stub} {{c |}}{colour}{cells}"
