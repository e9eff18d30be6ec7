"""The part of a bayesmh command that states the model."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.syntax import scan
from bridge.syntax.expression import Expression, parse_expression
from bridge.syntax.options import Options, each_option
from bridge.syntax.references import NAME, Reference, parse_references
from bridge.syntax.varlist import Term, parse_varlist

OPTIONS = ["LIKELihood", "prior", "NOCONStant"]


@dataclass(frozen=True)
class Formula:
    """An expression, with the text that messages and the model summary show."""

    text: str
    values: Floats | None = field(default=None, compare=False)
    """Its value in every row, where a host has evaluated it for us."""

    @classmethod
    def parse(cls, text: str) -> "Formula":
        parse_expression(text)
        return cls(text)

    @cached_property
    def tree(self) -> Expression:
        return parse_expression(self.text)


@dataclass(frozen=True)
class Density:
    """A likelihood or a prior as written: `normal(0, sd=10)`."""

    name: str
    arguments: tuple[Formula, ...]
    keywords: tuple[str, ...]
    """For each argument, the name before its `=`, or nothing."""

    def __str__(self) -> str:
        return f"{self.name}({','.join(self.shown_arguments())})" if self.arguments else self.name

    def shown_arguments(self) -> list[str]:
        pairs = zip(self.keywords, self.arguments, strict=True)
        return [f"{keyword}{'=' if keyword else ''}{formula.text}" for keyword, formula in pairs]


@dataclass(frozen=True)
class PriorStatement:
    subjects: tuple[Reference, ...]
    density: Density


@dataclass(frozen=True)
class Qualifiers:
    condition: Formula | None = None
    rows: str | None = None
    weight: Formula | None = None


@dataclass(frozen=True)
class ModelStatement:
    label: str
    variables: list[Term]
    """The outcome, then the regressors. A wildcard may stand for both."""
    nonlinear: Formula | None
    constant: bool
    qualifiers: Qualifiers
    likelihood: Density
    offset: str | None
    exposure: str | None
    weights: str | None
    """As those of R's glm(): precisions where there is a variance, and otherwise multipliers."""
    priors: tuple[PriorStatement, ...]


def parse_model(main: str, options: Options) -> ModelStatement:
    equation, qualifiers = split_qualifiers(main)
    if scan.is_parenthesised(equation):
        equation = equation[1:-1].strip()
    if equation.startswith("("):
        raise BridgeError(
            "Models with several equations are not supported, except with an evaluator."
        )
    equation, nonlinear = scan.partition(equation, "=")
    label, variables = parse_labelled(equation)
    if nonlinear is not None and len(variables) > 1:
        raise BridgeError(f"Models with several outcomes ({equation}) are not supported.")
    likelihood = options.text("likelihood")
    if likelihood is None:
        raise BridgeError("Option likelihood() is required, as in likelihood(normal({var})).")
    density, rest = scan.partition(likelihood, ",")
    suboptions = Options(
        rest, "likelihood()", ["OFFset", "EXPosure", "weights"], ["NOGLMtransform"]
    )
    suboptions.refuse_together("offset", "exposure")
    if nonlinear is not None and scan.is_parenthesised(nonlinear):
        nonlinear = nonlinear[1:-1].strip()
    return ModelStatement(
        label=label,
        variables=variables,
        nonlinear=None if nonlinear is None else Formula.parse(nonlinear),
        constant=not options.flag("noconstant"),
        qualifiers=qualifiers,
        likelihood=_density(density, "likelihood"),
        offset=suboptions.text("offset"),
        exposure=suboptions.text("exposure"),
        weights=suboptions.text("weights"),
        priors=parse_priors(options),
    )


def parse_labelled(equation: str) -> tuple[str, list[Term]]:
    """`[label:] y x z`."""
    *label, names = scan.split(equation, ":", 1)
    if label and not re.fullmatch(NAME, label[0]):
        raise BridgeError(f"{label[0]} is not a valid equation name.")
    if not (variables := parse_varlist(names)):
        raise BridgeError("bayesmh needs an outcome variable.")
    return "".join(label), variables


def parse_priors(options: Options) -> tuple[PriorStatement, ...]:
    return tuple(map(_prior, options.texts("prior")))


def split_qualifiers(main: str) -> tuple[str, Qualifiers]:
    """Their expressions are parsed only when they are used: a live Stata evaluates its own."""
    weight = None
    for match in re.finditer(rf"\[{scan.HIDDEN}*\]", scan.outline(main)):
        inside = main[match.start() + 1 : match.end() - 1]
        if kind := re.match(r"\s*([a-z]*)\s*=(?!=)", inside):
            if kind[1] and not scan.spelt(kind[1], ["FWeights", "FREQuency", "Weights"]):
                raise BridgeError(f"[{inside}]: only frequency weights (fweight) are allowed.")
            weight = Formula(inside[kind.end() :].strip())
            main = f"{main[: match.start()]} {main[match.end() :]}"
            break
    equation, *clauses = scan.split(main, r"(?<![\w.])(?=i[fn](?![\w.]))")
    found = {clause[:2]: clause[2:].strip() for clause in clauses}
    if len(found) < len(clauses):
        raise BridgeError("Give if and in at most once each; join conditions with &.")
    if re.search(r"(?<![<>=!~])=(?!=)", scan.outline(found.get("if", ""))):
        raise BridgeError(f"In if {found['if']}, write == to test for equality.")
    condition = Formula(found["if"]) if "if" in found else None
    return equation, Qualifiers(condition, found.get("in"), weight)


def _prior(text: str) -> PriorStatement:
    subjects, *rest = scan.split(text, ",")
    if not rest:
        raise BridgeError(f"prior({text}) needs parameters, a comma and a distribution.")
    if len(rest) > 1:
        raise BridgeError(f"prior({text}): {rest[1] or 'a second comma'} is not allowed there.")
    return PriorStatement(tuple(parse_references(subjects)), _density(rest[0], "prior"))


def _density(text: str, owner: str) -> Density:
    found = list(each_option(text, f"{owner}()"))
    if len(found) != 1:
        raise BridgeError(f'{owner}() needs one distribution, not "{text}".')
    name, inside = found[0]
    written = scan.split(inside, ",") if inside else []
    matches = [re.fullmatch(r"(?:([a-z]\w*)\s*=(?!=)\s*)?(.*)", item) for item in written]
    pairs = [(match[1] or "", match[2]) for match in matches if match]
    return Density(name, tuple(Formula.parse(t) for _, t in pairs), tuple(k for k, _ in pairs))
