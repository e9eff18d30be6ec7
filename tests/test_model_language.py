"""What a command means: variable lists, samples, parameters and loose typing."""

import numpy as np
import pandas as pd
import pytest
from helpers import densities_at, fit, model_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bridge
from bridge.graph.nodes import columns_of
from bridge.model.target import Target

FLAT = "likelihood(normal(1)) prior({y:}, flat)"


def design(data, regressors, *before, options=""):
    model = model_of(data, f"y {regressors}, {FLAT} {options}", *before)
    names = [name.removeprefix("y:") for name in model.names]
    return model, pd.DataFrame(columns_of(model.parameters.forms["y"].matrix).T, columns=names)


@pytest.mark.parametrize(
    ("regressors", "names"),
    [
        ("x z", "x z"),
        ("x-a", "x z a"),
        ("vis tr*s d?ys", "visits tries days"),
        ("X", "x"),
        ("i.a", "2.a 3.a"),
        ("ib2.a", "1.a 3.a"),
        ("b3.a", "1.a 2.a"),
        ("ib(last).a", "1.a 2.a"),
        ("ib(#2).a", "1.a 3.a"),
        ("1.a", "1.a"),
        ("i(1 3).a", "1.a 3.a"),
        ("i.(a b)", "2.a 3.a 1.b"),
        ("a#b", "1.a#1.b 2.a#0.b 2.a#1.b 3.a#0.b 3.a#1.b"),
        ("a##b", "2.a 3.a 1.b 2.a#1.b 3.a#1.b"),
        ("i.a a#b", "2.a 3.a 1.a#1.b 2.a#1.b 3.a#1.b"),
        ("a#c.x", "1.a#c.x 2.a#c.x 3.a#c.x"),
        ("c.x ## i.a", "x 2.a 3.a c.x#2.a c.x#3.a"),
        ("c.x##c.x", "x c.x#c.x"),
        ("b##c.(x z)", "1.b x z 1.b#c.x 1.b#c.z"),
        ("ib3.a x a#c.x", "1.a 2.a x 1.a#c.x 2.a#c.x"),
        ("x x o.z", "x"),
    ],
)
def test_variable_lists_give_statas_coefficients(frame, regressors, names):
    model, columns = design(frame, regressors)
    assert list(columns) == [*names.split(), "_cons"]
    assert model.notes == []
    for name in names.split():
        parts = [part.rpartition(".") for part in name.split("#")]
        factors = [frame[v] == int(k) if k.isdigit() else frame[v] for k, _, v in parts]
        assert (columns[name] == np.prod(factors, axis=0)).all()


def test_fvset_and_ibn_keep_every_level(frame):
    expected = ["1.a", "2.a", "3.a"]
    assert list(design(frame, "ibn.a", options="nocons")[1]) == expected
    assert list(design(frame, "i.a", "fvset base none a", options="nocons")[1]) == expected


def test_text_serves_as_a_factor_and_in_conditions(frame):
    data = frame.assign(soil=np.array(["", "sand", "clay", "loam"])[frame.a])
    result, _ = fit(data, f'y i.soil if soil != "sand" | b, {FLAT} rseed(1)')
    assert result.scalars["N"] == ((frame.a != 1) | (frame.b == 1)).sum()
    assert "loam  |" in result.text
    difference = frame.y[frame.a == 3].mean() - frame.y[frame.a == 2].mean()
    row = result.tables["summary"].loc["y:2.soil"]
    assert abs(row["mean"] - difference) < 4 * row.mcse


def test_collinear_and_empty_columns_are_omitted_with_a_note(frame):
    data = frame.assign(both=2 * frame.x - frame.z, seven=7.0, b=frame.b * (frame.a != 3))
    result, chains = fit(
        data,
        "y seven x z both a#b, likelihood(normal(1)) prior({y:x z both seven a#b _cons}, flat) rseed(1)",
    )
    assert result.notes == [
        "3.a#1.b omitted: zero in every observation.",
        "seven and both omitted because of collinearity.",
    ]
    assert chains.names[:2] == ["y:x", "y:z"]
    assert "both |  (omitted)" in result.text


