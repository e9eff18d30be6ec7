"""bayesbart, against known effects, stochtree's own predictions, and plain arithmetic."""

import base64
import json
import re
import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from standin import Stata

import bridge
from bridge import extras
from bridge.analyses.bart.forests import LEAF, Forests
from bridge.analyses.bart.model import cut_points
from bridge.analyses.bart.propensity import fit_propensity
from bridge.cli import main
from bridge.commands.analyses import bayesbart
from bridge.hosts.install import doctor
from bridge.report.smcl import escaped

pytestmark = pytest.mark.filterwarnings("ignore::bridge.ConvergenceWarning")
SHORT = {"nchains": 1, "mcmcsize": 40, "burnin": 20, "thinning": 1, "trees": 15, "rseed": 1}
SHORT_TEXT = " ".join(f"{name}({value})" for name, value in SHORT.items())


@pytest.fixture(scope="module")
def people():
    """Drug a adds 1, and 2 more where x > 0. Drug b takes 1 away. Those with a high x get a."""
    rng, n = np.random.default_rng(3), 400
    x, junk, place = rng.normal(size=n), rng.normal(size=n), rng.choice(["n", "s", "w"], n)
    arm = np.argmax(np.array([0 * x, 0.7 * x, -0.4 * x]) + rng.gumbel(size=(3, n)), axis=0)
    level, gain = np.sin(2 * x) + x + 2 * (place == "s"), 1.0 + 2 * (x > 0)
    y = level + np.choose(arm, [0, gain, -1]) + rng.normal(size=n)
    words = np.array(['none, "yet"', "a", "b"])[arm]
    columns = {"y": y, "x": x, "junk": junk, "place": place, "arm": words, "code": arm}
    return pd.DataFrame(columns | {"gain": gain, "well": 1 * (y > 1), "level": level})


@pytest.fixture(scope="module")
def fit(people):
    sizes = {"mcmcsize": 150, "burnin": 100, "thinning": 2, "trees": 30}
    model = {"data": people, "treatment": "arm", "control": 'none, "yet"', "rseed": 1}
    return bridge.bayesbart("y x junk i.place", **model, **sizes)


@pytest.fixture(scope="module")
def coverage():
    sys.path.insert(0, str(ROOT / "benchmarks"))
    import bart_coverage

    sys.path.pop(0)
    return bart_coverage


def short(model, data, treatment="code", **options):
    return bridge.bayesbart(model, data=data, treatment=treatment, **(SHORT | options))


def test_three_treatments_are_recovered_despite_confounding(fit, people):
    gain, level, table = people.gain, people.level.mean(), fit.summary()
    truth = {"ATE:1.arm": gain.mean(), "ATE:2.arm": -1, "ATET:1.arm": gain[people.code == 1].mean()}
    truth |= {"ATET:2.arm": -1, "POmean:3.arm": level, "POmean:1.arm": level + gain.mean()}
    truth |= {"POmean:2.arm": level - 1, "sigma": 1}
    assert fit.names == list(truth)
    assert (abs(table["mean"] - pd.Series(truth)) < 3 * table.sd).all() and table.sd.max() < 0.2
    raw = people.y[people.code == 1].mean() - people.y[people.code == 0].mean()
    assert raw - truth["ATE:1.arm"] > 5 * table.sd["ATE:1.arm"]
    between = fit.summary({"ab": "{POmean:1.arm} - {POmean:2.arm}"})["mean"].item()
    assert between == pytest.approx(table["mean"].iloc[0] - table["mean"].iloc[1])


def test_intervals_at_40_rows_are_as_wide_as_the_errors(coverage):
    sizes = {"nchains": 1, "mcmcsize": 100, "burnin": 60, "thinning": 2}
    cases = [(40, 2 + seed % 2, seed % 4 > 1, seed) for seed in range(40)]
    found = pd.concat([coverage.trial(*case, **sizes) for case in cases])
    assert not coverage.is_too_low(found.covered.mean(), len(cases))
    # The sd of 40 independent standard normals has an error of 0.11.
    assert abs(np.sqrt(((found.error / found.sd) ** 2).mean()) - 1) < 0.33


@pytest.mark.parametrize(("arms", "binary", "widest"), [(3, False, 0.06), (2, True, 0.02)])
def test_a_known_effect_is_recovered_at_5000_rows(coverage, arms, binary, widest):
    found = coverage.trial(5000, arms, binary, 1, nchains=1, mcmcsize=80, burnin=40)
    assert (found.error.abs() < 3.5 * found.sd).all() and (found.sd < widest).all()
    assert found.raw.iloc[0] > 10 * found.sd.iloc[0]


