"""Time every command through the shell, Python, R and the Stata wrapper, on data of several shapes.

Usage: interfaces.py [--seed N] [--hosts shell python r stata] [SHAPE ...]
The shell starts a process for each command, and reads the saved fit in it. The other hosts are
warm but for their first command. Stata's figures include the tests' stand-in, which interprets
the wrapper far more slowly than Stata would.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import bridge
from bridge.cli import main as shell

ROOT = Path(__file__).resolve().parent.parent
SHAPES = {
    "small": (500, 4, 20, 1),
    "medium": (5_000, 4, 20, 1),
    "tall": (50_000, 4, 20, 1),
    "wide": (2_000, 60, 20, 1),
    "chains": (500, 4, 20, 16),
    "groups": (10_000, 4, 1_000, 1),
}
"""Rows, predictors, groups and chains."""


class Step(NamedTuple):
    line: str
    in_r: str
    follows_fit: bool = True


def steps(shape: str) -> dict[str, Step]:
    _, count, _, chains = SHAPES[shape]
    xs, own = [f"x{j}" for j in range(count)], f"nchains({chains}) rseed(1)"
    r_own, formula = f"nchains = {chains}, rseed = 1", " + ".join(xs)
    model = "melogit b x* || g:" if shape == "groups" else "logit b x*"
    r_model = f"b ~ {formula}{' + (1 | g)' * (shape == 'groups')}"
    some, r_some = " ".join(xs[:10]), " + ".join(xs[:10])
    alone = {
        "bayesmh": (
            f"bayesmh y x*, likelihood(t(1,5)) prior({{y:}}, flat) {own}",
            f'bayesmh(y ~ {formula}, d, likelihood = "t(1,5)", prior = "{{y:}}, flat", {r_own})',
        ),
        "bayesmark": (
            f"bayesmark cjs history, phi(time) {own}",
            f'bayesmark("cjs", data = d, history = "history", phi = ~time, {r_own})',
        ),
        "bayesfactor ttest": ("bayesfactor ttest y, by(b)", 'bayesfactor("ttest", y ~ b, d)'),
        "bayesfactor regress": (
            f"bayesfactor regress y {some}, best(10)",
            f'bayesfactor("regress", y ~ {r_some}, d, best = 10)',
        ),
        "bayesfactor anova": (
            "bayesfactor anova y b, random(g)",
            'bayesfactor("anova", y ~ factor(b), d, random = "g")',
        ),
        "bayesbart": (
            f"bayesbart y {some} in 1/500, treatment(b) rseed(1)",
            f'bayesbart(y ~ {r_some}, d[1:500, ], treatment = "b", rseed = 1)',
        ),
        "bayes:": (f"bayes, {own}: {model}", f"fit <- bayes({r_model}, d, binomial(), {r_own})"),
    }
    after = {
        "chains save": ("chains save fit, replace", 'write_chains(fit, "fit.dta", TRUE)'),
        "bayesstats summary": ("bayesstats summary, hpd", "summary(fit, hpd = TRUE)"),
        "bayesstats ess": ("bayesstats ess", "bayesstats_ess(fit)"),
        "bayesstats geweke": ("bayesstats geweke", "bayesstats_geweke(fit)"),
        "bayesstats ic": ("bayesstats ic", "bayesstats_ic(fit)"),
        "bayestest interval": (
            "bayestest interval {b:x0}, lower(0)",
            'bayestest_interval(fit, "x0", lower = 0)',
        ),
        "bayesstats loo": ("bayesstats loo", "bayesstats_loo(fit)"),
        "bayesstats waic": ("bayesstats waic", "bayesstats_waic(fit)"),
        "bayesstats ppvalues": ("bayesstats ppvalues", "bayesstats_ppvalues(fit)"),
        "bayespredict": ("bayespredict chance, mean", "predict(fit)"),
        "bayesreps": ("bayesreps rep*, nreps(20)", "bayesreps(fit, 20)"),
        "bayesmargins": ("bayesmargins, at(x0=(0 1))", "bayesmargins(fit, at = list(x0 = 0:1))"),
        "bayesgraph": (
            "bayesgraph diagnostics {b:x0}, saving(graph.png, replace)",
            'bayesgraph(fit, specs = "x0", saving = "graph.png", replace = TRUE)',
        ),
        "bayesreport": (
            "bayesreport using report.html, replace",
            'bayesreport(fit, "report.html", replace = TRUE)',
        ),
        "extend": ("bayesmh, extend(2000)", "bayes_extend(fit, 2000)"),
        "chains use": ("chains use fit", 'read_chains("fit.dta")'),
    }
    found = {name: Step(*given, False) for name, given in alone.items()}
    return found | {name: Step(*given) for name, given in after.items()}


def write_data(shape: str, seed: int) -> None:
    (rows, count, groups, _), rng = SHAPES[shape], np.random.default_rng(seed)
    x, g = rng.normal(size=(rows, count)), rng.integers(groups, size=rows)
    eta = x @ rng.normal(0, count**-0.5, count) + rng.normal(0, 0.5, groups)[g]
    seen = np.cumprod(rng.random((rows, 6)) < 0.7, axis=1) * (rng.random((rows, 6)) < 0.6)
    columns = {"y": eta + rng.normal(size=rows), "b": 1 * (rng.logistic(size=rows) < eta), "g": g}
    histories = ["1" + "".join(map(str, own)) for own in seen]
    frame = pd.DataFrame(x).add_prefix("x").assign(**columns, history=histories)
    frame.to_stata("data.dta", write_index=False)


def timed(run: Callable[[Step], object], own: dict[str, Step]) -> Iterator[float]:
    for step in own.values():
        began = time.perf_counter()
        run(step)
        yield time.perf_counter() - began


def in_shell(own: dict[str, Step]) -> Iterator[float]:
    def run(step: Step) -> None:
        lines = ["chains use fit"] * step.follows_fit + [step.line]
        lines += ["chains save fit, replace"] * step.line.startswith("bayes,")
        command = [sys.executable, "-m", "bridge", "run", "--data", "data.dta", *lines]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode in (0, 3), done.stderr

    return timed(run, own)


def in_python(own: dict[str, Step]) -> Iterator[float]:
    session = bridge.Session(pd.read_stata("data.dta"))
    return timed(lambda step: session.run(step.line), own)


def in_r(own: dict[str, Step]) -> Iterator[float]:
    shell(["install", "r", "--dir", "library"])
    lines = ['library(mcmcbridge, lib.loc = "library")', 'd <- haven::read_dta("data.dta")']
    lines += [f'cat(system.time({step.in_r})[["elapsed"]], "")' for step in own.values()]
    Path("steps.R").write_text("\n".join(lines))
    done = subprocess.run(["Rscript", "steps.R"], capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr
    return map(float, done.stdout.split())


def in_stata(own: dict[str, Step]) -> Iterator[float]:
    sys.path.insert(0, str(ROOT / "tests"))
    from standin import Stata

    shell(["install", "stata", "--dir", "ado"])
    stata = Stata(Path("ado").absolute(), Path.cwd(), 18)
    stata.natives |= dict.fromkeys(["twoway", "graph"], lambda *_: None)
    stata.type('use "data.dta"')
    yield from timed(lambda step: stata.type(f"bridge {step.line}"), own)
    stata.modules["mcmcbridge_shim"].stop()


HOSTS = {"shell": in_shell, "python": in_python, "r": in_r, "stata": in_stata}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--hosts", nargs="+", default=list(HOSTS), choices=HOSTS)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for shape in options.shapes:
        with (
            tempfile.TemporaryDirectory() as folder,
            chdir(folder),
            Path(os.devnull).open("w") as out,
        ):
            write_data(shape, options.seed)
            with redirect_stdout(out), redirect_stderr(out):
                times = [list(HOSTS[host](steps(shape))) for host in options.hosts]
        print(f"\n| {shape} | {' | '.join(options.hosts)} |\n|---|{'--:|' * len(times)}")
        for name, *seconds in zip(steps(shape), *times, strict=True):
            print(f"| {name} | {' | '.join(f'{own:.2f}' for own in seconds)} |", flush=True)


if __name__ == "__main__":
    main()
