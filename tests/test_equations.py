"""Models of several equations, define(), and what a fit shows."""

import numpy as np
import pytest
from helpers import densities_at, fit, model_of
from scipy import special, stats

import bridge


def test_equations_keep_their_own_rows_and_weights(frame):
    data = frame.assign(y=frame.y.where(frame.a > 1))
    model = model_of(
        data,
        "(y x, likelihood(normal({v}))) (sick z if x > 0 [fw=w], likelihood(probit) nocons) (visits, likelihood(dpoisson({v}))) if z < 60, prior({y:} {sick:} {v}, flat)",
    )
    d = data[data.z < 60]
    expected = (
        np.nansum(stats.norm.logpdf(d.y, 0.4 * d.x + 1, 2**0.5))
        + stats.poisson.logpmf(d.visits, 2).sum()
    )
    expected += (d.w * (d.x > 0) * stats.bernoulli.logpmf(d.sick, special.ndtr(0.01 * d.z))).sum()
    assert model.names == ["y:x", "y:_cons", "sick:z", "v"] and model.declared.sample.size == len(d)
    assert densities_at(model, [0.4, 1, 0.01, 2])[0] == pytest.approx(expected, rel=1e-12)


def test_independent_equations_give_the_sum_of_their_criteria(frame):
    parts = ["y x if a > 1, likelihood(normal(1))", "sick x, likelihood(logit)"]
    priors = ["prior({y:}, normal(0,9))", "prior({sick:}, normal(0,9))"]
    apart = [
        bridge.bayesmh(f"{part} {prior}", data=frame, rseed=1)
        for part, prior in zip(parts, priors, strict=True)
    ]
    both = bridge.bayesmh(f"({parts[0]}) ({parts[1]}), {' '.join(priors)}", data=frame, rseed=1)
    assert both.scalars["lml"] == pytest.approx(sum(x.scalars["lml"] for x in apart), abs=0.03)
    assert both.loo().scalars["elpd_loo"] == pytest.approx(
        sum(x.loo().scalars["elpd_loo"] for x in apart), abs=0.4
    )
    chance = both.predict(frame[["x"]], outcome="sick", rseed=1)["mean"]
    np.testing.assert_allclose(chance, apart[1].predict(rseed=1)["mean"], atol=0.04)
    with pytest.raises(bridge.BridgeError, match="different outcomes"):
        bridge.compare(
            {
                "one": apart[1],
                "two": bridge.bayesmh(f"({parts[1]}) ({parts[0]}), {' '.join(priors)}", data=frame),
            }
        )


def test_nonlinear_multivariate_equations_and_definitions(frame):
    model = model_of(
        frame,
        "(y = ({curve:} + {line:})) (z = (50 * exp({b} * x))), likelihood(mvnormal({S,m})) define(slope: {a} * {b}) "
        "define(curve: {slope:} * x^2) xbdefine(line: x days) prior({a b} {line:}, flat) prior({S,m}, jeffreys(2))",
    )
    assert model.names == ["line:x", "line:days", "a", "b", "S_1_1", "S_2_1", "S_2_2"]
    means = np.column_stack(
        [0.02 * frame.x**2 + 0.3 * frame.x + 0.4 * frame.days, 50 * np.exp(0.1 * frame.x)]
    )
    covariance = [[1, 2], [2, 90]]
    expected = stats.multivariate_normal(cov=covariance).logpdf(frame[["y", "z"]] - means).sum()
    found = densities_at(model, [0.3, 0.4, 0.2, 0.1, 1, 2, 90])
    assert found == pytest.approx((expected, -1.5 * np.log(86)), rel=1e-12)


def test_an_evaluator_may_stand_beside_a_built_in_likelihood(frame, tmp_path):
    (tmp_path / "own.py").write_text(
        "import numpy as np\ndef own(xb, sick): return sick * xb - np.logaddexp(0, xb)\n"
    )
    rest = "(y x, likelihood(normal(1))), prior({y:} {sick:}, normal(0,9)) rseed(1) mcmcsize(2000)"
    fits = [
        bridge.bayesmh(f"(sick x, {option}) {rest}", data=frame)
        for option in ("llevaluator(own, source(own.py))", "likelihood(logit)")
    ]
    assert fits[0].scalars["lml"] == pytest.approx(fits[1].scalars["lml"], abs=0.03)
    assert fits[0].loo().scalars["elpd_loo"] == pytest.approx(
        fits[1].loo().scalars["elpd_loo"], abs=0.3
    )


