"""The commands of a do-file that load data and choose its rows and variables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bridge import limits
from bridge.commands import setup
from bridge.errors import BridgeError, Code
from bridge.evaluators.stata.columns import chosen_rows
from bridge.evaluators.stata.macros import first_word
from bridge.formats import files
from bridge.formats.dataset import Column, Dataset
from bridge.formats.delimited import read_delimited
from bridge.formats.encodings import named_encoding
from bridge.formats.reading import system_errors
from bridge.syntax import scan
from bridge.syntax.model import split_qualifiers
from bridge.syntax.options import Options, file_name, whole_number

if TYPE_CHECKING:
    from bridge.hosts.dofile import DoFile

_CASES: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "preserve": str}
_DISPLAY_SETTINGS = ["MOre", "LInesize", "PAgesize", "Rmsg", "matsize", "maxvar", "MEMory"]


def _located(do: DoFile, name: str, suffix: str) -> Path:
    """In the working folder, as in Stata, or else beside the do-file."""
    path = file_name(name)
    places = [folder / f"{path}{end}" for folder in do.host.folders for end in ("", suffix)]
    with system_errors("read", path):
        found = next((x for x in places if files.split_part(x)[0].is_file()), None)
    if found is None:
        raise BridgeError(f"File {path} not found.", Code.NO_FILE)
    return found


def use(do: DoFile, text: str) -> None:
    main, options = scan.partition(text, ",")
    Options(options, "use", ["clear"], ["NOLabel"])
    *subset, name = scan.split(main, r"(?:^| )using ", 1)
    setup.load(do.state, _located(do, name, ".dta"))
    names, qualifiers = split_qualifiers("".join(subset))
    if qualifiers.condition or qualifiers.rows:
        keep(do, "".join(subset).removeprefix(names))
    if names:
        keep(do, names)


def import_(do: DoFile, text: str) -> None:
    kind, rest = first_word(text)
    if not scan.spelt(kind, ["DELIMited"]):
        raise BridgeError(f"import {kind} is not supported; only import delimited is.")
    name, written = scan.partition(rest.strip().removeprefix("using "), ",")
    options = Options(
        written,
        "import delimited",
        ["clear", "case", "asdouble", "asfloat", "VARNames", "DELIMiters", "ENCoding"],
        ["ROWRange", "COLRange", "NUMERICCols", "STRINGCols", "BINDQuotes", "STRIPQuotes"],
    )
    if "varnames" in options and _unquoted(options, "varnames") != "1":
        raise BridgeError(f"varnames({options.text('varnames')}) is not supported.")
    encoding = named_encoding(_unquoted(options, "encoding")) if "encoding" in options else ""
    separator = {"tab": "\t", "\\t": "\t", "comma": ","}.get(
        given := _unquoted(options, "delimiters"), given
    )
    case = scan.spelt(options.text("case") or "lower", ["PREserve", "Lower", "Upper"])
    if case is None or len(separator) > 1:
        raise BridgeError("case() takes preserve, lower or upper, and delimiters() one character.")
    path = _located(do, name, ".csv")
    with system_errors("read", path):
        data = read_delimited(path, separator, as_stata=True, encoding=encoding)
    data.read(data.columns)
    rename = _CASES[case]
    fractions = "double" if "asdouble" in options else "float" if "asfloat" in options else None
    columns = {
        rename(name): _imported(column, fractions or do.host.default_storage)
        for name, column in data.columns.items()
    }
    if len(columns) < len(data.columns):
        raise BridgeError(f"Names in {path} differ only in letter case. Add case(preserve).")
    do.state.data, do.state.data_file = replace(data, columns=columns), path.absolute()


def _unquoted(options: Options, name: str) -> str:
    return scan.unquote(options.text(name) or "")


def _imported(column: Column, fractions: str) -> Column:
    values = np.asarray(column.values, float)
    if column.is_text or not (values % 1 > 0).any():
        return replace(column, storage="long")
    if fractions == "float":
        values = values.astype(np.float32).astype(float)
    return replace(column, values=values, storage=fractions)


def clear(do: DoFile, text: str) -> None:
    what = "all" if text == "*" else text
    if what not in ("", "all", "matrix", "programs", "results"):
        raise BridgeError(f"clear {text} is not supported.")
    if what in ("", "all"):
        do.state.data = Dataset({}, 0)
    if what in ("all", "matrix"):
        do.memory.matrices.clear()
    if what in ("all", "programs"):
        do.programs.clear()
    if what in ("all", "results"):
        do.state.estimates = do.state.posted = None
        do.state.stored.clear()
        do.memory.returned.clear()
    if what == "all":
        do.memory.scalars.clear()


def set_(do: DoFile, text: str) -> None:
    setting, value = map(str.strip, first_word(text.partition(",")[0]))
    if scan.spelt(setting, ["OBs"]):
        count = whole_number(
            do.as_macro(do.number(value)), "set obs", do.data.row_count, limits.CELLS
        )
        limits.refuse_past(limits.CELLS, count * len(do.data.columns), "numbers in the data")
        added = np.full(count - do.data.row_count, np.nan)
        longer = {
            n: replace(c, values=np.append(c.values, added)) for n, c in do.data.columns.items()
        }
        do.state.data = replace(do.data, columns=longer, row_count=count)
    elif scan.spelt(setting, ["TYpe"]) and value in ("float", "double"):
        do.host.default_storage = value
    elif scan.spelt(setting, ["SEed"]):
        do.forward(f"set {text}")
    elif not scan.spelt(setting, _DISPLAY_SETTINGS):
        raise BridgeError(f"set {setting} is not supported.")


def keep(do: DoFile, text: str, wanted: bool = True) -> None:
    names, qualifiers = split_qualifiers(text)
    if bool(names) == bool(qualifiers.condition or qualifiers.rows) or qualifiers.weight:
        raise BridgeError("Give keep and drop either variables, or if and in.")
    if names == "_all" and not wanted:
        clear(do, "")
    elif names:
        listed = set(do.variable_list(names))
        do.drop_variables([name for name in do.data.columns if (name in listed) != wanted])
    else:
        chosen = np.broadcast_to(chosen_rows(do.scope, qualifiers).value != 0, do.data.row_count)
        do.state.data = do.data.reordered(np.flatnonzero(chosen == wanted))


def drop(do: DoFile, text: str) -> None:
    keep(do, text, wanted=False)
