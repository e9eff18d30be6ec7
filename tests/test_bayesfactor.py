"""Default Bayes factors against published figures, BayesFactor itself, and plain integrals."""

import io
import itertools
import json
import math
import re
import subprocess
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, linalg, special, stats

import bridge
from bridge import bayesfactor
from bridge.analyses.factor.means import TTest
from bridge.cli import main
from bridge.commands.analyses.bayesfactor.display import from_log
from bridge.hosts.stata_names import with_legal_names
from bridge.report.result import Table
from bridge.report.smcl import escaped
from bridge.threads import numerical_work


@pytest.fixture(scope="module")
def published():
    """R's own datasets, read from R."""
    code = 'data(puzzles, package = "BayesFactor"); for (x in list(sleep, ToothGrowth, attitude, puzzles)) { write.csv(x, row.names = FALSE); cat("\\n") }'
    text = subprocess.run(
        ["Rscript", "-e", code], capture_output=True, text=True, check=True
    ).stdout
    sleep, teeth, attitude, puzzles = (
        pd.read_csv(io.StringIO(x)) for x in text.strip().split("\n\n")
    )
    nights = sleep.pivot(index="ID", columns="group", values="extra").set_axis(["a", "b"], axis=1)
    return {"sleep": nights, "teeth": teeth, "attitude": attitude, "puzzles": puzzles, "": None}


ROBOTS, DOLLS = r"tabulate 13 15 \ 30 13 \ 44 65", r"tabulate 50 48 \ 21 41"
REFERENCE = [
    ("sleep", "ttest a", {"effect": 0.616861}),
    ("sleep", "ttest a == b", {"effect": 17.25888}),
    ("sleep", "ttest a == b, nullinterval(. 0)", {"inside": 34.41694, "outside": 0.100825}),
    ("sleep", "ttest a == b, nullinterval(-.2 .2)", {"inside": 1.375631, "outside": 20.63925}),
    ("sleep", "ttest a == b, null(-.2, .2)", {"inside_outside": 1.375631 / 20.63925}),
    ("teeth", "ttest len, by(supp)", {"effect": 1.198757}),
    ("", f"{ROBOTS}, plan(poisson)", {"dependence": 28.20757}),
    ("", f"{ROBOTS}, plan(joint)", {"dependence": 15.92684}),
    ("", f"{ROBOTS}, plan(rows)", {"dependence": 11.78082}),
    ("", f"{ROBOTS}, plan(cols)", {"dependence": 8.605897}),
    ("", f"{DOLLS}, plan(poisson)", {"dependence": 3.541182}),
    ("", f"{DOLLS}, plan(joint)", {"dependence": 2.672180}),
    ("", f"{DOLLS}, plan(cols)", {"dependence": 1.814856}),
    ("", f"{DOLLS}, plan(hypergeom)", {"dependence": 1.159446}),
    ("attitude", "regress rating complaints-advance", {"complaints": 417938.6, "complaints + learning": 207271.9}),
    ("attitude", "regress rating complaints-advance, models(full)", {"complaints + privileges + learning + raises + critical + advance": 2211.912}),
    ("teeth", "anova len supp##i.dose", {"supp": 1.198757, "dose": 4.98364e12}),
    ("puzzles", "anova RT, random(ID)", {"ID": 111516.6}),
]  # fmt: skip


@pytest.mark.parametrize(("data", "command", "figures"), REFERENCE)
def test_reference_figures(published, data, command, figures):
    found = bayesfactor(command, published[data]).table.bf
    assert found[list(figures)].to_dict() == pytest.approx(figures, rel=5e-6)


def test_reference_figures_that_were_simulated(published):
    teeth = bayesfactor("anova len supp##i.dose", published["teeth"]).table.bf
    assert teeth[:2].to_dict() == pytest.approx(
        {"supp + dose + supp#dose": 7.72e14, "supp + dose": 2.88e14}, rel=0.05
    )
    puzzles = bayesfactor("anova RT shape##color", published["puzzles"], random=["ID"])
    assert puzzles.table.bf.tolist() == pytest.approx([11.8, 4.4, 2.84, 2.88], rel=0.05)
    assert math.exp(puzzles.scalars["logbf_random"]) == pytest.approx(111516.6, rel=1e-6)


