"""The dipper models in bayesmark and in JAGS, on one core.

Usage: dipper.py [RSCRIPT]. JAGS gets the models in two forms: as a multinomial for each release,
which is its fastest, and with a latent state for each bird, which is the usual one. The exit status
is 1 unless bayesmark, at its default length, has 20 times the effective draws a second of both.
A long run is shown too, since a short one is mostly compiling and searching for modes.
"""

import json
import statistics
import sys

from run import HERE, REPEATS, WORK, Row, install_peers, on_one_core, speed, table_line

FLOOR = 20
DEFAULT, LONG = 10_000, 200_000
MODELS = {
    "constant": "",
    "flood": "phi(i.flood) timevar(flood: 0 1 1 0 0 0)",
    "yearly": "phi(time)",
    "funnel": "phi(time) hyper({phi:})",
}


def fit(name: str, draws: str) -> Row:
    """As the first fit of a new process."""
    import bridge

    session, path = bridge.Session(), HERE.parent / "fixtures" / "dipper.inp"
    options = f"groups(male female) {MODELS[name]} nchains(4) mcmcsize({draws}) rseed(1)"
    result = session.run(f'bayesmark cjs using "{path}", {options}')

    from arviz_stats.base import array_stats

    kept = session.state.estimates.chains.draws.transpose(2, 0, 1)[: int(result.scalars["k"])]
    return {
        "sampler": "**mcmcbridge**",
        "variant": f"{result.macros['method']}, {int(draws):,} draws",
        "min_ess": array_stats.ess(kept).min(),
        "max_rhat": array_stats.rhat(kept).max(),
        "means": kept.mean(axis=(1, 2)).tolist(),
        "sds": kept.std(axis=(1, 2)).tolist(),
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
        ours, long = (
            timed([sys.executable, HERE / "dipper.py", name, str(draws)], repeats)
            for draws, repeats in ((DEFAULT, REPEATS), (LONG, 1))
        )
        marray, states = (
            timed([program, "dipper.R", name, form], repeats, sampler="JAGS", variant=form)
            for form, repeats in (("marray", 3), ("states", 1))
        )
        for row in (ours, long, marray, states):
            print(table_line(name, row, ours), flush=True)
        pairs = ((ours, states), (long, marray), (ours, marray))
        ratios[name] = [speed(own) / speed(peer) for own, peer in pairs]
    print()
    for name, (usual, at_length, short) in ratios.items():
        print(
            f"- {name}: {usual:.0f} times states; {at_length:.0f} times marray in a long run, and "
            f"{short:.0f} at the default length" + " **MISSED**" * (min(usual, short) < FLOOR)
        )
    return int(any(min(usual, short) < FLOOR for usual, _, short in ratios.values()))


if __name__ == "__main__":
    is_one_fit = len(sys.argv) == 3
    sys.exit(print(json.dumps(fit(*sys.argv[1:]))) if is_one_fit else main(*sys.argv[1:]))
