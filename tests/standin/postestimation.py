"""Stata's own commands that read e(), as far as e() decides what they do."""

import numpy as np

from standin import data
from standin.errors import StataError, matched


def _coefficients(stata):
    if "b" not in stata.e:
        raise StataError(301, "last estimates not found")
    return stata.e["b"]


def predict(stata, text):
    """Unless e(predict) names a program, it gives the linear index of the first equation."""
    if "predict" in stata.e:
        stata.execute(f"{stata.e['predict']} {text}")
        return
    (name,) = matched(r"(\w+)", text)
    stata.matrices["__b"] = _coefficients(stata)
    data.matrix(stata, f"score double {name} = __b, equation(#1)")
    del stata.matrices["__b"]


def margins(stata, text):
    """Its slopes are those of the linear index, unless e() forbids it."""
    (name,) = matched(r", dydx\((\w+)\)", text)
    b = _coefficients(stata)
    if "margins_prolog" in stata.e:
        stata.execute(stata.e["margins_prolog"])
    if stata.e.get("marginsnotok") == "_ALL":
        raise StataError(322, f"margins is not appropriate after {stata.e['cmd']}")
    place = [column.partition(":")[2] for column in b.columns].index(name)
    stata.r = {"b": data.Matrix(np.array([[b.values[0, place]]]), ["r1"], [name])}


def etable(stata, text):
    """It replays the results, and collects the r(table) that this leaves."""
    (collection,) = matched(r"(?:, name\((\w+)\) replace)?", text)
    if stata.c["stata_version"] < 17:
        raise StataError(199, "command etable is unrecognized")
    b, stata.r = _coefficients(stata), {}
    stata.execute("quietly estimates replay")
    table = stata.matrix("r(table)")
    if table.columns != b.columns or table.rows[:2] != ["b", "se"]:
        raise StataError(503, "conformability error")
    collect(stata, f"set {collection or 'ETable'}")
    for name, (mean, sd) in zip(table.columns, table.values[:2].T, strict=True):
        stata.show(f"{name} {mean:.3f} ({sd:.3f})\n")


def collect(stata, text):
    action, name = matched(r"(set|drop) (\w+)", text)
    if action == "set":
        stata.c["collect_current"] = name


COMMANDS = {"predict": predict, "margins": margins, "etable": etable, "collect": collect}
