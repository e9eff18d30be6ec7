"""Predicted means: the families' formulas, the levels' probabilities, and new groups."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from standin import Stata

import bridge
from bridge.cli import main
from bridge.model.effect_priors import EffectPriors
from bridge.model.laws import Law
from bridge.model.likelihoods import LIKELIHOODS
from bridge.threads import numerical_work

NAN, INF, E = np.nan, np.inf, np.exp(0.3)
QUICK = {"mcmcsize": 1000, "rseed": 1}
NORMAL, LOGNORMAL = stats.norm(0.3, 2), stats.lognorm(0.5, scale=E)


def between(distribution, low, high):
    return distribution.expect(lb=low, ub=high, conditional=True)


def area_under(survivor):
    return integrate.quad(survivor, 0, INF)[0]


# The suboptions, the inputs, and the mean from SciPy's distributions or a survivor function.
MEANS = [
    ("normal", "", [0.3, 4], NORMAL.mean),
    ("lognormal", "", [0.3, 0.25], LOGNORMAL.expect),
    ("t", "", [0.3, 4, 1.5], lambda: 0.3),
    ("t", "", [0.3, 4, 1], lambda: NAN),
    ("asymlaplaceq", "", [0.3, 1, 0.9], lambda: 0.3),
    ("exponential", "", [0.3], stats.expon(scale=E).expect),
    ("logit", "", [0.3], lambda: stats.logistic.cdf(0.3)),
    ("probit", "", [0.3], lambda: stats.norm.cdf(0.3)),
    ("cloglog", "", [0.3], lambda: stats.gumbel_l.cdf(0.3)),
    ("binomial", "", [0.3, 9], stats.binom(9, special.expit(0.3)).expect),
    ("poisson", "", [0.3], stats.poisson(E).expect),
    ("nbinomial", "", [0.3, 2], stats.nbinom(2, 2 / (2 + E)).expect),
    ("nbreg", "dispersion(constant)", [0.3, np.log(2)], stats.nbinom(E / 2, 1 / 3).expect),
    ("zip", "", [0.3, -1], lambda: special.expit(1) * stats.poisson(E).expect()),
    (
        "zinb",
        "probit",
        [0.3, -1, 0],
        lambda: special.ndtr(1) * stats.nbinom(1, 1 / (1 + E)).expect(),
    ),
    ("tpoisson", "", [0.3, 0, NAN], lambda: between(stats.poisson(E), 1, 60)),
    ("tpoisson", "", [0.3, 1, 5], lambda: between(stats.poisson(E), 2, 4)),
    ("tobit", "", [0.3, 4, -1, 2], lambda: -1 + integrate.quad(NORMAL.sf, -1, 2)[0]),
    ("tobit", "", [0.3, 4, 0, NAN], lambda: area_under(NORMAL.sf)),
    ("tobit", "", [-90, 4, 1, NAN], lambda: 1),
    ("truncreg", "", [0.3, 4, -1, 2], lambda: between(NORMAL, -1, 2)),
    ("truncreg", "", [-90, 4, 0, NAN], stats.truncnorm(45, INF, -90, 2).mean),
    ("intreg", "", [0.3, 1], NORMAL.mean),
    ("heckman", "", [0.3, 1, 0.5, 1], NORMAL.mean),
    (
        "churdle",
        "ll(1)",
        [0.3, np.log(2), 0.4, 1, NAN],
        lambda: special.ndtr(0.6) + special.ndtr(-0.6) * between(NORMAL, 1, INF),
    ),
    (
        "churdle",
        "ll(0) ul(2) exponential",
        [0.3, np.log(0.5), 0.4, 1, 0, 2],
        lambda: (
            2 * special.ndtr(-1) + (special.ndtr(1) - special.ndtr(-0.4)) * between(LOGNORMAL, 0, 2)
        ),
    ),
    ("glm", "family(gamma)", [0.3, 0.5], stats.gamma(2, scale=0.5 / 0.3).expect),
    ("glm", "family(igaussian) link(log)", [0.3, 0.5], stats.invgauss(E / 2, scale=2).expect),
    ("glm", "family(gaussian) link(log)", [0.3, 1], lambda: E),
    ("glm", "family(binomial) link(probit)", [0.3, 4], stats.binom(4, special.ndtr(0.3)).expect),
    ("glm", "family(binomial) link(logc)", [-9, 1], lambda: 1 - np.exp(-9)),
    ("betareg", "", [0.3, np.log(1 + E)], stats.beta(E, 1).expect),
    ("stexponential", "", [0.3], lambda: area_under(lambda t: np.exp(-E * t))),
    ("stweibull", "", [0.3, np.log(2)], lambda: area_under(lambda t: np.exp(-E * t**2))),
    ("stgompertz", "", [0.3, 0.5], stats.gompertz(E / 0.5, scale=2).expect),
    ("stgompertz", "", [0.3, 1e-3], lambda: area_under(stats.gompertz(E / 1e-3, scale=1e3).sf)),
    ("stgompertz", "", [0.3, -0.1], lambda: INF),
    ("stlognormal", "", [0.3, np.log(0.5)], LOGNORMAL.expect),
    ("stloglogistic", "", [0.3, np.log(0.25)], stats.fisk(4, scale=E).expect),
    ("stloglogistic", "", [0.3, 0.1], lambda: INF),
    ("stgamma", "", [0.3, np.log(0.5)], stats.gamma(4, scale=E / 4).expect),
    ("stggamma", "", [0.3, np.log(0.25), 0.5], stats.gengamma(4, 2, scale=E / 2).expect),
    ("stggamma", "", [0.3, np.log(0.25), -0.5], stats.gengamma(4, -2, scale=E * 2).expect),
    ("stggamma", "", [0.3, 0, -1.5], lambda: INF),
]


def test_every_family_with_one_predictor_has_a_case():
    tested_below = {"ologit", "oprobit", "mlogit"}
    tested_by_fits = {"llf", "clogit", "mvnormal"} | {x for x in LIKELIHOODS if x[0] == "d"}
    assert {name for name, *_ in MEANS} >= set(LIKELIHOODS) - tested_below - tested_by_fits


@pytest.mark.parametrize(("name", "suboptions", "inputs", "exact"), MEANS)
def test_a_familys_mean_is_its_integral(name, suboptions, inputs, exact):
    likelihood = Law(name, suboptions, ["y"], ["{y:}"]).likelihood()
    eta, *others = (np.full((1, 1), float(x)) for x in inputs)
    with numerical_work():
        np.testing.assert_allclose(likelihood.mean(eta, *others), exact(), 1e-6)
        if likelihood.averaged_predictor:
            z, weights = special.roots_hermitenorm(15)
            means = [likelihood.mean(eta + 0.7 * x, *others).item() for x in z]
            closed = likelihood.mean(likelihood.averaged_predictor(eta, 0.49), *others)
            np.testing.assert_allclose(closed, np.average(means, weights=weights), 1e-6)


def average(function, *priors):
    sets = [
        {"label": f"U{j}", "law": {"name": name, "arguments": arguments}}
        for j, (name, *arguments) in enumerate(priors)
    ]
    sums = [{effects["label"]: np.ones((1, 1))} for effects in sets]
    with numerical_work():
        priors = EffectPriors(sets, [], np.zeros((500, 0)))
        return priors.average(lambda effects: function(*effects), sums, slice(None)).mean()


@pytest.mark.parametrize(
    ("prior", "twin"),
    [
        (("normal", 1, 0.01), stats.norm(1, 0.1)),
        (("normal", 1, 400), stats.norm(1, 20)),
        (("lognormal", 0.3, 0.25), LOGNORMAL),
        (("t", 1, 4, 3), stats.t(3, 1, 2)),
        (("gamma", 2, 3), stats.gamma(2, scale=3)),
        (("uniform", -1, 4), stats.uniform(-1, 5)),
        (("laplace", 1, 2), stats.laplace(1, 2)),
        (("cauchy", 1, 2), stats.cauchy(1, 2)),
    ],
)
def test_quadrature_over_an_effects_prior(prior, twin):
    exact = twin.expect(lambda u: special.expit(u - 3))
    assert average(lambda u: special.expit(u - 3), prior) == pytest.approx(exact, 5e-5)


def test_integrals_that_diverge_or_reach_far():
    assert average(np.exp, ("normal", 0, 25)) == pytest.approx(np.exp(12.5), 1e-6)
    assert average(np.exp, ("laplace", 0, 0.5)) == pytest.approx(4 / 3, 1e-4)
    assert average(np.exp, ("laplace", 0, 1.1)) == average(np.exp, ("t", 0, 0.1, 20)) == INF
    assert average(lambda u: u, ("t", 2, 1, 1.5)) == pytest.approx(2)
    assert np.isnan(average(lambda u: u, ("cauchy", 2, 1)))


def test_several_dimensions_and_discrete_effects():
    pair = ("normal", 1, 1), ("gamma", 2, 0.1)
    exact = stats.gamma(2, scale=0.1).expect(lambda a: special.ndtr(a / np.hypot(1, a)))
    assert average(lambda u, a: special.ndtr(u * a), *pair) == pytest.approx(exact, 1e-6)
    # 64,000 points, of a function whose sd is under 1.
    found = average(lambda u, a, k: u * a + k, *pair, ("bernoulli", 0.3))
    assert found == pytest.approx(0.5, abs=4 / 250)


def columns(fit):
    return dict(zip(fit.names, fit.draws[0].T, strict=True))


def test_a_mean_has_no_noise_and_an_interval_of_its_own(frame):
    fit = bridge.bayes("logit sick x", data=frame, **QUICK)
    new = pd.DataFrame({"x": [0, -9, 0, 0]})
    exact = special.expit(fit.draws[0] @ [new.x, np.ones(4)])
    means = fit.predict(new, mcse="error")
    np.testing.assert_allclose(means["mean"], exact.mean(axis=0), 1e-12)
    assert means["mean"][[0, 2, 3]].nunique() == 1
    assert (means.error / (exact.std(axis=0) / 1000**0.5)).between(0.7, 2).all()
    np.testing.assert_allclose(
        fit.predict(new, "cri", mu=True), np.quantile(exact, [0.025, 0.975], axis=0).T
    )
    assert list(fit.predict(new, "cri", rseed=1).iloc[0]) == [0, 1]
    for expected in ("invlogit({sick:})", lambda xb: special.expit(xb)):
        np.testing.assert_allclose(fit.predict(new, expected=expected)["mean"], means["mean"])


def test_an_infinite_mean_is_said_to_be_so(frame):
    prior = {"{wait:}": "flat", "{s}": "uniform(-.2, .1)"}
    times = frame.assign(wait=np.exp(np.random.default_rng(1).logistic(size=150)))
    fit = bridge.bayesmh("wait", data=times, likelihood="stloglogistic({s})", prior=prior, **QUICK)
    assert 0.05 < (columns(fit)["s"] > 0).mean() < 0.95
    with pytest.warns(bridge.CautionWarning, match="wait is infinite, in 2 rows"):
        assert list(fit.predict(times[:2])["mean"]) == [INF, INF]
    with pytest.warns(bridge.CautionWarning):
        lower, upper = fit.predict(times[:1], "cri", mu=True).iloc[0]
    assert 1 < lower < upper == INF
    margins = fit.margins()
    assert margins.tables["summary"]["mean"].item() == INF and "is infinite" in margins.text


def test_each_level_has_its_probability_under_its_name(frame, capsys):
    words = ["low", "so so", "high"]
    rated = frame.assign(grade=pd.Categorical.from_codes(frame.a - 1, words, ordered=True))
    fit = bridge.bayes("oprobit grade x", data=rated, **QUICK)
    slope, *cuts = fit.draws[0].T
    below = [special.ndtr(cut - np.outer(frame.x, slope)).mean(axis=1) for cut in cuts]
    exact = np.diff(below, axis=0, prepend=0, append=1).T
    chances = fit.predict()
    assert list(chances) == words
    np.testing.assert_allclose(chances, exact)
    for names, made in {
        "p": "p_low p_so_so p_high",
        "p*": "plow pso_so phigh",
        "i j k": "i j k",
    }.items():
        table = fit.run(f"bayespredict {names}, mean").tables["variables"]
        assert list(table) == made.split()
        np.testing.assert_allclose(table, exact)
    with pytest.raises(bridge.BridgeError, match="a name for each level of grade"):
        fit.run("bayespredict i j, mean")

    blood = frame.assign(group=np.array(["O", "A+", "A-"])[frame.a - 1])
    blood.to_stata("d.dta", write_index=False)
    lines = ["bayes, mcmcsize(1000) rseed(1): mlogit group x", "bayespredict p, mean"]
    fit = bridge.bayes("mlogit group x", data=blood, **QUICK)
    chances = fit.predict()
    assert list(chances) == ["A+", "A-", "O"]
    np.testing.assert_allclose(
        chances.mean(), blood.group.value_counts()[list(chances)] / 150, 0.03
    )
    assert list(fit.margins().tables["summary"].index) == ["A+:margin", "A-:margin", "O:margin"]
    assert list(fit.predict(mcse="se"))[3:] == ["se_A+", "se_A-", "se_O"]
    main(["run", "--json", "--data", "d.dta", *lines])
    printed = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert "A+ in p_1, A- in p_2 and O in p_3" in printed["notes"][0]
    assert printed["tables"]["variables"]["1"]["p_3"] == pytest.approx(chances["O"][0])
    main(["install", "stata", "--dir", "ado"])
    stata = Stata(Path("ado").absolute(), Path.cwd(), 14)
    stata.type("\nbridge ".join(["use d.dta", *lines]))
    np.testing.assert_allclose(stata.data["p_2"], chances["A-"])


@pytest.fixture
def grouped(frame):
    return frame.assign(g=np.arange(150) % 15, h=np.arange(150) % 7)


def over_normal(function, mean, variance):
    z, weights = special.roots_hermitenorm(120)
    values = function(mean[:, None] + np.sqrt(variance)[:, None] * z)
    return np.average(values, axis=1, weights=weights).mean()


@pytest.mark.parametrize(
    ("model", "likelihood", "inverse_link"),
    [("sick", "logit", special.expit), ("visits", "poisson", np.exp)],
)
def test_new_groups_are_integrated_out_or_left_out(grouped, model, likelihood, inverse_link):
    prior = {
        f"{{{model}:}}": "normal(0,1)",
        "{U0 U1}": "mvnormal0(2,{S,m})",
        "{S,m}": "iwishart(2,20,8*I(2))",
        "{V}": "normal({m},.3)",
        "{m}": "normal(.5,.01)",
    }
    line = f"{model} x U0[g] c.x#U1[g] V[h]"
    fit = bridge.bayesmh(line, data=grouped, likelihood=likelihood, prior=prior, **QUICK)
    at = columns(fit)
    fixed = at[f"{model}:_cons"] + 2 * at[f"{model}:x"]
    of_g, spread = at["U0[g]:1"] + 2 * at["U1[g]:1"], at["S_1_1"] + 4 * (at["S_2_1"] + at["S_2_2"])
    new = pd.DataFrame({"x": 2.0, "g": [1, 90, 91, 90, 1], "h": [1, 1, 1, 90, 90]})
    exact = [
        inverse_link(fixed + of_g + at["V[h]:1"]).mean(),
        *[over_normal(inverse_link, fixed + at["V[h]:1"], spread)] * 2,
        over_normal(inverse_link, fixed + at["m"], spread + 0.3),
        over_normal(inverse_link, fixed + of_g + at["m"], 0.3 + 0 * fixed),
    ]
    means = fit.predict(new)["mean"]
    np.testing.assert_allclose(means, exact, 1e-6)
    assert means[1] == means[2]
    margin = fit.margins({"x": 2, "g": 90, "h": 90}, atmeans=True).tables["summary"]["mean"].item()
    assert margin == pytest.approx(exact[3], 1e-6)
    rng = np.random.default_rng(1)
    of_new = inverse_link(fixed + at["V[h]:1"] + spread**0.5 * rng.normal(size=(200, len(fixed))))
    row = fit.margins({"x": 2, "g": 90, "h": 1}, rseed=1).tables["summary"].iloc[0]
    ends = fit.predict(new[1:2], "cri", mu=True, rseed=1).iloc[0]
    for lower, upper in ((row.lower, row.upper), ends):
        assert np.mean((lower < of_new) & (of_new < upper)) == pytest.approx(0.95, abs=0.03)
    called = fit.predict(new.iloc[[0, 4]], expected=lambda xb, *_: inverse_link(xb))["mean"]
    np.testing.assert_allclose(called, exact[::4], 1e-6)
    none = fit.predict(new[["x"]], reffects=False)["mean"]
    np.testing.assert_allclose(none, inverse_link(fixed + at["m"]).mean())
    some = fit.predict(new[["x", "g"]], reffects=["U0"])["mean"][0]
    assert some == pytest.approx(inverse_link(fixed + at["m"] + at["U0[g]:1"]).mean())
    with pytest.raises(bridge.BridgeError, match=r"reffects\(W\) is not among"):
        fit.run("bayespredict p, mean reffects(W)")
