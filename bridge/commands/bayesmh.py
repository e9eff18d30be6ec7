"""bayesmh and the bayes prefix: fit a model, continue the last one, or show it again."""

import itertools
from contextlib import ExitStack
from pathlib import Path

from bridge.chains.chains import Chains
from bridge.commands import by_group, chain_files
from bridge.commands.estimation import Estimation
from bridge.commands.extension import continuation
from bridge.commands.state import State
from bridge.commands.supervision import edition_to_resume, supervisor_for
from bridge.formats.draws.registry import Destination
from bridge.report.result import Interrupted, Result
from bridge.sampling.attempt import INTERRUPTED
from bridge.syntax.bayesmh import Bayesmh, parse_bayesmh
from bridge.syntax.prefix import Prefixed, parse_prefix
from bridge.syntax.reporting import Reporting, Saving
from bridge.syntax.simulation import Extension


def run(state: State, text: str) -> Result:
    return run_parsed(state, parse_bayesmh(text))


def run_prefix(state: State, text: str) -> Result:
    return run_parsed(state, parse_prefix(text))


def run_parsed(state: State, command: Bayesmh | Prefixed | Extension | Reporting) -> Result:
    if isinstance(command, Reporting):
        if command.saving:
            check_saving(command.saving, state.data_file)
        return _saved(state, state.active()[0].result(command, []), command.saving)
    with ExitStack() as cleanup:
        if isinstance(command, Extension):
            estimation = continuation(state, command, cleanup)
        else:
            estimation = Estimation(state, command, cleanup)
        reporting, settings = estimation.command.reporting, estimation.command.simulation
        if reporting.saving:
            check_saving(reporting.saving, state.data_file, settings.chains)
        if estimation.command.dry_run:
            return estimation.dry_run()
        estimation.check_options()
        supervisor = supervisor_for(state, settings.supervision, reporting.saving, cleanup)
        edition = edition_to_resume(supervisor.checkpoint)
        if edition != estimation.edition and not isinstance(command, Extension):
            estimation = Estimation(state, command, cleanup, estimation.data, edition=edition)
        fit = by_group.fit if settings.over else Estimation.fit
        estimates, notes = fit(estimation, supervisor)
    state.estimates, state.posted = estimates, (result := estimates.result(reporting, notes))
    if estimates.macros.get("stopped") == INTERRUPTED:
        raise Interrupted(_saved(state, result, reporting.saving and _spared(reporting.saving)))
    return _saved(state, result, reporting.saving)


def _spared(saving: Saving) -> Saving:
    """An interrupted run does not take the place of a file that may hold a whole one."""
    path = Destination.of(saving.path, None, True).path
    others = (path.with_stem(f"{path.stem}-interrupted{n or ''}") for n in itertools.count())
    return Saving(next(x for x in itertools.chain([path], others) if not x.exists()), False)


def _saved(state: State, result: Result, saving: Saving | None) -> Result:
    if saving:
        estimates, posted = state.active()
        path, notes = save(estimates.chains, saving)
        result.macros["filename"] = posted.macros["filename"] = str(path)
        result.notes.extend(notes)
    return result


def check_saving(saving: Saving, data_file: Path | None, chain_count: int = 0) -> None:
    destination = Destination.of(saving.path, None, saving.replace)
    destination.check(list(range(1, chain_count + 1)), [data_file] if data_file else [])


def save(chains: Chains, saving: Saving) -> chain_files.Saved:
    return chain_files.save(chains, Destination.of(saving.path, None, saving.replace), None)
