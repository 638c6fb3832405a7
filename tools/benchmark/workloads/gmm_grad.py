"""The gradient of a Gaussian mixture with packed triangular precision factors."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp

PARTS, WIDTH = 25, 20


def make_inputs(rng: Generator, points: int) -> Arrays:
    return {
        "x": rng.normal(size=(points, WIDTH)),
        "alpha": rng.normal(size=PARTS),
        "mu": rng.uniform(size=(PARTS, WIDTH)),
        "q": rng.normal(0, 0.3, (PARTS, WIDTH)),
        "lower": rng.normal(0, 0.3, (PARTS, WIDTH * (WIDTH - 1) // 2)),
    }


def with_jax(x: Tensor, alpha: Tensor, mu: Tensor, q: Tensor, lower: Tensor) -> Tensor:
    """Applies all the factors in one product, with the points along the last axis."""
    rows, columns = np.tril_indices(WIDTH, -1)
    Q = (jnp.exp(q)[:, :, None] * jnp.eye(WIDTH)).at[:, rows, columns].set(lower, unique_indices=True)
    z = (Q.reshape(-1, WIDTH) @ x.T).reshape(PARTS, WIDTH, -1) - (Q * mu[:, None]).sum(2)[:, :, None]
    scores = (alpha + q.sum(1))[:, None] - 0.5 * (z * z).sum(1)
    return (
        jax.nn.logsumexp(scores, 0).sum() - len(x) * jax.nn.logsumexp(alpha) + 0.5 * (Q * Q).sum() - q.sum()
    )


WORKLOAD = Workload(
    __file__,
    size=1000,
    make_inputs=make_inputs,
    twins={"jax": with_jax},
    gradients=("alpha", "mu", "q", "lower"),
)
