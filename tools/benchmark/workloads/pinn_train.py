"""One Adam step of a network whose loss holds its own first and second derivatives."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers
from workloads.common.data import dense_layers
from workloads.common.libraries import jnp


def make_inputs(rng: Generator, points: int) -> Arrays:
    x, t = rng.uniform(-1, 1, (2, points)).astype(np.float32)
    return {"x": x, "t": t, "observed": -np.sin(3 * x)}


def make_weights(rng: Generator) -> Arrays:
    return dense_layers(rng, fc1=(2, 64), fc2=(64, 64), fc3=(64, 64), fc4=(64, 1))


def with_jax(weights: Tensors, x: Tensor, t: Tensor, observed: Tensor) -> Tensor:
    """Carries the derivatives by x and t forward beside the values, which is faster than nested `jvp`."""
    u_x, u_t = weights["fc1.W"]
    u_xx: Tensor = 0
    u = x[:, None] * u_x + t[:, None] * u_t + weights["fc1.b"]
    for layer in "fc2", "fc3", "fc4":
        h = jnp.tanh(u)
        slope = 1 - h * h
        u_x, u_t, u_xx = (slope * d @ weights[f"{layer}.W"] for d in (u_x, u_t, u_xx - 2 * h * u_x * u_x))
        u = jax_layers.dense(weights, layer, h)
    return ((u_t + u * u_x - 0.05 * u_xx) ** 2).mean() + ((u[:, 0] - observed) ** 2).mean()


WORKLOAD = Workload(
    __file__,
    size=4096,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax},
    optimizer="adam",
    learning_rate=1e-4,
)