@pytest.mark.parametrize("outcome", ["y", "well"])
def test_the_kept_trees_give_the_likelihood_that_stochtree_tracked(people, outcome):
    """The first comes from our own trees and kernel, the second from stochtree's residuals."""
    own = short(f"{outcome} x i.place", people, mcmcsize=1, burnin=30, rseed=4)
    means = own.predict()["mean"]
    law = stats.norm(means, own.draws[0, 0, -1]).logpdf if outcome == "y" else None
    logs = (law or stats.bernoulli(means).logpmf)(people[outcome])
    assert logs.sum() == pytest.approx(own.log_likelihood.item(), abs=1e-3)


TREES = st.recursive(
    st.integers(-9, 9),
    lambda below: st.tuples(st.integers(0, 2), st.integers(0, 4), below, below),
    max_leaves=8,
)


@settings(max_examples=40)
@given(st.lists(st.lists(TREES, max_size=3), min_size=1, max_size=3), st.sampled_from([1, 9, 1030]))
def test_any_forests_predict_as_a_walk_down_each_tree(draws, count):
    def nodes(tree):
        return [tree] if isinstance(tree, int) else [tree[:2], *nodes(tree[2]), *nodes(tree[3])]

    def walk(tree):
        if isinstance(tree, int):
            return tree
        return np.where(bins[tree[0]] <= tree[1], walk(tree[2]), walk(tree[3]))

    bins = np.random.default_rng(count).integers(6, size=(3, count), dtype=np.uint8)
    each = [[node for tree in forest for node in nodes(tree)] for forest in draws]
    flat = [node for own in each for node in own]
    forests = Forests.of(
        columns=[LEAF if isinstance(x, int) else x[0] for x in flat],
        cuts=[x[1] for x in flat if not isinstance(x, int)],
        leaves=[x for x in flat if isinstance(x, int)],
        node_counts=list(map(len, each)),
    )
    found = Forests.decoded(forests.encoded(), 3, len(draws)).at(bins)
    assert (found == [sum(map(walk, forest), np.zeros(count)) for forest in draws]).all()
    splits = [[sum(x[0] == j for x in own if type(x) is tuple) for j in range(3)] for own in each]
    assert forests.split_counts(np.arange(3)).tolist() == splits


def test_cut_points_part_rare_values_and_follow_ranks():
    assert cut_points(np.r_[np.zeros(999), 1]).tolist() == [0.5]
    assert cut_points(np.r_[np.zeros(99_000), np.arange(1, 201)])[0] == 0.5
    skewed = np.exp(np.linspace(0, 40, 1010))
    assert np.ptp(np.bincount(np.searchsorted(cut_points(skewed), skewed))) <= 1


def test_the_propensity_is_the_logit_of_statsmodels_given_many_rows():
    from statsmodels.discrete.discrete_model import MNLogit

    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, (1, 4000))
    arms = np.argmax(np.array([0 * x[0], x[0], x[0] ** 2 / 2]) + rng.gumbel(size=(3, 4000)), axis=0)
    theirs = MNLogit(arms, np.vander(x[0], 3)).fit(disp=0).predict()
    assert abs(fit_propensity(x, arms).at(x).T - theirs).max() < 0.01
    x = rng.uniform(-2, 2, (2, 4000))
    chances = special.expit(x[0] * x[1])
    found = fit_propensity(x, 1 * (rng.random(4000) < chances)).at(x)[1]
    assert abs(found - chances).mean() < 0.025


def test_predictions_average_to_the_chains_and_hold_on_new_rows(fit, people):
    means = fit.summary()["mean"]
    effects = fit.predict(effect=True, treatment="a")["mean"]
    assert effects.mean() == pytest.approx(means["ATE:1.arm"])
    assert effects[people.code == 1].mean() == pytest.approx(means["ATET:1.arm"])
    assert np.sqrt(((effects - people.gain) ** 2).mean()) < 0.6 * people.gain.std()
    new = people[people.place != "n"][::-1][["junk", "x", "place"]]
    new.loc[new.index[0], "x"] = np.nan
    expected = fit.predict(treatment="b")["mean"]
    assert expected.mean() == pytest.approx(means["POmean:2.arm"])
    expected = expected[new.index].mask(new.x.isna())
    np.testing.assert_allclose(fit.predict(new, treatment="b")["mean"], expected)
    chances = [fit.predict(propensity=True, treatment=x)["mean"] for x in people.arm.unique()]
    np.testing.assert_allclose(sum(chances), 1)


