"""bayesmh omits a collinear column only where the posterior would otherwise be improper."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit, model_of
from scipy import stats

import bridge

GROUP, STEP = np.repeat([1, 2, 3, 4], 5), np.arange(1, 21) % 5 - 2.0
DATA = pd.DataFrame({"g": GROUP, "x": STEP, "copy": STEP, "y": 6 * (GROUP == 4) + STEP})
CELLS = np.column_stack([GROUP[:, None] == [1, 2, 3, 4], np.ones(20)])
PRIORS = "prior({y:ibn.g}, normal(0,1)) prior({y:_cons}, normal(0,100))"


def assert_exact(result, design, means, variances):
    """For y with a known variance of 1, and independent normal priors."""
    covariance = np.linalg.inv(design.T @ design + np.diag(1 / np.array(variances)))
    exact = covariance @ (design.T @ DATA.y + np.divide(means, variances))
    table = result.tables["summary"]
    assert result.scalars["converged"]
    assert (np.abs(table["mean"] - exact) < 4 * table.mcse).all()
    np.testing.assert_allclose(table.sd, np.sqrt(np.diag(covariance)), rtol=0.04)
    marginal = stats.multivariate_normal(design @ means, design * variances @ design.T + np.eye(20))
    assert result.scalars["lml"] == pytest.approx(marginal.logpdf(DATA.y), abs=0.03)


def test_every_level_is_kept_beside_a_constant():
    result, _ = fit(DATA, f"y ibn.g, likelihood(normal(1)) {PRIORS} rseed(1)")
    assert_exact(result, CELLS, np.zeros(5), [1, 1, 1, 1, 100])
    assert result.macros["method"] == "conjugate" and result.scalars["arate"] > 0.999
    assert result.notes == ["4.g kept despite collinearity, which only the priors resolve."]


def test_a_copy_keeps_its_own_prior():
    priors = "prior({y:x}, normal(0,.1)) prior({y:copy}, normal(1,.1))"
    result, _ = fit(DATA, f"y x copy, noconstant likelihood(normal(1)) {priors} rseed(1)")
    assert_exact(result, np.column_stack([STEP, STEP]), [0, 1], [0.1, 0.1])


def test_an_evaluator_gets_every_column():
    result = bridge.bayesmh(
        "y ibn.g",
        data=DATA,
        llevaluator=lambda xb, y: -((y - xb) ** 2 + np.log(2 * np.pi)) / 2,
        prior={"{y:ibn.g}": "normal(0,1)", "{y:_cons}": "normal(0,100)"},
        rseed=1,
    )
    assert_exact(result, CELLS, np.zeros(5), [1, 1, 1, 1, 100])


def test_the_prior_inside_an_evaluator_decides_too(new_stata):
    stata = new_stata()
    stata.type("generate double copy = x")
    for name, prior, note in (("open", "0", "omitted"), ("ridge", "$MH_b[1,2]^2/2", "kept")):
        stata.type(
            f"program {name}\nargs total xb\ntempvar row\n"
            "generate double `row' = -($MH_y - `xb')^2/2 if $MH_touse\n"
            f"summarize `row', meanonly\nscalar `total' = r(sum) - {prior}\nend"
        )
        size = "mcmcsize(300) burnin(100) rseed(1)"
        shown = stata.type(f"bridge bayesmh y x copy, evaluator({name}) {size}")
        assert f"copy {note}" in shown and "improper" not in shown


@pytest.mark.parametrize("variance", ["1e10", "10*{var}"])
def test_an_unknown_variance_is_drawn_directly(variance):
    priors = f"prior({{y:}}, normal(0,{variance})) prior({{var}}, igamma(2,2))"
    result, chains = fit(DATA, f"y ibn.g, likelihood(normal({{var}})) {priors} rseed(1)")
    assert result.macros["method"] == "conjugate" and result.scalars["arate"] > 0.99
    if "var" in variance:
        squares, df = DATA.y @ np.linalg.solve(np.eye(20) + 10 * CELLS @ CELLS.T, DATA.y), 20
    else:
        squares, df = STEP @ STEP, 16
        assert chains.pooled[:, 4].std() == pytest.approx(1e5 / 5**0.5, rel=0.04)
    row = result.tables["summary"].loc["var"]
    assert abs(row["mean"] - (2 + squares / 2) / (1 + df / 2)) < 4 * row.mcse


def test_a_logit_with_vague_priors_finds_what_the_data_identify(frame):
    given = {"data": frame, "likelihood": "logit", "prior": {"{sick:}": "normal(0,1e4)"}}
    kept, usual = (bridge.bayesmh(f"sick x {a}", **given, rseed=1) for a in ("ibn.a", "i.a"))
    contrast, row = kept.draws[0, :, 2] - kept.draws[0, :, 1], usual.summary().loc["sick:2.a"]
    assert kept.converged and kept.summary().sd["sick:_cons"] == pytest.approx(50, rel=0.05)
    assert [contrast.mean(), contrast.std()] == pytest.approx([row["mean"], row.sd], abs=0.03)


@pytest.mark.parametrize(
    ("priors", "omitted"),
    [
        ("prior({y:}, flat)", ["copy", "twice"]),
        ("prior({y:x _cons}, flat) prior({y:copy twice}, normal(0,1))", []),
        ("prior({y:x _cons}, normal(0,1)) prior({y:copy twice}, flat)", ["twice"]),
        ("prior({y:x twice _cons}, flat) prior({copy}, cauchy(0,1))", ["twice"]),
        ("prior({y:x copy _cons}, normal(0,1))", ["twice"]),
        ("prior({y:}, flat truncate(-9,9))", []),
        ("prior({y:}, density(1))", ["copy", "twice"]),
        ("prior({y:}, zellnersg0(2,20,1))", ["copy", "twice"]),
        ("prior({y:}, mvnormal0(4,I(4)))", []),
    ],
)
def test_only_what_improper_priors_need_is_omitted(priors, omitted):
    model = model_of(DATA.assign(twice=2 * STEP), f"y x copy twice, likelihood(normal(1)) {priors}")
    assert [x for x in ("x", "copy", "twice") if f"y:{x}" not in model.names] == omitted


def test_each_equation_follows_its_own_priors():
    equations = "(y x copy, likelihood(normal(1))) (g x copy, likelihood(normal(1)))"
    model = model_of(DATA, f"{equations}, prior({{y:}}, flat) prior({{g:}}, normal(0,1))")
    assert model.names == ["y:x", "y:_cons", "g:x", "g:copy", "g:_cons"]


def test_an_empty_cell_is_omitted_and_the_prefix_omits_as_stata_does():
    data = DATA.assign(h=(STEP > 0) * (GROUP < 4))
    model = model_of(data, "y g##h, likelihood(normal(1)) prior({y:}, normal(0,1))")
    assert model.notes == ["4.g#1.h omitted: zero in every observation."]
    result = bridge.Session(DATA).run("bayes, dryrun prior({y:}, normal(0,1)): regress y x copy")
    assert result.notes == ["copy omitted because of collinearity."]
