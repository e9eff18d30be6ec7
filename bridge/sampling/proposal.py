"""The proposal of the independence sampler: a mixture of elliptical distributions.

Each *site* has a centre and a frame, and about them a normal, a t, and a Cauchy four times as
wide. The Cauchy is a defence (Hesterberg 1995): it finds the tails that the others lack, and the
large weights there are the alarm.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.graph.llvm.normals import standard_normal
from bridge.sampling.saved import storable

_WIDE_SCALE = 4.0
_MOST_NORMAL = 0.85


@storable
@dataclass(frozen=True)
class Site:
    centre: Floats
    frame: Floats

    def __post_init__(self) -> None:
        # A product's rounding depends on the layout of its factors, which saving does not keep.
        object.__setattr__(self, "frame", np.ascontiguousarray(self.frame))

    @cached_property
    def inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self.frame))

    @cached_property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.frame)[1])

    def whiten(self, points: Floats) -> Floats:
        return np.asarray((points - self.centre) @ self.inverse.T)


class Draws(NamedTuple):
    points: Floats
    log_density: Floats
    control: Floats
    """The density without its defence, over the density. Its mean is known to be 1."""


def log_sum(logs: Floats) -> Floats:
    """The log of the sum of the exponentials, along the first axis."""
    if len(logs) == 1:
        return np.asarray(logs[0])
    top = np.maximum(logs.max(axis=0), -1e300)
    return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)))


def _log_t(radius2: Floats, df: float, d: int) -> Floats:
    constant = math.lgamma((df + d) / 2) - math.lgamma(df / 2) - d / 2 * math.log(df * math.pi)
    return np.asarray(constant - (df + d) / 2 * np.log(1 + radius2 / df))


@storable
@dataclass(frozen=True)
class Proposal:
    sites: Sequence[Site]
    shares: Floats
    df: float
    normal: float = 0.0
    """The normal's share of what the defence leaves."""
    defence: float = 0.2
    floor: float = -math.inf
    """The log weight below which its draws are thinned out: see `independence`."""

    @property
    def dimension(self) -> int:
        return len(self.sites[0].centre)

    def _shapes(self, radius2: Floats) -> tuple[Floats, Floats, Floats]:
        """The log density of the t, and the normal and the Cauchy as multiples of it."""
        d = self.dimension
        heavy = _log_t(radius2, self.df, d)
        wide = _log_t(radius2 / _WIDE_SCALE**2, 1, d) - d * math.log(_WIDE_SCALE)
        normal = -radius2 / 2 - d / 2 * math.log(2 * math.pi)
        return (
            heavy,
            np.exp(np.clip(normal - heavy, -700, 700)),
            np.exp(np.minimum(wide - heavy, 700)),
        )

    def site_log_densities(self, radius2: Floats) -> tuple[Floats, Floats]:
        """[site, point]: each site's part of the density, without and with the defence."""
        heavy, normal, wide = self._shapes(radius2)
        heavy += (np.log(self.shares) - [site.log_volume for site in self.sites])[:, None]
        fitted = self.normal * normal + (1 - self.normal)
        return heavy + np.log(fitted), heavy + np.log(
            (1 - self.defence) * fitted + self.defence * wide
        )

    def radii(self, points: Floats) -> Floats:
        """[site, point]: squared distances from each centre, in its frame."""
        return np.array([_squared_lengths(site.whiten(points)) for site in self.sites])

    def log_density(self, points: Floats) -> Floats:
        return log_sum(self.site_log_densities(self.radii(points))[1])

    def draw(self, rng: np.random.Generator, count: int) -> Draws:
        kind = rng.random(count)
        steps = standard_normal(rng, count, self.dimension)
        wide = kind < self.defence
        heavy = ~wide & (kind < 1 - self.normal * (1 - self.defence))
        stretch = np.ones(count)
        stretch[wide] = _WIDE_SCALE / np.abs(rng.standard_normal(wide.sum()))
        stretch[heavy] = np.sqrt(self.df / rng.chisquare(self.df, heavy.sum()))
        steps *= stretch[:, None]
        if len(self.sites) == 1:
            points = steps @ self.sites[0].frame.T + self.sites[0].centre
            radius2 = _squared_lengths(steps)[None]
        else:
            points, chosen = np.empty_like(steps), rng.choice(len(self.sites), count, p=self.shares)
            for number, site in enumerate(self.sites):
                points[chosen == number] = steps[chosen == number] @ site.frame.T + site.centre
            radius2 = self.radii(points)
        fitted, whole = map(log_sum, self.site_log_densities(radius2))
        return Draws(points, whole, np.exp(fitted - whole))

    def refit(
        self, points: Floats, weights: Floats, drawn_from: Floats | None, least_share: float
    ) -> "Proposal":
        """One EM step towards weighted points (Cappé et al. 2008).

        `drawn_from` is the log density that the points came from. With it, each moment is taken
        relative to the same sample's estimate of our own, which removes most of the noise.
        """
        whitened = [site.whiten(points) for site in self.sites]
        radius2 = np.array([_squared_lengths(z) for z in whitened])
        fitted, whole = self.site_log_densities(radius2)
        owned = np.exp(whole - log_sum(whole)) * weights
        pull = (self.df + self.dimension) / (self.df + radius2)
        sites = []
        for number, site in enumerate(self.sites):
            own = None if drawn_from is None else _normalised(fitted[number] - drawn_from)
            sites.append(_moved(site, whitened[number], owned[number], own, pull[number]))
        shares = np.maximum(owned.sum(axis=1) / owned.sum(), least_share)
        normal, ratio = self.normal, self._shapes(radius2)[1]
        for _ in range(4 if normal else 0):
            normal = float(
                np.vdot(owned, normal * ratio / (normal * ratio + 1 - normal)) / owned.sum()
            )
        return replace(
            self, sites=tuple(sites), shares=shares / shares.sum(), normal=min(normal, _MOST_NORMAL)
        )


def _squared_lengths(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))


def _normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


def _moments(z: Floats, weights: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """The location and scale matrix of the EM step for a t (Lange, Little and Taylor 1989)."""
    pulled = weights * pull / weights.sum()
    mean = pulled @ z / pulled.sum()
    return mean, (z.T * pulled) @ z - pulled.sum() * np.outer(mean, mean)


def _moved(site: Site, z: Floats, weights: Floats, own: Floats | None, pull: Floats) -> Site:
    d = len(site.centre)
    if not weights.max() > 1e-100:
        return site
    size = weights.sum() ** 2 / (weights @ weights)
    # The site as it stands counts as so many draws, which keeps the matrix sound when few tell.
    trust = size / (size + 2 + d * d / 2)

    def root(scale: Floats) -> Floats:
        return np.asarray(np.linalg.cholesky(trust * scale + (1 - trust) * np.eye(d)))

    mean, scale = _moments(z, weights, pull)
    change = root(scale)
    if own is not None:
        own_mean, own_scale = _moments(z, own, pull)
        mean, change = mean - own_mean, np.linalg.solve(root(own_scale), change)
    return Site(site.centre + site.frame @ mean * (size / (size + d)), site.frame @ change)