def test_an_outcome_has_noise_and_its_mean_has_none(fit, people):
    whole, of_mean = (fit.predict(summary="std", mu=mu, rseed=1)["std"] for mu in (False, True))
    variance = (fit.draws[:, :, -1] ** 2).mean()
    assert (whole**2 - of_mean**2).mean() == pytest.approx(variance, rel=0.015)
    limits = fit.predict(summary="cri", clevel=80, rseed=1)
    assert 0.75 < people.y.between(limits.lower, limits.upper).mean() < 0.92
    binary = short("well x i.place", people)
    replicates = binary.reps(30, rseed=1).to_numpy()
    assert {*replicates.flat} == {0, 1} and abs(replicates.mean() - people.well.mean()) < 0.04
    assert binary.graph("ppcheck").pages[0].panels[0].layers[-1].y[1] == people.well.mean()


def test_partial_dependence_is_the_mean_prediction_at_each_value(fit, people):
    table = fit.dependence("x place", npoints=3)
    assert list(table.variable) == ["x"] * 9 + ["place"] * 9
    for row in table.iloc[[0, 5, 10, 17]].itertuples():
        value = row.value if row.variable == "x" else "nsw"[int(row.value) - 1]
        changed = people.assign(**{row.variable: value})
        assert fit.predict(changed, treatment=row.treatment)["mean"].mean() == pytest.approx(
            row.mean
        )
    effects = fit.dependence("x", npoints=3, effect=True)["mean"].to_numpy()
    np.testing.assert_allclose(effects, table["mean"][3:9] - np.tile(table["mean"][:3], 2))
    from_some = fit.dependence("place", nrows=60)
    errors = abs(from_some["mean"] - table["mean"][9:].to_numpy())
    assert (errors < from_some.sd / 2).all() and errors[1] < 1e-9 < errors[0]
    line = fit.graph("dependence", "x", npoints=3, saving="x.png").pages[0].panels[0].layers[0]
    assert line.y.tolist() == table["mean"][:3].tolist() and Path("x.png").stat().st_size


def test_inclusion_tells_signal_from_noise(fit):
    table = fit.inclusion()
    assert table.share.sum() == pytest.approx(1) and table.effect_share.sum() == pytest.approx(1)
    # One place in three adds 2, which is an sd of 0.94.
    assert abs(table.importance["place"] - 0.94) < 0.2 and table.importance["junk"] < 0.2
    assert table.share["x"] > 1.5 * table.share["junk"]
    assert table.effect_share.idxmax() == table.propensity_sd.idxmax() == "x"
    bars = fit.graph("inclusion").pages[0].panels[1]
    assert bars.ticks[4] == "x" and bars.layers[0].x[1] == table.share["x"]


def test_population_adds_the_spread_of_the_effects_between_rows(people):
    data = people[people.code < 2].assign(y=lambda d: d.y + 9 * d.code * (d.x > 0))
    sample, whole = (short("y x", data, mcmcsize=300, population=x) for x in (False, True))
    added = (whole.draws - sample.draws)[:, :, 0].std()
    effects = sample.predict(effect=True)["mean"]
    assert added == pytest.approx(effects.std() / np.sqrt(len(data)), rel=0.15)


def test_units_and_spellings_change_nothing(people):
    plain = short("y x i.place", people)
    scaled = short("y x i.place", people.assign(y=people.y * 2.0**30, x=people.x / 2**20))
    assert (scaled.draws == plain.draws * 2**30).all()
    with pytest.raises(bridge.BridgeError, match="y has values beyond"):
        short("y x", people.assign(y=people.y * 1e200))
    holed = pd.concat([people, people[:3].assign(x=np.nan)]).assign(one=1)
    padded = short("y x one i.place x", holed)
    assert (padded.draws == plain.draws).all() and padded.scalars["N_dropped"] == 3
    assert "one omitted" in padded.notes[1]
    assert (short("y x i.place", people, rseed=2).draws != plain.draws).all()
    assert short("y x", people, "ib2.code").names[:2] == ["ATE:0.code", "ATE:1.code"]
    words = short(
        "well x", people.assign(well=pd.Categorical.from_codes(people.well, ["no", "yes"]))
    )
    assert (words.draws == short("well x", people).draws).all() and "chance of yes" in repr(words)


