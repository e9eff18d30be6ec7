"""Variables, scalars, matrices and stored results."""

import io
import itertools
import re
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from standin import expressions, source
from standin.errors import StataError, Unknown, matched

COMMANDS = {}
_QUALIFIERS = r"(?: +if (.+?))?(?: +in (\d+)/(\d+))? *"
_STRIPE = r"(?:(?:e\.)?\w{1,32}(?:\[[\w>]+\])?:)?(?:(?:\d*[bo]?|co?|o?L)\.)?\w{1,32}(?:#(?:\d+[bo]?|co?)\.\w+)*"


class Matrix(NamedTuple):
    values: np.ndarray
    rows: list
    columns: list


def command(function):
    COMMANDS[function.__name__.rstrip("_")] = function
    return function


def _changed(stata, name):
    stata.c["changed"] = stata.c["changed"] if name.startswith("__") else 1.0


def _temporary(stata, text, make=lambda stata, number: f"__{number:06}"):
    for name in text.split():
        used = {item for frame in stata.frames for item in frame.temporaries}
        # Names are handed out again once their program has ended.
        own = next(x for n in itertools.count() if (x := make(stata, n)) not in used)
        stata.frame.locals[name] = own
        stata.frame.temporaries.append(own)


def _file_name(stata, number):
    """It has a suffix, and the number of Stata's process."""
    if stata.c["os"] == "Windows":
        return f"{stata.c['tmpdir']}/ST_{stata.process_id:x}_{number:06}.tmp"
    return f"{stata.c['tmpdir']}/St{stata.process_id:05}.{number:06}"


def _dataset_name(name):
    return name if Path(name).suffix else f"{name}.dta"


COMMANDS |= {"tempvar": _temporary, "tempname": _temporary}
COMMANDS["tempfile"] = lambda stata, text: _temporary(stata, text, _file_name)


def release(stata, frame):
    if frame.preserved:
        restore(stata, "")
    if frame.held_estimates:
        stata.e, stata.sample = frame.held_estimates
    for name in frame.temporaries:
        for held in (stata.data, stata.scalars, stata.matrices, stata.held):
            held.pop(name, None)
        if "/" in name:
            Path(name).unlink(missing_ok=True)


def _chosen(stata, condition, first=None, last=None):
    chosen = stata.column(condition or "1") != 0
    number = np.arange(1, stata.rows + 1)
    return chosen & (number >= int(first)) & (number <= int(last)) if first else chosen


def _rounded(values, kind):
    if kind == "float":
        return expressions.clean(np.float64(np.float32(values)))
    return values if kind == "double" else np.trunc(values)


@command
def generate(stata, text):
    kind, name, value, *where = matched(
        rf"(?:(byte|long|float|double) )?(\w+) = (.+?){_QUALIFIERS}", text
    )
    if name in stata.data:
        raise StataError(110, f"variable {name} already defined")
    stata.types[name] = kind = kind or stata.c["type"]
    stata.data[name] = np.where(_chosen(stata, *where), _rounded(stata.column(value), kind), np.nan)
    _changed(stata, name)


@command
def replace(stata, text):
    name, value, *where = matched(rf"(\w+) = (.+?){_QUALIFIERS}", text)
    name, chosen = stata.variable(name), _chosen(stata, *where)
    for rows in np.flatnonzero(chosen) if f"{name}[" in value else [chosen]:
        new = stata.column(value)[rows]
        if stata.types[name] == "byte" and np.any(new % 1 > 0):
            stata.types[name] = "float"
        stata.data[name] = stata.data[name].copy()
        stata.data[name][rows] = _rounded(new, stata.types[name])
    _changed(stata, name)


@command
def drop(stata, text):
    for name in [stata.variable(word) for word in text.split()]:
        del stata.data[name]
        _changed(stata, name)


@command
def keep(stata, text):
    if text.startswith("if "):
        places = np.flatnonzero(stata.column(text[3:]))
        reorder(stata, places, stata.order)
        stata.rows = len(places)
        return
    wanted = {stata.variable(word) for word in text.split()}
    drop(stata, " ".join(set(stata.data) - wanted))


@command
def clear(stata, text):
    stata.data, stata.rows, stata.order, stata.chars = {}, 0, [], {}


def reorder(stata, places, order):
    stata.data, stata.order = {name: x[places] for name, x in stata.data.items()}, order
    if stata.sample is not None and len(stata.sample) == stata.rows:
        stata.sample = stata.sample[places]


@command
def sort(stata, text):
    reorder(stata, np.argsort(stata.data[stata.variable(text)], kind="stable"), [text])


@command
def tsset(stata, text):
    sort(stata, text)
    stata.chars = {"_TStvar": text, "_TSdelta": expressions.exact(1.0)}


def lagged(stata, name):
    time = stata.data[stata.chars["_TStvar"]]
    value_at = dict(zip(time, stata.data[name], strict=True))
    return np.array([value_at.get(moment - 1, np.nan) for moment in time])


