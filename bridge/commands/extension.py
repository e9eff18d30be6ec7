"""extend() and until() with no model: more draws for the active fit."""

from contextlib import ExitStack
from dataclasses import replace

from bridge.commands.estimation import Estimation
from bridge.commands.refit import command_of, refuse_untrusted
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.syntax.simulation import Extension


def continuation(state: State, asked: Extension, cleanup: ExitStack) -> Estimation:
    """The fit's own command is read again, but not for where it ran or what it saved."""
    fit = state.fit()
    if excluded := fit.macros.get("exclude"):
        raise BridgeError(
            f"The fit cannot be continued: exclude() dropped the draws of {excluded}. "
            "Use noshow() to hide parameters."
        )
    command = command_of(fit)
    refuse_untrusted(fit, command, "the fit", asked.trusts)
    try:
        estimation = Estimation(state, command, cleanup, fit.data, fit.chains)
    except BridgeError as error:
        lacking = f"The data and the model of the fit are needed. {error}"
        raise BridgeError(lacking, error.code) from None
    first = estimation.command
    estimation.command = replace(
        first,
        reporting=asked.reporting or replace(first.reporting, saving=None),
        simulation=replace(
            first.simulation,
            draws=fit.chains.draws.shape[1] + asked.draws,
            seed=int(fit.scalars["seed"]),
            supervision=asked.supervision,
        ),
    )
    return estimation
