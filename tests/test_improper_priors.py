"""Improper priors cancel from a Bayes factor only where their parameters mean the same."""

import numpy as np
import pandas as pd
import pytest

import bridge

FLAT = "prior({y:}, flat)"
SCALED = f"{FLAT} prior({{v}}, jeffreys)"
BERNOULLI = "llf(s*({a}+{b}*x) - ln(1+exp({a}+{b}*x)))"
MODELS = {
    "logit": "bayesmh s x, likelihood(logit) prior({s:}, flat)",
    "probit": "bayesmh s x, likelihood(probit) prior({s:}, flat)",
    "binomial": "bayesmh s x, likelihood(binomial(1)) prior({s:}, flat)",
    "glm_logit": "bayes, prior({s:}, flat): glm s x, family(binomial)",
    "glm_probit": "bayes, prior({s:}, flat): glm s x, family(binomial) link(probit)",
    "binreg": "bayes, prior({s:}, flat): binreg s x, or",
    "llf": f"bayesmh s, likelihood({BERNOULLI}) prior({{a b}}, flat)",
    "llf_doubled": f"bayesmh s, likelihood({BERNOULLI.replace('*x', '*2*x')}) prior({{a b}}, flat)",
    "larger": "bayesmh s x z, likelihood(logit) prior({s:x _cons}, flat) prior({s:z}, normal(0,1))",
    "normal": f"bayesmh y x, likelihood(normal({{v}})) {SCALED}",
    "regress": f"bayes, {FLAT} prior({{sigma2}}, jeffreys): regress y x",
    "by_sd": f"bayesmh y x, likelihood(normal({{v}}^2)) {SCALED}",
    "t": f"bayesmh y x, likelihood(t({{v}},4)) {SCALED}",
    "lognormal": f"bayesmh y x, likelihood(lognormal({{v}})) {SCALED}",
    "llf_normal": "bayesmh y, likelihood(llf(lnnormalden(y,{a},{s}))) prior({a}, flat) "
    "prior({s}, jeffreys)",
    "llf_laplace": "bayesmh y, likelihood(llf(-abs(y-{m})/{b}-ln(2*{b}))) prior({m}, flat) "
    "prior({b}, jeffreys)",
    "llf_log": "bayesmh y, likelihood(llf(lnnormalden(y,exp({a}),{s}))) prior({a}, flat "
    "truncate(0,.)) prior({s}, jeffreys)",
    "poisson": "bayes, prior({k:}, flat): poisson k x",
    "nbreg": "bayes, prior({k:}, flat) prior({lnalpha}, normal(0,1)): nbreg k x",
    "root": "bayes, prior({k:}, flat): glm k x, family(poisson) link(power .5)",
    "ologit": "bayes: ologit g x",
    "ologit_z": "bayes: ologit g x z",
    "oprobit": "bayes: oprobit g x",
    "mean": "bayesmh s x z, likelihood(logit) prior({s:}, normal({m},1)) prior({m}, flat)",
    "mean_less": "bayesmh s x, likelihood(logit) prior({s:}, normal({m},1)) prior({m}, flat)",
    "mean_twice": "bayesmh s x, likelihood(logit) prior({s:}, normal(2*{m},1)) prior({m}, flat)",
    "mean_probit": "bayesmh s x, likelihood(probit) prior({s:}, normal({m},1)) prior({m}, flat)",
    "over": "bayes, over(h) prior({s:}, flat): logit s x",
    "over_glm": "bayes, over(h) prior({s:}, flat): glm s x, family(binomial)",
    "over_probit": "bayes, over(h) prior({s:}, flat): probit s x",
}
SAME = [("logit", x) for x in ("binomial", "glm_logit", "binreg")]
SAME += [("probit", "glm_probit"), ("over", "over_glm")]
SAME_IF_MEASURED = [("logit", "llf"), ("normal", "regress")]
SHARED = [("logit", "larger"), ("normal", "t"), ("poisson", "nbreg"), ("ologit", "ologit_z")]
SHARED += [("mean", "mean_less")]
SHARED_IF_MEASURED = [("llf", "larger"), ("llf_normal", "llf_laplace")]
APART = [("logit", "probit"), ("glm_logit", "glm_probit"), ("llf", "llf_doubled")]
APART += [("llf", "probit"), ("normal", "by_sd"), ("normal", "lognormal"), ("poisson", "root")]
APART += [("ologit", "oprobit"), ("llf_normal", "llf_log"), ("mean_less", "mean_twice")]
APART += [("mean_less", "mean_probit"), ("over", "over_probit"), ("over", "logit")]


