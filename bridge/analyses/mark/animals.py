"""The sample of a study: a row for each history in each group, with its covariates."""

from dataclasses import replace

import numpy as np

from bridge.analyses.mark.histories import CJS, KNOWN_FATE, parse_histories
from bridge.analyses.mark.inp import HISTORY, InputFile, frequency_name
from bridge.analyses.mark.options import GROUP, TIME, TREND, Form, Study
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError, Code, counted, listed
from bridge.formats.dataset import Column, Dataset
from bridge.model.expressions import Scope
from bridge.model.levels import level_text
from bridge.model.sample import Sample, select_sample
from bridge.model.variables import Variables
from bridge.syntax.model import Qualifiers
from bridge.syntax.varlist import Atom

OUTCOME = Atom("_encounters")
_EXACT_DIGITS = {"float": 7, "double": 15}


class Animals:
    def __init__(
        self, study: Study, variables: Variables, qualifiers: Qualifiers, file: InputFile | None
    ) -> None:
        self._study, self._file, self._given = study, file, variables
        self.notes: list[str] = []
        history = HISTORY if file else variables.resolve(study.history)
        counts, group = self._group_columns()
        self._blank = Column(np.broadcast_to(0.0, variables.data.row_count))
        self._own = dict.fromkeys([TIME, *study.time_variables], self._blank)
        self._own[GROUP] = variables.column(group) if group else self._blank
        self._has_groups = bool(group) or len(counts) > 1
        self.forms = {name: self.resolved(form) for name, form in study.forms.items()}
        names = {x.name: x for form in self.forms.values() for term in form.terms for x in term}
        covariates = [name for name in names if name not in self._own]
        needed = [Atom(name) for name in (history, *counts, *filter(None, [group]), *covariates)]
        chosen = select_sample(variables, qualifiers, needed)

        records, groups, signed = self._spread(chosen, counts)
        words, codes = self._words(history, records)
        self.histories = parse_histories(
            words,
            np.bincount(codes, np.abs(signed)).astype(float),
            study.kind,
            lambda own: self._where(records[codes == own][0]),
            study.is_forced,
        )
        self.notes += self.histories.notes
        self.codes: Ints = codes
        """The place of each row's history."""
        self.is_lost = (signed < 0) & (study.kind == CJS)
        self.frequencies: Floats = np.abs(signed)

        columns = {name: variables.column(name) for name in covariates} | self._own
        data = replace(variables.data, columns=columns)
        is_repeated = bool((np.diff(records) == 0).any())
        data = data.reordered(records) if is_repeated else data
        rows = np.arange(len(records)) if is_repeated else records
        keys = self.histories.keys[codes] + self.is_lost / 2
        added = {OUTCOME.name: Column(_placed(keys, rows, data))}
        if len(counts) > 1:
            labels = dict(enumerate(study.groups or counts, 1))
            added[GROUP] = Column(_placed(groups + 1, rows, data), labels)
        data = replace(data, columns=data.columns | added)
        scope = Scope(Variables(data, variables.constants), rows)
        self.used = [OUTCOME, *(Atom(name) for name in names if name in (*covariates, GROUP))]
        # A live Stata takes these rows out of e(sample), and knows nothing of a file's.
        asked = () if file else select_sample(variables, qualifiers, []).scope.rows
        surplus = np.setdiff1d(asked, records).astype(np.int64)
        self.sample = Sample(scope, self.frequencies, chosen.dropped, chosen.notes, [], surplus)
        self.intervals = np.array(study.intervals or [1.0] * self.histories.intervals)
        if len(self.intervals) != self.histories.intervals:
            raise BridgeError(
                f"intervals() has {counted(len(self.intervals), 'length')}, but the histories "
                f"have {counted(self.histories.intervals, 'interval')}."
            )

    def _group_columns(self) -> tuple[list[str], str]:
        """The variables that hold frequencies, and the one that holds the group."""
        study, variables = self._study, self._given
        if self._file:
            return list(map(frequency_name, range(len(study.groups) or 1))), ""
        counts = variables.named(study.frequencies)
        if len(counts) > 1 and study.groups:
            raise BridgeError("groups() is not allowed where each group has its own frequencies().")
        if study.groups:
            return counts, variables.resolve(study.groups[0])
        return counts, GROUP * (len(counts) < 2 and GROUP in variables.data.columns)

    def resolved(self, form: Form) -> Form:
        """With full names. Time, group and text are factors, unless they are written with c."""
        columns = {
            k: x for k, x in self._given.data.columns.items() if k[0] != "_" or not self._file
        }
        variables = Variables(Dataset(columns | self._own, 0))

        def with_trend(atom: Atom) -> Atom:
            """Time is RMark's name for the trend, and T is MARK's."""
            if atom.name == TREND or (atom.name == "T" and "T" not in variables.data.columns):
                is_factor = atom.name in form.marked or atom.levels
                return replace(atom, name=TIME, kind="i" if is_factor else "c")
            if atom.name.lower() == TIME and atom.name not in variables.data.columns:
                raise BridgeError(f"For {atom.name}, write time, a factor, or c.time, the trend.")
            return atom

        def marked(atom: Atom) -> Atom:
            if atom.name == GROUP and not self._has_groups:
                raise BridgeError("The model has group, but there is only one. Give groups().")
            is_factor = atom.name in (TIME, GROUP) or variables.column(atom.name).is_text
            return replace(atom, kind=atom.kind or ("i" if is_factor else "c"))

        written = variables.expand(tuple(map(with_trend, term)) for term in form.terms)
        terms = (tuple(map(marked, term)) for term in written)
        return replace(form, terms=list(dict.fromkeys(terms)))

    def _where(self, record: int) -> str:
        return self._file.where(record) if self._file else f"Observation {record + 1}"

    def _spread(self, chosen: Sample, counts: list[str]) -> tuple[Ints, Ints, Floats]:
        """The record, group and frequency of each that is not 0."""
        scope, weights = chosen.scope, chosen.counts
        table = np.column_stack([scope.numbers(Atom(name)) for name in counts] or [weights])
        for row, column in np.argwhere((table != np.floor(table)) | (abs(table) > 2**53))[:1]:
            raise BridgeError(
                f"{self._where(scope.rows[row])}: the frequency {table[row, column]:g} is not a "
                "whole number." + " Is it a covariate?" * bool(self._file)
            )
        if not table.any():
            raise BridgeError("There are no animals: every frequency is 0.", Code.NO_OBSERVATIONS)
        rows, groups = np.nonzero(table)
        return scope.rows[rows], groups, table[rows, groups]

    def _words(self, name: str, records: Ints) -> tuple[list[str], Ints]:
        """The distinct histories, in the order in which they come, and each row's."""
        column = self._given.column(name)
        values, first, codes = np.unique(column.values[records], True, True)
        order = np.argsort(first)
        values, codes = values[order], np.argsort(order)[codes]
        if column.is_text:
            return [column.labels[int(value)].strip() for value in values], codes
        storage = "float" if column.values.dtype == np.float32 else column.storage
        limit = 10.0 ** _EXACT_DIGITS.get(storage, 15)
        if not ((values >= 0) & (values < limit) & (values == np.floor(values))).all():
            raise BridgeError(f"Variable {name} holds numbers. Histories must be read as text.")
        if storage == "double" and column.values.dtype.kind == "f" and self._study.kind == CJS:
            raise BridgeError(
                f"Variable {name} holds decimal numbers, in which a history such as 110. or 1.00 "
                "has lost occasions. Give the histories as text, or in an .inp file; or store "
                "them as integers if none has a dot."
            )
        width = len(str(int(values.max())))
        width += width % 2 * (self._study.kind == KNOWN_FATE)
        self.notes.append(f"{name} holds numbers, so leading zeros were added, to {width} digits.")
        return [str(int(value)).zfill(width) for value in values], codes

    def summary(self) -> list[str]:
        study, scope, count = self._study, self.sample.scope, self.histories.intervals
        occasions = counted(count + 1, "occasion") if study.kind == CJS else ""
        lines = [
            f"{occasions or counted(count, 'interval')}, {counted(self.sample.size, 'animal')}"
        ]
        if lost := int(self.frequencies @ self.is_lost):
            lines[0] += f", {lost:,} lost on capture"
        if self._has_groups:
            labels = scope.variables.column(GROUP).shown_labels
            levels, codes = np.unique(scope.coded(Atom(GROUP)).value, return_inverse=True)
            sizes = zip(levels, np.bincount(codes, self.frequencies), strict=True)
            named = (f"{labels.get(int(x), level_text(x))} ({size:,.0f})" for x, size in sizes)
            lines.append(f"Groups: {listed(named, 20)}")
        if self._file and (more := [x for x in self._given.data.columns if x[0] != "_"]):
            lines.append(f"Covariates: {' '.join(more)}")
        if study.intervals:
            lengths = " ".join(f"{length:g}" for length in study.intervals)
            lines.append(f"Intervals: {lengths}; survival is for one unit of time")
        return lines


def _placed(values: Floats | Ints, rows: Ints, data: Dataset) -> Floats:
    whole = np.full(data.row_count, np.nan)
    whole[rows] = values
    return whole