LOGIT = "sick x i.a, likelihood(logit) prior({sick:}, normal(0,{v})) prior({v}, gamma(5,1)) rseed(1) mcmcsize(500)"


def test_eform_show_and_noshow_change_only_the_table(frame):
    session = bridge.Session(frame)
    result, draws = (
        session.run(f"bayesmh {LOGIT} eform(OR) noshow({{sick:i.a}})"),
        session.state.estimates.chains.draws[0],
    )
    assert (
        list(result.tables["summary"].index) == ["sick:x", "sick:_cons", "v"]
        and "   OR   Std" in result.text
    )
    np.testing.assert_allclose(
        result.tables["summary"]["mean"],
        [*np.exp(draws[:, [0, 3]]).mean(axis=0), draws[:, 4].mean()],
    )
    np.testing.assert_allclose(result.tables["parameters"]["mean"], draws.mean(axis=0))
    assert list(session.run("bayesmh, show({v})").tables["summary"].index) == ["v"]
    assert "(base)" in session.run("bayesmh, baselevels").text and "(base)" not in result.text
    assert (
        f"{result.scalars['lml_lm']:.4f}"[:-1]
        in session.run("bayesmh, marglmethod(lmetropolis)").text
    )


def test_excluded_parameters_leave_the_draws_of_the_rest_alone(frame):
    session, (_, whole) = bridge.Session(frame), fit(frame, LOGIT)
    result = session.run(f"bayesmh {LOGIT} exclude({{sick:i.a}}) saving(kept)")
    kept = bridge.read_chains("kept.dta")
    assert kept.names == ["sick:x", "sick:_cons", "v"] and np.isnan(result.scalars["lml_lm"])
    np.testing.assert_array_equal(kept.draws, whole.draws[:, :, [0, 3, 4]])
    for line in ("bayesstats loo", "bayespredict p, mean"):
        with pytest.raises(bridge.BridgeError, match="but were excluded"):
            session.run(line)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("(y x) (z x), likelihood(logit) prior({y:} {z:}, flat)", "is for one outcome"),
        ("(y x, likelihood(normal(1))) (z x), prior({y:} {z:}, flat)", "in each equation, or once"),
        (
            "y z = x, likelihood(mvnormal({S,m})) prior({y:} {z:}, flat)",
            r"No prior for the matrix \{S,m\}",
        ),
        (
            "y z = x, likelihood(mvnormal({S,m})) prior({y:} {z:}, flat) prior({S,m}, iwishart(3,4,I(3)))",
            "must be 2 x 2",
        ),
        (
            r"y z = x, likelihood(mvnormal((1,2\2,1))) prior({y:} {z:}, flat)",
            "not symmetric and positive definite",
        ),
        ("y z = x, likelihood(mvnormal({S,m})) prior({y:} {z:} {S,m}, flat)", "takes wishart"),
        ("y x, likelihood(normal(1)) prior({y:}, mvnormal0(3, I(3)))", "there are 2 parameters"),
        (
            "y x, likelihood(normal(1)) prior({y:}, mvnormal0(2, V))",
            "V is neither a matrix nor a scalar",
        ),
        (
            "y x, likelihood(normal(1)) prior({y:}, normal(0,1) truncate(2,1))",
            "lower limit must be below",
        ),
        ("y x, likelihood(normal(1)) prior({y:}, index(.5,.2))", "must sum to 1"),
        (
            "y = ({a:}), likelihood(normal(1)) define(a: {a:} + 1) prior({b}, flat)",
            "in terms of itself",
        ),
        ("y x, likelihood(normal(1)) define(a: x z) prior({y:}, flat)", "defined but not used"),
        (
            "y x, likelihood(normal(1)) prior({y:}, flat) show({y:nothing})",
            "is not among the parameters",
        ),
        ("y = ({a}), likelihood(normal(1)) prior({a}, flat) eform", "no linear form"),
    ],
)
def test_faults_are_named(frame, command, message):
    with pytest.raises(bridge.BridgeError, match=message):
        fit(frame, command)
