"""bayesmh and the bayes prefix: fit a model, continue the last one, or show it again."""

from contextlib import ExitStack
from dataclasses import replace

from bridge.commands import by_group
from bridge.commands.estimation import Estimation
from bridge.commands.extension import continuation
from bridge.commands.saving import (
    SaveError,
    apply_saving,
    check_saving,
    holds_draws,
    may_have_saved,
    name_partial_draws,
)
from bridge.commands.state import State
from bridge.commands.supervision import edition_to_resume, supervisor_for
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
        return _saved(state, state.active()[0].result(command, []), command.saving)
    with ExitStack() as cleanup:
        if isinstance(command, Extension):
            estimation = continuation(state, command, cleanup)
        else:
            estimation = Estimation(state, command, cleanup)
        reporting, settings = estimation.command.reporting, estimation.command.simulation
        saving, checkpoint = reporting.saving, settings.supervision.checkpoint
        is_repeat = saving and may_have_saved(saving, checkpoint, estimation.command.text)
        if saving and not is_repeat:
            check_saving(saving, state.data_file, settings.chains)
        if estimation.command.dry_run:
            return estimation.dry_run()
        estimation.check_options()
        supervisor = supervisor_for(state, settings.supervision, saving, cleanup)
        edition = edition_to_resume(supervisor.checkpoint)
        if edition != estimation.edition and not isinstance(command, Extension):
            estimation = Estimation(state, command, cleanup, estimation.data, edition=edition)
        fit = by_group.fit if settings.over else Estimation.fit
        estimates, notes = fit(estimation, supervisor)
    state.estimates, state.posted = estimates, (result := estimates.result(reporting, notes))
    if estimates.macros.get("stopped") == INTERRUPTED:
        try:
            _saved(state, result, saving and name_partial_draws(saving, estimates.chains))
        except SaveError as error:
            result.notes.append(error.cause)
        raise Interrupted(result)
    if saving and is_repeat and holds_draws(saving, estimates.chains):
        saving = replace(saving, replace=True)
    return _saved(state, result, saving)


def _saved(state: State, result: Result, saving: Saving | None) -> Result:
    if saving:
        apply_saving(state, result, saving)
        state.active()[1].macros["filename"] = result.macros["filename"]
    return result
