"""bayesmark, from Python."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from bridge.api.results import FileName, Fit, fitted, index_of
from bridge.commands.keywords import as_options, check_names, quoted
from bridge.commands.session import Session
from bridge.errors import BridgeError

if TYPE_CHECKING:
    import pandas as pd

_LISTS = ("groups", "covariates", "frequencies", "phi", "p", "s")


def bayesmark(
    model: str,
    using: FileName | None = None,
    *,
    data: pd.DataFrame | FileName | None = None,
    history: str = "",
    timevar: Mapping[str, Sequence[float]] | None = None,
    hyper: str | Sequence[str] = (),
    correlate: str | Sequence[str] = (),
    executor: Executor | None = None,
    **options: Any,
) -> Fit:
    """Fit a "cjs" or "knownfate" model, with the Bayesian defaults of Program MARK.

    The histories are in the .inp file `using`, whose columns `groups=` and `covariates=` name; or
    in the column `history` of `data`. `phi=`, `p=` and `s=` are models such as "time" or
    "group#time weight". `timevar={"flood": [0, 1, 1, 0]}` makes a covariate of time. `hyper=` and
    `correlate=` take a string, or a list with one for each time that the option is given. Other
    options are keywords, as in `bayesmh()`.
    """
    from bridge.analyses.mark.command import OPTIONS

    if using is not None and data is not None:
        raise BridgeError("Give the histories in a file, or in data=, but not both.")
    check_names({k: x for k, x in options.items() if x is False or x is None}, "bayesmark", OPTIONS)
    for name in _LISTS:
        if isinstance(options.get(name), list | tuple):
            options[name] = " ".join(map(str, options[name]))
    repeated = {
        "timevar": [
            f"{k}: {' '.join(str(x * 1) for x in own)}" for k, own in (timevar or {}).items()
        ],
        "hyper": [hyper] if isinstance(hyper, str) else hyper,
        "correlate": [correlate] if isinstance(correlate, str) else correlate,
    }
    written = [as_options({name: text}) for name, texts in repeated.items() for text in texts]
    source = history if using is None else f"{history} using {quoted(os.fspath(using))}"
    command = f"bayesmark {model} {source}, {' '.join([*written, as_options(options)])}"
    return fitted(Session(data, executor), command, index_of(data), {})
