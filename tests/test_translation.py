"""Evaluators become graphs that give Stata's values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from evaluators import CASES
from helpers import assert_gradient_matches, assert_kernels_match, fit, model_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import special, stats
from standin import Stata

import bridge
from bridge.evaluators.contract import Contract
from bridge.evaluators.host import Host
from bridge.evaluators.stata.translate import StataProgram
from bridge.formats.dataset import from_frame
from bridge.graph.evaluate import evaluate, operation_count
from bridge.graph.nodes import Graph
from bridge.model.declarations import declare
from bridge.model.variables import Variables
from bridge.syntax.bayesmh import parse_bayesmh
from bridge.threads import numerical_work

TWO_SCALARS = "y, noconstant llevaluator(own, parameters({a} {b})) prior({a b}, flat)"


def translated(data, source, model):
    statement = parse_bayesmh(model).model
    Path(f"{statement.program}.ado").write_text(source + "\n")
    with numerical_work():
        declared = declare(statement, Variables(from_frame(data)))
        outputs = StataProgram(Contract(statement, declared), Host()).translate().literal
    return Graph(declared.parameters.point, (outputs[0] + outputs[1],))


def program(body):
    return f"program own\nargs out a b\n{body}\nend"


def value_of(body, a=2.0, b=-3.0):
    graph = translated(
        pd.DataFrame({"y": [1.0, 2, 4], "m": [np.nan, 0, 5]}), program(body), TWO_SCALARS
    )
    value = evaluate(graph, np.array([[a, b]]))[0][0]
    return value if np.isfinite(value) else np.nan


@pytest.mark.parametrize("name", CASES)
def test_a_translation_equals_the_density_written_independently(survey, name):
    case = CASES[name]
    graph = translated(survey, case.source, case.model)
    points = case.centre + np.random.default_rng(1).uniform(-0.3, 0.3, (12, len(case.centre)))
    expected = [case.density(survey, *point) for point in points]
    np.testing.assert_allclose(evaluate(graph, points)[0], expected, rtol=0, atol=1e-10)
    assert_kernels_match(graph, points)
    if name != "absfit":
        assert_gradient_matches(graph.outputs[0], graph.point, points[:3])


def test_the_hurdle_evaluator_costs_little_more_than_the_same_model_in_llf(survey):
    written = model_of(
        survey,
        "hours, likelihood(llf(cond(hours > 0, lnnormalden(hours, {m:x, xb}, exp({s})) "
        "- lnnormal({m:}/exp({s})) + lnnormal({g:w, xb}), lnnormal(-{g:})))) prior({m:} {g:} {s}, flat)",
    )
    own = operation_count(translated(survey, *CASES["hurdle_ll"][:2]))
    assert own < 1.15 * operation_count(Graph(written.parameters.point, (written.log_likelihood,)))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("scalar `out' = 1/exp(400*`a')", np.nan),
        ("scalar `out' = normal(ln(`a' - 2))", np.nan),
        ("scalar `out' = ln(`a' - 2) > 5", 1),
        ("scalar `out' = ln(1 - normal(4.5*`a'))", np.nan),
        ("scalar `out' = ln(1 - invlogit(20*`a'))", np.nan),
        ("scalar `out' = ln(normalden(20*`a'))", np.nan),
        ("scalar `out' = ln(normalden(19*`a'))", stats.norm.logpdf(38)),
        ("scalar `out' = ln(normalden(0, 0, `b'))", np.nan),
        ("scalar `out' = ln(exp(`b'*300))", np.nan),
        ("scalar `out' = max(1/(`a' - 2), `b')", -3),
        ("scalar `out' = -`a'^2 + 2^`a'^3", 60),
        ("scalar `out' = `b'^2", 9),
        ("local c = `b'\nscalar `out' = `c'^2", -9),
        ("local c 1 + `a'\nscalar `out' = `c'*3", 7),
        ("scalar `out' = `a'*y", 2),
        ("scalar m = 7\nscalar `out' = missing(m) + scalar(m)*`a'", 15),
        ("gen v = `a'/3\nscalar `out' = v[2]", float(np.float32(2 / 3))),
        ("gen v = 0\nreplace v = `a'/3\nscalar `out' = v", float(np.float32(2 / 3))),
        ("gen byte v = `b'*y/2\nsu v\nscalar `out' = r(sum)", -10),
        ("gen double v = `a'*m\nsu v\nscalar `out' = r(sum) + r(N)/10", 10.2),
        ("gen double v = ln(y - `a')\nsu v\nscalar `out' = r(sum) + r(N)", np.log(2) + 1),
        ("gen double v = `a'*y\nsu v\nscalar `out' = r(Var) + r(mean)", 28 / 3 + 14 / 3),
        ("gen double v = `a'*y\nsu v [fw=y] if m > 0\nscalar `out' = r(sum) + r(N)", 39),
        ("gen double v = sum(`a'*m)\nscalar `out' = v[_N]", 10),
        ('di as error 1\nscalar `out\' = $MH_p[1, "b"] + colnumb($MH_p, "b")', -1),
        ("gen double v = $MH_p[1, y]\nsu v\nscalar `out' = r(sum)", -1),
        ("count if y > `a'\nscalar `out' = r(N)", 1),
        ("gen double v = `a' if y > 9\nsu v\nscalar `out' = r(sum) + missing(r(mean))", 1),
        ("if `a' > 1 local k 3\nelse local k 4\nscalar `out' = `k'", 3),
        ("if `a' < 0 scalar `out' = 1\nelse if `b' < 0 scalar `out' = 2\nelse scalar `out' = 3", 2),
        (
            "scalar `out' = 1\nif `a' > 1 {\nif `b' > 0 exit\nscalar `out' = 2\nexit\n}\nscalar `out' = 3",
            2,
        ),
        ("if ln(`b') scalar `out' = 1\nelse scalar `out' = 2", 1),
        ("matrix M = (`a', 1 \\ 0, `b')\nscalar `out' = M[2,2]*rowsof(M) + missing(M[3,1])", -5),
        (
            "scalar `out' = 0\nforeach v of varlist y m {\nif `v'[3] > 4 continue\nscalar `out' = `out' + `a'\n}",
            2,
        ),
        ("local i 0\nscalar `out' = 1\nwhile `++i' <= 3 {\nscalar `out' = `out'*`a'\n}", 8),
    ],
)
def test_statas_own_rules(body, expected):
    assert value_of(body) == pytest.approx(expected, rel=1e-14, nan_ok=True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("tempvar v\nchurdle linear y", r"own.ado, line 4 \(churdle linear y\): Command churdle"),
        ("replace y = `a'", "line 3.*changes the data"),
        ("gen v = `a'\nreplace v = v[_n-1]*2", "line 4.*its own earlier rows"),
        ("gen v = sum(`a'*y)\nscalar `out' = v[2]", "running sum"),
        ("args out a b c\nscalar `out' = max(`a', `c')", "Cannot read"),
        ("gen v = `a'*y\nsu v\nscalar `out' = r(max)", r"r\(max\) depends on the parameters"),
        ("while `a' > 0 {\n}", "loop goes on depends on a parameter"),
        ("global calls = 0$calls + 1\nscalar `out' = `a'", "keeps calls from one call"),
        ("scalar `out' = runiform()", "runiform"),
        (
            "if `a' > 0 local v y\nelse local v m\nscalar `out' = `v'",
            "`v' depends on the parameters",
        ),
        ('local c = `a\'\nscalar `out\' = "`c\'" == "."', "used as text"),
        ("capture egen v = total(y)\nscalar `out' = `a'", "Command egen"),
        ("forvalues i = 1/1000000 {\nscalar `out' = `a'\n}", "Too many statements"),
        ("own `out' `a' `b'", "Too many programs"),
        ("scalar other = `a'", "never sets its first argument"),
        ("scalar `out' = `a'*Y", "Variable Y not found. Did you mean y"),
    ],
)
def test_what_is_not_understood_exactly_is_refused(body, message):
    with pytest.raises(bridge.BridgeError, match=message):
        value_of(body)


def _expressions(leaves):
    def wider(inner):
        symbols = st.sampled_from(["+", "-", "*", "/", "^", "<", ">=", "==", "!=", "&", "|"])
        names = st.sampled_from("exp ln sqrt abs normal invlogit normalden int missing - !".split())
        return (
            st.builds("({}) {} ({})".format, inner, symbols, inner)
            | st.builds("{}({})".format, names, inner)
            | st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner)
            | st.builds("cond({}, {}, {})".format, inner, inner, inner)
        )

    return st.recursive(st.sampled_from(leaves), wider, max_leaves=4)


SCALARS = ["`a'", "`b'", "scalar(s)", "0", "2", "400", "."]
ROWS = _expressions([*SCALARS, "y", "m", "u", "v"])
STATEMENT = st.one_of(
    st.builds("replace {} = {} if {}".format, st.sampled_from("uv"), ROWS, ROWS),
    st.builds("replace {} = {}".format, st.sampled_from("uv"), ROWS),
    st.builds(
        "summarize u if {}, meanonly\nscalar s = {}".format,
        ROWS,
        st.sampled_from(["r(sum)", "r(N)", "r(mean)"]),
    ),
    st.builds("scalar s = {}".format, _expressions(SCALARS)),
)
BRANCH = st.builds(
    "if {} {{\n{}\n{}\n}}\nelse {{\n{}\n}}".format,
    _expressions(SCALARS),
    STATEMENT,
    st.sampled_from(["", "exit"]),
    STATEMENT,
)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.lists(STATEMENT | BRANCH, min_size=1, max_size=4), st.booleans())
def test_random_programs_give_the_stand_ins_values(statements, guarded):
    total = "cond(r(N) < $MH_n, ., r(sum))" if guarded else "r(sum)"
    source = program(
        "generate double u = y*`a'\ngenerate float v = `b'\nscalar s = 1\nscalar `out' = `a'\n"
        + "\n".join(statements)
        + f"\nreplace u = u + v\nsummarize u, meanonly\nscalar `out' = `b' + {total}"
    )
    data = pd.DataFrame({"y": [1.0, -2, 0.5], "m": [np.nan, 0, 5]})
    points = np.array([[1.5, -0.25], [0, 2], [-3, 0]])
    try:
        found = evaluate(translated(data, source, TWO_SCALARS), points)[0]
    except bridge.BridgeError as error:
        assert "never sets" in str(error)
        found = np.full(3, np.nan)
    for (a, b), value in zip(points, found, strict=True):
        stata = Stata(".", ".")
        stata.data, stata.rows = {name: data[name].to_numpy() for name in data}, 3
        stata.globals["MH_n"], stata.scalars = "3", {"p1": a, "p2": b}
        stata.type("own result p1 p2")
        value = value if np.isfinite(value) else np.nan
        assert value == pytest.approx(stata.scalars["result"], rel=1e-9, nan_ok=True)


def test_a_posterior_evaluator_gives_the_exact_posterior_and_no_dic(survey):
    Path("whole.ado").write_text(CASES["whole"].source + "\n")
    result, chains = fit(survey, f"{CASES['whole'].model} rseed(1)")
    exact, _ = fit(
        survey, "y x, likelihood(normal({v})) prior({y:}, flat) prior({v}, jeffreys) rseed(1)"
    )
    own, other = result.tables["summary"], exact.tables["summary"]
    assert (abs(own["mean"] - other["mean"]) < 4 * np.hypot(own.mcse, other.mcse)).all()
    assert result.scalars["lml"] == pytest.approx(exact.scalars["lml"], abs=0.02)
    assert np.isnan(result.scalars["dic"]) and np.isnan(chains.log_likelihood).all()
    assert (
        result.macros["route"] == "translated"
        and "Posterior:\n  y ~ whole(xb_y,{v})" in result.text
    )


@pytest.mark.parametrize("verb", ["replace", "generate double"])
def test_a_posterior_by_observation_keeps_its_prior_apart(survey, verb):
    Path("parts.ado").write_text(
        f"program parts\nargs lnfj lnprior\n{verb} `lnfj' = lnnormalden($MH_y - $MH_xb)\n"
        "scalar `lnprior' = lnnormalden($MH_b[1,1], 3)\nend\n"
    )
    own = bridge.bayesmh("y", data=survey, evaluator="parts", rseed=1)
    exact, _ = fit(survey, "y, likelihood(normal(1)) prior({y:}, normal(0,9)) rseed(1)")
    assert own.scalars["dic"] == pytest.approx(exact.scalars["dic"], abs=0.15)
    assert own.scalars["lml"] == pytest.approx(exact.scalars["lml"], abs=0.02)


UNGUARDED = """program own
    args out xb
    tempvar l
    generate double `l' = cond($MH_y, ln(invlogit(`xb')), ln(1 - invlogit(`xb')))
    summarize `l', meanonly
    scalar `out' = r(sum)
