"""The posterior of an N-mixture model of repeated counts, with abundances summed out, and its gradient."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

MOST, VISITS, HABITAT_FEATURES, WEATHER_FEATURES = 100, 4, 6, 3


def make_inputs(rng: Generator, sites: int) -> Arrays:
    habitat = rng.normal(size=(sites, HABITAT_FEATURES))
    weather = rng.normal(size=(sites, VISITS, WEATHER_FEATURES))
    habitat[:, 0] = weather[..., 0] = 1
    beta, alpha = np.r_[2, rng.normal(0, 0.2, HABITAT_FEATURES - 1)], rng.normal(0, 0.5, WEATHER_FEATURES)
    effects = rng.normal(size=sites)
    present = np.minimum(rng.poisson(np.exp(habitat @ beta + 0.3 * effects)), MOST)
    return {
        "counts": rng.binomial(present[:, None], 1 / (1 + np.exp(-weather @ alpha))),
        "habitat": habitat,
        "weather": weather,
        "beta": beta + 0.05,
        "alpha": alpha - 0.1,
        "effects": 0.8 * effects,
        "log_sd": np.array(-1.0),
    }


def with_jax(
    counts: Tensor,
    habitat: Tensor,
    weather: Tensor,
    beta: Tensor,
    alpha: Tensor,
    effects: Tensor,
    log_sd: Tensor,
) -> Tensor:
    """Binomial coefficients are rows of a table. What does not depend on the abundance is outside its sum."""
    n, log_factorial = np.arange(MOST + 1), np.array([math.lgamma(k + 1) for k in range(MOST + 1)])
    ways = log_factorial - log_factorial[:, None] - log_factorial[abs(n - n[:, None])]
    choose = jnp.asarray(np.where(n >= n[:, None], ways, -np.inf))
    log_rate, logits = habitat @ beta + jnp.exp(log_sd) * effects, (weather * alpha).sum(2)
    slope = log_rate - jax.nn.softplus(logits).sum(1)
    terms = slope[:, None] * n - log_factorial
    terms += sum(choose.at[k].get(mode="promise_in_bounds") for k in counts.T)
    top = lax.stop_gradient(terms.max(1))
    fit = (top + jnp.log(jnp.exp(terms - top[:, None]).sum(1)) - jnp.exp(log_rate)).sum()
    normal = jax.scipy.stats.norm.logpdf
    prior = normal(beta, 0, 2).sum() + normal(alpha, 0, 2).sum() + normal(effects).sum()
    prior += normal(jnp.exp(log_sd)) + np.log(2) + log_sd
    return -fit - (counts * logits).sum() - prior


WORKLOAD = Workload(
    __file__,
    size=4000,
    make_inputs=make_inputs,
    twins={"jax": with_jax},
    gradients=("beta", "alpha", "effects", "log_sd"),
)
