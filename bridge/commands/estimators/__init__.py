"""Stata's estimation commands. Under the bayes prefix, each stands for a model of bayesmh."""

from dataclasses import replace

from bridge.commands.estimators import equations, multilevel, series, simple
from bridge.commands.estimators.call import ESTIMATORS, Call, Estimator
from bridge.errors import BridgeError, listed, suggestion
from bridge.model.variables import Variables
from bridge.plugins import with_plugins
from bridge.syntax import scan
from bridge.syntax.bayesmh import Bayesmh, Wrapped, command_with
from bridge.syntax.model import parse_priors
from bridge.syntax.options import Options
from bridge.syntax.prefix import QREG_OPTIONS, Prefixed, parse_default_priors
from bridge.syntax.reporting import DISPLAY_OPTIONS, MULTILEVEL_OPTIONS, RATIOS

__all__ = ["equations", "estimator_named", "lowered", "series", "simple"]
_UNSUPPORTED = [
    *("vce", "Robust", "CLuster", "Level", "CONSTraints", "COLlinear", "from", "ITERate"),
    *("TECHnique", "DIFficult", "TRace", "TOLerance", "LTOLerance", "NRTOLerance", "Beta"),
    *("cformat", "pformat", "sformat"),
]

_STATAS_OTHERS = [
    *("tnbreg", "gnbreg", "mprobit", "biprobit", "hetprobit", "hetoprobit"),
    *("zioprobit", "ziologit", "heckprobit", "heckoprobit", "fracreg", "svar"),
]
_WITH_GIBBS = ["regress", "mvreg", "var", "mixed", "xtreg"]


def estimator_named(word: str) -> Estimator:
    def known() -> Estimator | None:
        return next((one for one in ESTIMATORS.values() if scan.spelt(word, [one.spelling])), None)

    if estimator := with_plugins(known):
        return estimator
    is_statas = word.startswith(("me", "xt")) or word in _STATAS_OTHERS
    hint = "" if is_statas else suggestion(word, ESTIMATORS)
    there = f" The commands are {listed(sorted(ESTIMATORS), len(ESTIMATORS))}."
    raise BridgeError(f"bayes: {word or 'with no command'} is not supported.{hint or there}")


def lowered(command: Prefixed, variables: Variables) -> Bayesmh:
    estimator, options = estimator_named(command.name), Options("", "bayes", [])
    shown = [*DISPLAY_OPTIONS, *(x for x in RATIOS if x.lower() in (*estimator.ratios, "eform"))]
    shown += MULTILEVEL_OPTIONS[1:] * bool(estimator.grouping)
    spellings = [*estimator.options, *shown, "NOLOG"]
    refused = [*_UNSUPPORTED, *estimator.unsupported]
    own = Options(command.own_options, estimator.name, spellings, refused)
    levels = multilevel.parse_levels(command.levels, estimator, own, spellings, refused)
    for name in ("nolog", "mle", "ml"):
        own.flag(name)
    options.absorb(command.options)
    options.absorb(own, [name.lower() for name in shown])
    for name in (x for x in QREG_OPTIONS if x in options and x not in estimator.options):
        raise BridgeError(f"Option {name} is for qreg, not {estimator.name}.")
    own.absorb(options, QREG_OPTIONS)
    defaults = parse_default_priors(options)
    call = Call(estimator, command, own, variables, defaults)
    call.given = parse_priors(options)
    multilevel.add_effects(call, estimator, levels, options)
    statement = call.statement(estimator.likelihood(call))
    if options.flag("gibbs") and estimator.name not in _WITH_GIBBS:
        raise BridgeError(f"Option gibbs is for {listed(_WITH_GIBBS)}, not {estimator.name}.")
    if call.defaults.minnesota and estimator.name != "var":
        raise BridgeError(
            f"Option {call.defaults.minnesota.kind} is for var, not {estimator.name}."
        )
    has_matrix = any(own.reference.matrix for own in call.defaults.components)
    if defaults.wishart_df and not (
        has_matrix or statement.submodels[0].likelihood.name == "mvnormal"
    ):
        raise BridgeError(
            f"Option iwishartprior needs a covariance matrix: {estimator.name} has none."
        )
    variables.aliases |= call.aliases
    notes = ["noisily shows nothing more: no maximum likelihood fit is run."] * options.flag(
        "noisily"
    )
    wrapped = Wrapped(
        estimator.name,
        command.command,
        estimator.title,
        call.defaults,
        call.ratios,
        call.variances,
        notes + call.notes,
        call.has_sandwich,
    )
    return replace(command_with(command.text, statement, options), wrapped=wrapped)
