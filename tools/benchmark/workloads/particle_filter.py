"""A bootstrap filter for stochastic volatility, with systematic resampling."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jnp, lax

PARTICLES = 4096


def make_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "ys": rng.normal(size=steps),
        "noise": rng.normal(size=(steps, PARTICLES)),
        "offsets": rng.uniform(size=steps),
        "theta": np.array([-0.2, 0.95, 0.3]),
    }


def running_sum(values: Tensor) -> Tensor:
    """Faster than jnp.cumsum on a CPU."""
    _, sums = lax.scan(lambda total, value: (total + value,) * 2, jnp.zeros((), values.dtype), values)
    return sums


def with_jax(ys: Tensor, noise: Tensor, offsets: Tensor, theta: Tensor) -> Tensor:
    mu, rho, sigma = theta

    def step(x: Tensor, sample: tuple[Tensor, ...]) -> Pair:
        y, shocks, offset = sample
        x = mu + rho * (x - mu) + sigma * shocks
        scores = -0.5 * (x + y * y * jnp.exp(-x))
        top = scores.max()
        mass = running_sum(jnp.exp(scores - top))
        places = jnp.ceil(PARTICLES / mass[-1] * mass - offset).astype(np.int32)
        ends = jnp.zeros(PARTICLES, np.int32).at[places].add(1, mode="drop")
        return x.at[running_sum(ends)].get(mode="clip"), top + jnp.log(mass[-1] / PARTICLES)

    _, evidence = lax.scan(step, jnp.full(PARTICLES, mu), (ys, noise, offsets))
    return evidence


WORKLOAD = Workload(__file__, size=100, make_inputs=make_inputs, twins={"jax": with_jax})
