"""State, programs and control flow."""

import itertools
import math
import os as operating_system
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from standin import data, expressions, mata, postestimation, source, system
from standin.errors import Leave, StataError, Unknown, matched

_COMMANDS = {**system.COMMANDS, **data.COMMANDS, **postestimation.COMMANDS, "mata:": mata.run}


class Program(NamedTuple):
    properties: str
    body: list
    family: dict
    """The other programs of its .ado file."""
    shipped: bool
    words: set


@dataclass
class Frame:
    locals: dict
    program: Program | None = None
    temporaries: list = field(default_factory=list)
    returned: dict = field(default_factory=dict)
    preserved: tuple | None = None
    held_estimates: tuple | None = None
    version: float = 0.0


class Stata:
    def __init__(self, adopath, temporary, version=18, os="Unix", mode="", has_python=True):
        self.adopath, self.has_python = [Path(adopath), Path()], has_python
        self.c = {"stata_version": float(version), "os": os, "mode": mode, "tmpdir": str(temporary)}
        self.c |= {"type": "float", "linesize": 80.0, "more": "on", "filename": "", "changed": 0.0}
        self.c |= {"sysdir_base": str(Path(temporary, "base")), "pi": math.pi}
        self.c |= {"max_matdim": 800.0} if version >= 16 else {"matsize": 400.0}
        self.c |= {"python_exec": "/usr/bin/python3"} if version >= 16 else {}
        self.c |= {"collect_current": "default"} if version >= 17 else {}
        self.c["macrolen"], self.process_id = 264_392.0, operating_system.getpid()
        self.data, self.types, self.rows, self.order, self.chars = {}, {}, 0, [], {}
        self.globals, self.scalars, self.matrices, self.programs = {}, {}, {}, {}
        self.r, self.e, self.sample, self.kept, self.held = {}, {}, None, {}, {}
        self.frames, self.files, self.logs, self.modules = [Frame({}, version=version)], {}, {}, {}
        self.output, self.code, self.noisy, self.muted, self.breakable = "", 0, True, False, True
        self.rng, self.natives, self.before_statement = np.random.default_rng(0), {}, None
        self.sleep, self.launched, self._own_globals = time.sleep, [], set()
        self.functions = {
            "runiform": lambda: self.rng.random(),
            "fileexists": lambda name: Path(name).is_file(),
            "_caller": lambda: self.frames[-2].version,
        }

    @property
    def frame(self):
        return self.frames[-1]

    def type(self, text):
        """Run what a user types, and return what it shows. An error raises StataError."""
        self.output = ""
        try:
            with np.errstate(all="ignore"):
                self.run(source.parse(text + "\n"))
        except StataError as error:
            self.show(error.message and error.message + "\n", error=True)
            raise
        return self.output

    def show(self, text, error=False):
        if not self.muted and (self.noisy or error):
            self.output += text
            for log in self.logs.values():
                log.write(text)

    def local(self, name):
        if name.startswith("="):
            return expressions.as_text(self.scalar(name[1:]))
        if match := re.fullmatch(r"([rec])\((\w+)\)", name):
            absent = match[1] != "c" and match[2] not in getattr(self, match[1])
            return "" if absent else expressions.as_text(self.stored(*match.groups()))
        program = self.frame.program
        if (
            name not in self.frame.locals
            and program
            and program.shipped
            and name not in program.words
        ):
            raise Unknown(f"nothing sets the local {name}")
        return self.frame.locals.get(name, "")

    def shared(self, name):
        program = self.frame.program
        settable = name in self._own_globals or name.startswith(("MH_", "MCMCBRIDGE_"))
        if program and program.shipped and not settable:
            raise Unknown(f"nothing sets the global {name}")
        return self.globals.get(name, "")

    def variable(self, word, needed=True):
        found = [word] if word in self.data else [n for n in self.data if n.startswith(word)]
        if len(found) != 1 and (needed or found):
            raise StataError(111, f"variable {word} not found")
        return found[0] if found else None

    def named(self, name):
        if name in ("_n", "_N", "_rc"):
            return {"_n": np.arange(1.0, self.rows + 1), "_N": self.rows, "_rc": self.code}[name]
        if name.startswith("L."):
            return data.lagged(self, name[2:])
        if variable := self.variable(name, needed=False):
            return self.data[variable]
        return self.stored("scalar", name)

    def stored(self, kind, name, row=None):
        if kind == "scalar":
            if name not in self.scalars:
                raise StataError(111, f"{name} not found")
            return self.scalars[name]
        if (kind, name) == ("e", "sample"):
            is_known = self.sample is not None and len(self.sample) == self.rows
            sample = self.sample if is_known else np.zeros(self.rows)
            return sample if row is None else sample[row]
        if kind != "c":
            return getattr(self, kind).get(name, math.nan)
        now = {"noisily": float(self.noisy), "k": float(len(self.data)), "pwd": str(Path.cwd())}
        now |= {
            "current_time": time.strftime("%H:%M:%S"),
            "rngstate": str(self.rng.integers(99)) if name == "rngstate" else "",
        }
        if name not in self.c | now:
            raise Unknown(f"c({name})")
        return (self.c | now)[name]

    def matrix(self, name):
        match = re.fullmatch(r"([re])\((\w+)\)", name)
        found = getattr(self, match[1]).get(match[2]) if match else self.matrices.get(name)
        if not isinstance(found, data.Matrix):
            raise StataError(111, f"matrix {name} not found")
        return found

    def scalar(self, text):
        return expressions.evaluate(self, expressions.parse(text), 0)

    def column(self, text):
        return np.broadcast_to(expressions.evaluate(self, expressions.parse(text)), self.rows)

    def run(self, statements):
        taken = None
        for text, body in statements:
            if self.before_statement and self.breakable:
                self.before_statement(text)
            if text == "else" or text.startswith("else "):
                if taken is None:
                    raise Unknown("else follows no if")
                if taken:
                    continue
                text = text[5:]
            if text.startswith("while "):
                turns = iter(lambda t=text: self.scalar(self._expanded(t[6:])) != 0, False)
                taken = self._loop(turns, None, body)
            else:
                taken = self.execute(self._expanded(text), body)

    def _expanded(self, text):
        return source.expand(text, self.local, self.shared).strip()

    def execute(self, text, body=None):
        """For an `if`, returns whether it held."""
        word, rest = matched(r"(\w*:?)\s*(.*)", text)
        if not text:
            self.run(body)
        elif word == "if":
            condition, command = (rest, "") if body is not None else _split_if(rest)
            if holds := bool(self.scalar(condition) != 0):
                self.execute(command, body)
            return holds
        elif word in ("capture", "quietly", "qui", "noisily", "nobreak", "break"):
            self._prefixed(word, rest, body)
        elif word == "version":
            number, command = matched(r"([\d.]+)(?:: (.*))?", rest)
            if float(number) > self.c["stata_version"]:
                raise StataError(9, "this version of Stata is too old")
            before, self.frame.version = self.frame.version, float(number)
            if command:
                try:
                    self.execute(command)
                finally:
                    self.frame.version = before
        elif word == "forvalues":
            name, first, last = matched(r"(\w+) = (\d+)/(\d+)", rest)
            self._loop(range(int(first), int(last) + 1), name, body)
        elif word == "foreach":
            name, macro = matched(r"(\w+) of local (\w+)", rest)
            self._loop(source.words(self.local(macro)), name, body)
        elif word == "program" and body is not None:
            self._define(text, body, self.programs, {}, False)
        elif body is not None:
            raise Unknown(f"{word} takes no block")
        elif command := _COMMANDS.get(word) or self.natives.get(word):
            command(self, rest)
        else:
            self.call(self.program(word), rest)
        return None

    def _prefixed(self, word, rest, body):
        before = self.noisy, self.muted, self.breakable
        if word == "capture" and rest.startswith("noisily"):
            rest = rest[7:].lstrip()
        elif word in ("nobreak", "break"):
            self.breakable = word == "break"
        else:
            self.noisy, self.muted = word == "noisily", self.muted or word == "capture"
        try:
            self.execute(rest, body)
            self.code = 0 if word == "capture" else self.code
        except StataError as error:
            if word != "capture":
                raise
            self.show(error.message and error.message + "\n", error=True)
            self.code = error.code
        finally:
            self.noisy, self.muted, self.breakable = before

    def _loop(self, items, name, body):
        for item in items:
            if name:
                self.frame.locals[name] = str(item)
            try:
                self.run(body)
            except Leave as leave:
                if str(leave) == "exit":
                    raise
                if str(leave) == "break":
                    break

    def _define(self, text, body, into, family, shipped):
        name, properties = matched(
            r"program (?:define )?(\w+)(?:, ([er]class|sortpreserve))?", text
        )
        if name in into:
            raise StataError(110, f"program {name} already defined")
        code = "\n".join(source.listing(body))
        bare = set(re.findall(r"(?<![`\w])(?<!macval\()\w+", code))
        self._own_globals |= set(re.findall(r"global (\w+)", code))
        into[name] = Program(properties or "", body, family, shipped, bare)

    def find(self, name):
        return next((folder / name for folder in self.adopath if (folder / name).is_file()), None)

    def program(self, name):
        family = self.frame.program.family if self.frame.program else {}
        if name in family or name in self.programs:
            return family.get(name) or self.programs[name]
        if (path := self.find(f"{name}.ado")) is None:
            if (
                self.frame.program
                and self.frame.program.shipped
                and name not in self.frame.locals.values()
            ):
                raise Unknown(f"command {name}")
            raise StataError(199, f"command {name} is unrecognized")
        text, family = path.read_text("utf-8"), {}
        if "python:" in text and self.c["stata_version"] < 16:
            raise Unknown(f"{path.name} was loaded by a Stata that has no Python")
        for statement in source.parse(text):
            self._define(*statement, family, family, name.startswith("bridge"))
        self._own_globals |= set(
            re.findall(
                r"global (\w+)",
                "".join(p.read_text("utf-8") for p in path.parent.glob("bridge*.ado")),
            )
        )
        self.programs[name] = family[name]
        return family[name]

    def call(self, program, arguments):
        numbered = dict(
            zip(map(str, itertools.count()), [arguments, *source.words(arguments)], strict=False)
        )
        frame = Frame(numbered, program, version=self.frame.version)
        self.frames.append(frame)
        more, order = self.c["more"], self.order
        if program.properties == "sortpreserve":
            data.COMMANDS["tempvar"](self, "_sortindex")
            self.data[frame.locals["_sortindex"]] = np.arange(1.0, self.rows + 1)
        try:
            self.run(program.body)
        except Leave as leave:
            if str(leave) != "exit":
                raise Unknown("continue outside a loop") from None
        finally:
            if program.properties == "sortpreserve":
                data.reorder(self, np.argsort(self.data[frame.locals["_sortindex"]]), order)
            data.release(self, frame)
            self.frames.pop()
            self.c["more"] = more
        if program.properties == "rclass":
            self.r = frame.returned


def _split_if(text):
    hidden = re.sub(r'`".*?"\'|"[^"]*"', lambda match: '"' * len(match[0]), text)
    for gap in re.finditer(r'(?<=[\w)\]"]) (?=[A-Za-z_])', hidden):
        if hidden.count("(", 0, gap.start()) == hidden.count(")", 0, gap.start()):
            return text[: gap.start()], text[gap.end() :]
    raise Unknown(f"if {text} has no command")
