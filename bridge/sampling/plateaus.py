"""Weigh the plateaus that profiles come to, and give each the shape of a mode.

Where the likelihood levels off, a vague prior can hold much of the posterior, though the density
there is low. A plateau may be walled in, as that of a selection model is at a correlation of 1, so
its shape is taken from a cloud of points wherever the curvature misleads.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge.arrays import Floats
from bridge.graph.ops import LOG_ROOT_2PI
from bridge.graph.triangular import triangular_factor
from bridge.model.target import Densities, Target
from bridge.sampling.ensemble import step_ensemble
from bridge.sampling.optimise import Mode, curvature, probe
from bridge.sampling.profiles import Profile, trace_profiles
from bridge.sampling.proposal import Proposal, Site
from bridge.sampling.weights import Tally, Weights

_LEAST_LOG_MASS = -9.0
"""Relative to the mode's."""
_LEVEL = -0.35
"""The least change in log mass over a doubling of the distance. A Cauchy tail has -0.69."""
_FEWEST_WALKERS, _STEPS, _ROUNDS = 128, 60, 12
_WEIGHED, _GOOD_EFFICIENCY, _FAIR_EFFICIENCY = 1000, 0.25, 0.05
_SETTLED = 0.2
"""A cloud has filled its plateau when a round adds less than this to its log volume."""


class _Restricted(Target):
    """The posterior beyond an edge along one axis, tied to a point there by a normal density."""

    gradient_kernel = None

    def __init__(self, whole: Target, axis: int, edge: float, centre: float, sd: float) -> None:
        self._whole, self._axis, self._edge, self._centre, self._sd = whole, axis, edge, centre, sd
        self.dimension, self.cost = whole.dimension, whole.cost
        self.noisy, self.costly = whole.noisy, whole.costly

    def densities(self, points: Floats, compiled: bool = True) -> Densities:
        likelihood, prior, jacobian = self._whole.densities(points, compiled)
        values = points[:, self._axis]
        is_beyond = (values - self._edge) * (self._centre - self._edge) > 0
        tie = np.where(is_beyond, -(((values - self._centre) / self._sd) ** 2) / 2, -np.inf)
        return Densities(likelihood, prior + tie, jacobian)


def find_plateaus(
    target: Target,
    modes: list[Mode],
    profiles: list[Profile],
    rng: np.random.Generator,
    earlier: Sequence[Mode] = (),
) -> list[Mode]:
    """Those with any mass to speak of, on profiles from the first of the modes.

    The height of each is that which gives it the right mass. It has not `converged` if it has no
    end in sight.
    """
    mode, plateaus = modes[0], list[Mode]()
    for profile in sorted(profiles, key=lambda profile: -profile.log_masses.max()):
        if not len(level := np.flatnonzero(np.diff(profile.log_masses) > _LEVEL)):
            continue
        widest = level[0] + 1 + int(profile.log_masses[level[0] + 1 :].argmax())
        point, axis = profile.points[widest], profile.axis
        known = (other for other in plateaus if profile.has_end or not other.converged)
        narrow = [other for other in modes[1:] if _is_separate(other, mode, axis)]
        if any(_is_within(point, other) for other in [*narrow, *known, *earlier]):
            continue
        axes = np.diag(probe(target, mode.point, np.eye(target.dimension)))
        widening = np.log(np.maximum(probe(target, point, axes), 1))
        most = profile.log_masses[widest] + widening.sum() - widening[axis] - mode.height
        if most > _LEAST_LOG_MASS:
            shape = _measure(target, mode, axis, profile.points[level[0], axis], point, rng)
            is_known = any(
                _is_within(other.point, shape) and other.log_mass > shape.log_mass - 1
                for other in narrow
            )
            if shape.log_mass > mode.log_mass + _LEAST_LOG_MASS and not is_known:
                onward = target.densities(profile.points[widest : widest + 3]).log_likelihood
                is_level = bool(len(onward) > 1 and onward[0] - onward[-1] < 1)
                plateaus.append(replace(shape, converged=profile.has_end, is_level=is_level))
    return plateaus


def find_plateaus_beside(
    target: Target, plateau: Mode, earlier: list[Mode], rng: np.random.Generator
) -> list[Mode]:
    """Those where the likelihood levels off in a second parameter too, as in both of two groups.

    They are lower and wider, so profiles come to them only while the first parameter is held.
    """
    along = plateau.frame[plateau.plateau_axis]
    across = np.eye(target.dimension) - (1 - 1e-6) * np.outer(along, along) / (along @ along)
    axes = [axis for axis in target.nonconcave if axis != plateau.plateau_axis]
    profiles = trace_profiles(target, replace(plateau, frame=plateau.frame @ across), axes)
    return find_plateaus(target, [plateau], profiles, rng, earlier)


