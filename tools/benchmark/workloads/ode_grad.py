"""The gradient through RK4 of a model of predators and prey."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jnp, lax


def make_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "observed": rng.uniform(0.5, 5, (steps, 2)),
        "rates": np.array([1.5, 1, 1, 3]),
        "start": np.ones(2),
    }


def with_jax(observed: Tensor, rates: Tensor, start: Tensor) -> Tensor:
    """Works on pairs of scalars, which XLA runs faster than vectors of two."""
    dt = 0.002
    birth, predation, growth, death = rates

    def slope(prey: Tensor, predators: Tensor) -> Pair:
        return prey * (birth - predation * predators), predators * (growth * prey - death)

    def moved(y: Pair, by: Pair, time: float) -> Pair:
        return y[0] + time * by[0], y[1] + time * by[1]

    def step(y: Pair, _: None) -> tuple[Pair, Pair]:
        k = [slope(*y)]
        for time in dt / 2, dt / 2, dt:
            k.append(slope(*moved(y, k[-1], time)))
        prey, predators = (k1 + 2 * k2 + 2 * k3 + k4 for k1, k2, k3, k4 in zip(*k, strict=True))
        y = moved(y, (prey, predators), dt / 6)
        return y, y

    _, path = lax.scan(recomputed(step), tuple(start), length=len(observed))
    return jnp.square(jnp.stack(path, axis=1) - observed).sum()


WORKLOAD = Workload(
    __file__, size=20_000, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("rates", "start")
)
