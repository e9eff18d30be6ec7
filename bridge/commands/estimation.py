"""One command of estimation, from its data to its estimates."""

import hashlib
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bridge import storage
from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.chains.diagnostics import diagnose
from bridge.commands import describe
from bridge.commands.display import Display, named
from bridge.commands.estimates import Estimates
from bridge.commands.estimators import estimator_named, lowered
from bridge.commands.identity import Soundings, outermost
from bridge.commands.state import State
from bridge.commands.supervision import claimed, deadline_of, notes_on
from bridge.errors import BridgeError, listed
from bridge.evaluators.host import Host
from bridge.evaluators.routes import Routes
from bridge.formats.dataset import Dataset
from bridge.model import editions
from bridge.model.adjustment import ADJUSTMENT, sampler_draws
from bridge.model.build import AnalysisStatement, Model, build_model
from bridge.model.collinearity import find_flat_equations
from bridge.model.observations import signature_of
from bridge.model.priors.influence import influential_defaults
from bridge.model.recipe import recipe_of
from bridge.model.variables import Remembered, Variables
from bridge.post import criteria
from bridge.post.marginal import SCALED, Marginal, log_marginal_likelihood
from bridge.post.roles import measure_roles
from bridge.post.sandwich import Sandwich, adjust_draws, find_sandwich
from bridge.post.selection import without, without_effects
from bridge.post.summary import check_batch
from bridge.report.result import Result, Table
from bridge.sampling.attempt import INTERRUPTED, Attempt
from bridge.sampling.blocks import ParameterBlock, resolve_blocks
from bridge.sampling.checkpoint import Checkpoint
from bridge.sampling.continuation import Earlier, Resumable, finished, interrupted
from bridge.sampling.geometry import prepare
from bridge.sampling.methods import Methods
from bridge.sampling.runs import Run, Supervisor
from bridge.sampling.saved import as_text, from_text
from bridge.sampling.streams import Purpose, stream
from bridge.syntax import scan
from bridge.syntax.bayesmh import Bayesmh
from bridge.syntax.evaluator import EvaluatorStatement
from bridge.syntax.model import Formula, PriorStatement, Qualifiers
from bridge.syntax.prefix import Prefixed

STATE = "sampler_state"
Fitted = tuple[Estimates, list[str]]
"""With the notes on it."""
_SOUNDINGS = {"start soundings": np.array([1e-9, 0.1]), "mode soundings": np.geomspace(1, 12, 12)}


def words_of(command: Bayesmh | Prefixed) -> str:
    """All that may name a variable."""
    more = estimator_named(command.name).reads if isinstance(command, Prefixed) else ""
    return f"{command.text} {more}"


def _data_for(state: State, command: Bayesmh | Prefixed) -> tuple[Qualifiers, Dataset]:
    """A live host evaluates if, in and the weights itself."""
    if isinstance(command, Prefixed):
        statement, qualifiers = None, command.qualifiers
    else:
        statement, qualifiers = command.model, command.model.qualifiers
    if isinstance(statement, AnalysisStatement) and (own := statement.own_data()):
        # A live Stata posts a sample with every fit. None of its own rows is in this one.
        state.host.data_for(Qualifiers(Formula("0")), "")
        return qualifiers, own
    is_evaluated = isinstance(statement, EvaluatorStatement)
    given = state.host.data_for(qualifiers, None if is_evaluated else words_of(command))
    qualifiers, data = given or (qualifiers, state.data)
    if isinstance(statement, EvaluatorStatement) and not (
        statement.equations or (data and data.columns)
    ):
        # A function of the parameters alone brings its own data.
        return Qualifiers(), Dataset({}, 1)
    return qualifiers, data or state.dataset()


def _routes_for(
    statement: EvaluatorStatement, variables: Variables, host: Host, cleanup: ExitStack
) -> Routes:
    """An evaluator that holds its own prior keeps collinear columns, unless that proves flat."""
    with ExitStack() as trial:
        routes = Routes(statement, variables, host)
        trial.callback(routes.program.close)
        parameters, flat = routes.model.parameters, tuple[PriorStatement, ...]()
        if statement.gives_posterior and any(x.redundant for x in parameters.forms.values()):
            host.mark_sample(routes.model.declared.sample, is_fitting=False)
            flat = find_flat_equations(parameters, lambda x: routes.heights(x, False)[0])
        if not flat or statement.priors:
            cleanup.push(trial.pop_all())
            return routes
    return _routes_for(replace(statement, priors=flat), variables, host, cleanup)


