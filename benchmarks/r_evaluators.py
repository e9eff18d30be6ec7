"""Time evaluators written in R beside R's own samplers, on one core, and print Markdown.

The exit status is 1 if a floor is missed. docs/performance.md gives the method.
"""

import csv
import os
import subprocess
import sys
import tempfile

import make_data
from run import HERE, WORK, install_peers

FLOORS = {"translated": 50, "callback": 4, "rpy2": 4}
SECOND_FIT_SECONDS = 0.3


def measured() -> list[list[str]]:
    make_data.write_all(1, data := WORK / "data1")
    install_peers()
    with tempfile.TemporaryDirectory() as library:
        path = f"{WORK / 'r' / 'bin'}{os.pathsep}{os.environ['PATH']}"
        own = os.environ | {"PATH": path, "R_LIBS": library, "BENCHMARK_DATA": str(data)}
        own |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        install = [sys.executable, "-m", "bridge", "install", "r", "--dir", library]
        subprocess.run(install, env=own, check=True, stdout=sys.stderr)
        command = ["taskset", "-c", "0", "Rscript", "r_evaluators.R"]
        output = subprocess.check_output(command, env=own, cwd=HERE, text=True)
    return list(csv.reader(output.splitlines()))


def main() -> int:
    first, second, *rows = measured()
    speed = {(model, sampler): float(ess) / float(seconds) for model, sampler, ess, seconds in rows}
    passed = float(second[3]) < SECOND_FIT_SECONDS
    print("| function | sampler | min ESS | seconds | ESS/s | times the faster peer |")
    print("|---|---|--:|--:|--:|--:|")
    for model, sampler, ess, seconds in rows:
        ratio = speed[model, sampler] / max(speed[model, "MCMCmetrop1R"], speed[model, "metrop"])
        missed = ratio < FLOORS.get(sampler, 0)
        passed &= not missed
        shown = f"{ratio:.1f}{' **MISSED**' * missed}" if sampler in FLOORS else ""
        figures = f"{float(ess):,.0f} | {float(seconds):.2f} | {speed[model, sampler]:,.0f}"
        print(f"| {model} | {sampler} | {figures} | {shown} |")
    print(f"\nA small logit: {float(first[3]):.2f} s at first, and then {float(second[3]):.2f} s.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
