"""The model of a finished fit, for the commands that need more than its draws."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from bridge.commands.estimates import Estimates
from bridge.commands.estimation import Estimation
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.model.build import Model
from bridge.model.editions import edition_of
from bridge.post.loo import called_at_draws
from bridge.syntax import scan
from bridge.syntax.bayesmh import Bayesmh, parse_bayesmh
from bridge.syntax.evaluator import EvaluatorStatement
from bridge.syntax.prefix import Prefixed, parse_prefix


def command_of(fit: Estimates) -> Bayesmh | Prefixed:
    return parse_estimation(fit.macros["cmdline"])


def parse_estimation(line: str) -> Bayesmh | Prefixed:
    name, text = scan.first_word(line)
    if name == "bayesmark":
        from bridge.analyses.mark.command import parse_bayesmark

        return parse_bayesmark(text)
    command = parse_prefix(text) if name == "bayes" else parse_bayesmh(text)
    assert isinstance(command, Bayesmh | Prefixed)
    return command


def source_of(command: Bayesmh | Prefixed) -> Path | None:
    """Return the file of code that the command would run, if it names one."""
    statement = command.model if isinstance(command, Bayesmh) else None
    return statement.source if isinstance(statement, EvaluatorStatement) else None


def refuse_untrusted(fit: Estimates, command: Bayesmh | Prefixed, name: str, trusts: bool) -> None:
    if (source := source_of(command)) and not (fit.data or trusts):
        raise BridgeError(
            f"The saved command of {name} would run the code in {source}. "
            "If you trust that file, add the option trust."
        )


def refuse_by_group(fit: Estimates) -> None:
    if variable := fit.macros.get("over"):
        raise BridgeError(
            f"This is not supported after over(). Fit one group with if {variable} == #, "
            f"or all with i.{variable} in the model."
        )


def model_of(
    state: State, fit: Estimates, name: str, with_rows: bool = False, trusts: bool = False
) -> Model:
    """A saved fit holds no data, so its model is built again from those in memory.

    `with_rows`, an evaluator that was called back is called at every draw, while it is at hand.
    """
    refuse_by_group(fit)
    if np.isnan(fit.chains.log_likelihood).all():
        raise BridgeError(
            f"The likelihood of {name} is not known apart from its prior. Use llevaluator()."
        )
    calls = with_rows and fit.macros["route"] == "callback"
    if fit.model and (fit.model.row_table is not None or not calls):
        return fit.model
    if fit.model and fit.model.rows_at:
        return replace(
            fit.model, row_table=called_at_draws(fit.model.rows_at, fit.model.points_in(fit.chains))
        )
    command = command_of(fit)
    refuse_untrusted(fit, command, name, trusts)
    lacking = f"The data that {name} was fitted to are needed"
    with ExitStack() as cleanup:
        try:
            edition = edition_of(fit.chains.metadata)
            estimation = Estimation(state, command, cleanup, edition=edition)
        except BridgeError as error:
            raise BridgeError(f"{lacking}. {error}", error.code) from None
        if estimation.model.data_hash() != fit.chains.metadata.get("data_sha256"):
            raise BridgeError(f"{lacking}, in the same order. Those in memory differ.")
        if not (calls and estimation.routes):
            return estimation.model
        state.host.mark_sample(estimation.model.declared.sample, is_fitting=False)
        points = estimation.model.points_in(fit.chains)
        table = called_at_draws(estimation.routes.program.by_row, points)
    return replace(estimation.model, row_table=table)
