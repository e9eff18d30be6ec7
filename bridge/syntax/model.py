"""The part of a bayesmh command that states the model."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from bridge import limits
from bridge.arrays import Bools, Floats
from bridge.errors import BridgeError
from bridge.syntax import scan
from bridge.syntax.expression import Expression, parse_expression
from bridge.syntax.options import Options, each_option
from bridge.syntax.references import LATENT, NAME, Reference, parse_reference, parse_references
from bridge.syntax.varlist import ADDED, Term, parse_varlist

OPTIONS = ["LIKELihood", "prior", "NOCONStant", "DEFine", "XBDEFine", "REffects"]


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

    @cached_property
    def references(self) -> list[Reference]:
        """Found by their braces, since the text may be a matrix and have no tree."""
        inside = re.findall(r"\{([^{}]*)\}", re.sub(r'"[^"]*"', "", self.text))
        return [parse_reference(text.strip()) for text in inside]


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
    limits: tuple[Formula, ...] = ()
    """Those of truncate()."""

    @property
    def formulas(self) -> list[Formula]:
        return [*self.density.arguments, *self.limits]


@dataclass(frozen=True)
class Qualifiers:
    condition: Formula | None = None
    rows: str | None = None
    weight: Formula | None = None
    group: Bools | None = field(default=None, compare=False)
    """Under over(), the rows of the group that is being fitted."""


@dataclass(frozen=True)
class Equation:
    label: str
    variables: list[Term]
    """The outcome, then the regressors. A wildcard may stand for both."""
    constant: bool
    nonlinear: Formula | None = None
    shared: list[Term] | None = None
    """What follows `y1 y2 =`. All the variables are then outcomes."""


@dataclass(frozen=True)
class Submodel:
    """The equations that one likelihood covers, with the qualifiers that are theirs alone."""

    equations: tuple[Equation, ...]
    likelihood: Density
    suboptions: str
    qualifiers: Qualifiers = Qualifiers()


@dataclass(frozen=True)
class Definition:
    """A linear form that stands outside the equations."""

    name: str
    terms: list[Term]
    constant: bool


@dataclass(frozen=True)
class ModelStatement:
    submodels: tuple[Submodel, ...]
    qualifiers: Qualifiers
    definitions: tuple[Definition, ...]
    priors: tuple[PriorStatement, ...]
    random: tuple[Reference, ...] = ()
    """Factor terms that block() calls random effects."""


def parse_model(main: str, options: Options) -> ModelStatement:
    text, qualifiers = split_qualifiers(main)
    priors = parse_priors(options)
    written = " ".join(
        [text, *(x for o in ("likelihood", "define", "xbdefine") for x in options.texts(o))]
    )
    definitions, expanded = _definitions(options, priors, written)
    constant, shared = not options.flag("noconstant"), options.text("likelihood")
    found = [parse_bracketed(expanded(part), constant) for part in equation_texts(text)]
    found[0] = with_effects(found[0][0], options, len(found)), *found[0][1:]
    if shared is None and not all(own.text("likelihood") for _, own, _ in found):
        where = " in each equation, or once for all" * (len(found) > 1)
        raise BridgeError(
            f"Option likelihood() is required{where}, as in likelihood(normal({{var}}))."
        )
    if shared is None:
        submodels = [submodel_of([x], own.text("likelihood") or "", q) for x, own, q in found]
    elif any("likelihood" in own for _, own, _ in found):
        raise BridgeError("Give likelihood() in each equation, or once for all, but not both.")
    elif len(found) > 1 and any(own != Qualifiers() for *_, own in found):
        raise BridgeError("Equations that share a likelihood share their if, in and weights too.")
    else:
        submodels = [submodel_of([x for x, *_ in found], expanded(shared), found[0][2])]
    priors = tuple(_prior(expanded(own, True)) for own in options.texts("prior"))
    equations = [equation for equation, *_ in found]
    terms = [term for x in equations for term in (*x.variables, *(x.shared or ()))]
    formulas = [x.nonlinear for x in equations if x.nonlinear]
    formulas += [formula for x in submodels for formula in x.likelihood.arguments]
    priors += latent_priors([*terms, *(t for x in definitions for t in x.terms)], formulas, priors)
    return ModelStatement(tuple(submodels), qualifiers, definitions, priors)


def with_effects(equation: Equation, options: Options, count: int) -> Equation:
    """With the random intercepts of reffects()."""
    if (text := options.text("reffects")) is None:
        return equation
    if count > 1 or equation.nonlinear or equation.shared is not None:
        raise BridgeError("reffects() is for one linear equation. Elsewhere write U[g] or {U[g]}.")
    if not re.fullmatch(rf"(i\.)?{NAME}", text):
        raise BridgeError(f"reffects() needs one variable, not {text or 'nothing'}.")
    atom = replace(parse_varlist(text)[0][0], kind="i", base="none", latent=ADDED)
    return replace(equation, variables=[*equation.variables, (atom,)])


def lacks_prior(latent: str, priors: Sequence[PriorStatement]) -> bool:
    subjects = " ".join(x.members or x.equation for prior in priors for x in prior.subjects)
    return latent not in re.split(r"[ \[]", subjects)


def latent_priors(
    terms: Iterable[Term], formulas: Iterable[Formula], priors: Sequence[PriorStatement]
) -> tuple[PriorStatement, ...]:
    """As in Stata, U[g] with no prior is normal about 0, with the variance {var_U}."""
    names = [atom.latent for term in terms for atom in term if atom.latent[:1].isupper()]
    inside = " ".join(x.members for formula in formulas for x in formula.references)
    names += [name for name, _ in re.findall(LATENT, inside)]
    lacking = (name for name in dict.fromkeys(names) if lacks_prior(name, priors))
    return tuple(_prior(f"{{{name}}}, normal(0,{{var_{name}}})") for name in lacking)


def equation_texts(text: str) -> list[str]:
    if not text.startswith("("):
        return [text]
    parts = scan.split(text, r"(?<=\))\s*(?=\()")
    if not all(map(scan.is_parenthesised, parts)):
        raise BridgeError(f"In {text}, put each equation in its own parentheses.")
    return [part[1:-1].strip() for part in parts]


def parse_bracketed(text: str, constant: bool) -> tuple[Equation, Options, Qualifiers]:
    """`[label:] y x [if] [in] [weight] [, options]`, `y = (expression)` or `y1 y2 = x`."""
    main, rest = scan.partition(text, ",")
    spellings = ["NOCONStant", "LIKELihood", "LLEVALuator"]
    options = Options(rest, f"equation ({main})", spellings, ["EVALuator"])
    constant = constant and not options.flag("noconstant")
    names, qualifiers = split_qualifiers(main)
    left, right = scan.partition(names, "=")
    label, variables = parse_labelled(left)
    if right is None:
        return Equation(label, variables, constant), options, qualifiers
    if "{" not in right and not (len(variables) == 1 and scan.is_parenthesised(right)):
        return Equation(label, variables, constant, None, parse_varlist(right)), options, qualifiers
    if len(variables) > 1:
        raise BridgeError(f"Give each outcome of {left} its own (outcome = (expression)).")
    nonlinear = Formula.parse(right[1:-1].strip() if scan.is_parenthesised(right) else right)
    return Equation(label, variables, constant, nonlinear), options, qualifiers


def submodel_of(equations: Sequence[Equation], likelihood: str, own: Qualifiers) -> Submodel:
    density, suboptions = scan.partition(likelihood, ",")
    return Submodel(tuple(equations), parse_density(density, "likelihood"), suboptions or "", own)


def _definitions(
    options: Options, priors: Sequence[PriorStatement], written: str
) -> tuple[tuple[Definition, ...], Callable[..., str]]:
    """The linear forms, and a function that writes out named expressions and `{U}` in some text."""
    forms, expressions = dict[str, Definition](), dict[str, str]()
    subjects = [subject for prior in priors for subject in prior.subjects]
    latents = {match[1]: match[0] for match in re.finditer(rf"\b{LATENT}", written)}
    for option, text in ((x, text) for x in ("xbdefine", "define") for text in options.texts(x)):
        name, body = scan.partition(text, ":")
        if body is None or not re.fullmatch(r"\w{1,32}", name):
            raise BridgeError(
                f"{option}({text}) needs a name and a colon, as in {option}(xb: u v)."
            )
        if name in forms or name in expressions:
            raise BridgeError(f"{{{name}:}} is defined twice.")
        body, rest = scan.partition(body, ",")
        own = Options(rest, f"{option}()", ["xb", "NOCONStant"])
        with_prior = " ".join(x.members or "*" for x in subjects if x.equation == name).split()
        is_list = not re.search(
            r"[{^/+<>=&|]|\w\(| [-*] ", re.sub(rf"\w*\([\d/ ]+\)\w*\.|{LATENT}", "", body)
        )
        is_list &= bool(with_prior) or not body.isidentifier()
        if option == "xbdefine" or own.flag("xb") or "noconstant" in own or is_list:
            constant = option == "define" or "_cons" in with_prior
            forms[name] = Definition(
                name, parse_varlist(body), constant and not own.flag("noconstant")
            )
        else:
            expressions[name] = body

    def expanded(text: str, is_prior: bool = False) -> str:
        start = len(scan.partition(text, ",")[0]) if is_prior else 0
        for _ in range(len(expressions) + 2):
            new = text[:start] + re.sub(r"\{ ?(\w+) ?(:?) ?\}", written_out, text[start:])
            limits.refuse_past(limits.COMMAND_CHARACTERS, len(new), "characters in an expression")
            if new == text:
                return text
            text = new
        raise BridgeError("An expression of define() is defined in terms of itself.")

    def written_out(match: re.Match[str]) -> str:
        if not match[2]:
            return f"{{{latents[match[1]]}}}" if match[1] in latents else match[0]
        return f"({expressions[match[1]]})" if match[1] in expressions else match[0]

    return tuple(forms.values()), expanded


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
    subjects, rest = scan.partition(text, ",")
    if rest is None:
        raise BridgeError(f"prior({text}) needs parameters, a comma and a distribution.")
    density, *more = scan.split(rest, r",|\s(?=trunc\w* ?\()")
    ends = Options(" ".join(more), f"prior({text})", ["TRUNCate"]).text("truncate")
    if ends is not None and len(scan.split(ends, ",")) != 2:
        raise BridgeError(f"truncate({ends}) needs two limits, with . for none: truncate(0, .).")
    own = tuple(Formula.parse(end or ".") for end in scan.split(ends, ",")) if ends else ()
    return PriorStatement(tuple(parse_references(subjects)), parse_density(density, "prior"), own)


def parse_density(text: str, owner: str) -> Density:
    found = list(each_option(text, f"{owner}()"))
    if len(found) != 1:
        raise BridgeError(f'{owner}() needs one distribution, not "{text}".')
    name, inside = found[0]
    written = scan.split(inside, ",") if inside else []
    matches = [re.fullmatch(r"(?:([a-z]\w*)\s*=(?!=)\s*)?(.*)", item) for item in written]
    pairs = [(match[1] or "", match[2]) for match in matches if match]
    return Density(name, tuple(Formula(t) for _, t in pairs), tuple(k for k, _ in pairs))
