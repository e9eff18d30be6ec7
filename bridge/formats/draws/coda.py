"""CODA text, as JAGS, WinBUGS and OpenBUGS write it: an index, and a file for each chain.

The index gives each parameter's first and last line. A line has an iteration and a value.
"""

import itertools
import re
from collections.abc import Iterator
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.errors import BridgeError, Code, counted, listed
from bridge.formats.draws import columns, text
from bridge.formats.draws.format import ChainFormat, Loss, Reading, Run, Sheet, Tile
from bridge.formats.encodings import read_text
from bridge.formats.reading import damage, system_errors

_DRAW = re.compile(rb"\s*-?\d+(\.0*)?(e\+?\d+)?[ \t]+([-+.\d][-+.\deE]*|NA|NaN|nan|-?[Ii]nf)\s*")
_SHORTEST_LINE = len("1 1\n")


class _Entry(NamedTuple):
    first: int
    last: int
    name: str


def _first_line(head: bytes) -> bytes:
    return [*head.removeprefix(b"\xef\xbb\xbf").strip().splitlines(), b""][0].strip()


def _entry(line: str) -> _Entry | None:
    name, *span = [*line.rsplit(maxsplit=2), "", "", ""][:3]
    if not all(re.fullmatch(r"[1-9][0-9]{0,17}", x) for x in span) or int(span[0]) > int(span[1]):
        return None
    return _Entry(int(span[0]), int(span[1]), re.sub(r'^"(.+)"$', r"\1", name.strip()))


def _is_index(head: bytes) -> bool:
    return _entry(_first_line(head).decode(errors="surrogateescape")) is not None


def _is_coda(head: bytes) -> bool:
    return _is_index(head) or bool(_DRAW.fullmatch(_first_line(head)[:200]))


def _index_for(path: Path) -> Path:
    """As in JAGS, `fit` stands for fitindex.txt. A folder stands for its CODAindex.txt."""
    if path.is_dir():
        return path / "CODAindex.txt"
    if path.suffix.lower() == ".ind" or path.stem.lower().endswith("index"):
        return path
    return path.with_name(
        f"{path.stem if path.suffix.lower() in CODA.suffixes else path.name}index.txt"
    )


def _stem(index: Path) -> str:
    return re.sub(r"(?i)index$", "", index.stem)


def _paths(path: Path, numbers: list[int]) -> list[Path]:
    index = _index_for(path)
    suffix = ".out" if index.suffix.lower() == ".ind" else index.suffix
    return [index, *(index.with_name(f"{_stem(index)}chain{n}{suffix}") for n in numbers)]


def _is_chain_of(index: Path, path: Path) -> bool:
    """CODAchain1.txt goes with CODAindex.txt, coda1.txt with codaIndex.txt, x.out with x.ind."""
    is_classic = index.suffix.lower() == ".ind"
    ending = r"(chain)?\d*\.out" if is_classic else rf"(chain)?\d+{re.escape(index.suffix)}"
    return bool(re.fullmatch(re.escape(_stem(index)) + f"(?i:{ending})", path.name))


def _number(path: Path) -> int | None:
    match = re.search(r"\d{1,9}$", path.stem)
    return int(match[0]) if match else None


def _chains_beside(index: Path) -> list[Path]:
    found = [path for path in index.parent.iterdir() if _is_chain_of(index, path)]
    named = [path for path in found if "chain" in path.stem[len(_stem(index)) :].lower()]
    return sorted(named or found, key=lambda path: _number(path) or 0)


def _pooled_index(path: Path) -> Path | None:
    """Return the index of the monitors of all chains together, if this is it or its file of values.

    JAGS writes these, such as pD, to index0.txt and chain0.txt. They are no chain of the model.
    """
    match = re.fullmatch(r"(.*)(?:chain|index)0(\.txt)", path.name)
    index = path.with_name(f"{match[1]}index0{match[2]}") if match else None
    return index if index and index.is_file() else None


