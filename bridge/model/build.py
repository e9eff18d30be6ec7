"""Put a model together from its statement and the data."""

import hashlib
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import Dataset
from bridge.graph import structure
from bridge.graph.nodes import Axis, Node, constant, data, index
from bridge.model.adjustment import sampler_draws
from bridge.model.contributions import Contribution, contribution
from bridge.model.declarations import Declarations, declare
from bridge.model.distributions import STUDENT
from bridge.model.domains import split_variance
from bridge.model.exact_fits import refuse_exact_fit
from bridge.model.gaussian import GaussianLinear, gaussian_linear
from bridge.model.matrix_normal import MatrixNormal, matrix_normal
from bridge.model.parameters import Parameters
from bridge.model.priors import Prior
from bridge.model.priors.assign import build_priors
from bridge.model.priors.defaults import Defaults
from bridge.model.rough import Estimates, rough_estimates, variances_of_effects
from bridge.model.supports import Support, find_supports
from bridge.model.variables import Variables
from bridge.syntax.model import ModelStatement
from bridge.syntax.prefix import DefaultPriors


class Callback(NamedTuple):
    evaluate: Callable[[Floats], Floats]
    """From values[point, parameter] to what they add to the log [likelihood or prior, point]."""
    batch: int
    """Points to a round trip: few enough for progress to show, where a host is slow."""
    by_row: Callable[[Floats], Floats | None]
    """What the evaluator returns as [point, row], unless it fails or cannot say."""


class Analysis(NamedTuple):
    """What a method that writes its own likelihood, such as capture-recapture, adds to a model."""

    macros: dict[str, str]
    data_summary: str
    likelihood: list[tuple[str, str]]
    """Subjects and their densities, for the model summary."""
    priors: list[Prior]
    """As that shows them."""
    by_row: Callable[[], Node]
    """The log likelihood of each row, which may take much more room than their total."""
    derived: list[str]
    derive: Callable[[Floats], Floats]
    """From values[..., parameter] to those of the quantities that are reported beside them."""
    percentiles: Sequence[float] = ()
    """The table shows them, and the mode."""


@dataclass(frozen=True)
class Model:
    """Its nodes are functions of `parameters.point`, the parameters on their natural scale."""

    declared: Declarations
    title: str
    contributions: Sequence[Contribution]
    """Those of built-in likelihoods."""
    row_log_likelihood: Node
    """A scalar where an evaluator gives only the total."""
    log_likelihood: Node
    priors: list[Prior]
    log_prior: Node
    supports: list[Support]
    notes: list[str]
    estimates: dict[int, float] = field(default_factory=dict)
    """Least-squares estimates by position, where they make good initial values."""
    gaussian: GaussianLinear | MatrixNormal | None = None
    is_concave: bool = False
    """Whether the log likelihood is proved to be."""
    log_concave: bool = False
    """Whether the posterior is proved to have one mode and tails no heavier than exponential."""
    endless: list[int] = field(default_factory=list)
    """Parameters in which the posterior is proved to be improper."""
    evaluator: str = ""
    """The name of the user's program, if one computes the likelihood."""
    callback: Callback | None = None
    summed: Sequence[Node] = ()
    """The vectors that a translated evaluator sums. Its values for each row may be among them."""
    rows_at: Callable[[Floats], Floats] | None = None
    """What an evaluator that is called back returns at some points, as [point, row]."""
    row_table: Floats | None = None
    """That at every draw, once it is needed."""
    power: Node = field(default_factory=lambda: constant(1))
    """What multiplies each row's log likelihood, apart from frequencies."""
    rows: Ints | None = None
    """Those of the sample that have a log likelihood. A group's is at its first row."""
    analysis: Analysis | None = None

    @property
    def is_discrete(self) -> bool | None:
        return (
            None
            if self.evaluator or self.analysis
            else self.contributions[0].likelihood.is_discrete
        )

    @property
    def noise_variance(self) -> Node:
        """What divides the log likelihood's slope and curvature, if it is normal; otherwise 1."""
        if (
            self.evaluator
            or len(self.contributions) != 1
            or not self.contributions[0].likelihood.gaussian
        ):
            return constant(1)
        variance = split_variance(self.contributions[0].arguments[0])[0]
        return constant(1) if variance.axis or variance.is_known else variance

    @property
    def row_places(self) -> Ints:
        return np.arange(self.declared.sample.scope.axis.size) if self.rows is None else self.rows

    @property
    def parameters(self) -> Parameters:
        return self.declared.parameters

    @property
    def names(self) -> list[str]:
        return self.parameters.names

    def data_hash(self) -> str:
        """SHA-256 of the values that the model reads."""
        sample, digest = self.declared.sample, hashlib.sha256()
        for atom in dict.fromkeys(self.declared.used):
            digest.update(sample.scope.within(sample.scope.variables.codes(atom)).tobytes())
        digest.update(sample.weight.value.tobytes() if sample.weight else b"")
        return digest.hexdigest()

    def points_in(self, chains: Chains) -> Floats:
        """The draws of all chains as [draw, parameter], without any adjustment after sampling."""
        if lacking := [f"{{{name}}}" for name in self.names if name not in chains.names]:
            raise BridgeError(f"The draws of {listed(lacking)} are needed, but were excluded.")
        return sampler_draws(chains, len(self.names)).reshape(-1, len(self.names))

    def extended(self, values: Floats) -> Floats:
        """values[..., parameter], followed by any derived quantities."""
        if self.analysis is None:
            return values
        return np.concatenate([values, self.analysis.derive(values)], axis=-1)

    def with_derived(self, chains: Chains) -> Chains:
        derived = self.analysis.derived if self.analysis else []
        names, layout = [*chains.names, *derived], [*chains.layout, *derived]
        return replace(chains, names=names, layout=layout, draws=self.extended(chains.draws))


