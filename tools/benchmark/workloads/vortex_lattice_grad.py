"""A wing's induced drag by a lattice of horseshoe vortices, and its gradient by the mesh."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp

ROWS = 6


def make_inputs(rng: Generator, strips: int) -> Arrays:
    u, y = np.linspace(0, 1, ROWS + 1)[:, None], np.linspace(-5, 5, strips + 1)
    chord, twist = 1.4 - 0.16 * abs(y), rng.normal(0.008 * abs(y), 0.002)
    z = 0.08 * abs(y) + chord * (0.08 * u * (1 - u) + u * twist)
    return {
        "mesh": np.stack(np.broadcast_arrays(0.4 * abs(y) + chord * u, y, z), 2),
        "alpha": np.array(0.08),
        "area": np.array(10.0),
    }


def cross(a: Sequence[Tensor], b: Sequence[Tensor]) -> list[Tensor]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def dot(a: Sequence[Tensor], b: Sequence[Tensor]) -> Tensor:
    return sum(p * q for p, q in zip(a, b, strict=True))


def with_jax(mesh: Tensor, alpha: Tensor, area: Tensor) -> Tensor:
    """By component, with the points last. Neighbouring horseshoes share a corner's distance and leg."""
    m = mesh.transpose(2, 0, 1)
    quarter, rear = 0.75 * m[:, :-1] + 0.25 * m[:, 1:], 0.25 * m[:, :-1] + 0.75 * m[:, 1:]
    points = ((rear[..., :-1] + rear[..., 1:]) / 2).reshape(3, -1)
    n = [c.ravel() for c in cross(m[:, 1:, 1:] - m[:, :-1, :-1], m[:, :-1, 1:] - m[:, 1:, :-1])]
    n = [c / jnp.sqrt(dot(n, n)) for c in n]

    def from_corners(part: slice) -> list[Tensor]:
        return [p - q[:, part, None] for p, q in zip(points, quarter, strict=True)]

    r, a, b = from_corners(slice(None)), from_corners(slice(-1)), from_corners(slice(1, None))
    length = jnp.sqrt(dot(r, r))
    leg = (r[2] * n[1] - r[1] * n[2]) / (length * (length - r[0]))
    la, lb = length[:, :-1], length[:, 1:]
    influence = dot(cross(a, b), n) * (la + lb) / (la * lb * (la * lb + dot(a, b))) + leg[:, :-1] - leg[:, 1:]
    inflow = -4 * np.pi * (n[0] * jnp.cos(alpha) + n[2] * jnp.sin(alpha))
    circulation = jnp.linalg.solve(influence.reshape(len(inflow), -1).T, inflow)

    strips, y = circulation.reshape(ROWS, -1).sum(0), mesh[-1, :, 1]
    downwash = (jnp.diff(jnp.pad(strips, 1)) / ((y[1:] + y[:-1])[:, None] / 2 - y)).sum(1) / (2 * np.pi)
    load = strips * jnp.diff(y) / area
    return load @ downwash + (2 * load.sum() - 0.5) ** 2


WORKLOAD = Workload(
    __file__, size=60, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("mesh", "alpha")
)
