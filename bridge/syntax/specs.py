"""What postestimation is asked about: parameters, expressions, and intervals of them."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from bridge.errors import BridgeError
from bridge.syntax import scan
from bridge.syntax.options import Options, file_name
from bridge.syntax.references import NAME, Reference, parse_reference

_ITEM = re.compile(
    rf"@\w+\({scan.HIDDEN}*\)|\({scan.HIDDEN}*\)|\{{{scan.HIDDEN}*\}}|[^\s({{]+(?![^\s])"
)
LIMITS = ["Lower", "Upper"]


@dataclass(frozen=True)
class Derived:
    label: str
    expression: str


@dataclass(frozen=True)
class Condition:
    """With no limits, the expression is itself true or false."""

    expression: str
    lower: float = -math.inf
    upper: float = math.inf
    closed: tuple[bool, bool] = (False, False)
    has_limits: bool = False

    def __str__(self) -> str:
        below, above = ("<=" if closed else "<" for closed in self.closed)
        if math.isfinite(self.upper):
            start = f"{self.lower:.10g} {below} " * math.isfinite(self.lower)
            return f"{start}{self.expression} {above} {self.upper:.10g}"
        end = f" {below.replace('<', '>')} {self.lower:.10g}"
        return self.expression + end * math.isfinite(self.lower)


def split_using(main: str) -> tuple[str, Path | None]:
    before, name = scan.partition(main, r"(?:^|\s)using(?:\s|$)")
    return before, None if name is None else file_name(name)


def items_of(text: str) -> list[str]:
    shown = scan.outline(text)
    if stray := re.search(r"\S", _ITEM.sub(lambda match: " " * len(match[0]), shown)):
        raise BridgeError(
            "An expression needs parentheses, as in (odds: exp({b})): "
            + scan.excerpt(text, stray.start())
        )
    return [text[slice(*match.span())] for match in _ITEM.finditer(shown)]


def labelled(text: str) -> tuple[str, str]:
    """`y:x` is a parameter, and has no label."""
    match = re.fullmatch(rf"({NAME}) ?:(?![\w.#]*[^\W\d][\w.#]*$)(.*)", text.strip())
    return (match[1], match[2].strip()) if match else ("", text.strip())


def refuse_repeats(labels: list[str]) -> None:
    for place, label in enumerate(labels):
        if label in labels[:place]:
            raise BridgeError(f"The label {label} is used twice.")


def parse_specs(text: str) -> list[Reference | Derived]:
    """`{y:} {var} _loglikelihood (sd: sqrt({var}))`. Braces may be left off single names."""
    found: list[Reference | Derived] = []
    unlabelled = 0
    for item in items_of(text):
        if item.startswith(("(", "@")):
            label, expression = labelled(item[1:-1] if item[0] == "(" else item)
            unlabelled += not label
            found.append(Derived(label or f"expr{unlabelled}", expression))
        else:
            found.append(parse_reference(item.strip("{} ")))
    refuse_repeats([spec.label for spec in found if isinstance(spec, Derived)])
    return found


def parse_tests(main: str, options: Options) -> dict[str, list[Condition]]:
    """Each test of bayestest interval by its label. A joint one has several conditions."""
    if not main:
        raise BridgeError("bayestest interval needs a parameter, as in {b}, lower(0).")
    if "lower" in options or "upper" in options:
        if len(_groups(main)) > 1 or "joint" in options:
            raise BridgeError("Give each test its own limits: ({a}, lower(0)) ({b}, upper(1)).")
        label, inside = labelled(main[1:-1] if scan.is_parenthesised(main) else main)
        return {label or "prob1": [_condition(inside, options)]}
    if options.flag("joint"):
        main = f"({main}, joint)"
    tests = [_test(text) for text in _groups(main) or [main]]
    labels = [label or f"prob{number}" for number, (label, _) in enumerate(tests, 1)]
    refuse_repeats(labels)
    return dict(zip(labels, (conditions for _, conditions in tests), strict=True))


def _groups(text: str) -> list[str]:
    if not re.fullmatch(rf"(\({scan.HIDDEN}*\) ?)+", scan.outline(text)):
        return []
    return [item[1:-1] for item in items_of(text)]


def _test(text: str) -> tuple[str, list[Condition]]:
    label, body = labelled(text)
    main, rest = scan.partition(body, ",")
    options = Options(rest, "bayestest interval", [*LIMITS, "joint"])
    if not options.flag("joint"):
        own, inside = labelled(main[1:-1]) if scan.is_parenthesised(main) else ("", main)
        return label or own, [_condition(inside, options)]
    options.refuse_together("joint", "lower", "upper")
    if not (parts := _groups(main)):
        raise BridgeError("A joint test is written (({a}, lower(0)) ({b}, upper(1)), joint).")
    return label, [condition for part in parts for condition in _test(part)[1]]


def _condition(expression: str, options: Options) -> Condition:
    (lower, from_lower), (upper, to_upper) = (
        _limit(name, options.text(name), usual)
        for name, usual in (("lower", -math.inf), ("upper", math.inf))
    )
    if lower > upper:
        raise BridgeError(f"For {expression}, lower() is above upper().")
    if re.fullmatch(rf"{NAME}(:\S+)?", expression):
        expression = f"{{{expression}}}"
    limited = "lower" in options or "upper" in options
    return Condition(expression, lower, upper, (from_lower, to_upper), limited)


def _limit(name: str, text: str | None, usual: float) -> tuple[float, bool]:
    number, rest = scan.partition(text or ".", ",")
    closed = Options(rest, f"{name}()", ["INCLusive"]).flag("inclusive")
    if number == ".":
        return usual, closed
    value = Options(f"{name}({number})", name, [name]).number(name, -math.inf, math.inf, True)
    assert value is not None
    return value, closed
