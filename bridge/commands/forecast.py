"""What the commands that predict have in common: the active fit, on the data in memory."""

import hashlib
import re
from dataclasses import replace

import numpy as np

from bridge import limits
from bridge.arrays import Bools, Floats, Ints
from bridge.commands.called import CalledExpectation, CalledOutlook, CalledSimulator
from bridge.commands.fitted_design import with_aliases
from bridge.commands.refit import refuse_by_group
from bridge.commands.state import State
from bridge.errors import BridgeError, Code, counted, listed
from bridge.formats.dataset import Column, Dataset
from bridge.model.effect_priors import EffectPriors
from bridge.model.estimability import Departure, explain
from bridge.model.expressions import atoms_in
from bridge.model.laws import Law
from bridge.model.levels import level_text, levels_by_word
from bridge.model.new_groups import drawn, new_groups_in
from bridge.model.outlook import BuiltInOutlook, Outlook
from bridge.model.parts import within_rules
from bridge.model.recipe import Recipe, coded_as_fitted, qualifiers_from, recipe_without_data
from bridge.model.sample import select_sample
from bridge.model.variables import Remembered, Variables
from bridge.post.expectation import Expectation, ExpectedValues
from bridge.post.own_simulator import OwnOutlook
from bridge.post.prediction import Simulator
from bridge.sampling.streams import Purpose, stream
from bridge.syntax import scan
from bridge.syntax.model import Formula, Qualifiers
from bridge.syntax.options import Options
from bridge.syntax.simulation import LARGEST_SEED

OPTIONS = ["rseed", "SIMulate", "expected", "OUTcome", "CATegory", "REFFects", "NOREFFects"]
FAULTS_OF_A_MEAN = ((np.isinf, "is infinite"), (np.isnan, "does not exist"))


def seed_for(state: State, options: Options) -> int:
    seed = options.integer("rseed", 0, LARGEST_SEED)
    return state.next_seed() if seed is None else seed


def _within(fitted: Qualifiers, given: Qualifiers) -> Qualifiers:
    if fitted.rows and given.rows:
        raise BridgeError("The fit has an in of its own. Choose among its rows with if.")
    tests = [f"({own.condition.text})" for own in (fitted, given) if own.condition]
    condition = Formula(" & ".join(tests)) if tests else None
    return Qualifiers(condition, fitted.rows or given.rows, fitted.weight)


def _equation(recipe: Recipe, asked: str | int | None) -> str:
    """By its name, its outcome's or its number. An evaluator's first is taken for granted."""
    outcomes: dict[str, str] = recipe["outcomes"]
    known: dict[str | int, str] = {outcome: name for name, outcome in outcomes.items()}
    known |= {name: name for name in outcomes} | dict(enumerate(outcomes, 1))
    if asked is None and sum(len(part["equations"]) for part in recipe["parts"]) > 1:
        raise BridgeError(f"Choose with outcome() among {listed(outcomes)}.")
    if (asked or 1) not in known:
        raise BridgeError(f"The fit has no outcome {asked}. It has {listed(outcomes)}.")
    return known[asked or 1]


def _effects_left_out(recipe: Recipe, options: Options) -> list[str]:
    """Return the labels of the sets of random effects that the options do not keep."""
    options.refuse_together("reffects", "noreffects")
    labels = [effects["label"] for effects in recipe["effects"]]
    if (asked := options.text("reffects")) is None:
        return labels if options.flag("noreffects") else []
    kept = set()
    for word in re.sub("[{}]", " ", asked).split():
        named = {x for x in labels if word in (x, x.partition("[")[0], x.partition(":")[2])}
        if not named:
            there = listed(labels) or "none"
            raise BridgeError(f"reffects({word}) is not among the fit's random effects: {there}.")
        kept |= named
    return [label for label in labels if label not in kept]


