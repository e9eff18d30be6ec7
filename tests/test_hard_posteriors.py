"""The default is right, or says that it is not."""

import numpy as np
import pandas as pd
import pytest
from hard_posteriors import HARD, fit_by_callback, outcome
from helpers import ONE_ZERO, fit
from samplers import assert_same_draws, chains_after
from scipy import integrate, special, stats

import bridge

SLOW = {"improper, slow tails", "improper, a product"}


@pytest.mark.parametrize("name", [name for name in HARD if name not in SLOW])
def test_quantiles_are_right_or_the_fit_says_it_has_not_converged(name):
    assert outcome(name, 1, False)[1] == ("right" if HARD[name].must_converge else "warned")


@pytest.mark.parametrize(
    "name", ["three labels", "200 sds off", "separation", "a scale of 1e9", "improper, a line"]
)
def test_so_they_are_by_callback(name):
    assert outcome(name, 1, True)[1] == ("right" if HARD[name].cdfs else "warned")


def test_a_callback_that_cannot_follow_a_neck_says_so():
    result, _ = fit_by_callback("schools, centred", 1, method="mixture", mcmcsize=500)
    assert "neck of a funnel" in " ".join(result.notes)


def test_a_fit_on_a_straightened_scale_is_extended_exactly():
    session, command = (
        bridge.Session(ONE_ZERO),
        f"bayesmh {HARD['deep funnel written out'].command}",
    )
    whole = chains_after(session, f"{command} rseed(1) burnin(500) mcmcsize(1200)")
    assert "Conditioning" in whole.metadata["sampler_state"]
    half = f"{command} rseed(1) burnin(500) mcmcsize(600)"
    assert_same_draws(chains_after(session, half, "bayesmh, extend(600)"), whole)


@pytest.mark.parametrize("method", ["nuts", "rwmh"])
@pytest.mark.parametrize("chains", [1, 2])
def test_a_local_sampler_confesses_to_modes_that_it_cannot_cross(method, chains):
    result, _ = fit(
        ONE_ZERO, f"y, {HARD['modes far'].options} method({method}) nchains({chains}) rseed(1)"
    )
    assert result.scalars["converged"] == 0
    assert "2 separate modes" in result.notes[0]
    assert result.text.index("has not converged") < result.text.index("Median")


def test_a_forced_independence_sampler_fails_its_guards_in_a_funnel():
    result, _ = fit(
        ONE_ZERO, f"y, {HARD['deep funnel written out'].options} method(independence) rseed(1)"
    )
    assert result.scalars["converged"] == 0
    assert np.isnan(result.scalars["lml"])


def test_a_mean_that_may_not_exist_is_flagged(frame):
    heavy, _ = fit(ONE_ZERO, f"y, {HARD['cauchy'].options} rseed(1)")
    light, _ = fit(frame, "sick x, likelihood(logit) prior({sick:}, flat) rseed(1)")
    assert "may not exist" in " ".join(heavy.text.split())
    assert light.notes == []


@pytest.fixture
def separated(frame):
    return frame.assign(
        clean=(frame.x + frame.z / 10 > 5) * 1,
        partly=np.where(frame.a == 3, 1, frame.sick),
        base=np.where(frame.a == 1, 0, frame.sick),
        none=np.where(frame.a == 1, 0, frame.visits),
    )


BY_HAND = "llf(clean*ln(invlogit({e:x z})) + (1-clean)*ln(1-invlogit({e:})))"


@pytest.mark.parametrize(
    ("command", "culprit"),
    [
        ("clean x z, likelihood(logit) prior({clean:}, flat)", "{clean:x}"),
        ("clean x z, likelihood(probit) prior({clean:}, flat) method(nuts)", "{clean:x}"),
        (f"clean, likelihood({BY_HAND}) prior({{e:}}, flat)", "{e:x}"),
        ("partly x i.a, likelihood(logit) prior({partly:}, flat)", "bound {partly:3.a},"),
        ("base x z i.a, likelihood(probit) prior({base:}, flat) nchains(2)", "{base:_cons}"),
        ("none x i.a, likelihood(poisson) prior({none:}, flat)", "{none:_cons}"),
        ("y = ({a}+{b}+{c}*x), likelihood(normal(1)) prior({a b c}, flat)", "{a} and {b},"),
        ("y in 1, likelihood(normal({v})) prior({y:}, flat) prior({v}, jeffreys)", "{v}"),
        ("y in 1/3, likelihood(normal({v})) prior({y:} {v}, flat)", "{v}"),
        ("y x, likelihood(t(1,{df})) prior({y:} {df}, flat)", "{df}"),
    ],
)
def test_an_improper_posterior_is_reported_as_such(separated, command, culprit):
    result, _ = fit(separated, f"{command} rseed(1)")
    assert result.scalars["converged"] == 0
    assert "improper" in result.notes[0]
    assert culprit in result.notes[0]
    assert np.isnan([result.scalars[name] for name in ("lml", "lml_lm", "dic")]).all()


