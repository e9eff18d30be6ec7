"""chains use and chains save: draws from any program, and draws for any program."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bridge.chains.chains import Chains
from bridge.commands.chain_verdict import count_divergences, judge_chains
from bridge.commands.estimates import Estimates, holds_fit
from bridge.commands.keywords import quoted
from bridge.commands.saving import save_active, save_chains
from bridge.commands.state import State
from bridge.errors import BridgeError, counted, listed
from bridge.formats.draws import registry
from bridge.formats.draws.format import Loss, Reading
from bridge.formats.draws.registry import Destination
from bridge.report.estimates import paragraphs, wrapped
from bridge.report.result import Result
from bridge.shipped import shipped_folder
from bridge.syntax import scan
from bridge.syntax.options import Options, file_name, whole_number
from bridge.syntax.reporting import Reporting

_WORD = re.compile(r"""`".*?"'|"[^"]*"|\S+""")


def _through_r(path: Path, name: str) -> Any:
    from bridge.evaluators.r.session import OwnSession

    session, code = OwnSession(), shipped_folder("r_pkg") / "R" / "foreign.R"
    try:
        return session.ask(
            "chains", {"code": str(code), "file": str(path.absolute()), "name": name}
        )
    finally:
        session.close()


def reading_with(names: str | Sequence[str] | None, trust: bool, trim: bool) -> Reading:
    """In one text, names are parted by blanks, and may have braces or quotes."""
    if isinstance(names, str):
        words = map(scan.unquote, _WORD.findall(names))
        names = [re.sub(r"^\{(.+)\}$", r"\1", word) for word in words]
    return Reading(list(names or []), trim, _through_r if trust else None)


def without_first(chains: Chains, discard: object, reading: Reading) -> Chains:
    """For chains that were saved with their burn-in."""
    count = whole_number(str(discard), "discard", 0, chains.draws.shape[1] - 1)
    if not count:
        return chains
    note = f"Discarded {counted(count, 'draw')} at the start of each chain."
    if chains.record.warmup:
        note = Loss(f"{note} They came after the warm-up, which was already apart and is gone too.")
    reading.notes.append(note)
    if chains.metadata:
        reading.notes.append(Loss("Left out with the discarded draws: the fit."))
    record = replace(
        chains.record,
        iterations=None if chains.iterations is None else chains.iterations[:, count:],
        statistics={name: own[:, count:] for name, own in chains.record.statistics.items()},
        warmup=None,
    )
    kept = (own[:, count:] for own in (chains.draws, chains.log_likelihood, chains.log_posterior))
    draws, likelihood, posterior = kept
    return Chains(chains.names, draws, likelihood, posterior, chains.layout, {}, record)


def remarks_on(chains: Chains, reading: Reading) -> list[str]:
    """What the user should know of chains that have just been read."""
    notes = list(dict.fromkeys(reading.notes))
    if chains.iterations is None:
        notes.append("The source records no burn-in or thinning, so draws are numbered from 1.")
    return notes


def outline(chains: Chains) -> str:
    count, length, parameters = chains.draws.shape
    text = f"{counted(count, 'chain')} of {counted(length, 'draw')}, with "
    text += f"{counted(parameters, 'parameter')}: {listed(chains.names)}."
    if chains.iterations is not None and (spacing := chains.spacing):
        text += f" Iterations {spacing[0]:,} to {chains.iterations[0, -1]:,}"
        text += f", thinned by {spacing[1]:,}." if spacing[1] > 1 else "."
    if warmup := chains.record.warmup:
        text += f" A warm-up of {counted(warmup.draws.shape[1], 'draw')} a chain is kept apart."
    if divergences := count_divergences(chains):
        text += f" The sampler recorded {counted(divergences, 'divergent transition')}."
    return text


def convert(
    names: Sequence[Path], destination: Destination, reading: Reading, discard: str = "0"
) -> Result:
    given = [path for path, _ in registry.sources(names)]
    destination.check([], given, "the file that they come from")
    chains = without_first(registry.read_chains(names, reading), discard, reading)
    destination.check(chains.numbers, given, "the file that they come from")
    saved = save_chains(chains, destination, None)
    return Result("convert", notes=[outline(chains), *remarks_on(chains, reading), *saved.notes])


def _use(state: State, text: str) -> Result:
    main, rest = scan.partition(text, ",")
    options = Options(rest, "chains use", ["names", "trust", "trim", "discard", "clear"])
    options.flag("clear")
    reading = reading_with(options.text("names"), options.flag("trust"), options.flag("trim"))
    chains = registry.read_chains(list(map(file_name, _WORD.findall(main))), reading)
    chains = without_first(chains, options.text("discard") or 0, reading)
    estimates = Estimates.of(chains, main) if holds_fit(chains) else None
    try:
        posted = estimates.result(Reporting(), []) if estimates else None
    except (LookupError, TypeError, ValueError):
        raise BridgeError(f"{main} is damaged: its fit cannot be shown.") from None
    state.loaded, state.estimates, state.posted = chains, estimates, posted
    state.on_disk = chains
    notes = remarks_on(chains, reading)
    if chains.numbers[-1] != len(chains.numbers):
        numbers = listed(map(str, chains.numbers))
        notes.append(f"The chains are numbered {numbers} in files, and from 1 in commands.")
    count, length, parameters = chains.draws.shape
    scalars: dict[str, float] = {"nchains": count, "mcmcsize": length, "k": parameters}
    if chains.iterations is not None and (spacing := chains.spacing):
        scalars |= {"start": spacing[0], "thinning": spacing[1]}
    scalars["warmup"] = chains.record.warmup.draws.shape[1] if chains.record.warmup else 0
    if (divergences := count_divergences(chains)) is not None:
        scalars["divergences"] = divergences
    verdict = judge_chains(chains)
    scalars["converged"] = int(not verdict)
    parts = ["\n".join(wrapped(outline(chains))), paragraphs("Warning", verdict)]
    macros = {"names": " ".join(chains.names), "sources": " ".join(map(quoted, reading.origins))}
    shown = "\n\n".join(filter(None, parts))
    return Result("chains use", shown, notes + verdict, scalars, macros, cautions=verdict)


def _save(state: State, text: str) -> Result:
    main, rest = scan.partition(text, ",")
    options = Options(rest, "chains save", ["replace", "to"])
    to = options.text("to")
    given = file_name(main), to and scan.unquote(to), options.flag("replace")
    save_active(state, result := Result("chains save"), lambda: Destination.of(*given))
    return result


def run(state: State, text: str) -> Result:
    word, rest = scan.first_word(text)
    actions = {"use": _use, "save": _save}
    return actions[scan.spelling_of(word, actions, "a subcommand of chains")](state, rest)
