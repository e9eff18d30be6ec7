"""bayesmark: fit a capture-recapture or known-fate model, or show the last fit again."""

from dataclasses import replace

from bridge.analyses.mark.command import MarkStatement, parse_bayesmark
from bridge.commands import bayesmh
from bridge.commands.state import State
from bridge.report.result import Result
from bridge.syntax import scan
from bridge.syntax.model import Formula, Qualifiers


def run(state: State, text: str) -> Result:
    if not scan.partition(text, ",")[0]:
        return _replay(state, text)
    command = parse_bayesmark(text)
    if isinstance(command.model, MarkStatement) and command.model.file:
        # A live Stata posts a sample with every fit. None of its own rows is in this one.
        state.host.data_for(Qualifiers(Formula("0")), "")
    return bayesmh.run_lowered(state, command)


def _replay(state: State, text: str) -> Result:
    """A host's own results are read into a copy, so that they are not posted anew."""
    own = replace(state, posted=state.posted or Result("bayesmark"))
    own.fit()
    return bayesmh.run(own, text)
