"""The commands that have several equations."""

import re

import numpy as np

from bridge import limits
from bridge.commands.estimators.call import Call, Estimator, register
from bridge.commands.estimators.simple import COUNTED, INCIDENCE, LINEAR
from bridge.errors import BridgeError, listed
from bridge.model.levels import level_text, levels_by_word
from bridge.model.variables import label_of
from bridge.syntax import scan
from bridge.syntax.model import Definition, Equation


def _mvreg(call: Call) -> str:
    outcomes, regressors = scan.partition(call.text, "=")
    if regressors is None:
        raise BridgeError("Write mvreg y1 y2 = x1 x2.")
    call.equation = Equation(
        "", call.terms(outcomes, 1), call.constant, None, call.terms(regressors)
    )
    return "mvnormal({Sigma,m})"


def _inflated(call: Call) -> str:
    inflation = call.form("inflate", call.needed("inflate"), call.options.flag("probit"))
    return (
        f"{call.name}({inflation}{',{lnalpha}' * (call.name == 'zinb')}), {call.passed('probit')}"
    )


def _mlogit(call: Call) -> str:
    """An equation is named by its outcome's label, and may be called by its value too."""
    values, counts = call.outcomes()
    levels, codes = np.unique(values, return_inverse=True)
    limits.refuse_past(limits.CATEGORIES, len(levels), f"levels of the outcome {call.outcome_name}")
    column = call.variables.column(call.outcome.name)
    labels = column.shown_labels
    words = {x: labels.get(int(x), "") if x % 1 == 0 else "" for x in levels.tolist()}
    numbers = {x: level_text(x).replace("-", "m").replace(".", "_").replace("+", "") for x in words}
    names = {x: re.sub(r"\W", "_", word.strip())[:32] or numbers[x] for x, word in words.items()}
    if len({*names.values(), call.outcome_name}) <= len(names):
        names = numbers
    text_codes = {x: column.labels[int(x)] for x in words if column.is_text and column.captions}
    base = float(levels[np.bincount(codes, counts).argmax()])
    if (asked := call.options.text("baseoutcome")) is not None:
        known = levels_by_word(words, column.is_text) | {word: x for x, word in text_codes.items()}
        if scan.unquote(asked) not in known:
            shown = listed(word or level_text(x) for x, word in words.items())
            raise BridgeError(f"baseoutcome({asked}) is not among the outcomes: {shown}.")
        base = known[scan.unquote(asked)]
    outcome, *regressors = call.terms()
    call.equation = Equation("", [outcome], False)
    others = [x for x in names if x != base]
    call.definitions += [Definition(names[x], regressors, call.constant) for x in others]
    aliases = numbers | {x: re.sub(r"\W", "_", code) for x, code in text_codes.items()}
    call.aliases |= {aliases[x]: names[x] for x in others if aliases[x] not in names.values()}
    return f"mlogit({','.join(f'{{{names[x]}:}}' for x in others)}), baseoutcome({base!r})"


def _intreg(call: Call) -> str:
    lower, upper, *regressors = call.terms(fewest=2)
    call.equation = Equation("", [lower, *regressors], call.constant)
    return f"intreg({call.scalar_or_form('lnsigma', 'het')}), upper({label_of(upper[0])})"


def _betareg(call: Call) -> str:
    if call.options.text("link") == "probit":
        call.has_probit(call.outcome_name)
    scale = call.form("scale", call.options.text("scale") or "")
    return f"betareg({scale}), {call.passed('link', 'slink')}"


def _heckman(call: Call) -> str:
    call.text = call.text.replace("=", " ", 1)
    *indicator, regressors = scan.split(call.needed("select"), "=", 1)
    name = label_of(call.variables.single(indicator[0])) if indicator else "select"
    selection = call.form(name.replace(".", "_"), regressors, is_probit=True)
    selected = name if indicator else f"!missing({label_of(call.outcome)})"
    return f"heckman({selection},{{athrho}},{{lnsigma}}), selected({selected})"


def _churdle(call: Call) -> str:
    word, call.text = scan.first_word(call.text)
    kind = scan.spelling_of(word, ["LINear", "EXPonential"], "a model of churdle").lower()
    sides = [side for side in ("ll", "ul") if side in call.options]
    given = [call.scalar_or_form("lnsigma", "het")]
    given += [call.form(f"selection_{side}", call.needed("select"), True) for side in sides]
    return f"churdle({','.join(given)}), {call.passed(*sides)} {kind * (kind != 'linear')}"


_INFLATED = (*COUNTED, "INFlate", "probit")
for _estimator in (
    Estimator("mvreg", "multivariate regression", _mvreg, ("NOCONStant",), unsupported=("CORr",)),
    Estimator("zip", "zero-inflated Poisson model", _inflated, _INFLATED, INCIDENCE),
    Estimator("zinb", "zero-inflated negative binomial model", _inflated, _INFLATED, INCIDENCE),
    Estimator(
        "MLOGit",
        "multinomial logistic regression",
        _mlogit,
        ("NOCONStant", "Baseoutcome", "weights"),
        {"rrr": "RRR"},
    ),
    Estimator("intreg", "interval regression", _intreg, (*LINEAR, "het")),
    Estimator(
        "hetregress",
        "heteroskedastic linear regression",
        lambda call: f"normal(exp({call.form('lnsigma2', call.options.text('het') or '')}))",
        (*LINEAR, "het", "MLe"),
        unsupported=("TWOstep",),
    ),
    Estimator("betareg", "beta regression", _betareg, (*LINEAR, "SCale", "LInk", "SLink")),
    Estimator(
        "heckman",
        "Heckman selection model",
        _heckman,
        (*LINEAR, "SELect"),
        unsupported=("TWOstep", "Mills", "NShazard"),
    ),
    Estimator("churdle", "hurdle regression", _churdle, (*LINEAR, "SELect", "het", "ll", "ul")),
):
    register(_estimator)
