"""Distributions, likelihoods and Stata's functions against SciPy."""

import numpy as np
import pandas as pd
import pytest
from helpers import ONE_ZERO, assert_gradient_matches, assert_kernels_match, densities_at, model_of
from regressions import LIKELIHOODS_OF_COMMANDS
from scipy import special, stats

from bridge.graph import nodes, structure
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Axis, Graph
from bridge.model.distributions import DISTRIBUTIONS
from bridge.model.functions import FUNCTIONS
from bridge.model.likelihoods import LIKELIHOODS
from bridge.model.target import Target

REFERENCES = {
    "normal": ((1.5, 4), stats.norm(1.5, 2)),
    "lognormal": ((0.3, 0.25), stats.lognorm(0.5, scale=np.exp(0.3))),
    "t": ((1, 9, 4.5), stats.t(4.5, 1, 3)),
    "uniform": ((-1, 3), stats.uniform(-1, 4)),
    "gamma": ((2.5, 3), stats.gamma(2.5, scale=3)),
    "igamma": ((2.5, 3), stats.invgamma(2.5, scale=3)),
    "exponential": ((3,), stats.expon(scale=3)),
    "beta": ((2.5, 4), stats.beta(2.5, 4)),
    "chi2": ((5,), stats.chi2(5)),
    "laplace": ((1, 2), stats.laplace(1, 2)),
    "cauchy": ((1, 2), stats.cauchy(1, 2)),
    "halfcauchy": ((1, 2), stats.halfcauchy(1, 2)),
    "halfnormal": ((1, 4), stats.halfnorm(1, 2)),
    "halft": ((1, 4, 1), stats.halfcauchy(1, 2)),
    "geometric": ((0.3,), stats.geom(0.3, -1)),
    "pareto": ((3, 2), stats.pareto(3, scale=2)),
    "rayleigh": ((2,), stats.rayleigh(scale=2)),
    "bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "binomial": ((0.3, 7), stats.binom(7, 0.3)),
    "poisson": ((2.5,), stats.poisson(2.5)),
}
IMPROPER = {"flat": lambda x: 0 * x, "jeffreys": lambda x: -np.log(x)}


def density_graph(name):
    point = nodes.point(Axis("inputs", 1 + len(DISTRIBUTIONS[name].arguments)))
    inputs = [structure.element(point, j) for j in range(point.axis.size)]
    return Graph(point, (DISTRIBUTIONS[name].log_density(*inputs),))


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_density_equals_scipy_inside_and_outside_its_support(name):
    x = np.concatenate(
        [np.linspace(-4.03, 12, 200), np.arange(-2.0, 10) + 1e-9 * (name in IMPROPER)]
    )
    if name in IMPROPER:
        arguments, expected = (
            (),
            np.where((x > 0) | (name == "flat"), IMPROPER[name](np.abs(x)), -np.inf),
        )
    else:
        arguments, reference = REFERENCES[name]
        expected = reference.logpmf(x) if DISTRIBUTIONS[name].discrete else reference.logpdf(x)
    points = np.column_stack([x, np.tile(arguments, (len(x), 1))])
    np.testing.assert_allclose(evaluate(density_graph(name), points)[0], expected, 1e-12, 1e-12)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_density_has_matching_kernels_and_gradient(name):
    arguments, reference = REFERENCES.get(name, ((), stats.expon()))
    x = reference.ppf(np.linspace(0.05, 0.95, 8))
    if not DISTRIBUTIONS[name].discrete:
        graph = density_graph(name)
        points = np.column_stack([x, np.tile(arguments, (len(x), 1))])
        assert_gradient_matches(graph.outputs[0], graph.point, points)
        return
    point, rows = nodes.point(Axis("first", 1)), Axis("rows", len(x))
    given = [structure.element(point, 0), *map(nodes.constant, arguments[1:])]
    output = structure.total(DISTRIBUTIONS[name].log_density(nodes.data(x, rows), *given), rows)
    assert_gradient_matches(output, point, np.array([[arguments[0]]]))


@pytest.mark.parametrize("name", REFERENCES)
def test_random_draws_follow_the_distribution(name):
    arguments, reference = REFERENCES[name]
    draws = DISTRIBUTIONS[name].draw(np.random.default_rng(1), 20_000, *arguments)
    cuts = reference.ppf([0.1, 0.5, 0.9])
    assert (
        np.abs((draws[:, None] <= cuts).mean(axis=0) - reference.cdf(cuts)).max()
        < 4 * 0.5 / 20_000**0.5
    )


