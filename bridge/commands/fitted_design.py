"""The null space of the design of a stored fit whose recipe does not hold it."""

from bridge.commands.estimates import Estimates
from bridge.errors import BridgeError, listed
from bridge.formats.dataset import Dataset
from bridge.model.estimability import omitted_by_name, recover_aliases, shown_name
from bridge.model.expressions import Scope
from bridge.model.observations import _both_ways
from bridge.model.recipe import Recipe, coded_as_fitted, qualifiers_from
from bridge.model.sample import select_sample
from bridge.model.variables import Constants, Variables


def _fitted_rows(
    fit: Estimates, recipe: Recipe, data: Dataset, constants: Constants
) -> Scope | None:
    """Return the rows of the fit, if these are its data, in any order."""
    hashes = fit.chains.metadata["observations"]["variables"]
    try:
        variables = Variables(coded_as_fitted(data, recipe, list(data.columns)), constants)
        atoms = list(map(variables.single, hashes))
        sample = select_sample(variables, qualifiers_from(recipe["qualifiers"]), atoms)
    except BridgeError:
        return None
    columns = (sample.scope.coded(atom).value for atom in atoms)
    now = [_both_ways(values, sample.counts)[1] for values in columns]
    return sample.scope if now == [unordered for _, unordered in hashes.values()] else None


def with_aliases(
    fit: Estimates, recipe: Recipe, data: Dataset, constants: Constants
) -> tuple[Recipe, list[str]]:
    """Complete a recipe, from `data` if they are the fit's, and say what stays unknown."""
    if "aliases" in recipe:
        return recipe, []
    omitted = omitted_by_name(fit.chains.layout, fit.macros["cmdline"])
    needs_data = not set(omitted) <= set(fit.display.empty)
    fitted = _fitted_rows(fit, recipe, data, constants) if needs_data else None
    aliases = recover_aliases(recipe, omitted, fit.display.empty, fitted)
    known = {alias["name"] for alias in aliases}
    unknown = listed(shown_name(name, fit.level_labels) for name in omitted if name not in known)
    caution = (
        f"This fit omitted {unknown} for collinearity, and does not record with what. Predictions "
        "are estimable only in rows that keep that collinearity. Fit it again to have them tested."
    )
    return recipe | {"aliases": aliases}, [caution] if unknown else []
