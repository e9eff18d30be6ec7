"""over(): a fit for each group, made apart and then held as one."""

import hashlib
import json
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bridge import limits
from bridge.arrays import Floats, Ints
from bridge.chains.chains import Chains
from bridge.commands import joined
from bridge.commands.estimation import Estimation, Fitted, words_of
from bridge.commands.joined import Group
from bridge.commands.setup import could_mean
from bridge.commands.state import State
from bridge.commands.supervision import notes_on
from bridge.errors import BridgeError, counted
from bridge.formats.dataset import Dataset
from bridge.model.build import Model
from bridge.model.observations import signature_of
from bridge.model.sample import dropped_by_host
from bridge.sampling.attempt import INTERRUPTED
from bridge.sampling.remote import Shipment
from bridge.sampling.runs import Supervisor
from bridge.sampling.streams import Purpose, stream
from bridge.syntax.bayesmh import Bayesmh
from bridge.syntax.model import Qualifiers
from bridge.syntax.prefix import Prefixed
from bridge.syntax.simulation import Simulation, Supervision

Outcome = tuple[Chains, list[str]]
"""A group's fit, and the notes on it."""


@dataclass(frozen=True)
class _Job:
    """All that another process needs to fit any of the groups."""

    command: Bayesmh | Prefixed
    qualifiers: Qualifiers
    data: Dataset
    constants: dict[str, Any]
    variable: str
    codes: Floats
    coding: "_Coding"
    edition: int


class _Coding(NamedTuple):
    """What gives a parameter its meaning, beside its name."""

    bases: dict[str, str]
    categories: list[tuple[list[str], list[float]]]

    @classmethod
    def of(cls, model: Model) -> "_Coding":
        names = " ".join(map(str, model.parameters.declared))
        return cls(
            {name: level for level, name in re.findall(r"(\d+)b[A-Z\d]*\.(\w+)", names)},
            [(list(model.parameters.forms), list(x.law.levels)) for x in model.declared.parts],
        )

    def check(self, whole: "_Coding") -> None:
        for name, level in self.bases.items():
            if (usual := whole.bases.get(name, level)) != level:
                raise BridgeError(
                    f"the base level of {name} would be {level}, and not {usual}, so its "
                    "coefficients would mean something else. Choose a level that every group "
                    f"has, as in ib#.{name}."
                )
        if self.categories != whole.categories:
            raise BridgeError(
                "the outcome has other categories, or another base, than in the whole sample, so "
                "the coefficients would mean something else. Merge rare categories, or in mlogit "
                "give baseoutcome()."
            )


class _Unfinished(KeyboardInterrupt):
    def __init__(self, group: Group, outcome: Outcome) -> None:
        super().__init__(group, outcome)  # Pickle makes it again from these, after a worker.
        self.done = {group: outcome}


def _fit_group(
    job: _Job,
    group: Group,
    settings: Simulation,
    earlier: Chains | None,
    state: State | None = None,
    supervisor: Supervisor | None = None,
) -> Outcome:
    data = replace(job.qualifiers, group=job.codes == group.value), job.data
    try:
        with ExitStack() as cleanup:
            given = (
                state or State(),
                job.command,
                cleanup,
                data,
                earlier,
                job.constants,
                job.edition,
            )
            estimation, size = Estimation(*given), earlier.draws.shape[1] if earlier else 0
            _Coding.of(estimation.model).check(job.coding)
            own = replace(settings, seed=group.seed, draws=max(settings.draws, size), over=None)
            estimation.command = replace(estimation.command, simulation=own)
            estimates, notes = estimation.fit(supervisor or Supervisor())
    except BridgeError as error:
        raise BridgeError(f"Where {job.variable} is {group.label}: {error}", error.code) from None
    if estimates.macros.get("stopped") == INTERRUPTED:
        raise _Unfinished(group, (estimates.chains, notes))
    return estimates.chains, notes


def _groups(pooled: Estimation, word: str, seed: int) -> tuple[str, Floats, list[Group]]:
    """Each has a seed of its own: with the same one, the groups' draws would move together."""
    variables = pooled.model.parameters.variables
    if not word.isidentifier():
        raise BridgeError(f"over() takes one variable, not {word}.")
    column = variables.column(name := variables.resolve(word))
    codes = np.asarray(column.values, float)
    values = np.unique(codes[pooled.model.declared.sample.scope.rows])
    if not len(values := values[~np.isnan(values)]):
        raise BridgeError(f"over({name}) has no groups: {name} is missing throughout the sample.")
    if ((values < 0) | (values % 1 != 0) | (values >= 2**53)).any():
        raise BridgeError(f"over({name}) needs text, or whole numbers from 0 up.")
    limits.refuse_past(limits.GROUPS, len(values), "groups in over()", " Use random effects.")
    groups = [
        Group(
            x,
            column.shown_labels.get(x, str(x)),
            int(stream(seed, Purpose.GROUP, x).integers(2**53)),
        )
        for x in map(int, values)
    ]
    return name, codes, groups


