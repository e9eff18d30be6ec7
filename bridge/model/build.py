"""Put a model together from its statement and the data."""

import hashlib
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError, listed, suggestion
from bridge.graph.nodes import Node, columns_of, constant, data
from bridge.graph.ops import log
from bridge.graph.sums import sum_rows, triangular_factor
from bridge.model import likelihoods
from bridge.model.arguments import bind_arguments, check_known
from bridge.model.declarations import Declarations, declare
from bridge.model.distributions import COUNT, POSITIVE, STUDENT, Domain, split_variance
from bridge.model.gaussian import GaussianLinear, LeastSquares, gaussian_linear
from bridge.model.likelihoods import Likelihood
from bridge.model.parameters import Parameters
from bridge.model.priors import Prior, build_priors
from bridge.model.supports import Support, find_supports
from bridge.model.variables import Variables, label_of
from bridge.syntax import scan
from bridge.syntax.model import ModelStatement


class Callback(NamedTuple):
    evaluate: Callable[[Floats], Floats]
    """From values[point, parameter] to what they add to the log [likelihood or prior, point]."""
    batch: int
    """Points to a round trip: few enough for progress to show, where a host is slow."""


@dataclass(frozen=True)
class Model:
    """Its nodes are functions of `parameters.point`, the parameters on their natural scale."""

    declared: Declarations
    title: str
    written: str
    """The likelihood as the model summary shows it."""
    row_log_likelihood: Node
    """A scalar where an evaluator gives only the total."""
    log_likelihood: Node
    priors: list[Prior]
    log_prior: Node
    supports: list[Support]
    notes: list[str]
    estimates: dict[int, float] = field(default_factory=dict)
    """Least-squares estimates by position, where they make good initial values."""
    gaussian: GaussianLinear | None = None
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
    is_discrete: bool | None = None

    @property
    def parameters(self) -> Parameters:
        return self.declared.parameters

    @property
    def names(self) -> list[str]:
        return [str(parameter) for parameter in self.parameters.positions]

    def data_hash(self) -> str:
        """SHA-256 of the values that the model reads."""
        sample, digest = self.declared.sample, hashlib.sha256()
        for atom in dict.fromkeys(self.declared.used):
            digest.update(sample.scope.within(sample.scope.variables.codes(atom)).tobytes())
        digest.update(sample.weight.value.tobytes() if sample.weight else b"")
        return digest.hexdigest()


def build_model(statement: ModelStatement, variables: Variables) -> Model:
    likelihood = likelihood_named(statement)
    declared = declare(statement, variables, likelihood.has_predictor)
    sample, parameters, notes = declared.sample, declared.parameters, list(declared.notes)
    arguments = bind_arguments(statement.likelihood, likelihood.arguments, sample.scope)
    outcome = _outcome(likelihood, arguments, declared, notes)
    predictor = [_predictor(statement, declared)] if likelihood.has_predictor else []
    weight, power = sample.weight, constant(1)
    if statement.weights:
        given = sample.scope.column(sample.scope.variables.single(statement.weights))
        check_known(given, POSITIVE, f"The weight {statement.weights}", sample.scope)
        if likelihood.response:
            arguments[0] = arguments[0] / given
        else:
            weight, power = given * (weight or 1.0), given
    row_value = likelihood.log_density(outcome, *predictor, *arguments)
    priors, prior_notes = build_priors(statement.priors, declared)
    supports = find_supports(row_value, priors, parameters.point)

    linear = likelihood.has_predictor and not statement.nonlinear
    estimates, gaussian = {}, None
    if linear and likelihood.response:
        variance, precision = split_variance(arguments[0])
        response = likelihood.response(outcome) - _offset(statement, declared)
        fit = _least_squares(
            response, precision / (variance if variance.is_known else 1.0), declared
        )
        estimates = dict(zip(fit.positions, fit.coefficients.tolist(), strict=True))
        if variance.op == "element" and fit.residual_sum_of_squares > 0:
            estimates[variance.detail] = fit.residual_sum_of_squares / sample.size
        if likelihood.gaussian and (variance.is_known or not variance.axis):
            scalar = constant(1) if variance.is_known else variance
            gaussian = gaussian_linear(fit, scalar, priors, parameters.point)
    return Model(
        declared=declared,
        title=likelihood.title,
        written=_written(statement, likelihood, declared),
        row_log_likelihood=row_value * power,
        log_likelihood=sum_rows(row_value, sample.scope.axis, weight),
        priors=priors,
        log_prior=reduce(operator.add, [prior.log_density for prior in priors]),
        supports=supports,
        estimates=estimates,
        gaussian=gaussian,
        log_concave=linear
        and likelihood.concave
        and all(argument.is_known for argument in arguments)
        and all(p.distribution and p.distribution.log_concave and p.is_fixed for p in priors),
        endless=endless_degrees(arguments[-1:] if likelihood.name == "t" else [], priors),
        notes=notes + prior_notes,
        power=power,
        is_discrete=likelihood.is_discrete,
    )


