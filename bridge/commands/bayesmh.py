"""bayesmh and the bayes prefix: fit a model, or show the last one again."""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bridge import limits
from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.chains.diagnostics import diagnose
from bridge.commands import chain_files, describe
from bridge.commands.display import Display, named
from bridge.commands.estimates import Estimates
from bridge.commands.estimators import estimator_named, lowered
from bridge.commands.state import State
from bridge.errors import listed
from bridge.evaluators.routes import Routes
from bridge.formats.dataset import Dataset
from bridge.formats.draws.registry import Destination
from bridge.model.build import AnalysisStatement, Model, build_model
from bridge.model.observations import signature_of
from bridge.model.priors.influence import influential_defaults
from bridge.model.recipe import recipe_of
from bridge.model.variables import Remembered, Variables
from bridge.post import criteria
from bridge.post.marginal import Marginal, log_marginal_likelihood
from bridge.post.selection import without, without_effects
from bridge.post.summary import check_batch
from bridge.report.progress import Dots, TimeLeft
from bridge.report.result import Result, Table
from bridge.sampling import verdict
from bridge.sampling.driver import sample
from bridge.sampling.geometry import prepare
from bridge.sampling.methods import Attempt, Methods
from bridge.sampling.random_walk import ParameterBlock, resolve_blocks
from bridge.syntax.bayesmh import Bayesmh, parse_bayesmh
from bridge.syntax.evaluator import EvaluatorStatement
from bridge.syntax.model import Qualifiers
from bridge.syntax.prefix import Prefixed, parse_prefix
from bridge.syntax.reporting import Reporting, Saving


def run(state: State, text: str) -> Result:
    return _run(state, parse_bayesmh(text))


def run_prefix(state: State, text: str) -> Result:
    return _run(state, parse_prefix(text))


def run_lowered(state: State, command: Bayesmh) -> Result:
    return _run(state, command)


def _run(state: State, command: Bayesmh | Prefixed | Reporting) -> Result:
    if isinstance(command, Reporting):
        reporting, estimates = command, state.active()[0]
        if reporting.saving:
            check_saving(reporting.saving, state.data_file)
        result = estimates.result(reporting, [])
    else:
        with ExitStack() as cleanup:
            estimation = Estimation(state, command, cleanup)
            if (reporting := estimation.command.reporting).saving:
                count = estimation.command.simulation.chains
                check_saving(reporting.saving, state.data_file, count)
            if estimation.command.dry_run:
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


def _data_for(state: State, command: Bayesmh | Prefixed) -> tuple[Qualifiers, Dataset]:
    """A live host evaluates if, in and the weights itself."""
    if isinstance(command, Prefixed):
        statement, words = None, f"{command.text} {estimator_named(command.name).reads}"
        qualifiers = command.qualifiers
    else:
        statement, words, qualifiers = command.model, command.text, command.model.qualifiers
    if isinstance(statement, AnalysisStatement) and (own := statement.own_data()):
        return qualifiers, own
    is_evaluated = isinstance(statement, EvaluatorStatement)
    given = state.host.data_for(qualifiers, None if is_evaluated else words)
    qualifiers, data = given or (qualifiers, state.data)
    if isinstance(statement, EvaluatorStatement) and not (
        statement.equations or (data and data.columns)
    ):
        # A function of the parameters alone brings its own data.
        return Qualifiers(), Dataset({}, 1)
    return qualifiers, data or state.dataset()


