"""Survey the posterior before sampling it: its modes, and directions in which it never falls."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bridge.arrays import Bools, Floats
from bridge.graph.ops import LOG_ROOT_2PI
from bridge.model.target import Target
from bridge.sampling import scans, verdict
from bridge.sampling.bridge_sampling import bridged_log_mass
from bridge.sampling.likenesses import likenesses
from bridge.sampling.optimise import Mode, climb, find_mode, mass_shares, probe
from bridge.sampling.plateaus import find_plateaus, find_plateaus_beside, log_mass_beyond
from bridge.sampling.profiles import BEYOND_ARITHMETIC, Profile, trace_profiles
from bridge.sampling.starts import Starts
from bridge.sampling.streams import Purpose, stream

_DISTANCES = np.array([10.0, 30, 100, 100, 10, 30, 100, 300, 5, 15, 20, 50, 70, 200, 1000, 5000])
_FEWEST_DIRECTIONS, _MOST_DIRECTIONS = 8, 192
_OPERATIONS_TO_SPARE = 10**7
_MOST_POLISHED, _BRIDGED = 24, 2000
NEGLIGIBLE_LOG_MASS = -14.0
_SHARE_OF_RIPPLES, _SHARE_TO_GO_ON_FROM = 0.002, 0.002
_ALONG_RAY = np.array([1 / 30, 1 / 5, 1.0])
_FURTHER = 2.0 ** np.arange(1, 28)
_MOST_MODES, _MOST_MOVES, _PEAKS_IN_VAIN = 30, 6, 6


def _distances(points: Floats, modes: list[Mode]) -> Floats:
    """[mode, point], in each mode's standard deviations."""
    return np.array([np.linalg.norm((points - x.point) @ x.whitening.T, axis=1) for x in modes])


