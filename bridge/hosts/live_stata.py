"""A running Stata, as commands see it: its data, scalars, programs and random numbers."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.commands.remaking import Origin, remake_draws
from bridge.commands.setup import could_mean
from bridge.errors import BridgeError, Code, listed
from bridge.evaluators.contract import Contract
from bridge.evaluators.host import Host
from bridge.evaluators.programs import Evaluated, Program
from bridge.evaluators.stata.reader import Line, read_listing
from bridge.evaluators.stata.translate import StataProgram
from bridge.formats.dataset import Column, Dataset
from bridge.formats.dta import read_dta
from bridge.formats.dta_bytes import write_columns
from bridge.graph.ops import LARGEST
from bridge.hosts.kept_draws import DrawStore
from bridge.hosts.protocol import Channel, Fields
from bridge.model.sample import Sample
from bridge.model.variables import label_of
from bridge.report.estimates import wrapped
from bridge.report.result import Table
from bridge.report.smcl import escaped
from bridge.syntax.model import Formula, Qualifiers

_LONGEST_NAME, _MOST_CELLS = 32, 2_000_000
_MISSING = 2.0**1023


def number_from(text: str) -> float:
    """Stata's exact format, %21x: `+1.8000000000000X+001` is 3."""
    mantissa, mark, exponent = text.strip().upper().partition("X")
    value = math.ldexp(float.fromhex(mantissa), int(exponent, 16)) if mark else math.nan
    return value if abs(value) < LARGEST else math.nan


def number_for(value: float) -> str:
    return repr(float(value)) if abs(value) < LARGEST else "."


def matrix_fields(channel: Channel, name: str, table: Table) -> Iterator[tuple[str, str]]:
    """The cells go in a file of doubles, row after row, which Stata reads in one statement."""
    cells = np.where(np.abs(table.values) < LARGEST, table.values, _MISSING)
    yield "matrix", f"{name} {len(table.rows)} {len(table.columns)}"
    yield "cells", channel.attach(cells.astype(float).tobytes())
    yield "rownames", " ".join(table.rows)
    yield "colnames", " ".join(f'"{x}"' if re.search(r"[ (]", x) else x for x in table.columns)


def _taken(path: Path) -> Dataset:
    """A large file's columns would otherwise be read only when used, after it has gone."""
    data = read_dta(path)
    data.read(data.columns)
    path.unlink()
    return data


def show(channel: Channel, kind: str, text: str) -> None:
    if lines := [line for part in text.splitlines() for line in wrapped(part) or [""]]:
        channel.send("show", [(kind, escaped(line)) for line in lines])


def keep_draws(channel: Channel, chains: Chains, command: str) -> str:
    """Return the name of a private file with the draws. Results are posted even without one."""
    try:
        return str(DrawStore(channel.folder).keep(chains, command))
    except BridgeError as error:
        show(channel, "error", f"The draws could not be kept for later commands. {error}")
        return ""


