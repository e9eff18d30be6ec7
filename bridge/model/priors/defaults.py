"""The priors of the bayes prefix: Stata's, and what stands in where those would mislead."""

import math
import re
from dataclasses import replace
from functools import cache

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.graph.triangular import triangular_factor
from bridge.model import editions
from bridge.model.contributions import Contribution
from bridge.model.declarations import Declarations
from bridge.model.domains import POSITIVE, Argument, split_variance
from bridge.model.parameters import Parameter, Use
from bridge.model.priors import Prior, first_edition, grouped_errors, plateaus, variance_components
from bridge.model.priors.assign import priors_of
from bridge.model.priors.minnesota import minnesota_priors
from bridge.model.priors.weak import WEAK, weak_priors
from bridge.model.rough import Estimates, moments, to_power_of_ten
from bridge.model.standard_inputs import weighted_columns
from bridge.syntax.model import PriorStatement, parse_density
from bridge.syntax.prefix import Component, DefaultPriors

USUAL_SD, USUAL_SHAPE, USUAL_SCALE = 100.0, 0.01, 0.01
DEFAULT, RESCALED = "default", "rescaled"
_RESCALING = 1e8
"""So wide because a constant can be a million times the outcome, as beside year and its square."""
_ON_A_RIDGE = 10.0
_SLOPE_SHIFT, _VARIANCE_SHIFT, _HARMLESS_SHIFT, _MULTILEVEL_SHIFT = 0.25, 0.1, 0.1, 0.05
"""The most that a default may move an estimate, in posterior standard deviations."""


