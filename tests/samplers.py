"""A small model for each sampler, on the data of the `frame` fixture."""

import numpy as np

NORMAL = "y x, likelihood(normal({v})) prior({y:}, normal(0,100)) prior({v}, igamma(1,1))"
LOGIT = "bayesmh sick x z, likelihood(logit) prior({sick:}, normal(0,100))"
SAMPLERS = {
    "conjugate": f"bayesmh {NORMAL}",
    "conjugate, multivariate": "bayes, gibbs: mvreg y z = x",
    "independence": LOGIT,
    "independence, with effects": "bayes, statapriors: mixed y x || tries:",
    "mixture": f"bayesmh {NORMAL} method(mixture)",
    "nuts": f"bayesmh {NORMAL} method(nuts) burnin(500)",
    "nuts, with effects": "bayes, method(nuts) burnin(500): melogit sick x || tries:",
    "nuts-gibbs": "bayesmh y = ({a}+{k}*x), likelihood(normal(1)) prior({a}, flat) prior({k}, index(.5,.5)) burnin(500)",
    "rwmh": f"bayesmh {NORMAL} method(rwmh) burnin(130) adaptation(every(70))",
    "rwmh, with Gibbs blocks": f"bayesmh {NORMAL} method(rwmh) burnin(50) block({{y:}}, gibbs)",
}


def with_options(command, options):
    if not command.startswith("bayesmh"):
        prefix, _, rest = command.partition(":")
        return f"{prefix}{',' * (',' not in prefix)} {options}:{rest}"
    return f"{command} {options}"


def assert_same_draws(first, second):
    assert first.names == second.names
    for part in ("draws", "log_likelihood", "log_posterior"):
        np.testing.assert_array_equal(getattr(first, part), getattr(second, part))


def chains_after(session, *commands):
    for command in commands:
        session.run(command)
    return session.state.estimates.chains
