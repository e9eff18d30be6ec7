"""Time every command of the bayes prefix, at its defaults, on one core.

Usage: families.py [CASE ...]. The cases and their data are those of the tests.
"""

import os
import sys
from pathlib import Path

os.environ["MCMCBRIDGE_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

import regressions

import bridge

SIZES = (1000, 100_000)


def cells(case: str, session: bridge.Session) -> str:
    *_, result = map(session.run, regressions.lines_of(case, "rseed(1)"))
    least, seconds = result.tables["summary"].ess_bulk.min(), result.scalars["seconds"]
    verdict = "" if result.scalars["converged"] else " **not converged**"
    return f"{result.macros['method']}{verdict} | {seconds:.2f} | {least / seconds:,.0f}"


def main(cases: list[str]) -> None:
    data = [regressions.made(size) for size in SIZES]
    print("| case |", *(f"{size:,} rows | seconds | ESS/s |" for size in SIZES))
    print("|---|" + "---|--:|--:|" * len(SIZES))
    for case in cases or regressions.COMMANDS:
        found = [cells(case, bridge.Session(own)) for own in data]
        print(f"| {case} | {' | '.join(found)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