class Defaults:
    def __init__(
        self, asked: DefaultPriors, own: Contribution, estimates: Estimates, declared: Declarations
    ) -> None:
        self._asked, self._own, self._estimates, self._declared = asked, own, estimates, declared
        self._parameters, self._count = declared.parameters, declared.sample.size
        self._is_first_edition = self._parameters.variables.edition == editions.FIRST
        self._are_ours = not (asked.are_statas or self._is_first_edition)
        self._is_multilevel = self._are_ours and bool(self._parameters.effects)
        self._residual_variance = cache(self._find_residual_variance)
        self._rescaled_for_groups: set[str] = set()

    def __call__(self, lacking: list[Parameter]) -> list[Prior]:
        asked, parameters, components = self._asked, self._parameters, self._of_components()
        own = self._declared.in_likelihood
        lacking = [p for p in lacking if p in own or parameters.positions[p] in components]
        replacements = self._replacements(lacking) if self._are_ours else []
        replaced = {parameter for prior in replacements for parameter in prior.subjects}
        lacking = [parameter for parameter in lacking if parameter not in replaced]
        found = (
            minnesota_priors(asked, lacking, self._own, self._declared) if asked.minnesota else []
        )
        for equation in parameters.forms if asked.is_weak else ():
            is_probit = equation in asked.probits
            found += weak_priors(self._declared, self._own, equation, lacking, is_probit)
        covered = {parameter for prior in found for parameter in prior.subjects}
        texts = self._of_arguments() | self._of_matrices() | components
        for equation in parameters.forms if asked.sd is None and not found else ():
            texts |= self._of_large_coefficients(equation)
        usual = f"normal(0,{(asked.sd or USUAL_SD) ** 2:.10g})", DEFAULT if asked.sd is None else ""
        groups: dict[tuple[str, str], list[Parameter]] = {}
        for parameter in (p for p in lacking if p not in covered):
            groups.setdefault(texts.get(parameters.positions[parameter], usual), []).append(
                parameter
            )
        if asked.has_igamma and not any(x.startswith("igamma") for x, _ in groups):
            raise BridgeError(
                "Option igammaprior has no use: no variance here has a default prior."
            )
        for (text, origin), subjects in groups.items():
            statement = PriorStatement((), parse_density(text, "prior"))
            is_scaled = origin in (RESCALED, WEAK) and text not in self._rescaled_for_groups
            for prior in priors_of(statement, subjects, self._declared):
                found.append(replace(prior, origin=origin, is_data_scaled=is_scaled))
        return found + replacements

    def _replacements(self, lacking: list[Parameter]) -> list[Prior]:
        """Return the priors that take the place of Stata's, unless an option asks for its kind."""
        asked, parameters = self._asked, self._parameters
        priors = plateaus.plateau_priors(asked, lacking, self._own, self._declared)
        for component in asked.components:
            first = parameters.find(component.reference, "is a variance")[0]
            is_chosen = component.wishart_df if component.reference.matrix else asked.has_igamma
            if first in lacking and not is_chosen and component.reference.members != "rho":
                priors.append(self._half_t_prior(component))
        return priors

    @property
    def _shares(self) -> Floats:
        frequencies = self._own.frequencies.value * np.ones(self._own.axis.size)
        return np.asarray(frequencies / frequencies.sum())

    def _half_t_prior(self, component: Component) -> Prior:
        equation = variance_components.uses_of(component, self._parameters)[0]
        response, scale = self._own.response(equation), variance_components.SCALE_UNDER_A_LINK
        if response is not None:
            scale = math.sqrt(moments(response, self._shares)[0]) or 1.0
        is_fitted = response is not None and equation in self._estimates.fits
        noise = (self._residual_variance(equation) if is_fitted else 0) or scale**2
        return variance_components.half_t_prior(
            component, scale, noise / self._count, self._shares, self._parameters
        )

    def _response(self, equation: str) -> tuple[float, float]:
        """The sd and mean of the outcome in the predictor's units. A link's unit is 1."""
        values = self._own.response(equation) if equation in self._own.part.outcomes else None
        variance, mean = (1.0, 0.0) if values is None else moments(values)
        return math.sqrt(variance), mean

    def _of_large_coefficients(self, equation: str) -> dict[int, tuple[str, str]]:
        """A coefficient can be as large as the outcome's sd over what other columns leave of its
        own. Its standard error is that over root n, and the prior's pull is their product.
        """
        members, columns, shares = weighted_columns(self._declared, equation)
        sd, mean = self._response(equation)
        if not members:
            return {}
        has_constant, means = members[-1].name == "_cons", columns @ shares
        is_centred = has_constant or self._own.part.law.family.absorbs is not None
        slopes = columns[: len(members) - has_constant]
        ones = [np.ones(len(shares))] * is_centred
        centred = triangular_factor([*ones, *slopes], np.sqrt(shares))[len(ones) :, len(ones) :].T
        spreads = np.linalg.norm(centred, axis=1)
        inverse = np.linalg.pinv(centred @ centred.T / np.outer(spreads, spreads), 1e-14, True)
        sizes, reaches = [*sd / spreads], [*sd / spreads * np.sqrt(np.diag(inverse))]
        if has_constant:
            offsets = means[:-1] / spreads
            sizes.append(math.hypot(sd, mean))
            reaches.append(abs(mean) + sd * math.sqrt(1 + abs(offsets @ inverse @ offsets)))
        if self._own.likelihood.has_ridge and equation in self._own.part.outcomes:
            # A very wide prior would put all the posterior far out along the ridge.
            sizes = [reach * _ON_A_RIDGE / _RESCALING for reach in reaches]
        rescaled = zip(members, sizes, reaches, self._may_pull(equation, columns), strict=True)
        return {
            self._parameters.positions[member]: own
            for member, size, reach, may_pull in rescaled
            if may_pull and (own := self._widened(size, reach))
        }

    @property
    def _fewest_units(self) -> int:
        return min([self._count, *(len(x.members) for x in self._parameters.effects.values())])

    def _widened(self, size: float, reach: float) -> tuple[str, str] | None:
        """What is known of a multilevel model's coefficients may come from its groups alone."""
        shift, units = _SLOPE_SHIFT, self._count
        if self._is_multilevel:
            shift, units = _MULTILEVEL_SHIFT, self._fewest_units
        if self._asked.are_statas or not reach > USUAL_SD * math.sqrt(shift * math.sqrt(units)):
            return None
        sd = to_power_of_ten(_RESCALING * size, 1)
        return (f"normal(0,{sd**2:g})", RESCALED) if sd > USUAL_SD else None

    def _may_pull(self, equation: str, columns: Floats) -> list[bool]:
        """In a normal model, least squares can show that the usual priors do no harm."""
        fit, count = self._estimates.fits.get(equation), len(columns)
        if fit is None or not self._own.likelihood.gaussian or self._count < count + 2:
            return [True] * count
        errors = np.linalg.norm(np.linalg.inv(fit.factor[:-1, :-1]), axis=1)
        errors *= math.sqrt(fit.residual_sum_of_squares / (self._count - count))
        if self._is_multilevel:
            given = columns, *self._grouped_data(equation)
            errors = np.maximum(errors, grouped_errors.clustered_errors(fit, *given))
        else:
            errors *= math.sqrt(self._count / self._fewest_units)
        pulls = errors * np.maximum(np.abs(fit.coefficients), errors) / USUAL_SD**2
        if self._is_multilevel:
            return list(pulls > _MULTILEVEL_SHIFT)
        return [bool(pulls.sum() > _HARMLESS_SHIFT)] * count

    def _grouped_data(self, equation: str) -> tuple[Floats, Floats, list[Use]]:
        """Return a normal multilevel model's response, its rows' weights and its effects."""
        response = self._own.response(equation)
        assert response is not None
        weights = self._shares * self._count * split_variance(self._own.arguments[0])[1].value
        return response, weights, self._parameters.uses[equation]

    def _find_residual_variance(self, equation: str) -> float:
        """Least squares alone leaves the variance between groups in it too."""
        pooled = self._estimates.variances[equation]
        if not (self._is_multilevel and self._own.likelihood.gaussian):
            return pooled
        columns = weighted_columns(self._declared, equation)[1]
        within = grouped_errors.variance_within_groups(columns, *self._grouped_data(equation))
        return pooled if within is None else min(pooled, within)

    def _spread_scale(self, usual: float, weight: float, typical: float, whole: float) -> float:
        """The prior adds `weight` times its scale to n times a typical variance, say."""
        shift = weight * usual / math.sqrt(2 * self._count)
        if self._asked.are_statas or not (whole > 0 and shift > _VARIANCE_SHIFT * typical):
            return usual
        return min(usual, to_power_of_ten(usual * whole / _RESCALING, -1))

    def _inverse_gamma(self, scale: float) -> str:
        return re.sub(r"\b0\.", ".", f"igamma({self._asked.shape or USUAL_SHAPE:g},{scale:g})")

    def _of_positive(self, expected: Argument) -> tuple[str, str]:
        asked, own, scale = self._asked, self._own, self._asked.scale or USUAL_SCALE
        equation = next(iter(own.part.outcomes))
        if asked.scale is None and (typical := expected.typical):
            response = None if own.likelihood.start else own.response(equation)
            variance, mean = moments(own.outcomes[0].value if response is None else response)
            is_saturated = self._count < len(self._parameters.form_positions(equation)) + 2
            if is_saturated and asked.is_weak and asked.shape is None:
                # No residual is left to bound it from below.
                return f"igamma(3,{typical(variance / 2, mean):.3g})", WEAK

            def scale_for(residual: float) -> float:
                return self._spread_scale(
                    USUAL_SCALE, 2, typical(residual, mean), typical(variance, mean)
                )

            scale = scale_for(variance if is_saturated else self._residual_variance(equation))
            if asked.shape is None and scale < scale_for(self._estimates.variances[equation]):
                # Its scale enters a marginal likelihood only to the power .01, so the model keeps
                # its Bayes factor against one without groups, whose prior is not rescaled.
                self._rescaled_for_groups.add(self._inverse_gamma(scale))
        origin = "" if asked.scale else DEFAULT if scale == USUAL_SCALE else RESCALED
        return self._inverse_gamma(scale), origin

    def _of_arguments(self) -> dict[int, tuple[str, str]]:
        likelihood, found = self._own.likelihood, dict.fromkeys(self._own.order, ("flat", DEFAULT))
        for expected, node in zip(likelihood.arguments, self._own.arguments, strict=False):
            plain = node.inputs[0] if node.op == "divide" else node
            if expected.domain is POSITIVE and plain.op == "element":
                found[plain.detail] = self._of_positive(expected)
            elif expected.size and plain.op == "element" and self._asked.sd is None:
                size = expected.size(moments(self._own.outcomes[0].value)[1])
                if widened := self._widened(size, size):
                    found[plain.detail] = widened
        return found

    def _of_matrices(self) -> dict[int, tuple[str, str]]:
        asked, found = self._asked, dict[int, tuple[str, str]]()
        for matrix in self._parameters.matrices.values():
            size, origin = matrix.size, "" if asked.wishart_scale else DEFAULT
            scale = asked.wishart_scale or f"I({size})"
            if asked.wishart_df and not asked.wishart_scale:
                own = [
                    self._spread_scale(
                        1, 1, self._estimates.variances[x], self._response(x)[0] ** 2
                    )
                    for x in self._own.part.outcomes
                ]
                if min(own) < 1:
                    scale, origin = f"diag(({','.join(f'{x:g}' for x in own)}))", RESCALED
            df = str(size + 1) if asked.wishart_df == "." else asked.wishart_df
            text = f"iwishart({size},{df},{scale})" if df else f"jeffreys({size})"
            found |= {self._parameters.positions[p]: (text, origin) for p in matrix.members}
        return found

    def _units(self, component: Component) -> list[float]:
        """Return what multiplies the scale of Stata's prior, for each of a component's effects."""
        equation, uses = variance_components.uses_of(component, self._parameters)
        if not self._is_first_edition:
            return [1.0] * len(uses)
        whole, is_fitted = self._response(equation)[0] ** 2, equation in self._estimates.fits
        residual = self._estimates.variances[equation] if is_fitted else 1
        return [first_edition.unit_of_variance(use, whole, residual) for use in uses]

    def _of_components(self) -> dict[int, tuple[str, str]]:
        asked, parameters, found = self._asked, self._parameters, dict[int, tuple[str, str]]()
        for component in asked.components:
            reference, names, df, scale = component
            members, size = parameters.find(reference, "is a variance"), len(names)
            units, df = self._units(component), None if df == "." else df
            if reference.matrix:
                own = f"diag(({','.join(f'{x:g}' for x in units)}))" * (set(units) != {1})
                origin = "" if scale else RESCALED if own else DEFAULT
                text = f"iwishart({size},{df or size + 1},{scale or own or f'I({size})'})"
            elif reference.members == "rho":
                text, origin = f"uniform({-1 / (size - 1):.12g},1)", DEFAULT
            else:
                unit = min(units) if min(units) <= USUAL_SCALE else 1
                origin = "" if asked.scale else RESCALED if unit < 1 else DEFAULT
                text = self._inverse_gamma(asked.scale or USUAL_SCALE * unit)
            found |= {parameters.positions[member]: (text, origin) for member in members}
        return found