def _indexes_in(folder: Path) -> list[Path]:
    return sorted(x for x in folder.iterdir() if re.search(r"(?i)index\.txt$|\.ind$", x.name))


def _find(path: Path) -> list[Path]:
    indexes = [_index_for(path)]
    if path.is_dir() and not indexes[0].is_file():
        indexes = _indexes_in(path)
    if len(indexes) > 1:
        raise BridgeError(f"{path} has several CODA indexes, {listed(x.name for x in indexes)}.")
    return [x for index in indexes if index.is_file() for x in (index, *_chains_beside(index))]


def _quoted(name: str) -> str:
    """As R's read.table needs it, which also takes a name such as 1 or T for something else."""
    odd = r"""["\\]|,(?=\s*[-+=@])|^[\d.]|^[TF](?=(RUE|ALSE|rue|alse)?\Z)|^[tf](?=(rue|alse)\Z)"""
    label = columns.escaped(name, in_text=True, also=odd)
    return f'"{label}"' if re.search(r"[\s#']", label) else label


def _write(chains: Chains, paths: list[Path]) -> list[str]:
    import pyarrow as pa

    count = chains.draws.shape[1]
    entries = (
        f"{_quoted(name)} {place * count + 1} {(place + 1) * count}\n"
        for place, name in enumerate(chains.names)
    )
    paths[0].write_text("".join(entries), "utf-8", newline="\n")
    for path, draws, iterations in zip(paths[1:], chains.draws, chains.numbered, strict=True):
        with path.open("wb") as file:
            numbers, marks = text.as_arrow(iterations).cast(pa.string()), b" \n"
            blank, end = (text.texts_of(np.array([[x]], np.uint8))[0] for x in marks)
            for batch in columns.column_batches(draws):
                for values in batch:
                    file.write(
                        text.joined(numbers, blank, text.as_arrow(values).cast(pa.string()), end)
                    )
    return []


def _entries(index: Path) -> list[_Entry]:
    found = []
    with damage(index):
        for number, line in enumerate(read_text(index).split("\n"), 1):
            if entry := _entry(line):
                found.append(entry)
            elif line.strip():
                raise ValueError(f"line {number} is not a name with a first and a last line")
        if not found:
            raise ValueError("it names no parameter")
    return found


def _blocks(path: Path) -> Iterator[Floats]:
    """[line; iteration, value]."""
    with text.open_bytes(path) as file:
        while chunk := file.read(text.BYTES_AT_ONCE) + file.readline(text.BYTES_AT_ONCE):
            chunk = chunk.replace(b" ", b"\n").replace(b"\t", b"\n")
            numbers = text.numbers_in(chunk, skips_empty=True)
            if len(numbers) % 2:
                raise ValueError("a line has not both an iteration and a value")
            yield numbers.reshape(-1, 2)


def _parameters(path: Path, entries: list[_Entry]) -> Iterator[tuple[Ints, Floats]]:
    """The iterations and values of each entry in turn. They are in the order of their lines."""
    with system_errors("read", path), damage(path):
        blocks, passed = _blocks(path), 0
        block: Floats = np.empty((0, 2))
        for first, last, name in entries:
            parts = [block[max(0, first - 1 - passed) : last - passed]]
            while passed + len(block) < last:
                passed += len(block)
                if (following := next(blocks, None)) is None:
                    raise ValueError(
                        f"it has {counted(passed, 'line')}, and {name} ends at {last:,}"
                    )
                block = following
                parts.append(block[max(0, first - 1 - passed) : last - passed])
            numbers, values = np.concatenate(parts).T
            iterations = columns.whole_numbers(numbers, f"iteration of {name}", path)
            if (np.diff(iterations) <= 0).any():
                raise ValueError(f"the iterations of {name} do not rise, as its index says they do")
            yield iterations, values