class Estimation:
    """`data` are those of the host, if they are at hand. `earlier` is a fit to be continued."""

    def __init__(
        self,
        state: State,
        given: Bayesmh | Prefixed,
        cleanup: ExitStack,
        data: tuple[Qualifiers, Dataset] | None = None,
        earlier: Chains | None = None,
        constants: dict[str, Any] | None = None,
        edition: int = editions.CURRENT,
    ) -> None:
        self.state, self.given, self.earlier, host = state, given, earlier, state.host
        recipe = earlier and earlier.metadata.get("recipe")
        self.constants = Remembered(host, recipe["constants"] if recipe else constants)
        qualifiers, dataset = self.data = data or _data_for(state, given)
        self.edition = editions.edition_of(earlier.metadata) if earlier else edition
        variables = Variables(dataset, self.constants, self.edition)
        self._started = time.perf_counter()
        if isinstance(given, Prefixed):
            given = lowered(replace(given, qualifiers=qualifiers), variables)
        self.command = given
        statement = replace(given.model, qualifiers=qualifiers)
        self.routes: Routes | None = None
        if isinstance(statement, EvaluatorStatement):
            self.routes = _routes_for(statement, variables, host, cleanup)
            self.model = self.routes.model
        else:
            asked = given.wrapped.defaults if given.wrapped else None
            self.model = build_model(statement, variables, asked)
        self._blocks = resolve_blocks(given.simulation, self.model, given.wrapped is not None)
        for assignments in given.simulation.initials.by_chain.values():
            for subjects, _ in assignments:
                self.model.parameters.positions_of(subjects, "has an initial value")
        self._display = Display.of(self.model, given)
        nothing = np.empty((0, 0))
        self._kept = self._chains(np.empty((0, 0, len(self.model.names))), nothing, nothing)
        self._excluded = {*named(self._kept, given.excluded)}
        self._kept = without(self._kept, self._excluded)
        self._display.shown(self._kept, given.reporting)

    @property
    def lasting_data(self) -> tuple[Qualifiers, Dataset]:
        """As they are now, whatever later commands do to the data in memory."""
        qualifiers, data = self.data
        return qualifiers, replace(data, columns=dict(data.columns))

    @property
    def _has_sandwich(self) -> bool:
        return bool(self.command.wrapped and self.command.wrapped.has_sandwich)

    def check_options(self) -> None:
        """Whatever is wrong with them shows now, and not after the run."""
        settings, reporting = self.command.simulation, self.command.reporting
        storage.check_room(settings.chains * settings.draws * (len(self.model.names) + 2))
        check_batch(reporting, settings.draws)
        self._display.shown(self._kept, reporting)
        names_some = reporting.show or reporting.hide or reporting.effects or self._excluded
        if settings.over and names_some:
            raise BridgeError(
                "Option over() cannot be combined with show(), noshow(), showreffects() or "
                "exclude(). Choose parameters afterwards, as in bayesstats summary {g1_y:}."
            )

    def _chains(self, draws: Floats, likelihood: Floats, posterior: Floats) -> Chains:
        parameters = self.model.parameters
        layout = list(map(str, parameters.declared))
        about: dict[str, Any] = {"aliases": parameters.variables.aliases}
        if parameters.effects:
            about["random"] = [own.label for own in parameters.effects.values()]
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

    def seed(self, checkpoint: Checkpoint | None) -> int:
        """A checkpoint is claimed for this run, and has the seed if the command gives none."""
        settings, model = self.command.simulation, self.model
        seed = self.state.next_seed() if settings.seed is None else settings.seed
        if checkpoint is None:
            return seed
        marks = {
            "is of another model": hashlib.sha256(" ".join(model.names).encode()).hexdigest(),
            "is of other data": model.data_hash(),
            "is of another model: its command differs": f"{self._main_text()} {settings.modelling}",
            "does not begin where this run does": self.earlier.fingerprint if self.earlier else "",
        }
        seed = claimed(checkpoint, settings, seed, marks, self.edition)
        for soundings in filter(None, map(checkpoint.read, _SOUNDINGS)):
            if not soundings.hold_for(model, self.routes):
                raise checkpoint.refusal("is of another model: the likelihood or a prior differs")
        return seed

    def _main_text(self) -> str:
        """The estimation command under the prefix, or else what stands before the options."""
        wrapped, text = self.command.wrapped, self.command.text
        return "".join((wrapped.text if wrapped else scan.partition(text, ",")[0]).split())

    def _sound(self, methods: Methods, model: Model, checkpoint: Checkpoint) -> None:
        """About the start before anything else is saved, and then across the posterior."""
        rng = stream(methods.seed, Purpose.CHECK, 0, 1)
        for name, distances in _SOUNDINGS.items():
            steps = rng.standard_normal((len(distances), len(start := methods.starts.points[0])))
            if not checkpoint.read(name):
                steps *= (distances / np.linalg.norm(steps, axis=1))[:, None]
                mode = methods.survey.first if name == "mode soundings" else None
                steps = np.vstack([steps, -steps])
                points = mode.point + steps @ mode.frame.T if mode else start + steps
                checkpoint.save({name: Soundings.of(model, self.routes, methods.values_at(points))})

    def _taken_up(self, chains: Chains) -> Earlier:
        if self.model.data_hash() != chains.metadata.get("data_sha256"):
            raise BridgeError(
                "The data of the fit are needed, in the same order. Those in memory differ."
            )
        if STATE not in chains.metadata:
            raise BridgeError("The fit cannot be continued: it does not hold its sampler's state.")
        try:
            saved, soundings = from_text(chains.metadata[STATE])
        except (ValueError, TypeError):
            raise BridgeError("The sampler's state that this fit holds is damaged.") from None
        if chains.names != self._kept.names or not soundings.hold_for(self.model, self.routes):
            raise BridgeError(
                "The fit cannot be continued: its evaluator, or something else that its command "
                "reads, has changed since it was made."
            )
        if self.routes and soundings.by_callback:
            self.routes.keep_calling_back(chains.metadata["shown"]["route"])
        draws = sampler_draws(chains, len(self.model.names))
        return saved, Run(draws, chains.log_likelihood, chains.log_posterior, np.empty(0))

    def _sampled(self, supervisor: Supervisor) -> tuple[Methods, Attempt]:
        settings, checkpoint = self.command.simulation, supervisor.checkpoint
        supervisor = replace(supervisor, deadline=deadline_of(settings.supervision))
        self.state.host.mark_sample(self.model.declared.sample, is_fitting=not self.earlier)
        earlier = self._taken_up(self.earlier) if self.earlier else None
        seed = self.seed(checkpoint)

        def setup(model: Model) -> Methods:
            methods = prepare(model, settings, seed, supervisor)
            if self._has_sandwich:
                methods.reported = partial(adjust_draws, model)
            if checkpoint:
                self._sound(methods, model, checkpoint)
            return methods

        finish = partial(finished, blocks=self._blocks, earlier=earlier)
        try:
            if self.routes:
                found = self.routes.fit(setup, finish, supervisor)
                self.model = self.routes.model
                return found
            return (methods := setup(self.model)), finish(methods)
        finally:
            supervisor.progress.close()

    def fit(self, supervisor: Supervisor) -> Fitted:
        methods, attempt = self._sampled(supervisor)
        try:
            estimates, notes = self._estimates(methods, attempt)
        except KeyboardInterrupt:
            if attempt.stopped == INTERRUPTED:
                raise
            estimates, notes = self._estimates(methods, interrupted(attempt))
        return estimates, notes + notes_on(supervisor.checkpoint)

    def _as_typed(self) -> Qualifiers:
        """A host has put its own marks in the place of if and in."""
        typed = self.given if isinstance(self.given, Prefixed) else self.given.model
        condition, rows = typed.qualifiers.condition, typed.qualifiers.rows
        return replace(self.command.model.qualifiers, condition=condition, rows=rows)

    def _estimates(self, methods: Methods, attempt: Attempt) -> Fitted:
        model, command, settings, routes = self.model, self.command, methods.settings, self.routes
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
        sandwich = find_sandwich(model, run.draws) if self._has_sandwich else Sandwich(None, [])
        adjustment = sandwich.adjustment
        reported = replace(whole, draws=adjustment.apply(run.draws)) if adjustment else whole
        chains = without(reported, self._excluded)
        evaluations, saved = methods.target.evaluations, Resumable.of(methods, attempt)
        soundings = Soundings.of(model, routes, outermost(run.draws[0, :2000]))
        marginal = log_marginal_likelihood(model, methods, attempt)
        dic = criteria.deviance_information(whole, methods.target)
        by_laplace = criteria.laplace_metropolis(whole, methods.target)
        own = {
            "dic": np.where(bool(attempt.improper), np.nan, dic),
            "lmetropolis": np.where(bool(attempt.improper or self._excluded), np.nan, by_laplace),
        }
        scalars = _scalars(model, methods, attempt, marginal) | describe.prefix_scalars(command)
        scalars |= {"dic": float(own["dic"].mean()), "lml_lm": float(own["lmetropolis"].mean())}
        scalars |= {"evaluations": evaluations}
        macros = describe.macros(model, command, chains.layout) | {"method": attempt.method}
        macros |= {"vce": "sandwich"} if adjustment else {}
        starts = model.extended(attempt.course.starts)
        main = without_effects(chains)
        by_chain = Table(
            [str(chain + 1) for chain in range(settings.chains)],
            ["arate", *main.names],
            np.column_stack([run.acceptance, starts[:, np.isin(whole.names, main.names)]]),
        )
        estimates = Estimates(
            chains,
            attempt.diagnostics if attempt.names == main.names else diagnose(main.draws),
            scalars,
            macros | ({"stopped": attempt.stopped} if attempt.stopped else {}),
            describe.model_summary(model, command),
            describe.model_summary(model, command, has_expressions=False),
            describe.block_summary(model, blocks),
            *describe.levels(model),
            by_chain,
            attempt.problems,
            [] if attempt.improper else _remarks(attempt, scalars, has_likelihood),
            describe.level_labels(model) | self.state.host.labels,
            routes.description if routes else "",
            self._display,
            own,
            (model.parameters.variables.data.row_order, model.declared.sample.scope.rows),
            model,
            self.lasting_data,
            [] if attempt.improper else _cautions(model, methods, attempt) + sandwich.cautions,
        )
        hides_prior = (
            isinstance(command.model, EvaluatorStatement) and command.model.gives_posterior
        )
        improper = [x for x, prior in marginal.unnormalised.items() if not prior.endswith(SCALED)]
        if improper and not (hides_prior or attempt.improper):
            chains.metadata["roles"] = measure_roles(model, methods.target, whole, improper)
        # Counted last, since the cautions and the roles call the evaluator too.
        scalars |= routes.work if routes else {}
        chains.metadata.update(
            estimates.description(),
            edition=self.edition,
            data_sha256=model.data_hash(),
            observations=signature_of(model),
            recipe=recipe_of(model, self._as_typed(), self.constants.kept),
            unnormalised=None if hides_prior else marginal.unnormalised,
        )
        if adjustment:
            chains.metadata[ADJUSTMENT] = adjustment.description()
        if not self._excluded:
            chains.metadata[STATE] = as_text([saved, soundings])
        scalars["seconds"] = methods.finished - self._started
        return estimates, notes


