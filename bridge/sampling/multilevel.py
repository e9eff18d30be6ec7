"""The samplers for a model with random effects. Modes and proposals concern only its core."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.model.build import Model
from bridge.model.target import Target
from bridge.report.progress import Progress
from bridge.sampling.attempt import Attempt
from bridge.sampling.blocks import ParameterBlock
from bridge.sampling.collapse import Collapse, Collapsed
from bridge.sampling.independence import Reach, Source
from bridge.sampling.methods import Methods
from bridge.sampling.metric import Frame
from bridge.sampling.nuts import USUAL_ACCEPTANCE
from bridge.sampling.pilot import run_pilot
from bridge.sampling.proposal import Draws, Proposal, Site
from bridge.sampling.refresh import Refresh
from bridge.sampling.runs import Supervisor
from bridge.sampling.starts import Starts
from bridge.sampling.streams import Purpose, stream
from bridge.sampling.surrogate import survey_for
from bridge.syntax.simulation import Simulation

_LARGEST_MISFIT = 0.9
_WATCHED_IN_A_SET = 8


@dataclass(frozen=True)
class _WithEffects:
    """A proposal for the core, then the effects from their approximation given it."""

    proposal: Proposal
    core: Collapsed

    def lifted(self, draws: Draws, rng: np.random.Generator) -> Draws:
        points, log_density = self.core.lifted(draws.points, rng)
        return Draws(points, draws.log_density + log_density, draws.control)

    def draw(self, rng: np.random.Generator, count: int) -> Draws:
        return self.lifted(self.proposal.draw(rng, count), rng)

    def log_density(self, points: Floats) -> Floats:
        return self.proposal.log_density(points[:, self.core.core]) + self.core.log_normal(points)


class MultilevelMethods(Methods):
    least_efficiency = 0.12

    def __init__(
        self,
        model: Model,
        found: Collapse,
        plain: Starts,
        settings: Simulation,
        seed: int,
        supervisor: Supervisor,
    ) -> None:
        self._core = found.core
        self._hierarchy = hierarchy = found.transform.hierarchy
        chosen = [[j for j in own if not hierarchy.is_effect[j]] for own in plain.chosen]
        notes = ["Initial values of random effects are not needed: they follow from the rest."]
        notes *= chosen != plain.chosen and not settings.initials.random
        given = plain.points, plain.others, plain.spikes
        points, others, spikes = (x[:, hierarchy.core] for x in given)
        is_effect = hierarchy.is_effect[hierarchy.core]
        points[:, is_effect] = others[:, is_effect] = found.mode.point[is_effect]
        starts = Starts(points, chosen, others, spikes, plain.tries, plain.notes + notes)
        survey = survey_for(found.core, starts, seed, model, hierarchy.base, hierarchy.core)
        super().__init__(found.core.whole, starts, settings, seed, supervisor, survey)
        self.core = hierarchy.core
        self.survey.first, self.suits_proposals = found.mode, found.misfit < _LARGEST_MISFIT
        self._sets, self._pilots = (
            [column.positions for column in hierarchy.outer],
            itertools.count(),
        )
        some = (x[np.linspace(0, len(x) - 1, _WATCHED_IN_A_SET).astype(int)] for x in self._sets)
        self.watched = np.unique(np.concatenate([hierarchy.core, *some]))

    def values_at(self, points: Floats) -> Floats:
        return super().values_at(self._hierarchy.at_centre(points))

    def _weighing(self) -> Target:
        return self._core.with_noise(stream(self.seed, Purpose.PILOT, 2, next(self._pilots)))

    def source_of(self, proposal: Proposal) -> Reach:
        return _WithEffects(proposal, self._core)

    def _chosen_start(self, source: Source, chain: int) -> Draws | None:
        assert isinstance(source, _WithEffects)
        start = super()._chosen_start(source.proposal, chain)
        return start and source.lifted(start, stream(self.seed, Purpose.START, chain, 1))

    def _nuts_start(self, chain: int, from_mode: bool = True) -> tuple[Floats, Frame]:
        point, frame = self._local_start(chain, self.settings.initials.from_mode)
        whole = self._core.lifted(point[None], stream(self.seed, Purpose.START, chain, 1))[0][0]
        if not np.isfinite(self.target.log_density(whole)):
            whole[np.concatenate(self._sets)] = 0
        return whole, Frame.of(frame, self.survey.first.point, self._hierarchy.core, self._sets)

    def drifting(self, blocks: list[ParameterBlock]) -> Attempt:
        site = Site(self.survey.first.point, self.survey.first.frame)
        return self._from_proposal("independence", Proposal((site,), np.ones(1), 7))

    def witness(self, blocks: list[ParameterBlock]) -> Attempt:
        return self.nuts(USUAL_ACCEPTANCE) if self.target.has_gradient else self._refreshed()

    def without_gradient(self, blocks: list[ParameterBlock]) -> Iterator[Attempt]:
        yield self._refreshed()

    def refresher(self, proposal: Proposal) -> Refresh:
        return Refresh(self.target, self._hierarchy.core, proposal, self.seed, self.settings.burnin)

    def _refreshed(self) -> Attempt:
        """Unless the pilot's weights were healthy, the core's proposal is fitted to the bound."""
        pilot = self.pilot if self.suits_proposals else None
        if pilot is None or pilot.complaint:
            pilot = run_pilot(self._core, self.survey.modes, 0, self.seed, Progress())
        sampler = self.refresher(pilot.proposal)
        points = [self._nuts_start(chain + 1)[0] for chain in range(self.settings.chains)]
        starts = self.target.transform.constrain(np.array(points))
        course = self._begun(
            "refresh",
            sampler,
            lambda chain: sampler.start(points[chain - 1]),
            starts,
            pilot.proposal,
        )
        return self.completed(course)
