"""Time mcmcbridge and its peers side by side on one core, and print Markdown tables.

It needs Linux and, the first time, micromamba, which installs the peers under benchmarks/.work.
The exit status is 1 if a floor is missed. docs/performance.md gives the method.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import make_data
from ours import COMMANDS, EVALUATOR

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"
R_PACKAGES = "r-base=4.5 r-rstanarm r-reformulas r-mcmcpack r-mcmc r-rjags r-posterior r-jsonlite"
PYTHON_PACKAGES = "pymc nutpie numpyro arviz numba>=0.65"
CAP_SECONDS = 200
REPEATS = 5
FLOORS = {"linear": 3, "logit_small": 20, "logit_large": 20, "negbin": 20, "hurdle": 20}
FLOORS |= {"melogit": 15, "mixed": 20, "rasch": 1}
SMALL = "nutpie:by_hand nutpie:low_rank rstanarm:qr NumPyro:dense JAGS:glm"
JOBS = {
    "linear": f"MCMCpack:default {SMALL}",
    "logit_small": f"MCMCpack:default MCMCpack:tuned {SMALL}",
    # A third field shortens a run that would take many minutes.
    "logit_large": "nutpie:by_hand:0.4 nutpie:low_rank:0.4 MCMCpack:tuned:0.2",
    "negbin": "nutpie:by_hand nutpie:low_rank rstanarm:qr:0.5",
    "hurdle": "nutpie:by_hand nutpie:low_rank MCMCpack:tuned mcmc:hessian NumPyro:dense",
    **dict.fromkeys(["melogit", "mixed", "rasch"], "nutpie:by_hand nutpie:diag"),
}
Row = dict[str, Any]


def install_peers() -> None:
    def create(folder: str, packages: str) -> None:
        command = ["micromamba", "create", "-qy", "-p", WORK / folder, "-c", "conda-forge"]
        subprocess.run([*command, *packages.split()], check=True, stdout=sys.stderr)

    if not (WORK / "r/bin/Rscript").exists():
        create("r", R_PACKAGES)
    if not (WORK / "python/bin/python").exists():
        create("python", "python=3.13 pip")
        pip = [WORK / "python/bin/python", "-m", "pip", "install", "-q"]
        subprocess.run([*pip, *PYTHON_PACKAGES.split()], check=True, stdout=sys.stderr)


def on_one_core(
    command: list[Any], folder: Path = HERE, cap: int = CAP_SECONDS
) -> tuple[str | None, float, float]:
    """A new process with empty compile caches: its output, its seconds and its peak megabytes."""
    with tempfile.TemporaryDirectory() as cache:
        libraries = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")
        environment = os.environ | {f"{name}_NUM_THREADS": "1" for name in libraries}
        environment |= {
            "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
            "PYTENSOR_FLAGS": f"base_compiledir={cache}",
            "NUMBA_CACHE_DIR": cache,
        }
        pinned = ["taskset", "-c", "0", "timeout", "--foreground", str(cap), *command]
        start = time.perf_counter()
        process = subprocess.Popen(
            pinned, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        return None if status else output, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def run_peer(workload: str, data: Path, job: str) -> Row:
    peer, variant, length = [*job.split(":"), "1"][:3]
    (script,) = (HERE / "peers").glob(f"peer_{peer.lower()}.*")
    program = WORK / ("r/bin/Rscript" if script.suffix == ".R" else "python/bin/python")
    command = [
        program.parent.resolve() / program.name,
        script.name,
        workload,
        data,
        variant,
        length,
    ]
    output, seconds, _ = on_one_core(command, script.parent)
    figures = json.loads(output.splitlines()[-1]) if output else {}
    shown = variant if length == "1" else f"{variant}, length {length}"
    return {"sampler": peer, "variant": shown, "process_seconds": seconds, **figures}


def one_fit(workload: str, data: Path) -> Row:
    return json.loads(on_one_core([sys.executable, "ours.py", workload, data])[0])


def run_ours(workload: str, data: Path) -> Row:
    """The median of a few new processes."""
    repeats = range(1 if workload in ("logit_large", "rasch") else REPEATS)
    fits = [one_fit(workload, data) for _ in repeats]
    shell = [sys.executable, "-m", "bridge", "run", "--data", data / f"{workload}.csv"]
    whole = [on_one_core([*shell, COMMANDS[workload]]) for _ in repeats]
    assert all(output for output, _, _ in whole)
    return fits[0] | {
        "sampler": "**mcmcbridge**",
        "sample_seconds": statistics.median(fit["sample_seconds"] for fit in fits),
        "call_seconds": statistics.median(fit["call_seconds"] for fit in fits),
        "process_seconds": statistics.median(seconds for _, seconds, _ in whole),
        "megabytes": max(megabytes for _, _, megabytes in whole),
    }


def speed(row: Row) -> float:
    return row["min_ess"] / row["sample_seconds"] if "min_ess" in row else 0.0


def table_line(workload: str, row: Row, ours: Row) -> str:
    cells = [workload, row["sampler"], row["variant"]]
    if "min_ess" not in row:
        return f"| {' | '.join(cells)} | failed, or over {CAP_SECONDS} s | | | | | |"
    gaps = zip(row["means"], ours["means"], ours["sds"], strict=True)
    error = (1 / row["min_ess"] + 1 / ours["min_ess"]) ** 0.5
    z = max(abs(mean - own) / sd for mean, own, sd in gaps) / error
    cells += [f"{row['min_ess']:,.0f}", f"{row['max_rhat']:.3f}", f"{row['sample_seconds']:.3f}"]
    cells += [f"{speed(row):,.0f}", f"{row['process_seconds']:.1f}", f"{z:.1f}" if z else ""]
    return f"| {' | '.join(cells)} |"


def checks(workload: str, data: Path, ours: Row, peers: list[Row]) -> list[tuple[str, bool]]:
    found = []
    if any(map(speed, peers)):
        fastest = max(peers, key=speed)
        ratio = speed(ours) / speed(fastest)
        whole_call = ratio * ours["sample_seconds"] / ours["call_seconds"]
        text = f"{ratio:.0f} times {fastest['sampler']} ({whole_call:.0f} with the summary table)"
        found.append((f"{text}; floor {FLOORS[workload]}", ratio >= FLOORS[workload]))
    if workload == "logit_small" and peers:
        best = min(peer["process_seconds"] for peer in peers if speed(peer))
        text = f"whole process {ours['process_seconds']:.2f} s; best peer {best:.2f} s"
        found.append((text, ours["process_seconds"] < best))
    if workload == "hurdle":
        # In turns, so that a machine whose speed drifts treats both alike.
        pairs = [[speed(one_fit(name, data)) for name in (EVALUATOR, workload)] for _ in range(9)]
        share = statistics.median(translated / written for translated, written in pairs)
        text = f"its evaluator, translated, has {share:.0%} of the ESS/s of llf(); floor 80%"
        found.append((text, share >= 0.8))
    if workload == "logit_large":
        tiny = data / "tiny.csv"
        with (data / "logit_large.csv").open() as large:
            tiny.write_text("".join(itertools.islice(large, 201)))
        short = COMMANDS[workload].replace("nchains(4) mcmcsize(10000)", "mcmcsize(10) burnin(0)")
        idle = on_one_core([sys.executable, "-m", "bridge", "run", "--data", tiny, short])[2]
        imports = on_one_core([sys.executable, "-c", "import bridge, pandas"])[2]
        used, allowed = ours["megabytes"] - idle, (3 * 100_000 + 40_000) * 21 * 8 / 1e6
        text = (
            f"{used:.0f} MB over the {idle:.0f} MB of a 200-row, 10-draw fit (the imports alone "
            f"take {imports:.0f} MB); allowed {allowed:.0f} MB"
        )
        found.append((text, used <= allowed))
    return [(f"{workload}: {text}", passed) for text, passed in found]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(JOBS), metavar="WORKLOAD")
    parser.add_argument("--seed", type=int, default=1, help="of the data")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    data = WORK / f"data{options.seed}"
    make_data.write_all(options.seed, data)
    if not options.no_peers:
        install_peers()
    print("| workload | sampler | variant | min ESS | R-hat | seconds | ESS/s | process s | z |")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|")
    results = []
    for workload in options.workloads:
        ours = run_ours(workload, data)
        jobs = [] if options.no_peers else JOBS[workload].split()
        peers = sorted((run_peer(workload, data, job) for job in jobs), key=speed, reverse=True)
        print("\n".join(table_line(workload, row, ours) for row in [ours, *peers]), flush=True)
        results += checks(workload, data, ours, peers)
    print("", *(f"- {text}{'' if passed else ' **MISSED**'}" for text, passed in results), sep="\n")
    return 0 if all(passed for _, passed in results) else 1


if __name__ == "__main__":
    sys.exit(main())
