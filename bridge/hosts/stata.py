"""Run one command for a live Stata: show its output there, and post its results."""

import os
import re
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np

from bridge.chains.chains import Chains
from bridge.commands import analyses, postestimation, session
from bridge.commands.ereturn import Returned, r_matrices, returned
from bridge.commands.remaking import Origin
from bridge.commands.saving import SaveError
from bridge.commands.state import Analysis, State
from bridge.errors import BridgeError, Code, listed
from bridge.formats.dta_bytes import write_columns
from bridge.formats.reading import system_errors
from bridge.hosts.live_stata import LiveStata, keep_draws, matrix_fields, number_for, show
from bridge.hosts.progress import HostConsole
from bridge.hosts.protocol import Channel
from bridge.hosts.stata_graphs import graph_commands
from bridge.hosts.stata_names import with_legal_names
from bridge.report.result import Interrupted, Result, Table
from bridge.report.smcl import escaped, smcl_line
from bridge.syntax import scan

__all__ = ["run_command", "show"]

_ROOM_FOR_A_COMMAND = 100
_TEMPFILE = re.compile(r"[/\\](S[t_]\d+\.\d+|ST_\w+\.tmp)$")
_MARKS_OF_OUR_RESULTS = {
    "predict": "bridge_predict",
    "margins_prolog": "bridge_predict",
    "marginsnotok": "_ALL",
    "cmd": "bridge",
}
"""They make Stata's predict and margins refuse. By Stata's convention e(cmd) is set last."""


def run_command(channel: Channel, request: dict[str, str]) -> None:
    with system_errors("use the folder", Path(request["folder"])):
        os.chdir(request["folder"])
    own = session.Session()
    state, line = own.state, scan.tidy(request["line"])
    state.host = LiveStata(channel, request)
    # The data's file is kept from being overwritten, but a tempfile is there to be used again.
    if request["filename"] and not _TEMPFILE.search(request["filename"]):
        state.data_file = Path(request["filename"])
    main = scan.partition(line, ",")[0].removeprefix("bridge").replace(":", " : ", 1).split()
    is_afterwards = bool(main) and main[0] in (*postestimation.COMMANDS, *analyses.COMMANDS)
    is_ours = not main or is_afterwards or main[0] in ("bayesmh", "bayes", "chains")
    if not is_ours and scan.spelt(main[0], [*session.COMMANDS, "ESTimates"]):
        raise BridgeError(f"{main[0]} is Stata's own command: type it without bridge.")
    if main in ([], ["bayesmh"], ["bayes"]) and not re.search(r"eval\w* ?\(|:", scan.outline(line)):
        with redirect_stderr(HostConsole(channel, escaped)):
            has_trees = state.has_trees()
        if has_trees:
            line = f"bayesbart, {scan.partition(line, ',')[1] or ''}"
        else:
            _recall(state, request)
    earlier = state.posted
    try:
        with redirect_stderr(HostConsole(channel, escaped)):
            result = own.run(f"bridge {line}")
    except (Interrupted, SaveError) as stop:
        _display(channel, stop.result)
        if state.posted is not earlier:
            _post(channel, request, state)
        elif state.analysis:
            _post_analysis(channel, request, state.analysis)
        elif stop.result.command.startswith("bayesfactor"):
            _post_loaded(channel, request, state, stop.result)
        raise
    _display(channel, result)
    if result.command == "chains use":
        _post_loaded(channel, request, state, result)
    elif state.posted is not earlier:
        _post(channel, request, state)
    elif state.analysis:
        _post_analysis(channel, request, state.analysis)
    elif result.command.startswith("bayesbart"):
        _return_all(channel, request, result)
    elif state.loaded and main[:1] and main[0] in analyses.COMMANDS:
        _post_loaded(channel, request, state, result)
        _return_all(channel, request, result)
    elif table := result.raw_tables.get("variables"):
        write_columns(channel.folder / "new.dta", table.columns, [list(table.values.T)])
        channel.send("variables", [])
    elif result.pages:
        commands = graph_commands(result.pages, result.macros["name"], channel.folder / "graph.dta")
        channel.send("graph", [("command", command) for command in commands])
        if result.raw_tables:
            _return_all(channel, request, result)
    elif is_afterwards:
        _return_all(channel, request, result)
    elif result.is_fit:
        if "filename" in result.macros:
            channel.send("update", _macro_fields(_places(result.macros["filename"])))
        e = returned(state.active()[0], result, float(request["matsize"]))
        _return_table(channel, request, e)