def test_an_argument_outside_its_domain_makes_the_density_missing():
    assert np.isnan(evaluate(density_graph("gamma"), np.array([[1.0, -0.5, 1.0]]))[0][0])


@pytest.mark.parametrize("df", [999, 1001, 1e6, 1e18])
def test_t_density_keeps_its_digits_for_large_df(df):
    found = evaluate(density_graph("t"), np.array([[1.3, 0, 1, df]]))[0][0]
    assert found == pytest.approx(stats.t.logpdf(1.3, df), abs=1e-11)


def eta(d):
    return 0.4 * d.x - 0.2


CASES = {
    "normal": ("y x", "normal({v})", [1.7], lambda d: stats.norm.logpdf(d.y, eta(d), 1.7**0.5)),
    "normal known": (
        "y x",
        "normal(days)",
        [],
        lambda d: stats.norm.logpdf(d.y, eta(d), d.days**0.5),
    ),
    "normal sd": ("y x", "normal(sd={v})", [1.7], lambda d: stats.norm.logpdf(d.y, eta(d), 1.7)),
    "lognormal": (
        "wait x",
        "lnormal({v}^2)",
        [1.7],
        lambda d: stats.lognorm.logpdf(d.wait, 1.7, scale=np.exp(eta(d))),
    ),
    "t": ("y x", "t({v},{df})", [1.7, 4], lambda d: stats.t.logpdf(d.y, 4, eta(d), 1.7**0.5)),
    "t fixed": ("y x", "t(days,3)", [], lambda d: stats.t.logpdf(d.y, 3, eta(d), d.days**0.5)),
    "stgamma": (
        "wait x",
        "stgamma({v}), failure(sick) ltruncated(wait/3)",
        [-0.4],
        lambda d: (
            lambda life: (
                np.where(d.sick, life.logpdf(d.wait), life.logsf(d.wait)) - life.logsf(d.wait / 3)
            )
        )(stats.gamma(np.exp(0.8), scale=np.exp(eta(d) - 0.8))),
    ),
    "stweibull": (
        "wait x",
        "stweibull({v}), aft nologparam",
        [1.7],
        lambda d: stats.weibull_min.logpdf(d.wait, 1.7, scale=np.exp(eta(d))),
    ),
    "exponential": (
        "wait x",
        "exp",
        [],
        lambda d: stats.expon.logpdf(d.wait, scale=np.exp(eta(d))),
    ),
    "logit": (
        "sick x",
        "logistic, off(days)",
        [],
        lambda d: stats.bernoulli.logpmf(d.sick, special.expit(eta(d) + d.days)),
    ),
    "probit": (
        "sick x",
        "probit",
        [],
        lambda d: stats.bernoulli.logpmf(d.sick, special.ndtr(eta(d))),
    ),
    "binomial": (
        "hits x",
        "binlogit(tries)",
        [],
        lambda d: stats.binom.logpmf(d.hits, d.tries, special.expit(eta(d))),
    ),
    "poisson": (
        "visits x",
        "poisson , exposure(days)",
        [],
        lambda d: stats.poisson.logpmf(d.visits, d.days * np.exp(eta(d))),
    ),
    "nbinomial": (
        "visits x",
        "nbinomial({v}), exposure(days)",
        [1.7],
        lambda d: stats.nbinom.logpmf(d.visits, 1.7, 1.7 / (1.7 + d.days * np.exp(eta(d)))),
    ),
    "nbinomial near its limit": (
        "visits x",
        "nbinomial({v})",
        [1e15],
        lambda d: stats.poisson.logpmf(d.visits, np.exp(eta(d))),
    ),
    "dexponential": ("wait", "dexp({v})", [1.7], lambda d: stats.expon.logpdf(d.wait, scale=1.7)),
    "dbernoulli": ("sick", "dbern({v})", [0.3], lambda d: stats.bernoulli.logpmf(d.sick, 0.3)),
    "dbinomial": (
        "hits",
        "dbinom({v},tries)",
        [0.3],
        lambda d: stats.binom.logpmf(d.hits, d.tries, 0.3),
    ),
    "dpoisson": (
        "visits",
        "dpois({v}*days)",
        [1.7],
        lambda d: stats.poisson.logpmf(d.visits, 1.7 * d.days),
    ),
    "llf": (
        "y",
        "llf(cond(y > 0, lnnormalden(y, {xb:x, xb}, {v}), ln(1 - normal({xb:}/{v}))))",
        [0.4, -0.2, 1.7],
        lambda d: np.where(
            d.y > 0, stats.norm.logpdf(d.y, eta(d), 1.7), stats.norm.logsf(eta(d) / 1.7)
        ),
    ),
}


