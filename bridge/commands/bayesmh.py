"""bayesmh: fit a model, or show the last one again."""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bridge import limits
from bridge.chains.chains import Chains
from bridge.commands import chain_files, describe
from bridge.commands.estimates import Estimates
from bridge.commands.state import State
from bridge.errors import listed
from bridge.evaluators.routes import Routes
from bridge.formats.dataset import Dataset
from bridge.formats.draws.registry import Destination
from bridge.model.build import Model, build_model
from bridge.model.observations import signature_of
from bridge.model.outlook import recipe_of
from bridge.model.variables import Variables
from bridge.post import criteria
from bridge.post.marginal import Marginal, log_marginal_likelihood
from bridge.post.summary import check_batch
from bridge.report.progress import Dots, TimeLeft
from bridge.report.result import Result, Table
from bridge.sampling import verdict
from bridge.sampling.driver import sample
from bridge.sampling.geometry import prepare
from bridge.sampling.methods import Attempt, Methods
from bridge.sampling.random_walk import ParameterBlock, resolve_blocks
from bridge.syntax.bayesmh import Bayesmh, Reporting, Saving, parse_bayesmh
from bridge.syntax.evaluator import EvaluatorStatement
from bridge.syntax.model import Qualifiers


def run(state: State, text: str) -> Result:
    command = parse_bayesmh(text)
    reporting = command if isinstance(command, Reporting) else command.reporting
    if reporting.saving:
        count = 0 if isinstance(command, Reporting) else command.simulation.chains
        check_saving(reporting.saving, state.data_file, count)
    if isinstance(command, Reporting):
        estimates = state.active()[0]
        result = estimates.result(reporting, [])
    else:
        with ExitStack() as cleanup:
            estimation = Estimation(state, command, cleanup)
            if command.dry_run:
                return estimation.dry_run()
            estimates, notes = estimation.fit()
        result = estimates.result(reporting, notes)
        state.estimates, state.posted = estimates, result
    if reporting.saving:
        path, notes = save(estimates.chains, reporting.saving)
        result.macros["filename"] = state.active()[1].macros["filename"] = str(path)
        result.notes.extend(notes)
    return result


def check_saving(saving: Saving, data_file: Path | None, chain_count: int = 0) -> None:
    destination = Destination.of(saving.path, None, saving.replace)
    destination.check(list(range(1, chain_count + 1)), [data_file] if data_file else [])


def save(chains: Chains, saving: Saving) -> chain_files.Saved:
    return chain_files.save(chains, Destination.of(saving.path, None, saving.replace), None)


