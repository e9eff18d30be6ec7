"""Bad input gets one message that names the cause, exit status 2, and no file."""

from pathlib import Path

import pytest

from bridge.cli import main

N = "likelihood(normal({var}))"
P = "prior({y:}, flat) prior({var}, jeffreys)"
CASES = [
    (f"y vists, {N} {P}", "Variable vists not found. Did you mean visits?"),
    (f"y x q*, {N} {P}", "No variable matches q*"),
    (f"y x, {N} prior({{y:}}, flat)", "No prior for {var}"),
    (f"y x z, {N} prior({{y:x}}, flat) prior({{var}}, jeffreys)", "No prior for {y:z} and {y:_cons}"),
    (f"y x, {N} {P} prior({{y:x}}, normal(0,1))", "{y:x} has two priors, flat and normal(0,1)"),
    (
        "y x, likelihood(normal({sigma2})) prior({y:}, flat) prior({sigam2}, igamma(1,1))",
        "{sigam2} has a prior but is not in the model. Did you mean {sigma2}?",
    ),
    (f"y x, {N} {P} prior({{y:days}}, flat)", "{y:days} has a prior but is not in the model"),
    (f"y x, {N} {P} prior({{other}}, flat)", "{other} has a prior but is not in the model"),
    (f"sick x, {N} prior({{sik:}}, flat)", "no such equation. Did you mean {sick:}?"),
    (f"y x, likelihood(nromal({{var}})) {P}", "nromal is not a likelihood. Did you mean normal?"),
    (f"y x, {N} prior({{y:}}, nomal(0,1))", "nomal is not a prior distribution. Did you mean normal?"),
    (f"y x, {N} prior({{y:}}, normal(0))", "normal takes 2 arguments (mean, var), not 1"),
    (f"y x, {N} prior({{y:}}, normal(0,-1))", "In normal(0,-1), var must be positive, but is -1"),
    (f"y x, {N} prior({{y:}}, normal(0,rate=1))", "there is no rate="),
    (f"y x, {N} prior({{y:}}, uniform(2,1))", "lower limit must be below the upper"),
    (f"y x, {N} prior({{y:}}, normal(0,days))", "an argument is a variable"),
    (f"y x, {N} {P} iter(500)", "Option iter is not allowed with bayesmh. Did you mean mcmcsize?"),
    (f"y x, {N} {P} mcmcsiz(5) burnn(3)", "Option burnn is not allowed with bayesmh. Did you mean burnin?"),
    (f"y x, {N} {P} mcmcsize(-5)", "mcmcsize() needs a whole number"),
    (f"y x, {N} {P} mcmcsize(1e9)", "Too many draws to keep"),
    (f"y x, {N} {P} rseed(1) rseed(2)", "more than once"),
    (f"y x, {N} {P} clevel(.95)", "clevel() needs a number between 10 and 99.99"),
    (f"y x, {N} {P} method(gibs)", "method(gibs) is not known"),
    (f"y x, {N} {P} init3({{var}} 1) nchains(2)", "init3() names no chain"),
    (f"y x, {N} {P} initial({{vra}} 1)", "{vra} has an initial value but is not in the model"),
    (f"y x, {N} {P} initial({{var}})", "each followed by a value"),
    (f"y x, {N} {P} initrandom", "initrandom cannot draw from the prior flat"),
    (f"y x, {N} {P} block({{var}}) block({{var}})", "{var} is in two blocks"),
    (f"y x, {N} {P} reffects(a)", "No prior for {y:i.a}"),
    (f"y x U[a], {N} {P}", "No prior for {var_U}"),
    ("y x, likelihood(ologit) prior({y:}, flat)", "Too many levels of the outcome y"),
    (f"y x [aweight=w], {N} {P}", "only frequency weights"),
    (f"y x [fweight=days], {N} {P}", "Frequency weights must be whole numbers"),
    (f"y x, {N} prior({{y:}}, flat", "This ( is never closed"),
    (f"y x if x >, {N} {P}", 'Cannot read the expression "x >"'),
    (f"y = (lnn(x)*{{a}}), {N} {P}", "Function lnn() is unknown or not supported. Did you mean ln()?"),
    (f"y L.x, {N} {P}", "run tsset first"),
    (f"y i.x, {N} {P}", "Factor variable x must hold whole numbers"),
    (f"y ib9.a, {N} {P}", "base level 9 of a is not in the sample"),
    (f"y name, {N} {P}", 'Variable name holds text, such as "abc"'),
    (f"y x if b = 1, {N} {P}", "write == to test for equality"),
    (f"y x {N} {P}", "A comma is needed before the options"),
    (f"y x, {P}", "likelihood() is required"),
    (f"y x, likelihood(normal({{var}}), exposure(z)) {P}", "exposure() is not allowed"),
    ("y x, likelihood(poisson) prior({y:}, flat)", "the outcome y must be a whole number from 0 up"),
    ("y x, likelihood(lognormal(1)) prior({y:}, flat)", "the outcome y must be positive"),
    ("a x, likelihood(logit) prior({a:}, flat)", "the outcome a must be 0 or 1"),
    ("days x, likelihood(probit) prior({days:}, flat)", "the outcome days must be 0 or 1"),
    ("hits, likelihood(dbinomial({p},2)) prior({p}, beta(1,1))", "at most the number of trials"),
    ("sick x, likelihood(dbernoulli({p})) prior({p}, beta(1,1))", "takes no regressors"),
    ("visits, likelihood(poisson, exposure(x)) prior({visits:}, flat)", "exposure x must be positive"),
    ("sick x, likelihood(logit) prior({sick:}, flat) method(conjugate)", "method(conjugate) needs"),
    (f"y x if x > 99, {N} {P}", "No observations are left: none satisfies if x > 99"),
    (f"y x blank, {N} {P}", "No observations are left: each has a missing value, in blank"),
    (f"y x in 1/999, {N} {P}", "the data have 150 observations"),
    (f"y x, {N} prior({{y:}}, flat) prior({{var}}, uniform(-2,-1))", "No feasible start: the model needs {var}"),
    (
        "y, likelihood(llf(ln(y*exp({a})))) prior({a}, normal(0,1))",
        "No feasible start in 500 random tries: the likelihood of observation",
    ),
    ("y = ({a}*ln(b)), likelihood(normal(1)) prior({a}, flat)", "depends only on data is missing"),
    (f"y x, likelihood(normal(var)) {P}", "write {var} with its braces"),
    ("visits, likelihood(poisson) exposure(days)", "exposure() goes inside likelihood()"),
    ("y, likelihood(normal(1)) prior({y:_cons}, density(-1))", "prior({y:_cons}, density(-1)) is zero"),
    (f"y x, {N} {P} initial({{var}} -1) search(off)", "with search(off): prior({var}, jeffreys) is zero"),
    (f"y = ({'(' * 99}{{a}}{')' * 99}), {N}", "Too many brackets inside one another"),
    (f"y L(1/99999999).x, {N} {P}", "Too many numbers"),
]  # fmt: skip


