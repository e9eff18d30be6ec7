"""NumPyro's NUTS in float64, with a dense mass matrix for the coefficients."""

import time
from collections.abc import Callable
from typing import Any

import common as c
import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.stats import norm
from numpyro import sample
from numpyro.infer import MCMC, NUTS

numpyro.enable_x64()
seconds: list[float] = []


def hurdle() -> None:
    b = sample("b", dist.ImproperUniform(dist.constraints.real, (), (5,)))
    mu, sigma = b[0] + b[1] * c.X[:, 1], jnp.exp(b[4])
    numpyro.factor("selection", norm.logcdf(c.sign * (b[2] + b[3] * c.Z[:, 1])).sum())
    numpyro.factor("outcome", (norm.logpdf(c.y, mu, sigma) - norm.logcdf(mu / sigma)).sum())


def regression() -> None:
    eta = jnp.dot(c.X, sample("b", dist.Normal(0, 10).expand(c.X.shape[1:])))
    if c.workload == "linear":
        outcome = dist.Normal(eta, sample("sigma2", dist.InverseGamma(0.01, 0.01)) ** 0.5)
    else:
        outcome = dist.Bernoulli(logits=eta)
    sample("y", outcome, obs=c.y)


def one_after_another(chain: Callable[..., Any]) -> Callable[..., Any]:
    """A chain_method that compiles once, so that the sampling alone can be timed."""

    def run(arguments: Any) -> Any:
        compiled = jax.jit(lambda a: jax.lax.map(chain, a)).lower(arguments).compile()
        start = time.perf_counter()
        out = jax.block_until_ready(compiled(arguments))
        seconds.append(time.perf_counter() - start)
        return out

    return run


kernel = NUTS(hurdle if c.workload == "hurdle" else regression, dense_mass=[("b",)])
sizes = dict.fromkeys(["num_warmup", "num_samples"], round(1000 * c.length))
mcmc = MCMC(kernel, num_chains=4, chain_method=one_after_another, progress_bar=False, **sizes)
mcmc.run(jax.random.key(1))
c.report(mcmc.get_samples(group_by_chain=True), seconds[0])
