"""Join sheets into chains. Room for the draws is made once, and filled a tile at a time."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge import limits, storage
from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains, Record
from bridge.errors import BridgeError, counted, listed
from bridge.formats.draws.columns import LOG_LIKELIHOOD, LOG_POSTERIOR, placed
from bridge.formats.draws.format import Loss, Reading, Run, Sheet, Tile
from bridge.formats.draws.pooling import check_one_posterior
from bridge.formats.reading import CELLS_AT_ONCE

UNSAMPLED = re.compile(r"[:#](\d+b|c?\d*o)(?!n)[A-Z\d]*\.[^\W\d]")
"""Stata's names for a base level or an omitted term."""
_NEW_LEVEL = re.compile(r"b\[.* .*:_NEW_.*\]")
"""rstanarm's effect for a group that is not in the data, which is a draw from the prior."""
_Chain = tuple[Sheet, Run]


def assembled(sheets: list[Sheet], reading: Reading) -> Chains:
    for sheet in sheets:
        if not (sheet.runs and all(len(run.rows) for run in sheet.runs)):
            raise BridgeError(f"{sheet.origin} holds no draws.")
        _drop_new_levels(sheet, reading)
        _name(sheet, reading.names)
        if sheet.unsampled:
            sheet.unsampled -= _ever_other_than_zero(sheet)
        if len(sheet.parameters) == len(sheet.unsampled):
            raise BridgeError(f"{sheet.origin} holds no parameters.")
    names, first = _shared_names(sheets, reading), sheets[0]
    check_one_posterior(sheets, reading)
    order, numbers = _numbered([run.number for sheet in sheets for run in sheet.runs], reading)
    everyone = [(sheet, run) for sheet in sheets for run in sheet.runs]
    chains = _filled(_of_one_length([everyone[x] for x in order], reading), names, reading.notes)
    warmup = _warmup(sheets, order, names, reading)
    about, layout = first.description, list(first.parameters)
    if not first.unsampled:
        sampled = set(names)
        is_current = [name for name in about.layout if name in sampled] == names == about.names
        layout = about.layout if is_current else names
    axes = {} if reading.names else about.named_axes() | first.axes
    record = replace(chains.record, numbers=numbers, axes=axes)
    if warmup:
        record = replace(
            record,
            warmup=replace(warmup, record=replace(warmup.record, numbers=numbers, axes=axes)),
        )
    chains = replace(chains, layout=layout, record=record)
    if about.fit and about.names == names and about.fingerprint in ("", chains.fingerprint):
        return replace(chains, metadata=about.fit)
    if any(sheet.description.fit for sheet in sheets):
        reading.notes.append(
            Loss("These are not the draws as a fit saved them, so that fit's results are left out.")
        )
    return chains


def _drop_new_levels(sheet: Sheet, reading: Reading) -> None:
    if placeholders := list(filter(_NEW_LEVEL.fullmatch, sheet.parameters)):
        sheet.parameters = {k: x for k, x in sheet.parameters.items() if k not in placeholders}
        reading.notes.append(
            f"Left out, as rstanarm's placeholder for a new group: {listed(placeholders)}."
        )


def _name(sheet: Sheet, given: Sequence[str]) -> None:
    """Put the parameters in the order that they had, under any names that the user gives."""
    rank = {name: place for place, name in enumerate(sheet.description.names)}
    if rank and not sheet.unsampled:
        ranked = sorted(sheet.parameters.items(), key=lambda pair: rank.get(pair[0], len(rank)))
        sheet.parameters = dict(ranked)
    if not given:
        return
    if len(given) != len(sheet.parameters):
        raise BridgeError(
            f"{counted(len(given), 'name')} cannot name the "
            f"{counted(len(sheet.parameters), 'parameter')} of {sheet.origin}: "
            f"{listed(sheet.parameters)}."
        )
    new = dict(zip(sheet.parameters, given, strict=True))
    for old, name in new.items():
        if ":" in name and re.fullmatch(r"eq0_p\d+", old):
            raise BridgeError(
                f"The names are out of order: {name} would be {old}, which has no equation. "
                "Give them as Stata's e(parnames) does."
            )
    sheet.unsampled = {x for old, x in new.items() if old in sheet.unsampled or UNSAMPLED.search(x)}
    for own in filter(None, (sheet, sheet.warmup)):
        pairs = ((name, own.parameters[old]) for old, name in new.items() if old in own.parameters)
        own.parameters = placed(pairs, "With these names the file")


def _ever_other_than_zero(sheet: Sheet) -> set[str]:
    """A name cannot settle it: without its main effects, 1b.a#2.b has a coefficient."""
    found = set()
    for _, first, cells in sheet.tiles():
        for name in sheet.unsampled:
            if (
                0 <= (place := sheet.parameters[name] - first) < cells.shape[1]
                and cells[:, place].any()
            ):
                found.add(name)
    return found


def _shared_names(sheets: list[Sheet], reading: Reading) -> list[str]:
    names, *others = ([x for x in own.parameters if x not in own.unsampled] for own in sheets)
    for sheet, own in zip(sheets[1:], others, strict=True):
        if differing := sorted(set(own) ^ set(names)):
            raise BridgeError(
                f"{sheets[0].origin} and {sheet.origin} are not chains of one model: "
                f"only one has {listed(differing)}."
            )
        if own != names:
            reading.notes.append(f"The parameters of {sheet.origin} were put in the first's order.")
    return names


