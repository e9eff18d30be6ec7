"""Time the summary table beside posterior and ArviZ, and weigh LOO and prediction on large data.

The exit status is 1 if a floor is missed. docs/performance.md gives the method.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import make_data
import numpy as np
import pandas as pd
from run import WORK, install_peers
from scipy import signal

import bridge
from bridge.chains.chains import Chains

FLOORS = {"posterior": 5, "ArviZ": 2}
MOST_MEGABYTES = 1000
SHAPE = (4, 10_000, 100)
IN_R = (
    'x <- aperm(array(readBin("{}", "double", 4e6), c(100, 1e4, 4)), c(2, 3, 1)); '
    "x <- posterior::as_draws_array(x); cat(system.time(posterior::summarise_draws(x))[[3]])"
)
IN_ARVIZ = """
import time, numpy, arviz
x = arviz.from_dict({{"posterior": {{"x": numpy.fromfile("{}").reshape(4, 10000, 100)}}}})
arviz.summary(x.isel(draw=slice(100)))
start = time.perf_counter(); arviz.summary(x); print(time.perf_counter() - start)
"""
LARGE = ["bayesstats loo", "bayespredict lo hi, cri", "bayesstats ppvalues"]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def summaries(folder: Path) -> bool:
    noise = np.random.default_rng(1).normal(size=SHAPE)
    draws = np.ascontiguousarray(signal.lfilter([1], [1, -0.5], noise, axis=1))
    draws.tofile(file := folder / "draws")
    names, zeros = [f"x{j}" for j in range(SHAPE[2])], np.zeros(SHAPE[:2])
    ours = seconds_of(bridge.Chains(Chains(names, draws, zeros, zeros, names)).summary)
    peers = {
        "posterior": [
            WORK / "r" / "bin" / "Rscript",
            "-e",
            IN_R.format(file),
        ],
        "ArviZ": [WORK / "python" / "bin" / "python", "-c", IN_ARVIZ.format(file)],
    }
    passed = True
    for name, command in peers.items():
        theirs = float(subprocess.check_output(command, text=True).split()[-1])
        print(f"- summary: {ours:.2f} s, {theirs / ours:.1f} times as fast as {name}")
        passed &= theirs / ours >= FLOORS[name]
    return passed


def large(folder: Path) -> bool:
    make_data.write_all(1, data := WORK / "data1")
    frame = pd.read_csv(data / "logit_large.csv")
    model, prior = " ".join(["y", *frame.columns.drop("y")]), {"{y:}": "normal(0,100)"}
    fit = bridge.bayesmh(model, data=frame, likelihood="logit", prior=prior, rseed=1)
    fit.run(f'estimates save "{folder / "fit"}"')
    shell = [sys.executable, "-m", "bridge", "run", "--data", str(data / "logit_large.csv")]
    passed = True
    for command in LARGE:
        start, lines = time.perf_counter(), [f'estimates use "{folder / "fit"}"', command]
        process = subprocess.Popen([*shell, *lines], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        megabytes, seconds = usage.ru_maxrss / 1024, time.perf_counter() - start
        print(
            f"- `{command}`: {seconds:.0f} s and {megabytes:.0f} MB; allowed {MOST_MEGABYTES:,} MB"
        )
        passed &= status == 0 and megabytes < MOST_MEGABYTES
    return passed


def main() -> int:
    install_peers()
    os.sched_setaffinity(0, {0})
    with tempfile.TemporaryDirectory() as folder:
        return 0 if all([summaries(Path(folder)), large(Path(folder))]) else 1


if __name__ == "__main__":
    sys.exit(main())
