"""The gradient through RK4 of a long chain of ODEs, each driven by the one before."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jnp, lax

STEPS = 100


def make_inputs(rng: Generator, links: int) -> Arrays:
    return {"x": rng.uniform(0.5, 1.5, links), "steps": np.full(STEPS, 2 / STEPS)}


def with_jax(x: Tensor, steps: Tensor) -> Tensor:
    def slope(y: Tensor) -> Tensor:
        return x * lax.pad(y, 1.0, [(1, -1, 0)])

    def step(y: Tensor, h: Tensor) -> tuple[Tensor, None]:
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        k4 = slope(y + h * k3)
        return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None

    y, _ = lax.scan(recomputed(step), jnp.zeros_like(x), steps)
    return y.sum()


WORKLOAD = Workload(__file__, size=10_000, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("x",))
