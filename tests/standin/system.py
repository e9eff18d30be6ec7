"""Macros, output, files and other processes."""

import fnmatch
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from standin import expressions, sfi, source
from standin.errors import Leave, StataError, Unknown, matched

COMMANDS = {}
_QUOTED = r"""(`".*"'|"[^"]*")"""


def command(function):
    COMMANDS[function.__name__.strip("_")] = function
    return function


def _unquoted(text):
    return source.token(text)[0]


def _macro_text(stata, text):
    name, sign, rest = matched(r"(\w{1,32})(?: ([=:]) | |$)(.*)", text)
    rest = rest.strip()
    if sign == "=":
        return name, expressions.as_text(stata.scalar(rest))
    if sign == ":":
        return name, _extended(stata, rest)
    quoted = re.fullmatch(r'`"(.*)"\'|"(.*)"', rest)
    return name, (quoted[1] or quoted[2] or "") if quoted else rest


def _extended(stata, text):
    match source.words(text):
        case ["copy", "local", name]:
            return stata.local(name)
        case ["copy", "global", name]:
            if not name.isidentifier():
                raise StataError(198, "invalid name")
            return stata.globals.get(name, "")
        case ["length", "local", name]:
            return str(len(stata.local(name)))
        case ["subinstr", "local", name, old, new, ",", "all"]:
            return stata.local(name).replace(old, new)
        case ["char", name]:
            return stata.chars.get(matched(r"_dta\[(\w+)\]", name)[0], "")
        case ["word", place, "of", *words]:
            return words[int(place) - 1]
        case ["sortedby"]:
            return " ".join(stata.order)
        case ["dir", folder, "files", "*"]:
            if not Path(folder).is_dir():
                raise StataError(601, "directory not found")
            return " ".join(f'"{path.name}"' for path in Path(folder).iterdir())
    raise Unknown(f"macro function {text}")


@command
def local(stata, text):
    if text.startswith("++"):
        text = f"{text[2:]} = {stata.local(text[2:])} + 1"
    stata.frame.locals.update([_macro_text(stata, text)])


@command
def c_local(stata, text):
    stata.frames[-2].locals.update([_macro_text(stata, text)])


@command
def global_(stata, text):
    name, value = _macro_text(stata, text)
    stata.globals[name] = value
    if not value:
        del stata.globals[name]


@command
def macro(stata, text):
    for pattern in matched(r"drop (.*)", text)[0].split():
        for name in fnmatch.filter(list(stata.globals), pattern):
            del stata.globals[name]


@command
def args(stata, text):
    for place, name in enumerate(text.split(), 1):
        stata.frame.locals[name] = stata.frame.locals.get(str(place), "")


@command
def gettoken(stata, text):
    first, second, name, stops = matched(r'(\w+)(?: (\w+))? : (\w+)(?:, parse\("(.*)"\))?', text)
    word, rest = source.token(stata.local(name), stops or " ")
    stata.frame.locals |= {first: word} | ({second: rest} if second else {})


@command
def exit_(stata, text):
    if code := int(stata.scalar(text or "0")):
        raise StataError(code)
    raise Leave("exit")


@command
def continue_(stata, text):
    raise Leave(matched(r"(?:, (break))?", text)[0] or "continue")


_CHARACTERS = {"-(": "{", ")-": "}", "|": "|", "+": "+"}


def _rendered(smcl):
    def directive(match):
        name, _, argument = match[1].replace(":", " ", 1).partition(" ")
        if name == "c":
            return _CHARACTERS.get(argument) or chr(int(argument))
        if name == "hline":
            return "-" * int(argument)
        if name not in ("txt", "res", "bf", "help"):
            raise Unknown(f"SMCL directive {match[0]}")
        return argument

    return re.sub(r"\{([^{}]*)\}", directive, smcl)


@command
def display(stata, text):
    style, literal, quoted, stay = matched(
        rf"as (text|error) (_asis )?{_QUOTED}( _continue)?", text
    )
    shown = _unquoted(quoted) if literal else _rendered(_unquoted(quoted))
    stata.show(shown + ("" if stay else "\n"), error=style == "error")


@command
def type_(stata, text):
    stata.show(Path(_unquoted(text)).read_text())


@command
def file(stata, text):
    action, handle, rest = (
        matched(r"(open|read|write|close) (\w+) ?(.*)", text)
        if text != "close"
        else ("close", "", "")
    )
    if (handle in stata.files) == (action == "open"):
        raise StataError(110 if action == "open" else 111, f"file handle {handle}")
    if action == "open":
        name, mode = matched(rf"using {_QUOTED}, (read|write) text", rest)
        try:
            # What is written reaches the disk in pieces, and a reader may see any part of it.
            opened = Path(_unquoted(name)).open("rb" if mode == "read" else "xb", buffering=512)  # noqa: SIM115
        except OSError as error:
            raise StataError(603, f"file {name} could not be opened") from error
        stata.files[handle] = opened
    elif action == "close":
        stata.files.pop(handle).close()
    elif action == "read":
        line = stata.files[handle].readline().decode()
        if len(line.encode()) > stata.c["macrolen"]:
            raise StataError(920, "macro length exceeded")
        stata.frame.locals[matched(r"(\w+)", rest)[0]] = line.rstrip("\r\n")
        stata.r = {"eof": float(not line)}
    else:
        ending = "\r\n" if stata.c["os"] == "Windows" else "\n"
        stata.files[handle].write("".join(_written(stata, rest, ending)).encode())


