"""How some outcomes are distributed, in text alone, so that a saved fit can hold it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bridge.errors import BridgeError
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import log
from bridge.model import families
from bridge.model.arguments import bind_arguments, check_known
from bridge.model.domains import POSITIVE, Argument
from bridge.model.expressions import Scope, atoms_in, atoms_needed
from bridge.model.likelihoods import Datum, Family, Likelihood, Shape, family_named
from bridge.model.variables import Variables
from bridge.syntax.model import Density, Formula, parse_density
from bridge.syntax.options import Options
from bridge.syntax.varlist import Atom

__all__ = ["Law", "families"]  # Importing them fills the registry.
_OF_ANY = ("OFFset", "EXPosure", "weights")


@dataclass(frozen=True)
class Law:
    written: str
    suboptions: str
    outcomes: list[str]
    predictors: list[str]
    """Expressions such as `{y:}`, without the offset."""
    levels: list[float] = field(default_factory=list)

    @cached_property
    def density(self) -> Density:
        return parse_density(self.written, "likelihood")

    @cached_property
    def family(self) -> Family:
        return family_named(self.density.name)

    @cached_property
    def options(self) -> Options:
        family, owner = self.family, f"likelihood({self.density.name})"
        spellings = [*_OF_ANY, *family.options, *(datum.spelling for datum in family.data)]
        options = Options(self.suboptions, owner, spellings, ["NOGLMtransform"])
        options.refuse_together("offset", "exposure")
        for name, allowed in (("offset", family.has_predictor), ("exposure", family.has_exposure)):
            if name in options and (family.is_multivariate or not allowed):
                raise BridgeError(f"{name}() is not allowed with {owner}.")
        return options

    def likelihood(self, chosen: int = 0) -> Likelihood:
        return self.family.make(Shape(self.options, len(self.outcomes), self.levels, chosen))

    def data(self, observed: bool = True) -> dict[Datum, Formula]:
        """The family's data, with or without those that are observed with the outcome."""
        found = {}
        for datum in self.family.data:
            name = datum.spelling.lower()
            if (text := self.options.text(name) or datum.default) is None:
                raise BridgeError(f"likelihood({self.family.name}) needs the suboption {name}().")
            found[datum] = Formula(text)
        return {datum: own for datum, own in found.items() if observed or not datum.is_observed}

    @property
    def formulas(self) -> list[Formula]:
        """Those that may hold parameters."""
        return [*map(Formula, self.predictors), *self.density.arguments]

    def atoms(self, variables: Variables, observed: bool = True) -> tuple[list[Atom], list[Atom]]:
        """The variables read outside linear forms: those that must not be missing, and all."""
        formulas = self.formulas[: len(self.predictors) if self.family.is_multivariate else None]
        data = self.data(observed)
        strict = [*formulas, *(own for datum, own in data.items() if datum.default != ".")]
        named = [self.options.text(name.lower()) for name in _OF_ANY]
        plain = list(map(variables.single, filter(None, named)))
        return (
            [*(atom for own in strict for atom in atoms_needed(own.tree, variables)), *plain],
            [
                *(a for own in (*formulas, *data.values()) for a in atoms_in(own.tree, variables)),
                *plain,
            ],
        )

    def column(self, option: str, scope: Scope) -> Node | None:
        if (name := self.options.text(option)) is None:
            return None
        values = scope.column(scope.variables.single(name))
        if option != "offset":
            check_known(values, POSITIVE, f"The {option.rstrip('s')} {name}", scope)
        return values

    @property
    def offset_name(self) -> str | None:
        return self.options.text("offset") or self.options.text("exposure")

    def offset(self, scope: Scope) -> Node:
        return self.column("offset", scope) or log(self.column("exposure", scope) or constant(1))

    def data_nodes(self, scope: Scope, observed: bool = True) -> list[Node]:
        found = []
        for datum, formula in self.data(observed).items():
            subject = f"{datum.spelling.lower()}({formula.text})"
            if formula.references:
                raise BridgeError(f"{subject} cannot hold a parameter.")
            is_code = datum.is_code and formula.text.isidentifier()
            atom = scope.variables.single(formula.text) if is_code else None
            found.append(scope.coded(atom) if atom else scope.translate(formula.tree))
            check_known(found[-1], datum.domain, subject, scope, datum.default == ".")
        return found

    def inputs(
        self, likelihood: Likelihood, scope: Scope, expected: Sequence[Argument] | None = None
    ) -> tuple[list[Node], list[Node]]:
        """The predictors and the arguments."""
        arguments = bind_arguments(self.density, expected or likelihood.arguments, scope)
        if likelihood.takes_precisions and (precision := self.column("weights", scope)):
            arguments[0] = arguments[0] / precision
        trees = [Formula(text).tree for text in self.predictors]
        return [scope.translate(tree) + self.offset(scope) for tree in trees], arguments
