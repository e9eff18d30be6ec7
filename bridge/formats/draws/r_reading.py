"""The chains in R's objects: those of coda and posterior, and fits of JAGS and Stan."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.chains.names import Axis, element_names
from bridge.errors import BridgeError, listed
from bridge.formats.draws import columns
from bridge.formats.draws.description import KEY, LAST_ITERATION, Description
from bridge.formats.draws.format import Loss, Provenance, Reading, Run, Sheet, Tile
from bridge.formats.r_objects import RVector
from bridge.formats.r_parser import class_of, named_objects
from bridge.formats.reading import chosen_part, damage

_NUMERIC = ("double", "integer", "logical")
_STAN_FITS = {"stanfit", "stanreg", "brmsfit"}
_PLAIN = ("data.frame", "matrix", "list of matrices")
_REMEDIES = {
    "CmdStanMCMC": "Save its $draws() instead.",
    "mcmcbridge_fit": "In R, save the fit with write_chains().",
}


class _Chain(NamedTuple):
    length: int
    column: Callable[[int], Floats]
    iterations: Ints | None = None
    number: int | None = None


@dataclass(frozen=True)
class _Source:
    origin: str
    path: Path | None
    reading: Reading

    def sheet(self, labels: Sequence[str], chains: Sequence[_Chain]) -> Sheet:
        limits.refuse_past(limits.CHAINS, len(chains), f"chains in {self.origin}")
        starts = np.cumsum([0, *(chain.length for chain in chains)]).tolist()
        columns.check_size(self.path, starts[-1], len(labels))
        roles = columns.roles_of(labels, self.origin, has_keys=False)

        def tiles() -> Iterator[Tile]:
            with self.guard():
                for start, chain in zip(starts, chains, strict=False):
                    yield from columns.column_tiles(
                        chain.column, range(len(labels)), chain.length, start
                    )

        runs = [
            Run(chain.number, start + np.arange(chain.length), chain.iterations)
            for start, chain in zip(starts, chains, strict=False)
        ]
        return Sheet(self.origin, roles.parameters, roles.series, runs, tiles)

    def guard(self) -> Any:
        return damage(self.path or Path(self.origin), TypeError, AttributeError)

    def numeric(self, vector: Any, name: str = "") -> RVector:
        is_plain = isinstance(vector, RVector) and not {"factor", "rvar_factor"} & _classes(vector)
        if not is_plain or vector.kind not in _NUMERIC:
            what = f"{name or 'it'} is of class {class_of(vector)}, and not numeric"
            raise BridgeError(f"{self.origin} does not hold chains: {what}.")
        found: RVector = vector
        return found


def _classes(value: Any) -> set[str]:
    return set(value.strings("class")) if isinstance(value, RVector) else set()


def _numbers(vector: RVector) -> list[float]:
    found: list[float] = vector.values[:].tolist()
    return found


def _shape(vector: RVector) -> tuple[int, ...]:
    if vector.dim and (math.prod(vector.dim) != len(vector.values) or min(vector.dim) < 0):
        raise ValueError("an array has not the length that its dimensions give")
    return vector.dim or (len(vector.values),)


def _dimension_names(vector: RVector, place: int) -> list[str] | None:
    names = vector.attributes.get("dimnames")
    own = names.values[place] if names else None
    return None if own is None else [word or "" for word in own.values]


def _labels(vector: RVector, source: _Source) -> list[str]:
    """Of the last dimension. coda calls a column with no name var1."""
    shape = _shape(vector)
    count = shape[-1] if len(shape) > 1 else 1
    columns.check_size(source.path, 0, count)
    given = (len(shape) > 1 and _dimension_names(vector, -1)) or [""] * count
    if len(given) != count:
        raise ValueError("an array has not a name for each column")
    return [name or f"var{place}" for place, name in enumerate(given, 1)]


def _slices(vector: RVector, count: int, stride: int, first: int = 0) -> Callable[[int], Floats]:
    return lambda place: vector.values[first + place * stride : first + place * stride + count]


def _spaced(first: float, step: float, count: int) -> Ints | None:
    is_whole = first % 1 == 0 and step % 1 == 0 and step >= 1
    is_known = is_whole and abs(first) + step * count <= 2 * LAST_ITERATION
    return int(first) + int(step) * np.arange(count) if is_known else None


def _mcmc_list(value: RVector, source: _Source) -> Sheet:
    members = [source.numeric(x) for x in (value.values if value.kind == "list" else [value])]
    labels, chains = _labels(members[0], source) if members else [], []
    for member in members:
        if len(_shape(member)) > 2 or _labels(member, source) != labels:
            raise BridgeError(f"The chains in {source.origin} differ in their parameters.")
        count, about = _shape(member)[0], member.attributes.get("mcpar")
        first, _, step = _numbers(about) if about else (math.nan,) * 3
        chains.append(_Chain(count, _slices(member, count, count), _spaced(first, step, count)))
    return source.sheet(labels, chains)


def _chain_count(value: RVector, rows: int) -> int:
    count = int(_numbers(value.attributes["nchains"])[0]) if "nchains" in value.attributes else 1
    if count < 1 or rows % count:
        raise ValueError("its draws cannot be shared equally among its chains")
    return count


def _array(value: RVector, source: _Source) -> Sheet:
    """[iteration, chain, variable], or [draw, variable] with the chains one after another."""
    shape = _shape(source.numeric(value))
    rows = math.prod(shape[:-1])
    count = shape[1] if len(shape) == 3 else _chain_count(value, rows)
    limits.refuse_past(limits.CHAINS, count, f"chains in {source.origin}")
    length = rows // max(count, 1)
    chains = [_Chain(length, _slices(value, length, rows, own * length)) for own in range(count)]
    return source.sheet(_labels(value, source), chains)


def _listed_columns(vectors: list[RVector], rows: slice = slice(None)) -> _Chain:
    lengths = {len(vector.values) for vector in vectors}
    if len(lengths) > 1:
        raise ValueError("its variables differ in length")
    count = len(range(max(lengths, default=0))[rows])
    return _Chain(count, lambda place: vectors[place].values[rows])


def _draws_list(value: RVector, source: _Source) -> Sheet:
    labels = value.values[0].strings("names") if value.values else []
    members = [chain.members() for chain in value.values]
    chains = [_listed_columns([source.numeric(own[x], x) for x in labels]) for own in members]
    return source.sheet(labels, chains)


def _draws_rvars(value: RVector, source: _Source) -> Sheet:
    labels, parts, shapes = list[str](), list[tuple[RVector, int]](), set()
    for name, member in value.members().items():
        draws = source.numeric(member.attributes["draws"], name)
        rows, *sizes = _shape(draws)
        columns.check_size(source.path, rows, len(labels) + math.prod(sizes))
        axes = [
            Axis("", _dimension_names(draws, place) or range(1, size + 1))
            for place, size in enumerate(sizes, 1)
        ]
        is_scalar = sizes == [1] and not _dimension_names(draws, 1)
        names = np.array(element_names(name, [] if is_scalar else axes), object)
        labels += names.reshape(sizes).ravel("F").tolist()
        parts += [(draws, place) for place in range(names.size)]
        shapes.add((rows, _chain_count(member, rows)))
    if len(shapes) != 1:
        raise ValueError("its variables differ in their draws")
    ((rows, count),) = shapes
    length = rows // count

    def chain(first: int) -> _Chain:
        return _Chain(length, lambda x: _slices(parts[x][0], length, rows, first)(parts[x][1]))

    return source.sheet(
        labels, [chain(own * length) for own in range(min(count, limits.CHAINS + 1))]
    )


def _frame(value: RVector, source: _Source) -> Sheet:
    vectors, labels = value.values, value.strings("names")
    roles = columns.roles_of(labels, source.origin)
    for name, place in roles.parameters.items():
        source.numeric(vectors[place], name)
    whole = _listed_columns([vectors[place] for place in roles.places])

    def tiles(places: list[int]) -> Iterator[Tile]:
        def read(place: int) -> Floats:
            return np.asarray(vectors[place].values[:] if place in used else np.nan)

        used = set(places)
        return columns.column_tiles(read, range(len(labels)), whole.length)

    table = columns.Table(
        source.origin,
        source.path,
        labels,
        whole.length,
        lambda place: vectors[place].kind in _NUMERIC,
        lambda places: [vectors[place].values[:] for place in places],
        tiles,
    )
    return columns.with_iterations(table.sheet(source.reading, Description(), roles), True)


def _jags_ui(value: RVector, source: _Source) -> Sheet:
    return _mcmc_list(value.members()["samples"], source)


def _bugs(value: RVector, source: _Source) -> Sheet:
    """R2jags keeps what R2WinBUGS would, whose sims.array alone has the draws in their order."""
    members = value.members()
    members = members["BUGSoutput"].members() if "BUGSoutput" in members else members
    sheet = _array(members["sims.array"], source)
    if "n.burnin" in members and "n.thin" in members:
        burnin, thin = (_numbers(members[name])[0] for name in ("n.burnin", "n.thin"))
        sheet.runs = [
            x._replace(iterations=_spaced(burnin + thin, thin, len(x.rows))) for x in sheet.runs
        ]
    return sheet


def _stan(value: RVector, source: _Source) -> Sheet:
    """What r_pkg/R/foreign.R takes from a stanfit."""
    members = value.members()
    saved, numbers = _numbers(members["saved_warmup"]), _numbers(members["ids"])
    (warmup,), (thin,) = _numbers(members["warmup"]), _numbers(members["thin"])
    labels = members["chains"].values[0].strings("names")

    def sheet(is_warmup: bool) -> Sheet:
        chains = []
        for own, count, number in zip(members["chains"].values, saved, numbers, strict=True):
            chain = _listed_columns(
                own.values, slice(int(count)) if is_warmup else slice(int(count), None)
            )
            iterations = _spaced(1 if is_warmup else warmup + 1, thin, chain.length)
            chains.append(chain._replace(iterations=iterations, number=int(number)))
        return source.sheet(labels, chains)

    # The R package of 0.1.0 sends no data.
    data = members["data"].values[:].tobytes() if "data" in members else b""
    provenance = Provenance(
        model_text="\n".join(filter(None, members["code"].values)),
        data_hash=hashlib.sha256(data).hexdigest() if data else "",
    )
    return replace(sheet(False), warmup=sheet(True), provenance=lambda: provenance)


R_CLASSES: dict[str, Callable[[RVector, _Source], Sheet]] = {
    "mcmc.list": _mcmc_list,
    "mcmc": _mcmc_list,
    "draws_array": _array,
    "draws_matrix": _array,
    "draws_df": _frame,
    "draws_list": _draws_list,
    "draws_rvars": _draws_rvars,
    "jagsUI": _jags_ui,
    "jagsUIbasic": _jags_ui,
    "rjags": _bugs,
    "bugs": _bugs,
    "mcmcbridge_stan": _stan,
    "data.frame": _frame,
    "matrix": _array,
    "list of matrices": _mcmc_list,
}


def _kind(value: Any) -> str | None:
    if not isinstance(value, RVector):
        return None
    classes = value.strings("class")
    if not classes and value.kind == "list" and value.values:
        if all("mcmc" in _classes(x) for x in value.values):
            return "mcmc.list"
        are_matrices = all(isinstance(x, RVector) and len(x.dim) == 2 for x in value.values)
        return "list of matrices" if are_matrices else None
    if not classes:
        return "matrix" if len(value.dim) in (2, 3) else None
    return next((name for name in classes if name in R_CLASSES or name in _STAN_FITS), None)


def mark_of(values: Floats) -> str:
    """Of the first parameter's draws, to show whether an object has changed since we wrote it."""
    return hashlib.sha256(np.ascontiguousarray(values, float).data).hexdigest()[:16]