def _numbered(given: list[int | None], reading: Reading) -> tuple[list[int], list[int]]:
    """The order of the chains, and their numbers in that order."""
    limits.refuse_past(limits.CHAINS, len(given), "chains")
    known, places = [number for number in given if number is not None], list(range(len(given)))
    if len(set(known)) < len(given) or min(known) < 0 or max(known) >= 2**31 - 1:
        if known:
            reading.notes.append("The chains were numbered afresh, in the order given.")
        return places, [place + 1 for place in places]
    order = sorted(places, key=known.__getitem__)
    if order != places:
        reading.notes.append("The chains were put in the order of their numbers.")
    return order, [known[place] + (min(known) == 0) for place in order]


def _of_one_length(chains: list[_Chain], reading: Reading) -> list[_Chain]:
    lengths = [len(run.rows) for _, run in chains]
    if (shortest := min(lengths)) == max(lengths):
        return chains
    short, long = (chains[lengths.index(x)][0].origin for x in (shortest, max(lengths)))
    if not reading.trim:
        raise BridgeError(
            f"The chains differ in length: from {counted(shortest, 'draw')} in {short} to "
            f"{max(lengths):,} in {long}. Add trim to keep the first {shortest:,} of each."
        )
    lost = counted(sum(lengths) - shortest * len(lengths), "draw")
    reading.notes.append(Loss(f"Each chain was trimmed to {shortest:,}, which left out {lost}."))
    return [
        (sheet, Run(number, rows[:shortest], None if own is None else own[:shortest]))
        for sheet, (number, rows, own) in chains
    ]


def _warmup(
    sheets: list[Sheet], order: list[int], names: list[str], reading: Reading
) -> Chains | None:
    parts = [sheet.warmup for sheet in sheets if sheet.warmup]
    chains = [(part, run) for part in parts for run in part.runs]
    if not any(len(run.rows) for _, run in chains):
        return None
    is_whole = len(chains) == len(order) and all(x.parameters.keys() >= set(names) for x in parts)
    if not is_whole or len({len(run.rows) for _, run in chains}) > 1:
        reading.notes.append(
            Loss("The warm-up is left out: it was not saved alike for all chains and parameters.")
        )
        return None
    return _filled([chains[place] for place in order], names, [])


def _filled(chains: list[_Chain], names: list[str], notes: list[str]) -> Chains:
    sheets = list({id(sheet): sheet for sheet, _ in chains}.values())
    kinds = list(dict.fromkeys(name for sheet in sheets for name in sheet.series))
    shape = len(chains), len(chains[0][1].rows)
    limits.refuse_past(limits.CELLS, shape[0] * shape[1] * len(kinds), "sampler statistics")
    draws = storage.room_for(*shape, len(names)).reshape(shape[0] * shape[1], len(names))
    series = np.full((len(kinds), *shape), np.nan)
    for sheet in sheets:
        places = [place for place, (own, _) in enumerate(chains) if own is sheet]
        sources = np.concatenate([chains[place][1].rows for place in places])
        targets = (np.array(places)[:, None] * shape[1] + np.arange(shape[1])).ravel()
        rows = _Moves(sources, targets)
        parts = [
            (draws, _Moves.of(sheet.parameters, names)),
            (series.reshape(len(kinds), len(draws)).T, _Moves.of(sheet.series, kinds)),
        ]
        for tile in sheet.tiles():
            for into, columns in parts:
                _copy(tile, rows, columns, into)
    if partial := [x for x in kinds if not all(x in sheet.series for sheet in sheets)]:
        notes.append(f"Only some chains have {listed(partial)}, which the others now miss.")
    numbering = [run.iterations for _, run in chains if run.iterations is not None]
    if 0 < len(numbering) < len(chains):
        notes.append(Loss("Iteration numbers are left out: only some chains record them."))
    statistics = dict(zip(kinds, series, strict=True))
    likelihood, posterior = (
        statistics.pop(name, np.full(shape, np.nan)) for name in (LOG_LIKELIHOOD, LOG_POSTERIOR)
    )
    record = Record(
        None, np.array(numbering) if len(numbering) == len(chains) else None, statistics
    )
    return Chains(names, draws.reshape(*shape, -1), likelihood, posterior, names, {}, record)


class _Moves:
    """Where rows, or columns, of a sheet go. One of them may go to several places."""

    def __init__(self, sources: Ints, targets: Ints) -> None:
        order = np.argsort(sources, kind="stable")
        self._sources, self._targets = sources[order], targets[order]

    @classmethod
    def of(cls, columns: dict[str, int], names: list[str]) -> "_Moves":
        pairs = [(columns[name], place) for place, name in enumerate(names) if name in columns]
        return cls(*np.array(pairs, np.int64).reshape(-1, 2).T)

    def within(self, first: int, count: int) -> tuple[Ints, Ints]:
        low, high = np.searchsorted(self._sources, [first, first + count])
        return self._sources[low:high] - first, self._targets[low:high]


def _as_slice(places: Ints) -> Ints | slice:
    """A slice is copied several times as fast as a list of places."""
    is_run = places[-1] - places[0] == len(places) - 1 and (np.diff(places) == 1).all()
    return slice(places[0], places[-1] + 1) if is_run else places


def _both(rows: Ints, columns: Ints) -> tuple[Ints | slice, Ints | slice]:
    down, across = _as_slice(rows), _as_slice(columns)
    is_listed = not isinstance(down, slice) and not isinstance(across, slice)
    return rows[:, None] if is_listed else down, across


def _copy(tile: Tile, rows: _Moves, columns: _Moves, into: Floats) -> None:
    first_row, first_column, cells = tile
    from_columns, to_columns = columns.within(first_column, cells.shape[1])
    if not len(from_columns):
        return
    from_rows, to_rows = rows.within(first_row, len(cells))
    step = max(1, CELLS_AT_ONCE // len(from_columns))
    for start in range(0, len(from_rows), step):
        some = slice(start, start + step)
        into[_both(to_rows[some], to_columns)] = cells[_both(from_rows[some], from_columns)]
