"""bayestest interval: the probability of a statement about the parameters."""

import numpy as np

from bridge.chains.chains import Chains
from bridge.chains.diagnostics import diagnose
from bridge.commands.bayesstats import settings_of
from bridge.commands.request import Part, Request
from bridge.commands.state import State
from bridge.post.summary import summarise
from bridge.report.posterior import Shown, grid
from bridge.report.result import Result, Table
from bridge.syntax.reporting import parse_reporting
from bridge.syntax.specs import LIMITS, parse_tests

_SHOWN = {"mean": Shown("Mean", 10), "sd": Shown("Std. dev.", 12, 5), "mcse": Shown("MCSE")}


def interval(state: State, text: str) -> Result:
    own = [*LIMITS, "joint", "corrlag", "corrtol", "SEPCHAINS"]
    request = Request(state, "bayestest interval", text, own)
    tests, reporting = parse_tests(request.main, request.options), parse_reporting(request.options)
    request.meanings = {label: ", ".join(map(str, parts)) for label, parts in tests.items()}
    indicators = {
        label: np.prod([request.quantities.holds(part) for part in parts], axis=0)
        for label, parts in tests.items()
    }

    def find(chains: Chains) -> Part:
        whole = summarise(chains, diagnose(chains.draws), reporting)
        mean, sd, error = map(whole.column, _SHOWN)
        values = np.column_stack([mean, sd, np.where(sd == 0, 0, error)])
        table = Table(chains.names, list(_SHOWN), values)
        return Part(table, grid(table, _SHOWN, {}), scalars=settings_of(reporting))

    chosen = request.quantities.with_columns(indicators)
    return request.result("Interval tests", "summary", chosen, find, [], request.cautions)