class Survey:
    has_light_tails = False
    """Whether to find one mode and no plateau shows that proposals need little defence."""

    def __init__(self, target: Target, starts: Starts, seed: int) -> None:
        self.target, self.starts, self._seed = target, starts, seed
        self.unresolved: list[int] = []
        """Parameters along which the density has more peaks than could be looked at."""
        self.is_rugged = False
        """Whether the likelihood has many peaks or steps along some parameter."""
        self._profiles: list[Profile] = []

    @cached_property
    def first(self) -> Mode:
        """The mode above the first chain's start."""
        return find_mode(self.target, self.starts.points[0])

    @property
    def _affordable(self) -> int:
        """Pairs of climbs."""
        each = self.target.cost * (2 * self.target.dimension + 8)
        return min(_OPERATIONS_TO_SPARE // each, _MOST_DIRECTIONS)

    @cached_property
    def _far_ends(self) -> tuple[Floats, Floats]:
        """Climb from dispersed starts: 16 at least, and hundreds where the model is cheap."""
        mode, d = self.first, self.target.dimension
        count = max(self._affordable, _FEWEST_DIRECTIONS)
        directions = stream(self._seed, Purpose.SEARCH).standard_normal((count, d))
        directions *= (np.resize(_DISTANCES, count) / np.linalg.norm(directions, axis=1))[:, None]
        around = mode.point + np.concatenate([directions, -directions]) @ mode.frame.T
        # A sign that is not identified gives a mirror image of the mode.
        mirrored: Floats = mode.point * (1 - 2 * np.eye(d))
        if d > 2 * count:
            mirrored = self._highest(mirrored, 2 * count)
        mirrored = np.vstack([-mode.point, mirrored])
        kinds, rng = (
            (around, mirrored, self.starts.others),
            stream(self._seed, Purpose.SEARCH, 0, 3),
        )
        given = [
            scans.rises(self.target, mode, _OPERATIONS_TO_SPARE, rng),
            self.starts.points[1:],
        ]
        if self.target.costly:
            # Only the highest of each kind are worth a climb, unless one of those ends elsewhere.
            ends = self._climbs(np.vstack([*(self._highest(own, 2) for own in kinds), *given]))
            if not any(self._is_apart(*end, [mode]) for end in zip(*ends, strict=True)):
                return ends
        return self._climbs(np.vstack([*kinds, *given]))

    def _highest(self, points: Floats, count: int) -> Floats:
        points = points[np.isfinite(points).all(axis=1)]
        return points[np.argsort(-self.target.log_density(points), kind="stable")[:count]]

    def _has_escaped(self, points: Floats) -> Bools:
        """So near a limit, or so far from one, that rounding makes summits of its own."""
        shifts = (points - self.first.point)[:, self.target.bounded]
        return np.asarray(np.abs(shifts).max(axis=1, initial=0) > BEYOND_ARITHMETIC)

    def _climbs(self, starts: Floats, homes: list[Mode] | None = None) -> tuple[Floats, Floats]:
        """Where climbs end, and how high, unless they come to a known mode."""
        target, mode = self.target, (known := homes or [self.first])[0]
        if not len(starts := np.unique(starts[np.isfinite(starts).all(axis=1)], axis=0)):
            return starts, np.empty(0)
        for _ in range(6):
            outside = ~np.isfinite(target.log_density(starts))
            if not outside.any():
                break
            starts[outside] = mode.point + 0.3 * (starts[outside] - mode.point)
        near = 1 + target.costly * np.sqrt(target.dimension)

        def is_home(points: Floats) -> Bools:
            return np.asarray(_distances(points, known).min(axis=0) < near)

        def is_over(points: Floats) -> Bools:
            return is_home(points) | self._has_escaped(points)

        ends, heights = climb(target, starts, mode.frame, 15 if target.costly else 200, 1, is_over)
        away = ~is_home(ends) & np.isfinite(heights)
        return ends[away], heights[away]

    @cached_property
    def modes(self) -> list[Mode]:
        """Those with any mass to speak of, heaviest first; and then plateaus."""
        if self.target.log_concave:
            return [self.first]
        return self._with_plateaus(self.summits)

    def _with_plateaus(self, modes: list[Mode]) -> list[Mode]:
        return [*modes, *(replace(plateau, converged=True) for plateau in self._plateaus)]

    @cached_property
    def summits(self) -> list[Mode]:
        """The modes, without the plateaus."""
        # A climb in the frame of a wide mode would step over a narrow one.
        feasible = (x for x in self._suggested() if np.isfinite(self.target.log_density(x)))
        known = [self.first, *(find_mode(self.target, start) for start in feasible)]
        return self._explored(self._merged(known, *self._far_ends))

    def _explored(self, modes: list[Mode]) -> list[Mode]:
        """Scan and profile each parameter from the best mode, and again if that finds a better."""
        for _ in range(_MOST_MOVES):
            best, modes = modes[0], self._completed(self._with_peaks(modes))
            if modes[0].log_mass > best.log_mass + 1:
                continue
            self._profiles = self._traced(modes[0])
            if rises := [x for profile in self._profiles for x in profile.rises]:
                modes = self._merged(modes, *self._climbs(np.array(rises), modes))
            if modes[0].log_mass < best.log_mass + 1:
                break
        return modes

    def _traced(self, mode: Mode) -> list[Profile]:
        return trace_profiles(self.target, mode, self.target.nonconcave) if mode.converged else []

    def _with_peaks(self, modes: list[Mode]) -> list[Mode]:
        target = self.target
        lines = scans.scan_axes(target, modes[0], target.nonconcave, _OPERATIONS_TO_SPARE)
        self.unresolved = [line.axis for line in lines if not line.is_resolved]
        self.is_rugged = any(line.is_rugged for line in lines)
        starts = [x for line in lines for x in line.peaks[: 2 if target.costly else 8]]
        if starts:
            modes = self._merged(modes, *self._climbs(np.array(starts), modes))
        for line in filter(lambda line: line.is_rugged, lines):
            narrow = self._at_peaks(line.peaks, modes)
            modes = self._merged([*modes, *narrow], line.peaks[:0], np.empty(0))
        return modes

    def _at_peaks(self, peaks: Floats, known: list[Mode]) -> list[Mode]:
        """Narrow modes, each in its own frame, until several in a row have no mass to speak of."""
        modes, heaviest, in_vain = list[Mode](), known[0].log_mass, 0
        for peak in peaks:
            if in_vain == _PEAKS_IN_VAIN or len(modes) > _MOST_MODES + _PEAKS_IN_VAIN:
                break
            if _distances(peak[None], [*known, *modes]).min() > 1:
                modes.append(mode := find_mode(self.target, peak))
                log_mass = mode.log_mass if mode.converged else -np.inf
                heaviest = max(heaviest, log_mass)
                in_vain = 0 if log_mass > heaviest + NEGLIGIBLE_LOG_MASS else in_vain + 1
        return modes

    @cached_property
    def _plateaus(self) -> list[Mode]:
        summits, rng = self.summits, stream(self._seed, Purpose.SEARCH, 2, 2)
        plateaus = find_plateaus(self.target, summits, self._profiles, rng)
        shares = mass_shares([*summits, *plateaus])[len(summits) :]
        for plateau, share in zip(list(plateaus), shares, strict=True):
            if share > _SHARE_TO_GO_ON_FROM and plateau.is_level and not self.target.costly:
                plateaus += find_plateaus_beside(self.target, plateau, plateaus, rng)
        return plateaus

    @property
    def has_plateau(self) -> bool:
        return any(mode.plateau_axis is not None for mode in self.modes)

    def unvisited_plateaus(self, points: Floats) -> list[str]:
        """Laplace's approximation can miss most of a heavy-tailed mode's mass. So before it faults
        a run, the plateaus are weighed against all that the run did cover.
        """
        modes, target, shares = self.modes, self.target, mass_shares(self.modes)
        if not verdict.unvisited_plateaus(points, modes, shares, target.names):
            return []
        thinned = points[:, :: 1 + points[..., 0].size // (2 * _BRIDGED)]
        rng = stream(self._seed, Purpose.SEARCH, 2, 3)
        covered, error = bridged_log_mass(target, thinned, _BRIDGED, rng)
        if error < 1:
            log_masses = np.array([x.log_mass + target.dimension * LOG_ROOT_2PI for x in modes])
            shares = np.minimum(shares, np.exp(log_masses - np.logaddexp(log_masses, covered)))
        return verdict.unvisited_plateaus(points, modes, shares, target.names)

    def log_mass_beyond(self, points: Floats) -> float:
        """The most that any profile shows to lie past all of these points."""
        each = (log_mass_beyond(self.target, self.modes[0], x, points) for x in self._profiles)
        return max(each, default=-np.inf)

    @property
    def has_neck(self) -> bool:
        """Whether the density rises past every mode, as it does down a funnel."""
        if self.target.log_concave:
            return False
        highest = max(self.modes, key=lambda mode: mode.height)
        return not highest.converged or bool((self._far_ends[1] > highest.height + 1).any())

    @property
    def has_too_many_modes(self) -> bool:
        return len(self.modes) > _MOST_MODES

    def _completed(self, modes: list[Mode]) -> list[Mode]:
        """Search among the likenesses of the modes, until no more are found."""
        for number in range(_MOST_MODES):
            if len(modes) > _MOST_MODES:
                break
            starts = likenesses(modes, stream(self._seed, Purpose.SEARCH, 0, 4 + number))
            starts = starts[_distances(starts, modes).min(axis=0) > 2 + len(modes[0].point) ** 0.5]
            is_plain = modes[0] is self.first and len(modes) == 1
            most = 2 if is_plain else max(len(modes) + 8, self._affordable // 4)
            ends = self._climbs(self._highest(starts, most), modes)
            before, modes = modes, self._merged(modes, *ends) if len(ends[0]) else modes
            if _distances(np.array([x.point for x in modes]), before).min(axis=0).max() < 1:
                break
        return modes

    def _suggested(self) -> list[Floats]:
        """Points at which the priors suggest a mode."""
        return [np.where(np.isnan(spike), self.first.point, spike) for spike in self.starts.spikes]

    def finds_mode_from(self, points: Floats) -> bool:
        """Search from points that a sampler found to be under-proposed, and add to `modes`."""
        if self.target.log_concave or self.has_too_many_modes:
            return False
        before = self.summits
        self.summits = self._completed(self._merged(before, *self._climbs(points)))
        self.modes = self._with_plateaus(self.summits)
        return any(self._is_apart(mode.point, mode.height, before) for mode in self.summits)

    def _merged(self, known: list[Mode], ends: Floats, heights: Floats) -> list[Mode]:
        """From the highest down, keep each summit that a dip parts from all those kept."""
        candidates: list[tuple[Floats, float, Mode | None]] = [
            (m.point, m.height, m) for m in known
        ]
        least = max(mode.height for mode in known) - 100 - 5 * self.target.dimension
        heights = np.where(self._has_escaped(ends), -np.inf, heights)
        # A known mode wins a near tie with the end of a climb, which would need polishing.
        candidates += [(e, h - 0.01, None) for e, h in zip(ends, heights, strict=True) if h > least]
        found: list[Mode] = []
        polished = 0
        for point, height, mode in sorted(candidates, key=lambda candidate: -candidate[1]):
            if (mode or polished < _MOST_POLISHED) and self._is_apart(point, height, found):
                polished += mode is None
                mode = mode or find_mode(self.target, point)
                found += [mode] if self._is_apart(mode.point, mode.height, found) else []
        sound = [x for x in found if x.converged and (len(found) == 1 or self._is_measured(x))]
        found = sound or known[:1] * (len(found) > 1) or found
        found.sort(key=lambda mode: -mode.log_mass)
        found = [m for m in found if not m.log_mass - found[0].log_mass < NEGLIGIBLE_LOG_MASS]
        # The ripples of a rugged likelihood are many, but hold next to nothing.
        has_ripples = mass_shares(found)[_MOST_MODES // 2 :].sum() < _SHARE_OF_RIPPLES
        return found[: _MOST_MODES // 2] if has_ripples else found

    def _is_measured(self, mode: Mode) -> bool:
        """Down the neck of a funnel a climb ends where the arithmetic does, at no true summit."""
        heights = self.target.log_density(mode.point + np.array([mode.frame.T, -mode.frame.T]))
        is_within = not self._has_escaped(mode.point[None])[0]
        return is_within and bool((heights.max(axis=0) > mode.height - 100).all())

    def _is_apart(self, point: Floats, height: float, modes: list[Mode]) -> bool:
        """Whether the density dips on the way from a point to each of the nearest modes."""
        distances = _distances(point[None], modes)[:, 0] if modes else np.empty(0)
        if (distances < 0.01).any():
            return False
        near_ends = np.geomspace(1e-4, 0.05, 8)
        along = np.concatenate([near_ends, np.linspace(0.1, 0.9, 16), 1 - near_ends])[:, None]
        return all(
            self.target.log_density(point + along * (mode.point - point)).min()
            < min(height, mode.height) - 0.1
            for mode in (modes[j] for j in np.argsort(distances, kind="stable")[:3])
        )

    @cached_property
    def unbounded_parameters(self) -> list[int]:
        """Parameters with improper priors that can go to infinity at no loss of density."""
        target, mode = self.target, self.first
        if target.endless or not target.improper_priors:
            return target.endless
        axes = np.eye(target.dimension)
        start = self.starts.points[0]
        escaped = np.abs(mode.point) > 1e30
        escaped[target.bounded] = np.abs(mode.point[target.bounded]) > 100
        if escaped.any():
            scales = probe(target, start, axes)
            away = axes[escaped] * np.sign(mode.point)
            return self._endless_ray(start, scales, np.vstack([away, away.sum(axis=0)]), None)
        scales = probe(target, mode.point, axes)
        if (scales < 1e-12 * np.abs(mode.point)).any():
            return []
        ends, heights = self._far_ends
        level = ends[heights > mode.height - 15] - mode.point
        both_ways = np.vstack(
            [axes[target.improper_priors], mode.frame.T, mode.point - start, mode.point]
        )
        rays = np.vstack([both_ways, -both_ways, level])
        if (
            found := self._endless_ray(mode.point, scales, rays, mode.whitening)
        ) or target.log_concave:
            return found
        endless = {plateau.plateau_axis for plateau in self._plateaus if not plateau.converged}
        return [position for position in sorted(target.improper_priors) if position in endless]

    def _endless_ray(
        self, origin: Floats, scales: Floats, rays: Floats, whiten: Floats | None
    ) -> list[int]:
        """Look for a tube, of constant width, along which the density does not fall.

        A ray alone proves nothing: in a funnel the density rises as the width shrinks. `scales`
        are the conditional standard deviations at the origin.
        """
        target = self.target
        rays = rays[np.abs(rays).max(axis=1) > 0]
        length = np.abs(rays / scales).max(axis=1) / 1e9
        length = np.maximum(length, np.abs(rays[:, target.bounded]).max(axis=1, initial=0) / 200)
        if whiten is not None:
            length = np.maximum(length, np.linalg.norm(rays @ whiten.T, axis=1) / 300)
        rays = rays / length[:, None]
        height = target.log_density(origin)
        along = target.log_density(origin + rays[:, None] * _ALONG_RAY[:, None])
        level = (along[:, -1] > height - 15) & (along[:, -1] > along.max(axis=1) - 0.5)
        cloud = stream(self._seed, Purpose.SEARCH, 1).standard_normal((16, len(origin)))
        cloud *= scales / np.sqrt(len(origin))
        moving: list[list[int]] = []
        for ray, centre in zip(rays[level][:32], along[level, -1], strict=False):
            if np.median(target.log_density(origin + ray + cloud)) > centre - 3:
                share = np.abs(ray / scales)
                own = np.flatnonzero(share > 0.02 * share.max()).tolist()
                if not self._ends(origin + ray, ray, own, centre):
                    moving.append([j for j in own if j in target.improper_priors])
        return sorted(min(moving, key=lambda found: len(found) or np.inf, default=[]))

    def _ends(self, point: Floats, ray: Floats, moving: list[int], height: float) -> bool:
        """Beside a spike or a neck the rest seems level, but further along it falls.

        An oblique ray is too rough to be followed far.
        """
        is_axis = len(moving) == 1 and moving[0] not in self.target.bounded
        steps = (
            np.outer(_FURTHER, ray * np.isin(np.arange(len(ray)), moving)) if is_axis else [3 * ray]
        )
        drops = height - self.target.log_density(point + np.array(steps))
        return bool(((drops > 15) & (drops < np.inf)).any())