@pytest.fixture
def refused(frame, capsys):
    frame.assign(name="abc", blank=float("nan")).to_csv("data.csv", index=False)

    def run(*commands, data="data.csv"):
        before = sorted(Path().iterdir())
        assert main(["run", "--data", data, *commands]) == 2
        out, err = capsys.readouterr()
        assert (out, err.count("\n"), sorted(Path().iterdir())) == ("", 1, before)
        return err

    return run


@pytest.mark.parametrize(("command", "message"), CASES, ids=[message for _, message in CASES])
def test_bad_command(refused, command, message):
    assert message in refused("bayesmh " + command.replace(", ", ", saving(out) ", 1))


def test_other_commands(refused):
    assert "Did you mean bayesmh?" in refused("baysmh y x")
    assert "Did you mean bayes: regress?" in refused("reg y x")
    assert "Did you mean bayespredict?" in refused("predict p")
    assert "double quotes" in refused("'bayes:")
    assert "bayes: sureg is not supported" in refused("bayes: sureg y x")
    assert "no results to replay" in refused("bayesmh, hpd")
    assert "repeats the value" in refused("tsset a")
    assert "no folder" in refused(f"bayesmh y x, {N} {P} saving(absent/out)")
    assert "chains are saved as" in refused(f"bayesmh y x, {N} {P} saving(out.xlsx)")


@pytest.mark.parametrize("version", [114, 117, 118])
@pytest.mark.parametrize("share", [0, 0.001, 0.05, 0.5, 0.999])
def test_truncated_dta(refused, frame, version, share):
    frame.to_stata("whole.dta", version=version, write_index=False)
    whole = Path("whole.dta").read_bytes()
    Path("cut.dta").write_bytes(whole[: int(share * len(whole))])
    assert "cut.dta is" in refused(f"bayesmh y x, {N} {P}", data="cut.dta")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"y,x,z\n1,2,3\n4,5,6\n7,8", "cut short: its last line has 2 of 3 fields"),
        (b"y,x\n1,2\n3,4\n5,6,7\n8,9\n", "not a regular table"),
        (b"", "is empty"),
        (b"y,x\n", "no rows"),
        (b"1,2\n3,4\n", "no row with a name for each of its 2 columns"),
        (b'y,x,n\n1,2,"5 inch\n3,4,b\n5,6,ok"\n7,8,c\n', "stray quotation mark in column n"),
        (b"y,x,x\n1,2,3\n", "2 columns have that name"),
        (b"y,x\n1,2\n3,4%\n", '"4%" in observation 2'),
        (b"y\tx\n1\t1,234\n2\t5,678\n", '"1,234" could mean 1.234 or 1234'),
        (b"y,x\n1,inf\n2,3\n", "x is infinite in observation 1"),
        (b"y,x\0\xfc\x01\n1,2\n3,4\n", "not plain text"),
    ],
)
def test_bad_csv(refused, content, message):
    Path("bad.csv").write_bytes(content)
    assert message in refused(f"bayesmh y x, {N} {P}", data="bad.csv")


def test_absent_or_foreign_file(refused):
    assert "File absent.dta not found" in refused("bayesmh", data="absent.dta")
    Path("text.dta").write_text("y,x\n1,2\n")
    assert "not a Stata dataset" in refused("bayesmh", data="text.dta")
