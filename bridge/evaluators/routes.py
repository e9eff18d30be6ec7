"""Choose between translating an evaluator and calling it back, and check one against the other."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bridge.arrays import Bools, Floats
from bridge.errors import BridgeError
from bridge.evaluators.agreement import NEGLIGIBLE, Compared, find_rejected_neighbours
from bridge.evaluators.callbacks import Callbacks
from bridge.evaluators.contract import Contract
from bridge.evaluators.host import Host
from bridge.evaluators.loading import load_program
from bridge.evaluators.programs import MOST_SUMS, RefusalError, Translation
from bridge.evaluators.vectors import recording_sums
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph, Node, constant
from bridge.model.build import Callback, Model
from bridge.model.declarations import declare
from bridge.model.evaluated import evaluated_model, require_limits
from bridge.model.variables import Variables
from bridge.sampling.attempt import Attempt
from bridge.sampling.methods import Methods
from bridge.sampling.runs import Supervisor
from bridge.sampling.streams import Purpose, stream
from bridge.syntax.evaluator import EvaluatorStatement

_CHECKED_DISTANCES = np.array([0.0, 1, 2, 3, 4, 6, 10, 20])
_CHECKED_DRAWS = 8
_TOLERANCE_AT_DRAWS, _TOLERANCE_ELSEWHERE = 1e-7, 1e-3
"""In log density. Away from the draws, as at a degenerate mode, rounding may be magnified."""
_NEIGHBOURHOOD, _FAR_AWAY = 6.0, 30.0
_ROWS_LEFT_OUT = (
    "the evaluator's sum leaves out rows whose arithmetic fails, which raises its value. If "
    "that is not meant, reject such points: in Stata, return missing when r(N) < $MH_n"
)
Setup = Callable[[Model], Methods]


class _MismatchError(Exception):
    """The translation cannot be trusted, for this reason."""


class Routes:
    """`model` is the one to try first. After `fit` it is the one that was sampled."""

    def __init__(self, statement: EvaluatorStatement, variables: Variables, host: Host) -> None:
        self._statement, self._declared = statement, declare(statement, variables)
        self._contract = Contract(statement, self._declared)
        self.program = load_program(self._contract, host)
        self._live = Callbacks(self.program) if self.program.is_callable else None
        self._translation: Translation | None = None
        self._strict: Methods | None = None
        self._checked, self.obstacle = 0, "option callback was given"
        try:
            self._translate()
            self.model = (
                self._graph(self._translation.strict) if self._translation else self._called()
            )
        except BaseException:
            self.program.close()
            raise

    def _translate(self) -> None:
        if self._statement.only_callback:
            if self._live is None:
                raise BridgeError(
                    "Option callback needs a running Stata: use bridge bayesmh there."
                )
            return
        try:
            with recording_sums() as summed:
                translation = self.program.translate()
            own = [x.node for x in summed[-MOST_SUMS:] if not x.is_known and x.node.axis]
            self._translation = replace(translation, summed=translation.summed or own)
        except RefusalError:
            raise
        except BridgeError as error:
            self.obstacle = str(error).rstrip(".")
            if self._live is None:
                beyond = (
                    f"Evaluator {self.program.name} cannot be translated, "
                    "and there is no Stata here to run it. "
                )
                raise BridgeError(f"{'' if error.code else beyond}{error}", error.code) from None

    @property
    def has_likelihood(self) -> bool:
        """A posterior that is returned as one number cannot be parted into its two factors."""
        return not self._statement.gives_posterior or self.program.style != "total"

    @property
    def work(self) -> dict[str, float]:
        """What a callback has cost its host."""
        counts = {"evaluations": self.program.evaluations, "round_trips": self.program.round_trips}
        return dict(counts) if self.model.callback else {}

    @property
    def notes(self) -> list[str]:
        return [
            *self.program.notes,
            *(self._live.notes if self._live and self.model.callback else []),
        ]

    @property
    def plan(self) -> str:
        name, language = self.program.name, self.program.language
        if self._translation:
            return f"Evaluator {name} can be translated."
        return (
            f"Evaluator {name} would be called back in {language}, untranslated: {self.obstacle}."
        )

    @property
    def description(self) -> str:
        name, language = self.program.name, self.program.language
        if self.model.callback:
            return f"Evaluator {name} was called back in {language}, untranslated: {self.obstacle}."
        checked = f", and agreed with {language} at {self._checked} points" if self._checked else ""
        return f"Evaluator {name} was translated{checked}."

    def _graph(self, outputs: list[Node]) -> Model:
        assert self._translation is not None
        model = evaluated_model(self._statement, self._declared, outputs)
        return replace(model, summed=self._translation.summed)

    def _called(self, strict: bool = True) -> Model:
        assert self._live is not None
        evaluate = self._live.strict if strict else self._live.literal
        callback = Callback(evaluate, self.program.batch, self._live.by_row)
        model = evaluated_model(self._statement, self._declared, [constant(0)] * 2, callback)
        return replace(model, rows_at=self.program.by_row if self.program.outlives_fit else None)

    def heights(self, values: Floats, by_callback: bool) -> Floats:
        """[the evaluator's value, or the priors'; point]"""
        priors = self._priors_at(values)
        if self._translation and not (by_callback and self._live):
            return np.array([self._at(self._translation.literal, values), priors])
        assert self._live is not None
        own, wanted = np.full(len(values), np.nan), self._is_allowed(values)
        own[wanted] = self._live.for_comparison(values[wanted]) if wanted.any() else []
        return np.array([own, priors])

    def keep_calling_back(self, description: str) -> None:
        """As the fit that is being continued did."""
        if self._live:
            self._translation, self.obstacle = None, description.partition(": ")[2].rstrip(".")

    def fit(
        self, setup: Setup, sample: Callable[[Methods], Attempt], supervisor: Supervisor
    ) -> tuple[Methods, Attempt]:
        if self._live:
            self._live.supervisor = supervisor
        methods, attempt = self._fit(setup, sample)
        if self._strict:
            mode, middle = self._strict.survey.first, np.median(attempt.run.draws, axis=(0, 1))
            typical = self._strict.points_of(middle[None])[0]
            distance = np.linalg.norm(mode.whitening @ (typical - mode.point))
            if not distance < _FAR_AWAY:
                attempt.faults.append(f"the chain has gone far off, where {_ROWS_LEFT_OUT}")
            else:
                attempt.notes.append(
                    f"It was followed as written, but at some likely values {_ROWS_LEFT_OUT}."
                )
        return methods, attempt

    def _fit(self, setup: Setup, sample: Callable[[Methods], Attempt]) -> tuple[Methods, Attempt]:
        if self._translation:
            try:
                return self._translated(self._translation, setup, sample)
            except _MismatchError as mismatch:
                self.obstacle = str(mismatch)
        assert self._live is not None
        self.model = self._called()
        self._live.begin()
        self.program.is_surveying = True
        methods = setup(self.model)
        self._check_rows(methods)
        self._live.watch(methods.survey.first, methods.points_of)
        nearby = self._neighbourhood(methods)
        self.program.spread(nearby[:_CHECKED_DRAWS], self._live.supervisor.executor)
        if self._live.leaves_out_rows(nearby):
            methods = self._as_written(self._called(strict=False), setup, methods)
        if not methods.survey.unbounded_parameters:
            _ = methods.survey.modes
        self.program.is_surveying = False
        return methods, sample(methods)

    def _as_written(self, model: Model, setup: Setup, strict: Methods | None) -> Methods:
        self.model = model
        self._strict = strict
        return setup(model)

    def _translated(
        self, translation: Translation, setup: Setup, sample: Callable[[Methods], Attempt]
    ) -> tuple[Methods, Attempt]:
        try:
            methods = self._translated_methods(translation, setup)
        except BridgeError:
            if self._live is None:
                raise
            raise _MismatchError("its translation had no feasible start") from None
        if self._live is None:
            return methods, sample(methods)
        mode, rng = methods.survey.first, stream(methods.seed, Purpose.CHECK)
        noise = rng.standard_normal((len(_CHECKED_DISTANCES), len(mode.point)))
        noise *= (_CHECKED_DISTANCES / np.linalg.norm(noise, axis=1))[:, None]
        points = np.vstack([mode.point + noise @ mode.frame.T, methods.starts.points[0]])
        self._check_rows(methods)
        target = methods.target
        compared = self._compare(translation, self._allowed(methods.values_at(points)))
        least = np.fmax.reduce(compared.log_density, initial=-np.inf) - target.dimension
        self._judge(compared, least, _TOLERANCE_ELSEWHERE, target.noisy)

        attempt = sample(methods)
        draws = attempt.run.draws.reshape(-1, target.dimension)
        extremes = np.concatenate([draws.argmin(axis=0), draws.argmax(axis=0)])
        chosen = [
            *rng.permutation(extremes)[:_CHECKED_DRAWS],
            *rng.choice(len(draws), _CHECKED_DRAWS),
        ]
        likely = self._allowed(draws[chosen])
        rejected = find_rejected_neighbours(target, draws, extremes, self._is_allowed, rng)
        compared = self._compare(translation, np.vstack([likely, rejected]))
        is_draw = np.arange(len(likely) + len(rejected)) < len(likely)
        least = np.fmin.reduce(compared.log_density[is_draw], initial=np.inf)
        tolerance = np.where(is_draw, _TOLERANCE_AT_DRAWS, _TOLERANCE_ELSEWHERE)
        self._judge(compared, least, tolerance, target.noisy)
        return methods, attempt

    def _check_rows(self, methods: Methods) -> None:
        self.program.check_rows(methods.values_at(methods.survey.first.point[None])[0])

    def _translated_methods(self, translation: Translation, setup: Setup) -> Methods:
        """A sum that leaves out missing rows grows wherever the arithmetic fails, however far off.

        Stata's random walk never goes there, but a search for modes would. Such places are ruled
        out unless they touch the posterior itself.
        """
        if translation.literal == translation.strict:
            return setup(self.model)
        try:
            methods = setup(self.model)
            values = self._neighbourhood(methods)
            literal, strict = (
                self._at(x, values) for x in (translation.literal, translation.strict)
            )
            if not (np.isfinite(literal) & ~np.isfinite(strict)).any():
                return methods
        except BridgeError:
            return self._as_written(self._graph(translation.literal), setup, None)
        return self._as_written(self._graph(translation.literal), setup, methods)

    def _at(self, outputs: list[Node], values: Floats) -> Floats:
        return evaluate(Graph(self._declared.parameters.point, (outputs[0] + outputs[1],)), values)[
            0
        ]

    def _allowed(self, values: Floats) -> Floats:
        """Those that the priors allow. An evaluator need not be able to cope with others."""
        return values[self._is_allowed(values)]

    def _is_allowed(self, values: Floats) -> Bools:
        limits = self._at([require_limits(self._statement, self._declared), constant(0)], values)
        is_ordinary = (np.abs(values) < 1e300).all(1)
        return np.asarray(np.isfinite(self._priors_at(values) + limits) & is_ordinary)

    def _priors_at(self, values: Floats) -> Floats:
        priors = sum((prior.log_density for prior in self.model.priors), constant(0))
        return self._at([priors, constant(0)], values)

    def _neighbourhood(self, methods: Methods) -> Floats:
        mode = methods.survey.first
        steps = _NEIGHBOURHOOD * np.vstack([mode.frame.T, -mode.frame.T])
        return self._allowed(methods.values_at(mode.point + steps))

    def _compare(self, translation: Translation, values: Floats) -> Compared:
        assert self._live is not None
        by_route = self._at(translation.literal, values), self._live.for_comparison(values)
        translated, hosted = (np.where(np.isfinite(x), x, np.nan) for x in by_route)
        return Compared(translated, hosted, self._priors_at(values))

    def _judge(
        self, compared: Compared, least: float, tolerance: Floats | float, has_floats: bool
    ) -> None:
        """A difference does not count where both routes are far below the `least` of the draws."""
        agrees = compared.agrees(tolerance, has_floats)
        if (differs := ~agrees & (compared.log_density > least - NEGLIGIBLE)).any():
            shown = [f"{x[differs.argmax()]:.12g}".replace("nan", "missing") for x in compared[:2]]
            raise _MismatchError(
                f"its translation gave {shown[0]} where {self.program.language} gave {shown[1]}"
            )
        self._checked += int(agrees.sum())
