"""What stands in braces: `{a}`, `{a=1}`, `{a b}`, `{eq:}`, `{eq:x i.g, noconstant}`."""

import re
from dataclasses import dataclass

from bridge.errors import BridgeError
from bridge.syntax import scan
from bridge.syntax.options import Options

NAME = r"[^\W\d]\w*"
LATENT = rf"([A-Z]\w*)\[ ?({NAME}(?: ?[<>#] ?{NAME})*) ?\]"
"""Random effects: their name, and the path of their groups."""


@dataclass(frozen=True)
class Reference:
    equation: str
    members: str
    """Names or a variable list. Empty for everything in the equation."""
    start: float | None = None
    linear: bool = False
    constant: bool = True
    matrix: bool = False

    def __str__(self) -> str:
        equation = f"{self.equation}:" if self.equation and not self.is_latent else ""
        return f"{{{equation}{self.members}{',m' * self.matrix}}}"

    @property
    def is_latent(self) -> bool:
        """`{U[g]}` is a linear form named U, of that one term."""
        match = re.fullmatch(LATENT, self.members)
        return bool(match and match[1] == self.equation)

    @property
    def is_single(self) -> bool:
        return not (self.linear or self.matrix) and bool(re.fullmatch(NAME, self.members))


def parse_reference(inside: str) -> Reference:
    if latent := re.fullmatch(LATENT, inside):
        return Reference(latent[1], inside, linear=True, constant=False)
    body, suboptions = scan.partition(inside, ",")
    options = Options(suboptions, f"{{{inside}}}", ["xb", "NOCONStant", "Matrix"])
    options.refuse_together("matrix", "xb", "noconstant")
    body, start = scan.partition(body, "=")
    *equation, members = scan.split(body, ":")
    if (
        len(equation) > 1
        or not body
        or not all(re.fullmatch(rf"[\w.]+|{LATENT}", x) for x in equation)
    ):
        raise BridgeError(f"{{{inside}}} is not a parameter: write {{name}} or {{equation:name}}.")
    if start is not None and not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", start):
        raise BridgeError(f"In {{{inside}}} the initial value must be a number.")
    return Reference(
        "".join(equation),
        members,
        None if start is None else float(start),
        linear=options.flag("xb") or options.flag("noconstant"),
        constant=not options.flag("noconstant"),
        matrix=options.flag("matrix"),
    )


def parse_references(text: str) -> list[Reference]:
    """A list such as `{y:} {a b}`. Braces may be left off single names."""
    shown = scan.outline(text)
    spans = [match.span() for match in re.finditer(rf"\{{{scan.HIDDEN}*\}}|[^\s{{]+", shown)]
    if not spans:
        raise BridgeError("A parameter is needed, such as {name} or {equation:name}.")
    return [parse_reference(text[start:end].strip("{} ")) for start, end in spans]
