"""bayesfactor ttest: one sample, pairs, or two groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bridge.analyses.factor.means import Interval, TTest
from bridge.analyses.factor.quadrature import Estimate
from bridge.arrays import Floats
from bridge.commands.analyses.bayesfactor import display
from bridge.commands.analyses.bayesfactor.request import (
    Findings,
    Levels,
    Request,
    as_factor,
    prior_scale,
)
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.model.variables import is_number, label_of
from bridge.report.numbers import general
from bridge.report.posterior import Shown, grid
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.varlist import Atom

_OPTIONS = ["by", "UNPaired", "mu", "NULLinterval", "RSCale"]
_LARGEST_EFFECT, _FARTHEST = 1e6, 1e30
_ROUNDING = 4 * np.finfo(float).eps
_GROUPS = {"N": Shown("Obs", 13, 0), "mean": Shown("Mean", 12), "sd": Shown("Std. dev.", 12)}


@dataclass(frozen=True)
class _Group:
    name: str
    size: float
    mean: float
    root_squares: float

    @classmethod
    def of(
        cls, name: str, values: Floats, weights: Floats | None, magnitude: float = 0
    ) -> "_Group":
        """A spread that is only the rounding of the values, or of `magnitude`, is none."""
        mean = float(np.average(values, weights=weights))
        mean += float(np.average(values - mean, weights=weights))
        size = len(values) if weights is None else float(weights.sum())
        unit = float(np.abs(values - mean).max())
        if unit <= _ROUNDING * max(abs(mean), magnitude):
            return cls(name, size, mean, 0.0)
        variance = np.average(((values - mean) / unit) ** 2, weights=weights)
        return cls(name, size, mean, unit * math.sqrt(size * variance))

    @property
    def sd(self) -> float:
        return self.root_squares / math.sqrt(self.size - 1) if self.size > 1 else math.nan


def _variable(request: Request, text: str) -> Atom:
    if len(terms := request.terms(text)) != 1:
        raise BridgeError("Write ttest x, ttest x == #, ttest x == y, or ttest x, by(g).")
    return request.measured(terms[0])


def _one_or_two(request: Request, x: Atom, other: str | None) -> tuple[str, list[_Group]]:
    """The kind of test, and the samples that it compares."""
    options, name = request.options, label_of(x)
    is_unpaired, by = options.flag("unpaired"), options.text("by")
    if other is not None and by:
        raise BridgeError("by() cannot be combined with a second variable.")
    if other is None and is_unpaired:
        raise BridgeError("Option unpaired needs two variables: ttest x == y, unpaired.")
    if by:
        sample = request.sample([x, g := as_factor(request.variables.single(by))])
        levels, values, weights = Levels.of(g, sample), sample.scope.numbers(x), sample.frequencies
        if len(levels.values) > 2:
            raise BridgeError(f"by() needs two groups, and {by} has {len(levels.values):,}.")
        return "Two-sample", [
            _Group.of(levels.word(k), values[rows], None if weights is None else weights[rows])
            for k, rows in enumerate([levels.codes == 0, levels.codes == 1])
        ]
    atoms = [x] if other is None else [x, _variable(request, other)]
    if other is None or is_unpaired:
        samples = [(atom, request.sample([atom])) for atom in atoms]
        groups = [_Group.of(label_of(a), s.scope.numbers(a), s.frequencies) for a, s in samples]
        return "Two-sample" if is_unpaired else "One-sample", groups
    sample = request.sample(atoms)
    first, second = map(sample.scope.numbers, atoms)
    name, magnitude = f"{name} - {label_of(atoms[1])}", np.abs(first).max()
    return "Paired", [_Group.of(name, first - second, sample.frequencies, magnitude)]


def _interval(text: str | None) -> Interval | None:
    if text is None:
        return None
    words = text.replace(",", " ").split()
    ends = [
        {".": open_end, "-.": "-inf"}.get(x, x)
        for x, open_end in zip(words, ("-inf", "inf"), strict=False)
    ]
    if len(words) != 2 or not all(map(is_number, ends)) or not float(ends[0]) < float(ends[1]):
        raise BridgeError(
            f"nullinterval({text}) needs a lower and a higher effect size, with . for no limit."
        )
    low, high = map(float, ends)
    finite = [abs(end) for end in (low, high) if math.isfinite(end)]
    if not finite:
        raise BridgeError("nullinterval() needs at least one limit.")
    if max(finite) > _LARGEST_EFFECT or high - low < 1e-12:
        raise BridgeError(
            f"nullinterval() needs limits within {_LARGEST_EFFECT:g} of 0, at least 1e-12 apart."
        )
    return low, high


def _described(interval: Interval) -> tuple[str, str]:
    """It, and its complement."""
    low, high = interval
    below, above = f"delta < {low:g}", f"delta > {high:g}"
    if math.isinf(low) or math.isinf(high):
        return (f"delta < {high:g}", above) if math.isinf(low) else (f"delta > {low:g}", below)
    return f"{low:g} < delta < {high:g}", f"{below} or {above}"


def _comparisons(test: TTest, interval: Interval | None) -> tuple[str, dict[str, Estimate]]:
    if interval is None:
        return "An effect against none, delta = 0:", {"effect": test.anywhere()}
    inside, outside = test.inside(interval), test.outside(interval)
    within, beyond = _described(interval)
    caption = f"Inside is {within}, and outside is {beyond}. "
    caption += "Each is set against delta = 0, and then the first against the second:"
    rows = {"inside": inside, "outside": outside, "inside_outside": inside.over(outside)}
    return caption, rows


def _draws(
    test: TTest,
    groups: Sequence[_Group],
    interval: Interval,
    null: float,
    sd: float,
    rng: np.random.Generator,
    count: int,
) -> dict[str, Floats]:
    delta, ratio = test.draws(interval, rng, count)
    difference = null + delta * (sigma := sd * ratio)
    if len(groups) == 1:
        return {"delta": delta, "mu": difference, "sigma2": sigma**2}
    first, second = groups
    size = first.size + second.size
    # The mean of all the observations is independent of the difference.
    mean = (first.size * first.mean + second.size * second.mean) / size
    mu1 = mean + sigma * rng.standard_normal(count) / math.sqrt(size)
    mu1 += difference * second.size / size
    means = {"mu1": mu1, "mu2": mu1 - difference}
    return {"delta": delta, "diff": difference, **means, "sigma2": sigma**2}


def _sides(request: Request) -> tuple[Atom, str | None, float]:
    """The variable, any second one, and the null value."""
    (left, other), written = scan.partition(request.main, "==?"), request.options.text("mu")
    if other and is_number(other) and not other.isalpha():
        if written:
            raise BridgeError("The null value is given twice: after == and in mu().")
        written, other = other, None
    if not (is_number(written or "0") and math.isfinite(null := float(written or "0"))):
        raise BridgeError(f"The null value must be a number, not {written}.")
    return _variable(request, left), other, null


def _summaries(groups: Sequence[_Group]) -> Table:
    names = [group.name for group in groups]
    rows = names if len(set(names)) == len(names) else ["1", "2"]
    return Table(rows, list(_GROUPS), np.array([[x.size, x.mean, x.sd] for x in groups]))


def _prior(names: Sequence[str], null: float, scale: float) -> str:
    contrast = " - ".join(f"mean({name})" for name in names)
    contrast += f" {'-' if null > 0 else '+'} {general(abs(null))}" * bool(null)
    contrast = f"({contrast})" if null or len(names) > 1 else contrast
    return f"delta = {contrast} / sigma ~ Cauchy(0, {general(scale)})."


def run(state: State, text: str) -> Result:
    request = Request(state, "ttest", text, _OPTIONS)
    scale = prior_scale(request.options.text("rscale"), "rscale", math.sqrt(0.5))
    interval = _interval(request.options.text("nullinterval"))
    request.check_room(5)
    x, other, null = _sides(request)
    kind, groups = _one_or_two(request, x, other)
    total, summaries = sum(group.size for group in groups), _summaries(groups)
    if (df := total - len(groups)) < 1:
        raise BridgeError(f"A {kind.lower()} t test needs {len(groups) + 1} observations or more.")
    if not (sd := math.hypot(*(group.root_squares for group in groups)) / math.sqrt(df)):
        where = f"{x.name} within groups" if "by" in request.options else listed(summaries.rows)
        raise BridgeError(f"There is no variation in {where}, so there is no effect size.")
    estimate = groups[0].mean - sum(group.mean for group in groups[1:])
    if not abs(delta := (estimate - null) / sd) < _FARTHEST:
        raise BridgeError(f"The estimate is over {_FARTHEST:g} standard deviations from the null.")
    size = 1 / sum(1 / group.size for group in groups)
    test = TTest(delta * math.sqrt(size), df, size, scale)
    caption, comparisons = _comparisons(test, interval)
    table = display.factors(list(comparisons), list(comparisons.values()))
    caption = f"{_prior(summaries.rows, null, scale)} {caption}"
    texts = [
        display.heading(f"{kind} Bayesian t test", total, t=test.t, df=df),
        grid(summaries, _GROUPS),
        display.captioned(caption, display.factor_grid(table)),
    ]
    draw = partial(_draws, test, groups, interval or (-math.inf, math.inf), null, sd)
    return request.result(
        Findings(
            texts,
            {"factors": table, "groups": summaries},
            {"N": total, "t": test.t, "df": df, "d": delta, "rscale": scale},
            {"test": kind.lower(), "depvar": label_of(x)},
            draw,
            f"given {_described(interval)[0] if interval else 'an effect'}",
        )
    )