def test_random_cases_match_the_package_up_to_a_million_rows():
    done = subprocess.run(["Rscript", ROOT / "tests" / "bayes_factors.R"], capture_output=True, text=True, check=True)  # fmt: skip
    names = ["file", "command", "row", "log", "error"]
    cases = pd.read_csv(io.StringIO(done.stdout), sep="\t", names=names)
    # Where t is large the package approximates, and gives no error. Its releases differ in where.
    cases, largest = cases[cases.error.notna() | ~cases.command.str.contains("nullinterval")], {}
    assert cases.command.str.contains("nullinterval").sum() >= 18
    for (file, command), own in cases.groupby(["file", "command"], sort=False):
        found, kind = bayesfactor(command, file), command.split()[0]
        rows = own.row.str.replace(":", "#").str.replace(r" \+ i\w+", "", regex=True)
        # With several g's the package simulates, and its weights have heavier tails than it reports.
        allowed = np.where((kind == "anova") & (own.error > 1e-3), 6 * own.error, 1e-5)
        assert (np.abs(found.table.logbf[rows].to_numpy() - own.log) < allowed).all(), command
        largest[kind] = max(largest.get(kind, 0), found.scalars["N"])
    assert len(cases) > 150
    assert largest == dict.fromkeys(["ttest", "tabulate", "regress", "anova"], 10**6)


def exact_t_test(t, df, size, scale):
    """The formula of Rouder et al. (2009), in 40 digits."""
    with mpmath.workdps(40):
        t, top = mpmath.mpf(t), math.log(1 + t * t / size)

        def height(u):
            spread = 1 + size * mpmath.exp(u)
            prior = -u / 2 - scale**2 / 2 / mpmath.exp(u) + mpmath.log(scale / mpmath.sqrt(2 * mpmath.pi))  # fmt: skip
            ratio = (1 + t**2 / spread / df) / (1 + t**2 / df)
            return prior - mpmath.log(spread) / 2 - (df + 1) * mpmath.log(ratio) / 2

        peak = height(mpmath.mpf(top))
        edges = [*np.linspace(-8, top + 8, 8), top + 70]
        area = mpmath.quad(lambda u: mpmath.exp(height(u) - peak), edges, maxdegree=4)
        return float(peak + mpmath.log(area))


@pytest.mark.parametrize(("t", "n"), [(1e12, 2), (3e4, 5), (-500, 10**6), (1e9, 10**6), (0, 10**9)])
def test_a_huge_t_or_sample_keeps_its_digits(t, n):
    with numerical_work():
        found = TTest(t, n - 1, n, 0.7).anywhere()
    assert found.log == pytest.approx(exact_t_test(t, n - 1, n, 0.7), rel=1e-12, abs=1e-6)


@settings(max_examples=60)
@given(
    st.floats(-25, 25).map(math.sinh),
    st.floats(0.7, 14).map(lambda x: round(math.exp(x))),
    st.floats(-5, 4).map(math.exp),
    st.floats(-8, 8).map(lambda x: math.sinh(x) / 100),
    st.sampled_from([1e-9, 0.01, 2.0, math.inf]),
)
def test_an_interval_and_its_complement_average_to_the_whole(t, n, scale, low, width):
    """The two sides come from the noncentral t, and the whole from the integral over g."""
    test, interval = TTest(t, n - 1, n, scale), (low, low + width)
    with numerical_work():
        inside, outside, whole = test.inside(interval), test.outside(interval), test.anywhere()
    with mpmath.workdps(40):
        mass = (mpmath.atan(mpmath.mpf(interval[1]) / scale) - mpmath.atan(mpmath.mpf(low) / scale)) / mpmath.pi  # fmt: skip
        logs = float(mpmath.log(mass)) + inside.log, float(mpmath.log(1 - mass)) + outside.log
    assert np.logaddexp(*logs) == pytest.approx(whole.log, rel=1e-11, abs=2e-6)
    assert max(inside.error, outside.error) < 1e-5


