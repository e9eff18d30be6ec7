"""A row for each draw in Parquet or Feather, with our notes in the schema."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.formats import arrow
from bridge.formats.draws import columns
from bridge.formats.draws.description import KEY, Description
from bridge.formats.draws.format import ChainFormat, Reading, Sheet, Tile, each_file
from bridge.formats.draws.text import as_arrow, as_numpy
from bridge.formats.reading import CELLS_AT_ONCE

_GROUPS = 8
"""Of rows. Each costs a page for every column, and a copy of its values while it is made."""


def _write(chains: Chains, paths: list[Path], is_parquet: bool) -> list[str]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    labels = columns.headings(chains)
    kinds = [pa.int32(), pa.int64(), *[pa.float64()] * (len(labels) - 2)]
    schema = pa.schema(zip(labels, kinds, strict=True), {KEY: Description.of(chains).text()})
    # Draws neither repeat nor compress, and trying takes several times as long as writing.
    plain: dict[str, Any] = {
        "compression": "none",
        "use_dictionary": False,
        "write_statistics": False,
    }
    opened = partial(pq.ParquetWriter, **plain) if is_parquet else pa.ipc.new_file
    count, length, width = chains.draws.shape
    step = max(CELLS_AT_ONCE // width, -(-count * length // _GROUPS))
    pooled, iterations = chains.pooled, chains.numbered.ravel()
    numbers = np.repeat(np.array(chains.numbers, np.int32), length)
    series = [values.ravel() for values in columns.series_of(chains).values()]
    with pa.OSFile(str(paths[0]), "wb") as file, opened(file, schema) as writer:
        for first in range(0, len(pooled), step):
            rows = slice(first, first + step)
            values = (x for batch in columns.column_batches(pooled[rows]) for x in batch)
            parts = [numbers[rows], iterations[rows], *values, *(own[rows] for own in series)]
            writer.write_batch(
                pa.RecordBatch.from_arrays(list(map(as_arrow, parts)), schema=schema)
            )
            del parts
    return []


def _read(path: Path, reading: Reading) -> Sheet:
    file = arrow.ArrowFile(path)

    def read(places: list[int]) -> list[Floats]:
        with file.guard():
            return list(map(as_numpy, file.read(places)))

    def tiles(places: list[int]) -> Iterator[Tile]:
        step = columns.batch_width(file.row_count, len(places))
        for neighbours in np.split(np.array(places), np.flatnonzero(np.diff(places) > 1) + 1):
            for first in range(0, len(neighbours), step):
                some = neighbours[first : first + step].tolist()
                yield 0, some[0], np.array(read(some)).T

    text = (file.schema.metadata or {}).get(KEY.encode(), b"").decode(errors="replace")
    table = columns.Table(str(path), path, file.names, file.row_count, file.is_numeric, read, tiles)
    return columns.with_iterations(table.sheet(reading, Description.parsed(text, path)), False)


PARQUET = ChainFormat(
    "Parquet",
    (".parquet",),
    lambda head: head.startswith(arrow.PARQUET),
    each_file(_read),
    partial(_write, is_parquet=True),
    lacks=("warmup",),
)
FEATHER = ChainFormat(
    "Feather",
    (".feather", ".arrow"),
    lambda head: head.startswith(arrow.FEATHER),
    each_file(_read),
    partial(_write, is_parquet=False),
    lacks=("warmup",),
)