def test_every_likelihood_has_a_case():
    assert set(LIKELIHOODS) <= {*CASES, *LIKELIHOODS_OF_COMMANDS}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_likelihood_equals_scipy(frame, case, weighted):
    variables, likelihood, others, expected = CASES[case]
    outcome, *regressors = variables.split()
    names = [f"{{{outcome}:}}"] * len(regressors) + [
        n for n in ("{xb:}", "{v}", "{df}") if n in likelihood
    ]
    weight = "[fweight=w]" * weighted
    model = model_of(
        frame, f"{variables} {weight}, likelihood({likelihood}) prior({' '.join(names)}, flat)"
    )
    values = [0.4, -0.2] * len(regressors) + others
    total = (expected(frame) * (frame.w if weighted else 1)).sum()
    assert densities_at(model, values)[0] == pytest.approx(total, rel=1e-12)
    graph, points = Target(model).graph, np.full((1, len(values)), 0.3)
    if case == "stgamma":  # The incomplete gamma function has no derivative in its shape.
        assert_kernels_match(graph, points)
    else:
        assert_gradient_matches(sum(graph.outputs), graph.point, points)


def test_limits_that_are_parameters_give_the_right_jacobian():
    model = model_of(
        ONE_ZERO,
        "y, likelihood(llf(0)) prior({a b}, uniform({low},{high})) prior({high}, pareto(2,{low})) "
        "prior({low}, gamma(2,1)) prior({p q}, beta(2,3))",
    )
    target = Target(model)
    point = np.random.default_rng(1).normal(size=(1, 6))
    values, steps = target.transform.constrain(point), 1e-6 * np.eye(6)
    slopes = (
        target.transform.constrain(point + steps) - target.transform.constrain(point - steps)
    ) / 2e-6
    assert target.densities(point).log_jacobian[0] == pytest.approx(
        np.linalg.slogdet(slopes)[1], abs=1e-7
    )
    np.testing.assert_allclose(target.transform.unconstrain(values), point, atol=1e-12)
    named = dict(zip(model.names, values[0], strict=True))
    assert 0 < named["low"] < named["a"] < named["high"]


