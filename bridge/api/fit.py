"""Fits and loaded chains, which offer the same methods."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.arrays import Floats
from bridge.chains.chains import Chains as StoredChains
from bridge.chains.diagnostics import Diagnostics, diagnose
from bridge.commands import bayesmh as bayesmh_command
from bridge.commands.estimates import Estimates
from bridge.commands.keywords import as_command, as_options, check_names
from bridge.commands.session import Session
from bridge.errors import BridgeError
from bridge.evaluators.contract import Contract
from bridge.evaluators.host import Host
from bridge.evaluators.programs import Program
from bridge.formats import files
from bridge.formats.simulation import read_simulation
from bridge.hosts.dofile import DoFile
from bridge.post.summary import SUMMARY_OPTIONS, summarise
from bridge.report.result import Result
from bridge.syntax.bayesmh import Saving, parse_reporting
from bridge.syntax.options import Options
from bridge.threads import numerical_work

if TYPE_CHECKING:
    import pandas as pd

FileName = str | os.PathLike[str]


class Chains:
    """MCMC draws: `draws[chain, draw, parameter]`, with the parameters in the order of `names`."""

    def __init__(self, stored: StoredChains, data_file: Path | None = None) -> None:
        self._stored, self._data_file = stored, data_file
        self.names: list[str] = list(stored.names)
        self.draws: Floats = stored.draws
        self.log_likelihood: Floats = stored.log_likelihood
        self.log_posterior: Floats = stored.log_posterior
        self.metadata: dict[str, Any] = stored.metadata
        self._interval: dict[str, Any] = {}
        self._batch: dict[str, Any] = {}

    def __repr__(self) -> str:
        chains, draws, parameters = self.draws.shape
        return f"<Chains: {chains} x {draws:,} draws x {parameters} parameters>"

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self.draws)

    def summary(self, **options: Any) -> pd.DataFrame:
        """A row for each parameter. Options: clevel, hpd, batch, corrlag and corrtol."""
        check_names(options, "summary()", SUMMARY_OPTIONS)
        usual = {} if {"corrlag", "corrtol"} & set(options) else self._batch
        given = Options(as_options(self._interval | usual | options), "summary()", SUMMARY_OPTIONS)
        with numerical_work():
            return summarise(self._stored, self._diagnostics, parse_reporting(given)).to_frame()

    def save(self, path: FileName, replace: bool = False) -> Path:
        """Write Stata's simulation dataset, and return its name."""
        saving = Saving(Path(path).expanduser(), replace)
        bayesmh_command.check_saving(saving, self._data_file)
        return bayesmh_command.save(self._stored, saving)


class Fit(Chains):
    """A fitted model. Printing it shows Stata's output."""

    def __init__(self, estimates: Estimates, result: Result, data_file: Path | None) -> None:
        super().__init__(estimates.chains, data_file)
        self._diagnostics = estimates.diagnostics
        self.result = result
        self.scalars, self.macros, self.notes = result.scalars, result.macros, result.notes
        self.converged = bool(result.scalars["converged"])
        self._interval = {"clevel": self.scalars["clevel"], "hpd": bool(self.scalars["hpd"])}
        self._batch = {"batch": self.scalars["batch"]}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return self.result.tables

    def __repr__(self) -> str:
        return repr(self.result)


class ConvergenceWarning(UserWarning):
    """A fit has not converged, and its figures should not be reported."""


class _Caller(Host):
    """A Python program whose evaluator is a function."""

    def __init__(
        self, function: Callable[..., Any], frame: pd.DataFrame | None, arguments: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self._function, self._frame, self._arguments = function, frame, arguments

    def evaluator(self, contract: Contract) -> Program:
        from bridge.evaluators.python.program import PythonProgram

        return PythonProgram(contract, self._function, self._frame, self._arguments)


def bayesmh(
    model: str = "",
    *,
    data: pd.DataFrame | FileName | None = None,
    likelihood: str | None = None,
    prior: Mapping[str, str] | Sequence[str] | str | None = None,
    arguments: Mapping[str, Any] | None = None,
    **options: Any,
) -> Fit:
    """Fit a model as Stata's bayesmh does.

    `model` is what stands before the comma, such as "y x i.g if z > 0". `prior` maps parameters to
    distributions: {"{y:}": "normal(0,100)"}. Every other option is a keyword: `rseed=14`,
    `hpd=True`, `initial={"var": 1}`, `saving="fit", replace=True`.

    `llevaluator` and `evaluator` take a function, or the name of a Stata program. With no model the
    function is given one vector, whose names and start are in `init={"a": 0, "b": 1}`. With a model
    it is given each linear predictor, each of `parameters=`, and `data` if it asks for that.
    `lower=` and `upper=` give limits by name, and `arguments=` the function's further arguments.
    """
    if options.get("dryrun"):
        raise BridgeError("dryrun gives no fit. Use Session(data).run('bayesmh ..., dryrun').")
    session = Session(data)
    if arguments and not any(callable(options.get(k)) for k in ("evaluator", "llevaluator")):
        raise BridgeError("arguments= needs an evaluator that is a function.")
    for kind in ("evaluator", "llevaluator"):
        if callable(function := options.get(kind)):
            frame = None if isinstance(data, str | os.PathLike) else data
            session.state.host = _Caller(function, frame, arguments or {})
            name = getattr(function, "__name__", "")
            options[kind] = name if name.isidentifier() else "function"
    result = session.run(as_command(model, {"likelihood": likelihood, "prior": prior, **options}))
    estimates = session.state.estimates
    assert estimates is not None
    if estimates.problems:
        warnings.warn(estimates.verdict[0], ConvergenceWarning, stacklevel=2)
    return Fit(estimates, result, session.state.data_file)


def do(path: FileName, *arguments: str) -> list[Result]:
    """Run a Bayesian do-file, and return the results of its commands. `display` prints."""
    results: list[Result] = []
    DoFile(results.append, partial(print, end="")).run_file(Path(path).expanduser(), [*arguments])
    if any(result.scalars.get("converged") == 0 for result in results):
        warnings.warn(f"A fit in {path} has not converged.", ConvergenceWarning, stacklevel=2)
    return [result for result in results if not result.is_empty]


def read_chains(path: FileName) -> Chains:
    """Read a simulation dataset that saving() or save() wrote."""
    with numerical_work():
        return Chains(read_simulation(files.existing(Path(path).expanduser())))
