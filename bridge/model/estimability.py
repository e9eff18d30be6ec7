"""Which predictions the fitted data determine, where columns of the design were omitted.

A linear function of the coefficients is estimable if and only if it is orthogonal to the null
space of the design matrix (Searle 1971, Linear Models, section 5.4). Each omitted column gives one
vector of that space: its *alias*, the combination of the other columns that it equalled in the
fit. A new row is estimable if it satisfies every alias.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bridge.arrays import Bools, Floats, Ints
from bridge.errors import listed
from bridge.graph.triangular import triangular_factor
from bridge.model.expressions import Scope
from bridge.model.laws import Law

Factors = Sequence[tuple[str, int | None]]
"""The variables whose product is a column, each with its level if it is a factor."""
Alias = dict[str, Any]

# A column is omitted when the others leave less than a millionth of its spread.
_SPREAD_TOLERANCE, _SIZE_TOLERANCE, _NEGLIGIBLE_WEIGHT = 1e-6, 1e-11, 1e-9
_OMITTED_PART = re.compile(r"(\d*)c?o(\w*)\.(\w+)")


class Departure(NamedTuple):
    """How far each row is from the alias of one omitted coefficient."""

    coefficient: str
    is_empty_cell: bool
    distance: Floats
    tolerance: Floats

    @property
    def is_violated(self) -> Bools:
        return np.abs(self.distance) > self.tolerance

    def averaged(self, shares: Floats) -> "Departure":
        """Return that of the rows' weighted mean."""
        distance, tolerance = np.nan_to_num(self.distance), np.nan_to_num(self.tolerance)
        return self._replace(distance=distance[None] @ shares, tolerance=tolerance[None] @ shares)

    def minus(self, other: "Departure") -> "Departure":
        return self._replace(
            distance=self.distance - other.distance, tolerance=self.tolerance + other.tolerance
        )


def column_of(factors: Factors, scope: Scope) -> Floats:
    """Return a column of the design matrix on the rows of a scope."""
    values = np.ones(scope.axis.size)
    for name, level in factors:
        atom = scope.variables.single(name)
        atom = atom if level is None else replace(atom, kind="i", levels=(level,))
        values *= scope.column(atom).value
    return values


def absorbing_law(recipe: Mapping[str, Any], form: str) -> Law | None:
    """Return the law whose cutpoints or groups stand in for the constant of a linear form."""
    laws = (Law(**part["law"]) for part in recipe["parts"])
    return next((x for x in laws if f"{{{form}:}}" in x.predictors and x.family.absorbs), None)


def _groups(law: Law | None, scope: Scope) -> Ints | None:
    if law is None or not (law.family.is_by_group and law.family.absorbs):
        return None
    given = (np.broadcast_to(node.value, scope.axis.size) for node in law.data_nodes(scope))
    return law.family.absorbs(np.zeros(scope.axis.size), *given)


def _within(values: Floats, groups: Ints | None) -> Floats:
    if groups is None:
        return values
    return np.asarray(values - (np.bincount(groups, values) / np.bincount(groups))[groups])


def _kept(recipe: Mapping[str, Any], form: str) -> dict[str, Factors]:
    return {name: factors for owner, name, factors in recipe["coefficients"] if owner == form}


def _empty_cell(form: str, name: str, factors: Factors) -> Alias:
    zeros = {"constant": 0.0, "centre": 0.0, "slack": 0.0}
    return {"form": form, "name": name, "factors": factors, "weights": {}, **zeros}


def find_aliases(
    recipe: Mapping[str, Any],
    form: str,
    omitted: Mapping[str, Factors],
    scope: Scope,
    redundant: Container[str] = (),
) -> list[Alias]:
    """Regress each omitted column of a linear form on the others, in the rows of the fit.

    One that they do not span has no alias, and is left out. The `redundant` coefficients, which
    only their priors identify, take no part.
    """
    targets = {name: column_of(factors, scope) for name, factors in omitted.items()}
    aliases = [
        _empty_cell(form, name, omitted[name]) for name in omitted if not targets[name].any()
    ]
    if not (targets := {name: values for name, values in targets.items() if values.any()}):
        return aliases
    kept, law = _kept(recipe, form), absorbing_law(recipe, form)
    has_constant, groups = law is not None or not all(kept.values()), _groups(law, scope)
    names = [name for name, factors in kept.items() if factors and name not in redundant]
    columns = [*(column_of(kept[name], scope) for name in names), *targets.values()]
    sizes = np.array(list(map(np.linalg.norm, columns)))
    means = np.array([column.mean() if has_constant else 0.0 for column in columns])
    columns = [_within(column - mean, groups) for column, mean in zip(columns, means, strict=True)]
    factor, count = triangular_factor(columns), len(names)
    spreads = np.linalg.norm(factor, axis=0)
    scaled = np.linalg.lstsq(factor[:, :count] / spreads[:count], factor[:, count:], rcond=None)[0]
    for j, name in enumerate(targets, count):
        negligible = max(_NEGLIGIBLE_WEIGHT * spreads[j], 1e-3 * _SIZE_TOLERANCE * sizes[j])
        used = np.flatnonzero(np.abs(scaled[:, j - count]) > negligible)
        weights = scaled[used, j - count] / spreads[used]
        residual = columns[j] - sum(w * columns[k] for k, w in zip(used, weights, strict=True))
        allowed = _SPREAD_TOLERANCE * spreads[j] + _SIZE_TOLERANCE * sizes[j]
        if np.linalg.norm(residual) <= 10 * allowed:
            aliases.append(
                _empty_cell(form, name, omitted[name])
                | {
                    "weights": {names[k]: float(w) for k, w in zip(used, weights, strict=True)},
                    "constant": float(means[j] - weights @ means[used]),
                    "centre": float(means[j]),
                    "slack": float(4 * np.abs(residual).max() + allowed / len(residual) ** 0.5),
                }
            )
    return aliases


