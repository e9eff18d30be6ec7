"""A row for each draw, as comma-separated text with one header and nothing else."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.errors import BridgeError
from bridge.formats import tables
from bridge.formats.delimited import Delimited
from bridge.formats.draws import columns
from bridge.formats.draws.description import Description
from bridge.formats.draws.format import ChainFormat, Reading, Sheet, Tile, each_file
from bridge.formats.draws.text import lines_of
from bridge.formats.reading import CELLS_AT_ONCE


def _write(chains: Chains, paths: list[Path]) -> list[str]:
    separator = "\t" if paths[0].suffix.lower() == ".tsv" else ","
    headings = (label.replace('"', '""') for label in columns.headings(chains, in_text=True))
    with paths[0].open("wb") as file:
        file.write(separator.join(f'"{heading}"' for heading in headings).encode() + b"\n")
        for block in columns.row_blocks(chains, CELLS_AT_ONCE // 4):
            file.write(lines_of(block, separator))
    return []


def _read(path: Path, reading: Reading) -> Sheet:
    file = Delimited(path)
    labels = [cell.strip() for cell in file.header]
    if all(map(tables.is_number, labels)):
        raise BridgeError(f"{path} has no row with a name for each of its {len(labels)} columns.")

    def blocks(places: list[int]) -> Iterator[Floats]:
        rows = max(2 * CELLS_AT_ONCE // len(labels), file.row_count // 200, 1)
        try:
            yield from (frame.to_numpy() for frame in file.frames(places, rows, float))
        except BridgeError:
            for place, column in zip(places, file.columns(places, dates=False), strict=True):
                if column.is_text or column.problem:
                    raise BridgeError(
                        f"{path} does not hold chains: {labels[place]} is not numeric."
                    ) from None
            raise

    def tiles(places: list[int]) -> Iterator[Tile]:
        first, gaps = 0, np.flatnonzero(np.diff(places) > 1) + 1
        for block in blocks(places):
            for start, part in zip([0, *gaps], np.split(block, gaps, axis=1), strict=True):
                yield first, places[start], part
            first += len(block)

    table = columns.Table(
        str(path),
        path,
        labels,
        file.row_count,
        lambda place: True,
        lambda places: list(np.concatenate(list(blocks(places))).T),
        tiles,
    )
    return columns.with_iterations(table.sheet(reading, Description()), are_places=False)


CSV = ChainFormat(
    "plain CSV",
    (".csv", ".tsv", ".txt"),
    lambda head: b"\0" not in head,
    each_file(_read),
    _write,
    lacks=("warmup", "axes", "layout", "fit"),
)
