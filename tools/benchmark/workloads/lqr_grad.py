"""Inverse optimal control: the gradient through Riccati's recursion, and a rollout under its gains."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jnp, lax

STATES, CONTROLS = 12, 4


def make_inputs(rng: Generator, steps: int) -> Arrays:
    def varying(columns: int, spread: float) -> Tensor:
        return rng.normal(size=(STATES, columns)) + rng.normal(0, spread, (steps, STATES, columns))

    return {
        "As": np.eye(STATES) + 0.01 * varying(STATES, 0.3),
        "Bs": 0.02 * varying(CONTROLS, 0.1),
        "q": rng.uniform(0.5, 2, STATES),
        "r": rng.uniform(0.5, 2, CONTROLS),
        "start": rng.normal(size=STATES),
        "shown": rng.normal(size=(steps, CONTROLS)),
    }


def unrolled_inverse(G: Tensor) -> Tensor:
    """By elimination. A call to LAPACK would keep XLA from fusing the loop around it."""
    rows = jnp.concatenate([G, jnp.eye(len(G))], 1)
    for k, unit in enumerate(np.eye(len(G))):
        rows = rows - (rows[:, k] - unit)[:, None] * (rows[k] / rows[k, k])
    return rows[:, len(G) :]


def with_jax(As: Tensor, Bs: Tensor, q: Tensor, r: Tensor, start: Tensor, shown: Tensor) -> Tensor:
    Q, R = jnp.diag(q), jnp.diag(r)

    def riccati(P: Tensor, dynamics: Pair) -> Pair:
        A, B = dynamics
        BP = B.T @ P
        G, H = R + BP @ B, BP @ A
        inverse = unrolled_inverse(lax.stop_gradient(G))
        K = inverse @ lax.stop_gradient(H)  # It is optimal, so P has no derivative through it.
        closed = A - B @ K
        return Q + (K.T * r) @ K + closed.T @ P @ closed, K + inverse @ (H - G @ K)

    def rollout(x: Tensor, stage: tuple[Tensor, ...]) -> Pair:
        A, B, K = stage
        u = -K @ x
        return A @ x + B @ u, u

    _, gains = lax.scan(riccati, Q, (As, Bs), reverse=True)
    _, controls = lax.scan(rollout, start, (As, Bs, gains))
    return ((controls - shown) ** 2).sum()


WORKLOAD = Workload(
    __file__,
    size=600,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "jax-fused": with_jax},
    gradients=("q", "r"),
)
