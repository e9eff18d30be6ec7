"""The Minnesota priors of a vector autoregression (Litterman 1986; Kadiyala and Karlsson 1997)."""

from dataclasses import replace

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.graph.nodes import Axis, columns_of, constant, data
from bridge.model.contributions import Contribution
from bridge.model.covariances import Factor
from bridge.model.declarations import Declarations
from bridge.model.distributions import NORMAL
from bridge.model.matrices import as_literal, known_matrix
from bridge.model.parameters import Parameter
from bridge.model.priors import Joint, Prior, independent, summed, values_of
from bridge.model.priors.assign import priors_of
from bridge.syntax.model import PriorStatement, parse_density
from bridge.syntax.prefix import DefaultPriors, Minnesota

MINNESOTA = "Minnesota"


def _lags(declared: Declarations) -> Floats:
    """[regressor, outcome]: which lag of the outcome the regressor is, or 0."""
    design = declared.parameters.forms[next(iter(declared.outcomes))]
    terms = [c.parts for c in design.coefficients if c.status == "sampled"]
    found = np.zeros((len(terms), len(declared.outcomes)))
    for row, parts in zip(found, terms, strict=True):
        for j, y in enumerate(declared.outcomes.values()):
            x = parts[0].atom if len(parts) == 1 else None
            if x and replace(x, shift=replace(x.shift, lag=y.shift.lag)) == y:
                row[j] = max(x.shift.lag - y.shift.lag, 0)
    return found


def error_covariance(asked: Minnesota, declared: Declarations) -> Floats:
    """By maximum likelihood: of separate autoregressions, or with varcov of the whole system."""
    matrix, sample = (
        declared.parameters.forms[next(iter(declared.outcomes))].matrix,
        declared.sample,
    )
    assert matrix is not None
    roots = np.sqrt(sample.weight.value) if sample.weight else 1.0
    x, lags, residuals = (columns_of(matrix) * roots).T, _lags(declared), []
    for own, atom in zip(lags.T, declared.outcomes.values(), strict=True):
        used = x if asked.from_system else x[:, (own > 0) | ~lags.any(axis=1)]
        y = sample.scope.numbers(atom) * roots
        residuals.append(y - used @ np.linalg.lstsq(used, y)[0])
    covariance = np.array(residuals) @ np.transpose(residuals) / sample.size
    if not (np.diag(covariance) > 1e-20 * np.mean(x**2)).all():
        raise BridgeError("The Minnesota prior has no scale: an outcome's lags fit it exactly.")
    return np.asarray(covariance if asked.from_system else np.diag(np.diag(covariance)))


def _means(asked: Minnesota, lags: Floats, declared: Declarations) -> Floats:
    """1 on each outcome's own first lag, unless mean() gives values for those, or for all."""
    given = known_matrix(declared.sample.scope, asked.mean or "1").ravel()
    if len(given) == lags.size and len(given) > lags.shape[1]:
        return given.reshape(lags.T.shape).T
    if len(given) not in (1, lags.shape[1]):
        raise BridgeError(
            f"mean() needs 1, {lags.shape[1]} or {lags.size} values, not {len(given)}."
        )
    return np.asarray((lags == 1) * given)


def minnesota_priors(
    defaults: DefaultPriors, lacking: list[Parameter], own: Contribution, declared: Declarations
) -> list[Prior]:
    asked, parameters, everything = (
        defaults.minnesota,
        declared.parameters,
        list(declared.parameters.positions),
    )
    assert asked is not None
    members = [
        [everything[j] for j in parameters.form_positions(name)] for name in declared.outcomes
    ]
    subjects, size = [p for column in members for p in column], len(members)
    lags, covariance = _lags(declared), error_covariance(asked, declared)
    variances, lag, means = np.diag(covariance), lags.max(axis=1), _means(asked, lags, declared)
    spreads = np.where(
        lag > 0, lag**-asked.decay / np.sqrt((lags > 0) @ variances), asked.exogenous
    )
    spreads *= asked.own
    written = parse_density(
        f"{asked.kind}({asked.own:g},{asked.cross:g},{asked.decay:g},{asked.exogenous:g})", "prior"
    )
    found, is_lacking = [], np.array([p in lacking for p in subjects])
    if asked.kind == "minnconjprior" and is_lacking.any():
        if not is_lacking.all():
            raise BridgeError(
                "The conjugate Minnesota prior is for all coefficients or none. To give some a "
                "prior of their own, add minniwishprior."
            )
        axis = Axis("regressors", len(lag))
        residuals = [
            (values_of(parameters, column, axis) - data(mean, axis)) / data(spreads, axis)
            for column, mean in zip(members, means.T, strict=True)
        ]
        density = summed(Factor.of_entries(own.arguments).log_normal_density(residuals), axis)
        density -= size * float(np.log(spreads).sum())

        def draw(rng: np.random.Generator, _: int, *entries: float) -> Floats:
            sigma = Factor.of_entries(list(map(constant, entries)))
            root = np.linalg.cholesky(
                [[sigma.cell(i, j).value for j in range(size)] for i in range(size)]
            )
            return np.asarray(
                (means + spreads[:, None] * rng.standard_normal(means.shape) @ root.T).T.ravel()
            )

        joint = Joint(draw, None, np.column_stack([np.eye(len(lag)), means]) / spreads[:, None])
        positions = [parameters.positions[p] for p in subjects]
        found.append(Prior(written, subjects, positions, None, own.arguments, density, joint))
    elif is_lacking.any():
        is_cross = (lag[:, None] > 0) & (lags == 0)
        sds = spreads[:, None] * np.sqrt(variances) * np.where(is_cross, asked.cross, 1)
        axis = Axis("prior", int(is_lacking.sum()))
        given = [data(x.T.ravel()[is_lacking], axis) for x in (means, sds**2)]
        chosen = [p for p in subjects if p in lacking]
        found.append(independent(written, chosen, NORMAL, given, parameters))
    for matrix in (m for m in parameters.matrices.values() if m.members[0] in lacking):
        df = asked.df or size + 2
        if asked.kind != "minnjeffprior" and not asked.scale and df <= size + 1:
            raise BridgeError(f"Without scale(), df() must be above {size + 1}.")
        scale = asked.scale or as_literal((df - size - 1) * covariance)
        text = (
            f"jeffreys({size})"
            if asked.kind == "minnjeffprior"
            else f"iwishart({size},{df:g},{scale})"
        )
        (prior,) = priors_of(
            PriorStatement((), parse_density(text, "prior")), matrix.members, declared
        )
        brief = parse_density(text.replace(scale, asked.scale or "Sigma0"), "prior")
        found.append(replace(prior, written=brief))
    return [replace(prior, origin=MINNESOTA) for prior in found]