def test_an_interval_on_the_wrong_side_of_a_huge_t():
    """As t grows, the likelihood ratio tends to E exp(-|nc| w - nc^2/2), with w ~ chi(n)."""
    n = 400

    def ratio(nc):
        tilted = stats.chi(n).expect(lambda w: math.exp(-nc * w), lb=10, ub=30)
        return tilted * math.exp(-(nc**2) / 2) * 2 * stats.cauchy.pdf(nc, 0, math.sqrt(n))

    expected = integrate.fixed_quad(np.vectorize(ratio), 0, 1.2, n=24)[0]
    with numerical_work():
        found = TTest(1e8, n - 1, n, 1.0).inside((-math.inf, 0))
    assert math.exp(found.log) == pytest.approx(expected, rel=1e-6)


def on_a_grid(frame, terms, random=(), step=0.7):
    """From the whole design matrix: the log Bayes factor, and the first term's posterior mean."""
    blocks, scales = [], []
    for term in terms:
        block = np.ones((len(frame), 1))
        for name in term.split("#"):
            own = pd.get_dummies(frame[name]).to_numpy(float)
            own = own if name in random else own @ linalg.null_space(np.ones((1, own.shape[1])))
            block = (block[:, :, None] * own[:, None]).reshape(len(frame), -1)
        blocks.append(block)
        scales.append(1 if set(term.split("#")) & set(random) else 0.5)
    x, y = np.hstack(blocks), (frame.y - frame.y.mean()).to_numpy()
    x, owner = x - x.mean(axis=0), np.repeat(range(len(terms)), [b.shape[1] for b in blocks])
    u = np.array(list(itertools.product(np.arange(-6, 19, step), repeat=len(terms))))
    a = x.T @ x + np.exp(-u[:, owner, None]) * np.eye(len(owner))
    theta = np.linalg.solve(a, x.T @ y)
    left = 1 - theta @ x.T @ y / (y @ y)
    heights = -(u[:, owner].sum(1) + np.linalg.slogdet(a)[1] + (len(y) - 1) * np.log(left)) / 2
    heights += (stats.invgamma.logpdf(np.exp(u), 0.5, scale=np.square(scales) / 2) + u).sum(1)
    weights = special.softmax(heights)
    return {
        "log": special.logsumexp(heights) + len(terms) * math.log(step),
        "effect": blocks[0][0] @ (weights @ theta[:, owner == 0]),
        "sigma2": weights @ left * (y @ y) / (len(y) - 3),
    }


def design(n, seed=1, **sizes):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.integers(0, size, n) for name, size in sizes.items()})
    return frame.assign(y=rng.normal(size=n))