def shown_predictor(declared: Declarations, equation: str) -> str:
    names = tuple(c.name for c in declared.parameters.forms[equation].coefficients)
    return {(): "0", ("_cons",): f"{{{equation}:_cons}}"}.get(names, f"xb_{equation}")


def _written(statement: ModelStatement, likelihood: Likelihood, declared: Declarations) -> str:
    arguments = statement.likelihood.shown_arguments()
    if likelihood.has_predictor:
        nonlinear = statement.nonlinear
        predictor = nonlinear.text if nonlinear else shown_predictor(declared, declared.equation)
        predictor += f"+{statement.offset}" if statement.offset else ""
        predictor += f"+ln({statement.exposure})" if statement.exposure else ""
        arguments = [predictor, *arguments]
    return f"{likelihood.name}({','.join(arguments)})"


def endless_degrees(in_likelihood: list[Node], priors: list[Prior]) -> list[int]:
    """A t tends to a normal as its degrees of freedom grow, so only their prior can bound them."""
    degrees = [prior.arguments[-1] for prior in priors if prior.distribution is STUDENT]
    degrees += in_likelihood
    unbounded = [p for q in priors if q.distribution and not q.is_known_proper for p in q.positions]
    return [df.detail for df in degrees if df.op == "element" and df.detail in unbounded]


def likelihood_named(statement: ModelStatement) -> Likelihood:
    word = statement.likelihood.name
    found = [one for one in likelihoods.LIKELIHOODS if scan.spelt(word, one.spellings)]
    if not found:
        if scan.spelt(word, likelihoods.UNSUPPORTED):
            raise BridgeError(f"likelihood({word}) is not supported.")
        names = [one.name for one in likelihoods.LIKELIHOODS]
        hint = suggestion(word, names) or f" The likelihoods are {listed(names, 30)}."
        raise BridgeError(f"{word} is not a likelihood.{hint}")
    for name, given in (("offset", statement.offset), ("exposure", statement.exposure)):
        if given and not (found[0].has_exposure if name == "exposure" else found[0].has_predictor):
            raise BridgeError(f"{name}() is not allowed with likelihood({word}).")
    if statement.nonlinear and not found[0].has_predictor:
        raise BridgeError(f"likelihood({word}()) has no predictor, so it takes no = (expression).")
    return found[0]


def _outcome(
    likelihood: Likelihood, arguments: list[Node], declared: Declarations, notes: list[str]
) -> Node:
    scope, atom = declared.sample.scope, declared.outcome
    name, column = label_of(atom), scope.variables.column(atom.name)
    subject = f"With likelihood({likelihood.name}), the outcome {name}"
    if likelihood.binary and column.is_categorical and len(column.labels) == 2:
        notes.append(
            f'{name}: "{column.labels[2]}" is a success, and "{column.labels[1]}" a failure.'
        )
        return data(scope.within(scope.variables.codes(atom)) - 1, scope.axis)
    outcome = scope.column(atom)
    check_known(outcome, likelihood.outcome, subject, scope)
    if likelihood.trials is not None:
        trials = arguments[likelihood.trials]
        if not trials.is_known:
            raise BridgeError(
                f"In likelihood({likelihood.name}()), n must be a number or variable."
            )
        check_known(outcome, Domain("at most the number of trials", trials.__ge__), subject, scope)
    if likelihood.binary:
        check_known(outcome, Domain("0 or 1", COUNT.holds), subject, scope)
        if outcome.value.max() > 1:
            if outcome.value.all():
                check_known(outcome, Domain("0 or 1", lambda y: y <= 1), subject, scope)
            notes.append(f"{name} has values above 1. As in Stata, all but 0 count as successes.")
    return outcome


def _predictor(statement: ModelStatement, declared: Declarations) -> Node:
    scope = declared.sample.scope
    if statement.nonlinear:
        return scope.translate(statement.nonlinear.tree) + _offset(statement, declared)
    return declared.parameters.predictors[declared.equation] + _offset(statement, declared)


def _offset(statement: ModelStatement, declared: Declarations) -> Node:
    scope, offset = declared.sample.scope, constant(0)
    if statement.offset:
        offset += scope.column(scope.variables.single(statement.offset))
    if statement.exposure:
        exposure = scope.column(scope.variables.single(statement.exposure))
        check_known(exposure, POSITIVE, f"The exposure {statement.exposure}", scope)
        offset += log(exposure)
    return offset


def _least_squares(response: Node, precision: Node, declared: Declarations) -> LeastSquares:
    matrix = declared.parameters.forms[declared.equation].matrix
    columns = [*(columns_of(matrix) if matrix else []), response.value]
    weight = (declared.sample.weight or constant(1)) * precision
    factor = triangular_factor(columns, np.broadcast_to(np.sqrt(weight.value), len(columns[0])))
    square = np.pad(factor, ((0, len(columns) - len(factor)), (0, 0)))
    return LeastSquares(declared.parameters.form_positions(declared.equation), square)
