"""Default Bayes factors against R's BayesFactor, from data in memory to the table, on one core.

Usage: bayes_factors.py. The exit status is 1 if all subsets of 15 regressors are not 10 times as
fast as regressionBF, or if the two disagree on a best model's Bayes factor.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from run import on_one_core

FLOOR, CAP_SECONDS = 10, 1800
SUBSETS = "regress y x*"
RANDOM = "anovaBF(y ~ a * b + id, d, whichRandom = 'id')"
# Rows, levels of id, our command, and the package's call.
CASES = [
    (200, 20, SUBSETS, "regressionBF(reformulate(paste0('x', 0:14), 'y'), d)"),
    (1_000_000, 20, SUBSETS, ""),
    (240, 20, "anova y a##b, random(id)", RANDOM),
    (240, 20, "anova y a##b##c##e", "anovaBF(y ~ a * b * c * e, d)"),
    (2_400, 200, "anova y a##b, random(id)", RANDOM),
    (1_000_000, 5_000, "anova y a##b, random(id)", ""),
]
IN_R = """suppressMessages(library(BayesFactor)); set.seed(1); d <- read.csv('{path}')
for (name in c('a', 'b', 'c', 'e', 'id')) d[[name]] <- factor(d[[name]])
seconds <- system.time(found <- {call}@bayesFactor)[['elapsed']]
cat(seconds, format(max(found$bf), digits = 15), found$error[which.max(found$bf)])"""


def data(rows: int, levels: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(rows, 15))).add_prefix("x")
    for name, size in {"a": 2, "b": 3, "c": 2, "e": 2, "id": levels}.items():
        frame[name] = rng.integers(0, size, rows)
    noise = rng.normal(size=rows) + rng.normal(size=levels)[frame.id]
    return frame.assign(y=frame.x0 / 2 + frame.x1 / 4 + frame.a + noise)


def ours(place: int) -> None:
    """The first call of a process, so that its imports count."""
    import bridge

    rows, levels, command, _ = CASES[place]
    frame, started = data(rows, levels), time.perf_counter()
    table = bridge.bayesfactor(command, frame).table
    print(time.perf_counter() - started, table.logbf.iloc[0], table.error.iloc[0], len(table))


def main(folder: Path) -> int:
    print("| command | rows | ids | models | ours, s | error | BayesFactor, s | error | ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    failed = False
    for place, (rows, levels, command, call) in enumerate(CASES):
        output = on_one_core([sys.executable, __file__, str(place)])[0]
        seconds, log, error, models = map(float, output.split())
        theirs = "| | |"
        if call:
            data(rows, levels).to_csv(path := folder / "data.csv", index=False)
            code = IN_R.format(path=path.as_posix(), call=call)
            output = on_one_core(["Rscript", "-e", code], cap=CAP_SECONDS)[0]
            peer, peer_log, peer_error = map(float, output.split())
            theirs = f"{peer:.1f} | {peer_error:.2%} | {peer / seconds:,.0f} |"
            failed |= abs(log - peer_log) > 1e-5 + 6 * (error + peer_error)
            failed |= command == SUBSETS and peer < FLOOR * seconds
        own = f"{rows:,} | {f'{levels:,}' * ('id' in command)} | {models:,.0f} | {seconds:.2f}"
        print(f"| `{command}` | {own} | {error:.2%} | {theirs}", flush=True)
    return int(failed)


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(ours(int(sys.argv[1])))
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