AWKWARD = {
    "empty cell": (lambda d: d[d.a + d.b < 3].assign(y=d.y + 3 * d.a * (d.b == 1)), "a b a#b", ""),
    "aliased": (lambda d: d.assign(c=d.a, y=d.y + 12 * d.a), "a c b", ""),
    "nested": (lambda d: d.assign(a=d.id % 2, y=d.y + d.id**2), "a b id", "id"),
    "slopes": (lambda d: d.assign(y=d.y + d.a * d.id), "a id id#a", "id"),
    "crossed": (lambda d: d.assign(y=d.y + d.b - d.id), "a id b", "id b"),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_designs_and_their_draws_match_a_plain_grid(name):
    change, terms, random = AWKWARD[name]
    frame = change(design(40, a=2, b=3, id=4))
    expected = on_a_grid(frame, terms.split(), random.split())
    found = bayesfactor(f"anova y {terms}", frame, random=random.split(), models="full", draws=True, rseed=1)  # fmt: skip
    error, summary = found.scalars["error"], found.chains.summary()
    assert error < 0.002
    assert abs(found.logbf + found.scalars.get("logbf_random", 0) - expected["log"]) < 5 * error
    for row, key in ((f"y:{frame.a.iloc[0]}.a", "effect"), ("sigma2", "sigma2")):
        assert summary.ess_bulk[row] > 1000
        assert abs(summary["mean"][row] - expected[key]) < 4 * summary.mcse[row]


def test_thousands_of_subjects_match_the_sums_of_squares_of_a_balanced_design():
    subjects, rng = 4000, np.random.default_rng(3)
    y = rng.normal(size=(subjects, 3)) + 2 * rng.normal(size=(subjects, 1)) + [0, 0.03, 0.08]
    frame = pd.DataFrame({"y": y.ravel(), "id": np.repeat(range(subjects), 3), "a": [1, 2, 3] * subjects})  # fmt: skip
    total, of_a, of_id = y.size * y.var(), y.size * y.mean(0).var(), y.size * y.mean(1).var()
    u, v = np.arange(-7, 20, 0.2)[:, None], np.arange(1, 1.8, 0.005)
    by_a, by_id = 1 + subjects * np.exp(u), 1 + 3 * np.exp(v)

    def heights(by_a):
        left = (total - of_a - of_id + of_a / by_a + of_id / by_id) / total
        prior = stats.invgamma.logpdf(np.exp(v), 0.5, scale=0.5) + v + math.log(0.005)
        return prior - np.log(by_a) - ((subjects - 1) * np.log(by_id) + (y.size - 1) * np.log(left)) / 2  # fmt: skip

    prior = stats.invgamma.logpdf(np.exp(u), 0.5, scale=0.125) + u + math.log(0.2)
    base, full = special.logsumexp(heights(1)), special.logsumexp(heights(by_a) + prior)
    found = bayesfactor("anova y a", frame, random="id")
    assert (found.scalars["logbf_random"], found.logbf) == pytest.approx(
        (base, full - base), abs=1e-6
    )


def test_a_second_large_random_factor_is_integrated_on_part_of_the_grid():
    """Two crossed factors without empty cells have independent sums of squares."""
    rng = np.random.default_rng(6)
    y = rng.normal(size=(70, 50)) + rng.normal(size=(70, 1)) + rng.normal(0, 0.1, 50)
    frame = pd.DataFrame({"y": y.ravel()}).assign(
        id=np.repeat(range(70), 50), item=[*range(50)] * 70
    )
    u = np.arange(-6, 3, 0.05)
    prior = stats.invgamma.logpdf(np.exp(u), 0.5, scale=0.5) + u + math.log(0.05)
    by_id, by_item = 1 + 50 * np.exp(u)[:, None], 1 + 70 * np.exp(u)
    explained = y.mean(1).var() * (1 - 1 / by_id) + y.mean(0).var() * (1 - 1 / by_item)
    heights = 69 * np.log(by_id) + 49 * np.log(by_item) + 3499 * np.log1p(-explained / y.var())
    expected = special.logsumexp(prior + prior[:, None] - heights / 2)
    assert bayesfactor("anova y", frame, random="id item").logbf == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("gap", [0, 1, 1e7])
def test_two_groups_give_one_answer_by_three_routes(gap):
    frame = design(20_000, a=2).eval(f"y = 1e3 + y + {gap} * a")
    t = bayesfactor("ttest y, by(a)", frame)
    assert t.scalars["t"] == pytest.approx(stats.ttest_ind(*(x for _, x in frame.y.groupby(frame.a))).statistic)  # fmt: skip
    assert bayesfactor("anova y a", frame).logbf == pytest.approx(t.logbf, abs=1e-4)
    scale = math.sqrt(frame.a.var(ddof=0) / 2)
    assert bayesfactor("regress y a", frame, rscale=scale).logbf == pytest.approx(t.logbf, abs=1e-4)


def test_every_set_of_regressions_agrees_with_single_fits():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(60, 14)) + rng.normal(size=(60, 1))).add_prefix("x")
    frame["y"] = frame.x1 - frame.x7 + rng.normal(size=60)
    found = bayesfactor("regress y x*", frame)
    logs = found.table.logbf
    assert len(logs) == 2**14 - 1 == found.scalars["k_models"] and logs.is_monotonic_decreasing
    assert "bf" not in found.scalars and found.macros["model1"] == logs.index[0]
    for row in logs.index[::1500]:
        alone = bayesfactor(f"regress y {row.replace(' +', '')}", frame, models="full")
        assert alone.logbf == pytest.approx(logs[row], abs=1e-8)
    pd.testing.assert_frame_equal(bayesfactor("regress y x*, dropone", frame).table, found.tables["dropone"])  # fmt: skip
    singles = bayesfactor("regress y x*", frame, models="addone", best=5).table.logbf
    pd.testing.assert_series_equal(singles, logs[~logs.index.str.contains(" ")][:5])
    has, factors = logs.index.str.contains(r"x7\b"), found.table.bf
    assert found.tables["inclusion"].bf["x7"] == pytest.approx(factors[has].sum() / (1 + factors[~has].sum()))  # fmt: skip


