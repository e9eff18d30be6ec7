"""One workload, as the first fit of a new process. Usage: ours.py WORKLOAD DATA_DIR"""

import json
import sys
import time

RUN = "nchains(4) mcmcsize(10000) rseed(1)"
LOGIT = f"bayesmh y x*, likelihood(logit) prior({{y:}}, normal(0,100)) {RUN}"
INTERCEPTS = "prior({U}, normal(0,{sd0}^2)) prior({sd0}, halfnormal(6.25))"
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
    "melogit": f"{LOGIT.replace('x*', 'x* U[g]')} {INTERCEPTS}",
    "mixed": "bayesmh y x* U0[g] c.x6#U1[g], likelihood(normal({sigma}^2)) "
    "prior({y:}, normal(0,100)) prior({U0 U1}, mvnormal0(2, "
    r"({sd0}^2, {rho}*{sd0}*{sd1} \ {rho}*{sd0}*{sd1}, {sd1}^2))) "
    f"prior({{sigma sd0 sd1}}, halfnormal(6.25)) prior({{rho}}, uniform(-1,1)) {RUN}",
    "rasch": "bayesmh y = ({U[g]} + {B[item]}), likelihood(logit) prior({B}, normal(0,100)) "
    f"{INTERCEPTS} {RUN}",
    EVALUATOR: "bayesmh (hours age) (hours0: hours commute), "
    "llevaluator(hurdle_ll, parameters({lnsig})) "
    f"prior({{hours:}} {{hours0:}} {{lnsig}}, flat) {RUN}",
}


def peer_order(workload: str, names: list[str]) -> list[int]:
    """The peers put each constant before its slopes, and report no effects of groups or people."""
    if workload.startswith("hurdle"):
        return [1, 0, 3, 2, 4]
    first = [x for x in names if x.startswith(("y:", "B["))]
    first.sort(key=lambda name: name != "y:_cons")
    others = [x for x in ("var", "size", "sigma", "sd0", "sd1", "rho") if x in names]
    return [names.index(name) for name in first + others]


def main(workload: str, folder: str) -> None:
    import bridge

    session = bridge.Session(f"{folder}/{workload.removesuffix('_evaluator')}.csv")
    started = time.perf_counter()
    result = session.run(COMMANDS[workload])
    call_seconds = time.perf_counter() - started

    # The effective sample size comes from ArviZ, as for the peers, and not from our own code.
    from arviz_stats.base import array_stats

    chains = session.state.estimates.chains
    draws = chains.draws.transpose(2, 0, 1)[peer_order(workload, chains.names)]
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
