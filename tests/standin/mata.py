"""One-line calls of the few Mata functions that the wrapper uses."""

from pathlib import Path

import numpy as np

from standin import data, expressions
from standin.errors import StataError, Unknown


def _fopen(stata, name, mode):
    if mode != "r":
        raise Unknown(f"fopen() in mode {mode}")
    handle = next(number for number in range(50) if number not in stata.files)
    try:
        stata.files[handle] = Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise StataError(601, f"file {name} not found") from error
    return float(handle)


def _fbufget(stata, control, handle, form, count):
    """Stata has one way to write missing, and no NaN or infinity."""
    if (control, form) != ("bufio", "%8z"):
        raise Unknown(f"fbufget() of {form}")
    values = np.frombuffer(stata.files[int(handle)].read(8 * int(count)))
    if len(values) < count:
        raise StataError(612, "unexpected end of file")
    if not ((np.abs(values) < 2.0**1023) | (values == 2.0**1023)).all():
        raise Unknown("these bytes are no number of Stata's")
    return expressions.clean(values)


def _st_local(stata, name, text=None):
    if text is None:
        return stata.local(name)
    stata.frame.locals[name] = text
    return None


def _st_global(stata, name):
    if not name.startswith("e("):
        raise Unknown(f"st_global({name})")
    return text if isinstance(text := stata.e.get(name[2:-1]), str) else ""


def _st_matrix(stata, name, values):
    stata.matrices[name] = data.new_matrix(stata, values)


_FUNCTIONS = {
    "bufio": lambda stata: "bufio",
    "colshape": lambda stata, values, columns: values.reshape(-1, int(columns)),
    "fbufget": _fbufget,
    "fclose": lambda stata, handle: stata.files.pop(int(handle)).close(),
    "fopen": _fopen,
    "st_global": _st_global,
    "st_local": _st_local,
    "st_matrix": _st_matrix,
    "strofreal": lambda stata, number: expressions.as_text(number),
}


def _evaluate(stata, tree):
    match tree:
        case ("value", value):
            return value
        case ("*", left, right):
            return _evaluate(stata, left) * _evaluate(stata, right)
        case ("call", name, arguments) if name in _FUNCTIONS:
            return _FUNCTIONS[name](stata, *(_evaluate(stata, x) for x in arguments))
    raise Unknown(f"Mata's {tree}")


def run(stata, text):
    if _evaluate(stata, expressions.parse(text)) is not None:
        raise Unknown("Mata would display this value")