def test_a_product_of_regressors_may_need_its_parts(frame):
    command = "regress y c.x##c.z c.x#c.x days"
    every, marginal = (bayesfactor(command, frame, models=x).table for x in ("all", "withmain"))
    assert len(marginal) == 15 and "z + c.x#c.x" not in marginal.index
    pd.testing.assert_frame_equal(marginal, every.loc[marginal.index], atol=1e-7)


def test_sets_of_anova_models():
    frame = design(80, a=2, b=2, c=2)
    usual = bayesfactor("anova y a##b##c", frame).table.logbf
    assert len(usual) == 18 and "a + a#b" not in usual
    every = bayesfactor("anova y a##b b#a", frame, models="all")
    logs = every.table.logbf
    assert len(logs) == 7 and logs["a + b + a#b"] == pytest.approx(usual["a + b + a#b"])
    dropped = bayesfactor("anova y i.a##ib1.b", frame, models="top").table.logbf
    assert dropped["b"] == pytest.approx(logs["a + a#b"] - logs["a + b + a#b"])


@pytest.mark.parametrize(
    "command",
    ["ttest y == x {}", "ttest y {}, by(b) null(0 .)", "tabulate a b {}, plan(rows)", "regress y x c.x#c.z {}", "anova y a##b {}, random(tries)"],
)  # fmt: skip
def test_weights_conditions_and_missing_values_choose_the_sample(frame, command):
    holed = frame.assign(y=frame.y.mask(frame.index < 4), a=frame.a.mask(frame.index < 4))
    found = bayesfactor(command.format("if z > 45 in 1/140 [fw=w]"), holed)
    kept = frame[4:140].query("z > 45")
    expected = bayesfactor(command.format(""), kept.loc[kept.index.repeat(kept.w)])
    assert found.scalars["N"] == kept.w.sum() and "dropped for missing values" in found.notes[0]
    np.testing.assert_allclose(found.table.logbf, expected.table.logbf, atol=1e-6)


def test_other_ways_to_write_a_test(frame):
    long = frame.melt(value_vars=["x", "y"]).drop(index=0)
    apart = bayesfactor("ttest x == y, unpaired", frame.assign(x=frame.x.mask(frame.index == 0)))
    assert apart.logbf == pytest.approx(bayesfactor("ttest value", long, by="variable").logbf)
    shifted = bayesfactor("ttest d = -1", frame.eval("d = x - y"))
    assert shifted.logbf == pytest.approx(bayesfactor("ttest x == y", frame, mu=-1).logbf)
    counted = bayesfactor("tabulate", counts=pd.crosstab(frame.a, frame.b), plan="cols")
    assert counted.bf == bayesfactor("tabulate a b", frame, plan="cols").bf
    with pytest.raises(bridge.BridgeError, match="totals"):
        bayesfactor("tabulate", counts=pd.crosstab(frame.a, frame.b, margins=True), plan="joint")
    with pytest.raises(AttributeError, match="several comparisons"):
        _ = bayesfactor("regress y x z", frame).bf


