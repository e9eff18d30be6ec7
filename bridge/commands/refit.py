"""The model of a finished fit, for the commands that need more than its draws."""

from contextlib import ExitStack

import numpy as np

from bridge.commands.bayesmh import Estimation
from bridge.commands.estimates import Estimates
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.model.build import Model
from bridge.syntax.bayesmh import Bayesmh, parse_bayesmh


def command_of(fit: Estimates) -> Bayesmh:
    command = parse_bayesmh(fit.macros["cmdline"].removeprefix("bayesmh").strip())
    assert isinstance(command, Bayesmh)
    return command


def model_of(state: State, fit: Estimates, name: str) -> Model:
    """A saved fit holds no data, so its model is built again from those in memory."""
    if np.isnan(fit.chains.log_likelihood).all():
        raise BridgeError(
            f"The likelihood of {name} is not known apart from its prior. Use llevaluator()."
        )
    if fit.model:
        return fit.model
    lacking = f"The data that {name} was fitted to are needed"
    try:
        with ExitStack() as cleanup:
            model = Estimation(state, command_of(fit), cleanup).model
    except BridgeError as error:
        raise BridgeError(f"{lacking}. {error}", error.code) from None
    if model.data_hash() != fit.chains.metadata.get("data_sha256"):
        raise BridgeError(f"{lacking}, in the same order. Those in memory differ.")
    return model