def _sheet(path: Path, index: Path, listed_entries: list[_Entry], reading: Reading) -> Sheet:
    entries = sorted(listed_entries)
    for before, after in itertools.pairwise(entries):
        if after.first <= before.last:
            raise BridgeError(f"{index} gives {before.name} and {after.name} the same lines.")
    if _SHORTEST_LINE * entries[-1].last > path.stat().st_size + 1:
        raise BridgeError(f"{path} is cut short: {index} gives it {entries[-1].last:,} lines.")
    numbering = (own for own, _ in _parameters(path, entries if reading.trim else entries[:1]))
    iterations = reduce(partial(np.intersect1d, assume_unique=True), numbering)
    columns.check_size(path, len(iterations), len(entries))
    lost = sum(last - first + 1 for first, last, _ in entries) - len(entries) * len(iterations)
    if lost and reading.trim:
        what = f"{counted(lost, 'value')} of {path}"
        reading.notes.append(Loss(f"{what} are left out, of iterations that some parameters lack."))

    def tiles() -> Iterator[Tile]:
        parameters = _parameters(path, entries)

        def read(place: int) -> Floats:
            own, values = next(parameters)
            if np.array_equal(own, iterations):
                return values
            if reading.trim:
                return values[np.isin(own, iterations)]
            spans = [f"{x[0]} to {x[-1]} ({len(x):,})" for x in (iterations, own)]
            raise BridgeError(
                f"In {path}, {entries[0].name} has iterations {spans[0]} but {entries[place].name} "
                f"has {spans[1]}. Add trim to keep those that all parameters have."
            )

        return columns.column_tiles(read, range(len(entries)), len(iterations))

    roles = columns.roles_of([entry.name for entry in listed_entries], index, has_keys=False)
    place_of = {entry: place for place, entry in enumerate(entries)}
    parameters, series = (
        {name: place_of[listed_entries[place]] for name, place in own.items()}
        for own in (roles.parameters, roles.series)
    )
    run = Run(_number(path), np.arange(len(iterations)), iterations)
    return Sheet(str(path), parameters, series, [run], tiles)


def _read(paths: list[Path], reading: Reading) -> list[Sheet]:
    """Either kind of file finds the other, if only one kind is named."""
    pooled = {path: index for path in paths if (index := _pooled_index(path))}
    if len(pooled) == len(paths):
        values = (x.with_name(x.name.replace("index0.", "chain0.")) for x in pooled.values())
        paths, pooled = list(dict.fromkeys([*pooled.values(), *values])), {}
    paths = [path for path in paths if path not in pooled]
    given = [path for path in paths if _is_index(text.read_head(path))]
    chains = [path for path in paths if path not in given]
    for index in given if not chains else ():
        beside_index = _chains_beside(index)
        pooled |= {path: zero for path in beside_index if (zero := _pooled_index(path))}
        if not (own := [path for path in beside_index if path not in pooled]):
            raise BridgeError(f"No chain files lie beside {index}. Name them too.", Code.NO_FILE)
        chains += own
    if pooled:
        reading.notes.append(
            "Left out, as what JAGS monitored over all chains together, such as pD: "
            f"{listed(map(str, pooled))}."
        )
    sheets, entries = [], dict[Path, list[_Entry]]()
    for path in chains:
        beside = (x for x in given or _indexes_in(path.parent) if x.parent == path.parent)
        found = given if len(given) == 1 else [x for x in beside if _is_chain_of(x, path)]
        if len(found) != 1:
            raise BridgeError(f"{path} needs its CODA index. Name that too.", Code.NO_FILE)
        with system_errors("read", path):
            entries[found[0]] = entries.get(found[0]) or _entries(found[0])
            sheets.append(_sheet(path, found[0], entries[found[0]], reading))
    return sheets


CODA = ChainFormat(
    "CODA text",
    (".txt", ".ind", ".out"),
    _is_coda,
    _read,
    _write,
    lacks=("series", "warmup", "axes", "layout", "fit"),
    paths=_paths,
    find=_find,
)