class Estimation:
    """One command, from its data to its estimates."""

    def __init__(self, state: State, command: Bayesmh, cleanup: ExitStack) -> None:
        self._state, self._command, self._settings = state, command, command.simulation
        self._progress = Dots(*self._settings.dots) if self._settings.dots else TimeLeft()
        statement, host = command.model, state.host
        evaluated = isinstance(statement, EvaluatorStatement)
        given = host.data_for(statement.qualifiers, None if evaluated else command.text)
        qualifiers, data = given or (statement.qualifiers, state.data)
        if (
            isinstance(statement, EvaluatorStatement)
            and not statement.equations
            and not (data and data.columns)
        ):
            # A function of the parameters alone brings its own data.
            qualifiers, data = Qualifiers(), Dataset({}, 1)
        data = data or state.dataset()
        self._started = time.perf_counter()
        statement, variables = replace(statement, qualifiers=qualifiers), Variables(data, host)
        self.routes: Routes | None = None
        if isinstance(statement, EvaluatorStatement):
            self.routes = Routes(statement, variables, host, self._progress)
            cleanup.callback(self.routes.program.close)
            self.model = self.routes.model
        else:
            self.model = build_model(statement, variables)
        self._blocks = resolve_blocks(self._settings, self.model.parameters)
        for assignments in self._settings.initials.by_chain.values():
            for subjects, _ in assignments:
                self.model.parameters.positions_of(subjects, "has an initial value")

    def dry_run(self) -> Result:
        model, command = self.model, self._command
        text = describe.model_summary(model, command)
        if command.reporting.block_summary:
            text += "\n\n" + describe.block_summary(model, self._blocks)
        notes = [*model.notes, *([self.routes.plan] if self.routes else [])]
        scalars: dict[str, float] = {"N": model.declared.sample.size, "k": len(model.names)}
        return Result("bayesmh", text, notes, scalars, describe.macros(model, command))

    def _sampled(self) -> tuple[Methods, Attempt]:
        settings, state = self._settings, self._state
        cells = settings.chains * settings.draws * (len(self.model.names) + 2)
        limits.refuse_past(
            limits.CELLS, cells, "numbers to keep", " Lower mcmcsize(), or use thinning()."
        )
        check_batch(self._command.reporting, settings.draws)
        seed = state.next_seed() if settings.seed is None else settings.seed
        state.host.begin_fit(self.model.declared.sample)

        def setup(model: Model) -> Methods:
            return Methods(*prepare(model, settings, seed), settings, seed, self._progress)

        try:
            if self.routes:
                found = self.routes.fit(setup, partial(sample, blocks=self._blocks))
                self.model = self.routes.model
                return found
            return (methods := setup(self.model)), sample(methods, self._blocks)
        finally:
            self._progress.close()

    def fit(self) -> tuple[Estimates, list[str]]:
        methods, attempt = self._sampled()
        model, command, settings, routes = self.model, self._command, self._settings, self.routes
        notes, blocks, run = model.notes + methods.starts.notes, self._blocks, attempt.run
        notes += routes.notes if routes else []
        if settings.random_walk_options and attempt.method != "rwmh":
            options = listed(f"{name}()" for name in settings.random_walk_options)
            notes.append(f"{options} not needed: only method(rwmh) is tuned that way.")
        if attempt.method != "rwmh":
            blocks = [ParameterBlock(list(range(len(model.names))), settings.block_defaults, None)]
        has_likelihood = routes is None or routes.has_likelihood
        likelihood = run.log_likelihood if has_likelihood else run.log_likelihood * np.nan
        layout = [str(parameter) for parameter in model.parameters.declared]
        chains = Chains(model.names, run.draws, likelihood, run.log_posterior, layout)
        evaluations = methods.target.evaluations
        marginal = log_marginal_likelihood(model, methods, attempt)
        scalars = _scalars(model, methods, attempt, chains, marginal)
        scalars |= {"evaluations": evaluations} | (routes.work if routes else {})
        by_chain = Table(
            [str(chain + 1) for chain in range(settings.chains)],
            ["arate", *model.names],
            np.column_stack([run.acceptance, attempt.starts]),
        )
        estimates = Estimates(
            chains,
            attempt.diagnostics,
            scalars,
            describe.macros(model, command) | {"method": attempt.method},
            describe.model_summary(model, command),
            describe.block_summary(model, blocks),
            by_chain,
            attempt.problems,
            [] if attempt.improper else _remarks(methods, attempt, scalars, has_likelihood),
            describe.level_labels(model) | self._state.host.labels,
            routes.description if routes else "",
            (model.parameters.variables.data.row_order, model.declared.sample.scope.rows),
            model,
        )
        hides_prior = (
            isinstance(command.model, EvaluatorStatement) and command.model.gives_posterior
        )
        chains.metadata.update(
            estimates.description(),
            data_sha256=model.data_hash(),
            observations=signature_of(model),
            recipe=recipe_of(model, command.model),
            unnormalised=None if hides_prior else marginal.unnormalised,
        )
        scalars["seconds"] = methods.finished - self._started
        return estimates, notes


def _remarks(
    methods: Methods, attempt: Attempt, scalars: dict[str, float], has_likelihood: bool
) -> list[str]:
    remarks = attempt.notes + verdict.doubtful_means(attempt.diagnostics, attempt.names)
    if attempt.problems:
        return remarks
    if attempt.method != "conjugate":
        remarks += verdict.several_modes(methods.survey.modes)
    if not has_likelihood:
        remarks.append("DIC is missing: evaluator() gives no likelihood apart from the prior.")
    elif np.isnan(scalars["dic"]):
        remarks.append("DIC is missing: the posterior mean fits worse than a typical draw.")
    return remarks


def _scalars(
    model: Model, methods: Methods, attempt: Attempt, chains: Chains, marginal: Marginal
) -> dict[str, float]:
    settings, target = methods.settings, methods.target
    scalars: dict[str, float] = {
        "N": model.declared.sample.size if model.declared.outcomes else np.nan,
        "N_dropped": model.declared.sample.dropped,
        "k": target.dimension,
        "k_sc": target.dimension,
        "k_mat": 0,
        "n_eq": len(model.declared.outcomes),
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
        "lml": marginal.value,
        "lml_se": marginal.error,
        "lml_lm": np.nan if attempt.improper else criteria.laplace_metropolis(chains),
    }
    if attempt.divergences is not None:
        scalars["divergences"] = attempt.divergences
    return scalars
