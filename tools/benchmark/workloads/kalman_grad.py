"""The gradient of one Kalman filter's likelihood: a long loop over tiny matrices."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jnp, lax


def make_inputs(rng: Generator, steps: int) -> Arrays:
    rotation, _ = np.linalg.qr(rng.normal(size=(6, 6)))
    return {
        "ys": rng.normal(size=(steps, 3)),
        "A": 0.9 * rotation,
        "C": rng.normal(size=(3, 6)),
        "q": rng.uniform(0.1, 0.3, 6),
        "r": rng.uniform(0.5, 1, 3),
    }


def unrolled_cholesky(S: Tensor) -> list[list[Tensor]]:
    """The factor's rows, as scalars. A call to LAPACK would keep XLA from fusing the loop around it."""
    L: list[list[Tensor]] = []
    for i in range(len(S)):
        row = unrolled_solve(L, S[i])
        L.append([*row, jnp.sqrt(S[i, i] - sum(entry * entry for entry in row))])
    return L


def unrolled_solve(L: list[list[Tensor]], b: Tensor) -> list[Tensor]:
    x: list[Tensor] = []
    for i, row in enumerate(L):
        x.append((b[i] - sum(row[j] * x[j] for j in range(i))) / row[i])
    return x


def with_jax(ys: Tensor, A: Tensor, C: Tensor, q: Tensor, r: Tensor) -> Tensor:
    Q, R = jnp.diag(q), jnp.diag(r)

    def step(belief: Pair, y: Tensor) -> tuple[Pair, Tensor]:
        m, P = A @ belief[0], A @ belief[1] @ A.T + Q
        CP = C @ P
        L = unrolled_cholesky(CP @ C.T + R)
        z, G = (jnp.stack(unrolled_solve(L, b)) for b in (y - C @ m, CP))
        cost = 0.5 * (z * z).sum() + jnp.log(math.prod(row[-1] for row in L))
        return (m + G.T @ z, P - G.T @ G), cost

    _, costs = lax.scan(recomputed(step), (jnp.zeros_like(q), jnp.eye(len(q))), ys)
    return costs.sum()


WORKLOAD = Workload(
    __file__,
    size=5000,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax},
    gradients=("A", "C", "q", "r"),
)