def departures(
    recipe: Mapping[str, Any], forms: Sequence[str], scope: Scope
) -> Iterator[Departure]:
    """Test rows against the aliases of some linear forms.

    Data that lack an omitted variable, or its value in a row, are taken to satisfy its alias.
    """
    for alias in (alias for alias in recipe["aliases"] if alias["form"] in forms):
        variables = (name.rpartition(".")[2] for name, _ in alias["factors"])
        if not all(name in scope.variables.data.columns for name in variables):
            continue
        kept, values = _kept(recipe, alias["form"]), column_of(alias["factors"], scope)
        terms = [w * column_of(kept[name], scope) for name, w in alias["weights"].items()]
        distance = values - alias["constant"] - sum(terms)
        tolerance = alias["slack"] + _SPREAD_TOLERANCE * np.abs(values - alias["centre"])
        tolerance += _SIZE_TOLERANCE * sum(map(np.abs, terms))
        if (groups := _groups(absorbing_law(recipe, alias["form"]), scope)) is not None:
            # One row that departs changes the chances of all in its group.
            distance = np.bincount(groups, np.abs(_within(distance, groups)))[groups]
            tolerance = np.bincount(groups, tolerance)[groups]
        yield Departure(alias["name"], not alias["slack"], distance, tolerance)


def omitted_by_name(layout: Sequence[str], command: str) -> dict[str, Factors]:
    """Read the omitted columns from their names, for a fit whose recipe has no aliases.

    Those that the command itself omits, with the operator o., are constraints and not aliases.
    """
    chosen = re.findall(r"\b\d*i?o(?:\d+|\([^()]*\))?\.(\w+)", command)
    omitted: dict[str, Factors] = {}
    for name in layout:
        matches = [_OMITTED_PART.fullmatch(x) for x in name.rpartition(":")[2].split("#")]
        if ":" in name and all(matches) and not any(x[3] in chosen for x in matches if x):
            omitted[name] = [
                (f"{x[2]}.{x[3]}".lstrip("."), int(x[1]) if x[1] else None) for x in matches if x
            ]
    return omitted


def recover_aliases(
    recipe: Mapping[str, Any],
    omitted: Mapping[str, Factors],
    empty: Sequence[str],
    fitted: Scope | None,
) -> list[Alias]:
    """Return what can be known of the aliases of a fit that did not record them.

    Those of `empty` columns need no data. The others need the rows that were `fitted`.
    """
    aliases = []
    for form in recipe["levels"]:
        columns = {name: x for name, x in omitted.items() if name.rpartition(":")[0] == form}
        aliases += [_empty_cell(form, name, columns.pop(name)) for name in empty if name in columns]
        if fitted and columns:
            aliases += find_aliases(recipe, form, columns, fitted)
    return aliases


def explain(violated: Sequence[Departure], labels: Mapping[str, str]) -> str:
    """Say why some predictions are not estimable. `labels` are the host's names of coefficients."""
    causes = []
    for is_empty, cause in (
        (True, "no observation of the fit had"),
        (False, "the fit's other regressors determined"),
    ):
        names = [x.coefficient for x in violated if x.is_empty_cell == is_empty]
        if names:
            causes.append(f"{cause} {listed(dict.fromkeys(shown_name(x, labels) for x in names))}")
    return ", and ".join(causes)


def shown_name(omitted: str, labels: Mapping[str, str]) -> str:
    """Return the name of an omitted coefficient's column, without the mark of omission."""
    form, _, term = omitted.rpartition(":")
    plain = "#".join(re.sub(r"^(\d*c?)o", r"\1", part).lstrip(".") for part in term.split("#"))
    return labels.get(f"{form}:{plain}", plain)