@command
def summarize(stata, text):
    name, weight, *where = matched(
        rf"(\w+)(?: \[fweight ?= ?(\w+)\])?{_QUALIFIERS}(?:, meanonly)?", text
    )
    x, weight = stata.data[stata.variable(name)], stata.column(weight or "1")
    kept = _chosen(stata, *where) & ~np.isnan(x)
    count, total = float(weight[kept].sum()), expressions.clean(x[kept] @ weight[kept])
    stata.r = {"N": count, "sum": total} | ({"mean": total / count} if count else {})


@command
def count(stata, text):
    stata.r = {"N": float(_chosen(stata, *matched(_QUALIFIERS, f" {text}")).sum())}


COMMANDS |= {"gen": generate, "su": summarize, "sum": summarize}


@command
def markout(stata, text):
    mark, *names = matched(r"(.*), strok", text)[0].split()
    for name in names:
        values = stata.column(name)
        missing = values == "" if values.dtype == object else np.isnan(values)
        stata.data[mark] = np.where(missing, 0.0, stata.data[mark])


@command
def unab(stata, text):
    if not stata.data:
        raise StataError(111, "no variables defined")
    stata.frame.locals[matched(r"(\w+) : _all", text)[0]] = " ".join(stata.data)


@command
def confirm(stata, text):
    variable, matrix = matched(r"variable (\w+), exact|matrix ([\w()]+)", text)
    if matrix:
        stata.matrix(matrix)
    elif variable not in stata.data:
        raise StataError(111, f"variable {variable} not found")


@command
def preserve(stata, text):
    assert stata.frame.preserved is None
    about = {name: stata.c[name] for name in ("filename", "changed")}
    stata.frame.preserved = dict(stata.data), stata.rows, stata.order, stata.chars, about


@command
def restore(stata, text):
    stata.data, stata.rows, stata.order, stata.chars, about = stata.frame.preserved
    stata.c, stata.frame.preserved = stata.c | about, None


@command
def use(stata, text):
    name = _dataset_name(source.token(text, " ,")[0])
    if not Path(name).is_file():
        raise StataError(601, f"file {name} not found")
    frame = pd.read_stata(name, convert_categoricals=False)
    clear(stata, "")
    for own, values in frame.items():
        numeric = values.dtype.kind in "if"
        stata.data[own] = values.to_numpy(float if numeric else object)
        stata.types[own] = {"float32": "float", "int8": "byte"}.get(str(values.dtype), "double")
    stata.rows, stata.c = len(frame), stata.c | {"filename": name, "changed": 0.0}


@command
def merge(stata, text):
    (name,) = matched(r'1:1 _n using "([^"]*)", nogenerate', text)
    for own, values in pd.read_stata(name).items():
        if own in stata.data or len(values) != stata.rows:
            raise Unknown("merge would keep the old variable, or add rows")
        stata.data[own], stata.types[own] = values.to_numpy(float), "double"
        _changed(stata, own)


@command
def save(stata, text):
    name = _dataset_name(*matched(r'"([^"]*)"', text))
    if Path(name).exists():
        raise StataError(602, f"file {name} already exists")
    frame = pd.DataFrame(stata.data)
    floats = {own: np.float32 for own in frame if stata.types[own] == "float"}
    frame.astype(floats).to_stata(buffer := io.BytesIO(), write_index=False, version=118)
    Path(name).write_bytes(_with_characteristics(buffer.getvalue(), stata.chars))
    stata.c |= {"filename": name, "changed": 0.0}


def _with_characteristics(content, chars):
    entries = [
        b"_dta".ljust(129, b"\0") + k.encode().ljust(129, b"\0") + v.encode() + b"\0"
        for k, v in chars.items()
    ]
    added = b"".join(b"<ch>" + struct.pack("<I", len(x)) + x + b"</ch>" for x in entries)
    start = content.index(b"<map>") + 5
    offsets = np.frombuffer(content, "<u8", 14, start) + np.uint64(len(added)) * (np.arange(14) > 8)
    content = content[:start] + offsets.astype("<u8").tobytes() + content[start + 112 :]
    return content.replace(b"<characteristics>", b"<characteristics>" + added, 1)


@command
def scalar(stata, text):
    if text.startswith("drop "):
        stata.stored("scalar", text[5:])
        del stata.scalars[text[5:]]
    else:
        name, value = matched(r"(\w+) = (.+)", text)
        stata.scalars[name] = stata.scalar(value)


def new_matrix(stata, values):
    if max(np.shape(values)) > stata.c.get("matsize", stata.c.get("max_matdim")):
        raise StataError(908, "matsize too small")
    rows, columns = (
        [f"{x}{n + 1}" for n in range(size)] for x, size in zip("rc", np.shape(values), strict=True)
    )
    return Matrix(np.array(values, float), rows, columns)


