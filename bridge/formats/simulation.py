"""Stata's simulation dataset, as saving() writes it. docs/simulation-file.md has the layout."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge import limits
from bridge.arrays import Ints
from bridge.chains.chains import Chains
from bridge.errors import BridgeError
from bridge.formats import files
from bridge.formats.dataset import Dataset
from bridge.formats.dta import read_dta_with_labels
from bridge.formats.dta_bytes import Characteristics, Field, write_dta

FORMAT_VERSION = 1
_CHARACTERISTIC = "mcmcbridge"
_PREDICTED = r"_(ysim|mu|resid)1_\d+"
_CHUNK_BYTES = 60_000
_CELLS_AT_ONCE = 1 << 19
_OTHER_FORMATS = {".rds", ".rdata", ".rda", ".csv", ".tsv", ".nc", ".parquet", ".feather", ".xlsx"}
_LEADING = [
    Field("_chain", "<i4", "Chain identifier"),
    Field("_index", "<i4", "Iteration number"),
    Field("_loglikelihood", "<f8", "Log likelihood"),
    Field("_logposterior", "<f8", "Log posterior"),
]
_FREQUENCY = Field("_frequency", "<i4", "Frequency weight")


def simulation_path(path: Path) -> Path:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise BridgeError(f"Cannot save {path}: chains are saved as .dta, not {path.suffix}.")
    return path if path.suffix.lower() == ".dta" else Path(f"{path}.dta")


def variable_names(layout: list[str]) -> list[str]:
    """eq1_p1, eq1_p2, ... for the first equation, and eq0_p1, ... for parameters with none."""
    equations = [name.rpartition(":")[0] for name in layout]
    number = {"": 0} | {e: k for k, e in enumerate(dict.fromkeys(filter(None, equations)), 1)}
    seen: Counter[str] = Counter()
    names = []
    for name, equation in zip(layout, equations, strict=True):
        seen[equation] += 1
        usual = f"eq{number[equation]}_p{seen[equation]}"
        names.append(name if re.fullmatch(_PREDICTED, name) else usual)
    return names


def write_simulation(chains: Chains, path: Path, replace: bool) -> None:
    variables = variable_names(chains.layout)
    named = [Field(v, "<f8", name) for v, name in zip(variables, chains.layout, strict=True)]
    description = {
        "version": FORMAT_VERSION,
        "variables": dict(zip(variables, chains.layout, strict=True)),
        "names": chains.names,
        "fit": chains.metadata,
    }
    text = json.dumps(description, allow_nan=False)
    characteristics = {
        ("_dta", f"{_CHARACTERISTIC}{number}"): text[start : start + _CHUNK_BYTES]
        for number, start in enumerate(range(0, len(text), _CHUNK_BYTES), 1)
    }
    starts = [_run_starts(chains, chain) for chain in range(len(chains.draws))]
    with files.atomic_write(path, replace) as file:
        fields = [*_LEADING, *named, _FREQUENCY]
        write_dta(file, fields, sum(map(len, starts)), _blocks(chains, starts), characteristics)


def _run_starts(chains: Chains, chain: int) -> Ints:
    draws = chains.draws[chain]
    return np.flatnonzero(np.concatenate([[True], (draws[1:] != draws[:-1]).any(axis=1)]))


def _blocks(chains: Chains, starts: list[Ints]) -> Iterator[list[NDArray[Any]]]:
    place = {name: j for j, name in enumerate(chains.names)}
    step = max(1, _CELLS_AT_ONCE // len(chains.layout))
    for chain, all_rows in enumerate(starts):
        frequency = np.diff(all_rows, append=chains.draws.shape[1])
        for first in range(0, len(all_rows), step):
            rows = all_rows[first : first + step]
            draws, zeros = chains.draws[chain, rows], np.zeros(len(rows))
            yield [
                np.full(len(rows), chain + 1),
                rows + 1,
                chains.log_likelihood[chain, rows],
                chains.log_posterior[chain, rows],
                *(draws[:, place[name]] if name in place else zeros for name in chains.layout),
                frequency[first : first + step],
            ]


def read_simulation(path: Path) -> Chains:
    with files.system_errors("read", path):
        data, labels, characteristics = read_dta_with_labels(path)
    found = [name for name in data.columns if re.fullmatch(rf"eq\d+_p\d+|{_PREDICTED}", name)]
    lacking = [f.name for f in (*_LEADING[1:], _FREQUENCY) if f.name not in data.columns]
    if lacking or not found:
        raise BridgeError(
            f"{path} is not a simulation dataset: it has no {[*lacking, 'eq1_p1'][0]}."
        )
    description = _description(characteristics, path)
    # Some programs drop characteristics when they save a file; the labels then give the names.
    name_of = {v: description.get("variables", {}).get(v) or labels.get(v) or v for v in found}
    unsampled = {name for name in name_of.values() if re.search(r"[:#](\d+b|c?\d*o)\w*\.", name)}
    sampled = set(description.get("names", set(name_of.values()) - unsampled))
    kept = [variable for variable in found if name_of[variable] in sampled]
    rows = _rows_of_draws(data, len(kept), path)
    draws = np.empty((*rows.shape, len(kept)))
    for place, variable in enumerate(kept):
        draws[:, :, place] = data.columns[variable].values[rows]
    return Chains(
        [name_of[variable] for variable in kept],
        draws,
        data.columns["_loglikelihood"].values[rows].astype(float),
        data.columns["_logposterior"].values[rows].astype(float),
        list(name_of.values()),
        description.get("fit", {}),
    )


def _description(characteristics: Characteristics, path: Path) -> dict[str, Any]:
    keys = (("_dta", f"{_CHARACTERISTIC}{number}") for number in itertools.count(1))
    text = "".join(map(characteristics.__getitem__, itertools.takewhile(characteristics.get, keys)))
    if not text:
        return {}
    try:
        description: dict[str, Any] = json.loads(text)
        newer = description["version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise BridgeError(f"{path} is damaged: its mcmcbridge notes cannot be read.") from None
    if newer:
        raise BridgeError(f"{path} was written by a newer mcmcbridge. Upgrade to read it.")
    return description


def _rows_of_draws(data: Dataset, parameters: int, path: Path) -> Ints:
    """[chain, draw]: the row that holds each draw, once `_frequency` is expanded."""
    frequency = data.columns["_frequency"].values.astype(float)
    if not (data.row_count and ((frequency >= 1) & (frequency == np.floor(frequency))).all()):
        raise BridgeError(f"{path} has no draws, or a _frequency that is not a positive count.")
    limits.refuse_past(limits.CELLS, int(frequency.sum()) * parameters, f"numbers in {path}")
    chain = data.columns["_chain"].values if "_chain" in data.columns else np.ones(data.row_count)
    index = data.columns["_index"].values
    order = np.lexsort((index, chain))
    if ((np.diff(index[order]) == 0) & (np.diff(chain[order]) == 0)).any():
        raise BridgeError(
            f"{path} repeats values of _index. "
            "After expand, set _frequency to 1 and renumber _index."
        )
    lengths = np.bincount(np.unique(chain, return_inverse=True)[1], frequency)
    if lengths.min() != lengths.max():
        raise BridgeError(
            f"The chains in {path} differ in length: "
            f"{lengths.min():,.0f} to {lengths.max():,.0f} draws."
        )
    return np.repeat(order, frequency[order].astype(int)).reshape(len(lengths), -1)