@pytest.fixture(scope="module")
def data():
    rng, size = np.random.default_rng(1), 120
    x, z = rng.uniform(-1, 1, (2, size))
    columns = {"s": 1 * (rng.logistic(size=size) < x), "y": 9 + x + rng.normal(size=size)}
    columns |= {"k": rng.poisson(4 + x), "g": rng.integers(1, 4, size), "h": np.arange(size) % 2}
    return pd.DataFrame({"x": x, "z": z, **columns})


@pytest.fixture(scope="module")
def session(data):
    session = bridge.Session(data)
    session.run("set seed 1")
    for name, command in MODELS.items():
        session.run(command.replace("bayes:", "bayes, :").replace(", ", ", mcmcsize(500) ", 1))
        session.run(f"estimates store {name}")
    return session


def log_factor(session, first, second):
    forth, back = (
        session.run(f"bayesstats ic {a} {b}").tables["ic"].lbf[b]
        for a, b in ((first, second), (second, first))
    )
    np.testing.assert_equal(forth, -back)
    return forth


def test_the_factor_follows_from_the_models_and_not_from_their_names(session):
    assert [x for x in SAME + SAME_IF_MEASURED if not abs(log_factor(session, *x)) < 0.03] == []
    assert [x for x in SHARED + SHARED_IF_MEASURED if np.isnan(log_factor(session, *x))] == []
    assert [x for x in APART if not np.isnan(log_factor(session, *x))] == []
    assert "same meaning and scale" in session.run("bayestest model logit probit").notes[-1]


def test_fits_without_measurements_give_a_right_factor_or_none(session, monkeypatch):
    for fit in session.state.named(list(MODELS)).values():
        about = fit.chains.metadata
        for metadata in (about, *(group["fit"] for group in about.get("groups", {}).values())):
            monkeypatch.delitem(metadata, "roles", raising=False)
    assert [x for x in SAME + SHARED if np.isnan(log_factor(session, *x))] == []
    assert [x for x in APART + SAME_IF_MEASURED if not np.isnan(log_factor(session, *x))] == []


def test_a_function_that_fails_far_from_the_posterior_is_known_too(data):
    y = data.y.to_numpy() + 100

    def fit(unit, seed):
        def underflowing(p):
            return np.sum(np.log(np.exp(-((y - unit * p[0]) ** 2) / 2) * (p[0] > 1)))

        given = {"init": {"m": 109 / unit}, "prior": {"{m}": "flat"}, "mcmcsize": 500}
        return bridge.bayesmh(llevaluator=underflowing, rseed=seed, **given)

    factors = bridge.compare({"a": fit(1, 1), "b": fit(1, 2), "c": fit(2, 3)}).tables["ic"].lbf
    assert abs(factors["b"]) < 0.03 and np.isnan(factors["c"])


@pytest.mark.parametrize("callback", [False, True])
def test_an_evaluator_is_known_by_what_it_returns(data, callback):
    def logit(xb, s):
        return s * xb - np.logaddexp(0, xb)

    def halved(xb, s):
        return logit(xb / 2, s)

    given = {"data": data, "prior": {"{s:}": "flat"}, "rseed": 1, "mcmcsize": 500}
    fits = {"built_in": bridge.bayesmh("s x", likelihood="logit", **given)}
    for function in (logit, halved):
        fits[function.__name__] = bridge.bayesmh(
            "s x", llevaluator=function, callback=callback, **given
        )
    factors = bridge.compare(fits).tables["ic"].lbf
    assert abs(factors["logit"]) < 0.03 and np.isnan(factors["halved"])
