"""The checks that every run must pass, whatever the sampler."""

import math
from collections.abc import Callable

import numpy as np

from bridge.arrays import Floats
from bridge.chains.diagnostics import Diagnostics
from bridge.errors import listed
from bridge.model.target import Target
from bridge.sampling.optimise import Mode, mass_shares
from bridge.sampling.proposal import Proposal, Site

FEWEST_EFFECTIVE_DRAWS = 100
_LARGEST_RHAT = 1.05
_DIVERGENCES_ALLOWED, _DIVERGENT_SHARE_ALLOWED = 3, 0.0002
_LEAST_ENERGY_FRACTION = 0.25
_MEAN_IN_DOUBT = 0.7
_MASS_THAT_MATTERS, _FAR_ABOVE = 0.005, 20.0
_PLATEAU_SHORTFALL, _TAIL = 3, 0.01


def _names(names: list[str], chosen: np.typing.NDArray[np.bool_]) -> str:
    return listed((f"{{{names[j]}}}" for j in np.flatnonzero(chosen)), 4)


def mixing_problems(diagnostics: Diagnostics, names: list[str]) -> list[str]:
    # The largest of many R-hats is larger by chance alone.
    limit = _LARGEST_RHAT + 0.0125 * max(0.0, math.log10(len(names) / 10))
    effective = diagnostics.least_ess
    problems = []
    if (unknown := np.isnan(effective)).any():
        problems.append(f"there are too few distinct draws of {_names(names, unknown)} to judge")
    if (apart := diagnostics.rhat > limit).any():
        worst = diagnostics.rhat[apart].max()
        problems.append(
            f"R-hat is up to {worst:.2f}, above {limit:.2f}, for {_names(names, apart)}"
        )
    if (few := effective < FEWEST_EFFECTIVE_DRAWS).any():
        problems.append(
            f"the effective sample size is as low as {math.floor(effective[few].min())}, below "
            f"{FEWEST_EFFECTIVE_DRAWS}, for {_names(names, few)}"
        )
    return problems


def divergence_problems(divergences: int, transitions: int) -> list[str]:
    if divergences <= max(_DIVERGENCES_ALLOWED, _DIVERGENT_SHARE_ALLOWED * transitions):
        return []
    return [
        f"{divergences:,} of {transitions:,} transitions diverged, so part of the posterior is "
        "too sharply curved to explore"
    ]


def energy_problems(fraction: float, iterations: int) -> list[str]:
    """Judge the least E-BFMI (Betancourt 2016) among chains of this length."""
    if iterations > 50 and fraction < _LEAST_ENERGY_FRACTION:
        return [f"the chains move too slowly into the tails (E-BFMI {fraction:.2f})"]
    return []


def unvisited_modes(points: Floats, modes: list[Mode]) -> list[str]:
    """For a sampler that moves locally: whether it passed often between the modes that matter."""
    shares = mass_shares(modes)
    if (shares > _MASS_THAT_MATTERS).sum() < 2:
        return []
    mixture = Proposal(tuple(Site(mode.point, mode.frame) for mode in modes), shares, df=7)
    nearest = [mixture.site_log_densities(mixture.radii(c))[0].argmax(axis=0) for c in points]
    entries = sum(np.bincount(n[1:][np.diff(n) != 0], minlength=len(modes)) for n in nearest)
    if (np.asarray(entries)[shares > _MASS_THAT_MATTERS] >= 25).all():
        return []
    return [
        f"the posterior has {len(modes)} separate modes, and the chains seldom move between them"
    ]


def _share_beyond(points: Floats, plateau: Mode, summit: Mode) -> float:
    """Of the points that lie past a plateau's centre, as about half of its mass does."""
    axis = plateau.plateau_axis
    side = plateau.point[axis] - summit.point[axis]
    return float(np.mean((points[..., axis] - plateau.point[axis]) * side > 0))