def test_nearly_collinear_columns_are_kept(frame):
    data = frame.assign(year=1990 + np.arange(150) % 30, stamp=1.7e12 + 1e4 * frame.x)
    assert design(data, "c.year##c.year##c.year stamp")[0].notes == []


def test_missing_rows_are_dropped_and_counted(frame):
    data = frame.copy()
    data.loc[:4, "x"], data.loc[3:6, "y"], data.loc[20:, "z"] = np.nan, np.nan, np.nan
    result, chains = fit(data, f"y x, {FLAT} rseed(1)")
    assert (result.scalars["N"], result.scalars["N_dropped"]) == (143, 7)
    assert result.notes == ["7 observations dropped for missing values in y (4) and x (5)."]
    assert (chains.draws == fit(frame[7:], f"y x, {FLAT} rseed(1)")[1].draws).all()


@pytest.mark.parametrize(
    ("qualifier", "rows"),
    [
        ("if v > 2", [2, 3, 4]),  # Missing counts as large.
        ("if v > 2 & v < .", [2, 4]),
        ("if !missing(v) in 2/l", [1, 2, 4]),
        ("in -2/-1", [3, 4]),
        ("in 2", [1]),
        ("in f/2 if(v!=1)", [1]),
        ("if _n == _N | v[_n+1] == 2", [0, 4]),
        ("if inlist(v, 1, 5)", [0, 4]),
        ("[fw = y]", [1, 2, 3, 4]),
    ],
)
def test_if_and_in(qualifier, rows):
    data = pd.DataFrame({"y": range(5), "v": [1, 2, 3, np.nan, 5]})
    assert model_of(data, f"y {qualifier}, {FLAT}").declared.sample.scope.rows.tolist() == rows


def test_frequency_weights_equal_repeated_rows(frame):
    command = "sick x {}, likelihood(probit) prior({{sick:}}, flat)"
    weighted = model_of(frame, command.format("[fweight=w]"))
    repeated = model_of(frame.loc[frame.index.repeat(frame.w)], command.format(""))
    assert weighted.declared.sample.size == frame.w.sum()
    assert densities_at(weighted, [0.3, 0.1]) == pytest.approx(densities_at(repeated, [0.3, 0.1]))


def test_time_series_operators_respect_panels_and_gaps():
    rng = np.random.default_rng(1)
    full = pd.MultiIndex.from_product([[1, 2, 3], range(1990, 2030)], names=["id", "year"])
    whole = pd.DataFrame({"x": rng.normal(size=120), "y": rng.normal(size=120)}, full)
    whole.iloc[[17, 60]] = np.nan
    x = whole.x.groupby("id")
    expected = {
        "L.x": x.shift(1),
        "L2.x": x.shift(2),
        "F.x": x.shift(-1),
        "L3D.x": x.shift(3) - x.shift(4),
        "S6.x": x.diff(6),
        "cL.x#cD2.x": x.shift(1) * x.diff().groupby("id").diff(),
    }
    shuffled = whole.dropna().reset_index().sample(frac=1, random_state=1)
    _, columns = design(shuffled, "l(1/2).x F.x DL3.x S6.x cL.x#cDD.x", "tsset id year")
    np.testing.assert_allclose(columns[list(expected)], pd.DataFrame(expected).dropna(), atol=1e-14)


def test_an_outcome_and_an_expression_may_have_operators(frame):
    data = frame.assign(t=range(150))
    model = model_of(data, "D.y = ({r}*L.y), likelihood(normal(1)) prior({r}, flat)", "tsset t")
    expected = stats.norm.logpdf(np.diff(frame.y), -0.5 * frame.y[:-1]).sum()
    assert densities_at(model, [-0.5])[0] == pytest.approx(expected)


CLEAN = "y x, likelihood(normal({v})) prior({y:x _cons}, normal(0,10000)) prior({v}, igamma(1,1)) rseed(1)"


