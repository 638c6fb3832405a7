"""Mamba's selective scan, and the gradients by all that feeds it."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.data import noise
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jax, jnp, lax

BATCH, WIDTH, STATES = 4, 256, 16


def make_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "xs": noise(rng, steps, BATCH, WIDTH),
        "rates": noise(rng, steps, BATCH, WIDTH) - 3,
        "writes": noise(rng, steps, BATCH, STATES),
        "reads": noise(rng, steps, BATCH, STATES),
        "A": -rng.uniform(0.5, 8, (WIDTH, STATES)).astype(np.float32),
        "target": noise(rng, steps, BATCH, WIDTH),
    }


def with_jax(xs: Tensor, rates: Tensor, writes: Tensor, reads: Tensor, A: Tensor, target: Tensor) -> Tensor:
    """Keeps the state with its wide axis last, which is the faster layout."""
    dts, decays = jax.nn.softplus(rates), A.T

    def step(h: Tensor, sample: tuple[Tensor, ...]) -> Pair:
        push, dt, write, read = sample
        h = jnp.exp(dt[:, None] * decays) * h + push[:, None] * write[:, :, None]
        return h, (read[:, None] @ h)[:, 0]

    _, ys = lax.scan(recomputed(step), jnp.zeros((BATCH, STATES, WIDTH)), (dts * xs, dts, writes, reads))
    return ((ys - target) ** 2).mean()


WORKLOAD = Workload(
    __file__,
    size=256,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax},
    gradients=("xs", "rates", "writes", "reads", "A"),
)
