"""ArviZ's netCDF: a group for the posterior, and one for the sampler's statistics."""

from __future__ import annotations

import hashlib
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.chains.names import Axis, Variable, element_names, legal_names, variables_of
from bridge.errors import BridgeError, listed
from bridge.extras import install_command
from bridge.formats import hdf5
from bridge.formats.draws import columns
from bridge.formats.draws.description import KEY, Description
from bridge.formats.draws.format import (
    ChainFormat,
    Provenance,
    Reading,
    Run,
    Sheet,
    Tile,
    each_file,
)
from bridge.formats.encodings import decode_words
from bridge.formats.reading import CELLS_AT_ONCE, check_unpacked

_ARVIZ_NAMES = {
    "accept_stat": "acceptance_rate",
    "stepsize": "step_size",
    "treedepth": "tree_depth",
    "n_leapfrog": "n_steps",
    "divergent": "diverging",
}
_STANS_NAMES = {own: name for name, own in _ARVIZ_NAMES.items()}
_SAMPLE = ("chain", "draw")
_READ = ("posterior", "sample_stats", "warmup_posterior", "warmup_sample_stats", "log_likelihood")
_TIME_UNITS = {"days": "D", "hours": "h", "minutes": "m", "seconds": "s"}


def _check() -> None:
    if not (find_spec("h5py") and find_spec("h5netcdf")):
        raise BridgeError(
            f"netCDF files need two more libraries. In a terminal, run: {install_command('netcdf')}"
        )


def _legal(name: str) -> str:
    plain = re.sub(r"[\x00-\x1f\x7f/]", "_", unicodedata.normalize("NFC", name))
    short = plain.encode()[:200].decode(errors="ignore").rstrip()
    return short if re.match(r"[^\W_]", short) else f"v{short}"


def _write(chains: Chains, paths: list[Path]) -> list[str]:
    import h5netcdf

    variables = [
        own._replace(axes=[_as_stored(axis, place) for place, axis in enumerate(own.axes)])
        for own in variables_of(chains.names, chains.record.axes)
    ]
    spellings = legal_names([own.name for own in variables], _legal, _SAMPLE)
    variables = _with_dimensions(variables, spellings)
    spelt = (
        pair
        for own in variables
        for pair in zip(element_names(own.name, own.axes), own.places.ravel().tolist(), strict=True)
    )
    renamed = {label: chains.names[x] for label, x in spelt if label != chains.names[x]}
    kinds = columns.series_names(chains)
    labels = legal_names([_ARVIZ_NAMES.get(kind, kind) for kind in kinds], _legal, _SAMPLE)
    series = dict(zip(labels, kinds, strict=True))
    with _Draft(paths[0], "w+") as draft, h5netcdf.File(draft, "w") as file:
        for prefix, part in (("", chains), ("warmup_", chains.record.warmup)):
            if part is None:
                continue
            _write_posterior(_new_group(file, f"{prefix}posterior", part), part, variables)
            if known := columns.series_of(part):
                group = _new_group(file, f"{prefix}sample_stats", part)
                for label, kind in series.items():
                    if kind in known:
                        _write_statistic(group, label, known[kind])
        file["posterior"].attrs[KEY] = Description.of(chains, renamed, series).text()
    if draft.fault:
        raise draft.fault
    return []


class _Draft(io.FileIO):
    """HDF5 ends the process if a write fails, so the fault is kept until it has finished."""

    fault: OSError | None = None

    def write(self, content: Any) -> int:
        left = whole = memoryview(content).cast("B")
        try:
            while len(left) and not self.fault:
                left = left[super().write(left) :]
        except OSError as fault:
            self.fault = fault
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as fault:
            self.fault = fault
            return size or 0


def _as_stored(axis: Axis, place: int) -> Axis:
    """netCDF's text cannot hold a null."""
    is_storable = not any("\0" in str(label) for label in axis.labels)
    return axis if is_storable else axis._replace(labels=range(1, len(axis.labels) + 1))


