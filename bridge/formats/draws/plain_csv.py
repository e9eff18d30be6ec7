"""A row for each draw, as comma-separated text with one header and nothing else."""

import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.errors import BridgeError
from bridge.formats import tables
from bridge.formats.delimited import SEPARATORS, Delimited
from bridge.formats.draws import columns, text
from bridge.formats.draws.description import Description
from bridge.formats.draws.format import ChainFormat, Reading, Sheet, Tile, each_file
from bridge.formats.reading import CELLS_AT_ONCE

_PRINTED_VALUE = re.compile(r"[-+]?(\d+\.?\d*(e[-+]?\d+)?|nan)|true|false", re.IGNORECASE)


def _write(chains: Chains, paths: list[Path]) -> list[str]:
    separator = "\t" if paths[0].suffix.lower() == ".tsv" else ","
    headings = (label.replace('"', '""') for label in columns.headings(chains, in_text=True))
    with paths[0].open("wb") as file:
        file.write(separator.join(f'"{heading}"' for heading in headings).encode() + b"\n")
        for block in columns.row_blocks(chains, CELLS_AT_ONCE // 4):
            file.write(text.lines_of(block, separator))
    return []


def _is_value(word: str) -> bool:
    return bool(_PRINTED_VALUE.fullmatch(word)) or tables.is_number(word)


class _Cells:
    """A bare table of numbers is read in two thirds of the time that pandas takes for any table."""

    def __init__(self, path: Path) -> None:
        self._path, self.file = path, Delimited(path, f"{SEPARATORS} ", skips_units=True)
        self.labels = [cell.strip() for cell in self.file.header]

    def is_numeric(self, place: int) -> bool:
        """One number is enough, so that a spoilt column of draws is refused and not left out."""
        words = self.file.first_cells(place)
        first = next(words, None)
        return first is None or _is_value(first) or any(map(_is_value, words))

    def read(self, places: list[int]) -> list[Floats]:
        try:
            return self._bare_columns(places)
        except ValueError:
            return list(np.concatenate(list(self._blocks(places))).T)

    def _bare_columns(self, places: list[int]) -> list[Floats]:
        """Each is cut from the nearer end of the line, which is where keys usually stand."""
        found, width = [array("d") for _ in places], len(self.labels)
        with self.file.bare_rows() as (lines, separator):
            for line in lines:
                for place, values in zip(places, found, strict=True):
                    if 2 * place < width:
                        values.append(float(line.split(separator, place + 1)[place]))
                    else:
                        values.append(float(line.rsplit(separator, width - place)[place - width]))
        return [np.array(values).reshape(self.file.row_count) for values in found]

    def tiles(self, places: list[int]) -> Iterator[Tile]:
        try:
            with self.file.bare_rows() as (lines, separator):
                first = 0
                while chunk := lines.read(text.BYTES_AT_ONCE) + lines.readline():
                    block = text.numbers_in(chunk.replace(separator, b"\n"))
                    yield first, 0, block.reshape(-1, len(self.labels))
                    first += len(block) // len(self.labels)
        except ValueError:
            first, gaps = 0, np.flatnonzero(np.diff(places) > 1) + 1
            for block in self._blocks(places):
                for start, part in zip([0, *gaps], np.split(block, gaps, axis=1), strict=True):
                    yield first, places[start], part
                first += len(block)

    def _blocks(self, places: list[int]) -> Iterator[Floats]:
        rows = max(2 * CELLS_AT_ONCE // len(self.labels), self.file.row_count // 200, 1)
        done = 0
        try:
            for frame in self.file.frames(places, rows, float):
                yield frame.to_numpy()
                done += len(frame)
        except BridgeError:
            # Numbers as people spell them take far longer to read, so they are tried last.
            spelt = self.file.columns(places, dates=False)
            for place, column in zip(places, spelt, strict=True):
                if column.is_text or column.problem:
                    raise columns.not_numeric_error(self._path, self.labels[place]) from None
            yield np.array([column.values[done:] for column in spelt], float).T


def _read(path: Path, reading: Reading) -> Sheet:
    cells = _Cells(path)
    if all(map(tables.is_number, labels := cells.labels)):
        raise BridgeError(f"{path} has no row with a name for each of its {len(labels)} columns.")
    table = columns.Table(
        str(path), path, labels, cells.file.row_count, cells.is_numeric, cells.read, cells.tiles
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
