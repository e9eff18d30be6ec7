"""What a bayesmark command says about its data and its model."""

import re
from dataclasses import dataclass
from pathlib import Path

from bridge import limits
from bridge.analyses.mark.histories import CJS, KNOWN_FATE
from bridge.analyses.written import marked_as_factors
from bridge.errors import BridgeError, listed
from bridge.syntax import scan
from bridge.syntax.options import Options, decimal_list, whole_number
from bridge.syntax.references import NAME, Reference, parse_references
from bridge.syntax.varlist import Term, parse_varlist

TIME, TREND, GROUP = "time", "Time", "group"
PARAMETERS = {CJS: ("phi", "p"), KNOWN_FATE: ("s",)}
OPTIONS = [
    *("phi", "p", "s", "GRoups", "COVariates", "FREQuencies", "INTervals", "TIMEVar"),
    *("STANDardize", "force", "hyper", "CORRelate", "corrmatrix", "PERCentiles"),
]
_USUAL_PERCENTILES = "2.5 5 10 20 50 80 90 95 97.5"
_USUAL_GAMMA = ".001 .001"
_HUGE = 1e300


@dataclass(frozen=True)
class Form:
    terms: list[Term]
    constant: bool | None
    """None leaves it out where a factor can take its place."""
    marked: list[str]
    """The variables that are written with i."""


@dataclass(frozen=True)
class Hyper:
    label: str
    subjects: list[Reference]
    mean: Form | None
    is_autoregressive: bool
    gamma: list[float]
    """The shape and rate of the prior for 1/sigma^2."""


@dataclass(frozen=True)
class Study:
    kind: str
    path: Path | None
    history: str
    """The variable, if there is no file."""
    groups: list[str]
    """The names of a file's groups, or the variable that holds them."""
    covariates: list[str]
    frequencies: str
    intervals: list[float]
    time_variables: dict[str, list[float]]
    forms: dict[str, Form]
    standardises: bool
    is_forced: bool
    hypers: list[Hyper]
    correlated: list[list[str]]
    correlations: str
    percentiles: list[float]
    walks: bool
    """Whether MARK's random walk is asked for, which moves the parameters as they stand."""


def parse_study(kind: str, path: Path | None, history: str, options: Options) -> Study:
    own = PARAMETERS[kind]
    for name in ("phi", "p", "s"):
        if name in options and name not in own:
            raise BridgeError(f"{kind} has {listed(f'{x}()' for x in own)}, and no {name}().")
    if path and "frequencies" in options:
        raise BridgeError("frequencies() is for data in memory. Name a file's groups in groups().")
    if not path and "covariates" in options:
        raise BridgeError("covariates() names the columns of a file. Use variables as they are.")
    options.refuse_together("corrmatrix", "correlate")
    intervals = decimal_list(options.text("intervals"), "intervals()", 0, _HUGE)
    if 0 in intervals:
        raise BridgeError("intervals() has a 0, as in the robust design, which is not supported.")
    covariates = (options.text("covariates") or "").split()
    variables = list(map(_time_variable, options.texts("timevar")))
    _check_names([TIME, TREND, GROUP, *covariates, *dict(variables)], "covariates() and timevar()")
    _check_names([name for name, _ in variables], "timevar()")
    hypers = list(map(_hyper, options.texts("hyper")))
    if len(labels := {own.label for own in hypers}) < len(hypers):
        raise BridgeError(
            "Give each hyper() its own label, as in hyper(males: {phi:1.group#time})."
        )
    correlated = [text.split() for text in options.texts("correlate")]
    for names in correlated:
        if len(names) < 2 or not labels.issuperset(names):
            known = f"They are {listed(sorted(labels))}" if labels else "There is no hyper()"
            raise BridgeError(f"correlate() needs two hyperdistributions or more. {known}.")
    _check_names([name for names in correlated for name in names], "correlate()")
    if "corrmatrix" in options and not hypers:
        raise BridgeError("corrmatrix() needs hyper().")
    levels = decimal_list(
        options.text("percentiles") or _USUAL_PERCENTILES, "percentiles()", 0, 100
    )
    return Study(
        kind,
        path,
        history,
        _groups(options.text("groups") or "", path is not None),
        covariates,
        options.text("frequencies") or "",
        intervals,
        dict(variables),
        {name: _form(options.text(name) or ".", f"{name}()") for name in own},
        options.flag("standardize"),
        options.flag("force"),
        hypers,
        correlated,
        options.text("corrmatrix") or "",
        list(dict.fromkeys(levels)),
        (options.text("method") or "").lower() == "rwmh",
    )


def _check_names(names: list[str], owner: str, pattern: str = r"[^\W\d_]\w{0,31}") -> None:
    seen = set()
    for name in names:
        if not re.fullmatch(pattern, name):
            raise BridgeError(f"In {owner}, {name} is not a valid name.")
        if name in seen:
            raise BridgeError(f"In {owner}, the name {name} is taken already.")
        seen.add(name)


def _groups(text: str, is_of_file: bool) -> list[str]:
    if not is_of_file and len(text.split()) > 1:
        raise BridgeError(
            "For data in memory, groups() takes the one variable that holds each animal's group. "
            f"For a column of counts for each group, write frequencies({text})."
        )
    if is_of_file and text.isdigit():
        count = whole_number(text, "groups()", 1, limits.PARAMETERS)
        return [f"{GROUP}{number}" for number in range(1, count + 1)]
    _check_names(text.split(), "groups()", r"\w{1,32}")
    return text.split()


def _time_variable(text: str) -> tuple[str, list[float]]:
    name, values = scan.partition(text, ":")
    if not values:
        raise BridgeError(f"timevar({text}) needs a name and values: timevar(flood: 0 1 1 0).")
    return name, decimal_list(values, f"timevar({name})", -_HUGE, _HUGE)


def _form(text: str, owner: str) -> Form:
    main, rest = scan.partition(text, ",")
    options = Options(rest, owner, ["CONStant", "NOCONStant"])
    options.refuse_together("constant", "noconstant")
    if re.search(r"[+~*]", main):
        raise BridgeError(
            f"In {owner}, list the terms as Stata does: group time for MARK's g+t, and "
            "group#time for g*t."
        )
    terms = parse_varlist("" if main in (".", "1", "_cons", "constant") else main)
    if any(x.latent or str(x.shift) for term in terms for x in term):
        raise BridgeError(f"{owner} takes no lags or latent terms. For random effects use hyper().")
    if not terms and options.flag("noconstant"):
        raise BridgeError(f"{owner} has no terms and no constant.")
    constant = options.flag("constant") if [*options] else None
    return Form(terms, constant, marked_as_factors(main).split())


def _hyper(text: str) -> Hyper:
    main, rest = scan.partition(text, ",")
    options = Options(rest, "hyper()", ["mean", "ar1", "gamma"])
    labelled = re.fullmatch(rf"({NAME}) ?: ?(\{{.*)", main)
    subjects = [
        Reference(own.members, "") if own.is_single and not own.equation else own
        for own in parse_references(labelled[2] if labelled else main)
    ]
    gamma = decimal_list(options.text("gamma") or _USUAL_GAMMA, "gamma()", 1e-12, 1e12)
    if len(gamma) != 2:
        raise BridgeError("In hyper(), gamma() needs the shape and the rate of 1/sigma^2.")
    mean = options.text("mean")
    return Hyper(
        labelled[1] if labelled else "_".join(dict.fromkeys(x.equation for x in subjects)),
        subjects,
        _form(mean, "mean()") if mean else None,
        options.flag("ar1"),
        gamma,
    )