def _with_dimensions(variables: list[Variable], spellings: list[str]) -> list[Variable]:
    """Arrays share a dimension where they give it the same name and coordinates."""
    keys = [
        [(x.name or f"{name}_dim_{n}", tuple(x.labels)) for n, x in enumerate(own.axes)]
        for own, name in zip(variables, spellings, strict=True)
    ]
    distinct = list(dict.fromkeys(key for own in keys for key in own))
    names = legal_names([name for name, _ in distinct], _legal, [*_SAMPLE, *spellings])
    name_of = dict(zip(distinct, names, strict=True))
    return [
        Variable(name, [Axis(name_of[key], key[1]) for key in axes], own.places)
        for own, name, axes in zip(variables, spellings, keys, strict=True)
    ]


def _add_dimension(group: Any, name: str, labels: Any) -> None:
    import h5py

    group.dimensions[name] = len(labels)
    if any(isinstance(label, str) for label in labels):
        words = np.array(list(map(str, labels)), object)
        group.create_variable(name, (name,), h5py.string_dtype(), words)
    else:
        group.create_variable(name, (name,), data=np.array(labels))


def _new_group(file: Any, name: str, part: Chains) -> Any:
    group = file.create_group(name)
    _add_dimension(group, "chain", [number - 1 for number in part.numbers])
    _add_dimension(group, "draw", range(part.draws.shape[1]))
    return group