def _first_column(sheet: Sheet) -> Floats:
    place, found = min(sheet.parameters.values(), default=0), []
    rows = np.concatenate([np.empty(0, int), *(run.rows for run in sheet.runs)])
    for first, column, cells in sheet.tiles():
        if column <= place < column + cells.shape[1]:
            found.append(cells[:, place - column].copy())
            if first + len(cells) > rows.max(initial=0):
                break
    return np.concatenate([np.empty(0), *found]).take(rows)


def _with_attachment(sheet: Sheet, attached: dict[str, Any], source: _Source) -> Sheet:
    """Our attribute holds what R's classes have no place for."""
    if attached["mark"].values != [mark_of(_first_column(sheet))]:
        lost = "what mcmcbridge kept beside them, such as sampler statistics, is left out"
        source.reading.notes.append(Loss(f"The draws in {source.origin} were changed, so {lost}."))
        return sheet
    about = Description.parsed(attached["description"].values[0], source.origin)

    def numbered(part: Sheet, is_warmup: bool) -> Sheet:
        runs = [
            Run(number, rows, about.iterations_at(number, np.arange(1, len(rows) + 1), is_warmup))
            for number, (_, rows, _) in zip(about.chains, part.runs, strict=True)
        ]
        return replace(part, runs=runs, description=about)

    whole = numbered(sheet, False)
    if "warmup" in attached:
        whole.warmup = numbered(_array(attached["warmup"], source), True)
    if "series" in attached:
        more = _array(attached["series"], source)
        width = max([*sheet.parameters.values(), *sheet.series.values()]) + 1
        rows = np.concatenate([run.rows for run in sheet.runs])

        def tiles() -> Iterator[Tile]:
            yield from ((row, at, x[:, : width - at]) for row, at, x in sheet.tiles() if at < width)
            values = np.empty((len(rows), len(more.series)))
            for row, at, x in more.tiles():
                values[rows[row : row + len(x)], at : at + x.shape[1]] = x
            yield 0, width, values

        if [len(run.rows) for run in more.runs] != [
            len(run.rows) for run in sheet.runs
        ] or more.parameters:
            raise ValueError("its statistics are not of its draws")
        whole.series = {name: width + at for name, at in more.series.items()} | sheet.series
        whole.tiles = tiles
    return whole


