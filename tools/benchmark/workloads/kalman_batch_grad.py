"""The gradient of many Kalman filters, each with its own dynamics."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

FILTERS, STATES, SENSORS = 32, 13, 4


def make_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "ys": rng.normal(size=(steps, FILTERS, SENSORS)),
        "A": 0.9 * np.linalg.qr(rng.normal(size=(FILTERS, STATES, STATES)))[0],
        "C": rng.normal(size=(SENSORS, STATES)),
        "q": rng.uniform(0.1, 0.3, STATES),
        "r": rng.uniform(0.5, 1, SENSORS),
    }


def with_jax(ys: Tensor, A: Tensor, C: Tensor, q: Tensor, r: Tensor) -> Tensor:
    """Calls LAPACK, which at these sizes is faster than spelling the factorization out."""

    def step(belief: Pair, y: Tensor) -> tuple[Pair, Tensor]:
        m, P = belief
        m, P = (A @ m[:, :, None])[:, :, 0], A @ P @ A.mT + jnp.diag(q)
        CP = (P @ C.T).mT
        L = jnp.linalg.cholesky(CP @ C.T + jnp.diag(r))
        sides = jnp.concatenate([(y - m @ C.T)[:, :, None], CP], 2)
        solved = jax.scipy.linalg.solve_triangular(L, sides, lower=True)
        z, G = solved[:, :, 0], solved[:, :, 1:]
        cost = 0.5 * (z * z).sum() + jnp.log(jnp.diagonal(L, 0, 1, 2)).sum()
        return (m + (z[:, None] @ G)[:, 0], P - G.mT @ G), cost

    _, costs = lax.scan(step, (jnp.zeros(A.shape[:2]), jnp.broadcast_to(jnp.eye(STATES), A.shape)), ys)
    return costs.sum()


WORKLOAD = Workload(
    __file__, size=50, make_inputs=make_inputs, twins={"jax-fused": with_jax}, gradients=("A", "C", "q", "r")
)
