"""One workload, as the first fit of a new process. Usage: ours.py WORKLOAD DATA_DIR"""

import json
import sys
import time

RUN = "nchains(4) mcmcsize(10000) rseed(1)"
LOGIT = f"bayesmh y x*, likelihood(logit) prior({{y:}}, normal(0,100)) {RUN}"
EVALUATOR = "hurdle_evaluator"
COMMANDS = {
    "linear": "bayesmh y x*, likelihood(normal({var})) prior({y:}, normal(0,100)) "
    f"prior({{var}}, igamma(.01,.01)) {RUN}",
    "logit_small": LOGIT,
    "logit_large": LOGIT,
    "negbin": "bayesmh y x*, likelihood(nbinomial({size})) prior({y:}, normal(0,100)) "
    f"prior({{size}}, exponential(1)) {RUN}",
    "hurdle": "bayesmh hours, likelihood(llf(cond(hours > 0, "
    "lnnormalden(hours, {xb:age, xb}, exp({lnsig})) - lnnormal({xb:}/exp({lnsig})) "
    "+ lnnormal({xg:commute, xb}), lnnormal(-{xg:})))) "
    f"prior({{xb:}} {{xg:}} {{lnsig}}, flat) {RUN}",
    EVALUATOR: "bayesmh (hours age) (hours0: hours commute), "
    "llevaluator(hurdle_ll, parameters({lnsig})) "
    f"prior({{hours:}} {{hours0:}} {{lnsig}}, flat) {RUN}",
}


def peer_order(workload: str, count: int) -> list[int]:
    """The peers put each constant before its slopes."""
    if workload.startswith("hurdle"):
        return [1, 0, 3, 2, 4]
    constant = count - 1 - (workload in ("linear", "negbin"))
    return [constant, *range(constant), *range(constant + 1, count)]


def main(workload: str, folder: str) -> None:
    import bridge

    session = bridge.Session(f"{folder}/{workload.removesuffix('_evaluator')}.csv")
    started = time.perf_counter()
    result = session.run(COMMANDS[workload])
    call_seconds = time.perf_counter() - started

    # The effective sample size comes from ArviZ, as for the peers, and not from our own code.
    from arviz_stats.base import array_stats

    draws = session.state.estimates.chains.draws
    draws = draws.transpose(2, 0, 1)[peer_order(workload, draws.shape[2])]
    report = {
        "min_ess": array_stats.ess(draws).min(),
        "max_rhat": array_stats.rhat(draws).max(),
        "means": draws.mean(axis=(1, 2)).tolist(),
        "sds": draws.std(axis=(1, 2)).tolist(),
        "sample_seconds": result.scalars["seconds"],
        "call_seconds": call_seconds,
        "variant": result.macros["method"],
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:3])