def _written(stata, text, ending):
    exact = False
    while text := text.lstrip():
        if text[0] == "(":
            depths = np.cumsum([(x == "(") - (x == ")") for x in text])
            end = int(np.argmax(depths == 0)) + 1
            value, text = stata.scalar(text[:end]), text[end:]
            if isinstance(value, str) == exact:
                raise Unknown("a number needs %21x, and text no format")
            yield expressions.exact(value) if exact else value
            exact = False
        elif text[0] in '"`':
            word, text = source.token(text)
            yield word
        else:
            word, text = source.token(text)
            exact = matched(r"(%21x)|_n", word)[0] is not None
            yield "" if exact else ending


@command
def findfile(stata, text):
    stata.r = {}
    if (path := stata.find(matched(r"([\w.]+)", text)[0])) is None:
        raise StataError(601, f'file "{text}" not found')
    stata.r = {"fn": str(path)}


def _on_path(action, code):
    def run(stata, text):
        try:
            action(Path(_unquoted(matched(_QUOTED, text)[0])))
        except OSError as error:
            raise StataError(code, str(error)) from error

    return run


COMMANDS |= {"mkdir": _on_path(Path.mkdir, 693), "rmdir": _on_path(Path.rmdir, 693)}
COMMANDS |= {"erase": _on_path(Path.unlink, 601)}


@command
def run(stata, text):
    stata.run(source.parse(Path(_unquoted(text)).read_text()))


@command
def sleep(stata, text):
    stata.sleep(int(text) / 1000)


@command
def shell(stata, text):
    if stata.c["os"] == "Windows":
        raise Unknown("shell waits, and flashes a console, on Windows")
    subprocess.run(text, shell=True, check=False)


@command
def winexec(stata, text):
    """There is no cmd.exe here, so the launcher's own command is picked out and started."""
    if stata.c["os"] != "Windows":
        raise StataError(199, "command winexec is unrecognized")
    script = Path(matched(r'cmd /c ""(.*)""', text)[0])
    lines = script.read_bytes().decode().split("\r\n")
    (engine,) = matched(r'"(.*)" worker "%~dp0\." >"%~dp0log\.txt" 2>&1', lines[4])
    assert (lines[1], lines[5]) == ("chcp 65001 >nul", 'echo.>"%~dp0exited"')
    unset = {line[4:-1] for line in lines if line.startswith("set ")}
    kept = {name: value for name, value in os.environ.items() if name not in unset}
    arguments = [engine.replace("%%", "%"), "worker", script.parent]
    stata.launched.append(subprocess.Popen(arguments, env=kept))


def _python(stata, text):
    if stata.frame.version < 16:
        raise Unknown("python: needs version 16")
    if stata.has_python == "crashes":
        raise Unknown("Stata has crashed, and its unsaved data are lost")
    if not stata.has_python:
        raise StataError(7100, "failed to load the shared library")
    stata.modules["sfi"] = stata.modules.get("sfi") or sfi.interface(stata)
    sys.modules |= stata.modules
    path = list(sys.path)
    try:
        exec(text, {})  # `python clear` may have emptied the namespace since the last call.
    finally:
        names = [name for name in ("sfi", "mcmcbridge_shim") if name in sys.modules]
        stata.modules = {name: sys.modules.pop(name) for name in names}
    assert sys.path == path


COMMANDS["python:"] = _python


@command
def set_(stata, text):
    name, value = matched(r"(more|trace|linesize|seed|rngstate|obs|type) (\w+)", text)
    if name in ("seed", "rngstate"):
        stata.rng = np.random.default_rng(int(value))
    elif name == "obs":
        assert not stata.data
        stata.rows = int(value)
    elif name != "trace":
        stata.c[name] = float(value) if name == "linesize" else value


@command
def log(stata, text):
    if text.startswith("close "):
        stata.logs.pop(text[6:]).close()
        return
    name, handle = matched(rf"using {_QUOTED}, text name\((\w+)\)", text)
    stata.logs[handle] = Path(_unquoted(name)).open("x")  # noqa: SIM115
    stata.r = {}


@command
def program(stata, text):
    action, name = matched(r"(list|drop) (\w+)", text)
    if name not in stata.programs:
        raise StataError(111, f"{name} not found")
    if action == "drop":
        del stata.programs[name]
        return
    found, width = stata.programs[name], int(stata.c["linesize"])
    stata.show(f"\n{name}{found.properties and ', '}{found.properties}:\n")
    for number, line in enumerate(source.listing(found.body), 1):
        line = f"{number:>3}. {line}"
        rest = [line[start : start + width - 2] for start in range(width, len(line), width - 2)]
        stata.show("\n> ".join([line[:width], *rest]) + "\n")
    stata.show("\n")
