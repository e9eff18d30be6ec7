"""Turn an R function into a graph, by running it on nodes. What is known, R works out itself."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bridge import limits
from bridge.errors import BridgeError
from bridge.evaluators.programs import RefusalError
from bridge.evaluators.r import loops, subscripts
from bridge.evaluators.r.builtins import BUILTINS, LOGICAL, combined, negation
from bridge.evaluators.r.code import names_in, steers
from bridge.evaluators.r.loops import Filling
from bridge.evaluators.r.questions import Ask, Questions, Untranslated
from bridge.evaluators.r.values import (
    FAILURE,
    Arguments,
    Builtin,
    Closure,
    Frame,
    Held,
    Members,
    Numbers,
    Text,
    Unreadable,
    Value,
    either,
    from_r,
    is_known,
    mapped,
    matched,
    numbers,
    scalar,
)
from bridge.evaluators.vectors import Vector
from bridge.formats.r_objects import Language, Symbol, plain
from bridge.graph.nodes import Axis, Node, constant
from bridge.graph.ops import is_missing

_SIDE_EFFECTS = (
    "cat",
    "print",
    "message",
    "warning",
    "assign",
    "rm",
    "set.seed",
    "Sys.time",
    "get",
    "exists",
    "environment",
    "parent.frame",
    "missing",
    "eval",
    "on.exit",
)
_SPECIAL = {
    "{": "block",
    "(": "block",
    "<-": "assign",
    "=": "assign",
    "&&": "and",
    "||": "or",
    "$": "member",
}
_SPECIAL |= {
    name: name
    for name in [
        "if",
        "for",
        "while",
        "repeat",
        "return",
        "next",
        "break",
        "function",
        "with",
        "switch",
    ]
}
_APPLYING = {
    "sapply": ["X", "FUN", "..."],
    "lapply": ["X", "FUN", "..."],
    "vapply": ["X", "FUN", "FUN.VALUE", "..."],
}
KNOWN_FUNCTIONS = [*BUILTINS, *_SPECIAL, *_APPLYING, "[", "[[", "[<-", "[[<-", "$<-"]
_FEWEST_TURNS_AT_ONCE, _MOST_EXITS = 8, 500


class _Jump(Exception):
    def __init__(self, kind: str, value: Any = None) -> None:
        self.kind, self.value = kind, value


@dataclass
class _Default:
    """An argument's default, or a column in with(), which is worked out when it is first read."""

    compute: Callable[[], Value]


@dataclass
class _Call:
    path: Node
    returns: list[tuple[Node, Value | Unreadable]]


