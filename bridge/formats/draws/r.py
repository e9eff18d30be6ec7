"""Chains written as the objects of coda and posterior, in .rds or .RData files."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.formats.draws import columns, r_reading
from bridge.formats.draws.description import KEY, Description
from bridge.formats.draws.format import ChainFormat, each_file
from bridge.formats.r_objects import Language, RVector, Streamed, serialised_pieces
from bridge.formats.r_parser import is_r_file

_WORKSPACES = (".rdata", ".rda")
_NAME_IN_A_WORKSPACE = "draws"


def _integers(*values: float) -> RVector:
    return RVector("integer", np.array(values, float))


def _array(chains: Chains, series: dict[str, Floats], has_draws: bool = True) -> RVector:
    """[iteration, chain, variable], as posterior has it."""
    count, length, _ = chains.draws.shape
    labels = [*map(columns.escaped, chains.names * has_draws), *map(columns.series_label, series)]
    batches = columns.column_batches(chains.pooled) if has_draws else ()
    values = Streamed(
        count * length * len(labels), (x for y in (batches, series.values()) for x in y)
    )
    numbers = [list(map(str, range(1, size + 1))) for size in (length, count)]
    names = dict(zip(("iteration", "chain", "variable"), [*numbers, labels], strict=True))
    return RVector(
        "double", values, {"dim": _integers(length, count, len(labels)), "dimnames": names}
    )


def _mcmc_list(chains: Chains, series: dict[str, Floats]) -> RVector:
    length, (first, step) = chains.draws.shape[1], chains.spacing or (1, 1)
    about = {
        "dim": _integers(length, len(chains.names)),
        "dimnames": RVector("list", [None, list(map(columns.escaped, chains.names))]),
        "mcpar": np.array([first, first + step * (length - 1), step], float),
        "class": "mcmc",
    }
    members = [
        RVector("double", Streamed(own.size, columns.column_batches(own)), about)
        for own in chains.draws
    ]
    return RVector("list", members, {"class": "mcmc.list"})


def _draws_array(chains: Chains, series: dict[str, Floats]) -> RVector:
    array = _array(chains, series)
    return replace(
        array, attributes=array.attributes | {"class": ["draws_array", "draws", "array"]}
    )


def _draws_df(chains: Chains, series: dict[str, Floats]) -> RVector:
    count, length, _ = chains.draws.shape
    rows = np.arange(count * length)
    parameters = (column for batch in columns.column_batches(chains.pooled) for column in batch)
    members = [
        *(RVector("double", Streamed(len(rows), map(next, [parameters]))) for _ in chains.names),
        *(RVector("double", values.ravel()) for values in series.values()),
        *(RVector("integer", keys + 1) for keys in (rows // length, rows % length, rows)),
    ]
    labels = [*map(columns.escaped, chains.names), *map(columns.series_label, series)]
    about = {
        "names": [*labels, ".chain", ".iteration", ".draw"],
        "row.names": _integers(np.nan, -len(rows)),
        "class": ["draws_df", "draws", "tbl_df", "tbl", "data.frame"],
    }
    return RVector("list", members, about)


def _attachment(chains: Chains, series: dict[str, Floats], has_spacing: bool) -> dict[str, Any]:
    """What the object has no place for. With nothing of the kind, it is as R would make it."""
    about, warmup = Description.of(chains), chains.record.warmup
    arrays = {"series": _array(chains, series, has_draws=False)} if series else {}
    arrays |= {"warmup": _array(warmup, columns.series_of(warmup))} if warmup else {}
    is_plain = chains.numbers[-1] == len(chains.numbers) and not (about.layout or about.axes)
    is_numbered = chains.spacing is not None if has_spacing else chains.spacing == (1, 1)
    if is_plain and is_numbered and not (arrays or about.fit):
        return {}
    mark = r_reading.mark_of(chains.draws[:, :, 0])
    return {KEY: {"description": about.text(), "mark": mark, **arrays}}


def _write(
    build: Callable[[Chains, dict[str, Floats]], RVector], chains: Chains, paths: list[Path]
) -> list[str]:
    """Uncompressed: gzip would save a twentieth of the room, and take ten times as long."""
    series, is_coda = columns.series_of(chains), build is _mcmc_list
    shown = {x: series.pop(x) for x in [columns.LOG_POSTERIOR] if x in series and not is_coda}
    made = build(chains, shown)
    value: Any = replace(made, attributes=made.attributes | _attachment(chains, series, is_coda))
    with paths[0].open("wb") as file:
        if paths[0].suffix.lower() in _WORKSPACES:
            file.write(b"RDX2\n")
            value = Language(None, ((_NAME_IN_A_WORKSPACE, value),))
        file.writelines(serialised_pieces(value))
    uneven = "coda cannot number iterations as unevenly as these are, so it will count from 1."
    return [uneven] * (is_coda and chains.spacing is None)


MCMC_LIST = ChainFormat(
    "R's format",
    (".rds", *_WORKSPACES),
    is_r_file,
    each_file(r_reading.read),
    partial(_write, _mcmc_list),
    has_parts=True,
)
DRAWS_DF = replace(MCMC_LIST, write=partial(_write, _draws_df))
DRAWS_ARRAY = replace(MCMC_LIST, write=partial(_write, _draws_array))
