"""Stata's simulation dataset, as saving() writes it, and datasets with a plain row for each draw.

docs/simulation-file.md has the layout.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains, spacing_of
from bridge.chains.names import identifier, legal_names
from bridge.errors import BridgeError, counted, listed
from bridge.formats.draws import columns
from bridge.formats.draws.assembly import UNSAMPLED
from bridge.formats.draws.description import KEY, Description
from bridge.formats.draws.format import ChainFormat, Loss, Reading, Sheet, each_file
from bridge.formats.dta_bytes import MOST_VARIABLES, Field, is_storable, write_dta
from bridge.formats.dta_file import DtaFile, is_dta
from bridge.formats.reading import CELLS_AT_ONCE
from bridge.report.names import split_equation

_PREDICTED = r"_(ysim|mu|resid)1_\d+"
_STATAS_OWN = rf"eq\d+_p\d+|{_PREDICTED}"
_CHUNK_BYTES, _LONGEST_NAME = 60_000, 32
_LEADING = [
    Field("_chain", "<i4", "Chain identifier"),
    Field("_index", "<i4", "Iteration number"),
    Field("_loglikelihood", "<f8", "Log likelihood"),
    Field("_logposterior", "<f8", "Log posterior"),
]
_FREQUENCY = Field("_frequency", "<i4", "Frequency weight")
_KEYWORDS = ["byte", "double", "float", "if", "in", "int", "long", "strL", "using", "with"]


def variable_names(layout: list[str]) -> list[str]:
    """eq1_p1, eq1_p2, ... for the first equation, and eq0_p1, ... for parameters with none."""
    equations = [split_equation(name)[0] for name in layout]
    number = {"": 0} | {e: k for k, e in enumerate(dict.fromkeys(filter(None, equations)), 1)}
    seen: Counter[str] = Counter()
    names = []
    for name, equation in zip(layout, equations, strict=True):
        seen[equation] += 1
        usual = f"eq{number[equation]}_p{seen[equation]}"
        is_predicted = re.fullmatch(_PREDICTED, name) and len(name) <= _LONGEST_NAME
        names.append(name if is_predicted else usual)
    return names


def stata_names(names: list[str]) -> list[str]:
    """Variables' names that are as near to these as Stata allows."""

    def mend(name: str) -> str:
        return re.sub(r"^(str\d+)$", r"\1_", identifier(identifier(name)[:_LONGEST_NAME]))

    return legal_names(names, mend, _KEYWORDS, _LONGEST_NAME)


def _write(chains: Chains, paths: list[Path], is_plain: bool) -> list[str]:
    layout = chains.names if is_plain else chains.layout
    variables = stata_names(layout) if is_plain else variable_names(layout)
    statistics = chains.record.statistics
    stems = legal_names(
        statistics,
        lambda x: identifier(x)[:30].rstrip("_"),
        ["chain", "iter", "draw", "lp", "loglik"],
        30,
    )
    series = {f"{stem}__": name for stem, name in zip(stems, statistics, strict=True)}
    fields = [
        *_LEADING,
        *(
            Field(v, "<f8", name.replace("\0", " "))
            for v, name in zip(variables, layout, strict=True)
        ),
        *(Field(variable, "<f8", "Sampler statistic") for variable in series),
        *[_FREQUENCY] * (not is_plain),
    ]
    limits.refuse_past(MOST_VARIABLES, len(fields), "variables for Stata", " Use another format.")
    text = Description.of(chains, dict(zip(variables, layout, strict=True)), series).text()
    characteristics = {
        ("_dta", f"{KEY}{number}"): text[start : start + _CHUNK_BYTES]
        for number, start in enumerate(range(0, len(text), _CHUNK_BYTES), 1)
    }
    parts = [chains.log_likelihood, chains.log_posterior, *statistics.values()]
    parts = [chains.draws, *(part[:, :, None] for part in parts)]
    starts = [
        np.arange(chains.draws.shape[1]) if is_plain else _run_starts([x[chain] for x in parts])
        for chain in range(len(chains.draws))
    ]
    with paths[0].open("wb") as file:
        blocks = (block[: len(block) - is_plain] for block in _blocks(chains, layout, starts))
        write_dta(file, fields, sum(map(len, starts)), blocks, characteristics)
    return _lost_values(parts, [*chains.names, "_loglikelihood", "_logposterior", *statistics])


