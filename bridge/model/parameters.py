"""The parameters of a model, and what a reference in braces stands for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from bridge import limits
from bridge.errors import BridgeError, suggestion
from bridge.graph import nodes, structure
from bridge.graph.nodes import Axis, Node
from bridge.model.design import Coefficient, Design
from bridge.model.variables import Variables
from bridge.syntax import scan
from bridge.syntax.references import Reference
from bridge.syntax.varlist import parse_varlist


@dataclass(frozen=True)
class Parameter:
    equation: str
    name: str
    coefficient: Coefficient | None = None

    def __str__(self) -> str:
        return f"{self.equation}:{self.name}" if self.equation else self.name

    @property
    def is_sampled(self) -> bool:
        return self.coefficient is None or self.coefficient.status == "sampled"


def braced(parameters: Iterable[Parameter]) -> str:
    """`{y:x _cons} {var}`."""
    by_equation: dict[str, list[str]] = {}
    for parameter in parameters:
        by_equation.setdefault(parameter.equation, []).append(parameter.name)
    return " ".join(str(Reference(eq, " ".join(names))) for eq, names in by_equation.items())


class Parameters:
    """Declare them all first: the order, and so every node, is fixed when it is first needed."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self._by_equation: dict[str, dict[str, Parameter]] = {}
        self.forms: dict[str, Design] = {}
        self.starts: dict[Parameter, float] = {}

    def declare_form(self, equation: str, design: Design) -> None:
        self.forms[equation] = design
        members = self._by_equation.setdefault(equation, {})
        members |= {c.name: Parameter(equation, c.name, c) for c in design.coefficients}

    def declare(self, equation: str, name: str) -> Parameter:
        limits.refuse_past(32, max(len(name), len(equation)), f"characters in the name {name}")
        equation = self.equation_named(equation)
        members = self._by_equation.setdefault(equation, {})
        return members.setdefault(name, Parameter(equation, name))

    def equation_named(self, word: str) -> str:
        """An equation may be named as loosely as the variable that it is named after."""
        word = word.replace(".", "_")
        if word and word not in self._by_equation:
            found = self.variables.candidates(word)
            if len(found) == 1 and found[0] in self.forms:
                return found[0]
        return word

    @property
    def declared(self) -> list[Parameter]:
        """In Stata's order: by equation, and those with no equation last."""
        equations = sorted(self._by_equation, key=lambda equation: not equation)
        return [p for equation in equations for p in self._by_equation[equation].values()]

    @cached_property
    def positions(self) -> dict[Parameter, int]:
        sampled = [parameter for parameter in self.declared if parameter.is_sampled]
        if not sampled:
            raise BridgeError("The model has no parameters.")
        limits.refuse_past(limits.PARAMETERS, len(sampled), "parameters")
        return {parameter: position for position, parameter in enumerate(sampled)}

    @cached_property
    def point(self) -> Node:
        """All sampled parameters, on their natural scale."""
        return nodes.point(Axis("parameters", len(self.positions)))

    def matching(self, equation: str, word: str) -> list[Parameter]:
        """What one word of a reference stands for: a name, a factor term or a pattern."""
        members = self._by_equation.get(self.equation_named(equation), {})
        if word in members:
            return [members[word]]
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
            return list(self._by_equation[equation].values())
        found = []
        for word in words_of(reference):
            if not (matches := self.find_word(reference.equation, word)):
                raise self.not_in_model(Reference(reference.equation, word), context)
            found += matches
        return list(dict.fromkeys(found))

    def not_in_model(self, reference: Reference, context: str) -> BridgeError:
        name = str(reference)
        known = [f"{{{p}}}" for p in self.declared if p.is_sampled and f"{{{p}}}" != name]
        return BridgeError(f"{name} {context} but is not in the model.{suggestion(name, known)}")

    def positions_of(self, references: Iterable[Reference], context: str) -> list[int]:
        found = dict.fromkeys(p for reference in references for p in self.find(reference, context))
        return [self.positions[parameter] for parameter in found if parameter.is_sampled]

    def form_positions(self, equation: str) -> list[int]:
        members = self._by_equation[equation].values()
        return [self.positions[p] for p in members if p.coefficient and p.is_sampled]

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
            if [c.name for c in design.coefficients if c.status == "sampled"] == ["_cons"]:
                values[equation] = structure.element(self.point, positions[0])
            elif design.matrix:
                chosen = structure.gather(self.point, nodes.index(positions, design.matrix.detail))
                values[equation] = structure.matvec(design.matrix, chosen)
        return values


def words_of(reference: Reference) -> list[str]:
    """Its members one by one. Blanks beside `#`, `-` or a dot do not part them."""
    return scan.split(reference.members, r"(?<![#.\-])\s(?![#\-])")
