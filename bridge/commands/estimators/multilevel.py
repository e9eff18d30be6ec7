"""The multilevel and panel commands: a single-level model, with latent terms for its levels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from bridge.commands.estimators import simple
from bridge.commands.estimators.call import Call, Estimator, register
from bridge.commands.estimators.simple import COUNTED, INCIDENCE, LINEAR, ODDS
from bridge.errors import BridgeError
from bridge.model.covariances import lower_triangle
from bridge.model.design import build_design
from bridge.model.sample import select_sample
from bridge.syntax import scan
from bridge.syntax.model import PriorStatement, lacks_prior, parse_density
from bridge.syntax.options import Options
from bridge.syntax.prefix import Component
from bridge.syntax.references import NAME, Reference
from bridge.syntax.varlist import Term

_COVARIANCES = ["INDependent", "EXchangeable", "IDentity", "UNstructured"]
_NOT_BAYESIAN = (
    *("INTMethod", "INTPoints", "STARTValues", "STARTGrid", "RESiduals", "reml", "DFMethod"),
    *("PWeight", "FWeight", "IWeight", "STDDEViations", "fe", "be", "pa"),
)


class Level(NamedTuple):
    """What follows one ||."""

    path: str
    """`g`, which lies within the levels before it; `_all`; or `_all>a>b`, which does not."""
    terms: str
    constant: bool
    covariance: str
    label: str = ""
    """What melabel calls the variance of R.g."""


def parse_levels(
    texts: Sequence[str], of: Estimator, given: Options, spellings: list[str], refused: list[str]
) -> list[Level]:
    """The command's own options, which may follow any level, are added to those `given`."""
    if texts and of.grouping != "||":
        raise BridgeError(f"{of.name} has no random effects. Use mixed, melogit or their like.")
    levels = []
    for text in texts:
        main, rest = scan.partition(text, ",")
        path, terms = scan.partition(main, ":")
        if terms is None or not re.fullmatch(rf"(_all ?> ?({NAME} ?> ?)*)?{NAME}", path):
            raise BridgeError(f"After ||, write the groups and a colon, as in || g: x, not {main}.")
        options = Options(rest, of.name, [*spellings, "NOCONStant", "COVariance"], refused)
        kind = scan.spelling_of(options.text("covariance") or "ind", _COVARIANCES, "a covariance")
        levels.append(Level(path, terms, not options.flag("noconstant"), kind.lower()))
        given.absorb(
            options, [name for name in options if name not in ("noconstant", "covariance")]
        )
    return levels


def _slopes(call: Call, text: str, constant: bool) -> list[tuple[str, Term]]:
    """A factor has a slope for each level but its base."""
    terms = call.terms(text)
    atoms = [atom for term in (*call.terms(), *terms) for atom in term]
    scope = select_sample(call.variables, call.qualifiers, atoms).scope
    found = build_design(terms, constant, scope, None, False).coefficients
    return [
        (
            own.name,
            tuple(
                replace(x, kind="c") if level is None else replace(x, levels=(level,), base="")
                for x, level, _ in own.parts
            ),
        )
        for own in sorted(found, key=lambda own: bool(own.parts))
        if own.status == "sampled"
    ]


def _wisharts(options: Options) -> dict[str, tuple[str, str | None]]:
    """Each iwishartprior(), by its relevel()."""
    found = {}
    for text in options.texts("iwishartprior"):
        main, rest = scan.partition(text, ",")
        found[Options(rest, "iwishartprior()", ["RELEVel"]).text("relevel") or ""] = scan.partition(
            main, " "
        )
    return found