@pytest.mark.parametrize("interval", [None, (-np.inf, -0.5), (0.2, 0.4)])
def test_the_draws_of_a_t_test_match_a_grid_over_its_posterior(interval):
    x = np.array([0.3, 2.1, -0.4, 1.7, 0.9, 1.2, 3.0, 0.2])
    low, high = np.clip(interval or (-9, 9), -9, 9)
    delta = (np.linspace(low, high, 2001)[1:] - (high - low) / 4000)[:, None]
    sigma = np.exp(np.linspace(-2, 5, 200))
    squares = ((x[:, None, None] / sigma - delta) ** 2).sum(axis=0)
    weights = np.exp(-squares / 2) / sigma**8 * stats.cauchy.pdf(delta, 0, 0.5**0.5)
    found = bayesfactor(
        "ttest x", pd.DataFrame({"x": x}), nullinterval=interval, draws=20_000, rseed=2
    )
    summary = found.chains.summary("{delta} {mu} (square: {delta}^2) (log: log({sigma2}))")
    values = (delta, delta * sigma, delta**2, 2 * np.log(sigma))
    expected = [(weights * own).sum() / weights.sum() for own in values]
    assert (np.abs(summary["mean"] - expected) < 4 * summary.mcse).all()


def test_the_draws_of_two_groups_agree_by_three_routes():
    frame = design(14, a=2).eval("y = 5 + y + a")
    options = {"draws": 20_000, "rseed": 3}
    scale = math.sqrt(frame.a.var(ddof=0) / 2)
    sd = frame.a.std()
    routes = [
        bayesfactor("ttest y, by(a)", frame, **options).chains.summary("{mu1} {diff} {delta} {sigma2}"),
        bayesfactor("regress y a", frame, rscale=scale, **options).chains.summary(f"{{y:_cons}} (-{{y:a}}) (-{{y_std:a}} / {sd}) {{sigma2}}"),
        bayesfactor("anova y a", frame, **options).chains.summary("({y:_cons} + {y:0.a}) (2 * {y:0.a}) (2 * {y_std:0.a}) {sigma2}"),
    ]  # fmt: skip
    first = routes[0].to_records()
    for other in (route.to_records() for route in routes[1:]):
        assert (np.abs(first["mean"] - other["mean"]) < 4 * np.hypot(first.mcse, other.mcse)).all()
        np.testing.assert_allclose(first.sd[:3], other.sd[:3], rtol=0.04)


@pytest.mark.parametrize("plan", ["joint", "rows", "poisson"])
def test_the_draws_of_a_table_have_their_exact_means(plan):
    cells = (counts := np.array([[5.0, 1], [2, 8]])) + 2
    summary = bayesfactor("tabulate", counts=counts, plan=plan, concentration=2, draws=True, rseed=4).chains.summary()  # fmt: skip
    means = {
        "joint": cells / cells.sum(),
        "rows": cells / cells.sum(1, keepdims=True) * counts.sum(1, keepdims=True) / 16,
        "poisson": cells / (1 + 8 / 16),
    }[plan]
    expected = [special.digamma(cells).ravel() @ [1, -1, -1, 1], *means.ravel()]
    summary = summary.drop("V")
    assert (np.abs(summary["mean"] - expected) < 4 * summary.mcse).all()


