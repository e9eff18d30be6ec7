"""bayesfactor: default Bayes factors for t tests, tables of counts, regression and ANOVA."""

from importlib import import_module

from bridge.commands.state import State
from bridge.report.result import Result
from bridge.syntax import scan

_SUBCOMMANDS = ["ttest", "TABulate", "REGress", "anova"]


def run(state: State, text: str) -> Result:
    word, rest = scan.first_word(text)
    name = scan.spelling_of(word, _SUBCOMMANDS, "a subcommand of bayesfactor").lower()
    result: Result = import_module(f"{__name__}.{name}").run(state, rest)
    return result