def add_effects(call: Call, estimator: Estimator, levels: list[Level], options: Options) -> None:
    stubs, wisharts = (options.text("restubs") or "").split(), _wisharts(options)
    if not estimator.grouping and (stubs or options.flag("remargl")):
        raise BridgeError(f"Options restubs and remargl are not for {estimator.name}.")
    if estimator.grouping == "panel":
        _add_panel(call, stubs[0] if stubs else "U")
        return
    if len(stubs) not in (0, len(levels)) or not all(re.fullmatch(r"[A-Z]\w*", x) for x in stubs):
        raise BridgeError("restubs() needs a name for each ||, starting with a capital.")
    path, names = list[str](), [level.path.rpartition(">")[2].strip() for level in levels]
    for name in set(wisharts) - {"", *names}:
        raise BridgeError(f"relevel({name}) is not among the levels of the model.")
    for number, (level, name) in enumerate(zip(levels, names, strict=True)):
        *outer, _ = (word.strip() for word in level.path.split(">"))
        path = [*outer[1:], name] if outer else [] if name == "_all" else [*path, name]
        groups = path = list(dict.fromkeys(call.variables.named(" ".join(path))))
        if factor := re.fullmatch(r"[Rr]\.(\S+)", level.terms):
            if level.covariance not in ("identity", "independent"):
                raise BridgeError(f"{level.terms} takes no covariance({level.covariance}).")
            groups = [*path, *call.variables.named(factor[1])]
            level = level._replace(terms="", constant=True, label=f"{name}:var(R.{groups[-1]})")
        elif not groups or re.search(r"\b[Rr]\.", level.terms):
            raise BridgeError("Write one R.g alone after the colon, as in || _all: R.g.")
        stub = stubs[number] if stubs else "U" * (number + 1)
        _add_level(call, level, groups, stub, wisharts.get(name) or wisharts.get(""))


def _add_prior(
    call: Call,
    wishart: tuple[str, str | None] | None,
    density: str,
    effects: list[str],
    *components: Reference,
) -> None:
    """The user's prior for the effects replaces ours, and keeps the defaults of what it reads."""
    own = [x for x in call.given if not all(lacks_prior(name, [x]) for name in effects)]
    if not own:
        subjects = tuple(Reference("", name) for name in effects)
        call.priors.append(PriorStatement(subjects, parse_density(density, "prior")))
    read = [x for prior in own for formula in prior.formulas for x in formula.references]
    df, scale = wishart or (None, None)
    kept = (x for x in components if not own or x in read)
    more = (Component(x, effects, df, scale) for x in kept)
    call.defaults = replace(call.defaults, components=(*call.defaults.components, *more))


def _add_level(
    call: Call, level: Level, groups: list[str], stub: str, wishart: tuple[str, str | None] | None
) -> None:
    path, slopes = ">".join(groups), _slopes(call, level.terms, level.constant)
    if not slopes:
        raise BridgeError(f"The level {path} has no random effects.")
    names = [f"{stub}{j}" for j, _ in enumerate(slopes, not level.constant)]
    for name, (_, term) in zip(names, slopes, strict=True):
        call.effects.append((*term, *call.terms(f"{name}[{path}]")[0]))
    words, size, kind = [word for word, _ in slopes], len(slopes), level.covariance

    add = partial(_add_prior, call, wishart)
    shared, together = Reference(stub, "sigma2"), " ".join(words)
    if size == 1 or kind == "independent":
        for name, word in zip(names, words, strict=True):
            add(f"normal(0,{{{name}:sigma2}})", [name], Reference(name, "sigma2"))
            call.variances[f"{name}:sigma2"] = level.label or f"{path}:var({word})"
    elif kind == "identity":
        add(f"normal(0,{shared})", names, shared)
        call.variances[f"{stub}:sigma2"] = f"{path}:var({together})"
    elif kind == "exchangeable":
        add(
            f"mvn0exchangeable({size},{shared},{{{stub}:rho}})",
            names,
            shared,
            Reference(stub, "rho"),
        )
        call.variances |= {
            f"{stub}:sigma2": f"{path}:var({together})",
            f"{stub}:rho": f"{path}:corr({together})",
        }
    else:
        add(f"mvnormal0({size},{{{stub}:Sigma,m}})", names, Reference(stub, "Sigma", matrix=True))
        for i, j in lower_triangle(size):
            shown = f"var({words[i]})" if i == j else f"cov({words[j]},{words[i]})"
            call.variances[f"{stub}:Sigma_{i + 1}_{j + 1}"] = f"{path}:{shown}"


