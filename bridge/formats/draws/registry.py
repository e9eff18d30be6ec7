"""The formats of chains, and reading and writing in whichever of them a file's name asks for."""

import glob
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bridge.chains.chains import Chains
from bridge.errors import BridgeError, Code, counted, listed, suggestion
from bridge.formats import files
from bridge.formats.draws import arrow, coda, columns, netcdf, plain_csv, r, stan_csv, stata, text
from bridge.formats.draws.assembly import assembled
from bridge.formats.draws.format import ChainFormat, Loss, Reading, Sheet
from bridge.formats.reading import system_errors
from bridge.plugins import with_plugins

CHAIN_FORMATS: dict[str, ChainFormat] = {
    "dta": stata.SIMULATION,
    "dta-plain": stata.PLAIN,
    "mcmc.list": r.MCMC_LIST,
    "draws_df": r.DRAWS_DF,
    "draws_array": r.DRAWS_ARRAY,
    "netcdf": netcdf.NETCDF,
    "parquet": arrow.PARQUET,
    "feather": arrow.FEATHER,
    "coda": coda.CODA,
    "csv": plain_csv.CSV,
    "stan-csv": stan_csv.STAN_CSV,
}
"""A suffix is written in the first format that has it. Plain CSV reads what no other knows."""
_MOST_FILES_NAMED = 16


def _with_suffix(path: Path) -> list[ChainFormat]:
    def known() -> list[ChainFormat] | None:
        return [
            own for own in CHAIN_FORMATS.values() if path.suffix.lower() in own.suffixes
        ] or None

    return (with_plugins(known) if path.suffix else None) or []


def _located(name: Path) -> list[Path]:
    """The files that a name stands for: itself, a set that was saved under it, or a pattern's."""
    with system_errors("read", name):
        if not name.suffix and (dataset := Path(f"{name}.dta")).is_file():
            return [dataset]
        if name.is_file():
            return [name]
        usual = dict.fromkeys(Path(f"{name}{x.suffixes[0]}") for x in CHAIN_FORMATS.values())
        if found := [path for path in usual if path.is_file()]:
            if len(found) > 1 and found[0].suffix != ".dta":
                raise BridgeError(f"{name} could be {listed(map(str, found))}. Give the suffix.")
            return found[:1]
        for own in _with_suffix(name) or CHAIN_FORMATS.values():
            if found := own.find(name):
                return found
        pattern = str(name).replace("[", "[[]")
        if found := sorted(filter(Path.is_file, map(Path, glob.glob(pattern)))):  # noqa: PTH207
            return found
    raise BridgeError(f"File {name} not found.", Code.NO_FILE)


def _format_of(path: Path) -> ChainFormat:
    if not (head := text.read_head(path)):
        raise BridgeError(f"{path} is empty.")
    named = _with_suffix(path)
    fitting = [own for own in named or CHAIN_FORMATS.values() if own.recognises(head)]
    if special := [own for own in fitting if own is not plain_csv.CSV]:
        return special[0]
    if named:
        return (fitting or named)[0]
    if fitting and head.startswith(b'".chain"'):
        return plain_csv.CSV
    raise BridgeError(f"{path} is in no format of chains that is known: {_suffixes()}.")


def _suffixes() -> str:
    known = dict.fromkeys(own.suffixes[0] for own in CHAIN_FORMATS.values())
    return listed(known, len(known))


def sources(names: Sequence[Path]) -> list[tuple[Path, str]]:
    """Each file that the names stand for, with any part that was chosen after a #."""
    split = [files.split_part(name) for name in names]
    found = [(path, part) for name, part in split for path in _located(name)]
    seen = set()
    for path, part in found:
        if (key := (path.resolve(), part)) in seen:
            raise BridgeError(f"{path} is named twice, which would count its draws twice.")
        seen.add(key)
    if not found:
        raise BridgeError("A file of chains is needed.")
    return found


