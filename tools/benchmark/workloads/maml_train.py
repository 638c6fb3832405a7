"""One Adam step of second-order meta-learning, through five steps of gradient descent for each task."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers
from workloads.common.data import dense_layers
from workloads.common.libraries import jax

SHOTS, QUERIES, STEPS, INNER_RATE = 20, 20, 5, 0.01


def make_inputs(rng: Generator, tasks: int) -> Arrays:
    x = rng.uniform(-5, 5, (tasks, SHOTS + QUERIES, 1))
    y = rng.uniform(0.1, 5, (tasks, 1, 1)) * np.sin(x + rng.uniform(0, np.pi, (tasks, 1, 1)))
    return {
        "support_x": x[:, :SHOTS].astype(np.float32),
        "support_y": y[:, :SHOTS].astype(np.float32),
        "query_x": x[:, SHOTS:].astype(np.float32),
        "query_y": y[:, SHOTS:].astype(np.float32),
    }


def make_weights(rng: Generator) -> Arrays:
    weights = dense_layers(rng, first=(1, 40), second=(40, 40), last=(40, 1))
    return {name: 0.4 * value for name, value in weights.items()}


def error(weights: Tensors, x: Tensor, y: Tensor) -> Tensor:
    for layer in "first", "second":
        x = jax.nn.relu(jax_layers.dense(weights, layer, x))
    return ((jax_layers.dense(weights, "last", x) - y) ** 2).mean()


def with_jax(
    weights: Tensors, support_x: Tensor, support_y: Tensor, query_x: Tensor, query_y: Tensor
) -> Tensor:
    """The tasks are batched, and the inner steps unrolled."""

    def task(sx: Tensor, sy: Tensor, qx: Tensor, qy: Tensor) -> Tensor:
        fast = weights
        for _ in range(STEPS):
            fast = jax.tree.map(lambda w, slope: w - INNER_RATE * slope, fast, jax.grad(error)(fast, sx, sy))
        return error(fast, qx, qy)

    return jax.vmap(task)(support_x, support_y, query_x, query_y).mean()


WORKLOAD = Workload(
    __file__,
    size=32,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax},
    optimizer="adam",
    learning_rate=1e-3,
)
