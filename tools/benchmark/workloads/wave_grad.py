"""Full-waveform inversion: the gradient through a stencil in two dimensions."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import jnp, lax

STEPS, HEIGHT = 250, 160  # These do not scale, since the wave must have time to reach the receivers.


def make_inputs(rng: Generator, width: int) -> Arrays:
    return {
        "speed": rng.uniform(0.4, 0.5, (HEIGHT, width)).astype(np.float32),
        "source": np.sin(np.arange(STEPS) / 4).astype(np.float32),
        "observed": noise(rng, STEPS, width, spread=0.01),
    }


def with_jax(speed: Tensor, source: Tensor, observed: Tensor) -> Tensor:
    height, width = speed.shape
    speed2, still = speed**2, jnp.zeros_like(speed)

    def step(state: Pair, push: Tensor) -> tuple[Pair, Tensor]:
        before, u = state
        p = jnp.pad(u, 1)
        after = 2 * u - before + speed2 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u)
        after = after.at[height // 4, width // 2].add(push)
        return (u, after), after[2]

    _, heard = lax.scan(step, (still, still), source)
    return ((heard - observed) ** 2).sum()


WORKLOAD = Workload(
    __file__, size=200, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("speed",)
)
