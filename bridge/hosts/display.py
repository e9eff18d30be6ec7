"""The display command of a do-file."""

import math
import re

from bridge.errors import BridgeError
from bridge.evaluators.stata.interpreter import Interpreter
from bridge.evaluators.stata.memory import Value
from bridge.report.numbers import general
from bridge.syntax import scan

_STYLE = r"(?:as|in)\s+(?:te?xt|res(?:ult)?|err(?:or)?|inp(?:ut)?|smcl|red|green|yellow|white)\b"
_ITEM = re.compile(
    rf"\s*(?:{_STYLE}|(?P<comma>,,?)|(?P<format>%-?\d{{1,3}}(?:\.\d{{1,2}}[efg]c?|s))"
    rf"|(?P<move>_(?:newline|n(?![\w])|column|col|skip|dup)(?:\({scan.HIDDEN}*\))?)"
    rf'|(?P<stay>_c(?:ontinue)?\b)|(?P<text>`"?{scan.HIDDEN}*"?\'|"{scan.HIDDEN}*"))'
)
_END_OF_EXPRESSION = re.compile(
    r"""(?<=[\w)\]."])\s+(?=[\w"`%])|,|(?<=[\w)\]])(?=["`])|\s+(?=\.\d)(?<=[\w)\]] )|$"""
)
_SMCL = re.compile(r"\{(?:txt|text|res|result|err|error|inp|input|bf|it|sf)(?::([^{}]*))?\}")


def displayed(stata: Interpreter, text: str) -> str:
    """With its line end, unless _continue is given."""
    outline, place, shown = scan.outline(text), 0, ""
    form, copies, end = "", 1, "\n"
    while outline[place:].strip():
        match = _ITEM.match(outline, place)
        if match and match["text"] and re.match(r"\s*(\+|[=!~]=)", outline[match.end() :]):
            match = None
        stop = match.end() if match else _expression_end(outline, place)
        item, place = text[place:stop].strip(), stop
        if match is None or match["text"]:
            value = scan.unquote(item) if match else _value(stata, item)
            shown, form, copies = shown + _formatted(value, form) * copies, "", 1
        elif match["move"]:
            name, _, count = item.removesuffix(")").partition("(")
            number = min(int(stata.number(count or "1").value), 10_000)
            copies = number if name == "_dup" else 1
            column = len(shown.rpartition("\n")[2]) + 1
            blanks = {"_skip": number, "_col": number - column, "_column": number - column}
            shown += "\n" * number if name.startswith("_n") else " " * blanks.get(name, 0)
        else:
            shown += " " * (match["comma"] == ",")
            form, end = match["format"] or form, "" if match["stay"] else end
    return shown + end


def _value(stata: Interpreter, text: str) -> Value:
    name, _, row = text.removesuffix("]").partition("[")
    column = stata.data.columns.get(name.strip())
    if column is None or not column.is_text:
        return stata.value(text)
    place = float(stata.number(row or "1").value)
    code = column.values[int(place) - 1] if 1 <= place < len(column.values) + 1 else math.nan
    return "" if math.isnan(code) else column.labels[int(code)]


def _expression_end(outline: str, start: int) -> int:
    first = len(outline) - len(outline[start:].lstrip())
    match = _END_OF_EXPRESSION.search(outline, first + 1)
    return match.start() if match else len(outline)


def _formatted(value: Value, form: str) -> str:
    left, width, decimals, kind = re.findall(r"%(-?)(\d+)\.?(\d*)(\w+)", form or "%0.0x")[0]
    if isinstance(value, str):
        text = _SMCL.sub(lambda match: match[1] or "", value)
        text = re.sub(r"\{hline ?(\d{0,3})\}", lambda match: "-" * int(match[1] or 78), text)
    elif kind == "s":
        raise BridgeError(f"{form} is a format for text, not numbers.")
    elif math.isnan(number := float(value.value)) or kind[0] in "gx":
        text = general(number, int(width or 0) or 10)
    else:
        text = f"{number:{',' * kind.endswith('c')}.{decimals}{kind[0]}}"
    return text.ljust(int(width)) if left else text.rjust(int(width))
