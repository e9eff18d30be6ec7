"""Multivariate, truncated, shrinkage and discrete priors, against SciPy and exact answers."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import ONE_ZERO, assert_gradient_matches, densities_at, fit, model_of
from scipy import special, stats
from test_densities import REFERENCES

import bridge
from bridge.extend import Argument, Distribution, ops
from bridge.model.distributions import DISTRIBUTIONS
from bridge.model.target import Target

NOTHING = "y, likelihood(llf(0))"
S = np.array([[2, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 3]])
LITERAL, LOWER = r"(2,.6,-.3\.6,1,.2\-.3,.2,3)", ([0, 1, 2, 1, 2, 2], [0, 0, 0, 1, 1, 2])
X, AT = np.array([0.3, -1.2, 2.0]), np.array([[1, 0.3, 0.1], [0.3, 2, -0.4], [0.1, -0.4, 1.5]])
EXCHANGEABLE = 0.3 + 0.7 * np.eye(3)


def normal(mean, covariance):
    return stats.multivariate_normal(np.broadcast_to(mean, 3), covariance).logpdf(X)


JOINT = {
    f"{{a b c}}, mvnormal(3, 1, 2, 3, {LITERAL})": (X, normal([1, 2, 3], S)),
    f"{{a b c}}, mvn(3, (1\\2\\3), 2*{LITERAL})": (X, normal([1, 2, 3], 2 * S)),
    "{a b c}, mvn0(3, I(3))": (X, normal(0, np.eye(3))),
    f"{{a b c}}, mvnscaled(3, J(3,1,1), {LITERAL}, {{v=1}})": ([*X, 2], normal(1, 2 * S)),
    "{a b c}, mvnidentity(3, 1, {v})": ([*X, 2], normal(1, 2 * np.eye(3))),
    "{a b c}, mvn0independent(3, 1, {v}, 3)": ([*X, 2], normal(0, np.diag([1, 2, 3]))),
    "{a b c}, mvnindependent(3, 1, 2, 3, (4,5,6))": (X, normal([1, 2, 3], np.diag([4, 5, 6]))),
    "{a b c}, mvnexchangeable(3, 1, 2, .3)": (X, normal(1, 2 * EXCHANGEABLE)),
    "{a b c}, mvn0exchangeable(3, 2, {v})": ([*X, 0.3], normal(0, 2 * EXCHANGEABLE)),
    r"{a b c d}, mvnormal(2, {v}, 0, (2,{v}\{v},1))": (
        [1, 2, 3, 4, 0.5],
        stats.multivariate_normal([0.5, 0], [[2, 0.5], [0.5, 1]]).logpdf([[1, 3], [2, 4]]).sum(),
    ),
    "{a b c}, dirichlet(2, .5, {v})": (
        [0.2, 0.3, 0.5, 3],
        stats.dirichlet.logpdf([0.2, 0.3, 0.5], [2, 0.5, 3]),
    ),
    f"{{S,m}}, wishart(3, 5.5, {LITERAL})": (AT[LOWER], stats.wishart.logpdf(AT, 5.5, S)),
    f"{{S,m}}, iwishart(3, 4, {LITERAL})": (AT[LOWER], stats.invwishart.logpdf(AT, 4, S)),
    "{S,m}, iwishart(3, 4, {v}*I(3))": (
        [2, *AT[LOWER]],
        stats.invwishart.logpdf(AT, 4, 2 * np.eye(3)),
    ),
    # The correlation matrices of order 3 have a volume of pi^2 / 2.
    "{S,m}, lkj(3, 1)": ([0.3, 0.1, -0.4], -np.log(np.pi**2 / 2)),
    "{S,m}, lkj(2, 3)": ([0.3], stats.beta.logpdf(0.65, 3, 3) - np.log(2)),
}


@pytest.mark.parametrize("prior", JOINT)
def test_joint_density_equals_scipy(prior):
    values, expected = JOINT[prior]
    more = "prior({v}, uniform(0,4))" * ("{v" in prior)
    model = model_of(ONE_ZERO, f"{NOTHING} prior({prior}) {more}")
    assert densities_at(model, values)[1] == pytest.approx(
        expected - np.log(4) * bool(more), abs=1e-11
    )
    target = Target(model)
    point = target.transform.unconstrain(np.array([values], float))
    np.testing.assert_allclose(target.transform.constrain(point)[0], values, atol=1e-12)
    assert_gradient_matches(sum(target.graph.outputs), target.graph.point, point + 0.01)


def assert_means(result, expected, slack=0.0):
    table = result.tables["summary"].iloc[: len(expected)]
    assert result.scalars["converged"]
    assert (np.abs(table["mean"] - expected) <= 4.5 * table.mcse.fillna(0) + slack + 1e-12).all(), (
        table
    )


MEANS = {
    f"{{S,m}}, wishart(3, 6, {LITERAL})": 6 * S[LOWER],
    f"{{S,m}}, iwishart(3, 24, {LITERAL})": S[LOWER] / 20,
    "{S,m}, lkj(4, 2)": np.zeros(6),
    "{a b c}, dirichlet(2, 3, 5)": [0.2, 0.3, 0.5],
    "{a b c}, dirichlet(.1, .2, .1)": [0.25, 0.5, 0.25],
    f"{{a b c}}, mvnormal(3, 1, 2, 3, {LITERAL})": [1, 2, 3],
    "{a}, index(.2, .3, .5)": [2.3],
    "{a b}, bernoulli(.3)": [0.3, 0.3],
    "{a}, poisson(400)": [400],
    "{a}, geometric(.05)": [19],
    "{a}, poisson(2) truncate(1, .)": [2 / (1 - np.exp(-2))],
}


@pytest.mark.parametrize("method", ["auto", "rwmh"])
@pytest.mark.parametrize("prior", MEANS)
def test_draws_from_a_prior_have_its_mean_and_a_marginal_likelihood_of_one(prior, method):
    if method == "rwmh" and "(.1" in prior:
        return  # A walk on the natural scale cannot reach shares of 1e-20.
    result, _ = fit(
        ONE_ZERO,
        f"{NOTHING} prior({prior}) method({method}) initrandom rseed(1) mcmcsize({6000 if method == 'auto' else 30000})",
    )
    assert_means(result, MEANS[prior])
    assert abs(result.scalars["lml"]) < 5 * result.scalars["lml_se"] + 0.01


def test_lkj_with_a_scale_has_beta_correlations_and_half_cauchy_sds():
    result, chains = fit(ONE_ZERO, f"{NOTHING} prior({{S,m}}, lkj(3, 2, 1.5)) rseed(1)")
    a, ab, _, b, _, c = chains.draws[0].T
    assert np.mean(np.sqrt(c) < 1.5) == pytest.approx(0.5, abs=0.035)
    assert np.var(ab / np.sqrt(a * b)) == pytest.approx(1 / 6, abs=0.015)
    assert abs(result.scalars["lml"]) < 0.05


@pytest.mark.parametrize("ends", [(0.3, 0.8), (0.6, None), (None, 0.4), (1 - 1e-9, None)])
@pytest.mark.parametrize("name", REFERENCES)
def test_truncation_is_normalised(name, ends):
    arguments, reference = REFERENCES[name]
    is_discrete = hasattr(reference, "pmf")
    low, high = (np.nan if end is None else reference.ppf(end) for end in ends)
    if low >= high or low == reference.support()[1] or high == reference.support()[0]:
        return
    limits = f"{low:.17g}, {high:.17g}".replace("nan", ".")
    model = model_of(
        ONE_ZERO,
        f"{NOTHING} prior({{a}}, {name}({', '.join(map(str, arguments))}) truncate({limits}))",
    )
    low, high = np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)
    x = (low if low > -np.inf else high) + (
        0 if is_discrete else 1e-12 * (1 if low > -np.inf else -1) * 100
    )
    x = x * (1 + 1e-12) if abs(x) > 1e3 else x
    mass = reference.sf(low - is_discrete) - reference.sf(high)
    expected = (reference.logpmf if is_discrete else reference.logpdf)(x) - np.log(mass)
    assert densities_at(model, [x])[1] == pytest.approx(expected, abs=1e-6)
    assert not np.isfinite(densities_at(model, [low - 1 if low > -np.inf else high + 1])[1])


def test_an_improper_prior_with_arguments_can_be_truncated(monkeypatch):
    power = Distribution("power", (Argument("k"),), lambda x, k: k * ops.log(x))
    monkeypatch.setitem(DISTRIBUTIONS, "power", power)
    model = model_of(ONE_ZERO, f"{NOTHING} prior({{a}}, power(-3) truncate(1, .))")
    assert densities_at(model, [2])[1] == pytest.approx(-3 * np.log(2))
    assert not np.isfinite(densities_at(model, [0.5])[1])


def test_a_truncated_prior_stays_normalised_as_its_parameters_move():
    result, _ = fit(
        ONE_ZERO,
        f"{NOTHING} prior({{m}}, normal(-1, 4)) prior({{a}}, normal({{m}}, 1), truncate(0, .)) rseed(1)",
    )
    assert_means(result, [-1])
    assert abs(result.scalars["lml"]) < 0.03


def test_zellner_has_its_closed_form(frame):
    result, _ = fit(
        frame,
        "y x z, likelihood(normal({v})) prior({y:}, zellnersg0(3, 5, {v})) prior({v}, jeffreys) rseed(1)",
    )
    x, y, n = np.column_stack([frame.x, frame.z, np.ones(len(frame))]), frame.y, len(frame)
    estimates = np.linalg.lstsq(x, y)[0]
    left = y @ y - 5 / 6 * y @ x @ estimates
    assert result.macros["method"] == "conjugate"
    assert_means(result, [*5 / 6 * estimates, left / (n - 2)])
    exact = special.gammaln(n / 2) - n / 2 * np.log(np.pi * left) - 1.5 * np.log(6)
    assert result.scalars["lml"] == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "method(nuts)",
        "method(rwmh) block({y:} {z:}, gibbs) block({S,m}, gibbs) burnin(100) mcmcsize(2000)",
    ],
)
def test_multivariate_regression_has_its_closed_form(frame, options):
    data = frame[:25]
    result, _ = fit(
        data,
        f"y z = x, likelihood(mvnormal({{S,m}})) prior({{y:}} {{z:}}, flat) prior({{S,m}}, iwishart(2, 4, I(2))) rseed(1) {options}",
    )
    x, y = np.column_stack([data.x, np.ones(25)]), data[["y", "z"]].to_numpy()
    estimates = np.linalg.lstsq(x, y)[0]
    scale, df = (y - x @ estimates).T @ (y - x @ estimates) + np.eye(2), 25 - 2 + 4
    assert_means(result, [*estimates.T.ravel(), *scale[[0, 1, 1], [0, 0, 1]] / (df - 3)])
    exact = special.multigammaln(df / 2, 2) - special.multigammaln(2, 2) - 23 * np.log(np.pi)
    exact -= np.linalg.slogdet(x.T @ x)[1] + df / 2 * np.linalg.slogdet(scale)[1]
    assert result.scalars["lml"] == pytest.approx(exact, abs=5 * result.scalars["lml_se"] + 0.005)


GIBBS = {
    "y x, likelihood(normal({v})) prior({y:}, normal(1,.01)) prior({v}, igamma(2,3)) block({y:}, gibbs) block({v}, gibbs)",
    "visits, likelihood(dpoisson({m})) prior({m}, gamma(2,{s})) prior({s}, igamma(5,4)) block({m s}, gibbs split)",
    "sick, likelihood(dbernoulli({p})) prior({p}, beta(2,3)) block({p}, gibbs)",
}


@pytest.mark.parametrize("model", sorted(GIBBS))
def test_gibbs_blocks_always_move_and_agree_with_the_default(frame, model):
    result, _ = fit(frame, f"{model} method(rwmh) burnin(50) mcmcsize(3000) rseed(1)")
    other = fit(frame, f"{model} rseed(1)")[0].tables["summary"]
    assert result.scalars["arate"] == 1 and "Gibbs sampling" in result.text
    assert_means(result, other["mean"].to_numpy(), 4 * other.mcse)


def test_a_gibbs_block_that_is_not_conjugate_is_refused(frame):
    with pytest.raises(
        bridge.BridgeError, match=r"Gibbs sampling of \{sick:x\} and \{sick:_cons\}"
    ):
        fit(
            frame,
            "sick x, likelihood(logit) prior({sick:}, flat) block({sick:}, gibbs) method(rwmh)",
        )


@pytest.mark.parametrize(("rate", "count"), [(1.0, 60), (30.0, 60), (1.5, 400)])
def test_change_point_equals_enumeration(rate, count):
    y = np.random.default_rng(2).poisson(np.where(np.arange(count) < count // 3, 3, rate))
    result, _ = fit(
        pd.DataFrame({"y": y}),
        f"y, likelihood(dpoisson(cond(_n <= {{k}}, {{a}}, {{b}}))) prior({{k}}, index(J(1,{count},1/{count}))) prior({{a b}}, gamma(2,5)) rseed(1) mcmcsize(5000)",
    )
    k = np.arange(1, count + 1)
    shapes, rates = 2 + np.array([y.cumsum(), y.sum() - y.cumsum()]), 0.2 + np.array([k, count - k])
    logs = (special.gammaln(shapes) - shapes * np.log(rates) - 2 * np.log(5)).sum(axis=0)
    logs -= special.gammaln(y + 1).sum() + np.log(count)
    chances = special.softmax(logs)
    assert_means(result, [chances @ k, *(shapes / rates) @ chances], 1e-6)
    assert result.scalars["lml"] == pytest.approx(
        special.logsumexp(logs), abs=5 * result.scalars["lml_se"] + 0.01
    )


def inclusion(frame, variance):
    """The exact chance that each of two regressors is in a model of known variance."""
    x, states = frame[["x", "u"]].to_numpy(), np.array(list(itertools.product([0, 1], repeat=2)))
    logs = [
        stats.multivariate_normal(cov=np.eye(len(x)) + variance * (x * s) @ x.T).logpdf(frame.r)
        for s in states
    ]
    return special.softmax(logs) @ states


@pytest.mark.parametrize(("variance", "signal"), [(1, 0.2), (1e6, 0.42)])
def test_indicators_are_right_or_the_fit_says_that_it_is_stuck(frame, variance, signal):
    rng = np.random.default_rng(1)
    data = frame.assign(
        u=rng.normal(size=len(frame)), r=signal * frame.x + rng.normal(size=len(frame))
    )
    model = f"r = ({{g}}*{{a}}*x + {{h}}*{{b}}*u), likelihood(normal(1)) prior({{a b}}, normal(0,{variance})) prior({{g h}}, bernoulli(.5))"
    result, chains = fit(data, f"{model} rseed(1) mcmcsize(4000)")
    exact = inclusion(data, variance)
    assert 0.02 < exact[0] < 0.98 and (result.scalars["converged"] or variance > 1)
    if result.scalars["converged"]:
        np.testing.assert_allclose(chains.draws[0].mean(axis=0)[[0, 2]], exact, atol=0.05)


@pytest.mark.parametrize(
    ("prior", "y", "mean"),
    [
        *(("laplace(0,1)", y, mean) for y, mean in ((1, 0.5032), (3, 2.0258), (5, 4.0))),
        *(("horseshoe(1)", y, mean) for y, mean in ((1, 0.3797), (3, 2.2101), (5, 4.5791))),
    ],
)
def test_shrinkage_of_one_observation(prior, y, mean):
    result, _ = fit(
        pd.DataFrame({"y": [y]}), f"y, likelihood(normal(1)) prior({{y:}}, {prior}) rseed(1)"
    )
    assert list(result.tables["summary"].index) == ["y:_cons"]
    assert_means(result, [mean], 1e-4)


def test_regularised_horseshoe_equals_its_mixture():
    rng = np.random.default_rng(1)
    local, slab = (0.5 * rng.standard_cauchy(10**6)) ** 2, 4 * 1.5**2 / rng.chisquare(4, 10**6)
    variance = slab * local / (slab + local)
    mean = np.average(
        4 * variance / (1 + variance), weights=stats.norm.pdf(4, 0, np.sqrt(1 + variance))
    )
    result, _ = fit(
        pd.DataFrame({"y": [4]}),
        "y, likelihood(normal(1)) prior({y:}, rhorseshoe(.5, 1.5, 4)) rseed(1)",
    )
    assert_means(result, [mean], 0.01)


def test_horseshoe_finds_a_sparse_signal_among_more_regressors_than_rows():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(40, 50))).add_prefix("x")
    data["y"] = 3 * data.x47 - 2 * data.x3 + rng.normal(size=40)
    priors = "prior({y:x*}, rhorseshoe({tau}, 2.5, 4)) prior({tau}, halfcauchy(.05)) prior({y:_cons}, normal(0,4))"
    result, _ = fit(
        data, f"y x*, likelihood(normal(1)) {priors} rseed(1) burnin(500) mcmcsize(1500)"
    )
    means = result.tables["summary"]["mean"].filter(like="y:x")
    assert len(means) == 50 and result.scalars["converged"]
    assert np.abs(means - [3 * (j == 47) - 2 * (j == 3) for j in range(50)]).max() < 0.5


@pytest.mark.parametrize(
    "priors",
    ["prior({a:}, normal(0,4))", "prior({a:_cut1}, normal(1,1)) prior({a:_cut2}, normal(0,4))"],
)
def test_the_prior_of_ordered_cutpoints_is_normalised(frame, priors):
    data = frame[:12]
    result, _ = fit(data, f"a, likelihood(oprobit) {priors} rseed(1)")
    first, second = stats.norm(*((1, 1) if "_cut1" in priors else (0, 2))), stats.norm(0, 2)
    counts, grid = np.bincount(data.a)[1:], np.linspace(-12, 12, 1200)
    low, high = np.meshgrid(grid, grid + 0.01)
    prior = first.pdf(low) * second.pdf(high) * (low < high)
    chances = [special.ndtr(low), special.ndtr(high) - special.ndtr(low), special.ndtr(-high)]
    likelihood = np.prod([own**count for own, count in zip(chances, counts, strict=True)], axis=0)
    assert result.scalars["lml"] == pytest.approx(
        np.log(np.average(likelihood, weights=prior)), abs=0.025
    )


@pytest.mark.parametrize("huge", [1e5, 1e99, 1e200, 1.7e308])
@pytest.mark.parametrize(
    ("likelihood", "limit"),
    [("t(9, {a})", stats.norm(1, 3).logpdf), ("nbinomial({a})", stats.poisson(np.e).logpmf)],
)
def test_a_huge_shape_gives_the_limiting_distribution(likelihood, limit, huge):
    y = np.arange(40.0) % 7
    model = model_of(
        pd.DataFrame({"y": y}), f"y, likelihood({likelihood}) prior({{a}} {{y:}}, flat)"
    )
    target = Target(model)
    out = target.point_kernel(target.transform.unconstrain(np.array([[1, huge]]))[0])
    assert out[0] == pytest.approx(limit(y).sum(), rel=10 / huge + 1e-13)
