"""Have R work out what does not depend on the parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from bridge import limits
from bridge.errors import BridgeError
from bridge.evaluators.r.values import (
    Arguments,
    Builtin,
    Closure,
    Frame,
    Held,
    Value,
    from_r,
    is_known,
    to_r,
)
from bridge.evaluators.vectors import Vector
from bridge.formats.r_objects import Language, RVector, Symbol, plain

Ask = Callable[[str, Any], Any]
_MOST_QUESTIONS = 2000


class Untranslated(BridgeError):
    """With the code that it is about. A fault is wrong in R too, though R would not say so."""

    def __init__(self, reason: str, code: Any, is_fault: bool = False) -> None:
        super().__init__(reason)
        self.about, self.is_fault = code, is_fault


class Questions:
    def __init__(self, ask: Ask) -> None:
        self._ask, self._count = ask, 0
        self._answers: dict[tuple[Any, ...], Value] = {}

    def described(self, about: RVector) -> Value:
        """A value from what R says of it."""
        found = about.members()
        handle = plain(found["handle"])
        if "builtin" in found:
            return Builtin(plain(found["builtin"]))
        if "body" in found:
            frame = Frame(plain(found["environment"]), frozenset(found["standard"].values))
            return Closure(found["formals"], found["body"], frame, handle)
        if "value" in found:
            return found["value"] and from_r(found["value"], handle)
        codes = Vector.of_numbers(found["codes"].values) if "codes" in found else None
        return Held(handle, plain(found["kind"]), codes)

    def computed(self, code: Any, frame: Frame, known: dict[str, Value]) -> Value:
        key = (code, frame.environment, *known.values())
        if key not in self._answers:
            self._count += 1
            limits.refuse_past(_MOST_QUESTIONS, self._count, "steps that only R can take")
            sent = {name: to_r(value) for name, value in known.items()}
            reply = self._ask(
                "compute", {"code": code, "environment": frame.environment, "known": sent}
            )
            if "problem" in reply.members():
                raise Untranslated(plain(reply.members()["problem"]), code)
            self._answers[key] = self.described(reply)
        return self._answers[key]

    def called(self, function: str | Held, arguments: Arguments) -> Value:
        known = {f".{place}": value for place, (_, value) in enumerate(arguments, 1)}
        if not all(map(is_known, known.values())):
            raise BridgeError(
                "this function has no translation"
                if isinstance(function, Held)
                else f"an argument of {function}() depends on the parameters"
            )
        names = ((name, Symbol(own)) for (name, _), own in zip(arguments, known, strict=True))
        code = Language(Symbol(".f"), tuple(names))
        own = function if isinstance(function, Held) else Builtin(function)
        return self.computed(code, Frame(0, frozenset()), {".f": own, **known})
