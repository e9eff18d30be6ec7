"""Evaluators in the styles that users write, each with its density written independently."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import special, stats

ROOT = Path(__file__).resolve().parent.parent


class Case(NamedTuple):
    source: str
    model: str
    density: Callable
    """Of the `survey` data and the parameters in their order."""
    centre: tuple


def _hurdle(d, b, b0, g, g0, lnsig):
    mean, chance, sd = b0 + b * d.x, stats.norm.cdf(g0 + g * d.w), np.exp(lnsig)
    amount = stats.truncnorm.logpdf(d.hours, -mean / sd, np.inf, mean, sd)
    return np.where(d.hours > 0, np.log(chance) + amount, np.log1p(-chance)).sum()


def _inflated(d, b, b0, g, g0):
    never = special.expit(g0 + g * d.w)
    counts = stats.poisson.pmf(d.visits, np.exp(b0 + b * d.x))
    return np.log(never * (d.visits == 0) + (1 - never) * counts).sum()


def _ordered(d, b, low, gap):
    cuts = np.array([-np.inf, low, low + np.exp(gap), np.inf])
    return np.log(special.expit(cuts[d.a] - b * d.x) - special.expit(cuts[d.a - 1] - b * d.x)).sum()


def _autoregressive(d, b, b0, rho):
    error = (d.y - b0 - b * d.x).to_numpy()
    first = stats.norm.logpdf(error[0], 0, (1 - rho**2) ** -0.5)
    return first + stats.norm.logpdf(error[1:], rho * error[:-1]).sum()


CASES = {
    "cll": Case(
        """program cll
    version 15
    args total eta
    tempvar part
    qui gen double `part' = -exp(`eta') if $MH_touse & $MH_y == 0
    qui replace `part' = log(1 - exp(-exp(`eta'))) ///
        if $MH_touse & $MH_y == 1
    qui summarize `part', meanonly
    scalar `total' = r(sum)
    if r(N) < $MH_n {
        scalar `total' = .
        exit
    }
end""",
        "sick x, llevaluator(cll) prior({sick:}, flat)",
        lambda d, b, b0: stats.bernoulli.logpmf(d.sick, stats.gumbel_l.cdf(b0 + b * d.x)).sum(),
        (0.5, -0.3),
    ),
    "fade": Case(
        """program define fade
    args out m0 k sd  // no linear form
    local t "$MH_extravars"
    tempvar d
    generate double `d' = lnnormalden($MH_y, `m0'*exp(-`k'*`t'), `sd') if $MH_touse
    summarize `d', meanonly
    scalar `out' = cond(r(N) < $MH_n, ., r(sum))
end""",
        "mass, noconstant llevaluator(fade, extravars(days) parameters({m0} {k} {sd})) "
        "prior({m0 k}, normal(0,100)) prior({sd}, gamma(2,1))",
        lambda d, m0, k, sd: stats.norm.logpdf(d.mass, m0 * np.exp(-k * d.days), sd).sum(),
        (5, 0.5, 0.9),
    ),
    "absfit": Case(
        """program absfit
    args out fit
    local width "$MH_passthruopts"
    tempvar gap
    gen double `gap' = abs($MH_y - `fit') if $MH_touse
    su `gap', meanonly
    scalar `out' = -r(sum)/`width'
end""",
        "y x if b, llevaluator(absfit, passthruopts(0.4)) prior({y:}, normal(0,100))",
        lambda d, b, b0: -np.abs(d.y - b0 - b * d.x)[d.b == 1].sum() / 0.4,
        (0.5, 1),
    ),
    "zipll": Case(
        """program zipll
    args out xb zg
    tempvar q l
    qui gen double `q' = invlogit(`zg') if $MH_touse
    qui gen double `l' = ln(1-`q') - exp(`xb') + $MH_y1*`xb' - lngamma($MH_y1+1)
    qui replace `l' = ln(`q' + exp(`l')) if $MH_y1 == 0
    sum `l' if $MH_touse, meanonly
    scalar `out' = cond(r(N) < $MH_n, ., r(sum))
end""",
        "(visits x) (b w), llevaluator(zipll) prior({visits:} {b:}, normal(0,1))",
        _inflated,
        (0.3, 0.5, -0.5, -1),
    ),
    "nodata": Case(
        "program define nodata\n    args out\n    scalar `out' = 0\nend",
        "y x, llevaluator(nodata) prior({y:}, normal(2,9))",
        lambda d, b, b0: 0.0,
        (0, 0),
    ),
    "hurdle_ll": Case(
        (ROOT / "benchmarks" / "hurdle_ll.ado").read_text().strip(),
        "(hours x) (b w), llevaluator(hurdle_ll, parameters({lnsig})) prior({hours:} {b:} {lnsig}, normal(0,.25))",
        _hurdle,
        (0.5, 1, 0.1, 0.2, 0),
    ),
    "byrow": Case(
        """program byrow
    args lnfj xb
    quietly replace `lnfj' = lnnormal((2*$MH_y - 1) * `xb') if $MH_touse
end""",
        "sick x i.a [fw=w] in 5/140, llevaluator(byrow) prior({sick:}, flat)",
        lambda d, b, a2, a3, b0: (
            d.w
            * stats.bernoulli.logpmf(
                d.sick, stats.norm.cdf(b0 + b * d.x + a2 * (d.a == 2) + a3 * (d.a == 3))
            )
        )[4:140].sum(),
        (0.5, 0, 0, 0),
    ),
    "weighted": Case(
        """program weighted
    args out xb
    tempvar l
    generate double `l' = ($MH_y*`xb' - exp(`xb')) * $MH_w if $MH_touse
    count if missing(`l') & $MH_touse
    if r(N) exit
    summarize `l', meanonly
    scalar `out' = r(sum)
end""",
        "visits x [fweight=w], llevaluator(weighted) prior({visits:}, flat)",
        lambda d, b, b0: (d.w * (d.visits * (b0 + b * d.x) - np.exp(b0 + b * d.x))).sum(),
        (0.3, 0.5),
    ),
    "ordered": Case(
        """program ordered
    args out xb low gap
    local cut1 = `low'
    local cut2 = `cut1' + exp(`gap')
    tempvar p
    generate double `p' = 1 if $MH_touse
    forvalues k = 1/2 {
        replace `p' = invlogit(`cut`k'' - `xb') if $MH_y == `k'
    }
    forvalues k = 2/3 {
        replace `p' = `p' - invlogit(`cut`=`k'-1'' - `xb') if $MH_y == `k'
    }
    logsum `p'
    scalar `out' = r(total)
end
program logsum, rclass
    tempvar l
    generate double `l' = ln(`1')
    summarize `l' if $MH_touse, meanonly
    return scalar total = cond(r(N) == $MH_n, r(sum), .)
end""",
        "a x, noconstant llevaluator(ordered, parameters({cut:low gap})) prior({a:} {cut:}, normal(0,9))",
        _ordered,
        (0, -0.7, 0.3),
    ),
    "serial": Case(
        """program serial
    args out
    tempname rho
    tempvar e l
    scalar `rho' = $MH_p[1, 1]
    if abs(`rho') >= 1 {
        scalar `out' = .
    }
    else {
        generate double `e' = $MH_y - $MH_b[1, $MH_bn] - $MH_b[1, 1]*$MH_x1
        generate double `l' = lnnormalden(`e' - `rho'*`e'[_n-1])
        summarize `l', meanonly
        scalar `out' = r(sum) + lnnormalden(`e'[1], 1/sqrt(1 - `rho'^2))
    }
end""",
        "y x, llevaluator(serial, parameters({rho})) prior({y:} {rho}, normal(0,4))",
        _autoregressive,
        (0.5, 1, 0),
    ),
    "whole": Case(
        """program whole
    args lnp xb v
    tempvar l
    generate double `l' = lnnormalden($MH_y, `xb', sqrt(`v')) if $MH_touse
    summarize `l', meanonly
    if r(N) < $MH_n exit
    scalar `lnp' = r(sum)
    scalar `lnp' = `lnp' - ln(`v')
end""",
        "y x, evaluator(whole, parameters({v=1}))",
        lambda d, b, b0, v: stats.norm.logpdf(d.y, b0 + b * d.x, v**0.5).sum() - np.log(v),
        (0.5, 1, 1.2),
    ),
}
