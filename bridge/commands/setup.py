"""Commands that load data and declare things about them: use, tsset, xtset, fvset and set seed."""

import fnmatch
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.formats import files
from bridge.formats.dataset import Column, Dataset, TimeSettings
from bridge.model.variables import Variables
from bridge.report.result import Result
from bridge.syntax import scan
from bridge.syntax.options import Options, file_name, whole_number
from bridge.syntax.simulation import LARGEST_SEED
from bridge.syntax.varlist import parse_base, parse_varlist

_UNITS = ["Daily", "Weekly", "Monthly", "Quarterly", "Halfyearly", "Yearly", "Generic"]


def load(state: State, path: Path) -> None:
    path, part = files.split_part(path)
    path = files.existing(path)
    state.data, state.data_file = files.read_data(path, part), path.absolute()


def could_mean(command: str, names: list[str]) -> set[str]:
    """Every variable that a word, a pattern or a range in the command might stand for."""
    variables = Variables(Dataset(dict.fromkeys(names, Column(np.empty(0))), 0))
    found = {n for word in set(re.findall(r"\w+", command)) for n in variables.candidates(word)}
    for pattern in set(re.findall(r"\w*[*?~][\w*?~]*", command.lower())):
        found |= {n for n in names if fnmatch.fnmatchcase(n.lower(), pattern.replace("~", "*"))}
    for ends in re.findall(r"(\w+) ?- ?(?=(\w+))", command):
        places = [names.index(name) for end in ends for name in variables.candidates(end)]
        found |= set(names[min(places, default=0) : max(places, default=0)])
    return found


def read_mentioned(state: State, command: str) -> None:
    """A large file's columns are read as they are used. Those of one command come in one pass."""
    if state.data is None or state.data.is_read:
        return
    text, variables = re.sub(r"\b\w+\.(?=[\w(])", " ", command), Variables(state.data)
    meanings = map(variables.candidates, set(re.findall(r"\w+\b(?!\()", text)))
    varlist = re.split(r"[,=\[]| if | in ", text)[0]
    names = could_mean(varlist, list(state.data.columns)) | {x[0] for x in meanings if len(x) == 1}
    # A column that cannot be read says so if the command does use it.
    with suppress(BridgeError):
        state.data.read(names)


def use(state: State, text: str) -> Result:
    name, rest = scan.partition(text, ",")
    Options(rest, "use", ["clear"]).flag("clear")
    if clause := re.search(r" (if|in|using) ", scan.outline(name)):
        raise BridgeError(f"use with {clause[1]} is not supported. Choose rows in bayesmh itself.")
    load(state, file_name(name))
    return Result("use")


def tsset(state: State, text: str) -> Result:
    """As in Stata, the data are sorted by panel and time."""
    names, rest = scan.partition(text, ",")
    # The units only change how Stata displays dates; a period is one step of delta() in all.
    options = Options(rest, "tsset", ["DELta", "clear", *_UNITS], ["Clocktime", "Format"])
    data = state.dataset()
    if options.flag("clear"):
        state.data = replace(data, time=None, panel="")
        return Result("tsset")
    if not 1 <= len(names.split()) <= 2:
        raise BridgeError("tsset takes a time variable, or a panel variable and a time variable.")
    *panel, time = map(Variables(data).resolve, names.split())
    data = replace(
        data, time=TimeSettings(time, "".join(panel), options.number("delta", 0, np.inf) or 1)
    )
    timed = Variables(data).timeline[1]
    state.data = data.reordered(
        np.concatenate([timed, np.setdiff1d(np.arange(data.row_count), timed)])
    )
    state.data = replace(state.data, panel=state.data.time.panel if state.data.time else "")
    return Result("tsset")


def xtset(state: State, text: str) -> Result:
    if re.fullmatch(r"\w+", text):
        data = state.dataset()
        state.data = replace(data, time=None, panel=Variables(data).resolve(text))
        return Result("xtset")
    if len(scan.partition(text, ",")[0].split()) == 1:
        raise BridgeError("The options of xtset need a time variable after the panel variable.")
    return tsset(state, text)


def fvset(state: State, text: str) -> Result:
    action, *words = text.split() or [""]
    if action == "clear" and words:
        base = ""
    elif scan.spelt(action, ["Base"]) and len(words) > 1:
        base, words = "" if words[0] == "default" else parse_base(words[0]), words[1:]
    else:
        raise BridgeError(
            "Write fvset base {first|last|frequent|none|#} varlist, or fvset clear varlist."
        )
    data = state.dataset()
    named = " ".join("*" if word == "_all" else word for word in words)
    terms = Variables(data).expand(parse_varlist(named))
    changed = {
        atom.name: replace(data.columns[atom.name], base=base) for term in terms for atom in term
    }
    state.data = replace(data, columns=data.columns | changed)
    return Result("fvset")


def set_(state: State, text: str) -> Result:
    setting, value = scan.partition(text, " ")
    if not scan.spelt(setting, ["SEed"]):
        raise BridgeError(f"set {setting} is not supported; only set seed is.")
    state.seeds = np.random.default_rng(
        whole_number(value or "nothing", "set seed", 0, LARGEST_SEED)
    )
    return Result("set")
