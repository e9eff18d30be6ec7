"""Draws as a flat table: what its columns are, and which of its rows make each chain."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.errors import BridgeError, listed
from bridge.formats.draws.description import LAST_ITERATION, Description
from bridge.formats.draws.format import Reading, Run, Sheet, Tile
from bridge.formats.reading import CELLS_AT_ONCE, check_unpacked

LOG_POSTERIOR, LOG_LIKELIHOOD = "lp", "loglik"
STATAS_SERIES = {"_loglikelihood": LOG_LIKELIHOOD, "_logposterior": LOG_POSTERIOR}
_KEYS = {
    **dict.fromkeys([".chain", "_chain", "chain__"], "chain"),
    **dict.fromkeys([".iteration", "_index", "iter__"], "iteration"),
    "_frequency": "frequency",
}
_PLAIN_KEYS = {"chain": "chain", "iteration": "iteration", "iter": "iteration", "draw": "iteration"}
"""They count, in any letter case, in a table that has none of the others."""
_ROW_NUMBERS = ("", ".draw", "draw__", "__index_level_0__", "Unnamed: 0")
_WEIGHTS = ".log_weight"
_RESERVED = {*_KEYS, *_ROW_NUMBERS, *STATAS_SERIES, _WEIGHTS, "NA"}
_ALWAYS = r"[\x00-\x1f\x7f]|%(?=[0-9A-F]{2})"
# A spreadsheet takes these, or their wide forms, for the start of a formula, also after a `;`.
_IN_TEXT = rf"{_ALWAYS}|[;\x85\u2028\u2029\ufeff]|^[-+=@#\s\uff0b\uff0d\uff1d\uff20]|\s\Z"
_BYTES_A_DRAW = 64
"""What it takes to keep track of one, beside its values."""


def _percent(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode())


def escaped(name: str, in_text: bool = False, also: str = "") -> str:
    """A parameter's heading: its name, with %XX for what would be taken for something else."""
    pattern = "|".join(filter(None, [_IN_TEXT if in_text else _ALWAYS, also]))
    label = re.sub(pattern, lambda match: _percent(match[0]), name)
    if label in _RESERVED:
        return _percent(label[0]) + label[1:]
    return label[:-1] + _percent("_") if label.endswith("__") else label


def unescaped(label: str) -> str:
    def decoded(match: re.Match[str]) -> str:
        text = unquote(match[0])
        return match[0] if _percent(text) != match[0] else text

    return re.sub(r"(?:%[0-9A-F]{2})+", decoded, label)


def series_label(name: str, in_text: bool = False) -> str:
    label = f"{escaped(name, in_text)}__"
    return _percent(label[0]) + label[1:] if label in _RESERVED else label


def series_of(chains: Chains) -> dict[str, Floats]:
    densities = {LOG_POSTERIOR: chains.log_posterior, LOG_LIKELIHOOD: chains.log_likelihood}
    known = {name: values for name, values in densities.items() if not np.isnan(values).all()}
    return known | chains.record.statistics


def series_names(chains: Chains) -> list[str]:
    """Those of the warm-up too."""
    parts = filter(None, (chains, chains.record.warmup))
    return list(dict.fromkeys(name for part in parts for name in series_of(part)))


def headings(chains: Chains, in_text: bool = False) -> list[str]:
    """Of the table that `row_blocks` gives, after its two keys."""
    series = [series_label(name, in_text) for name in series_of(chains)]
    return [".chain", ".iteration", *(escaped(name, in_text) for name in chains.names), *series]


