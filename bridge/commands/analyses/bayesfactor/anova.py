"""bayesfactor anova: fixed and random factors, and their interactions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import compress

import numpy as np

from bridge import limits
from bridge.analyses.factor.anova import Model, log_factor
from bridge.analyses.factor.layout import Factor, Layout, crossed
from bridge.analyses.factor.quadrature import Estimate
from bridge.analyses.written import marked_as_factors
from bridge.arrays import Bools, Floats
from bridge.commands.analyses.bayesfactor import comparison, display
from bridge.commands.analyses.bayesfactor.request import (
    Findings,
    Levels,
    Request,
    as_factor,
    prior_scale,
)
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.model.sample import Sample
from bridge.model.variables import label_of
from bridge.report.progress import TimeLeft
from bridge.report.result import Result
from bridge.syntax.varlist import Atom, Term
from bridge.threads import parallel_map

_OPTIONS = [*comparison.OPTIONS, "RANDom", "RSCALERandom", "RSCALEEffects"]
_MOST_MODELS, _MOST_TERMS, _MODELS_AT_ONCE = 10_000, 64, 32
_MEDIUM, _NUISANCE = 0.5, 1.0


def _name(term: Term) -> str:
    return "#".join(map(label_of, term))


def _key(term: Term) -> frozenset[str]:
    return frozenset(map(label_of, term))


def _scales(request: Request, terms: Sequence[Term], is_random: Bools) -> tuple[Floats, float]:
    """Of each term, and that of fixed terms in general."""
    options = request.options
    scale = partial(prior_scale, medium=_MEDIUM, nuisance=_NUISANCE)
    fixed = prior_scale(options.text("rscale"), "rscale", _MEDIUM)
    if "rscalerandom" in options and not is_random.any():
        raise BridgeError("rscalerandom() needs random().")
    scales = np.where(
        is_random, scale(options.text("rscalerandom") or "nuisance", "rscalerandom"), fixed
    )
    pair, text = r"([\w.#]+) ?\( ?([^()]+?) ?\) ?", options.text("rscaleeffects") or ""
    if re.sub(pair, "", text):
        raise BridgeError("rscaleeffects() takes terms with their scales: a(wide) a#b(0.3).")
    keys = list(map(_key, terms))
    for written, value in re.findall(pair, text):
        for term in request.terms(written):
            if _key(term) not in keys:
                raise BridgeError(f"rscaleeffects() names {_name(term)}, which is not a term.")
            scales[keys.index(_key(term))] = scale(value, "rscaleeffects")
    return scales, fixed


def _estimates(layout: Layout, scales: Floats, included: Bools) -> Floats:
    found: list[Estimate] = []
    with closing(TimeLeft()) as progress:
        progress.begin("Models", len(included))
        for start in range(0, len(included), _MODELS_AT_ONCE):
            batch = list(included[start : start + _MODELS_AT_ONCE])
            found += parallel_map(partial(log_factor, layout, scales), batch)
            progress.reach(len(found))
    return np.array(found)


def _draws(
    layout: Layout,
    scales: Floats,
    outcome: str,
    terms: Sequence[Sequence[Levels]],
    is_random: Bools,
    rng: np.random.Generator,
    count: int,
) -> dict[str, Floats]:
    found, effects = Model(layout, np.ones(len(terms), bool), scales).draws(rng, count), {}
    for place in np.flatnonzero(~is_random).tolist():
        for cell, own in zip(layout.codings[place].levels, found.effects[place].T, strict=True):
            pairs = zip(terms[place], cell, strict=True)
            effects["#".join(f"{factor.numbers[k]}.{factor.name}" for factor, k in pairs)] = own
    return {
        **{f"{outcome}:{name}": own for name, own in effects.items()},
        f"{outcome}:_cons": found.constant,
        **{f"{outcome}_std:{name}": own / found.sigma for name, own in effects.items()},
        **{
            f"sd:{'#'.join(factor.name for factor in terms[place])}": found.sds[place]
            for place in np.flatnonzero(is_random).tolist()
        },
        "sigma2": found.sigma**2,
    }


def _labels(factors: Iterable[Levels]) -> dict[str, str]:
    return {
        f"{number}.{factor.name}": factor.word(place)
        for factor in factors
        for place, number in enumerate(factor.numbers)
    }


class _Design:
    """The terms, each once. One that has a random factor in it is random."""

    def __init__(self, request: Request) -> None:
        self.outcome, written = comparison.outcome_and_terms(request)
        groupings = request.terms(random := " ".join(request.options.texts("random")))
        marked = request.terms(marked_as_factors(f"{request.main} {random}"))
        self._marked = {atom.name for term in marked for atom in term}
        if any(len(term) > 1 for term in groupings):
            raise BridgeError("random() takes factors. Write their interactions among the terms.")
        self.random = set(map(_name, groupings))
        if label_of(self.outcome) in self.random:
            raise BridgeError(f"The outcome {self.outcome.name} cannot be in random().")
        distinct: dict[frozenset[str], Term] = {}
        for term in [*written, *groupings]:
            distinct.setdefault(_key(term), tuple(dict.fromkeys(map(as_factor, term))))
        limits.refuse_past(_MOST_TERMS, len(distinct), "terms")
        self.terms = list(distinct.values())
        self.is_random = np.array([bool(key & self.random) for key in distinct], bool)
        self.base = " + ".join(map(_name, compress(self.terms, self.is_random)))

    def models(self, compared: comparison.Comparison) -> tuple[list[str], Bools, Bools]:
        """What is tested, which of that each model has, and which terms.

        With no fixed term, the random ones are tested together against the constant.
        """
        if self.terms and self.is_random.all():
            models = compared.models(self.terms[:1], _MOST_MODELS)
            return [self.base], models, np.repeat(models, len(self.terms), axis=1)
        fixed = list(compress(self.terms, ~self.is_random))
        models = compared.models(fixed, _MOST_MODELS)
        included = np.tile(self.is_random, (len(models), 1))
        included[:, ~self.is_random] = models
        return list(map(_name, fixed)), models, included

    def _refuse_continuous(self, atom: Atom, own: Levels, sample: Sample) -> None:
        if (own.values % 1).any() and atom.name not in self._marked:
            raise BridgeError(
                f"{own.name} has fractional values, and anova takes only factors. If its "
                f"{len(own.values):,} values are levels, write i.{own.name}, or in an R formula "
                f"factor({own.name}). For continuous variables use bayesfactor regress."
            )
        singles = int((np.bincount(own.codes, sample.frequencies) == 1).sum())
        if own.name not in self.random and 2 * singles > len(own.values):
            raise BridgeError(
                f"{own.name} has one observation at {singles:,} of its {len(own.values):,} levels, "
                "so it is no fixed factor. For continuous variables use bayesfactor regress."
            )

    def layout(self, sample: Sample, levels: Mapping[Atom, Levels]) -> Layout:
        if np.ptp(outcome := sample.scope.numbers(self.outcome)) == 0:
            raise BridgeError(f"Variable {label_of(self.outcome)} does not vary.")
        for atom, own in levels.items():
            self._refuse_continuous(atom, own, sample)
        factors = {
            atom: Factor(own.name, own.codes, len(own.values), own.name in self.random)
            for atom, own in levels.items()
        }
        for term in compress(self.terms, self.is_random):
            if len(crossed([factors[x].codes for x in term], len(outcome))[1]) == sample.size:
                raise BridgeError(
                    f"{_name(term)} has one observation at each level, so it cannot be told from "
                    "the error. Leave it out."
                )
        return Layout(outcome, sample.frequencies, [[factors[x] for x in t] for t in self.terms])


def run(state: State, text: str) -> Result:
    request = Request(state, "anova", text, _OPTIONS)
    compared, design = comparison.Comparison(request, "withmain"), _Design(request)
    names, models, included = design.models(compared)
    terms, is_random, depvar = design.terms, design.is_random, label_of(design.outcome)
    scales, usual = _scales(request, terms, is_random)
    atoms = list(dict.fromkeys(atom for term in terms for atom in term))
    sample = request.sample([design.outcome, *atoms])
    levels = {atom: Levels.of(atom, sample) for atom in atoms}
    layout = design.layout(sample, levels)
    cells = sum(len(layout.codings[place].basis) for place in np.flatnonzero(~is_random).tolist())
    request.check_room(2 * cells + len(layout.column_terms) + len(terms))
    estimates = _estimates(layout, scales, included)

    scalars = {"N": sample.size, "rscale": usual}
    title = f"Bayesian analysis of variance of {depvar}"
    texts, against = [display.heading(title, sample.size, Prior_scale=usual)], "the constant alone"
    sizes = (
        f"{_name(term)} {' x '.join(f'{len(levels[atom].values):,}' for atom in term)}"
        for term in terms
    )
    texts.append(display.captioned(f"Levels: {listed(sizes, _MOST_TERMS)}."))
    if included[0].any():
        scalars["logbf_random"], against = float(estimates[0, 0]), design.base
        texts.append(
            display.captioned(
                f"Every model has the random {design.base}, whose BF against the constant alone is "
                f"{display.from_log(*estimates[0])}."
            )
        )
    ranking = compared.ranking(names, models, estimates, against)
    by_term = [[levels[atom] for atom in term] for term in terms]
    return request.result(
        Findings(
            texts + ranking.paragraphs,
            ranking.tables,
            scalars | {"k_models": ranking.size},
            {"depvar": depvar, "random": design.base, **ranking.macros},
            partial(_draws, layout, scales, depvar, by_term, is_random),
            "from the full model",
            _labels(x for x in levels.values() if x.name not in design.random),
        )
    )