@command
def matrix(stata, text):
    if element := re.fullmatch(r"(\w+)\[(\d+), (\d+)\] = (\S+)", text):
        values, row, column = stata.matrix(element[1]).values, int(element[2]), int(element[3])
        if not (1 <= row <= len(values) and 1 <= column <= len(values[0])):
            raise StataError(503, "conformability error")
        values[row - 1, column - 1] = stata.scalar(element[4])
    elif stripe := re.fullmatch(r"(row|col)names (\w+) = (.*)", text):
        names = stata.matrix(stripe[2])[1 + (stripe[1] == "col")]
        given = re.findall(r'"[^"]*"|\S+', stripe[3])
        if len(given) != len(names):
            raise Unknown("too few names would silently repeat the last")
        names[:] = [matched(rf'({_STRIPE}|"[^".:]+")', name)[0].strip('"') for name in given]
    elif text.startswith("score "):
        _score(stata, text)
    else:
        name, value = matched(r"(\w+) = (.+)", text)
        if filled := re.fullmatch(r"J\( ?(\d+), (\d+), (\S+)\)", value):
            shape = int(filled[1]), int(filled[2])
            stata.matrices[name] = new_matrix(stata, np.full(shape, stata.scalar(filled[3])))
        elif value.startswith("("):
            rows = [list(map(stata.scalar, row.split(","))) for row in value[1:-1].split("\\")]
            stata.matrices[name] = new_matrix(stata, rows)
        else:
            stata.matrices[name] = Matrix(*(part.copy() for part in stata.matrix(value)))


def _score(stata, text):
    name, b, condition, number = matched(
        r"score double (\w+) = (\w+)(?: if (\w+))?, equation\(#(\d+)\)", text
    )
    values, _, names = stata.matrix(b)
    equation = list(dict.fromkeys(own.partition(":")[0] for own in names))[int(number) - 1]
    total = np.zeros(stata.rows)
    for term, own in zip(values[0], names, strict=True):
        for part in own.partition(":")[2].split("#"):
            level, variable = matched(r"(?:(\d+)[bo]?\.|c?o?\.)?(.*)", part)
            column = 1.0 if variable == "_cons" else stata.named(variable)
            term = term * (column if level is None else column == int(level))
        total += term if own.startswith(f"{equation}:") else 0
    generate(stata, f"double {name} = 0")
    stata.data[name] = np.where(_chosen(stata, condition), total, np.nan)


def _set_result(stata, text, results, kind):
    if stata.frame.program is None or stata.frame.program.properties != kind:
        raise StataError(
            152 if kind == "eclass" else 151, f"non {kind} program may not set results"
        )
    action, name, rest = matched(r"(scalar|local|matrix) (\w{1,32}) (.*)", text)
    if action == "local":
        results[name] = source.token(rest)[0]
    elif action == "scalar":
        results[name] = stata.scalar(matched(r"= (.*)", rest)[0])
    elif kind == "eclass" and name in ("b", "V"):
        raise StataError(198, "only ereturn post may set e(b) and e(V)")
    else:
        results[name] = stata.matrices.pop(matched(r"= (\w+)", rest)[0])


@command
def return_(stata, text):
    _set_result(stata, text, stata.frame.returned, "rclass")


@command
def ereturn(stata, text):
    if text == "clear":
        stata.e, stata.sample = {}, np.zeros(stata.rows)
    elif not text.startswith("post"):
        _set_result(stata, text, stata.e, "eclass")
    else:
        form = r"post ?(?:(\w+) (\w+))?(?:, esample\((\w+)\) obs\((\d+)\))?"
        b, v, mark, size = matched(form, text)
        stata.e = {"N": float(size)} if mark else {}
        stata.sample = stata.data.pop(mark) if mark else np.zeros(stata.rows)
        if b:
            b, v = stata.matrices.pop(b), stata.matrices.pop(v)
            if np.isnan(b.values).any() or np.isnan(v.values).any():
                raise StataError(504, "matrix has missing values")
            if (v.values != v.values.T).any():
                raise StataError(505, "matrix not symmetric")
            if not b.columns == v.rows == v.columns:
                raise StataError(507, "name conflict")
            stata.e |= {"b": b, "V": v}


@command
def _return(stata, text):
    hold, restore = matched(r"hold (\w+)|restore (\w+)(?:, hold)?", text)
    if hold:
        stata.held[hold] = stata.r
    stata.r = {} if hold else dict(stata.held[restore])


@command
def _estimates(stata, text):
    matched(r"hold \w+, restore nullok", text)
    stata.frame.held_estimates, stata.e = (stata.e, stata.sample), {}


@command
def estimates(stata, text):
    action, name = matched(r"(store|restore|drop|replay|dir) ?(\w*)", text)
    if action in ("store", "replay") and "cmd" not in stata.e:
        raise StataError(301, "last estimation results not found")
    if action == "store":
        stata.kept[name] = dict(stata.e), stata.sample
        if stata.sample is not None:
            stata.data[f"_est_{name}"], stata.types[f"_est_{name}"] = stata.sample, "byte"
    elif action == "replay":
        stata.execute(stata.e["cmd"])
    elif action == "dir":
        stata.r = {"names": " ".join(stata.kept)}
    elif name not in stata.kept:
        raise StataError(111, f"estimation result {name} not found")
    elif action == "drop":
        del stata.kept[name]
        stata.data.pop(f"_est_{name}", None)
    else:
        stata.e, stata.sample = dict(stata.kept[name][0]), stata.kept[name][1]
