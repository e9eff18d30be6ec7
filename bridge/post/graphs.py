"""What bayesgraph plots. Each function takes one parameter's [chain, draw]."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from bridge.arrays import Floats
from bridge.chains.diagnostics import autocovariance
from bridge.post.density import kernel_density, usual_range, varies
from bridge.post.summary import credible_interval
from bridge.report.graph import COLOURS, GREY, Layer, Page, Panel

_LONGEST_LINE, _MOST_POINTS, _RANK_BINS = 10_000, 1500, 20
_PANELS_A_PAGE, _INTERVALS_A_PAGE = 12, 40


@dataclass(frozen=True)
class Settings:
    numbers: Sequence[int]
    """Of the chains."""
    step: int = 1
    """Iterations from one draw to the next."""
    lags: int = 40
    bands: bool = False
    halves: tuple[bool, bool] = (False, False)
    level: float = 95.0
    hpd: bool = False
    normal: bool = False

    def line(self, place: int, x: Floats, y: Floats, size: float = 1.0) -> Layer:
        label = f"Chain {self.numbers[place]}" * (len(self.numbers) > 1)
        return Layer("line", x, y, COLOURS[place % len(COLOURS)], label, size)


def _guide(x: Sequence[float], level: float) -> Layer:
    return Layer("line", np.array(x, float), np.full(2, level), GREY, size=0.6, dashed=True)


def strokes(first: Floats, second: Floats) -> Floats:
    return np.column_stack([first, second, np.full(len(first), np.nan)]).ravel()


def _course(values: Floats, place: int, settings: Settings, size: float) -> Layer:
    """Of a very long chain, the lowest and highest of each stretch, which look the same."""
    kept = np.arange(len(values))
    if len(values) > _LONGEST_LINE:
        parts = np.array_split(kept, _LONGEST_LINE // 2)
        kept = np.unique([own[f(values[own])] for own in parts for f in (np.argmin, np.argmax)])
    return settings.line(place, 1.0 + settings.step * kept, values[kept], size)


def trace(x: Floats, settings: Settings) -> Panel:
    layers = [_course(chain, place, settings, 0.3) for place, chain in enumerate(x)]
    return Panel(layers, across="Iteration")


def cusum(x: Floats, settings: Settings) -> Panel:
    """Yu and Mykland (1998): a chain that mixes well crosses zero often."""
    sums = np.cumsum(x - x.mean(axis=1, keepdims=True), axis=1)
    layers = [_course(chain, place, settings, 0.6) for place, chain in enumerate(sums)]
    return Panel([*layers, _guide([1, x.shape[1] * settings.step], 0)], across="Iteration")


def ac(x: Floats, settings: Settings) -> Panel:
    lags = np.arange(1.0, min(settings.lags, x.shape[1] - 1) + 1)
    sums = np.array([autocovariance((c - c.mean())[None], len(lags) + 1) for c in x])
    rho = np.where(np.ptp(x, axis=1)[:, None] > 0, sums[:, 1:] / sums[:, :1], 1.0)
    layers = [settings.line(place, lags, own) for place, own in enumerate(rho)]
    if len(x) == 1:
        layers = [Layer("line", strokes(lags, lags), strokes(0 * lags, rho[0]), size=2)]
    if settings.bands:
        # Bartlett's (1946) errors, were the correlations to end before each lag.
        squares = rho.mean(axis=0) ** 2
        band = 1.96 * np.sqrt((1 + 2 * (np.cumsum(squares) - squares)) / x.shape[1])
        layers += [Layer("line", lags, side * band, GREY, dashed=True) for side in (1, -1)]
    # Both ends of the scale are always in view, so that noise does not pass for correlation.
    scale = Layer("line", np.zeros(2), np.array([0.0, 1.0]), GREY, size=2 if len(x) == 1 else 0.6)
    return Panel([*layers, scale, _guide([0, len(lags)], 0)], across="Lag")


def histogram(x: Floats, settings: Settings) -> Panel:
    low, high = usual_range(np.sort(x, axis=None))
    bins = max(1, round(min(math.sqrt(x.size), 10 * math.log10(x.size))))
    if not varies(x) or not varies(np.array([low, high])):
        margin = max(0.5, 1e-9 * abs(low))
        low, high, bins = low - margin, high + margin, 1
    elif (x == np.round(x)).all() and high - low < 100:
        low, high, bins = low - 0.5, high + 0.5, round(high - low) + 1
    counts, edges = np.histogram(x, bins, (low, high))
    heights = np.concatenate([[0], np.repeat(counts / x.size / np.diff(edges), 2), [0]])
    layers = [Layer("area", np.repeat(edges, 2), heights)]
    if settings.normal and varies(x):
        grid, bell = np.linspace(low, high, 200), NormalDist(float(x.mean()), float(x.std()))
        layers.append(Layer("line", grid, np.array([bell.pdf(at) for at in grid]), COLOURS[6]))
    return Panel(layers, up="Density")


def _density(x: Floats) -> tuple[Floats, Floats]:
    if not varies(x):
        return np.full(2, x.mean()), np.array([0.0, 1.0])
    grid, density = kernel_density(x)
    return grid[::4], density[::4]


def kdensity(x: Floats, settings: Settings) -> Panel:
    layers = [settings.line(place, *_density(chain)) for place, chain in enumerate(x)]
    if any(settings.halves) and x.shape[1] > 1:
        halves = zip(np.array_split(x, 2, axis=1), ("First", "Second"), COLOURS[1:], strict=False)
        layers = [Layer("line", *_density(x), label="All")] + [
            Layer("line", *_density(half), colour, f"{word} half", dashed=True)
            for (half, word, colour), wanted in zip(halves, settings.halves, strict=True)
            if wanted
        ]
    return Panel(layers, up="Density")


def rank(x: Floats, settings: Settings) -> Panel:
    """Vehtari et al. (2021): each chain should hold an even share of every range of ranks."""
    ascending = np.sort(x, axis=None)
    ranks = (np.searchsorted(ascending, x) + np.searchsorted(ascending, x, "right")) / 2
    edges = np.linspace(0, x.size, _RANK_BINS + 1)
    layers = [
        settings.line(place, np.repeat(edges, 2)[1:-1], np.repeat(np.histogram(own, edges)[0], 2))
        for place, own in enumerate(ranks)
    ]
    floor = Layer("line", edges[[0, -1]], np.zeros(2), GREY, size=0.3)
    even = _guide([0, x.size], x.shape[1] / _RANK_BINS)
    return Panel([*layers, floor, even], across="Rank", up="Draws")


PANELS: dict[str, tuple[str, Callable[[Floats, Settings], Panel]]] = {
    "trace": ("Trace", trace),
    "histogram": ("Histogram", histogram),
    "ac": ("Autocorrelation", ac),
    "kdensity": ("Density", kdensity),
    "cusum": ("Cumulative sum of deviations", cusum),
    "rank": ("Ranks by chain", rank),
}
Named = Sequence[tuple[str, Floats]]


def side_by_side(kind: str, draws: Named, settings: Settings) -> list[Page]:
    title, draw = PANELS[kind]
    return paged(title, [replace(draw(x, settings), title=name) for name, x in draws])


def by_chain(kind: str, draws: Named, settings: Settings) -> list[Page]:
    """A parameter's panels share their scales, so that chains which disagree can be seen to."""
    (title, draw), panels = PANELS[kind], []
    for name, x in draws:
        own = [draw(chain[None], replace(settings, numbers=[1])) for chain in x]
        layers = [layer for panel in own for layer in panel.layers if len(layer.x)]
        across, up = (np.hstack([getattr(layer, side) for layer in layers]) for side in "xy")
        left_right, low_high = (np.array([np.nanmin(v), np.nanmax(v)]) for v in (across, up))
        corners = Layer("points", left_right, low_high, size=0.0)
        for number, panel in zip(settings.numbers, own, strict=False):
            panels.append(
                replace(panel, layers=[*panel.layers, corners], title=f"{name}, chain {number}")
            )
    return paged(title, panels)


