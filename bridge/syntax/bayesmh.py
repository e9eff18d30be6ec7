"""The bayesmh command as a whole."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bridge.errors import BridgeError
from bridge.syntax import evaluator, model, scan, simulation
from bridge.syntax.options import Options
from bridge.syntax.prefix import DefaultPriors
from bridge.syntax.references import Reference, parse_references
from bridge.syntax.reporting import (
    MULTILEVEL_OPTIONS,
    RATIOS,
    REPORTING_OPTIONS,
    Reporting,
    parse_reporting,
)

OPTIONS = [
    *(*model.OPTIONS, *evaluator.OPTIONS, *simulation.OPTIONS, *REPORTING_OPTIONS),
    *("EForm", "EXCLude", "dryrun"),
]
_UNSUPPORTED = ["REDEFine"]


@dataclass(frozen=True)
class Wrapped:
    """The estimation command for which a model stands, under the bayes prefix."""

    name: str
    text: str
    title: str
    defaults: DefaultPriors
    ratios: Mapping[str, str]
    variances: Mapping[str, str]
    notes: list[str]
    has_sandwich: bool = False
    """Whether the likelihood is only a working one, and the draws are adjusted for that."""


@dataclass(frozen=True)
class Bayesmh:
    text: str
    model: model.ModelStatement | evaluator.EvaluatorStatement
    simulation: simulation.Simulation
    reporting: Reporting
    excluded: tuple[Reference, ...]
    dry_run: bool
    wrapped: Wrapped | None = None


def command_with(
    text: str, statement: model.ModelStatement | evaluator.EvaluatorStatement, options: Options
) -> Bayesmh:
    excluded = " ".join(options.texts("exclude"))
    settings = simulation.parse_simulation(options)
    random = tuple(x for block in settings.blocks if block.reffects for x in block.subjects)
    return Bayesmh(
        text,
        replace(statement, random=random),
        settings,
        parse_reporting(options),
        tuple(parse_references(excluded)) if excluded else (),
        options.flag("dryrun"),
    )


def parse_bayesmh(text: str) -> Bayesmh | simulation.Extension | Reporting:
    """Parse what follows the word `bayesmh`. With no model it concerns the active fit."""
    main, rest = scan.partition(text, ",")
    more = (
        ["OFFset", "EXPosure"]
        if main
        else [x for x in (*RATIOS, *MULTILEVEL_OPTIONS) if x not in OPTIONS]
    )
    options = Options(rest, "bayesmh", [*OPTIONS, *more], _UNSUPPORTED)
    for name in {"offset", "exposure"} & set(options):
        raise BridgeError(
            f"{name}() goes inside likelihood(), as in likelihood(poisson, {name}(v))."
        )
    evaluated = any(name.lower() in options for name in evaluator.OPTIONS)
    if not main and not evaluated:
        return simulation.parse_afterwards(options, "a model: name the outcome after bayesmh")
    if option := re.search(r"\b(likel\w*|prior|(ll)?eval\w*) ?\(", scan.outline(main)):
        raise BridgeError(f"A comma is needed before the options, such as {option[1]}().")
    if re.match(r"\w+ ~ ", main):
        raise BridgeError(f"{main} is an R formula. List the variables, outcome first: y x z.")
    evaluated |= bool(re.search(r",.*\blleval\w* ?\(", main))
    statement = (evaluator.parse_evaluator if evaluated else model.parse_model)(main, options)
    return command_with(f"bayesmh {text}", statement, options)
