"""bayesbart: treatment effects by Bayesian additive regression trees."""

import time
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from bridge import limits
from bridge.analyses.bart import sampler
from bridge.analyses.bart.effects import averages
from bridge.analyses.bart.study import Study, atoms_of, study_of
from bridge.analyses.bart.usage import inclusion
from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.chains.diagnostics import diagnose
from bridge.commands.analyses.bart_fit import BartFit
from bridge.commands.analyses.bart_views import View
from bridge.commands.saving import apply_saving, check_saving
from bridge.commands.state import Analysis, State
from bridge.commands.supervision import progress_for
from bridge.errors import BridgeError, listed
from bridge.model.sample import select_sample
from bridge.model.variables import Variables
from bridge.post.summary import check_batch
from bridge.report.result import Result, json_number
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.verdict import mixing_problems
from bridge.syntax import scan
from bridge.syntax.model import split_qualifiers
from bridge.syntax.options import Options, each_option
from bridge.syntax.reporting import Reporting, parse_reporting
from bridge.syntax.simulation import parse_simulation

_REPORTING = [
    *("CLEVel", "hpd", "batch", "corrlag", "corrtol", "SAVing", "title"),
    *("NOFVLABel", "NOTABle", "NOHEADer"),
]
OPTIONS = [
    *("TReatment", "CONtrol", "LIKELihood", "POPulation", "trees", "EFFECTTRees"),
    *("MCMCSize", "BURNin", "THINning", "nchains", "rseed", "seed", "dots", "nodots", *_REPORTING),
]
_CHAINS, _DRAWS, _TREES, _EFFECT_TREES, _MOST_TREES = 4, 250, 50, 20, 1000
_MOST_KEPT_TREES = 20_000_000
_MOST_WORK_AGAIN = 15_000_000
"""Of a chain: its sweeps times its rows, with 100 rows for the fixed cost of a sweep."""
_RARE, _SHARE_WITHOUT_OVERLAP = 0.05, 0.1
"""A row lacks overlap if its propensity for a treatment is below the first, as a part of that
treatment's share of the rows."""


def run(state: State, text: str) -> Result:
    main, rest = scan.partition(text, ",")
    word, after = scan.first_word(text)
    is_fitting = any(scan.spelt(x, ["TReatment"]) for x, _ in each_option(rest or "", "bayesbart"))
    if not is_fitting and (kind := scan.spelt(word, ["INCLusion", "DEPendence"])):
        return View(state, "bayesbart", kind, after).table()
    if main and not is_fitting:
        raise BridgeError("bayesbart needs the treatment: bayesbart y xvars, treatment(z).")
    options = Options(rest, "bayesbart", OPTIONS if is_fitting else _REPORTING)
    reporting = parse_reporting(options)
    if is_fitting:
        result = _fitted(state, main, options, reporting, f"bayesbart {text}")
    else:
        result = BartFit.of(state).result(reporting, [])
    return apply_saving(state, result, reporting.saving)


def _settings(options: Options, rows: int) -> sampler.Settings:
    """Sweeps of few rows are cheap, and their averages mix more slowly, so more are skipped."""
    given, usual_thinning = (
        parse_simulation(options),
        int(np.clip(round((5000 / rows) ** 0.5), 1, 8)),
    )
    return sampler.Settings(
        chains=given.chains if "nchains" in options else _CHAINS,
        draws=given.draws if "mcmcsize" in options else _DRAWS,
        burnin=given.burnin if "burnin" in options else 50 + 50 * usual_thinning,
        thinning=given.thinning if "thinning" in options else usual_thinning,
        trees=options.integer("trees", 1, _MOST_TREES) or _TREES,
        effect_trees=options.integer("effecttrees", 1, _MOST_TREES) or _EFFECT_TREES,
        seed=given.seed or 0,
    )


def _longer(settings: sampler.Settings, options: Options, rows: int) -> sampler.Settings | None:
    """For another try, unless the user chose the sizes or it would take very long."""
    longer = replace(settings, burnin=4 * settings.burnin, thinning=4 * settings.thinning)
    is_chosen = {"mcmcsize", "burnin", "thinning", "nchains"} & {*options}
    return None if is_chosen or longer.iterations * (rows + 100) > _MOST_WORK_AGAIN else longer


def _refuse_too_much(settings: sampler.Settings, study: Study, rows: int) -> None:
    others = len(study.treatment.levels) - 1
    trees = settings.trees + others * settings.effect_trees
    kept, remedy = settings.chains * settings.draws * trees, " Lower mcmcsize(), or use thinning()."
    limits.refuse_past(_MOST_KEPT_TREES, kept, "trees to keep", remedy)
    cells = rows * (2 * trees + (5 + 2 * others) * len(study.owners))
    limits.refuse_past(limits.CELLS, cells, "numbers for the trees to work on", " Use fewer rows.")


def _likelihood(options: Options) -> str | None:
    if (word := options.text("likelihood")) not in (None, "normal", "probit"):
        raise BridgeError(f"likelihood() of bayesbart takes normal or probit, not {word}.")
    return word


