"""Run command lines, one after another, on shared data and results."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.commands import (
    analyses,
    bayesgraph,
    bayesmh,
    chain_files,
    postestimation,
    setup,
    stored,
    survival,
)
from bridge.commands.state import State
from bridge.errors import BridgeError, listed, suggestion
from bridge.formats.dataset import from_frame
from bridge.report.result import Result
from bridge.syntax import scan
from bridge.threads import numerical_work

if TYPE_CHECKING:
    import pandas as pd

COMMANDS: dict[str, Callable[[State, str], Result]] = {
    "bayesmh": bayesmh.run,
    "bayes": bayesmh.run_prefix,
    "use": setup.use,
    "tsset": setup.tsset,
    "xtset": setup.xtset,
    "fvset": setup.fvset,
    "stset": survival.stset,
    "set": setup.set_,
    "estimates": stored.estimates,
    "chains": chain_files.run,
    "graph": bayesgraph.graph,
    **postestimation.COMMANDS,
    **analyses.COMMANDS,
}
_PREFIXES = ["bridge", "QUIetly", "Noisily"]
UNSUPPORTED = (
    "by",
    "bysort",
    "capture",
    "xi",
)


def bayesian_form(name: str) -> str:
    """' Did you mean X?' for a classical command of Stata that has a counterpart, or nothing."""
    from bridge.commands.estimators.call import ESTIMATORS

    if full := scan.spelt(name, [one.spelling for one in ESTIMATORS.values()]):
        return f" Did you mean bayes: {full}?"
    return f" Did you mean bayes{name}?" if f"bayes{name}" in COMMANDS else ""


class Session:
    """Holds the data and the last fit, as a Stata session does.

    `data` is a DataFrame, or the name of a data file. Chains, the batches of an evaluator and the
    groups of over() run on the `executor`, if there is one.
    """

    def __init__(
        self,
        data: pd.DataFrame | str | os.PathLike[str] | None = None,
        executor: Executor | None = None,
    ) -> None:
        if not isinstance(executor, Executor | None):
            raise BridgeError(
                f"executor must be one of concurrent.futures, not {type(executor).__name__}. "
                "For Dask, give client.get_executor(), or scheduler=ADDRESS."
            )
        self.state = State(executor=executor)
        if isinstance(data, str | os.PathLike):
            setup.load(self.state, Path(data).expanduser())
        elif data is not None:
            import pandas as pd

            if not isinstance(data, pd.DataFrame):
                raise BridgeError(
                    f"data must be a DataFrame or a file name, not {type(data).__name__}."
                )
            self.state.data = from_frame(data)

    def run(self, command: str) -> Result:
        """Run one command line, with or without the word `bridge`. Bad input raises BridgeError.

        Ctrl-C raises `Interrupted`, a KeyboardInterrupt, if there were draws to keep.
        """
        prefixes = []
        name, text = scan.first_word(scan.tidy(command))
        while prefix := scan.spelt(name, _PREFIXES):
            prefixes.append(prefix)
            name, text = scan.first_word(text.removeprefix(":").lstrip())
        if not name and "bridge" in prefixes:
            name = "bayesmh"
        name = scan.spelt(name, ["ESTimates"]) or name
        if name in UNSUPPORTED:
            raise BridgeError(f"Command {name} is not supported.")
        if name not in COMMANDS:
            hint = bayesian_form(name) or suggestion(name, COMMANDS)
            if command.startswith("'"):
                hint = " Put each command in double quotes: cmd.exe does not know single ones."
            hint = hint or f" The commands are {listed(COMMANDS, len(COMMANDS))}."
            raise BridgeError(
                f"{name or command.strip()[:40] or 'An empty line'} is not a command.{hint}"
            )
        with numerical_work():
            setup.read_mentioned(self.state, text)
            result = COMMANDS[name](self.state, text)
        return replace(result, text="") if "quietly" in prefixes else result
