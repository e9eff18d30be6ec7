"""bayesgraph: graphs of the draws. A host with graphics of its own draws the result's pages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bridge import limits
from bridge.commands.bayespredict import forecast_of_trees, some_replicates
from bridge.commands.forecast import OPTIONS, Forecast
from bridge.commands.refit import model_of
from bridge.commands.request import Request
from bridge.commands.saving import protect_active_file
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats import files
from bridge.post import graphs
from bridge.post.triplot import triplot
from bridge.report import drawing
from bridge.report.graph import COLOURS, Page
from bridge.report.result import Result
from bridge.syntax import scan
from bridge.syntax.model import split_qualifiers
from bridge.syntax.options import Options, file_name
from bridge.syntax.references import NAME
from bridge.syntax.reporting import Saving, parse_reporting, parse_saving

_APART = ["BYCHAIN", "SEPCHAINS"]
_TOGETHER = ["BYPARM", "combine"]
_GROUPS = {"ACopts": ["lags", "ci"], "HISTopts": ["NORMal"], "KDENSopts": ["show"]}
_KINDS = {
    "DIAGnostics": ["lags", "ci", "show", "normal", *_GROUPS],
    "trace": _TOGETHER,
    "ac": [*_TOGETHER, "lags", "ci"],
    "HISTogram": [*_TOGETHER, "NORMal"],
    "KDENSity": [*_TOGETHER, "show"],
    "cusum": _TOGETHER,
    "matrix": [],
    "rank": _TOGETHER,
    "INTerval": ["clevel", "hpd"],
    "prior": [*_TOGETHER, "trust"],
    "ppcheck": ["nreps", *OPTIONS],
}
_OF_TREES = ["INCLusion", "DEPendence"]
_PRESENTATION = ["SAVing", "name", "TItle"]
_HALVES = {"none": (False, False), "first": (True, False), "second": (False, True)}
_HALVES |= {"both": (True, True)}
_UNSUPPORTED = ["sleep", "wait", "close", "noclose", "graphopts"]
_MOST_PARAMETERS, _MOST_IN_A_MATRIX = 200, 10


def _predictive_check(request: Request, state: State) -> list[Page]:
    words, qualifiers = split_qualifiers(request.main)
    if words or "chains" in request.options or request.skip:
        raise BridgeError("bayesgraph ppcheck takes no parameters, chains() or skip().")
    given = state, qualifiers, request.options, True
    has_trees = request.path is not None or state.has_trees()
    forecast = forecast_of_trees(*given, request.path) if has_trees else Forecast(*given)
    if isinstance(forecast, Forecast):
        forecast.drop_inestimable()
        request.notes.extend(forecast.cautions)
    replicates = some_replicates(forecast, request.options.integer("nreps", 1, 60) or 40)
    observed = forecast.observed
    return [graphs.ppcheck(forecast.name, observed, replicates)]


def _triplots(request: Request, state: State, titles: dict[str, str]) -> list[Page]:
    if request.is_from_file or "chains" in request.options or request.skip:
        raise BridgeError("bayesgraph prior is of the whole active fit: no using, chains or skip.")
    fit = state.fit()
    model = model_of(state, fit, "the fit", trusts=request.options.flag("trust"))
    found = {title: triplot(model, fit.chains, name) for name, title in titles.items()}
    panels = [replace(panel, title=title) for title, panel in found.items() if panel]
    if lacking := listed(title for title, panel in found.items() if panel is None):
        remark = (
            f"There is no graph of {lacking}: the prior reads other parameters, nothing varies, "
            "or it is a real parameter of several betas."
        )
        if not panels:
            raise BridgeError(remark)
        request.notes.append(remark)
    return graphs.paged("Prior, likelihood and posterior", panels)


def pages_of(kind: str, request: Request, state: State) -> list[Page]:
    if kind == "ppcheck":
        return _predictive_check(request, state)
    chains, options, numbers = request.finite(), request.options, request.numbers
    for group, members in _GROUPS.items():
        options.absorb(Options(options.text(group.lower()), f"{group.lower()}()", members))
    if "chains" not in options:
        numbers = numbers[: len(COLOURS)]
    usual = "both" if kind == "diagnostics" and len(numbers) == 1 else "none"
    if (halves := _HALVES.get(options.text("show") or usual)) is None:
        raise BridgeError(f"show() takes one of {listed(_HALVES)}.")
    most = _MOST_IN_A_MATRIX if kind == "matrix" else _MOST_PARAMETERS
    count = len(chains.names)
    limits.refuse_past(
        most * (1 + 9 * (kind == "interval")), count, "parameters to draw", " Name some."
    )
    if kind == "matrix" and count < 2:
        raise BridgeError("bayesgraph matrix needs two parameters or more.")
    if kind == "rank" and len(numbers) < 2:
        raise BridgeError("bayesgraph rank needs two chains or more. Fit with nchains(4).")
    reporting = parse_reporting(options)
    lags, bands = options.integer("lags", 1) or 40, options.flag("ci")
    settings = graphs.Settings(
        numbers,
        request.skip + 1,
        lags,
        bands,
        halves,
        reporting.level,
        reporting.hpd,
        options.flag("normal"),
    )
    pooled = kind in ("interval", "histogram", "matrix")
    draws = chains.draws if pooled else chains.draws[: len(numbers)]
    names = [state.host.labels.get(name, name) for name in chains.names]
    if kind == "prior":
        return _triplots(request, state, dict(zip(chains.names, names, strict=True)))
    whole: dict[str, Callable[[graphs.Named, graphs.Settings], list[Page]]] = {
        "diagnostics": graphs.diagnostics,
        "matrix": graphs.matrix,
        "interval": graphs.interval,
    }
    draw = whole.get(kind, partial(graphs.side_by_side, kind))
    if options.flag("bychain") and kind not in whole:
        limits.refuse_past(_MOST_PARAMETERS, len(names) * len(draws), "panels to draw")
        return graphs.by_chain(
            kind, list(zip(names, draws.transpose(2, 0, 1), strict=True)), settings
        )
    if not (options.flag("bychain") or options.flag("sepchains")):
        return draw(list(zip(names, draws.transpose(2, 0, 1), strict=True)), settings)
    return [
        replace(page, title=f"{page.title}, chain {number}")
        for number, own in zip(numbers, draws, strict=False)
        for page in draw(
            list(zip(names, own.T[:, None], strict=True)), replace(settings, numbers=[number])
        )
    ]


def export(state: State, saving: Saving, pixels: int | None = None) -> list[str]:
    """Write the last graph, and return notes. Several pages of PNG or SVG go to numbered files."""
    pages = state.graph
    path = saving.path if saving.path.suffix else Path(f"{saving.path}.png")
    kind = path.suffix[1:].lower()
    if kind not in drawing.FORMATS:
        raise BridgeError(f"A graph is saved as .png, .svg or .pdf, and {path} is none of them.")
    parts: dict[Path, Sequence[Page]] = {path: pages}
    if kind != "pdf" and len(pages) > 1:
        parts = {path.with_stem(f"{path.stem}_{n}"): [page] for n, page in enumerate(pages, 1)}
    for own in parts:
        protect_active_file(state, own, "the graph")
        files.check_writable(own, saving.replace)
    for own, content in parts.items():
        with files.atomic_write(own, saving.replace) as file:
            drawing.write(content, file, kind, pixels)
    return [f"File {own} saved." for own in parts]


def _presented(state: State, options: Options, draw: Callable[[], Result]) -> Result:
    """Names, titles and saves the pages of a result."""
    name, more = scan.partition(options.text("name") or "Graph", ",")
    Options(more, "name()", ["replace"])
    if not re.fullmatch(NAME, name) or len(name) > 28:
        raise BridgeError(f"name({name}) is not a name for a graph.")
    result = draw()
    pages, notes = list(result.pages), list(result.notes)
    if title := scan.unquote(options.text("title") or ""):
        pages = [
            replace(p, title=f"{title}: {p.title}" if len(pages) > 1 else title) for p in pages
        ]
    state.graph = pages
    if saving := options.text("saving"):
        notes += export(state, parse_saving(saving))
    elif not state.host.shows_graphs:
        notes.append("To see the graph, add saving(FILE.png), or use graph export FILE.png.")
    return replace(result, notes=notes, macros=result.macros | {"name": name}, pages=pages)


def run(state: State, text: str) -> Result:
    word, rest = scan.first_word(text)
    spelling = scan.spelling_of(word, [*_KINDS, *_OF_TREES], "a kind of graph")
    kind = spelling.lower()
    if spelling in _OF_TREES:
        from bridge.commands.analyses.bart_views import View

        view = View(state, "bayesgraph", kind, rest, _PRESENTATION)
        return _presented(state, view.options, view.graph)
    spellings = [*_KINDS[spelling], *_PRESENTATION, "CHAINSLEGend"]
    spellings += _APART * (kind not in ("rank", "prior", "ppcheck"))
    request = Request(state, f"bayesgraph {kind}", rest, spellings, _UNSUPPORTED)
    for flag in ("byparm", "combine", "chainslegend"):
        request.options.flag(flag)

    def draw() -> Result:
        pages = pages_of(kind, request, state)
        notes, verdict = [*request.verdict, *request.notes], request.verdict
        scalars: dict[str, float] = {"converged": int(not verdict)}
        return Result(request.command, "", notes, scalars, pages=pages, cautions=verdict)

    return _presented(state, request.options, draw)


def graph(state: State, text: str) -> Result:
    """Stata's graph export, for where there is no Stata."""
    word, rest = scan.first_word(text)
    if word != "export":
        raise BridgeError(f"graph {word} is not supported outside Stata. graph export is.")
    if not state.graph:
        raise BridgeError("There is no graph to export. Use bayesgraph first.")
    name, more = scan.partition(rest, ",")
    options, path = (
        Options(more, "graph export", ["replace", "as", "Width"], ["Height", "name"]),
        file_name(name),
    )
    if (kind := options.text("as")) and path.suffix.lower() != f".{kind}":
        path = Path(f"{path}.{kind}")
    pixels = options.integer("width", 100, 8000)
    return Result("graph", notes=export(state, Saving(path, options.flag("replace")), pixels))
