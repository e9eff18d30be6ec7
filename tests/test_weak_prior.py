"""The weak prior is on the coefficients of centred and scaled inputs, and of their products."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from helpers import densities_at
from scipy import stats

import bridge
from bridge.commands.estimation import Estimation
from bridge.graph.nodes import columns_of
from bridge.model.products import TermColumn
from bridge.syntax.prefix import parse_prefix

ROWS = 120


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    columns = {"x": rng.gamma(3, size=ROWS), "z": rng.normal(size=ROWS)}
    columns |= {"t": rng.integers(0, 5, ROWS), "y": rng.integers(0, 2, ROWS)}
    columns |= {"g": rng.integers(1, 4, ROWS), "h": rng.integers(0, 2, ROWS)}
    return pd.DataFrame(columns | {"k": rng.poisson(1, ROWS), "pair": np.arange(ROWS) // 4})


def weak_model(data, command, options="", terms=None):
    session = bridge.Session(data)
    columns = session.state.data.columns
    for name, inputs in (terms or {}).items():
        columns[name] = TermColumn(**vars(columns[name]), inputs=inputs)
    with ExitStack() as cleanup:
        prefixed = parse_prefix(f", weakprior {options}: {command}")
        return Estimation(session.state, prefixed, cleanup).model


def assert_same_prior(first, second):
    """The two give the same density to the same predictors, so their posteriors agree."""
    rng, jacobian = np.random.default_rng(1), np.eye(len(first.names))
    for equation in first.parameters.forms:
        old, new = (columns_of(x.parameters.forms[equation].matrix).T for x in (first, second))
        places, sizes = first.parameters.form_positions(equation), np.abs(new).max(axis=0)
        change = np.linalg.lstsq(new / sizes, old, 1e-15)[0] / sizes[:, None]
        np.testing.assert_allclose(new @ change, old, atol=1e-4)
        jacobian[np.ix_(places, places)] = change
    for values in rng.normal(size=(3, len(first.names))):
        moved = densities_at(second, jacobian @ values)[1] + np.linalg.slogdet(jacobian)[1]
        assert moved == pytest.approx(densities_at(first, values)[1], abs=2e-3)


def test_it_is_the_prior_of_the_paper(data):
    model = weak_model(data, "logit y c.x c.z 1.h c.x#c.x c.x#c.z 1.h#c.x")
    x, z = ((v - v.mean()) / (2 * v.std()) for v in (data.x, data.z))
    h = data.h - data.h.mean()
    standard = np.column_stack([x, z, h, x * x, x * z, h * x, np.ones(ROWS)])
    change = np.linalg.lstsq(standard, columns_of(model.parameters.forms["y"].matrix).T)[0]
    values = np.random.default_rng(2).normal(size=7)
    exact = stats.cauchy.logpdf(change @ values, scale=[2.5] * 6 + [10]).sum()
    assert densities_at(model, values)[1] == pytest.approx(exact + np.linalg.slogdet(change)[1])


@pytest.mark.parametrize(
    "command",
    [
        "logit y c.x##c.x",
        "probit y c.x##c.x##c.x",
        "regress k c.x##c.z##i.g",
        "poisson k c.x##c.x##i.h [fw=g]",
        "logit y i.g##i.h##c.x",
        "logit y i.g i.g#c.x",
        "logit y i.g i.g#c.x i.g#c.x#c.x",
        "logit y z c.z#c.x",
        "logit y ibn.g c.x##c.x, noconstant",
        "logit y ibn.g ibn.g#c.x, noconstant",
        "mlogit g c.x##c.z",
        "zip k c.x##c.x, inflate(c.x##i.h)",
        "hetregress k c.x##c.z, het(c.x##c.x)",
    ],
)
def test_an_input_may_have_any_origin_and_unit(data, command):
    moved = data.assign(x=200 + 3 * data.x, z=data.z / 1000)
    assert_same_prior(weak_model(data, command), weak_model(moved, command))


def test_the_cube_of_a_few_calendar_years_is_not_taken_for_collinear(data):
    model = weak_model(data.assign(t=data.t + 2018, copy=data.t), "logit y c.t##c.t##c.t copy")
    assert model.notes == ["copy omitted because of collinearity."]


def test_cutpoints_and_groups_take_the_place_of_the_constant(data):
    moved = data.assign(x=data.x + 50)
    first, second = (weak_model(x, "ologit g c.x##c.x") for x in (data, moved))
    slope, square, level = 0.3 - 100 * 0.2, 0.2, 50 * 0.3 - 2500 * 0.2
    assert densities_at(second, [slope, square, level - 1, level + 2]) == pytest.approx(
        densities_at(first, [0.3, 0.2, -1, 2])
    )
    first, second = (
        weak_model(x.assign(c=data.pair % 5), "clogit y x c.x#c.c, group(pair)")
        for x in (data, moved)
    )
    assert densities_at(second, [0.3, 0.2]) == pytest.approx(densities_at(first, [0.3, 0.2]))


@pytest.mark.parametrize(
    ("terms", "generated"),
    [
        ("c.x##c.x", {"a": "x", "b": "x**2 / 100"}),
        ("c.x##c.x", {"a": "x**2", "b": "x"}),
        ("c.x##c.x", {"a": "x", "b": "(x - 40)**2"}),
        ("c.t##c.t", {"a": "t + 2018", "b": "(t + 2018)**2"}),
        ("c.x##c.x##c.x", {"a": "x", "b": "x**3", "c": "x**2"}),
        ("c.x##c.z", {"a": "x * z", "b": "z", "c": "x"}),
        ("i.h##c.x", {"a": "h + 1", "b": "x", "c": "(h + 1) * x"}),
    ],
)
def test_a_generated_product_is_found(data, terms, generated):
    plain = data.assign(**{name: data.eval(text) * 1.0 for name, text in generated.items()})
    first = weak_model(data, f"logit y {terms}")
    assert_same_prior(first, weak_model(plain, f"logit y {' '.join(generated)}"))


def test_a_square_stored_as_a_float_is_found(data):
    data = data.assign(x=data.x + 30, square=((data.x + 30) ** 2).astype(np.float32))
    priors = (weak_model(data, f"logit y x {x}") for x in ("c.x#c.x", "square"))
    assert densities_at(next(priors), [6, -0.1, -90]) == pytest.approx(
        densities_at(next(priors), [6, -0.1, -90]), abs=1e-3
    )


def test_orthogonal_polynomials_and_the_terms_of_r(data):
    powers = np.linalg.qr(np.vander(data.x, 4, increasing=True))[0]
    polynomial = data.assign(a=powers[:, 1], b=powers[:, 2], c=powers[:, 3])
    first = weak_model(data, "logit y c.x##c.x##c.x")
    assert_same_prior(first, weak_model(polynomial, "logit y a b c"))
    slopes = data.assign(a=(data.h == 0) * (data.t + 2018), b=data.h * (data.t + 2018))
    terms = {"h": ("h",), "a": ("h", "t"), "b": ("h", "t")}
    first = weak_model(data, "logit y i.h i.h#c.t")
    assert_same_prior(first, weak_model(slopes, "logit y h a b", terms=terms))


def test_a_written_prior_stays_on_the_coefficient_that_it_names(data):
    model = weak_model(data, "logit y c.x##c.x", "prior({y:c.x#c.x}, normal(0,1))")
    mean, scale = data.x.mean(), 1.25 / data.x.std()
    at_means = [0.4 + 2 * mean * 0.1, -1 + 0.4 * mean + 0.1 * mean**2]
    exact = stats.norm.logpdf(0.1) + stats.cauchy.logpdf(at_means, scale=[scale, 10]).sum()
    assert densities_at(model, [0.4, 0.1, -1])[1] == pytest.approx(exact)


def test_a_calendar_year_and_its_square_give_the_centred_answer():
    rng = np.random.default_rng(3)
    t = rng.integers(-2, 3, 800)
    data = pd.DataFrame({"t": t, "y": rng.logistic(size=800) < 0.3 * t + 0.25 * t**2})
    centred, calendar = (
        bridge.bayes("logit y c.t##c.t", data=x, weakprior=True, rseed=1, mcmcsize=4000)
        for x in (data, data.assign(t=t + 2020))
    )
    first, second = (fit.summary().loc["y:c.t#c.t"] for fit in (centred, calendar))
    assert calendar.converged and second.lower > 0.1
    assert abs(second["mean"] - first["mean"]) < 4 * np.hypot(first.mcse, second.mcse)
    assert calendar.scalars["lml"] == pytest.approx(centred.scalars["lml"], abs=0.03)
