"""A model whose likelihood, or whole posterior, is computed by the user's own program."""

import re
from dataclasses import dataclass
from pathlib import Path

from bridge.errors import BridgeError
from bridge.syntax import scan
from bridge.syntax.model import (
    PriorStatement,
    Qualifiers,
    parse_labelled,
    parse_priors,
    split_qualifiers,
)
from bridge.syntax.options import Options, file_name
from bridge.syntax.references import Reference, parse_references
from bridge.syntax.simulation import Assignment, parse_assignments
from bridge.syntax.varlist import Term, parse_varlist

OPTIONS = ["EVALuator", "LLEVALuator"]
_OURS = ["source", "negate", "lower", "upper"]


@dataclass(frozen=True)
class Equation:
    label: str
    variables: list[Term]
    """The outcome, then the regressors."""
    constant: bool


@dataclass(frozen=True)
class EvaluatorStatement:
    equations: tuple[Equation, ...]
    qualifiers: Qualifiers
    program: str
    gives_posterior: bool
    parameters: tuple[Reference, ...]
    extra_variables: list[Term]
    passthru: str
    only_total: bool
    only_callback: bool
    priors: tuple[PriorStatement, ...]
    source: Path | None
    """The file that defines it, if it is a function in R or Python."""
    negate: bool
    lower: list[Assignment]
    upper: list[Assignment]


def parse_evaluator(main: str, options: Options) -> EvaluatorStatement:
    options.refuse_together("evaluator", "llevaluator", "likelihood", "prior")
    options.refuse_together("llevaluator", "likelihood")
    option = "evaluator" if "evaluator" in options else "llevaluator"
    program, rest = scan.partition(options.text(option) or "", ",")
    if not re.fullmatch(r"(?!\d)[\w.]+", program):
        raise BridgeError(f"{option}() needs the name of a program, not {program or 'nothing'}.")
    given = Options(
        rest,
        f"{option}()",
        ["PARAMeters", "extravars", "PASSTHRUopts", "scalarlnden", "callback", *_OURS],
        ["REPARAMeters", "predict"],
    )
    equations, qualifiers = split_qualifiers(main)
    parameters = " ".join(given.texts("parameters"))
    return EvaluatorStatement(
        equations=_equations(equations, not options.flag("noconstant")) if equations else (),
        qualifiers=qualifiers,
        program=program,
        gives_posterior=option == "evaluator",
        parameters=tuple(parse_references(parameters)) if parameters else (),
        extra_variables=parse_varlist(given.text("extravars") or ""),
        passthru=given.text("passthruopts") or "",
        only_total=given.flag("scalarlnden"),
        only_callback=given.flag("callback"),
        priors=parse_priors(options),
        source=file_name(given.text("source") or "") if "source" in given else None,
        negate=given.flag("negate"),
        lower=parse_assignments(given.text("lower") or "", "lower"),
        upper=parse_assignments(given.text("upper") or "", "upper"),
    )


def _equations(text: str, constant: bool) -> tuple[Equation, ...]:
    if not text.startswith("("):
        outcomes, regressors = scan.partition(text, "=")
        if regressors is None:
            return (_equation(text, constant),)
        if "{" in regressors:
            raise BridgeError("An evaluator takes no = (expression): compute that in the program.")
        return tuple(_equation(f"{y} {regressors}", constant) for y in outcomes.split() or [""])
    parts = scan.split(text, r"(?<=\))\s*(?=\()")
    if not all(map(scan.is_parenthesised, parts)):
        raise BridgeError(f"In {text}, put each equation in its own parentheses.")
    return tuple(_equation(part[1:-1].strip(), constant) for part in parts)


def _equation(text: str, constant: bool) -> Equation:
    main, rest = scan.partition(text, ",")
    options = Options(rest, f"equation ({main})", ["NOCONStant"], ["LIKELihood", *OPTIONS])
    names, qualifiers = split_qualifiers(main)
    if qualifiers != Qualifiers():
        raise BridgeError(f"In ({main}), if, in and weights are not supported: put them last.")
    return Equation(*parse_labelled(names), constant and not options.flag("noconstant"))
