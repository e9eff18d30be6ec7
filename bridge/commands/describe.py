"""A model in words: the model summary, and the macros that Stata stores about it."""

import re

import numpy as np

from bridge.errors import counted
from bridge.evaluators.contract import Contract
from bridge.formats.draws.stata import variable_names
from bridge.model.build import Model
from bridge.model.declarations import extra_parameters
from bridge.model.parameters import Parameter, abridged, braced
from bridge.model.parts import Part
from bridge.model.priors.defaults import RESCALED, USUAL_SCALE, USUAL_SD, USUAL_SHAPE
from bridge.model.priors.minnesota import MINNESOTA
from bridge.model.priors.plateaus import PLATEAU
from bridge.model.priors.variance_components import HALF_T
from bridge.model.priors.weak import WEAK
from bridge.model.variables import label_of
from bridge.report import estimates as layout
from bridge.report.estimates import Statement
from bridge.report.names import set_name
from bridge.sampling.blocks import USUAL_BLOCK_SIZE, ParameterBlock
from bridge.syntax.bayesmh import Bayesmh
from bridge.syntax.evaluator import EvaluatorStatement

_MOST_LEVELS_LISTED, _MOST_PRIORS_LISTED = 4, 30
_ORIGINS = {
    RESCALED: "Stata's default would dominate data on this scale, so it is rescaled where marked. "
    "The level of the log marginal likelihood is then arbitrary.",
    WEAK: "The Cauchy priors are on the coefficients of centred and scaled inputs, as in Gelman, "
    "Jakulin, Pittau and Su (2008).",
    HALF_T: "The half-t priors are scaled to the data. In a matrix they are those of the effects "
    "of standardised regressors. Option statapriors gives Stata's defaults.",
    PLATEAU: "The likelihood levels off in an auxiliary parameter, whose prior is therefore "
    "narrower than Stata's. Option statapriors gives Stata's defaults.",
    MINNESOTA: "The Minnesota prior's scales are the residual variances of autoregressions.",
}
_SANDWICH = (
    "The draws of the coefficients are adjusted to the sandwich covariance of Yang, Wang and He "
    "(2016). Option nosandwich leaves them as Stata does."
)


def _outcomes(model: Model) -> str:
    return " ".join(map(label_of, model.declared.outcomes.values()))


def _form(model: Model, equation: str) -> str:
    names = tuple(c.name for c in model.parameters.forms[equation].coefficients)
    short = (
        {} if equation in model.parameters.uses else {(): "0", ("_cons",): f"{{{equation}:_cons}}"}
    )
    return short.get(names, f"xb_{equation}")


def _likelihood(model: Model, part: Part, command: Bayesmh, has_expressions: bool) -> Statement:
    law, forms = part.law, model.parameters.forms

    def shown(text: str) -> str:
        if (name := text.removeprefix("{").removesuffix(":}")) in forms:
            return _form(model, name)
        is_simple = re.fullmatch(r"\{[^{}]*\}|[\w.]+", text)
        return text if has_expressions or is_simple else "<expression>"

    offset, exposure = map(law.options.text, ("offset", "exposure"))
    more = f"+{offset}" if offset else f"+ln({exposure})" if exposure else ""
    inside, name = [shown(text) + more for text in law.predictors], law.family.name
    if command.wrapped and name != "glm":
        given = dict.fromkeys(str(r) for own in law.density.arguments for r in own.references)
        inside += map(shown, given)
        name = command.wrapped.name
    else:
        inside += map(shown, law.density.shown_arguments())
    written = [law.options.in_full(x) for x in law.options if x not in ("offset", "exposure")]
    condition = part.submodel.qualifiers.condition
    written += [f"if {condition.text}"] if condition and not command.wrapped else []
    return Statement(" ".join(law.outcomes), " ".join([f"{name}({','.join(inside)})", *written]))