def _display(channel: Channel, result: Result) -> None:
    """A warning is shown as an error is, so that quietly does not hide it."""
    before = [note for note in result.notes_beside_text if not note.endswith(" saved.")]
    after = [note for note in result.notes_beside_text if note not in before]
    show(channel, "line", "\n".join(before))
    fields = []
    for paragraph in filter(None, result.text.split("\n\n")):
        is_warning = paragraph.startswith("Warning: ")
        kind, form = ("error", escaped) if is_warning else ("line", smcl_line)
        fields += [("line", ""), *((kind, form(line)) for line in paragraph.split("\n"))]
    channel.send("show", fields)
    show(channel, "line", "\n".join(after))


def _recall(state: State, request: dict[str, str]) -> None:
    """The active results are those in e(), which may have been stored, restored or read."""
    if "e_draws" not in request:
        raise BridgeError(
            "There are no results of bridge to replay. Fit a model first: bridge bayesmh y x, ...",
            Code.NO_ESTIMATES,
        )
    state.estimates, state.posted = state.fit(), Result("bayesmh")


def _places(filename: str) -> dict[str, str]:
    """Commands read the draws again from a simulation dataset, but from no other saved file."""
    is_whole = filename.lower().endswith(".dta")
    return {"filename": filename} | ({"draws": str(Path(filename).absolute())} if is_whole else {})


def _macro_fields(macros: dict[str, str]) -> Iterator[tuple[str, str]]:
    for name in filter(str.isidentifier, macros):
        yield from (("name", name), ("macro", macros[name]))


def _scalar_fields(scalars: dict[str, float]) -> Iterator[tuple[str, str]]:
    for name in filter(str.isidentifier, scalars):
        yield from (("name", name), ("scalar", number_for(scalars[name])))


def _identity(chains: Chains, scalars: dict[str, float]) -> dict[str, str]:
    """Return the macros by which the draws are known, and can be made again."""
    origin = Origin.of(chains, scalars)
    return {"run": chains.fingerprint} | ({"origin": origin.to_json()} if origin else {})


def _post_loaded(channel: Channel, request: dict[str, str], state: State, result: Result) -> None:
    if state.estimates:
        _post(channel, request, state, has_sample=False)
        return
    chains = state.draws()
    line = f"bridge {result.macros.get('cmdline') or scan.tidy(request['line'])}"
    macros = {"draws": keep_draws(channel, chains, line), **_identity(chains, result.scalars)}
    macros |= {"cmdname": "chains", "cmdline": line, **_MARKS_OF_OUR_RESULTS}
    channel.send("post", [("load", ""), *_scalar_fields(result.scalars), *_macro_fields(macros)])


def _post(channel: Channel, request: dict[str, str], state: State, has_sample: bool = True) -> None:
    estimates, result = state.active()
    e = returned(estimates, result, float(request["matsize"]))
    if e.lacks_levels:
        warning = "The matrices of e() leave out the levels of factors with hierarchical priors"
        show(channel, "error", f"{warning}: {_matrix_limit(request)}.")
    _post_returned(channel, request, e, estimates.chains, has_sample)


def _post_analysis(channel: Channel, request: dict[str, str], analysis: Analysis) -> None:
    _post_returned(channel, request, analysis.returned, analysis.chains, has_sample=True)


