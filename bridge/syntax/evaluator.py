"""A model whose likelihood, or whole posterior, is computed by the user's own program."""

import re
from dataclasses import dataclass
from pathlib import Path

from bridge.errors import BridgeError
from bridge.syntax import scan
from bridge.syntax.model import (
    Equation,
    PriorStatement,
    Qualifiers,
    Submodel,
    equation_texts,
    latent_priors,
    parse_bracketed,
    parse_priors,
    split_qualifiers,
    submodel_of,
    with_effects,
)
from bridge.syntax.options import Options, file_name
from bridge.syntax.references import Reference, parse_references
from bridge.syntax.simulation import Assignment, parse_assignments
from bridge.syntax.varlist import Term, parse_varlist

OPTIONS = ["EVALuator", "LLEVALuator"]
_OURS = ["source", "negate", "lower", "upper"]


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
    submodels: tuple[Submodel, ...]
    """Equations beside the evaluator's, with built-in likelihoods."""
    random: tuple[Reference, ...] = ()


def parse_evaluator(main: str, options: Options) -> EvaluatorStatement:
    text, qualifiers = split_qualifiers(main)
    equations, submodels = _equations(text, options)
    options.refuse_together("evaluator", "llevaluator", "likelihood", "prior", "define", "xbdefine")
    options.refuse_together("llevaluator", "likelihood", "define", "xbdefine")
    if submodels and ("evaluator" in options or not equations):
        raise BridgeError("Beside built-in likelihoods, give an equation its own llevaluator().")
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
    parameters = " ".join(given.texts("parameters"))
    if equations or "reffects" in options:
        first = equations[0] if equations else Equation("", [], False, shared=[])
        equations = (with_effects(first, options, len(equations)), *equations[1:])
    every = [*equations, *(equation for own in submodels for equation in own.equations)]
    priors = parse_priors(options)
    if option == "llevaluator":
        priors += latent_priors((term for own in every for term in own.variables), (), priors)
    return EvaluatorStatement(
        equations=equations,
        qualifiers=qualifiers,
        program=program,
        gives_posterior=option == "evaluator",
        parameters=tuple(parse_references(parameters)) if parameters else (),
        extra_variables=parse_varlist(given.text("extravars") or ""),
        passthru=given.text("passthruopts") or "",
        only_total=given.flag("scalarlnden"),
        only_callback=given.flag("callback"),
        priors=priors,
        source=file_name(given.text("source") or "") if "source" in given else None,
        negate=given.flag("negate"),
        lower=parse_assignments(given.text("lower") or "", "lower"),
        upper=parse_assignments(given.text("upper") or "", "upper"),
        submodels=submodels,
    )


def _equations(text: str, options: Options) -> tuple[tuple[Equation, ...], tuple[Submodel, ...]]:
    """The evaluator's, and those that have a likelihood of their own."""
    own, others = [], []
    for part in equation_texts(text) if text else []:
        equation, given, qualifiers = parse_bracketed(part, not options.flag("noconstant"))
        if qualifiers != Qualifiers():
            raise BridgeError(f"In ({part}), if, in and weights are not supported: put them last.")
        given.refuse_together("likelihood", "llevaluator")
        if likelihood := given.text("likelihood"):
            others.append(submodel_of([equation], likelihood, qualifiers))
        elif equation.nonlinear:
            raise BridgeError("An evaluator takes no = (expression): compute that in the program.")
        else:
            own.append(equation)
            options.absorb(given, ["llevaluator"])
    return tuple(own), tuple(others)
