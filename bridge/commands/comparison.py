"""Compare fits by their marginal likelihoods: bayesstats ic and bayestest model."""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from bridge.arrays import Floats
from bridge.commands.estimates import Estimates
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.model.observations import changed_variables, difference
from bridge.post.criteria import harmonic_mean
from bridge.report.estimates import paragraphs
from bridge.report.posterior import Shown, grid
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.options import Options, decimal_list

_METHODS = {
    "default": "by importance or bridge sampling",
    "lmetropolis": "by the Laplace-Metropolis approximation",
    "hmean": "by the harmonic mean, which is unreliable",
}
_SAME_SCALE = {"t": "normal", "nbinomial": "poisson", "binomial": "logit"}


def comparable(fits: Mapping[str, Estimates], pairs_rows: bool = False) -> list[str]:
    """Refuses fits to different observations, and returns remarks."""
    known = {k: own for k, fit in fits.items() if (own := fit.chains.metadata.get("observations"))}
    changed: list[str] = []
    for pair in itertools.combinations(known, 2):
        if reason := difference(known[pair[0]], known[pair[1]], pairs_rows):
            about = [
                f"{name} ({known[name]['outcome']}, {fits[name].scalars['N']:,.0f} observations)"
                for name in pair
            ]
            raise BridgeError(f"{listed(about)} {reason}, and cannot be compared.")
        changed += changed_variables(known[pair[0]], known[pair[1]])
    unknown = [name for name in fits if name not in known] * (len(fits) > 1)
    remarks = [f"The data of {listed(unknown)} cannot be checked against the rest."] * bool(unknown)
    doubt = "differ between the fits. The comparison holds only if the observations are the same."
    return remarks + [f"The values of {listed(dict.fromkeys(changed))} {doubt}"] * bool(changed)


def comparison_result(
    command: str,
    fits: Mapping[str, Estimates],
    text: str,
    remarks: list[str],
    tables: dict[str, Table],
    scalars: dict[str, float],
    macros: Mapping[str, str],
) -> Result:
    warnings = [f"{name}: {verdict}" for name, fit in fits.items() for verdict in fit.verdict]
    shown = "\n".join(filter(None, [text, paragraphs("Note", remarks)]))
    text = "\n\n".join(filter(None, [paragraphs("Warning", warnings), shown]))
    names = {"names": " ".join(fits)}
    return Result(command, text, warnings + remarks, scalars, names | dict(macros), tables)


def _marginals(fits: Mapping[str, Estimates], options: Options) -> tuple[str, Floats, list[str]]:
    word = options.text("marglmethod")
    method = scan.spelt(word, ["LMETropolis", "hmean"]) if word else "default"
    if method is None:
        raise BridgeError(f"marglmethod() takes lmetropolis or hmean, not {word}.")
    values = [
        harmonic_mean(fit.chains)
        if method == "hmean"
        else fit.scalars["lml" if method == "default" else "lml_lm"]
        for fit in fits.values()
    ]
    remark = f"Marginal likelihood (ML) is computed {_METHODS[method]}"
    error = np.fmax.reduce([fit.scalars["lml_se"] for fit in fits.values()])
    if method == "default" and math.isfinite(error):
        remark += f". The Monte Carlo error of log(ML) is at most {error:.2g}"
    return method, np.array(values), [f"{remark}."]


def _obstacle(fits: Mapping[str, Estimates], first: str, second: str) -> str:
    """An improper prior has an arbitrary constant, which cancels only if both models have it."""
    if first == second:
        return ""
    for name, other in ((first, second), (second, first)):
        own, theirs = (fits[x].chains.metadata.get("unnormalised") for x in (name, other))
        if own is None:
            return f"the prior of {name} is mixed with its likelihood, and may not integrate to 1"
        if apart := [key for key, prior in own.items() if (theirs or {}).get(key) != prior]:
            return (
                f"the prior of {{{apart[0]}}} in {name}, {own[apart[0]]}, is not known to "
                f"integrate to 1, and {other} does not share it"
            )
    a, b = (fits[name].chains.metadata for name in (first, second))
    names = [fits[name].macros.get("likelihood", "") for name in (first, second)]
    changed = (
        a["observations"]
        and b["observations"]
        and changed_variables(a["observations"], b["observations"])
    )
    if a["unnormalised"] and (changed or len({_SAME_SCALE.get(x, x) for x in names}) > 1):
        cause = f"{changed[0]} has other values" if changed else "the likelihoods differ"
        return f"the improper priors of {first} and {second} do not cancel, since {cause}"
    return ""