def test_a_slow_run_is_made_longer_unless_its_sizes_were_chosen(people, monkeypatch):
    monkeypatch.setattr(bayesbart, "_DRAWS", 4)
    monkeypatch.setattr(bayesbart, "_MOST_WORK_AGAIN", 400_000)
    model = {"data": people[:60], "treatment": "code", "trees": 3, "effecttrees": 1, "rseed": 1}
    with pytest.warns(bridge.ConvergenceWarning, match="raise burnin"):
        longer = bridge.bayesbart("y x", **model)
    assert "burnin(1800) and thinning(32)" in longer.notes[0] and not longer.converged
    assert bridge.bayesbart("y x", **model, nchains=1).scalars["thinning"] == 8
    assert "not converged" in longer.summary().attrs["notes"][0]


def test_groups_that_never_overlap_are_named_and_get_wide_intervals(people):
    data = people.assign(z=1 * (people.x > 0), y=people.x + people.junk)
    apart, mixed = short("y x", data, "z"), short("y x", data.assign(z=data.index % 2), "z")
    assert "Overlap is poor" in apart.notes[-1] and "Overlap" not in repr(mixed)
    assert apart.summary().sd.iloc[0] > 2 * mixed.summary().sd.iloc[0]


@pytest.mark.parametrize("name", ["f.dta", "f.rds", "f.parquet"])
def test_a_saved_fit_predicts_without_stochtree(fit, people, name, monkeypatch):
    monkeypatch.setitem(sys.modules, "stochtree", None)
    fit.save(name)
    session, expected = bridge.Session(people[:5]), fit.predict(people[:5])["mean"].tolist()
    assert (
        session.run(f"bayespredict a using {name}, mean").tables["variables"].a.tolist() == expected
    )
    session.run(f"chains use {name}")
    assert session.run("bayespredict b, mean").tables["variables"].b.tolist() == expected
    assert session.run("bayesbart").text == fit.result.text


@pytest.mark.parametrize(
    ("part", "values"),
    [
        ("columns", lambda x: x + 50),
        ("columns", lambda x: -np.sort(-x)),
        ("node_counts", lambda x: x + 1),
    ],
)
def test_damaged_trees_are_refused(fit, people, part, values):
    about = json.loads(json.dumps(fit.metadata))
    forest, kind = about["bart"]["forest"]["forests"][0], "<i2" if part == "columns" else "<i4"
    damaged = values(np.frombuffer(base64.b64decode(forest[part]), kind))
    forest[part] = base64.b64encode(damaged.tobytes()).decode()
    (session := bridge.Session(people)).state.loaded = replace(fit._stored, metadata=about)
    with pytest.raises(bridge.BridgeError, match="damaged"):
        session.run("bayespredict a, mean")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y x", "needs the treatment"),
        ("y, treatment(code)", "OUTCOME COVARIATES"),
        ("y x code, treatment(code)", "code is the treatment"),
        ("y x y, treatment(code)", "y is the outcome"),
        ("y c.x##c.junk, treatment(code)", "no interactions"),
        ("y place, treatment(code)", "write i.place"),
        ("y x [fw=well], treatment(code)", "Weights are not supported"),
        ("y x, treatment(junk)", "Too many treatments in junk"),
        ("y x if code == 1, treatment(code)", "same treatment"),
        ("y x if code == 1 | _n == 2 | _n == 3, treatment(code)", "Only one observation"),
        ("y x in 1/9, treatment(code)", "10 observations or more"),
        ("place x, treatment(code)", "outcome place holds text"),
        ("gain x, treatment(code)", "gain holds 1 and 3"),
        ("y x, treatment(code) likelihood(probit)", "is 0 or 1"),
        ("y x, treatment(code) likelihood(poisson)", "normal or probit"),
        ("well x if well, treatment(code)", "same in every observation"),
        ("y well if well, treatment(code)", "No covariate varies"),
        ("y x, treatment(arm) control(c)", "arm has no level c"),
        ("y x, treatment(code) prior({y:}, flat)", "prior is not allowed"),
        ("y x, treatment(code) mcmcsize(1000000)", "Too many trees to keep"),
        ("inclusion", "needs the results of bayesbart"),
    ],
)
def test_bad_fits_are_refused_by_name(people, line, message):
    with pytest.raises(bridge.BridgeError, match=re.escape(message)):
        bridge.Session(people).run(f"bayesbart {line}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bayespredict a, mean effect", "Say which treatment's effect"),
        ("bayespredict a, mean effect treatment(3)", "is the control"),
        ("bayespredict a, mean effect mu", "cannot be combined"),
        ("bayespredict a, std propensity treatment(a)", "only a mean"),
        ("bayespredict a, mean simulate(1)", "simulate is not allowed"),
        ("bayespredict x, mean", "already defined"),
        ("bayesbart dependence arm", "not among the covariates"),
        ("bayesbart, trees(5)", "trees is not allowed"),
        ("bayesstats loo", "not available after bayesbart"),
    ],
)
def test_bad_postestimation_is_refused_by_name(fit, line, message):
    with pytest.raises(bridge.BridgeError, match=message):
        fit.run(line)


