"""Decide whether the constants that two fits' priors lack cancel from their Bayes factor."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.model.laws import Law
from bridge.model.observations import changed_variables
from bridge.model.recipe import key_of
from bridge.post.marginal import SCALED
from bridge.post.roles import is_same_role

Fit = dict[str, Any]
"""The metadata of a fit's chains."""
_PREDICTORS, _ANY_ARGUMENT = np.array([-1.3, -0.4, 0.3, 0.8, 2.1]), 3.0
_NOT_OF_THE_LAW = ("offset", "exposure", "weights")


def find_obstacle(fits: dict[str, Fit]) -> str:
    """Say why two fits, given by their names, have no Bayes factor; or nothing if they have."""
    for name, fit in fits.items():
        if fit.get("unnormalised") is None:
            return f"the prior of {name} is mixed with its likelihood, and may not integrate to 1"
    (first, a), (second, b) = fits.items()
    pairs = [(a, b)]
    if a.get("groups") and list(a["groups"]) == list(b.get("groups", ())):
        pairs = [(group["fit"], b["groups"][tag]["fit"]) for tag, group in a["groups"].items()]
    return next(filter(None, (_explain(first, second, *pair) for pair in pairs)), "")


def _explain(first: str, second: str, a: Fit, b: Fit) -> str:
    alone, left = [], dict(b["unnormalised"])
    for parameter in sorted(a["unnormalised"], key=lambda name: name not in left):
        candidates = sorted(left, key=lambda other: other != parameter)
        if match := next((x for x in candidates if _cancels(a, parameter, b, x)), None):
            del left[match]
        else:
            alone.append(parameter)
    unmatched = [(x, first, a, second, b) for x in alone] + [(x, second, b, first, a) for x in left]
    for parameter, name, fit, other_name, other in unmatched:
        if (prior := fit["unnormalised"][parameter]) != other["unnormalised"].get(parameter):
            fault = "" if prior.endswith(SCALED) else ", is not known to integrate to 1"
            subject = f"the prior of {{{parameter}}} in {name}, {prior}"
            return f"{subject}{fault}, and {other_name} does not share it"
    if not unmatched:
        return ""
    cause = f"{{{unmatched[0][0]}}} is not known to have the same meaning and scale in both"
    if changed := _changed_variables(a, b):
        cause = f"{changed[0]} has other values"
    return f"the improper priors of {first} and {second} do not cancel, since {cause}"


def _changed_variables(a: Fit, b: Fit) -> list[str]:
    signatures = a.get("observations"), b.get("observations")
    return changed_variables(a["observations"], b["observations"]) if all(signatures) else []


def _cancels(a: Fit, parameter: str, b: Fit, other: str) -> bool:
    """A prior that is scaled to the data is proper, and only has to be the same."""
    if (prior := a["unnormalised"][parameter]) != b["unnormalised"][other]:
        return False
    if prior.endswith(SCALED):
        return parameter == other
    if _priors_reading(a, parameter) != _priors_reading(b, other):
        return False
    if is_same_role(a.get("roles", {}).get(parameter, {}), b.get("roles", {}).get(other, {})):
        return True
    return parameter == other and not _changed_variables(a, b) and _is_written_alike(a, b, other)


def _priors_reading(fit: Fit, parameter: str) -> set[str]:
    """Return the priors that have it as an argument, with its name taken out."""
    summary = fit["shown"]["model_summary"].partition("\nPrior")[2].partition("\n--")[0]
    densities = re.findall(r"~\s+(\w+\(\S.*(?:\n {6}[^\s{~][^~\n]*$)*)", summary, re.M)
    matrix = re.sub(r"_\d+_\d+$", "", parameter)
    name = rf"\{{({re.escape(parameter)}|{re.escape(matrix)},\s*m\w*)(=[^}}]*)?\}}"
    texts = (re.sub(r"\s\(\d+\)$|\s", "", density, flags=re.M) for density in densities)
    return {re.sub(name, "{}", text) for text in texts if re.search(name, text)}


def _is_written_alike(a: Fit, b: Fit, parameter: str) -> bool:
    """Tell whether it stands in the same place of likelihoods with the same link.

    This needs no measurements, which a stored fit may lack.
    """
    parts = [(fit.get("recipe") or {}).get("parts", []) for fit in (a, b)]
    if any("evaluator" in fit["macros"] for fit in (a, b)) or not all(parts):
        return False
    uses = [list(_find_uses(fit["recipe"], parameter)) for fit in (a, b)]
    if not any(uses):
        # A hyperparameter acts through other parameters, so all must have kept their meaning.
        uses = [list(_find_uses(fit["recipe"], None)) for fit in (a, b)]
    return len(uses[0]) == len(uses[1]) and all(map(_is_same_use, *uses))


def _find_uses(recipe: dict[str, Any], parameter: str | None) -> Iterator[tuple[Law, int, str]]:
    """Yield the likelihoods that read a parameter, with the index and text of each such argument.

    A predictor has the index -1. Without a parameter, yield whatever holds a linear form or is the
    likelihood's first input.
    """
    forms = {f"{form}:" for form, name, _ in recipe["coefficients"] if parameter in (None, name)}
    for part in recipe["parts"]:
        law = Law(**part["law"])
        meanings = {key: np.ravel(x).tolist() for key, x in part["references"].items()}
        keys = {key for key, names in meanings.items() if {parameter, *forms} & {*names}}
        texts = [*law.predictors, *law.density.shown_arguments()]
        for index, (formula, text) in enumerate(zip(law.formulas, texts, strict=True)):
            if keys & {*map(key_of, formula.references)} or not (parameter or index):
                yield law, max(index - len(law.predictors), -1), "".join(text.split())


def _is_same_use(first: tuple[Law, int, str], second: tuple[Law, int, str]) -> bool:
    (a, i, text), (b, j, other_text) = first, second
    if text != other_text or (i < 0) != (j < 0):
        return False
    settings = [x.options.written(lambda name: name not in _NOT_OF_THE_LAW) for x in (a, b)]
    if a.family is b.family and settings[0] == settings[1]:
        return i == j
    means = _mean_curve(a), _mean_curve(b)
    if not np.isfinite(means).any() or not np.allclose(*means, equal_nan=True):
        return False
    return i < 0 or a.likelihood().arguments[i] == b.likelihood().arguments[j]


def _mean_curve(law: Law) -> Floats:
    """Return the expected outcome of one trial at some predictors, which shows the link."""
    likelihood, ones = law.likelihood(), np.ones(len(_PREDICTORS))
    if not likelihood.mean or len(law.predictors) != 1 or law.family.data or law.levels:
        return ones * np.nan
    count = len(likelihood.arguments)
    arguments = [ones if j == likelihood.trials else ones * _ANY_ARGUMENT for j in range(count)]
    return np.asarray(likelihood.mean(_PREDICTORS, *arguments))
