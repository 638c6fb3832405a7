"""Van der Pol oscillators, each integrated with its own adaptive steps."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax

State = tuple[Tensor, Tensor, Tensor]  # Each member's position, time and next step.


def make_inputs(rng: Generator, members: int) -> Arrays:
    return {
        "starts": rng.uniform(-2, 2, (members, 2)),
        "mus": rng.uniform(0.5, 3, members),
        "end": np.array(5.0),
    }


def with_jax(starts: Tensor, mus: Tensor, end: Tensor) -> Tensor:
    """Steps all members at once, along the last axis. One that has arrived takes steps of zero."""

    def slope(y: Tensor) -> Tensor:
        return jnp.stack([y[1], mus * (1 - y[0] ** 2) * y[1] - y[0]])

    def step(state: State) -> State:
        y, t, h = state
        h = jnp.maximum(jnp.minimum(h, end - t), 0)
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + 3 * h / 4 * k2)
        after = y + h / 9 * (2 * k1 + 3 * k2 + 4 * k3)
        miss = h / 72 * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * slope(after))
        error = jnp.sqrt(miss[0] ** 2 + miss[1] ** 2) / 1e-5
        factor = jnp.clip(0.9 * jnp.exp(jnp.log(error) * (-1 / 3)), 0.2, 5)
        return jnp.where(error <= 1, after, y), jnp.where(error <= 1, t + h, t), h * factor

    start = starts.T, jnp.zeros_like(mus), jnp.full_like(mus, 0.01)
    ends, _, _ = lax.while_loop(lambda state: (state[1] < end).any(), step, start)
    return ends.T


WORKLOAD = Workload(__file__, size=1000, make_inputs=make_inputs, twins={"jax-fused": with_jax})