def _cautions(model: Model, methods: Methods, attempt: Attempt) -> list[str]:
    cautions = influential_defaults(model, attempt.run.draws)
    if not attempt.problems and attempt.method != "conjugate" and not attempt.discrete:
        cautions += methods.cautions(attempt)
    return cautions


def _remarks(attempt: Attempt, scalars: dict[str, float], has_likelihood: bool) -> list[str]:
    remarks = list(attempt.notes)
    if attempt.problems:
        return remarks
    if not has_likelihood:
        remarks.append("DIC is missing: evaluator() gives no likelihood apart from the prior.")
    elif np.isnan(scalars["dic"]):
        remarks.append("DIC is missing: the posterior mean fits worse than a typical draw.")
    return remarks


def _scalars(
    model: Model, methods: Methods, attempt: Attempt, marginal: Marginal
) -> dict[str, float]:
    target, matrices = methods.target, model.parameters.matrices
    settings = replace(methods.settings, draws=attempt.size)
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
        "rhat_max": float(np.fmax.reduce(attempt.judged.rhat)),
        "lml": marginal.value,
        "lml_se": marginal.error,
    }
    if model.parameters.effects:
        scalars["k_re"] = model.parameters.effect_count
    if attempt.divergences is not None:
        scalars["divergences"] = attempt.divergences
    return scalars