@dataclass(frozen=True)
class AnalysisStatement(ModelStatement, ABC):
    """It has no submodels, and builds its model itself."""

    @abstractmethod
    def own_data(self) -> Dataset | None:
        """Those that it reads in place of the data in memory."""

    @abstractmethod
    def build(self, variables: Variables) -> Model: ...


def build_model(
    statement: ModelStatement, variables: Variables, asked: DefaultPriors | None = None
) -> Model:
    """With `asked`, as under the bayes prefix, what has no prior gets a default one."""
    if isinstance(statement, AnalysisStatement):
        return statement.build(variables)
    is_chosen = asked and (asked.is_weak or asked.sd or asked.minnesota or statement.priors)
    declared = declare(statement, variables, bool(is_chosen) if asked else None)
    parts = [contribution(part, declared) for part in declared.parts]
    first, parameters, rough = parts[0], declared.parameters, rough_estimates(parts, declared)
    defaults = Defaults(asked, first, rough, declared) if asked else None
    priors, prior_notes = build_priors(statement.priors, declared, defaults)
    if asked:
        refuse_exact_fit(first, rough, priors, parameters)
    rows, row_value, power = by_rows(parts, declared)
    is_concave = all(
        own.likelihood.concave
        and all(map(own.part.is_linear, own.part.outcomes))
        and all(argument.is_known for argument in own.arguments)
        for own in parts
    )
    degrees = [own.arguments[-1] for own in parts if own.part.law.family.name == "t"]
    orders = [own.order for own in parts if own.order]
    supports = find_supports([own.value for own in parts], priors, parameters.point, orders)
    is_plain = len(parts) == 1 and not any(support.is_discrete for support in supports)
    is_plain &= not parameters.effects
    return Model(
        declared=declared,
        title=first.likelihood.title if len(parts) == 1 else "regression",
        contributions=parts,
        row_log_likelihood=row_value,
        log_likelihood=reduce(operator.add, [own.total for own in parts]),
        priors=priors,
        log_prior=reduce(operator.add, [prior.log_density for prior in priors]),
        supports=supports,
        estimates=rough.values | variances_of_effects(priors, parameters, rough),
        gaussian=_gaussian(first, rough, priors, parameters) if is_plain else None,
        is_concave=is_concave,
        log_concave=is_concave and all(prior.is_log_concave for prior in priors),
        endless=endless_degrees(degrees, priors),
        notes=[*declared.notes, *(note for own in parts for note in own.notes), *prior_notes],
        power=power,
        rows=rows,
    )


def by_rows(
    parts: Sequence[Contribution], declared: Declarations, every_row: bool = False
) -> tuple[Ints, Node, Node]:
    """The rows of the sample that have a log likelihood, its values, and the powers in them."""
    if len(parts) == 1 and not every_row:
        return parts[0].places, parts[0].value * parts[0].power, parts[0].power
    whole = declared.sample.scope.axis
    rows = reduce(np.union1d, [own.places for own in parts], np.arange(whole.size * every_row))
    axis = whole if len(rows) == whole.size else Axis("rows", len(rows))
    total, powers = constant(0), np.zeros(len(rows))
    for own in parts:
        places = index(np.searchsorted(rows, own.places), own.axis)
        power = own.power if declared.sample.weight else own.power * own.frequencies
        total += structure.scatter_add(own.value * power, places, axis)
        powers[places.value] += power.value / len(parts)
    return rows, total, data(powers, axis)


def _gaussian(
    own: Contribution, rough: Estimates, priors: list[Prior], parameters: Parameters
) -> GaussianLinear | MatrixNormal | None:
    if own.part.law.family.is_multivariate:
        return matrix_normal(own, priors, parameters)
    if not (own.likelihood.gaussian and rough.fits):
        return None
    (fit,), variance = rough.fits.values(), split_variance(own.arguments[0])[0]
    if variance.axis and not variance.is_known:
        return None
    return gaussian_linear(
        fit, constant(1) if variance.is_known else variance, priors, parameters.point
    )


def endless_degrees(in_likelihood: list[Node], priors: list[Prior]) -> list[int]:
    """A t tends to a normal as its degrees of freedom grow, so only their prior can bound them."""
    degrees = [prior.arguments[-1] for prior in priors if prior.distribution is STUDENT]
    degrees += in_likelihood
    unbounded = [p for q in priors if q.distribution and not q.is_known_proper for p in q.positions]
    return [df.detail for df in degrees if df.op == "element" and df.detail in unbounded]
