"""bayesmark: fit a capture-recapture or known-fate model, continue it, or show it again."""

from dataclasses import replace

from bridge.analyses.mark.command import parse_bayesmark
from bridge.commands import bayesmh
from bridge.commands.state import State
from bridge.report.result import Result
from bridge.syntax import scan
from bridge.syntax.bayesmh import parse_bayesmh
from bridge.syntax.reporting import Reporting


def run(state: State, text: str) -> Result:
    if scan.partition(text, ",")[0]:
        return bayesmh.run_parsed(state, parse_bayesmark(text))
    if isinstance(parse_bayesmh(text), Reporting):
        # A host's own results are read into a copy, so that they are not posted anew.
        state = replace(state, posted=state.posted or Result("bayesmark"))
        state.fit()
    return bayesmh.run(state, text)
