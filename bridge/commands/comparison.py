"""Compare fits by their marginal likelihoods: bayesstats ic and bayestest model."""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from bridge.arrays import Floats
from bridge.commands.estimates import Estimates
from bridge.commands.improper_priors import find_obstacle
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.model.observations import changed_variables, difference
from bridge.report.estimates import paragraphs
from bridge.report.posterior import Shown, grid
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.options import Options, decimal_list, number_list
from bridge.syntax.reporting import marginal_method

_METHODS = {
    "default": "by importance or bridge sampling",
    "lmetropolis": "by the Laplace-Metropolis approximation",
    "hmean": "by the harmonic mean, which is unreliable",
}
_SHARED = ["MARGLMethod", "chains", "SEPCHAINS"]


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


def _chain_sets(fits: Mapping[str, Estimates], options: Options) -> dict[str, list[int] | None]:
    """The chains of each table, by what follows its name. None stands for all of each fit."""
    asked, fewest = (
        options.text("chains") or "_all",
        min(len(x.chains.draws) for x in fits.values()),
    )
    numbers = list(range(1, fewest + 1)) if asked == "_all" else number_list(asked)
    if not all(1 <= number <= fewest for number in numbers):
        raise BridgeError(f"chains({asked}): not every fit has those chains.")
    if options.flag("sepchains"):
        return {f"_chain{number}": [number] for number in numbers}
    return {"": None if asked == "_all" else numbers}


def _count_chains(fits: Mapping[str, Estimates], options: Options) -> list[int]:
    """Return how many of each fit's chains a table rests on."""
    numbers = next(iter(_chain_sets(fits, options).values()))
    return [len(numbers or fit.chains.draws) for fit in fits.values()]


def _titled(title: str, suffix: str, table: Table, shown: Mapping[str, Shown]) -> str:
    return f"{title}{suffix.replace('_chain', ', chain ')}\n\n{grid(table, shown)}"


def _how(fits: Mapping[str, Estimates], method: str) -> list[str]:
    remark = f"Marginal likelihood (ML) is computed {_METHODS[method]}"
    error = np.fmax.reduce([fit.scalars["lml_se"] for fit in fits.values()])
    if method == "default" and math.isfinite(error):
        remark += f". The Monte Carlo error of log(ML) is at most {error:.2g}"
    return [f"{remark}."]


def _obstacle(fits: Mapping[str, Estimates], first: str, second: str) -> str:
    """An improper prior has an arbitrary constant, which cancels only if both models have it."""
    pair = {name: fits[name].chains.metadata for name in (first, second)}
    return find_obstacle(pair) if first != second else ""


def ic(state: State, text: str) -> Result:
    main, rest = scan.partition(text, ",")
    spellings = ["BASEModel", "BAYESFactor", "diconly", *_SHARED]
    options = Options(rest, "bayesstats ic", spellings)
    options.refuse_together("diconly", "basemodel", "bayesfactor", "marglmethod")
    fits = state.named(main.split())
    remarks = comparable(fits)
    base = options.text("basemodel") or next(iter(fits))
    base = ("_active" if "_active" in fits else "active") if base == "." else base
    if base not in fits:
        raise BridgeError(f"basemodel({base}) is not among the models: {listed(fits)}.")
    method, as_ratio, only_dic = (
        marginal_method(options),
        *map(options.flag, ("bayesfactor", "diconly")),
    )
    reasons = {name: _obstacle(fits, name, base) for name in fits}
    how = [f"The Bayes factor of {name} is missing: {why}." for name, why in reasons.items() if why]
    shown = {"dic": Shown("DIC"), "lml": Shown("log(ML)")}
    shown |= {"bf": Shown("BF")} if as_ratio else {"lbf": Shown("log(BF)")}
    shown = {"dic": shown["dic"]} if only_dic else shown
    title = "Deviance information criterion" if only_dic else "Bayesian information criteria"
    tables = {}
    for suffix, numbers in _chain_sets(fits, options).items():
        dic, marginals = (
            np.array([fit.criterion(x, numbers) for fit in fits.values()]) for x in ("dic", method)
        )
        factors = marginals - marginals[list(fits).index(base)]
        factors[[bool(why) or name == base for name, why in reasons.items()]] = math.nan
        values = np.column_stack([dic, marginals, np.exp(factors) if as_ratio else factors])
        tables[suffix] = Table(list(fits), list(shown), values[:, : len(shown)])
    counts = _count_chains(fits, options)
    return comparison_result(
        "bayesstats ic",
        fits,
        "\n\n".join(_titled(title, *own, shown) for own in tables.items()),
        remarks + (_how(fits, method) + _pooled(options) + how) * (not only_dic),
        {f"ic{suffix}": table for suffix, table in tables.items()},
        {"bayesfactor": int(as_ratio), "nchains": max(counts)},
        {"basemodel": base, "marglmethod": method, "chaincounts": " ".join(map(str, counts))},
    )


def _pooled(options: Options) -> list[str]:
    note = "log(ML) rests on all chains. For each chain's own, give marglmethod(lmetropolis)."
    return [note] * bool({"chains", "sepchains"} & {*options} and "marglmethod" not in options)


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
    options = Options(rest, "bayestest model", ["prior", *_SHARED])
    fits = state.named(main.split())
    remarks = comparable(fits)
    priors = _model_priors(options.text("prior"), len(fits))
    method, tables = marginal_method(options), {}
    reasons = [_obstacle(fits, name, next(iter(fits))) for name in fits]
    reasons += [
        f"{x} has no log(ML)" for x, fit in fits.items() if math.isnan(fit.criterion(method))
    ]
    reason = next(filter(None, reasons), "")
    shown = {"lml": Shown("log(ML)", 11, 4), "prior": Shown("P(M)", 11, 4)}
    shown |= {"posterior": Shown("P(M|y)", 11, 4)}
    for suffix, numbers in _chain_sets(fits, options).items():
        marginals = np.array([fit.criterion(method, numbers) for fit in fits.values()])
        odds = priors * np.exp(marginals - marginals.max()) * (math.nan if reason else 1)
        values = np.column_stack([marginals, priors, odds / odds.sum()])
        tables[suffix] = Table(list(fits), list(shown), values)
    counts = _count_chains(fits, options)
    return comparison_result(
        "bayestest model",
        fits,
        "\n\n".join(_titled("Bayesian model tests", *own, shown) for own in tables.items()),
        [
            *remarks,
            *_how(fits, method),
            *_pooled(options),
            *[f"P(M|y) is missing: {reason}."] * bool(reason),
        ],
        {f"test{suffix}": table for suffix, table in tables.items()},
        {"nchains": max(counts)},
        {"marglmethod": method, "chaincounts": " ".join(map(str, counts))},
    )
