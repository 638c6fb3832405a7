"""Steady heat flow by finite elements: the gradient through conjugate gradients, with no matrix."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp

UNCHECKED = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def make_inputs(rng: Generator, points: int) -> Arrays:
    side = max(3, math.isqrt(points))  # So that some point is off the border.
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, side)] * 2), 2).reshape(-1, 2)
    free = ((grid > 0) & (grid < 1)).all(1)
    corners = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    triangles = (corners + np.array([0, 1, side, 1, side + 1, side])).reshape(-1, 3)
    return {
        "points": grid + free[:, None] * rng.uniform(-0.2, 0.2, grid.shape) / side,
        "triangles": triangles,
        "free": free,
        "log_k": rng.normal(0, 0.3, len(triangles)),
        "observed": rng.normal(0, 0.01, len(grid)),
    }


def with_jax(points: Tensor, triangles: Tensor, free: Tensor, log_k: Tensor, observed: Tensor) -> Tensor:
    """Keeps the elements along the last axis."""
    nodes = jnp.int32(triangles.T.ravel())
    x, y = (jnp.roll(c, 1, 0) - jnp.roll(c, -1, 0) for c in points.T[:, triangles.T])
    area = abs(x[0] * y[1] - y[0] * x[1]) / 2
    K = [jnp.exp(log_k) / (4 * area) * (x * x[j] + y * y[j]) for j in range(3)]

    def assemble(values: Tensor) -> Tensor:
        return jnp.zeros(len(points)).at[nodes].add(values.ravel(), **UNCHECKED)

    def apply(u: Tensor) -> Tensor:
        a, b, c = jnp.where(free, u, 0).at[nodes].get(**UNCHECKED).reshape(3, -1)
        return jnp.where(free, assemble(K[0] * a + K[1] * b + K[2] * c), u)

    u, _ = jax.scipy.sparse.linalg.cg(apply, jnp.where(free, assemble(jnp.tile(area / 3, 3)), 0), tol=1e-10)
    return ((u - observed) ** 2).sum()


WORKLOAD = Workload(
    __file__, size=40 * 40, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("log_k",)
)
