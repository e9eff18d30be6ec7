"""One use of an estimation command, and the registry of those commands."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.model.sample import select_sample
from bridge.model.variables import Variables, label_of
from bridge.syntax import scan
from bridge.syntax.model import (
    Definition,
    Equation,
    Formula,
    ModelStatement,
    PriorStatement,
    Qualifiers,
    submodel_of,
)
from bridge.syntax.options import Options
from bridge.syntax.prefix import DefaultPriors, Prefixed
from bridge.syntax.varlist import Atom, Term, parse_varlist


@dataclass(frozen=True)
class Estimator:
    spelling: str
    title: str
    likelihood: Callable[["Call"], str]
    """As it would stand in likelihood(), without the offset. It may also change the Call."""
    options: tuple[str, ...] = ()
    ratios: Mapping[str, str] = field(default_factory=dict)
    """The headings of exponentiated tables, by their option. Under "" is the default's."""
    unsupported: tuple[str, ...] = ()
    reads: str = ""
    """Variables that it uses unasked."""
    grouping: str = ""
    """For a multilevel command: "||" if its levels are written, or "panel"."""

    @property
    def name(self) -> str:
        return self.spelling.lower()


ESTIMATORS: dict[str, Estimator] = {}


def register(estimator: Estimator) -> None:
    ESTIMATORS[estimator.name] = estimator


class Call:
    """At first the variables are an outcome and its regressors."""

    def __init__(
        self,
        estimator: Estimator,
        command: Prefixed,
        options: Options,
        variables: Variables,
        defaults: DefaultPriors,
    ) -> None:
        self.options, self.variables, self.defaults = options, variables, defaults
        self.name, self.text, self.qualifiers = (
            estimator.name,
            command.variables,
            command.qualifiers,
        )
        self.ratios = dict(estimator.ratios)
        self.constant = not options.flag("noconstant")
        self.equation: Equation | None = None
        self.condition = ""
        """Which rows it uses, beside the user's if."""
        self.weight: Formula | None = None
        self.definitions: list[Definition] = []
        self.aliases: dict[str, str] = {}
        self.effects: list[Term] = []
        self.given: tuple[PriorStatement, ...] = ()
        """The user's priors. Ours are added to them."""
        self.priors: list[PriorStatement] = []
        self.variances: dict[str, str] = {}
        """What melabel calls the variance components."""
        self.notes: list[str] = []
        self.has_sandwich = False

    def terms(self, text: str | None = None, fewest: int = 0) -> list[Term]:
        found = self.variables.expand(parse_varlist(self.text if text is None else text))
        if len(found) < fewest:
            raise BridgeError(
                f"{self.name} needs {'an outcome' if fewest < 2 else 'two outcomes'}."
            )
        return found

    @property
    def outcome(self) -> Atom:
        return self.terms(fewest=1)[0][0]

    @property
    def outcome_name(self) -> str:
        return label_of(self.outcome).replace(".", "_")

    def outcomes(self) -> tuple[Floats, Floats]:
        """Those in complete rows, with their frequencies."""
        atoms = [atom for term in (*self.terms(fewest=1), *self.effects) for atom in term]
        sample = select_sample(self.variables, self.qualifiers, atoms)
        values = sample.scope.coded(self.outcome).value
        return values, np.ones(len(values)) if sample.frequencies is None else sample.frequencies

    def needed(self, option: str) -> str:
        if (text := self.options.text(option)) is None:
            raise BridgeError(f"{self.name} needs the option {option}().")
        return text

    def form(self, name: str, text: str, is_probit: bool = False) -> str:
        """A further equation, from `varlist [, noconstant offset()]`, as an expression."""
        names, rest = scan.partition(text, ",")
        options = Options(rest, f"the equation {name}", ["NOCONStant", "OFFset"], ["het"])
        terms = self.terms(re.sub(r"(?<!\S)_cons(?!\S)", "", names))
        self.definitions.append(Definition(name, terms, not options.flag("noconstant")))
        if is_probit:
            self.has_probit(name)
        return "+".join(filter(None, [f"{{{name}:}}", options.text("offset")]))

    def has_probit(self, equation: str) -> None:
        self.defaults = replace(self.defaults, probits=(*self.defaults.probits, equation))

    def scalar_or_form(self, name: str, option: str) -> str:
        text = self.options.text(option)
        return f"{{{name}}}" if text is None else self.form(name, text)

    def passed(self, *names: str) -> str:
        """Options of the command, as suboptions of its likelihood."""
        return " ".join(self.options.in_full(name) for name in names if name in self.options)

    def statement(self, likelihood: str) -> ModelStatement:
        density, suboptions = scan.partition(likelihood, ",")
        text = f"{density}, {suboptions or ''} {self.passed('offset', 'exposure', 'weights')}"
        equation = self.equation or Equation(
            "", [*self.terms(fewest=1), *self.effects], self.constant
        )
        own = Qualifiers(Formula(self.condition) if self.condition else None, None, self.weight)
        submodels = (submodel_of([equation], text, own),)
        return ModelStatement(
            submodels, self.qualifiers, tuple(self.definitions), (*self.given, *self.priors)
        )
