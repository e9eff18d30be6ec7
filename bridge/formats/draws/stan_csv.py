"""The CSV files of CmdStan and RStan: one for each chain, with the settings in comments."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote

import numpy as np

from bridge.chains.chains import Chains, spacing_of
from bridge.chains.names import Axis, element_names, identifier, legal_names, variables_of
from bridge.errors import BridgeError, counted
from bridge.formats.draws import columns, text
from bridge.formats.draws.description import KEY, LAST_ITERATION, Description
from bridge.formats.draws.format import (
    ChainFormat,
    Loss,
    Provenance,
    Reading,
    Run,
    Sheet,
    Tile,
    each_file,
)
from bridge.formats.encodings import spell_stray_bytes
from bridge.formats.reading import CELLS_AT_ONCE, damage

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_SETTING = re.compile(r"#\s*(\w+)\s*=\s*([^\s,]*)")
_DATA_FILE = re.compile(r"^#\s*data\s*\n#\s*file\s*=(.*?)(?:\(Default\))?\s*$", re.MULTILINE)
_NOT_MCMC = {
    "optimize": "an optimiser's estimate",
    "variational": "a variational approximation",
    "pathfinder": "Pathfinder's variational approximation",
    "laplace": "a Laplace approximation",
    "diagnose": "a test of gradients",
    "log_prob": "log densities",
}
_HEADER = """\
# stan_version_major = 2
# stan_version_minor = 35
# stan_version_patch = 0
# model = {key}_model
# method = sample
#   sample
#     num_samples = {samples}
#     num_warmup = {warmup}
#     save_warmup = {saved}
#     thin = {thin}
#     algorithm = hmc
#       engine = nuts
#       max_depth = 10
#       metric = diag_e
# id = {number}
# seed = 0
# {key} = {notes}
# Only the sizes and the id are real. Stan's readers insist on the other settings.
"""
_ADAPTED = b"""\
# Adaptation terminated
# Step size = nan
# Diagonal elements of inverse mass matrix:
# nan
"""
_ELAPSED = b"""\
#
#  Elapsed Time: 0 seconds (Warm-up)
#                0 seconds (Sampling)
#                0 seconds (Total)
#
"""


def _is_stan(head: bytes) -> bool:
    """Without these comments, a file is a plain table, whatever its columns."""
    return bool(re.search(rb"(?m)^#[ \t]*stan_version_major", head.removeprefix(_BYTE_ORDER_MARK)))


def _paths(path: Path, numbers: list[int]) -> list[Path]:
    return [path] if len(numbers) == 1 else [path.with_stem(f"{path.stem}_{n}") for n in numbers]


def _find(path: Path) -> list[Path]:
    stem = path.stem if path.suffix.lower() == ".csv" else path.name
    pattern = re.compile(rf"{re.escape(stem)}_(\d+)\.(?i:csv)")
    found = (
        [pattern.fullmatch(x.name) for x in path.parent.iterdir()] if path.parent.is_dir() else []
    )
    return [path.with_name(x[0]) for x in sorted(filter(None, found), key=lambda x: int(x[1]))]


def _bracketed(label: str) -> str:
    """`z.1.2` is `z[1,2]`, and the real part `c.1.real` is `c[1,real]`."""
    name, dot, indices = label.partition(".")
    is_element = dot and re.fullmatch(r"(\d+|real|imag)([.:](\d+|real|imag))*", indices)
    return f"{name}[{indices.replace('.', ',')}]" if is_element else label


def _spelt(chains: Chains) -> tuple[list[str], list[int]]:
    """The headings and their parameters. An array counts from 1, with its first index fastest."""
    variables = variables_of(chains.names, chains.record.axes)
    labels, places = [], []
    for name, (_, axes, own) in zip(
        legal_names([variable.name for variable in variables], identifier), variables, strict=True
    ):
        counted_axes = [Axis("", range(1, len(axis.labels) + 1)) for axis in axes]
        elements = np.array(element_names(name, counted_axes)).reshape(own.shape)
        labels += [re.sub(r"[\[,]", ".", x).rstrip("]") for x in elements.ravel("F").tolist()]
        places += own.ravel("F").tolist()
    return labels, places


def _write(chains: Chains, paths: list[Path]) -> list[str]:
    labels, places = _spelt(chains)
    warmup = chains.record.warmup
    parts = [warmup, chains] if warmup else [chains]
    kinds = list(dict.fromkeys([columns.LOG_POSTERIOR, *columns.series_names(chains)]))
    kinds.sort(key=lambda kind: kind == columns.LOG_LIKELIHOOD)
    headings = [f"{x}__" for x in legal_names(kinds, lambda x: identifier(x).rstrip("_"))]
    names = {x: chains.names[place] for x, place in zip(labels, places, strict=True)}
    renamed = {label: name for label, name in names.items() if _bracketed(label) != name}
    notes = Description.of(chains, renamed, dict(zip(headings, kinds, strict=True))).text()
    for place, (path, number) in enumerate(zip(paths, chains.numbers, strict=True)):
        first, thin = spacing_of(chains.numbered[place]) or (1, 1)
        saved = warmup.draws.shape[1] if warmup else 0
        is_as_run = first > 0 and (not warmup or first - 1 == saved * thin)
        header = _HEADER.format(
            key=KEY,
            samples=chains.draws.shape[1] * thin,
            warmup=first - 1 if is_as_run else saved * thin,
            saved=int(bool(warmup)),
            thin=thin,
            number=number,
            notes=quote(notes, safe=""),
        )
        with path.open("wb") as file:
            file.write(f"{header}{','.join([*headings, *labels])}\n".encode())
            for part in parts:
                file.write(_ADAPTED * (part is chains))
                _write_rows(file, part, place, kinds, places)
            file.write(_ELAPSED)
    is_moved = places != sorted(places)
    return [
        "The columns are in Stan's order for arrays; reading them restores this one."
    ] * is_moved


def _write_rows(
    file: BinaryIO, part: Chains, chain: int, kinds: list[str], places: list[int]
) -> None:
    known, absent = columns.series_of(part), np.full(part.draws.shape[:2], np.nan)
    step = max(1, CELLS_AT_ONCE // 4 // len(places))
    for first in range(0, part.draws.shape[1], step):
        rows = chain, slice(first, first + step)
        series = [known.get(kind, absent)[rows] for kind in kinds]
        file.write(text.lines_of(np.column_stack([*series, part.draws[rows][:, places]]), ","))


@dataclass
class _Outline:
    """What one pass over a file finds, without reading its numbers."""

    settings: dict[str, str] = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)
    """Those above the labels."""
    labels: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    """Of each row of draws, in bytes."""
    adapted_at: int | None = None
    """The rows before the comment that ends the warm-up."""
    is_cut: bool = False

    def count(self, usual: int | None, *names: str) -> int | None:
        word = next((self.settings[name] for name in names if name in self.settings), None)
        if word is None:
            return usual
        number = {"true": 1, "false": 0}.get(word.lower())
        number = int(word) if number is None else number
        if not 0 <= number <= LAST_ITERATION:
            raise ValueError(f"{names[0]} is {word[:20]}")
        return number


def _outline(path: Path) -> _Outline:
    found = _Outline()
    with text.open_bytes(path) as file:
        end = file.seek(3 * (file.read(3) == _BYTE_ORDER_MARK))
        for number, line in enumerate(file, 1):
            start, end = end, end + len(line)
            if line.startswith(b"#"):
                comment = line.decode(errors="surrogateescape")
                if not found.labels:
                    found.comments.append(comment)
                    if match := _SETTING.match(comment):
                        found.settings.setdefault(match[1], match[2])
                if "Adaptation terminated" in comment:
                    found.adapted_at = len(found.starts)
            elif not line.lstrip(b", \t\r\n"):
                continue
            elif not found.labels:
                labels = line.decode(errors="surrogateescape").strip().split(",")
                found.labels = spell_stray_bytes([label.strip(' "') for label in labels])
            elif (fields := line.count(b",") + 1) <= len(found.labels) and not line.endswith(b"\n"):
                found.is_cut = True
            elif fields != len(found.labels):
                raise ValueError(f"line {number:,} has {fields} of {len(found.labels)} fields")
            else:
                found.starts.append(start)
                found.ends.append(end)
            if found.is_cut and fields == len(found.labels) and _is_last_row(found):
                found.starts.append(start)
                found.ends.append(end)
                found.is_cut = False
    return found


def _is_last_row(found: _Outline) -> bool:
    """Whether a row with no line end completes the run, and so was not cut off."""
    planned = _planned(found)
    return planned is None or len(found.starts) + 1 == _warmup_rows(found) + planned


def _planned(found: _Outline) -> int | None:
    total, samples = found.count(None, "iter"), found.count(None, "num_samples")
    if samples is None and total is not None:
        samples = total - (found.count(0, "warmup") or 0)
    return None if samples is None else math.ceil(samples / (found.count(1, "thin") or 1))


def _warmup_length(found: _Outline) -> int | None:
    is_fixed = "fixed_param" in (
        found.settings.get(x, "").lower() for x in ("algorithm", "sampler_t")
    )
    return 0 if is_fixed else found.count(None, "num_warmup", "warmup")


def _warmup_rows(found: _Outline) -> int:
    """The sampler's own mark is surer than its settings, which some versions misreport."""
    if found.adapted_at:
        return found.adapted_at
    is_saved = found.count(0, "save_warmup") and found.adapted_at is None
    return (
        math.ceil((_warmup_length(found) or 0) / (found.count(1, "thin") or 1)) if is_saved else 0
    )