def ic(state: State, text: str) -> Result:
    main, rest = scan.partition(text, ",")
    spellings = ["BASEModel", "BAYESFactor", "diconly", "MARGLMethod"]
    options = Options(rest, "bayesstats ic", spellings, ["chains", "sepchains"])
    options.refuse_together("diconly", "basemodel", "bayesfactor", "marglmethod")
    fits = state.named(main.split())
    remarks = comparable(fits)
    base = options.text("basemodel") or next(iter(fits))
    base = ("_active" if "_active" in fits else "active") if base == "." else base
    if base not in fits:
        raise BridgeError(f"basemodel({base}) is not among the models: {listed(fits)}.")
    method, marginals, how = _marginals(fits, options)
    factors = marginals - marginals[list(fits).index(base)]
    as_ratio, only_dic = options.flag("bayesfactor"), options.flag("diconly")
    for place, name in enumerate(fits):
        if reason := _obstacle(fits, name, base):
            how.append(f"The Bayes factor of {name} is missing: {reason}.")
        factors[place] = math.nan if reason or name == base else factors[place]
    shown = {"dic": Shown("DIC"), "lml": Shown("log(ML)")}
    shown |= {"bf": Shown("BF")} if as_ratio else {"lbf": Shown("log(BF)")}
    columns = [np.array([fit.scalars["dic"] for fit in fits.values()]), marginals]
    values = np.column_stack([*columns, np.exp(factors) if as_ratio else factors])
    shown = {"dic": shown["dic"]} if only_dic else shown
    table = Table(list(fits), list(shown), values[:, : len(shown)])
    title = "Deviance information criterion" if only_dic else "Bayesian information criteria"
    return comparison_result(
        "bayesstats ic",
        fits,
        f"{title}\n\n{grid(table, shown)}",
        remarks + how * (not only_dic),
        {"ic": table},
        {"bayesfactor": int(as_ratio)},
        {"basemodel": base, "marglmethod": method},
    )


def _model_priors(text: str | None, count: int) -> Floats:
    given = decimal_list(text, "prior()", 0, 1) or [1 / count] * count
    if len(given) == count - 1 and sum(given) < 1:
        given.append(1 - sum(given))
    if len(given) != count or abs(sum(given) - 1) > 1e-6 or min(given) <= 0:
        raise BridgeError(
            f"prior() needs {count} positive probabilities that sum to 1, or all but the last."
        )
    return np.array(given)


def model(state: State, text: str) -> Result:
    main, rest = scan.partition(text, ",")
    options = Options(rest, "bayestest model", ["prior", "MARGLMethod"], ["chains", "sepchains"])
    fits = state.named(main.split())
    remarks = comparable(fits)
    priors = _model_priors(options.text("prior"), len(fits))
    method, marginals, how = _marginals(fits, options)
    odds = priors * np.exp(marginals - marginals.max())
    reasons = [_obstacle(fits, name, next(iter(fits))) for name in fits]
    reasons += [f"{x} has no log(ML)" for x, m in zip(fits, marginals, strict=True) if np.isnan(m)]
    if reason := next(filter(None, reasons), ""):
        odds *= math.nan
        how.append(f"P(M|y) is missing: {reason}.")
    shown = {"lml": Shown("log(ML)", 11, 4), "prior": Shown("P(M)", 11, 4)}
    shown |= {"posterior": Shown("P(M|y)", 11, 4)}
    table = Table(list(fits), list(shown), np.column_stack([marginals, priors, odds / odds.sum()]))
    text = f"Bayesian model tests\n\n{grid(table, shown)}"
    return comparison_result(
        "bayestest model", fits, text, remarks + how, {"test": table}, {}, {"marglmethod": method}
    )
