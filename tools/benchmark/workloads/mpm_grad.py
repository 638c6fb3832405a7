"""An elastic block by the material point method, and the gradient of its final shape's misfit."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jnp, lax

GRID, STEPS, DT, GRAVITY = 64, 16, 5e-4, 9.8
CELLS, AXES = GRID - 2, range(2)
NODES = [(i, j) for i in range(3) for j in range(3)]

Vector = list[Tensor]  # Each component has an element for each particle.
State = tuple[
    Vector, Vector, list[Vector], list[Vector]
]  # Position, velocity, its gradient, and deformation.


def make_inputs(rng: Generator, particles: int) -> Arrays:
    start = rng.uniform([0.25, 0.05], [0.75, 0.55], (particles, 2))
    return {
        "start": start.astype(np.float32),
        "target": (start * [1.1, 0.8]).astype(np.float32),
        "velocity": ([0.3, -1] + 0.5 * np.sin(9 * start[:, ::-1])).astype(np.float32),
        "stiffness": rng.uniform(20, 40, particles).astype(np.float32),
    }


def through_grid(cell: Tensor, rows: Tensor) -> Tensor:
    """From each particle's mass and momentum at its nine nodes, to the velocities there.

    A particle scatters and gathers one row of its cell, and shifts of the grid do the rest.
    """
    sums = jnp.zeros((CELLS**2, 27), np.float32).at[cell].add(rows.T, mode="promise_in_bounds")
    sums = jnp.unstack(sums.T.reshape(27, CELLS, CELLS))
    mass, *momentum = (
        sum(jnp.pad(sums[3 * k + c], ((i, 2 - i), (j, 2 - j))) for k, (i, j) in enumerate(NODES))
        for c in range(3)
    )
    is_above_floor, fall = np.arange(GRID) >= 3, np.array([0, DT * GRAVITY], np.float32)
    flow = [jnp.where(is_above_floor, momentum[a] / (mass + 1e-6) - fall[a], 0) for a in AXES]
    table = jnp.stack([flow[a][i : i + CELLS, j : j + CELLS].ravel() for a in AXES for i, j in NODES]).T
    return jnp.unstack(table.at[cell].get(mode="promise_in_bounds").T)


def with_jax(start: Tensor, target: Tensor, velocity: Tensor, stiffness: Tensor) -> Tensor:
    """The 2 x 2 algebra and the nine nodes are written out, so that no small axis is reduced or broadcast."""

    def step(state: State, _: None) -> tuple[State, None]:
        x, v, C, F = state
        base = [jnp.floor(c * GRID - 0.5) for c in x]
        f, cell = [x[a] * GRID - base[a] for a in AXES], (base[0] * CELLS + base[1]).astype(np.int32)
        w = [[0.5 * (1.5 - c) ** 2, 0.75 - (c - 1) ** 2, 0.5 * (c - 0.5) ** 2] for c in f]
        weight = [w[0][i] * w[1][j] for i, j in NODES]
        arm = [[(i - f[0]) / GRID, (j - f[1]) / GRID] for i, j in NODES]

        F = [[F[a][b] + DT * (C[a][0] * F[0][b] + C[a][1] * F[1][b]) for b in AXES] for a in AXES]
        pressure, scale = jnp.log(F[0][0] * F[1][1] - F[0][1] * F[1][0]) - 1, 4 * DT * GRID**2 * stiffness
        stress = [
            [F[a][0] * F[b][0] + F[a][1] * F[b][1] + (pressure if a == b else 0) for b in AXES] for a in AXES
        ]
        A = [[C[a][b] - scale * stress[a][b] for b in AXES] for a in AXES]
        rows = []
        for m, d in zip(weight, arm, strict=True):
            rows += [m, *(m * (v[a] + A[a][0] * d[0] + A[a][1] * d[1]) for a in AXES)]

        flow = through_grid(cell, jnp.stack(rows))
        near = [[weight[k] * flow[9 * a + k] for k in range(9)] for a in AXES]
        v = [sum(parts) for parts in near]
        C = [[4 * GRID**2 * sum(near[a][k] * arm[k][b] for k in range(9)) for b in AXES] for a in AXES]
        return ([x[a] + DT * v[a] for a in AXES], v, C, F), None

    zero = jnp.zeros_like(stiffness)
    state = (
        list(start.T),
        list(velocity.T),
        [[zero, zero], [zero, zero]],
        [[zero + 1, zero], [zero, zero + 1]],
    )
    (x, *_), _ = lax.scan(recomputed(step), state, None, STEPS)
    return ((jnp.stack(x) - target.T) ** 2).sum()


WORKLOAD = Workload(
    __file__,
    size=4096,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax},
    gradients=("velocity", "stiffness"),
)