def test_draws_replace_the_active_results_only_on_request(frame, monkeypatch):
    session = bridge.Session(frame.assign(g=frame.a.map({1: "low", 2: "mid", 3: "top"})))
    session.run("bayes, rseed(1) mcmcsize(200): regress y x")
    session.run("bayesfactor ttest y")
    assert "y:x" in session.run("bayesstats summary").tables["summary"].index
    command = "bayesfactor anova y g##b, random(tries) draws(400) nchains(2) rseed(5)"
    found = session.run(f"{command} saving(effects)")
    summary = session.run("bayesstats summary")
    assert summary.tables["summary"].equals(found.tables["summary"]) and "mid#1" in summary.text
    assert session.run("bayesstats grubin").scalars["rhat_max"] < 1.05
    session.run("bayesgraph trace {sd:tries}, saving(trace.png)")
    saved = bridge.read_chains("effects.dta")
    monkeypatch.setenv("MCMCBRIDGE_THREADS", "1")
    again = session.run(command)
    assert again.tables["models"].equals(found.tables["models"])
    np.testing.assert_array_equal(saved.draws, session.state.draws().draws)
    with pytest.raises(bridge.BridgeError, match="draws without their model"):
        session.run("bayesstats ic")


def test_a_factor_too_large_for_a_number_is_shown_from_its_log(frame, capsys):
    frame.assign(y=frame.x + frame.y / 1e4).to_csv("close.csv")
    assert main(["run", "--json", "--data", "close.csv", "bayesfactor regress y x"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["scalars"]["bf"] is None and found["scalars"]["logbf"] > 1000
    assert "use logbf" in found["notes"][0]
    logs = [math.log(9.999999) + 2000 * math.log(10), -1000 * math.log(10) + 0.1, math.log(0.25)]
    assert list(map(from_log, logs)) == ["1.0000e+2001", "1.1052e-1000", ".25"]
    assert from_log(math.log(1234.5), 0.02) == "1.23e+03"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cor x y", "not a subcommand of bayesfactor"),
        ("ttest", "Write ttest x"),
        ("ttest x y", "Write ttest x"),
        ("ttest x ==", "Write ttest x"),
        ("ttest i.a", "cannot be a factor"),
        ("ttest x, by(a)", "two groups, and a has 3"),
        ("ttest x == y, by(b)", "cannot be combined"),
        ("ttest x, unpaired", "needs two variables"),
        ("ttest x, unequal by(b)", "unequal is not allowed"),
        ("ttest x == 1, mu(2)", "given twice"),
        ("ttest x, mu(inf)", "must be a number"),
        ("ttest x in 1", "needs 2 observations"),
        ("ttest one", "no variation in one"),
        ("ttest x == shifted", "no variation in x - shifted"),
        ("ttest b, by(b)", "no variation in b within groups"),
        ("ttest x, null(1 0)", "a lower and a higher"),
        ("ttest x, null(. .)", "at least one limit"),
        ("ttest x, rscale(0)", "takes medium, wide, ultrawide or a number"),
        ("ttest x, rseed(1)", "needs draws"),
        ("ttest x, draws(1e9)", "Too many numbers"),
        ("tabulate a b", r"plan\(\) is needed"),
        ("tabulate a b, plan(hypergeom)", "2 by 2, not of 3 by 2"),
        ("tabulate a one, plan(joint)", "only one level"),
        ("tabulate a, plan(joint)", "needs two variables"),
        (r"tabulate 1 2 \ 3, plan(joint)", "same number"),
        (r"tabulate 1 2 \ 3 -1, plan(joint)", "whole numbers from 0 up, not -1"),
        (r"tabulate 1 2 \ 3 1e300, plan(joint)", "Too many observations"),
        ("regress y", "no term to test"),
        ("regress y x y", "also among the terms"),
        ("regress y x i.a", "a is a factor"),
        ("regress y x z shifted", "shifted is collinear"),
        ("regress y x one", "one does not vary"),
        ("regress shifted x", "exactly"),
        ("regress y x z in 1/3", "needs 4 observations"),
        ("regress y c.(x z a b w)##c.(tries hits days wait)", "Too many models"),
        ("regress y x, models(some)", "not a choice of models"),
        ("anova y a c.x", "continuous variables"),
        ("anova one a", "does not vary"),
        ("anova twice a b", "exactly"),
        ("anova twice b, random(a)", "exactly"),
        ("anova y a, random(i.x)", "x has one observation at each level"),
        ("anova y a x", "x has fractional values"),
        ("anova y a##x", "x has fractional values"),
        ("anova y a, random(x)", "x has fractional values"),
        ("anova y i.(a x)", "x has one observation at .* no fixed factor"),
        ("anova y i.x#i.z, random(i.x i.z)", "one observation at each level"),
        ("anova y a, random(a#b)", "takes factors"),
        ("anova y a, rscalerandom(1)", "needs random"),
        ("anova y a, rscaleeffects(b(1))", "b, which is not a term"),
    ],
)
def test_bad_input_is_refused_by_name(frame, command, message):
    with pytest.raises(bridge.BridgeError, match=message):
        bayesfactor(command, frame.assign(one=0.1, shifted=frame.x + 0.1, twice=0.2 * frame.a))


