"""The blocks of parameters that the random walk updates in turn."""

from dataclasses import dataclass, replace

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.model.build import Model
from bridge.model.constraints import Covariance, Simplex
from bridge.model.covariances import check_covariance
from bridge.model.expressions import Matrix, Scope
from bridge.model.matrices import known_matrix
from bridge.model.priors.variance_components import HALF_T
from bridge.syntax.simulation import BlockStatement, Simulation

USUAL_BLOCK_SIZE = 50


@dataclass(frozen=True)
class ParameterBlock:
    positions: list[int]
    settings: BlockStatement
    covariance: Floats | None


def resolve_blocks(settings: Simulation, model: Model, is_prefixed: bool) -> list[ParameterBlock]:
    """The user's blocks in their order, then those of the parameters left over."""
    parameters, names, defaults = model.parameters, model.names, settings.block_defaults
    scope = model.declared.sample.scope
    shared = _covariance(defaults, len(names), scope)
    blocks, taken = [], set[int]()
    spare = {
        s.constraint.positions[-1] for s in model.supports if isinstance(s.constraint, Simplex)
    }

    def add(positions: list[int], statement: BlockStatement) -> None:
        own = _covariance(statement, len(positions), scope) if statement.subjects else None
        groups: dict[int | None, list[int]] = {}
        for j, position in enumerate(positions):
            support = model.supports[position]
            is_alone = (
                statement.split
                or statement.reffects
                or (statement.gibbs and not support.is_unbounded)
            )
            is_alone = support.is_discrete or (is_alone and not support.constraint)
            if position not in spare:
                groups.setdefault(j if is_alone else None, []).append(j)
        for part in groups.values():
            chosen = [positions[j] for j in part]
            matrix = None if shared is None else shared[np.ix_(chosen, chosen)]
            blocks.append(
                ParameterBlock(
                    chosen, statement, matrix if own is None else own[np.ix_(part, part)]
                )
            )

    for statement in settings.blocks:
        positions = parameters.positions_of(statement.subjects, "is in block()")
        if repeated := taken.intersection(positions):
            raise BridgeError(f"{{{names[min(repeated)]}}} is in two blocks.")
        taken.update(positions)
        add(positions, statement)
    size = (USUAL_BLOCK_SIZE if settings.block_size is None else settings.block_size) * is_prefixed
    half_t = {p for prior in model.priors if prior.origin == HALF_T for p in prior.positions}
    for group in _usual_groups(model, taken, size, settings.gibbs):
        add(group, replace(defaults, gibbs=settings.gibbs and half_t.isdisjoint(group)))
    return blocks


def _usual_groups(model: Model, taken: set[int], size: int, joins_forms: bool) -> list[list[int]]:
    """Each matrix is a block. With a `size`, so are each equation and scalar, and the cutpoints."""
    cutpoints = {position for own in model.contributions for position in own.order}
    groups: dict[object, list[int]] = {}
    for parameter, position in model.parameters.positions.items():
        key: object = None
        if isinstance(constraint := model.supports[position].constraint, Covariance):
            key = id(constraint)
        elif size and parameter.coefficient:
            key = "" if joins_forms else parameter.equation
        elif size and position not in cutpoints:
            key = (position,)
        if position not in taken:
            groups.setdefault(key, []).append(position)
    steps = {key: size if isinstance(key, str) else len(own) for key, own in groups.items()}
    return [
        own[j:][: steps[key]] for key, own in groups.items() for j in range(0, len(own), steps[key])
    ]


def _covariance(statement: BlockStatement, size: int, scope: Scope) -> Floats | None:
    if statement.covariance is None:
        return None
    matrix = known_matrix(scope, statement.covariance)
    check_covariance(Matrix.of(matrix), size, f"covariance({statement.covariance})")
    return matrix
