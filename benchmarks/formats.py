"""Time and weigh conversions of saved chains, beside the usual routes in R and Python.

Each conversion reads what the one before it wrote, and the last result is compared with the first
draws. The exit status is 1 if a floor is missed. docs/performance.md gives the method.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from run import CAP_SECONDS, HERE, WORK, on_one_core

CHAINS, DRAWS, PARAMETERS = 4, 10_000, 1_000
FLOOR, MOST_MEMORY, MOST_GROWTH = 2, 2, 13
MAKE = """
import sys, numpy as np
from pathlib import Path
from bridge.chains.chains import Chains
from bridge.formats.draws.registry import Destination
draws = np.random.default_rng(1).standard_normal(({shape}))
names = [f"b[{{j}}]" for j in range(1, draws.shape[2] + 1)]
chains = Chains(names, draws, draws[:, :, 0] - 50, draws[:, :, 1] - 60, names)
Destination.of(Path("x"), "dta", False).write(chains)
print(chains.fingerprint)
"""
FINGERPRINT = "import bridge; print(bridge.read_chains('x')._stored.fingerprint)"


class Step(NamedTuple):
    to: str
    route: str
    """The usual one, whose script is in peers/."""


STEPS = [
    Step("mcmc.list", "haven + coda"),
    Step("coda", "write.table"),
    Step("mcmc.list", "read.coda"),
    Step("draws_array", "posterior"),
    Step("csv", "posterior + write.csv"),
    Step("draws_df", "read.csv + posterior"),
    Step("stan-csv", "write.table"),
    Step("netcdf", "ArviZ's from_cmdstan"),
    Step("parquet", "ArviZ + pandas"),
    Step("feather", "pandas"),
    Step("netcdf", "pandas + ArviZ"),
    Step("mcmc.list", ""),
    Step("dta", "coda + haven"),
]


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    theirs: tuple[float, float] | None


def usual_route(source: str, step: Step, folder: Path, into: Path) -> tuple[float, float]:
    is_python = "ArviZ" in step.route or "pandas" in step.route
    script = HERE / "peers" / f"convert.{'py' if is_python else 'R'}"
    program = sys.executable if is_python else "Rscript"
    output, seconds, megabytes = on_one_core([program, script, source, step.to, into], folder)
    if output is None and seconds < CAP_SECONDS:
        raise SystemExit(f"{step.route} failed")
    return seconds, megabytes


def timings(draws: int, with_peers: bool) -> list[Timing]:
    found, source = [], "dta"
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        old, new, theirs = (Path(scratch, name) for name in ("old", "new", "theirs"))
        old.mkdir()
        code = MAKE.format(shape=f"{CHAINS}, {draws}, {PARAMETERS}")
        fingerprint = on_one_core([sys.executable, "-c", code], old)[0]
        for step in STEPS:
            new.mkdir()
            theirs.mkdir()
            command = [sys.executable, "-m", "bridge", "convert", "x", new / "x", "--to", step.to]
            output, seconds, megabytes = on_one_core(command, old)
            if output is None:
                raise SystemExit(f"{source} to {step.to} failed")
            peer = usual_route(source, step, old, theirs) if with_peers and step.route else None
            found.append(Timing(seconds, megabytes, peer))
            shutil.rmtree(old)
            shutil.rmtree(theirs)
            new.rename(old)
            source = step.to
        last = on_one_core([sys.executable, "-c", FINGERPRINT], old)[0]
    if not fingerprint or last != fingerprint:
        raise SystemExit("The draws changed on the way.")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--no-growth", action="store_true", help="skip ten times the rows")
    options = parser.parse_args()
    usual = timings(DRAWS, not options.no_peers)
    large = [None] * len(STEPS) if options.no_growth else timings(10 * DRAWS, False)
    size, passed = CHAINS * DRAWS * PARAMETERS * 8 / 1e6, True
    print("| from | to | s | MB | usual route | s | MB | times as fast | at 10 x rows: s | MB |")
    print("|---|---|--:|--:|---|--:|--:|--:|--:|--:|")
    for source, step, own, big in zip(
        ["dta", *(step.to for step in STEPS)], STEPS, usual, large, strict=False
    ):
        misses = ["memory"] * (own.megabytes > MOST_MEMORY * size)
        cells = [source, step.to, f"{own.seconds:.1f}", f"{own.megabytes:.0f}", step.route]
        if own.theirs:
            ratio, over = own.theirs[0] / own.seconds, "over " * (own.theirs[0] >= CAP_SECONDS)
            cells += [f"{over}{own.theirs[0]:.1f}", f"{own.theirs[1]:,.0f}", f"{over}{ratio:.1f}"]
            misses += ["speed"] * (ratio < FLOOR)
        cells += [""] * (8 - len(cells))
        cells += [f"{big.seconds:.1f}", f"{big.megabytes:,.0f}"] if big else ["", ""]
        if big and (big.seconds > MOST_GROWTH * own.seconds or big.megabytes > 20 * size):
            misses.append("growth")
        cells[1] += f" (misses {', '.join(misses)})" * bool(misses)
        print(f"| {' | '.join(cells)} |")
        passed &= not misses
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