@pytest.mark.parametrize(
    "loose",
    [
        "qui bridge bayesmh y x ,likel (norm ({ v })) prior ({ y : x _cons }, normal (0, 1e4)) prior({v},igamma(1,1)) seed(1)",
        "bridge bayesmh\ty x, /// why\n likelihood(normal({v})) /* more */ prior({y:}, normal(0,10000)}) prior(v, igamma(1,1)) rseed(1) // end",
        "bayesmh (y x), rseed(1) prior({v}, igamma(2-1, rate=1)) prior({x} {y:_cons}, normal(0, sd=100)) likelihood(normal({v}));",
        "quietly: bayesmh y x, likelihood(normal({v})) prior({y:}, normal(var=100^2, mean=0)), prior({v}, igamma(1,1)) mcmcs(1e4) burn(2500) thin(1) rseed(1)",
    ],
)  # fmt: skip
def test_loose_typing_gives_the_clean_commands_draws(frame, loose):
    session = bridge.Session(frame)
    session.run(loose)
    np.testing.assert_allclose(
        session.state.estimates.chains.draws, fit(frame, CLEAN)[1].draws, 1e-9
    )


def test_linear_combinations_in_a_nonlinear_equation(frame):
    model = model_of(
        frame,
        "y = ({top=2}*exp({xb: x i.b}) + {zg:z, noconstant} + {xb:}*{xb:x} + {free:days}*days), "
        "likelihood(normal({v})) prior({xb:} {zg:} {top} {free:} {v}, flat)",
    )
    assert model.names == ["xb:x", "xb:1.b", "xb:_cons", "zg:z", "free:days", "top", "v"]
    xb = 0.1 * frame.x + 0.2 * frame.b + 0.3
    mean = 2 * np.exp(xb) + 0.01 * frame.z + 0.1 * xb + 0.5 * frame.days
    found = densities_at(model, [0.1, 0.2, 0.3, 0.01, 0.5, 2, 4])[0]
    assert found == pytest.approx(stats.norm.logpdf(frame.y, mean, 2).sum())


def test_references_pick_out_factor_terms_and_levels(frame):
    model = model_of(
        frame,
        "eq:y a##c.x, likelihood(normal(1)) prior({eq:2.a}, normal(2,1)) prior({eq:3.a 1b.a}, normal(3,1)) "
        "prior({eq:c.x # i.a}, normal(4,1)) prior({eq:x _cons}, normal(5,1))",
    )
    assert model.names == ["eq:2.a", "eq:3.a", "eq:x", "eq:2.a#c.x", "eq:3.a#c.x", "eq:_cons"]
    assert densities_at(model, [2, 3, 5, 4, 4, 5])[1] == pytest.approx(6 * stats.norm.logpdf(0))


def test_the_constant_can_be_a_hyperparameter(frame):
    model = model_of(
        frame,
        "y ibn.a, nocons likelihood(normal(1)) prior({y:i.a}, normal({y:_cons},1)) prior({y:_cons}, flat)",
    )
    assert model.names == ["y:1.a", "y:2.a", "y:3.a", "y:_cons"]
    assert densities_at(model, [1, 2, 3, 2])[1] == pytest.approx(
        stats.norm.logpdf([1, 2, 3], 2).sum()
    )


def test_a_joint_density_counts_once(frame):
    model = model_of(
        frame, "y x, likelihood(normal(1)) prior({y:}, logdensity(-({y:x} + {y:_cons})^2))"
    )
    assert densities_at(model, [1, 2])[1] == -9


def test_a_sum_of_thousands_of_terms_is_not_too_deep(frame):
    terms = "+".join(["{a}*x"] * 3000)
    model = model_of(frame, f"y = ({terms}), likelihood(normal(1)) prior({{a}}, flat)")
    assert densities_at(model, [1e-4])[0] == pytest.approx(
        stats.norm.logpdf(frame.y, 0.3 * frame.x).sum()
    )


