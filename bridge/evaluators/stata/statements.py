"""The commands that set macros, scalars and matrices, in evaluators and do-files alike."""

import fnmatch
import re
from collections.abc import Callable

from bridge.errors import BridgeError, Code
from bridge.evaluators.stata import macros
from bridge.evaluators.stata.interpreter import Interpreter, Jump
from bridge.evaluators.stata.matrices import matrix_value
from bridge.model.expressions import Matrix
from bridge.report.numbers import general
from bridge.syntax import scan
from bridge.syntax.options import Options, whole_number


def _macro_value(stata: Interpreter, text: str) -> tuple[str, str]:
    match = re.fullmatch(r"(\w{1,32})\s*([=:]?)\s*(.*)", text)
    if match is None:
        raise BridgeError("A macro needs a name.")
    name, sign, rest = match.groups()
    if sign == "=":
        return name, stata.as_macro(stata.value(rest))
    if sign == ":":
        return name, stata.macro_function(rest)
    quoted = re.fullmatch(r'`"(.*)"\'|"(.*)"', rest)
    return name, rest if quoted is None else quoted[1] or quoted[2] or ""


def local(stata: Interpreter, text: str) -> None:
    if re.fullmatch(r"(\+\+|--)\w+", text):
        stata.local(text)
    else:
        name, value = _macro_value(stata, text)
        stata.frame.locals[name] = value


def global_(stata: Interpreter, text: str) -> None:
    name, value = _macro_value(stata, text)
    stata.memory.macros[name] = value


def args(stata: Interpreter, text: str) -> None:
    for place, name in enumerate(text.split(), 1):
        stata.frame.locals[name] = stata.local(str(place))


def tokenize(stata: Interpreter, text: str) -> None:
    if scan.partition(text, ",")[1] is not None:
        raise BridgeError("The options of tokenize are not supported.")
    kept = {k: v for k, v in stata.frame.locals.items() if k == "0" or not k.isdecimal()}
    words = macros.words(scan.unquote(text))
    stata.frame.locals = kept | {str(place): word for place, word in enumerate(words, 1)}


def gettoken(stata: Interpreter, text: str) -> None:
    match = re.fullmatch(r"(\w+)\s*(\w+)?\s*:\s*(\w+)", text)
    if match is None:
        raise BridgeError("Only gettoken first [rest] : name is supported.")
    parts = macros.first_word(stata.local(match[3]))
    stata.frame.locals |= {n: part for n, part in zip(match.groups(), parts, strict=False) if n}


def temporary(stata: Interpreter, text: str) -> None:
    stata.frame.locals |= {name: stata.temporary_name() for name in text.split()}


def _assignment(text: str, command: str, target: str = r"\w{1,32}") -> tuple[str, str]:
    match = re.fullmatch(rf"(?:de(?:f|fi|fin|fine)?\s+)?({target})\s*=\s*(.+)", text)
    if match is None:
        raise BridgeError(f"Of the {command} commands, only {command} name = ... is supported.")
    return match[1], match[2]


def _drop(held: dict[str, object], text: str) -> bool:
    if not re.match(r"drop\s+\w", text):
        return False
    for name in list(held) if text.split()[1] == "_all" else text.split()[1:]:
        if name not in held:
            raise BridgeError(f"{name} not found.", Code.NOT_FOUND)
        del held[name]
    return True


def scalar(stata: Interpreter, text: str) -> None:
    if listed := re.fullmatch(r"l(?:i|is|ist)?((?:\s+\w+)*)", text):
        names = [name for name in listed[1].split() if name != "_all"]
        for name in names or list(stata.memory.scalars):
            stata.show(f"{name:>10} = {stata.as_macro(stata.value(f'scalar({name})'))}")
    elif not _drop(vars(stata.memory)["scalars"], text):
        name, expression = _assignment(text, "scalar")
        stata.memory.scalars[name] = stata.value(expression)