class LiveStata(Host):
    shows_graphs = True

    def __init__(self, channel: Channel, request: dict[str, str]) -> None:
        super().__init__()
        self.channel, self.request = channel, request
        self.default_storage = request["type"]
        self._look_up, self._source = cache(self._ask_for), cache(self._ask_for_source)

    def _ask_for(self, name: str) -> Fields:
        if not re.fullmatch(r"[^\W\d]\w{0,31}|[rec]\(\w{1,32}\)", name):
            return []
        number = f"scalar({name})" if name.isidentifier() else name
        return self.channel.ask("lookup", [("name", name), ("number", number)])

    def scalar(self, name: str) -> float | None:
        found = dict(self._look_up(name))
        return number_from(found["scalar"]) if "scalar" in found else None

    def matrix(self, name: str) -> Floats | None:
        rows = [value.split() for key, value in self._look_up(name) if key == "row"]
        return np.array([list(map(number_from, row)) for row in rows]) if rows else None

    def macro(self, name: str) -> str:
        return dict(self._look_up(name)).get("global", "")

    def program(self, name: str) -> Line | None:
        return self._source(name)

    def _ask_for_source(self, name: str) -> Line | None:
        """A program in memory beats one in a file, as it does when Stata runs it."""
        if len(name) > _LONGEST_NAME:
            return None
        found = dict(self.channel.ask("source", [("name", name)]))
        path = Path(found["file"]).expanduser() if "file" in found else None
        if path and path.resolve().is_relative_to(Path(self.request["base"]).resolve()):
            raise BridgeError(f"Command {name} has no translation.")
        filed = self.program_in(path, name)
        log = self.channel.folder / found.get("listing", "none")
        text = log.read_text("utf-8", "replace") if log.is_file() else ""
        program = read_listing(text, name) or filed
        if program and path:
            self.families[program.file] = self.families[str(path)]
        if program is None and "listing" in found:
            raise BridgeError(
                f"Stata does not show the text of {name} under quietly or capture. "
                f"Leave those out, or keep the program in {name}.ado."
            )
        return program

    def data_for(self, qualifiers: Qualifiers, command: str | None) -> tuple[Qualifiers, Dataset]:
        """Stata works out if, in and the weights, which may use any of its functions."""
        request, names = self.request, self.request["variables"].split()
        wanted = set(names) if command is None else could_mean(command, names)
        wanted |= {request["time"], request["panel"]}
        condition, rows, weight = qualifiers.condition, qualifiers.rows, qualifiers.weight
        written = [f"if {condition.text}" if condition else "", f"in {rows}" if rows else ""]
        fields = [
            ("qualifiers", " ".join(written).strip()),
            ("weight", weight.text if weight else "1"),
            ("keep", " ".join(name for name in names if name in wanted)),
        ]
        if code := dict(self.channel.ask("export", fields)).get("failed"):
            asked = filter(None, [*written, f"the weight {weight.text}" if weight else ""])
            raise BridgeError(f"Stata could not work out {listed(asked)}.", int(code))
        data = _taken(self.channel.folder / "data.dta")
        chosen, weights = (
            np.asarray(data.columns[request[k]].values, float) for k in ("touse", "weight")
        )
        absent = Column(np.empty(0), problem="it was not exported")
        return (
            Qualifiers(
                Formula(condition.text if condition else f"_n in {rows}", chosen),
                None,
                weight and Formula(weight.text, weights),
            ),
            replace(data, columns={name: data.columns.get(name, absent) for name in names}),
        )

    def seed(self) -> int:
        return int(number_from(dict(self.channel.ask("seed"))["uniform"]) * 2**31)

    def active_chains(self) -> Chains | None:
        if "e_draws" not in self.request:
            return None
        return self._recall_draws(self.request, "the active results", "e(sample)")

    def stored_names(self) -> list[str]:
        return dict(self.channel.ask("stored", [("name", "_all")]))["names"].split()

    def stored_chains(self, name: str) -> Chains | None:
        if not re.fullmatch(r"[^\W\d]\w{0,31}", name):
            return None
        found = dict(self.channel.ask("stored", [("name", name)]))
        if found and "e_draws" not in found:
            raise BridgeError(f"The results {name} were not fitted by bridge.", Code.NO_ESTIMATES)
        return self._recall_draws(found, name, f"_est_{name}") if found else None

    def _recall_draws(self, e: dict[str, str], name: str, sample_marker: str) -> Chains:
        """Stata's e() holds no draws, but their file's name, their fingerprint and their origin."""
        line, fingerprint = e["e_cmdline"], e["e_run"]
        if chains := DrawStore(self.channel.folder).find(Path(e["e_draws"]), fingerprint, line):
            return chains
        lost = f"The draws of {name} are no longer in {e['e_draws'] or 'any file'}"
        if (origin := Origin.from_json(e["e_origin"])) is None:
            raise BridgeError(f"{lost}. Run their command again: {line}", Code.NO_FILE)
        show(self.channel, "line", f"note: {lost}: making them again.")
        markers: list[str | None] = [None]
        if sample_marker in ("e(sample)", *self.request["variables"].split()):
            markers.append(sample_marker)
        hosts = [_Rerun(self.channel, self.request, marker) for marker in markers]
        try:
            chains = remake_draws(hosts, line.removeprefix("bridge "), origin, fingerprint)
        except BridgeError as error:
            raise BridgeError(
                f"{lost}, and cannot be made again. {error} "
                f"Their seed was {origin.seed}, and their command: {line}",
                Code.NO_FILE,
            ) from None
        keep_draws(self.channel, chains, line)
        return chains

    def mark_sample(self, sample: Sample, is_fitting: bool) -> None:
        required, rows = list(map(label_of, sample.required)), sample.surplus + 1
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
        fields = [("required", " ".join(required)), ("fitting", "1" * is_fitting)]
        fields += [("without", f"{run[0]}/{run[-1]}") for run in runs]
        count = int(number_from(dict(self.channel.ask("sample", fields))["rows"]))
        if required and count != len(sample.scope.rows):
            raise BridgeError(
                f"Stata counts {count:,} observations in the sample, where the engine counts "
                f"{len(sample.scope.rows):,}. Check {listed(required)}."
            )

    def evaluator(self, contract: Contract) -> Program:
        return _LiveProgram(contract, self)


class _Rerun(LiveStata):
    """Stata, for a command that is run again only for its draws, and leaves e() alone.

    A `marker` of the sample stands in for if and in, which may read results that have changed.
    """

    def __init__(self, channel: Channel, request: dict[str, str], marker: str | None) -> None:
        super().__init__(channel, request)
        self._sample_marker = marker

    def data_for(self, qualifiers: Qualifiers, command: str | None) -> tuple[Qualifiers, Dataset]:
        if self._sample_marker:
            qualifiers = replace(qualifiers, condition=Formula(self._sample_marker), rows=None)
        return super().data_for(qualifiers, command)

    def active_chains(self) -> Chains | None:
        return None

    def mark_sample(self, sample: Sample, is_fitting: bool) -> None:
        super().mark_sample(sample, is_fitting=False)