def log_mass_beyond(target: Target, mode: Mode, profile: Profile, points: Floats) -> float:
    """The mass between the furthest of some points along a profile, and the profile's next step.

    The other parameters are integrated out by Laplace's method (Tierney and Kadane 1986).
    """
    axis, d = profile.axis, target.dimension
    places = np.append(mode.point[axis], profile.points[:, axis])
    side = np.sign(places[1] - places[0])
    edge = float(np.max(points[..., axis] * side))
    logs = np.append(mode.height, profile.log_densities)
    at_edge = np.interp(edge, places * side, logs)
    step = int(np.searchsorted(places * side, edge, "right"))
    if not 0 < step < len(places) or at_edge < mode.height + _LEAST_LOG_MASS:
        return -math.inf
    point, gap = profile.points[step - 1], places[step] * side - edge
    tied = _Restricted(target, axis, edge * side, point[axis], gap * 1e-4)
    frame = curvature(tied, point, np.diag(probe(tied, point, np.eye(d))))[0]
    others = np.linalg.slogdet(frame)[1] - np.log(np.linalg.norm(frame[axis]))
    along = np.logaddexp.reduce(np.linspace(at_edge, logs[step], 200)) + math.log(gap / 200)
    return float(along + others + (d - 1) * LOG_ROOT_2PI)


def _is_separate(other: Mode, mode: Mode, axis: int) -> bool:
    """A mode that is as wide as it is distant may be only the highest point of a plateau."""
    return bool(abs(other.point[axis] - mode.point[axis]) > 4 * np.linalg.norm(other.frame[axis]))


def _is_within(point: Floats, mode: Mode) -> bool:
    return bool(np.linalg.norm(mode.whitening @ (point - mode.point)) < 2 + math.sqrt(len(point)))


def _measure(
    target: Target, mode: Mode, axis: int, edge: float, point: Floats, rng: np.random.Generator
) -> Mode:
    """The shape and mass of the posterior beyond an edge, from a point that lies well within."""
    d, centre = target.dimension, point[axis]
    tied = _Restricted(target, axis, edge, centre, abs(centre - edge) / 2)
    # An endless plateau is weighed as far as it was followed.
    beyond = _Restricted(target, axis, edge, centre, 4 * abs(centre - edge))
    frame = curvature(tied, point, np.diag(probe(tied, point, np.eye(d))))[0]
    site = Site(point, curvature(tied, point, frame)[0])
    weights, median = _weigh(beyond, site, axis, rng)
    if weights.efficiency < _GOOD_EFFICIENCY:
        cloud = _scatter(beyond, site, max(_FEWEST_WALKERS, 4 * d), rng)
        for _ in range(_ROUNDS):
            cloud, visited = _spread(beyond, cloud, rng)
            offsets = (visited - visited.mean(axis=0)) / math.sqrt(len(visited))
            root = triangular_factor(list(offsets.T)).T
            if not np.diag(root).all():
                break
            before, site = site, Site(visited.mean(axis=0), root)
            weights, median = _weigh(beyond, site, axis, rng)
            if (
                site.log_volume - before.log_volume < _SETTLED
                and weights.efficiency > _FAIR_EFFICIENCY
            ):
                break
    height = weights.log_mean - site.log_volume - d * LOG_ROOT_2PI
    # The verdict expects half of the mass beyond the centre, which a cloud may not have found.
    trend = site.frame @ site.frame[axis]
    middle = site.centre + trend / trend[axis] * (median - site.centre[axis])
    return Mode(middle, height, site.frame, True, axis)


def _weigh(target: Target, site: Site, axis: int, rng: np.random.Generator) -> tuple[Tally, float]:
    """Importance weights about a site, and the median that they give along an axis."""
    proposal = Proposal((site,), np.ones(1), max(7, target.dimension), defence=0.0)
    draws = proposal.draw(rng, _WEIGHED)
    logs = target.log_density(draws.points) - draws.log_density
    order = np.argsort(values := draws.points[:, axis])
    log_masses = np.logaddexp.accumulate(logs[order])
    median = values[order][np.argmax(log_masses >= log_masses[-1] - math.log(2))]
    return Weights(logs, draws.control).tally, float(median)


def _scatter(target: Target, site: Site, count: int, rng: np.random.Generator) -> Floats:
    """Points about a site, each drawn in until its density is not far below the centre's."""
    offsets = rng.standard_normal((count, target.dimension)) @ site.frame.T
    lowest = target.log_density(site.centre) - target.dimension - 5
    for _ in range(20):
        if not (is_low := target.log_density(site.centre + offsets) < lowest).any():
            break
        offsets[is_low] *= -0.5
    return np.asarray(site.centre + offsets)


def _spread(target: Target, cloud: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Where the walkers end, and some of the places that they passed on the way."""
    logs, visited = target.log_density(cloud), []
    for _ in range(_STEPS):
        cloud, logs = step_ensemble(target, cloud, logs, cloud, rng)
        visited.append(cloud)
    return cloud, np.concatenate(visited[_STEPS // 3 :: 4])