def test_the_example_runs(capsys):
    results = bridge.do(ROOT / "examples" / "sleep.do")
    assert results[0].scalars["bf"] == pytest.approx(17.25888, rel=1e-5)
    assert "BF10 = 17.26" in capsys.readouterr().out


def test_stata_gets_r_and_the_draws(new_stata, survey):
    stata, command = new_stata(), "ttest y if z > 45 [fw=w], by(b) draws(300) rseed(1)"
    stata.type(f"bridge bayesfactor {command}")
    expected = bayesfactor(command, survey)
    assert (stata.r["bf"], stata.r["logbf"]) == (expected.bf, expected.logbf)
    stata.type("bridge bayesstats summary {delta}")
    assert stata.r["summary"].values[0, 0] == expected.chains.summary()["mean"]["delta"]
    stata.type("bridge bayesfactor anova y a, random(tries)")
    stata.type("bridge bayesfactor regress y x c.x#c.z days")
    table = bayesfactor("regress y x c.x#c.z days", survey).table
    assert stata.r["models"].values.tolist() == table.to_numpy().tolist()
    assert stata.r["model7"] == table.index[6] and "bf" not in stata.r and "draws" in stata.e


def test_stata_gets_legal_names_for_interactions(new_stata, survey):
    stata, command = new_stata(), "anova y a##b, random(tries)"
    for more, table in (("models(all)", "inclusion"), ("dropone draws(100)", "dropone")):
        shown = stata.type(f"bridge bayesfactor {command} {more}")
        assert sorted(stata.matrix(f"r({table})")[1]) == ["a", "a_b", "b"]
    assert f"a#b {survey.a.nunique()} x {survey.b.nunique()}" in shown
    rows = ["a#b", "a_b", "1.a#b", "y:1.a#2.b", "c.x#c.z"]
    legal = with_legal_names(Table(rows, ["bf"], np.ones((5, 1)))).rows
    assert legal[3:] == rows[3:] and len(set(legal)) == 5 and "#" not in "".join(legal[:3])


def test_an_anova_too_wide_is_refused():
    levels = np.arange(100) % 50
    with pytest.raises(bridge.BridgeError, match="Too many effects"):
        bayesfactor("anova y a#b", pd.DataFrame({"y": np.arange(100), "a": levels, "b": levels}))


def test_the_examples_in_the_help_run(new_stata, stata_data):
    stata = new_stata()
    stata.natives["sysuse"] = lambda stata, name: stata.execute(f'use "{stata_data / name.partition(",")[0]}.dta", clear')  # fmt: skip
    page = Path(ROOT / "stata_ado" / "bridge_bayesfactor.sthlp").read_text()
    lines = re.findall(r"\{phang2\}\{cmd:\. (.*)\}\{p_end\}", page)
    shown = stata.type("\n".join(lines).replace(escaped("{"), "{").replace(escaped("}"), "}"))
    assert shown.count("Number of obs") == sum("bayesfactor" in line for line in lines) > 5
    assert "1.814856" in shown
