"""The parameters of a model, and what a reference in braces stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge import limits
from bridge.arrays import Ints
from bridge.errors import BridgeError, suggestion
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node
from bridge.model.constraints import Correlation, Covariance
from bridge.model.covariances import lower_triangle
from bridge.model.design import Coefficient, Design
from bridge.model.variables import Variables
from bridge.report.names import set_name
from bridge.syntax import scan
from bridge.syntax.references import LATENT, Reference
from bridge.syntax.varlist import ADDED, FACTOR, Term, parse_varlist


@dataclass(frozen=True)
class Parameter:
    equation: str
    name: str
    coefficient: Coefficient | None = field(default=None, compare=False)
    among: str = field(default="", compare=False)
    """For a random effect, the name of its whole set: `U`, or in its equation `i.g`."""

    def __str__(self) -> str:
        return f"{self.equation}:{self.name}" if self.equation else self.name

    @property
    def is_sampled(self) -> bool:
        return self.coefficient is None or self.coefficient.status == "sampled"


def abridged(parameters: Iterable[Parameter]) -> list[Parameter]:
    """With one name for each set of random effects."""
    names = (
        (p.equation if p.coefficient or not p.among else "", p.among or p.name) for p in parameters
    )
    return [Parameter(*name) for name in dict.fromkeys(names)]


def braced(parameters: Iterable[Parameter]) -> str:
    """`{y:x _cons} {var} {U}`."""
    by_equation: dict[str, list[str]] = {}
    for parameter in abridged(parameters):
        by_equation.setdefault(parameter.equation, []).append(parameter.name)
    return " ".join(str(Reference(eq, " ".join(names))) for eq, names in by_equation.items())


class MatrixParameter(NamedTuple):
    """A symmetric matrix, which is sampled and listed by its lower triangle."""

    size: int
    is_correlation: bool
    members: list[Parameter]


@dataclass(frozen=True, eq=False)
class EffectSet:
    """Random effects: one for each group."""

    label: str
    """`U[g]`, or `y:i.g#c.x`."""
    groups: Term
    members: list[Parameter]
    codes: Ints
    """For each row of the sample, the place of its member, or -1 if it has none."""
    is_hidden: bool

    @property
    def is_of_factor(self) -> bool:
        """Whether they are the coefficients of an ordinary factor, such as i.g."""
        return self.groups[0].latent == FACTOR


class Use(NamedTuple):
    """A term of a linear form: effects, times some variables, times a loading."""

    effects: EffectSet
    slopes: Term
    values: Node
    """Their product, which is 0 in rows that have no effect."""
    loading: Parameter | float


class Parameters:
    """Declare them all first: the order, and so every node, is fixed when it is first needed."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self._by_equation: dict[str, dict[str, Parameter]] = {}
        self.forms: dict[str, Design] = {}
        self.starts: dict[Parameter, float] = {}
        self.matrices: dict[Parameter, MatrixParameter] = {}
        self.effects: dict[str, EffectSet] = {}
        """By the name U, or the label y:i.g."""
        self.uses: dict[str, list[Use]] = {}
        """By linear form."""

    def declare_form(self, equation: str, design: Design) -> None:
        self.forms[equation] = design
        members = self._by_equation.setdefault(equation, {})
        for own in design.coefficients:
            members[own.name] = Parameter(
                equation, own.name, own, own.is_random * set_name(own.name)
            )

    def declare(self, equation: str, name: str) -> Parameter:
        limits.refuse_past(32, max(len(name), len(equation)), f"characters in the name {name}")
        return self.add(Parameter(self.equation_named(equation), name))

    def add(self, parameter: Parameter) -> Parameter:
        members = self._by_equation.setdefault(parameter.equation, {})
        return members.setdefault(parameter.name, parameter)

    def declare_matrix(self, equation: str, name: str, size: int, is_correlation: bool) -> None:
        if (key := Parameter(self.equation_named(equation), name)) not in self.matrices:
            if not (pairs := lower_triangle(size, diagonal=not is_correlation)):
                raise BridgeError(f"The correlation matrix {{{key}}} needs two rows or more.")
            members = [self.declare(equation, f"{name}_{i + 1}_{j + 1}") for i, j in pairs]
            self.matrices[key] = MatrixParameter(size, is_correlation, members)

    def matrix_named(self, reference: Reference) -> MatrixParameter | None:
        key = Parameter(self.equation_named(reference.equation), reference.members)
        return self.matrices.get(key)

    def constraint(self, matrix: MatrixParameter) -> Covariance:
        kind = Correlation if matrix.is_correlation else Covariance
        return kind([self.positions[member] for member in matrix.members], matrix.size)

    def cells(self, reference: Reference) -> list[list[Node]] | None:
        if (matrix := self.matrix_named(reference)) is None:
            return None
        return self.constraint(matrix).cells(list(map(self.scalar, matrix.members)))

    def equation_named(self, word: str) -> str:
        """An equation may be named as loosely as the variable that it is named after."""
        word = self.variables.aliases.get(word, word.replace(".", "_"))
        if word and word not in self._by_equation:
            found = self.variables.candidates(word)
            if len(found) == 1 and found[0] in self.forms:
                return found[0]
        return word

    @property
    def declared(self) -> list[Parameter]:
        """In Stata's order: by equation, the scalars with none, the matrices, and latent terms."""
        cells = {member for matrix in self.matrices.values() for member in matrix.members}
        found = [p for members in self._by_equation.values() for p in members.values()]

        def place(p: Parameter) -> tuple[bool, ...]:
            is_latent, is_residual = bool(p.among and not p.coefficient), p.equation[:2] == "e."
            return is_latent, p in cells and not p.equation, not p.equation, is_residual

        return sorted(found, key=place)

    @cached_property
    def positions(self) -> dict[Parameter, int]:
        sampled = [parameter for parameter in self.declared if parameter.is_sampled]
        if not sampled:
            raise BridgeError("The model has no parameters.")
        limits.refuse_past(limits.EFFECTS, self.effect_count, "random effects")
        limits.refuse_past(limits.PARAMETERS, len(sampled) - self.effect_count, "parameters")
        return {parameter: position for position, parameter in enumerate(sampled)}

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, self.positions))

    @property
    def effect_count(self) -> int:
        return sum(len(own.members) for own in self.effects.values())

    @property
    def hidden(self) -> list[EffectSet]:
        """With nothing else to show, as in an item response model, only the largest set is."""
        sets = sorted(self.effects.values(), key=lambda own: len(own.members))
        if self.effect_count == len(self.positions):
            sets = sets[1:][-1:]
        return [own for own in sets if own.is_hidden]

    def places(self, effects: EffectSet) -> Ints:
        return np.array([self.positions[member] for member in effects.members])

    @cached_property
    def point(self) -> Node:
        """All sampled parameters, on their natural scale."""
        return nodes.point(Axis("parameters", len(self.positions)))

    def matching(self, equation: str, word: str) -> list[Parameter]:
        """What one word of a reference stands for: a name, a factor term or a pattern."""
        members = self._by_equation.get(self.equation_named(equation), {})
        if word in members:
            return [members[word]]
        if matrix := self.matrix_named(Reference(equation, word)):
            return matrix.members
        name = word.partition("[")[0]
        if equation in ("", name) and name in self.effects:
            is_whole = word == name or re.fullmatch(LATENT, word)
            return self.effects[name].members if is_whole else []
        if not any(parameter.coefficient for parameter in members.values()):
            return []
        try:
            terms = self.variables.expand(parse_varlist(word))
        except BridgeError:
            return []
        coefficients = [(p, p.coefficient) for p in members.values() if p.coefficient]
        return [p for term in terms for p, c in coefficients if c.belongs_to(term)]

    def find_word(self, equation: str, word: str) -> list[Parameter]:
        """As `matching`, but a bare `{x}` that is not declared means x in every equation."""
        found = self.matching(equation, word)
        if found or equation:
            return found
        return [members[word] for members in self._by_equation.values() if word in members]

    def find(self, reference: Reference, context: str) -> list[Parameter]:
        if not reference.members:
            equation = self.equation_named(reference.equation)
            if equation not in self._by_equation:
                hint = suggestion(str(reference), (f"{{{e}:}}" for e in self._by_equation if e))
                raise BridgeError(
                    f"{reference} {context}, but the model has no such equation.{hint}"
                )
            return [p for p in self._by_equation[equation].values() if not _is_added(p)]
        found = []
        for word in words_of(reference):
            if not (matches := self.find_word(reference.equation, word)):
                raise self.not_in_model(Reference(reference.equation, word), context)
            found += matches
        return list(dict.fromkeys(found))

    def not_in_model(self, reference: Reference, context: str) -> BridgeError:
        name = str(reference)
        known = [
            f"{{{p}}}"
            for p in abridged(p for p in self.declared if p.is_sampled)
            if f"{{{p}}}" != name
        ]
        return BridgeError(f"{name} {context} but is not in the model.{suggestion(name, known)}")

    def positions_of(self, references: Iterable[Reference], context: str) -> list[int]:
        found = dict.fromkeys(p for reference in references for p in self.find(reference, context))
        return [self.positions[parameter] for parameter in found if parameter.is_sampled]

    def in_equation(self, equation: str) -> list[Parameter]:
        return list(self._by_equation[equation].values())

    def form_positions(self, equation: str) -> list[int]:
        members = self._by_equation[equation].values()
        return [
            self.positions[p] for p in members if p.coefficient and p.is_sampled and not p.among
        ]

    def scalar(self, parameter: Parameter) -> Node:
        if not parameter.is_sampled:
            return nodes.constant(0)
        return structure.element(self.point, self.positions[parameter])

    @cached_property
    def predictors(self) -> dict[str, Node]:
        """The value of each linear form, row by row."""
        values = dict.fromkeys(self.forms, nodes.constant(0))
        for equation, design in self.forms.items():
            positions = self.form_positions(equation)
            if len(positions) == 1 and design.coefficients[-1] == Coefficient(()):
                values[equation] = structure.element(self.point, positions[0])
            elif design.matrix:
                chosen = structure.gather(self.point, nodes.index(positions, design.matrix.detail))
                values[equation] = structure.matvec(design.matrix, chosen)
            for use in self.uses.get(equation, ()):
                values[equation] += self._term(use)
        return values

    def _term(self, use: Use) -> Node:
        assert use.values.axis is not None
        own = structure.take(self.point, self.places(use.effects).tolist(), "groups")
        value = structure.gather(
            own, nodes.index(np.maximum(use.effects.codes, 0), use.values.axis)
        )
        value = value if (use.values.value == 1).all() else value * use.values
        return value * (
            self.scalar(use.loading) if isinstance(use.loading, Parameter) else use.loading
        )


def _is_added(parameter: Parameter) -> bool:
    """`{y:}` does not stand for the effects of reffects(), which need a prior of their own."""
    parts = parameter.coefficient.parts if parameter.coefficient else ()
    return any(part.atom.latent == ADDED for part in parts)


def words_of(reference: Reference) -> list[str]:
    """Its members one by one. Blanks beside `#`, `-` or a dot do not part them."""
    return scan.split(reference.members, r"(?<![#.\-])\s(?![#\-])")
