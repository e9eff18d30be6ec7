"""The commands that have one equation."""

from functools import partial

import numpy as np

from bridge.commands.estimators.call import Call, Estimator, register
from bridge.errors import BridgeError
from bridge.model import editions
from bridge.model.families.glm import USUAL_LINKS
from bridge.syntax import scan
from bridge.syntax.options import decimal_list
from bridge.syntax.prefix import QREG_OPTIONS

LINEAR = ("NOCONStant", "OFFset", "weights")
COUNTED = (*LINEAR, "Exposure")
ODDS, INCIDENCE = {"or": "Odds ratio"}, {"irr": "IRR"}
_BINREG = {
    "or": ("logit", "Odds ratio"),
    "rr": ("log", "Risk ratio"),
    "hr": ("logc", "Hlth ratio"),
    "rd": ("identity", ""),
}


def binary(likelihood: str, call: Call) -> str:
    """No predictor is ever dropped for predicting perfectly, which is what asis asks."""
    call.options.flag("asis")
    if likelihood == "probit":
        call.has_probit(call.outcome_name)
    return likelihood


def _binreg(call: Call) -> str:
    given = [name for name in _BINREG if call.options.flag(name)]
    call.options.refuse_together(*given or ["or"])
    link, heading = _BINREG[given[0] if given else "or"]
    call.ratios = {"coefficients": ""} | dict.fromkeys(["", *given] * bool(given), heading)
    call.ratios |= {"or": heading} if not given else {}
    return f"glm({call.options.text('n') or 1}), family(binomial) link({link})"


def glm(call: Call, usual_link: str | None = None) -> str:
    """Unless scale() fixes it, the dispersion of a continuous family is a parameter."""
    word, more = scan.first_word(call.options.text("family") or "gaussian")
    spelling = scan.spelling_of(word, USUAL_LINKS, "a family")
    family, link = (
        spelling.lower(),
        call.options.text("link") or usual_link or USUAL_LINKS[spelling],
    )
    scale = call.options.number("scale", 0, np.inf) if "scale" in call.options else None
    spread = {"gaussian": "{sigma2}", "normal": "{sigma2}", "gamma": "{phi}", "igaussian": "{phi}"}
    if (more and family not in ("binomial", "nbinomial")) or (
        family not in spread and scale not in (None, 1)
    ):
        raise BridgeError(f"family({family}) takes no {more or 'scale()'}.")
    argument = {"binomial": more or "1", "bernoulli": "1", "poisson": ""}.get(family)
    if family == "nbinomial" and more == "ml":
        argument = "exp(-{lnalpha})"
    elif family == "nbinomial":
        dispersion = decimal_list(more or "1", "family(nbinomial #)", 1e-300, 1e300)[0]
        argument = repr(1 / dispersion)
        link += f" {dispersion!r}" * bool(scan.spelt(link, ["NBinomial"]))
    elif argument is None:
        argument = spread[family] if scale is None else repr(scale)
    if scan.spelt(link, ["Probit"]):
        call.has_probit(call.outcome_name)
    return f"glm({argument}), family({family}) link({link})"


def nbreg(call: Call) -> str:
    is_constant = scan.spelt(call.options.text("dispersion") or "mean", ["Constant"])
    return f"nbreg({{{'lndelta' if is_constant else 'lnalpha'}}}), {call.passed('dispersion')}"


def ordered(link: str, call: Call) -> str:
    if link == "probit":
        call.has_probit(call.outcome_name)
    count = len(np.unique(call.outcomes()[0]))
    return f"o{link}({','.join(f'{{cut{j}}}' for j in range(1, count))})"


def limits_of(call: Call) -> str:
    """Without a value, a limit is the outcome's least or greatest."""
    found = []
    for name, extreme in (("ll", np.min), ("ul", np.max)):
        is_bare = call.options.is_bare(name)
        found.append(
            f"{name}({float(extreme(call.outcomes()[0]))!r})" if is_bare else call.passed(name)
        )
    return " ".join(found)


def _qreg(call: Call) -> str:
    level = call.options.number("quantile", 0, 100) or 0.5
    level = level / 100 if level >= 1 else level
    call.aliases[f"{call.outcome_name}_q{100 * level:g}".replace(".", "_")] = call.outcome_name
    call.has_sandwich = not call.options.flag("nosandwich")
    if call.has_sandwich and call.variables.edition == editions.FIRST:
        call.has_sandwich = False
        call.notes.append(
            "This run began without the sandwich adjustment, and goes on so. Its intervals may be "
            "much too short: fit the model anew."
        )
    sigma = call.options.number("sigma", 0, np.inf)
    return f"asymlaplaceq({sigma or '{sigma}'},{level:.12g})"


_BINARY = (*LINEAR, "asis")
for _estimator in (
    Estimator(
        "REGress",
        "linear regression",
        lambda _: "normal({sigma2})",
        LINEAR,
        unsupported=("Hascons", "tsscons"),
    ),
    Estimator("LOGIt", "logistic regression", partial(binary, "logit"), _BINARY, ODDS),
    Estimator(
        "logistic",
        "logistic regression",
        partial(binary, "logit"),
        _BINARY,
        {"": "Odds ratio", **ODDS, "coefficients": ""},
    ),
    Estimator("PROBit", "probit regression", partial(binary, "probit"), _BINARY),
    Estimator("cloglog", "complementary log-log regression", partial(binary, "cloglog"), _BINARY),
    Estimator(
        "binreg",
        "binomial regression",
        _binreg,
        (*COUNTED, "n", "rd", "ml"),
        dict.fromkeys([*list(_BINREG)[:3], "coefficients"], ""),
    ),
    Estimator(
        "glm",
        "generalized linear model",
        glm,
        (*COUNTED, "Family", "Link", "SCAle"),
        unsupported=("irls", "disp", "mu", "init"),
    ),
    Estimator("poisson", "Poisson regression", lambda _: "poisson", COUNTED, INCIDENCE),
    Estimator("nbreg", "negative binomial regression", nbreg, (*COUNTED, "Dispersion"), INCIDENCE),
    Estimator(
        "tpoisson",
        "truncated Poisson regression",
        lambda call: f"tpoisson, {call.passed('ll', 'ul') or 'll(0)'}",
        (*COUNTED, "ll", "ul"),
        INCIDENCE,
    ),
    Estimator("OLOGit", "ordered logistic regression", partial(ordered, "logit"), LINEAR[1:], ODDS),
    Estimator("OPROBit", "ordered probit regression", partial(ordered, "probit"), LINEAR[1:]),
    Estimator(
        "CLOGit",
        "conditional logistic regression",
        lambda call: f"clogit, group({call.options.text('strata') or call.needed('group')})",
        (*LINEAR[1:], "GRoup", "STRata"),
        ODDS,
    ),
    Estimator(
        "TOBit",
        "tobit regression",
        lambda call: f"tobit({{sigma2}}), {limits_of(call)}",
        (*LINEAR, "ll", "ul"),
    ),
    Estimator(
        "truncreg",
        "truncated regression",
        lambda call: f"truncreg({{sigma2}}), {call.passed('ll', 'ul')}",
        (*LINEAR, "ll", "ul"),
    ),
    Estimator("qreg", "quantile regression", _qreg, (*LINEAR, "Quantile", *QREG_OPTIONS)),
):
    register(_estimator)
