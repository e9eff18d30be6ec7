"""All that prediction needs of a fit beside its draws, in types that JSON holds."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from bridge.errors import BridgeError
from bridge.formats.dataset import Column, Dataset
from bridge.formats.times import convert_times, time_units
from bridge.graph.nodes import Node, columns_of
from bridge.model.build import Model
from bridge.model.design import Coefficient
from bridge.model.estimability import Alias, Factors, absorbing_law, find_aliases
from bridge.model.expressions import Scope
from bridge.model.levels import level_text
from bridge.model.new_groups import described
from bridge.model.parts import Part, is_two_words, observed_arrays
from bridge.model.priors import positions_read
from bridge.model.products import TermColumn
from bridge.model.variables import ROW, Variables, label_of
from bridge.syntax.model import Formula, Qualifiers
from bridge.syntax.references import Reference

Recipe = dict[str, Any]


def key_of(reference: Reference) -> str:
    return f"{reference}{' xb' * reference.linear}"


def _texts(qualifiers: Qualifiers) -> list[str | None]:
    condition, weight = (x.text if x else None for x in (qualifiers.condition, qualifiers.weight))
    return [condition, qualifiers.rows, weight]


def qualifiers_from(texts: Sequence[str | None]) -> Qualifiers:
    condition, weight = (Formula(text) if text else None for text in texts[::2])
    return Qualifiers(condition, texts[1], weight)


def _meaning(model: Model, reference: Reference) -> Any:
    """A parameter's name, a form's with a colon, a number, or rows of those for a matrix."""
    parameters, names = model.parameters, model.names

    def name_of(node: Node) -> str | float:
        return float(node.value) if node.is_known else names[node.detail]

    if cells := parameters.cells(reference):
        return [list(map(name_of, row)) for row in cells]
    node = model.declared.sample.scope.parameter(reference)
    forms = (f"{name}:" for name, value in parameters.predictors.items() if value is node)
    return next(forms, None) or name_of(node)


def _of_part(model: Model, part: Part) -> dict[str, Any]:
    law, scope = part.law, part.sample.scope
    references = {key_of(r): _meaning(model, r) for own in law.formulas for r in own.references}
    has_several_cases = False
    if law.family.is_by_group and law.family.absorbs:
        arrays = observed_arrays(law, scope)
        has_several_cases = bool(np.bincount(law.family.absorbs(*arrays), arrays[0] != 0).max() > 1)
    return {
        "law": asdict(law),
        "qualifiers": _texts(part.submodel.qualifiers),
        "references": references,
        "variables": [atom.name for atom in law.atoms(scope.variables, observed=False)[1]],
        "has_several_cases": has_several_cases,
    }


def _labels(column: Column, levels: Sequence[float]) -> dict[str, str]:
    return {level_text(x): column.labels.get(int(x), "") for x in levels if x % 1 == 0}


def text_levels(columns: Mapping[str, Column]) -> dict[str, list[str]]:
    """In the order of their codes, which `coded_as_fitted` gives them again."""
    return {name: list(own.labels.values()) for name, own in columns.items() if own.is_text}


def _factors(coefficient: Coefficient) -> Factors:
    return [(label_of(part.atom), part.level) for part in coefficient.parts]


def _is_aliased(coefficient: Coefficient) -> bool:
    """Whether it was omitted for what the data hold, and not because the user wrote o.x."""
    is_chosen = any(x.atom.omitted or x.level in x.atom.omitted_levels for x in coefficient.parts)
    return coefficient.status == "omitted" and not (is_chosen or coefficient.is_random)


def _is_interaction(coefficient: Coefficient, variables: Variables) -> bool:
    columns = (variables.column(part.atom.name) for part in coefficient.parts)
    return sum(len(x.inputs) if isinstance(x, TermColumn) else 1 for x in columns) > 1


def _unobserved_cells(model: Model, form: str) -> list[Coefficient]:
    """Return the interactions that are kept although empty cells leave them to a fixed prior.

    A hierarchical prior learns such a cell from the others.
    """
    parameters, positions = model.parameters, model.parameters.form_positions(form)
    learnt = {
        position
        for prior in model.priors
        if positions_read([prior.log_density]) - {*prior.positions}
        for position in prior.positions
    }
    members = list(parameters.positions)
    redundant = (positions[place] for place in parameters.forms[form].redundant)
    kept = (members[position].coefficient for position in redundant if position not in learnt)
    return [x for x in kept if x and _is_interaction(x, parameters.variables)]


def _aliases(model: Model, recipe: Recipe) -> list[Alias]:
    whole, aliases = model.declared.sample.scope, []
    for form, design in model.parameters.forms.items():
        aliased = [*filter(_is_aliased, design.coefficients)]
        aliased += _unobserved_cells(model, form) if design.redundant else []
        omitted = {f"{form}:{x.name}": _factors(x) for x in aliased}
        if not omitted:
            continue
        readers = [part.sample.scope.rows for part in model.declared.parts if part.is_linear(form)]
        rows = readers[0] if readers else whole.rows
        if design.matrix and not absorbing_law(recipe, form):
            # The matrix is zero in the rows that do not read the form.
            rows = whole.rows[columns_of(design.matrix).any(axis=0)]
        sampled = [name for owner, name, _ in recipe["coefficients"] if owner == form]
        redundant = {sampled[place] for place in design.redundant}
        aliases += find_aliases(recipe, form, omitted, Scope(whole.variables, rows), redundant)
    return aliases


def recipe_of(model: Model, qualifiers: Qualifiers, constants: dict[str, Any]) -> Recipe | None:
    """A function that brings its own data has none. `constants` are the host's, as they were."""
    declared, parameters = model.declared, model.parameters
    if not declared.outcomes or model.analysis:
        return None
    variables = parameters.variables
    coefficients = [
        (p, p.coefficient) for p in parameters.declared if p.coefficient and not p.among
    ]
    levels: dict[str, dict[str, list[int]]] = {name: {} for name in parameters.forms}
    for parameter, coefficient in coefficients:
        for atom, level, _ in coefficient.parts:
            if level is not None and not atom.levels:
                known = levels[parameter.equation].setdefault(label_of(atom), [])
                known += [level] * (level not in known)
    columns = {atom.name: variables.column(atom.name) for atom in declared.used if atom.name != ROW}
    outcomes = declared.outcomes.items()
    recipe = {
        "outcomes": {name: label_of(atom) for name, atom in outcomes},
        "first_codes": {name: int(is_two_words(variables, atom)) for name, atom in outcomes},
        "parts": [
            {"equations": list(part.outcomes), **_of_part(model, part)} for part in declared.parts
        ],
        "qualifiers": _texts(qualifiers),
        "variables": list(columns),
        "words": text_levels(columns),
        "time_units": time_units(columns),
        "labels": {
            name: _labels(columns[atom.name], part.law.levels)
            for part in declared.parts
            for name, atom in part.outcomes.items()
        },
        "levels": levels,
        "constants": constants,
        "effects": described(model),
        "coefficients": [
            [p.equation, str(p), [[label_of(x.atom), x.level] for x in term.parts]]
            for p, term in coefficients
            if p.is_sampled
        ],
    }
    return recipe | {"aliases": _aliases(model, recipe)}


