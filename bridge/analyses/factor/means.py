"""The t test with a Cauchy prior on the effect size (Rouder et al. 2009; Morey and Rouder 2011).

The noncentrality is the effect size times the root of the effective sample size.
"""

import math
from dataclasses import dataclass

import numpy as np

from bridge.analyses.factor.quadrature import Estimate, Tabulated
from bridge.analyses.factor.zellner import ZellnerSiow
from bridge.arrays import Floats
from bridge.sampling.proposal import log_sum

Interval = tuple[float, float]
_STEP = 0.1
_STRETCHED = np.arange(-5, 3, _STEP)[:, None]
_ORDERS = (8, 12)
_CELLS_A_PANEL = 16


@dataclass(frozen=True)
class TTest:
    t: float
    df: float
    size: float
    """n for one sample, and n1 n2 / (n1 + n2) for two."""
    scale: float

    @property
    def _spread(self) -> float:
        return self.scale * math.sqrt(self.size)

    @property
    def _inflation(self) -> float:
        """The root of the sum of squares about the null, over that about the estimate."""
        return math.hypot(1, self.t / math.sqrt(self.df))

    def anywhere(self) -> Estimate:
        """Any effect against none."""
        model = ZellnerSiow(self.df + 1, 1, self._spread)
        return Estimate(*model.log_factors(np.array([self._inflation**-2]))[0].tolist())

    def inside(self, interval: Interval) -> Estimate:
        """An effect in the interval against none."""
        return self._integral(interval).over(Estimate(math.log(self._prior_mass(interval))))

    def outside(self, interval: Interval) -> Estimate:
        sides = [x for x in ((-math.inf, interval[0]), (interval[1], math.inf)) if x[0] < x[1]]
        first, *other = map(self._integral, sides)
        mass = sum(map(self._prior_mass, sides))
        return (first.plus(*other) if other else first).over(Estimate(math.log(mass)))

    def _prior_mass(self, interval: Interval) -> float:
        """As one angle, since a difference of two loses a narrow or a distant interval."""
        low, high = (end / self.scale for end in interval)
        if math.isinf(low) or math.isinf(high):
            return math.atan2(1, -high if math.isinf(low) else low) / math.pi
        return math.atan2(high - low, 1 + low * high) / math.pi

    def _pull(self, noncentrality: Floats) -> Floats:
        return noncentrality * (self.t / math.sqrt(self.df) / self._inflation)

    def _heights(self, noncentrality: Floats) -> Floats:
        """The log of the prior times the noncentral t density over the central one.

        That ratio is E exp(pull w - noncentrality^2 / 2) for w ~ chi(df + 1). It is integrated
        about its mode, in a form in which nothing large cancels.
        """
        k = self.df + 1
        mode = _tilted_mode(k, self._pull(noncentrality))
        width = 1 / np.sqrt(k + mode**2)
        change = np.expm1(log_ratio := width * np.sinh(_STRETCHED))
        drops = k * (log_ratio - change) - (mode * change) ** 2 / 2
        area = log_sum(drops + np.log(np.cosh(_STRETCHED))) + np.log(_STEP * width)
        peak = k * np.log(mode) - ((k / mode) ** 2 + (noncentrality / self._inflation) ** 2) / 2
        constant = (k / 2 - 1) * math.log(2) + math.lgamma(k / 2) + math.log(math.pi * self._spread)
        return np.asarray(peak + area - constant - np.log1p((noncentrality / self._spread) ** 2))

    def _panels(self, interval: Interval) -> Floats:
        """Their edges. They double in width away from every place where the mass may lie."""
        ends = np.array(interval) * math.sqrt(self.size)
        anchors = np.array([0, self.t, *ends[np.isfinite(ends)]])
        reach = np.abs(anchors).max() + self._inflation
        finest = min(self._spread, 1 / reach) / 2
        steps = 2.0 ** np.arange(math.log2(finest), math.log2(reach) + 7)
        edges = anchors[:, None] + np.concatenate([-steps, [0], steps])
        return np.unique(np.clip(edges, *ends))

    def _integral(self, interval: Interval) -> Estimate:
        edges, found = self._panels(interval), []
        halves = np.diff(edges)[:, None] / 2
        for order in _ORDERS:
            nodes, weights = np.polynomial.legendre.leggauss(order)
            places = (edges[:-1, None] + halves * (1 + nodes)).ravel()
            found.append(float(log_sum(self._heights(places) + np.log(halves * weights).ravel())))
        return Estimate(found[1], abs(found[1] - found[0]))

    def draws(
        self, interval: Interval, rng: np.random.Generator, count: int
    ) -> tuple[Floats, Floats]:
        """Independent effect sizes in the interval, and sigma over the sample's sd for each."""
        edges = self._panels(interval)
        nodes = np.unique(np.linspace(edges[:-1], edges[1:], _CELLS_A_PANEL + 1))
        noncentrality = Tabulated(nodes, self._heights(nodes)).draw(rng, count)
        w = _tilted_chi(self.df + 1, self._pull(noncentrality), rng)
        return noncentrality / math.sqrt(self.size), math.sqrt(self.df) * self._inflation / w


def _tilted_mode(power: float, pull: Floats) -> Floats:
    """Of w^power exp(pull w - w^2 / 2)."""
    larger = (np.abs(pull) + np.hypot(pull, 2 * math.sqrt(power))) / 2
    return np.asarray(np.where(pull > 0, larger, power / larger))


def _tilted_chi(k: float, pull: Floats, rng: np.random.Generator) -> Floats:
    """Draws of chi(k) tilted by exp(pull w), by rejection from a normal or a gamma at the mode."""
    modes, found = _tilted_mode(k - 1, pull), np.empty(len(pull))
    todo = np.arange(len(pull))
    while count := len(todo):
        mode, is_normal = modes[todo], pull[todo] > 0
        gamma = rng.standard_gamma(k, count) * mode / (k - 1)
        found[todo] = w = np.where(is_normal, mode + rng.standard_normal(count), gamma)
        log_chance = np.where(
            is_normal, (k - 1) * (np.log(w / mode) - w / mode + 1), -((w - mode) ** 2) / 2
        )
        todo = todo[~(-rng.exponential(size=count) < log_chance)]
    return found