def _post_returned(
    channel: Channel, request: dict[str, str], e: Returned, chains: Chains, has_sample: bool
) -> None:
    places = _places(e.macros["filename"]) if has_sample and "filename" in e.macros else {}
    line = f"bridge {e.macros['cmdline']}"
    if "draws" not in places:
        kept = keep_draws(channel, chains, line)
        places = {"filename": kept, "draws": kept} | places
    matrices = {
        name: with_legal_names(table)
        for name, table in _fitting_matrices(channel, request, "e", e.matrices).items()
    }
    first: dict[str, Table] = {name: matrices.pop(name) for name in ("b", "V") if name in matrices}
    fields = list(_matrices_fields(channel, first))
    fields.append(("post" if has_sample else "load", f"{np.nan_to_num(e.scalars['N']):.0f}"))
    fields += [*_scalar_fields(e.scalars), *_matrices_fields(channel, matrices)]
    # With e(prefix), Stata's own commands would take these for results of its own bayes prefix.
    macros = {name: text for name, text in e.macros.items() if name not in ("cmd", "prefix")}
    macros |= places | _identity(chains, e.scalars)
    macros |= {"cmdname": e.macros["cmd"], "cmdline": line, **_MARKS_OF_OUR_RESULTS}
    channel.send("post", [*fields, *_macro_fields(_fitting_macros(channel, request, "e", macros))])
    _return_table(channel, request, e)


def _return_table(channel: Channel, request: dict[str, str], e: Returned) -> None:
    if max(e.table.values.shape) <= float(request["matsize"]):
        channel.send("return", matrix_fields(channel, "table", with_legal_names(e.table)))


def _return_all(channel: Channel, request: dict[str, str], result: Result) -> None:
    macros = _fitting_macros(channel, request, "r", result.macros)
    matrices = {
        name: with_legal_names(table, columns=False)
        for name, table in _fitting_matrices(channel, request, "r", r_matrices(result)).items()
    }
    fields = [*_macro_fields(macros), *_scalar_fields(result.scalars)]
    channel.send("return", [*fields, *_matrices_fields(channel, matrices)])


def _matrices_fields(channel: Channel, matrices: dict[str, Table]) -> Iterator[tuple[str, str]]:
    for name, table in matrices.items():
        yield from matrix_fields(channel, name, table)


def _matrix_limit(request: dict[str, str]) -> str:
    limit = f"a matrix has at most {float(request['matsize']):,.0f} rows and columns here"
    return f"{limit} (see set matsize)" if float(request["release"]) < 16 else limit


def _fitting_matrices(
    channel: Channel, request: dict[str, str], kind: str, matrices: dict[str, Table]
) -> dict[str, Table]:
    """Return those that this Stata can hold, and name the others to the user."""
    limit = float(request["matsize"])
    fitting = {name: x for name, x in matrices.items() if max(x.values.shape) <= limit}
    others = sorted(matrices.keys() - fitting.keys(), key=lambda x: (x != "b", x != "V", x))
    _show_unset(channel, kind, others, _matrix_limit(request))
    return fitting


def _fitting_macros(
    channel: Channel, request: dict[str, str], kind: str, macros: dict[str, str]
) -> dict[str, str]:
    """Return those that this Stata can hold, and name the others to the user."""
    limit = float(request["macrolen"]) - _ROOM_FOR_A_COMMAND
    fitting = {name: text for name, text in macros.items() if len(text.encode()) <= limit}
    others = [name for name in macros if name not in fitting]
    _show_unset(channel, kind, others, f"a macro has at most {limit:,.0f} bytes here")
    return fitting


def _show_unset(channel: Channel, kind: str, names: list[str], cause: str) -> None:
    if names:
        results = listed(f"{kind}({name})" for name in names)
        show(channel, "error", f"{results} could not be set: {cause}.")