def recipe_without_data(outcome: str) -> Recipe:
    """For a function of one parameter vector, whose simulator brings its own data too."""
    empty: Recipe = {
        "words": {},
        "labels": {},
        "levels": {},
        "constants": {},
        "coefficients": [],
        "effects": [],
        "aliases": [],
    }
    return empty | {
        "outcomes": {outcome: outcome},
        "first_codes": {outcome: 0},
        "parts": [],
        "qualifiers": [None] * 3,
        "variables": [outcome],
    }


def coded_as_fitted(dataset: Dataset, recipe: Recipe, more: Sequence[str] = ()) -> Dataset:
    """Only the model's variables, with times counted and text numbered as they were.

    New words get further numbers.
    """
    dataset = convert_times(dataset, recipe.get("time_units", {}), recipe["variables"])
    also = [*more, *((dataset.time.time, dataset.time.panel) if dataset.time else ())]
    columns = {n: c for n, c in dataset.columns.items() if n in recipe["variables"] or n in also}
    for name, column in columns.items():
        if column.is_text != (name in recipe["words"]) and name in recipe["variables"]:
            kind = "text" if name in recipe["words"] else "numbers"
            raise BridgeError(f"Variable {name} held {kind} when the model was fitted.")
        if name in recipe["words"]:
            words = list(dict.fromkeys([*recipe["words"][name], *column.labels.values()]))
            number = {word: code for code, word in enumerate(words, 1)}
            codes = np.array([np.nan, *(number[word] for word in column.labels.values())])
            values = codes[np.nan_to_num(column.values).astype(int)]
            columns[name] = replace(column, values=values, labels=dict(enumerate(words, 1)))
    return replace(dataset, columns=columns)