def test_without_stochtree_the_command_and_the_doctor_say_how_to_get_it(people, monkeypatch):
    assert f"stochtree {metadata.version('stochtree')}" in doctor()
    real = metadata.version
    monkeypatch.setattr(metadata, "version", lambda x: real(x.replace("stochtree", "absent")))
    monkeypatch.setitem(sys.modules, "stochtree", None)
    monkeypatch.setattr(sys, "executable", "/my env/python")
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert '  uv pip install --python "/my env/python" "stochtree>=0.4.5"' in doctor().splitlines()
    monkeypatch.setattr(extras, "find_spec", lambda name: name == "pip")
    command = '"/my env/python" -m pip install "stochtree>=0.4.5"'
    assert f"  {command}" in doctor().splitlines()
    with pytest.raises(bridge.BridgeError, match=f"{command}$"):
        short("y x", people)


def test_the_shell_and_a_do_file_give_pythons_draws(people, capsys):
    people.to_stata("d.dta", write_index=False)
    line = f"bayesbart y x if junk > 0, treatment(code) {SHORT_TEXT}"
    mean = short("y x", people[people.junk > 0]).draws[0, :, 0].mean()
    assert main(["run", "--json", "--data", "d.dta", line, "bayesbart inclusion"]) == 3
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert first["tables"]["summary"]["ATE:1.code"]["mean"] == pytest.approx(mean)
    assert second["tables"]["inclusion"] == first["tables"]["inclusion"]
    shown = 'display %12.8f _b[ATE:1.code] " " r(N) - e(N) " " e(treatment)'
    Path("a.do").write_text(f"use d\nquietly {line}\nquietly count if e(sample)\n{shown}\n")
    bridge.do("a.do")
    assert capsys.readouterr().out.split() == [f"{mean:.8f}", "0", "code"]


def test_the_example_finds_the_effect_that_it_simulates():
    fitted, _, used, *_ = bridge.do(ROOT / "examples" / "training.do")
    effect = fitted.tables["summary"].loc["ATE:1.trained"]
    assert effect.lower < 1.5 < effect.upper and fitted.scalars["converged"]
    assert used.tables["inclusion"].importance.dropna().sort_values().index.tolist() == [
        "shoe",
        "age",
        "before",
    ]


def test_the_help_names_every_option_and_its_examples_run_in_stata(stata_data):
    page = (ROOT / "stata_ado" / "bridge_bayesbart.sthlp").read_text()
    words = set(re.findall(r"\w+", re.sub(r"(opt \w+):", r"\1", page)))
    assert {option.lower() for option in bayesbart.OPTIONS} <= words
    main(["install", "stata", "--dir", "ado"])
    stata, drawn = Stata(Path("ado").absolute(), Path.cwd(), 18), []
    stata.natives["sysuse"] = lambda stata, name: stata.execute(f'use "{stata_data / name}.dta"')
    stata.natives |= dict.fromkeys(["twoway", "graph"], lambda stata, text: drawn.append(text))
    lines = "\n".join(re.findall(r"\{phang2\}\{cmd:\. (.*)\}\{p_end\}", page))
    try:
        shown = stata.type(lines.replace(escaped("{"), "{").replace(escaped("}"), "}"))
        assert "ATET" in shown and "Variable inclusion" in shown and "dependence" in stata.r
        assert 'subtitle("length")' in drawn[1] and stata.sample.sum() == stata.e["N"] == 74
        assert stata.data["gain"].mean() == pytest.approx(stata.matrix("e(b)").values[0, 0])
        assert "[80% cred. interval]" in stata.type("bridge, clevel(80)")
    finally:
        stata.modules["mcmcbridge_shim"].stop()
