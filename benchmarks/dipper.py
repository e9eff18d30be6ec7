"""The dipper models in bayesmark and in JAGS, on one core.

Usage: dipper.py [RSCRIPT]. JAGS gets the models in two forms: as a multinomial for each release,
which is its fastest, and with a latent state for each bird, which is the usual one. The exit status
is 1 where bayesmark has less than 20 times the effective draws a second of the faster.
"""

import json
import statistics
import sys

from run import HERE, REPEATS, WORK, Row, install_peers, on_one_core, speed, table_line

FLOOR = 20
MODELS = {
    "constant": "",
    "flood": "phi(i.flood) timevar(flood: 0 1 1 0 0 0)",
    "yearly": "phi(time)",
    "funnel": "phi(time) hyper({phi:})",
}


def fit(name: str) -> Row:
    """As the first fit of a new process."""
    import bridge

    session, path = bridge.Session(), HERE.parent / "fixtures" / "dipper.inp"
    options = f"groups(male female) {MODELS[name]} nchains(4) rseed(1)"
    result = session.run(f'bayesmark cjs using "{path}", {options}')

    from arviz_stats.base import array_stats

    draws = session.state.estimates.chains.draws[:, :, : int(result.scalars["k"])]
    draws = draws.transpose(2, 0, 1)
    return {
        "sampler": "**mcmcbridge**",
        "variant": result.macros["method"],
        "min_ess": array_stats.ess(draws).min(),
        "max_rhat": array_stats.rhat(draws).max(),
        "means": draws.mean(axis=(1, 2)).tolist(),
        "sds": draws.std(axis=(1, 2)).tolist(),
        "sample_seconds": result.scalars["seconds"],
    }


def timed(command: list[object], repeats: int, **known: str) -> Row:
    runs = [on_one_core(command, HERE / "peers") for _ in range(repeats)]
    rows = [json.loads(output.splitlines()[-1]) for output, _, _ in runs]
    medians = {
        "sample_seconds": statistics.median(row["sample_seconds"] for row in rows),
        "process_seconds": statistics.median(seconds for _, seconds, _ in runs),
    }
    return rows[0] | medians | known


def main(rscript: str | None = None) -> int:
    if rscript is None:
        install_peers()
    program, ratios = rscript or WORK / "r/bin/Rscript", {}
    print("| model | sampler | variant | min ESS | R-hat | seconds | ESS/s | process s | z |")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|")
    for name in MODELS:
        ours = timed([sys.executable, HERE / "dipper.py", name], REPEATS)
        peers = [
            timed([program, "dipper.R", name, form], repeats, sampler="JAGS", variant=form)
            for form, repeats in (("marray", 3), ("states", 1))
        ]
        print("\n".join(table_line(name, row, ours) for row in [ours, *peers]), flush=True)
        ratios[name] = [speed(ours) / speed(peer) for peer in peers]
    print()
    for name, (marray, states) in ratios.items():
        missed = " **MISSED**" * (min(marray, states) < FLOOR)
        print(f"- {name}: {marray:.0f} times marray, {states:.0f} times states; floor {FLOOR}{missed}")
    return int(min(map(min, ratios.values())) < FLOOR)


if __name__ == "__main__":
    is_one_fit = sys.argv[1:] and sys.argv[1] in MODELS
    sys.exit(print(json.dumps(fit(sys.argv[1]))) if is_one_fit else main(*sys.argv[1:]))
