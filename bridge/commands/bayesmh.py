"""bayesmh: fit a model, or show the last one again."""

import time
from pathlib import Path

import numpy as np

from bridge import limits
from bridge.chains.chains import Chains
from bridge.commands import describe
from bridge.commands.estimates import Estimates
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats import files
from bridge.formats.simulation import simulation_path, write_simulation
from bridge.model.build import Model, build_model
from bridge.post import criteria
from bridge.post.marginal import log_marginal_likelihood
from bridge.post.summary import check_batch
from bridge.report.progress import Dots, TimeLeft
from bridge.report.result import Result, Table, json_number
from bridge.sampling import verdict
from bridge.sampling.driver import sample
from bridge.sampling.geometry import prepare
from bridge.sampling.methods import Attempt, Methods
from bridge.sampling.random_walk import ParameterBlock, resolve_blocks
from bridge.syntax.bayesmh import Bayesmh, Reporting, Saving, parse_bayesmh


def run(state: State, text: str) -> Result:
    command = parse_bayesmh(text)
    reporting = command if isinstance(command, Reporting) else command.reporting
    if reporting.saving:
        check_saving(reporting.saving, state.data_file)
    if isinstance(command, Reporting):
        if state.estimates is None:
            raise BridgeError("There are no results to replay. Fit a model first: bayesmh y x, ...")
        estimates, notes = state.estimates, list[str]()
    else:
        started = time.perf_counter()
        model = build_model(command.model, state.dataset())
        blocks = resolve_blocks(command.simulation, model.parameters)
        if command.dry_run:
            return _dry_run(command, model, blocks)
        seed = state.next_seed() if command.simulation.seed is None else command.simulation.seed
        estimates, notes = _fit(command, model, blocks, seed, started)
        state.estimates = estimates
    result = estimates.result(reporting, notes)
    if reporting.saving:
        path = save(estimates.chains, reporting.saving)
        result.macros["filename"] = str(path)
        result.notes.append(f"File {path} saved.")
    return result


def check_saving(saving: Saving, data_file: Path | None) -> None:
    path = simulation_path(saving.path)
    with files.system_errors("write", path):
        if data_file and data_file.exists() and path.exists() and path.samefile(data_file):
            raise BridgeError(
                f"Saving the draws as {path} would overwrite the data. Use another name."
            )
    files.check_writable(path, saving.replace)


def save(chains: Chains, saving: Saving) -> Path:
    path = simulation_path(saving.path)
    write_simulation(chains, path, saving.replace)
    return path


def _dry_run(command: Bayesmh, model: Model, blocks: list[ParameterBlock]) -> Result:
    for assignments in command.simulation.initials.by_chain.values():
        for subjects, _ in assignments:
            model.parameters.positions_of(subjects, "has an initial value")
    text = describe.model_summary(model)
    if command.reporting.block_summary:
        text += "\n\n" + describe.block_summary(model, blocks)
    scalars: dict[str, float] = {"N": model.declared.sample.size, "k": len(model.names)}
    return Result("bayesmh", text, list(model.notes), scalars, describe.macros(model, command.text))


def _fit(
    command: Bayesmh, model: Model, blocks: list[ParameterBlock], seed: int, started: float
) -> tuple[Estimates, list[str]]:
    settings = command.simulation
    cells = settings.chains * settings.draws * (len(model.names) + 2)
    limits.refuse_past(
        limits.CELLS, cells, "numbers to keep", " Lower mcmcsize(), or use thinning()."
    )
    check_batch(command.reporting, settings.draws)
    target, starts = prepare(model, settings, seed)
    progress = Dots(*settings.dots) if settings.dots else TimeLeft()
    methods = Methods(target, starts, settings, seed, progress)
    try:
        attempt = sample(methods, blocks)
    finally:
        progress.close()

    notes = model.notes + starts.notes
    if settings.random_walk_options and attempt.method != "rwmh":
        options = listed(f"{name}()" for name in settings.random_walk_options)
        notes.append(f"{options} not needed: only method(rwmh) is tuned that way.")
    if attempt.method != "rwmh":
        blocks = [ParameterBlock(list(range(target.dimension)), settings.block_defaults, None)]
    layout = [str(parameter) for parameter in model.parameters.declared]
    run = attempt.run
    chains = Chains(model.names, run.draws, run.log_likelihood, run.log_posterior, layout)
    scalars = _scalars(model, methods, attempt, chains)
    macros = describe.macros(model, command.text) | {"method": attempt.method}
    chains.metadata.update(
        command=command.text,
        method=attempt.method,
        data_sha256=model.data_hash(),
        problems=attempt.problems,
        scalars={name: json_number(value) for name, value in scalars.items()},
    )
    scalars["seconds"] = methods.finished - started
    by_chain = Table(
        [str(chain + 1) for chain in range(settings.chains)],
        ["arate", *model.names],
        np.column_stack([run.acceptance, attempt.starts]),
    )
    estimates = Estimates(
        chains,
        attempt.diagnostics,
        scalars,
        macros,
        describe.model_summary(model),
        describe.block_summary(model, blocks),
        by_chain,
        attempt.problems,
        [] if attempt.improper else _remarks(methods, attempt, scalars),
        describe.level_labels(model),
    )
    return estimates, notes


def _remarks(methods: Methods, attempt: Attempt, scalars: dict[str, float]) -> list[str]:
    remarks = attempt.notes + verdict.doubtful_means(attempt.diagnostics, attempt.names)
    if attempt.problems:
        return remarks
    if attempt.method != "conjugate":
        remarks += verdict.several_modes(methods.survey.modes)
    if np.isnan(scalars["dic"]):
        remarks.append("DIC is missing: the posterior mean fits worse than a typical draw.")
    return remarks


def _scalars(model: Model, methods: Methods, attempt: Attempt, chains: Chains) -> dict[str, float]:
    settings, target = methods.settings, methods.target
    evaluations = target.evaluations
    lml, lml_se = log_marginal_likelihood(model, methods, attempt)
    scalars: dict[str, float] = {
        "N": model.declared.sample.size,
        "N_dropped": model.declared.sample.dropped,
        "k": target.dimension,
        "mcmcsize": settings.draws,
        "burnin": settings.burnin,
        "thinning": settings.thinning,
        "mcmciter": settings.iterations,
        "nchains": settings.chains,
        "seed": methods.seed,
        "repeat": methods.starts.tries,
        "converged": int(not attempt.problems),
        "arate": float(attempt.run.acceptance.mean()),
        "dic": np.nan if attempt.improper else criteria.deviance_information(chains, target),
        "lml": lml,
        "lml_se": lml_se,
        "lml_lm": np.nan if attempt.improper else criteria.laplace_metropolis(chains),
        "evaluations": evaluations,
    }
    if attempt.divergences is not None:
        scalars["divergences"] = attempt.divergences
    return scalars
