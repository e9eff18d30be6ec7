"""mcmcbridge: a fast Bayesian MCMC engine that speaks the language of Stata's bayesmh."""

from bridge.api.bart import bayesbart
from bridge.api.factor import bayesfactor
from bridge.api.fit import (
    bayes,
    bayesmh,
    compare,
    do,
    read_chains,
    write_chains,
)
from bridge.api.mark import bayesmark
from bridge.api.results import (
    CautionWarning,
    Chains,
    ConvergenceWarning,
    Fit,
    InterruptWarning,
    LossWarning,
)
from bridge.api.unsaved import SaveWarning
from bridge.commands.saving import SaveError
from bridge.commands.session import Session
from bridge.errors import BridgeError
from bridge.report.result import Interrupted, Result

__all__ = [
    "BridgeError",
    "CautionWarning",
    "Chains",
    "ConvergenceWarning",
    "Fit",
    "InterruptWarning",
    "Interrupted",
    "LossWarning",
    "Result",
    "SaveError",
    "SaveWarning",
    "Session",
    "bayes",
    "bayesbart",
    "bayesfactor",
    "bayesmark",
    "bayesmh",
    "compare",
    "do",
    "read_chains",
    "write_chains",
]
