"""R as a host and as a language for evaluators. r_pkg/tests has the package's own tests."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT
from helpers import fit, pages_with
from standin import Stata

import bridge
from bridge.cli import main
from bridge.evaluators.r import session as r_session
from bridge.formats.files import read_data
from bridge.formats.r_objects import Language, RVector, Symbol, serialised
from bridge.formats.r_parser import read_objects
from bridge.syntax.bayesmh import OPTIONS

FUNCTIONS = ROOT / "tests" / "r_functions.R"


def names_of(group):
    body = re.search(rf"^{group} <- list\((.*?)^\)", FUNCTIONS.read_text(), re.M | re.S)[1]
    return re.findall(r'^  "?([\w <-]+?)"? = ', body, re.M)


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a library (é)")
    assert main(["install", "r", "--dir", str(folder)]) == 0
    return folder


def r_command(code, library=None):
    Path("job.R").write_text(("library(mcmcbridge)\n" if library else "") + code)
    environment = {k: v for k, v in os.environ.items() if k != "MCMCBRIDGE_ENGINE"}
    return {
        "args": ["Rscript", "job.R"],
        "env": environment | {"R_LIBS": str(library)},
        "text": True,
    }


def in_r(code, library=None):
    done = subprocess.run(**r_command(code, library), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


# The posterior's moments and mass by a grid over it, using nothing but R and the function itself.
ON_A_GRID = """
user <- users[["%s"]]
fit <- do.call(bayesmh, c(list(evaluator = user$fun, init = user$init, rseed = 1, mcmcsize = 2500), user$more))
own <- user$more[!names(user$more) %%in%% c("negate", "lower", "upper")]
d <- length(user$init)
steps <- if (d == 2) seq(-9, 9, 0.3) else seq(-7, 7, 1)
root <- chol(vcov(fit))
grid <- sweep(as.matrix(expand.grid(rep(list(steps), d))) %%*%% root, 2, coef(fit), "+")
inside <- function(p) all(p > user$more$lower, p < user$more$upper)
heights <- apply(grid, 1, function(p) {
  if (!inside(p)) return(-Inf)
  value <- suppressWarnings(do.call(user$fun, c(list(setNames(p, names(user$init))), own)))
  sum(if (is.list(value)) value$LP else value) * if (isTRUE(user$more$negate)) -1 else 1
})
weights <- exp(heights - max(heights, na.rm = TRUE))
weights[is.na(weights)] <- 0
exact <- colSums(grid * weights) / sum(weights)
lml <- log(sum(weights) * diff(steps)[1]^d * det(root)) + max(heights, na.rm = TRUE)
stopifnot(fit$converged, (fit$macros$route == "translated") == user$translated)
cat("\\n", max(abs(coef(fit) - exact) / summary(fit)$mcse), fit$scalars$lml - lml)
"""


@pytest.mark.parametrize("name", names_of("users"))
def test_the_functions_that_users_write_sample_correctly(library, name):
    shown = in_r(f'source("{FUNCTIONS}")\n{ON_A_GRID % name}', library)
    errors, lml = map(float, shown.split()[-2:])
    assert errors < 4 and abs(lml) < 0.05


def test_translations_equal_r_itself_and_the_rest_say_why_not(library):
    shown = in_r(
        f"""source("{FUNCTIONS}")
        for (name in names(c(styles, untranslatable))) {{
          fun <- c(styles, untranslatable)[[name]]
          fit <- suppressMessages(bayesmh(evaluator = fun, init = c(.1, .2), lower = -3, upper = 3, mcmcsize = 600, rseed = 1))
          own <- apply(as.matrix(fit)[1:50, ], 1, function(p) sum(fun(unname(p))))
          cat(name, max(abs(own - fit$stored$log_posterior[1:50])), grep("^Evaluator", fit$notes, value = TRUE), "\\n", sep = "|")
        }}""",
        library,
    )
    rows = [line.split("|") for line in shown.splitlines()]
    assert [row[0] for row in rows] == names_of("styles") + names_of("untranslatable")
    for name, error, route, _ in rows:
        assert float(error) < 1e-10, name
        assert "was translated" in route if name in names_of("styles") else name in route


def test_loops_over_rows_are_not_unrolled(library):
    """Unrolled, these would pass the limit on steps and be called back."""
    text = FUNCTIONS.read_text().replace("n <- 120", "n <- 30000")
    shown = in_r(
        f"""{text}
        for (fun in styles[c("accumulate", "fill", "grown", "applied", "by_factor")]) {{
          cat(bayesmh(evaluator = fun, init = c(.1, .2), dryrun = TRUE)$macros$route, "")
        }}""",
        library,
    )
    assert shown.split() == ["translated"] * 5


def test_every_host_gives_the_same_draws(library, frame):
    frame.to_stata("d.dta", write_index=False)
    Path("d.rds").write_bytes(serialised({name: frame[name].to_numpy(float) for name in frame}))
    command = (
        "bayesmh sick x i.a, likelihood(logit) prior({sick:}, normal(0,100)) nchains(2) rseed(7)"
    )
    in_r(
        """saveRDS(d <- as.data.frame(readRDS("d.rds")), "d.rds")
        fit <- bayesmh(sick ~ x + factor(a), d, likelihood = "logit", prior = c("{sick:}" = "normal(0,100)"), nchains = 2, rseed = 7)
        write_chains(fit, "r")""",
        library,
    )
    assert main(["run", "--data", "d.rds", f"{command} saving(shell)"]) == 0
    main(["install", "stata", "--dir", "ado"])
    Stata(Path("ado").absolute(), Path.cwd(), 14).type(f"use d.dta\nbridge {command} saving(stata)")
    draws = fit(frame, command.removeprefix("bayesmh "))[1].draws
    for host in ("r", "shell", "stata"):
        assert (bridge.read_chains(host).draws == draws).all(), host


def test_every_host_gives_the_same_postestimation(library, frame, capsys):
    frame.to_stata("d.dta", write_index=False)
    rest = "likelihood(logit) prior({sick:}, normal(0,100)) nchains(2) mcmcsize(2000) rseed(7)"
    fits = [f"bayesmh sick z if a > 1, {rest}", "estimates store one"]
    fits += [f"bayesmh sick x if a > 1, {rest}", "estimates store two"]
    asked = {
        "bayesstats summary (r: exp({x})), hpd": 'bayesstats_summary(two, c(r = "exp({x})"), hpd = TRUE)',
        "bayesstats ess {x}": 'bayesstats_ess(two, "x")',
        "bayesstats geweke {x}": 'bayesstats_geweke(two, "x")',
        "bayesstats grubin {x}": 'bayesstats_grubin(two, "x")',
        "bayestest interval {x}, lower(1)": 'bayestest_interval(two, "x", lower = 1)',
        "bayesstats ic one two": "bayesstats_ic(one, two)",
        "bayestest model _all": "bayestest_model(one, two)",
        "bayesstats loo one two": "bayesstats_loo(one, two)",
        "bayesstats waic": "bayesstats_waic(two)",
        "bayesstats ppvalues @mean, rseed(1)": 'bayesstats_ppvalues(two, "mean", rseed = 1)',
        "bayesmargins, at(x=(0 1)) difference": "bayesmargins(two, list(x = 0:1), difference = TRUE)",
    }
    session = bridge.Session("d.dta")
    results = [session.run(line) for line in [*fits, *asked]][len(fits) :]
    Path("d.rds").write_bytes(serialised({name: frame[name].to_numpy(float) for name in frame}))
    in_r(
        f"""one <- bayesmh(sick ~ z, as.data.frame(readRDS("d.rds")), subset = a > 1, likelihood = "logit",
          prior = c("{{sick:}}" = "normal(0,100)"), nchains = 2, mcmcsize = 2000, rseed = 7)
        two <- update(one, . ~ x)
        saveRDS(lapply(list({", ".join(asked.values())}), function(x) unlist(x$table)), "r.rds")""",
        library,
    )
    capsys.readouterr()
    assert main(["run", "--json", "--data", "d.dta", *fits, *asked]) == 0
    shell = capsys.readouterr().out.splitlines()[2:]
    main(["install", "stata", "--dir", "ado"])
    stata = Stata(Path("ado").absolute(), Path.cwd(), 14)
    stata.type("\n".join(["use d.dta", *(x.replace("bayesmh", "bridge bayesmh") for x in fits)]))
    in_each = zip(asked, results, shell, read_objects(Path("r.rds")).values, strict=True)
    for line, result, printed, from_r in in_each:
        ((name, table),) = result.raw_tables.items()
        assert printed == result.to_json()
        np.testing.assert_array_equal(from_r.values, table.values.ravel("F"), line)
        before = stata.e
        assert result.text.split("\n")[0] in stata.type(f"bridge {line}")
        found = stata.r["Rc" if name == "grubin" else name].values
        if name in ("ic", "test"):
            # Stata's matrices begin with the number of chains.
            assert (found[:, 0] == 2).all()
            found = found[:, 1:]
        np.testing.assert_array_equal(found, table.values[:, : found.shape[1]], line)
        assert stata.e is before and stata.r["names"] == result.macros["names"]


def test_the_federalist_example_runs(library):
    shown = in_r((ROOT / "examples" / "federalist.R").read_text(), library)
    assert re.search(r"poisson \| +-18\.[4-8]", shown)


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_at_the_terminal_keeps_the_draws_and_leaves_r_usable(library):
    code = """run <- function(...) bayesmh(am ~ mpg, mtcars, likelihood = "logit", prior = c("{am:}" = "flat"), ...)
    part <- withCallingHandlers(run(thinning = 1e5, dots = TRUE), mcmcbridge_interrupt = function(w) cat("stopped "))
    cat(part$scalars$mcmcsize < 1e4, run()$converged)"""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(**r_command(code, library), **pipes, start_new_session=True)
    signal.signal(signal.SIGINT, before)
    with process:
        assert "Simulation" in process.stderr.read(200)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "stopped TRUE TRUE"
    living, deadline = ["pgrep", "-g", str(process.pid), "-r", "R,S,D"], time.monotonic() + 30
    while subprocess.run(living, capture_output=True, check=False).stdout:
        assert time.monotonic() < deadline, "the worker outlives R"
        time.sleep(0.05)


def test_the_package_knows_the_engines_options_and_version():
    text = (ROOT / "r_pkg" / "R" / "bayesmh.R").read_text()
    known = set(re.findall(r'"(\w+)"', text.partition(")")[0]))
    formals = {"likelihood", "prior", "evaluator", "llevaluator", "init#"}
    assert {option.lower() for option in OPTIONS} - known == formals
    assert f"Version: {version('mcmcbridge')}\n" in (ROOT / "r_pkg" / "DESCRIPTION").read_text()


MODEL_R = """
cat("loaded\\n")
by.row <- function(xb, data) dpois(data$visits, exp(xb), log = TRUE) + nchar(data$name) - 1
called <- function(xb, d) sum(by.row(xb, d)) + 0 * besselI(xb[1]^2, 0, TRUE)
alone <- function(theta) -(theta["a"] - 3)^2 / 2 - theta[["b"]]
leaves <- function(theta) quit(status = 7)
"""


@pytest.mark.parametrize("has_rpy2", [True, False])
@pytest.mark.parametrize(("name", "route"), [("by.row", "translated"), ("called", "callback")])
def test_an_r_function_serves_where_no_r_is_calling(frame, name, route, has_rpy2, monkeypatch):
    assert r_session.find_spec("rpy2")
    monkeypatch.setattr(r_session, "find_spec", lambda name: has_rpy2)
    Path("_rinterface_cffi_api.py").write_text("raise ImportError('built with another R')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    Path("my model.R").write_text(MODEL_R)
    data, rest = frame.assign(name="a"), "prior({visits:}, normal(0,9)) rseed(1)"
    own, _ = fit(data, f'visits x if b, llevaluator({name}, source("my model.R")) {rest}')
    exact, _ = fit(data, f"visits x if b, likelihood(poisson) {rest}")
    assert own.macros["route"] == route
    assert own.scalars["lml"] == pytest.approx(exact.scalars["lml"], abs=0.03)
    assert own.scalars["dic"] == pytest.approx(exact.scalars["dic"], abs=0.3)


ALONE = "bayesmh, evaluator(alone, source(model.R) parameters({a} {b=1}) lower({b} 0)) rseed(1)"


def test_the_shell_and_stata_reach_an_r_function_that_needs_no_data():
    Path("model.R").write_text(MODEL_R)
    shell = [sys.executable, "-m", "bridge", "run", "--json", ALONE]
    table = json.loads(subprocess.run(shell, capture_output=True, check=True).stdout)["tables"][
        "summary"
    ]
    assert abs(table["a"]["mean"] - 3) < 4 * table["a"]["mcse"]
    assert abs(table["b"]["mean"] - 1) < 4 * table["b"]["mcse"]
    main(["install", "stata", "--dir", "ado"])
    stata = Stata(Path("ado").absolute(), Path.cwd(), 14)
    stata.type(f"bridge {ALONE}")
    assert stata.e["b"].values[0].tolist() == [table["a"]["mean"], table["b"]["mean"]]


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (MODEL_R, "absent", "model.R defines no function absent"),
        ("f <- function(", "f", "model.R failed as it was loaded"),
        (MODEL_R, "leaves", "R stopped, with exit status 7"),
    ],
)
def test_a_file_of_r_that_fails_says_how(source, name, message):
    Path("model.R").write_text(source)
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.Session().run(ALONE.replace("alone", name))


def test_r_data_frames_load_as_r_saves_them():
    in_r(
        """d <- data.frame(n = c(1L, NA, 3L), my.flag = c(TRUE, NA, FALSE), s = c("b", NA, iconv("\\u00e9", to = "latin1")),
                        f = factor(c("z", NA, "a"), c("z", "a")), day = as.Date("1960-01-03") + 0:2, at = .POSIXct(0:2, "UTC"))
        d$z <- scale(1:3); d$m <- matrix(1:6, 3); d$l <- list(1, 2, 3); d$seq <- 1:3
        d$h <- structure(c(1, 2, 9), labels = c(no = 1, yes = 2), na_values = 9, class = "haven_labelled")
        class(d) <- c("tbl_df", "tbl", "data.frame")
        saveRDS(d, "a.rds"); saveRDS(d, "b.RDS", compress = "xz", version = 2); k <- 1; save(k, d, file = "c.RData")
        e <- d; save(d, e, file = "two.rda"); saveRDS(list(1), "list.rds"); saveRDS(lm(mpg ~ wt, mtcars), "lm.rds")"""
    )
    nan = np.nan
    expected = {
        "n": [1, nan, 3], "my_flag": [1, nan, 0], "s": [1, nan, 2], "f": [1, nan, 2], "day": [2, 3, 4],
        "at": 3653 * 86_400_000 + np.arange(3) * 1000, "z": [-1, 0, 1], "m_1": [1, 2, 3], "m_2": [4, 5, 6],
        "l": [nan] * 3, "seq": [1, 2, 3], "h": [1, 2, nan],
    }  # fmt: skip
    for name in ("a.rds", "b.RDS", "c.RData"):
        columns = read_data(Path(name)).columns
        np.testing.assert_equal(
            {k: list(c.values) for k, c in columns.items()},
            {k: list(v) for k, v in expected.items()},
        )
        assert [list(columns[k].labels.values()) for k in "sfh"] == [
            ["b", "é"],
            ["z", "a"],
            ["no", "yes"],
        ]
    Path("cut.rds").write_bytes(Path("a.rds").read_bytes()[:-30])
    refusals = {
        "two.rda": "several data frames, d and e",
        "list.rds": "only: list",
        "lm.rds": "only: lm",
        "cut.rds": "damaged",
    }
    for name, message in refusals.items():
        with pytest.raises(bridge.BridgeError, match=message):
            read_data(Path(name))


def test_loo_calls_a_function_in_a_file_again(frame):
    Path("model.R").write_text(MODEL_R)
    session, totals = bridge.Session(frame.assign(name="a")), []
    for how in ("likelihood(poisson)", "llevaluator(by.row, source(model.R) callback)"):
        session.run(f"bayesmh visits x if b, {how} prior({{visits:}}, flat) rseed(1)")
        totals.append(session.run("bayesstats loo").scalars["elpd_loo"])
    assert totals[0] == pytest.approx(totals[1], abs=0.15)


def test_a_function_in_a_file_sees_the_columns_as_r_saved_them():
    in_r(
        """saveRDS(data.frame(y = c(1, 2, 6), is.in = c(TRUE, TRUE, FALSE), s = c("b", "a", NA),
                            f = factor(3:1), day = as.Date("2020-02-28") + 0:2,
                            at = as.POSIXct("2020-11-01 00:30", "America/New_York") + 3600 * 0:2), "d.rds")"""
    )
    Path("model.R").write_text(
        """f <- function(xb, data) {
          stopifnot(identical(data, readRDS("d.rds")))
          -sum((data$y - xb)[data$is.in]^2)
        }"""
    )
    Path("model.py").write_text(
        "def f(xb, data):\n    return -sum((xb - data.y.values)[data['is.in']] ** 2)"
    )
    for file in ("model.R", "model.py"):
        found = bridge.bayesmh(
            "y", data="d.rds", llevaluator="f", source=file, prior={"{y:}": "flat"}, rseed=1
        ).summary()
        assert abs(found["mean"].item() - 1.5) < 4 * found["mcse"].item()


def test_what_we_serialise_is_what_r_would_have_made():
    call = Language(Symbol("["), (("", Symbol("x")), ("", Symbol("")), ("drop", False)))
    value = {
        "m": np.arange(6.0).reshape(2, 3),
        "t": ["é", "b"],
        "n": None,
        "c": call,
        "i": RVector("integer", [1, np.nan]),
    }
    Path("v.rds").write_bytes(serialised(value))
    in_r(
        'stopifnot(identical(readRDS("v.rds"), list(m = matrix(0:5 + 0, 2, byrow = TRUE), t = c("\\u00e9", "b"), n = NULL, c = quote(x[, drop = FALSE]), i = c(1L, NA))))'
    )
    assert serialised(read_objects(Path("v.rds"))) == serialised(value)


@pytest.mark.parametrize("page", pages_with("r\n"))
def test_the_examples_in_the_manual_run(library, page):
    text = (ROOT / page).read_text()
    blocks = re.findall(r"```r\n(.*?)```", text, re.DOTALL)
    assert blocks
    blocks += re.findall(r"`(mcmcbridge::bayes.*)`", text)
    in_r("options(warn = 2)\n" + "\n".join(blocks), library)


def test_the_engine_gets_the_users_library_path_and_not_rs(library):
    # conda's R adds nothing to the path, so this stands for the file of an R that does.
    Path("etc").mkdir()
    Path("etc/ldpaths").write_text("LD_LIBRARY_PATH=/of/r:/of/the/system\n")
    Path("engine").write_text('#!/bin/sh\necho "[$LD_LIBRARY_PATH]"\n')
    Path("engine").chmod(0o700)
    code = """Sys.setenv(MCMCBRIDGE_ENGINE = normalizePath("engine"), R_HOME = getwd())
        Sys.setenv(LD_LIBRARY_PATH = "/of/r:/of/the/system:/my libs")
        cat(tryCatch(bridge("set seed 1"), error = conditionMessage))"""
    assert "[/my libs]" in in_r(code, library)


def test_compiled_code_is_called_back_and_cannot_travel(library):
    shown = in_r(
        """Rcpp::cppFunction("double bell(double x) { return -x * x / 2; }")
        fit <- bayesmh(evaluator = function(p) bell(p["m"] - 2), init = c(m = 0), cores = 2, rseed = 1)
        cat(fit$macros$route, any(grepl("Only one core", fit$notes)), abs(coef(fit) - 2) < 4 * summary(fit)$mcse)""",
        library,
    )
    assert shown == "callback TRUE TRUE"


def test_on_windows_the_newest_r_in_the_registry_is_found(monkeypatch):
    (program := Path("4.10.0", "bin", "Rscript")).parent.mkdir(parents=True)
    program.touch(0o755)
    releases = ["4.9.1", "4.10.0", "3.6.3"]

    def open_key(parent, name):
        if parent == "user":
            raise FileNotFoundError
        return nullcontext(name) if name == r"Software\R-core\R" else name

    registry = SimpleNamespace(
        HKEY_CURRENT_USER="user",
        HKEY_LOCAL_MACHINE="machine",
        OpenKey=open_key,
        QueryInfoKey=lambda key: (len(releases), 0, 0),
        EnumKey=lambda key, place: releases[place],
        QueryValueEx=lambda key, name: ({"InstallPath": key}[name], 1),
    )
    monkeypatch.setitem(sys.modules, "winreg", registry)
    monkeypatch.setattr(r_session, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("R_HOME", raising=False)
    assert Path(r_session.rscript()) == program