def unvisited_plateaus(
    points: Floats, modes: list[Mode], shares: Floats, names: list[str]
) -> list[str]:
    """For any sampler: whether it went to each plateau as often as its share of the mass asks."""
    faults = []
    for mode, share in zip(modes, shares, strict=True):
        if (axis := mode.plateau_axis) is None or share < _MASS_THAT_MATTERS:
            continue
        seen, due = _share_beyond(points, mode, modes[0]), share / 2
        if seen < due / _PLATEAU_SHORTFALL and due * points[..., axis].size > 10:
            faults.append(
                f"about {share:.0%} of the posterior lies where the likelihood levels off in "
                f"{{{names[axis]}}}, and the chains seldom go there. A tighter prior would end that"
            )
    return faults


def short_tails(draws: Floats, reference: Floats, names: list[str]) -> list[str]:
    """Whether another run has twice its due share beyond an end of these draws' 98% interval."""
    low, high = np.quantile(draws, [_TAIL, 1 - _TAIL], axis=(0, 1))
    beyond = np.maximum((reference < low).mean(axis=(0, 1)), (reference > high).mean(axis=(0, 1)))
    if not (is_short := beyond > 2 * _TAIL).any():
        return []
    return [f"the chains do not go far enough into the heavy tails of {_names(names, is_short)}"]


def unresolved_peaks(names: list[str]) -> list[str]:
    return [
        f"the density has more peaks along {{{name}}} than could be searched. Give it a narrower "
        "prior"
        for name in names
    ]


def unreached_neck(target: Target, highest: Mode, log_posterior: Floats) -> list[str]:
    """Where climbs end at no summit, and far above every draw, nothing parts the two."""
    if highest.converged:
        return []
    height = np.sum(target.densities(highest.point[None])[:2])
    fault = (
        "the density rises without end, as in the neck of a funnel, and the chains do not follow "
        "it. Write hierarchical effects with prior(), or in units of their standard deviation"
    )
    return [fault] * bool(height > log_posterior.max() + _FAR_ABOVE)


def too_many_modes(modes: list[Mode]) -> list[str]:
    return [
        f"the posterior has more modes than the {len(modes)} that were followed, as when "
        "parameters are not identified. In a mixture, put the components in order"
    ]


def several_modes(modes: list[Mode]) -> list[str]:
    summits = [mode for mode in modes if mode.plateau_axis is None]
    count = (mass_shares(summits) > _MASS_THAT_MATTERS).sum()
    note = f"The posterior has {count} modes. A mean or median may lie between them: see the draws."
    return [note] if count > 1 else []


def occupied_plateaus(
    points: Floats, modes: list[Mode], values_at: Callable[[Floats], Floats], names: list[str]
) -> list[str]:
    """A caution, where a plateau holds enough of the draws to set an end of a 95% interval.

    It names the parameters whose natural values there are far from those at the summit. So a
    variance whose logarithm has a plateau towards zero needs none.
    """
    summit, is_far = modes[0], np.zeros(len(names), bool)
    up, down = (values_at(summit.point + step * summit.frame.T) for step in (0.5, -0.5))
    sds = np.linalg.norm(up - down, axis=0)
    for mode in modes:
        is_plateau = mode.plateau_axis is not None and mode.is_level
        if is_plateau and 2 * _share_beyond(points, mode, summit) > 0.025:
            is_far |= np.ptp(values_at(np.array([summit.point, mode.point])), axis=0) > 4 * sds
    caution = (
        f"The likelihood levels off in {_names(names, is_far)}, so the prior sets how far the "
        "posterior reaches. Report the median, and try another prior."
    )
    return [caution] * bool(is_far.any())


def doubtful_means(diagnostics: Diagnostics, names: list[str]) -> list[str]:
    heavy = diagnostics.tail_shape > _MEAN_IN_DOUBT
    if not heavy.any():
        return []
    return [
        f"The tails of {_names(names, heavy)} are so heavy (Pareto k up to "
        f"{diagnostics.tail_shape[heavy].max():.2f}) that the mean and standard deviation rest on "
        "a few draws, or may not exist. Report the median and the interval."
    ]