def row_blocks(chains: Chains, cells: int = CELLS_AT_ONCE) -> Iterator[Floats]:
    series, iterations = series_of(chains).values(), chains.numbered
    step = max(1, cells // (len(chains.names) + len(series) + 2))
    for place, number in enumerate(chains.numbers):
        for first in range(0, chains.draws.shape[1], step):
            rows = place, slice(first, first + step)
            keys = np.broadcast_arrays(number, iterations[rows])
            yield np.column_stack([*keys, chains.draws[rows], *(own[rows] for own in series)])


def batch_width(rows: int, width: int) -> int:
    """How many whole columns to move at a time. Too few would waste most of each cache line."""
    return max(1, CELLS_AT_ONCE // max(rows, 1), width // 32)


def column_batches(matrix: Floats) -> Iterator[Floats]:
    """[column, row], some columns at a time."""
    step = batch_width(*matrix.shape)
    for first in range(0, matrix.shape[1], step):
        yield np.ascontiguousarray(matrix[:, first : first + step].copy().T)


def column_tiles(
    read: Callable[[int], Floats], places: range, rows: int, first_row: int = 0
) -> Iterator[Tile]:
    """For a file that holds one column after another."""
    step = batch_width(rows, len(places))
    for first in places[::step]:
        batch = np.empty((min(step, places.stop - first), rows))
        for place in range(len(batch)):
            batch[place] = read(first + place)
        yield first_row, first, batch.T


def check_size(path: Path | None, rows: float, columns: int) -> None:
    """Before any room is made for the draws that a file claims."""
    where = f" in {path}" if path else ""
    limits.refuse_past(limits.COLUMNS, columns, f"columns{where}")
    limits.refuse_past(limits.KEPT_CELLS, int(rows * max(columns, 1)), f"numbers{where}")
    if path:
        check_unpacked(path, rows * (8 * columns + _BYTES_A_DRAW))


def placed(names: Iterable[tuple[str, int]], origin: object) -> dict[str, int]:
    pairs = list(names)
    for name, times in Counter(name for name, _ in pairs).items():
        if times > 1 or not name:
            raise BridgeError(f"{origin} has {times} columns called {name or 'nothing'}.")
    return dict(pairs)


@dataclass
class Roles:
    keys: dict[str, int] = field(default_factory=dict)
    """The columns of `chain`, `iteration` and `frequency`, where there are any."""
    parameters: dict[str, int] = field(default_factory=dict)
    series: dict[str, int] = field(default_factory=dict)

    @property
    def places(self) -> list[int]:
        return sorted([*self.keys.values(), *self.parameters.values(), *self.series.values()])


def roles_of(labels: Sequence[str], origin: object, has_keys: bool = True) -> Roles:
    if _WEIGHTS in labels:
        raise BridgeError(
            f"The draws in {origin} have weights, which every summary would ignore. "
            "Use posterior's resample_draws() first."
        )
    roles, parameters, series = Roles(), [], []
    has_plain_keys = has_keys and not _KEYS.keys() & set(labels)
    for place, label in enumerate(labels):
        key = _PLAIN_KEYS.get(label.lower()) if has_plain_keys else _KEYS.get(label)
        if key and has_keys and key not in roles.keys:
            roles.keys[key] = place
        elif key and has_plain_keys:
            roles.keys[f"column {label}"] = place  # Unused, but it must hold whole numbers too.
        elif has_keys and label in _ROW_NUMBERS:
            continue
        elif label in STATAS_SERIES or (label.endswith("__") and label != "__"):
            series.append((STATAS_SERIES.get(label) or unescaped(label[:-2]), place))
        else:
            parameters.append((unescaped(label), place))
    roles.parameters, roles.series = placed(parameters, origin), placed(series, origin)
    return roles


def whole_numbers(values: Floats, what: str, origin: object) -> Ints:
    if len(
        odd := np.flatnonzero(~(np.abs(values) <= LAST_ITERATION) | (values != np.floor(values)))
    ):
        raise BridgeError(
            f"{origin} has {values[odd[0]]:g} for its {what} in row {odd[0] + 1:,}, "
            "where a whole number is needed."
        )
    return values.astype(np.int64)


def _runs(table: "Table", keys: dict[str, Floats], reading: Reading) -> list[Run]:
    """Their `iterations` are those of the table's own column, with `frequency` expanded."""
    origin, rows = table.origin, table.rows
    given = {key: whole_numbers(values, key, origin) for key, values in keys.items()}
    if not given:
        reading.notes.append(
            f"{origin} has no column for the chain or the iteration. "
            "Each row is taken as a draw of one chain."
        )
    chain, frequency = (given.get(key, np.ones(rows, np.int64)) for key in ("chain", "frequency"))
    if rows and frequency.min() < 1:
        raise BridgeError(f"{origin} has a _frequency that is not a positive count.")
    order = np.lexsort([given[key] for key in ("iteration",) if key in given] + [chain])
    if (np.diff(order) < 0).any():
        reading.notes.append(f"The rows of {origin} were put in order of chain and iteration.")
    edges = np.flatnonzero(np.diff(chain[order])) + 1
    limits.refuse_past(limits.CHAINS, len(edges) + 1, f"chains in {origin}")
    parts = np.split(order, edges) if rows else []
    index = given.get("iteration")
    is_statas = index is not None and "_index" in table.labels
    is_expanded = is_statas and all(
        _is_expanded(given["iteration"][x], frequency[x]) for x in parts
    )
    check_size(table.path, rows if is_expanded else frequency.sum(dtype=float), len(table.labels))
    runs = []
    for own in parts:
        number = int(chain[own[0]]) if "chain" in given else None
        counts = np.ones_like(own) if is_expanded else frequency[own]
        offsets = np.arange(counts.sum())
        if index is None or is_expanded:
            iterations = offsets + (1 if index is None else index[own[0]])
        else:
            iterations = offsets + np.repeat(index[own] - (np.cumsum(counts) - counts), counts)
        if len(repeats := np.flatnonzero(np.diff(iterations) <= 0)):
            raise BridgeError(
                f"{origin} has iteration {iterations[repeats[0] + 1]} more than once in a chain. "
                "If it holds several chains, give it a column called chain."
            )
        # Counting from 0, as in Python, is counting from the first draw.
        is_from_zero = iterations[0] == 0 and iterations[-1] == len(iterations) - 1
        runs.append(Run(number, np.repeat(own, counts), iterations + is_from_zero))
    return runs


def _is_expanded(index: Ints, frequency: Ints) -> bool:
    """After Stata's `expand _frequency`, each copy of a row still has the first one's numbers."""
    distinct, counts = np.unique(index, return_counts=True)
    agrees = (frequency == 1).all() or np.array_equal(frequency, np.repeat(counts, counts))
    return bool(agrees) and np.array_equal(counts[:-1], np.diff(distinct))


def not_numeric_error(origin: object, label: str) -> BridgeError:
    return BridgeError(f"{origin} does not hold chains: {label} is not numeric.")


@dataclass(frozen=True)
class Table:
    """What a format with headed columns says of one of its files."""

    origin: str
    path: Path | None
    labels: Sequence[str]
    rows: int
    is_numeric: Callable[[int], bool]
    read: Callable[[list[int]], Sequence[Floats]]
    """A few whole columns, given in ascending order."""
    tiles: Callable[[list[int]], Iterable[Tile]]
    """Of these columns at least."""

    def sheet(
        self, reading: Reading, description: Description, roles: Roles | None = None
    ) -> Sheet:
        """Its iterations are as the table has them."""
        check_size(self.path, self.rows, len(self.labels))
        roles = roles or roles_of(self.labels, self.origin)
        texts = [place for place in roles.places if not self.is_numeric(place)]
        if needed := [place for place in texts if place not in roles.parameters.values()]:
            raise not_numeric_error(self.origin, self.labels[needed[0]])
        keys = sorted(roles.keys, key=roles.keys.__getitem__)
        values = self.read([roles.keys[key] for key in keys]) if keys and self.rows else []
        if texts:
            # Text may tell the parameters of a long table apart, or show that these are data.
            if "iteration" not in keys or np.unique(values, axis=1).shape[1] < self.rows:
                raise not_numeric_error(self.origin, self.labels[texts[0]])
            numeric = {
                name: place for name, place in roles.parameters.items() if place not in texts
            }
            roles = replace(roles, parameters=numeric)
            labels = listed(self.labels[place] for place in texts)
            reading.notes.append(f"Left out of {self.origin}, as text: {labels}.")
        runs = _runs(self, dict(zip(keys, values, strict=False)), reading)
        return Sheet(
            self.origin,
            roles.parameters,
            roles.series,
            runs,
            lambda: self.tiles(roles.places),
            description,
        )


def with_iterations(sheet: Sheet, are_places: bool, warmup: bool = False) -> Sheet:
    """`are_places`, a table counts the draws that were kept, and its notes give the iterations."""
    about = sheet.description
    for place, run in enumerate(sheet.runs):
        own = np.arange(1, len(run.rows) + 1) if run.iterations is None else run.iterations
        if are_places or not about.iterations:
            sheet.runs[place] = run._replace(
                iterations=about.iterations_at(run.number, own, warmup)
            )
    return sheet