def read_chains(names: Sequence[Path], reading: Reading | None = None) -> Chains:
    """The chains of all the files together. What the user should know goes to `reading.notes`."""
    reading, sheets = reading or Reading(), list[Sheet]()
    found = [(_format_of(path), part, path) for path, part in sources(names)]
    for (own, part), group in itertools.groupby(found, lambda source: source[:2]):
        paths = [path for _, _, path in group]
        if part and not own.has_parts:
            raise BridgeError(f"{paths[0]} has no objects to choose from, so no #{part}.")
        sheets += own.read(paths, replace(reading, part=part))
    reading.origins += [sheet.origin for sheet in sheets]
    if reading.origins != list(map(str, names)):
        reading.notes.insert(0, f"The draws are from {listed(reading.origins, _MOST_FILES_NAMED)}.")
    return assembled(sheets, reading)


@dataclass(frozen=True)
class Destination:
    """Where chains are to be saved, and in which format."""

    path: Path
    format: ChainFormat
    replace: bool

    @classmethod
    def of(cls, path: Path, to: str | None, replace: bool) -> "Destination":
        """As in Stata, only a name with no suffix is given one: its format's, by default .dta.

        In a format that has a file for each chain, any other name is the stem of the set.
        """
        named = _with_suffix(path)
        if to is not None and not with_plugins(lambda: CHAIN_FORMATS.get(to)):
            known = f" There are {listed(CHAIN_FORMATS, len(CHAIN_FORMATS))}."
            raise BridgeError(f"{to} is not a format.{suggestion(to, CHAIN_FORMATS) or known}")
        if not named and path.suffix.lower() in files.DATA_READERS:
            raise BridgeError(f"Cannot save {path}: chains are saved as {_suffixes()}.")
        own = CHAIN_FORMATS[to] if to else [*named, stata.SIMULATION][0]
        if named and own not in named:
            raise BridgeError(f"Cannot save {path} as {to}, whose files end in {own.suffixes[0]}.")
        own.check()
        is_folder = own is coda.CODA and path.is_dir()
        is_one_file = path.suffix and own.paths(path, [1, 2]) == [path]
        is_whole = named or is_folder or is_one_file
        return cls(path if is_whole else Path(f"{path}{own.suffixes[0]}"), own, replace)

    def check(
        self, numbers: list[int], spared: Sequence[Path], what: str = "the data"
    ) -> list[Path]:
        """Refuse now what would fail after a long run. Returns the files for those chains.

        With no numbers, it checks the files that any chains would have.
        """
        paths = self.format.paths(self.path, numbers)
        with system_errors("write", self.path):
            for path, other in itertools.product(filter(Path.exists, paths), spared):
                if other.exists() and path.samefile(other):
                    raise BridgeError(
                        f"Saving the draws as {path} would overwrite {what}. Use another name."
                    )
            for path in paths:
                files.check_writable(path, self.replace)
            there = [*filter(Path.is_file, [self.path]), *self.format.find(self.path)]
            stale = [str(path) for path in there if path not in paths]
        if stale and numbers and len(paths) > 1:
            raise BridgeError(
                f"{listed(stale)} would be taken for these chains, or more of them. "
                "Remove what is left of the earlier set, or use another name."
            )
        return paths

    def write(self, chains: Chains) -> tuple[list[Path], list[str]]:
        """The files, and notes on what they could not hold."""
        paths = self.check(chains.numbers, [])
        with files.atomic_paths(paths, self.replace) as drafts:
            notes = self.format.write(chains, drafts)
        had = _contents(chains)
        if lost := [words for kind in self.format.lacks for words in had[kind]]:
            notes.append(
                Loss(f"Left out, as {self.format.title} has no place for it: {listed(lost, 9)}.")
            )
        return paths, notes


def _contents(chains: Chains) -> dict[str, list[str]]:
    """In words, whatever these chains have of what some formats lack."""
    record, series = chains.record, columns.series_of(chains)
    densities = {columns.LOG_LIKELIHOOD: "log likelihood", columns.LOG_POSTERIOR: "log posterior"}
    statistics = [f"the sampler statistics ({listed(record.statistics)})"] * bool(record.statistics)
    length = record.warmup.draws.shape[1] if record.warmup else 0
    return {
        "series": [f"the {words}" for key, words in densities.items() if key in series]
        + statistics,
        "warmup": [f"the warm-up of {counted(length, 'draw')} a chain"] * bool(length),
        "axes": ["the names of the arrays' dimensions"] * bool(record.axes),
        "layout": ["the base levels and omitted terms"] * (chains.layout != chains.names),
        "fit": ["the fit's metadata (its command, seed and results)"] * bool(chains.metadata),
    }