def _refuse_other_methods(found: _Outline, path: Path) -> None:
    method = found.settings.get("method", "")
    if "log_g__" in found.labels or found.settings.get("algorithm") in ("meanfield", "fullrank"):
        method = method if method in _NOT_MCMC else "variational"
    if method in _NOT_MCMC:
        raise BridgeError(
            f"{path} holds no MCMC draws, but {_NOT_MCMC[method]} (method = {method})."
        )


def _tiles(path: Path, found: _Outline, rows: range) -> Iterator[Tile]:
    starts, ends = (np.array(own[rows.start : rows.stop]) for own in (found.starts, found.ends))
    breaks = (starts[1:] != ends[:-1]) | (np.diff(starts // text.BYTES_AT_ONCE) > 0)
    with text.open_bytes(path) as file, damage(path):
        for own in np.split(np.arange(len(rows)), np.flatnonzero(breaks) + 1):
            file.seek(starts[own[0]])
            lines = file.read(ends[own[-1]] - starts[own[0]])
            values = text.numbers_in(lines.replace(b",", b"\n"))
            yield int(own[0]), 0, values.reshape(len(own), len(found.labels))


def _provenance(outline: _Outline) -> Provenance:
    """The settings in a file that we wrote are placeholders."""
    if KEY in outline.settings:
        return Provenance()
    data = _DATA_FILE.search("".join(outline.comments))
    model, data_file = spell_stray_bytes(
        [outline.settings.get("model", ""), data[1].strip() if data else ""]
    )
    return Provenance(model_name=model, data_file=data_file)


def _read(path: Path, reading: Reading) -> Sheet:
    with damage(path):
        found = _outline(path)
        _refuse_other_methods(found, path)
        skipped, planned, warmup = _warmup_rows(found), _planned(found), _warmup_length(found)
        number, thin = found.count(None, "id", "chain_id"), found.count(1, "thin") or 1
    total, about = len(found.starts), Description.parsed(unquote(found.settings.get(KEY, "")), path)
    if total <= skipped and skipped:
        raise BridgeError(
            f"{path} holds no draws: it is incomplete, and stops after {counted(total, 'row')}, "
            f"within a warm-up of {skipped:,}."
        )
    columns.check_size(path, total, len(found.labels))
    if found.is_cut:
        reading.notes.append(Loss(f"The last line of {path} is cut short, and is left out."))
    if planned is not None and total - skipped != planned:
        kept = counted(total - skipped, "draw")
        reading.notes.append(f"{path} has {kept}, where its settings ask for {planned:,}.")
    roles = columns.roles_of(found.labels, path, has_keys=False)
    labels = ((found.labels[place], place) for place in roles.parameters.values())
    parameters = columns.placed(
        ((about.variables.get(x) or _bracketed(x), at) for x, at in labels), path
    )
    series = {about.series.get(found.labels[at], name): at for name, at in roles.series.items()}

    def sheet(rows: range, before: int | None) -> Sheet:
        places = np.arange(len(rows))
        if about.chains:
            iterations = about.iterations_at(number, places + 1, warmup=rows.stop < total)
        else:
            is_known = before is not None and thin * len(rows) <= LAST_ITERATION
            iterations = (before or 0) + 1 + thin * places if is_known else None
        run = Run(number, places, iterations)
        return Sheet(str(path), parameters, series, [run], lambda: _tiles(path, found, rows), about)

    whole = sheet(range(skipped, total), warmup)
    whole.warmup = sheet(range(skipped), 0) if skipped else None
    whole.provenance = lambda: _provenance(found)
    return whole


STAN_CSV = ChainFormat(
    "Stan's CSV", (".csv",), _is_stan, each_file(_read), _write, paths=_paths, find=_find
)