class Estimation:
    """One command, from its data to its estimates."""

    def __init__(self, state: State, given: Bayesmh | Prefixed, cleanup: ExitStack) -> None:
        self._state, self._constants, host = state, Remembered(state.host), state.host
        qualifiers, data = _data_for(state, given)
        self._started, variables = time.perf_counter(), Variables(data, self._constants)
        if isinstance(given, Prefixed):
            given = lowered(replace(given, qualifiers=qualifiers), variables)
        self.command, self._settings = given, given.simulation
        self._progress = Dots(*self._settings.dots) if self._settings.dots else TimeLeft()
        statement = replace(given.model, qualifiers=qualifiers)
        self.routes: Routes | None = None
        if isinstance(statement, EvaluatorStatement):
            self.routes = Routes(statement, variables, host, self._progress)
            cleanup.callback(self.routes.program.close)
            self.model = self.routes.model
        else:
            asked = given.wrapped.defaults if given.wrapped else None
            self.model = build_model(statement, variables, asked)
        self._blocks = resolve_blocks(self._settings, self.model, given.wrapped is not None)
        for assignments in self._settings.initials.by_chain.values():
            for subjects, _ in assignments:
                self.model.parameters.positions_of(subjects, "has an initial value")
        self._display = Display.of(self.model, given)
        # Whatever is wrong with the reporting options shows now, and not after the run.
        nothing = np.empty((0, 0))
        self._kept = self._chains(np.empty((0, 0, len(self.model.names))), nothing, nothing)
        self._excluded = {*named(self._kept, given.excluded)}
        self._kept = without(self._kept, self._excluded)
        self._display.shown(self._kept, given.reporting)

    def _chains(self, draws: Floats, likelihood: Floats, posterior: Floats) -> Chains:
        parameters = self.model.parameters
        layout = list(map(str, parameters.declared))
        about: dict[str, Any] = {"aliases": parameters.variables.aliases}
        if hidden := [own.label for own in parameters.hidden]:
            about["effects"] = hidden
        sampled = Chains(self.model.names, draws, likelihood, posterior, layout, about)
        return self.model.with_derived(sampled)

    def dry_run(self) -> Result:
        model, command = self.model, self.command
        text = describe.model_summary(model, command, command.reporting.expressions)
        text = "\n\n".join(filter(None, [*describe.levels(model), text]))
        if command.reporting.block_summary:
            text += "\n\n" + describe.block_summary(model, self._blocks)
        notes = [*model.notes, *([self.routes.plan] if self.routes else [])]
        scalars: dict[str, float] = {"N": model.declared.sample.size, "k": len(model.names)}
        macros = describe.macros(model, command, self._kept.layout)
        return Result(macros.get("prefix", "bayesmh"), text, notes, scalars, macros)

    def _sampled(self) -> tuple[Methods, Attempt]:
        settings, state = self._settings, self._state
        cells = settings.chains * settings.draws * (len(self.model.names) + 2)
        limits.refuse_past(
            limits.CELLS, cells, "numbers to keep", " Lower mcmcsize(), or use thinning()."
        )
        check_batch(self.command.reporting, settings.draws)
        seed = state.next_seed() if settings.seed is None else settings.seed
        state.host.mark_sample(self.model.declared.sample, is_fitting=True)

        def setup(model: Model) -> Methods:
            return prepare(model, settings, seed, self._progress)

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
        model, command, settings, routes = self.model, self.command, self._settings, self.routes
        notes, blocks, run = model.notes + methods.starts.notes, self._blocks, attempt.run
        notes += routes.notes if routes else command.wrapped.notes if command.wrapped else []
        if settings.random_walk_options and attempt.method != "rwmh":
            options = listed(f"{name}()" for name in settings.random_walk_options)
            notes.append(f"{options} not needed: only method(rwmh) is tuned that way.")
        if settings.method != "rwmh":
            blocks = [replace(own, settings=replace(own.settings, gibbs=False)) for own in blocks]
        if attempt.method != "rwmh":
            blocks = [ParameterBlock(list(range(len(model.names))), settings.block_defaults, None)]
        has_likelihood = routes is None or routes.has_likelihood
        likelihood = run.log_likelihood if has_likelihood else run.log_likelihood * np.nan
        whole = self._chains(run.draws, likelihood, run.log_posterior)
        chains = without(whole, self._excluded)
        evaluations = methods.target.evaluations
        marginal = log_marginal_likelihood(model, methods, attempt)
        dic = criteria.deviance_information(whole, methods.target)
        by_laplace = criteria.laplace_metropolis(whole, methods.target)
        own = {
            "dic": np.where(bool(attempt.improper), np.nan, dic),
            "lmetropolis": np.where(bool(attempt.improper or self._excluded), np.nan, by_laplace),
        }
        scalars = _scalars(model, methods, attempt, marginal) | describe.prefix_scalars(command)
        scalars |= {"dic": float(own["dic"].mean()), "lml_lm": float(own["lmetropolis"].mean())}
        scalars |= {"evaluations": evaluations} | (routes.work if routes else {})
        main = without_effects(chains)
        starts = model.extended(attempt.starts)[:, np.isin(whole.names, main.names)]
        by_chain = Table(
            [str(chain + 1) for chain in range(settings.chains)],
            ["arate", *main.names],
            np.column_stack([run.acceptance, starts]),
        )
        estimates = Estimates(
            chains,
            attempt.diagnostics if attempt.names == main.names else diagnose(main.draws),
            scalars,
            describe.macros(model, command, chains.layout) | {"method": attempt.method},
            describe.model_summary(model, command),
            describe.model_summary(model, command, has_expressions=False),
            describe.block_summary(model, blocks),
            *describe.levels(model),
            by_chain,
            attempt.problems,
            [] if attempt.improper else _remarks(model, methods, attempt, scalars, has_likelihood),
            describe.level_labels(model) | self._state.host.labels,
            routes.description if routes else "",
            self._display,
            own,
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
            recipe=recipe_of(model, command.model.qualifiers, self._constants.kept),
            unnormalised=None if hides_prior else marginal.unnormalised,
        )
        scalars["seconds"] = methods.finished - self._started
        return estimates, notes


def _remarks(
    model: Model,
    methods: Methods,
    attempt: Attempt,
    scalars: dict[str, float],
    has_likelihood: bool,
) -> list[str]:
    remarks = attempt.notes + verdict.doubtful_means(attempt.judged, attempt.names)
    remarks += influential_defaults(model.priors, attempt.run.draws, model.declared.sample.size)
    if attempt.problems:
        return remarks
    if attempt.method != "conjugate" and not attempt.discrete:
        remarks += verdict.several_modes(methods.survey.modes)
    if not has_likelihood:
        remarks.append("DIC is missing: evaluator() gives no likelihood apart from the prior.")
    elif np.isnan(scalars["dic"]):
        remarks.append("DIC is missing: the posterior mean fits worse than a typical draw.")
    return remarks


def _scalars(
    model: Model, methods: Methods, attempt: Attempt, marginal: Marginal
) -> dict[str, float]:
    settings, target, matrices = methods.settings, methods.target, model.parameters.matrices
    scalars: dict[str, float] = {
        "N": model.declared.sample.size if model.declared.outcomes else np.nan,
        "N_dropped": model.declared.sample.dropped,
        "k": target.dimension,
        "k_sc": target.dimension - sum(len(own.members) for own in matrices.values()),
        "k_mat": len(matrices),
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
        "lml": marginal.value,
        "lml_se": marginal.error,
    }
    if model.parameters.effects:
        scalars["k_re"] = model.parameters.effect_count
    if attempt.divergences is not None:
        scalars["divergences"] = attempt.divergences
    return scalars
