"""A model in words: the model summary, and the macros that Stata stores about it."""

import re

from bridge.evaluators.contract import Contract
from bridge.formats.draws.stata import variable_names
from bridge.model.build import Model
from bridge.model.parameters import Parameter, braced
from bridge.model.priors import Prior
from bridge.model.variables import label_of
from bridge.report import estimates as layout
from bridge.report.estimates import Statement
from bridge.sampling.random_walk import ParameterBlock
from bridge.syntax.bayesmh import Bayesmh
from bridge.syntax.evaluator import EvaluatorStatement

_MOST_LEVELS_LISTED = 4


def _outcomes(model: Model) -> str:
    return " ".join(map(label_of, model.declared.outcomes.values()))


def model_summary(model: Model, command: Bayesmh) -> str:
    declared, likelihood = model.declared, [Statement(_outcomes(model) or "data", model.written)]
    if isinstance(command.model, EvaluatorStatement) and command.model.gives_posterior:
        return layout.model_summary({"Posterior": likelihood})
    sections: dict[str, list[Statement]] = {
        "Likelihood": likelihood,
        "Prior": [],
        "Hyperprior": [],
    }
    for prior in model.priors:
        groups: dict[tuple[bool, str], list[Parameter]] = {}
        for parameter in prior.subjects:
            hyper = parameter not in declared.in_likelihood and parameter in declared.in_priors
            form = f"xb_{parameter.equation}" if parameter.coefficient else ""
            groups.setdefault((hyper, form), []).append(parameter)
        for (hyper, form), subjects in groups.items():
            alone = form and [
                p.name for p in model.parameters.positions if p.equation == subjects[0].equation
            ] == ["_cons"]
            statement = Statement(_shortened(subjects), _prior(prior), "" if alone else form)
            sections["Hyperprior" if hyper else "Prior"].append(statement)
    return layout.model_summary(sections)


def _prior(prior: Prior) -> str:
    return "1 (flat)" if prior.written.name == "flat" else str(prior.written)


def _shortened(subjects: list[Parameter]) -> str:
    """A long run of one factor's levels is shown as i.g."""
    by_term: dict[Parameter, list[Parameter]] = {}
    for parameter in subjects:
        term = re.sub(r"(^|#)\d+", r"\1i", parameter.name)
        by_term.setdefault(Parameter(parameter.equation, term), []).append(parameter)
    many = _MOST_LEVELS_LISTED
    return braced(p for term, own in by_term.items() for p in (own if len(own) <= many else [term]))


def block_summary(model: Model, blocks: list[ParameterBlock]) -> str:
    parameters = list(model.parameters.positions)
    lines = [
        f"{number}: {_shortened([parameters[position] for position in block.positions])}"
        for number, block in enumerate(blocks, 1)
    ]
    return layout.listing("Block summary", lines)


def level_labels(model: Model) -> dict[str, str]:
    """`2.race` -> its value label."""
    variables = model.declared.sample.scope.variables
    parts = [
        part for p in model.parameters.declared if p.coefficient for part in p.coefficient.parts
    ]
    found = {(part.level, part.atom.name) for part in parts if part.level is not None}
    labels = {
        f"{level}.{name}": variables.column(name).labels.get(level, "") for level, name in found
    }
    return {key: " ".join(label.split())[:32] for key, label in labels.items() if label.strip()}


def macros(model: Model, command: Bayesmh) -> dict[str, str]:
    layout_names = [str(parameter) for parameter in model.parameters.declared]
    stored = {
        "cmd": "bayesmh",
        "cmdline": command.text,
        "title": f"Bayesian {model.title}",
        "route": "callback" if model.callback else "translated" if model.evaluator else "compiled",
        "depvars": _outcomes(model),
        "eqnames": " ".join(model.declared.outcomes),
        "parnames": " ".join(layout_names),
        "postvars": " ".join(variable_names(layout_names)),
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
    else:
        stored["likelihood"] = model.written.partition("(")[0]
    for number, prior in enumerate(priors, 1):
        stored[f"prior{number}"] = prior.written.name
        stored[f"priorparams{number}"] = " ".join(map(str, prior.subjects))
    if weight := statement.qualifiers.weight:
        stored |= {"wtype": "fweight", "wexp": f"= {weight.text}"}
    return stored
