"""The bayesmh command as a whole, and the options that say what to show and save."""

import re
from dataclasses import dataclass
from pathlib import Path

from bridge.errors import BridgeError
from bridge.syntax import evaluator, model, scan, simulation
from bridge.syntax.options import Options, file_name

REPORTING_OPTIONS = [
    *("CLEVel", "hpd", "batch", "corrlag", "corrtol", "SAVing", "title"),
    *("NOMODELSUMMary", "NOTABle", "NOHEADer", "INITSUMMary", "BLOCKSUMMary", "chainsdetail"),
]
OPTIONS = [*model.OPTIONS, *evaluator.OPTIONS, *simulation.OPTIONS, *REPORTING_OPTIONS, "dryrun"]
_UNSUPPORTED = [
    *("REffects", "REDEFine", "XBDEFine", "define", "EXCLude"),
    *("show", "noshow", "SHOWREffects", "eform", "NOEXPRession", "vsquish", "NOEMPTYcells"),
    *(
        "BASElevels",
        "ALLBASElevels",
        "NOFVLABel",
        "fvwrap",
        "fvwrapon",
        "nolstretch",
        "MARGLMethod",
    ),
]


@dataclass(frozen=True)
class Saving:
    path: Path
    replace: bool


@dataclass(frozen=True)
class Reporting:
    level: float = 95.0
    hpd: bool = False
    batch: int = 0
    corrlag: int | None = None
    corrtol: float | None = None
    title: str | None = None
    model_summary: bool = True
    header: bool = True
    table: bool = True
    initial_summary: bool = False
    block_summary: bool = False
    chains_detail: bool = False
    saving: Saving | None = None


@dataclass(frozen=True)
class Bayesmh:
    text: str
    model: model.ModelStatement | evaluator.EvaluatorStatement
    simulation: simulation.Simulation
    reporting: Reporting
    dry_run: bool


def parse_bayesmh(text: str) -> Bayesmh | Reporting:
    """Parse what follows the word `bayesmh`. With no model it is a replay."""
    main, rest = scan.partition(text, ",")
    options = Options(rest, "bayesmh", [*OPTIONS, "OFFset", "EXPosure"], _UNSUPPORTED)
    for name in {"offset", "exposure"} & set(options):
        raise BridgeError(
            f"{name}() goes inside likelihood(), as in likelihood(poisson, {name}(v))."
        )
    evaluated = any(name.lower() in options for name in evaluator.OPTIONS)
    if not main and not evaluated:
        for name in options:
            if not scan.spelt(name, REPORTING_OPTIONS):
                raise BridgeError(f"Option {name} needs a model: name the outcome after bayesmh.")
        return parse_reporting(options)
    if option := re.search(r"\b(likel\w*|prior|(ll)?eval\w*) ?\(", scan.outline(main)):
        raise BridgeError(f"A comma is needed before the options, such as {option[1]}().")
    if re.match(r"\w+ ~ ", main):
        raise BridgeError(f"{main} is an R formula. List the variables, outcome first: y x z.")
    return Bayesmh(
        f"bayesmh {text}",
        (evaluator.parse_evaluator if evaluated else model.parse_model)(main, options),
        simulation.parse_simulation(options),
        parse_reporting(options),
        options.flag("dryrun"),
    )


def parse_reporting(options: Options) -> Reporting:
    batch = options.integer("batch", 0) or 0
    if batch:
        options.refuse_together("batch", "corrlag", "corrtol")
    title, saving = options.text("title"), options.text("saving")
    return Reporting(
        level=options.number("clevel", 10, 99.99, closed=True) or 95.0,
        hpd=options.flag("hpd"),
        batch=batch,
        corrlag=options.integer("corrlag", 1),
        corrtol=options.number("corrtol", 0, 1),
        title=title and scan.unquote(title),
        model_summary=not options.flag("nomodelsummary"),
        header=not options.flag("noheader"),
        table=not options.flag("notable"),
        initial_summary=options.flag("initsummary"),
        block_summary=options.flag("blocksummary"),
        chains_detail=options.flag("chainsdetail"),
        saving=None if saving is None else parse_saving(saving),
    )


def parse_saving(text: str) -> Saving:
    name, rest = scan.partition(text, ",")
    return Saving(file_name(name), Options(rest, "saving()", ["replace"]).flag("replace"))