def sheet_of(value: Any, origin: str, path: Path | None, reading: Reading) -> Sheet:
    source = _Source(origin, path, reading)
    with source.guard():
        if (kind := _kind(value)) not in R_CLASSES:
            raise _no_chains(origin, [value])
        sheet = R_CLASSES[kind or ""](value, source)
        attached = value.attributes.get(KEY)
        return _with_attachment(sheet, attached.members(), source) if attached else sheet


def _remedies(values: list[Any]) -> str:
    classes = dict.fromkeys(map(class_of, values))
    return "".join(f" {_REMEDIES[name]}" for name in classes if name in _REMEDIES)


def _no_chains(origin: object, values: list[Any]) -> BridgeError:
    classes = dict.fromkeys(map(class_of, values))
    return BridgeError(f"{origin} holds no chains, only: {listed(classes)}.{_remedies(values)}")


def _looks_like_draws(value: RVector, kind: str, is_alone: bool) -> bool:
    """Whether a plain table shows that it is not data.

    A matrix does if it is saved alone, and a list of them if NIMBLE has named its members. A data
    frame must count both chains and iterations, or have a column such as lp__.
    """
    if kind == "matrix":
        return is_alone
    names = value.strings("names")
    if kind == "list of matrices":
        return names == [f"chain{number}" for number in range(1, len(value.values) + 1)]
    roles = columns.roles_of(names, "A data frame")
    return bool(roles.series) or roles.keys.keys() >= {"chain", "iteration"}