SEEDS = [
    "y x i.a##c.z if b==1 in 1/90 [fw=w], likelihood(normal({v})) prior({y:}, normal(0,sd=10)) prior({v}, igamma(1,1)) block({v}, split) init({v} 1) dryrun",
    'y = ({a=1}*exp({xb:x L.z}/2)) if inlist(a,1,2), likelihood(t({v},4), ) prior({a v} {xb:}, density(1/{v})) saving("f", replace) dryrun',
    "visits ib2.a x-z, likelihood(poisson, exposure(days)) prior({visits:i.a x z _cons}, laplace(0,{b})) prior({b}, uniform(0,9)) dryrun",
]  # fmt: skip
PIECES = [*"(){}[],.:#=-+*/^\"' 0159xyabiL_~?!<|\\", "if ", "in ", "i.", "1e999", "{v}", "é", "()"]


@settings(max_examples=1500)
@given(
    st.sampled_from(SEEDS),
    st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 4), st.sampled_from(["", *PIECES])), max_size=3
    ),
)
def test_a_mangled_command_runs_or_gets_a_message(command, edits):
    for where, removed, inserted in edits:
        place = int(where * (len(command) - 11))
        command = command[:place] + inserted + command[place + removed :]
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.integers(1, 4, (100, 8)), columns="y x z a b w visits days".split())
    session = bridge.Session(data.assign(t=range(100)))
    session.run("tsset t")
    try:
        assert session.run(f"bayesmh {command}").scalars["N"] > 0
    except bridge.BridgeError as error:
        assert "\n" not in str(error)


def test_a_logit_written_out_costs_no_more_than_the_built_in_one(frame):
    spelt_out = "llf(sick*ln(invlogit({xb:x z})) + (1 - sick)*ln(1 - invlogit({xb:})))"
    by_hand = model_of(frame, f"sick, likelihood({spelt_out}) prior({{xb:}}, flat)")
    built_in = model_of(frame, "sick x z, likelihood(logit) prior({sick:}, flat)")
    values = [0.5, 0.01, -1]
    assert densities_at(by_hand, values) == pytest.approx(densities_at(built_in, values))
    assert Target(by_hand).cost < 1.05 * Target(built_in).cost


def test_a_variable_that_an_expression_tests_for_missing_drops_no_rows(frame):
    data = frame.assign(x=frame.x.where(frame.b == 1))
    model = model_of(
        data, "y = ({a}*cond(missing(x), 0, x)), likelihood(normal(1)) prior({a}, flat)"
    )
    assert densities_at(model, [2])[0] == pytest.approx(
        stats.norm.logpdf(data.y, 2 * data.x.fillna(0)).sum()
    )


def test_o_before_a_level_omits_that_level_alone(frame):
    model = model_of(frame, "y io2.a, likelihood(normal(1)) prior({y:}, flat)")
    assert model.names == ["y:3.a", "y:_cons"]


@pytest.mark.parametrize("slip", ["york", "York.", "\uff39ork"])
@pytest.mark.parametrize("command", ["regress y i.town", "mixed y || town:"])
def test_levels_that_look_alike_stay_apart_with_a_note(frame, slip, command):
    towns = np.resize(["York", "A+", "A-"], len(frame)).astype(object)
    line = f"bayes, dryrun: {command}"
    assert bridge.Session(frame.assign(town=towns)).run(line).notes == []
    towns[3] = slip
    (note,) = bridge.Session(frame.assign(town=towns)).run(line).notes
    assert note == f'town has both "York" and "{slip}", which count as different levels.'


def test_a_prior_that_is_not_used_and_text_among_levels_get_notes(frame):
    data = frame.assign(a=frame.a.astype(str).where(frame.x < 1, "?"))
    model = model_of(
        data,
        "y i.a, likelihood(normal(1)) prior({y:1.a}, flat) prior({y:2.a 3.a 4.a _cons}, flat)",
    )
    assert '"?" among numbers' in model.notes[0]
    assert "{y:1b.a} is not used" in model.notes[1]


def test_a_standard_deviation_is_positive_however_its_density_is_spelt(frame):
    model = model_of(frame, "y, likelihood(llf(ln(normalden(y,{m},{s})))) prior({m s}, flat)")
    assert [float(support.lower.value) for support in model.supports] == [-np.inf, 0]