def _write_posterior(group: Any, part: Chains, variables: list[Variable]) -> None:
    for name, labels in dict(axis for own in variables for axis in own.axes).items():
        _add_dimension(group, name, labels)
    pooled = part.pooled
    scalars = [int(own.places) for own in variables if not own.axes]
    step = columns.batch_width(*pooled.shape)
    batches = (pooled[:, scalars[x : x + step]].T for x in range(0, len(scalars), step))
    values = (column for batch in batches for column in batch)
    for name, axes, places in variables:
        if not axes:
            group.create_variable(name, _SAMPLE, data=next(values).reshape(part.draws.shape[:2]))
            continue
        stored = group.create_variable(name, (*_SAMPLE, *(axis.name for axis in axes)), float)
        rows = max(1, CELLS_AT_ONCE // places.size)
        for chain, draws in enumerate(part.draws):
            for first in range(0, len(draws), rows):
                block = draws[first : first + rows].take(places, axis=1)
                stored[chain, first : first + len(block)] = block


def _write_statistic(group: Any, label: str, values: Floats) -> None:
    is_flag = (
        label == "diverging" and np.isin(values, (0, 1)).all() and not np.signbit(values).any()
    )
    stored = group.create_variable(label, _SAMPLE, data=values.astype("i1" if is_flag else float))
    if is_flag:
        stored.attrs["dtype"] = "bool"


@dataclass(frozen=True)
class _Stored:
    """A variable that has a value, or an array of them, for every draw."""

    path: str
    name: str
    order: list[int]
    """Of its dimensions: the chain, the draw, and the rest."""
    axes: list[Axis]

    @property
    def width(self) -> int:
        return math.prod(len(axis.labels) for axis in self.axes)


def _coordinates(scale: Any, size: int) -> list[Any]:
    """Where a dimension has none that tell its places apart, these count from 0."""
    is_plain = scale is not None and scale.shape == (size,) and scale.dtype.kind in "iufSO"
    if not is_plain or hdf5.attribute(scale, "NAME").startswith(
        "This is a netCDF dimension but not"
    ):
        return list(range(size))
    values = scale[()]
    if match := re.fullmatch(
        r"(days|hours|minutes|seconds) since (.+)", hdf5.attribute(scale, "units")
    ):
        start = np.datetime64(match[2].removesuffix(" 00:00:00"))
        values = (start + values.astype(f"m8[{_TIME_UNITS[match[1]]}]")).astype(str)
    labels = values.tolist()
    if all(isinstance(label, bytes) for label in labels):
        labels = decode_words(labels, "utf-8")
    labels = [x if isinstance(x, int | str) or math.isfinite(x) else str(x) for x in labels]
    return labels if len(set(map(str, labels))) == size else list(range(size))


class _Group:
    def __init__(self, group: Any, path: Path) -> None:
        import h5py

        members = {k: x for k, x in hdf5.members(group).items() if isinstance(x, h5py.Dataset)}
        self._names = {member.id: name for name, member in members.items()}
        self.variables: list[_Stored] = []
        self.others: list[str] = []
        self.coordinates: dict[str, list[Any]] = {}
        width = 0
        for name, member in members.items():
            dimensions = self._dimensions(member)
            if not set(_SAMPLE) <= set(dimensions) or member.dtype.kind not in "biuf":
                self.others += [name] * bool(set(_SAMPLE) & set(dimensions))
                continue
            order = [dimensions.index(own) for own in _SAMPLE]
            rows = math.prod(member.shape[place] for place in order)
            width += member.size // max(rows, 1)
            columns.check_size(path, max(rows, *member.shape), 1)
            columns.check_size(path, rows, width)
            for own, size in zip(dimensions, member.shape, strict=True):
                if own not in self.coordinates:
                    self.coordinates[own] = _coordinates(members.get(own), size)
                if len(self.coordinates[own]) != size:
                    raise ValueError(f"{name} does not fit its dimension {own}")
            order += [place for place in range(member.ndim) if place not in order]
            axes = [Axis(dimensions[x], self.coordinates[dimensions[x]]) for x in order[2:]]
            self.variables.append(_Stored(member.name, name, order, axes))

    def _dimensions(self, member: Any) -> list[str]:
        import h5py

        scales = member.attrs.get("DIMENSION_LIST", [])
        return [self._names[h5py.h5r.dereference(own[0], member.id)] for own in scales]

    @property
    def sample(self) -> list[list[Any]]:
        return [self.coordinates.get(name, []) for name in _SAMPLE]


def _blocks(file: Any, stored: _Stored) -> Iterator[tuple[int, Floats]]:
    """A first row and [row, element]. Blocks follow the file's chunks, to unpack each once."""
    member, (by_chain, by_draw, *_) = file[stored.path], stored.order
    chains, draws = member.shape[by_chain], member.shape[by_draw]
    chunk = member.chunks or [1] * member.ndim
    step = chunk[by_draw] * max(
        1, CELLS_AT_ONCE // (stored.width * chunk[by_draw] * chunk[by_chain])
    )
    across = chains if chains * draws * stored.width <= CELLS_AT_ONCE else chunk[by_chain]
    packing = {
        key: member.attrs[key]
        for key in member.attrs
        if key in ("_FillValue", "scale_factor", "add_offset")
    }
    box = [slice(None)] * member.ndim
    for chain in range(0, chains, across):
        for first in range(0, draws, step):
            box[by_chain], box[by_draw] = slice(chain, chain + across), slice(first, first + step)
            values = np.asarray(member[tuple(box)], float).transpose(stored.order)
            if np.isfinite(packing.get("_FillValue", np.nan)).all():
                values[values == packing["_FillValue"]] = np.nan
            if packing.keys() - {"_FillValue"}:
                values = values * packing.get("scale_factor", 1) + packing.get("add_offset", 0)
            for number, own in enumerate(values, chain):
                yield number * draws + first, own.reshape(len(own), -1)


def _tiles(
    path: Path, variables: list[_Stored], summed: list[_Stored], rows: int
) -> Iterator[Tile]:
    with hdf5.opened(path) as file:

        def total(parts: list[_Stored]) -> Floats:
            # From -0, so that a lone value keeps even the sign of its zero.
            values = np.full(rows, -0.0)
            for first, block in (own for part in parts for own in _blocks(file, part)):
                values[first : first + len(block)] += block.sum(axis=1, initial=-0.0)
            return values

        def scalar(place: int) -> Floats:
            return np.concatenate(
                [
                    own[:, 0]
                    for _, own in sorted(_blocks(file, scalars[place]), key=lambda pair: pair[0])
                ]
            )

        scalars = [stored for stored in variables if not stored.axes]
        yield from columns.column_tiles(scalar, range(len(scalars)), rows)
        column = len(scalars)
        for stored in (stored for stored in variables if stored.axes and stored.width):
            yield from ((first, column, block) for first, block in _blocks(file, stored))
            column += stored.width
        if summed:
            yield 0, column, total([own for own in summed if own.width])[:, None]


def _runs(posterior: _Group, about: Description, is_warmup: bool, path: Path) -> list[Run]:
    chains, draws = posterior.sample
    is_counted = all(isinstance(x, int) for x in draws) and draws == sorted(draws)
    given = np.array(draws if is_counted else range(len(draws)), float)
    places: Ints = columns.whole_numbers(given, "draw", path)
    # R's packages count both from 1, and ArviZ from 0.
    is_from_one = not about.chains and [chains[:1], draws[:1]] == [[1], [1]]
    runs = []
    for place, label in enumerate(chains):
        number = label + (not is_from_one) if isinstance(label, int) else None
        iterations = about.iterations_at(number, places + (not is_from_one), is_warmup)
        runs.append(Run(number, place * len(draws) + np.arange(len(draws)), iterations))
    return runs


def _sheet(
    path: Path, groups: dict[str, _Group], prefix: str, about: Description, reading: Reading
) -> Sheet:
    posterior = groups[f"{prefix}posterior"]
    statistics, pointwise = (
        _matching(groups, f"{prefix}{name}", posterior, reading)
        for name in ("sample_stats", "log_likelihood")
    )
    variables = [*posterior.variables, *statistics]
    starts, column = {}, 0
    for stored in sorted(variables, key=lambda own: bool(own.axes)):
        starts[stored.path], column = column, column + stored.width

    def labelled(some: list[_Stored]) -> Iterator[tuple[str, int]]:
        for stored in some:
            labels = element_names(stored.name, stored.axes)
            yield from ((x, place) for place, x in enumerate(labels, starts[stored.path]))

    named = ((about.variables.get(x, x), place) for x, place in labelled(posterior.variables))
    kinds = ((about.series.get(x, _STANS_NAMES.get(x, x)), at) for x, at in labelled(statistics))
    parameters, series = columns.placed(named, path), dict(kinds)
    if pointwise := pointwise * (columns.LOG_LIKELIHOOD not in series):
        series[columns.LOG_LIKELIHOOD] = column
        reading.notes.append(
            f"Of the log likelihood of each observation in {path}, only the sum is kept."
        )
    rows = math.prod(map(len, posterior.sample))
    return Sheet(
        str(path),
        parameters,
        series,
        _runs(posterior, about, bool(prefix), path),
        lambda: _tiles(path, variables, pointwise, rows),
        about,
        axes={} if about.chains else {x.name: x.axes for x in posterior.variables if x.axes},
    )


def _matching(
    groups: dict[str, _Group], name: str, posterior: _Group, reading: Reading
) -> list[_Stored]:
    if name not in groups or not groups[name].variables:
        return []
    if groups[name].sample != posterior.sample:
        reading.notes.append(f"The group {name} is left out: it is not of the same draws.")
        return []
    return groups[name].variables


def _provenance(path: Path) -> Provenance:
    """The outcomes stand for the data, since the predictors are often not saved."""
    with hdf5.opened(path) as file:
        if (observed := hdf5.members(file).get("observed_data")) is None:
            return Provenance()
        digest = hashlib.sha256()
        for _, member in sorted(hdf5.members(observed).items()):
            if hdf5.attribute(member, "CLASS") != "DIMENSION_SCALE" and member.dtype.kind in "biuf":
                check_unpacked(path, 8 * member.size)
                digest.update(np.asarray(member[()], float).tobytes())
    return Provenance(data_hash=digest.hexdigest())


def _read(path: Path, reading: Reading) -> Sheet:
    _check()
    hdf5.check_heaps(path)
    with hdf5.opened(path) as file:
        members = hdf5.members(file)
        if "posterior" not in members:
            known = f" It has {listed(members)}." * bool(members)
            raise BridgeError(f"{path} holds no MCMC draws: it has no group posterior.{known}")
        about = Description.parsed(hdf5.attribute(members["posterior"], KEY), path)
        groups = {name: _Group(members[name], path) for name in _READ if name in members}
    others = [name for name in members if name not in groups]
    others += [f"{name}/{own}" for name, group in groups.items() for own in group.others]
    if others:
        reading.notes.append(f"These parts of {path} are left out: {listed(others, 12)}.")
    sheet = _sheet(path, groups, "", about, reading)
    sheet.provenance = lambda: _provenance(path)
    if "warmup_posterior" in groups:
        sheet.warmup = _sheet(path, groups, "warmup_", about, reading)
    return sheet


NETCDF = ChainFormat(
    "ArviZ's netCDF",
    (".nc", ".netcdf"),
    lambda head: head.startswith(b"\x89HDF"),
    each_file(_read),
    _write,
    check=_check,
)