class Translator:
    def __init__(self, ask: Ask) -> None:
        self.r, self._calls = Questions(ask), list[_Call]()
        self._steps = 0
        self._found: dict[tuple[Any, str], Value] = {}
        self._turns: Axis | None = None
        self.is_strict = self.leaves_out_rows = False
        """Strictly, `na.rm` removes only what is missing in the data."""

    def _read(self, name: str, frame: Frame) -> Any:
        if (holder := frame.holder(name)) is None:
            return self.r.computed(Symbol(name), frame, {})
        value = holder.variables[name]
        if isinstance(value, _Default):
            holder.variables[name] = Unreadable(f"{name} is needed for its own default")
            holder.variables[name] = value = value.compute()
        if isinstance(value, Unreadable):
            raise BridgeError(f"{name} cannot be followed: {value.reason}")
        return value

    def _known_names(self, code: Language, frame: Frame) -> dict[str, Value] | None:
        """The local values that some code reads, if R could work it out from them alone."""
        names, known = set(names_in(code)), {}
        if (
            steers(code)
            or "<<-" in names
            or names.intersection(_SIDE_EFFECTS) - set(frame.variables)
            or "..." in names
        ):
            return None
        for name in sorted(names):
            if holder := frame.holder(name):
                if isinstance(holder.variables[name], Unreadable):
                    return None
                known[name] = self._read(name, frame)
        return known if all(map(is_known, known.values())) else None

    def evaluate(self, code: Any, frame: Frame) -> Any:
        if isinstance(code, Symbol):
            return self._read(code.name, frame)
        if not isinstance(code, Language):
            return code and (
                from_r(code)
                if code.values is not None and code.kind != "list"
                else self.r.computed(code, frame, {})
            )
        self._steps += 1
        limits.refuse_past(
            5 * limits.TRANSLATED_STATEMENTS, self._steps, "steps with loops unrolled"
        )
        name = code.function.name if isinstance(code.function, Symbol) else ""
        is_ours = name in frame.standard and not isinstance(
            self._local(name, frame), Closure | Builtin
        )
        simple = is_ours and (
            name in _SPECIAL or name in ("[", "[[", ":", "length") or not name[0].isalpha()
        )
        if not simple and (known := self._known_names(code, frame)) is not None:
            return self.r.computed(code, frame, known)
        try:
            if is_ours and name in _SPECIAL:
                return getattr(self, f"_{_SPECIAL[name]}")(
                    [part for _, part in code.arguments], frame, code
                )
            function = Builtin(name) if is_ours else self._function_of(code.function, frame)
            return self.apply(function, self._arguments(code, frame), frame)
        except BridgeError as error:
            if simple and (known := self._known_names(code, frame)) is not None:
                return self.r.computed(code, frame, known)
            if isinstance(error, Untranslated):
                raise
            raise Untranslated(str(error), code, isinstance(error, RefusalError)) from None

    def _local(self, name: str, frame: Frame) -> Any:
        holder = frame.holder(name)
        return holder and holder.variables[name]

    def _function_of(self, code: Any, frame: Frame) -> Any:
        """In a call, R passes over values of that name that are not functions."""
        if not isinstance(code, Symbol):
            return self.evaluate(code, frame)
        if frame.holder(code.name) and not isinstance(own := self._read(code.name, frame), Numbers):
            return own
        if code.name in _SIDE_EFFECTS or code.name in ("<<-", "stop"):
            raise BridgeError(f"{code.name} has an effect that a graph cannot have")
        lookup = Language(Symbol("get"), (("", code.name), ("mode", "function")))
        key = (frame.environment, code.name)
        self._found[key] = self._found.get(key) or self.r.computed(lookup, frame, {})
        return self._found[key]

    def _arguments(self, code: Language, frame: Frame) -> Arguments:
        found: list[tuple[str, Any]] = []
        for name, part in code.arguments:
            if part == Symbol("..."):
                found += self._local("...", frame) or []
            else:
                found.append((name, part if part == Symbol("") else self.evaluate(part, frame)))
        return found

    def apply(self, function: Value, arguments: Arguments, frame: Frame) -> Any:
        if isinstance(function, Closure):
            return self._closure(function, arguments)
        if isinstance(function, Held):
            return self.r.called(function, arguments)
        if not isinstance(function, Builtin) or function.name in _SPECIAL:
            raise BridgeError("this function has no translation")
        name = function.name
        if name in ("[", "[["):
            (_, target), *rest = arguments
            if isinstance(target, Filling) and len(rest) == 1:
                return target.read(rest[0][1])
            if isinstance(target, Held) and target.kind == "data.frame" and len(rest) == 2:
                # One column, so that d[i, "x"] in a loop is d$x[i].
                column = rest[1][1]
                if not (isinstance(column, Text) and len(column.words) == 1):
                    column = scalar(constant(subscripts.one_place(column) + 1))
                target, rest = self.r.called("[[", [("", target), ("", column)]), rest[:1]
            return (subscripts.subset if name == "[" else subscripts.item)(target, rest)
        if name in _APPLYING:
            return self._applied(name, matched(_APPLYING[name], arguments), frame)
        if name not in BUILTINS or any(isinstance(value, Symbol) for _, value in arguments):
            raise BridgeError("this call has no translation")
        formals, build = BUILTINS[name]
        given = matched(
            formals, [("translator", self)] * ("translator" in formals) + list(arguments)
        )
        named = {"dots" if key == "..." else key.replace(".", "_"): x for key, x in given.items()}
        try:
            inspect.signature(build).bind(**named)
        except TypeError:
            raise BridgeError("an argument is missing") from None
        return build(**named)

    def _closure(self, function: Closure, arguments: Arguments) -> Any:
        limits.refuse_past(limits.PROGRAM_DEPTH, len(self._calls), "functions inside one another")
        formals = dict(function.formals.arguments) if function.formals else {}
        frame = Frame(function.frame.environment, function.frame.standard, function.frame)
        for name, usual in formals.items():
            absent = Unreadable("it is an argument that was not given")
            lazy = _Default(lambda code=usual: self.evaluate(code, frame))  # type: ignore[misc]
            frame.variables[name] = absent if usual == Symbol("") else lazy
        frame.variables |= matched(list(formals), arguments)
        self._calls.append(call := _Call(constant(1), []))
        try:
            value = self.evaluate(function.body, frame)
        except _Jump as jump:
            value = jump.value
        finally:
            self._calls.pop()
        for test, early in reversed(call.returns):
            value = either(test, early, value)
        if isinstance(value, Unreadable):
            raise BridgeError(f"the result cannot be followed: {value.reason}")
        return value

    def _block(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        value = None
        for part in parts:
            value = self.evaluate(part, frame)
        return value

    def _function(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        return Closure(parts[0], parts[1], frame)

    def _return(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        raise _Jump("return", self._block(parts, frame, code))

    def _next(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        raise _Jump(code.function.name)

    _break = _next

    def _member(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        name = parts[1].name if isinstance(parts[1], Symbol) else plain(parts[1])
        target = self.evaluate(parts[0], frame)
        if not isinstance(target, Held):
            return subscripts.member(target, name)
        key = (target, name)
        self._found[key] = self._found.get(key) or self.r.computed(
            Language(code.function, (("", Symbol(".1")), ("", parts[1]))), frame, {".1": target}
        )
        return self._found[key]

    def _with(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        if len(parts) != 2:
            raise BridgeError("with() has other arguments")
        if (known := self._known_names(code, frame)) is not None:
            return self.r.computed(code, frame, known)
        source, inner = self.evaluate(parts[0], frame), replace(frame, parent=frame, variables={})
        if isinstance(source, Members):
            inner.variables |= dict(zip(source.names[::-1], source.items[::-1], strict=True))
        else:
            names = self.r.called("names", [("", source)])
            for name in names.words if isinstance(names, Text) else ():
                column = [("", source), ("", Text((name,)))]
                inner.variables[name] = _Default(lambda own=column: self.r.called("[[", own))  # type: ignore[misc]
        # In with(), return() leaves only the expression.
        return self._closure(Closure(None, parts[1], inner), [])

    def _assign(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        value = self.evaluate(parts[1], frame)
        self._store(parts[0], value, frame)
        return value

    def _store(self, target: Any, value: Any, frame: Frame) -> None:
        if not isinstance(target, Language):
            frame.variables[target.name if isinstance(target, Symbol) else plain(target)] = value
            return
        name, (_, inner), *_ = target.function.name, *target.arguments
        before, rest = self.evaluate(inner, frame), replace(target, arguments=target.arguments[1:])
        if f"{name}<-" not in KNOWN_FUNCTIONS and not (is_known(before) and is_known(value)):
            raise BridgeError(f"{name}<- has no translation")
        indices = (
            [("", Text((rest.arguments[0][1].name,)))]
            if name == "$"
            else self._arguments(rest, frame)
        )
        try:
            if isinstance(before, Filling) and len(indices) == 1:
                after: Any = before.written(indices[0][1], value)
            elif name == "$" or (name == "[[" and isinstance(indices[0][1], Text)):
                after = (
                    subscripts.with_member(before, indices[0][1].words[0], value)
                    if isinstance(before, Members) or name == "$"
                    else subscripts.assigned(before, indices, value)
                )
            elif name in ("[", "[["):
                after = subscripts.assigned(before, indices, value)
            else:
                after = self.apply(
                    Builtin(f"{name}<-"), [("", before), *indices, ("value", value)], frame
                )
        except BridgeError:
            stand_in = replace(target, arguments=(("", Symbol(".x")), *rest.arguments))
            steps = (Language(Symbol("<-"), (("", stand_in), ("", Symbol(".value")))), Symbol(".x"))
            known = self._known_names(rest, frame)
            if known is None or not (is_known(before) and is_known(value)):
                raise
            block = Language(Symbol("{"), tuple(("", step) for step in steps))
            after = self.r.computed(block, frame, known | {".x": before, ".value": value})
        self._store(inner, after, frame)

    def _test(self, code: Any, frame: Frame) -> Node:
        vector = numbers(self.evaluate(code, frame)).vector
        if vector.size != 1 or (vector.is_known and np.isnan(vector.numbers[0])):
            raise BridgeError("a condition is not one TRUE or FALSE")
        return vector.cell(0)

    def _and(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        first, symbol = numbers(self.evaluate(parts[0], frame)), code.function.name[0]
        if first.vector.is_known and first.vector.numbers.tolist() == [float(symbol == "|")]:
            return first
        if steers(parts[1]):
            raise BridgeError("a condition assigns a value")
        return mapped(LOGICAL[symbol], first, self.evaluate(parts[1], frame), is_logical=True)

    _or = _and

    def _if(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        test, courses = self._test(parts[0], frame), [*parts[1:], None][:2]
        if test.is_known and (test.value.all() or not test.value.any()):
            return self.evaluate(courses[0 if test.value.all() else 1], frame)
        call, before = self._calls[-1], frame.variables
        path, going = call.path, []
        # R fails on a condition that is NA, which rejects the point.
        if self._turns is None:
            call.returns.append((path & is_missing(test), FAILURE))
        try:
            for taken, course in zip((test, negation(test)), courses, strict=True):
                call.path, frame.variables = path & taken, dict(before)
                try:
                    value = self.evaluate(course, frame)
                    going.append((value, frame.variables))
                except _Jump as jump:
                    if jump.kind != "return":
                        raise BridgeError(
                            "whether the loop goes on depends on the parameters"
                        ) from None
                    call.returns.append((call.path, jump.value))
        finally:
            call.path, frame.variables = path, before
        if not going:
            raise _Jump("return", call.returns.pop()[1])
        if len(going) == 1:
            value, frame.variables = going[0]
            return value
        (yes, first), (no, second) = going
        frame.variables = {name: self._merged(test, name, first, second) for name in first | second}
        return either(test, yes, no)

    def _switch(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        choice, names = self.evaluate(parts[0], frame), [name for name, _ in code.arguments[1:]]
        if not isinstance(choice, Text):
            place = subscripts.one_place(choice)
        else:
            place = next((names.index(x) for x in (*choice.words, "") if x in names), len(names))
        course = next((part for part in parts[1 + place :] if part != Symbol("")), None)
        return self.evaluate(course, frame)

    def _merged(self, test: Node, name: str, *courses: dict[str, Any]) -> Any:
        yes, no = (
            course.get(name, Unreadable("it is set in one branch only")) for course in courses
        )
        if isinstance(yes, Filling) and isinstance(no, Filling) and yes is not no and self._turns:
            return yes.either(test, no, self._turns)
        return either(test, yes, no)

    @contextmanager
    def _at_once(self, size: int) -> Iterator[Axis]:
        self._turns, returns = Axis("turns", size), len(self._calls[-1].returns)
        try:
            yield self._turns
            if len(self._calls[-1].returns) > returns:
                raise BridgeError("the function returns from inside a loop")
        except _Jump:
            raise BridgeError("the loop is left early") from None
        finally:
            self._turns = None
            del self._calls[-1].returns[returns:]

    def _suits_lanes(self, items: Value) -> bool:
        plain_numbers = isinstance(items, Numbers) and not (
            items.is_logical or items.vector.has_lanes
        )
        return (
            plain_numbers
            and self._turns is None
            and numbers(items).vector.size >= _FEWEST_TURNS_AT_ONCE
        )

    def _each(self, items: Value, frame: Frame) -> Iterator[Value]:
        if isinstance(items, Numbers):
            yield from (
                scalar(items.vector.cell(i), items.is_logical) for i in range(items.vector.size)
            )
        elif isinstance(items, Members):
            yield from items.items
        elif isinstance(items, Held) and items.codes:
            raise BridgeError("a loop runs over a factor")
        elif items is not None:
            for place in range(
                int(numbers(self.r.called("length", [("", items)])).vector.numbers[0])
            ):
                yield self.r.called("[[", [("", items), ("", scalar(constant(place + 1)))])

    def _for(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        items, before = self.evaluate(parts[1], frame), dict(frame.variables)
        if self._suits_lanes(items):
            try:
                with self._at_once(items.vector.size) as axis:
                    loops.run_at_once(
                        frame, code, items.vector, axis, lambda: self.evaluate(parts[2], frame)
                    )
                return None
            except BridgeError:
                frame.variables = before
        for item in self._each(items, frame):
            frame.variables[parts[0].name] = item
            if not self._turn(parts[2], frame):
                break
        return None

    def _turn(self, body: Any, frame: Frame) -> bool:
        try:
            self.evaluate(body, frame)
        except _Jump as jump:
            if jump.kind == "return":
                raise
            return jump.kind != "break"
        return True

    def _while(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        self._loop(lambda: scalar(self._test(parts[0], frame)).vector.numbers[0], parts[1], frame)

    def _repeat(self, parts: list[Any], frame: Frame, code: Language) -> Any:
        self._loop(lambda: True, parts[0], frame)

    def _loop(self, goes_on: Callable[[], bool], body: Any, frame: Frame) -> None:
        """A loop that only a return() on the parameters can end would otherwise never end here."""
        returns, exits = self._calls[-1].returns, 0
        seen = len(returns)
        while goes_on() and self._turn(body, frame):
            self._steps += 1
            limits.refuse_past(5 * limits.TRANSLATED_STATEMENTS, self._steps, "turns of a loop")
            exits += any(value is not FAILURE for _, value in returns[seen:])
            seen = len(returns)
            if exits > _MOST_EXITS:
                raise BridgeError("whether the loop goes on depends on the parameters")

    def _applied(self, name: str, given: dict[str, Any], frame: Frame) -> Value:
        items, function, extra = given.get("X"), given.get("FUN"), given["..."]
        if name != "lapply" and self._suits_lanes(items):
            try:
                with self._at_once(numbers(items).vector.size) as axis:
                    turn = scalar(numbers(items).vector.along(axis))
                    vector = numbers(self.apply(function, [("", turn), *extra], frame)).vector
                if vector.size == 1:
                    return Numbers(Vector.filled(vector.cell(0), axis.size), numbers(items).names)
            except BridgeError:
                pass
        results = [
            self.apply(function, [("", item), *extra], frame) for item in self._each(items, frame)
        ]
        if name == "lapply":
            return Members(tuple(results), ("",) * len(results))
        sizes = {numbers(result).vector.size for result in results}
        if len(sizes) != 1:
            raise BridgeError("the results differ in length")
        whole, size = numbers(combined([("", result) for result in results])), sizes.pop()
        return Numbers(whole.vector, (), (size, len(results)) if size > 1 else ())
