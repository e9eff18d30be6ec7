"""The functions that give fits and chains."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.api.caller import Caller
from bridge.api.imported import ImportedChains
from bridge.api.results import (
    CautionWarning,
    Chains,
    ConvergenceWarning,
    FileName,
    Fit,
    fitted,
    index_of,
    warn_of_losses,
)
from bridge.commands import chain_files
from bridge.commands.keywords import (
    as_command,
    as_options,
    as_prefixed,
)
from bridge.commands.saving import rescuing_unsaved
from bridge.commands.session import Session
from bridge.errors import BridgeError
from bridge.formats.draws import registry
from bridge.hosts.dofile import DoFile
from bridge.report.result import Result
from bridge.threads import numerical_work

if TYPE_CHECKING:
    import pandas as pd


def bayesmh(
    model: str = "",
    *,
    data: pd.DataFrame | FileName | None = None,
    likelihood: str | None = None,
    prior: Mapping[str, str] | Sequence[str] | str | None = None,
    arguments: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Fit:
    """Fit a model as Stata's bayesmh does.

    `model` is what stands before the comma, such as "y x i.g if z > 0". `prior` maps parameters to
    distributions: {"{y:}": "normal(0,100)"}. Every other option is a keyword: `rseed=14`,
    `hpd=True`, `initial={"var": 1}`, `saving="fit", replace=True`.

    `llevaluator` and `evaluator` take a function, or the name of a Stata program. With no model the
    function is given one vector, whose names and start are in `init={"a": 0, "b": 1}`, or else an
    argument for each of those names if it has them. With a model it is given each linear predictor,
    each of `parameters=`, and `data` if it asks for that.
    `lower=` and `upper=` give limits by name, and `arguments=` the function's further arguments.

    Chains, an evaluator's batches and the groups of `over=` run on the `executor`. Ctrl-C returns
    the draws so far, with a warning.
    """
    session = Session(data, executor)
    if arguments and not any(callable(options.get(k)) for k in ("evaluator", "llevaluator")):
        raise BridgeError("arguments= needs an evaluator that is a function.")
    for kind in ("evaluator", "llevaluator"):
        if callable(function := options.get(kind)):
            session.state.host = Caller(function, data, arguments or {})
            if not model and options.get("init") is None and not options.get("parameters"):
                from bridge.evaluators.python.arguments import default_start

                options["init"] = default_start(function, arguments or {})
            name = getattr(function, "__name__", "")
            options[kind] = name if name.isidentifier() else "function"
    command = as_command(model, {"likelihood": likelihood, "prior": prior, **options})
    return fitted(session, command, index_of(data), arguments or {})


def bayes(
    command: str,
    *,
    data: pd.DataFrame | FileName | Session,
    prior: Mapping[str, str] | Sequence[str] | str | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Fit:
    """Fit one of Stata's estimation commands, as the bayes prefix does.

    `command` is what follows the colon, such as "logit y x i.g, or". The prefix's options are
    keywords: `rseed=14`, `normalprior=5`, `weakprior=True`, `statapriors=True`. For streg and var,
    `data` is a Session that has run stset or tsset.
    """
    if isinstance(data, Session) and executor:
        raise BridgeError("With a Session, give the executor to that: Session(data, executor).")
    session = data if isinstance(data, Session) else Session(data, executor)
    return fitted(session, as_prefixed(command, {"prior": prior, **options}), index_of(data), {})


def compare(fits: Mapping[str, Fit], by: str = "ic", **options: Any) -> Result:
    """Compare named fits by "ic" (Bayes factors), "model" (probabilities), "loo" or "waic"."""
    if by not in ("ic", "model", "loo", "waic"):
        raise BridgeError(f'by must be "ic", "model", "loo" or "waic", not {by!r}.')
    session = Session()
    for name, fit in fits.items():
        if not (isinstance(fit, Fit) and name.isidentifier()):
            raise BridgeError(f"{name!r} must be a plain name, for a fit from bayesmh().")
        session.state.stored[name] = fit._estimates, fit.result
    command = "bayestest" if by == "model" else "bayesstats"
    return session.run(f"{command} {by} _all, {as_options(options)}")


def do(path: FileName, *arguments: str) -> list[Result]:
    """Run a Bayesian do-file, and return the results of its commands. `display` prints."""
    results: list[Result] = []
    do_file = DoFile(results.append, partial(print, end=""))
    with rescuing_unsaved(do_file.state, print):
        do_file.run_file(Path(path).expanduser(), [*arguments])
    if any(result.scalars.get("converged") == 0 for result in results):
        warnings.warn(f"A fit in {path} has not converged.", ConvergenceWarning, stacklevel=2)
    sound_fits = (x for x in results if x.is_fit and x.scalars["converged"])
    for caution in dict.fromkeys(caution for fit in sound_fits for caution in fit.cautions):
        warnings.warn(f"In {path}: {caution}", CautionWarning, stacklevel=2)
    return [result for result in results if not result.is_empty]


def read_chains(
    *paths: FileName | Iterable[FileName],
    names: str | Sequence[str] | None = None,
    trust: bool = False,
    trim: bool = False,
    discard: int = 0,
) -> ImportedChains:
    """Read the chains that Stata, R, JAGS, BUGS, Stan, ArviZ or `save()` wrote, from all the files.

    `names` names the parameters. `trust` lets R open a fit of Stan, which can run code. `trim`
    cuts chains of different lengths to the shortest, and `discard` drops so many draws from the
    start of each. The result's `notes` say what was done, and `converged` whether the chains pass
    the checks that a fit must. If not, each table of them comes with a `ConvergenceWarning`.
    """
    given = (x for own in paths for x in ([own] if isinstance(own, str | os.PathLike) else own))
    reading = chain_files.reading_with(names, trust, trim)
    with numerical_work():
        stored = registry.read_chains([Path(path).expanduser() for path in given], reading)
    stored = chain_files.without_first(stored, discard, reading)
    chains = ImportedChains(stored, reading.origins, chain_files.remarks_on(stored, reading))
    warn_of_losses(chains.notes)
    return chains


def write_chains(
    chains: Chains, path: FileName, replace: bool = False, to: str | None = None
) -> Path:
    """Write a fit or chains, as `chains.save()` does."""
    if not isinstance(chains, Chains):
        raise BridgeError(f"A fit or chains are needed, not {type(chains).__name__}.")
    return chains.save(path, replace, to)