def paged(title: str, panels: Sequence[Panel]) -> list[Page]:
    columns = 1 if len(panels) == 1 else 2 if len(panels) <= 6 else 3
    starts = range(0, len(panels), _PANELS_A_PAGE)
    return [Page(title, panels[start : start + _PANELS_A_PAGE], columns) for start in starts]


def diagnostics(draws: Named, settings: Settings) -> list[Page]:
    kinds = list(PANELS.values())[:4]
    return [
        Page(name, [replace(draw(x, settings), title=title) for title, draw in kinds], 2)
        for name, x in draws
    ]


def matrix(draws: Named, settings: Settings) -> list[Page]:
    step, panels = 1 + (draws[0][1].size - 1) // _MOST_POINTS, []
    for row, (up, y) in enumerate(draws):
        for column, (across, x) in enumerate(draws):
            points = Layer("points", x.ravel()[::step], y.ravel()[::step], size=0.35)
            layers = [points] if column < row else histogram(x, settings).layers
            names = (across * (row == len(draws) - 1), up * (column == 0 < row))
            panels.append(
                Panel(layers, across * (row == column), *names) if column <= row else Panel()
            )
    return [Page("Joint draws", panels, len(draws))]


def interval(draws: Named, settings: Settings) -> list[Page]:
    kind, pages = "HPD" if settings.hpd else "equal-tailed", []
    for start in range(0, len(draws), _INTERVALS_A_PAGE):
        own = draws[start : start + _INTERVALS_A_PAGE]
        places, layers = np.arange(len(own), 0.0, -1), []
        ascending = [np.sort(x, axis=None) for _, x in own]
        for mass, size in ((settings.level / 100, 1), (0.5, 3)):
            ends = np.array([credible_interval(x, mass, settings.hpd) for x in ascending]).T
            layers.append(Layer("line", strokes(*ends), strokes(places, places), size=size))
        medians = np.array([np.median(x) for _, x in own])
        layers.append(Layer("points", medians, places, COLOURS[6], size=1.5))
        ticks = {int(place): name for place, (name, _) in zip(places, own, strict=True)}
        title = f"Medians, with 50% and {settings.level:g}% {kind} intervals"
        pages.append(Page(title, [Panel(layers, ticks=ticks)], 1))
    return pages


def ppcheck(name: str, observed: Floats, replicates: Floats) -> Page:
    """The share of each value, if the outcome is a count with few values, and else a density."""
    everything = np.vstack([replicates, observed])
    top = np.quantile(everything, 0.999, method="higher")
    is_count = (everything == np.abs(np.round(everything))).all() and max(top, observed.max()) < 60
    values = np.arange(max(top, observed.max()) + 1) if is_count else np.empty(0)
    kind: Literal["points", "line"] = "points" if 0 < len(values) <= 2 else "line"
    layers = []
    for place, x in enumerate(everything, 1):
        across, up = (values, (x[:, None] == values).mean(axis=0)) if is_count else _density(x)
        if place < len(everything):
            layers.append(Layer(kind, across, up, COLOURS[5], "Replicated" * (place == 1), 0.35))
        else:
            layers.append(Layer(kind, across, up, COLOURS[6], "Observed", 1.5))
    panel = Panel(layers, across=name, up="Share" if is_count else "Density")
    return Page("Posterior predictive check", [panel], 1)