class _Fits:
    def __init__(self, state: State | None, job: _Job, supervisor: Supervisor) -> None:
        """An evaluator needs its host's `state`, so only its chains or batches go elsewhere."""
        self._state, self._job, self._supervisor = state, job, supervisor
        executor = None if state else supervisor.executor
        self._shipment = Shipment(executor, job) if executor else None
        self.done: dict[Group, Outcome] = {}

    def run(self, starts: dict[Group, Chains | None], settings: Simulation) -> None:
        checkpoint, progress = self._supervisor.checkpoint, self._supervisor.progress
        tasks = [
            (group, settings, self._latest(group, own, settings)) for group, own in starts.items()
        ]
        progress.begin("Groups", len(tasks))
        for count, (place, outcome) in enumerate(self._outcomes(tasks), 1):
            self.done[group := tasks[place][0]] = outcome
            if checkpoint:
                own = outcome[0]
                parts = own.names, own.draws, own.log_likelihood, own.log_posterior, own.layout
                checkpoint.note(f"group {group.value}", [*parts, json.dumps(own.metadata)])
            progress.reach(count)

    def _latest(self, group: Group, earlier: Chains | None, settings: Simulation) -> Chains | None:
        checkpoint = self._supervisor.checkpoint
        if checkpoint and (saved := checkpoint.read(f"group {group.value}")):
            checkpoint.has_carried_on |= group not in self.done
            names, draws, likelihood, posterior, layout, about = saved
            checkpoint.check_size(draws.shape[1], settings.most_draws)
            return Chains(names, draws, likelihood, posterior, layout, json.loads(about))
        return earlier

    def _outcomes(
        self, tasks: list[tuple[Group, Simulation, Chains | None]]
    ) -> Iterator[tuple[int, Outcome]]:
        if self._shipment:
            yield from self._shipment.each(_fit_group, tasks)
            return
        checkpoint, executor = self._supervisor.checkpoint, self._supervisor.executor
        for place, (group, settings, earlier) in enumerate(tasks):
            scope = f"group {group.value}"
            scope += f" from {earlier.draws.shape[1]} to {settings.draws}" if earlier else ""
            with checkpoint.within(scope) if checkpoint else ExitStack():
                own = Supervisor(executor=executor, checkpoint=checkpoint)
                outcome = _fit_group(self._job, group, settings, earlier, self._state, own)
            yield place, outcome


def fit(pooled: Estimation, supervisor: Supervisor) -> Fitted:
    """`pooled` is the model without over(), which is not sampled."""
    settings, checkpoint, began = (
        pooled.command.simulation,
        supervisor.checkpoint,
        time.perf_counter(),
    )
    sample, seed = pooled.model.declared.sample, pooled.seed(checkpoint)
    variable, codes, groups = _groups(pooled, settings.over or "", seed)
    if checkpoint:
        mark = hashlib.sha256(codes[sample.scope.rows].tobytes()).hexdigest()
        if checkpoint.read("groups") not in (None, mark):
            raise checkpoint.refusal("is of other data")
        checkpoint.save({"groups": mark})
    qualifiers, data = pooled.data
    data = data if pooled.routes else _only_mentioned(data, words_of(pooled.given))
    job = _Job(
        pooled.given,
        qualifiers,
        data,
        pooled.constants.kept,
        variable,
        codes,
        _Coding.of(pooled.model),
        pooled.edition,
    )
    fits, is_interrupted = _Fits(pooled.state if pooled.routes else None, job, supervisor), False
    earlier = pooled.earlier and joined.parted(pooled.earlier, variable, groups)
    asked = Supervision(until=settings.supervision.until)
    try:
        fits.run(earlier or dict.fromkeys(groups), replace(settings, supervision=asked))
        _to_one_length(fits, settings)
    except KeyboardInterrupt as stop:
        fits.done = fits.done or getattr(stop, "done", {})
        if not fits.done or earlier:
            raise
        is_interrupted = True
    finally:
        supervisor.progress.close()
    done, host = {x: fits.done[x] for x in groups if x in fits.done}, pooled.state.host
    surplus = np.union1d(sample.surplus, _rows_beyond(pooled, codes, list(done)))
    host.mark_sample(replace(sample, surplus=surplus), is_fitting=False)
    signature = signature_of(pooled.model)
    whole = joined.Whole(variable, seed, len(groups), sample.size, signature, host.labels)
    estimates, notes = joined.as_one(done, whole, is_interrupted)
    if lacking := int(np.isnan(codes[sample.scope.rows]).sum()):
        notes.append(f"{counted(lacking, 'observation')} dropped for missing values in {variable}.")
    dropped_earlier, earlier_notes = dropped_by_host(pooled.data[1])
    notes = [*earlier_notes, *notes]
    if lacking or dropped_earlier:
        for scalars in (estimates.scalars, estimates.chains.metadata["scalars"]):
            scalars["N_dropped"] += lacking + dropped_earlier
    estimates.scalars["seconds"] = time.perf_counter() - began
    return replace(estimates, data=pooled.lasting_data), list(
        dict.fromkeys(notes + notes_on(checkpoint))
    )


def _rows_beyond(pooled: Estimation, codes: Floats, groups: list[Group]) -> Ints:
    rows = pooled.model.declared.sample.scope.rows
    return rows[~np.isin(codes[rows], [group.value for group in groups])]


def _to_one_length(fits: _Fits, settings: Simulation) -> None:
    """Under until() some groups needed more draws than others."""
    longest = max(chains.draws.shape[1] for chains, _ in fits.done.values())
    shorter = {x: own for x, (own, _) in fits.done.items() if own.draws.shape[1] < longest}
    if shorter:
        until = settings.supervision.until
        asked = Supervision(until=until and replace(until, size=longest, seconds=np.inf))
        fits.run(dict(shorter), replace(settings, draws=longest, supervision=asked))


def _only_mentioned(data: Dataset, words: str) -> Dataset:
    """With the variables that tsset, xtset and stset have declared."""
    declared = {data.panel, *((data.time.time, data.time.panel) if data.time else ())}
    names = could_mean(f"{words} {data.survival_weight}", list(data.columns))
    names |= declared & set(data.columns)
    data.read(names)
    return replace(data, columns={k: own for k, own in data.columns.items() if k in names})
