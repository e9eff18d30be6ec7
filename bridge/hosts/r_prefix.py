"""R's bayes(formula, family), as a command of the bayes prefix."""

from typing import Any

import numpy as np

from bridge.commands.estimators import estimator_named, lowered
from bridge.commands.estimators.call import ESTIMATORS
from bridge.commands.keywords import as_options
from bridge.errors import BridgeError
from bridge.hosts.r_models import LaidOut, Layout
from bridge.model.parts import resolved
from bridge.model.sample import select_sample
from bridge.model.variables import Variables
from bridge.syntax import scan
from bridge.syntax.model import ModelStatement, Qualifiers
from bridge.syntax.options import Options
from bridge.syntax.prefix import Prefixed, parse_prefix
from bridge.syntax.varlist import Atom

_FAMILIES = {"gaussian": "gaussian", "binomial": "binomial", "poisson": "poisson"}
_FAMILIES |= {"Gamma": "gamma", "inverse.gaussian": "igaussian"}
_LINKS = {"inverse": "power -1", "1/mu^2": "power -2", "sqrt": "power .5"}
_OWN_COMMANDS = {
    ("gaussian", "identity"): "regress",
    ("poisson", "log"): "poisson",
    **{("binomial", link): link for link in ("logit", "probit", "cloglog")},
}
_SIDE_BY_SIDE = {"mvreg": " =", "var": "", "intreg": ""}


def _command(family: str, link: str | None, trials: str | None) -> tuple[str, dict[str, Any]]:
    """With the options that the family implies."""
    family = family.removeprefix("me") if family[2:] in ("logit", "probit", "cloglog") else family
    if trials and family in ("logit", "logistic", "probit", "cloglog"):
        family, link = "binomial", family.replace("logistic", "logit")
    if trials and family not in ("binomial", "binreg"):
        raise BridgeError("A response of successes and failures needs family = binomial.")
    if link is None:
        return family, {"n": trials} if trials else {}
    if family not in _FAMILIES:
        hint = ' For the negative binomial, use family = "nbreg".' * family.startswith("Neg")
        raise BridgeError(f"The family {family} is not supported.{hint}")
    if not trials and (family, link) in _OWN_COMMANDS:
        return _OWN_COMMANDS[family, link], {}
    link = _LINKS.get(link, link.replace("mu^", "power "))
    return "glm", {"family": f"{_FAMILIES[family]} {trials or ''}".strip(), "link": link}


def _multilevel(name: str) -> str:
    found = {"regress": "mixed", "logistic": "melogit"}.get(name, f"me{name}")
    if found not in ESTIMATORS and not estimator_named(name).grouping:
        raise BridgeError(f'Random effects are not supported with family = "{name}".')
    return found if found in ESTIMATORS else name


def prefixed_command(layout: Layout, family: list[str], options: dict[str, Any]) -> str:
    """What follows the colon. The command's own options are taken out of `options`."""
    name, own = _command(family[0], family[1] if family[1:] else None, layout.trials)
    if layout.levels:
        name = _multilevel(name)
    estimator, (main, *others) = estimator_named(name), layout.equations
    own |= {key: options.pop(key) for key in list(options) if scan.spelt(key, estimator.options)}
    own |= layout.suboptions
    if "NOCONStant" in estimator.options and not main.constant:
        own["noconstant"] = True
    for other in others:
        constant = "" if other.constant or other.label == "exog" else ", noconstant"
        indicator = f"{other.outcome} = " * other.has_response
        own[other.label] = f"{indicator}{' '.join(other.regressors) or '_cons'}{constant}"
    outcomes = " ".join(layout.responses or [main.outcome]) + _SIDE_BY_SIDE.get(estimator.name, "")
    regressors = " ".join(main.regressors)
    if estimator.name == "var":
        own["exog"], regressors = " ".join(filter(None, [regressors, own.get("exog")])) or None, ""
    if estimator.name == "churdle":
        outcomes = f"{options.pop('model', 'linear')} {outcomes}"
    levels = "".join(map(str, layout.levels))
    if (estimator.name == "streg") != ("_t" in layout.data.columns):
        raise BridgeError('A response made by Surv() goes with family = "streg".')
    return (
        f"{name} {outcomes * (estimator.name != 'streg')} {regressors}, {as_options(own)}{levels}"
    )


def _level_labels(outcome: str, statement: ModelStatement, variables: Variables) -> dict[str, str]:
    """Return the label of the level that each equation of a multinomial logit belongs to."""
    atoms = [term[0] for term in statement.definitions[0].terms] if statement.definitions else []
    scope = select_sample(variables, Qualifiers(), [*atoms, atom := Atom(outcome)]).scope
    options = Options(statement.submodels[0].suboptions, "mlogit", ["baseoutcome", "weights"])
    base, words = float(options.text("baseoutcome") or "nan"), variables.column(outcome).labels
    levels = [x for x in np.unique(scope.coded(atom).value).tolist() if x != base]
    pairs = zip(statement.definitions, levels, strict=False)
    return {definition.name: words.get(level, "") for definition, level in pairs}


def name_coefficients(layout: Layout, command: str) -> None:
    """Give R's names to the coefficients of each equation that the command turns out to have."""
    prefixed, variables = parse_prefix(f": {command}"), Variables(layout.data)
    assert isinstance(prefixed, Prefixed)
    statement = lowered(prefixed, variables).model
    assert isinstance(statement, ModelStatement)
    (submodel,), (main, *others) = statement.submodels, layout.equations
    own = [found for equation in submodel.equations for found in resolved(equation, variables)]
    names = [name for name, *_ in own if submodel.likelihood.name != "mlogit"]
    for name in names:
        layout.name(main, name, len(names) > 1)
    is_multinomial = submodel.likelihood.name == "mlogit" and layout.responses
    labels = _level_labels(layout.responses[0], statement, variables) if is_multinomial else {}
    for definition in statement.definitions:
        columns = [term[0].name for term in definition.terms]
        none = LaidOut("", "", False, [x for x in main.columns if x[0] == "_cons"])
        source = next((x for x in (*others, main) if x.regressors == columns), none)
        layout.name(
            source._replace(outcome=""), definition.name, True, labels.get(definition.name, "")
        )
