"""The commands of the self-contained methods. Each is imported when it is first used."""

from functools import partial
from importlib import import_module

from bridge.commands.state import State
from bridge.report.result import Result


def _run(name: str, state: State, text: str) -> Result:
    result: Result = import_module(f"{__name__}.{name}").run(state, text)
    return result


COMMANDS = {name: partial(_run, name) for name in ("bayesmark", "bayesfactor", "bayesbart")}
