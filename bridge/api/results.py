"""Fits and loaded chains, which offer the same methods."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from bridge.api.caller import Caller
from bridge.api.unsaved import run_keeping_fit
from bridge.arrays import Floats
from bridge.chains.chains import Chains as StoredChains
from bridge.commands.bayesmargins import with_level_labels
from bridge.commands.bayesstats import ALL_SUMMARY_OPTIONS
from bridge.commands.estimates import Estimates
from bridge.commands.keywords import (
    Specs,
    as_limits,
    as_options,
    as_specs,
    check_names,
    quoted,
)
from bridge.commands.saving import save_chains
from bridge.commands.session import Session
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.evaluators.host import Host
from bridge.formats.draws.format import Loss
from bridge.formats.draws.registry import Destination
from bridge.post.prediction import Statistic
from bridge.report.result import Interrupted, Result
from bridge.threads import numerical_work

if TYPE_CHECKING:
    import pandas as pd

    Data = pd.DataFrame | str | os.PathLike[str] | None

FileName = str | os.PathLike[str]


class ConvergenceWarning(UserWarning):
    """A fit has not converged, and its figures should not be reported."""


class CautionWarning(UserWarning):
    """A default prior shapes the answer, there are several modes, or a mean may not exist."""


class InterruptWarning(UserWarning):
    """Ctrl-C has stopped a run, and its fit has the draws so far."""


class LossWarning(UserWarning):
    """Something in the chains was left out as they were read or written."""


def warn_of_losses(notes: list[str]) -> None:
    for note in notes:
        if isinstance(note, Loss):
            warnings.warn(str(note), LossWarning, stacklevel=3)


class Chains:
    """MCMC draws: `draws[chain, draw, parameter]`, with the parameters in the order of `names`."""

    def __init__(self, stored: StoredChains, data_file: Path | None = None) -> None:
        self._stored, self._data_file = stored, data_file
        self.names: list[str] = list(stored.names)
        self.draws: Floats = stored.draws
        self.log_likelihood: Floats = stored.log_likelihood
        self.log_posterior: Floats = stored.log_posterior
        self.metadata: dict[str, Any] = stored.metadata
        self.numbers, self.iterations = stored.numbers, stored.iterations
        self.statistics = stored.record.statistics
        self.warmup = Chains(stored.record.warmup) if stored.record.warmup else None
        self.notes: list[str] = []
        self._interval: dict[str, Any] = {}
        self._batch: dict[str, Any] = {}
        self._host, self._arguments = Host(), cast(Mapping[str, Any], {})
        self._index: pd.Index[Any] | None = None

    def __repr__(self) -> str:
        chains, draws, parameters = self.draws.shape
        shape = f"<Chains: {chains} x {draws:,} draws x {parameters} parameters>"
        return "\n".join([shape, *(f"note: {note}" for note in self.notes)])

    def _session(self) -> Session:
        session = Session()
        session.state.loaded = self._stored
        return session

    def run(self, command: str) -> Result:
        """Run any command of postestimation on these draws."""
        return self._session().run(command)

    def _table(self, command: str, main: str, options: Mapping[str, Any]) -> pd.DataFrame:
        import pandas as pd

        result = self.run(f"{command} {main}, {as_options(options)}")
        tables = result.tables
        table = pd.concat(tables) if options.get("sepchains") else next(iter(tables.values()))
        if result.cautions:
            from bridge.api.cautioned_table import CautionedTable

            table = CautionedTable(table)
        attached = {"notes": result.notes, "cautions": list(result.cautions)}
        table.attrs.update((attached | result.scalars).items())
        return table

    def summary(self, specs: Specs = None, **options: Any) -> pd.DataFrame:
        """A row for each parameter, or each of `specs`: "{y:}", or {"odds": "exp({y:x})"}.

        Options: clevel, hpd, batch, corrlag, corrtol, mode, percentiles, skip, chains, sepchains.
        """
        check_names(options, "summary()", ALL_SUMMARY_OPTIONS)
        usual = {} if {"corrlag", "corrtol"} & set(options) else self._batch
        return self._table("bayesstats summary", as_specs(specs), self._interval | usual | options)

    def ess(self, specs: Specs = None, **options: Any) -> pd.DataFrame:
        """Effective sample sizes, correlation times and efficiencies."""
        return self._table("bayesstats ess", as_specs(specs), options)

    def grubin(self, specs: Specs = None, **options: Any) -> pd.DataFrame:
        """Gelman-Rubin's Rc and split R-hat. `attrs["mpsrf"]` is the multivariate factor."""
        return self._table("bayesstats grubin", as_specs(specs), options)

    def geweke(self, specs: Specs = None, **options: Any) -> pd.DataFrame:
        """Geweke's z for each chain."""
        return self._table("bayesstats geweke", as_specs(specs), options)

    def interval(
        self,
        subject: str,
        lower: float | None = None,
        upper: float | None = None,
        inclusive: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """The probability that `subject` lies between the limits, or with none that it is true."""
        limits = as_limits(lower, upper, inclusive)
        return self._table("bayestest interval", subject, limits | options)

    def graph(self, kind: str = "diagnostics", specs: Specs = None, **options: Any) -> Result:
        """A graph, which a notebook shows. `saving=` writes it, and `figures()` gives matplotlib's.

        Kinds: diagnostics, trace, ac, histogram, kdensity, cusum, matrix, rank, interval; and for
        a fit, prior and ppcheck.
        """
        session = self._session()
        session.state.host.shows_graphs = True
        return session.run(f"bayesgraph {kind} {as_specs(specs)}, {as_options(options)}")

    def report(self, path: FileName, **options: Any) -> Result:
        """Write one HTML page about the fit. Options: replace, title, clevel and hpd."""
        written = as_options(options, saves_by_option=False)
        return self.run(f"bayesreport using {quoted(os.fspath(path))}, {written}")

    def extend(
        self,
        draws: int | None = None,
        *,
        data: Data = None,
        evaluator: Callable[..., Any] | None = None,
        arguments: Mapping[str, Any] | None = None,
        executor: Executor | None = None,
        **options: Any,
    ) -> Fit:
        """A new fit, with so many more `draws` in each chain, or enough for `until={...}`.

        One that was read from a file needs its `data`, and its `evaluator` if that was a function.
        """
        if draws is None and not options.get("until"):
            raise BridgeError("Give the number of draws to add to each chain, or until=.")
        session, own = Session(data, executor), self._session().state
        state = session.state
        in_memory = own.estimates if data is None else None
        state.estimates = in_memory or Estimates.of(self._stored, "The file")
        state.data_file = state.data_file or self._data_file
        arguments = self._arguments if arguments is None else arguments
        state.host = Caller(evaluator, data, arguments) if evaluator else self._host
        command = f"bayesmh, {as_options({'extend': draws, **options})}"
        return fitted(session, command, self._index if data is None else index_of(data), arguments)

    def save(self, path: FileName, replace: bool = False, to: str | None = None) -> Path:
        """Write the chains in the format of the suffix, or else .dta, and return the file's name.

        `to` names a format: dta, dta-plain, mcmc.list, draws_df, draws_array, coda, stan-csv,
        netcdf, parquet, feather or csv. What it cannot hold gives a `LossWarning`.
        """
        destination = Destination.of(Path(path).expanduser(), to, replace)
        with numerical_work():
            saved = save_chains(self._stored, destination, self._data_file)
        warn_of_losses(saved.notes)
        return saved.path


def on_rows_of(result: Result, data: Data, index: pd.Index[Any] | None) -> pd.DataFrame:
    """The new variables of a prediction, with the index of `data`, or failing those the fit's."""
    table = result.tables["variables"].reset_index(drop=True)
    given = index if data is None else index_of(data)
    if given is not None and len(given) == len(table):
        table.index = given
    table = table.rename(columns=lambda name: name.removeprefix("_new_"))
    table.attrs.update(notes=result.notes, cautions=list(result.cautions))
    for caution in result.cautions:
        warnings.warn(caution, CautionWarning, stacklevel=4)
    return table


def prediction_line(summary: str) -> str:
    names = "_new_lower _new_upper" if summary == "cri" else f"_new_{summary}"
    return f"bayespredict {names}, {summary}"


class Fit(Chains):
    """A fitted model. Printing it shows Stata's output."""

    def __init__(
        self,
        state: State,
        result: Result,
        index: pd.Index[Any] | None,
        arguments: Mapping[str, Any],
    ) -> None:
        super().__init__((estimates := state.fit()).chains, state.data_file)
        self._index, self._arguments, self._host = index, arguments, state.host
        self._estimates = estimates
        self.result = result
        self.scalars, self.macros, self.notes = result.scalars, result.macros, result.notes
        self.converged = bool(result.scalars["converged"])
        self._interval = {"clevel": self.scalars["clevel"], "hpd": bool(self.scalars["hpd"])}
        if percentiles := estimates.display.percentiles:
            self._interval |= {"mode": True, "percentiles": percentiles}
        self._batch = {"batch": self.scalars["batch"]}

    def _session(self) -> Session:
        session = Session()
        session.state.estimates, session.state.posted = self._estimates, self.result
        session.state.data = self._estimates.data[1] if self._estimates.data else None
        session.state.data_file = self._data_file
        return session

    def _on(
        self,
        data: Data,
        line: str,
        options: Mapping[str, Any],
        statistics: Mapping[str, Statistic] | None = None,
    ) -> Result:
        """A command that predicts. `simulate` and `expected` may be functions."""
        from bridge.evaluators.python.program import as_simulator

        session, written = self._session(), dict(options)
        state = session.state
        state.data = state.data if data is None else Session(data).state.data
        state.statistics, state.host.shows_graphs = dict(statistics or {}), True
        for name in ("simulate", "expected"):
            if callable(written.get(name)):
                state.simulators[name] = as_simulator(written.pop(name), self._arguments)
        if (effects := written.pop("reffects", None)) not in (None, True):
            names = effects if isinstance(effects, str) else " ".join(effects or ())
            written |= {"reffects": names} if names else {"noreffects": True}
        if (observed := written.pop("observed", None)) is not None:
            state.observed = np.asarray(observed, float).ravel()
        return session.run(f"{line} {as_options(written)}")

    def _new_variables(self, data: Data, line: str, options: Mapping[str, Any]) -> pd.DataFrame:
        return on_rows_of(self._on(data, line, options), data, self._index)

    def predict(self, data: Data = None, summary: str = "mean", **options: Any) -> pd.DataFrame:
        """Each row's expected value, or the "median", "std" or "cri" of its simulated outcomes.

        With `mu=True` those three are of the expected value too. An ordered or multinomial outcome
        has a column for each level's probability. `reffects=False` leaves the random effects out,
        and a list of names keeps only those. A row that the fit cannot estimate is NaN, with a
        `CautionWarning` that says why.

        After llf() or an evaluator, `simulate=` is an expression, or a function that takes what
        an evaluator would, and `rng` if it asks, and returns an outcome for each row.
        """
        return self._new_variables(data, prediction_line(summary), options)

    def reps(self, nreps: int, data: Data = None, **options: Any) -> pd.DataFrame:
        """Replicated outcomes, each from a draw chosen at random."""
        return self._new_variables(data, f"bayesreps _new_rep*, nreps({nreps})", options)

    def ppvalues(self, *names: str, data: Data = None, **given: Any) -> Result:
        """Predictive p-values of statistics such as "max", and of functions given by keyword.

        After a function of one parameter vector, `observed=` gives the outcomes.
        """
        own = {k: f for k, f in given.items() if callable(f) and k not in ("simulate", "expected")}
        statistics = {name: partial(np.apply_along_axis, f, 1) for name, f in own.items()}
        items = " ".join(f"(@{name.removeprefix('@')})" for name in [*names, *own])
        options = {name: value for name, value in given.items() if name not in own}
        return self._on(data, f"bayesstats ppvalues {items},", options, statistics)

    def margins(
        self, at: Mapping[str, Any] | None = None, data: Data = None, **options: Any
    ) -> Result:
        """Expected values at each combination of `at`. Options: difference, atmeans, predicted."""
        result = self._on(data, "bayesmargins,", {"at": at, **options})
        return with_level_labels(result, self._estimates)

    def graph(self, kind: str = "diagnostics", specs: Specs = None, **options: Any) -> Result:
        return self._on(None, f"bayesgraph {kind} {as_specs(specs)},", options)

    def ic(self, **options: Any) -> Result:
        """DIC and the log marginal likelihood. `bridge.compare` takes several fits."""
        return self.run(f"bayesstats ic, {as_options(options)}")

    def loo(self, pointwise: bool = False) -> Result:
        """Leave-one-out cross-validation, by Pareto-smoothed importance sampling."""
        return self.run("bayesstats loo" + ", pointwise" * pointwise)

    def waic(self, pointwise: bool = False) -> Result:
        """The widely applicable information criterion."""
        return self.run("bayesstats waic" + ", pointwise" * pointwise)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return self.result.tables

    def __repr__(self) -> str:
        return repr(self.result)


def index_of(data: object) -> pd.Index[Any] | None:
    index = getattr(data, "index", None)
    return None if callable(index) else index


def fitted(
    session: Session, command: str, index: pd.Index[Any] | None, arguments: Mapping[str, Any]
) -> Fit:
    try:
        result = run_keeping_fit(session, command, stacklevel=4)
    except Interrupted as stop:
        result = stop.result
        remark = "The run was interrupted. The fit has the draws so far, and extend() adds more."
        warnings.warn(remark, InterruptWarning, stacklevel=3)
    if not result.is_fit:
        raise BridgeError("dryrun gives no fit. Use Session(data).run('bayesmh ..., dryrun').")
    verdict = session.state.fit().verdict
    for caution in result.cautions:
        category = ConvergenceWarning if caution in verdict else CautionWarning
        warnings.warn(caution, category, stacklevel=3)
    return Fit(session.state, result, index, arguments)