def _evaluator(model: Model, statement: EvaluatorStatement) -> Statement:
    own = model.declared.evaluated
    shown = [_form(model, equation) for equation in own if equation in model.parameters.forms]
    shown += map(str, extra_parameters(statement))
    subject = " ".join(map(label_of, own.values())) or "data"
    return Statement(subject, f"{statement.program}({','.join(shown)})")


def model_summary(model: Model, command: Bayesmh, has_expressions: bool = True) -> str:
    declared, statement = model.declared, command.model
    likelihood = [_likelihood(model, part, command, has_expressions) for part in declared.parts]
    if model.analysis:
        likelihood = [Statement(*line) for line in model.analysis.likelihood]
    if isinstance(statement, EvaluatorStatement):
        likelihood.insert(0, _evaluator(model, statement))
        if statement.gives_posterior:
            return layout.model_summary({"Posterior": likelihood})
    sections: dict[str, list[Statement]] = {"Likelihood": likelihood, "Prior": [], "Hyperprior": []}
    for prior in model.analysis.priors if model.analysis else model.priors:
        texts, groups = prior.shown, dict[tuple[bool, str, str], list[Parameter]]()
        if len(set(texts.values())) > _MOST_PRIORS_LISTED:
            texts = dict.fromkeys(texts, str(prior.written))
        for parameter, text in texts.items():
            hyper = parameter not in declared.in_likelihood and parameter in declared.in_priors
            form = f"xb_{parameter.equation}" if parameter.coefficient else ""
            groups.setdefault((hyper, form, text), []).append(parameter)
        for (hyper, form, text), subjects in groups.items():
            alone = form and _form(model, subjects[0].equation) != form
            text = ("1 (flat)" if text == "flat" else text) + " (rescaled)" * (
                prior.origin == RESCALED
            )
            line = Statement(_subjects(model, subjects), text, "" if alone else form)
            sections["Hyperprior" if hyper else "Prior"].append(line)
    origins = dict.fromkeys(prior.origin for prior in model.priors)
    notes = [_ORIGINS[x] for x in origins if x in _ORIGINS]
    if command.wrapped and command.wrapped.has_sandwich:
        notes.append(_SANDWICH)
    return layout.model_summary(sections, notes)


def _subjects(model: Model, subjects: list[Parameter]) -> str:
    whole = [name for name, own in model.parameters.matrices.items() if own.members == subjects]
    return f"{{{whole[0]},m}}" if whole else _shortened(subjects)


def _shortened(subjects: list[Parameter]) -> str:
    """A long run of one factor's levels is shown as i.g."""
    by_term: dict[Parameter, list[Parameter]] = {}
    for parameter in abridged(subjects):
        term = set_name(parameter.name)
        by_term.setdefault(Parameter(parameter.equation, term), []).append(parameter)
    many = _MOST_LEVELS_LISTED
    return braced(p for term, own in by_term.items() for p in (own if len(own) <= many else [term]))


def block_summary(model: Model, blocks: list[ParameterBlock]) -> str:
    parameters = list(model.parameters.positions)
    lines = [
        f"{number}: {_subjects(model, [parameters[position] for position in block.positions])}"
        + " (Gibbs)" * block.settings.gibbs
        for number, block in enumerate(blocks, 1)
    ]
    return layout.listing("Block summary", lines)


def levels(model: Model) -> tuple[str, str]:
    """The random effects, and the sizes of their groups."""
    parameters, sample, lines, sizes = model.parameters, model.declared.sample, [], {}
    for use in {use.effects: use for uses in parameters.uses.values() for use in uses}.values():
        own, slope = use.effects, "#".join(map(label_of, use.slopes))
        groups = "".join((x.joiner or "#") + label_of(x) for x in own.groups)[1:]
        kind = f"coefficients of {slope}" if slope else "intercepts"
        lines.append(f"{groups}: {braced(own.members)}, random {kind}")
        counts = np.bincount(own.codes + 1, sample.frequencies)[1:]
        sizes[groups] = (
            f"{groups}: {counted(len(counts), 'group')}; observations in each: min "
            f"{counts.min():,.0f}, avg {counts.mean():,.1f}, max {counts.max():,.0f}"
        )
    if not lines:
        return "", model.analysis.data_summary if model.analysis else ""
    return layout.listing("Multilevel structure", lines), layout.listing(
        "Groups", [*sizes.values()]
    )


