"""The estimates command, for where there is no Stata to keep results."""

import re
from pathlib import Path

from bridge.commands.estimates import Estimates
from bridge.commands.saving import destination_of, save_active
from bridge.commands.state import State
from bridge.errors import BridgeError, Code, listed
from bridge.formats import files
from bridge.report.result import Result
from bridge.syntax import scan
from bridge.syntax.options import Options, file_name
from bridge.syntax.references import NAME
from bridge.syntax.reporting import Reporting, Saving

_ACTIONS = ["STOre", "REStore", "save", "use", "dir", "drop", "clear", "REPlay"]


def estimates(state: State, text: str) -> Result:
    main, rest = scan.partition(text, ",")
    word, _, argument = main.partition(" ")
    if (action := scan.spelt(word, _ACTIONS)) is None:
        known = listed((name.lower() for name in _ACTIONS), len(_ACTIONS))
        raise BridgeError(f"estimates {word} is not supported. There are {known}.")
    options = Options(rest, f"estimates {action}", ["replace"] * (action == "save"))
    match action:
        case "store":
            if not re.fullmatch(NAME, argument):
                raise BridgeError("estimates store needs one name.")
            state.stored[argument] = state.active()
        case "restore":
            state.estimates, state.posted = _named(state, argument)
        case "replay":
            return (_named(state, argument) if argument else state.active())[0].result(
                Reporting(), []
            )
        case "save":
            saving = Saving(_path(argument), options.flag("replace"))
            state.active()
            save_active(state, result := Result("estimates"), lambda: destination_of(saving))
            return result
        case "use":
            state.estimates = Estimates.read(files.existing(_path(argument)))
            state.posted = state.estimates.result(Reporting(), [])
            state.on_disk = state.estimates.chains
        case "dir":
            fits = [
                f"{name:>12}  {fit.macros['cmdline']}" for name, (fit, _) in state.stored.items()
            ]
            return Result("estimates", "\n".join(fits))
        case _:
            everything = action == "clear" or argument == "_all"
            for name in list(state.stored) if everything else argument.split():
                _named(state, name)
                del state.stored[name]
    return Result("estimates")


def _named(state: State, name: str) -> tuple[Estimates, Result]:
    if name not in state.stored:
        raise BridgeError(f"No results are stored as {name or 'that'}.", Code.NOT_FOUND)
    return state.stored[name]


def _path(text: str) -> Path:
    """The file is a simulation dataset. Its name keeps clear of Stata's own .ster, and of data."""
    return Path(str(file_name(text)).removesuffix(".dta").removesuffix(".ster") + ".ster.dta")