@pytest.mark.parametrize(
    "command",
    [
        "clean x z, likelihood(logit) prior({clean:}, normal(0,100))",
        "partly x i.a, likelihood(logit) prior({partly:i.a}, normal(0,1e8)) prior({partly:x _cons}, flat)",
        "sick c.year##c.year, likelihood(logit) prior({sick:}, flat)",
        "sick huge tiny, likelihood(probit) prior({sick:}, flat)",
        "huge = ({a}+{b}*x), likelihood(normal({v})) prior({a b}, flat) prior({v}, jeffreys)",
        "tiny x, likelihood(t({v},4)) prior({tiny:}, flat) prior({v}, jeffreys)",
        "y in 1/2, likelihood(normal({v})) prior({y:}, flat) prior({v}, jeffreys)",
    ],
)
def test_a_proper_but_awkward_posterior_raises_no_alarm(separated, command):
    data = separated.assign(
        year=1990 + np.arange(150) % 30, huge=1e9 + 1e6 * separated.z, tiny=1e-6 * separated.y
    )
    assert fit(data, f"{command} rseed(1)")[0].scalars["converged"] == 1


def test_hyperparameters_and_bridge_sampling_agree_with_quadrature():
    """The eight schools of Rubin (1981), centred."""
    y, sd = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])
    result, chains = fit(
        pd.DataFrame({"y": y, "v": sd**2, "school": range(8)}),
        "y ibn.school, noconstant likelihood(normal(v)) prior({y:}, normal({mu},{tau2})) "
        "prior({mu}, normal(0,400)) prior({tau2}, igamma(2,40)) rseed(1) nchains(2) method(nuts)",
    )

    def joint(tau2):
        covariance = np.diag(sd**2 + tau2) + 400
        return stats.multivariate_normal.pdf(y, cov=covariance) * stats.invgamma.pdf(
            tau2, 2, scale=40
        )

    evidence = integrate.quad(joint, 0, np.inf, epsabs=0)[0]
    below = integrate.quad(joint, 0, 20, epsabs=0)[0] / evidence
    assert (result.macros["method"], result.scalars["converged"]) == ("nuts", 1)
    assert "Hyperpriors:" in result.text
    assert abs(result.scalars["lml"] - np.log(evidence)) < 4 * result.scalars["lml_se"] < 0.08
    error = 0.5 / result.tables["summary"].ess_bulk["tau2"] ** 0.5
    assert abs((chains.draws[:, :, -1] < 20).mean() - below) < 4 * error


def test_the_conjugate_sampler_weighs_both_modes_of_a_prior_in_conflict_with_the_data():
    n, mean = 10, 43.0
    y = mean + stats.norm.ppf((np.arange(n) + 0.5) / n)
    result, chains = fit(
        pd.DataFrame({"y": y}),
        "y, likelihood(normal({v})) prior({y:}, normal(0,25)) prior({v}, jeffreys) rseed(1)",
    )
    log_v = np.linspace(-5, 14, 4000)
    density = np.array(
        [stats.multivariate_normal.pdf(y, cov=np.exp(u) * np.eye(n) + 25) for u in log_v]
    )
    share = density[log_v < 4].sum() / density.sum()
    assert 0.05 < share < 0.95
    assert result.macros["method"] == "conjugate"
    assert abs((chains.draws[0, :, 1] < np.exp(4)).mean() - share) < 4 * 0.5 / 100
    assert result.scalars["lml"] == pytest.approx(np.log(np.trapezoid(density, log_v)), abs=1e-3)


@pytest.mark.parametrize("mean", ["{m}", "2*{m}/2", "{m}*days/days"])
def test_a_prior_cut_short_by_a_role_is_normalised_for_the_marginal_likelihood(frame, mean):
    result, _ = fit(
        frame, f"visits, likelihood(dpoisson({mean})) prior({{m}}, normal(-1,4)) rseed(1)"
    )
    grid = np.linspace(1e-6, 5, 20_001)
    logs = stats.poisson.logpmf(frame.visits.to_numpy()[:, None], grid).sum(axis=0)
    logs += stats.truncnorm.logpdf(grid, 0.5, np.inf, -1, 2)
    exact = logs.max() + np.log(np.trapezoid(np.exp(logs - logs.max()), grid))
    assert result.scalars["lml"] == pytest.approx(exact, abs=0.02)


def test_a_model_without_a_gradient_still_gets_an_answer():
    likelihood = "llf(ln(ttail({df}, 2)) - ln(1+{a}^2) - ln(1+{b}^2))"
    result, chains = fit(
        ONE_ZERO,
        f"y, likelihood({likelihood}) prior({{df}}, gamma(3,1)) prior({{a b}}, flat) rseed(1)",
    )
    assert result.scalars["converged"] == 1
    error = np.sqrt(0.25 * 0.75 / result.tables["summary"].ess_tail["a"])
    assert abs((chains.draws[0, :, 1] < -1).mean() - 0.25) < 4 * error