def _candidates(path: Path, objects: dict[str, Any], kinds: dict[str, str]) -> list[str]:
    """Return the objects that may be read without being named.

    In a workspace, the data that a model was fitted to usually lie beside its chains. So a plain
    table counts only if it looks like draws.
    """
    if classed := [name for name, kind in kinds.items() if kind not in _PLAIN or not name]:
        return classed
    with damage(path, TypeError, AttributeError):
        is_alone = len(objects) == 1
        tables = [x for x, kind in kinds.items() if _looks_like_draws(objects[x], kind, is_alone)]
    if tables:
        return tables
    contents = listed((f"{name} ({class_of(value)})" for name, value in objects.items()), 12)
    raise BridgeError(
        f"Nothing in {path} is marked as chains, and its tables may be data. It has {contents}. "
        f"If a table holds draws, name it, as in {path}#NAME.{_remedies(list(objects.values()))}"
    )


def read(path: Path, reading: Reading) -> Sheet:
    objects = named_objects(path)
    with damage(path, TypeError, AttributeError):
        kinds = {name: kind for name, value in objects.items() if (kind := _kind(value))}
    if not kinds:
        raise _no_chains(path, list(objects.values()))
    candidates = list(kinds) if reading.part else _candidates(path, objects, kinds)
    name = chosen_part(path, reading.part, candidates, "object")
    value = objects[name]
    if kinds[name] in _STAN_FITS:
        if reading.through_r is None:
            raise BridgeError(
                f"{path} holds a {kinds[name]}, which R itself must open, and R can run code that "
                "is in a file. If you trust the file, add trust (--trust in the shell)."
            )
        value = reading.through_r(path, name)
    return sheet_of(value, f"{path}#{name}" if name else str(path), path, reading)
