"""A model whose likelihood comes from the user's evaluator, as a graph or by callback."""

import operator
from collections.abc import Sequence
from functools import reduce

from bridge.graph.nodes import Node
from bridge.model.build import Callback, Model, endless_degrees, shown_predictor
from bridge.model.declarations import Declarations, extra_parameters
from bridge.model.priors import build_priors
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
    shown = [shown_predictor(declared, e) for e in declared.outcomes if e in parameters.forms]
    shown += map(str, extra_parameters(statement))
    return Model(
        declared=declared,
        title="regression",
        written=f"{statement.program}({','.join(shown)})",
        row_log_likelihood=log_likelihood + own_prior,
        log_likelihood=log_likelihood,
        priors=priors,
        log_prior=reduce(operator.add, [prior.log_density for prior in priors], own_prior),
        supports=find_supports(log_likelihood + own_prior, priors, parameters.point),
        notes=declared.notes + notes,
        endless=endless_degrees([], priors),
        evaluator=statement.program,
        callback=callback,
    )
