"""Run one request of a live R session."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.commands import bayesmargins, chain_files
from bridge.commands.chain_verdict import judge_chains
from bridge.commands.estimates import Estimates, holds_fit
from bridge.commands.joined import tagged
from bridge.commands.keywords import as_command, as_limits, as_options, as_prefixed, as_spec, quoted
from bridge.commands.refit import model_of
from bridge.commands.saving import SaveError, rescuing_unsaved, save_chains
from bridge.commands.session import Session
from bridge.commands.state import State
from bridge.errors import BridgeError, Code
from bridge.evaluators.calling import Calling
from bridge.evaluators.contract import Contract
from bridge.evaluators.host import Host
from bridge.evaluators.programs import Program
from bridge.evaluators.r.program import RProgram, rows_from, setup_of
from bridge.evaluators.r.session import taken_answer
from bridge.formats.dataset import Dataset
from bridge.formats.draws import r_reading
from bridge.formats.draws.assembly import assembled
from bridge.formats.draws.format import Loss
from bridge.formats.draws.registry import Destination, read_chains
from bridge.formats.r_objects import RVector, plain, serialised
from bridge.formats.r_parser import read_objects
from bridge.formats.rds import from_r_frame
from bridge.formats.reading import system_errors
from bridge.hosts.dofile import DoFile
from bridge.hosts.progress import HostConsole
from bridge.hosts.protocol import Channel
from bridge.hosts.r_models import Layout, Spellings
from bridge.hosts.r_prefix import name_coefficients, prefixed_command
from bridge.hosts.r_results import chains_for_r, chains_from_r, result_for_r
from bridge.report.result import Interrupted, Result
from bridge.syntax.model import Qualifiers
from bridge.syntax.reporting import Reporting
from bridge.threads import numerical_work

Request = dict[str, Any]
_LISTS = ("parameters", "show", "noshow", "exclude")
_BY_PARAMETER = ("prior", "init", "initial", "initall", "lower", "upper", "parameters", "block")


class _LiveR(Host):
    shows_graphs = True

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self.channel, self.has_function, self.cores = channel, False, 1

    def ask(self, kind: str, value: Any) -> Any:
        return taken_answer(self.channel.ask_for_file(kind, serialised(value)))

    def seed(self) -> int:
        return int(plain(self.ask("seed", {})))

    def evaluator(self, contract: Contract) -> Program | None:
        return RProgram(contract, self.ask, cores=self.cores) if self.has_function else None


@cache
def _session() -> Session:
    """It lasts as long as the worker, so that one bridge() command can follow another."""
    return Session()


def show(channel: Channel, kind: str, text: str) -> None:
    channel.send("show", [(kind, line) for line in text.splitlines()])


def run_command(channel: Channel, request: dict[str, str]) -> None:
    given: Request = read_objects(channel.folder / "host-0.rds").members()
    with system_errors("use the folder", folder := Path(plain(given["folder"]))):
        os.chdir(folder)
    _session().state.host = host = _LiveR(channel)
    with redirect_stderr(HostConsole(channel)), numerical_work():
        reply = _ACTIONS[request["action"]](host, given)
    channel.send("result", (), serialised(reply))


def _run(session: Session, command: str) -> Result:
    """R hears of an interruption from the fit. A failed save warns, as an error would lose it."""
    try:
        return session.run(command)
    except Interrupted as stop:
        return stop.result
    except SaveError as error:
        if error.result.is_empty:
            raise
        host = session.state.host
        assert isinstance(host, _LiveR)
        remedy = "The draws are returned, and write_chains() writes them elsewhere."
        show(host.channel, "unsaved", f"{error.cause} {remedy}")
        return error.result


def _data_of(given: Request, spellings: Spellings) -> tuple[Dataset | None, Layout | None]:
    model = given["model"]
    if isinstance(model, RVector) and model.kind == "list":
        return (layout := Layout(model.members(), spellings)).data, layout
    earlier = _session().state.data if model else None
    return from_r_frame(given["data"]) if given["data"] else earlier, None


@contextmanager
def _errors_in_terms_of(layout: Layout | None) -> Iterator[None]:
    try:
        yield
    except BridgeError as error:
        # A name that is not found was typed in an option, where the engine's names are needed.
        if layout and error.code != Code.NOT_FOUND:
            error.args = (layout.in_terms_of_r(str(error)),)
        raise


def _fit(host: _LiveR, given: Request) -> Any:
    session, spellings = Session(), Spellings()
    session.state.host = host
    options: dict[str, Any] = plain(given["options"]) or {}
    host.has_function, host.cores = plain(given["has_function"]), plain(given["cores"])
    session.state.data, layout = _data_of(given, spellings)
    text = layout.named_model(options) if layout else plain(given["model"]) or ""
    if layout and "likelihood" in options:
        options["likelihood"] = layout.likelihood(options["likelihood"])
    elif layout and (layout.suboptions or layout.trials):
        raise BridgeError("With an evaluator, apply weights, offsets and trials in the function.")
    if host.has_function:
        spellings.add_scalars(given["scalars"].values)
    with _errors_in_terms_of(layout):
        return _fitted(session, partial(as_command, text), options, spellings, layout)


def _bayes(host: _LiveR, given: Request) -> Any:
    session, spellings = Session(), Spellings()
    session.state.host, options = host, plain(given["options"]) or {}
    session.state.data, layout = _data_of(given, spellings)
    with _errors_in_terms_of(layout):
        if layout:
            text = prefixed_command(layout, given["family"].values, options)
            name_coefficients(layout, text)
        else:
            text = plain(given["model"])
        return _fitted(session, partial(as_prefixed, text), options, spellings, layout)


def _fitted(
    session: Session,
    write: Callable[[Request], str],
    options: Request,
    spellings: Spellings,
    layout: Layout | None = None,
) -> Any:
    if spellings.shown:
        priors = options.get("prior")
        densities = priors.values() if isinstance(priors, Mapping) else ()
        spellings.declare([str(text) for text in (options.get("likelihood"), *densities)])
    session.state.host.labels = spellings.labels
    result = _run(
        session, write({k: _respelt(k, value, spellings) for k, value in options.items()})
    )
    if layout:
        beside = {note for note in result.notes if f"note: {note}" in result.notes_beside_text}
        beside -= set(result.cautions)
        notes = [layout.in_terms_of_r(x) if x in beside else x for x in result.notes]
        result = replace(result, notes=notes)
    state = _session().state
    if session.state.estimates:
        state.estimates, state.posted = session.state.active()
    return result_for_r(result, session.state.estimates, _by_group(session.state, spellings.shown))


def _by_group(state: State, shown: dict[str, str]) -> dict[str, str]:
    tags = state.estimates.chains.metadata.get("tags") if state.estimates else None
    if not tags or any(map(state.draws().names.__contains__, shown)):
        return shown
    return {tagged(name, tag): f"{tag}:{own}" for tag in tags for name, own in shown.items()}


def _extend(host: _LiveR, given: Request) -> Any:
    session, spellings = Session(), _spellings_of(given["chains"])
    state, options = session.state, plain(given["options"]) or {}
    state.host, state.estimates = host, Estimates.of(chains_from_r(given["chains"]), "x")
    state.data = _data_of(given["setup"].members(), Spellings())[0]
    host.has_function, host.cores = plain(given["has_function"]), plain(given["cores"])
    host.labels = state.estimates.level_labels
    if given["is_own"].values[0]:
        options["trust"] = True
    return _fitted(session, lambda own: f"bayesmh, {as_options(own)}", options, spellings)


def _spellings_of(chains: RVector) -> Spellings:
    spellings, stored = Spellings(), chains.members()
    for name, label in zip(stored["names"].values, stored["labels"].values, strict=True):
        equation, colon, _ = name.rpartition(":")
        spellings.add(name, label, *[f"{equation}:{label}"] * bool(colon))
    return spellings


def _respelt(name: str, value: Any, spellings: Spellings) -> Any:
    by_parameter = name in _BY_PARAMETER or name.startswith("init")
    if isinstance(value, Mapping):
        key = spellings.subjects if name == "parameters" else spellings.key if by_parameter else str
        return {key(own): _respelt("", item, spellings) for own, item in value.items()}
    if isinstance(value, list):
        return [_respelt(name, item, spellings) for item in value]
    if not isinstance(value, str) or name in (
        "saving",
        "title",
        "source",
        "checkpoint",
        "scheduler",
    ):
        return value
    return spellings.subjects(value) if name in _LISTS else spellings.inside(value)


def _command(host: _LiveR, given: Request) -> Any:
    state = _session().state
    if given.get("data"):
        state.data, state.data_file = from_r_frame(given["data"]), None
    if given.get("chains"):
        state.loaded = chains = chains_from_r(given["chains"])
        state.estimates = Estimates.of(chains, "The object") if holds_fit(chains) else None
        state.posted = state.estimates.result(Reporting(), []) if state.estimates else None
    result = _run(_session(), plain(given["line"]))
    return result_for_r(result, state.estimates if result.is_fit else None, {})


def _analysis(host: _LiveR, given: Request) -> Any:
    state = (session := Session()).state
    state.host = host
    state.data = from_r_frame(given["data"]) if given["data"] else _session().state.data
    options = as_options(plain(given["options"]) or {})
    result = _run(session, f"{plain(given['command'])} {plain(given['main'])}, {options}")
    fitted = state.estimates if result.is_fit else None
    if state.loaded or state.estimates:
        lasting = _session().state
        lasting.loaded, lasting.estimates, lasting.posted = (
            state.loaded,
            state.estimates,
            state.posted,
        )
    chains = chains_for_r(state.loaded, True, {}) if state.loaded and not fitted else None
    return {"result": result_for_r(result, fitted, {}), "chains": chains}


def _do(host: _LiveR, given: Request) -> Any:
    found: list[dict[str, Any]] = []

    def report(result: Result) -> None:
        fitted = do.state.estimates if result.is_fit else None
        found.append(result_for_r(result, fitted, {}))
        if shown := repr(result):
            show(host.channel, "output", f"\n{shown}")

    do = DoFile(report, lambda text: show(host.channel, "output", text))
    with rescuing_unsaved(do.state, partial(show, host.channel, "line")):
        do.run_file(Path(plain(given["file"])), list(given["arguments"].values))
    return RVector("list", [item for item in found if item["scalars"]])


def _with_model(
    host: _LiveR, fit: Estimates, name: str, setup: RVector, place: int, with_rows: bool
) -> Estimates:
    """A fit that still has its setup was made by bayesmh() in R, and not read from chains."""
    state = State(data=_data_of(setup.members(), Spellings())[0], host=host)
    host.has_function = plain(host.ask("select", {"place": place}))
    return replace(fit, model=model_of(state, fit, name, with_rows, trusts=True))


def _afterwards(host: _LiveR, given: Request) -> Any:
    """A command of postestimation, in a session that holds only the fits that came with it."""
    session, spellings = Session(), Spellings()
    command, state = plain(given["command"]), session.state
    state.host, options = host, plain(given["options"]) or {}
    if given.get("fits"):
        for place, (name, fit) in enumerate(given["fits"].members().items(), 1):
            estimates = Estimates.of(chains_from_r(fit), name)
            if setup := fit.members().get("setup"):
                estimates = _with_model(host, estimates, name, setup, place, True)
            state.stored[name] = estimates, Result("bayesmh")
        main = "_all"
    else:
        state.loaded, spellings = chains_from_r(given["chains"]), _spellings_of(given["chains"])
        main, host.labels = _subjects(command, given["specs"], spellings), spellings.shown
        if setup := given.get("setup"):
            state.estimates = _with_model(
                host, Estimates.of(state.loaded, "x"), "x", setup, 1, False
            )
        if command == "bayesreport":
            main = f"using {quoted(options.pop('using'))}"
            state.estimates = Estimates.of(state.loaded, "x") if holds_fit(state.loaded) else None
        limits = [options.pop(name, None) for name in ("lower", "upper", "inclusive")]
        options |= as_limits(limits[0], limits[1], bool(limits[2]))
    result = session.run(f"{command} {main}, {as_options(options, saves_by_option=False)}")
    return result_for_r(result, None, spellings.shown)


def _outcomes(host: _LiveR, given: Request) -> Any:
    """A command that predicts, from the fit and the data that came with it."""
    state = (session := Session()).state
    state.host, state.estimates = host, Estimates.of(chains_from_r(given["chains"]), "x")
    state.data, layout = _session().state.data, None
    if given["setup"] is not None:
        state.data, layout = _data_of(given["setup"].members(), Spellings())
    if given.get("fitted") and (fitted := _data_of(given["fitted"].members(), Spellings())[0]):
        state.estimates = replace(state.estimates, data=(Qualifiers(), fitted))

    def statistic(name: str, values: Floats) -> Floats:
        return np.asarray(host.ask("statistic", {"name": name, "values": values.T}).values)

    def simulated(place: int, calling: Calling, points: Floats, seed: int) -> Floats:
        host.ask("select", {"place": place})
        host.ask("prepare", setup_of(calling, negate=False))
        return rows_from(host.ask, points, seed)

    for place, name in enumerate(given["simulators"].values if given["simulators"] else [], 1):
        state.simulators[name] = partial(partial, simulated, place)
    state.observed = given["observed"].values if given["observed"] else None
    names = given["statistics"].values if given["statistics"] else []
    state.statistics = {name: partial(statistic, name) for name in names}
    text = f"{plain(given['main'])}, {as_options(plain(given['options']) or {})}"
    with _errors_in_terms_of(layout):
        if "settings" in given:
            settings = {
                description: Layout(own.members()["model"].members(), Spellings()).data
                for description, own in given["settings"].members().items()
            }
            result = bayesmargins.run(state, text, settings)
        else:
            result = session.run(f"{plain(given['command'])} {text}")
    if result.command == "bayesmargins":
        result = bayesmargins.with_level_labels(result, state.fit())
    return result_for_r(result, None, {})


def _subjects(command: str, specs: RVector, spellings: Spellings) -> str:
    labels = specs.strings("names") or [""] * len(specs.values)
    texts = [spellings.spec(text) for text in specs.values]
    if command == "bayestest interval":
        pairs = zip(labels, texts, strict=True)
        return " ".join(f"({label}: {x})" if label else f"({x})" for label, x in pairs)
    return " ".join(map(as_spec, labels, texts))


def _read(host: _LiveR, given: Request) -> Any:
    names = plain(given["names"])
    reading = chain_files.reading_with(names, plain(given["trust"]), plain(given["trim"]))
    if "chains" in given:
        chains = chains_from_r(given["chains"])
    elif "object" in given:
        chains = assembled([r_reading.sheet_of(given["object"], "x", None, reading)], reading)
    else:
        chains = read_chains(list(map(Path, given["files"].values)), reading)
    chains = chain_files.without_first(chains, plain(given["discard"]), reading)
    notes = chain_files.remarks_on(chains, reading)
    about = {"verdict": judge_chains(chains), "sources": reading.origins}
    return chains_for_r(chains, True, {}) | _notes_for_r(notes) | about


def _write(host: _LiveR, given: Request) -> Any:
    path, to, overwrites = (plain(given[key]) for key in ("file", "to", "replace"))
    destination = Destination.of(Path(path), to, overwrites)
    saved = save_chains(chains_from_r(given["chains"]), destination, None)
    return {"file": str(saved.path)} | _notes_for_r(saved.notes[:-1])


def _notes_for_r(notes: list[str]) -> dict[str, list[str]]:
    return {"notes": notes, "losses": [note for note in notes if isinstance(note, Loss)]}


_ACTIONS: dict[str, Callable[[_LiveR, Request], Any]] = {
    "fit": _fit,
    "bayes": _bayes,
    "extend": _extend,
    "command": _command,
    "analysis": _analysis,
    "do": _do,
    "afterwards": _afterwards,
    "outcomes": _outcomes,
    "read": _read,
    "write": _write,
}
