"""Run statements on graph nodes: macros, branches, loops and calls.

With data alone every node is known at once, and this is an ordinary interpreter. Where a branch
depends on a parameter, both courses are run and their results are joined by a select.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from bridge import limits
from bridge.arrays import Ints
from bridge.errors import BridgeError, Code
from bridge.evaluators.host import Host
from bridge.evaluators.stata import macros
from bridge.evaluators.stata.memory import Generated, Memory, Value, either, merge
from bridge.evaluators.stata.reader import Line, LineError
from bridge.evaluators.stata.scope import PLACEHOLDER, ProgramScope
from bridge.formats.dataset import Dataset
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import LARGEST, equal, finite, select
from bridge.model.expressions import Matrix
from bridge.model.variables import Variables
from bridge.syntax import scan
from bridge.syntax.expression import parse_expression
from bridge.syntax.options import Options

_Item = TypeVar("_Item")
_PREFIXES = ["QUIetly", "Noisily", "CAPture"]
_CONTROL = ["if", "FORValues", "foreach", "while", "PRogram"]


class Jump(Exception):
    """`exit`, `continue`, or `continue, break`."""


@dataclass
class Frame:
    """One call of a program, or the do-file itself."""

    locals: dict[str, str | None]
    is_rclass: bool = False
    temporaries: list[str] = field(default_factory=list)
    path: Node = field(default_factory=lambda: constant(1))
    """Whether the branches that are open are the ones taken."""
    exits: list[tuple[Node, Memory]] = field(default_factory=list)
    """The courses that have left early, first one first."""


class Interpreter:
    """Subclasses say which commands there are, and where generated variables go."""

    commands: ClassVar[dict[str, Callable[..., None]]]

    def __init__(self, host: Host) -> None:
        self.host, self.memory, self.frames = host, Memory(), [Frame({})]
        self.programs: dict[str, Line] = {}
        self.quiet, self.return_code, self.statements_run = False, 0, 0
        self.line = Line("", "", 0)
        self.last_of: dict[Node, Value | None] = {}
        self._placeholders: dict[str, Node] = {}
        self._serials = itertools.count(1)
        self._scope: ProgramScope | None = None

    @property
    def data(self) -> Dataset:
        raise NotImplementedError

    def assign(self, name: str, variable: Generated) -> None:
        self.memory.variables[name] = variable

    def summarise(self, value: Node, chosen: Node, weight: Node) -> dict[str, Value | None]:
        """r() after summarize, where that depends on the parameters."""
        raise NotImplementedError

    def running_sum(self, value: Node, chosen: Node) -> Node:
        """A stand-in for sum() of what depends on the parameters. `last_of` has its last value."""
        raise NotImplementedError

    def show(self, text: str) -> None:
        """Output, which only a do-file has."""

    def other_command(self, name: str, rest: str) -> None:
        raise BridgeError(f"Command {name} is not supported.")

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def scope(self) -> ProgramScope:
        if self._scope is None or self._scope.variables.data is not self.data:
            self._scope = self.new_scope(Variables(self.data))
        return self._scope

    def new_scope(self, variables: Variables, rows: Ints | None = None) -> ProgramScope:
        return ProgramScope(self, variables, rows)

    def generated(self, name: str) -> Generated:
        return _usable(self.memory.variables[name], name)

    def stored(self, name: str) -> Value | None:
        """A scalar or a returned result, or nothing if there is none."""
        if name.startswith("r("):
            return _usable(self.memory.returned.get(name[2:-1], constant(math.nan)), name)
        if name in self.memory.scalars:
            return _usable(self.memory.scalars[name], name)
        if name == "_rc":
            return constant(self.return_code)
        settings = {
            "c(N)": self.data.row_count,
            "c(epsdouble)": 2.0**-52,
            "c(maxdouble)": LARGEST * (1 - 2.0**-53),
        }
        if name in settings:
            return constant(settings[name])
        return self._placeholders.get(name) or self.outer_value(name)

    def outer_value(self, name: str) -> Value | None:
        if name.endswith(")"):
            raise BridgeError(f"{name} is not supported.")
        return None

    def matrix(self, name: str) -> Matrix:
        if name not in self.memory.matrices:
            raise BridgeError(f"Matrix {name} not found.", Code.NOT_FOUND)
        return _usable(self.memory.matrices[name], name)

    def shared_macro(self, name: str) -> str:
        return _usable(self.memory.macros.get(name, ""), f"${name}")

    def rows(self, text: str) -> Node:
        return self.scope.translate(parse_expression(text))

    def number(self, text: str) -> Node:
        value = self.scope.first_row(self.rows(text))
        return finite(value) if value.is_known else value

    def value(self, text: str) -> Value:
        words = self.scope.text_of(parse_expression(text))
        return self.number(text) if words is None else words

    def as_macro(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        if value.is_known:
            return macros.number_text(float(value.value))
        self._placeholders[name := f"{PLACEHOLDER}{next(self._serials):07}"] = value
        return name

    def temporary_name(self) -> str:
        self.frame.temporaries.append(name := f"__{next(self._serials):07}")
        return name

    def local(self, inside: str) -> str:
        """What `inside' stands for."""
        if inside.startswith("="):
            return self.as_macro(self.value(inside[1:]))
        if inside.startswith(":"):
            return self.macro_function(inside[1:].strip())
        if step := re.fullmatch(r"(\+\+|--)(\w+)|(\w+)(\+\+|--)", inside):
            name, before = step[2] or step[3], self.local(step[2] or step[3])
            change = f"{before or 0} {(step[1] or step[4])[0]} 1"
            self.frame.locals[name] = after = self.as_macro(self.number(change))
            return after if step[1] else before
        if re.fullmatch(r"[re]\(\w+\)", inside) and not self.is_returned(inside):
            return ""
        if re.fullmatch(r"[rec]\(\w+\)", inside):
            return self.as_macro(self.value(inside))
        if not re.fullmatch(r"\w*", inside.strip()):
            raise BridgeError(f"The macro `{inside}' is not supported.")
        return _usable(self.frame.locals.get(inside.strip(), ""), f"`{inside}'")

    def is_returned(self, name: str) -> bool:
        return name.startswith("e") or name[2:-1] in self.memory.returned

    def macro_function(self, text: str) -> str:
        return macros.extended_function(text, self.local)

    def expand(self, text: str) -> str:
        return macros.expand(text, self.local, self.shared_macro).strip()

    def run(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self.line = line
            self.statements_run += 1
            try:
                self.execute(self.expand(line.text), line)
            except LineError:
                raise
            except BridgeError as error:
                raise LineError(line, str(error), error.code) from None

    def execute(self, text: str, line: Line) -> None:
        word, rest = scan.first_word(text)
        if not text:
            self.run(line.body or ())
        elif prefix := scan.spelt(word, _PREFIXES):
            with self._prefixed(prefix):
                self.execute(rest.removeprefix(":").lstrip(), line)
        elif scan.spelt(word, ["VERSion"]):
            self.execute(rest.partition(":")[2].strip(), line)
        elif control := scan.spelt(word, _CONTROL):
            if line.body is None and control not in ("if", "program"):
                raise BridgeError(f"{control} needs a {{ at the end of its line.")
            getattr(self, f"_{control}")(rest, line)
        elif line.body is not None:
            raise BridgeError(f"{word} with a block in braces is not supported.")
        elif name := scan.spelt(word, self.commands):
            next(run for key, run in self.commands.items() if key.lower() == name)(self, rest)
        else:
            self.other_command(word or macros.first_word(text)[0], rest)

    @contextmanager
    def _prefixed(self, prefix: str) -> Iterator[None]:
        """`capture` hides only what would fail in Stata too, never what we cannot run."""
        before, self.quiet = self.quiet, prefix != "noisily"
        try:
            yield
            self.return_code = 0 if prefix == "capture" else self.return_code
        except BridgeError as error:
            if prefix != "capture" or error.code is None or not self._is_certain:
                self.show(f"error: {error}" * (prefix == "noisily" and before and bool(error.code)))
                raise
            self.return_code = error.code
        finally:
            self.quiet = before

    @property
    def _is_certain(self) -> bool:
        return all(frame.path.is_known for frame in self.frames)

    def _if(self, rest: str, line: Line) -> None:
        condition, command = rest, ""
        if line.body is None:
            condition, *commands = scan.split(rest, r"""(?<=[\w)\]"'.])\s+(?=[^\W\d])""", 1)
            if not (command := "".join(commands)):
                raise BridgeError("if needs a command after it, or a { at the end of its line.")

        def yes() -> None:
            self.execute(command, line)

        def no() -> None:
            self.run(filter(None, [line.otherwise]))

        test = self.number(condition)
        if test.is_known:
            return yes() if test.value != 0 else no()
        return self._both_courses(test, yes, no)

    def _both_courses(self, test: Node, *courses: Callable[[], None]) -> None:
        frame = self.frame
        path, memory, names = frame.path, self.memory, frame.locals
        going = []
        for taken, course in zip((test, equal(test, 0.0)), courses, strict=True):
            frame.path, frame.locals, self.memory = path & taken, dict(names), memory.copy()
            try:
                course()
                going.append((self.memory, frame.locals))
            except Jump as jump:
                if str(jump) != "exit":
                    raise BridgeError("Whether the loop goes on depends on a parameter.") from None
                frame.exits.append((frame.path, self.memory))
        frame.path = path
        if not going:
            raise Jump("exit")
        self.memory, frame.locals = going[0]
        if len(going) == 2:
            self.memory = either(test, going[0][0], going[1][0])
            frame.locals = merge(
                going[0][1], going[1][1], lambda a, b: self._either_number(test, a, b), ""
            )

    def _either_number(self, test: Node, *texts: str) -> str | None:
        if not all(re.fullmatch(rf"{PLACEHOLDER}\d+|-?[\d.]+(e[-+]?\d+)?", t) for t in texts):
            return None
        return self.as_macro(select(test, *map(self.number, texts)))

    def _loop(self, turns: Iterable[dict[str, str]], line: Line) -> None:
        for names in turns:
            self.frame.locals |= names
            self.statements_run += 1
            self.check_effort()
            try:
                self.run(line.body or ())
            except Jump as jump:
                if str(jump) == "exit":
                    raise
                if str(jump) == "break":
                    break

    def check_effort(self) -> None:
        """Called at each turn of a loop."""

    def _forvalues(self, rest: str, line: Line) -> None:
        name, _, numbers = map(str.strip, rest.partition("="))
        self._loop(
            (
                {name: macros.number_text(x)}
                for x in macros.number_range(macros.with_steps(numbers))
            ),
            line,
        )
        self.frame.locals.pop(name, None)

    def _foreach(self, rest: str, line: Line) -> None:
        match = re.fullmatch(r"(\w+)\s+(?:in\b|of\s+(\w+))(.*)", rest)
        kind = match and scan.spelt(
            match[2] or "in", ["in", "LOCal", "GLObal", "VARlist", "NUMlist"]
        )
        if not match or not kind:
            raise BridgeError("Write foreach x in ..., or of local, global, varlist or numlist.")
        name, text = match[1], match[3].strip()
        if kind == "varlist":
            items = self.variable_list(text)
        elif kind == "numlist":
            pieces = re.sub(r"\s*[/:]\s*", "/", macros.with_steps(text)).replace(",", " ").split()
            ranges = (re.sub(r"^(.*)/(.*)$", _by_ones, piece) for piece in pieces)
            items = [macros.number_text(x) for one in ranges for x in macros.number_range(one)]
        else:
            read = {"local": self.local, "global": self.shared_macro, "in": str}[kind]
            items = macros.words(read(text))
        self._loop(({name: item} for item in items), line)
        self.frame.locals.pop(name, None)

    def variable_list(self, text: str) -> list[str]:
        return [
            name
            for word in re.sub(r"\s*-\s*", "-", text).split()
            for name in (
                [self.scope.existing(word)]
                if word.isidentifier() and word != "_all"
                else self.scope.variables.named("*" if word == "_all" else word)
            )
        ]

    def _while(self, rest: str, line: Line) -> None:
        def turns() -> Iterator[dict[str, str]]:
            test = self.number(rest)
            while test.is_known and test.value != 0:
                yield {}
                test = self.number(self.expand(line.text).partition("while")[2])
            if not test.is_known:
                raise BridgeError("Whether the loop goes on depends on a parameter.")

        self._loop(turns(), line)

    def _program(self, rest: str, line: Line) -> None:
        action, *names = rest.split() or [""]
        if name := line.program_name:
            if name in self.programs:
                raise BridgeError(f"Program {name} is already defined.", Code.ALREADY_DEFINED)
            self.programs[name] = line
        elif action != "drop":
            raise BridgeError(f"program {action} is not supported.")
        for dropped in [] if name else list(self.programs) if names == ["_all"] else names:
            if self.programs.pop(dropped, None) is None:
                raise BridgeError(f"Program {dropped} not found.", Code.NOT_FOUND)

    def call(self, program: Line, arguments: str) -> None:
        limits.refuse_past(limits.PROGRAM_DEPTH, len(self.frames), "programs inside one another")
        properties = ["rclass", "nclass", "SORTpreserve"]
        is_rclass = "rclass" in Options(
            program.text.partition(",")[2], "program", properties, ["eclass", "sclass"]
        )
        names = {str(place): word for place, word in enumerate(macros.words(arguments), 1)}
        self.frames.append(frame := Frame({"0": arguments, **names}, is_rclass))
        try:
            self.run(program.body or ())
        except Jump as jump:
            if str(jump) != "exit":
                raise BridgeError("continue stands outside a loop.") from None
        finally:
            self.frames.pop()
            for test, memory in reversed(frame.exits):
                self.memory = either(test, memory, self.memory)
            self._forget(frame)

    def _forget(self, frame: Frame) -> None:
        scalars = self.memory.scalars
        if frame.is_rclass:
            own = [name for name in scalars if name.startswith(self.return_stub(1))]
            self.memory.returned = {name.rpartition(" ")[2]: scalars.pop(name) for name in own}
        for name in frame.temporaries:
            scalars.pop(name, None)
            self.memory.matrices.pop(name, None)
        self.drop_variables(frame.temporaries)

    def return_stub(self, deeper: int = 0) -> str:
        """What a program has set with `return` waits among the scalars, under such a name."""
        return f"return {len(self.frames) + deeper} "

    def drop_variables(self, names: list[str]) -> None:
        for name in names:
            self.memory.variables.pop(name, None)


def _by_ones(match: re.Match[str]) -> str:
    """In a numlist, unlike forvalues, 5/1 counts down."""
    return match[0] if macros.number_range(match[0]) else f"{match[1]}(-1){match[2]}"


def _usable(found: _Item | None, name: str) -> _Item:
    if found is None:
        raise BridgeError(f"{name} depends on the parameters in a way that cannot be translated.")
    return found
