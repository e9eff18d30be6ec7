"""What the subcommands share: the sample, the scales of priors, the draws and the result."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.chains.diagnostics import diagnose
from bridge.commands.analyses.bayesfactor.display import OVERFLOW
from bridge.commands.saving import apply_saving, check_saving
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.model.sample import Sample, select_sample
from bridge.model.variables import Variables, is_number, label_of
from bridge.post.summary import summarise
from bridge.report.estimates import paragraphs, summary_table
from bridge.report.posterior import titled
from bridge.report.result import Result, Table
from bridge.sampling.streams import Purpose, stream
from bridge.syntax import scan
from bridge.syntax.model import split_qualifiers
from bridge.syntax.options import Options
from bridge.syntax.reporting import parse_reporting
from bridge.syntax.simulation import LARGEST_SEED
from bridge.syntax.varlist import Atom, Term, parse_varlist

_OF_DRAWS = ["rseed", "nchains", "SAVing", "CLEVel", "hpd"]
_DRAWS, _FEWEST_DRAWS = 10_000, 10
_SCALES = 1e-6, 1e6
_MOST_OBSERVATIONS = 10**11
_LARGEST_ERROR, _LEAST_ESS_SHARE = 0.05, 0.05

Draw = Callable[[np.random.Generator, int], dict[str, Floats]]


@dataclass(frozen=True)
class Findings:
    """The first table holds the comparisons that were asked for."""

    paragraphs: list[str]
    tables: dict[str, Table]
    scalars: dict[str, float]
    macros: dict[str, str]
    draw: Draw
    drawn_from: str
    labels: Mapping[str, str] = field(default_factory=dict)
    """Of the levels in the names of draws."""


def prior_scale(text: str | None, option: str, medium: float, **more: float) -> float:
    """Each named scale is the one before it times the root of two."""
    named = {"medium": medium, "wide": medium * math.sqrt(2), "ultrawide": 2 * medium, **more}
    word = scan.unquote(text or "medium")
    if word in named or (is_number(word) and _SCALES[0] <= float(word) <= _SCALES[1]):
        return named.get(word) or float(word)
    raise BridgeError(
        f"{option}() takes {', '.join(named)} or a number from {_SCALES[0]:g} to "
        f"{_SCALES[1]:g}, not {text}."
    )


def as_factor(atom: Atom) -> Atom:
    """Without its base level, which makes no difference here."""
    if atom.kind == "c" or atom.levels or atom.omitted_levels:
        raise BridgeError(
            f"{atom.name} must be a factor with all its levels here: continuous variables and "
            "chosen levels are not supported."
        )
    return Atom(atom.name, shift=atom.shift)


@dataclass(frozen=True)
class Levels:
    """Any distinct values are levels, whole or not."""

    name: str
    codes: Ints
    values: Floats
    labels: Mapping[int, str]

    @classmethod
    def of(cls, atom: Atom, sample: Sample) -> "Levels":
        variables, name = sample.scope.variables, label_of(atom)
        values, codes = np.unique(sample.scope.within(variables.codes(atom)), return_inverse=True)
        if len(values) < 2:
            raise BridgeError(f"{name} has only one level in the sample.")
        return cls(name, codes, values, variables.column(atom.name).shown_labels)

    def word(self, place: int) -> str:
        return self.labels.get(self.values[place]) or f"{self.values[place]:.10g}"

    @cached_property
    def numbers(self) -> list[int]:
        """In the names of draws: the values if Stata could write them so, or else from 1."""
        are_whole = ((self.values >= 0) & (self.values < 2**53) & (self.values % 1 == 0)).all()
        return list(map(int, self.values if are_whole else range(1, len(self.values) + 1)))


class Request:
    def __init__(self, state: State, name: str, text: str, own: Sequence[str]) -> None:
        self.command, self._state, self._text = f"bayesfactor {name}", state, text
        main, rest = scan.partition(text, ",")
        self.options = options = Options(rest, self.command, [*own, "draws", *_OF_DRAWS])
        self.main, self.qualifiers = split_qualifiers(main)
        self._notes: list[str] = []
        self.draw_count = (
            _DRAWS if options.is_bare("draws") else options.integer("draws", _FEWEST_DRAWS)
        )
        for option in map(str.lower, _OF_DRAWS):
            if option in options and not self.draw_count:
                raise BridgeError(f"Option {option} needs draws. The Bayes factors use no seed.")
        self._chain_count = options.integer("nchains", 1, limits.CHAINS) or 1
        self._seed = options.integer("rseed", 0, LARGEST_SEED)
        self._reporting = parse_reporting(options)
        if self._reporting.saving:
            check_saving(self._reporting.saving, state.data_file, self._chain_count)

    @cached_property
    def variables(self) -> Variables:
        self.qualifiers, data = self._state.data_for(self.qualifiers, self._text)
        return Variables(data, self._state.host)

    def terms(self, text: str) -> list[Term]:
        terms = self.variables.expand(parse_varlist(text))
        if any(atom.latent or atom.omitted for term in terms for atom in term):
            raise BridgeError(f"U[g] and o. are not supported by {self.command}: {text}")
        return terms

    def measured(self, term: Term) -> Atom:
        if len(term) > 1 or term[0].kind == "i":
            name = "#".join(map(label_of, term))
            raise BridgeError(f"The outcome {name} cannot be a factor or an interaction.")
        return term[0]

    def sample(self, used: Iterable[Atom]) -> Sample:
        variables = self.variables
        sample = select_sample(variables, self.qualifiers, used)
        check_size(sample.size)
        self._notes += sample.notes
        return sample

    def check_room(self, parameters: int) -> None:
        """For the draws, if any are asked for."""
        if self.draw_count:
            limits.refuse_past(limits.PARAMETERS, parameters, "parameters to draw")
            numbers = parameters * self.draw_count * self._chain_count
            limits.refuse_past(limits.CELLS // 10, numbers, "numbers in the draws")

    def result(self, found: Findings) -> Result:
        first = next(iter(found.tables.values()))
        scalars, texts, remarks = dict(found.scalars), list(found.paragraphs), _remarks(first)
        if scalars.setdefault("k_models", len(first.rows)) == 1:
            scalars |= dict(zip(first.columns, first.values[0].tolist(), strict=True))
        texts[-1] = "\n".join(filter(None, [texts[-1], paragraphs("Note", remarks)]))
        macros = found.macros | {"cmdline": f"{self.command} {self._text}"}
        result = Result(
            self.command, "\n\n".join(texts), self._notes + remarks, scalars, macros, found.tables
        )
        return self._with_draws(result, found, self.draw_count) if self.draw_count else result

    def _with_draws(self, result: Result, found: Findings, count: int) -> Result:
        state, reporting = self._state, self._reporting
        seed = state.next_seed() if self._seed is None else self._seed
        made = [
            found.draw(stream(seed, Purpose.SAMPLING, k), count) for k in range(self._chain_count)
        ]
        names, unknown = list(made[0]), np.full((len(made), count), np.nan)
        draws = np.array([np.column_stack(list(chain.values())) for chain in made])
        metadata = {
            "scalars": {"burnin": 0, "thinning": 1},
            "shown": {"level_labels": found.labels},
        }
        chains = Chains(names, draws, unknown, unknown, names, metadata)
        table = summarise(chains, diagnose(draws), reporting)
        shown = summary_table(table, names, found.labels, reporting.level, reporting.hpd)
        sizes = zip(names, table.column("ess_bulk"), strict=True)
        slow = [f"{{{name}}}" for name, ess in sizes if ess < _LEAST_ESS_SHARE * unknown.size]
        remarks = [f"The draws of {listed(slow)} mix slowly: see bayesstats ess."] * bool(slow)
        heading = titled(f"Draws {found.drawn_from}", [("Draws", f"{unknown.size:,}")])
        text = "\n\n".join(filter(None, [result.text, heading, shown, paragraphs("Note", remarks)]))
        state.loaded, state.estimates, state.posted = chains, None, None
        scalars = {"mcmcsize": unknown.size, "nchains": len(made), "seed": seed}
        with_draws = Result(
            result.command,
            text,
            result.notes + remarks,
            result.scalars | scalars | {"clevel": reporting.level, "hpd": int(reporting.hpd)},
            result.macros,
            result.raw_tables | {"summary": table},
        )
        return apply_saving(state, with_draws, reporting.saving)


def check_size(observations: float) -> None:
    """Beyond the limit, rounding would reach the digits that are shown."""
    limits.refuse_past(_MOST_OBSERVATIONS, int(observations), "observations")


def _remarks(table: Table) -> list[str]:
    if not (errors := table.column("error")).max() <= _LARGEST_ERROR:
        raise BridgeError(
            f"The Bayes factor of {table.rows[int(errors.argmax())]} cannot be found to within "
            f"{_LARGEST_ERROR:.0%}: the data leave almost no error, or cannot tell the terms apart."
        )
    overflows = bool(np.abs(table.column("logbf")).max() > OVERFLOW)
    return ["A Bayes factor is too far from 1 to be stored as a number: use logbf."] * overflows