class _LiveProgram(StataProgram):
    is_callable, batch = True, 250

    def __init__(self, contract: Contract, stata: LiveStata) -> None:
        super().__init__(contract, stata)
        self._stata, self._members = stata, [*contract.coefficients, *contract.scalars]
        designs = [] if contract.lists_effects else contract.calling.designs
        self._effects = {j: own.effects for j, own in enumerate(designs, 1) if own.effects}
        if self._effects:
            rows = contract.declared.parameters.variables.data.row_count * len(self._effects)
            self.batch = max(1, min(self.batch // len(self._effects), _MOST_CELLS // rows))

    def _write_effects(self, values: Floats) -> None:
        """What the random effects add to each predictor, as a variable for each point."""
        scope = self.contract.declared.sample.scope
        parts = np.zeros((len(self._effects), len(values), scope.variables.data.row_count))
        for part, terms in zip(parts, self._effects.values(), strict=True):
            part[:, scope.rows] = sum(term.at(values) for term in terms)
        names = [f"__bridge{j}_{k + 1}" for j in self._effects for k in range(len(values))]
        columns = list(parts.reshape(len(names), -1))
        write_columns(self._stata.channel.folder / "effects.dta", names, [columns])

    def evaluate(self, values: Floats) -> Evaluated:
        found = self._ask(values, self._style_at(values)).T
        return Evaluated(found[0], found[1], found[2], found[3] != 0)

    def by_row(self, values: Floats) -> Floats:
        """Stata saves a variable for each point, with the rows in the data's own order."""
        if (style := self._style_at(values)) == "total":
            raise BridgeError(
                f"LOO and WAIC need a value for each observation, and {self.name} gives a total. "
                "Have it fill its first argument as a variable, or let it be translated."
            )
        found = []
        for start in range(0, len(values), self.batch):
            if self._ask(batch := values[start:][: self.batch], style, keeps_rows=True)[:, 3].any():
                raise BridgeError(f"Evaluator {self.name} fails at some of its own draws.")
            saved = _taken(self._stata.channel.folder / "rows.dta").columns.values()
            order, *columns = (np.asarray(column.values, float) for column in saved)
            assert len(columns) == len(batch)
            found.append(np.array(columns)[:, np.argsort(order)])
        return np.concatenate(found)

    def _style_at(self, values: Floats) -> str:
        if self.style is None:
            # Without its text, only a trial shows which convention a program follows.
            fitting = (
                x
                for x in self.styles
                if self._ask(values[:1], x)[0, 3:].tolist() == [0, x != "total"]
            )
            self.style = next(fitting, "total")
        return self.style

    def failure(self, point: Floats) -> BridgeError:
        """It is run again, so that Stata shows its own message."""
        code = int(self._ask(point[None], self.style or "total", shows_errors=True)[0, 3]) or None
        how = f" with r({code})" if code else ""
        return BridgeError(f"Evaluator {self.name} failed{how} at {self.shown(point)}.", code)

    def _ask(
        self, values: Floats, style: str, shows_errors: bool = False, keeps_rows: bool = False
    ) -> Floats:
        """[point; its result, log prior, r(N), return code, and whether it gave a variable]."""
        self.evaluations, self.round_trips = self.evaluations + len(values), self.round_trips + 1
        found = []
        fields = [("keeps", "1" * keeps_rows), *self._fields(values, style, shows_errors)]
        for key, text in self._stata.channel.ask("evaluate", fields):
            if key == "failed":
                found.append([math.nan, math.nan, math.nan, int(text), False])
            else:
                found.append([*map(number_from, text.split()), 0, key == "rows"])
        return np.array(found)

    def _fields(self, values: Floats, style: str, shows_errors: bool) -> Iterator[tuple[str, str]]:
        contract, request = self.contract, self._stata.request
        weight = request["weight"] if contract.declared.sample.weight else ""
        yield "program", contract.statement.program
        yield "style", style
        if self._effects:
            self._write_effects(values)
            yield "effects", " ".join(map(str, self._effects))
        yield "errors", "shown" if shows_errors else "hidden"
        for name, text in (
            contract.macros | {"MH_touse": request["touse"], "MH_w": weight}
        ).items():
            yield from (("name", name), ("global", text))
        if style != "total" and contract.statement.gives_posterior:
            yield "argument", "prior"
        for equation in contract.equations:
            yield "predictor", " ".join(contract.predictor_macros(equation))
        yield from [("argument", "scalar")] * len(contract.scalars)
        for macro, members in (("MH_b", contract.coefficients), ("MH_p", contract.scalars)):
            if members:
                names = [str(member) for member in members]
                zeros = Table(["y1"], names, np.zeros((1, len(names))))
                yield from matrix_fields(self._stata.channel, macro, zeros)
        positions = contract.declared.parameters.positions
        padded = np.column_stack([values, np.zeros(len(values))])
        for point in padded[:, [positions.get(member, -1) for member in self._members]].tolist():
            yield "point", " ".join(map(number_for, point))
