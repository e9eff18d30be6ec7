"""A model whose likelihood comes from the user's evaluator, as a graph or by callback."""

import math
import operator
from collections.abc import Iterator, Sequence
from functools import reduce

from bridge.errors import BridgeError
from bridge.graph.nodes import Node, constant
from bridge.graph.structure import element
from bridge.model.build import Callback, Model, endless_degrees
from bridge.model.contributions import contribution
from bridge.model.declarations import Declarations
from bridge.model.domains import require
from bridge.model.priors.assign import build_priors
from bridge.model.rough import Estimates, variances_of_effects
from bridge.model.supports import find_supports
from bridge.syntax.evaluator import EvaluatorStatement
from bridge.syntax.model import Density, PriorStatement
from bridge.syntax.references import Reference


def evaluated_model(
    statement: EvaluatorStatement,
    declared: Declarations,
    outputs: Sequence[Node],
    callback: Callback | None = None,
) -> Model:
    """`outputs` are the log likelihood, and what the evaluator adds to the log prior."""
    parameters, statements = declared.parameters, statement.priors
    if statement.gives_posterior:
        everything = tuple(Reference(p.equation, p.name) for p in parameters.positions)
        statements = (PriorStatement(everything, Density("flat", (), ())),)
    priors, notes = build_priors(statements, declared)
    log_likelihood, own_prior = outputs
    own_prior += require_limits(statement, declared)
    parts = [contribution(part, declared) for part in declared.parts]
    densities = [log_likelihood + own_prior, *(own.value for own in parts)]
    orders = [own.order for own in parts if own.order]
    return Model(
        declared=declared,
        title="regression",
        contributions=parts,
        row_log_likelihood=log_likelihood + own_prior,
        log_likelihood=sum((own.total for own in parts), log_likelihood),
        priors=priors,
        log_prior=reduce(operator.add, [prior.log_density for prior in priors], own_prior),
        supports=find_supports(densities, priors, parameters.point, orders),
        notes=[*declared.notes, *(note for own in parts for note in own.notes), *notes],
        estimates=variances_of_effects(priors, parameters, Estimates()),
        endless=endless_degrees([], priors),
        evaluator=statement.program,
        callback=callback,
    )


def require_limits(statement: EvaluatorStatement, declared: Declarations) -> Node:
    """A term that is missing beyond lower() and upper()."""
    term = constant(0)
    for position, low, high in _limits(statement, declared):
        value = element(declared.parameters.point, position)
        term += require((value >= low) & (value <= high))
    return term


def _limits(
    statement: EvaluatorStatement, declared: Declarations
) -> Iterator[tuple[int, float, float]]:
    for is_lower, assignments in ((True, statement.lower), (False, statement.upper)):
        for subjects, formula in assignments:
            limit = declared.sample.scope.translate(formula.tree)
            if limit.axis or not limit.is_known or math.isnan(limit.value):
                raise BridgeError(f"The limit {formula.text} is not a number.")
            ends = (float(limit.value), math.inf) if is_lower else (-math.inf, float(limit.value))
            for position in declared.parameters.positions_of(subjects, "has a limit"):
                yield position, *ends