def level_labels(model: Model) -> dict[str, str]:
    """`2.race` -> its value label."""
    variables = model.declared.sample.scope.variables
    parts = [
        part for p in model.parameters.declared if p.coefficient for part in p.coefficient.parts
    ]
    found = {(part.level, part.atom.name) for part in parts if part.level is not None}
    labels = {
        f"{level}.{name}": variables.column(name).shown_labels.get(level, "")
        for level, name in found
    }
    for own in (x for x in model.parameters.effects.values() if not x.members[0].coefficient):
        words = [variables.column(atom.name).shown_labels for atom in own.groups]
        for member in own.members if any(words) else ():
            pairs = zip(words, member.name.split("_"), strict=True)
            labels[str(member)] = " ".join(x.get(int(k), k) if k.isdigit() else k for x, k in pairs)
    return {key: " ".join(label.split())[:32] for key, label in labels.items() if label.strip()}


def prefix_scalars(command: Bayesmh) -> dict[str, float]:
    if command.wrapped is None:
        return {}
    asked, size = command.wrapped.defaults, command.simulation.block_size
    return {
        "priorsigma": asked.sd or USUAL_SD,
        "priorshape": asked.shape or USUAL_SHAPE,
        "priorscale": asked.scale or USUAL_SCALE,
        "blocksize": USUAL_BLOCK_SIZE if size is None else size,
    }


def macros(model: Model, command: Bayesmh, layout_names: list[str]) -> dict[str, str]:
    # The levels of an ordinary factor are listed even where they are too many for a table.
    declared = (effects for effects in model.parameters.hidden if not effects.is_of_factor)
    hidden = {str(member) for effects in declared for member in effects.members}
    listed = [
        x
        for x in zip(layout_names, variable_names(layout_names), strict=True)
        if x[0] not in hidden
    ]
    stored = {
        "cmd": "bayesmh",
        "cmdline": command.text,
        "title": f"Bayesian {model.title}",
        "route": "callback" if model.callback else "translated" if model.evaluator else "compiled",
        "depvars": _outcomes(model),
        "eqnames": " ".join(model.declared.outcomes),
        "parnames": " ".join(name for name, _ in listed),
        "postvars": " ".join(variable for _, variable in listed),
    }
    priors = model.priors
    if isinstance(statement := command.model, EvaluatorStatement):
        contract = Contract(statement, model.declared)
        priors = priors if statement.priors else []
        stored |= {
            "evaluator": statement.program,
            "evalparams": " ".join(map(str, contract.scalars)),
            "extravars": contract.macros["MH_extravars"],
            "passthruopts": statement.passthru,
        }
    elif model.analysis:
        stored, priors = stored | model.analysis.macros, model.analysis.priors
    else:
        stored["likelihood"] = model.declared.parts[0].law.family.name
    for number, part in enumerate(model.declared.parts if len(model.declared.parts) > 1 else (), 1):
        stored[f"likelihood{number}"] = part.law.family.name
    if matrices := model.parameters.matrices:
        stored["matparams"] = " ".join(map(str, matrices))
    if command.excluded:
        stored["exclude"] = " ".join(map(str, command.excluded))
    if own := command.wrapped:
        stored |= {"prefix": "bayes", "cmd": own.name, "cmdname": own.name, "command": own.text}
        stored["title"] = f"Bayesian {own.title or model.title}"
    for number, prior in enumerate(priors, 1):
        stored[f"prior{number}"] = prior.written.name
        stored[f"priorparams{number}"] = " ".join(map(str, abridged(prior.subjects)))
    if weight := statement.qualifiers.weight:
        stored |= {"wtype": "fweight", "wexp": f"= {weight.text}"}
    return stored
