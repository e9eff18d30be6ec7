"""Attach one prior to every parameter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bridge.errors import BridgeError, listed, suggestion
from bridge.graph import structure
from bridge.graph.nodes import Node, as_node, ordered
from bridge.graph.sums import sum_rows
from bridge.model.arguments import bind_arguments
from bridge.model.declarations import Declarations
from bridge.model.distributions import DISTRIBUTIONS, Argument, Distribution
from bridge.model.functions import FUNCTIONS
from bridge.model.parameters import Parameter, braced
from bridge.syntax import scan
from bridge.syntax.model import Density, PriorStatement
from bridge.syntax.references import Reference

_MOST_LANDMARKS = 24
_GENERIC = ["DENSity", "LOGDENSity"]
_UNSUPPORTED = [
    *("MVNormal", "mvnormal0", "mvn0", "zellnersg", "zellnersg0", "mvnexchangeable", "dirichlet"),
    *("mvnindependent", "mvnidentity", "mvnscaled", "WISHart", "IWISHart", "BERNoulli", "POISson"),
    *("index", "geometric"),
]


@dataclass(frozen=True)
class Prior:
    written: Density
    """With the distribution's name in full."""
    subjects: list[Parameter]
    positions: list[int]
    distribution: Distribution | None
    """Absent for density() and logdensity()."""
    arguments: list[Node]
    log_density: Node

    def __str__(self) -> str:
        return f"prior({braced(self.subjects)}, {self.written})"

    @property
    def is_fixed(self) -> bool:
        """Whether no other parameter enters it."""
        return positions_read(self.arguments) <= set(self.positions)

    @property
    def landmarks(self) -> list[float]:
        """Where a density() may have a spike too narrow for any grid: at the numbers in it."""
        if self.distribution or len(self.positions) > 1:
            return []
        numbers = {float(n.value) for n in ordered(self.arguments) if n.is_known and not n.axis}
        finite = sorted({0.0, *filter(math.isfinite, numbers)})[:_MOST_LANDMARKS]
        return sorted({*finite, *(-number for number in finite)})

    @property
    def is_known_proper(self) -> bool:
        return bool(self.distribution and self.distribution.draw)


def positions_read(values: Sequence[Node]) -> set[int]:
    """The parameters that some nodes depend on."""
    found: set[int] = set()
    for node in ordered(values):
        if node.inputs and node.inputs[0].op == "point":
            found.update([node.detail] if node.op == "element" else node.inputs[1].value.tolist())
    return found


def build_priors(
    statements: Sequence[PriorStatement], declared: Declarations
) -> tuple[list[Prior], list[str]]:
    """The priors, and notes for the user."""
    parameters = declared.parameters
    priors, unused, owner = [], [], dict[Parameter, PriorStatement]()
    for statement in statements:
        found = [p for r in statement.subjects for p in parameters.find(r, "has a prior")]
        subjects = [parameter for parameter in dict.fromkeys(found) if parameter.is_sampled]
        for parameter in subjects:
            if (first := owner.setdefault(parameter, statement)) is not statement:
                raise BridgeError(
                    f"{{{parameter}}} has two priors, {first.density} and {statement.density}. "
                    "Each parameter takes exactly one."
                )
        if subjects:
            priors.append(_prior(statement.density, subjects, declared))
        else:
            named = braced(found) or " ".join(map(str, statement.subjects))
            unused.append(f"The prior for {named} is not used: it is a base or omitted.")
    lacking = [parameter for parameter in parameters.positions if parameter not in owner]
    notes = _check_loose_parameters(priors, lacking, declared)
    if lacking:
        names = listed(f"{{{parameter}}}" for parameter in lacking)
        raise BridgeError(
            f"No prior for {names}. Every parameter needs one: "
            f"add prior({braced(lacking[:6])}, ...)."
        )
    return priors, unused + notes


def _check_loose_parameters(
    priors: list[Prior], lacking: list[Parameter], declared: Declarations
) -> list[str]:
    """Stata samples a parameter that only has a prior. More often it is a slip of the keys."""
    notes = []
    for prior in priors:
        for parameter in prior.subjects:
            if (
                prior.written.name == "jeffreys"
                and parameter in declared.in_priors - declared.in_likelihood
            ):
                notes.append(
                    f"jeffreys on the hyperparameter {{{parameter}}} can make the posterior "
                    "improper at 0, even if the chains never go there. Prefer a proper prior."
                )
            if parameter in declared.in_likelihood or parameter in declared.in_priors:
                continue
            name = f"{{{parameter}}}"
            hint = suggestion(name, (f"{{{other}}}" for other in lacking))
            alone = prior.is_fixed and bool(declared.in_likelihood)
            resembles = len(parameter.name) > 2 and suggestion(
                name, (f"{{{p}}}" for p in declared.in_likelihood)
            )
            if hint or (alone and (lacking or resembles or not prior.is_known_proper)):
                if hint:
                    raise BridgeError(f"{name} has a prior but is not in the model.{hint}")
                reference = Reference(parameter.equation, parameter.name)
                raise declared.parameters.not_in_model(reference, "has a prior")
            if alone:
                notes.append(f"{name} is not in the likelihood, so it is drawn from its prior.")
    return notes


def _prior(written: Density, subjects: list[Parameter], declared: Declarations) -> Prior:
    scope, parameters = declared.sample.scope, declared.parameters
    positions = [parameters.positions[parameter] for parameter in subjects]
    name = _full_name(written.name)
    written = Density(name, written.arguments, written.keywords)
    if name not in DISTRIBUTIONS:
        (value,) = bind_arguments(written, [Argument("expression")], scope)
        value = FUNCTIONS["ln"].build(value) if name == "density" else value
        total = sum_rows(value, scope.axis, declared.sample.weight) if value.axis else value
        return Prior(written, subjects, positions, None, [value], total)

    distribution = DISTRIBUTIONS[name]
    arguments = bind_arguments(written, distribution.arguments, scope)
    context = f"In prior({braced(subjects)}, {written})"
    if any(argument.axis for argument in arguments):
        raise BridgeError(f"{context} an argument is a variable. Put parameters in braces.")
    if positions_read(arguments) & set(positions):
        raise BridgeError(f"{context} a parameter is an argument of its own prior.")
    lower, upper = map(as_node, distribution.support(*arguments))
    if lower.is_known and upper.is_known and not lower.value < upper.value:
        raise BridgeError(f"{context} the lower limit must be below the upper.")
    if len(positions) == 1:
        total = distribution.log_density(parameters.scalar(subjects[0]), *arguments)
    else:
        values = structure.take(parameters.point, positions, "prior")
        assert values.axis is not None
        total = sum_rows(distribution.log_density(values, *arguments), values.axis)
    return Prior(written, subjects, positions, distribution, arguments, total)


def _full_name(word: str) -> str:
    spellings = [d.spelling for d in DISTRIBUTIONS.values() if not d.discrete] + _GENERIC
    if name := scan.spelt(word, spellings) or (scan.spelt(word, ["LNORMal"]) and "lognormal"):
        return name
    if scan.spelt(word, _UNSUPPORTED):
        raise BridgeError(f"The prior {word}() is not supported.")
    names = [spelling.lower() for spelling in spellings]
    hint = suggestion(word, names) or f" The priors are {listed(names, 30)}."
    raise BridgeError(f"{word} is not a prior distribution.{hint}")
