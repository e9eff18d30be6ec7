"""Posteriors on which an independence sampler would quietly be wrong, with their true quantiles."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

PROBABILITIES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


@dataclass(frozen=True)
class Hard:
    """A model for one observation, y = 0, and the exact CDF of some of its parameters."""

    options: str
    cdfs: dict
    must_converge: bool = True

    @property
    def command(self):
        return f"bayesmh y, {self.options}"

    def quantiles(self, name):
        cdf = self.cdfs[name]
        return [optimize.brentq(lambda x, p=p: cdf(x) - p, -1e4, 1e4) for p in PROBABILITIES]


def averaged(cdf_given_z):
    """The CDF of a mixture over a standard normal z."""
    z = np.linspace(-8, 8, 3201)
    return lambda x: np.average(cdf_given_z(x, z), weights=stats.norm.pdf(z))


def funnel(count, must_converge, written_out=False):
    """Written out, it hides from the engine that v is the log of a variance."""
    names = [f"x{j}" for j in range(1, count + 1)]
    terms = "+".join(f"lnnormalden({{{name}}},exp({{v}}/2))" for name in names)
    value, prior = (terms, "flat") if written_out else ("0", "normal(0,exp({v}))")
    return Hard(
        f"likelihood(llf({value})) prior({{v}}, normal(0,9)) prior({{{' '.join(names)}}}, {prior})",
        {
            "v": stats.norm(0, 3).cdf,
            "x1": averaged(lambda x, z: stats.norm.cdf(x / np.exp(1.5 * z))),
        },
        must_converge,
    )


def banana(sd, bend, noise, must_converge):
    return Hard(
        f"likelihood(llf(-0.5*({{a}}/{sd})^2 - 0.5*(({{b}} - {bend}*{{a}}^2)/{noise})^2)) "
        "prior({a b}, flat)",
        {
            "a": stats.norm(0, sd).cdf,
            "b": averaged(lambda x, z: stats.norm.cdf(x, bend * (sd * z) ** 2, noise)),
        },
        must_converge,
    )


def two_modes(distance, share, sd):
    first = "normalden({a})*normalden({b})"
    second = f"normalden({{a}},{distance},{sd})*normalden({{b}},{distance / 2},{sd})"

    def cdf(x):
        return (1 - share) * stats.norm.cdf(x) + share * stats.norm.cdf(x, distance, sd)

    density = f"{1 - share}*{first} + {share}*{second}"
    return Hard(f"likelihood(llf(ln({density}))) prior({{a b}}, flat)", {"a": cdf})


HARD = {
    "cauchy": Hard("likelihood(t(1,1)) prior({y:_cons}, flat)", {"y:_cons": stats.cauchy.cdf}),
    "cauchy pair": Hard(
        "likelihood(llf(-ln(1+{a}^2) - ln(1+({b}-3)^2))) prior({a b}, flat)",
        {"a": stats.cauchy.cdf, "b": stats.cauchy(3).cdf},
    ),
    "t3 in five": Hard(
        "likelihood(llf(0)) prior({a b c d e}, t(0,1,3))",
        {"a": stats.t(3).cdf, "e": stats.t(3).cdf},
    ),
    "funnel": funnel(2, True),
    "deep funnel": funnel(9, True),
    "funnel written out": funnel(2, True, written_out=True),
    "deep funnel written out": funnel(9, False, written_out=True),
    "banana": banana(10, 0.03, 1, True),
    "thin ridge": banana(2, 1, 0.05, False),
    "modes near": two_modes(6, 0.3, 1),
    "modes far": two_modes(20, 0.3, 1),
    "minor mode": two_modes(20, 0.05, 1),
    "narrow mode": two_modes(12, 0.4, 0.5),
    "mirrored modes": Hard(
        "likelihood(llf(-0.5*((abs({a})-30))^2)) prior({a}, normal(0,1e8))",
        {"a": lambda x: 0.5 * (stats.norm.cdf(x, -30) + stats.norm.cdf(x, 30))},
        must_converge=True,
    ),
    "boundary": Hard(
        "likelihood(normal(1)) prior({y:_cons}, uniform(1,100))",
        {"y:_cons": stats.truncnorm(1, 100).cdf},
    ),
    "boundary in density": Hard(
        "likelihood(normal(1)) prior({y:_cons}, density({y:_cons} > 2))",
        {"y:_cons": stats.truncnorm(2, np.inf).cdf},
    ),
    "hidden boundary": Hard(
        "likelihood(llf(cond({a} > {b}, -0.5*({a}+1)^2 - 0.5*({b}-1)^2, .))) prior({a b}, flat)",
        {
            "a": averaged(
                lambda x, z: stats.truncnorm(2**0.5, np.inf, -2, 2**0.5).cdf(2 * x - 2**0.5 * z)
            )
        },
    ),
}


def errors_in_standard_errors(hard, chains):
    """How far the share of draws below each true quantile is from its probability."""
    from arviz_stats.base import array_stats

    errors = []
    for name in hard.cdfs:
        draws = chains.draws[:, :, chains.names.index(name)]
        for probability, quantile in zip(PROBABILITIES, hard.quantiles(name), strict=True):
            below = (draws <= quantile).astype(float)
            size = array_stats.ess(below, method="mean")
            errors.append(
                (below.mean() - probability) / np.sqrt(probability * (1 - probability) / size)
            )
    return np.array(errors)