@pytest.mark.parametrize(
    ("outcome", "options", "mean", "lml"),
    [
        (
            1,
            "dbernoulli({p})) prior({p}, beta(.05,.05)",
            22.05 / 22.1,
            special.betaln(22.05, 0.05) - special.betaln(0.05, 0.05),
        ),
        (
            0,
            "dbernoulli({p})) prior({p}, beta(.002,1)",
            0.002 / 23.002,
            special.betaln(0.002, 23) - special.betaln(0.002, 1),
        ),
        (0, "dpoisson({m})) prior({m}, gamma(.001,1000)", 0.001 / 22.001, -0.001 * np.log(22_001)),
    ],
)
def test_mass_closer_to_a_bound_than_doubles_can_show_is_not_lost(outcome, options, mean, lml):
    data = pd.DataFrame({"y": [outcome] * 22})
    result, _ = fit(data, f"y, likelihood({options}) mcmcsize(100000) rseed(1)")
    row = result.tables["summary"].iloc[0]
    assert result.scalars["converged"] == 1
    assert abs(row["mean"] - mean) < 4 * row.mcse
    assert result.scalars["lml"] == pytest.approx(lml, abs=0.02)


def test_a_mean_between_modes_gives_a_note_and_no_dic(frame):
    result, _ = fit(frame, "y x, likelihood(normal({s}^2)) prior({y:} {s}, flat) rseed(1)")
    assert result.scalars["converged"] == 1
    assert np.isnan(result.scalars["dic"])
    assert [note[:27] for note in result.notes] == [
        "The posterior has 2 modes. ",
        "DIC is missing: the posteri",
    ]


def test_jeffreys_on_a_hyperparameter_gets_a_note(frame):
    command = (
        "z x, likelihood(normal({v})) prior({z:}, normal(0,{t})) prior({t v}, jeffreys) dryrun"
    )
    assert ["{t}" in note for note in bridge.Session(frame).run(f"bayesmh {command}").notes] == [
        True
    ]


@pytest.mark.parametrize(("studies", "between"), [(25, 0.4), (25, 0.0), (8, 0.5), (40, 30.0)])
def test_a_hierarchical_variance_is_right_near_zero_and_far_from_it(studies, between):
    rng = np.random.default_rng(studies)
    within = rng.uniform(0.3, 1.5, studies)
    y = rng.normal(100, np.sqrt(between + within))
    data = pd.DataFrame({"y": y, "v": within, "g": range(studies)})
    result, chains = fit(
        data,
        "y ibn.g, nocons likelihood(normal(v)) prior({y:}, normal({m},{t})) prior({m}, flat) "
        "prior({t}, igamma(.001,.001)) rseed(1)",
    )
    t = np.geomspace(1e-6, 1e4, 4001)[:, None]
    precision = 1 / (t + within)
    mean = (precision * y).sum(1, keepdims=True) / precision.sum(1, keepdims=True)
    heights = stats.norm.logpdf(y, mean, precision**-0.5).sum(1) - np.log(precision.sum(1)) / 2
    heights += (stats.invgamma.logpdf(t, 0.001, scale=0.001) + np.log(t))[:, 0]
    cdf = np.cumsum(special.softmax(heights))
    assert result.scalars["converged"]
    size = result.tables["summary"].loc["t", ["ess_bulk", "ess_tail"]].min()
    assert size > 500
    for p in (0.025, 0.1, 0.5, 0.9):
        share = (chains.draws[0, :, -1] < np.interp(p, cdf, t[:, 0])).mean()
        assert abs(share - p) < 4 * np.sqrt(p * (1 - p) / size)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("spike", [0, -0.3])
def test_a_spike_in_a_prior_is_found_and_weighed(spike, seed):
    prior = f"density(normalden({{m}},{spike},.001) + normalden({{m}},0,10))"
    result, chains = fit(
        ONE_ZERO, f"y = ({{m}}), likel(normal(1)) prior({{m}}, {prior}) rseed({seed})"
    )
    if spike == 0 and not result.scalars["converged"]:
        # With no dip between spike and slab there is one mode, and no frame suits both.
        assert np.isnan(result.scalars["lml"])
        return
    parts = stats.norm.pdf(0, [spike, 0], np.sqrt([1 + 1e-6, 101])) / 2
    assert result.scalars["lml"] == pytest.approx(np.log(parts.sum()), abs=0.02)
    in_spike = (np.abs(chains.draws - spike) < 0.005).mean()
    assert in_spike == pytest.approx(parts[0] / parts.sum(), abs=0.02)


@pytest.mark.parametrize("prior", ["flat", "jeffreys"])
def test_degrees_of_freedom_need_a_proper_prior(prior):
    data = pd.DataFrame({"y": np.random.default_rng(1).standard_t(1.5, 2000)})
    result, _ = fit(
        data, f"y, likelihood(t(1,{{df}})) prior({{y:}}, flat) prior({{df}}, {prior}) mcmcsize(100)"
    )
    assert "The data do not bound {df}" in result.notes[0]


@pytest.mark.parametrize(("name", "seed"), [("thin ridge", 6), ("deep funnel written out", 5)])
def test_a_mixture_that_fits_badly_gets_no_second_chance_to_pass(name, seed):
    assert outcome(name, seed, True)[1] == "warned"
