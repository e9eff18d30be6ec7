"""A random-intercept logit with a million rows and 50,000 groups, and with a tenth of each.

Usage: many_groups.py. The exit status is 1 past 2 GB, or if a gradient's cost is far from linear.
"""

import json
import sys
import time

import make_data
import numpy as np
import pandas as pd
from run import WORK, on_one_core

COMMAND = "bayes, mcmcsize(1000) rseed(1): melogit y x* || g:"
LARGEST_MEGABYTES, LARGEST_GROWTH = 2000, 15


def gradient_seconds(path: str) -> float:
    import bridge
    from bridge.commands.estimators import lowered
    from bridge.model.build import build_model
    from bridge.model.variables import Variables
    from bridge.sampling.geometry import prepare
    from bridge.sampling.runs import Supervisor
    from bridge.syntax.prefix import parse_prefix
    from bridge.threads import numerical_work

    variables = Variables(bridge.Session(path).state.data)
    with numerical_work():
        command = lowered(parse_prefix(COMMAND.removeprefix("bayes")), variables)
        model = build_model(command.model, variables, command.wrapped.defaults)
        target = prepare(model, command.simulation, 1, Supervisor()).target
    kernel, point, times = target.gradient_kernel, np.zeros(target.dimension), []
    for _ in range(50):
        started = time.perf_counter()
        kernel(point)
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def main() -> int:
    print("| rows | groups | sampler | min ESS | process s | peak MB | ms a gradient |")
    print("|--:|--:|---|--:|--:|--:|--:|")
    costs = []
    for rows in (100_000, 1_000_000):
        path = WORK / f"groups{rows}.dta"
        data = make_data.melogit(np.random.default_rng(1), rows, rows // 20)
        pd.DataFrame(data).to_stata(path, write_index=False)
        shell = [sys.executable, "-m", "bridge", "run", "--json", "--data", path, COMMAND]
        output, seconds, megabytes = on_one_core(shell, cap=3600)
        fit = json.loads(output)
        least = min(own["ess_bulk"] for own in fit["tables"]["summary"].values())
        costs.append(float(on_one_core([sys.executable, __file__, path])[0]))
        cells = f"{fit['macros']['method']} | {least:,.0f} | {seconds:.0f} | {megabytes:,.0f}"
        print(f"| {rows:,} | {rows // 20:,} | {cells} | {1000 * costs[-1]:.2f} |", flush=True)
    return int(megabytes > LARGEST_MEGABYTES or costs[1] > LARGEST_GROWTH * costs[0])


if __name__ == "__main__":
    sys.exit(print(gradient_seconds(sys.argv[1])) if sys.argv[1:] else main())
