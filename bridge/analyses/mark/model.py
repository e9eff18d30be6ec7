"""Put the model of a study together: its betas, likelihood, priors and real parameters."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bridge.analyses.mark.animals import OUTCOME, Animals
from bridge.analyses.mark.forms import Columns, LinearForm, as_meant
from bridge.analyses.mark.funnel import without_funnel
from bridge.analyses.mark.histories import CJS
from bridge.analyses.mark.hyper import Hyperdistributions
from bridge.analyses.mark.likelihood import Likelihood
from bridge.analyses.mark.options import TIME, Study
from bridge.arrays import Floats
from bridge.errors import BridgeError, counted, listed
from bridge.graph.nodes import OPS, Node
from bridge.model import naming
from bridge.model.build import Analysis, Model
from bridge.model.declarations import Declarations
from bridge.model.parameters import Parameter, Parameters, braced
from bridge.model.priors import Prior
from bridge.model.priors.assign import build_priors, priors_of
from bridge.model.supports import find_supports
from bridge.report.estimates import listing
from bridge.syntax.model import PriorStatement, parse_density
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Atom

BETA_PRIOR = "normal(0,sd=1.75)"
_FAR_FROM_ZERO, _USUAL_SPREADS = 3, (0.25, 20)
Moments = dict[str, tuple[float, float]]
"""The mean and standard deviation of each continuous covariate."""


def capture_model(study: Study, animals: Animals, statements: Sequence[PriorStatement]) -> Model:
    sample = animals.sample
    of_animals, of_time = _moments(study, animals)
    given = {atom.name: sample.scope.coded(Atom(atom.name)).value for atom in animals.used[1:]}
    columns = _scaled(study, given, of_animals)
    times = {name: _scaled(study, _times(study, animals, name), of_time) for name in study.forms}
    notes = [] if study.standardises else _badly_scaled(of_animals | of_time)
    forms = [
        LinearForm(name, form, columns, times[name], len(animals.codes))
        for name, form in animals.forms.items()
    ]
    parameters = Parameters(sample.scope.variables)
    for form in forms:
        parameters.declare_form(form.name, form.design)
    betas = set(parameters.declared)
    hypers = Hyperdistributions(study, parameters, animals, times)
    statements = [
        replace(x, subjects=tuple(as_meant(own, parameters) for own in x.subjects))
        for x in statements
    ]
    _check_priors(statements, parameters, hypers)
    naming.declare_matrices(parameters, statements, {})
    in_priors = naming.declare_priors(parameters, statements, set()) | hypers.parameters
    sample.scope.parameter = lambda reference: _scalar(parameters, reference)
    sample.scope.matrix_parameter = parameters.cells
    outcomes = {"history": OUTCOME}
    declared = Declarations(outcomes, [], sample, parameters, betas, in_priors, animals.used, [])
    priors, shown, prior_notes = _priors(statements, declared, hypers)

    likelihood = Likelihood(animals, forms, columns, parameters)
    total = likelihood.total()
    if total.is_known:
        raise BridgeError("The histories say nothing of survival: no animal was ever at risk.")
    labels = {name: sample.scope.variables.column(name).shown_labels for name in columns}
    reals = [form.reals(animals.frequencies, labels) for form in forms]

    def derive(values: Floats) -> Floats:
        pairs = zip(forms, reals, strict=True)
        logits = [values[..., parameters.form_positions(x.name)] @ own.design for x, own in pairs]
        return np.asarray(OPS["expit"].value(np.concatenate(logits, axis=-1)))

    notes += [note for form in forms for note in form.design.notes] + hypers.notes + prior_notes
    is_concave = study.kind != CJS and bool((animals.intervals == 1).all())
    model = Model(
        declared=declared,
        title="Cormack-Jolly-Seber model" if study.kind == CJS else "known-fate model",
        contributions=[],
        row_log_likelihood=total,
        log_likelihood=total,
        priors=priors,
        log_prior=reduce(
            operator.add, [prior.log_density for prior in priors], hypers.requirements()
        ),
        supports=find_supports([hypers.requirements()], priors, parameters.point),
        notes=[*sample.notes, *animals.notes, *notes, *_unidentified(animals, forms, columns)],
        is_concave=is_concave,
        log_concave=is_concave and all(prior.is_log_concave for prior in priors),
        analysis=Analysis(
            _macros(study, animals),
            listing("Encounter histories", animals.summary() + _means(study, of_animals, of_time)),
            [("history", _likelihood_text(study, forms))],
            shown,
            likelihood.by_row,
            [name for own in reals for name in own.names],
            derive,
            study.percentiles,
        ),
    )
    if not hypers.betas or study.walks:
        return model
    model = replace(model, supports=hypers.narrowed(model.supports, priors))
    return without_funnel(model, list(hypers.residuals()))


def _moments(study: Study, animals: Animals) -> tuple[Moments, Moments]:
    """Of the covariates of animals, and of those of time."""
    forms = [*animals.forms.values(), *(animals.resolved(x.mean) for x in study.hypers if x.mean)]
    atoms = [atom for form in forms for term in form.terms for atom in term]
    continuous, factors = ({x.name for x in atoms if x.kind == kind} for kind in "ci")
    if study.standardises and (both := sorted(continuous & factors - {TIME})):
        raise BridgeError(
            f"standardize cannot scale {listed(both)}, which the model also has as a factor. "
            "Give each use its own variable."
        )
    continuous -= factors

    def over(values: Floats, weights: Floats) -> tuple[float, float]:
        mean = np.average(values, weights=weights)
        variance = weights @ (values - mean) ** 2 / max(weights.sum() - 1, 1)
        return float(mean), float(np.sqrt(variance))

    of_animals = {
        atom.name: over(animals.sample.scope.numbers(atom), animals.frequencies)
        for atom in animals.used[1:]
        if atom.name in continuous
    }
    of_time = {
        name: over(np.array(values), np.ones(len(values)))
        for name, values in study.time_variables.items()
        if name in continuous
    }
    return of_animals, of_time


def _scaled(study: Study, columns: Columns, moments: Moments) -> Columns:
    if not study.standardises:
        return columns
    return {**columns, **{k: (columns[k] - m) / (sd or 1) for k, (m, sd) in moments.items()}}


def _badly_scaled(moments: Moments) -> list[str]:
    least, most = _USUAL_SPREADS
    odd = [
        k for k, (m, sd) in moments.items() if abs(m) > _FAR_FROM_ZERO * sd or not least < sd < most
    ]
    note = (
        f"MARK's default prior suits covariates that are near 0 and spread by about 1, unlike "
        f"{listed(odd)}, and may shape their betas. Consider the option standardize."
    )
    return [note] * bool(odd)


def _times(study: Study, animals: Animals, name: str) -> Columns:
    """Survival is numbered by the occasion that starts its interval, and detection by its own."""
    count, shift = animals.histories.intervals, int(name == "p")
    found = {TIME: np.arange(count) + 1.0 + shift}
    for variable, values in study.time_variables.items():
        if len(values) not in (count, count + (study.kind == CJS)):
            occasions = f", or {count + 1} for the occasions" * (study.kind == CJS)
            raise BridgeError(
                f"timevar({variable}) has {counted(len(values), 'value')}. It needs {count} for "
                f"the intervals{occasions}."
            )
        found[variable] = np.array(values[shift * (len(values) - count) :][:count])
    return found


def _scalar(parameters: Parameters, reference: Reference) -> Node:
    if not reference.members or parameters.matrix_named(reference):
        raise BridgeError(f"{reference} is not one parameter, where a number is needed.")
    return parameters.scalar(parameters.matching(reference.equation, reference.members)[0])


def _check_priors(
    statements: Sequence[PriorStatement], parameters: Parameters, hypers: Hyperdistributions
) -> None:
    for statement in statements:
        if statement.density.name.startswith("zellner"):
            raise BridgeError("Zellner's prior is not supported with bayesmark.")
        for subject in statement.subjects:
            if not subject.equation and (name := subject.members.split("[")[0]) in parameters.forms:
                raise BridgeError(
                    f"{subject} is a real parameter. Priors are on the betas: {{{name}:}}."
                )
            found = (
                parameters.find(subject, "has a prior")
                if subject.equation in parameters.forms
                else []
            )
            if twice := [beta for beta in found if beta in hypers.betas]:
                raise BridgeError(f"{braced(twice)} cannot be in both hyper() and prior().")


def _priors(
    statements: Sequence[PriorStatement], declared: Declarations, hypers: Hyperdistributions
) -> tuple[list[Prior], list[Prior], list[str]]:
    """As they are computed and as they are shown, and notes."""

    def defaults(lacking: list[Parameter]) -> list[Prior]:
        usual = dict.fromkeys(declared.in_likelihood, BETA_PRIOR) | hypers.defaults
        found = []
        for text in dict.fromkeys(usual[p] for p in lacking if p in usual):
            statement = PriorStatement((), parse_density(text, "prior"))
            found += priors_of(statement, [p for p in lacking if usual.get(p) == text], declared)
        return [*found, *hypers.sigma_priors(lacking)]

    priors, notes = build_priors(statements, declared, defaults, hypers.betas)
    joint = hypers.priors(priors)
    shown = [replace(own[0], subjects=[p for x in own for p in x.subjects]) for own in joint]
    return [*(prior for own in joint for prior in own), *priors], [*shown, *priors], notes


def _unidentified(animals: Animals, forms: Sequence[LinearForm], columns: Columns) -> list[str]:
    """Notes on the parameters that the histories cannot settle."""
    histories, codes, idle = animals.histories, animals.codes, []
    last = np.where(animals.is_lost, histories.intervals, histories.last[codes])
    informs = (histories.survived | histories.ended)[codes]
    informs |= np.arange(histories.intervals) >= last[:, None]
    for form in forms:
        own = informs & ~histories.skipped[codes] if form.name == "p" else informs
        traits = form.trait_values(columns, len(codes))
        at_risk = np.array([own[trait != 0].any(axis=0) for trait in traits])[form.trait_of]
        is_used = (at_risk & (form.timing != 0)).any(axis=1)
        idle += [
            f"{{{form.name}:{x.name}}}" for x, y in zip(form.betas, is_used, strict=True) if not y
        ]
    notes = [f"No history bears on {listed(idle)}, so only the prior does."] * bool(idle)
    is_own = [(x.timing[:, -1] != 0) & ~x.timing[:, :-1].any(axis=1) for x in forms]
    if len(forms) > 1 and all(own.any() for own in is_own):
        notes.append(
            "The data identify only the product of the last phi and the last p. "
            "Each of them alone rests on the prior."
        )
    return notes


def _means(study: Study, of_animals: Moments, of_time: Moments) -> list[str]:
    in_time = [
        f"{name} is centred at {mean:.6g}, and divided by its standard deviation: {sd:.6g}"
        for name, (mean, sd) in of_time.items()
        if study.standardises
    ]
    if not (moments := of_animals):
        return in_time
    means = listed((f"{name} = {mean:.6g}" for name, (mean, _) in moments.items()), 20)
    spreads = listed((f"{sd:.6g}" for _, sd in moments.values()), 20)
    scaled = f"Covariates are centred there, and divided by their standard deviations: {spreads}"
    return [f"Real parameters are at the means: {means}", *[scaled] * study.standardises, *in_time]


def _likelihood_text(study: Study, forms: Sequence[LinearForm]) -> str:
    inside = (
        f"{{{x.name}:_cons}}" if [own.name for own in x.betas] == ["_cons"] else f"xb_{x.name}"
        for x in forms
    )
    return f"{study.kind}({','.join(f'invlogit({text})' for text in inside)})"


def _macros(study: Study, animals: Animals) -> dict[str, str]:
    return {
        "cmd": "bayesmark",
        "likelihood": study.kind,
        "depvars": study.history or "history",
        "eqnames": " ".join(study.forms),
        "occasions": str(animals.histories.intervals + (study.kind == CJS)),
    }