class Forecast:
    """Of one outcome. `as_fitted` takes the fit's weights, and keeps within its if and in.

    It also leaves out rows where the outcome is missing, as the fit did.
    """

    def __init__(
        self,
        state: State,
        qualifiers: Qualifiers,
        options: Options,
        as_fitted: bool,
        number: int | None = None,
    ) -> None:
        self.fit, self._functions = state.fit(), state.simulators
        if not self.fit.can_predict:
            command = self.fit.macros["cmd"]
            raise BridgeError(
                f"Predictions and predictive checks are not supported after {command}."
            )
        refuse_by_group(self.fit)
        self.points = self.fit.chains.pooled
        texts = [options.text(name) for name in ("simulate", "expected")]
        self._own = [Formula.parse(text) if text else None for text in texts]
        if any(texts) and self._functions:
            raise BridgeError("Give simulate and expected both as functions, or both as text.")
        if qualifiers.weight:
            raise BridgeError("Weights are not allowed here: those of the fit are used.")
        recipe, own_data = self.fit.chains.metadata.get("recipe"), None
        if not recipe:
            recipe, own_data = recipe_without_data("y"), self._own_data(state)
        elif state.observed is not None:
            raise BridgeError("observed= is for a function without an outcome. Use the data.")
        self.recipe: Recipe = recipe
        self.equation = _equation(recipe, number or options.text("outcome"))
        self.name: str = recipe["outcomes"][self.equation]
        parts = [part for part in recipe["parts"] if self.equation in part["equations"]]
        self._law = Law(**parts[0]["law"]) if parts else None
        if not (any(texts) or self._functions or (self._law and self._law.likelihood().simulate)):
            raise BridgeError(
                "Prediction needs a way to simulate the outcome, which llf() and evaluators do "
                "not give. Write one, as in simulate(rpoisson(exp({y:})))."
            )
        self.level = self._level(options.text("category"))
        own = qualifiers_from(parts[0]["qualifiers"]) if parts and as_fitted else Qualifiers()
        if as_fitted:
            qualifiers = _within(qualifiers_from(recipe["qualifiers"]), qualifiers)
        read = [*recipe["variables"], *texts, *(x.text for x in (own.condition, own.weight) if x)]
        given = state.host.data_for(qualifiers, " ".join(filter(None, read)))
        qualifiers, self.whole = given or (qualifiers, own_data or state.dataset())
        if own.condition == Formula("_st == 1") and "_st" not in self.whole.columns:
            own = replace(own, condition=None)
        self._constants = Remembered(state.host, recipe["constants"])
        variables = Variables(self.whole, self._constants)
        atoms = (atom for own in filter(None, self._own) for atom in atoms_in(own.tree, variables))
        self._more = list(self.whole.columns) if self._functions else [a.name for a in atoms]
        self.data, self._names = self.coded(self.whole), self.fit.chains.names
        fitted = self.fit.data[1] if self.fit.data else self.whole
        self.recipe, self.cautions = with_aliases(self.fit, recipe, fitted, self._constants)
        self._all_effects = recipe["effects"]
        self._leave_out(_effects_left_out(recipe, options))
        self.outlook = self.outlook_on(self.data)
        needed, outcome = self.outlook.needed, self.outlook.outcome
        self.has_outcome = bool(outcome and np.isfinite(variables.codes(outcome)).any())
        self._read = [*needed, *filter(None, [outcome])]
        is_checked = as_fitted and self.has_outcome
        is_whole = is_checked and not (self._law and self._law.family.is_incomplete)
        self.rows: Ints = np.zeros(0, np.int64)
        self.weights: Floats = np.zeros(0)
        try:
            sample = select_sample(variables, qualifiers, self._read if is_whole else needed, own)
        except BridgeError as error:
            # New variables are missing in rows that lack a regressor, even if all rows do.
            if as_fitted or error.code != Code.NO_OBSERVATIONS or not self.whole.row_count:
                raise
            self.cautions.insert(0, str(error))
        else:
            sample = within_rules(self._law, sample, [])[0] if is_whole and self._law else sample
            self.rows, self.weights = sample.scope.rows, sample.counts
        self._stream = recipe["parts"].index(parts[0]) * 2 if parts else 0
        self.seed = seed_for(state, options)
        self._drawn: tuple[list[str], Floats] = self._names, self.points
        """The names and draws, with those of the effects that were drawn for new groups."""
        self._has_integrated = False

    def _leave_out(self, labels: list[str]) -> None:
        """Hold some sets of effects at their prior's centre, as if they were coefficients."""
        sets = [effects for effects in self.recipe["effects"] if effects["label"] in labels]
        priors, centres = self._priors(labels), dict[str, Floats]()
        coefficients = list(self.recipe["coefficients"])
        for effects in (x for x in sets if priors.centre(x["label"]).any()):
            for form, slopes, loading in effects["uses"]:
                if isinstance(loading, str) and loading not in self._names:
                    raise BridgeError(f"The draws of {{{loading}}} are needed, but were excluded.")
                if isinstance(loading, str):
                    loading = self.points[:, self._names.index(loading), None]
                centres[name := f"centre {len(centres)}"] = (
                    priors.centre(effects["label"]) * loading
                )
                coefficients.append([form, name, slopes])
        kept = [effects for effects in self.recipe["effects"] if effects["label"] not in labels]
        self.recipe = self.recipe | {"effects": kept, "coefficients": coefficients}
        if centres:
            self._names = [*self._names, *centres]
            self.points = np.hstack([self.points, *centres.values()])

    def _priors(self, labels: list[str]) -> EffectPriors:
        sets = [effects for effects in self._all_effects if effects["label"] in labels]
        return EffectPriors(sets, self._names, self.points)

    def _new_groups(self, data: Dataset, names: list[str]) -> dict[str, list[list[float]]]:
        forms = self.outlook.forms
        sets = [x for x in self.recipe["effects"] if any(use[0] in forms for use in x["uses"])]
        return new_groups_in(sets, Variables(data, self._constants), self.rows, names)

    def _draw_new_groups(self, data: Dataset, of_rows: bool = True) -> tuple[list[str], Floats]:
        """`of_rows` includes the effects of single observations, which are noise in the outcome."""
        names, points = self._drawn
        groups = self._new_groups(data, names)
        if groups := {k: x for k, x in groups.items() if of_rows or not k.endswith("[_n]")}:
            rng = stream(self.seed, Purpose.PREDICTION, 2, len(names) - len(self._names))
            more, draws = drawn(self._all_effects, groups, names, points, rng)
            self._drawn = [*names, *more], np.hstack([points, draws])
        return self._drawn

    def _own_data(self, state: State) -> Dataset:
        """A function of one vector knows its data itself, and a trial shows how many they are."""
        if not self._functions:
            raise BridgeError(
                "This function has no outcome. To predict, give simulate= a function of the "
                "parameters, from R or Python."
            )
        observed, empty = state.observed, Variables(Dataset({}, 1))
        if observed is None:
            outlook = CalledOutlook(recipe_without_data("y"), "y", self.fit.chains.names, empty)
            bound = next(iter(self._functions.values()))(
                outlook.calling(self.fit, np.zeros(1, int))
            )
            observed = np.full(bound(self.points[:1], 0).shape[1], np.nan)
        return Dataset({"y": Column(observed)}, len(observed))

    @property
    def levels(self) -> dict[float, str]:
        """Of a categorical outcome, each with its label or number."""
        labels = self.recipe["labels"].get(self.equation, {})
        levels = self._law.levels if self._law else []
        return {x: labels.get(level_text(x)) or level_text(x) for x in levels}

    def _level(self, asked: str | None) -> float | None:
        known = levels_by_word(self.levels, self.name in self.recipe["words"])
        if asked is not None and (scan.unquote(asked) not in known or any(self._own)):
            there = listed(self.levels.values()) or "none"
            raise BridgeError(f"category({asked}) is not among those of {self.name}: {there}.")
        return None if asked is None else known[scan.unquote(asked)]

    @property
    def fingerprint(self) -> str:
        """Of the values that are read."""
        columns = [self.outlook.variables.codes(atom)[self.rows] for atom in self._read]
        return hashlib.sha256(np.array([self.rows, *columns]).tobytes()).hexdigest()[:16]

    @property
    def _repeats(self) -> Ints:
        limits.refuse_past(limits.CELLS // 100, int(self.weights.sum()), "observations to simulate")
        return np.repeat(np.arange(len(self.rows)), self.weights.astype(int))

    @property
    def observed(self) -> Floats:
        """With each row as often as its frequency."""
        if not self.has_outcome:
            remedy = "" if self.fit.macros["depvars"] else " Give it as observed=."
            raise BridgeError(f"The outcome {self.name} is not in the data.{remedy}")
        return self.outlook.observed(self.rows)[self._repeats]

    @property
    def has_drawn_groups(self) -> bool:
        return len(self._drawn[0]) > len(self._names)

    @property
    def remarks(self) -> list[str]:
        has_trials = self.outlook.likelihood.trials is not None
        found = ["The outcome is the number of successes, not their share."] * has_trials
        found += filter(None, [self.outlook.likelihood.remark])
        if count := len(self._drawn[0]) - len(self._names):
            found.append(f"{counted(count, 'random effect')} of new groups came from their prior.")
        if self._has_integrated:
            found.append("For a new group, the mean is averaged over its random effects.")
        return found

    @property
    def other_rows(self) -> list[str]:
        count, fitted = self.weights.sum(), self.fit.scalars["N"]
        remark = f"This is for {count:,.0f} observations, where the fit had {fitted:,.0f}."
        return [remark] * bool(abs(count - fitted) > 0)

    def coded(self, data: Dataset) -> Dataset:
        return coded_as_fitted(data, self.recipe, self._more)

    def outlook_on(self, data: Dataset, names: list[str] | None = None) -> Outlook:
        names, variables = names or self._names, Variables(data, self._constants)
        if self._functions:
            return CalledOutlook(self.recipe, self.equation, names, variables)
        if any(self._own):
            chains = replace(self.fit.chains, names=names)
            return OwnOutlook(
                self._own[0], self._own[1], self.recipe, self.equation, chains, variables
            )
        return BuiltInOutlook(self.recipe, self.equation, names, variables, self.level)

    def departures(
        self, of_mean: bool, data: Dataset | None = None, at_means: bool = False
    ) -> list[Departure]:
        """Test each row against the null space of the fitted design."""
        if not (self.recipe["aliases"] and len(self.rows)):
            return []
        outlook = self.outlook_on(data) if data else self.outlook
        return outlook.departures(self.rows, of_mean, self.weights if at_means else None)

    def find_inestimable(self, of_mean: bool) -> Bools:
        """Return the rows that the fit's data cannot estimate, and give the reason as a caution."""
        violated = [x for x in self.departures(of_mean) if x.is_violated.any()]
        if not violated:
            return np.zeros(len(self.rows), bool)
        rows = np.asarray(np.any([departure.is_violated for departure in violated], axis=0))
        count, cause = counted(int(rows.sum()), "row"), explain(violated, self.fit.level_labels)
        self.cautions.insert(
            0, f"The prediction is not estimable, and so missing, in {count}: {cause}."
        )
        return rows

    def drop_inestimable(self) -> None:
        """Leave out such rows, for statistics of whole replicates."""
        if (dropped := self.find_inestimable(of_mean=False)).all():
            raise BridgeError(self.cautions[0])
        self.rows, self.weights = self.rows[~dropped], self.weights[~dropped]

    @property
    def has_expectation(self) -> bool:
        if self._functions:
            return "expected" in self._functions
        return bool(self._own[1] if any(self._own) else self.outlook.likelihood.mean)

    @property
    def is_by_level(self) -> bool:
        """Whether the expected values are the probabilities of all the levels."""
        return bool(self.levels) and self.level is None and not (any(self._own) or self._functions)

    def expectation(
        self, data: Dataset | None = None, at_means: bool = False, for_spread: bool = False
    ) -> ExpectedValues:
        """Return the expected outcomes, in which the effects of new groups are integrated out.

        They are drawn instead `for_spread`, since an interval must hold what is unknown of them.
        So they are where several meet in one row, as at the means or in a conditional logit.
        """
        data, names, points = data or self.data, self._names, self.points
        if for_spread:
            names, points = self._draw_new_groups(data, of_rows=False)
        groups = self._new_groups(data, names)
        priors = self._priors(list(groups))
        if self._functions:
            names = [*names, *map(CalledOutlook.shared_name, groups)]
            simulator = self._simulator(self.outlook_on(data, names), points, at_means)
            assert isinstance(simulator, CalledSimulator)
            self._has_integrated |= bool(groups)
            return CalledExpectation(simulator, list(groups), priors)

        def build(names: list[str], points: Floats) -> Expectation:
            outlook = self.outlook_on(data, names)
            axis, inputs = outlook.inputs(self.rows, self.weights if at_means else None)
            mean, probabilities = outlook.likelihood.mean, outlook.likelihood.probabilities
            if mean is None:
                raise BridgeError("This likelihood has no formula for its mean. Give expected().")

            def by_level(*values: Floats) -> Floats:
                assert probabilities
                return np.array(probabilities(*values))

            formula = by_level if self.is_by_level else mean
            whole = Expectation(outlook, axis, inputs, formula, points, outlook.shifts, priors)
            return whole.on_rows(np.zeros(1, np.int64)) if at_means else whole

        expectation = build(names, points)
        if not expectation.is_rowwise or (at_means and any(x[1:] for x in groups.values())):
            return build(*self._draw_new_groups(data))
        self._has_integrated |= bool(groups)
        return expectation

    def _simulator(self, outlook: Outlook, points: Floats, at_means: bool) -> Simulator:
        axis, inputs = outlook.inputs(self.rows, self.weights if at_means else None)
        given = outlook, axis, inputs, points, self.seed, self._stream
        whole = Simulator(*given)
        if isinstance(outlook, CalledOutlook):
            whole = CalledSimulator(*given, self._functions, outlook.calling(self.fit, self.rows))
        return whole.on_rows(np.zeros(1, np.int64)) if at_means else whole

    def simulator(self, data: Dataset | None = None, at_means: bool = False) -> Simulator:
        names, points = self._draw_new_groups(data or self.data)
        return self._simulator(self.outlook_on(data or self.data, names), points, at_means)

    def replicator(self, data: Dataset | None = None) -> Simulator:
        """Of every observation, with each row as often as its frequency."""
        whole = self.simulator(data)
        return whole.on_rows(self._repeats) if (self.weights != 1).any() else whole
