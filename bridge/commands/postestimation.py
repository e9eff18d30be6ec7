"""The commands that follow a fit."""

from collections.abc import Callable
from functools import partial

from bridge.commands import (
    bayesgraph,
    bayesmargins,
    bayespredict,
    bayesreport,
    bayesstats,
    comparison,
    crossvalidation,
    interval,
    replicates,
)
from bridge.commands.state import State
from bridge.errors import BridgeError, listed, suggestion
from bridge.report.result import Result
from bridge.syntax import scan

Command = Callable[[State, str], Result]
_SUBCOMMANDS: dict[str, dict[str, Command]] = {
    "bayesstats": {
        "SUMMary": bayesstats.summary,
        "ess": bayesstats.ess,
        "GRubin": bayesstats.grubin,
        "geweke": bayesstats.geweke,
        "PPVALues": replicates.ppvalues,
        "ic": comparison.ic,
        "loo": crossvalidation.loo,
        "waic": crossvalidation.waic,
    },
    "bayestest": {"INTerval": interval.interval, "model": comparison.model},
}


def _run(command: str, state: State, text: str) -> Result:
    word, rest = scan.first_word(text)
    for spelling, run in _SUBCOMMANDS[command].items():
        if scan.spelt(word, [spelling]):
            return run(state, rest)
    names = [spelling.lower() for spelling in _SUBCOMMANDS[command]]
    hint = suggestion(word, names) or f" There are {listed(names, len(names))}."
    raise BridgeError(f"{word or 'Nothing'} is not a subcommand of {command}.{hint}")


COMMANDS: dict[str, Command] = {name: partial(_run, name) for name in _SUBCOMMANDS}
COMMANDS |= {
    "bayesgraph": bayesgraph.run,
    "bayesreport": bayesreport.run,
    "bayespredict": bayespredict.bayespredict,
    "bayesreps": bayespredict.bayesreps,
    "bayesmargins": bayesmargins.run,
}