def _run_starts(parts: list[Floats]) -> Ints:
    """A row serves for successive draws that agree in every bit."""
    draws, *others = (np.asarray(part, float).view(np.int64) for part in parts)
    differs = np.ones(len(draws), bool)
    differs[1:] = np.any([part[1:, 0] != part[:-1, 0] for part in (draws, *others)], axis=0)
    doubtful, step = np.flatnonzero(~differs), max(1, CELLS_AT_ONCE // draws.shape[1])
    for first in range(0, len(doubtful), step):
        rows = doubtful[first : first + step]
        differs[rows] = (draws[rows] != draws[rows - 1]).any(axis=1)
    return np.flatnonzero(differs)


def _blocks(chains: Chains, layout: list[str], starts: list[Ints]) -> Iterator[list[NDArray[Any]]]:
    place_of = {name: place for place, name in enumerate(layout)}
    sampled = [place_of[name] for name in chains.names]
    step = max(1, CELLS_AT_ONCE // 4 // len(layout))
    for chain, (number, all_rows) in enumerate(zip(chains.numbers, starts, strict=True)):
        frequency = np.diff(all_rows, append=chains.draws.shape[1])
        for first in range(0, len(all_rows), step):
            rows = all_rows[first : first + step]
            draws = values = chains.draws[chain, rows]
            if layout != chains.names:
                values = np.zeros((len(rows), len(layout)))
                values[:, sampled] = draws
            yield [
                np.full(len(rows), number),
                rows + 1,
                chains.log_likelihood[chain, rows],
                chains.log_posterior[chain, rows],
                values,
                *(own[chain, rows] for own in chains.record.statistics.values()),
                frequency[first : first + step],
            ]


def _lost_values(parts: list[Floats], names: list[str]) -> list[str]:
    lost = []
    for part in parts:
        counts = np.zeros(part.shape[2], int)
        if not is_storable(
            np.array([np.fmin.reduce(part, None), np.fmax.reduce(part, None)])
        ).all():
            counts += sum((~is_storable(own) & ~np.isnan(own)).sum(axis=0) for own in part)
        lost += counts.tolist()
    if not any(lost):
        return []
    where = listed(name for name, count in zip(names, lost, strict=True) if count)
    return [
        Loss(
            "Stata holds no infinity, nor any number beyond 8.9e307, so the file has "
            f"{counted(sum(lost), 'missing value')} in their place, in {where}."
        )
    ]


def _description(file: DtaFile, path: Path) -> Description:
    pieces = (file.characteristics.get(("_dta", f"{KEY}{n}"), "") for n in itertools.count(1))
    return Description.parsed("".join(itertools.takewhile(bool, pieces)), path)


def _labelled(file: DtaFile, variables: dict[str, int]) -> dict[str, str]:
    """Some programs drop characteristics when they save a file; the labels then give the names."""
    labels = {
        variable: re.sub(r"^\{(.+)\}$", r"\1", file.labels[place].strip())
        for variable, place in variables.items()
        if re.fullmatch(_STATAS_OWN, variable) or stata_names([file.labels[place]]) == [variable]
    }
    counts = Counter([*labels.values(), *(x for x in variables if labels.get(x) != x)])
    return {x: labels[x] if labels.get(x) and counts[labels[x]] == 1 else x for x in variables}


def _read(path: Path, reading: Reading) -> Sheet:
    file = DtaFile(path)
    if "_logmprior" in file.names and any(name.startswith("state_eq") for name in file.names):
        raise BridgeError(
            f"{path} is from bmaregress. Its rows are models, enumerated or visited in model "
            "averaging, and not MCMC draws of parameters."
        )
    about, roles = _description(file, path), columns.roles_of(file.names, path)
    name_of = about.variables
    if not (name_of.keys() & roles.parameters):
        about, name_of = replace(about, names=[]), _labelled(file, roles.parameters)
    if others := [variable for variable in roles.parameters if variable not in name_of]:
        reading.notes.append(
            f"{path} has variables that were added after it was saved, and are left out: "
            f"{listed(others)}."
        )
    is_statas = any(re.fullmatch(_STATAS_OWN, variable) for variable in roles.parameters)
    named = ((name_of[x], place) for x, place in roles.parameters.items() if x in name_of)
    series = ((about.series.get(file.names[x], name), x) for name, x in roles.series.items())
    roles.parameters, roles.series = columns.placed(named, path), columns.placed(series, path)
    table = columns.Table(
        str(path),
        path,
        file.names,
        file.row_count,
        file.is_numeric,
        lambda places: [column.values for column in file.columns(places)],
        lambda places: file.tiles(),
    )
    sheet = table.sheet(reading, about, roles)
    counted_by = [run.iterations for run in sheet.runs if run.iterations is not None]
    if is_statas and "frequency" not in roles.keys and not all(map(spacing_of, counted_by)):
        raise BridgeError(
            f"{path} has gaps in _index, and no _frequency to say how many draws a row stands for."
        )
    if about.names:
        sheet.unsampled = sheet.parameters.keys() - about.names
    else:
        sheet.unsampled = set(filter(UNSAMPLED.search, sheet.parameters))
    if not reading.names and is_statas and all(re.match(r"eq\d+_p", x) for x in sheet.parameters):
        reading.notes.append(
            f"{path} does not name its parameters. Give names, in the order of e(parnames)."
        )
    return columns.with_iterations(sheet, are_places=True)


SIMULATION = ChainFormat(
    "a Stata dataset",
    (".dta",),
    is_dta,
    each_file(_read),
    partial(_write, is_plain=False),
    lacks=("warmup",),
)
PLAIN = replace(SIMULATION, write=partial(_write, is_plain=True))
