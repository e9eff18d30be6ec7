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
    own = _SUBCOMMANDS[command]
    return own[scan.spelling_of(word, own, f"a subcommand of {command}")](state, rest)


COMMANDS: dict[str, Command] = {name: partial(_run, name) for name in _SUBCOMMANDS}
COMMANDS |= {
    "bayesgraph": bayesgraph.run,
    "bayesreport": bayesreport.run,
    "bayespredict": bayespredict.bayespredict,
    "bayesreps": bayespredict.bayesreps,
    "bayesmargins": bayesmargins.run,
}
