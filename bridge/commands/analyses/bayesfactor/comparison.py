"""What regress and anova share: which models are compared, and the tables that rank them."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from bridge.analyses.factor import spaces
from bridge.arrays import Bools, Floats
from bridge.commands.analyses.bayesfactor import display
from bridge.commands.analyses.bayesfactor.request import Request
from bridge.errors import BridgeError
from bridge.model.design import term_key
from bridge.model.variables import label_of
from bridge.report.result import Table
from bridge.syntax import scan
from bridge.syntax.varlist import Atom, Term

OPTIONS = ["MODels", "DROPone", "best", "RSCale"]
_KINDS = ["all", "withmain", "dropone", "addone", "full", "top", "bottom"]
_SYNONYMS = {"top": "dropone", "bottom": "addone"}
_SHOWN = 20


class Ranking(NamedTuple):
    paragraphs: list[str]
    tables: dict[str, Table]
    macros: dict[str, str]
    size: int
    """The number of comparisons, of which the table may hold only the best."""


def outcome_and_terms(request: Request) -> tuple[Atom, list[Term]]:
    """Each term once, however it is spelt."""
    if not (terms := request.terms(request.main)):
        raise BridgeError(f"{request.command} needs an outcome, and then the terms to test.")
    outcome, distinct = request.measured(terms[0]), dict[object, Term]()
    for term in terms[1:]:
        if label_of(outcome) in map(label_of, term):
            raise BridgeError(f"The outcome {label_of(outcome)} is also among the terms.")
        distinct.setdefault(term_key(term), term)
    return outcome, list(distinct.values())


class Comparison:
    def __init__(self, request: Request, usual: str) -> None:
        options = request.options
        options.refuse_together("models", "dropone")
        word = "dropone" if options.flag("dropone") else options.text("models") or usual
        kind = scan.spelling_of(word, _KINDS, "a choice of models()")
        self._kind, self._best = _SYNONYMS.get(kind, kind), options.integer("best", 1)

    def models(self, terms: Sequence[Term], most: int) -> Bools:
        if not terms:
            raise BridgeError("There is no term to test: name one after the outcome.")
        # A square needs its variable, so a repeat counts as a part of its own.
        parts = [
            frozenset(f"{label_of(atom)} {term[:k].count(atom)}" for k, atom in enumerate(term))
            for term in terms
        ]
        return spaces.model_space(self._kind, parts, most)

    def ranking(self, names: Sequence[str], models: Bools, estimates: Floats, base: str) -> Ranking:
        """`estimates` is [model, (log Bayes factor, error)], against any one denominator."""
        if self._kind == "dropone":
            table = _without_each(names, models, estimates)
            shown = _dropped_text(table, self._best)
            kept = Table(table.rows[: self._best], table.columns, table.values[: self._best])
            return Ranking([shown], {"dropone": kept}, {}, len(names))
        rivals = (
            np.arange(1, len(models))
            if self._kind != "addone"
            else np.flatnonzero(models.sum(axis=1) == 1)
        )
        order = rivals[np.argsort(-estimates[rivals, 0], kind="stable")][: self._best]
        rows = [" + ".join(compress(names, model)) for model in models[order].tolist()]
        table = display.factors(rows, _against(estimates[order], estimates[0]))
        count = min(self._best or _SHOWN, len(rows))
        caption = f"Against {base}" + (", best first" if len(rivals) > 1 else "")
        caption += f" ({count:,} of {len(rivals):,} models):" if count < len(rivals) else ":"
        texts = [display.captioned(caption, display.factor_grid(table, count))]
        tables = {"models": table}
        if len(names) > 1 and self._kind == "all":
            tables["dropone"] = _without_each(names, models, estimates)
            texts.append(_dropped_text(tables["dropone"], None))
        if len(names) > 1 and self._kind in ("all", "withmain"):
            tables["inclusion"] = _inclusion(names, models, estimates)
            shown = display.inclusion_grid(tables["inclusion"], table.column("error").max())
            texts.append(display.captioned("The models with a term against those without:", shown))
        macros = {f"model{rank}": row for rank, row in enumerate(rows[: min(count, _SHOWN)], 1)}
        return Ranking(texts, tables, macros, len(rivals))


def _against(estimates: Floats, denominator: Floats) -> Floats:
    logs, errors = estimates.T
    return np.column_stack([logs - denominator[0], np.hypot(errors, denominator[1])])


def _without_each(names: Sequence[str], models: Bools, estimates: Floats) -> Table:
    sizes = models.sum(axis=1)
    reduced = np.flatnonzero(sizes == len(names) - 1)
    order = reduced[np.argsort(-estimates[reduced, 0], kind="stable")]
    rows = [names[place] for place in models[order].argmin(axis=1)]
    return display.factors(rows, _against(estimates[order], estimates[sizes.argmax()]))


def _dropped_text(table: Table, most: int | None) -> str:
    caption = "Without a term, against the full model. A BF below 1 favours keeping it:"
    return display.captioned(caption, display.factor_grid(table, most))


def _inclusion(names: Sequence[str], models: Bools, estimates: Floats) -> Table:
    prior, posterior, logs = spaces.inclusion(models, estimates[:, 0]).T
    values = np.column_stack([prior, posterior, np.exp(logs), logs])
    return Table(names, ["p_prior", "p_posterior", "bf", "logbf"], values)
