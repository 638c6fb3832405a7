"""An epidemic's renewal equation in many regions: the product of its posterior's Hessian with a direction."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

WEEKS, GENERATION, DELAY, DISPERSION = 52, 21, 60, 8.0
DAYS = 7 * WEEKS


def gamma_masses(days: int, shape: float, scale: float) -> NDArray[np.float64]:
    day = np.arange(1, days + 1)
    density = day ** (shape - 1) * np.exp(-day / scale)
    return density / density.sum()


def make_inputs(rng: Generator, regions: int) -> Arrays:
    log_R = rng.normal(0.05 + 0.3 * np.cos(np.arange(WEEKS) / 4 + rng.uniform(-1, 1, (regions, 1))), 0.05)
    return {
        "deaths": rng.poisson(rng.gamma(2, 10, (regions, DAYS))),
        "population": rng.uniform(1e6, 2e7, regions),
        "generation": gamma_masses(GENERATION, 2.6, 2.5),
        "delay": 0.01 * gamma_masses(DELAY, 5, 4.5),
        "theta": np.c_[rng.uniform(4, 6, regions), np.diff(log_R, prepend=0)],
        "direction": rng.normal(size=(regions, WEEKS + 1)),
    }


def with_jax(
    deaths: Tensor, population: Tensor, generation: Tensor, delay: Tensor, theta: Tensor, direction: Tensor
) -> Tensor:
    """The regions are last, the delay is one product, and the density's constants are dropped."""
    counts, padded = deaths.T, jnp.concatenate([delay, jnp.zeros(2 * DAYS - DELAY)])
    toeplitz = jnp.tile(padded, DAYS)[: DAYS * (2 * DAYS - 1)].reshape(DAYS, -1)[:, :DAYS]

    def day(state: Pair, rate: Tensor) -> tuple[Pair, Tensor]:
        recent, susceptible = state
        new = -susceptible * jnp.expm1(rate * (generation @ recent))
        return (jnp.concatenate([new[None], recent[:-1]]), susceptible - new), new

    def cost(theta: Tensor) -> Tensor:
        rates = jnp.repeat(-jnp.exp(jnp.cumsum(theta[1:], 0)) / population, 7, 0)
        seeds = jnp.broadcast_to(jnp.exp(theta[0]), (GENERATION, len(population)))
        _, infections = lax.scan(day, (seeds, population), rates)
        expected = 0.01 + toeplitz.T @ infections
        fit = (counts + DISPERSION) * jnp.log(DISPERSION + expected) - counts * jnp.log(expected)
        return fit.sum() + ((theta[0] - 4) ** 2).sum() / 8 + (theta[1:] ** 2).sum() / 0.08

    return jax.jvp(jax.grad(cost), (theta.T,), (direction.T,))[1].T


WORKLOAD = Workload(__file__, size=50, make_inputs=make_inputs, twins={"jax-fused": with_jax})