def _fitted(state: State, main: str, options: Options, reporting: Reporting, line: str) -> Result:
    varlist, written = split_qualifiers(main)
    if written.weight:
        raise BridgeError("Weights are not supported by bayesbart.")
    treatment = options.text("treatment") or ""
    qualifiers, data = state.data_for(written, f"{varlist} {treatment}")
    atoms = atoms_of(varlist, treatment, variables := Variables(data, state.host))
    sample = select_sample(variables, qualifiers, atoms)
    scope, population = sample.scope, options.flag("population")
    study, notes = study_of(atoms, scope, _likelihood(options), options.text("control"))
    settings = _settings(options, sample.size)
    _refuse_too_much(settings, study, sample.size)
    check_batch(reporting, settings.draws)
    if reporting.saving:
        check_saving(reporting.saving, state.data_file, settings.chains)
    sampler.library()
    if not {"rseed", "seed"} & {*options}:
        settings = replace(settings, seed=state.next_seed())
    state.host.mark_sample(sample, is_fitting=True)
    first = settings

    started, asked = time.perf_counter(), parse_simulation(options).supervision
    y, x, arms = study.outcome.columns(scope)[0], study.x(scope), study.treatment.places(scope)
    while True:
        with closing(progress_for(asked)) as progress:
            drawn = sampler.sample(y, x, study.owners, arms, study.is_binary, settings, progress)
        chains = _chains(drawn, study, x, arms, settings, population)
        if not chains.metadata["problems"] or not (longer := _longer(settings, options, len(y))):
            break
        settings = longer
    if settings != first:
        notes.append(
            f"The chains mixed slowly, and were run again with burnin({settings.burnin}) and "
            f"thinning({settings.thinning})."
        )
    chains.metadata["scalars"] |= {"N": sample.size, "N_dropped": sample.dropped}
    chains.metadata["bart"] |= {
        "qualifiers": [written.condition and written.condition.text, written.rows, None],
        "macros": _macros(study, chains, line, population),
    }
    fit = BartFit(chains)
    result = fit.result(reporting, sample.notes + notes)
    result.scalars["seconds"] = time.perf_counter() - started
    state.loaded, state.estimates, state.posted = chains, None, None
    state.analysis = Analysis(chains, fit.returned(result), (data.row_order, scope.rows))
    return result


def _macros(study: Study, chains: Chains, line: str, population: bool) -> dict[str, str]:
    return {
        "cmd": "bayesbart",
        "cmdline": line,
        "method": "bart",
        "likelihood": "probit" if study.is_binary else "normal",
        "depvar": study.outcome.name,
        "treatment": study.treatment.name,
        "control": str(next(iter(study.treatment.levels))),
        "covariates": " ".join(own.name for own in study.covariates),
        "average": "population" if population else "sample",
        "parnames": " ".join(chains.names),
    }


def _chains(
    drawn: sampler.Run,
    study: Study,
    x: Floats,
    arms: Ints,
    settings: sampler.Settings,
    population: bool,
) -> Chains:
    """The verdict is on the averages. With many rows no BART sampler mixes over single trees."""
    rng = stream(settings.seed, Purpose.PREDICTION) if population else None
    treatment, shape = study.treatment, (settings.chains, settings.draws)
    levels = [f"{level}.{treatment.name}" for level in treatment.levels]
    names = [f"{kind}:{own}" for kind in ("ATE", "ATET") for own in levels[1:]]
    names += [f"POmean:{own}" for own in levels]
    draws = np.vstack(averages(drawn.forest, x, arms, rng)).T.reshape(*shape, -1)
    problems = mixing_problems(diagnose(draws), names)
    problems += ["raise burnin() and thinning()"] * bool(problems)
    remarks = [_meaning(study, population), *_overlap(drawn, study, x, arms)]
    if not study.is_binary:
        sigma = drawn.sigma.reshape(*shape, 1)
        if not problems and (slow := mixing_problems(diagnose(sigma), ["sigma"])):
            remarks.append(
                f"The averages have converged, but {'; '.join(slow)}. Before you report it or the "
                "intervals of single rows, raise burnin() and thinning()."
            )
        names, draws = [*names, "sigma"], np.dstack([draws, sigma])
    used = inclusion(drawn.forest, study, x, arms)
    cells = [list(map(json_number, row)) for row in used.values.tolist()]
    about: dict[str, Any] = {
        "problems": problems,
        "scalars": {
            **{"k": len(names), "k_levels": len(levels), "converged": int(not problems)},
            **{"nchains": settings.chains, "mcmcsize": settings.draws, "seed": settings.seed},
            **{"burnin": settings.burnin, "thinning": settings.thinning},
            **{"trees": settings.trees, "effecttrees": settings.effect_trees},
        },
        "shown": {
            "level_labels": {
                k: x[:32] for k, x in zip(levels, treatment.levels.values(), strict=True)
            },
            "remarks": remarks,
        },
        "bart": {
            "study": study.description(),
            "forest": drawn.forest.description(),
            "inclusion": [used.rows, used.columns, cells],
        },
    }
    return Chains(
        names, draws, drawn.log_likelihood.reshape(shape), np.full(shape, np.nan), names, about
    )


def _meaning(study: Study, population: bool) -> str:
    whom = (
        "the population that the rows are a sample of" if population else "the rows of this sample"
    )
    kind = "differences in probability" if study.is_binary else "differences in means"
    return (
        f"Effects are {kind}, averaged over {whom}; for ATET, over those given that treatment. "
        "They are causal only if the covariates hold every confounder."
    )


def _overlap(drawn: sampler.Run, study: Study, x: Floats, arms: Ints) -> list[str]:
    shares = np.bincount(arms) / len(arms)
    lacking = (drawn.forest.inputs.propensity.at(x) < _RARE * shares[:, None]).mean(axis=1)
    found = [
        f"{share:.0%} of the rows had almost no chance of {study.treatment.name} = {label}"
        for label, share in zip(study.treatment.levels.values(), lacking, strict=True)
        if share > _SHARE_WITHOUT_OVERLAP
    ]
    return [f"Overlap is poor: {listed(found)}. Effects there are extrapolated."] * bool(found)