NAN = np.nan
EXPRESSIONS = {
    "-2^2": -4, "2^3^2": 64, "2^-1": 0.5, "!0^2": 1, "~1": 0, "1-2-3": -4, "8/2/2": 2, "2*-3": -6,
    "3>2>1": 0, "1==2>3": 0, "1|0&0": 1, ".>1e300": 1, ".==.": 1, ".&1": 1, "1~=2": 1, "1/0": NAN,
    "ln(0)": NAN, "1/exp(800)": NAN, "(-8)^(1/3)": NAN, "(-2)^3": -8, "0*.": NAN, "_pi-c(pi)": 0,
    "cond(.,1,2)": 1, "cond(.,1,2,3)": 3, "missing(1,.)": 1, "mi(1)": 0, "inlist(2,1,2)": 1,
    "inrange(.,0,.)": 0, "inrange(5,.,6)": 1, "min(3,.,2)": 2, "max(.,3,4)": 4, "max(.,.)": NAN,
    "abs(-2)": 2, "sign(-3)": -1, "floor(-1.5)": -2, "ceil(-1.5)": -1, "int(-1.5)": -1, "trunc(1.5)": 1,
    "round(2.5)": 3, "round(7,5)": 5, "mod(-1,3)": 2, "float(.1)": float(np.float32(0.1)),
    "sqrt(9)": 3, "exp(1)": np.e, "expm1(.1)": np.expm1(0.1), "log(2)": np.log(2), "log10(100)": 2,
    "ln1p(.1)": np.log(1.1), "log1p(.1)": np.log(1.1), "ln1m(.1)": np.log(0.9), "log1m(.1)": np.log(0.9),
    "logit(.2)": special.logit(0.2), "invlogit(.2)": special.expit(0.2),
    "cloglog(.2)": np.log(-np.log(0.8)), "invcloglog(.2)": 1 - np.exp(-np.exp(0.2)),
    "lngamma(2.5)": special.gammaln(2.5), "digamma(2.5)": special.digamma(2.5),
    "lnfactorial(4)": np.log(24), "comb(7,3)": 35, "sin(1)": np.sin(1), "cos(1)": np.cos(1),
    "tan(1)": np.tan(1), "asin(.3)": np.arcsin(0.3), "acos(.3)": np.arccos(0.3), "atan(2)": np.arctan(2),
    "sinh(.3)": np.sinh(0.3), "cosh(.3)": np.cosh(0.3), "tanh(-.3)": np.tanh(-0.3), "tanh(900)": 1,
    "atanh(.3)": np.arctanh(0.3), "normal(1)": stats.norm.cdf(1), "lnnormal(-9)": stats.norm.logcdf(-9),
    "invnormal(.9)": stats.norm.ppf(0.9), "t(4,1)": stats.t.cdf(1, 4), "ttail(4,1)": stats.t.sf(1, 4),
    "gammap(2,1)": stats.gamma.cdf(1, 2), "gammaptail(2,1)": stats.gamma.sf(1, 2),
    "chi2(3,2)": stats.chi2.cdf(2, 3), "chi2tail(3,2)": stats.chi2.sf(2, 3),
    "ibeta(2,3,.4)": stats.beta.cdf(0.4, 2, 3), "poisson(2,3)": stats.poisson.cdf(3, 2),
    "poissontail(2,3)": stats.poisson.sf(2, 2), "binomial(9,3,.4)": stats.binom.cdf(3, 9, 0.4),
    "binomialtail(9,3,.4)": stats.binom.sf(2, 9, 0.4), "binomialp(9,3,.4)": stats.binom.pmf(3, 9, 0.4),
    "poissonp(2,3)": stats.poisson.pmf(3, 2), "normalden(1)": stats.norm.pdf(1),
    "normalden(1,2)": stats.norm.pdf(1, 0, 2), "lnnormalden(1,3,2)": stats.norm.logpdf(1, 3, 2),
    "gammaden(2,3,1,4)": stats.gamma.pdf(4, 2, 1, 3), "igammaden(2,3,4)": stats.invgamma.pdf(4, 2, 0, 3),
    "lnigammaden(2,3,4)": stats.invgamma.logpdf(4, 2, 0, 3), "betaden(2,3,.4)": stats.beta.pdf(0.4, 2, 3),
    "betaden(2,3,1.4)": 0, "chi2den(3,2)": stats.chi2.pdf(2, 3), "tden(4,1)": stats.t.pdf(1, 4),
    "exponentialden(2,1)": stats.expon.pdf(1, 0, 2), "cauchyden(1,2,4)": stats.cauchy.pdf(4, 1, 2),
    "lncauchyden(1,2,4)": stats.cauchy.logpdf(4, 1, 2), "laplaceden(1,2,4)": stats.laplace.pdf(4, 1, 2),
    "lnlaplaceden(1,2,4)": stats.laplace.logpdf(4, 1, 2), "logistic(1,2,4)": stats.logistic.cdf(4, 1, 2),
    "logisticden(2,4)": stats.logistic.pdf(4, 0, 2), "weibullden(2,3,4)": stats.weibull_min.pdf(4, 2, 0, 3),
    "nbinomialp(2.5,3,.4)": stats.nbinom.pmf(3, 2.5, 0.4),
}  # fmt: skip


def test_every_function_has_a_case():
    assert [
        n for n in FUNCTIONS if n.isalnum() and not any(f"{n}(" in e for e in EXPRESSIONS)
    ] == []


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expression_follows_stata(text):
    model = model_of(ONE_ZERO, f"y, likelihood(llf({{a}} + ({text}))) prior({{a}}, flat)")
    assert densities_at(model, [0])[0] == pytest.approx(EXPRESSIONS[text], rel=1e-12, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ln(1 - invlogit({a}))", -50),
        ("ln(1/(1 + exp({a})))", -50),
        ("ln(1 - exp({a})/(1 + exp({a})))", -50),
        ("ln(1 + exp(20*{a}))", 1000),
        ("ln(1 - normal({a}))", stats.norm.logsf(50)),
        ("ln(normalden({a}))", stats.norm.logpdf(50)),
    ],
)
def test_logs_of_probabilities_are_not_cut_off_by_rounding(text, expected):
    model = model_of(pd.DataFrame({"y": [0]}), f"y, likelihood(llf({text})) prior({{a}}, flat)")
    assert densities_at(model, [50])[0] == pytest.approx(expected)
