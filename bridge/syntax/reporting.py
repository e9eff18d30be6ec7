"""The options that say what to show of a fit, and where to save it."""

from dataclasses import dataclass
from pathlib import Path

from bridge.errors import BridgeError
from bridge.report.estimates import Style
from bridge.syntax import scan
from bridge.syntax.options import Options, file_name
from bridge.syntax.references import Reference, parse_references

DISPLAY_OPTIONS = [
    *("vsquish", "NOEMPTYcells", "BASElevels", "ALLBASElevels", "NOFVLABel", "fvwrap"),
    *("fvwrapon", "nolstretch", "NOTABle", "NOHEADer"),
]
REPORTING_OPTIONS = [
    *("CLEVel", "hpd", "batch", "corrlag", "corrtol", "SAVing", "title", "show", "noshow"),
    *("NOMODELSUMMary", "NOEXPRession", "INITSUMMary", "BLOCKSUMMary", "chainsdetail"),
    *("MARGLMethod", "SHOWREffects", *DISPLAY_OPTIONS),
]
MULTILEVEL_OPTIONS = ["melabel", "NOMESUMMary", "NOGRoup"]
RATIOS = ["EForm", "or", "IRr", "rr", "rrr", "hr", "nohr", "TRatio", "COEFficients"]
"""They choose between coefficients and their exponentials."""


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
    expressions: bool = True
    show: tuple[Reference, ...] = ()
    hide: tuple[Reference, ...] = ()
    ratio: str = ""
    """Which of RATIOS was given."""
    ratio_heading: str = "exp(b)"
    marginal_method: str = "default"
    style: Style = Style()
    effects: tuple[Reference, ...] | None = None
    """The random effects to show. With none named, all."""
    by_variances: bool = False
    """Whether variance components are labelled as by the commands without the prefix."""
    structure: bool = True
    groups: bool = True


def parse_replay(options: Options, example: str) -> Reporting:
    for name in options:
        if not scan.spelt(name, [*REPORTING_OPTIONS, *MULTILEVEL_OPTIONS, *RATIOS]):
            raise BridgeError(f"Option {name} needs {example}.")
    return parse_reporting(options)


def marginal_method(options: Options) -> str:
    word = options.text("marglmethod")
    method = scan.spelt(word, ["LMETropolis", "hmean"]) if word else "default"
    if method is None:
        raise BridgeError(f"marglmethod() takes lmetropolis or hmean, not {word}.")
    return method


def _style(options: Options) -> Style:
    unit = options.text("fvwrapon") or "word"
    if unit not in ("word", "width"):
        raise BridgeError(f"fvwrapon() takes word or width, not {unit}.")
    lines = options.integer("fvwrap", 0, 100)
    return Style(
        bases=2 if options.flag("allbaselevels") else int(options.flag("baselevels")),
        has_gaps=not options.flag("vsquish"),
        has_empty_cells=not options.flag("noemptycells"),
        has_labels=not options.flag("nofvlabel") and lines != 0,
        label_lines=lines or int(options.flag("nolstretch")),
        wraps_words=unit == "word",
    )


def parse_reporting(options: Options) -> Reporting:
    batch = options.integer("batch", 0) or 0
    if batch:
        options.refuse_together("batch", "corrlag", "corrtol")
    options.refuse_together("show", "noshow")
    ratios = [name for name in map(str.lower, RATIOS) if name in options]
    is_plain = [name for name in ratios if name in ("nohr", "coefficients")]
    if len(ratios) - len(is_plain) > 1:
        options.refuse_together(*(name for name in ratios if name not in is_plain))
    headings = [
        options.text(x)
        for x in ratios
        if not (options.is_bare(x) or (x != "eform" and options.flag(x)))
    ]
    show, hide = (" ".join(options.texts(name)) for name in ("show", "noshow"))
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
        expressions=not options.flag("noexpression"),
        show=tuple(parse_references(show)) if show else (),
        hide=tuple(parse_references(hide)) if hide else (),
        ratio="".join([*is_plain, *ratios][:1]),
        ratio_heading=scan.unquote(next(filter(None, headings), "exp(b)")),
        marginal_method=marginal_method(options),
        style=_style(options),
        effects=effects_to_show(options),
        by_variances=options.flag("melabel"),
        structure=not options.flag("nomesummary"),
        groups=not options.flag("nogroup"),
    )


def effects_to_show(options: Options) -> tuple[Reference, ...] | None:
    if options.is_bare("showreffects"):
        return ()
    text = options.text("showreffects")
    return None if text is None else tuple(parse_references(text))


def parse_saving(text: str, option: str = "saving") -> Saving:
    name, rest = scan.partition(text, ",")
    return Saving(file_name(name), Options(rest, f"{option}()", ["replace"]).flag("replace"))