def _add_panel(call: Call, name: str) -> None:
    if not (panel := call.variables.data.panel):
        raise BridgeError(f"{call.name} needs a panel variable: run xtset first.")
    call.options.flag("re")
    call.effects += call.terms(f"{name}[{panel}]")
    _add_prior(call, None, f"normal(0,{{var_{name}}})", [name], Reference("", f"var_{name}"))


def _mixed(call: Call) -> str:
    call.options.flag("variance")
    residual = f"e.{call.outcome_name}"
    call.variables.aliases[residual] = residual
    call.variances[f"{residual}:sigma2"] = "var(Residual)"
    return f"normal({{{residual}:sigma2}})"


def _binomial(link: str, call: Call) -> str:
    if (trials := call.options.text("binomial")) is None:
        return simple.binary(link, call)
    if link == "probit":
        call.has_probit(call.outcome_name)
    return f"glm({trials}), family(binomial) link({link})"


def _meglm(call: Call) -> str:
    word, more = scan.first_word(call.options.text("family") or "gaussian")
    link = call.options.text("link")
    is_odds = link == "logit" or (
        not link and scan.spelt(word, ["BErnoulli", "BInomial", "Ordinal"])
    )
    is_rates = scan.spelt(word, ["Poisson", "NBinomial"]) and link in (None, "log")
    call.ratios = dict(ODDS if is_odds else INCIDENCE if is_rates else {})
    if scan.spelt(word, ["Ordinal"]) and not more:
        return simple.ordered(
            scan.spelling_of(link or "logit", ["logit", "probit"], "a link"), call
        )
    if scan.spelt(word, ["NBinomial"]) and more in ("", "mean") and link in (None, "log"):
        return "nbreg({lnalpha})"
    if scan.spelt(word, ["GAUssian"]) and not more and link in (None, "identity"):
        return _mixed(call)
    return simple.glm(call, "log" if scan.spelt(word, ["GAMma"]) else None)


_BINOMIAL, _PANEL = (*LINEAR, "BINomial", "asis"), (*LINEAR, "re")
_logits, _probits = (partial(simple.ordered, link) for link in ("logit", "probit"))
for _spelling, _title, _likelihood, _options, _ratios in (
    ("mixed", "regression", _mixed, (*LINEAR, "MLe", "VARiance"), {}),
    ("melogit", "logistic regression", partial(_binomial, "logit"), _BINOMIAL, ODDS),
    ("meprobit", "probit regression", partial(_binomial, "probit"), _BINOMIAL, {}),
    ("mecloglog", "cloglog regression", partial(_binomial, "cloglog"), _BINOMIAL, {}),
    ("mepoisson", "Poisson regression", lambda _: "poisson", COUNTED, INCIDENCE),
    ("menbreg", "nbinomial regression", simple.nbreg, (*COUNTED, "Dispersion"), INCIDENCE),
    ("meologit", "ologit regression", _logits, LINEAR[1:], ODDS),
    ("meoprobit", "oprobit regression", _probits, LINEAR[1:], {}),
    ("meglm", "GLM", _meglm, (*COUNTED, "Family", "Link"), ODDS | INCIDENCE),
    ("xtreg", "normal regression", lambda _: "normal({sigma2})", _PANEL, {}),
    ("xtlogit", "logistic regression", partial(simple.binary, "logit"), _PANEL, ODDS),
    ("xtprobit", "probit regression", partial(simple.binary, "probit"), _PANEL, {}),
    ("xtologit", "ordered logistic regression", _logits, _PANEL[1:], ODDS),
    ("xtoprobit", "ordered probit regression", _probits, _PANEL[1:], {}),
):
    _kind, _grouping = ("RE", "panel") if _spelling.startswith("xt") else ("multilevel", "||")
    register(
        Estimator(
            _spelling,
            f"{_kind} {_title}",
            _likelihood,
            _options,
            _ratios,
            _NOT_BAYESIAN,
            "",
            _grouping,
        )
    )
