"""Do-files, run without Stata."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from conftest import ROOT
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import bridge
from bridge.cli import main
from bridge.formats import reading
from bridge.hosts.dofile import DoFile

SMALL = "clear\nset obs 4\ngenerate x = _n\n"
FIT = "bayesmh x, likelihood(normal(1)) prior({x:}, normal(0,4)) rseed(1)"


def run(text):
    """The runner afterwards, and what it displayed."""
    Path("job.do").write_text(text, "utf-8", newline="")
    shown = []
    do = DoFile(lambda result: None, shown.append)
    do.run_file(Path("job.do"), [])
    return do, "".join(shown).strip()


def test_stored_results_are_listed():
    lists = "ereturn list\nqui bayesstats ess\nret li\nqui count if x > 1\nreturn list"
    shown = [" ".join(x.split()) for x in run(f"{SMALL}{FIT}\n{lists}")[1].splitlines()]
    assert {"e(N) = 4", 'e(depvar) : "x"', "e(cri) : 2 x 1", "r(ess) : 1 x 3"} <= set(shown)
    assert shown[-2:] == ["scalars:", "r(N) = 3"]


def test_the_beta_binomial_example_gives_the_exact_posteriors(capsys):
    assert main(["do", str(ROOT / "examples" / "betabinomial.do"), "--json"]) == 0
    output = capsys.readouterr()
    fits = [json.loads(line) for line in output.out.splitlines()]
    fits = [result for result in fits if result["command"] == "bayesmh"]
    for fit, exact, lml in zip(
        fits, [stats.beta(2, 40), stats.beta(1.5, 28)], [-1.3622, -1.8474], strict=True
    ):
        row = fit["tables"]["summary"]["theta"]
        assert abs(row["mean"] - exact.mean()) < 4 * row["mcse"]
        assert fit["scalars"]["lml"] == pytest.approx(lml, abs=0.02)


def test_the_hurdle_example_is_centred_on_the_maximum_likelihood_estimates():
    (result,) = bridge.do(ROOT / "examples" / "hurdle.do")
    d = pd.read_stata(ROOT / "fixtures" / "hurdle.dta").astype(float)
    some = d[d.hours > 0]

    def misfit(p):
        mean, sd = p[1] + p[0] * some.age / 100, np.exp(p[4])
        amount = stats.norm.logpdf(some.hours, mean, sd) - stats.norm.logcdf(mean / sd)
        return (
            -amount.sum()
            - stats.norm.logcdf(np.sign(d.hours - 1e-9) * (p[3] + p[2] * d.commute)).sum()
        )

    best = optimize.minimize(misfit, np.zeros(5)).x * [0.01, 1, 1, 1, 1]
    table = result.tables["summary"]
    assert list(table.index) == [
        "hours:age",
        "hours:_cons",
        "hours0:commute",
        "hours0:_cons",
        "lnsig",
    ]
    assert (abs(table["mean"] - best) < 0.2 * table.sd).all()
    assert (result.macros["route"], result.scalars["converged"]) == ("translated", 1)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("* one ///\n still one\ndisplay /* a /* b */ c\n */ 1 + /// more\n 2 // last", "3"),
        ('display "http://a /* b */ c" "; d"', "http://a /* b */ c; d"),
        (
            "#delimit ;\n* a comment\n that goes on;\ndisplay 1\n + 2; display 4;\n#d cr\ndisplay 5",
            "3\n4\n5",
        ),
        ("\ufefflocal a 1\r\n\tdi `a'\r\n", "1"),
        ("local a 1+2\nlocal b = 1+2\ndi `a'*2, `b'*2", "5 6"),
        (
            "local i 2\nlocal v2 \"it's\"\nglobal g2 there\ndi \"`v`i'' $g`i' ${g2}x \\$g2 `none'.\"",
            "it's there therex $g2 .",
        ),
        ('local q `"say "hi""\'\ndi `"`q\'"\'', 'say "hi"'),
        ("local l a \"b c\" d\ndi `: word count `l'' \" `: word 2 of `l''\"", "3 b c"),
        ("forvalues i = 1(.5)2 {\ndi `i' _c\n}", "11.52"),
        ("foreach k of numlist 3/1 7 {\nif `k' == 2 continue\ndi `k' _c\n}", "317"),
        ('foreach w in a "b c" {\ndi "<`w\'>" _c\n}', "<a><b c>"),
        ("local i 0\nwhile 1 {\nlocal ++i\nif `i' > 2 {\ncontinue, break\n}\n}\ndi `i'", "3"),
        ('if "`x\'" == "" di 1\nelse di 2', "1"),
        ("quietly {\ndi 1\nnoisily di 2\n}\ndi 3\nexit\ndi 4", "2\n3"),
        (
            "capture use nothing\ndi _rc\ncapture program drop p\ndi _rc\ncapture di 1\ndi _rc",
            "601\n111\n0",
        ),
        ("program p, rclass\nargs a\nreturn scalar b = `a'*2\nend\np 4\ndi r(b)", "8"),
        (
            'di as text "a" _col(4) %6.2f 1/3 _skip(2) %-3s "b" _dup(2) "-" _n %9.0fc 1e4',
            "a    0.33  b  --\n   10,000",
        ),
        (
            SMALL + "matrix x = (1,2\\3,4)\nmatrix V = -x/2 + x*x - I(2)\ndi V[1,1], V[2,1]",
            "5.5 13.5",
        ),
        (SMALL + "matrix input A = (5 6 7)\ngen y = A[1,x]\ndi y[2], y[4]", "6 ."),
        ("forvalues i = 1 3 to 7 {\ndi `i' _c\n}", "1357"),
        (
            SMALL
            + "gen v = .b in 1\ngen w = v\nreplace v = v + 1 in 1\ndi w[1] == .b, w[1] > .a, w[1] == ., v[1] == .",
            "1 1 0 1",
        ),
        (
            f'{SMALL}qui su x\n{FIT.replace(",", " in 2/4,", 1)}\ncount if e(sample)\ndi "[`e(no)\']", r(mean)',
            "3\n[] .",
        ),
        ("di 1/3, ., 2 - 1, sqrt(4)", ".33333333 . 1 2"),
        (
            "matrix A = (1,2\\3,4)\nmatrix B = 2*A'\nmatrix B[1,1] = 9\ndi B[1,2], B[1,1], A[1,1], colsof(A)",
            "6 9 1 2",
        ),
        ('scalar s = "a"\nscalar t = 2\ndi s + "b", t', "ab 2"),
        (SMALL + "gen y = .1\ngen double z = .1\ncount if y == .1\ncount if z == .1", "0\n  4"),
        (SMALL + "gen y = 1 in 1\nreplace y = 2*y[_n-1] if missing(y)\ndi y[4]", "8"),
        (SMALL + "tsset x\ngen y = 1\nreplace y = L.y + x in 2/l\ndi y[_N]", "10"),
        (SMALL + "gen s = sum(x) if x != 2\ndi s[2], s[4]", ". 8"),
        (SMALL + "gen byte b = x/2\ndi b[3]\nreplace b = 1000.5 in 1\ndi b[1]", "1\n1000.5"),
        (
            SMALL + "gen y = x\ndrop if x == 1\nkeep in 2/3\ndrop x\nset obs 3\ndi y[1], y[3], _N",
            "3 . 3",
        ),
        (SMALL + "qui su x if x > 1\ngen z = (x - r(mean))/r(sd)\ndi z[4], `r(N)'", "1 3"),
        (
            SMALL
            + "gen d = x - 1\nqui stset x, failure(d == 1 2) scale(2) enter(time 1)\ndi _st[1], _d[2], _d[4], _t[4], _t0[4]",
            "0 1 0 2 .5",
        ),
    ],
)
def test_the_language(text, shown):
    assert run(text)[1] == shown


def test_set_seed_repeats_data_and_fits():
    text = "clear\nset obs 2000\nset seed 4\ngen x = rnormal(1, 2)\ngen k = rbinomial(3, .5)\nscalar u = runiform()\n"
    first, second = (run(text + FIT.removesuffix("rseed(1)"))[0] for _ in range(2))
    assert (first.state.estimates.chains.draws == second.state.estimates.chains.draws).all()
    assert stats.kstest(first.data.columns["x"].values, stats.norm(1, 2).cdf).pvalue > 0.001
    assert first.data.columns["k"].values.mean() == pytest.approx(1.5, abs=0.08)


def test_import_delimited_follows_stata():
    Path("d.csv").write_text("Dose,Group\n0.1,a\n0.2,b\n")
    assert (
        run('import delimited using "d", clear\ncount if dose == float(.1) & group == "a"')[1]
        == "1"
    )
    assert run("import delimited d.csv, case(preserve) asdouble\ncount if Dose == .1")[1] == "1"


def test_scalars_matrices_and_results_reach_options_and_come_back():
    do, shown = run(
        SMALL + "scalar m = 0\nmatrix V = (1, 0 \\ 0, 4)\nmatrix start = (2)\n"
        "bayesmh x, likelihood(normal(V[1,1])) prior({x:}, normal(m, V[2,2])) initial({x:} start) rseed(1)\n"
        "matrix b = e(b)\ndi e(N), e(cmd), b[1,1] == _b[_cons], e(cri)[1,1] < _b[x:_cons]"
    )
    assert shown == "4 bayesmh 1 1"
    assert do.state.posted.tables["summary"].equals(
        run(SMALL + FIT)[0].state.posted.tables["summary"]
    )


def test_estimates_are_stored_saved_and_read_back_whole():
    do, shown = run(
        f"{SMALL}{FIT}\nestimates store one\nest save one\n{FIT.replace(',4)', ',.01)')}\n"
        "di _b[_cons] < 1\nestimates restore one\ndi _b[_cons] > 2"
    )
    assert shown == "1\n1"
    later = bridge.Session()
    later.run("estimates use one")
    assert later.run("bayesmh, hpd").text == do._session.run("bayesmh, hpd").text
    with pytest.raises(bridge.BridgeError, match="already exists"):
        later.run("estimates save one")


def test_a_fit_that_has_not_converged_warns_even_quietly_and_stops_nothing(capsys):
    Path("job.do").write_text(f"args n\n{SMALL}quietly {FIT} mcmcsize(`n')\ndisplay e(converged)\n")
    assert main(["do", "job", "20"]) == 3
    output = capsys.readouterr()
    assert (output.out, "has not converged" in output.err) == ("0\n", True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "/* a\nb */\n\nregress y ///\n x",
            r"job.do, line 4 \(regress y x\): Command regress is not supported",
        ),
        ("#delimit ;\ndi 1;\n\n egen\n m = mean(x);", r"line 4 \(egen m = mean\(x\)\)"),
        ("forvalues i = 1/2 {\n  capture sort x\n}", "line 2 .*Command sort"),
        (f"{SMALL}capture {FIT} redefine(a)", "redefine of bayesmh is not supported"),
        ("program p\n  tabulate x\nend\np", "line 2 .*tabulate"),
        ("mata:\nif (1) {\n} else {\n}\nend", "line 1 .*Command mata"),
        (SMALL + "by x: gen y = 1", "Command by"),
        (SMALL + "gen x = 1", "line 4 .*already defined"),
        (SMALL + 'gen s = "a"', "text"),
        (SMALL + "gen y = strlen(x)", "strlen"),
        (SMALL + "replace X = 1", "X not found. Did you mean x"),
        (SMALL + "gen one = 1\nstset x, id(one)", "several records"),
        (SMALL + "matrix x = (1, 2)\nmatrix y = exp(x)", "use of the matrix x"),
        (f"{SMALL}{FIT}\nmatrix y = e(nothing)", "not found"),
        (f"{SMALL}{FIT}\ndrop in 1\ncount if e(sample)", "rows have changed"),
        ("if 1 {\ndi 1", "line 1 .*} that closes this is missing"),
        ("if 1 {\n} else {\n}", "line 2 .*must stand alone"),
        ("di 1\nelse di 2", "follows no if"),
        ("program p\ndi 1", "end that closes this is missing"),
        ("di 1 /* open", "never closed"),
        ("#delimit ;\ndi 1", "semicolon"),
        ("set varabbrev off", "set varabbrev is not supported"),
        ("exit 7", "return code 7"),
        ("global a \\$a \\$a\ndi $a", "Too many characters"),
        ("forvalues i = 1/1e12 {\n}", "Too many turns"),
    ],
)
def test_anything_else_stops_with_the_file_and_the_line(text, message):
    with pytest.raises(bridge.BridgeError, match=message):
        run(text)


SAMPLE = (
    SMALL
    + "program p\nargs a\nforeach v of varlist x {\nif `a' > 1 di %4.1f `v'[2] \"k\"\nelse {\n"
    "replace `v' = rnormal(0, 1) in 1/2\n}\n}\nend\nmatrix M = J(2, 2, 1)\nlocal n : word count a b\np `n'\np M[1,1]\n"
)


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(st.integers(0, len(SAMPLE)), st.sampled_from([*"`'\"{}()[]$,.=/\\ \n;*-", ""])),
        max_size=3,
    )
)
def test_a_mangled_do_file_runs_or_gets_a_message(edits):
    text = SAMPLE
    for place, character in edits:
        text = text[:place] + character + text[place + 1 :]
    try:
        run(text)
    except bridge.BridgeError as error:
        assert edits and "job.do, line" in str(error)


@pytest.mark.parametrize("large", [False, True])
def test_extended_missing_values_in_a_file_stay_apart(large, monkeypatch):
    monkeypatch.setattr(reading, "SMALL_FILE_BYTES", 0 if large else 10**9)
    frame = pd.DataFrame({"v": [1, "a", "z", np.nan]}, dtype=object)
    pyreadstat.write_dta(frame, "d.dta", missing_user_values={"v": ["a", "z"]})
    counts = run("use d\ncount if v == .\ncount if v > .\ncount if v == .z\ncount if missing(v)")[1]
    assert counts.split() == ["1", "2", "1", "3"]


def test_the_other_programs_of_an_ado_file_are_its_own():
    for name in ("one", "two"):
        Path(f"{name}.ado").write_text(f'program {name}\nSay\nend\nprogram Say\ndi "{name}"\nend\n')
    assert run('program Say\ndi "mine"\nend\none\ntwo\none\nSay')[1].split() == [
        "one",
        "two",
        "one",
        "mine",
    ]