def return_(stata: Interpreter, text: str) -> None:
    kind, rest = macros.first_word(text)
    if not stata.frame.is_rclass:
        raise BridgeError("return needs a program that is declared rclass.")
    if scan.spelt(kind, ["SCAlar"]):
        name, expression = _assignment(rest.strip(), "return scalar")
        stata.memory.scalars[stata.return_stub() + name] = stata.number(expression)
    elif scan.spelt(kind, ["LOCal"]):
        name, value = _macro_value(stata, rest.strip())
        stata.memory.scalars[stata.return_stub() + name] = value
    else:
        raise BridgeError(f"return {kind} is not supported.")


def matrix(stata: Interpreter, text: str) -> None:
    if _drop(vars(stata.memory)["matrices"], text):
        return
    if named := re.fullmatch(r"(row|col)n(?:a|am|ame|ames)?\s+(\w+)\s*=(.*)", text):
        cells = stata.matrix(named[2])
        stata.memory.matrices[named[2]] = Matrix(
            cells, named[3].split() if named[1] == "col" else cells.names
        )
        return
    if listed := re.fullmatch(r"l(?:i|is|ist)?\s+(\w+|[re]\(\w+\))", text):
        cells = stata.matrix(listed[1])
        shown = ([general(float(x.value), 12) if x.is_known else "?" for x in row] for row in cells)
        rows = [cells.names, *shown]
        stata.show("\n".join(" ".join(f"{x:>14}" for x in row) for row in rows if row))
        return
    if literal := re.fullmatch(r"in(?:p|pu|put)?\s+(.*)", text):
        text = re.sub(r"(?<=[\d.])\s+(?=[-\d.])", ",", literal[1])
    target, expression = _assignment(text, "matrix", r"\w{1,32}(?:\s*\[[^=]*\])?")
    name, _, place = map(str.strip, target.removesuffix("]").partition("["))
    if not place:
        stata.memory.matrices[name] = matrix_value(stata, expression)
        return
    cells = Matrix([list(row) for row in stata.matrix(name)], stata.matrix(name).names)
    indices = [stata.as_macro(stata.number(index)) for index in scan.split(place, ",")]
    if len(indices) != 2:
        raise BridgeError("An element of a matrix needs a row and a column.")
    row = whole_number(indices[0], "The row", 1, len(cells))
    column = whole_number(indices[1], "The column", 1, len(cells[0]))
    cells[row - 1][column - 1] = stata.number(expression)
    stata.memory.matrices[name] = cells


def macro(stata: Interpreter, text: str) -> None:
    action, *patterns = text.split() or [""]
    if action != "drop":
        raise BridgeError(f"macro {action} is not supported.")
    for pattern in patterns:
        for name in list(stata.memory.macros):
            if pattern == "_all" or fnmatch.fnmatchcase(name, pattern):
                del stata.memory.macros[name]


def exit_(stata: Interpreter, text: str) -> None:
    code, options = scan.partition(text, ",")
    Options(options, "exit", ["clear", "STATA"])
    error(stata, code.removeprefix("=") or "0")
    raise Jump("exit")


def error(stata: Interpreter, text: str) -> None:
    if code := whole_number(stata.as_macro(stata.number(text)), "A return code", 0, 10**9):
        raise BridgeError(f"The program stopped itself with return code {code}.", code)


def continue_(stata: Interpreter, text: str) -> None:
    raise Jump("break" if Options(text, "continue", ["break"]).flag("break") else "continue")


COMMANDS: dict[str, Callable[..., None]] = {
    "LOCal": local,
    "GLobal": global_,
    "args": args,
    "TOKENize": tokenize,
    "gettoken": gettoken,
    "tempvar": temporary,
    "tempname": temporary,
    "SCAlar": scalar,
    "MATrix": matrix,
    "MAcro": macro,
    "RETurn": return_,
    "exit": exit_,
    "error": error,
    "continue": continue_,
}