end
"""


SPLIT = "summarize `l' if `xb' < 0\nscalar `out' = r(sum)\nsummarize `l' if `xb' >= 0\nscalar `out' = `out' + r(sum)\nend\n"


@pytest.mark.parametrize(
    "source",
    [
        UNGUARDED,
        UNGUARDED.replace(", meanonly", " if !missing(`l')"),
        UNGUARDED.replace(", meanonly", " if `l' < ."),
        UNGUARDED.partition("summarize")[0] + SPLIT,
    ],
)
@pytest.mark.parametrize("prior", ["flat", "normal(0,1e6)"])
def test_a_sum_that_loses_rows_far_away_does_not_draw_the_chain_there(frame, prior, source):
    Path("own.ado").write_text(source)
    own, _ = fit(frame, f"sick x, llevaluator(own) prior({{sick:}}, {prior}) rseed(1)")
    exact, _ = fit(frame, f"sick x, likelihood(logit) prior({{sick:}}, {prior}) rseed(1)")
    assert own.scalars["converged"]
    assert own.scalars["lml"] == pytest.approx(exact.scalars["lml"], abs=0.02)


def test_a_sum_that_loses_rows_near_the_posterior_is_followed_as_written():
    Path("own.ado").write_text(
        "program own\nargs out a\ngen double v = -y if y > `a'\nsu v\nscalar `out' = r(sum)\nend\n"
    )
    data = pd.DataFrame({"y": [0.5, 1.0]})
    result, chains = fit(
        data, "y, nocons llevaluator(own, parameters({a})) prior({a}, normal(0,1)) rseed(1)"
    )
    masses = np.diff(special.ndtr([-np.inf, 0.5, 1, np.inf])) * np.exp([-1.5, -1, 0])
    assert (chains.draws > 1).mean() == pytest.approx(masses[2] / masses.sum(), abs=0.03)
    assert "followed as written" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("y x, llevaluator(absent) prior({y:}, flat)", "put it in absent.ado"),
        ("sick x [fw=w], llevaluator(own) prior({sick:}, flat)", "never reads .MH_w"),
        ("sick x, llevaluator(own)", r"No prior for \{sick:x\}"),
        ("sick x, evaluator(own) prior({sick:}, flat)", "evaluator and prior cannot be combined"),
        ("sick x, llevaluator(own) likelihood(logit)", "cannot be combined"),
        ("sick x, llevaluator(own, callback) prior({sick:}, flat)", "needs a running Stata"),
        ("sick x, llevaluator(own, parameters({S,m}))", "matrix parameter"),
        ("sick x, llevaluator(own, predict)", "predict of llevaluator.. is not supported"),
        ("(y x) (y z), llevaluator(own)", "Two equations are named y"),
        (
            "(y x, likelihood(logit)) (b z), llevaluator(own)",
            "No prior for {b:z}",
        ),
        ("(y x if b) (b z), llevaluator(own)", "put them last"),
    ],
)
def test_bad_evaluator_commands(frame, model, message):
    Path("own.ado").write_text(UNGUARDED)
    with pytest.raises(bridge.BridgeError, match=message):
        fit(frame, model)


def test_a_chain_that_lost_rows_draw_far_off_has_not_converged(frame):
    Path("own.ado").write_text(UNGUARDED.replace("invlogit", "exp"))
    result, _ = fit(
        frame, "sick x, llevaluator(own) prior({sick:}, normal(0,100)) mcmcsize(500) rseed(1)"
    )
    assert not result.scalars["converged"] and "r(N) < $MH_n" in " ".join(result.text.split())
