"""What another package uses to add a prior, a likelihood, a command or a file format."""

from bridge.commands.estimators.call import Call, Estimator
from bridge.commands.estimators.call import register as add_command
from bridge.formats.dataset import Column, Dataset
from bridge.formats.draws.format import ChainFormat, Run, Sheet, each_file
from bridge.formats.draws.registry import CHAIN_FORMATS
from bridge.formats.files import DATA_READERS
from bridge.graph import ops
from bridge.model.distributions import Distribution
from bridge.model.distributions import register as add_distribution
from bridge.model.domains import COUNT, POSITIVE, PROBABILITY, REAL, Argument, Domain
from bridge.model.likelihoods import Likelihood
from bridge.model.likelihoods import register as add_likelihood

__all__ = [
    "CHAIN_FORMATS",
    "COUNT",
    "DATA_READERS",
    "POSITIVE",
    "PROBABILITY",
    "REAL",
    "Argument",
    "Call",
    "ChainFormat",
    "Column",
    "Dataset",
    "Distribution",
    "Domain",
    "Estimator",
    "Likelihood",
    "Run",
    "Sheet",
    "add_command",
    "add_distribution",
    "add_likelihood",
    "each_file",
    "ops",
]
