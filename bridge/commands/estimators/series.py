"""The commands for declared data: streg after stset, and var after tsset."""

from dataclasses import replace

from bridge.commands.estimators.call import Call, Estimator, register
from bridge.errors import BridgeError
from bridge.model.declarations import declare
from bridge.model.matrices import as_literal
from bridge.model.priors.minnesota import error_covariance
from bridge.syntax import scan
from bridge.syntax.model import Equation, Formula
from bridge.syntax.options import number_list
from bridge.syntax.prefix import Minnesota
from bridge.syntax.varlist import Term

_SET_BY_STSET = "_t _t0 _d _st"
_ANCILLARY = {
    "Exponential": ("exponential", []),
    "Weibull": ("weibull", ["ln_p"]),
    "GOMpertz": ("gompertz", ["gamma"]),
    "LOGNormal": ("lognormal", ["lnsigma"]),
    "LNormal": ("lognormal", ["lnsigma"]),
    "LOGLogistic": ("loglogistic", ["lngamma"]),
    "LLogistic": ("loglogistic", ["lngamma"]),
    "GGAMma": ("ggamma", ["lnsigma", "kappa"]),
}


def _streg(call: Call) -> str:
    options, data = call.options, call.variables.data
    if not set(_SET_BY_STSET.split()) <= set(data.columns):
        raise BridgeError("streg needs survival data: run stset first.")
    if data.survival_weight:
        kind, _, weight = data.survival_weight.partition("=")
        if not scan.spelt(kind.strip(), ["FWeights"]) or call.qualifiers.weight:
            raise BridgeError(
                f"[{data.survival_weight}] of stset: only frequency weights are allowed."
            )
        call.weight = Formula(weight)
    name, more = _ANCILLARY[
        scan.spelling_of(call.needed("distribution"), _ANCILLARY, "a distribution of streg")
    ]
    for option in ("ancillary", "anc2")[len(more) :]:
        if option in options:
            raise BridgeError(f"The {name} distribution has no parameter for {option}().")
    options.flag("noshow")
    is_aft = (
        options.flag("time")
        or options.flag("tratio")
        or name not in ("exponential", "weibull", "gompertz")
    )
    call.ratios = {"tratio": "Time ratio"} if is_aft else dict.fromkeys(["", "hr"], "Haz. ratio")
    call.ratios |= {"nohr": ""}
    call.equation = Equation("", call.terms(f"_t {call.text}"), call.constant)
    call.condition = "_st == 1"
    given = map(call.scalar_or_form, more, ("ancillary", "anc2"))
    return f"st{name}({','.join(given)}), failure(_d) ltruncated(_t0) {'aft' * is_aft}"


def _var(call: Call) -> str:
    if call.variables.data.time is None:
        raise BridgeError("var needs a time variable: run tsset first.")
    outcomes, lags = (
        call.terms(fewest=1),
        sorted(set(number_list(call.options.text("lags") or "1 2"))),
    )
    if lags[0] < 1:
        raise BridgeError("lags() needs whole numbers from 1 up.")
    regressors: list[Term] = [
        (replace(y, shift=y.shift.then("L", lag)),) for y, *_ in outcomes for lag in lags
    ]
    regressors += call.terms(call.options.text("exog") or "")
    call.equation = Equation("", outcomes, call.constant, None, regressors)
    asked = call.defaults
    if not (asked.minnesota or asked.sd or asked.is_weak or asked.wishart_df):
        call.defaults = replace(asked, minnesota=Minnesota())
    if asked.minnesota and asked.minnesota.kind == "minnfixedcovprior":
        declared = declare(call.statement("mvnormal({Sigma,m})"), call.variables, True)
        return f"mvnormal({as_literal(error_covariance(asked.minnesota, declared))})"
    return "mvnormal({Sigma,m})"


register(
    Estimator(
        "streg",
        "",
        _streg,
        ("Distribution", "time", "ANCillary", "anc2", "NOCONStant", "OFFset", "NOSHow", "weights"),
        dict.fromkeys(["hr", "nohr", "tratio"], ""),
        ("STrata", "FRailty", "SHared"),
        _SET_BY_STSET,
    )
)
register(
    Estimator(
        "var",
        "vector autoregression",
        _var,
        ("LAgs", "EXog", "NOCONStant"),
        unsupported=("dfk", "SMall", "LUTstats"),
    )
)
