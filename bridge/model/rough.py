"""Rough estimates of a built-in model, which serve as initial values."""

import math
from dataclasses import dataclass, field

import numpy as np

from bridge.arrays import Floats
from bridge.graph.nodes import Node, columns_of, constant
from bridge.graph.triangular import triangular_factor
from bridge.model.contributions import Contribution
from bridge.model.covariances import lower_triangle
from bridge.model.declarations import Declarations
from bridge.model.domains import split_variance
from bridge.model.gaussian import LeastSquares
from bridge.model.parameters import Parameter, Parameters
from bridge.model.priors import Prior


@dataclass
class Estimates:
    values: dict[int, float] = field(default_factory=dict)
    """By position."""
    fits: dict[str, LeastSquares] = field(default_factory=dict)
    """By equation."""
    variances: dict[str, float] = field(default_factory=dict)
    """What least squares leaves, or else that of the outcome."""


def moments(values: Floats, weights: Floats | None = None) -> tuple[float, float]:
    """The variance and the mean of those that are not missing."""
    is_known = np.isfinite(values)
    if not is_known.any():
        return math.nan, math.nan
    known, weights = values[is_known], None if weights is None else weights[is_known]
    mean = np.average(known, weights=weights)
    return float(np.average((known - mean) ** 2, weights=weights)), float(mean)


def to_power_of_ten(value: float, direction: int) -> float:
    """Round up (1) or down (-1), so that models of like data get the same prior."""
    return float(10.0 ** (direction * math.ceil(direction * math.log10(value))))


def _least_squares(own: Contribution, equation: str, declared: Declarations) -> LeastSquares | None:
    design, response = declared.parameters.forms[equation], own.response(equation)
    if response is None or own.likelihood.start or not (design.has_full_rank or design.redundant):
        return None
    weight = own.frequencies
    if own.likelihood.takes_precisions:
        variance, precision = split_variance(own.arguments[0])
        weight *= precision / (variance if variance.is_known else 1.0)
    y, roots = np.zeros((2, declared.sample.scope.axis.size))
    known = np.isfinite(response)
    y[own.places], roots[own.places] = np.where(known, response, 0), np.sqrt(weight.value) * known
    columns = [*(columns_of(design.matrix) if design.matrix else []), y]
    factor = triangular_factor(columns, roots)
    square = np.pad(factor, ((0, len(columns) - len(factor)), (0, 0)))
    fit = LeastSquares(declared.parameters.form_positions(equation), square, design.redundant)
    return fit if np.diag(fit.reduced)[:-1].all() else None


def _solved(node: Node, value: float, parameters: Parameters) -> dict[int, float]:
    """The value of a parameter, or of a form's constant, that gives a node the one wanted."""
    if node.op == "element":
        return {node.detail: value} if math.isfinite(value) else {}
    if node.op in ("exp", "square") and value > 0:
        return _solved(
            node.inputs[0], math.log(value) if node.op == "exp" else value**0.5, parameters
        )
    if node.op == "divide" and node.inputs[1].is_known:
        return _solved(node.inputs[0], value * float(node.inputs[1].value.mean()), parameters)
    if node.op == "add" and node.inputs[0].op in ("add", "matvec"):
        return _solved(node.inputs[0], value, parameters)
    if node.op == "matvec":
        last = int(node.inputs[1].inputs[1].value[-1])
        is_constant = list(parameters.positions)[last].name == "_cons"
        return {last: value} if is_constant and math.isfinite(value) else {}
    return {}


def spreads_for(
    contribution: Contribution, variance: float, mean: float, parameters: Parameters
) -> dict[int, float]:
    """Return, by position, the values that give the likelihood about that variance."""
    values: dict[int, float] = {}
    for expected, node in zip(
        contribution.likelihood.arguments, contribution.arguments, strict=False
    ):
        if expected.typical:
            values |= _solved(node, expected.typical(variance, mean), parameters)
    return values


def rough_estimates(contributions: list[Contribution], declared: Declarations) -> Estimates:
    found, parameters = Estimates(), declared.parameters
    for own in contributions:
        likelihood, part = own.likelihood, own.part
        for equation, outcome in zip(part.outcomes, own.outcomes, strict=True):
            response = None if likelihood.start else own.response(equation)
            variance, mean = moments(outcome.value if response is None else response)
            if part.is_linear(equation) and (fit := _least_squares(own, equation, declared)):
                found.values |= dict(zip(fit.positions, fit.coefficients.tolist(), strict=True))
                found.fits[equation], variance = fit, fit.residual_sum_of_squares / part.sample.size
            elif part.is_linear(equation) and likelihood.start:
                trials = 1 if likelihood.trials is None else own.arguments[likelihood.trials].value
                start = likelihood.start(constant(mean / np.mean(trials)))
                start -= float(part.law.offset(part.sample.scope).value.max())
                found.values |= _solved(
                    parameters.predictors[equation], float(start.value), parameters
                )
            found.variances[equation] = variance
        if variance > 0 and (part.is_linear(equation) or not likelihood.takes_precisions):
            found.values |= spreads_for(own, variance, mean, parameters)
        if likelihood.arguments and likelihood.arguments[0].order:
            found.values |= _covariances(own, found, parameters)
    return found


def variances_of_effects(
    priors: list[Prior], parameters: Parameters, rough: Estimates
) -> dict[int, float]:
    """They start too large. From too small a value, the posterior is flat and shows no way up."""
    sizes = {}
    for equation, uses in parameters.uses.items():
        for use in uses:
            whole = rough.variances[equation] if equation in rough.fits else 1.0
            sizes[use.effects.members[0]] = whole / (float(np.mean(use.values.value**2)) or 1)
    found: dict[int, float] = {}
    for prior in priors:
        covariance = prior.moments.covariance if prior.moments else []
        for j, row in enumerate(covariance):
            if size := sizes.get(prior.subjects[j * len(prior.subjects) // len(covariance)]):
                found |= _solved(row[j], size, parameters)
    return found


def covariance_parameter(own: Contribution, parameters: Parameters) -> Parameter | None:
    """The matrix that is the whole argument of a multivariate likelihood, if one is."""
    (formula,) = own.part.law.density.arguments
    is_whole = len(formula.references) == 1 and formula.text[0] + formula.text[-1] == "{}"
    matrix = parameters.matrix_named(formula.references[0]) if is_whole else None
    names = (
        name for name, m in parameters.matrices.items() if m is matrix and not m.is_correlation
    )
    return next(names, None)


def _covariances(own: Contribution, found: Estimates, parameters: Parameters) -> dict[int, float]:
    if (name := covariance_parameter(own, parameters)) is None:
        return {}
    matrix, variances = parameters.matrices[name], [found.variances[x] for x in own.part.outcomes]
    cells = zip(matrix.members, lower_triangle(matrix.size), strict=True)
    return {parameters.positions[p]: (variances[i] or 1) * (i == j) for p, (i, j) in cells}
