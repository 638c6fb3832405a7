"""The likelihood of a radar's ranges and bearings under an unscented Kalman filter, and its gradient."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jnp, lax

STATES, DT, KAPPA = 5, 0.1, 1.0


def make_inputs(rng: Generator, steps: int) -> Arrays:
    t = DT * np.arange(1, steps + 1)
    heading, speed = 0.2 * t + 0.5 * np.sin(0.13 * t), 10 + np.sin(0.05 * t)
    x, y = 600 + DT * np.cumsum(speed * np.cos(heading)), DT * np.cumsum(speed * np.sin(heading))
    return {
        "readings": rng.normal(np.stack([np.hypot(x, y), np.arctan2(y, x)], 1), [1, 0.003]),
        "start": np.array([600, 0, 10, 0, 0.26]),
        "log_q": np.log([0.05, 0.05, 0.05, 0.01, 0.01]),
        "log_r": np.log([1.2, 0.004]),
    }


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b.T, as a sum that XLA fuses."""
    return (a[:, None] * b).sum(2)


def sigma_offsets(P: Tensor) -> Tensor:
    columns = []
    for j in range(STATES):
        column = jnp.where(np.arange(STATES) >= j, P[j], 0) * lax.rsqrt(P[j, j])
        P = P - column[:, None] * column
        columns.append(column)
    L = (STATES + KAPPA) ** 0.5 * jnp.stack(columns, 1)
    return jnp.concatenate([jnp.zeros((STATES, 1)), L, -L], 1)


def move(points: Tensor) -> Tensor:
    x, y, speed, heading, turn = points
    course = heading + turn * (DT / 2)
    x, y = x + DT * speed * jnp.cos(course), y + DT * speed * jnp.sin(course)
    return jnp.stack([x, y, speed, heading + turn * DT, turn])


def with_jax(readings: Tensor, start: Tensor, log_q: Tensor, log_r: Tensor) -> Tensor:
    """The step calls no library, so that the loop can be one kernel. Sigma points are last."""
    w = np.r_[KAPPA, [0.5] * (2 * STATES)] / (STATES + KAPPA)
    Q, R = jnp.diag(jnp.exp(2 * log_q)), jnp.diag(jnp.exp(2 * log_r))

    def step(state: Pair, z: Tensor) -> tuple[Pair, Pair]:
        m, P = state
        moved = move(m[:, None] + sigma_offsets(P))
        m = (moved * w).sum(1)
        d = moved - m[:, None]
        P = product(d * w, d) + Q
        d = sigma_offsets(P)
        x, y = m[:2, None] + d[:2]
        seen = jnp.stack([jnp.sqrt(x * x + y * y), jnp.arctan2(y, x)])
        expected = (seen * w).sum(1)
        e, surprise = seen - expected[:, None], z - expected
        S, C = product(e * w, e) + R, product(d, e * w)
        det = S[0, 0] * S[1, 1] - S[0, 1] ** 2
        inverse = S[::-1, ::-1] * np.array([[1, -1], [-1, 1]]) / det
        gain = product(C, inverse)
        state = m + (gain * surprise).sum(1), P - product(gain, C)
        return state, ((inverse * surprise * surprise[:, None]).sum(), det)

    _, (squares, dets) = lax.scan(recomputed(step), (start, 0.1 * jnp.eye(STATES)), readings)
    return 0.5 * (squares + jnp.log(dets)).sum()


WORKLOAD = Workload(
    __file__, size=2000, make_inputs=make_inputs, twins={"jax-fused": with_jax}, gradients=("log_q", "log_r")
)
